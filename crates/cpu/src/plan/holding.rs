//! Shifts, planes, real parts and magnitudes, as copies beside a transform of plain tensors.
//!
//! The copies and the transform take turns on one block of the batch, so the plain tensors stay in
//! the cache, and main memory is read once and written once. A fold of complex planes needs no copies
//! for the usual shifts.

use std::cmp::Reverse;

use dftops_core::stage::{Pointwise, Region, Stage, Tensor};
use dftops_core::view::{View, ViewAxis};
use dftops_core::{Element, Parts};

use super::{Job, Plan, Planner, Roll};

/// The temporaries on each side. A filter has the two before them.
const SOURCE: usize = 2;
const TARGET: usize = 3;

impl Planner {
    /// The candidates for a transform or a filter whose tensors are not both plain. Others have none.
    pub(super) fn held(&mut self, run: &[Stage]) -> Vec<Plan> {
        let Some(copied) = with_copies(run) else { return Vec::new() };
        [Some(self.stages(&copied)), self.rolled_planes(run)].into_iter().flatten().collect()
    }

    fn rolled_planes(&mut self, run: &[Stage]) -> Option<Plan> {
        let [Stage::Fourier(stage)] = run else { return None };
        let [first, second] = stage.axes[..] else { return None };
        let [source, target] = [&stage.source.view, &stage.target.view];
        let has_pairs = |view: &View| view.element.is_complex() && view.parts == Parts::Together;
        let roll = |axis: usize| {
            let ViewAxis { len, roll, .. } = source.axes[axis];
            (roll == 0 || 2 * roll == len)
                .then_some(Roll { is_source_rolled: roll > 0, target: target.axes[axis].roll })
        };
        let rolls = [roll(first.min(second))?, roll(first.max(second))?];
        (has_pairs(source) && has_pairs(target))
            .then(|| self.fold_planes(&Job::transform(stage), rolls))?
    }
}

/// The stages of a transform or a filter, with copies for those of its tensors that are not plain.
/// `None` if there is nothing to copy.
fn with_copies(run: &[Stage]) -> Option<Vec<Stage>> {
    let (Stage::Fourier(first), Stage::Fourier(last)) = (run.first()?, run.last()?) else {
        return None;
    };
    // An STFT has copies for each chunk of its frames.
    if first.window.is_some() || is_plain(&first.source.view) && is_plain(&last.target.view) {
        return None;
    }
    let (mut stages, mut before, mut after) = (run.to_vec(), Vec::new(), Vec::new());
    if let Some(Stage::Fourier(first)) = stages.first_mut()
        && !is_plain(&first.source.view)
    {
        let plain = plain_twin(SOURCE, &first.source.view);
        before.extend(pairs(&first.source, &plain).map(|[held, plain]| copy(held, plain)));
        first.source = plain;
    }
    if let Some(Stage::Fourier(last)) = stages.last_mut()
        && !is_plain(&last.target.view)
    {
        let plain = plain_twin(TARGET, &last.target.view);
        after.extend(pairs(&last.target, &plain).map(|[held, plain]| copy(plain, held)));
        last.target = plain;
    }
    Some([before, stages, after].concat())
}

fn is_plain(view: &View) -> bool {
    view.parts == Parts::Together && view.axes.iter().all(|axis| axis.roll == 0)
}

/// A dense temporary with the same elements, whose axes nest as those of `view` do.
fn plain_twin(number: usize, view: &View) -> Region {
    let (mut axes, mut stride) = (view.axes.clone(), 1);
    let mut order: Vec<_> = (0..axes.len()).collect();
    order.sort_by_key(|&axis| (axes[axis].stride_elems.unsigned_abs(), Reverse(axis)));
    for axis in order {
        axes[axis] = ViewAxis { roll: 0, stride_elems: stride, ..axes[axis] };
        stride *= axes[axis].held() as isize;
    }
    let is_complex = view.element.is_complex() || view.parts != Parts::Together;
    let element = if is_complex { Element::Complex } else { Element::Real };
    Region::new(
        Tensor::Temporary(number),
        View::new(element(view.element.dtype().precision()), axes),
    )
}

/// Whole regions of the two that hold the same numbers, or a size and its complex number.
fn pairs(held: &Region, plain: &Region) -> impl Iterator<Item = [Region; 2]> {
    let mut pairs = vec![[held.clone(), plain.clone()]];
    for (at, axis) in held.view.axes.iter().enumerate() {
        let (wrapped, rest) = (axis.roll, axis.held() - axis.roll);
        // Each is its start in the tensor, its start in the twin, and its length.
        let pieces =
            [(wrapped, 0, rest), (0, rest, wrapped)].into_iter().filter(|piece| piece.2 > 0);
        let cut = |[held, plain]: &[Region; 2], (from, to, len)| {
            [held.sliced(at, from, 1, len), plain.sliced(at, to, 1, len)]
        };
        pairs = pieces.flat_map(|piece| pairs.iter().map(move |pair| cut(pair, piece))).collect();
    }
    pairs.into_iter().flat_map(|[held, plain]| match held.view.parts {
        Parts::Planes => held.planes().into_iter().zip(plain.planes()).map(Into::into).collect(),
        Parts::Real => vec![[held, plain.planes()[0].clone()]],
        Parts::Together | Parts::Magnitude | Parts::Power => vec![[held, plain]],
    })
}

fn copy(source: Region, target: Region) -> Stage {
    // A power is the real part of a number times its own conjugate.
    let factors = target.view.parts.is_size().then(|| source.clone());
    Stage::Pointwise(Pointwise { source, conjugates: factors.is_some(), factors, target })
}
