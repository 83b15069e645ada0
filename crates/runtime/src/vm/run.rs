//! Runs linked instructions, each on the device or on the host.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use super::control::{Control, Iterations};
use super::link::{Action, Code, Finder, Instruction};
use crate::fallback::{on_device_or_host, warn_once};
use crate::onnx_ops::{Arguments, Body, Place};
use crate::program::Input;
use crate::{DataType, Device, Error, Named, Program, Tensor, Value, ops};

/// Up to this many elements, what is on the host is worked on there. Most of it is shapes.
const MAX_HOST_LEN: usize = 64;

pub(super) struct Linked {
    pub device: Device,
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
    pub code: Code,
    has_told_of_fallback: AtomicBool,
}

/// A slot's tensor during a run.
#[derive(Clone)]
enum SlotValue<'a> {
    Nothing,
    Constant(&'a Tensor, &'a OnceLock<Tensor>),
    Made(Tensor),
}

impl SlotValue<'_> {
    fn tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Nothing => None,
            Self::Constant(tensor, _) => Some(tensor),
            Self::Made(tensor) => Some(tensor),
        }
    }

    /// With no `device`, it stays where it is.
    async fn on(&self, device: Option<&Device>) -> Result<Option<Tensor>, Error> {
        let (Some(tensor), Some(device)) = (self.tensor(), device) else {
            return Ok(self.tensor().cloned());
        };
        match self {
            Self::Constant(_, upload) if !device.is_host() => {
                if upload.get().is_none() {
                    _ = upload.set(tensor.to_async(device).await?);
                }
                Ok(upload.get().cloned())
            }
            _ => tensor.to_async(device).await.map(Some),
        }
    }
}

impl Linked {
    pub fn new(program: &Program, device: &Device, find: Finder) -> Result<Self, Error> {
        let code = Code::new(program, device, find)?;
        Ok(Self {
            device: device.clone(),
            inputs: program.inputs.clone(),
            outputs: program.outputs.clone(),
            code,
            has_told_of_fallback: AtomicBool::new(false),
        })
    }

    pub fn named(&self, arguments: &[Value]) -> Result<Named, Error> {
        let inputs = self.inputs.iter().zip(&self.code.slots);
        let required: Vec<_> =
            inputs.filter(|(_, default)| default.is_none()).map(|it| &it.0.name).collect();
        if arguments.len() != required.len() {
            return Err(invalid!(
                "it takes the inputs {required:?}, but was given {}",
                arguments.len()
            ));
        }
        let pairs = required.into_iter().zip(arguments);
        pairs.map(|(name, value)| Ok((name.clone(), value.as_tensor()?.clone()))).collect()
    }

    /// `observer` is told of each step when it has been queued, and of the device that it ran on.
    pub async fn run(
        &self,
        inputs: &Named,
        observer: impl AsyncFnMut(&Instruction, &Device) -> Result<(), Error>,
    ) -> Result<Vec<Tensor>, Error> {
        let mut slots = self.starting_slots(inputs).await?;
        self.run_steps(&self.code, &mut slots, &Iterations::default(), observer).await?;
        let mut outputs = Vec::new();
        for &slot in &self.code.outputs {
            let output = slots[slot].on(Some(&self.device)).await?.expect("outputs are kept");
            outputs.push(self.code.apart_from_constants(&output)?.contiguous()?);
        }
        Ok(outputs)
    }

