//! Choosing a language model's next token.
//!
//! Scores are floats, with the vocabulary as their last axis. They may be on any device: the work
//! is done on the CPU, and a tensor that results goes back. Only softmax takes more than one row.

mod packed;

pub(crate) use packed::builtins;

use crate::{DataType, Error, Tensor, ops};

/// A nucleus that falls short of `top_p` by this share is whole: in float32, 0.7 is less than 0.7.
const ROUNDING: f64 = f32::EPSILON as f64;

/// The softmax of `logits / temperature`, along the last axis.
pub fn softmax(logits: &Tensor, temperature: f64) -> Result<Tensor, Error> {
    require(
        "the temperature",
        "finite and above 0",
        temperature,
        temperature > 0.0 && temperature.is_finite(),
    )?;
    let mut scores = numbers(logits)?;
    for row in scores.chunks_mut(vocabulary_len(logits).max(1)) {
        let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let weight = |logit: f64| ((logit - peak) / temperature).exp();
        let total: f64 = row.iter().map(|&logit| weight(logit)).sum();
        row.iter_mut().for_each(|score| *score = weight(*score) / total);
    }
    like(logits, &scores)
}

/// Draws among the likeliest tokens whose probabilities add up to `top_p`. `draw` is in [0, 1).
/// A temperature of 0 gives the likeliest token.
pub fn top_p_from_logits(
    logits: &Tensor,
    temperature: f64,
    top_p: f64,
    draw: f64,
) -> Result<usize, Error> {
    require(
        "the temperature",
        "finite, and 0 or more",
        temperature,
        temperature >= 0.0 && temperature.is_finite(),
    )?;
    check_fractions(top_p, draw)?;
    let mut ranked = ranked(logits)?;
    let (peak, likeliest) = ranked[0];
    require("the largest logit", "finite", peak, peak.is_finite())?;
    if temperature == 0.0 {
        return Ok(likeliest);
    }
    ranked.iter_mut().for_each(|(score, _)| *score = ((*score - peak) / temperature).exp());
    Ok(draw_from_nucleus(&ranked, top_p, draw))
}

/// As [`top_p_from_logits`]. The probabilities count as shares of their sum.
pub fn top_p_from_probabilities(
    probabilities: &Tensor,
    top_p: f64,
    draw: f64,
) -> Result<usize, Error> {
    check_fractions(top_p, draw)?;
    let ranked = ranked(probabilities)?;
    let (most, least) = (ranked[0].0, ranked[ranked.len() - 1].0);
    require("each probability", "0 or more", least, least >= 0.0)?;
    require("the largest probability", "finite and above 0", most, most > 0.0 && most.is_finite())?;
    Ok(draw_from_nucleus(&ranked, top_p, draw))
}

/// For each entry of `tokens`, divides its logit by `penalty` if that is positive, and else
/// multiplies it.
pub fn repetition_penalty(
    logits: &Tensor,
    tokens: &[usize],
    penalty: f64,
) -> Result<Tensor, Error> {
    require("the penalty", "finite and above 0", penalty, penalty > 0.0 && penalty.is_finite())?;
    penalised(
        logits,
        tokens,
        |_, logit| if logit > 0.0 { logit / penalty } else { logit * penalty },
    )
}

/// Takes `presence + count * frequency` off the logit of each of `tokens`, given its count.
pub fn presence_and_frequency_penalty(
    logits: &Tensor,
    tokens: &[usize],
    counts: &[usize],
    presence: f64,
    frequency: f64,
) -> Result<Tensor, Error> {
    if counts.len() != tokens.len() {
        return Err(Error::out_of_range("the number of counts", tokens.len(), counts.len()));
    }
    for penalty in [presence, frequency] {
        require("each penalty", "finite", penalty, penalty.is_finite())?;
    }
    penalised(logits, tokens, |entry, logit| logit - (counts[entry] as f64 * frequency + presence))
}

