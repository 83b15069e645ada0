//! A transform and the layouts of its tensors, in the one form that every strategy plans from.

use std::cmp::Reverse;

use dftops_core::operator::{self, Call};
use dftops_core::{
    DType, Direction, Element, FilterProblem, Kind, Layout, Problem, Request, Scale, StftProblem,
};

use crate::Error;
use crate::view::{Framing, View, ViewAxis};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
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
    pub(crate) work: Work,
    pub(crate) is_real: bool,
    /// Whether the spectrum is stored conjugated, which turns the exponent's sign round. In a
    /// product, whether the operand is.
    pub(crate) conjugates: bool,
    scale_bits: u64,
    real_bin_zero_bits: u64,
    pub(crate) batch: Vec<usize>,
    /// Whether the last batch axis counts the frames of an STFT. No kernel depends on its length.
    has_frames: bool,
    pub(crate) lengths: Vec<usize>,
    pub(crate) input: View,
    pub(crate) output: View,
    /// A filter's weights, a product's second factor, or the window of a framed input.
    pub(crate) operand: Option<View>,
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
    pub frame_count: usize,
    pub frame_len: usize,
    pub divides_by_envelope: bool,
    /// Of [`Scale::after`], which waits for the last of the sums.
    pub factor_bits: u64,
}

impl Job {
    /// What an ONNX operator asks for.
    pub fn call(Call { work, input, operand, output, .. }: &Call) -> Result<Self, Error> {
        match work {
            operator::Work::Fourier(request) => {
                Self::request(request, input, operand.as_ref(), output)
            }
            &operator::Work::Product { conjugates } => {
                Self::product(input, required(operand.as_ref())?, conjugates, output)
            }
        }
    }

    /// `operand` is a filter's weights, or an STFT's window.
    pub fn request(
        request: &Request,
        input: &Layout,
        operand: Option<&Layout>,
        output: &Layout,
    ) -> Result<Self, Error> {
        match request {
            Request::Transform(problem) => Self::transform(problem, input, output),
            Request::Filter(problem) => Self::filter(problem, input, required(operand)?, output),
            Request::Stft(problem) if problem.frames.kind == Kind::RealToComplex => {
                Self::stft(problem, input, required(operand)?, output)
            }
            Request::Stft(problem) => Self::istft(problem, input, required(operand)?, output),
        }
    }

    /// The input of a complex transform may be real.
    pub fn transform(problem: &Problem, input: &Layout, output: &Layout) -> Result<Self, Error> {
        let is_complex = match problem.kind {
            Kind::ComplexToComplex => input.element().is_complex(),
            kind => kind == Kind::ComplexToReal,
        };
        check("input", input, is_complex, &problem.input_shape)?;
        check_output(output, problem.kind != Kind::ComplexToReal, &problem.output_shape)?;
        let is_inverse = problem.spectrum_is_input();
        let views = [view(problem, input, is_inverse), view(problem, output, !is_inverse)];
        let work = if is_inverse { Work::Inverse } else { Work::Forward };
        Ok(Self::new(work, problem, problem.scale(), views).simplified(problem, output))
    }

    pub fn filter(
        problem: &FilterProblem,
        input: &Layout,
        weights: &Layout,
        output: &Layout,
    ) -> Result<Self, Error> {
        let forward = &problem.forward;
        check("input", input, false, &forward.input_shape)?;
        check("weights", weights, true, &problem.weights_shape)?;
        check_output(output, false, &problem.output_shape)?;
        let weights = view(forward, &weights.broadcast_to(&forward.output_shape)?, true);
        let views = [view(forward, input, false), view(forward, output, false)];
        let job = Self::new(Work::Filter, forward, problem.scale(), views);
        Ok(Self { operand: Some(weights), ..job }.simplified(forward, output))
    }

    fn stft(
        problem: &StftProblem,
        signal: &Layout,
        window: &Layout,
        spectrum: &Layout,
    ) -> Result<Self, Error> {
        check("signal", signal, false, &problem.signal_shape)?;
        check("window", window, false, &[problem.window_len])?;
        check_output(spectrum, true, &problem.spectrum_shape)?;
        let frames = &problem.frames;

        let mut strides = signal.strides_elems().to_vec();
        strides.insert(strides.len() - 1, 0);
        let axes = frames.input_shape.iter().zip(strides);
        let framed = View {
            element: signal.element(),
            axes: axes.map(|(&len, stride)| ViewAxis::whole(len, stride)).collect(),
            framing: Some(Framing::of(problem)),
        };
        let views = [framed, view(frames, spectrum, true)];
        let job = Self::new(Work::Forward, frames, frames.scale(), views);
        let mut job = Self { has_frames: true, operand: Some(View::whole(window)), ..job };
        // The padding alone can fill a frame, and an empty tensor has no address.
        if signal.is_empty() {
            job.write_zeros(spectrum);
            return Ok(job);
        }
        Ok(job.simplified(frames, spectrum))
    }

