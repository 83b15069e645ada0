//! Turns each `BatchNormalization` that no layer took in into a `Mul` and an `Add`, which are then
//! fused with their neighbours.

use super::link::{Action, Code, Instruction};
use crate::onnx_ops::{self, Attributes, Body};
use crate::{DataType, Tensor};

/// The scale and the shift of each channel, if a step's `vectors` are those of inference.
pub(super) fn scale_and_shift(
    attributes: &Attributes,
    vectors: [Option<Vec<f64>>; 4],
) -> Option<[Vec<f64>; 2]> {
    let [gain, bias, mean, variance] = vectors;
    if attributes.flag("training_mode", false).ok()? {
        return None;
    }
    let epsilon = attributes.float("epsilon").ok()?.unwrap_or(1e-5);
    let scale = gain?.into_iter().zip(variance?).map(|(gain, it)| gain / (it + epsilon).sqrt());
    let scale: Vec<_> = scale.collect();
    let shift = bias?.into_iter().zip(mean?).zip(&scale);
    let shift = shift.map(|((bias, mean), scale)| bias - mean * scale).collect();
    Some([scale, shift])
}

/// The constants need the rank of the images, which is known only downstream of a convolution.
pub(super) fn expand(code: &mut Code, inputs: usize) {
    let mut ranks = vec![None; code.slots.len()];
    for step in std::mem::take(&mut code.instructions) {
        let rank = rank_of_f32_images(&step, &ranks);
        step.outputs.iter().take(1).flatten().for_each(|&slot| ranks[slot] = rank);
        let Some(numbers) = rank.and_then(|rank| constants(code, inputs, &step, rank)) else {
            code.instructions.push(step);
            continue;
        };
        let [scale, shift] = numbers.map(|tensor| Some(code.add_slot(Some(tensor))));
        let scaled = Some(code.add_slot(None));
        let steps = [
            ("onnx.Mul", [step.inputs[0], scale], scaled),
            ("onnx.Add", [scaled, shift], step.outputs[0]),
        ];
        code.instructions.extend(steps.map(|(name, inputs, output)| Instruction {
            label: step.label.clone(),
            function: name.into(),
            action: Action::Operator(onnx_ops::find(name).expect("it is one of ONNX's")),
            attributes: Attributes::default(),
            inputs: inputs.into(),
            outputs: vec![output],
            last_uses: Vec::new(),
        }));
    }
}

fn rank_of_f32_images(step: &Instruction, ranks: &[Option<usize>]) -> Option<usize> {
    let rank = |slot: &Option<usize>| ranks[(*slot)?];
    let first = step.inputs.first().and_then(rank);
    let are_alike = step.inputs.iter().all(|slot| rank(slot) == first);
    match (&step.action, step.function.strip_prefix("onnx.")) {
        (Action::Layer(layer), _) => layer
            .rank_of_f32_images()
            .filter(|&own| step.inputs[1..].iter().all(|addend| rank(addend) == Some(own))),
        (
            Action::Operator(_),
            Some("AveragePool" | "BatchNormalization" | "Concat" | "MaxPool"),
        ) => first,
        (Action::Operator(operator), Some(name)) if name != "Cast" => {
            first.filter(|_| are_alike && matches!(operator.body, Body::Elementwise(_)))
        }
        _ => None,
    }
}

fn constants(code: &Code, inputs: usize, step: &Instruction, rank: usize) -> Option<[Tensor; 2]> {
    if step.function != "onnx.BatchNormalization" || step.outputs.len() != 1 {
        return None;
    }
    let constant =
        |at: usize| code.constant(step.inputs[at]?, inputs).filter(|it| it.device().is_host());
    let mut shape = vec![1; rank - 1];
    shape[0] = constant(1)?.len();
    let vector =
        |at| Some(constant(at).filter(|it| it.len() == shape[0])?.values().ok()?.collect());
    let numbers = scale_and_shift(&step.attributes, [1, 2, 3, 4].map(vector))?;
    if numbers.iter().flatten().any(|&number| !(number as f32).is_finite()) {
        return None;
    }
    let [scale, shift] = numbers.map(|all| Tensor::from_values(DataType::F32, &shape, all).ok());
    Some([scale?, shift?])
}
