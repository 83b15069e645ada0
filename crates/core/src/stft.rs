//! The short-time Fourier transform of real signals, and its inverse.

use std::ops::Range;

use crate::dim::{Algebra, Numbers, Op};
use crate::rule::onesided_len;
use crate::{DType, Direction, Error, Kind, Problem, Scaling, Transform, shape};

/// What lies beyond the ends of a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Nothing: the first frame starts at the first sample.
    #[default]
    None,
    /// Half a frame of zeros at each end, so that the first frame is centred on the first sample.
    Zeros,
    /// Half a frame of the signal at each end, mirrored about the end sample.
    Reflect,
}

/// How signals are cut into frames. It describes both directions, which follow PyTorch's.
///
/// Signals have the shape `[..., samples]` and spectra `[..., frames, frame_len / 2 + 1]`. The
/// window is a real vector; one shorter than a frame lies in its middle, between zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stft {
    frame_len: usize,
    hop_len: usize,
    padding: Padding,
    /// At most half a frame.
    pad_len: usize,
    scaling: Scaling,
}

/// A checked [`Stft`] of one shape, in one direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StftProblem {
    pub hop_len: usize,
    pub padding: Padding,
    pad_len: usize,
    pub window_len: usize,
    /// Whether the inverse divides the overlapped frames by their overlapped squared windows.
    pub divides_by_envelope: bool,
    pub signal_shape: Vec<usize>,
    pub spectrum_shape: Vec<usize>,
    /// The transform between all the frames, `[..., frames, frame_len]`, and the spectrum.
    pub frames: Problem,
}

impl Stft {
    /// The inverse writes zero where the squared windows sum to no more than this times the
    /// window's largest finite square. There the window is lost in the rounding of `dtype`'s
    /// arithmetic. Everywhere else it divides by that sum.
    #[doc(hidden)]
    pub const fn relative_envelope_floor(dtype: DType) -> f64 {
        let epsilon = if matches!(dtype, DType::F64) { f64::EPSILON } else { f32::EPSILON as f64 };
        epsilon * epsilon
    }

    /// Frames of `frame_len` samples that start `hop_len` apart.
    pub fn new(frame_len: usize, hop_len: usize) -> Self {
        Self { frame_len, hop_len, padding: Padding::None, pad_len: 0, scaling: Scaling::default() }
    }

    /// Sets the padding, which is [`Padding::None`] by default. The inverse cuts it off.
    #[must_use]
    pub fn with_padding(self, padding: Padding) -> Self {
        let pad_len = if padding == Padding::None { 0 } else { self.frame_len / 2 };
        Self { padding, pad_len, ..self }
    }

    /// Shortens the padding at each end to `pad_len` samples.
    pub(crate) fn with_pad_len(self, pad_len: usize) -> Self {
        Self { pad_len: pad_len.min(self.pad_len), ..self }
    }

    /// Sets the scaling of each frame's transform, which is [`Scaling::Backward`] by default.
    #[must_use]
    pub fn with_scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// The shape of the spectra of signals of shape `signal`.
    pub fn spectrum_shape(&self, signal: &[usize]) -> Result<Vec<usize>, Error> {
        self.spectrum_dims(&Numbers, signal)
    }

    /// The shape of the signals that the frames of `spectrum` cover, less the padding.
    pub fn signal_shape(&self, spectrum: &[usize]) -> Result<Vec<usize>, Error> {
        self.signal_dims(&Numbers, spectrum)
    }

    pub(crate) fn spectrum_dims<A: Algebra>(
        &self,
        algebra: &A,
        signal: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        self.check_lengths()?;
        let [batch @ .., samples] = signal else {
            return Err(Error::Rank { needed: 1, rank: 0 });
        };
        let mirrored = if self.padding == Padding::Reflect { self.pad_len + 1 } else { 0 };
        let needed = self.unpadded_len().max(mirrored);
        if let Some(samples) = algebra.known(*samples).filter(|&samples| samples < needed) {
            return Err(Error::SignalTooShort { samples, needed });
        }
        let room = algebra.apply_constant(Op::Sub, *samples, self.unpadded_len());
        let hops = algebra.apply_constant(Op::FloorDiv, room, self.hop_len);
        let frames = algebra.apply_constant(Op::Add, hops, 1);
        Ok([batch, &[frames, algebra.constant(self.bins())]].concat())
    }

    pub(crate) fn signal_dims<A: Algebra>(
        &self,
        algebra: &A,
        spectrum: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        self.check_lengths()?;
        let [batch @ .., frames, bins] = spectrum else {
            return Err(Error::Rank { needed: 2, rank: spectrum.len() });
        };
        if let Some(bins) = algebra.known(*bins).filter(|&bins| bins != self.bins()) {
            return Err(Error::Bins { bins, needed: self.bins() });
        }
        if algebra.known(*frames) == Some(0) {
            return Err(Error::NoFrames);
        }
        let hops = algebra.apply_constant(Op::Sub, *frames, 1);
        let reach = algebra.apply_constant(Op::Mul, hops, self.hop_len);
        Ok([batch, &[algebra.apply_constant(Op::Add, reach, self.unpadded_len())]].concat())
    }

