//! The random operators. Their numbers are drawn on the host, so they are the same on every device.

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};
use std::iter::repeat_with;

use super::arguments::{missing, size, sizes};
use super::{Arguments, Body, Operator, Outputs, one, onnx, onnx_dtype};
use crate::{DataType, Error, Generator, Tensor};

pub(super) fn operators() -> Vec<Operator> {
    let shaped = |draw| Body::Random { reads_input: false, draw };
    let weighted = |draw| Body::Random { reads_input: true, draw };
    vec![
        onnx("Bernoulli", 1..=1, "dtype seed", weighted(bernoulli)),
        onnx("Multinomial", 1..=1, "dtype sample_size seed", weighted(multinomial)),
        onnx("RandomNormal", 0..=0, "dtype mean scale seed shape", shaped(normal)),
        onnx("RandomNormalLike", 1..=1, "dtype mean scale seed", shaped(normal)),
        onnx("RandomUniform", 0..=0, "dtype high low seed shape", shaped(uniform)),
        onnx("RandomUniformLike", 1..=1, "dtype high low seed", shaped(uniform)),
    ]
}

/// With a `seed`, the numbers depend only on it and on `iteration`. Without one, they never repeat.
pub(super) fn generator(it: &Arguments, iteration: u64) -> Result<Generator, Error> {
    let seed = match it.attributes.float("seed")? {
        // ONNX stores it as a float32.
        Some(seed) => (seed as f32).to_bits().into(),
        // The children of a fork inherit the hasher's keys.
        None => RandomState::new().hash_one(if cfg!(unix) { std::process::id() } else { 0 }),
    };
    Ok(Generator::new(seed).branch(iteration))
}

fn dtype_or(it: &Arguments, default: DataType) -> Result<DataType, Error> {
    it.attributes.int("dtype")?.map_or(Ok(default), onnx_dtype)
}

/// Of the output: the input's, unless attributes say.
fn form(it: &Arguments) -> Result<(DataType, Vec<usize>), Error> {
    let (dtype, shape) = match it.optional(0) {
        Some(like) => (like.dtype(), like.shape().into()),
        None => {
            let shape = it.attributes.ints("shape")?.ok_or_else(|| missing("shape"))?;
            (DataType::F32, sizes("the shape", &shape)?)
        }
    };
    match dtype_or(it, dtype)? {
        dtype if dtype.is_float() => Ok((dtype, shape)),
        got => Err(Error::DType { expected: DataType::F32, got }),
    }
}

fn uniform(it: &Arguments, generator: &mut Generator) -> Outputs {
    let (dtype, shape) = form(it)?;
    let low = it.attributes.float("low")?.unwrap_or(0.0);
    let high = it.attributes.float("high")?.unwrap_or(1.0);
    let element = &mut [0; 8][..dtype.size_bytes()];
    let values = repeat_with(|| {
        let value = low + (high - low) * generator.draw();
        dtype.encode(value, element);
        // Rounding must not reach the end of the range.
        if dtype.decode(element) >= high && low < high { low } else { value }
    });
    one(Tensor::from_values(dtype, &shape, values))
}

/// By Box and Muller's transform, which makes two numbers of two.
fn normal(it: &Arguments, generator: &mut Generator) -> Outputs {
    let (dtype, shape) = form(it)?;
    let mean = it.attributes.float("mean")?.unwrap_or(0.0);
    let scale = it.attributes.float("scale")?.unwrap_or(1.0);
    let pairs = repeat_with(|| {
        let radius = scale * (-2.0 * (1.0 - generator.draw()).ln()).sqrt();
        let (sine, cosine) = (TAU * generator.draw()).sin_cos();
        [mean + radius * cosine, mean + radius * sine]
    });
    one(Tensor::from_values(dtype, &shape, pairs.flatten()))
}

fn bernoulli(it: &Arguments, generator: &mut Generator) -> Outputs {
    let chances = it.tensor(0)?;
    let values = chances.values()?.map(|chance| f64::from(generator.draw() < chance));
    one(Tensor::from_values(dtype_or(it, chances.dtype())?, chances.shape(), values))
}

fn multinomial(it: &Arguments, generator: &mut Generator) -> Outputs {
    let (logits, dtype) = (it.tensor(0)?, dtype_or(it, DataType::I32)?);
    let samples = size("sample_size", it.attributes.int("sample_size")?.unwrap_or(1))?;
    let &[batch, classes @ 1..=usize::MAX] = logits.shape() else {
        return Err(invalid!("the input must be [batch, classes], but is {logits}"));
    };
    let mut totals = logits.converted(DataType::F64)?.copied()?;
    for row in totals.elements_mut::<f64>().chunks_exact_mut(classes) {
        let (largest, mut total) = (row.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
        for logit in row {
            total += (*logit - largest).exp();
            *logit = total;
        }
        if total.is_nan() {
            return Err(invalid!(
                "each row needs a finite logit, and may have no NaN or +infinity"
            ));
        }
    }
    let rows = totals.elements::<f64>().chunks_exact(classes);
    let drawn = rows.flat_map(|row| std::iter::repeat_n(row, samples)).map(|row| {
        let share = generator.draw() * row[classes - 1];
        row[..classes - 1].partition_point(|&total| total <= share) as f64
    });
    one(Tensor::from_values(dtype, &[batch, samples], drawn))
}
