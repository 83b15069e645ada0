//! How work is shared among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use dftops_cpu::Threads;

use super::portion;

/// Less work than this, counted in elements and steps, does not repay a thread. That is usually awake
/// from the step before. On an Ice Lake, 8 times this slows the MobileNets of `scripts/bench-models`
/// by a tenth.
const MIN_TASK_WORK: usize = 1 << 15;
/// A multiply-add takes about this much less time than an elementwise step.
const SPEEDUP: usize = 8;
/// Storing a sum takes about as long as this many of its terms.
const STORE_TERMS: usize = 32;
/// More pieces than threads even out a thread that starts late or runs slowly.
const PIECES_PER_THREAD: usize = 4;
/// A smaller piece of elementwise work does not repay setting up its interpreter.
const MIN_PIECE_WORK: usize = 1 << 18;

pub(super) type Task<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// Calls `task` with ranges that together cover `pieces`, which take `work` in all.
pub(super) fn share(threads: Option<&dyn Threads>, pieces: usize, work: usize, task: Task) {
    let team = Team::for_work(threads.filter(|_| pieces > 1), work);
    if team.size == 1 {
        return task(0..pieces);
    }
    let each = (work / team.size / MIN_PIECE_WORK).clamp(1, PIECES_PER_THREAD);
    let count = pieces.min(each * team.size);
    team.share(count, &|numbers| numbers.for_each(|number| task(portion(pieces, number, count))));
}

/// The threads that some work is worth.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    threads: Option<&'a dyn Threads>,
    pub size: usize,
}

impl<'a> Team<'a> {
    /// For so many elementwise steps, counted over all the elements.
    fn for_work(threads: Option<&'a dyn Threads>, work: usize) -> Self {
        let worthwhile = work / MIN_TASK_WORK;
        let threads = threads.filter(|_| worthwhile > 1);
        Self { threads, size: threads.map_or(1, |threads| threads.count().min(worthwhile)) }
    }

    /// For a product with so many sums, each of `depth` terms.
    pub fn new(threads: Option<&'a dyn Threads>, sums: usize, depth: usize) -> Self {
        Self::for_work(threads, sums.saturating_mul(depth + STORE_TERMS) / SPEEDUP)
    }

    /// Into how many parts, up to `most`, each of `pieces` is cut to keep all threads busy.
    pub fn cuts(&self, pieces: usize, most: usize) -> usize {
        if self.size == 1 {
            return 1;
        }
        let wanted = (PIECES_PER_THREAD * self.size).div_ceil(pieces).min(most).max(1);
        (1..=wanted).rev().find(|cuts| (cuts * pieces).is_multiple_of(self.size)).unwrap_or(wanted)
    }

    /// Gives each thread the numbers of its pieces. It starts on a range of its own, which is likely
    /// to be what it wrote in the step before, and then helps with the others.
    pub fn share(&self, pieces: usize, work: &(dyn Fn(&mut dyn Iterator<Item = usize>) + Sync)) {
        let size = self.size.min(pieces);
        let Some(threads) = self.threads.filter(|_| size > 1) else {
            return work(&mut (0..pieces));
        };
        let taken: Vec<_> = (0..size).map(|_| AtomicUsize::new(0)).collect();
        threads.for_each(size, &|own| {
            let mut numbers = (own..size).chain(0..own).flat_map(|owner| {
                let (range, taken) = (portion(pieces, owner, size), &taken[owner]);
                std::iter::from_fn(move || range.clone().nth(taken.fetch_add(1, Ordering::Relaxed)))
            });
            work(&mut numbers);
        });
    }
}
