//! Calls whose tensors are on a GPU.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use dftops_cuda::{Buffer, Buffers, DevicePtr, Error, Executables, Gpu, Job, Strategy, StreamRef};
use dftops_runtime::{DeviceKind, fork};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::operation::Call;
use crate::tensor::Memory;

/// An executable runs on one stream at a time, so each GPU and stream has its own. The most recently
/// used are last.
static STREAMS: Mutex<Vec<((usize, usize), Executables)>> = Mutex::new(Vec::new());

/// We are not told when a stream ends. Those with captured graphs do not count.
const MAX_STREAMS: usize = 64;

/// `allocate` takes a count of bytes, and returns a tensor whose memory is not used again before
/// the work on `stream` is done. Without it the workspace is ours, and freeing that waits.
pub fn enqueue(
    py: Python<'_>,
    call: Call,
    gpu: usize,
    stream: usize,
    allocate: Option<&Bound<'_, PyAny>>,
) -> PyResult<()> {
    fork::claim_gpu(DeviceKind::Cuda).map_err(crate::runtime::exception)?;
    let job = job(&call)?;
    let lent = allocate.map(|allocate| allocate.call1((job.workspace_bytes(),))).transpose()?;
    let lent_memory = lent.as_ref().map(Memory::of).transpose()?;
    let start = |memory: &Memory| DevicePtr::from_raw(memory.first().cast());
    let run = || {
        let context = Gpu::open(gpu)?.context()?;
        let _entered = context.enter()?;
        let own;
        let workspace = match &lent_memory {
            Some(memory) => start(memory),
            None => {
                own = Buffer::new(context, job.workspace_bytes())?;
                own.start()
            }
        };
        let operand = call.operand.as_ref().map_or(DevicePtr::NULL, start);
        let buffers =
            Buffers { input: start(&call.input), output: start(&call.output), operand, workspace };
        // SAFETY: the tensors are this GPU's, with the job's layouts and no overlap, and DLPack has
        // ordered them on the caller's stream.
        with_executables((gpu, stream), |executables| unsafe {
            let raw = StreamRef::from_raw(ptr::with_exposed_provenance_mut(stream));
            executables.run(&job, None, buffers, raw)
        })
    };
    py.detach(run).map_err(exception)
}

fn with_executables(
    key: (usize, usize),
    run: impl FnOnce(&mut Executables) -> Result<Option<Strategy>, Error>,
) -> Result<(), Error> {
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = streams.iter().position(|(each, _)| *each == key);
    match known {
        Some(position) => streams[position..].rotate_left(1),
        None => streams.push((key, Executables::default())),
    }
    let (_, executables) = streams.last_mut().expect("they were just put last");
    let has_planned = run(executables)?.is_some() && known.is_none();
    // Freeing would break a graph capture, but so would planning.
    if has_planned {
        let evictable = streams.iter().filter(|(_, each)| !each.has_captured()).count();
        let excess = evictable.saturating_sub(MAX_STREAMS);
        streams.extract_if(.., |(_, each)| !each.has_captured()).take(excess).for_each(drop);
    }
    Ok(())
}

fn job(Call { request, input, operand, output }: &Call) -> PyResult<Job> {
    let bytes = |memory: &Memory| {
        let span = memory.layout.span_bytes();
        [span.start, span.end].map(|offset| memory.address.wrapping_add_signed(offset))
    };
    let ([start, end], inputs) = (bytes(output), [input].into_iter().chain(operand));
    if inputs.map(bytes).any(|[first, last]| start.max(first) < end.min(last)) {
        return Err(crate::exception(dftops_cpu::Error::Overlap("input")));
    }
    let operand = operand.as_ref().map(|operand| &operand.layout);
    Job::request(request, &input.layout, operand, &output.layout).map_err(exception)
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Core(_) | Error::Operand { .. } | Error::Misaligned(_) => {
            PyValueError::new_err(error.to_string())
        }
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
