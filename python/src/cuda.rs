//! Calls whose tensors are on a GPU.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use dftops_core::{Cache, Call};
use dftops_cuda::{Buffer, Buffers, DevicePtr, Error, Executables, Gpu, Jobs, StreamRef};
use dftops_runtime::{DeviceKind, fork};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::operation::Arguments;
use crate::tensor::Memory;

/// An executable runs on one stream at a time, so each GPU and stream has its own.
static STREAMS: Mutex<Cache<((usize, usize), Executables)>> = Mutex::new(Cache::new());

/// We are not told when a stream ends. Those with captured graphs do not count.
const MAX_STREAMS: usize = 64;

/// `allocate` takes a count of bytes, and returns a tensor whose memory is not used again before
/// the work on `stream` is done. Without it the workspace is ours, and we wait to free it.
pub fn enqueue(
    py: Python<'_>,
    Arguments { request, input, operand, output }: Arguments,
    gpu: usize,
    stream: usize,
    allocate: Option<&Bound<'_, PyAny>>,
) -> PyResult<()> {
    fork::claim_gpu(DeviceKind::Cuda).map_err(crate::runtime::exception)?;
    let layout = |memory: &Memory| memory.layout.clone();
    let call = Call::new(request, layout(&input), operand.as_ref().map(layout), layout(&output));
    let call = call.map_err(crate::exception)?;
    let operand_address = operand.as_ref().map_or(0, |operand| operand.address);
    call.check_addresses(input.address, operand_address, output.address)
        .map_err(crate::exception)?;
    let jobs = Jobs::new(&call);
    let lent = allocate.map(|allocate| allocate.call1((jobs.workspace_bytes(),))).transpose()?;
    let lent_memory = lent.as_ref().map(Memory::of).transpose()?;
    let start = |memory: &Memory| DevicePtr::from_raw(memory.first().cast());
    let run = || {
        let context = Gpu::open(gpu)?.context()?;
        let _entered = context.enter()?;
        let mut own = None;
        let workspace = match &lent_memory {
            Some(memory) => start(memory),
            None => own.insert(Buffer::new(context, jobs.workspace_bytes())?).start(),
        };
        let operand = operand.as_ref().map_or(DevicePtr::NULL, start);
        let buffers = Buffers { input: start(&input), output: start(&output), operand, workspace };
        // SAFETY: the tensors are this GPU's, with the call's layouts and no overlap, and DLPack has
        // ordered them on the caller's stream.
        with_executables((gpu, stream), |executables| unsafe {
            let raw = StreamRef::from_raw(ptr::with_exposed_provenance_mut(stream));
            let enqueued = jobs.run(executables, buffers, raw);
            if own.is_some() { enqueued.and(raw.wait()) } else { enqueued }
        })
    };
    py.detach(run).map_err(exception)
}

fn with_executables(
    key: (usize, usize),
    run: impl FnOnce(&mut Executables) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, executables)) = streams.find(|(each, _)| *each == key) {
        return run(executables);
    }
    let mut executables = Executables::default();
    let result = run(&mut executables);
    // Freeing would break a graph capture, but so would planning.
    if !executables.is_empty() {
        streams.insert((key, executables));
        streams.trim(MAX_STREAMS, |(_, each)| usize::from(!each.has_captured()));
    }
    result
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Core(_) | Error::Misaligned(_) => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
