//! The plan that fills the lanes from within one signal, which it takes as a matrix.
//!
//! Neighbouring columns lie in neighbouring lanes, so they are transformed where they lie. The
//! *turn* then transposes them into scratch memory, and the rows are transformed there. A plane is
//! such a matrix already. A line is one with `j = row columns + column`, if the turn multiplies by
//! twiddles. Its bin `row + rows column` then comes out at that row and column.
//!
//! Real columns go two at a time, as the parts of one complex column, for any length. Only the
//! upper half of the rows is then kept, as the others are its mirror image.

use std::fmt;
use std::rc::Rc;

use dftops_core::{Element, Kind, Scale};

use super::job::merged;
use super::{Buffer, End, Extent, Job, Machine, Plan, Planner, Recipe, cost};
use crate::simd::Real;

/// How many of the divisors just below a length's square root are tried.
const MAX_DIVISORS: usize = 16;

/// What a fold does, apart from the shape of its matrix.
#[derive(Clone, Copy, Debug)]
pub struct Folding {
    pub is_real: bool,
    /// With no samples on a side, that side is the spectrum. With both, it is a filter.
    pub source: Option<Samples>,
    pub target: Option<Samples>,
    pub spectrum: Spectrum,
    pub scale: Scale,
}

/// In the precision of the arithmetic, with no gaps along a row.
#[derive(Clone, Copy, Debug)]
pub struct Samples {
    pub end: End,
    /// The tensor has only the first so many. A source's others are zero.
    pub held: usize,
    /// `None` for a line.
    pub row_stride_bytes: Option<isize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Spectrum {
    /// All the bins, laid out as [`Samples`] are. They are the source, the target or the weights.
    /// A real plane's has both halves of each row if it `is_twosided`.
    Held { conjugate: bool, row_stride_bytes: Option<isize>, is_twosided: bool },
    /// The weights that make a filter Bluestein's transform of `len`. With `is_onesided`, each
    /// element of the source but the first stands for its mirror image too.
    Chirp { len: usize, is_onesided: bool },
}

impl Spectrum {
    pub fn of_line(conjugate: bool) -> Self {
        Self::Held { conjugate, row_stride_bytes: None, is_twosided: false }
    }
}

/// The rolls along one axis of a complex plane that cost nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Roll {
    /// Whether the source is rolled by half its even length, which negates the odd bins.
    pub is_source_rolled: bool,
    /// The target's entry `(k + target) % len` is bin `k`.
    pub target: usize,
}

impl Roll {
    /// Of the target's entry `index`.
    pub fn sign<T: Real>(self, index: usize) -> T {
        if self.is_source_rolled && (index + self.target) % 2 == 1 { -T::one() } else { T::one() }
    }
}

#[derive(Debug)]
pub struct Fold {
    pub folding: Folding,
    /// Of the rows' numbers, and of the columns'.
    pub rolls: [Roll; 2],
    /// The transform of one column, and that of one row.
    pub recipes: [Rc<Recipe>; 2],
    pub machine: Machine,
    /// Of all the columns in one direction, and of all the rows.
    pub pass_cycles: [f64; 2],
}

impl Planner {
    /// The best fold of a line, unless its length is prime.
    pub(super) fn fold_line(&mut self, len: usize, folding: Folding) -> Option<Plan> {
        let divisors = (2..=len.isqrt()).rev().filter(|&rows| len.is_multiple_of(rows));
        let shapes =
            divisors.take(MAX_DIVISORS).flat_map(|rows| [[rows, len / rows], [len / rows, rows]]);
        let folds: Vec<_> =
            shapes.map(|shape| self.fold(shape, folding, Default::default())).collect();
        super::cheapest(folds)
    }

