//! What `dftops.fft` asks for, apart from any tensor.

use std::sync::OnceLock;

use dftops_core::{
    Call, Cosine, CosineType, Direction, Kind, Modes, Padding, Request, Scaling, SpectralFilter,
    Stft, Transform,
};
use dftops_cpu::Cpu;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::tensor::{Memory, swap_last};
use crate::{cuda, exception};

/// In Python the spectra of an STFT are `[..., bins, frames]`, as PyTorch's are.
#[pyclass(frozen, module = "dftops._native")]
pub struct Operation {
    description: Description,
    /// Its first call on the CPU, which later ones with the same layouts need not check again.
    first_call: OnceLock<Call>,
}

enum Description {
    Transform(Transform),
    Filter(SpectralFilter),
    Stft(Stft),
    InverseStft(Stft, Option<usize>),
    Cosine(Cosine),
}

/// A request, with tensors that are on one device. The output is writable.
pub struct Arguments {
    pub request: Request,
    pub input: Memory,
    pub operand: Option<Memory>,
    pub output: Memory,
}

#[pymethods]
impl Operation {
    /// `modes` has the low and the high modes that are kept along each axis.
    #[staticmethod]
    #[pyo3(signature = (kind, inverse, axes, lengths, norm, modes = None))]
    fn transform(
        kind: &str,
        inverse: bool,
        axes: Vec<isize>,
        lengths: Option<Vec<usize>>,
        norm: &Bound<'_, PyAny>,
        modes: Option<Vec<(usize, usize)>>,
    ) -> PyResult<Self> {
        let kind = match kind {
            "r2c" => Kind::RealToComplex,
            "c2r" => Kind::ComplexToReal,
            _ => Kind::ComplexToComplex,
        };
        let direction = if inverse { Direction::Inverse } else { Direction::Forward };
        let mut transform = Transform::new(kind, direction, axes).with_scaling(scaling(norm)?);
        if let Some(modes) = modes {
            transform =
                transform.with_modes(modes.into_iter().map(|(low, high)| Modes { low, high }));
        }
        Ok(Self::new(Description::Transform(match lengths {
            Some(lengths) => transform.with_lengths(lengths),
            None => transform,
        })))
    }

    #[staticmethod]
    fn filter(axes: Vec<isize>, lengths: Vec<usize>) -> Self {
        Self::new(Description::Filter(SpectralFilter::new(axes).with_lengths(lengths)))
    }

    #[staticmethod]
    fn stft(
        frame_len: usize,
        hop_len: usize,
        pad_mode: Option<&str>,
        norm: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        Ok(Self::new(Description::Stft(framing(frame_len, hop_len, pad_mode, norm)?)))
    }

    #[staticmethod]
    fn istft(
        frame_len: usize,
        hop_len: usize,
        center: bool,
        norm: &Bound<'_, PyAny>,
        samples: Option<usize>,
    ) -> PyResult<Self> {
        let stft = framing(frame_len, hop_len, center.then_some("constant"), norm)?;
        Ok(Self::new(Description::InverseStft(stft, samples)))
    }

    #[staticmethod]
    fn cosine(
        cosine_type: i64,
        inverse: bool,
        axes: Vec<isize>,
        lengths: Vec<usize>,
        norm: &Bound<'_, PyAny>,
        orthogonalizes: Option<bool>,
    ) -> PyResult<Self> {
        Ok(Self::new(Description::Cosine(Cosine {
            cosine_type: CosineType::try_from(cosine_type)
                .map_err(|error| PyValueError::new_err(error.to_string()))?,
            direction: if inverse { Direction::Inverse } else { Direction::Forward },
            axes,
            lengths: Some(lengths),
            scaling: scaling(norm)?,
            orthogonalizes,
        })))
    }

    /// The shape to allocate. An STFT's is `[..., frames, bins]`, for the caller to transpose.
    fn output_shape(&self, mut input: Vec<usize>) -> PyResult<Vec<usize>> {
        match &self.description {
            Description::Transform(transform) => transform.output_shape(&input),
            Description::Filter(filter) => filter.output_shape(&input),
            Description::Stft(stft) => stft.spectrum_shape(&input),
            Description::InverseStft(stft, samples) => {
                swap_last(&mut input);
                stft.inverse_problem(&input, &[1], *samples).map(|problem| problem.signal_shape)
            }
            Description::Cosine(cosine) => {
                cosine.problem(&input, false).map(|problem| problem.shapes.output_shape)
            }
        }
        .map_err(exception)
    }

