//! ONNX's own `DFT` and `STFT`, for hosts that meet them with their arguments known only at run time.
//!
//! Their real tensors end in an axis of 1.

use super::{Error, Fft, FftAxis, Length, ShortTime};
use crate::{Call, DType, Direction, Kind, shape};

/// The arguments of a `DFT` node: as a host gets them, or with a resolved axis and a symbolic length.
#[derive(Clone, Copy, Debug)]
pub struct Dft<Axis = i64, Len = i64> {
    /// A negative one counts the axis of components too.
    pub axis: Axis,
    pub length: Option<Len>,
    pub is_inverse: bool,
    pub is_onesided: bool,
}

impl<Axis, Len> Dft<Axis, Len> {
    /// Whether its input is the onesided spectrum of a real signal.
    pub fn reads_half(&self) -> bool {
        self.is_onesided && self.is_inverse
    }

    /// Whether its output is.
    pub fn writes_half(&self) -> bool {
        self.is_onesided && !self.is_inverse
    }
}

impl Dft {
    /// The axis of a node that gives none.
    pub fn default_axis(opset: i64) -> i64 {
        if opset < 20 { 1 } else { -2 }
    }

    pub fn call(self, dtype: DType, input: &[usize]) -> Result<Call, Error> {
        let Some((&components @ (1 | 2), elements)) = input.split_last() else {
            return Err(Error::Standard(
                "the input must end in an axis of 1 (real) or 2 (complex)",
            ));
        };
        let is_input_real = components == 1;
        if self.is_onesided && is_input_real == self.is_inverse {
            return Err(Error::Standard(
                "a onesided DFT takes real input, and its inverse complex",
            ));
        }
        let axis = shape::axis_index(self.axis.clamp(-999, 999) as isize, input.len())? as isize;
        let length = self.length.map(positive).transpose()?.map_or(Length::Default, Length::Fixed);
        let direction = if self.is_inverse { Direction::Inverse } else { Direction::Forward };
        let fft =
            Fft::new(vec![FftAxis::new(axis, length)], direction, is_input_real, self.is_onesided);
        let mut call = fft.call(dtype, if is_input_real { elements } else { input }, &[])?;
        call.output_shape.extend((fft.kind() == Kind::ComplexToReal).then_some(1));
        Ok(call)
    }
}

/// A onesided `STFT` of a real signal, which older exporters write without its last axis.
///
/// If the node has no window, the call's operand is still one: the host supplies ones.
pub fn stft(
    dtype: DType,
    signal: &[usize],
    frame_step: i64,
    window: Option<&[usize]>,
    frame_length: Option<i64>,
) -> Result<Call, Error> {
    let (&[batch, samples] | &[batch, samples, 1]) = signal else {
        return Err(Error::Standard("the signal of a onesided STFT must be [batch, samples, 1]"));
    };
    let frame_len = match (window, frame_length.map(positive).transpose()?) {
        (None, frame_len) => frame_len.unwrap_or(samples),
        (Some(&[len]), frame_len) if frame_len.is_none_or(|frame_len| frame_len == len) => len,
        _ => return Err(Error::Standard("the window must be a vector of frame_length samples")),
    };
    let node = ShortTime::new(Direction::Forward, frame_len, positive(frame_step)?);
    node.call(dtype, &[batch, samples], &[frame_len], &[])
}

fn positive(value: i64) -> Result<usize, Error> {
    let value = usize::try_from(value).ok().filter(|&value| value > 0);
    value.ok_or(Error::Standard("dft_length, frame_length and frame_step must be 1 or more"))
}
