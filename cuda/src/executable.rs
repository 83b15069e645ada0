//! A job that is ready to run in one context.

use std::sync::{Arc, Once};

use dftops_core::roots::Table;

use crate::cufft::Pipeline;
use crate::plan::Steps;
use crate::staging::{Product, Staging};
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{
    Buffer, Choice, Context, DevicePtr, Error, Job, Library, Limits, Plan, Strategy, Stream,
    StreamRef, tiled,
};

/// The addresses of the elements at index zero of a job's tensors, and of its workspace.
#[derive(Clone, Copy, Debug)]
pub struct Buffers {
    pub input: DevicePtr,
    pub output: DevicePtr,
    /// A filter's weights, an STFT's window, or a product's second factor.
    pub operand: DevicePtr,
    pub workspace: DevicePtr,
}

impl Buffers {
    pub fn new(input: DevicePtr, output: DevicePtr, workspace: DevicePtr) -> Self {
        Self { input, output, operand: DevicePtr::NULL, workspace }
    }

    /// Checks the addresses, and tells whether each tensor starts at a multiple of two numbers.
    pub(crate) fn are_aligned(&self, job: &Job) -> Result<bool, Error> {
        if self.workspace == DevicePtr::NULL && job.transforms() {
            return Err(Error::NullBuffer("workspace"));
        }
        let tensors = [("input", self.input), ("output", self.output), ("operand", self.operand)];
        let mut are_aligned = true;
        for ((role, start), view) in tensors.into_iter().zip(job.tensors()) {
            let Some(view) = view else { continue };
            let scalar_bytes = view.element.dtype().size_bytes();
            if start == DevicePtr::NULL {
                return Err(Error::NullBuffer(role));
            } else if !start.is_aligned_to(scalar_bytes) {
                return Err(Error::Misaligned(role));
            }
            are_aligned &= start.is_aligned_to(2 * scalar_bytes);
        }
        Ok(are_aligned)
    }
}

pub struct Executable {
    context: Context,
    job: Job,
    choice: Choice,
    runner: Runner,
    /// For the overlap-add of an inverse STFT.
    adder: Option<Arc<Staging>>,
    /// The values of the job's table.
    table: Option<Buffer>,
}

enum Runner {
    Zeros(Arc<Staging>),
    Product(Arc<Staging>, Box<Product>),
    Cufft(Box<Pipeline>),
    Tiled(tiled::Runner),
}

impl Executable {
    /// Readies the first strategy that works: the one in `DFTOPS_STRATEGY`, then `preferred`, then
    /// the others. It allocates, compiles and waits, so it cannot be part of a graph capture.
    pub fn new(context: Context, job: &Job, preferred: Option<Choice>) -> Result<Self, Error> {
        Self::first_that_works(context, job, preferred, None)
    }

    /// As [`Self::new`], with one plan that need not be `made` again.
    pub(crate) fn first_that_works(
        context: Context,
        job: &Job,
        preferred: Option<Choice>,
        mut made: Option<Plan>,
    ) -> Result<Self, Error> {
        let (limits, forced) = (context.gpu()?.limits()?, Strategy::forced()?);
        let mut reasons = Vec::new();
        let preferred = preferred.filter(|it| forced.is_none_or(|forced| it.strategy == forced));
        for Choice { strategy, tuning } in
            Choice::in_order(preferred.or(forced.map(Choice::untuned)))
        {
            let plan = made.take_if(|plan| plan.choice() == Choice { strategy, tuning });
            let reason = match plan.map_or_else(|| Plan::tuned(job, strategy, tuning, limits), Ok) {
                Ok(plan) => match Self::from_plan(context, &plan) {
                    Ok(executable) => return Ok(executable),
                    Err(error) => warn_of_failure(strategy, &error),
                },
                Err(declined) if forced == Some(strategy) => {
                    log::warn!("DFTOPS_STRATEGY is {strategy}, which declines: {declined}");
                    declined.to_string()
                }
                Err(declined) => declined.to_string(),
            };
            reasons.push((strategy, reason));
        }
        Err(Error::NoStrategy(reasons))
    }

