//! The Fourier transforms: a call is planned as a chain of passes, and each pass is one dispatch.

mod parameters;
mod pass;
mod plan;
mod shader;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use dftops_core::stage::{Start, Tensor};
use dftops_core::{Call, Layout};

use self::pass::Pass;
use self::plan::Plan;
use self::tables::Table;
pub(crate) use self::tables::Tables;
use crate::{Buffer, Error, Gpu, Limits, Place};

/// Where a call's tensors lie: each place is that of the element at index zero.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    pub input: Place<'a>,
    pub operand: Option<Place<'a>>,
    /// In another buffer than the inputs.
    pub output: Place<'a>,
}

impl Gpu {
    /// Queues a call. `revise` is given each shader's name and source, and returns what to compile.
    ///
    /// # Panics
    /// If the call has an operand and none is given.
    pub fn call<E: From<Error>>(
        &self,
        call: &Call,
        places: Places,
        revise: impl Fn(&str, String) -> Result<String, E>,
    ) -> Result<(), E> {
        self.call_within(&self.limits(), call, places, revise)
    }

    fn call_within<E: From<Error>>(
        &self,
        limits: &Limits,
        call: &Call,
        Places { input, operand, output }: Places,
        revise: impl Fn(&str, String) -> Result<String, E>,
    ) -> Result<(), E> {
        let Plan { passes, temporary_bytes } = plan::plan(call, limits)?;
        check_place(input, call.input())?;
        check_place(output, call.output())?;
        if let Some(layout) = call.operand() {
            check_place(operand.expect("the call has an operand"), layout)?;
        }
        let mut temporaries: HashMap<usize, Arc<Buffer>> = HashMap::new();
        for (position, pass) in passes.iter().enumerate() {
            let shader = revise(&shader::name(pass), shader::source(pass))?;
            let mut own_buffer = |start: Start| match start.tensor {
                Tensor::Temporary(number) => {
                    let buffer = match temporaries.remove(&number) {
                        Some(buffer) => buffer,
                        None => Arc::new(self.buffer(temporary_bytes[number])?),
                    };
                    temporaries.insert(number, buffer.clone());
                    Ok(Some(buffer))
                }
                Tensor::Table(table) => self.table(Table::Stage(table)).map(Some),
                Tensor::Input | Tensor::Operand | Tensor::Output => Ok(None),
            };
            let starts = pass.starts();
            let own = [own_buffer(starts[0])?, own_buffer(starts[1])?, own_buffer(starts[2])?];
            let places = [0, 1, 2].map(|end| {
                let first = match (&own[end], starts[end].tensor) {
                    (Some(buffer), _) => buffer.at(0),
                    (None, Tensor::Operand) => operand.expect("the call has an operand"),
                    (None, Tensor::Output) => output,
                    (None, _) => input,
                };
                first.buffer.at(first.offset_bytes.wrapping_add_signed(starts[end].offset_bytes))
            });
            self.run_pass(pass, &shader, places)?;
            // A buffer goes back to the pool as soon as no later pass uses it.
            temporaries.retain(|&number, _| {
                let mut later = passes[position + 1..].iter().flat_map(Pass::starts);
                later.any(|start| start.tensor == Tensor::Temporary(number))
            });
        }
        Ok(())
    }

    fn run_pass(&self, pass: &Pass, shader: &str, places: [Place; 3]) -> Result<(), Error> {
        let parameters =
            self.upload(&parameters::encode(pass, places.map(|place| place.offset_bytes)))?;
        let table = |table: Option<Table>| self.table(table.unwrap_or(Table::Roots(1)));
        let roots = table(pass.roots())?;
        let (before, after) = (table(pass.load.factors)?, table(pass.store.factors)?);
        let [input, operand, output] = places.map(|place| place.buffer);
        let inputs = [&parameters, input, operand, &roots, &before, &after];
        let kernel = self.kernel(shader, inputs.len())?;
        self.dispatch(&kernel, &inputs, output, pass.workgroups())
    }
}

fn check_place(place: Place, layout: &Layout) -> Result<(), Error> {
    let (offset_bytes, size_bytes) = (place.offset_bytes, layout.element().dtype().size_bytes());
    if !offset_bytes.is_multiple_of(size_bytes) {
        return Err(Error::Misaligned { offset_bytes, size_bytes });
    }
    let span = layout.span_bytes();
    place.check_span(span.start as i128..span.end as i128)
}
