//! One layer of an engine, whichever generation of TensorRT's interface reaches it.

use std::ffi::CString;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use dftops_core::Call;
use dftops_core::operator::{Node, lengths_in_shape};
use dftops_cuda::{Buffers, Choice, Executables, Job, StreamRef};

use crate::error::Error;
use crate::fields::{self, Attributes, FieldList};
use crate::shim::{self, DftopsExprs, DftopsTensor, DftopsTensorRange, Symbols};
use crate::types::{self, Declared};
use crate::{lengths, tactics};

pub struct Plugin {
    layer: String,
    attributes: Attributes,
    pub output_count: usize,
    pub saved_fields: FieldList,
    pub saved_bytes: Vec<u8>,
    /// The operator and its attributes: the timing cache's key, and the inspector's text.
    pub description: CString,
    /// TensorRT may call one plugin from several threads.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the builder has said.
    declared: Option<Declared>,
    /// The choices worth timing, on the shape that the builder times. An engine has none.
    candidates: Vec<Choice>,
    tactic: Option<Choice>,
    /// Kept so that an unchanged shape costs one comparison.
    latest: Option<(Vec<DftopsTensor>, Job)>,
    executables: Executables,
}

impl State {
    /// Plans the latest job, if there is one, with the tactic.
    fn prepare(&mut self) -> Result<(), Error> {
        let Some((_, job)) = &self.latest else { return Ok(()) };
        if !self.candidates.is_empty() {
            self.executables.expect_timing(job, &self.candidates)?;
        }
        Ok(self.executables.prepare(job, self.tactic)?)
    }
}

impl Plugin {
    pub fn new(layer: String, attributes: Attributes) -> Self {
        let named: String =
            attributes.named().map(|(name, value)| format!(" {name}={value}")).collect();
        let (version, node) = (env!("CARGO_PKG_VERSION"), &attributes.node);
        let description = format!("dftops {version} {}{named}", node.operator());
        Self {
            layer,
            output_count: 1 + usize::from(
                !attributes.lengths_in_shape && lengths::are_carried(node),
            ),
            saved_fields: FieldList::saved(&attributes),
            saved_bytes: fields::saved_bytes(node),
            description: CString::new(description).expect("names and numbers have no NUL"),
            attributes,
            state: Mutex::default(),
        }
    }

    /// A copy that shares no plan with this one, since it may run beside it on another stream.
    pub fn duplicate(&self) -> Self {
        let &State { ref declared, ref candidates, tactic, .. } = &*self.state();
        let state = State {
            declared: declared.clone(),
            candidates: candidates.clone(),
            tactic,
            ..State::default()
        };
        Self { state: Mutex::new(state), ..Self::new(self.layer.clone(), self.attributes.clone()) }
    }

    /// The inputs that hold numbers. They come first.
    pub fn number_inputs(&self) -> usize {
        self.node().operator().tensor_inputs()
    }

    /// A shape input is not among them.
    pub fn input_count(&self) -> usize {
        self.number_inputs() + usize::from(self.attributes.lengths_in_shape)
    }

    pub fn takes_shape_input(&self) -> bool {
        self.node().free_lengths() > 0 && !self.attributes.lengths_in_shape
    }

    /// The "shape" of a shape input is its values.
    pub fn output_shapes(
        &self,
        symbols: &Symbols,
        inputs: &[DftopsExprs],
        shape_inputs: &[DftopsExprs],
    ) -> Result<Vec<DftopsExprs>, Error> {
        let lens = DftopsExprs::lens;
        let inputs: Vec<_> = inputs.iter().map(lens).collect::<Result<_, _>>()?;
        let (inputs, empty) = inputs.split_at(self.number_inputs());
        let in_shape = empty.iter().filter_map(|shape| lengths_in_shape(shape)).map(Ok);
        let lengths = in_shape.chain(shape_inputs.iter().map(lens));
        let lengths = lengths.collect::<Result<Vec<_>, _>>()?.concat();
        let shapes = [
            self.node().output_dims(symbols, inputs, &lengths)?,
            lengths::carrier(symbols, &lengths),
        ];
        shapes[..self.output_count].iter().map(|shape| DftopsExprs::new(shape)).collect()
    }

    /// Gives the type of the outputs.
    pub fn declare_dtypes(&self, inputs: &[i32]) -> Result<i32, Error> {
        let declared = Declared::new(inputs, self.number_inputs())?;
        Ok(self.state().declared.insert(declared).output)
    }

    pub fn supports_format(
        &self,
        position: usize,
        first: &DftopsTensor,
        candidate: &DftopsTensor,
    ) -> bool {
        let (state, dtype) = (self.state(), candidate.dtype);
        let declared = state.declared.as_ref();
        let is_allowed = match (self.number_inputs()..self.input_count()).contains(&position) {
            true => declared.is_none_or(|declared| declared.at(position) == dtype),
            false => types::is_allowed(declared, position, first.dtype, dtype),
        };
        is_allowed && candidate.is_linear()
    }

