//! The executables of one stream of work, made as its shapes arrive.

use std::borrow::Cow;
use std::mem;

use dftops_core::Cache;

use crate::background::Task;
use crate::driver::Event;
use crate::{Buffers, Choice, Context, Error, Executable, Job, Strategy, StreamRef, choose};

/// A bounded cache. A cuFFT plan cannot run on two streams at once, so none is shared.
#[derive(Default)]
pub struct Executables {
    cache: Cache<Entry>,
    /// Whether a builder times these, so that cuFFT must not stand in for another choice.
    are_timed: bool,
}

struct Entry {
    executable: Executable,
    preferred: Option<Choice>,
    /// A captured graph points into the executable, which then stays for good.
    is_captured: bool,
    /// Readies our kernel while cuFFT serves.
    task: Option<Task>,
    /// What served before the task was done. Running work or a graph may still use it.
    predecessor: Option<Executable>,
    /// Follows the latest run that was not captured.
    latest_run: Event,
}

/// Unloading a kernel or destroying a plan does not wait for the work that uses it. Nor can we wait
/// for the stream, which may be gone, or for the device, which would break another thread's capture.
impl Drop for Entry {
    fn drop(&mut self) {
        if let Err(error) = self.latest_run.wait() {
            log::debug!("while waiting to free a plan: {error}");
        }
    }
}

/// How many executables are kept, apart from captured ones.
const MAX_ENTRIES: usize = 64;

impl Executables {
    /// Plans `job` ahead of [`Self::run`], in the thread's context. Where the thread has none, or
    /// a graph may be being captured, that is left to `run`, which is told the stream.
    pub fn prepare(&mut self, job: &Job, preferred: Option<Choice>) -> Result<(), Error> {
        if job.signals() == 0 || self.promote(job, preferred, None) {
            return Ok(());
        }
        match Context::current()? {
            Some(context) if !context.may_be_capturing()? => self.add(context, job, preferred),
            _ => Ok(()),
        }
    }

    /// Compiles the `candidates` at once, for a builder that is about to time each on `job`.
    pub fn expect_timing(&mut self, job: &Job, candidates: &[Choice]) -> Result<(), Error> {
        self.are_timed = true;
        let is_known = self.cache.entries().iter().any(|entry| entry.executable.job() == job);
        match Context::current()? {
            Some(context) if !is_known && job.signals() > 0 => {
                choose::compile_together(context, job, candidates)
            }
            _ => Ok(()),
        }
    }

    /// Enqueues `job`, planning it first if need be, and tells which strategy ran.
    ///
    /// # Safety
    /// As for [`Executable::run`].
    pub unsafe fn run(
        &mut self,
        job: &Job,
        preferred: Option<Choice>,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<Option<Strategy>, Error> {
        if job.signals() == 0 {
            return Ok(None);
        }
        let mut job = Cow::Borrowed(job);
        if !buffers.are_aligned(&job)? {
            job.to_mut().is_aligned = false;
        }
        let is_capturing = stream.is_capturing()?;
        let context = if is_capturing { None } else { Some(stream.context()?) };
        if !self.promote(&job, preferred, context) {
            self.add(context.ok_or(Error::NeedsWarmUp)?, &job, preferred)?;
        }
        let entry = self.cache.latest().expect("the entry was just used");
        entry.is_captured |= is_capturing;
        if let Some(successor) = entry.task.as_ref().and_then(Task::take) {
            entry.predecessor = Some(mem::replace(&mut entry.executable, *successor));
        }
        // SAFETY: the caller's promise.
        let enqueued = unsafe { entry.executable.run(buffers, stream) };
        // A run that fails may have enqueued a part of its work.
        let recorded = if is_capturing { Ok(()) } else { entry.latest_run.record(stream) };
        enqueued.and(recorded)?;
        Ok(Some(entry.executable.strategy()))
    }

    pub fn is_empty(&self) -> bool {
        self.cache.entries().is_empty()
    }

    /// Whether a captured graph points into these, so that they must not be dropped.
    pub fn has_captured(&self) -> bool {
        self.cache.entries().iter().any(|entry| entry.is_captured)
    }

    /// Makes the job's entry the latest, if it has one. With no `context`, one in any will do.
    fn promote(&mut self, job: &Job, preferred: Option<Choice>, context: Option<Context>) -> bool {
        let is_wanted = |entry: &Entry| {
            entry.preferred == preferred
                && entry.executable.job() == job
                && context.is_none_or(|context| entry.executable.context() == context)
        };
        self.cache.find(is_wanted).is_some()
    }

    fn add(&mut self, context: Context, job: &Job, preferred: Option<Choice>) -> Result<(), Error> {
        // An engine waits for the tactic of its first shape, which is the one that a graph captures
        // right after a warm-up. Once it is running, it does not.
        let is_running = self.cache.entries().iter().any(|entry| entry.preferred == preferred);
        let may_defer = !self.are_timed && (preferred.is_none() || is_running);
        let latest_run = Event::new(context)?;
        let (executable, task) = choose::executable(context, job, preferred, may_defer)?;
        let (is_captured, predecessor) = (false, None);
        self.cache.insert(Entry {
            executable,
            preferred,
            is_captured,
            task,
            predecessor,
            latest_run,
        });
        self.cache.trim(MAX_ENTRIES, |entry| usize::from(!entry.is_captured));
        Ok(())
    }
}
