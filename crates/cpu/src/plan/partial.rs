//! The plan for a few low modes of a real line or plane: it works out their sums directly.
//!
//! Like a fold, it takes the signal as a matrix, and starts with *strips* of two vectors of columns.
//! That leaves a few rows. A plane's are transposed, and summed in the same way. A line's are
//! multiplied by twiddles and added up. The inverse takes the transposed steps backwards.

use std::fmt;

use dftops_core::{Element, Kind, Modes, Scale};

use super::job::merged;
use super::{Buffer, Job, Machine, Plan, Planner, cheapest, cost, whole};

/// With more bins along an axis, the inverse's sums would round worse than a fast transform.
const MAX_BINS: usize = 80;
/// The same for the strips of a line, which are added up one by one.
const MAX_LINE_STRIPS: usize = 32;

#[derive(Debug)]
pub struct Partial {
    pub has_real_source: bool,
    /// The sums along a column.
    pub down: Sums,
    pub columns: usize,
    /// Of the samples.
    pub row_stride_bytes: isize,
    /// The bins that are kept along the onesided axis.
    pub bins: usize,
    /// A plane's kept rows of bins, and the bytes between them.
    pub kept_rows: Option<(Modes, isize)>,
    /// Whether the bins are conjugated.
    pub conjugate: bool,
    pub scale: Scale,
    pub machine: Machine,
}

/// Between `len` real samples and their first `bins` bins, in each lane.
///
/// Samples `j`, `len - j`, `len / 2 - j` and `len / 2 + j` share their cosines and sines, up to
/// signs. So they go as a *quad* of four sums, and two neighbouring bins go as a quad of four parts.
/// An odd length has only the first two samples.
#[derive(Clone, Copy, Debug)]
pub struct Sums {
    pub len: usize,
    pub bins: usize,
}

impl Sums {
    pub fn sample_quads(self) -> usize {
        self.len / if self.len.is_multiple_of(2) { 4 } else { 2 } + 1
    }

    fn products(self) -> usize {
        self.sample_quads() * (2 * self.bins - 1)
    }

    /// Of one strip.
    fn cycles(self) -> f64 {
        let products = self.products() as f64;
        1.35 * products + 22.0 * self.sample_quads() as f64 + 10.0 * cost::CALL
    }
}

impl Planner {
    pub(super) fn partial(&mut self, job: &Job) -> Option<Plan> {
        let machine = self.machine;
        let has_real_source = job.kind == Kind::RealToComplex;
        // Each is that of the samples, and then that of the bins.
        fn sides<T>(has_real_source: bool, source: T, target: T) -> [T; 2] {
            if has_real_source { [source, target] } else { [target, source] }
        }
        let [samples, spectrum] = sides(has_real_source, job.source, job.target);
        let extents =
            |axis: usize| sides(has_real_source, job.axes[axis].source, job.axes[axis].target);
        let has_all_samples =
            |axis: usize| extents(axis)[0].kept == whole(job.axes[axis].signal_len);
        let suits = job.is_real(0)
            && !job.round_trip
            && (1..=2).contains(&job.axes.len())
            && (0..job.axes.len()).all(has_all_samples)
            && [samples.element, spectrum.element]
                == [Element::Real(machine.precision), self.complex()]
            && extents(0).map(|extent| extent.stride_bytes as usize)
                == [samples, spectrum].map(|end| end.element.size_bytes());
        if !suits {
            return None;
        }
        let (len, bins) = (job.axes[0].signal_len, extents(0)[1].kept.low);
        let with = |down: Sums, columns, row_stride_bytes, kept_rows| {
            let (conjugate, scale) = (spectrum.conjugate, job.scale);
            let partial = Partial {
                has_real_source,
                down,
                columns,
                row_stride_bytes,
                bins,
                kept_rows,
                conjugate,
                scale,
                machine,
            };
            let suits = columns >= 2 * machine.lanes
                && [bins, down.bins].iter().all(|bins| (1..=MAX_BINS).contains(bins))
                && partial.table_bytes() <= machine.caches.0[1] / 2;
            suits.then_some(Plan::Partial(partial))
        };
        let plan = match job.axes.get(1) {
            Some(axis) => {
                let [rows, kept] = extents(1);
                let down =
                    Sums { len: axis.signal_len, bins: kept.kept.low.max(kept.kept.high + 1) };
                with(down, len, rows.stride_bytes, Some((kept.kept, kept.stride_bytes)))
            }
            None if bins > MAX_BINS => None,
            None => {
                let widths = (2 * machine.lanes..=len.min(2 * MAX_LINE_STRIPS * machine.lanes))
                    .filter(|&columns| len.is_multiple_of(columns));
                let with = |columns| {
                    with(
                        Sums { len: len / columns, bins },
                        columns,
                        (columns * samples.element.size_bytes()) as isize,
                        None,
                    )
                };
                cheapest(widths.filter_map(with).collect())
            }
        }?;
        let block = Job { batch: Vec::new(), ..job.clone() };
        Some(self.chain(&block, merged(job.batch.clone()), vec![(plan, Buffer::Target)], [0; 2]))
    }
}

impl Partial {
    /// The sums along a row of a plane.
    pub fn across(&self) -> Option<Sums> {
        self.kept_rows.map(|_| Sums { len: self.columns, bins: self.bins })
    }

    pub fn strips(&self) -> usize {
        self.columns.div_ceil(2 * self.machine.lanes)
    }

    /// Each is as many of a column's bins as a vector has lanes.
    pub fn bundles(&self) -> usize {
        self.down.bins.div_ceil(self.machine.lanes)
    }

    /// The pairs of vectors in scratch memory: for the bins of a strip, for its quads, and for the rest.
    pub fn scratch_lens(&self) -> [usize; 3] {
        let bins = 2 * self.bins.max(self.down.bins).next_multiple_of(self.machine.lanes);
        let quads = self.across().map_or(0, Sums::sample_quads).max(self.down.sample_quads());
        let rest = if self.kept_rows.is_some() { self.bundles() * self.columns } else { self.bins };
        [bins, 4 * quads, rest]
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch_lens().iter().sum::<usize>() * 2 * self.machine.vector_bytes()
    }

    fn table_bytes(&self) -> usize {
        let second = self.across().map_or(2 * self.bins * self.columns, Sums::products);
        (self.down.products() + second) * self.machine.precision.size_bytes()
    }

    pub fn cycles(&self) -> f64 {
        let (machine, strips, bins) = (&self.machine, self.strips() as f64, self.bins as f64);
        let square = machine.lanes as f64 * machine.transposed();
        let rest = match self.across() {
            Some(across) => {
                let squares = 4.0 * strips + 3.0 * (2 * self.bins).div_ceil(machine.lanes) as f64;
                self.bundles() as f64 * (squares * square + across.cycles())
            }
            None => (10.0 * strips + 8.0) * bins,
        };
        let bytes = self.table_bytes() + self.scratch_bytes();
        let misses = machine.cache_misses(bytes) * (bytes / machine.vector_bytes()) as f64;
        strips * self.down.cycles() + rest + misses
    }
}

impl fmt::Display for Partial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kept_rows.is_some() { "plane" } else { "line" };
        write!(f, "partial sums of a {kind} as {}x{}", self.down.len, self.columns)
    }
}