    fn istft(
        problem: &StftProblem,
        spectrum: &Layout,
        window: &Layout,
        signal: &Layout,
    ) -> Result<Self, Error> {
        check("spectrum", spectrum, true, &problem.spectrum_shape)?;
        check("window", window, false, &[problem.window_len])?;
        check_output(signal, false, &problem.signal_shape)?;
        let is_double =
            [spectrum, window, signal].iter().any(|each| each.element().dtype() == DType::F64);
        let element = Element::Real(if is_double { DType::F64 } else { DType::F32 });
        let frames = &problem.frames;
        let dense = Layout::dense(element, &frames.output_shape)?;
        let views = [view(frames, spectrum, true), view(frames, &dense, false)];
        let scale = Scale::split(frames.scale());
        let job = Self::new(Work::Inverse, frames, scale.before, views);
        let mut job = Self { has_frames: true, ..job }.simplified(frames, &dense);
        if signal.is_empty() {
            job.write_zeros(signal);
        } else {
            job.overlap = Some(Overlap {
                signal: View::whole(signal),
                window: View::whole(window),
                framing: Framing::of(problem),
                frame_count: problem.frame_count(),
                frame_len: problem.frame_len(),
                divides_by_envelope: problem.divides_by_envelope,
                factor_bits: scale.after.to_bits(),
            });
        }
        Ok(job)
    }

    fn product(
        left: &Layout,
        right: &Layout,
        conjugates: bool,
        output: &Layout,
    ) -> Result<Self, Error> {
        check("input", left, true, output.shape())?;
        check("second input", right, true, output.shape())?;
        check_output(output, true, output.shape())?;
        Ok(Self {
            work: Work::Product,
            is_real: false,
            conjugates,
            scale_bits: 1_f64.to_bits(),
            real_bin_zero_bits: 0,
            batch: output.shape().into(),
            has_frames: false,
            lengths: Vec::new(),
            input: View::whole(left),
            output: View::whole(output),
            operand: Some(View::whole(right)),
            overlap: None,
            is_aligned: true,
        })
    }

    /// Whether there is anything for a strategy to do.
    pub(crate) fn transforms(&self) -> bool {
        !matches!(self.work, Work::Product | Work::Zeros)
    }

    pub(crate) fn frame_axis(&self) -> Option<usize> {
        self.has_frames.then(|| self.batch.len() - 1)
    }

    pub(crate) fn scale(&self) -> f64 {
        f64::from_bits(self.scale_bits)
    }

    /// The factors on the real and the imaginary parts of the input, and those of the output.
    pub(crate) fn factors(&self, Scale { before, after }: Scale) -> [[f64; 2]; 2] {
        let sign = |work| if self.conjugates && self.work == work { -1.0 } else { 1.0 };
        [[before, before * sign(Work::Inverse)], [after, after * sign(Work::Forward)]]
    }

    /// [`Problem::real_bin_zero`], if the input is real and the output is not.
    pub(crate) fn real_bin_zero(&self) -> Option<f64> {
        let has_real_bins = !self.input.element.is_complex() && self.output.element.is_complex();
        has_real_bins.then(|| f64::from_bits(self.real_bin_zero_bits))
    }

    pub(crate) fn arithmetic(&self) -> DType {
        let is_double = self.views().any(|view| view.element.dtype() == DType::F64);
        if is_double { DType::F64 } else { DType::F32 }
    }

