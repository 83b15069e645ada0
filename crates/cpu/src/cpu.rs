//! The engine's public face.

use dftops_core::{Request, SpectralFilter, Stft, Transform};

use crate::{Engine, Error, Simd, View, ViewMut};

/// Runs transforms on the processor.
///
/// Inputs are never written to. Arithmetic is in `f64` if all the tensors are, and in `f32` for any
/// mix of `f32`, `f16` and `bf16`. A real input may stand for a complex one. Plans are cached, and
/// results do not depend on the number of threads.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    threads: usize,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// Uses all cores for a call that is large enough to gain from them.
    pub fn new() -> Self {
        Self { threads: usize::MAX }
    }

    /// Uses at most `threads` threads, the calling one included. Zero means all cores.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        if threads == 0 { Self::new() } else { Self { threads } }
    }

    /// The instruction set in use: `avx512`, `avx2`, `neon`, `simd128` or `portable`. It is the
    /// best at hand, unless the environment variable `DFTOPS_SIMD` names another.
    pub fn simd() -> Result<&'static str, Error> {
        Simd::in_use().map(Simd::name)
    }

    /// Transforms `input` into `output`, which has the shape [`Transform::output_shape`].
    pub fn transform(
        &self,
        transform: &Transform,
        input: View,
        output: ViewMut,
    ) -> Result<(), Error> {
        self.run(Request::Transform(transform.problem(input.layout.shape())?), input, None, output)
    }

    /// Filters `input` into `output`, which has the shape [`SpectralFilter::output_shape`].
    pub fn filter(
        &self,
        filter: &SpectralFilter,
        input: View,
        weights: View,
        output: ViewMut,
    ) -> Result<(), Error> {
        let problem = filter.problem(input.layout.shape(), weights.layout.shape())?;
        self.run(Request::Filter(problem), input, Some(weights), output)
    }

    /// Writes the spectra of the frames of `signal`, in the shape [`Stft::spectrum_shape`].
    pub fn stft(
        &self,
        stft: &Stft,
        signal: View,
        window: View,
        spectrum: ViewMut,
    ) -> Result<(), Error> {
        let problem = stft.problem(signal.layout.shape(), window.layout.shape())?;
        self.run(Request::Stft(problem), signal, Some(window), spectrum)
    }

    /// Undoes [`Self::stft`]. The last axis of `signal` may be shorter or longer than in
    /// [`Stft::signal_shape`]. A sample that no window covers is zero.
    pub fn istft(
        &self,
        stft: &Stft,
        spectrum: View,
        window: View,
        signal: ViewMut,
    ) -> Result<(), Error> {
        let samples = signal.0.layout.shape().last().copied();
        let problem =
            stft.inverse_problem(spectrum.layout.shape(), window.layout.shape(), samples)?;
        self.run(Request::Stft(problem), spectrum, Some(window), signal)
    }

    /// As [`Engine::run`].
    #[doc(hidden)]
    pub fn run(
        &self,
        request: Request,
        input: View,
        operand: Option<View>,
        output: ViewMut,
    ) -> Result<(), Error> {
        self.with_engine(|engine| engine.run(request, input, operand, output))?
    }

    /// Lends the engine, with these threads.
    #[doc(hidden)]
    pub fn with_engine<T>(&self, work: impl FnOnce(Engine) -> T) -> Result<T, Error> {
        #[cfg(not(target_family = "wasm"))]
        let pool = Some(&crate::pool::AtMost(self.threads) as &dyn crate::Threads);
        #[cfg(target_family = "wasm")]
        let pool = None;
        Ok(work(Engine { simd: Simd::in_use()?, threads: pool.filter(|_| self.threads > 1) }))
    }
}
