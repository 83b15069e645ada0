//! `dftops::Stft` and `Istft`

use super::attribute::Given;
use super::host_tensor::HostTensor;
use super::{Attribute, AttributeKind, Error, Form, Length};
use crate::dim::{Algebra, Numbers};
use crate::{Call, DType, Direction, Gain, Padding, Request, Scaling, Stft};

pub(super) const FORWARD_ATTRIBUTES: &[(&str, AttributeKind)] = &[
    ("frame_length", AttributeKind::Int),
    ("hop_length", AttributeKind::Int),
    ("pad_length", AttributeKind::Int),
    ("norm", AttributeKind::Text),
    ("scale", AttributeKind::Float),
    ("perm", AttributeKind::Ints),
    ("pad_mode", AttributeKind::Text),
    ("output_parts_axis", AttributeKind::Int),
    ("output", AttributeKind::Text),
];
pub(super) const INVERSE_ATTRIBUTES: &[(&str, AttributeKind)] = &[
    ("frame_length", AttributeKind::Int),
    ("hop_length", AttributeKind::Int),
    ("pad_length", AttributeKind::Int),
    ("norm", AttributeKind::Text),
    ("scale", AttributeKind::Float),
    ("perm", AttributeKind::Ints),
    ("length", AttributeKind::Int),
    ("envelope", AttributeKind::Int),
    ("input_parts_axis", AttributeKind::Int),
];

const PAD_MODES: [(&str, Padding); 2] =
    [("constant", Padding::Zeros), ("reflect", Padding::Reflect)];
const SIGNAL: HostTensor = HostTensor::plain("signal", false);
const WINDOW: HostTensor = HostTensor::plain("window", false);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShortTime {
    pub direction: Direction,
    pub frame_len: usize,
    pub hop_len: usize,
    /// The samples added at each end, or cut off by the inverse. At most half a frame.
    pub pad_len: usize,
    /// What the forward transform adds.
    pub padding: Padding,
    pub scaling: Scaling,
    pub gain: Gain,
    /// The spectrum's axis `k` is axis `perm[k]` of `[..., frames, bins]`. Empty for that order.
    pub perm: Vec<usize>,
    /// Of the spectrum.
    pub form: Form,
    /// Of the inverse's result.
    pub length: Length,
    pub divides_by_envelope: bool,
}

impl ShortTime {
    /// With every other attribute at its default.
    pub fn new(direction: Direction, frame_len: usize, hop_len: usize) -> Self {
        Self {
            direction,
            frame_len,
            hop_len,
            pad_len: 0,
            padding: Padding::Zeros,
            scaling: Scaling::Backward,
            gain: Gain::ONE,
            perm: Vec::new(),
            form: Form::Pairs,
            length: Length::Default,
            divides_by_envelope: true,
        }
    }

    pub(super) fn read(direction: Direction, given: &Given) -> Result<Self, Error> {
        let positive = |name| {
            let len = given.int(name).and_then(|len| usize::try_from(len).ok());
            len.filter(|&len| len > 0).ok_or_else(|| given.refuse(name, "1 or more"))
        };
        let frame_len = positive("frame_length")?;
        let pad_len = usize::try_from(given.int("pad_length").unwrap_or(0)).ok();
        let length = Length::from_code(given.int("length").unwrap_or(0));
        Ok(Self {
            direction,
            frame_len,
            hop_len: positive("hop_length")?,
            pad_len: (pad_len.filter(|&len| len <= frame_len / 2))
                .ok_or_else(|| given.refuse("pad_length", "from 0 to half of frame_length"))?,
            padding: given.choice("pad_mode", &PAD_MODES, "\"constant\" or \"reflect\"")?,
            scaling: given.norm()?,
            gain: given.scale()?,
            perm: given.perm()?,
            form: match direction {
                Direction::Forward => Form::of_output(given, true)?,
                Direction::Inverse => Form::of_input(given, true)?,
            },
            length: length.ok_or_else(|| {
                given.refuse(
                    "length",
                    "a length, 0 for the default, or -1 for one given as an input",
                )
            })?,
            divides_by_envelope: given.flag("envelope", true)?,
        })
    }

    /// Of the direction's attributes.
    pub(super) fn values(&self) -> Vec<Attribute> {
        let lens =
            [self.frame_len, self.hop_len, self.pad_len].map(|len| Attribute::Int(len as i64));
        let mut values = lens.to_vec();
        values.extend([
            Attribute::norm(self.scaling),
            Attribute::Float(self.gain.factor().into()),
            Attribute::sizes(self.perm.iter().copied()),
        ]);
        match self.direction {
            Direction::Forward => values.extend([
                Attribute::choice(&PAD_MODES, self.padding),
                self.form.parts_axis_value(),
                self.form.output_value(),
            ]),
            Direction::Inverse => {
                values.extend(
                    [self.length.code(), self.divides_by_envelope.into()].map(Attribute::Int),
                );
                values.push(self.form.parts_axis_value());
            }
        }
        values
    }

    pub(super) fn output_dims<A: Algebra>(
        &self,
        algebra: &A,
        input: &[A::Dim],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        if self.direction == Direction::Forward {
            return self.spectrum().dims(algebra, &self.stft().spectrum_dims(algebra, input)?);
        }
        let mut signal =
            self.stft().signal_dims(algebra, &self.spectrum().elements(algebra, input)?)?;
        let length = self.length.resolve(algebra, &mut lengths.iter().copied());
        if let (Some(samples), Some(length)) = (signal.last_mut(), length) {
            *samples = length;
        }
        Ok(signal)
    }

    pub(super) fn call(
        &self,
        dtype: DType,
        input: &[usize],
        window: &[usize],
        lengths: &[usize],
    ) -> Result<Call, Error> {
        let is_forward = self.direction == Direction::Forward;
        let (from, to) =
            if is_forward { (SIGNAL, self.spectrum()) } else { (self.spectrum(), SIGNAL) };
        let input = from.elements(&Numbers, input)?;
        let mut problem = if is_forward {
            self.stft().problem(&input, window)?
        } else {
            let samples = self.length.resolve(&Numbers, &mut lengths.iter().copied());
            self.stft().inverse_problem(&input, window, samples)?
        };
        problem.frames.gain = self.gain;
        (problem.frames.input_holding, problem.frames.output_holding) =
            (from.holding(), to.holding());
        problem.divides_by_envelope = self.divides_by_envelope;
        let output =
            if is_forward { &problem.spectrum_shape } else { &problem.signal_shape }.clone();
        let (input, window) = (from.layout(dtype, &input)?, WINDOW.layout(dtype, window)?);
        to.written_by(Request::Stft(problem), input, Some(window), &output)
    }

    fn stft(&self) -> Stft {
        let padding = if self.pad_len == 0 { Padding::None } else { self.padding };
        let stft = Stft::new(self.frame_len, self.hop_len).with_scaling(self.scaling);
        stft.with_padding(padding).with_pad_len(self.pad_len)
    }

    fn spectrum(&self) -> HostTensor<'_> {
        HostTensor { name: "spectrum", is_complex: true, form: self.form, perm: &self.perm }
    }
}
