//! The cuFFT strategy: gather into the dense form that cuFFT takes, transform, scatter.
//!
//! A side that is in that form already is not copied, unless it has a factor. Nor may the input of
//! cuFFT's complex-to-real transform stay: it is overwritten, and must be Hermitian.

mod bare;
mod handle;
mod real_bins;

use std::sync::Arc;

pub(crate) use bare::Bare;
use dftops_core::view::View;
use dftops_core::{DType, Element, Scale};
use handle::{Handle, Shape, Type};
use real_bins::RealBins;

use crate::job::JobKind;
use crate::staging::{self, Dense, Gather, Staging, Strided};
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Buffers, Context, Declined, DevicePtr, Error, Job, PassSummary, StreamRef};

pub(crate) fn accepts(job: &Job) -> Result<(), Declined> {
    match Form::of(job).lengths.len() {
        count @ 4.. => Err(Declined::TooManyAxes(count)),
        _ => Ok(()),
    }
}

/// The passes over memory, supposing that cuFFT makes one for each axis.
pub(crate) fn passes(job: &Job) -> Vec<PassSummary> {
    let form = Form::of(job);
    let [signal, spectrum] = [form.signal, form.spectrum].map(|side| job.signals() * side.bytes());
    let axes = form.lengths.iter().rev().enumerate().map(|(position, len)| {
        (format!("cuFFT, length {len}"), if position == 0 { signal } else { spectrum }, spectrum)
    });
    let forward = axes.clone().map(|(name, from, to)| PassSummary::new(name, from, to));
    let inverse = axes.rev().map(|(name, to, from)| PassSummary::new(name, from, to));
    let (first, last) = form.ends(job);

    let mut passes = Vec::new();
    if form.gathers(job) {
        passes.push(PassSummary::new(
            "gather",
            job.input.held_bytes(),
            job.signals() * first.bytes(),
        ));
    }
    if job.work != JobKind::Inverse {
        passes.extend(forward);
    }
    if let (JobKind::Filter, Some(weights)) = (job.work, &job.operand) {
        passes.push(PassSummary::new("multiply", spectrum + weights.held_bytes(), spectrum));
    }
    if job.work != JobKind::Forward {
        passes.extend(inverse);
    }
    if form.scatters(job) {
        passes.push(PassSummary::new(
            "scatter",
            job.signals() * last.bytes(),
            job.output.held_bytes(),
        ));
    }
    passes
}

/// Those of the gather, and those of the scatter.
fn factors(job: &Job) -> [[f64; 2]; 2] {
    job.factors(Scale::on_one_side(job.scale()))
}

/// One signal or spectrum, as cuFFT holds it.
#[derive(Clone, Copy)]
struct Side {
    element: Element,
    elements: usize,
}

impl Side {
    fn bytes(self) -> usize {
        self.elements * self.element.size_bytes()
    }

    fn is(self, view: &View) -> bool {
        view.element == self.element && staging::is_dense(view)
    }
}

/// The dense transform at the heart of a job.
struct Form {
    /// Without those of 1, on which cuFFT's behaviour is not documented.
    lengths: Vec<usize>,
    signal: Side,
    spectrum: Side,
}

impl Form {
    fn of(job: &Job) -> Self {
        let complex = Element::Complex(job.arithmetic());
        // With a onesided axis of 1, the spectrum is whole along the others.
        let is_real = job.is_real && job.lengths.last() != Some(&1);
        let element = if is_real { Element::Real(job.arithmetic()) } else { complex };
        Self {
            lengths: job.lengths.iter().copied().filter(|&len| len > 1).collect(),
            signal: Side { element, elements: job.samples() },
            spectrum: Side { element: complex, elements: job.bins() },
        }
    }

    fn is_real(&self) -> bool {
        !self.signal.element.is_complex()
    }

    /// What the input and the output stand for.
    fn ends(&self, job: &Job) -> (Side, Side) {
        match job.work {
            JobKind::Forward => (self.signal, self.spectrum),
            JobKind::Inverse => (self.spectrum, self.signal),
            _ => (self.signal, self.signal),
        }
    }

