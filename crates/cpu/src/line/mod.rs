//! Forward transforms of lines of vectors in scratch memory. An inverse is one of these between
//! two conjugations, which the loads and stores do for nothing.

pub mod codelets;
mod rader;
pub mod real;

use std::ops::Range;

use dftops_core::Kind;
use dftops_core::roots::Roots;
use num_complex::Complex;

use crate::Error;
use crate::plan::Recipe;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, Real, Vector};
use codelets::{Plain, Twiddled};
use rader::Rader;

/// Evenly spaced lines of evenly spaced elements. Those in a tensor need not be aligned.
#[derive(Clone, Copy)]
pub struct Grid<V> {
    start: *mut Cx<V>,
    element_stride_bytes: isize,
    line_stride_bytes: isize,
}

impl<V> Grid<V> {
    /// The strides count elements.
    pub fn new(start: *mut Cx<V>, element_stride: usize, line_stride: usize) -> Self {
        let bytes = |stride: usize| (stride * size_of::<Cx<V>>()) as isize;
        Self {
            start,
            element_stride_bytes: bytes(element_stride),
            line_stride_bytes: bytes(line_stride),
        }
    }

    /// One line with no gaps.
    pub fn dense(start: *mut Cx<V>) -> Self {
        Self::new(start, 1, 0)
    }

    /// One line.
    pub fn in_tensor(start: *mut Cx<V>, element_stride_bytes: isize) -> Self {
        Self { start, element_stride_bytes, line_stride_bytes: 0 }
    }

    /// An element of the first line.
    #[inline(always)]
    fn element(&self, index: usize) -> *mut Cx<V> {
        self.start.wrapping_byte_offset(index as isize * self.element_stride_bytes)
    }

    #[inline(always)]
    fn skip(self, lines: usize) -> Self {
        Self {
            start: self.start.wrapping_byte_offset(lines as isize * self.line_stride_bytes),
            ..self
        }
    }

    /// The first line as `count` lines, which take its elements in turns.
    fn interleaved(self, count: usize) -> Self {
        let stride = self.element_stride_bytes;
        Self { element_stride_bytes: count as isize * stride, line_stride_bytes: stride, ..self }
    }
}

/// Lines to transform. `from` and `to` are the same, or apart.
#[derive(Clone, Copy)]
pub struct Lines<V> {
    from: Grid<V>,
    to: Grid<V>,
    count: usize,
}

impl<V: Copy> Lines<V> {
    pub fn in_place(grid: Grid<V>, count: usize) -> Self {
        Self { from: grid, to: grid, count }
    }

    #[inline(always)]
    fn among(from: Grid<V>, to: Grid<V>, lines: Range<usize>) -> Self {
        Self { from: from.skip(lines.start), to: to.skip(lines.start), count: lines.len() }
    }

    #[inline(always)]
    fn only(&self, line: usize) -> Self {
        Self { from: self.from.skip(line), to: self.to.skip(line), count: 1 }
    }
}

/// A complex transform of one length, with its tables.
pub struct Fft<V: Vector> {
    len: usize,
    method: Method<V>,
}

enum Method<V: Vector> {
    /// Of length 1.
    Identity,
    Codelet(Plain<V>),
    /// See [`Fft::parting`].
    Parting(Twiddled<V>, Complex<V::Real>),
    Split(Box<Split<V>>),
    Rader(Box<Rader<V>>),
}

/// Cooley and Tukey's decimation in time: `radix` transforms of the interleaved subsequences into
/// the work area, then twiddles and transforms across them. It needs no pass to reorder the bins.
struct Split<V: Vector> {
    radix: usize,
    inner: Fft<V>,
    outer: Outer<V>,
    twiddles: Vec<Complex<V::Real>>,
}

enum Outer<V: Vector> {
    Codelet(Twiddled<V>),
    /// A prime that has no codelet with twiddles.
    General(Fft<V>),
}

impl<V: Vector> Fft<V> {
    pub fn new(recipe: &Recipe) -> Result<Self, Error> {
        let len = recipe.len();
        let method = match recipe {
            Recipe::Codelet(1) => Method::Identity,
            Recipe::Codelet(radix) | Recipe::Prime(radix) => {
                Method::Codelet(codelets::plain(Kind::ComplexToComplex, *radix))
            }
            Recipe::RealCodelet(_) => unreachable!("a complex transform has a complex recipe"),
            Recipe::Rader { prime, convolution } => {
                Method::Rader(Box::new(Rader::new(*prime, convolution)?))
            }
            Recipe::Split { inner, outer } => {
                let (radix, twiddles) = (outer.len(), twiddles(outer.len(), inner.len()));
                let outer = match **outer {
                    Recipe::Codelet(radix) => Outer::Codelet(codelets::twiddled(radix)),
                    _ => Outer::General(Self::new(outer)?),
                };
                Method::Split(Box::new(Split { radix, inner: Self::new(inner)?, outer, twiddles }))
            }
        };
        Ok(Self { len, method })
    }

    /// For lines of interleaved complex numbers, whose parts it multiplies by `factors`. The recipe
    /// is one that [`Recipe::can_part`].
    pub fn parting(recipe: &Recipe, factors: Complex<V::Real>) -> Result<Self, Error> {
        let mut fft = Self::new(recipe)?;
        match (&mut fft.method, recipe) {
            (Method::Split(split), Recipe::Split { inner, .. }) => {
                split.inner = Self::parting(inner, factors)?
            }
            (method, _) => *method = Method::Parting(codelets::parting(recipe.len()), factors),
        }
        Ok(fft)
    }

