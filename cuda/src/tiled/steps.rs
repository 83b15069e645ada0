//! The steps of one pass, and the order in which threads take each one's items.

use std::cmp::Reverse;

use dftops_core::view::View;

use super::radices::MAX_RADIX;
use super::tile::{SECTOR_BYTES, Side, Tile, TileAxis};
use crate::job::JobKind;

/// A thread holds two values for each, in 64 registers.
const MAX_MIRROR_RUN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Butterflies along this digit, with its twiddles.
    Butterflies(usize),
    /// The DFT along this digit, whose length is a prime too large for registers.
    Prime(usize),
    /// The twiddles of such a digit.
    Twiddle(usize),
    Copy,
    /// Between a packed tile and the spectrum. Its items run over [`Step::MIRROR_DIM`], and each
    /// takes all of this digit, if there is one.
    Mirror(Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Tile,
    Tensor(Side),
    /// The tile times a filter's weights.
    Weighted,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub is_inverse: bool,
    pub from: Place,
    pub to: Place,
    /// The dims that number its items, the fastest first. Coalescing fixes the order of a step
    /// that touches a tensor, and the banks choose that of the others.
    pub order: Vec<usize>,
}

impl Step {
    /// Stands in an order for the bin of the packed axis, up to its middle.
    pub const MIRROR_DIM: usize = usize::MAX;

    pub fn touches_tensor(&self) -> bool {
        (self.from, self.to) != (Place::Tile, Place::Tile)
    }

    /// How many of its two ends are in shared memory.
    pub fn tile_accesses(&self) -> usize {
        [self.from, self.to].iter().filter(|place| !matches!(place, Place::Tensor(_))).count()
    }

    pub fn items(&self, tile: &Tile) -> usize {
        self.order.iter().map(|&dim| order_len(tile, dim)).product()
    }

    fn within_tile(action: Action, tile: &Tile) -> Self {
        let order = (0..tile.inner).filter(|&dim| tile.dims[dim].len > 1 && !action.consumes(dim));
        Self {
            action,
            is_inverse: false,
            from: Place::Tile,
            to: Place::Tile,
            order: order.collect(),
        }
    }

    fn reversed(self) -> Self {
        Self { is_inverse: true, from: self.to, to: self.from, ..self }
    }
}

impl Action {
    fn consumes(self, dim: usize) -> bool {
        self == Self::Butterflies(dim) || self == Self::Prime(dim)
    }
}

