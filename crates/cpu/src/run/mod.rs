//! Plans made ready to run: with their tables, and their kernels for one vector type.

mod chain;
mod deal;
mod fold;
mod frames;
mod in_turn;
mod load;
mod partial;
mod pointwise;
mod real_bins;
mod row;
mod short_time;
mod store;
mod sweep;
mod table;
mod traffic;
mod transfer;
mod untangle;

use crate::Error;
use crate::plan::{Offsets, Plan};
use crate::simd::Vector;
use crate::threads::Context;
pub use traffic::Traffic;

/// Where the first element of each of a job's tensors is.
#[derive(Clone, Copy)]
pub struct Places {
    pub source: *const u8,
    pub target: *mut u8,
    pub weights: *const u8,
}

// SAFETY: threads only read the source and the weights, and each writes its own part of the target.
unsafe impl Sync for Places {}

impl Places {
    #[inline(always)]
    pub fn offset(self, by: Offsets) -> Self {
        Self {
            source: self.source.wrapping_offset(by.source),
            target: self.target.wrapping_offset(by.target),
            weights: self.weights.wrapping_offset(by.weights),
        }
    }
}

pub trait Executable: Send + Sync {
    /// # Safety
    /// The tensors at `places` are those of the planned job, aligned to their numbers. No element
    /// of the target shares memory with another, or with anything else in use.
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error>;

    /// The progress that one run reports to the prefetcher.
    fn visits(&self) -> usize;
}

/// A [`build`], for the executables that need nothing else of the vector type.
type Builder = fn(&Plan, Traffic) -> Result<Box<dyn Executable>, Error>;

/// The processor has the instruction set of `V`, and `plan` was made for its lanes and precision.
pub fn build<V: Vector>(plan: &Plan, traffic: Traffic) -> Result<Box<dyn Executable>, Error> {
    Ok(match plan {
        Plan::Sweep(plan) => Box::new(sweep::Sweep::<V>::new(plan, traffic)?),
        Plan::Chain(plan) => Box::new(chain::Chain::new(plan, traffic, build::<V>)?),
        Plan::Fold(plan) => Box::new(fold::Fold::<V>::new(plan, traffic)?),
        Plan::Deal(plan) => Box::new(deal::Deal::<V>::new(plan)?),
        Plan::Partial(plan) => Box::new(partial::Partial::<V>::new(plan, traffic)),
        Plan::Untangle(plan) => Box::new(untangle::Untangle::<V>::new(*plan)),
        Plan::RealBins(plan) => Box::new(real_bins::RealBins::new(plan)),
        Plan::ShortTime(plan) => Box::new(short_time::ShortTime::<V::Real>::new::<V>(plan)?),
        Plan::Pointwise(plan) => Box::new(pointwise::Pointwise::new::<V>(plan)),
        Plan::InTurn(plan) => Box::new(in_turn::InTurn::<V::Real>::new(plan, build::<V>)?),
        Plan::Zeros(copy) => Box::new(Zeros(build::<V>(copy, Traffic::NONE)?)),
        Plan::Parts(parts) => Box::new(Parts::new(parts, traffic, build::<V>)?),
    })
}

struct Parts(Vec<(Offsets, Box<dyn Executable>)>);

impl Parts {
    fn new(parts: &[(Offsets, Plan)], traffic: Traffic, build: Builder) -> Result<Self, Error> {
        let parts = parts.iter().map(|(at, part)| Ok((*at, build(part, traffic)?)));
        Ok(Self(parts.collect::<Result<_, Error>>()?))
    }
}

impl Executable for Parts {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        // SAFETY: each part was planned for the piece of the tensors at its offset.
        self.0.iter().try_for_each(|(at, part)| unsafe { part.run(places.offset(*at), context) })
    }

    fn visits(&self) -> usize {
        self.0.iter().map(|(_, part)| part.visits()).sum()
    }
}

struct Zeros(Box<dyn Executable>);

impl Executable for Zeros {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let source = std::ptr::from_ref(&0_f64).cast();
        // SAFETY: the copy was planned to read a single real number, and these bits are zero in all.
        unsafe { self.0.run(Places { source, ..places }, context) }
    }

    fn visits(&self) -> usize {
        0
    }
}
