//! The operators that read shapes, or give views.

use std::fmt::Display;

use super::arguments::{axes, sizes};
use super::{Arguments, Body, Operator, Outputs, one, onnx};
use crate::{DataType, Error, Tensor, ops};

/// Of the equal parts that `Split` is asked for by their number.
const MAX_PARTS: i64 = 1 << 16;

pub(super) fn operators() -> Vec<Operator> {
    vec![
        onnx("Shape", 1..=1, "start end", Body::Shape(shape)),
        onnx(
            "Size",
            1..=1,
            "",
            Body::Shape(|it| one(Tensor::from_slice(&[it.tensor(0)?.len() as i64], &[]))),
        ),
        // The importer passes the attribute `value` as a second input.
        onnx("ConstantOfShape", 1..=2, "", Body::Host(constant_of_shape)),
        onnx("Range", 3..=3, "stash_type", Body::Host(range)),
        onnx("Expand", 2..=2, "", Body::View(expand)),
        onnx("Flatten", 1..=1, "axis", Body::View(flatten)),
        onnx("Identity", 1..=1, "", Body::View(|it| one(it.tensor(0).cloned()))),
        onnx("Reshape", 2..=2, "allowzero", Body::View(reshape)),
        onnx("Slice", 1..=5, "starts ends axes", Body::View(slice)),
        onnx("Split", 1..=2, "axis split num_outputs", Body::View(split)),
        onnx("Squeeze", 1..=2, "axes", Body::View(squeeze)),
        onnx("Transpose", 1..=1, "perm", Body::View(transpose)),
        onnx("Unsqueeze", 1..=2, "axes", Body::View(unsqueeze)),
    ]
}

/// A bound of a slice, from the end if it is negative, and kept within `limits`.
fn bound(value: i64, len: usize, [low, high]: [i64; 2]) -> i64 {
    if value < 0 { value + len as i64 } else { value }.max(low).min(high)
}

fn shape(it: &Arguments) -> Outputs {
    let shape = it.tensor(0)?.shape();
    let edge = |value| bound(value, shape.len(), [0, shape.len() as i64]) as usize;
    let (start, end) = (it.attributes.int("start")?, it.attributes.int("end")?);
    let part = shape.get(start.map_or(0, edge)..end.map_or(shape.len(), edge)).unwrap_or_default();
    one(Tensor::from_slice(&part.iter().map(|&len| len as i64).collect::<Vec<_>>(), &[part.len()]))
}

fn constant_of_shape(it: &Arguments) -> Outputs {
    let value =
        it.optional(1).map_or_else(|| ops::scalar(DataType::F32, 0.0), |it| it.reshaped(&[]));
    one(value?.broadcast_to(&sizes("the shape", &it.needed_ints(0, "shape")?)?))
}

fn range(it: &Arguments) -> Outputs {
    let dtype = it.tensor(0)?.dtype();
    if dtype == DataType::I64 {
        let number = |at| Ok::<_, Error>(it.tensor(at)?.reshaped(&[])?.to_vec::<i64>()?[0]);
        return one(exact_range(number(0)?, number(1)?, number(2)?));
    }
    let (start, limit, delta) = (it.number(0)?, it.number(1)?, it.number(2)?);
    let count = ((limit - start) / delta).ceil();
    if !count.is_finite() {
        return Err(no_range([start, limit, delta]));
    }
    one(Tensor::from_values(
        dtype,
        &[count as usize],
        (0_u64..).map(|step| start + step as f64 * delta),
    ))
}

/// A float64 does not hold every int64.
fn exact_range(start: i64, limit: i64, delta: i64) -> Result<Tensor, Error> {
    if delta == 0 {
        return Err(no_range([start, limit, delta]));
    }
    let distance = if (limit > start) == (delta > 0) { limit.abs_diff(start) } else { 0 };
    let count = distance.div_ceil(delta.unsigned_abs()).try_into().unwrap_or(usize::MAX);
    Tensor::filled_by(DataType::I64, &[count], |bytes| {
        for (element, step) in bytes.as_chunks_mut().0.iter_mut().zip(0..) {
            *element = start.wrapping_add(delta.wrapping_mul(step)).to_ne_bytes();
        }
    })
}

fn no_range([start, limit, delta]: [impl Display; 3]) -> Error {
    invalid!("there is no range from {start} to {limit} in steps of {delta}")
}

fn expand(it: &Arguments) -> Outputs {
    let (tensor, shape) = (it.tensor(0)?, sizes("the shape", &it.needed_ints(1, "shape")?)?);
    one(tensor.broadcast_to(&dftops_kernel::broadcast_shape([tensor.shape(), &shape])?))
}

