//! The executables of one stream of work, made as its shapes arrive.

use std::borrow::Cow;

use dftops_core::Cache;

use crate::{Buffers, Context, Error, Executable, Job, Strategy, StreamRef};

/// A bounded cache. A cuFFT plan cannot run on two streams at once, so none is shared.
#[derive(Default)]
pub struct Executables {
    cache: Cache<Entry>,
}

struct Entry {
    executable: Executable,
    preferred: Option<Strategy>,
    /// A captured graph points into the executable, which then stays for good.
    is_captured: bool,
}

/// How many executables are kept, apart from captured ones.
const CAPACITY: usize = 64;

impl Executables {
    /// Plans `job` ahead of [`Self::run`], in the thread's context. Where the thread has none, or
    /// a graph may be being captured, that is left to `run`, which is told the stream.
    pub fn prepare(&mut self, job: &Job, preferred: Option<Strategy>) -> Result<(), Error> {
        if job.signals() == 0 || self.promote(job, preferred, None) {
            return Ok(());
        }
        match Context::current()? {
            Some(context) if !context.may_be_capturing()? => self.add(context, job, preferred),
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
        preferred: Option<Strategy>,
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
        // SAFETY: the caller's promise.
        unsafe { entry.executable.run(buffers, stream) }?;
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
    fn promote(
        &mut self,
        job: &Job,
        preferred: Option<Strategy>,
        context: Option<Context>,
    ) -> bool {
        let is_wanted = |entry: &Entry| {
            entry.preferred == preferred
                && entry.executable.job() == job
                && context.is_none_or(|context| entry.executable.context() == context)
        };
        self.cache.find(is_wanted).is_some()
    }

    fn add(
        &mut self,
        context: Context,
        job: &Job,
        preferred: Option<Strategy>,
    ) -> Result<(), Error> {
        let executable = Executable::new(context, job, preferred)?;
        self.cache.insert(Entry { executable, preferred, is_captured: false });
        self.cache.trim(CAPACITY, |entry| usize::from(!entry.is_captured));
        Ok(())
    }
}
