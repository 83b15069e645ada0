//! Expected times in cycles, which only have to rank plans.
//!
//! The sizes come from the machine. The rates come from instruction counts, and were fitted to the
//! times of rival plans on Intel Ice Lake, with AVX2 and AVX-512. `benches/planner.rs` checks them.

use dftops_core::DType;

use super::{Access, Recipe};
use crate::caches::{Caches, is_last_level_fast};
use crate::line::codelets::{PRIMES, RADICES, REAL_LENGTHS};
use crate::prefetch::LINE_BYTES;
use crate::simd::{Real, Vector};

/// Of a call through a pointer to a short loop.
pub const CALL: f64 = 15.0;

/// All that the planner knows of the processor.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub precision: DType,
    pub lanes: usize,
    pub registers: usize,
    pub caches: Caches,
    pub is_last_level_fast: bool,
}

impl Machine {
    pub fn of<V: Vector>() -> Self {
        // NEON has 32 registers, and so has AVX-512, which alone fills a cache line.
        let has_many = cfg!(target_arch = "aarch64") || size_of::<V>() == LINE_BYTES;
        Self {
            precision: V::Real::DTYPE,
            lanes: V::LANES,
            registers: if has_many { 32 } else { 16 },
            caches: Caches::of_machine(),
            is_last_level_fast: is_last_level_fast(),
        }
    }

    pub fn vector_bytes(&self) -> usize {
        self.lanes * self.precision.size_bytes()
    }

    /// The extra cycles for each vector that is read and written in a working set of `bytes`.
    pub fn cache_misses(&self, bytes: usize) -> f64 {
        let [first, second, _] = self.caches.0;
        let levels = [(first, 1.9), (second, 4.0), (self.caches.max_cached_bytes(), 4.0)];
        let line: f64 = levels.iter().map(|&(size, cycles)| missed(bytes, size) * cycles).sum();
        line * self.vector_bytes() as f64 / LINE_BYTES as f64
    }

    /// The cycles that a vector waits for main memory in a working set of `bytes`, if nothing
    /// prefetches it.
    pub fn waiting(&self, bytes: usize) -> f64 {
        let lines = self.vector_bytes() as f64 / LINE_BYTES as f64;
        8.0 * lines * missed(bytes, self.caches.max_cached_bytes())
    }

    /// Of one line in the first-level cache.
    pub fn line(&self, recipe: &Recipe) -> f64 {
        let len = recipe.len() as f64;
        match recipe {
            Recipe::Codelet(radix) => self.codelet(instructions(RADICES, *radix), 2 * radix),
            // Most of its operands come from memory.
            Recipe::Prime(prime) => 1.5 * self.codelet(instructions(PRIMES, *prime), 2 * prime),
            Recipe::RealCodelet(len) => self.codelet(instructions(REAL_LENGTHS, *len), *len),
            Recipe::Split { inner, outer } => {
                let across = match **outer {
                    Recipe::Codelet(radix) => {
                        self.codelet(instructions(RADICES, radix) + 4 * (radix - 1), 2 * radix)
                    }
                    _ => self.line(outer) + 2.0 * outer.len() as f64 + CALL,
                };
                outer.len() as f64 * self.line(inner) + inner.len() as f64 * across + 3.0 * CALL
            }
            Recipe::Rader { convolution, .. } => {
                2.0 * self.line(convolution)
                    + 4.8 * convolution.len() as f64
                    + 6.4 * len
                    + 3.0 * CALL
            }
        }
    }

    /// Of a codelet that holds so many `vectors`. Those that the registers lack are stored twice.
    fn codelet(&self, instructions: usize, vectors: usize) -> f64 {
        let spills = (vectors + 4).saturating_sub(self.registers) as f64;
        0.42 * instructions as f64 + 0.8 * vectors as f64 + 0.8 * spills + 4.0
    }

    /// Of one vector of a square that is transposed on its way.
    pub fn transposed(&self) -> f64 {
        1.0 + 0.27 * self.lanes as f64
    }

    /// Of moving `scalars` numbers of each of `live` signals, which follow one another in memory as
    /// `access` says.
    pub fn transfer(&self, access: Access, scalars: usize, live: usize) -> f64 {
        4.0 + match access {
            Access::Broadcast => scalars as f64,
            Access::Lanes => 3.2 * scalars as f64,
            Access::Rows => 1.1 * self.transposed() * scalars.next_multiple_of(self.lanes) as f64,
            Access::Scattered => 1.5 * (scalars * (live + 1)) as f64,
        }
    }

    /// Of [`super::Untangle`].
    pub fn untangle_long(&self, signal_len: usize) -> f64 {
        let misses = self.cache_misses(signal_len.saturating_mul(3 * self.precision.size_bytes()));
        (signal_len / self.lanes) as f64 * (3.2 + misses)
    }
}

/// The share of a working set that a cache misses. Other data is there too, so misses begin before
/// it is full.
fn missed(bytes: usize, cache_bytes: usize) -> f64 {
    ((bytes as f64 / cache_bytes as f64 - 0.31) * 1.6).clamp(0.0, 1.0)
}

fn instructions(codelets: &[(usize, usize)], len: usize) -> usize {
    codelets.iter().find(|(known, _)| *known == len).map_or(0, |&(_, count)| count)
}

/// Of the steps around the complex transform of one real line.
pub fn untangle(signal_len: usize) -> f64 {
    signal_len as f64 * if signal_len.is_multiple_of(2) { 1.7 } else { 2.5 }
}
