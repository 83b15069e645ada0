//! Transforms between `n` real samples and `n / 2 + 1` bins, in place.
//!
//! The samples lie one to a vector at the start of a line that has room for the bins. A short
//! length has a codelet. A longer, even one is read as `n / 2` complex numbers. Lines of odd length
//! go two at a time, as the two parts of one complex line.

use dftops_core::Kind;
use dftops_core::roots::Roots;
use num_complex::{Complex, Complex64};

use super::{Fft, Grid, Lines};
use crate::Error;
use crate::plan::Recipe;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, Real, Vector};

/// Bins that are parted from a complex line are this many times too large. The load halves the samples.
pub const GAIN: f64 = 2.0;

/// A real transform by way of a complex one.
pub struct RealFft<V: Vector> {
    len: usize,
    kind: Kind,
    fft: Fft<V>,
    /// For an even length.
    twists: Vec<Complex<V::Real>>,
    /// How many lines of odd length share a transform: 1 or 2.
    together: usize,
}

/// The factors for [`untangle`], for the bins from 0 to `len / 4`.
pub fn twists<T: Real>(len: usize, kind: Kind) -> Vec<Complex<T>> {
    let roots = Roots::new(len);
    let turn = if kind == Kind::RealToComplex { -Complex64::I } else { Complex64::I };
    (0..=len / 4).map(|k| T::round_complex(turn * roots.get(k))).collect()
}

/// Turns bins `k` and `n / 2 - k` of the packed transform into those of the real one, or back.
///
/// With `s = a + conj(b)` and `d = twist (a - conj(b))`, they are `s + d` and `conj(s - d)`.
#[inline(always)]
pub fn untangle<V: Vector>(a: Cx<V>, b: Cx<V>, twist: Cx<V>) -> [Cx<V>; 2] {
    let s = Cx { re: a.re.add(b.re), im: a.im.sub(b.im) };
    let d = Cx { re: a.re.sub(b.re), im: a.im.add(b.im) }.mul(twist);
    [s.add(d), Cx { re: s.re.sub(d.re), im: d.im.sub(s.im) }]
}

impl<V: Vector> RealFft<V> {
    /// Only lines of one signal `may_pair`, since a NaN in either reaches both.
    pub fn new(len: usize, kind: Kind, recipe: &Recipe, may_pair: bool) -> Result<Self, Error> {
        let twists = if len.is_multiple_of(2) { twists(len, kind) } else { Vec::new() };
        Ok(Self { len, kind, fft: Fft::new(recipe)?, twists, together: 1 + usize::from(may_pair) })
    }

    /// # Safety
    /// As [`Fft::run`], with `len` more elements of work for an odd length. The lines have no gaps.
    pub unsafe fn run(
        &self,
        grid: Grid<V>,
        count: usize,
        work: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        /// Lines that get both steps while they are in the first-level cache.
        const GROUP_BYTES: usize = 8 << 10;

        // SAFETY: the groups and the pairs are among the caller's lines.
        unsafe {
            if self.len.is_multiple_of(2) {
                let group = (GROUP_BYTES / (self.len * size_of::<V>())).max(1);
                for first in (0..count).step_by(group) {
                    let lines = Lines::in_place(grid.skip(first), group.min(count - first));
                    if self.kind == Kind::RealToComplex {
                        self.fft.run(&lines, work, prefetcher);
                        self.untangle_lines(&lines);
                    } else {
                        self.untangle_lines(&lines);
                        self.fft.run(&lines, work, prefetcher);
                    }
                }
                return;
            }
            let (both, spare) = (Lines::in_place(Grid::dense(work), 1), work.add(self.len));
            for first in (0..count).step_by(self.together) {
                // A line with no partner is paired with itself.
                let second = (first + self.together - 1).min(count - 1);
                let pair = [grid.skip(first).start, grid.skip(second).start];
                if self.kind == Kind::RealToComplex {
                    self.join_samples(pair, work);
                    self.fft.run(&both, spare, prefetcher);
                    self.part_bins(work, pair);
                } else {
                    self.join_bins(pair, work);
                    self.fft.run(&both, spare, prefetcher);
                    self.part_samples(work, pair);
                }
            }
        }
    }

    unsafe fn untangle_lines(&self, lines: &Lines<V>) {
        let (half, twists, kind) = (self.len / 2, &*self.twists, self.kind);
        // SAFETY: a line has `half + 1` elements, and there are `half / 2 + 1` twists.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for line in (0..lines.count).map(|line| lines.to.skip(line).start) {
                        let (first, last) = (line, line.add(half));
                        if kind == Kind::RealToComplex {
                            let Cx { re, im } = first.read().add(first.read());
                            first.write(Cx { re: re.add(im), im: V::constant(0.0) });
                            last.write(Cx { re: re.sub(im), im: V::constant(0.0) });
                        } else {
                            let (dc, nyquist) = (first.read().re, last.read().re);
                            first.write(Cx { re: dc.add(nyquist), im: dc.sub(nyquist) });
                        }
                        for (k, &twist) in twists.iter().enumerate().skip(1) {
                            let (low, high) = (first.add(k), last.sub(k));
                            [*low, *high] = untangle(*low, *high, Cx::splat(twist));
                        }
                    }
                },
            );
        }
    }

    /// `z = a + i b`
    unsafe fn join_samples(&self, pair: [*mut Cx<V>; 2], z: *mut Cx<V>) {
        let ([a, b], len) = (pair.map(<*mut _>::cast::<V>), self.len);
        // SAFETY: all three lines have `len` samples.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for j in 0..len {
                        *z.add(j) = Cx { re: *a.add(j), im: *b.add(j) };
                    }
                },
            );
        }
    }

    unsafe fn part_samples(&self, z: *const Cx<V>, pair: [*mut Cx<V>; 2]) {
        let ([a, b], len) = (pair.map(<*mut _>::cast::<V>), self.len);
        // SAFETY: all three lines have `len` samples.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for j in 0..len {
                        Cx { re: *a.add(j), im: *b.add(j) } = *z.add(j);
                    }
                },
            );
        }
    }

    /// `Z[k] = A[k] + i B[k]`, where `A[n - k] = conj(A[k])` and likewise `B`.
    unsafe fn join_bins(&self, [a, b]: [*mut Cx<V>; 2], z: *mut Cx<V>) {
        let len = self.len;
        // SAFETY: `z` has `len` elements, and the others `len / 2 + 1`.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    *z = Cx { re: (*a).re, im: (*b).re };
                    for k in 1..=len / 2 {
                        let (a, b) = (*a.add(k), *b.add(k));
                        *z.add(k) = Cx { re: a.re.sub(b.im), im: b.re.add(a.im) };
                        *z.add(len - k) = Cx { re: a.re.add(b.im), im: b.re.sub(a.im) };
                    }
                },
            );
        }
    }

    /// `2 A[k] = Z[k] + conj(Z[n - k])` and `2 i B[k] = Z[k] - conj(Z[n - k])`
    unsafe fn part_bins(&self, z: *const Cx<V>, [a, b]: [*mut Cx<V>; 2]) {
        let len = self.len;
        // SAFETY: `z` has `len` elements, and the others `len / 2 + 1`.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for k in 0..=len / 2 {
                        let (low, high) = (*z.add(k), *z.add(if k == 0 { 0 } else { len - k }));
                        *b.add(k) = Cx { re: low.im.add(high.im), im: high.re.sub(low.re) };
                        *a.add(k) = Cx { re: low.re.add(high.re), im: low.im.sub(high.im) };
                    }
                },
            );
        }
    }
}