    /// The forward transform of signals of one shape.
    #[doc(hidden)]
    pub fn problem(&self, signal: &[usize], window: &[usize]) -> Result<StftProblem, Error> {
        let spectrum = self.spectrum_shape(signal)?;
        let frames = [&spectrum[..spectrum.len() - 1], &[self.frame_len]].concat();
        let transform = Transform::new(Kind::RealToComplex, Direction::Forward, [-1]);
        let frames = transform.with_scaling(self.scaling).problem(&frames)?;
        self.bind(signal.to_vec(), spectrum, window, frames)
    }

    /// The inverse of spectra of one shape. With `samples`, the signals have that length: they go
    /// on into the padding at the end, and then with zeros.
    #[doc(hidden)]
    pub fn inverse_problem(
        &self,
        spectrum: &[usize],
        window: &[usize],
        samples: Option<usize>,
    ) -> Result<StftProblem, Error> {
        let mut signal = self.signal_shape(spectrum)?;
        shape::size_bytes(&signal, size_of::<f64>())?;
        if let (Some(last), Some(samples)) = (signal.last_mut(), samples) {
            *last = samples;
        }
        let transform = Transform::new(Kind::ComplexToReal, Direction::Inverse, [-1]);
        let transform = transform.with_lengths([self.frame_len]).with_scaling(self.scaling);
        self.bind(signal, spectrum.to_vec(), window, transform.problem(spectrum)?)
    }

    fn bind(
        &self,
        signal_shape: Vec<usize>,
        spectrum_shape: Vec<usize>,
        window: &[usize],
        frames: Problem,
    ) -> Result<StftProblem, Error> {
        let Self { frame_len, hop_len, padding, pad_len, .. } = *self;
        shape::size_bytes(&signal_shape, size_of::<f64>())?;
        shape::size_bytes(&[hop_len], size_of::<f64>())?;
        match *window {
            [window_len] if (1..=frame_len).contains(&window_len) => Ok(StftProblem {
                hop_len,
                padding,
                pad_len,
                window_len,
                divides_by_envelope: true,
                signal_shape,
                spectrum_shape,
                frames,
            }),
            _ => Err(Error::Window { shape: window.to_vec(), frame_len }),
        }
    }

    /// The length of a signal that fills one frame.
    fn unpadded_len(&self) -> usize {
        self.frame_len - 2 * self.pad_len
    }

    fn bins(&self) -> usize {
        onesided_len(&Numbers, self.frame_len)
    }

    fn check_lengths(&self) -> Result<(), Error> {
        if self.frame_len == 0 || self.hop_len == 0 {
            return Err(Error::Framing { frame_len: self.frame_len, hop_len: self.hop_len });
        }
        Ok(())
    }
}

impl StftProblem {
    pub fn frame_len(&self) -> usize {
        self.frames.signal_samples()
    }

    /// The number of frames of one signal.
    pub fn frame_count(&self) -> usize {
        self.spectrum_shape[self.spectrum_shape.len() - 2]
    }

    /// The number of samples in one signal.
    pub fn samples(&self) -> usize {
        self.signal_shape[self.signal_shape.len() - 1]
    }

    /// The samples of padding before a signal.
    pub fn pad_len(&self) -> usize {
        self.pad_len
    }

    /// The part of a frame that the window covers.
    pub fn window_range(&self) -> Range<usize> {
        let start = (self.frame_len() - self.window_len) / 2;
        start..start + self.window_len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whisper_has_a_frame_for_each_hop_and_one_more() {
        let stft = Stft::new(400, 160).with_padding(Padding::Reflect);
        assert_eq!(stft.spectrum_shape(&[2, 480_000]), Ok(vec![2, 3001, 201]));
        assert_eq!(stft.signal_shape(&[2, 3001, 201]), Ok(vec![2, 480_000]));
    }

    #[test]
    fn meaningless_requests_are_refused() {
        let stft = Stft::new(8, 2);
        let too_short = |samples, needed| Err(Error::SignalTooShort { samples, needed });
        assert_eq!(stft.spectrum_shape(&[7]), too_short(7, 8));
        assert_eq!(stft.with_padding(Padding::Reflect).spectrum_shape(&[4]), too_short(4, 5));
        assert_eq!(stft.signal_shape(&[3, 4]), Err(Error::Bins { bins: 4, needed: 5 }));
        assert_eq!(stft.signal_shape(&[0, 5]), Err(Error::NoFrames));
        assert!(matches!(stft.problem(&[8], &[9]), Err(Error::Window { .. })));
        assert!(matches!(Stft::new(8, 0).spectrum_shape(&[8]), Err(Error::Framing { .. })));
    }
}
