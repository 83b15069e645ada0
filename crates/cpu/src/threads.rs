//! How work is shared out. A plan's pieces are the same for any number of threads, and so are
//! its results.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Error;
use crate::prefetch::Prefetcher;

/// Less work than this, about 40 microseconds, does not repay waking a thread.
const MIN_TASK_CYCLES: f64 = 120_000.0;
/// A thread takes no less work than this at a time, as it starts each lot with nothing prefetched.
const MIN_LOT_CYCLES: f64 = 15_000.0;

/// A host's threads.
pub trait Threads: Sync {
    /// How many can run at once.
    fn count(&self) -> usize;

    /// Calls `task` once with each number below `tasks`, and returns when all calls have.
    fn for_each(&self, tasks: usize, task: &(dyn Fn(usize) + Sync));
}

/// What an executable has from the thread that it runs on.
#[derive(Default)]
pub struct Context<'a> {
    /// `None` once the work has been shared out.
    pub threads: Option<&'a dyn Threads>,
    pub prefetcher: Prefetcher,
}

type Task<'a> = &'a (dyn Fn(Range<usize>, &mut Context) -> Result<(), Error> + Sync);

impl Context<'_> {
    /// Does `work` on ranges that together cover `pieces`.
    pub fn share(&mut self, pieces: usize, piece_cycles: f64, work: Task) -> Result<(), Error> {
        let worthwhile = || pieces.min((pieces as f64 * piece_cycles / MIN_TASK_CYCLES) as usize);
        let Some(threads) = self.threads.filter(|threads| worthwhile() > 1 && threads.count() > 1)
        else {
            return work(0..pieces, self);
        };
        let (tasks, next, failure) =
            (threads.count().min(worthwhile()), AtomicUsize::new(0), OnceLock::new());
        // The lots shrink towards the end, which evens out a thread that starts late or runs slowly.
        let least = (MIN_LOT_CYCLES / piece_cycles) as usize + 1;
        let end = |start: usize| pieces.min(start + ((pieces - start) / (2 * tasks)).max(least));
        let take = |start| (start < pieces).then(|| end(start));
        threads.for_each(tasks, &|_| {
            while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
                if let Err(error) = work(start..end(start), &mut Context::default()) {
                    failure.get_or_init(|| error);
                }
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// As [`Self::share`], but a few large pieces run in turn, each with all the threads.
    pub fn share_or_delegate(
        &mut self,
        pieces: usize,
        piece_cycles: f64,
        work: Task,
    ) -> Result<(), Error> {
        let divisible = piece_cycles >= 6.0 * MIN_TASK_CYCLES;
        let uneven = |count: usize| pieces < 4 * count && !pieces.is_multiple_of(count);
        if divisible && self.threads.is_some_and(|threads| uneven(threads.count())) {
            return work(0..pieces, self);
        }
        self.share(pieces, piece_cycles, work)
    }
}
