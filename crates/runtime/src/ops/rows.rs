//! The CPU's own loops for a softmax, a normalisation and a concatenation over the last axes.

use dftops_kernel::cpu::{HAS_DIRECT_PRODUCTS, RowKernel, RowPart, join_rows};

use super::packed::{new_output, span};
use crate::{DataType, Error, Tensor};

/// Shorter rows fill too few lanes. A longer one leaves the cache, and may need all the threads.
const ROW_LENS: std::ops::RangeInclusive<usize> = 8..=1 << 15;

/// Whether [`by_rows`] takes the axes from `first` on.
pub(crate) fn suits_rows(tensor: &Tensor, first: usize) -> bool {
    HAS_DIRECT_PRODUCTS
        && tensor.device().is_host()
        && tensor.dtype() == DataType::F32
        && ROW_LENS.contains(&tensor.shape()[first..].iter().product())
}

pub(crate) fn by_rows(kernel: RowKernel, tensor: &Tensor, first: usize) -> Result<Tensor, Error> {
    let (dense, len) = (tensor.contiguous()?, tensor.shape()[first..].iter().product());
    new_output(tensor.shape(), |to, engine| kernel.run(dense.elements(), len, to, engine))
}

/// Joins tensors on the CPU along their last axes. They have one type, and their other axes agree.
pub(super) fn joined(tensors: &[Tensor]) -> Result<Tensor, Error> {
    let mut shape = tensors[0].shape().to_vec();
    let last = shape.len() - 1;
    shape[last] = tensors.iter().fold(0, |len, it| it.shape()[last].saturating_add(len));
    let rows = |tensor: &Tensor| {
        let matrix = [shape[..last].iter().product(), tensor.shape()[last]];
        let rows = tensor.layout().reshaped(&matrix).ok()??;
        let pitch = usize::try_from(rows.strides_elems()[0]).ok()?;
        let suits = tensor.device().is_host() && tensor.dtype() == DataType::F32;
        (suits && rows.strides_elems()[1] == 1 && !rows.is_empty()).then_some((matrix[1], pitch))
    };
    let Some(rows) = tensors.iter().map(rows).collect::<Option<Vec<_>>>() else {
        return super::concat(&tensors.iter().collect::<Vec<_>>(), -1);
    };
    let parts =
        tensors.iter().zip(rows).map(|(it, (len, pitch))| RowPart { span: span(it), len, pitch });
    new_output(&shape, |to, engine| join_rows(&parts.collect::<Vec<_>>(), to, engine))
}
