//! The ratios of one run, and the targets that `docs/performance.md` sets for them on an H100.

use dftops_cuda::Strategy;
use dftops_cuda::bench::{Results, Times};

use crate::workload::{Storage, Workload};

/// Each is a peer's time over that of the fastest strategy, which is the one that a host would use.
pub struct Ratios {
    pub to_cufft: Option<f64>,
    pub to_bare: Option<f64>,
    pub of_copy: f64,
    has_one_pass: bool,
}

impl Ratios {
    /// `None` if no strategy ran.
    pub fn of(results: &Results) -> Option<Self> {
        let best = results.choices.iter().map(|(_, times)| times.median()).min()?;
        let ratio = |peer: &Times| peer.median().div_duration_f64(best);
        Some(Self {
            to_cufft: results.of(Strategy::Cufft).map(ratio),
            to_bare: results.bare_cufft.as_ref().map(ratio),
            of_copy: ratio(&results.copy),
            has_one_pass: results.of(Strategy::OnePass).is_some(),
        })
    }

    /// `None` without cuFFT to compare with.
    pub fn missed_targets(&self, workload: &Workload) -> Option<Vec<String>> {
        let rank = workload.shape.len() as isize;
        let axes: Vec<_> =
            workload.axes().iter().map(|axis| axis.rem_euclid(rank) as usize).collect();
        let is_channels_last = !axes.contains(&(workload.shape.len() - 1));
        let is_awkward_half = workload.dtype == Storage::F16
            && axes.iter().any(|&axis| !workload.shape[axis].is_power_of_two());
        let is_fused = is_channels_last || workload.filter || is_awkward_half;

        let mut targets = vec![("vs cuFFT", self.to_cufft?, if is_fused { 2.5 } else { 0.95 })];
        if self.has_one_pass && axes.len() == 2 && !workload.filter {
            targets.extend([("vs bare", self.to_bare?, 1.6), ("of copy", self.of_copy, 0.7)]);
        }
        let missed = targets.into_iter().filter(|&(_, ratio, target)| ratio < target);
        let said = |(name, ratio, target)| {
            format!("{name} is {ratio:.2}, and an H100's target is {target}")
        };
        Some(missed.map(said).collect())
    }
}