    /// Runs a block's code. Its inputs and its outputs stay where they are.
    pub async fn run_nested(
        &self,
        code: &Code,
        inputs: Vec<Tensor>,
        iterations: &Iterations,
    ) -> Result<Vec<Tensor>, Error> {
        let mut slots = code.constant_slots();
        slots.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = SlotValue::Made(input));
        self.run_steps(code, &mut slots, iterations, async |_, _| Ok(())).await?;
        let outputs =
            code.outputs.iter().map(|&slot| slots[slot].tensor().expect("outputs are kept"));
        outputs.map(|output| code.apart_from_constants(output)).collect()
    }

    async fn run_steps(
        &self,
        code: &Code,
        slots: &mut [SlotValue<'_>],
        iterations: &Iterations,
        mut observer: impl AsyncFnMut(&Instruction, &Device) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for instruction in &code.instructions {
            let failed = |error: Error| error.in_step(&instruction.label);
            let (outputs, device) =
                self.execute(instruction, slots, iterations).await.map_err(failed)?;
            for (slot, output) in instruction.assign(outputs).map_err(failed)? {
                slots[slot] = SlotValue::Made(output);
            }
            instruction.last_uses.iter().for_each(|&slot| slots[slot] = SlotValue::Nothing);
            observer(instruction, &device).await.map_err(failed)?;
        }
        Ok(())
    }

    /// The inputs have the first slots.
    async fn starting_slots(&self, given: &Named) -> Result<Vec<SlotValue<'_>>, Error> {
        if let Some(name) = given.keys().find(|&name| self.inputs.iter().all(|it| it.name != *name))
        {
            let names: Vec<_> = self.inputs.iter().map(|input| &input.name).collect();
            return Err(invalid!("there is no input {name:?}; the inputs are {names:?}"));
        }
        let mut slots = self.code.constant_slots();
        for (input, slot) in self.inputs.iter().zip(&mut slots) {
            let tensor = given.get(&input.name);
            input.check(
                tensor.or(slot.tensor()).ok_or_else(|| Error::MissingInput(input.name.clone()))?,
            )?;
            if let Some(tensor) = tensor {
                let stays = tensor.device().is_host() && !self.is_for_device(tensor);
                *slot = SlotValue::Made(if stays {
                    tensor.clone()
                } else {
                    tensor.to_async(&self.device).await?
                });
            }
        }
        Ok(slots)
    }

    /// 64-bit integers are nearly always shapes and indices, which are read on the host.
    fn is_for_device(&self, tensor: &Tensor) -> bool {
        tensor.dtype() != DataType::I64 && self.device.supports(tensor.dtype())
    }

    /// Runs a step on the device if its data belong there, and on the host what the device cannot do.
    async fn execute(
        &self,
        step: &Instruction,
        slots: &[SlotValue<'_>],
        iterations: &Iterations,
    ) -> Result<(Vec<Tensor>, Device), Error> {
        let tensors = step.inputs.iter().map(|slot| slots[(*slot)?].tensor());
        if let Action::Nested(nested) = &step.action {
            let (blocks, inputs) =
                (&nested.blocks, Vec::from_iter(tensors.map(Option::<&_>::cloned)));
            let (operands, captures) =
                inputs.split_at(inputs.len() - blocks.iter().map(|it| it.captures).sum::<usize>());
            let attributes = &step.attributes;
            let control = Control { vm: self, blocks, operands, captures, attributes, iterations };
            return Ok((control.run(nested.flow).await?, self.device.clone()));
        }
        let data = tensors.enumerate().filter(|&(at, _)| step.action.place(at) == Place::Device);
        let data: Vec<_> = data.filter_map(|(_, tensor)| tensor).collect();
        if let Some(tensor) =
            data.iter().find(|it| it.dtype().is_float() && !self.device.supports(it.dtype()))
        {
            warn_once(
                &self.has_told_of_fallback,
                &Error::LacksDType { device: self.device.kind(), dtype: tensor.dtype() },
            );
        }
        let is_large = |tensor: &Tensor| tensor.len() > MAX_HOST_LEN && self.is_for_device(tensor);
        let belongs_on_device = match step.action.body() {
            Some(Body::View(_)) => data.iter().any(|tensor| !tensor.device().is_host()),
            _ => data.iter().any(|tensor| !tensor.device().is_host() || is_large(tensor)),
        };
        let device = if belongs_on_device { &self.device } else { &Device::host() };
        let work = async |device: &Device| step.run_on(device, slots, iterations.started()).await;
        on_device_or_host(device, work, &self.has_told_of_fallback).await
    }
}