pub(super) fn order_len(tile: &Tile, dim: usize) -> usize {
    match tile.packed_axis() {
        Some(axis) if dim == Step::MIRROR_DIM => axis.part.len / 4 + 1,
        _ => tile.dims[dim].len,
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
    let backwards = |steps: Vec<Step>| steps.into_iter().rev().map(Step::reversed);
    match weights {
        Some(weights) => {
            let middle = Step { from: Place::Weighted, ..at_spectrum(tile, weights) };
            let there =
                from_signal(tile, from).into_iter().chain([Step { to: Place::Tile, ..middle }]);
            there.chain(backwards(from_signal(tile, to))).collect()
        }
        None if work == JobKind::Inverse => backwards(to_spectrum(tile, to, from)).collect(),
        None => to_spectrum(tile, from, to),
    }
}

/// The stages, the first of them reading the signal itself if that is coalesced.
fn from_signal(tile: &Tile, signal: &View) -> Vec<Step> {
    let mut steps: Vec<_> =
        stages(tile, signal).map(|action| Step::within_tile(action, tile)).collect();
    let order =
        match steps.first().and_then(|step| coalesced(tile, step.action, Side::Signal, signal)) {
            Some(order) => order,
            None => {
                steps.insert(0, Step::within_tile(Action::Copy, tile));
                memory_order(tile, Side::Signal, signal)
            }
        };
    steps[0] = Step { from: Place::Tensor(Side::Signal), order, ..steps[0].clone() };
    steps
}

/// A whole forward pass, the last stage writing the spectrum itself if that is coalesced.
fn to_spectrum(tile: &Tile, signal: &View, spectrum: &View) -> Vec<Step> {
    let mut steps = from_signal(tile, signal);
    let last = steps.last_mut().expect("there is a step that loads");
    let order = coalesced(tile, last.action, Side::Spectrum, spectrum).filter(|order| {
        tile.packed_axis().is_none() && (!last.touches_tensor() || *order == last.order)
    });
    match order {
        Some(order) => (last.to, last.order) = (Place::Tensor(Side::Spectrum), order),
        None => steps.push(at_spectrum(tile, spectrum)),
    }
    steps
}

/// A step of its own from the tile to the spectrum.
fn at_spectrum(tile: &Tile, spectrum: &View) -> Step {
    let (mut action, mut order) = (Action::Copy, memory_order(tile, Side::Spectrum, spectrum));
    if let Some(axis) = tile.packed_axis() {
        let position = order.iter().position(|dim| axis.digits.contains(dim)).unwrap_or(0);
        order.retain(|dim| !axis.digits.contains(dim));
        order.insert(position, Step::MIRROR_DIM);
        let is_top_digit = |dim| tile.axes[1..].iter().any(|axis| axis.digits.end == dim + 1);
        let is_run = |&dim: &usize| {
            dim != Step::MIRROR_DIM && is_top_digit(dim) && tile.dims[dim].len <= MAX_MIRROR_RUN
        };
        // Never the fastest dim, which the threads need for coalescing.
        let run = order[1..].iter().copied().rfind(is_run);
        order.retain(|&dim| Some(dim) != run);
        action = Action::Mirror(run);
    }
    Step { action, is_inverse: false, from: Place::Tile, to: Place::Tensor(Side::Spectrum), order }
}

/// An axis's digits go in order, but axes may interleave. The outermost axis goes first and last,
/// so that the threads of those two stages run along whole rows.
fn stages(tile: &Tile, signal: &View) -> impl Iterator<Item = Action> {
    let long = |axis: &TileAxis| -> Vec<usize> {
        axis.digits.clone().filter(|&digit| tile.dims[digit].len > 1).collect()
    };
    let mut axes: Vec<_> = tile.axes.iter().map(long).filter(|digits| !digits.is_empty()).collect();
    axes.sort_by_key(|digits| Reverse(tile.dims[digits[0]].stride_bytes(Side::Signal, signal)));
    let rest_of_outermost = axes.first_mut().map(|digits| digits.split_off(1));
    axes.into_iter().chain(rest_of_outermost).flatten().flat_map(|digit| {
        if tile.dims[digit].len <= MAX_RADIX {
            return vec![Action::Butterflies(digit)];
        }
        let twiddle = (!twiddle_dims(tile, digit).is_empty()).then_some(Action::Twiddle(digit));
        [Action::Prime(digit)].into_iter().chain(twiddle).collect()
    })
}

/// The dims of the same axis that are still to be transformed after `digit`.
pub(super) fn twiddle_dims(tile: &Tile, digit: usize) -> Vec<usize> {
    let axis =
        tile.axes.iter().find(|axis| axis.digits.contains(&digit)).expect("a digit has an axis");
    let pending = (0..tile.dims.len()).filter(|&dim| tile.dims[dim].is_pending);
    (digit + 1..axis.digits.end).chain(pending).collect()
}

/// The dims of a tile, from the one with the smallest stride.
pub(super) fn memory_order(tile: &Tile, side: Side, view: &View) -> Vec<usize> {
    let mut order: Vec<_> = (0..tile.inner).filter(|&dim| tile.dims[dim].len > 1).collect();
    order.sort_by_key(|&dim| tile.dims[dim].stride_bytes(side, view));
    order
}

/// The order for `action` to use on the tensor, if its threads fill sectors as well as a copy's.
fn coalesced(tile: &Tile, action: Action, side: Side, view: &View) -> Option<Vec<usize>> {
    let run_bytes = |order: &[usize]| {
        let is_packed = side == Side::Signal && tile.packed_axis().is_some();
        let mut dims = order.iter().map(|&dim| tile.dims[dim]).peekable();
        let pairs = is_packed && dims.peek().is_some_and(|dim| dim.axis == tile.axes[0].part.axis);
        let mut run = view.element.size_bytes() * if pairs { 2 } else { 1 };
        while let Some(dim) = dims.next_if(|dim| dim.stride_bytes(side, view) == run) {
            run *= dim.len;
        }
        run.min(SECTOR_BYTES)
    };
    let all = memory_order(tile, side, view);
    let order: Vec<_> = all.iter().copied().filter(|&dim| !action.consumes(dim)).collect();
    (!matches!(action, Action::Prime(_)) && run_bytes(&order) >= run_bytes(&all)).then_some(order)
}