fn flatten(it: &Arguments) -> Outputs {
    let (tensor, rank) = (it.tensor(0)?, it.tensor(0)?.shape().len());
    let is_last = it.attributes.int("axis")?.unwrap_or(1) == rank as i64;
    let (outer, inner) = tensor.shape().split_at(if is_last { rank } else { it.axis(1)? });
    one(tensor.reshaped(&[outer, inner].map(|lens| lens.iter().product())))
}

fn reshape(it: &Arguments) -> Outputs {
    let (tensor, asked) = (it.tensor(0)?, it.needed_ints(1, "shape")?);
    let keeps_zeros = it.attributes.flag("allowzero", false)?;
    let unsuited = || invalid!("{tensor} cannot be reshaped to {asked:?}");
    let free = asked.iter().position(|&len| len == -1);
    let lens = asked.iter().enumerate().map(|(axis, &len)| match len {
        0 if !keeps_zeros => tensor.shape().get(axis).copied(),
        _ if free == Some(axis) => Some(1),
        _ => len.try_into().ok(),
    });
    let mut shape = lens.collect::<Option<Vec<_>>>().ok_or_else(unsuited)?;
    if let Some(axis) = free {
        let others = shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len));
        shape[axis] =
            others.and_then(|others| tensor.len().checked_div(others)).ok_or_else(unsuited)?;
    }
    one(ops::reshaped_in_order(tensor, &shape))
}

fn slice(it: &Arguments) -> Outputs {
    let mut view = it.tensor(0)?.clone();
    let (starts, ends) = (it.needed_ints(1, "starts")?, it.needed_ints(2, "ends")?);
    let listed = it.ints(3, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = it.ints(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    if [&ends, &listed, &steps].iter().any(|list| list.len() != starts.len()) || steps.contains(&0)
    {
        return Err(invalid!("starts, ends, axes and steps must be equally many, and no step 0"));
    }
    for (at, axis) in axes(&listed, view.shape().len())?.into_iter().enumerate() {
        let (len, last) = (view.shape()[axis], view.shape()[axis] as i64 - 1);
        let step = steps[at].clamp(-last - 2, last + 2);
        let limits = if step > 0 { [[0, last + 1]; 2] } else { [[0, last], [-1, last]] };
        let (start, end) = (bound(starts[at], len, limits[0]), bound(ends[at], len, limits[1]));
        let count = (((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
        view = view.sliced(axis, start.max(0) as usize, count as usize, step as isize)?;
    }
    Ok(vec![view])
}

fn split(it: &Arguments) -> Outputs {
    let (tensor, axis) = (it.tensor(0)?, it.axis(0)?);
    let len = tensor.shape()[axis];
    let lens = match it.ints(1, "split")? {
        Some(lens) => sizes("split", &lens)?,
        None => {
            let parts = it.attributes.int("num_outputs")?.unwrap_or(it.outputs as i64);
            if parts > MAX_PARTS {
                return Err(Error::out_of_range(
                    "num_outputs",
                    format!("at most {MAX_PARTS}"),
                    parts,
                ));
            }
            let parts = parts.clamp(1, len.max(it.outputs) as i64) as usize;
            let each = len.div_ceil(parts);
            (0..parts).map(|part| each.min(len.saturating_sub(part * each))).collect()
        }
    };
    if lens.iter().try_fold(0_usize, |sum, &len| sum.checked_add(len)) != Some(len) {
        return Err(invalid!("parts of {lens:?} do not make up an axis of {len}"));
    }
    let mut end = 0;
    let part = |&len: &usize| {
        end += len;
        tensor.sliced(axis, end - len, len, 1)
    };
    lens.iter().map(part).collect()
}

fn squeeze(it: &Arguments) -> Outputs {
    let (tensor, shape) = (it.tensor(0)?, it.tensor(0)?.shape());
    let gone = match it.ints(1, "axes")? {
        Some(listed) => axes(&listed, shape.len())?,
        None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
    };
    if let Some(axis) = gone.iter().find(|&&axis| shape[axis] != 1) {
        return Err(invalid!("axis {axis} of {tensor} cannot be squeezed"));
    }
    let kept = (0..shape.len()).filter(|axis| !gone.contains(axis));
    one(tensor.reshaped(&kept.map(|axis| shape[axis]).collect::<Vec<_>>()))
}

fn unsqueeze(it: &Arguments) -> Outputs {
    let (tensor, listed) = (it.tensor(0)?, it.needed_ints(1, "axes")?);
    let rank = tensor.shape().len() + listed.len();
    let (added, mut old) = (axes(&listed, rank)?, 0..);
    one(ops::arranged(
        tensor,
        (0..rank).map(|axis| if added.contains(&axis) { None } else { old.next() }),
    ))
}

fn transpose(it: &Arguments) -> Outputs {
    let rank = it.tensor(0)?.shape().len();
    let order = it.attributes.ints("perm")?.unwrap_or_else(|| (0..rank as i64).rev().collect());
    one(it.tensor(0)?.permuted(&axes(&order, rank)?))
}