    /// # Safety
    /// The processor has the instruction set of `V`, the lines have this length, and `work` has
    /// room for [`Recipe::work_len`] elements apart from them.
    #[inline]
    pub unsafe fn run(&self, lines: &Lines<V>, work: *mut Cx<V>, prefetcher: &mut Prefetcher) {
        // SAFETY: each method has this function's contract.
        unsafe {
            match &self.method {
                Method::Codelet(codelet) => codelet(lines, prefetcher),
                Method::Parting(codelet, factors) => codelet(lines, factors, prefetcher),
                Method::Split(split) => {
                    let spare = work.wrapping_add(split.radix * Recipe::pitch(split.inner.len));
                    for Lines { from, to, .. } in (0..lines.count).map(|line| lines.only(line)) {
                        split.run(Some(from), work, Some(to), spare, prefetcher);
                    }
                }
                Method::Rader(rader) => rader.run(lines, work, prefetcher),
                Method::Identity => {
                    for line in (0..lines.count).map(|line| lines.only(line)) {
                        line.to.start.write_unaligned(line.from.start.read_unaligned());
                    }
                }
            }
        }
    }

    /// Transforms one line by way of `tile`, which takes half the cache that [`Self::run`] does.
    /// With no `from` the samples are in the tile, and with no `to` the bins stay there: see
    /// [`Recipe::sample_slots`] and [`Recipe::bin_slots`].
    ///
    /// # Safety
    /// As [`Self::run`], with [`Recipe::tile_len`] elements of tile and [`Recipe::spare_len`] of work.
    pub unsafe fn run_in_tile(
        &self,
        from: Option<Grid<V>>,
        tile: *mut Cx<V>,
        to: Option<Grid<V>>,
        work: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if let Method::Split(split) = &self.method {
                return split.run(from, tile, to, work, prefetcher);
            }
            let [from, to] = [from, to].map(|grid| grid.unwrap_or(Grid::dense(tile)));
            self.run(&Lines { from, to, count: 1 }, work, prefetcher);
        }
    }

    /// A transform within a tile takes two stages. These are their numbers of independent pieces.
    pub fn stage_pieces(&self) -> [usize; 2] {
        if let Method::Split(split) = &self.method {
            [split.radix, split.inner.len]
        } else {
            [1, 0]
        }
    }

    /// Does some pieces of one stage, of which there is at least one.
    ///
    /// # Safety
    /// As [`Self::run_in_tile`].
    pub unsafe fn run_stage(
        &self,
        (stage, pieces): (usize, Range<usize>),
        tile: *mut Cx<V>,
        work: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match (&self.method, stage) {
                (Method::Split(split), 0) => split.along(pieces, None, tile, work, prefetcher),
                (Method::Split(split), _) => split.across(pieces, tile, None, work, prefetcher),
                _ => self.run_in_tile(None, tile, None, work, prefetcher),
            }
        }
    }
}

/// The grids of its methods regroup the `radix * rest` elements of a line or of the tile.
impl<V: Vector> Split<V> {
    /// As [`Fft::run_in_tile`].
    #[inline]
    unsafe fn run(
        &self,
        from: Option<Grid<V>>,
        tile: *mut Cx<V>,
        to: Option<Grid<V>>,
        spare: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.along(0..self.radix, from, tile, spare, prefetcher);
            self.across(0..self.inner.len, tile, to, spare, prefetcher);
        }
    }

    #[inline(always)]
    unsafe fn along(
        &self,
        subsequences: Range<usize>,
        from: Option<Grid<V>>,
        tile: *mut Cx<V>,
        spare: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        let rows = Grid::new(tile, 1, Recipe::pitch(self.inner.len));
        let from = from.map_or(rows, |from| from.interleaved(self.radix));
        // SAFETY: see the type.
        unsafe { self.inner.run(&Lines::among(from, rows, subsequences), spare, prefetcher) };
    }

    #[inline(always)]
    unsafe fn across(
        &self,
        bins: Range<usize>,
        tile: *mut Cx<V>,
        to: Option<Grid<V>>,
        spare: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        let pitch = Recipe::pitch(self.inner.len);
        let columns = Grid::new(tile, pitch, 1);
        let to = to.map_or(columns, |to| to.interleaved(self.inner.len));
        let (lines, each) = (Lines::among(columns, to, bins.clone()), self.radix - 1);
        // SAFETY: see the type. Each bin has its twiddles.
        unsafe {
            let twiddles = self.twiddles.get_unchecked(bins.start * each..);
            match &self.outer {
                Outer::Codelet(codelet) => codelet(&lines, twiddles.as_ptr(), prefetcher),
                Outer::General(outer) => {
                    for (k, twiddles) in bins.zip(twiddles.chunks(each)) {
                        multiply(Grid::new(tile.add(k + pitch), pitch, 0), twiddles);
                    }
                    outer.run(&lines, spare, prefetcher);
                }
            }
        }
    }
}

/// Those of a [`Split`], line by line.
#[inline(never)]
fn twiddles<T: Real>(radix: usize, rest: usize) -> Vec<Complex<T>> {
    let roots = Roots::new(radix * rest);
    let exponents = (0..rest).flat_map(|k| (1..radix).map(move |j| j * k));
    exponents.map(|exponent| T::round_complex(roots.get(exponent))).collect()
}

/// Multiplies the first `factors.len()` elements of `line`, which must exist.
unsafe fn multiply<V: Vector>(line: Grid<V>, factors: &[Complex<V::Real>]) {
    // SAFETY: the caller has the elements and the instruction set.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for (index, &factor) in factors.iter().enumerate() {
                    let element = line.element(index);
                    element.write(element.read().mul(Cx::splat(factor)));
                }
            },
        );
    }
}