    /// Runs on the CPU, without the interpreter's lock.
    fn run(
        &self,
        input: &Bound<'_, PyAny>,
        operand: Option<&Bound<'_, PyAny>>,
        output: &Bound<'_, PyAny>,
        threads: usize,
    ) -> PyResult<()> {
        let (py, (input, operand, output)) =
            (input.py(), self.tensors(input, operand, output, None)?);
        let known = self.first_call.get().filter(|call| {
            (call.input(), call.output()) == (&input.layout, &output.layout)
                && call.operand() == operand.as_ref().map(|operand| &operand.layout)
        });
        let addresses =
            [input.address, operand.as_ref().map_or(0, |operand| operand.address), output.address];
        let mut other = None;
        let call = match known {
            Some(call) => call,
            None => {
                let request = self.request(&input, operand.as_ref())?;
                let operand = operand.map(|operand| operand.layout);
                let call =
                    Call::new(request, input.layout, operand, output.layout).map_err(exception)?;
                &*other.insert(call)
            }
        };
        let run = || {
            let [input, operand, output] =
                addresses.map(std::ptr::with_exposed_provenance_mut::<u8>);
            Cpu::new().with_threads(threads).with_engine(|engine| {
                // SAFETY: Python's objects keep their memory for the length of this call, and
                // `tensors` saw that it is the host's and that the output is writable.
                unsafe { engine.call_raw(call, input, operand, output) }
            })?
        };
        py.detach(run).map_err(exception)?;
        if let Some(call) = other {
            _ = self.first_call.set(call);
        }
        Ok(())
    }

    /// Puts the work on a CUDA stream. See [`cuda::enqueue`].
    fn enqueue(
        &self,
        input: &Bound<'_, PyAny>,
        operand: Option<&Bound<'_, PyAny>>,
        output: &Bound<'_, PyAny>,
        gpu: usize,
        stream: usize,
        allocate: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let (py, (input, operand, output)) =
            (input.py(), self.tensors(input, operand, output, Some(gpu))?);
        let request = self.request(&input, operand.as_ref())?;
        cuda::enqueue(py, Arguments { request, input, operand, output }, gpu, stream, allocate)
    }
}

impl Operation {
    fn new(description: Description) -> Self {
        Self { description, first_call: OnceLock::new() }
    }

    /// The input, the operand and the output, with the axes in the engine's order.
    fn tensors(
        &self,
        input: &Bound<'_, PyAny>,
        operand: Option<&Bound<'_, PyAny>>,
        output: &Bound<'_, PyAny>,
        gpu: Option<usize>,
    ) -> PyResult<(Memory, Option<Memory>, Memory)> {
        let (mut input, mut output) = (Memory::of(input)?, Memory::of(output)?);
        let operand = operand.map(Memory::of).transpose()?;
        if [&input, &output].into_iter().chain(&operand).any(|memory| memory.gpu != gpu) {
            return Err(PyValueError::new_err("all the tensors must be on one device"));
        }
        if !output.is_writable {
            return Err(PyValueError::new_err("the output is read-only"));
        }
        match self.description {
            Description::Stft(_) => output.swap_last_axes()?,
            Description::InverseStft(..) => input.swap_last_axes()?,
            _ => {}
        }
        Ok((input, operand, output))
    }

    fn request(&self, input: &Memory, operand: Option<&Memory>) -> PyResult<Request> {
        let second = operand.map_or(&[][..], |operand| operand.layout.shape());
        let request = match &self.description {
            Description::Transform(transform) => {
                transform.problem(input.layout.shape()).map(Request::Transform)
            }
            Description::Filter(filter) => {
                filter.problem(input.layout.shape(), second).map(Request::Filter)
            }
            Description::Stft(stft) => {
                stft.problem(input.layout.shape(), second).map(Request::Stft)
            }
            Description::InverseStft(stft, samples) => {
                stft.inverse_problem(input.layout.shape(), second, *samples).map(Request::Stft)
            }
            Description::Cosine(cosine) => {
                let is_complex = input.layout.element().is_complex();
                cosine.problem(input.layout.shape(), is_complex).map(Request::Cosine)
            }
        };
        request.map_err(exception)
    }
}

fn framing(
    frame_len: usize,
    hop_len: usize,
    pad_mode: Option<&str>,
    norm: &Bound<'_, PyAny>,
) -> PyResult<Stft> {
    let padding = match pad_mode {
        None => Padding::None,
        Some("constant") => Padding::Zeros,
        Some("reflect") => Padding::Reflect,
        Some(other) => {
            return Err(PyValueError::new_err(format!(
                "pad_mode is '{other}'; it must be 'reflect' or 'constant'"
            )));
        }
    };
    Ok(Stft::new(frame_len, hop_len).with_padding(padding).with_scaling(scaling(norm)?))
}

fn scaling(norm: &Bound<'_, PyAny>) -> PyResult<Scaling> {
    match norm.extract::<Option<&str>>() {
        Ok(None | Some("backward")) => Ok(Scaling::Backward),
        Ok(Some("ortho")) => Ok(Scaling::Ortho),
        Ok(Some("forward")) => Ok(Scaling::Forward),
        _ => Err(PyValueError::new_err(format!(
            "Invalid norm value {norm:?}; it must be 'backward', 'ortho' or 'forward'"
        ))),
    }
}