    pub fn configure(
        &self,
        inputs: &[DftopsTensorRange],
        outputs: &[DftopsTensorRange],
    ) -> Result<(), Error> {
        // `getWorkspaceSize` has no way to fail.
        self.workspace_bytes(inputs, outputs)?;
        let optimal = inputs.iter().chain(outputs).map(DftopsTensorRange::optimal);
        let job = Job::call(&self.call(&optimal.collect::<Vec<_>>())?)?;
        self.state().candidates = Choice::candidates(&job)?;
        Ok(())
    }

    /// Enough for the largest shapes and for all smaller ones, with any tactic.
    ///
    /// TensorRT bounds each axis by itself, so the largest shapes together may mean nothing.
    pub fn workspace_bytes(
        &self,
        inputs: &[DftopsTensorRange],
        outputs: &[DftopsTensorRange],
    ) -> Result<usize, Error> {
        let (numbers, empty) = inputs.split_at(self.number_inputs());
        let others = empty.iter().chain(outputs).map(DftopsTensorRange::largest);
        let mut tensors: Vec<_> =
            numbers.iter().map(DftopsTensorRange::optimal).chain(others).collect();
        // A second input adds no workspace, and one of a single element suits any first.
        if let [_, operand] = &mut tensors[..numbers.len()] {
            operand.dims.rank = 1;
            operand.dims.lens[0] = if matches!(self.node(), Node::ShortTime(_)) { 1 } else { 2 };
        }
        for (axis, &most) in inputs[0].max.lens()?.iter().enumerate() {
            let usual = mem::replace(&mut tensors[0].dims.lens[axis], most);
            if self.call(&tensors).is_err_and(|error| error.is_of_a_fixed_length()) {
                tensors[0].dims.lens[axis] = usual;
            }
        }
        Ok(Job::call(&self.call(&tensors)?)?.workspace_bytes())
    }

    pub fn tactics(&self) -> Vec<i32> {
        tactics::ids(&self.state().candidates)
    }

    /// The builder gives the shape once and then each tactic, so this plans too.
    pub fn set_tactic(&self, tactic: i32) -> Result<(), Error> {
        let mut state = self.state();
        state.tactic = tactics::choice(tactic)?;
        state.prepare()
    }

    /// Plans for these tensors, unless some of their sizes are still free.
    pub fn change_shape(
        &self,
        inputs: &[DftopsTensor],
        outputs: &[DftopsTensor],
    ) -> Result<(), Error> {
        if inputs[0].dims.lens()?.iter().any(|&len| len < 0) {
            return Ok(());
        }
        let mut state = self.state();
        self.latest_job(&mut state.latest, inputs, outputs)?;
        state.prepare()
    }

    /// # Safety
    /// The buffers are device memory of the sizes that the tensors and [`Self::workspace_bytes`]
    /// give, and stay so until the stream has done the work.
    pub unsafe fn enqueue(
        &self,
        inputs: &[DftopsTensor],
        outputs: &[DftopsTensor],
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let State { tactic, latest, executables, .. } = &mut *self.state();
        let job = self.latest_job(latest, inputs, outputs)?;
        // SAFETY: the caller's promise. A smaller job never needs more workspace.
        unsafe { executables.run(job, *tactic, buffers, stream) }?;
        Ok(())
    }

    /// `tensors` are the inputs, and then the outputs.
    fn call(&self, tensors: &[DftopsTensor]) -> Result<Call, Error> {
        let shapes: Vec<_> =
            tensors.iter().map(|each| each.dims.shape()).collect::<Result<_, _>>()?;
        let (inputs, outputs) = shapes.split_at(self.input_count());
        let (inputs, empty) = inputs.split_at(self.number_inputs());
        let lengths = match empty {
            [shape] => lengths_in_shape(shape).unwrap_or_default().to_vec(),
            _ => lengths::recover(self.node(), inputs[0].len(), outputs)?,
        };
        let inputs: Vec<_> = inputs.iter().map(Vec::as_slice).collect();
        let call = self.node().call(shim::dtype(tensors[0].dtype)?, &inputs, &lengths)?;
        types::retyped(call, tensors[..inputs.len()].get(1), &tensors[self.input_count()])
    }

    fn node(&self) -> &Node {
        &self.attributes.node
    }

    fn latest_job<'a>(
        &self,
        latest: &'a mut Option<(Vec<DftopsTensor>, Job)>,
        inputs: &[DftopsTensor],
        outputs: &[DftopsTensor],
    ) -> Result<&'a Job, Error> {
        let tensors = || inputs.iter().chain(outputs);
        let is_unchanged = |known: &[DftopsTensor]| tensors().zip(known).all(|(a, b)| a.is_like(b));
        if let Some(entry) = latest.take().filter(|(known, _)| is_unchanged(known)) {
            return Ok(&latest.insert(entry).1);
        }
        let tensors: Vec<_> = tensors().copied().collect();
        let (call, got) = (self.call(&tensors)?, outputs[0].dims.shape()?);
        if got != call.output_shape {
            return Err(Error::OutputShape { got, needed: call.output_shape });
        }
        Ok(&latest.insert((tensors, Job::call(&call)?)).1)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} layer {:?}", self.node().operator(), self.layer)
    }
}
