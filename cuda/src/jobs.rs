//! A call of several runs of stages, as one job for each, with temporaries in the workspace.

use dftops_core::Call;
use dftops_core::stage::{Stage, Start, Tensor, temporary_bytes};

use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Buffers, DevicePtr, Error, Executables, Job, StreamRef};

/// The jobs that do a call, in order.
pub struct Jobs {
    /// Each with the starts of its input, its operand and its output.
    jobs: Vec<(Job, [Option<Start>; 3])>,
    /// Where each temporary starts, from the first aligned byte of the workspace.
    temporary_offsets: Vec<usize>,
    /// The head of the workspace. The rest is for the job that is running.
    temporaries_bytes: usize,
}

impl Jobs {
    pub fn new(call: &Call) -> Self {
        let stages = call.stages();
        let job = |run| (Job::fused(run), Stage::ends(run).map(|end| Some(end?.start)));
        let (mut temporary_offsets, mut end) = (Vec::new(), 0_usize);
        for bytes in temporary_bytes(Stage::runs(&stages).flat_map(Stage::ends).flatten()) {
            temporary_offsets.push(end);
            end = end.saturating_add(bytes.next_multiple_of(WORKSPACE_ALIGNMENT));
        }
        Self {
            jobs: Stage::runs(&stages).map(job).collect(),
            temporary_offsets,
            temporaries_bytes: if end > 0 { end.saturating_add(WORKSPACE_ALIGNMENT) } else { 0 },
        }
    }

    pub fn workspace_bytes(&self) -> usize {
        let jobs = self.jobs.iter().map(|(job, _)| job.workspace_bytes());
        self.temporaries_bytes.saturating_add(jobs.max().unwrap_or(0))
    }

    /// Enqueues the jobs, and plans those that `executables` lacks.
    ///
    /// # Safety
    /// As for [`crate::Executable::run`], with the call's tensors and [`Self::workspace_bytes`].
    pub unsafe fn run(
        &self,
        executables: &mut Executables,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let locate = |start: Option<Start>| {
            let Some(Start { tensor, offset_bytes }) = start else { return DevicePtr::NULL };
            let first = match tensor {
                Tensor::Input => buffers.input,
                Tensor::Operand => buffers.operand,
                Tensor::Output => buffers.output,
                Tensor::Temporary(number) => (buffers.workspace.aligned_up(WORKSPACE_ALIGNMENT))
                    .after(self.temporary_offsets[number]),
                // The executable has its own.
                Tensor::Table(_) => return DevicePtr::NULL,
            };
            DevicePtr::from_raw(first.as_raw::<u8>().wrapping_offset(offset_bytes).cast())
        };
        let workspace = buffers.workspace.after(self.temporaries_bytes);
        for (job, starts) in &self.jobs {
            let [input, operand, output] = starts.map(locate);
            // SAFETY: each region lies in its tensor, or in its own part of the workspace.
            unsafe {
                executables.run(job, None, Buffers { input, operand, output, workspace }, stream)
            }?;
        }
        Ok(())
    }
}
