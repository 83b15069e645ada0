//! A phase as PyTorch computes it, in the place of the exporter's nodes.

use dftops_core::DType;
use dftops_onnx::recognise::{Formula, Phase};
use half::{bf16, f16};

use super::inputs::Inputs;
use crate::host::{Context, Failure, Result};

pub fn run(phase: &Phase, context: &Context, inputs: &Inputs) -> Result<()> {
    let tensors = phase.formula.inputs().into_iter().map(|name| inputs.get(name).cloned());
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let shapes = [&tensors[0].shape[..], &tensors[tensors.len() - 1].shape[..]];
    let shape = broadcast(shapes)?;
    let places = shapes.map(|own| Places::new(own, &shape));
    let formula = &phase.formula;
    // The arithmetic of 16-bit types is in float32.
    macro_rules! by {
        ($float:ty) => {
            |y: $float, x: $float| match formula {
                Formula::Angle { .. } => y.atan2(x),
                Formula::RealAngle { .. } => <$float>::atan2(0.0, x),
                Formula::Slope { .. } if y == 0.0 && x == 0.0 => y,
                Formula::Slope { .. } => y / x,
            }
        };
    }
    context.write(&shape, &tensors, |inputs, output| {
        let (parts, single) = ([inputs[0], inputs[inputs.len() - 1]], by!(f32));
        match phase.dtype {
            DType::F64 => fill(parts, &places, output, by!(f64)),
            DType::F16 => {
                fill(parts, &places, output, |y: f16, x| f16::from_f32(single(y.into(), x.into())))
            }
            DType::BF16 => fill(parts, &places, output, |y: bf16, x| {
                bf16::from_f32(single(y.into(), x.into()))
            }),
            _ => fill(parts, &places, output, single),
        }
        Ok(())
    })
}

fn fill<T: bytemuck::Pod>(
    parts: [&[u8]; 2],
    places: &[Places; 2],
    output: &mut [u8],
    formula: impl Fn(T, T) -> T,
) {
    let [y, x]: [&[T]; 2] = parts.map(bytemuck::cast_slice);
    for (at, result) in bytemuck::cast_slice_mut(output).iter_mut().enumerate() {
        *result = formula(y[places[0].of(at)], x[places[1].of(at)]);
    }
}

fn broadcast(shapes: [&[usize]; 2]) -> Result<Vec<usize>> {
    let rank = shapes[0].len().max(shapes[1].len());
    let lens = (0..rank).map(|axis| match shapes.map(|shape| len_along(shape, axis, rank)) {
        [1, len] | [len, 1] => Ok(len),
        [a, b] if a == b => Ok(a),
        _ => Err(Failure::invalid(format!("the shapes {shapes:?} cannot be broadcast"))),
    });
    lens.collect()
}

fn len_along(shape: &[usize], axis: usize, rank: usize) -> usize {
    (axis + shape.len()).checked_sub(rank).map_or(1, |own| shape[own])
}

/// For each axis of the result, last first: its length, and the input's. Empty if the shapes are equal.
struct Places(Vec<[usize; 2]>);

impl Places {
    fn new(own: &[usize], result: &[usize]) -> Self {
        let axes = (0..result.len()).rev().filter(|_| own != result);
        Self(axes.map(|axis| [result[axis], len_along(own, axis, result.len())]).collect())
    }

    /// The input's element that the result's element `at` reads.
    fn of(&self, mut at: usize) -> usize {
        let (mut place, mut stride) = (0, 1);
        for &[len, own_len] in &self.0 {
            (place, stride, at) = (place + at % len % own_len * stride, stride * own_len, at / len);
        }
        place + at * stride
    }
}
