//! Compares an output with what is expected of it.

use anyhow::Result;
use dftops_runtime::{DataType, Tensor};

/// Prints a line about `subject`, and tells whether it is within `slack` times its type's limit.
pub fn compare(subject: &str, got: &Tensor, expected: &Tensor, slack: f64) -> Result<bool> {
    let is_alike = (got.shape(), got.dtype()) == (expected.shape(), expected.dtype());
    let (is_right, finding) = match limit(got.dtype()) {
        _ if !is_alike => (false, format!("{got}, where {expected} is expected")),
        Some(limit) => {
            let (error, limit) = (relative_error(got, expected)?, slack * limit);
            (error <= limit, format!("error {error:.1e} (limit {limit:.0e})"))
        }
        None => {
            let count = count_differing(got, expected)?;
            (count == 0, format!("{count} of {} elements differ", got.len()))
        }
    };
    say!("{:7} {subject}: {finding}", if is_right { "ok" } else { "WRONG" });
    Ok(is_right)
}

/// `None` for a type that must be exact.
fn limit(dtype: DataType) -> Option<f64> {
    match dtype {
        DataType::F64 => Some(1e-12),
        DataType::F16 => Some(2e-3),
        DataType::BF16 => Some(2e-2),
        DataType::F32 => Some(1e-5),
        _ => None,
    }
}

fn count_differing(got: &Tensor, expected: &Tensor) -> Result<usize> {
    let (size, got, expected) = (got.dtype().size_bytes(), got.to_bytes()?, expected.to_bytes()?);
    Ok(got.chunks(size).zip(expected.chunks(size)).filter(|(a, b)| a != b).count())
}

/// The largest difference over the largest expected magnitude. NaN and infinity match themselves.
fn relative_error(got: &Tensor, expected: &Tensor) -> Result<f64> {
    let differing = got
        .values()?
        .zip(expected.values()?)
        .filter(|(a, b)| a != b && !(a.is_nan() && b.is_nan()));
    // In this order NaN is the largest of all, where `f64::max` would drop it.
    let largest = differing.map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp);
    let magnitude =
        expected.values()?.filter(|value| value.is_finite()).map(f64::abs).fold(0.0, f64::max);
    Ok(largest.map_or(0.0, |largest| largest / magnitude))
}
