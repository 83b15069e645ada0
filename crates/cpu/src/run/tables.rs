//! The weights that belong to a plan.

use num_complex::Complex;

use crate::Error;
use crate::line::roots::Roots;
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
                table.extend((0..columns).map(|column| roots.rounded::<T>(row * column)));
            }
            table
        }
        Weights::Chirp { len } => chirp(len),
        Weights::ChirpSpectrum { len, padded_len } => {
            let mut kernel = vec![Complex::ZERO; padded_len];
            for (j, value) in chirp::<f64>(len).iter().enumerate() {
                kernel[j] = value.conj() / padded_len as f64;
                kernel[(padded_len - j) % padded_len] = kernel[j];
            }
            spectrum(&kernel)?.into_iter().map(T::round_complex).collect()
        }
    }))
}

fn chirp<T: Real>(len: usize) -> Vec<Complex<T>> {
    let (roots, order) = (Roots::new(2 * len), 2 * len as u128);
    (0..len as u128).map(|j| roots.rounded((j * j % order) as usize)).collect()
}