    fn gathers(&self, job: &Job) -> bool {
        let changes =
            factors(job)[0] != [1.0; 2] || (job.work == JobKind::Inverse && self.is_real());
        changes || self.lengths.is_empty() || !job.is_aligned || !self.ends(job).0.is(&job.input)
    }

    fn scatters(&self, job: &Job) -> bool {
        let changes = factors(job)[1] != [1.0; 2];
        changes || self.lengths.is_empty() || !job.is_aligned || !self.ends(job).1.is(&job.output)
    }

    fn types(&self, work: JobKind) -> impl Iterator<Item = Type> {
        let (forward, inverse) = match self.is_real() {
            true => (Type::RealToComplex, Type::ComplexToReal),
            false => (Type::Forward, Type::Inverse),
        };
        let wanted = [(work != JobKind::Inverse, forward), (work != JobKind::Forward, inverse)];
        let has_axes = !self.lengths.is_empty();
        wanted.into_iter().filter(move |&(is, _)| is && has_axes).map(|(_, kind)| kind)
    }

    fn handles(&self, context: Context, job: &Job, batch: usize) -> Result<Vec<Handle>, Error> {
        let shape =
            Shape { lengths: &self.lengths, batch, is_double: job.arithmetic() == DType::F64 };
        self.types(job.work).map(|kind| Handle::new(context, kind, shape)).collect()
    }

    /// The size of a buffer that cuFFT works from or to. A spectrum is the larger side.
    fn slot_bytes(&self, chunk: usize) -> usize {
        (chunk * self.spectrum.bytes()).next_multiple_of(WORKSPACE_ALIGNMENT)
    }

    /// Which of its two buffers the pipeline uses, if the batch is split or not.
    fn used_slots(&self, job: &Job, is_split: bool) -> [bool; 2] {
        let (first, last) = self.ends(job);
        let drifts = |side: Side| is_split && !side.bytes().is_multiple_of(self.alignment_bytes());
        let (reads, writes) =
            (self.gathers(job) || drifts(first), self.scatters(job) || drifts(last));
        if job.work == JobKind::Filter { [reads || writes, true] } else { [reads, writes] }
    }

    /// cuFFT wants even real data aligned as complex, which a chunk of odd signals may not be.
    fn alignment_bytes(&self) -> usize {
        self.spectrum.element.size_bytes()
    }
}

pub(crate) struct Pipeline {
    form: Form,
    /// The number of signals that go through at once.
    chunk: usize,
    handles: Vec<Handle>,
    /// Of the two buffers that cuFFT works between. One that is not used has no room.
    slots_bytes: [usize; 2],
    staging: Arc<Staging>,
    input: Strided,
    output: Strided,
    weights: Option<Strided>,
    real_bins: Option<RealBins>,
    gathers: bool,
    scatters: bool,
}

impl Pipeline {
    pub fn new(context: Context, job: &Job) -> Result<Self, Error> {
        let form = Form::of(job);
        let (chunk, slots_bytes, handles) = plan_within_workspace(context, job, &form)?;
        let window = job.operand.as_ref().filter(|_| job.input.framing.is_some());
        Ok(Self {
            chunk,
            handles,
            slots_bytes,
            staging: Staging::load(context, job.arithmetic())?,
            input: Strided::new(&job.input, window)?,
            output: Strided::new(&job.output, None)?.with_positive_zeros(),
            weights: job.weights().map(|weights| Strided::new(weights, None)).transpose()?,
            real_bins: RealBins::of(job),
            gathers: form.gathers(job),
            scatters: form.scatters(job),
            form,
        })
    }

    /// # Safety
    /// As for [`crate::Executable::run`], with the context current.
    pub unsafe fn run(
        &self,
        job: &Job,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        // The last chunk overlaps the one before it, so that one plan serves for all.
        for first in (0..job.signals()).step_by(self.chunk) {
            // SAFETY: the caller's promise.
            unsafe { self.run_chunk(job, first.min(job.signals() - self.chunk), buffers, stream) }?;
        }
        let Some(real_bins) = &self.real_bins else { return Ok(()) };
        // SAFETY: the caller's promise.
        unsafe { real_bins.mend(&self.staging, buffers.output, stream) }
    }