/// Joins embeddings of shape `[tokens, width]`, of any one dtype, into those of one sequence. This
/// alone is done on their device.
pub fn concat_embeddings(embeddings: &[&Tensor]) -> Result<Tensor, Error> {
    match embeddings.iter().find(|each| each.shape().len() != 2) {
        Some(odd) => {
            Err(Error::out_of_range("an embedding's shape", "[tokens, width]", odd.shape()))
        }
        None => ops::concat(embeddings, 0),
    }
}

/// Sums are in `f64`: in a large vocabulary, a token's share is below the rounding of an `f32` sum.
fn draw_from_nucleus(ranked: &[(f64, usize)], top_p: f64, draw: f64) -> usize {
    let running_sum = |sum: &mut f64, (weight, _): &(f64, usize)| {
        *sum += weight / ranked[0].0;
        Some(*sum)
    };
    let sums: Vec<_> = ranked.iter().scan(0.0, running_sum).collect();
    let share = if top_p < 1.0 { top_p * (1.0 - ROUNDING) } else { 1.0 };
    let last = sums.partition_point(|&sum| sum < share * sums[sums.len() - 1]);
    ranked[sums[..last].partition_point(|&sum| sum <= draw * sums[last])].1
}

/// Each score with its token, from the highest. Of equal ones, the lower token is first.
fn ranked(scores: &Tensor) -> Result<Vec<(f64, usize)>, Error> {
    let mut ranked: Vec<_> = one_row(scores)?.into_iter().zip(0..).collect();
    // Adding zero makes -0 equal to 0.
    ranked.sort_by(|a, b| (b.0 + 0.0).total_cmp(&(a.0 + 0.0)));
    Ok(ranked)
}

/// `penalise` is given a position in `tokens`, and that token's logit.
fn penalised(
    logits: &Tensor,
    tokens: &[usize],
    penalise: impl Fn(usize, f64) -> f64,
) -> Result<Tensor, Error> {
    let mut scores = one_row(logits)?;
    for (entry, &token) in tokens.iter().enumerate() {
        let unknown = || Error::out_of_range("a token", format!("below {}", logits.len()), token);
        let score = scores.get_mut(token).ok_or_else(unknown)?;
        // Each entry's result is rounded to the scores' type, as in TVM.
        let element = &mut [0; 8][..logits.dtype().size_bytes()];
        logits.dtype().encode(penalise(entry, *score), element);
        *score = logits.dtype().decode(element);
    }
    like(logits, &scores)
}

fn vocabulary_len(scores: &Tensor) -> usize {
    scores.shape().last().copied().unwrap_or(1)
}

fn one_row(scores: &Tensor) -> Result<Vec<f64>, Error> {
    if scores.is_empty() || scores.len() != vocabulary_len(scores) {
        return Err(Error::out_of_range("the scores' shape", "one row, not empty", scores.shape()));
    }
    numbers(scores)
}

fn numbers(scores: &Tensor) -> Result<Vec<f64>, Error> {
    if !scores.dtype().is_float() {
        return Err(Error::DType { expected: DataType::F32, got: scores.dtype() });
    }
    let scores: Vec<_> = scores.values()?.collect();
    require("each score", "a number", f64::NAN, !scores.iter().any(|score| score.is_nan()))?;
    Ok(scores)
}

fn like(tensor: &Tensor, scores: &[f64]) -> Result<Tensor, Error> {
    Tensor::from_values(tensor.dtype(), tensor.shape(), scores.iter().copied())?.to(tensor.device())
}

fn check_fractions(top_p: f64, draw: f64) -> Result<(), Error> {
    require("top_p", "from 0 to 1", top_p, (0.0..=1.0).contains(&top_p))?;
    require("the draw", "at least 0 and below 1", draw, (0.0..1.0).contains(&draw))
}

fn require(name: &'static str, expected: &str, got: f64, holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::out_of_range(name, expected, got)) }
}
