//! The weights that belong to a plan.

use dftops_core::roots::{Roots, chirp, chirp_kernel};
use num_complex::Complex;

use crate::Error;
use crate::plan::Weights;
use crate::simd::Real;
use crate::spectrum::spectrum;

/// `None` for the caller's weights.
pub fn of<T: Real>(weights: Weights) -> Result<Option<Vec<Complex<T>>>, Error> {
    Ok(Some(match weights {
        Weights::Given(_) => return Ok(None),
        Weights::Twiddles { rows, columns } => {
            let (roots, mut table) =
                (Roots::new(rows * columns), Vec::with_capacity(rows * columns));
            for row in 0..rows {
                table.extend((0..columns).map(|column| T::round_complex(roots.get(row * column))));
            }
            table
        }
        Weights::Chirp { len } => chirp(len).map(T::round_complex).collect(),
        Weights::ChirpSpectrum { len, padded_len } => {
            let kernel = chirp_kernel(len, padded_len);
            spectrum(&kernel)?.into_iter().map(T::round_complex).collect()
        }
    }))
}
