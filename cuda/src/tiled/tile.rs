//! What one block holds: the digits of the axes that its pass transforms, times some lanes.
//!
//! A lane is one of the signals that share a tile. There are several when signals are small, or
//! when neighbours in memory belong to different signals, as in a channels-last tensor.

use std::ops::Range;

use dftops_core::view::View;

use super::{COMPLEX_BYTES, Tuning, radices};
use crate::job::JobKind;
use crate::{Declined, Job, Limits};

/// Memory is fetched in sectors, which a run of neighbouring threads must fill.
pub(super) const SECTOR_BYTES: usize = 32;
/// A warp's access is fastest when it covers whole lines.
const LINE_BYTES: usize = 128;

/// The size up to which a tile grows by choice.
pub(super) fn comfortable_bytes(limits: Limits, tuning: Tuning) -> usize {
    limits.shared_bytes.min(tuning.tile_kib * 1024)
}

/// The longest factor of a split axis: one that leaves room for a line's worth of lanes.
pub(super) fn longest_factor(limits: Limits, tuning: Tuning) -> usize {
    comfortable_bytes(limits, tuning) / LINE_BYTES
}

/// The factor of an axis that one pass transforms. Earlier passes have done `before`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub axis: usize,
    pub before: usize,
    pub len: usize,
    pub after: usize,
}

impl Part {
    pub fn whole(axis: usize, len: usize) -> Self {
        Self { axis, before: 1, len, after: 1 }
    }

    pub fn is_whole(self) -> bool {
        self.len == self.axis_len()
    }

    pub fn axis_len(self) -> usize {
        self.before * self.len * self.after
    }

