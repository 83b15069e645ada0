//! The operators whose results depend on the order of the elements along an axis.

use dftops_kernel::{Binary, Reduction};

use super::arguments::{axis, missing, size};
use super::{Arguments, Body, Operator, Outputs, Run, one, onnx};
use crate::{DataType, Tensor, ops};

pub(super) fn operators() -> Vec<Operator> {
    let position = |name, run: Run| {
        onnx(name, 1..=1, "axis keepdims select_last_index", Body::Kernels { data: 1, run })
    };
    let cumulative =
        |name, run: Run| onnx(name, 2..=2, "exclusive reverse", Body::Wide { data: 1, run });
    vec![
        position("ArgMax", |it| position_of(it, Reduction::Max)),
        position("ArgMin", |it| position_of(it, Reduction::Min)),
        cumulative("CumProd", |it| running(it, Binary::Mul, 1.0)),
        cumulative("CumSum", |it| running(it, Binary::Add, 0.0)),
        onnx("TopK", 1..=2, "axis k largest sorted", Body::Kernels { data: 1, run: top_k }),
    ]
}

fn position_of(it: &Arguments, extreme: Reduction) -> Outputs {
    let (tensor, axis) = (it.tensor(0)?, it.axis(0)?);
    let takes_last = it.attributes.flag("select_last_index", false)?;
    let positions = ops::position_of(extreme, tensor, axis, takes_last)?;
    let mut shape = positions.shape().to_vec();
    if it.attributes.flag("keepdims", true)? {
        shape.insert(axis, 1);
    }
    one(positions.reshaped(&shape))
}

fn running(it: &Arguments, op: Binary, neutral: f64) -> Outputs {
    let (tensor, rank) = (it.tensor(0)?, it.tensor(0)?.shape().len());
    let axis = axis(it.int(1, "axis")?.ok_or_else(|| missing("axis"))?, rank)?;
    let (len, is_reversed) = (tensor.shape()[axis], it.attributes.flag("reverse", false)?);
    let turned = |tensor: &Tensor| match is_reversed {
        true => tensor.sliced(axis, len.saturating_sub(1), len, -1),
        false => Ok(tensor.clone()),
    };
    let mut terms = turned(tensor)?;
    if it.attributes.flag("exclusive", false)? {
        let pads: Vec<_> = (0..rank).map(|at| [usize::from(at == axis), 0]).collect();
        let delayed = ops::padded(&terms, &pads, &ops::scalar(tensor.dtype(), neutral)?)?;
        terms = delayed.sliced(axis, 0, len, 1)?;
    }
    one(turned(&ops::running(op, &terms, axis)?))
}

fn top_k(it: &Arguments) -> Outputs {
    let (tensor, axis) = (it.tensor(0)?, it.axis(-1)?);
    let count = size("k", it.int(1, "k")?.ok_or_else(|| missing("k"))?)?;
    let (len, last) = (tensor.shape()[axis], tensor.shape().len() - 1);
    if count > len {
        return Err(invalid!("k is {count}, but axis {axis} of {tensor} has only {len} elements"));
    }
    let mut swap: Vec<_> = (0..=last).collect();
    swap.swap(axis, last);
    let rows = tensor.permuted(&swap)?;
    let shape = [&rows.shape()[..last], &[count]].concat();
    let lists = if shape.contains(&0) {
        let empty = |dtype| Tensor::unwritten(dtype, &shape, tensor.device());
        [empty(tensor.dtype())?, empty(DataType::I64)?]
    } else {
        let rows = rows.reshaped(&[rows.len() / len, len])?;
        ops::top(&rows, count, it.attributes.flag("largest", true)?)?
    };
    lists.iter().map(|list| list.reshaped(&shape)?.permuted(&swap)).collect()
}
