//! Twiddles and chirps. The host computes them in `f64`, as a shader's sine may be off by 2e-4.

use std::sync::Arc;

use dftops_core::Cache;
use dftops_core::roots::{self, Roots, chirp, chirp_kernel};
use num_complex::Complex64;

use crate::{Buffer, Error, Gpu, lock};

const MAX_CACHED_BYTES: usize = 64 << 20;

/// Each is for a transform of length `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// `exp(-2 pi i k / n)`
    Roots(usize),
    /// `exp(-pi i k^2 / n)`
    Chirp(usize),
    ConjugateChirp(usize),
    /// The transform of the conjugate chirp, for `-n < k < n`, over the length of the convolution.
    ChirpSpectrum(usize),
    /// The factors of a stage, of any length.
    Stage(roots::Table),
}

pub type Tables = Cache<(Table, Arc<Buffer>)>;

impl Gpu {
    pub(super) fn table(&self, table: Table) -> Result<Arc<Buffer>, Error> {
        let mut tables = lock(&self.0.tables);
        if let Some((_, buffer)) = tables.find(|(key, _)| *key == table) {
            return Ok(buffer.clone());
        }
        let values: Vec<_> = table.values().iter().map(|z| [z.re as f32, z.im as f32]).collect();
        let buffer = Arc::new(self.upload(bytemuck::cast_slice(&values))?);
        tables.insert((table, buffer.clone()));
        tables.trim(MAX_CACHED_BYTES, |(_, buffer)| buffer.size_bytes());
        Ok(buffer)
    }
}

impl Table {
    /// The length at which Bluestein's convolution does not wrap round.
    pub fn convolution_len(len: usize) -> usize {
        (2 * len - 1).next_power_of_two()
    }

    fn values(self) -> Vec<Complex64> {
        match self {
            Self::Roots(n) => {
                let roots = Roots::new(n);
                (0..n).map(|k| roots.get(k)).collect()
            }
            Self::Chirp(n) => chirp(n).collect(),
            Self::ConjugateChirp(n) => chirp(n).map(|value| value.conj()).collect(),
            Self::ChirpSpectrum(n) => {
                transform_power_of_two(chirp_kernel(n, Self::convolution_len(n)))
            }
            Self::Stage(table) => table.values().collect(),
        }
    }
}

/// Stockham's transform in steps of 2.
fn transform_power_of_two(mut values: Vec<Complex64>) -> Vec<Complex64> {
    let (half, roots) = (values.len() / 2, Table::Roots(values.len()).values());
    let mut joined = values.clone();
    for done in (0..values.len().ilog2()).map(|step| 1 << step) {
        for column in 0..half {
            let k = column % done;
            let (even, odd) = (values[column], values[column + half] * roots[k * (half / done)]);
            (joined[2 * column - k], joined[2 * column - k + done]) = (even + odd, even - odd);
        }
        std::mem::swap(&mut values, &mut joined);
    }
    values
}
