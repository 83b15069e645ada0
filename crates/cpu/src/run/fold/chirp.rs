//! The tables of Bluestein's transform.
//!
//! With the chirp `c`, `X[k] = c[k] sum_j x[j] c[j] conj(c[k - j])`. That is a convolution, which
//! may be padded to any length that has room for every `k - j`.

use dftops_core::roots::chirp;
use num_complex::Complex64;

use super::{Shape, Table};
use crate::Error;
use crate::plan::{self, Samples, Spectrum};
use crate::simd::Real;
use crate::spectrum::spectrum;

/// For each group of columns, the factors of the rows that `side` holds. Other folds have none.
pub fn of_samples<T: Real>(
    plan: &plan::Fold,
    shape: &Shape,
    side: Samples,
    is_source: bool,
) -> Table<T> {
    let Spectrum::Chirp { len, is_onesided } = plan.folding.spectrum else { return Table::empty() };
    let mut values: Vec<_> = chirp(len).take(side.held).collect();
    if is_source && is_onesided {
        // A bin and its mirror image together have twice its real part.
        values.iter_mut().skip(1).for_each(|value| *value *= 2.0);
    } else if !is_source {
        // The filter leaves conjugates, so the store conjugates their products with these.
        values.iter_mut().for_each(|value| *value = value.conj());
    }
    let rows = side.held.div_ceil(shape.columns);
    Table::new(shape.groups * rows, shape.lanes, &|index, lanes| {
        let first = index % rows * shape.columns + index / rows * shape.lanes;
        for (lane, value) in lanes.iter_mut().enumerate() {
            *value = values.get(first + lane).copied().unwrap_or_default();
        }
    })
}

/// The spectrum of `conj(c)`, divided by its length, and laid out as the matrix is.
pub fn weights<T: Real>(plan: &plan::Fold, shape: &Shape, len: usize) -> Result<Table<T>, Error> {
    let [inputs, outputs] =
        [plan.folding.source, plan.folding.target].map(|side| side.map_or(0, |side| side.held));
    let padded_len = shape.rows * shape.columns;
    let mut kernel = vec![Complex64::ZERO; padded_len];
    for (j, value) in chirp(len).enumerate() {
        let value = value.conj() / padded_len as f64;
        if j < outputs {
            kernel[j] = value;
        }
        if (1..inputs).contains(&j) {
            kernel[padded_len - j] = value;
        }
    }
    let bins = spectrum(&kernel)?;
    drop(kernel);
    Ok(Table::new(shape.bundles.len() * shape.pitch, shape.lanes, &|index, lanes| {
        let (first_row, _) = shape.bundles[index / shape.pitch];
        let first = first_row + index % shape.pitch * shape.rows;
        for (lane, value) in lanes.iter_mut().enumerate() {
            *value = bins.get(first + lane).copied().unwrap_or_default();
        }
    }))
}
