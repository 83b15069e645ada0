//! Makes a [`Layer`] of each product with constant weights, for the CPU.
//!
//! It takes in a `Pad` before it. After it, in this order, it takes in any scales and shifts of its
//! channels, one addition, one clamp and one elementwise kernel, each if that is its only reader.
//! The addition may come after a common activation instead.

use std::collections::HashMap;
use std::sync::Arc;

use dftops_kernel::cpu::{Fill, curve_before_addition};

use super::layer::{Form, LastPlan, Layer, Weights};
use super::link::{Action, Code, Instruction};
use super::normalisation::scale_and_shift;
use crate::onnx_ops::{Arguments, convolution_geometry, pad_fill};
use crate::{DataType, Tensor};

/// Comes before elementwise steps are fused.
pub(super) fn form_layers(code: &mut Code, inputs: usize) {
    let (mut readers, mut shared) = (only_readers(code), HashMap::new());
    let mut writers = vec![None; code.slots.len()];
    for (position, step) in code.instructions.iter().enumerate() {
        step.outputs.iter().flatten().for_each(|&slot| writers[slot] = Some(position));
    }
    // Of two products that are added, the later takes in the addition, so no input lives longer.
    for position in (0..code.instructions.len()).rev() {
        let graph = Graph { code, inputs };
        let Some(mut chain) = graph.product(position, &mut shared) else { continue };
        if let Some(before) = writers[chain.reads[0]] {
            graph.take_in_pad(&mut chain, before);
        }
        while let Some((slot, next)) = only_reader(code, &readers, chain.last())
            && graph.take_in(&mut chain, slot, &code.instructions[next]).is_some()
        {
            chain.steps.push(next);
            // No other layer may take in this step.
            code.instructions[next].inputs.iter().flatten().for_each(|&slot| readers[slot] = None);
        }
        chain.replace_last_step(&mut code.instructions);
    }
}

/// Comes after elementwise steps are fused, and those that were taken in have been dropped.
pub(super) fn take_in_activations(code: &mut Code) {
    let readers = only_readers(code);
    for position in 0..code.instructions.len() {
        let step = &code.instructions[position];
        if let Action::Layer(layer) = &step.action
            && layer.activation.is_none()
            && let Some((slot, next)) = only_reader(code, &readers, position)
            && let Instruction { action: Action::Kernel(kernel), inputs, .. } =
                &code.instructions[next]
        {
            let mut reads: Vec<_> = step.inputs.iter().flatten().copied().collect();
            let other = inputs.iter().position(|&input| input != Some(slot));
            let can_add = inputs.len() == 2
                && reads.len() == 1
                && layer.weights.layout.dtype() == DataType::F32;
            let activation = match other {
                None => Some(kernel.clone()),
                Some(addend) => curve_before_addition(kernel, addend).filter(|_| can_add),
            };
            if activation.is_none() {
                continue;
            }
            reads.extend(other.and_then(|addend| inputs[addend]));
            let layer = Layer { activation, adds_last: other.is_some(), ..Layer::clone(layer) };
            Chain { layer, reads, steps: vec![position, next] }
                .replace_last_step(&mut code.instructions);
        }
    }
}

/// For each slot, the step that reads it, if it is read just once and is no output.
fn only_readers(code: &Code) -> Vec<Option<usize>> {
    let mut readers = vec![(0, None); code.slots.len()];
    code.outputs.iter().for_each(|&slot| readers[slot].0 += 1);
    for (position, step) in code.instructions.iter().enumerate() {
        for &slot in step.inputs.iter().flatten() {
            readers[slot] = (readers[slot].0 + 1, Some(position));
        }
    }
    readers.into_iter().map(|(count, reader)| reader.filter(|_| count == 1)).collect()
}

/// The one output of the step at `position`, and its only reader.
fn only_reader(code: &Code, readers: &[Option<usize>], position: usize) -> Option<(usize, usize)> {
    let &[Some(slot)] = &code.instructions[position].outputs[..] else { return None };
    Some((slot, readers[slot]?))
}

/// A layer, with the slots of its inputs and the positions of its steps.
struct Chain {
    layer: Layer,
    reads: Vec<usize>,
    steps: Vec<usize>,
}

impl Chain {
    fn last(&self) -> usize {
        self.steps[self.steps.len() - 1]
    }

    /// How many channels its output has, and how many axes follow theirs.
    fn channels(&self) -> Option<(usize, usize)> {
        let shape = self.layer.weights.layout.shape();
        Some(match &self.layer.form {
            Form::Matrix => (shape[1], 0),
            Form::Convolution { is_transposed: false, .. } => (shape[0], shape.len() - 2),
            Form::Convolution { attributes, .. } => {
                let groups = attributes.int("group").ok()?.unwrap_or(1);
                (shape[1] * usize::try_from(groups).ok()?, shape.len() - 2)
            }
        })
    }

