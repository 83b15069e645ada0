//! How work is shared out. A plan's pieces are the same for any number of threads, and so are
//! its results.

use std::ops::Range;
use std::sync::OnceLock;

use crate::Error;
use crate::prefetch::Prefetcher;

/// Less work than this, about 50 microseconds, does not repay waking a thread.
const MIN_TASK_CYCLES: f64 = 150_000.0;
/// More tasks than threads even out a thread that starts late or runs slowly.
const TASKS_PER_THREAD: usize = 8;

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
        let worthwhile = pieces.min((pieces as f64 * piece_cycles / MIN_TASK_CYCLES) as usize);
        let Some(threads) = self.threads.filter(|threads| worthwhile > 1 && threads.count() > 1)
        else {
            return work(0..pieces, self);
        };
        let tasks = match threads.count() {
            count if worthwhile < count => worthwhile,
            count => count * (worthwhile / count).min(TASKS_PER_THREAD),
        };
        let (failure, edge) =
            (OnceLock::new(), |task: usize| task * (pieces / tasks) + task.min(pieces % tasks));
        threads.for_each(tasks, &|task: usize| {
            if let Err(error) = work(edge(task)..edge(task + 1), &mut Context::default()) {
                failure.get_or_init(|| error);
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
        let divisible = piece_cycles >= 8.0 * MIN_TASK_CYCLES;
        let uneven = |count: usize| pieces < 4 * count && !pieces.is_multiple_of(count);
        if divisible && self.threads.is_some_and(|threads| uneven(threads.count())) {
            return work(0..pieces, self);
        }
        self.share(pieces, piece_cycles, work)
    }
}
