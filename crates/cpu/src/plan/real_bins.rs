//! Makes the real bins of a real signal's spectrum exactly real, where twiddles left noise.
//!
//! A sweep does so in its tile. No link of a chain has whole signals, so a step follows the chain.

use dftops_core::DType;

use super::job::merged;
use super::{Job, Loop, Offsets, Plan, Planner};

/// Writes `zero` at each of the target's offsets that `loops` reach.
#[derive(Clone, Debug)]
pub struct RealBins {
    pub loops: Vec<Loop>,
    pub dtype: DType,
    pub zero: f64,
}

impl Planner {
    /// The plan of a whole transform.
    pub fn transform(&mut self, job: &Job) -> Plan {
        match (self.plan(job), after_chain(job)) {
            (plan @ Plan::Sweep(_), _) | (plan, None) => plan,
            (plan, Some(real_bins)) => Plan::Parts(vec![(Offsets::default(), plan), real_bins]),
        }
    }
}

fn after_chain(job: &Job) -> Option<(Offsets, Plan)> {
    let (zero, dtype) = (job.real_bin_zero?, job.target.element.dtype());
    let in_target = |target| Offsets { target, ..Offsets::default() };
    let mut first = in_target(dtype.size_bytes() as isize);
    let batch = job.batch.iter().map(|each| Loop::new(each.len, in_target(each.step.target)));
    let mut loops: Vec<_> = batch.collect();
    for axis in &job.axes {
        let step = in_target(axis.target.stride_bytes);
        let mut indices = axis.target.kept.own_images(axis.signal_len).map(|(_, index)| index);
        let low = indices.next()?;
        first = first + step * low;
        loops.extend(indices.map(|high| Loop::new(2, step * (high - low))));
    }
    Some((first, Plan::RealBins(RealBins { loops: merged(loops), dtype, zero })))
}
