//! Windows and mel filters. They depend on a few numbers alone, and are made on the host.

use std::f64::consts::TAU;

use super::arguments::{missing, size};
use super::{Arguments, Body, Operator, Outputs, Run, one, onnx, onnx_dtype};
use crate::{DataType, Error, Tensor};

pub(super) fn operators() -> Vec<Operator> {
    const WINDOW: &str = "output_datatype periodic";
    let window = |name, attributes, run: Run| onnx(name, 1..=1, attributes, Body::Host(run));
    vec![
        window("BlackmanWindow", WINDOW, |it| cosine_window(it, [0.42, 0.5, 0.08])),
        window("HammingWindow", "alpha beta output_datatype periodic", hamming_window),
        window("HannWindow", WINDOW, |it| cosine_window(it, [0.5, 0.5, 0.0])),
        onnx("MelWeightMatrix", 5..=5, "output_datatype", Body::Host(mel_weights)),
    ]
}

fn output_dtype(it: &Arguments) -> Result<DataType, Error> {
    it.attributes.int("output_datatype")?.map_or(Ok(DataType::F32), onnx_dtype)
}

fn length(it: &Arguments, position: usize, name: &str) -> Result<usize, Error> {
    size(name, it.int(position, name)?.ok_or_else(|| missing(name))?)
}

fn hamming_window(it: &Arguments) -> Outputs {
    let (alpha, beta) = (it.attributes.float("alpha")?, it.attributes.float("beta")?);
    cosine_window(it, [alpha.unwrap_or(0.54), beta.unwrap_or(0.46), 0.0])
}

/// a - b cos x + c cos 2x, over one turn.
fn cosine_window(it: &Arguments, [a, b, c]: [f64; 3]) -> Outputs {
    let len = length(it, 0, "size")?;
    let period = if it.attributes.flag("periodic", true)? { len } else { len.saturating_sub(1) };
    let values = (0..len).map(|at| {
        // The formula has no value for a symmetric window of one sample. NumPy and PyTorch give 1.
        let x = TAU * if period == 0 { 0.5 } else { at as f64 / period as f64 };
        a - b * x.cos() + c * (2.0 * x).cos()
    });
    one(Tensor::from_values(output_dtype(it)?, &[len], values))
}

/// Triangles whose corners lie on whole bins, as ONNX defines them. These are not librosa's.
fn mel_weights(it: &Arguments) -> Outputs {
    let (bands, dft_len) = (length(it, 0, "num_mel_bins")?, length(it, 1, "dft_length")?);
    let (rate, bins) = (length(it, 2, "sample_rate")? as f64, dft_len / 2 + 1);
    let (low, high) = (it.number(3)?, it.number(4)?);
    let bin_of = |hertz: f64| ((dft_len as f64 + 1.0) * hertz / rate).floor();
    if !(0.0 <= low && low <= high && bin_of(high) <= bins as f64) {
        return Err(invalid!(
            "the edges must rise from 0 to half of the sample rate {rate}, but are {low} and {high}"
        ));
    }
    // The mel scale is even in ln(1 + hertz / 700).
    let [first, last] = [low, high].map(|hertz| (hertz / 700.0).ln_1p());
    let corner = |number: usize| match number {
        0 => bin_of(low),
        _ => {
            bin_of(700.0 * (first + (last - first) * number as f64 / (bands as f64 + 2.0)).exp_m1())
        }
    };
    let weights = (0..bands).flat_map(|band| {
        let [left, peak, right] = [band, band + 1, band + 2].map(corner);
        (0..bins).map(move |bin| match bin as f64 {
            bin if bin == peak => 1.0,
            bin if bin < peak => ((bin - left) / (peak - left)).max(0.0),
            bin => ((right - bin) / (right - peak)).max(0.0),
        })
    });
    one(Tensor::from_values(output_dtype(it)?, &[bands, bins], weights)?
        .permuted(&[1, 0])?
        .copied())
}
