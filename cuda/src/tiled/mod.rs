//! Our own kernels. A block loads a tile into shared memory, transforms all the axes that it
//! holds, and stores it, so a pass over memory serves several axes and all that is folded into them.
//!
//! Planning narrows from the [`chain`] of passes, to the [`tile`] of each, its [`steps`], and its
//! layout in the [`banks`]. Then [`source`] writes the result as template arguments for
//! `kernels/steps.cuh`.

mod banks;
mod chain;
mod chunks;
mod cost;
mod pass;
mod proof;
mod radices;
mod runner;
mod source;
mod steps;
mod tables;
mod tile;
mod tuning;
mod walk;

pub(crate) use chain::{Chain, MAX_SAMPLES};
pub(crate) use proof::is_proven;
pub(crate) use radices::MAX_PRIME;
pub(crate) use runner::Runner;
pub use tuning::Tuning;

/// The size of a value in shared memory, in the tables, and between passes.
const COMPLEX_BYTES: usize = 8;
