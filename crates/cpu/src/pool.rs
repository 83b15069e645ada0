//! The engine's own threads, for callers that bring none.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::{Threads, process};

/// How long the calling thread stays awake for the last tasks. Waking it would take about as long.
const PATIENCE: Duration = Duration::from_micros(200);
/// How long a helper stays awake for the next call, or for the next pass of this one.
const LINGERING: Duration = Duration::from_micros(300);

thread_local! {
    /// When this helper last finished a task, unless it has since stopped waiting for more.
    static LAST_TASK: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Keeps the helper that calls it awake, but lets any other thread have its core.
fn linger() {
    if LAST_TASK.replace(Some(Instant::now())).is_none() {
        rayon_core::spawn(|| {
            while LAST_TASK.get().is_some_and(|last| last.elapsed() < LINGERING) {
                if rayon_core::yield_now() != Some(Yield::Executed) {
                    thread::yield_now();
                }
            }
            LAST_TASK.set(None);
        });
    }
}

/// It starts when work is first shared out. If the system refuses threads, there are no helpers.
#[derive(Default)]
pub struct Pool(OnceLock<Option<ThreadPool>>);

impl Pool {
    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            let helpers = thread::available_parallelism().map_or(1, NonZero::get) - 1;
            let builder = ThreadPoolBuilder::new().thread_name(|number| format!("dftops-{number}"));
            builder.num_threads(NonZero::new(helpers)?.get()).build().ok()
        };
        self.0.get_or_init(start).as_ref()
    }
}

/// The calling thread and the pool's, up to this many in all.
pub struct AtMost(pub usize);

impl Threads for AtMost {
    fn count(&self) -> usize {
        self.0.min(1 + process::state().pool.helpers().map_or(0, ThreadPool::current_num_threads))
    }

    fn for_each(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let work = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            numbers.take_while(|&number| number < tasks).for_each(task);
        };
        let Some(helpers) = process::state().pool.helpers() else { return work() };
        let count = self.count().min(tasks) - 1;
        let busy = AtomicUsize::new(count);
        helpers.in_place_scope(|scope| {
            for _ in 0..count {
                scope.spawn(|_| {
                    work();
                    busy.fetch_sub(1, Ordering::Relaxed);
                    linger();
                });
            }
            work();
            let start = Instant::now();
            while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < PATIENCE {
                thread::yield_now();
            }
        });
    }
}