    /// Follows it with `x * scale + shift` for each channel, unless a number would not be finite.
    fn then_affine(&mut self, scale: Option<Vec<f64>>, shift: Option<Vec<f64>>) -> Option<()> {
        let widened =
            |own: &Option<Vec<f32>>| Some(own.as_ref()?.iter().map(|&it| f64::from(it)).collect());
        let joined =
            |own: Option<Vec<f64>>, other: Option<Vec<f64>>, join: fn(f64, f64) -> f64| match (
                own, other,
            ) {
                (Some(own), Some(other)) => {
                    Some(own.iter().zip(other).map(|(&a, b)| join(a, b)).collect())
                }
                (own, other) => own.or(other),
            };
        let scaled = widened(&self.layer.shift)
            .and_then(|own| joined(Some(own), scale.clone(), |a, b| a * b));
        let both = [
            joined(widened(&self.layer.scale), scale, |a, b| a * b),
            joined(scaled, shift, |a, b| a + b),
        ];
        let both =
            both.map(|all| all.map(|all| all.iter().map(|&it| it as f32).collect::<Vec<_>>()));
        let is_finite = both.iter().flatten().flatten().all(|number| number.is_finite());
        is_finite.then(|| [self.layer.scale, self.layer.shift] = both)
    }

    /// The steps before the last are then unread, unless one is a `Pad` with other readers.
    fn replace_last_step(self, instructions: &mut [Instruction]) {
        let (first, last) = (self.steps[0], self.last());
        if first != last {
            let names = self.steps.iter().map(|&at| instructions[at].function.rsplit('.').next());
            let function = names.flatten().collect::<Vec<_>>().join("+");
            let [from, to] =
                [first, last].map(|at| instructions[at].label.trim_end_matches(", fused"));
            let (from, to) = (from.split(" to ").next(), to.rsplit(" to ").next());
            let label =
                format!("{} to {}, fused", from.unwrap_or_default(), to.unwrap_or_default());
            (instructions[last].label, instructions[last].function) = (label, function);
        }
        instructions[last].action = Action::Layer(self.layer.into());
        instructions[last].inputs = self.reads.into_iter().map(Some).collect();
    }
}

/// Each method gives `None` for a step that does not suit, which is then run and checked as it is.
struct Graph<'a> {
    code: &'a Code,
    inputs: usize,
}

fn operator_name(step: &Instruction) -> Option<&str> {
    let Action::Operator(operator) = step.action else { return None };
    operator.name.strip_prefix("onnx.").filter(|_| step.outputs.len() == 1)
}

