//! The CPU engine: batched Fourier transforms with one signal, or one line of a signal, in each SIMD lane.
//!
//! The planner turns a call's stages into a tree of plain data, and `run`
//! gives the tree its tables and kernels. `docs/cpu-internals.md` tells how it works.
//!
//! This crate is internal to dftops. Only what the `dftops` crate re-exports is stable.

mod caches;
mod cpu;
mod engine;
mod error;
mod line;
mod pages;
mod plan;
mod plans;
#[cfg(not(target_family = "wasm"))]
mod pool;
mod prefetch;
mod prepare;
mod process;
mod rivals;
mod run;
mod scratch;
#[doc(hidden)]
#[allow(clippy::should_implement_trait, reason = "only the crate of kernels uses it")]
pub mod simd;
mod spectrum;
#[cfg(test)]
mod tests;
mod threads;
mod view;

pub use cpu::Cpu;
pub use engine::Engine;
pub use error::Error;
pub use pages::ask_for_huge_pages;
pub use plan::Pass;
#[doc(hidden)]
pub use prefetch::{LINE_BYTES, prefetch, steps_ahead};
pub use rivals::Rival;
#[doc(hidden)]
pub use scratch::Scratch;
pub use simd::Simd;
pub use threads::Threads;
pub use view::{Number, View, ViewMut};