    /// The two buffers that cuFFT works between, and its work area.
    fn slots(&self, workspace: DevicePtr) -> [DevicePtr; 3] {
        let [first, second] = self.slots_bytes;
        [0, first, first + second].map(|at| workspace.aligned_up(WORKSPACE_ALIGNMENT).after(at))
    }

    unsafe fn run_chunk(
        &self,
        job: &Job,
        first: usize,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let [mut from, mut to, work_area] = self.slots(buffers.workspace);
        let dense = |start, side: Side| Dense {
            start,
            element: side.element,
            range: first * side.elements..(first + self.chunk) * side.elements,
        };
        let in_place = |start: DevicePtr, side: Side, is_copied: bool| {
            let start = start.after(first * side.bytes());
            (!is_copied && start.is_aligned_to(self.form.alignment_bytes())).then_some(start)
        };
        let (input_side, output_side) = self.form.ends(job);
        let mut direct_input = in_place(buffers.input, input_side, self.gathers);
        let direct_output = in_place(buffers.output, output_side, self.scatters);
        let [before, after] = factors(job);

        // SAFETY: the caller's promise. The slots and the work area were planned to fit the
        // workspace, and a complex-to-real transform always reads from a slot.
        unsafe {
            if direct_input.is_none() {
                let tensor = self.input.at(buffers.input, buffers.operand, before);
                self.staging.gather(Gather::Copy, tensor, dense(from, input_side), stream)?;
            }
            let multiply = |at| match &self.weights {
                Some(weights) => {
                    let tensor = weights.at(buffers.operand, DevicePtr::NULL, [1.0; 2]);
                    self.staging.gather(
                        Gather::Multiply,
                        tensor,
                        dense(at, self.form.spectrum),
                        stream,
                    )
                }
                None => Ok(()),
            };
            if self.handles.is_empty() {
                multiply(from)?;
            }
            for (position, handle) in self.handles.iter().enumerate() {
                if position == 1 {
                    multiply(from)?;
                }
                if handle.kind() == Type::ComplexToReal {
                    self.staging.make_hermitian(from, self.chunk, &self.form.lengths, stream)?;
                }
                let target = direct_output.filter(|_| position + 1 == self.handles.len());
                let source = direct_input.take().unwrap_or(from);
                handle.run(source, target.unwrap_or(to), work_area, stream)?;
                (from, to) = (to, from);
            }
            if direct_output.is_none() {
                let tensor = self.output.at(buffers.output, DevicePtr::NULL, after);
                self.staging.scatter(dense(from, output_side), tensor, stream)?;
            }
        }
        Ok(())
    }
}

/// Plans for ever smaller even shares of the batch, until the work area fits. Gives the share, the
/// sizes of the two buffers, and the plans.
fn plan_within_workspace(
    context: Context,
    job: &Job,
    form: &Form,
) -> Result<(usize, [usize; 2], Vec<Handle>), Error> {
    let (held_bytes, signals) = (job.scratch_bytes(), job.signals());
    let even = |most: usize| signals.div_ceil(signals.div_ceil(most.max(1)));
    // Planning is slow, so the first try leaves room for the usual work area, of one spectrum. A
    // transform that needs no buffer is tried whole, as it may need no work area either.
    let mut chunk = match form.used_slots(job, false).into_iter().filter(|&is| is).count() {
        0 => signals,
        slots => even((held_bytes - 3 * WORKSPACE_ALIGNMENT) / (slots + 1) / form.spectrum.bytes()),
    };
    loop {
        let handles = form.handles(context, job, chunk)?;
        let used = form.used_slots(job, chunk < signals);
        let slots_bytes = used.map(|is_used| if is_used { form.slot_bytes(chunk) } else { 0 });
        let needed_bytes = WORKSPACE_ALIGNMENT
            + slots_bytes.iter().sum::<usize>()
            + Handle::most_work_bytes(&handles);
        if needed_bytes <= held_bytes {
            return Ok((chunk, slots_bytes, handles));
        } else if chunk == 1 {
            return Err(Error::Workspace { needed_bytes, held_bytes });
        }
        let fitting = (chunk as f64 * held_bytes as f64 / needed_bytes as f64) as usize;
        chunk = even(fitting.min(chunk - 1));
    }
}
