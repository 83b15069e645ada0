//! How executables keep memory busy while they compute.

use dftops_core::Call;

use super::Places;
use crate::caches::Caches;
use crate::prefetch::{Patch, Prefetcher, pays};

/// What an executable may do about memory.
#[derive(Clone, Copy)]
pub struct Traffic {
    /// Only the outermost loop that can prefetch does so.
    pub prefetches: bool,
    /// Whether the call's tensors are far larger than the second-level cache.
    pub is_large: bool,
    /// Whether it may write whole lines of its target past the caches. An ordinary store first
    /// reads the line that it overwrites.
    pub streams: bool,
}

impl Traffic {
    pub const NONE: Self = Self { prefetches: false, is_large: false, streams: false };

    /// A result that could stay in the last-level cache is worth more there, to whoever reads it.
    pub fn of(call: &Call) -> Self {
        let [input, output] = [call.input(), call.output()].map(|layout| layout.span_bytes().len());
        let caches = Caches::of_machine();
        let streams = output > caches.max_cached_bytes();
        let is_large = input.saturating_add(output) > 2 * caches.0[1];
        // Arm's cores notice such writes by themselves.
        Self { prefetches: true, is_large, streams: streams && cfg!(target_arch = "x86_64") }
    }
}

/// Orders this thread's streaming stores before whatever it does next.
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// What is prefetched during each block of a loop.
pub struct Pace {
    /// Of a block's source, target and weights.
    patches: [Patch; 3],
    visits: usize,
    /// Whether the writing starts too soon to wait for the block's own target.
    pub writes_early: bool,
}

impl Pace {
    /// `None` unless it pays.
    pub fn new(
        traffic: Traffic,
        patches: [Patch; 3],
        blocks: usize,
        visits: usize,
    ) -> Option<Self> {
        let writes_early = patches[1].bytes() / 2 > patches[0].bytes();
        (traffic.prefetches && pays(&patches, blocks)).then_some(Self {
            patches,
            visits,
            writes_early,
        })
    }

    /// The patches are fetched in the order that they are needed.
    pub fn aim(&self, prefetcher: &mut Prefetcher, block: Places, next: Option<Places>) {
        let [source, target, weights] = self.patches;
        let written = if self.writes_early { next } else { Some(block) };
        let target = written.map(|block| (block.target.cast_const(), target)).unwrap_or_default();
        let source = next.map(|next| (next.source, source)).unwrap_or_default();
        prefetcher.aim(&[(block.weights, weights), target, source], self.visits);
    }
}