impl Graph<'_> {
    fn constant(&self, step: &Instruction, position: usize) -> Option<&Tensor> {
        let slot = (*step.inputs.get(position)?)?;
        self.code.constant(slot, self.inputs).filter(|tensor| tensor.device().is_host())
    }

    /// `Some(None)` for an input that is left out.
    fn optional_constant(&self, step: &Instruction, position: usize) -> Option<Option<&Tensor>> {
        match step.inputs.get(position) {
            Some(Some(_)) => self.constant(step, position).map(Some),
            _ => Some(None),
        }
    }

    /// Steps that read one slot in one way share its packed weights.
    fn product(
        &self,
        position: usize,
        shared: &mut HashMap<(usize, String), Arc<Weights>>,
    ) -> Option<Chain> {
        let step = &self.code.instructions[position];
        let (name, attributes) = (operator_name(step)?, &step.attributes);
        let mut weights = self.constant(step, 1)?.clone();
        let rank = weights.shape().len();
        let form = match name {
            "MatMul" if rank == 2 => Form::Matrix,
            "Gemm" if rank == 2 && !attributes.flag("transA", false).ok()? => {
                if attributes.flag("transB", false).ok()? {
                    weights = weights.permuted(&[1, 0]).ok()?;
                }
                Form::Matrix
            }
            "Conv" | "ConvTranspose" => {
                let is_transposed = name == "ConvTranspose";
                let geometry = convolution_geometry(
                    attributes,
                    is_transposed,
                    &vec![1; rank],
                    weights.shape(),
                );
                geometry.ok()?.packed_product(weights.shape())?;
                Form::Convolution { attributes: attributes.clone(), is_transposed, border: None }
            }
            _ => return None,
        };
        if weights.is_empty() || !weights.dtype().is_float() || weights.dtype() == DataType::F64 {
            return None;
        }
        let key = (step.inputs[1]?, format!("{name} {attributes:?}"));
        let weights = shared.entry(key).or_insert_with(|| Weights::new(weights).into()).clone();
        let layer = Layer {
            form,
            weights,
            scale: None,
            shift: None,
            bounds: None,
            activation: None,
            adds_last: false,
            last_plan: LastPlan::default(),
        };
        let mut chain = Chain { layer, reads: vec![step.inputs[0]?], steps: vec![position] };

        let gain = |name| Some(attributes.float(name).ok()?.unwrap_or(1.0));
        let (alpha, beta, channels) = (gain("alpha")?, gain("beta")?, chain.channels()?.0);
        let shift = match self.optional_constant(step, 2)?.filter(|_| beta != 0.0) {
            None => None,
            Some(bias) if name == "Gemm" => Some(by_channel(&chain, bias, 2)?),
            Some(bias) => Some(vector(&chain, bias)?),
        };
        let shift = shift.map(|all| all.iter().map(|number| beta * number).collect());
        chain.then_affine((alpha != 1.0).then(|| vec![alpha; channels]), shift)?;
        Some(chain)
    }

    fn take_in_pad(&self, chain: &mut Chain, position: usize) -> Option<()> {
        let (pad, rank) =
            (&self.code.instructions[position], chain.layer.weights.layout.shape().len());
        let Form::Convolution { attributes, is_transposed: false, border } = &mut chain.layer.form
        else {
            return None;
        };
        let has_own_pads =
            attributes.ints("pads").ok()?.is_some_and(|pads| pads.iter().any(|&it| it != 0))
                || attributes.text("auto_pad").ok()?.is_some_and(|mode| mode.starts_with("SAME"));
        if has_own_pads || operator_name(pad)? != "Pad" || self.optional_constant(pad, 3)?.is_some()
        {
            return None;
        }
        let known = [None, self.optional_constant(pad, 1)?.cloned()];
        let amounts = Arguments { inputs: &known, attributes: &pad.attributes, outputs: 1 }
            .ints(1, "pads")
            .ok()??;
        let amounts =
            amounts.iter().map(|&amount| usize::try_from(i32::try_from(amount).ok()?).ok());
        let amounts = amounts.collect::<Option<Vec<_>>>().filter(|all| all.len() == 2 * rank)?;
        let pads: Vec<_> = (0..rank).map(|axis| [amounts[axis], amounts[rank + axis]]).collect();
        let value = match self.optional_constant(pad, 2)? {
            Some(value) => number(value, chain.layer.weights.layout.dtype())?,
            None => pad.attributes.float("value").ok()?.unwrap_or(0.0),
        };
        let fill =
            pad_fill(&pad.attributes).ok().filter(|&fill| fill != Fill::Zeros || value == 0.0)?;
        let source = pad.inputs[0].filter(|_| pads[..2] == [[0, 0]; 2])?;
        (*border, chain.reads[0]) = (Some((fill, pads[2..].into())), source);
        chain.steps.insert(0, position);
        Some(())
    }

    /// `step` is the only reader of the chain's output, which is in `slot`.
    fn take_in(&self, chain: &mut Chain, slot: usize, step: &Instruction) -> Option<()> {
        let (dtype, is_first) = (chain.layer.weights.layout.dtype(), step.inputs[0] == Some(slot));
        let (is_affine, other) = (chain.reads.len() == 1, usize::from(is_first));
        // A matrix product's output may have as few as one axis.
        let rank = if let Form::Matrix = chain.layer.form { 1 } else { chain.channels()?.1 + 2 };
        match operator_name(step).filter(|_| chain.layer.bounds.is_none())? {
            "Mul" if is_affine => {
                chain.then_affine(Some(by_channel(chain, self.constant(step, other)?, rank)?), None)
            }
            "Add" if is_affine => match self.constant(step, other) {
                Some(shift) => chain.then_affine(None, Some(by_channel(chain, shift, rank)?)),
                None => step.inputs[other].map(|addend| chain.reads.push(addend)),
            },
            "BatchNormalization" if is_affine && is_first && rank > 1 => {
                let vectors = [1, 2, 3, 4].map(|at| vector(chain, self.constant(step, at)?));
                let [scale, shift] = scale_and_shift(&step.attributes, vectors)?;
                chain.then_affine(Some(scale), Some(shift))
            }
            "Relu" => {
                chain.layer.bounds = Some([0.0, f32::INFINITY]);
                Some(())
            }
            "Clip" if is_first => {
                let bound = |position, name, default: f64| {
                    let value = match self.optional_constant(step, position)? {
                        Some(value) => number(value, dtype).filter(|_| value.shape().is_empty())?,
                        None => step.attributes.float(name).ok()?.unwrap_or(default),
                    };
                    Some(value as f32).filter(|value| !value.is_nan())
                };
                chain.layer.bounds =
                    Some([bound(1, "min", f64::NEG_INFINITY)?, bound(2, "max", f64::INFINITY)?]);
                Some(())
            }
            _ => None,
        }
    }
}

/// The one element of a tensor of this type.
fn number(tensor: &Tensor, dtype: DataType) -> Option<f64> {
    (tensor.len() == 1 && tensor.dtype() == dtype).then(|| tensor.values().ok()?.next())?
}

/// The elements of a tensor that has one for each of the chain's channels.
fn vector(chain: &Chain, tensor: &Tensor) -> Option<Vec<f64>> {
    let suits =
        tensor.len() == chain.channels()?.0 && tensor.dtype() == chain.layer.weights.layout.dtype();
    suits.then(|| Some(tensor.values().ok()?.collect()))?
}

/// A number for each channel, if the tensor broadcasts to just that, and has at most `rank` axes.
fn by_channel(chain: &Chain, tensor: &Tensor, rank: usize) -> Option<Vec<f64>> {
    let (channels, after) = chain.channels()?;
    let mut shape = vec![1; rank];
    shape[rank - 1 - after] = channels;
    vector(chain, &tensor.broadcast_to(&shape).ok()?)
}
