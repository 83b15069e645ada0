//! Cuts a batch into chunks. All passes are done on one chunk before the next, so what lies between
//! the passes stays in the L2 cache, and the workspace does not grow with the batch.
//!
//! Every chunk has one shape, and so the same kernels. Along each axis the last chunk may overlap
//! the one before it, and then writes the same values again.

use super::Tuning;
use crate::{Buffers, Declined, Job};

/// A chunk takes whole lines of memory, where neighbours in memory belong to different signals.
const LINE_BYTES: usize = 128;
/// Chunks are made smaller while their overlap would repeat more than this part of the work.
const REPEATED_PART: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Chunks {
    /// The batch axes that are cut, from the innermost.
    axes: Vec<CutAxis>,
}

#[derive(Clone, Copy)]
struct CutAxis {
    len: usize,
    chunk_len: usize,
    /// Of the input, the output and the operand.
    strides_bytes: [isize; 3],
}

impl Chunks {
    /// `chunk` is `job` on a part of its batch.
    pub fn new(job: &Job, chunk: &Job) -> Self {
        let cut = (0..job.batch.len()).rev().filter(|&axis| chunk.batch[axis] < job.batch[axis]);
        let axes = cut.map(|axis| CutAxis {
            len: job.batch[axis],
            chunk_len: chunk.batch[axis],
            strides_bytes: [Some(&job.input), Some(&job.output), job.weights()]
                .map(|view| view.map_or(0, |view| view.stride_bytes(axis))),
        });
        Self { axes: axes.collect() }
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.len.div_ceil(axis.chunk_len)).product()
    }

    /// The tensors of one chunk, from those of the job.
    pub fn buffers(&self, mut number: usize, mut buffers: Buffers) -> Buffers {
        for &CutAxis { len, chunk_len, strides_bytes } in &self.axes {
            let count = len.div_ceil(chunk_len);
            let first = (number % count * chunk_len).min(len - chunk_len);
            let starts = [&mut buffers.input, &mut buffers.output, &mut buffers.operand];
            for (start, stride_bytes) in starts.into_iter().zip(strides_bytes) {
                *start = start.offset(first as isize * stride_bytes);
            }
            number /= count;
        }
        buffers
    }
}

/// The job of one chunk. `workspace_bytes` tells what the passes of a job need.
///
/// Only its first axis depends on the length of the job's first axis, so kernels do not.
pub(super) fn chunk_of(
    job: &Job,
    tuning: Tuning,
    workspace_bytes: impl Fn(&Job) -> Result<usize, Declined>,
) -> Result<Job, Declined> {
    let (entry, target_bytes) = (job.with_outer_len(1), tuning.chunk_kib * 1024);
    let entry_bytes = workspace_bytes(&entry)?;
    let (mut part, mut part_bytes) = (entry.clone(), entry_bytes);
    // Signals that are too large for whole lines take shorter runs.
    for halvings in 0..=LINE_BYTES.ilog2() {
        part = shrunk(&entry, entry_bytes, target_bytes >> halvings, LINE_BYTES >> halvings);
        part_bytes = workspace_bytes(&part)?;
        if part_bytes <= entry.scratch_bytes() {
            break;
        }
    }
    Ok(part.with_outer_len(share(job.batch[0], target_bytes / part_bytes, 1)))
}

/// Shortens the batch axes, from the outermost, until `bytes` of workspace become `target_bytes`.
fn shrunk(job: &Job, mut bytes: usize, target_bytes: usize, run_bytes: usize) -> Job {
    let mut batch = job.batch.clone();
    for (axis, len) in batch.iter_mut().enumerate() {
        if bytes > target_bytes && job.framed_axis() != Some(axis) {
            let strides = [&job.input, &job.output].map(|view| view.stride_bytes(axis));
            let finest = strides.into_iter().map(isize::unsigned_abs).filter(|&it| it > 0).min();
            let each_bytes = bytes.div_ceil(*len);
            let step = run_bytes.div_ceil(finest.unwrap_or(run_bytes));
            *len = share(*len, target_bytes / each_bytes, step);
            bytes = each_bytes * *len;
        }
    }
    job.with_batch(&batch)
}

/// The length of the equal chunks of `len`: a multiple of `step`, and up to `most` if that allows.
fn share(len: usize, most: usize, step: usize) -> usize {
    let most = (most / step).max(1) * step;
    if len <= most {
        return len;
    }
    let fewest = len.div_ceil(most);
    let choices = (fewest..=2 * fewest).map(|count| len.div_ceil(count).next_multiple_of(step));
    let repeated = |&chunk_len: &usize| len.next_multiple_of(chunk_len) - len;
    let good = choices.clone().find(|chunk_len| repeated(chunk_len) <= len / REPEATED_PART);
    good.or_else(|| choices.min_by_key(repeated)).expect("there are choices")
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn chunks_are_even_and_repeat_little() {
        assert_eq!(share(20, 2, 1), 2);
        assert_eq!(share(3, 2, 1), 1);
        assert_eq!(share(101, 12, 1), 8);
        assert_eq!(share(768, 160, 32), 128);
        assert_eq!(share(20, 2, 32), 20);
    }
}
