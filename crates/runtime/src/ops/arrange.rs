//! Operations that only move elements.

use dftops_core::shape::axis_index;

use super::device_of;
use crate::tensor::Draft;
use crate::{Error, Tensor};

/// Joins tensors along `axis`. They have one type, and one length along each other axis.
pub fn concat(tensors: &[&Tensor], axis: isize) -> Result<Tensor, Error> {
    let first = tensors.first().ok_or_else(|| invalid!("there is nothing to join"))?;
    let (axis, mut shape) = (axis_index(axis, first.shape().len())?, first.shape().to_vec());
    let beside = |tensor: &Tensor| {
        let lens = tensor.shape().iter().enumerate();
        (
            tensor.dtype(),
            lens.map(|(at, &len)| if at == axis { 0 } else { len }).collect::<Vec<_>>(),
        )
    };
    if let Some(other) = tensors.iter().find(|other| beside(other) != beside(first)) {
        return Err(invalid!("{first} and {other} cannot be joined along axis {axis}"));
    }
    shape[axis] = tensors.iter().fold(0, |len, tensor| tensor.shape()[axis].saturating_add(len));
    let mut joined = Draft::new(first.dtype(), &shape, &device_of(tensors.iter().copied())?)?;
    let mut start = 0;
    for tensor in tensors {
        let len = tensor.shape()[axis];
        joined.write(tensor, |whole| whole.sliced(axis, start, len, 1))?;
        start += len;
    }
    Ok(joined.finished())
}

/// A view whose axes are those listed, with an axis of 1 for each `None`.
pub(crate) fn arranged(
    tensor: &Tensor,
    axes: impl IntoIterator<Item = Option<usize>>,
) -> Result<Tensor, Error> {
    let axes: Vec<_> = axes.into_iter().collect();
    let permuted = tensor.permuted(&axes.iter().copied().flatten().collect::<Vec<_>>())?;
    let shape: Vec<_> =
        axes.iter().map(|axis| axis.map_or(1, |axis| tensor.shape()[axis])).collect();
    permuted.reshaped(&shape)
}

/// A draft on the device of `like`, with the one element of `value` everywhere.
pub(crate) fn fill(value: &Tensor, shape: &[usize], like: &Tensor) -> Result<Draft, Error> {
    if value.len() != 1 || value.dtype() != like.dtype() {
        return Err(invalid!("the value to pad with must be one {}, but is {value}", like.dtype()));
    }
    let mut draft = Draft::new(like.dtype(), shape, like.device())?;
    draft.write(&value.reshaped(&[])?.broadcast_to(shape)?, |whole| Ok(whole.clone()))?;
    Ok(draft)
}

/// With so many of `value` before and after each axis.
pub(crate) fn padded(
    tensor: &Tensor,
    pads: &[[usize; 2]],
    value: &Tensor,
) -> Result<Tensor, Error> {
    if pads.iter().all(|&pad| pad == [0, 0]) {
        return Ok(tensor.clone());
    }
    let sides = || tensor.shape().iter().zip(pads);
    let grown = |(&len, &[before, after]): (&usize, &[usize; 2])| {
        len.saturating_add(before).saturating_add(after)
    };
    let mut draft = fill(value, &sides().map(grown).collect::<Vec<_>>(), tensor)?;
    draft.write(tensor, |whole| {
        let cut = |view: dftops_kernel::Strided, (axis, (&len, pad)): (usize, (_, &[usize; 2]))| {
            view.sliced(axis, pad[0], len, 1)
        };
        sides().enumerate().try_fold(whole.clone(), cut)
    })?;
    Ok(draft.finished())
}
