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
    let whole = broadcast(shapes)?;
    let order: Vec<_> = match phase.perm.len() {
        0 => (0..whole.len()).collect(),
        rank if rank == whole.len() => phase.perm.clone(),
        _ => return Err(Failure::invalid("the inputs have another rank than the model declares")),
    };
    let shape: Vec<_> = order.iter().map(|&axis| whole[axis]).collect();
    let places = shapes.map(|own| Places::new(own, &whole, &order));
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
    let compute = |inputs: &[&[u8]], output: &mut [u8]| {
        let (parts, single) = ([inputs[0], inputs[inputs.len() - 1]], by!(f32));
        match phase.dtype {
            DType::F64 => fill(parts, &places, output, by!(f64)),
            DType::F16 => {
                fill(parts, &places, output, |y: f16, x| f16::from_f32(single(y.into(), x.into())))
            }
            DType::BF16 => fill(parts, &places, output, |y: bf16, x| {
                bf16::from_f32(single(y.into(), x.into()))
            }),
            DType::F32 => fill(parts, &places, output, single),
            other => return Err(Failure::invalid(format!("there is no phase in {other}"))),
        }
        Ok(())
    };
    context.write(&shape, &tensors, |inputs, output| {
        if phase.dtype == phase.output_dtype {
            return compute(inputs, output);
        }
        let mut words = vec![0_u64; shape.iter().product()];
        let size_bytes = words.len() * phase.dtype.size_bytes();
        let uncast = &mut bytemuck::cast_slice_mut(&mut words)[..size_bytes];
        compute(inputs, uncast)?;
        output.copy_from_slice(&phase.output_dtype.encode(phase.dtype.decode(uncast)));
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

/// For each axis of the result, last first: its length, and the input's stride along it. Empty if the
/// input lies as the result does.
struct Places(Vec<[usize; 2]>);

impl Places {
    /// The result's axis `k` is axis `order[k]` of the shape `whole`, to which the input is broadcast.
    fn new(own: &[usize], whole: &[usize], order: &[usize]) -> Self {
        let len = |axis| len_along(own, axis, whole.len());
        let stride =
            |axis| if len(axis) == 1 { 0 } else { (axis + 1..whole.len()).map(len).product() };
        let axes = order.iter().rev().filter(|_| own != whole || !order.is_sorted());
        Self(axes.map(|&axis| [whole[axis], stride(axis)]).collect())
    }

    /// The input's element that the result's element `at` reads.
    fn of(&self, mut at: usize) -> usize {
        let mut place = 0;
        for &[len, stride] in &self.0 {
            (place, at) = (place + at % len * stride, at / len);
        }
        place + at
    }
}