    /// For whole planes whose rows have no gaps.
    pub(super) fn fold_planes(&mut self, job: &Job, rolls: [Roll; 2]) -> Option<Plan> {
        let [along, across] = job.axes[..] else { return None };
        let (rows, columns, bins) = (across.signal_len, along.signal_len, job.bins(0));
        let (real, complex) = (Element::Real(self.machine.precision), self.complex());
        let has_source = job.kind != Kind::ComplexToReal;
        let has_target = !has_source || job.round_trip;
        let is_whole = |end: End, has_samples: bool, [along, across]: [Extent; 2]| {
            (end.element == complex || (has_samples && end.element == real))
                && along.kept.count() == if has_samples { columns } else { bins }
                && along.stride_bytes == end.element.size_bytes() as isize
                && across.kept.count() == rows
        };
        let has_dense_weights = job.weights == Some(self.machine.precision)
            && along.weights_stride_bytes == complex.size_bytes() as isize;
        let suits = 2 * bins >= self.machine.lanes
            && is_whole(job.source, has_source, [along.source, across.source])
            && is_whole(job.target, has_target, [along.target, across.target])
            && (has_dense_weights || !job.round_trip);
        if !suits {
            return None;
        }
        let samples = |end: End, across: Extent| Samples {
            end,
            held: rows * columns,
            row_stride_bytes: Some(across.stride_bytes),
        };
        let (conjugate, stride_bytes) = match (has_source, has_target) {
            (true, true) => (false, across.weights_stride_bytes),
            (true, false) => (job.target.conjugate, across.target.stride_bytes),
            (false, _) => (job.source.conjugate, across.source.stride_bytes),
        };
        let is_twosided = !job.is_real(0) && job.source.element == real && !job.round_trip;
        let folding = Folding {
            is_real: job.is_real(0) || is_twosided,
            source: has_source.then(|| samples(job.source, across.source)),
            target: has_target.then(|| samples(job.target, across.target)),
            spectrum: Spectrum::Held {
                conjugate,
                row_stride_bytes: Some(stride_bytes),
                is_twosided,
            },
            scale: job.scale,
        };
        let links = vec![(self.fold([rows, columns], folding, rolls), Buffer::Target)];
        let block = Job { batch: Vec::new(), ..job.clone() };
        Some(self.chain(&block, merged(job.batch.clone()), links, [0; 2]))
    }

    fn fold(&mut self, shape: [usize; 2], folding: Folding, rolls: [Roll; 2]) -> Plan {
        let recipes = shape.map(|len| self.recipes.best(len));
        let mut fold =
            Fold { folding, rolls, recipes, machine: self.machine, pass_cycles: [0.0; 2] };
        fold.pass_cycles = fold.estimate();
        Plan::Fold(fold)
    }
}

impl Fold {
    pub fn rows(&self) -> usize {
        self.recipes[0].len()
    }

    pub fn columns(&self) -> usize {
        self.recipes[1].len()
    }

    pub fn is_plane(&self) -> bool {
        matches!(self.folding.spectrum, Spectrum::Held { row_stride_bytes: Some(_), .. })
    }

    pub fn is_filter(&self) -> bool {
        self.folding.source.is_some() && self.folding.target.is_some()
    }

    /// The columns that are transformed together.
    pub fn group_len(&self) -> usize {
        self.machine.lanes << usize::from(self.folding.is_real)
    }

    pub fn groups(&self) -> usize {
        self.columns().div_ceil(self.group_len())
    }

    fn is_twosided(&self) -> bool {
        matches!(self.folding.spectrum, Spectrum::Held { is_twosided: true, .. })
    }

    /// The first and the middle row of a real plane's matrix are real. Where that saves a bundle,
    /// they share a lane, as the two parts of one row.
    pub fn shares_first_lane(&self) -> bool {
        self.folding.is_real
            && self.is_plane()
            && !(self.is_filter() || self.is_twosided())
            && self.rows().is_multiple_of(2 * self.machine.lanes)
    }

    /// Whether the first codelet parts the source's numbers and scales them, to save a pass.
    /// The two parts of a real column are then neighbours.
    pub fn parts_source(&self) -> bool {
        let Folding { is_real, source: Some(source), scale, .. } = self.folding else {
            return false;
        };
        let needs_it = if is_real {
            self.is_plane() && scale.before != 1.0
        } else {
            source.end.element.is_complex()
        };
        needs_it
            && self.recipes[0].can_part()
            && source.held == self.rows() * self.columns()
            && matches!(self.folding.spectrum, Spectrum::Held { .. })
    }

    /// Whether each bundle of the matrix can wait in the room of its rows in the target. A matrix
    /// that fits half the first-level cache is better off in scratch memory.
    pub fn fits_target(&self) -> bool {
        let row_bytes = self.columns() * self.element_bytes() / self.machine.lanes;
        matches!(self.folding.spectrum, Spectrum::Held { row_stride_bytes, .. } if row_stride_bytes == Some(row_bytes as isize))
            && !(self.folding.is_real || self.is_filter())
            && self.rows() * row_bytes > self.machine.caches.0[0] / 2
            && (self.rows() | self.columns()).is_multiple_of(self.machine.lanes)
    }

    pub fn kept_rows(&self) -> usize {
        if self.folding.is_real {
            self.rows() / 2 + usize::from(!self.shares_first_lane())
        } else {
            self.rows()
        }
    }

    /// Each is as many of the kept rows as a vector has lanes.
    pub fn bundles(&self) -> usize {
        self.kept_rows().div_ceil(self.machine.lanes)
    }