    pub fn split(self, longest: usize) -> impl Iterator<Item = Self> {
        radices::balanced(self.len, longest).into_iter().scan(1, move |done, len| {
            let before = std::mem::replace(done, *done * len);
            Some(Self { axis: self.axis, before, len, after: self.len / *done })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Signal,
    Spectrum,
}

/// One coordinate of a point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dim {
    pub len: usize,
    pub axis: usize,
    /// What one step adds to the axis's index, on each [`Side`].
    weights: [usize; 2],
    /// Whether an earlier pass has transformed it, so that this pass's twiddles depend on it.
    pub is_done: bool,
    /// Whether its length comes at run time, so that no choice may depend on it.
    pub is_given: bool,
}

impl Dim {
    pub fn weight(self, side: Side) -> usize {
        self.weights[side as usize]
    }

    /// What one step adds to the address.
    pub fn stride_bytes(self, side: Side, view: &View) -> usize {
        let last = view.axes.len() - 1;
        let stride = match &view.framing {
            Some(framing) if self.axis + 1 == last => {
                framing.hop_len.saturating_mul(view.axes[last].stride_elems.unsigned_abs())
            }
            _ => view.axes[self.axis].stride_elems.unsigned_abs(),
        };
        // A dimension that stays in one place is no help to coalescing.
        let bytes = stride.saturating_mul(self.weight(side) * view.element.size_bytes());
        if bytes == 0 || (self.len == 1 && !self.is_given) { usize::MAX } else { bytes }
    }
}

pub(super) struct TileAxis {
    pub part: Part,
    /// Its digits among the dims, in the order of their stages.
    pub digits: Range<usize>,
    /// Whether pairs of real samples are taken as complex values. It is then the first axis.
    pub is_packed: bool,
}

impl TileAxis {
    pub fn has(&self, dim: usize) -> bool {
        self.digits.contains(&dim)
    }
}

/// A dimension that is cut between a tile's lanes and the blocks, and may end inside a tile.
pub(super) struct Cut {
    pub lane: usize,
    pub block: usize,
    pub len: usize,
}

pub(super) struct Tile {
    /// The digits, the lanes, and then the dims that number the blocks, the job's first axis last.
    pub dims: Vec<Dim>,
    /// How many of the dims lie inside a tile.
    pub inner: usize,
    pub axes: Vec<TileAxis>,
    pub cut: Option<Cut>,
    pub tuning: Tuning,
}

impl Tile {
    /// `views` are the pass's two sides.
    pub fn new(
        job: &Job,
        parts: &[Part],
        views: [&View; 2],
        limits: Limits,
        tuning: Tuning,
    ) -> Result<Self, Declined> {
        let mut tile = Self { dims: Vec::new(), inner: 0, axes: Vec::new(), cut: None, tuning };
        let last_long = parts.iter().rfind(|part| part.len > 1).map(|part| part.axis);
        for &part in parts {
            let is_onesided = job.is_real && part.axis + 1 == job.input.axes.len();
            let is_packed = is_onesided && part.is_whole() && part.len.is_multiple_of(2);
            let in_packed_tile = is_packed || tile.packed_axis().is_some();
            let has_twiddles = part.before > 1
                || part.len > radices::MAX_MIRRORED_RADIX * if is_packed { 2 } else { 1 };
            let last_limit = match job.work {
                _ if last_long != Some(part.axis) => None,
                JobKind::Filter if has_twiddles => Some(radices::MAX_TURNING_RADIX),
                _ => in_packed_tile.then_some(radices::MAX_MIRRORED_RADIX),
            };
            tile.add_axis(part, is_packed, last_limit);
        }
        tile.inner = tile.dims.len();

        let sides = [(Side::Signal, views[0]), (Side::Spectrum, views[1])];
        let mut others = other_dims(job, parts, views[0]);
        others.sort_by_key(|dim| {
            (
                dim.axis == 0,
                sides.map(|(side, view)| dim.stride_bytes(side, view)).into_iter().min(),
            )
        });
        let lanes = tile.lanes(&others, sides, limits)?;
        tile.add_others(&others, lanes);
        Ok(tile)
    }

    pub fn values(&self) -> usize {
        self.len_of(0..self.inner)
    }

    pub fn len_of(&self, dims: Range<usize>) -> usize {
        self.dims[dims].iter().map(|dim| dim.len).product()
    }

    pub fn axis_of(&self, digit: usize) -> &TileAxis {
        self.axes.iter().find(|axis| axis.has(digit)).expect("a digit has an axis")
    }

    /// The dims of the same axis that are transformed before `digit`.
    pub fn twiddle_dims(&self, digit: usize) -> Vec<usize> {
        let earlier_passes = (0..self.dims.len()).filter(|&dim| self.dims[dim].is_done);
        (self.axis_of(digit).digits.start..digit).chain(earlier_passes).collect()
    }

    /// The dims inside the tile, from the one with the smallest stride.
    pub fn memory_order(&self, side: Side, view: &View) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.inner).filter(|&dim| self.dims[dim].len > 1).collect();
        order.sort_by_key(|&dim| self.dims[dim].stride_bytes(side, view));
        order
    }

    pub fn dense_bytes(&self) -> usize {
        self.values() * COMPLEX_BYTES
    }

    pub fn packed_axis(&self) -> Option<&TileAxis> {
        self.axes.first().filter(|axis| axis.is_packed)
    }

    /// How many entries of the job's first axis a block takes.
    pub fn outer_lanes(&self) -> usize {
        self.dims[self.dims.len() - 1].weight(Side::Signal)
    }

    pub fn blocks(&self, outer_len: usize) -> usize {
        let fixed = self.dims[self.inner..self.dims.len() - 1].iter().map(|dim| dim.len);
        fixed.fold(outer_len.div_ceil(self.outer_lanes()), usize::saturating_mul)
    }

