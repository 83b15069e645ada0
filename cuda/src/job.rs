//! One run of a call's stages, fused, in the form that every strategy plans from.

use std::cmp::Reverse;

use dftops_core::roots::Table;
use dftops_core::stage::{Fourier, OverlapAdd, Pointwise, Stage, Tensor};
use dftops_core::view::{Framing, View, ViewAxis};
use dftops_core::{Call, DType, Direction, Element, Kind, Scale, shape};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum JobKind {
    /// From signal to spectrum, with `exp(-2 pi i jk / n)`.
    Forward,
    /// From spectrum to signal, with `exp(2 pi i jk / n)`.
    Inverse,
    /// Forward, a product with the operand, and inverse.
    Filter,
    /// The input times the operand, with no transform.
    Product,
    /// No input reaches the output.
    Zeros,
}

/// The views share their axes: the batch first, and then the transformed ones, a onesided one last.
///
/// The first axis is the outermost in memory, and no kernel depends on its length.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    pub(crate) work: JobKind,
    pub(crate) is_real: bool,
    /// Whether the spectrum is stored conjugated, which turns the exponent's sign round. In a
    /// product, whether the operand is.
    pub(crate) conjugates: bool,
    scale_bits: u64,
    real_bin_zero_bits: Option<u64>,
    pub(crate) batch: Vec<usize>,
    /// Whether the last batch axis counts the frames of an STFT. No kernel depends on its length.
    has_frames: bool,
    pub(crate) lengths: Vec<usize>,
    pub(crate) input: View,
    pub(crate) output: View,
    /// A filter's weights, a product's second factor, or the window of a framed input.
    pub(crate) operand: Option<View>,
    /// If present, the operand is this table, which the executable holds.
    pub(crate) table: Option<Table>,
    /// If present, the output above is the frames of an inverse STFT, and not the caller's.
    pub(crate) overlap: Option<Overlap>,
    /// Whether every tensor starts at a multiple of two numbers, so that pairs move at once.
    pub(crate) is_aligned: bool,
}

/// The last step of an inverse STFT.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Overlap {
    pub signal: View,
    pub window: View,
    pub framing: Framing,
    pub divides_by_envelope: bool,
    /// Of [`Scale::after`], which waits for the last of the sums.
    pub factor_bits: u64,
}

impl Job {
    /// The one job of a call that fuses whole, as that of every ONNX operator does.
    /// [`crate::Jobs`] takes any call.
    pub fn call(call: &Call) -> Result<Self, Error> {
        let stages = call.stages();
        match Stage::runs(&stages).count() {
            0 => Ok(Self::zeros(View::whole(call.output()))),
            1 => Ok(Self::fused(&stages)),
            runs => Err(Error::SeveralJobs(runs)),
        }
    }

    /// `run` is one of [`Stage::runs`].
    pub(crate) fn fused(run: &[Stage]) -> Self {
        match run {
            [Stage::Zeros(target)] => Self::zeros(target.view.clone()),
            [Stage::Pointwise(stage)] => Self::product(stage),
            [Stage::Fourier(stage)] => Self::transform(stage).with_simple_batch(),
            [Stage::Fourier(frames), Stage::OverlapAdd(overlap)] => {
                let overlap = Some(Overlap::new(overlap));
                Self { has_frames: true, overlap, ..Self::transform(frames) }.with_simple_batch()
            }
            [Stage::Fourier(forward), Stage::Pointwise(product), Stage::Fourier(inverse)] => Self {
                work: JobKind::Filter,
                scale_bits: (forward.scale.factor() * inverse.scale.factor()).to_bits(),
                operand: product
                    .factors
                    .as_ref()
                    .map(|weights| batch_first(forward, &weights.view)),
                output: batch_first(forward, &inverse.target.view),
                ..Self::transform(forward)
            }
            .with_simple_batch(),
            _ => unreachable!("`Stage::runs` makes no other run"),
        }
    }

