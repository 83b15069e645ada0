//! `If`, `Loop` and `Scan`: steps that run nested programs.

use std::cell::Cell;
use std::pin::Pin;

use super::block::LinkedBlock;
use super::run::Linked;
use crate::onnx_ops::{Arguments, Attributes, axis};
use crate::{DataType, Device, Error, Tensor, ops};

/// Of all the loops of one run together. It ends a loop that would never end.
const MAX_ITERATIONS: u64 = 1 << 22;
/// So many results of iterations are joined at a time, since each tensor has its overheads.
const MAX_LOOSE_SLICES: usize = 256;

type Outputs = Result<Vec<Tensor>, Error>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    If,
    Loop,
    Scan,
}

impl Flow {
    pub fn named(function: &str) -> Option<Self> {
        match function {
            "onnx.If" => Some(Self::If),
            "onnx.Loop" => Some(Self::Loop),
            "onnx.Scan" => Some(Self::Scan),
            _ => None,
        }
    }

    /// In alphabetical order.
    pub(super) fn block_names(self) -> &'static [&'static str] {
        if self == Self::If { &["else_branch", "then_branch"] } else { &["body"] }
    }

    pub(super) fn attribute_names(self) -> &'static [&'static str] {
        match self {
            Self::If | Self::Loop => &[],
            Self::Scan => &[
                "num_scan_inputs",
                "scan_input_axes",
                "scan_input_directions",
                "scan_output_axes",
                "scan_output_directions",
            ],
        }
    }
}

/// How many iterations a run's loops have had.
#[derive(Default)]
pub(super) struct Iterations {
    started: Cell<u64>,
    /// With those to come of the loops whose lengths are known.
    granted: Cell<u64>,
}

impl Iterations {
    pub fn started(&self) -> u64 {
        self.started.get()
    }

    fn grant(&self, count: u64) -> Result<(), Error> {
        self.granted.set(self.granted.get().saturating_add(count));
        if self.granted.get() > MAX_ITERATIONS {
            return Err(invalid!(
                "the loops of one run may have {MAX_ITERATIONS} iterations in all, and these have more"
            ));
        }
        Ok(())
    }
}

/// One run of such a step.
pub(super) struct Control<'a> {
    pub vm: &'a Linked,
    pub blocks: &'a [LinkedBlock],
    pub operands: &'a [Option<Tensor>],
    /// Of each block in turn.
    pub captures: &'a [Option<Tensor>],
    pub attributes: &'a Attributes,
    pub iterations: &'a Iterations,
}

