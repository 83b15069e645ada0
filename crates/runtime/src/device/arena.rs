//! The pages of the CPU's large tensors.
//!
//! Idle pages are split and joined as sizes change from step to step. So a run touches little more
//! memory than its tensors need, and the next run takes no page fault.

use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use dftops_cpu::ask_for_huge_pages;

/// A smaller tensor would waste much of its last page.
pub(super) const MIN_ARENA_BYTES: usize = 32 << 10;
/// Addresses are reserved this many at a time, or for several tensors if those are larger.
const MIN_RESERVE_BYTES: usize = 256 << 20;
const RESERVED_TENSORS: usize = 4;

/// All its ranges are the addresses of whole pages that it has mapped.
#[derive(Default)]
pub(super) struct Arena {
    /// In order. No two are neighbours.
    idle: Vec<Range<usize>>,
    /// These were never touched, so they take no memory.
    reserve: Range<usize>,
}

impl Arena {
    pub fn whole_pages(size_bytes: usize) -> Option<usize> {
        // SAFETY: it only reads a setting.
        size_bytes.checked_next_multiple_of(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle.iter().map(Range::len).sum()
    }

    /// Shorter idle ranges go first. The one beside the reserve goes last, since only it can grow.
    fn worth(&self, at: usize) -> (bool, usize) {
        (self.idle[at].end == self.reserve.start, self.idle[at].len())
    }

    /// Takes whole pages from the shortest idle range that has them, or else from the reserve.
    pub fn take(&mut self, size_bytes: usize) -> Option<*mut u8> {
        let fitting = (0..self.idle.len()).filter(|&at| self.idle[at].len() >= size_bytes);
        if let Some(at) = fitting.min_by_key(|&at| self.worth(at)) {
            let start = self.idle[at].start;
            self.idle[at].start += size_bytes;
            self.idle.retain(|range| !range.is_empty());
            return Some(with_exposed_provenance_mut(start));
        }
        let growing = self.idle.iter().position(|range| range.end == self.reserve.start);
        let mut start = growing.map_or(self.reserve.start, |at| self.idle[at].start);
        if self.reserve.end - start < size_bytes {
            unmap(std::mem::take(&mut self.reserve));
            let ample_bytes = size_bytes.saturating_mul(RESERVED_TENSORS).max(MIN_RESERVE_BYTES);
            self.reserve = map(ample_bytes).or_else(|| map(size_bytes))?;
            start = self.reserve.start;
        } else if let Some(at) = growing {
            self.idle.remove(at);
        }
        self.reserve.start = start + size_bytes;
        let address = with_exposed_provenance_mut(start);
        ask_for_huge_pages(address, size_bytes);
        Some(address)
    }

    /// The pages came from [`Self::take`], and nothing uses them any more.
    pub fn give_back(&mut self, address: *mut u8, size_bytes: usize) {
        let at = self.idle.partition_point(|range| range.start < address.addr());
        self.idle.insert(at, address.addr()..address.addr() + size_bytes);
        self.idle.dedup_by(|later, earlier| {
            let are_neighbours = earlier.end == later.start;
            if are_neighbours {
                earlier.end = later.end;
            }
            are_neighbours
        });
    }

    /// Unmaps idle ranges until no more than this is idle.
    pub fn shrink_to(&mut self, idle_bytes: usize) {
        let mut excess_bytes = self.idle_bytes().saturating_sub(idle_bytes);
        while excess_bytes > 0 {
            let at =
                (0..self.idle.len()).min_by_key(|&at| self.worth(at)).expect("some pages are idle");
            excess_bytes = excess_bytes.saturating_sub(self.idle[at].len());
            unmap(self.idle.remove(at));
        }
    }
}

fn map(size_bytes: usize) -> Option<Range<usize>> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: the system chooses addresses that nothing else has.
    let address = unsafe { libc::mmap(null_mut(), size_bytes, access, kind, -1, 0) };
    (address != libc::MAP_FAILED).then(|| address.expose_provenance()..address.addr() + size_bytes)
}

fn unmap(range: Range<usize>) {
    if !range.is_empty() {
        // SAFETY: the arena mapped these pages, and no tensor has them.
        unsafe { libc::munmap(with_exposed_provenance_mut(range.start), range.len()) };
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const UNIT_BYTES: usize = 64 << 10;

    #[test]
    fn idle_pages_are_joined_and_split() {
        let mut arena = Arena::default();
        let [first, second, _] = [2, 3, 1].map(|units| arena.take(units * UNIT_BYTES).unwrap());
        arena.give_back(second, 3 * UNIT_BYTES);
        arena.give_back(first, 2 * UNIT_BYTES);
        assert_eq!(arena.take(4 * UNIT_BYTES), Some(first));
        assert_eq!(arena.idle_bytes(), UNIT_BYTES);
    }

    #[test]
    fn no_page_is_lent_twice_or_unmapped_while_it_is_lent() {
        let (mut arena, mut random) = (Arena::default(), Xoshiro256PlusPlus::seed_from_u64(0));
        let mut lent = Vec::new();
        for mark in 0..3000_usize {
            let units = random.random_range(1..if mark % 500 == 0 { 5000 } else { 9 });
            let address = arena.take(units * UNIT_BYTES).unwrap();
            let marks = move || (0..units).map(move |at| address.wrapping_add(at * UNIT_BYTES));
            // SAFETY: the pages were just taken.
            marks().for_each(|place| unsafe { place.cast::<usize>().write(mark) });
            lent.push((address, units, marks, mark));
            while lent.len() > random.random_range(0..40) {
                let (address, units, marks, mark) =
                    lent.swap_remove(random.random_range(0..lent.len()));
                // SAFETY: the pages are still lent.
                assert!(marks().all(|place| unsafe { place.cast::<usize>().read() } == mark));
                arena.give_back(address, units * UNIT_BYTES);
            }
            arena.shrink_to(random.random_range(0..200) * UNIT_BYTES);
        }
    }
}
