//! The VM as its callers see it.

mod absorb;
mod block;
mod control;
mod fuse;
mod layer;
mod link;
mod normalisation;
mod order;
mod profile;
mod run;

use std::sync::Arc;

pub(crate) use control::Flow;
use link::Instruction;
pub use profile::StepTime;
use run::Linked;

use crate::{Device, Error, Function, Named, Program, Tensor, Value};

/// A program that is ready to run on a device, with inputs of any shapes that it allows.
///
/// Steps of constants have been done, and chains of elementwise steps fused. A tensor's memory goes
/// back to the device's pool after its last reader. Clones share all this.
#[derive(Clone)]
pub struct Vm(Arc<Linked>);

impl Vm {
    /// Any function that is neither an operator nor registered is named here, before anything runs.
    pub fn new(program: &Program, device: &Device) -> Result<Self, Error> {
        Self::linked(program, device, &|_| Ok(None))
    }

    /// As [`Self::new`], asking `find` for each function first.
    #[doc(hidden)]
    pub fn linked(program: &Program, device: &Device, find: link::Finder) -> Result<Self, Error> {
        Ok(Self(Linked::new(program, device, find)?.into()))
    }

    /// The names of its inputs, in order.
    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        self.0.inputs.iter().map(|input| &*input.name)
    }

    /// The names of its outputs, in order.
    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        self.0.outputs.iter().map(String::as_str)
    }

    /// The outputs, in order, on its device. The inputs may be on any.
    pub fn run(&self, inputs: &Named) -> Result<Vec<Tensor>, Error> {
        crate::block_on(self.run_async(inputs))
    }

    /// As [`Self::run`], for a host that may not block.
    #[doc(hidden)]
    pub async fn run_async(&self, inputs: &Named) -> Result<Vec<Tensor>, Error> {
        self.0.run(inputs, async |_, _| Ok(())).await
    }

    /// Runs it for the kernels that this compiles. `progress` is told how many steps the device has
    /// finished, and how many there are.
    #[doc(hidden)]
    pub async fn warm_up(
        &self,
        inputs: &Named,
        progress: impl Fn(usize, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut done, total) = (0, self.0.code.instructions.len());
        progress(done, total)?;
        let note = async |_: &Instruction, device: &Device| {
            device.wait_async().await?;
            done += 1;
            progress(done, total)
        };
        self.0.run(inputs, note).await?;
        self.0.device.wait_async().await
    }

    /// A function of the inputs that have no default, in order. It returns the one output, or an
    /// array of them.
    pub fn into_function(self) -> Function {
        Function::new_async(move |arguments| {
            let vm = self.clone();
            async move { vm.run_async(&vm.0.named(&arguments)?).await.map(Value::from_tensors) }
        })
    }
}
