//! cuFFT's own share of a job, on the whole batch at once: the benchmark's baseline.

use super::Form;
use super::handle::Handle;
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Context, DevicePtr, Error, Job, StreamRef};

pub(crate) struct Bare {
    handles: Vec<Handle>,
    slot_bytes: usize,
}

impl Bare {
    pub fn new(context: Context, job: &Job) -> Result<Self, Error> {
        let form = Form::of(job);
        let handles = form.handles(context, job, job.signals())?;
        Ok(Self { handles, slot_bytes: form.slot_bytes(job.signals()) })
    }

    /// It holds the input and the output too, so it is larger than the job's.
    pub fn workspace_bytes(&self) -> usize {
        WORKSPACE_ALIGNMENT + 2 * self.slot_bytes + Handle::most_work_bytes(&self.handles)
    }

    /// Transforms whatever the workspace holds.
    ///
    /// # Safety
    /// The context is current, and the workspace has [`Self::workspace_bytes`].
    pub unsafe fn run(&self, workspace: DevicePtr, stream: StreamRef<'_>) -> Result<(), Error> {
        let start = workspace.aligned_up(WORKSPACE_ALIGNMENT);
        let [mut from, mut to, work_area] =
            [0, 1, 2].map(|slot| start.after(slot * self.slot_bytes));
        for handle in &self.handles {
            // SAFETY: the caller's promise.
            unsafe { handle.run(from, to, work_area, stream) }?;
            (from, to) = (to, from);
        }
        Ok(())
    }
}