    /// The first row of a bundle, and how many it has. The last one overlaps the one before, so
    /// that it is full, unless it has a lone row. A power of two leaves one over.
    pub fn bundle(&self, number: usize) -> (usize, usize) {
        let (lanes, kept) = (self.machine.lanes, self.kept_rows());
        match kept - number * lanes {
            1 => (kept - 1, 1),
            _ => ((number * lanes).min(kept.saturating_sub(lanes)), lanes.min(kept)),
        }
    }

    /// The elements from one bundle to the next in scratch memory.
    pub fn pitch(&self) -> usize {
        if self.fits_target() {
            self.columns()
        } else {
            Recipe::pitch(self.groups() * self.group_len())
        }
    }

    pub fn matrix_bytes(&self) -> usize {
        self.bundles().saturating_mul(self.pitch()).saturating_mul(self.element_bytes())
    }

    /// The elements of a tile, of any tile for weights, and of the transforms' work area.
    pub fn tile_lens(&self) -> [usize; 3] {
        let [column, row] = &self.recipes;
        // A plane's first and last bins are loaded twice.
        let row_len = row.tile_len() + 2;
        let weights = if self.is_filter() { row_len } else { 0 };
        [column.tile_len().max(row_len), weights, column.spare_len().max(row.spare_len())]
    }

    pub fn tile_bytes(&self) -> usize {
        self.tile_lens().iter().sum::<usize>().saturating_mul(self.element_bytes())
    }

    pub fn cycles(&self) -> f64 {
        let [columns, rows] = self.pass_cycles;
        if self.is_filter() { 2.0 * columns + rows } else { columns + rows }
    }

    fn element_bytes(&self) -> usize {
        2 * self.machine.vector_bytes()
    }

    fn estimate(&self) -> [f64; 2] {
        let machine = &self.machine;
        let [column, row] = self.recipes.each_ref().map(|recipe| {
            let bytes =
                (recipe.tile_len() + recipe.spare_len()).saturating_mul(self.element_bytes());
            let misses = machine.cache_misses(bytes) * (recipe.visits() + recipe.len()) as f64;
            machine.line(recipe) + 2.4 * misses + 9.6 * cost::CALL
        });
        let (lanes, transposed) = (machine.lanes as f64, 2.0 * machine.transposed());
        let (_, last_rows) = self.bundle(self.bundles() - 1);
        let is_last_full = last_rows == machine.lanes;
        let full = (self.bundles() - usize::from(!is_last_full)) as f64;
        let matrix_misses = 3.2 * machine.cache_misses(self.matrix_bytes().saturating_mul(2));

        // The turn takes this for each element of the matrix.
        let turn = match (self.is_plane(), self.folding.is_real) {
            (true, false) => 1.1 * transposed,
            (true, true) => 1.6 * transposed + 3.2,
            (false, _) => 1.6 * transposed + 5.1,
        };
        let lone_turn = if last_rows == 1 { 2.6 } else { turn };
        let turns = full * turn + if is_last_full { 0.0 } else { lone_turn };
        let moved = if self.folding.is_real || self.parts_source() {
            0.0
        } else {
            2.7 * self.rows() as f64
        };
        let columns = self.groups() as f64 * (column + moved)
            + self.columns().next_multiple_of(machine.lanes) as f64
                * (turns + full * matrix_misses);

        // The bins of a bundle that is not full are moved one number at a time.
        let (columns_len, bundles) = (self.columns() as f64, self.bundles() as f64);
        let bins = match self.folding.spectrum {
            Spectrum::Chirp { .. } => 1.3 * bundles * columns_len,
            _ => {
                let columns_len = if self.is_twosided() { 2.0 * columns_len } else { columns_len };
                let each = if self.is_plane() {
                    // A real plane's rows do not start on cache lines.
                    let (own_images, rate) = if self.folding.is_real && !self.is_twosided() {
                        (2.0, 1.0)
                    } else {
                        (0.0, 0.7)
                    };
                    rate * transposed * ((columns_len + own_images) / lanes).ceil() * lanes
                } else {
                    6.4 * columns_len
                };
                full * each + (bundles - full) * (2.0 + 2.0 * last_rows as f64) * columns_len
            }
        };
        let transforms = if self.is_filter() { 2.0 * row + 3.0 * columns_len } else { row };
        [columns, bundles * (transforms + columns_len * matrix_misses) + bins]
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [column, row] = &self.recipes;
        let kind = if self.folding.is_real { "real" } else { "complex" };
        write!(
            f,
            "fold {}x{}: {kind} columns by {column}, rows by {row}",
            self.rows(),
            self.columns()
        )?;
        match self.folding.spectrum {
            Spectrum::Chirp { len, .. } => write!(f, ", Bluestein's product for {len}, and back"),
            _ if self.is_filter() => write!(f, ", product, and back"),
            _ if self.rolls != <[Roll; 2]>::default() => write!(f, ", rolled"),
            _ => Ok(()),
        }
    }
}
