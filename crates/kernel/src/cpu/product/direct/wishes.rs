//! The memory that comes next, as a list for the tiles to prefetch while they work.

use dftops_cpu::{LINE_BYTES, prefetch};

/// A wish is for this many bytes.
const WISH_BYTES: usize = 2 * LINE_BYTES;

#[derive(Default)]
pub(in crate::cpu::product) struct Wishes(Vec<usize>);

impl Wishes {
    /// Adds so many rows of `len` elements, each `pitch` after the one before. They need not exist.
    pub fn add<T>(&mut self, first: *const T, [mut rows, mut len]: [usize; 2], pitch: isize) {
        if pitch == len as isize {
            (rows, len) = (1, rows * len);
        }
        let (first, pitch_bytes) = (first.addr(), pitch.wrapping_mul(size_of::<T>() as isize));
        let each = (first % LINE_BYTES + len * size_of::<T>()).div_ceil(WISH_BYTES);
        if rows == 1 {
            return self.0.extend((0..each).map(|at| first.wrapping_add(at * WISH_BYTES)));
        }
        let (mut row, mut at) = (first, 0);
        self.0.extend((0..rows * each).map(|_| {
            let wish = row.wrapping_add(at * WISH_BYTES);
            at += 1;
            if at == each {
                (row, at) = (row.wrapping_add_signed(pitch_bytes), 0);
            }
            wish
        }));
    }

    /// Spreads them over work that has at most so many chances to grant one, and then forgets them.
    #[inline(always)]
    pub(super) fn granted_during(&mut self, chances: usize, work: impl FnOnce(Granting)) {
        let period = chances.checked_div(self.0.len()).unwrap_or(usize::MAX).max(1);
        // The spare chances ask for memory that is at hand.
        self.0.resize(chances / period + 1, std::ptr::from_ref(self).addr());
        work(Granting { next: self.0.as_ptr(), period, wait: period });
        self.0.clear();
    }
}

/// A burst of prefetches would stall as loads do, so only one chance in each period is taken.
#[derive(Clone, Copy)]
pub(super) struct Granting {
    next: *const usize,
    period: usize,
    wait: usize,
}

impl Granting {
    /// # Safety
    /// The work has not used up the chances that it stated.
    #[inline(always)]
    pub unsafe fn chance(&mut self) {
        self.wait -= 1;
        if self.wait == 0 {
            // SAFETY: there is a wish for each period.
            let address = unsafe { *self.next };
            prefetch(address);
            prefetch(address.wrapping_add(LINE_BYTES));
            (self.next, self.wait) = (self.next.wrapping_add(1), self.period);
        }
    }
}
