//! Fetches the memory of the next block a little at a time, while this one is in the codelets.
//!
//! Without it the processor would wait on memory in each load and store, and leave memory idle
//! during the arithmetic between them. Bursts between codelets run out of miss buffers, and gain
//! half as much. Blocks with gaps, or too large for the cache, gain nothing.

pub const LINE_BYTES: usize = 64;

/// Tensors smaller than this are likely to be in the second-level cache already.
const MIN_TOTAL_BYTES: usize = 256 << 10;
/// A larger block would push the present one out of that cache.
const MAX_BLOCK_BYTES: usize = 400 << 10;

/// The size of a block of a tensor, given the length and the stride in bytes of each axis. It is
/// zero unless the block is one stretch of memory that starts at its first element.
pub fn stretch_bytes(element_bytes: usize, axes: impl Iterator<Item = (usize, isize)>) -> usize {
    let mut axes: Vec<_> = axes.filter(|&(len, stride)| len > 1 && stride != 0).collect();
    axes.sort_unstable_by_key(|&(_, stride)| stride);
    let extend = |bytes: usize, (len, stride): (usize, isize)| {
        let stride = usize::try_from(stride).ok().filter(|&stride| stride <= bytes + LINE_BYTES)?;
        Some(bytes + (len - 1) * stride)
    };
    axes.into_iter().try_fold(element_bytes, extend).unwrap_or(0)
}

/// How far to go on in a source, a target and weights, for every two elements that codelets visit.
pub struct Pace([usize; 3]);

impl Pace {
    /// Whether it pays to prefetch `blocks` blocks, each with these stretches.
    pub fn pays(stretch_bytes: [usize; 3], blocks: usize) -> bool {
        let bytes = stretch_bytes.into_iter().fold(0, usize::saturating_add);
        blocks > 1 && bytes <= MAX_BLOCK_BYTES && bytes.saturating_mul(blocks) >= MIN_TOTAL_BYTES
    }

    /// Spreads the stretches over the `visits` of one block.
    pub fn new(stretch_bytes: [usize; 3], visits: usize) -> Self {
        Self(stretch_bytes.map(|bytes| bytes.div_ceil(visits / 2 + 1).min(LINE_BYTES)))
    }
}

/// The next address and the step in each stretch. It does nothing until it is aimed.
#[derive(Default)]
pub struct Prefetcher([(usize, usize); 3]);

impl Prefetcher {
    /// Turns to the stretches that begin at `starts`.
    pub fn aim(&mut self, pace: &Pace, starts: [Option<*const u8>; 3]) {
        for ((stretch, step), start) in self.0.iter_mut().zip(pace.0).zip(starts) {
            *stretch = start.map_or((0, 0), |start| (start.addr(), step));
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, visits: usize) {
        for (address, step) in &mut self.0 {
            if *step > 0 {
                for _ in 0..visits.div_ceil(2) {
                    *address = address.wrapping_add(*step);
                    prefetch(*address);
                }
            }
        }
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
