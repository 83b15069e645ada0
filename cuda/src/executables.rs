//! The executables of one stream of work, made as its shapes arrive.

use std::borrow::Cow;

use crate::{Buffers, Context, Error, Executable, Job, Strategy, StreamRef};

/// A bounded cache. A cuFFT plan cannot run on two streams at once, so none is shared.
#[derive(Default)]
pub struct Executables {
    /// The most recently used is last.
    entries: Vec<Entry>,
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
        if job.signals() == 0 || self.find(job, preferred, None).is_some() {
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
        match self.find(&job, preferred, context) {
            Some(position) => self.entries[position..].rotate_left(1),
            None => self.add(context.ok_or(Error::NeedsWarmUp)?, &job, preferred)?,
        }
        let entry = self.entries.last_mut().expect("the entry was just put last");
        entry.is_captured |= is_capturing;
        // SAFETY: the caller's promise.
        unsafe { entry.executable.run(buffers, stream) }?;
        Ok(Some(entry.executable.strategy()))
    }

    /// Whether a captured graph points into these, so that they must not be dropped.
    pub fn has_captured(&self) -> bool {
        self.entries.iter().any(|entry| entry.is_captured)
    }

    /// With no `context`, the latest entry for the job in any.
    fn find(
        &self,
        job: &Job,
        preferred: Option<Strategy>,
        context: Option<Context>,
    ) -> Option<usize> {
        self.entries.iter().rposition(|entry| {
            entry.preferred == preferred
                && entry.executable.job() == job
                && context.is_none_or(|context| entry.executable.context() == context)
        })
    }

    fn add(
        &mut self,
        context: Context,
        job: &Job,
        preferred: Option<Strategy>,
    ) -> Result<(), Error> {
        let executable = Executable::new(context, job, preferred)?;
        let mut evictable = (0..self.entries.len()).filter(|&at| !self.entries[at].is_captured);
        if let (Some(oldest), Some(_)) = (evictable.next(), evictable.nth(CAPACITY - 2)) {
            self.entries.remove(oldest);
        }
        self.entries.push(Entry { executable, preferred, is_captured: false });
        Ok(())
    }
}
