//! Choosing a language model's next token, as TVM does.
//!
//! Scores are float32, with the vocabulary as their last axis. They may be on any device: the work
//! is done on the CPU, and a tensor that results goes back. Only softmax takes more than one row.

mod packed;

pub(crate) use packed::builtins;

use crate::{Error, Tensor, ops};

/// Below this temperature, sampling takes the likeliest token.
const GREEDY_TEMPERATURE: f64 = 1e-6_f32 as f64;

/// The softmax of `logits / temperature`, along the last axis.
pub fn softmax(logits: &Tensor, temperature: f64) -> Result<Tensor, Error> {
    require("the temperature", "above 0", temperature, temperature > 0.0)?;
    let mut scores = numbers(logits)?;
    for row in scores.chunks_mut(vocabulary_len(logits).max(1)) {
        let peak = f64::from(row.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let weight = |logit: f32| ((f64::from(logit) - peak) / temperature).exp();
        let total: f64 = row.iter().map(|&logit| weight(logit)).sum();
        row.iter_mut().for_each(|score| *score = (weight(*score) / total) as f32);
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
    require("the temperature", "0 or more", temperature, temperature >= 0.0)?;
    check_fractions(top_p, draw)?;
    let mut ranked = ranked(logits)?;
    let (peak, likeliest) = ranked[0];
    require("the largest logit", "finite", peak.into(), peak.is_finite())?;
    if temperature < GREEDY_TEMPERATURE {
        return Ok(likeliest);
    }
    let scale = temperature.recip() as f32;
    ranked.iter_mut().for_each(|(score, _)| *score = ((*score - peak) * scale).exp());
    let total: f32 = ranked.iter().map(|(weight, _)| weight).sum();
    ranked.iter_mut().for_each(|(weight, _)| *weight /= total);
    Ok(draw_from_nucleus(&ranked, top_p, draw))
}

/// As [`top_p_from_logits`]. As in TVM, any draw below `p / top_p` gives the likeliest token, of
/// probability `p`, which favours it a little.
pub fn top_p_from_probabilities(
    probabilities: &Tensor,
    top_p: f64,
    draw: f64,
) -> Result<usize, Error> {
    check_fractions(top_p, draw)?;
    let ranked = ranked(probabilities)?;
    let ((most, likeliest), (least, _)) = (ranked[0], ranked[ranked.len() - 1]);
    require("each probability", "0 or more", least.into(), least >= 0.0)?;
    require("the largest probability", "above 0", most.into(), most > 0.0)?;
    if draw < f64::from(most) / top_p {
        return Ok(likeliest);
    }
    Ok(draw_from_nucleus(&ranked, top_p, draw))
}

/// For each entry of `tokens`, divides its logit by `penalty` if that is positive, and else
/// multiplies it.
pub fn repetition_penalty(
    logits: &Tensor,
    tokens: &[usize],
    penalty: f64,
) -> Result<Tensor, Error> {
    require("the penalty", "above 0", penalty, penalty > 0.0)?;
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

/// The sums are in `f32` and in TVM's order, so that one draw gives both the same token even far
/// out in the tail, where a token's share is smaller than their rounding.
fn draw_from_nucleus(ranked: &[(f32, usize)], top_p: f64, draw: f64) -> usize {
    let (mut sums, mut total) = (Vec::new(), 0.0);
    for (probability, _) in ranked {
        total += probability;
        sums.push(total);
        if f64::from(total) >= top_p {
            break;
        }
    }
    ranked[sums.iter().position(|sum| draw < f64::from(sum / total)).unwrap_or(0)].1
}

/// Each score with its token, from the highest. Of equal ones, the lower token is first.
fn ranked(scores: &Tensor) -> Result<Vec<(f32, usize)>, Error> {
    let mut ranked: Vec<_> = one_row(scores)?.into_iter().zip(0..).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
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
        *score = penalise(entry, (*score).into()) as f32;
    }
    like(logits, &scores)
}

fn vocabulary_len(scores: &Tensor) -> usize {
    scores.shape().last().copied().unwrap_or(1)
}

fn one_row(scores: &Tensor) -> Result<Vec<f32>, Error> {
    if scores.is_empty() || scores.len() != vocabulary_len(scores) {
        return Err(Error::out_of_range("the scores' shape", "one row, not empty", scores.shape()));
    }
    numbers(scores)
}

fn numbers(scores: &Tensor) -> Result<Vec<f32>, Error> {
    let scores = scores.to_vec::<f32>()?;
    require("each score", "a number", f64::NAN, !scores.iter().any(|score| score.is_nan()))?;
    Ok(scores)
}

fn like(tensor: &Tensor, scores: &[f32]) -> Result<Tensor, Error> {
    Tensor::from_slice(scores, tensor.shape())?.to(tensor.device())
}

fn check_fractions(top_p: f64, draw: f64) -> Result<(), Error> {
    require("top_p", "from 0 to 1", top_p, (0.0..=1.0).contains(&top_p))?;
    require("the draw", "at least 0 and below 1", draw, (0.0..1.0).contains(&draw))
}

fn require(name: &'static str, expected: &str, got: f64, holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::out_of_range(name, expected, got)) }
}