    fn zeros(output: View) -> Self {
        Self {
            work: JobKind::Zeros,
            is_real: false,
            conjugates: false,
            scale_bits: 1_f64.to_bits(),
            real_bin_zero_bits: None,
            batch: output.shape(),
            has_frames: false,
            lengths: Vec::new(),
            input: output.clone(),
            output,
            operand: None,
            table: None,
            overlap: None,
            is_aligned: true,
        }
    }

    /// A copy is a product with the number 1.
    fn product(Pointwise { source, factors, conjugates, target }: &Pointwise) -> Self {
        let (operand, table) = match factors {
            Some(factors) => match factors.start.tensor {
                Tensor::Table(table) => (factors.view.clone(), Some(table)),
                _ => (factors.view.clone(), None),
            },
            None => {
                let element = Element::Complex(source.view.element.dtype().precision());
                let axes = source.view.axes.iter().map(|axis| ViewAxis::whole(axis.len, 0));
                let one = Table::new(1, 0..1, 1.0);
                (View::new(element, axes.collect()), Some(one))
            }
        };
        Self {
            work: JobKind::Product,
            conjugates: *conjugates,
            input: source.view.clone(),
            operand: Some(operand),
            table,
            ..Self::zeros(target.view.clone())
        }
    }

    fn transform(stage: &Fourier) -> Self {
        let is_inverse = stage.spectrum_is_source();
        Self {
            work: if is_inverse { JobKind::Inverse } else { JobKind::Forward },
            is_real: stage.kind != Kind::ComplexToComplex,
            conjugates: is_inverse != (stage.direction == Direction::Inverse),
            scale_bits: stage.scale.factor().to_bits(),
            real_bin_zero_bits: stage.real_bin_zero.map(f64::to_bits),
            batch: stage.batch_axes().map(|axis| stage.source.view.axes[axis].len).collect(),
            has_frames: stage.window.is_some(),
            lengths: stage.lengths().collect(),
            input: batch_first(stage, &stage.source.view),
            operand: stage.window.as_ref().map(|window| window.view.clone()),
            ..Self::zeros(batch_first(stage, &stage.target.view))
        }
    }

    /// Whether there is anything for a strategy to do.
    pub fn transforms(&self) -> bool {
        !matches!(self.work, JobKind::Product | JobKind::Zeros)
    }

    pub(crate) fn frame_axis(&self) -> Option<usize> {
        self.has_frames.then(|| self.batch.len() - 1)
    }

    /// The axis of the frames that are cut from an input. It has no stride, so a part of it has no
    /// address of its own.
    pub(crate) fn framed_axis(&self) -> Option<usize> {
        self.frame_axis().filter(|_| self.input.framing.is_some())
    }

    pub(crate) fn weights(&self) -> Option<&View> {
        self.operand.as_ref().filter(|_| self.work == JobKind::Filter)
    }

    pub(crate) fn scale(&self) -> f64 {
        f64::from_bits(self.scale_bits)
    }

    /// The factors on the real and the imaginary parts of the input, and those of the output.
    pub(crate) fn factors(&self, Scale { before, after }: Scale) -> [[f64; 2]; 2] {
        let sign = |work| if self.conjugates && self.work == work { -1.0 } else { 1.0 };
        [[before, before * sign(JobKind::Inverse)], [after, after * sign(JobKind::Forward)]]
    }

    /// See [`Fourier::real_bin_zero`].
    pub(crate) fn real_bin_zero(&self) -> Option<f64> {
        self.real_bin_zero_bits.map(f64::from_bits)
    }

    pub(crate) fn arithmetic(&self) -> DType {
        self.output.element.dtype().precision()
    }

    pub fn signals(&self) -> usize {
        self.batch.iter().product()
    }

    /// The samples of one signal.
    pub(crate) fn samples(&self) -> usize {
        self.lengths.iter().product()
    }

    /// The bins of one whole spectrum.
    pub(crate) fn bins(&self) -> usize {
        self.spectrum_lens().iter().product()
    }

