//! The operators that copy elements to new places.

use super::arguments::{axes, sizes};
use super::{Arguments, Body, Operator, Outputs, one, onnx};
use crate::{Tensor, ops};

pub(super) fn operators() -> Vec<Operator> {
    let concat = |it: &Arguments| one(ops::concat(&it.tensors()?, it.axis(0)? as isize));
    let cast_like = |it: &Arguments| one(it.tensor(0)?.converted(it.tensor(1)?.dtype()));
    vec![
        onnx("CastLike", 2..=2, "saturate round_mode", Body::Like(cast_like)),
        onnx("Concat", 1..=usize::MAX, "axis", Body::Kernels { data: usize::MAX, run: concat }),
        onnx("Pad", 1..=4, "mode pads value", Body::Kernels { data: 1, run: pad }),
        onnx("Tile", 2..=2, "", Body::Kernels { data: 1, run: tile }),
    ]
}

fn tile(it: &Arguments) -> Outputs {
    let (tensor, repeats) = (it.tensor(0)?, sizes("repeats", &it.needed_ints(1, "repeats")?)?);
    if repeats.len() != tensor.shape().len() {
        return Err(invalid!("there are {} repeats for {tensor}", repeats.len()));
    }
    let pairs = || repeats.iter().zip(tensor.shape());
    let spaced = ops::arranged(tensor, (0..repeats.len()).flat_map(|axis| [None, Some(axis)]))?;
    let repeated = spaced
        .broadcast_to(&pairs().flat_map(|(&times, &len)| [times, len]).collect::<Vec<_>>())?;
    one(repeated.reshaped(&pairs().map(|(times, len)| times * len).collect::<Vec<_>>()))
}

fn pad(it: &Arguments) -> Outputs {
    let (mut tensor, amounts) = (it.tensor(0)?.clone(), it.needed_ints(1, "pads")?);
    let rank = tensor.shape().len();
    let listed = axes(&it.ints(3, "axes")?.unwrap_or_else(|| (0..rank as i64).collect()), rank)?;
    if amounts.len() != 2 * listed.len() {
        return Err(invalid!("there are {} pads for {} axes", amounts.len(), listed.len()));
    }
    // A negative amount crops the tensor, and then the padding at its other end.
    let mut pads = vec![[0, 0]; rank];
    for (at, &axis) in listed.iter().enumerate() {
        let sides = [amounts[at], amounts[listed.len() + at]];
        let (len, gone) = (tensor.shape()[axis], sides.map(|it| it.min(0).unsigned_abs() as usize));
        let excess = gone[0].saturating_add(gone[1]).saturating_sub(len);
        tensor =
            tensor.sliced(axis, gone[0], len.saturating_sub(gone[0]).saturating_sub(gone[1]), 1)?;
        if sides[0].saturating_add(sides[1]).saturating_add(len as i64) < 0 {
            return Err(invalid!("pads of {sides:?} crop more than axis {axis} has"));
        }
        pads[axis] = sides.map(|amount| (amount.max(0) as usize).saturating_sub(excess));
    }
    let mode = it.attributes.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
    if mode == "constant" {
        let default = ops::scalar(tensor.dtype(), it.attributes.float("value")?.unwrap_or(0.0))?;
        return one(ops::padded(&tensor, &pads, it.optional(2).unwrap_or(&default)));
    }
    let mut padded_axes = pads.into_iter().enumerate().filter(|(_, pad)| *pad != [0, 0]);
    one(padded_axes.try_fold(tensor, |tensor: Tensor, (axis, [before, after])| {
        let (len, last) = (tensor.shape()[axis], tensor.shape()[axis] as i64 - 1);
        if len == 0 {
            return Err(invalid!("axis {axis} is empty, so it has no elements to pad with"));
        }
        ops::take(&tensor, axis, len.saturating_add(before).saturating_add(after), |at| {
            let at = at as i64 - before as i64;
            (match mode {
                "reflect" if last > 0 => last - (at.rem_euclid(2 * last) - last).abs(),
                "wrap" => at.rem_euclid(last + 1),
                _ => at.clamp(0, last),
            }) as usize
        })
    }))
}
