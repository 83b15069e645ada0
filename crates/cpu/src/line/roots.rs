//! Roots of unity in `f64`, from which every table is rounded.

use std::f64::consts::FRAC_PI_2;

use num_complex::{Complex, Complex64};

use crate::simd::Real;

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
    pub fn get(&self, k: usize) -> Complex64 {
        debug_assert!(k < self.n);
        let coarse = self.coarse[k >> self.fine_bits];
        coarse + coarse * self.fine[k & (self.fine.len() - 1)]
    }

    pub fn rounded<T: Real>(&self, k: usize) -> Complex<T> {
        T::round_complex(self.get(k))
    }
}

/// `exp(-2 pi i k / n)`, from an angle of at most an eighth of a turn.
fn root(k: usize, n: usize) -> Complex64 {
    let (k, n) = (k as i64, n as i64);
    let quarters = (8 * k + n) / (2 * n);
    let rest = Complex64::cis(-FRAC_PI_2 * (4 * k - quarters * n) as f64 / n as f64);
    (0..quarters).fold(rest, |z, _| Complex64::new(z.im, -z.re))
}
