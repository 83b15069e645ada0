//! The CPU's own loops for a softmax or a normalisation over the last axes.

use dftops_kernel::cpu::{HAS_DIRECT_PRODUCTS, RowKernel};

use super::packed::new_output;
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
