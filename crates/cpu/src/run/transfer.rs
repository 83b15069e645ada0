//! The geometry of moving signals between a tensor and a tile.

use std::ops::Add;

use num_complex::{Complex, Complex64};

use crate::plan::{self, Access, Side, ranges};
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, MAX_LANES, Real, Vector};

/// Moves `signals` between the memory at a pointer and a tile.
pub type Mover<V> = unsafe fn(&Transfer<V>, *mut u8, *mut V, usize, &mut Prefetcher);

pub struct Transfer<V: Vector> {
    kernel: Mover<V>,
    pub runs: Vec<Run>,
    /// Between the elements of a run.
    pub step: Position,
    pub lane_stride_bytes: isize,
    /// The vectors in a bundle.
    pub bundle_len: usize,
    /// For the real and the imaginary parts.
    pub factors: Complex<V::Real>,
    /// What a store adds to them. See [`Cx::scale_parts_and_add`].
    pub zeros: Complex<V::Real>,
    /// Whether a store may write whole lines past the caches.
    pub streams: bool,
    /// What it reports to the prefetcher for each bundle.
    pub visits: usize,
}

/// Evenly spaced elements of one signal.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: Position,
    pub len: usize,
}

/// An offset in the tensor, and the one that goes with it in the tile.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub bytes: isize,
    pub vectors: usize,
}

impl Add for Position {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, vectors: self.vectors + other.vectors }
    }
}

/// Every sum of one offset from each list. Those of the first list change fastest.
pub fn corners<T: Copy + Default + Add<Output = T>>(lists: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    lists.fold(vec![T::default()], |sums, list| {
        list.iter().flat_map(|&offset| sums.iter().map(move |&sum| sum + offset)).collect()
    })
}

/// The runs of one signal, and the step within each.
fn runs(plan: &plan::Sweep, side: &Side, is_real: bool) -> (Vec<Run>, Position) {
    let step = |axis: usize| Position {
        bytes: side.extents[axis].stride_bytes,
        vectors: if is_real && axis == 0 { 1 } else { 2 * plan.strides[axis] },
    };
    let runs_along = |axis: usize| {
        let (step, mut held) = (step(axis), 0);
        ranges(side.extents[axis].kept, plan.job.axes[axis].signal_len).map(move |range| {
            let start = Position { bytes: held * step.bytes, vectors: range.start * step.vectors };
            held += range.len() as isize;
            Run { start, len: range.len() }
        })
    };
    let positions = |axis| runs_along(axis).flat_map(|run| run.positions(step(axis))).collect();
    let run_axis = side.run_axis();
    let others = (0..side.extents.len()).filter(|&axis| Some(axis) != run_axis);
    let mut runs = Vec::new();
    for corner in corners(others.map(positions)) {
        match run_axis {
            Some(axis) => {
                runs.extend(runs_along(axis).map(|run| Run { start: run.start + corner, ..run }))
            }
            None => runs.push(Run { start: corner, len: 1 }),
        }
    }
    (runs, run_axis.map(step).unwrap_or_default())
}

impl<V: Vector> Transfer<V> {
    /// If the tile `is_real` when this runs, its first axis has one vector to an element, not two.
    pub fn new(
        plan: &plan::Sweep,
        side: &Side,
        is_real: bool,
        factors: Complex64,
        kernel: Mover<V>,
    ) -> Self {
        let (runs, step) = runs(plan, side, is_real);
        let scalars = |run: &Run| run.len * side.element.scalars();
        let visits = match side.access() {
            Access::Rows => runs.iter().map(|run| scalars(run).next_multiple_of(V::LANES)).sum(),
            _ => 0,
        };
        Self {
            streams: false,
            visits,
            kernel,
            runs,
            step,
            lane_stride_bytes: side.lane_stride_bytes,
            bundle_len: 2 * plan.bundle_len(),
            factors: V::Real::round_complex(factors),
            zeros: V::Real::round_complex(Complex64::new(
                0.0,
                plan.job.real_bin_zero.unwrap_or(0.0),
            )),
        }
    }

    /// # Safety
    /// `signals` of the planned tensor start at `memory`, and `tile` has room for them.
    #[inline]
    pub unsafe fn run(
        &self,
        memory: *mut u8,
        tile: *mut Cx<V>,
        signals: usize,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the kernel was chosen for this geometry.
        unsafe { (self.kernel)(self, memory, tile.cast(), signals, prefetcher) }
    }

    /// Each bundle's position, and how many of its lanes have a signal.
    #[inline(always)]
    pub fn bundles(&self, signals: usize) -> impl Iterator<Item = (Position, usize)> {
        let (lane_stride_bytes, bundle_len) = (self.lane_stride_bytes, self.bundle_len);
        (0..signals.div_ceil(V::LANES)).map(move |bundle| {
            let first = bundle * V::LANES;
            let start = Position {
                bytes: first as isize * lane_stride_bytes,
                vectors: bundle * bundle_len,
            };
            (start, V::LANES.min(signals - first))
        })
    }

    /// The offset of each lane's signal. Spare lanes repeat the last of the `live` ones.
    #[inline(always)]
    pub fn lane_offsets(&self, live: usize) -> [isize; MAX_LANES] {
        std::array::from_fn(|lane| lane.min(live - 1) as isize * self.lane_stride_bytes)
    }
}

impl Run {
    #[inline(always)]
    pub fn positions(self, step: Position) -> impl Iterator<Item = Position> {
        (0..self.len).map(move |index| {
            self.start
                + Position { bytes: index as isize * step.bytes, vectors: index * step.vectors }
        })
    }
}
