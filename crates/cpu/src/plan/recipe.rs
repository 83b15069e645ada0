//! How a length is factored into codelets.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use super::Machine;
use crate::line::codelets::{PARTING_RADICES, PRIMES, RADICES, REAL_LENGTHS};

/// A way to do a transform of one length.
#[derive(Debug, PartialEq)]
pub enum Recipe {
    Codelet(usize),
    /// A codelet that takes no twiddles.
    Prime(usize),
    /// The whole of a real transform, in either direction.
    RealCodelet(usize),
    /// `outer` is a codelet or a prime.
    Split {
        inner: Rc<Recipe>,
        outer: Rc<Recipe>,
    },
    Rader {
        prime: usize,
        convolution: Rc<Recipe>,
    },
}

impl Recipe {
    pub fn len(&self) -> usize {
        match self {
            Self::Codelet(len)
            | Self::Prime(len)
            | Self::RealCodelet(len)
            | Self::Rader { prime: len, .. } => *len,
            Self::Split { inner, outer } => inner.len() * outer.len(),
        }
    }

    /// Whether its first codelet can read interleaved complex numbers.
    pub fn can_part(&self) -> bool {
        match self {
            Self::Codelet(radix) => PARTING_RADICES.contains(radix),
            Self::Split { inner, .. } => inner.can_part(),
            _ => false,
        }
    }

    /// The room for one inner transform of a split. Being odd, it spreads a column over the cache.
    pub fn pitch(inner_len: usize) -> usize {
        inner_len | 1
    }

    /// The elements of a tile in which it can work in place.
    pub fn tile_len(&self) -> usize {
        match self {
            Self::Split { inner, outer } => outer.len() * Self::pitch(inner.len()),
            _ => self.len(),
        }
    }

    /// Where each sample lies in such a tile.
    pub fn sample_slots(&self) -> Vec<usize> {
        let (radix, rest) = self.factors();
        (0..self.len()).map(|j| j % radix * Self::pitch(rest) + j / radix).collect()
    }

    /// Where each bin lies in such a tile.
    pub fn bin_slots(&self) -> Vec<usize> {
        let (_, rest) = self.factors();
        (0..self.len()).map(|k| k / rest * Self::pitch(rest) + k % rest).collect()
    }

    fn factors(&self) -> (usize, usize) {
        match self {
            Self::Split { inner, outer } => (outer.len(), inner.len()),
            _ => (1, self.len()),
        }
    }

    /// The elements of scratch memory that it needs beside such a tile.
    pub fn spare_len(&self) -> usize {
        match self {
            Self::Codelet(_) | Self::Prime(_) | Self::RealCodelet(_) => 0,
            Self::Split { inner, outer } => inner.work_len().max(outer.work_len()),
            Self::Rader { convolution, .. } => convolution.len() + convolution.work_len(),
        }
    }

    /// The elements of scratch memory that it needs beside a line in the natural order.
    pub fn work_len(&self) -> usize {
        self.spare_len() + if matches!(self, Self::Split { .. }) { self.tile_len() } else { 0 }
    }

    /// The elements that pass through a codelet, each counted every time.
    pub fn visits(&self) -> usize {
        match self {
            Self::Codelet(len) | Self::Prime(len) => *len,
            Self::RealCodelet(len) => len / 2 + 1,
            Self::Split { inner, outer } => {
                outer.len() * inner.visits() + inner.len() * outer.visits()
            }
            Self::Rader { convolution, .. } => 2 * convolution.visits(),
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Codelet(len) | Self::Prime(len) | Self::RealCodelet(len) => write!(f, "{len}"),
            Self::Split { inner, outer } => write!(f, "{inner}*{outer}"),
            Self::Rader { prime, convolution } => write!(f, "{prime}(Rader {convolution})"),
        }
    }
}

/// The best recipe for each length that was asked for.
pub struct Book {
    machine: Machine,
    known: HashMap<usize, Rc<Recipe>>,
}

impl Book {
    pub fn new(machine: Machine) -> Self {
        Self { machine, known: HashMap::new() }
    }

    /// A real codelet, or else the complex transform within: of half the length, if that is even.
    pub fn best_real(&mut self, len: usize) -> Rc<Recipe> {
        match len {
            _ if REAL_LENGTHS.iter().any(|&(known, _)| known == len) => {
                Rc::new(Recipe::RealCodelet(len))
            }
            _ if len.is_multiple_of(2) => self.best(len / 2),
            _ => self.best(len),
        }
    }

    pub fn best(&mut self, len: usize) -> Rc<Recipe> {
        if let Some(known) = self.known.get(&len) {
            return known.clone();
        }
        let mut candidates = Vec::new();
        match rough_factors(len)[..] {
            [] if len == 1 => candidates.push(Recipe::Codelet(1)),
            [_] if has_codelet(len) => candidates.push(Recipe::Prime(len)),
            [prime] if prime == len => {
                let exact = Some(prime - 1)
                    .filter(|&len| rough_factors(len).iter().all(|&factor| has_codelet(factor)));
                for len in exact.into_iter().chain(smooth_lengths_from(2 * prime - 3)) {
                    candidates.push(Recipe::Rader { prime, convolution: self.best(len) });
                }
            }
            [prime, ..] if rough_factors(len).iter().product::<usize>() == len => {
                candidates
                    .push(Recipe::Split { inner: self.best(len / prime), outer: self.best(prime) });
            }
            _ => {
                for &(radix, _) in RADICES.iter().filter(|(radix, _)| len.is_multiple_of(*radix)) {
                    let outer = Recipe::Codelet(radix);
                    candidates.push(match len / radix {
                        1 => outer,
                        rest => Recipe::Split { inner: self.best(rest), outer: Rc::new(outer) },
                    });
                }
            }
        }
        let best = candidates
            .into_iter()
            .map(|recipe| (self.machine.line(&recipe), recipe))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        self.known.entry(len).or_insert(Rc::new(best.expect("every length has a recipe").1)).clone()
    }
}

/// The largest prime that has a codelet with twiddles.
const LARGEST_SMOOTH_PRIME: usize = 13;

fn has_codelet(rough_prime: usize) -> bool {
    PRIMES.iter().any(|&(prime, _)| prime == rough_prime)
}

pub fn is_smooth(len: usize) -> bool {
    rough_part(len) == 1
}

fn rough_part(mut len: usize) -> usize {
    for divisor in 2..=LARGEST_SMOOTH_PRIME {
        while len.is_multiple_of(divisor) {
            len /= divisor;
        }
    }
    len
}

/// The prime factors that have no such codelet, smallest first.
fn rough_factors(len: usize) -> Vec<usize> {
    let (mut rest, mut factors) = (rough_part(len), Vec::new());
    let mut divisor = LARGEST_SMOOTH_PRIME;
    while rest > 1 {
        divisor = if divisor > rest / divisor { rest } else { divisor + 2 };
        while rest.is_multiple_of(divisor) {
            factors.push(divisor);
            rest /= divisor;
        }
    }
    factors
}

/// A few lengths to pad a convolution to: small odd numbers times powers of two.
pub fn smooth_lengths_from(least: usize) -> Vec<usize> {
    let mut lengths =
        [1, 3, 5, 7, 9, 15, 25, 45].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    lengths.sort_unstable();
    lengths[..3].to_vec()
}
