//! Images whose channels, though still their second axis, are the innermost in memory.
//!
//! The CPU's layers pass such images to one another. The operations here give their result the
//! same order, where the plain ones would turn it back to row-major.

use dftops_kernel::cpu::HAS_DIRECT_PRODUCTS;
use dftops_kernel::{Expr, Kernel, broadcast_shape};

use crate::{Error, Tensor};

impl Tensor {
    /// Whether it is on the CPU, with neighbouring channels, and at least two axes after theirs.
    pub(crate) fn has_channels_last(&self) -> bool {
        HAS_DIRECT_PRODUCTS
            && self.shape().len() >= 4
            && self.shape()[1] > 1
            && self.strides_elems()[1] == 1
            && self.device().is_host()
    }

    /// A view whose second axis has become the last.
    pub(crate) fn channels_moved_last(&self) -> Result<Self, Error> {
        let order = [0].into_iter().chain(2..self.shape().len()).chain([1]);
        self.permuted(&order.collect::<Vec<_>>())
    }

    /// A view whose last axis has become the second.
    pub(crate) fn channels_moved_back(&self) -> Result<Self, Error> {
        let last = self.shape().len() - 1;
        self.permuted(&[0, last].into_iter().chain(1..last).collect::<Vec<_>>())
    }
}

/// As [`super::run_over`], for an elementwise kernel.
pub(crate) fn run_in_order(
    kernel: &Kernel,
    inputs: &[&Tensor],
    spent: Option<usize>,
) -> Result<Tensor, Error> {
    if inputs.iter().any(|input| input.has_channels_last()) {
        let shape = broadcast_shape(inputs.iter().map(|input| input.shape()))?;
        let whole: Vec<_> = inputs.iter().filter(|input| input.shape() == shape).collect();
        if !whole.is_empty() && whole.iter().all(|input| input.has_channels_last()) {
            let moved = inputs.iter().map(|it| it.broadcast_to(&shape)?.channels_moved_last());
            let moved = moved.collect::<Result<Vec<_>, _>>()?;
            return super::run_over(kernel, &moved.iter().collect::<Vec<_>>(), spent)?
                .channels_moved_back();
        }
    }
    super::run_over(kernel, inputs, spent)
}

pub(crate) fn map_in_order(name: &str, expr: Expr, inputs: &[&Tensor]) -> Result<Tensor, Error> {
    run_in_order(&Kernel::new(name, expr)?, inputs, None)
}

/// As [`super::concat`].
pub(crate) fn concat_in_order(tensors: &[&Tensor], axis: usize) -> Result<Tensor, Error> {
    let is_like_first = |tensor: &&Tensor| {
        let (own, first) = (tensor.shape(), tensors[0].shape());
        own.len() == first.len()
            && tensor.dtype() == tensors[0].dtype()
            && (0..own.len()).all(|at| at == 1 || own[at] == first[at])
    };
    let last: usize = tensors.iter().filter(|it| it.has_channels_last()).map(|it| it.len()).sum();
    let is_mostly_last = last > tensors.iter().map(|it| it.len() / 2).sum();
    if !(axis == 1 && is_mostly_last && tensors.iter().all(is_like_first)) {
        return super::concat(tensors, axis as isize);
    }
    let moved = tensors.iter().map(|it| it.channels_moved_last()).collect::<Result<Vec<_>, _>>()?;
    super::rows::joined(&moved)?.channels_moved_back()
}

/// As [`Tensor::reshaped`]. A shuffle of the channels ends in one that joins two axes of them.
pub(crate) fn reshaped_in_order(tensor: &Tensor, shape: &[usize]) -> Result<Tensor, Error> {
    if let (&[batch, outer, inner, height, width], [_, _, 1, ..] | [_, 1, ..]) =
        (tensor.shape(), tensor.strides_elems())
        && HAS_DIRECT_PRODUCTS
        && tensor.device().is_host()
        && shape == [batch, outer * inner, height, width]
    {
        let pixels = tensor.permuted(&[0, 3, 4, 1, 2])?;
        return pixels.reshaped(&[batch, height, width, shape[1]])?.channels_moved_back();
    }
    tensor.reshaped(shape)
}
