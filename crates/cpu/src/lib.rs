//! The CPU engine: batched Fourier transforms with one signal in each SIMD lane.
//!
//! A request becomes a `plan::Job`, the planner turns that into a tree of plain data, and `run`
//! gives the tree its tables and kernels. `docs/cpu-internals.md` tells how it works.
//!
//! This crate is internal to dftops. Only what the `dftops` crate re-exports is stable.

mod cache;
mod cpu;
mod engine;
mod error;
mod line;
mod pages;
mod plan;
#[cfg(not(target_family = "wasm"))]
mod pool;
mod prefetch;
mod process;
mod product;
mod request;
mod run;
mod scratch;
mod simd;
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
pub use simd::Simd;
pub use threads::Threads;
pub use view::{Number, View, ViewMut};
