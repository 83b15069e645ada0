//! Reads elements from places that the host has worked out.

use dftops_kernel::broadcast_shape;

use crate::tensor::{Draft, Positions};
use crate::{Error, Tensor};

/// Up to this many evenly spaced runs of slices are copied one by one, which needs no positions.
const MAX_COPIED_RUNS: usize = 4;

/// As NumPy's `take_along_axis`: the two have one rank, and broadcast along the other axes.
pub(crate) fn gather(tensor: &Tensor, axis: usize, positions: &Positions) -> Result<Tensor, Error> {
    let mut beside = tensor.shape().to_vec();
    beside[axis] = 1;
    let shape = broadcast_shape([&beside, positions.shape()])?;
    let mut gathered = Draft::new(tensor.dtype(), &shape, tensor.device())?;
    gathered.gather(tensor, axis, positions)?;
    Ok(gathered.finished())
}

/// The `count` slices along `axis` that `index` names. If they are evenly spaced, it is a view.
pub(crate) fn take(
    tensor: &Tensor,
    axis: usize,
    count: usize,
    index: impl Fn(usize) -> usize,
) -> Result<Tensor, Error> {
    let run_from = |start: usize| {
        let step = |at: usize| index(at + 1).wrapping_sub(index(at)) as isize;
        let more = (start..count - 1).take_while(|&at| step(at) == step(start)).count();
        tensor.sliced(axis, index(start), more + 1, if more > 0 { step(start) } else { 1 })
    };
    let mut shape = tensor.shape().to_vec();
    let axis_len = std::mem::replace(&mut shape[axis], count);
    if shape.contains(&0) {
        return Tensor::unwritten(tensor.dtype(), &shape, tensor.device());
    } else if count <= axis_len
        && let run = run_from(0)?
        && run.shape() == shape
    {
        return Ok(run);
    }
    let mut taken = Draft::new(tensor.dtype(), &shape, tensor.device())?;
    let (mut runs, mut end) = (Vec::new(), 0);
    while end < count && runs.len() < MAX_COPIED_RUNS {
        let (start, run) = (end, run_from(end)?);
        end += run.shape()[axis];
        runs.push((start, run));
    }
    if end < count {
        let positions = Positions::along((axis, shape.len()), [count, axis_len], &index)?;
        taken.gather(tensor, axis, &positions)?;
    } else {
        for (start, run) in runs {
            taken.write(&run, |whole| whole.sliced(axis, start, run.shape()[axis], 1))?;
        }
    }
    Ok(taken.finished())
}