    /// Readies exactly this plan. Our own kernels prove themselves first.
    pub fn from_plan(context: Context, plan: &Plan) -> Result<Self, Error> {
        let (_entered, job) = (context.enter_to_allocate()?, &plan.job);
        let Limits { architecture, .. } = plan.limits;
        let runner = match &plan.steps {
            Steps::Zeros => Runner::Zeros(Staging::load(context, job.arithmetic())?),
            Steps::Product => Runner::Product(
                Staging::load(context, job.arithmetic())?,
                Product::new(job)?.into(),
            ),
            Steps::Cufft => Runner::Cufft(Pipeline::new(context, job)?.into()),
            Steps::Tiled(chain) => Runner::Tiled(tiled::Runner::new(context, architecture, chain)?),
        };
        let adder =
            job.overlap.as_ref().map(|_| Staging::load(context, job.arithmetic())).transpose()?;
        let upload = |table: Table| {
            let numbers = table.values().flat_map(|value| [value.re, value.im]);
            Buffer::upload(&Stream::new(context)?, &job.arithmetic().encode(numbers))
        };
        let table = job.table.map(upload).transpose()?;
        log::debug!("planned {:?} x {:?} as {}", job.batch, job.lengths, plan.choice());
        Ok(Self { context, job: job.clone(), choice: plan.choice(), runner, adder, table })
    }

    pub fn strategy(&self) -> Strategy {
        self.choice.strategy
    }

    pub fn choice(&self) -> Choice {
        self.choice
    }

    pub(crate) fn context(&self) -> Context {
        self.context
    }

    pub(crate) fn job(&self) -> &Job {
        &self.job
    }

    /// Enqueues the job. It never allocates, compiles or waits, and never writes to the input.
    ///
    /// # Safety
    /// The buffers are memory of this context, laid out as the job says, with a workspace of
    /// [`Job::workspace_bytes`]. The output and the workspace overlap nothing. All stay so until
    /// the stream has done the work, and until then this executable lives and runs on no other stream.
    pub unsafe fn run(&mut self, buffers: Buffers, stream: StreamRef<'_>) -> Result<(), Error> {
        if self.job.signals() == 0 {
            return Ok(());
        }
        if !buffers.are_aligned(&self.job)? && self.job.is_aligned {
            return Err(Error::Misaligned("input or output, taken in pairs,"));
        }
        let _entered = self.context.enter()?;
        let operand = self.table.as_ref().map_or(buffers.operand, Buffer::start);
        let buffers = Buffers { operand, ..buffers };
        let Some((adder, overlap)) = self.adder.as_ref().zip(self.job.overlap.as_ref()) else {
            // SAFETY: the caller's promise, and the context is current.
            return unsafe { self.transform(buffers, stream) };
        };
        let frames = buffers.workspace.aligned_up(WORKSPACE_ALIGNMENT);
        let workspace = buffers.workspace.after(self.job.frames_bytes());
        // SAFETY: as above, and the workspace has room for the frames before the strategy's share.
        unsafe {
            self.transform(Buffers { output: frames, workspace, ..buffers }, stream)?;
            adder.overlap_add(overlap, Buffers { input: frames, ..buffers }, stream)
        }
    }

    unsafe fn transform(&self, buffers: Buffers, stream: StreamRef<'_>) -> Result<(), Error> {
        // SAFETY: as for `run`, with the context current.
        unsafe {
            match &self.runner {
                Runner::Zeros(staging) => {
                    staging.clear(&self.job.output, buffers.output, 0.0, stream)
                }
                Runner::Product(staging, product) => staging.multiply(product, buffers, stream),
                Runner::Cufft(pipeline) => pipeline.run(&self.job, buffers, stream),
                Runner::Tiled(runner) => runner.run(buffers, stream),
            }
        }
    }
}

/// Logs why a strategy is passed over, and returns the reason. A missing NVRTC is logged once.
pub(crate) fn warn_of_failure(strategy: Strategy, error: &Error) -> String {
    static NO_NVRTC: Once = Once::new();
    match error {
        Error::Missing(Library::Nvrtc) => {
            NO_NVRTC.call_once(|| log::warn!("our own kernels cannot be used: {error}"));
        }
        _ => log::warn!("the {strategy} strategy cannot be used: {error}"),
    }
    error.to_string()
}
