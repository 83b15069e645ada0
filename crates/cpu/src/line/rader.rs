//! Rader's transform of a prime length `p`.
//!
//! With a generator `g`, `X[g^q] = x[0] + sum_j x[g^j] h[j + q]` where `h[t] = w^(g^t)`. That
//! correlation takes two transforms: of length `p - 1`, or of any length from `2 p - 3` up.

use std::iter::successors;

use dftops_core::roots::Roots;
use num_complex::Complex;

use super::{Fft, Grid, Lines, multiply};
use crate::Error;
use crate::plan::Recipe;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, Real, Vector};
use crate::spectrum::spectrum;

pub struct Rader<V: Vector> {
    /// `g^j` for `j` below `p - 1`.
    powers: Vec<usize>,
    fft: Fft<V>,
    /// The inverse transform of `h`.
    kernel: Vec<Complex<V::Real>>,
}

impl<V: Vector> Rader<V> {
    pub fn new(prime: usize, convolution: &Recipe) -> Result<Self, Error> {
        let powers_of = |base: usize| -> Vec<usize> {
            let next = |&power: &usize| (power as u64 * base as u64 % prime as u64) as usize;
            successors(Some(1), |power| Some(next(power)).filter(|&power| power != 1)).collect()
        };
        let powers = (2..prime).map(powers_of).find(|powers| powers.len() == prime - 1);
        let powers = powers.expect("every prime has a generator");

        let (roots, len) = (Roots::new(prime), convolution.len());
        let mut h: Vec<_> = powers.iter().map(|&power| roots.get(power).conj()).collect();
        h.extend_from_within(..prime - 2);
        h.resize(len, Complex::ZERO);
        let round = |bin: Complex<f64>| V::Real::round_complex(bin.conj() / len as f64);
        let kernel = spectrum(&h)?.into_iter().map(round).collect();
        Ok(Self { powers, fft: Fft::new(convolution)?, kernel })
    }

    /// # Safety
    /// As [`Fft::run`].
    pub unsafe fn run(&self, lines: &Lines<V>, work: *mut Cx<V>, prefetcher: &mut Prefetcher) {
        let len = self.kernel.len();
        let (product, spare) = (Lines::in_place(Grid::dense(work), 1), work.wrapping_add(len));
        // SAFETY: the powers are indices into a line, and `work` starts with `len` elements.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for Lines { from, to, .. } in (0..lines.count).map(|line| lines.only(line)) {
                        let first = from.start.read_unaligned();
                        for (j, &power) in self.powers.iter().enumerate() {
                            work.add(j).write(from.element(power).read_unaligned());
                        }
                        work.add(self.powers.len()).write_bytes(0, len - self.powers.len());
                        self.fft.run(&product, spare, prefetcher);
                        to.start.write_unaligned(first.add(work.read()));
                        multiply(product.to, &self.kernel);
                        work.write(first.add(work.read()));
                        self.fft.run(&product, spare, prefetcher);
                        for (q, &power) in self.powers.iter().enumerate() {
                            to.element(power).write_unaligned(work.add(q).read());
                        }
                    }
                },
            );
        }
    }
}
