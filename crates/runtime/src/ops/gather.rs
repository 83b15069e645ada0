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
    let mut shape = tensor.shape().to_vec();
    let axis_len = std::mem::replace(&mut shape[axis], count);
    if shape.contains(&0) {
        return Tensor::unwritten(tensor.dtype(), &shape, tensor.device());
    } else if count <= axis_len
        && let Some(&[Run { first, step, .. }]) = runs(count, &index).as_deref()
    {
        return tensor.sliced(axis, first, count, step);
    }
    // It comes first, to refuse a count that would take too long to walk.
    let mut taken = Draft::new(tensor.dtype(), &shape, tensor.device())?;
    if let Some(runs) = runs(count, &index) {
        return copy_runs(tensor, &[(axis, runs)], taken);
    }
    let positions = Positions::along((axis, shape.len()), [count, axis_len], &index)?;
    taken.gather(tensor, axis, &positions)?;
    Ok(taken.finished())
}

/// Evenly spaced slices, and where they start in the result.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    start: usize,
    len: usize,
    first: usize,
    step: isize,
}

/// The `count` slices that `index` names, unless they make too many runs.
pub(crate) fn runs(count: usize, index: impl Fn(usize) -> usize) -> Option<Vec<Run>> {
    let step = |at: usize| index(at + 1).wrapping_sub(index(at)) as isize;
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < count && runs.len() < MAX_COPIED_RUNS {
        let more = (start..count - 1).take_while(|&at| step(at) == step(start)).count();
        let step = if more > 0 { step(start) } else { 1 };
        runs.push(Run { start, len: more + 1, first: index(start), step });
        start += more + 1;
    }
    (start == count).then_some(runs)
}

/// As [`take`] along each of these axes, in one pass.
pub(crate) fn take_runs(tensor: &Tensor, axes: &[(usize, Vec<Run>)]) -> Result<Tensor, Error> {
    let mut shape = tensor.shape().to_vec();
    for (axis, runs) in axes {
        shape[*axis] = runs.iter().map(|run| run.len).sum();
    }
    copy_runs(tensor, axes, Draft::new(tensor.dtype(), &shape, tensor.device())?)
}

fn copy_runs(
    tensor: &Tensor,
    axes: &[(usize, Vec<Run>)],
    mut taken: Draft,
) -> Result<Tensor, Error> {
    for number in 0..axes.iter().map(|(_, runs)| runs.len()).product() {
        let sides = axes.iter().scan(number, |rest: &mut usize, (axis, runs)| {
            let run = runs[*rest % runs.len()];
            *rest /= runs.len();
            Some((*axis, run))
        });
        let part = sides.clone().try_fold(tensor.clone(), |part, (axis, run)| {
            part.sliced(axis, run.first, run.len, run.step)
        })?;
        taken.write(&part, |whole| {
            sides.clone().try_fold(whole.clone(), |view, (axis, run)| {
                view.sliced(axis, run.start, run.len, 1)
            })
        })?;
    }
    Ok(taken.finished())
}