    /// With j and k the digits' own numbers, and b and a in the factors before and after, the
    /// index is `(b * len + j) * after + a` going in and `(b + before * k) * after + a` going out.
    fn add_axis(&mut self, part: Part, is_packed: bool, last_limit: Option<usize>) {
        let step = if is_packed { 2 } else { 1 };
        let (first, mut done) = (self.dims.len(), 1);
        for len in radices::digits(part.len / step, self.tuning.radix, last_limit) {
            let weights = [part.len / done / len * part.after, part.before * done * part.after];
            self.dims.push(Dim { len, axis: part.axis, weights, is_done: false, is_given: false });
            done *= len;
        }
        self.axes.push(TileAxis { part, digits: first..self.dims.len(), is_packed });
    }

    fn lanes(
        &self,
        others: &[Dim],
        sides: [(Side, &View); 2],
        limits: Limits,
    ) -> Result<usize, Declined> {
        // The lanes that make runs of `run_bytes`, on a side where lanes are the nearest neighbours.
        let lanes_for = |run_bytes: usize| {
            let on_side = |(side, view): (Side, &View)| {
                let finest = self.dims.iter().map(|dim| dim.stride_bytes(side, view)).min();
                let finer = others
                    .iter()
                    .filter(|dim| dim.axis != 0 && Some(dim.stride_bytes(side, view)) < finest);
                finer
                    .map(|dim| if dim.is_given { usize::MAX } else { dim.len })
                    .fold(1, usize::saturating_mul)
                    .min(run_bytes / view.element.size_bytes())
            };
            sides.into_iter().map(on_side).max().unwrap_or(1)
        };
        let (fewest, signal_bytes) = (lanes_for(SECTOR_BYTES), self.dense_bytes());
        if fewest * signal_bytes > limits.shared_bytes {
            let (needed_bytes, limit_bytes) = (fewest * signal_bytes, limits.shared_bytes);
            return Err(Declined::TileTooLarge { signals: fewest, needed_bytes, limit_bytes });
        }
        let power_within = |count: usize| 1 << count.max(1).ilog2();
        let Tuning { run_bytes, tile_values, .. } = self.tuning;
        let wanted = lanes_for(run_bytes).max(power_within(tile_values / self.values()));
        Ok(wanted
            .min(power_within(comfortable_bytes(limits, self.tuning) / signal_bytes))
            .max(fewest))
    }

    /// Takes `others` as lanes, in order, until there are enough. The rest number the blocks.
    fn add_others(&mut self, others: &[Dim], mut lanes: usize) {
        let (mut blocks, mut cut) = (Vec::new(), None);
        for &dim in others {
            if !dim.is_given && dim.len <= lanes {
                self.dims.push(dim);
                lanes /= dim.len;
            } else if lanes > 1 {
                if dim.is_given || !dim.len.is_multiple_of(lanes) {
                    cut = Some((self.dims.len(), blocks.len(), dim.len));
                }
                self.dims.push(Dim { len: lanes, is_given: false, ..dim });
                let weights = dim.weights.map(|weight| weight * lanes);
                blocks.push(Dim { len: dim.len.div_ceil(lanes), weights, ..dim });
                lanes = 1;
            } else {
                blocks.push(dim);
            }
        }
        self.inner = self.dims.len();
        self.dims.extend(blocks);
        self.cut = cut.map(|(lane, block, len)| Cut { lane, block: self.inner + block, len });
    }
}

/// All that the pass does not transform. The job's first axis has no length here, since one plan
/// serves for all.
fn other_dims(job: &Job, parts: &[Part], view: &View) -> Vec<Dim> {
    let mut dims = Vec::new();
    for (axis, shape) in view.axes.iter().enumerate() {
        let is_given = axis == 0 || job.frame_axis() == Some(axis);
        let dim = |len, weights, is_done| Dim { len, axis, weights, is_done, is_given };
        match parts.iter().find(|part| part.axis == axis) {
            None => dims.push(dim(if axis == 0 { 0 } else { shape.held() }, [1, 1], false)),
            Some(&Part { before, len, after, .. }) => {
                dims.extend([dim(before, [len * after, after], true), dim(after, [1, 1], false)]);
            }
        }
    }
    dims.retain(|dim| dim.is_given || dim.len != 1);
    dims
}