    pub(crate) fn signals(&self) -> usize {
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
            None if self.work == Work::Zeros => [None, Some(&self.output), None],
            None => [Some(&self.input), Some(&self.output), self.operand.as_ref()],
        }
    }

    /// The same job on another number of entries of the first axis.
    pub(crate) fn with_outer_len(&self, len: usize) -> Self {
        let mut job = self.clone();
        job.batch[0] = len;
        for view in job.batched_views() {
            view.axes[0] = ViewAxis::whole(len, view.axes[0].stride_elems);
        }
        job
    }

    fn new(work: Work, problem: &Problem, scale: f64, [input, output]: [View; 2]) -> Self {
        let lengths: Vec<_> = problem.axes.iter().map(|axis| axis.signal_len).collect();
        let batch = input.axes[..input.axes.len() - lengths.len()].iter().map(|axis| axis.len);
        Self {
            work,
            is_real: problem.kind != Kind::ComplexToComplex,
            conjugates: (work == Work::Inverse) != (problem.direction == Direction::Inverse),
            scale_bits: scale.to_bits(),
            real_bin_zero_bits: problem.real_bin_zero().to_bits(),
            batch: batch.collect(),
            has_frames: false,
            lengths,
            input,
            output,
            operand: None,
            overlap: None,
            is_aligned: true,
        }
    }

    fn simplified(mut self, problem: &Problem, output: &Layout) -> Self {
        if problem.is_empty() || output.is_empty() {
            self.write_zeros(output);
        } else {
            self.simplify_batch();
        }
        self
    }

    fn write_zeros(&mut self, output: &Layout) {
        (self.work, self.output) = (Work::Zeros, View::whole(output));
        (self.batch, self.has_frames, self.lengths) = (output.shape().into(), false, Vec::new());
    }

    /// Orders the batch axes from the outermost, merges those that allow it, and sees that the
    /// first is outside all others. An STFT's frames stay as they are.
    fn simplify_batch(&mut self) {
        let count = self.batch.len() - usize::from(self.has_frames);
        let mut order: Vec<_> = (0..count).filter(|&axis| self.batch[axis] > 1).collect();
        order.sort_by_key(|&axis| Reverse(self.output.axes[axis].stride_elems.unsigned_abs()));

        // Each entry is one axis, as each view sees it.
        let mut merged: Vec<Vec<ViewAxis>> = Vec::new();
        for axis in order {
            let inner: Vec<_> = self.batched_views().map(|view| view.axes[axis]).collect();
            let joined: Option<Vec<_>> = merged.last().and_then(|outer| {
                outer.iter().zip(&inner).map(|(outer, &inner)| outer.merged(inner)).collect()
            });
            merged.truncate(merged.len() - usize::from(joined.is_some()));
            merged.push(joined.unwrap_or(inner));
        }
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
    }

    /// The input, the output, and any weights.
    fn batched_views(&mut self) -> impl Iterator<Item = &mut View> {
        let weights = self.operand.as_mut().filter(|_| self.work == Work::Filter);
        [&mut self.input, &mut self.output].into_iter().chain(weights)
    }
}

/// `layout` as a view of the problem's whole signals, or of their whole spectra.
fn view(problem: &Problem, layout: &Layout, is_spectrum: bool) -> View {
    let (shape, strides) = (layout.shape(), layout.strides_elems());
    let is_batch = |index: &usize| problem.axes.iter().all(|axis| axis.index != *index);
    let batch = (0..shape.len()).filter(is_batch).map(|at| ViewAxis::whole(shape[at], strides[at]));
    let transformed = problem.axes.iter().enumerate().map(|(position, axis)| {
        let is_onesided =
            problem.kind != Kind::ComplexToComplex && position + 1 == problem.axes.len();
        let len = if is_spectrum && is_onesided { axis.onesided_len() } else { axis.signal_len };
        let (head, tail) = match axis.modes {
            Some(modes) if is_spectrum => (modes.low, modes.high),
            _ => (shape[axis.index].min(len), 0),
        };
        ViewAxis { len, head, tail, stride_elems: strides[axis.index] }
    });
    View { element: layout.element(), axes: batch.chain(transformed).collect(), framing: None }
}

fn required(operand: Option<&Layout>) -> Result<&Layout, Error> {
    operand.ok_or(Error::NullBuffer("operand"))
}

fn check(role: &'static str, layout: &Layout, complex: bool, shape: &[usize]) -> Result<(), Error> {
    if layout.element().is_complex() == complex && layout.shape() == shape {
        return Ok(());
    }
    let expected = format!("{}, of shape {shape:?}", if complex { "complex" } else { "real" });
    let got = format!("{}, of shape {:?}", layout.element(), layout.shape());
    Err(Error::Operand { role, expected, got })
}

fn check_output(layout: &Layout, complex: bool, shape: &[usize]) -> Result<(), Error> {
    check("output", layout, complex, shape)?;
    if layout.is_nested() {
        return Ok(());
    }
    let got = format!("of strides {:?}", layout.strides_elems());
    Err(Error::Operand { role: "output", expected: "free of overlap".into(), got })
}