impl<'a> Control<'a> {
    /// The future is boxed because it comes back here.
    pub fn run(self, flow: Flow) -> Pin<Box<dyn Future<Output = Outputs> + 'a>> {
        Box::pin(async move {
            match flow {
                Flow::If => self.branch().await,
                Flow::Loop => self.repeat().await,
                Flow::Scan => self.scan().await,
            }
        })
    }

    fn arguments(&self, first: usize) -> Arguments<'_> {
        let inputs = self.operands.get(first..).unwrap_or_default();
        Arguments { inputs, attributes: self.attributes, outputs: 0 }
    }

    async fn call(&self, block: usize, mut arguments: Vec<Tensor>) -> Outputs {
        let (given, taken) = (arguments.len(), self.blocks[block].parameters);
        if given != taken {
            return Err(invalid!("its graph takes {taken} input(s), but is given {given}"));
        }
        let skipped = self.blocks[..block].iter().map(|it| it.captures).sum();
        arguments.extend(
            self.captures[skipped..][..self.blocks[block].captures].iter().flatten().cloned(),
        );
        self.vm.run_nested(&self.blocks[block].code, arguments, self.iterations).await
    }

    /// The body's results: first `carried` that the next iteration gets, then a slice for each stack.
    async fn iterate(
        &self,
        arguments: Vec<Tensor>,
        carried: usize,
        stacks: &mut [Stack],
    ) -> Outputs {
        self.iterations.started.set(self.iterations.started() + 1);
        let mut results = self.call(0, arguments).await?;
        for (stack, slice) in stacks.iter_mut().zip(results.drain(carried..)) {
            stack.push(&slice)?;
        }
        Ok(results)
    }

    fn stacks(&self, carried: usize) -> Result<Vec<Stack>, Error> {
        let empties = &self.blocks[0].empty_stacks;
        let few = || invalid!("its graph needs {carried} output(s), but has {}", empties.len());
        Ok(empties.get(carried..).ok_or_else(few)?.iter().cloned().map(Stack::new).collect())
    }

    async fn branch(&self) -> Outputs {
        let [Some(condition)] = self.operands else {
            return Err(invalid!("it takes one input, which is the condition"));
        };
        self.call(usize::from(is_true(condition).await?), Vec::new()).await
    }

    /// As in ONNX Runtime, the body's condition ends the loop even if the node has none of its own.
    async fn repeat(&self) -> Outputs {
        let trips = match self.arguments(0).optional(0) {
            Some(trips) => {
                only_element(trips, DataType::I64).await?.to_vec::<i64>()?[0].max(0) as u64
            }
            None => u64::MAX,
        };
        let condition = self.arguments(0).optional(1).cloned();
        let mut carried = vec![condition.map_or_else(|| ops::scalar(DataType::Bool, 1.0), Ok)?];
        carried.extend(self.arguments(2).tensors()?.into_iter().cloned());
        let (count, is_counted) = (carried.len(), self.blocks[0].keeps_condition);
        let mut stacks = self.stacks(count)?;

        for trip in 0..trips {
            if (trip == 0 || !is_counted) && !is_true(&carried[0]).await? {
                break;
            }
            self.iterations.grant(if !is_counted {
                1
            } else if trip == 0 {
                trips
            } else {
                0
            })?;
            carried.insert(0, Tensor::from_slice(&[trip as i64], &[])?);
            carried = self.iterate(carried, count, &mut stacks).await?;
        }
        carried.into_iter().skip(1).map(Ok).chain(stacks.into_iter().map(Stack::joined)).collect()
    }

    async fn scan(&self) -> Outputs {
        let arguments = self.arguments(0);
        let (operands, scanned) = (arguments.tensors()?, self.attributes.int("num_scan_inputs")?);
        let scanned = scanned.and_then(|count| usize::try_from(count).ok());
        let Some(scanned) = scanned.filter(|count| (1..=operands.len()).contains(count)) else {
            return Err(invalid!("num_scan_inputs must be from 1 to {}", operands.len()));
        };
        let (states, sequences) = operands.split_at(operands.len() - scanned);
        let mut stacks = self.stacks(states.len())?;
        let setting = |name: &str, count: usize| match self.attributes.ints(name)? {
            Some(values) if values.len() != count => Err(invalid!("{name} needs {count} value(s)")),
            values => Ok(values.unwrap_or(vec![0; count])),
        };
        let axes = setting("scan_input_axes", scanned)?;
        let directions = setting("scan_input_directions", scanned)?;
        let sequences =
            sequences.iter().zip(axes).zip(directions).map(|((it, along), direction)| {
                let (rank, along) = (it.shape().len(), axis(along, it.shape().len())?);
                let order: Vec<_> =
                    [along].into_iter().chain((0..rank).filter(|&at| at != along)).collect();
                directed(&it.permuted(&order)?, direction)
            });
        let sequences = sequences.collect::<Result<Vec<_>, _>>()?;
        let len = sequences[0].shape()[0];
        if let Some(other) = sequences.iter().map(|it| it.shape()[0]).find(|&other| other != len) {
            return Err(invalid!("the scanned inputs have {len} and {other} steps"));
        }
        let axes = setting("scan_output_axes", stacks.len())?;
        let directions = setting("scan_output_directions", stacks.len())?;

        self.iterations.grant(len as u64)?;
        let mut carried: Vec<_> = states.iter().copied().cloned().collect();
        for step in 0..len {
            for sequence in &sequences {
                carried.push(sequence.sliced(0, step, 1, 1)?.reshaped(&sequence.shape()[1..])?);
            }
            carried = self.iterate(carried, states.len(), &mut stacks).await?;
        }
        let stacked =
            stacks.into_iter().zip(axes).zip(directions).map(|((stack, along), direction)| {
                let stack = directed(&stack.joined()?, direction)?;
                let mut order: Vec<_> = (1..stack.shape().len()).collect();
                order.insert(axis(along, stack.shape().len())?, 0);
                stack.permuted(&order)
            });
        carried.into_iter().map(Ok).chain(stacked).collect()
    }
}

/// Reversed along its first axis, unless `direction` is 0.
fn directed(tensor: &Tensor, direction: i64) -> Result<Tensor, Error> {
    let len = tensor.shape()[0];
    if direction == 0 {
        Ok(tensor.clone())
    } else {
        tensor.sliced(0, len.saturating_sub(1), len, -1)
    }
}

/// On the host.
async fn only_element(tensor: &Tensor, dtype: DataType) -> Result<Tensor, Error> {
    if (tensor.len(), tensor.dtype()) != (1, dtype) {
        return Err(invalid!("one {dtype} was expected, but this is {tensor}"));
    }
    tensor.to_async(&Device::host()).await
}

async fn is_true(condition: &Tensor) -> Result<bool, Error> {
    Ok(only_element(condition, DataType::Bool).await?.elements::<u8>() != [0])
}

/// What the iterations give for one output, along a new first axis.
struct Stack {
    /// The result if there are none.
    empty: Tensor,
    parts: Vec<Tensor>,
    /// How many of the last parts are single slices.
    loose: usize,
}

impl Stack {
    fn new(empty: Tensor) -> Self {
        Self { empty, parts: Vec::new(), loose: 0 }
    }

    fn push(&mut self, slice: &Tensor) -> Result<(), Error> {
        self.parts.push(slice.reshaped(&[&[1], slice.shape()].concat())?);
        self.loose += 1;
        if self.loose == MAX_LOOSE_SLICES {
            let loose = self.parts.split_off(self.parts.len() - std::mem::take(&mut self.loose));
            self.parts.push(ops::concat(&loose.iter().collect::<Vec<_>>(), 0)?);
        }
        Ok(())
    }

    fn joined(self) -> Result<Tensor, Error> {
        match &self.parts[..] {
            [] => Ok(self.empty),
            parts => ops::concat(&parts.iter().collect::<Vec<_>>(), 0),
        }
    }
}