    pub(crate) fn spectrum_lens(&self) -> Vec<usize> {
        let mut lens = self.lengths.clone();
        if let Some(last) = lens.last_mut().filter(|_| self.is_real) {
            *last = *last / 2 + 1;
        }
        lens
    }

    pub(crate) fn views(&self) -> impl Iterator<Item = &View> {
        [&self.input, &self.output].into_iter().chain(&self.operand)
    }

    /// The caller's input, output and operand.
    pub(crate) fn tensors(&self) -> [Option<&View>; 3] {
        match &self.overlap {
            Some(overlap) => [Some(&self.input), Some(&overlap.signal), Some(&overlap.window)],
            None if self.work == JobKind::Zeros => [None, Some(&self.output), None],
            None if self.table.is_some() => [Some(&self.input), Some(&self.output), None],
            None => [Some(&self.input), Some(&self.output), self.operand.as_ref()],
        }
    }

    /// The same job on another number of entries of the first axis.
    pub(crate) fn with_outer_len(&self, len: usize) -> Self {
        self.with_batch(&[len])
    }

    /// The same job, with these lengths for its first batch axes. The strides stay.
    pub(crate) fn with_batch(&self, lens: &[usize]) -> Self {
        let mut job = self.clone();
        job.batch[..lens.len()].copy_from_slice(lens);
        for view in job.batched_views() {
            for (axis, &len) in view.axes.iter_mut().zip(lens) {
                *axis = ViewAxis::whole(len, axis.stride_elems);
            }
        }
        job
    }

    /// Orders the batch axes from the outermost, merges those that allow it, and sees that the
    /// first is outside all others. An STFT's frames stay as they are.
    fn with_simple_batch(mut self) -> Self {
        let count = self.batch.len() - usize::from(self.has_frames);
        let mut order: Vec<_> = (0..count).filter(|&axis| self.batch[axis] > 1).collect();
        order.sort_by_key(|&axis| Reverse(self.output.axes[axis].stride_elems.unsigned_abs()));

        // Each entry is one axis, as each view sees it.
        let as_seen = |axis| self.batched_views().map(|view| view.axes[axis]).collect::<Vec<_>>();
        let merged = shape::merge_axes(order.into_iter().map(as_seen), |outer, inner| {
            outer.iter().zip(inner).map(|(outer, &inner)| outer.merged(inner)).collect()
        });
        for (position, view) in self.batched_views().enumerate() {
            view.axes.splice(..count, merged.iter().map(|axis| axis[position]));
        }

        let strides = self.output.axes.iter().map(|axis| axis.stride_elems.unsigned_abs());
        if merged.is_empty() || strides.clone().max() != strides.clone().next() {
            for (position, view) in self.batched_views().enumerate() {
                // As in a dense batch, whose kernel it then shares. Weights are broadcast.
                let stride = if position < 2 { view.span_elems().len() as isize } else { 0 };
                view.axes.insert(0, ViewAxis::whole(1, stride));
            }
        }
        let batch = &self.input.axes[..self.input.axes.len() - self.lengths.len()];
        self.batch = batch.iter().map(|axis| axis.len).collect();
        self
    }

    /// The input, the output, and any weights.
    fn batched_views(&mut self) -> impl Iterator<Item = &mut View> {
        let weights = self.operand.as_mut().filter(|_| self.work == JobKind::Filter);
        [&mut self.input, &mut self.output].into_iter().chain(weights)
    }
}

impl Overlap {
    fn new(stage: &OverlapAdd) -> Self {
        Self {
            signal: stage.target.view.clone(),
            window: stage.window.view.clone(),
            framing: stage.framing.clone(),
            divides_by_envelope: stage.divides_by_envelope,
            factor_bits: stage.factor.to_bits(),
        }
    }
}

/// `view` with the batch axes first, and then those that `stage` transforms.
fn batch_first(stage: &Fourier, view: &View) -> View {
    let order = stage.batch_axes().chain(stage.axes.iter().copied());
    View { axes: order.map(|axis| view.axes[axis]).collect(), ..view.clone() }
}
