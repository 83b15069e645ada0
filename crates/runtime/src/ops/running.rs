//! Running sums and products.

use dftops_kernel::{Binary, Expr, Scalar};

use super::{concat, map};
use crate::{DataType, Error, Tensor};

/// Each element combined with all before it along `axis`. `op` adds or multiplies.
pub(crate) fn running(op: Binary, tensor: &Tensor, axis: usize) -> Result<Tensor, Error> {
    let dtype = tensor.dtype();
    if matches!(dtype, DataType::Bool | DataType::U64) {
        return Err(dftops_kernel::Error::Operand { op: op.name(), dtype }.into());
    } else if tensor.is_empty() {
        return Ok(tensor.clone());
    } else if !tensor.device().is_host() {
        return by_doubling(op, tensor, axis);
    }
    match (dtype, op == Binary::Add) {
        (DataType::F32, true) => in_order(tensor, axis, |a: f32, b| a + b),
        (DataType::F32, false) => in_order(tensor, axis, |a: f32, b| a * b),
        (_, true) if dtype.is_float() => in_order(tensor, axis, |a: f64, b| a + b),
        (_, false) if dtype.is_float() => in_order(tensor, axis, |a: f64, b| a * b),
        (_, true) => in_order(tensor, axis, i64::wrapping_add),
        (_, false) => in_order(tensor, axis, i64::wrapping_mul),
    }
}

/// As NumPy and ONNX Runtime do it, so that a long sum of phases rounds as theirs does.
fn in_order<T: Scalar>(
    tensor: &Tensor,
    axis: usize,
    join: impl Fn(T, T) -> T,
) -> Result<Tensor, Error> {
    let mut totals = tensor.converted(T::DTYPE)?.copied()?;
    let step: usize = tensor.shape()[axis + 1..].iter().product();
    for block in totals.elements_mut::<T>().chunks_exact_mut(tensor.shape()[axis] * step) {
        let mut rows = block.chunks_exact_mut(step);
        let mut earlier = rows.next().expect("the axis is not empty");
        for row in rows {
            row.iter_mut()
                .zip(&*earlier)
                .for_each(|(total, &before)| *total = join(before, *total));
            earlier = row;
        }
    }
    totals.converted(tensor.dtype())
}

/// Hillis and Steele's scan: each pass doubles the number of elements that a total covers.
fn by_doubling(op: Binary, tensor: &Tensor, axis: usize) -> Result<Tensor, Error> {
    let (mut totals, len, mut covered) = (tensor.clone(), tensor.shape()[axis], 1);
    while covered < len {
        let [earlier, later] =
            [0, covered].map(|start| totals.sliced(axis, start, len - covered, 1));
        let joined =
            map("running", Expr::input(0).binary(op, Expr::input(1)), &[&earlier?, &later?])?;
        totals = concat(&[&totals.sliced(axis, 0, covered, 1)?, &joined], axis as isize)?;
        covered *= 2;
    }
    Ok(totals)
}
