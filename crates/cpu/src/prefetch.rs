//! Fetches the memory that is needed next a little at a time, while the kernels work.
//!
//! Without it the processor would wait on memory in each load and store, and leave memory idle
//! during the arithmetic between them. Long bursts run out of miss buffers, and gain half as much.
//!
//! Kernels report their progress in *visits*. One is the time that a codelet spends on an element.

use crate::caches::Caches;

pub const LINE_BYTES: usize = 64;

/// The most patches that one block of work asks for.
const MAX_PATCHES: usize = 3;

/// Evenly spaced stretches of memory. The default has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Patch {
    pub stretch_bytes: usize,
    pub stride_bytes: usize,
    pub stretches: usize,
}

impl Patch {
    pub fn stretch(stretch_bytes: usize) -> Self {
        Self { stretch_bytes, stride_bytes: 0, stretches: 1 }
    }

    /// A block of a tensor, given the length and the stride in bytes of each axis. It is empty
    /// unless the block has this form, and starts at its first element.
    pub fn of(element_bytes: usize, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut axes: Vec<_> = axes.filter(|&(len, stride)| len > 1 && stride != 0).collect();
        axes.sort_unstable_by_key(|&(_, stride)| stride);
        let extend = |patch: Self, (len, stride): (usize, isize)| {
            let stride_bytes = usize::try_from(stride).ok()?;
            match patch.stretches {
                1 if stride_bytes <= patch.stretch_bytes.saturating_add(LINE_BYTES) => {
                    Some(Self::stretch(
                        patch.stretch_bytes.checked_add((len - 1).checked_mul(stride_bytes)?)?,
                    ))
                }
                1 => Some(Self { stride_bytes, stretches: len, ..patch }),
                count if count.checked_mul(patch.stride_bytes) == Some(stride_bytes) => {
                    Some(Self { stretches: count.checked_mul(len)?, ..patch })
                }
                _ => None,
            }
        };
        axes.into_iter().try_fold(Self::stretch(element_bytes), extend).unwrap_or_default()
    }

    /// What it takes of a cache.
    pub fn bytes(self) -> usize {
        self.stretch_bytes.max(LINE_BYTES).saturating_mul(self.stretches)
    }

    fn lines(self, start: usize) -> usize {
        let straddles = !(start | self.stride_bytes).is_multiple_of(LINE_BYTES);
        (self.stretch_bytes.div_ceil(LINE_BYTES) + usize::from(straddles)) * self.stretches
    }
}

/// Whether it pays to prefetch `blocks` blocks, each with these patches. Small tensors are likely
/// to be in the second-level cache already, and a large block would push the present one out.
pub fn pays(patches: &[Patch], blocks: usize) -> bool {
    let Caches([_, second, _]) = Caches::of_machine();
    let bytes = patches.iter().map(|patch| patch.bytes()).fold(0, usize::saturating_add);
    let limit = second / 5 * 3;
    blocks > 1 && bytes <= limit && bytes.saturating_mul(blocks) >= limit
}

/// It does nothing until it is aimed.
#[derive(Default)]
pub struct Prefetcher {
    /// The bytes for each visit.
    rate: usize,
    /// What is left of the present stretch.
    next: usize,
    end: usize,
    /// What is left of each patch, and its address. The last comes first.
    queue: [(usize, Patch); MAX_PATCHES],
    queued: usize,
}

impl Prefetcher {
    /// Spreads these patches, one after the other, over the next `visits`.
    pub fn aim(&mut self, patches: &[(*const u8, Patch)], visits: usize) {
        let mut lines = 0;
        (self.queued, self.next, self.end) = (0, 0, 0);
        for &(start, patch) in patches.iter().rev().filter(|(_, patch)| patch.stretches > 0) {
            self.queue[self.queued] = (start.addr(), patch);
            self.queued += 1;
            lines += patch.lines(start.addr());
        }
        self.rate = (lines * LINE_BYTES).div_ceil(visits.max(1));
    }

    /// For turn number `turn` of a kernel's loop, whose turns take `visits` each. Short turns report
    /// several at once, as a report costs as much as a small codelet's butterflies.
    #[inline(always)]
    pub fn advance_in_loop<V>(&mut self, turn: usize, turns: usize, visits: usize) {
        const REPORTED_BYTES: usize = 1024;

        let period = (REPORTED_BYTES / size_of::<V>()).div_ceil(visits).next_power_of_two();
        if turn.is_multiple_of(period) {
            self.advance(visits * if period == 1 { 1 } else { period.min(turns - turn) });
        }
    }

    /// It rounds up to whole lines, so each turn of a kernel's loop takes the same branches.
    #[inline(always)]
    pub fn advance(&mut self, visits: usize) {
        let (mut next, bytes) = (self.next, visits * self.rate);
        let stop = next.wrapping_add(bytes);
        if stop > self.end {
            return self.cross_stretches(bytes);
        }
        while next < stop {
            prefetch(next);
            next += LINE_BYTES;
        }
        self.next = next;
    }

    /// A call would make the kernel spill its constants.
    #[inline(always)]
    fn cross_stretches(&mut self, bytes: usize) {
        let (mut next, mut end) = (self.next, self.end);
        for _ in 0..bytes.div_ceil(LINE_BYTES) {
            if next >= end {
                let Some((start, patch)) = self.queue[..self.queued].last_mut() else {
                    (self.rate, self.next) = (0, 0);
                    return;
                };
                (next, end) =
                    (*start / LINE_BYTES * LINE_BYTES, start.wrapping_add(patch.stretch_bytes));
                *start = start.wrapping_add(patch.stride_bytes);
                patch.stretches -= 1;
                self.queued -= usize::from(patch.stretches == 0);
            }
            prefetch(next);
            next = next.wrapping_add(LINE_BYTES);
        }
        (self.next, self.end) = (next, end);
    }
}

/// In a walk whose steps are too long for the processor to follow, asks for the `bytes` that are a
/// few steps on from `here`.
#[inline(always)]
pub fn steps_ahead<T>(here: *const T, step_bytes: isize, bytes: usize) {
    const STEPS: isize = 8;

    let ahead = here.addr().wrapping_add_signed(step_bytes.wrapping_mul(STEPS));
    if step_bytes.unsigned_abs() >= 16 * LINE_BYTES {
        (0..=bytes / LINE_BYTES).for_each(|line| prefetch(ahead.wrapping_add(line * LINE_BYTES)));
    }
}

/// Asks for a line in the second-level cache.
#[inline(always)]
pub fn prefetch(address: usize) {
    let _line = std::ptr::without_provenance::<i8>(address);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which no address can make fail.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
    }
}
