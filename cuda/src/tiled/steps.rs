//! The steps of one pass: their order, and which of them reach the tensors.
//!
//! Steps are planned from the signal to the spectrum. There are a few ways to arrange them, and
//! [`super::cost`] picks one.

use std::cmp::Reverse;

use dftops_core::view::View;

use super::cost;
use super::radices::{MAX_MIRRORED_RADIX, is_large_prime};
use super::tile::{Side, Tile, TileAxis};
use super::walk::{self, Walk};
use crate::job::JobKind;

/// What a thread does with the values of one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Butterflies along this digit, with its twiddles.
    Butterflies(usize),
    /// The DFT along a digit whose length is a prime too large for registers.
    Prime { digit: usize, is_real: bool },
    /// The twiddles of such a digit.
    Twiddle(usize),
    /// Nothing, for all the values along this digit, which is transformed already.
    Run(usize),
    /// Nothing, for one value.
    Copy,
}

impl Action {
    /// The digit along which an item has several values.
    pub fn digit(self) -> Option<usize> {
        match self {
            Self::Butterflies(digit) | Self::Prime { digit, .. } | Self::Run(digit) => Some(digit),
            Self::Twiddle(_) | Self::Copy => None,
        }
    }

    pub fn transforms(self) -> bool {
        matches!(self, Self::Butterflies(_) | Self::Prime { .. })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    /// A filter's step goes to the spectrum and back.
    pub work: JobKind,
    /// Whether each side is a tensor, and not the tile.
    pub at_signal: bool,
    pub at_spectrum: bool,
    /// What numbers its items, the fastest first. Coalescing fixes the order of a step that touches
    /// a tensor, and the banks choose that of the others.
    pub order: Vec<Walk>,
    /// If present, only these of its results on the way to the spectrum feed a kept bin.
    pub kept: Option<Walk>,
}

impl Step {
    pub fn touches_tensor(&self) -> bool {
        self.at_signal || self.at_spectrum
    }

    /// Whether it takes each bin with its mirror image, between a packed tile and the spectrum.
    pub fn mirrors(&self, tile: &Tile) -> bool {
        self.at_spectrum && tile.packed_axis().is_some()
    }

    /// How often each of its values passes through shared memory.
    pub fn tile_accesses(&self) -> usize {
        usize::from(!self.at_signal)
            + usize::from(!self.at_spectrum || self.work == JobKind::Filter)
    }

    pub fn items(&self) -> usize {
        self.order.iter().map(Walk::len).product()
    }

    pub fn radix(&self, tile: &Tile) -> usize {
        self.action.digit().map_or(1, |digit| tile.dims[digit].len)
    }
}

/// `weights` are those of a filter that turns round in this pass.
pub(super) fn plan(
    tile: &Tile,
    work: JobKind,
    from: &View,
    to: &View,
    weights: Option<&View>,
) -> Vec<Step> {
    let backwards = |steps: Vec<Step>| {
        steps.into_iter().rev().map(|step| Step { work: JobKind::Inverse, ..step })
    };
    let (signal, spectrum) = match work {
        JobKind::Inverse => (to, from),
        _ => (from, weights.unwrap_or(to)),
    };
    let planner = Planner { tile, spectrum };
    let arrangements = digit_orders(tile, signal).into_iter().flat_map(|digits| {
        let stages = planner.stages(&digits, signal);
        [true, false].map(|fuses| {
            let (stages, closing) = planner.closed(stages.clone(), fuses)?;
            Some(match work {
                JobKind::Filter => (planner.opened(stages.clone(), from).into_iter())
                    .chain([Step { work, ..closing }])
                    .chain(backwards(planner.opened(stages, to)))
                    .collect(),
                JobKind::Inverse => backwards(planner.joined(stages, closing, signal)).collect(),
                _ => planner.joined(stages, closing, signal),
            })
        })
    });
    let cheapest = arrangements.flatten().min_by_key(|steps| cost::instructions(tile, steps));
    cheapest.expect("a closing step of its own is always possible")
}

/// An axis's digits go in order, but axes may interleave. In the first order the outermost axis goes
/// first and last, so that the threads of those two stages run along whole rows. In the second, whole
/// axes go from the innermost, so that the bins which it drops cost the others nothing.
fn digit_orders(tile: &Tile, signal: &View) -> [Vec<usize>; 2] {
    let long = |axis: &TileAxis| -> Vec<usize> {
        axis.digits.clone().filter(|&digit| tile.dims[digit].len > 1).collect()
    };
    let mut axes: Vec<_> = tile.axes.iter().map(long).filter(|digits| !digits.is_empty()).collect();
    let by_axis = axes.concat();
    axes.sort_by_key(|digits| Reverse(tile.dims[digits[0]].stride_bytes(Side::Signal, signal)));
    let rest_of_outermost = axes.first_mut().map(|digits| digits.split_off(1));
    [axes.into_iter().chain(rest_of_outermost).flatten().collect(), by_axis]
}

#[derive(Clone, Copy)]
struct Planner<'a> {
    tile: &'a Tile,
    spectrum: &'a View,
}

