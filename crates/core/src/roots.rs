//! Roots of unity and chirps in `f64`, from which every back end rounds its tables.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

use num_complex::Complex64;

/// The powers of `w = exp(-2 pi i / n)`, from two tables of about `sqrt(n)` entries.
pub struct Roots {
    n: usize,
    fine_bits: u32,
    /// `w^k - 1` for small `k`. Without the 1, a product loses next to nothing to rounding.
    fine: Vec<Complex64>,
    coarse: Vec<Complex64>,
}

impl Roots {
    pub fn new(n: usize) -> Self {
        // Below this, sines are cheap enough, and the fine steps would not be small.
        let fine_bits = if n <= 1024 { 0 } else { n.ilog2() / 2 - 1 };
        let less_one = |k| {
            let half = root(k, 2 * n);
            2.0 * half.im * Complex64::new(-half.im, half.re)
        };
        let fine = (0..1 << fine_bits).map(less_one).collect();
        let coarse = (0..n).step_by(1 << fine_bits).map(|k| root(k, n)).collect();
        Self { n, fine_bits, fine, coarse }
    }

    /// `w^k`, for `k` below `n`.
    #[inline]
    pub fn get(&self, k: usize) -> Complex64 {
        debug_assert!(k < self.n);
        let coarse = self.coarse[k >> self.fine_bits];
        coarse + coarse * self.fine[k & (self.fine.len() - 1)]
    }
}

/// `exp(-2 pi i k / n)` for `k` below `n`. Whole quarter turns are exact.
pub fn root(k: usize, n: usize) -> Complex64 {
    let (k, n) = (k as i128, n as i128);
    let quarters = (8 * k + n) / (2 * n);
    let rest = Complex64::cis(-FRAC_PI_2 * (4 * k - quarters * n) as f64 / n as f64);
    (0..quarters).fold(rest, |z, _| Complex64::new(z.im, -z.re))
}

/// Bluestein's chirp, `exp(-pi i j^2 / len)` for `j` below `len`.
pub fn chirp(len: usize) -> impl Iterator<Item = Complex64> {
    let (roots, order) = (Roots::new(2 * len), 2 * len as u128);
    (0..len).map(move |j| roots.get(((j as u128).pow(2) % order) as usize))
}

/// What Bluestein's method convolves with: the chirp's conjugate for `-len < j < len`, wrapped
/// round `padded_len` and divided by it.
pub fn chirp_kernel(len: usize, padded_len: usize) -> Vec<Complex64> {
    let mut kernel = vec![Complex64::ZERO; padded_len];
    for (j, value) in chirp(len).enumerate() {
        kernel[j] = value.conj() / padded_len as f64;
        kernel[(padded_len - j) % padded_len] = kernel[j];
    }
    kernel
}

/// The factors of a stage, described by a key: consecutive powers of one root of unity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    order: usize,
    powers: [usize; 2],
    first_gain_bits: u64,
}

impl Table {
    /// The `powers` of `exp(-2 pi i / order)`, with the first multiplied by `first_gain`.
    pub fn new(order: usize, powers: Range<usize>, first_gain: f64) -> Self {
        Self { order, powers: [powers.start, powers.end], first_gain_bits: first_gain.to_bits() }
    }

    pub fn values(self) -> impl Iterator<Item = Complex64> {
        let (roots, [first, end]) = (Roots::new(self.order), self.powers);
        let first_gain = f64::from_bits(self.first_gain_bits);
        (first..end)
            .map(move |power| roots.get(power) * if power == first { first_gain } else { 1.0 })
    }
}
