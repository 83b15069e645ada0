//! One run of a node: its inputs, its output, and the session's threads.

use std::any::Any;
use std::ffi::c_void;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LazyLock, Mutex};
use std::{slice, thread};

use dftops_core::Call;
use dftops_cpu::{Engine, Simd, Threads};
use ort_sys::OrtKernelContext;

use super::{Api, Result, Tensor, ask, call};

pub struct Context {
    api: Api,
    raw: *mut OrtKernelContext,
}

// SAFETY: the engine shares a context only to start parallel loops, which the host allows.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    /// `raw` outlives the result, and its tensors are in the CPU's memory.
    pub unsafe fn new(api: Api, raw: *mut OrtKernelContext) -> Self {
        Self { api, raw }
    }

    pub fn inputs(&self) -> Result<Vec<Tensor<'_>>> {
        let Self { api, raw } = *self;
        let mut inputs = Vec::new();
        // SAFETY: as promised to `new`. An input that is left out is null.
        unsafe {
            for position in 0..ask!(api, KernelContext_GetInputCount(raw))? {
                let value = ask!(api, KernelContext_GetInput(raw, position))?;
                if !value.is_null() {
                    inputs.push(Tensor::read(api, value)?);
                }
            }
        }
        Ok(inputs)
    }

    /// Writes the node's only output, from the call's input and its operand, if it has one.
    pub fn run(&self, call: &Call, tensors: &[Tensor]) -> Result<()> {
        let engine = Engine { simd: Simd::in_use()?, threads: Some(self) };
        self.write(&call.output_shape, tensors, |inputs, output| {
            Ok(engine.call(call, inputs[0], inputs.get(1).unwrap_or(&&[][..]), output)?)
        })
    }

    /// Has `fill` write the node's only output from the tensors' bytes, unless it is empty.
    pub fn write(
        &self,
        shape: &[usize],
        tensors: &[Tensor],
        fill: impl FnOnce(&[&[u8]], &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { api, raw } = *self;
        let dims: Vec<_> = shape.iter().map(|&len| len as i64).collect();
        // SAFETY: as promised to `new`. The size is the host's own.
        let (start, size): (*mut u8, _) = unsafe {
            let value = ask!(api, KernelContext_GetOutput(raw, 0, dims.as_ptr(), dims.len()))?;
            match Tensor::read(api, value)?.bytes.len() {
                0 => return Ok(()),
                size => (ask!(api, GetTensorMutableData(value))?.cast(), size),
            }
        };
        // A caller may bind one buffer as input and as output. Such an input is read from a copy.
        let copy = |tensor: &Tensor| {
            let input = tensor.bytes.as_ptr_range();
            let overlaps = input.start < start.wrapping_add(size).cast_const()
                && start.cast_const() < input.end;
            overlaps.then(|| bytemuck::pod_collect_to_vec::<u8, u64>(tensor.bytes))
        };
        let copies: Vec<_> = tensors.iter().map(copy).collect();
        let inputs = tensors.iter().zip(&copies).map(|(tensor, copy)| match copy {
            Some(words) => &bytemuck::cast_slice(words)[..tensor.bytes.len()],
            None => tensor.bytes,
        });
        // SAFETY: the memory is ours to write, and nothing in `inputs` overlaps it.
        fill(&Vec::from_iter(inputs), unsafe { slice::from_raw_parts_mut(start, size) })
    }
}

impl Threads for Context {
    /// The host does not tell the size of its pool, which may have cores that this thread may not
    /// use. Too high a guess only cuts the work finer.
    fn count(&self) -> usize {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        CORES.max(2)
    }

    fn for_each(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let work = Loop { task, panic: Mutex::default() };
        let shared = (&raw const work).cast_mut().cast();
        // SAFETY: the call returns once every step has, so `work` outlives them.
        let done = unsafe {
            call!(self.api, KernelContext_ParallelFor(self.raw, Loop::step, tasks, 0, shared))
        };
        if let Ok(Some(panic)) = work.panic.into_inner() {
            resume_unwind(panic);
        }
        assert!(done.is_ok(), "ONNX Runtime did not run a parallel loop");
    }
}

/// Carries a panic around the host's frames, to the guard of the calling thread.
struct Loop<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Loop<'_> {
    unsafe extern "C" fn step(shared: *mut c_void, number: usize) {
        // SAFETY: `for_each` passed this pointer.
        let work = unsafe { &*shared.cast::<Self>() };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (work.task)(number)))
            && let Ok(mut first) = work.panic.lock()
        {
            first.get_or_insert(panic);
        }
    }
}
