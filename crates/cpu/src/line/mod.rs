//! Forward transforms of lines of vectors in scratch memory. An inverse is one of these between
//! two conjugations, which the loads and stores do for nothing.

pub mod codelets;
mod rader;
pub mod real;

use dftops_core::Kind;
use dftops_core::roots::Roots;
use num_complex::Complex;

use crate::Error;
use crate::plan::Recipe;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, Real, Vector};
use codelets::{Plain, Twiddled};
use rader::Rader;

/// Evenly spaced lines of evenly spaced elements.
#[derive(Clone, Copy)]
pub struct Grid<V> {
    pub start: *mut Cx<V>,
    pub element_stride: usize,
    pub line_stride: usize,
}

impl<V> Grid<V> {
    /// One line with no gaps.
    fn dense(start: *mut Cx<V>) -> Self {
        Self { start, element_stride: 1, line_stride: 0 }
    }

    /// An element of the first line.
    #[inline(always)]
    fn element(&self, index: usize) -> *mut Cx<V> {
        self.start.wrapping_add(index * self.element_stride)
    }

    #[inline(always)]
    fn skip(self, lines: usize) -> Self {
        Self { start: self.start.wrapping_add(lines * self.line_stride), ..self }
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
    /// A prime that is too large for a codelet.
    General(Fft<V>),
}

impl<V: Vector> Fft<V> {
    pub fn new(recipe: &Recipe) -> Result<Self, Error> {
        let len = recipe.len();
        let method = match recipe {
            Recipe::Codelet(1) => Method::Identity,
            Recipe::Codelet(radix) => {
                Method::Codelet(codelets::plain(Kind::ComplexToComplex, *radix))
            }
            Recipe::RealCodelet(_) => unreachable!("a complex transform has a complex recipe"),
            Recipe::Rader { prime, convolution } => {
                Method::Rader(Box::new(Rader::new(*prime, convolution)?))
            }
            Recipe::Split { inner, outer } => {
                let (radix, roots) = (outer.len(), Roots::new(len));
                let exponents = (0..inner.len()).flat_map(|k| (1..radix).map(move |j| j * k));
                let twiddles =
                    exponents.map(|exponent| Real::round_complex(roots.get(exponent))).collect();
                let outer = match **outer {
                    Recipe::Codelet(radix) => Outer::Codelet(codelets::twiddled(radix)),
                    _ => Outer::General(Self::new(outer)?),
                };
                Method::Split(Box::new(Split { radix, inner: Self::new(inner)?, outer, twiddles }))
            }
        };
        Ok(Self { len, method })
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
                Method::Split(split) => split.run(lines, work, prefetcher),
                Method::Rader(rader) => rader.run(lines, work, prefetcher),
                Method::Identity => {
                    for line in (0..lines.count).map(|line| lines.only(line)) {
                        line.to.start.copy_from(line.from.start, 1);
                    }
                }
            }
        }
    }
}

impl<V: Vector> Split<V> {
    unsafe fn run(&self, lines: &Lines<V>, work: *mut Cx<V>, prefetcher: &mut Prefetcher) {
        let (radix, rest) = (self.radix, self.inner.len);
        let pitch = Recipe::pitch(rest);
        let spare = work.wrapping_add(radix * pitch);
        let grid = |start, element_stride, line_stride| Grid { start, element_stride, line_stride };
        for Lines { from, to, .. } in (0..lines.count).map(|line| lines.only(line)) {
            let subsequences = Lines {
                from: grid(from.start, radix * from.element_stride, from.element_stride),
                to: grid(work, 1, pitch),
                count: radix,
            };
            let across = Lines {
                from: grid(work, pitch, 1),
                to: grid(to.start, rest * to.element_stride, to.element_stride),
                count: rest,
            };
            // SAFETY: both grids regroup the `radix * rest` elements of a line or of `work`, and
            // `Recipe::work_len` counts what the parts need beyond those.
            unsafe {
                self.inner.run(&subsequences, spare, prefetcher);
                match &self.outer {
                    Outer::Codelet(codelet) => codelet(&across, self.twiddles.as_ptr(), prefetcher),
                    Outer::General(outer) => {
                        for (k, twiddles) in self.twiddles.chunks(radix - 1).enumerate() {
                            multiply(grid(work.add(k + pitch), pitch, 0), twiddles);
                        }
                        outer.run(&across, spare, prefetcher);
                    }
                }
            }
        }
    }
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
