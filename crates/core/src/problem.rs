//! A transform bound to the shape of its input: what every back end plans from.

use crate::dim::Numbers;
use crate::rule::{onesided_len, spectrum_is_input};
use crate::{Direction, Holding, Kind, Modes, Scaling};

/// A transform multiplies its sums by the number of samples to this power.
pub fn norm_power(scaling: Scaling, direction: Direction) -> f64 {
    match (scaling, direction) {
        (Scaling::Ortho, _) => -0.5,
        (Scaling::Backward, Direction::Inverse) | (Scaling::Forward, Direction::Forward) => -1.0,
        _ => 0.0,
    }
}

/// One transformed axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis<Dim = usize> {
    /// Its position in the shape.
    pub index: usize,
    /// The length of the transform. The input may be shorter or longer.
    pub signal_len: Dim,
    /// The bins that the spectrum holds, if not all. See [`Problem::spectrum_is_input`].
    pub modes: Option<Modes>,
}

impl Axis {
    /// The number of bins along this axis when it is the onesided one.
    pub fn onesided_len(self) -> usize {
        onesided_len(&Numbers, self.signal_len)
    }
}

/// A factor on the result, beside the scaling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gain(u32);

impl Gain {
    pub const ONE: Self = Self::new(1.0);

    pub const fn new(factor: f32) -> Self {
        Self(factor.to_bits())
    }

    pub const fn factor(self) -> f32 {
        f32::from_bits(self.0)
    }
}

/// A checked transform of one input shape, made by [`crate::Transform::problem`].
///
/// The sizes of its tensors fit an `isize` in every dtype. A complex number is one element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Problem {
    pub kind: Kind,
    pub direction: Direction,
    pub scaling: Scaling,
    pub gain: Gain,
    /// Distinct, and at least one. In a real transform the last is the onesided one.
    pub axes: Vec<Axis>,
    pub input_shape: Vec<usize>,
    pub output_shape: Vec<usize>,
    pub input_holding: Holding,
    pub output_holding: Holding,
}

impl Problem {
    /// The number of samples in one signal.
    pub(crate) fn signal_samples(&self) -> usize {
        self.axes.iter().map(|axis| axis.signal_len).product()
    }

    /// Which side holds only the kept modes, where an axis has any.
    pub fn spectrum_is_input(&self) -> bool {
        spectrum_is_input(self.kind, self.direction)
    }

    /// The factor on the unscaled sum. [`crate::Scale`] says where to apply it.
    pub fn scale(&self) -> f64 {
        let samples = self.signal_samples().max(1) as f64;
        samples.powf(norm_power(self.scaling, self.direction)) * f64::from(self.gain.factor())
    }

    /// A real input has *real bins*: those that are their own mirror images along every axis (see
    /// [`Modes::own_images`]). This is the imaginary part that a back end gives them, exactly.
    ///
    /// Its sign decides between a phase of pi and one of -pi, and is PyTorch's: its `ihfft` and
    /// `ifft` conjugate a forward transform. Any other real part that is zero is stored as +0, so
    /// that the phase of silence is zero.
    pub fn real_bin_zero(&self) -> f64 {
        if self.direction == Direction::Inverse && self.axes.len() == 1 { -0.0 } else { 0.0 }
    }

    /// Whether no input value reaches the output, which then holds zeros or nothing.
    pub fn is_empty(&self) -> bool {
        self.input_shape.contains(&0) || self.signal_samples() == 0
    }

    /// The real numbers in a dense input.
    pub fn input_scalars(&self) -> usize {
        scalars(&self.input_shape, self.kind != Kind::RealToComplex)
    }

    /// The real numbers in a dense output.
    pub fn output_scalars(&self) -> usize {
        scalars(&self.output_shape, self.kind != Kind::ComplexToReal)
    }
}

fn scalars(shape: &[usize], complex: bool) -> usize {
    shape.iter().product::<usize>() * if complex { 2 } else { 1 }
}