impl Code {
    fn constant_slots(&self) -> Vec<SlotValue<'_>> {
        let constants = self.slots.iter().zip(&self.uploads);
        constants
            .map(|(it, upload)| {
                it.as_ref().map_or(SlotValue::Nothing, |it| SlotValue::Constant(it, upload))
            })
            .collect()
    }

    /// The caller may lend an output out through DLPack, to be written.
    fn apart_from_constants(&self, output: &Tensor) -> Result<Tensor, Error> {
        let uploads = self.uploads.iter().filter_map(OnceLock::get);
        let mut constants = self.slots.iter().flatten().chain(uploads);
        let is_constant = constants.any(|constant| constant.shares_storage(output));
        if is_constant { output.copied() } else { Ok(output.clone()) }
    }
}

impl Instruction {
    async fn run_on(
        &self,
        device: &Device,
        slots: &[SlotValue<'_>],
        iteration: u64,
    ) -> Result<Vec<Tensor>, Error> {
        let mut inputs = Vec::with_capacity(self.inputs.len());
        for (position, slot) in self.inputs.iter().enumerate() {
            let (value, place) = (
                slot.map_or(&SlotValue::Nothing, |slot| &slots[slot]),
                self.action.place(position),
            );
            inputs.push(value.on(place.beside(device).as_ref()).await?);
        }
        // Only its slot and this list reach such a tensor, and the slot is not read again.
        let is_spent = |(slot, input): (&Option<usize>, &Option<Tensor>)| {
            slot.zip(input.as_ref()).is_some_and(|(slot, input)| {
                matches!(&slots[slot], SlotValue::Made(made) if made.shares_storage(input))
                    && self.last_uses.contains(&slot)
                    && input.fills_storage_held_by(2)
            })
        };
        let is_kernel_on_host = matches!(self.action, Action::Kernel(_)) && device.is_host();
        let spent = is_kernel_on_host.then(|| self.inputs.iter().zip(&inputs).position(is_spent));
        self.apply(&inputs, iteration, spent.flatten()).await
    }

    /// A kernel may write over the input at `spent`.
    pub async fn apply(
        &self,
        inputs: &[Option<Tensor>],
        iteration: u64,
        spent: Option<usize>,
    ) -> Result<Vec<Tensor>, Error> {
        match &self.action {
            Action::Operator(operator) => {
                let (attributes, outputs) = (&self.attributes, self.outputs.len());
                operator.run_in_iteration(&Arguments { inputs, attributes, outputs }, iteration)
            }
            Action::Nested(_) => unreachable!("the VM itself runs blocks"),
            Action::Kernel(kernel) => {
                let inputs: Vec<_> = inputs.iter().flatten().collect();
                Ok(vec![ops::run_in_order(kernel, &inputs, spent)?])
            }
            Action::Layer(layer) => {
                let mut inputs = inputs.iter().flatten();
                Ok(vec![layer.run(inputs.next().expect("it has an input"), inputs.next())?])
            }
            Action::Call(function) => {
                // Whether a layer put the channels last is no concern of someone else's function.
                let argument = |input: &Option<Tensor>| match input {
                    Some(images) if images.has_channels_last() => {
                        images.contiguous().map(Value::from)
                    }
                    _ => Ok(input.clone().map_or(Value::None, Value::from)),
                };
                let inputs =
                    inputs.iter().map(argument).collect::<Result<Vec<_>, _>>()?.into_iter();
                let pairs = self
                    .attributes
                    .0
                    .iter()
                    .flat_map(|(name, value)| [name.as_str().into(), value.clone().into()]);
                match function.call_async(&inputs.chain(pairs).collect::<Vec<_>>()).await? {
                    Value::None => Ok(Vec::new()),
                    Value::Array(values) => {
                        values.iter().map(|it| it.as_tensor().cloned()).collect()
                    }
                    value => Ok(vec![value.as_tensor()?.clone()]),
                }
            }
        }
    }

    /// Pairs each output that is wanted with its slot.
    pub fn assign(
        &self,
        outputs: Vec<Tensor>,
    ) -> Result<impl Iterator<Item = (usize, Tensor)>, Error> {
        if self.outputs.iter().skip(outputs.len()).any(Option::is_some) {
            return Err(invalid!(
                "it gives {} output(s), but {} are named",
                outputs.len(),
                self.outputs.len()
            ));
        }
        Ok(self.outputs.iter().zip(outputs).filter_map(|(slot, output)| Some(((*slot)?, output))))
    }
}