impl Planner<'_> {
    /// The steps within the tile.
    fn stages(self, digits: &[usize], signal: &View) -> Vec<Step> {
        let (tile, mut steps) = (self.tile, Vec::new());
        for (position, &digit) in digits.iter().enumerate() {
            let step = |action| self.step(action, &digits[..position]);
            if !is_large_prime(tile.dims[digit].len) {
                steps.push(step(Action::Butterflies(digit)));
                continue;
            }
            if !tile.twiddle_dims(digit).is_empty() {
                steps.push(step(Action::Twiddle(digit)));
            }
            let is_real = position == 0 && tile.packed_axis().is_none() && !signal.is_complex();
            steps.push(step(Action::Prime { digit, is_real }));
        }
        steps
    }

    /// A step within the tile, after the digits `done`.
    fn step(self, action: Action, done: &[usize]) -> Step {
        let tile = self.tile;
        let kept_before = |axis: &TileAxis| {
            let is_ahead = |digit: &usize| tile.dims[*digit].len > 1 && !done.contains(digit);
            let end = axis.digits.clone().find(is_ahead).unwrap_or(axis.digits.end);
            Walk::kept(tile, axis, end, self.spectrum)
        };
        let mut order: Vec<_> = tile.axes.iter().filter_map(kept_before).collect();
        for dim in (0..tile.inner).filter(|&dim| tile.dims[dim].len > 1) {
            if action.digit() != Some(dim) && !order.iter().any(|walk| walk.dims.contains(&dim)) {
                order.push(Walk::whole(tile, dim..dim + 1));
            }
        }
        let kept = (action.digit().filter(|_| action.transforms()))
            .and_then(|digit| Walk::kept(tile, tile.axis_of(digit), digit + 1, self.spectrum));
        Step { action, work: JobKind::Forward, at_signal: false, at_spectrum: false, order, kept }
    }

    /// Splits off the step that reaches the spectrum: the last stage if it `fuses`, which it can
    /// only if that is coalesced, and otherwise a step of its own.
    fn closed(self, mut stages: Vec<Step>, fuses: bool) -> Option<(Vec<Step>, Step)> {
        let (tile, all_digits) = (self.tile, Vec::from_iter(0..self.tile.inner));
        let plain = self.at_spectrum(self.step(Action::Copy, &all_digits));
        let run_bytes =
            |step: &Step| walk::run_bytes(tile, &step.order, Side::Spectrum, self.spectrum);
        let suits = |step: &Step| {
            let fits = !step.mirrors(tile) || step.radix(tile) <= MAX_MIRRORED_RADIX;
            fits && run_bytes(step) >= run_bytes(&plain)
        };
        if fuses {
            let last = stages.pop_if(|step| matches!(step.action, Action::Butterflies(_)))?;
            return Some(self.at_spectrum(last)).filter(suits).map(|last| (stages, last));
        }
        let is_whole =
            |axis: &&TileAxis| Walk::kept(tile, axis, axis.digits.end, self.spectrum).is_none();
        let others = tile.axes[1..]
            .iter()
            .filter(|_| plain.mirrors(tile))
            .filter(is_whole)
            .filter(|axis| axis.part.len > 1);
        let runs = others.map(|axis| self.step(Action::Run(axis.digits.end - 1), &all_digits));
        let longest =
            runs.map(|run| self.at_spectrum(run)).filter(suits).max_by_key(|run| run.radix(tile));
        Some((stages, longest.unwrap_or(plain)))
    }

    fn at_spectrum(self, mut step: Step) -> Step {
        // The packed axis is walked up to its middle, and the mirror images are the rest.
        if let Some(axis) = self.tile.packed_axis() {
            let end = step.action.digit().filter(|&digit| axis.has(digit));
            let rest = Walk::whole(self.tile, axis.digits.start..end.unwrap_or(axis.digits.end));
            let head = (rest.head / 2 + 1).min(self.spectrum.axes[axis.part.axis].head);
            step.order.retain(|walk| !axis.has(walk.dims.start));
            step.order.extend((head > 1).then_some(Walk { head, ..rest }));
        }
        let order = walk::in_memory_order(self.tile, &step.order, Side::Spectrum, self.spectrum);
        Step { at_spectrum: true, order, kept: None, ..step }
    }

    /// `step` reading the signal itself, if its threads fill sectors as well as a copy's.
    fn at_signal(self, step: &Step, signal: &View) -> Option<Step> {
        let ordered =
            |step: &Step| walk::in_memory_order(self.tile, &step.order, Side::Signal, signal);
        let run_bytes = |step| walk::run_bytes(self.tile, &ordered(step), Side::Signal, signal);
        let copy = self.step(Action::Copy, &[]);
        let suits =
            !matches!(step.action, Action::Prime { .. }) && run_bytes(step) >= run_bytes(&copy);
        suits.then(|| Step { at_signal: true, order: ordered(step), ..step.clone() })
    }

    /// The stages, after a copy from the signal unless the first can read it.
    fn opened(self, mut stages: Vec<Step>, signal: &View) -> Vec<Step> {
        match stages.first().and_then(|first| self.at_signal(first, signal)) {
            Some(first) => stages[0] = first,
            None => drop(stages.splice(..0, self.at_signal(&self.step(Action::Copy, &[]), signal))),
        }
        stages
    }

    /// A whole forward pass. A lone stage may go straight from tensor to tensor.
    fn joined(self, stages: Vec<Step>, closing: Step, signal: &View) -> Vec<Step> {
        let is_alone = stages.is_empty() && !closing.mirrors(self.tile);
        match self.at_signal(&closing, signal) {
            Some(both) if is_alone && both.order == closing.order => vec![both],
            _ => self.opened(stages, signal).into_iter().chain([closing]).collect(),
        }
    }
}
