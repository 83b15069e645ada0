//! `dftops::Fft`

use super::attribute::Given;
use super::host_tensor::HostTensor;
use super::{Attribute, AttributeKind, Error, Form, Length, Shift};
use crate::dim::{Algebra, Numbers};
use crate::rule::{Asked, ShapeRule, spectrum_is_input};
use crate::{Call, DType, Direction, Gain, Kind, Modes, Problem, Request, Scaling, shape};

pub(super) const ATTRIBUTES: &[(&str, AttributeKind)] = &[
    ("axes", AttributeKind::Ints),
    ("lengths", AttributeKind::Ints),
    ("inverse", AttributeKind::Int),
    ("real_input", AttributeKind::Int),
    ("onesided", AttributeKind::Int),
    ("norm", AttributeKind::Text),
    ("scale", AttributeKind::Float),
    ("modes", AttributeKind::Ints),
    ("negative_modes", AttributeKind::Ints),
    ("perm", AttributeKind::Ints),
    ("input_shifts", AttributeKind::Ints),
    ("input_rolls", AttributeKind::Ints),
    ("output_shifts", AttributeKind::Ints),
    ("output_rolls", AttributeKind::Ints),
    ("input_parts_axis", AttributeKind::Int),
    ("output_parts_axis", AttributeKind::Int),
    ("output", AttributeKind::Text),
];

/// Each shifted axis doubles the pieces that the CPU copies.
const MAX_SHIFTED_AXES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fft {
    pub axes: Vec<FftAxis>,
    pub direction: Direction,
    pub is_input_real: bool,
    /// Whether the last listed axis holds half a spectrum on one side, and the other side is real.
    pub is_onesided: bool,
    pub scaling: Scaling,
    pub gain: Gain,
    /// The output's axis `k` is the input's axis `perm[k]`. Empty if they are in one order.
    pub perm: Vec<usize>,
    pub input_form: Form,
    pub output_form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FftAxis {
    pub axis: isize,
    pub length: Length,
    pub modes: Option<Modes>,
    /// The input is rolled by the first before the transform, and the result by the second after it.
    pub shifts: [Shift; 2],
}

impl FftAxis {
    /// With all its modes, and no shifts.
    pub fn new(axis: isize, length: Length) -> Self {
        Self { axis, length, modes: None, shifts: [Shift::NONE; 2] }
    }
}

impl Fft {
    /// With every other attribute at its default.
    pub fn new(
        axes: Vec<FftAxis>,
        direction: Direction,
        is_input_real: bool,
        is_onesided: bool,
    ) -> Self {
        Self {
            axes,
            direction,
            is_input_real,
            is_onesided,
            scaling: Scaling::Backward,
            gain: Gain::ONE,
            perm: Vec::new(),
            input_form: Form::Pairs,
            output_form: Form::Pairs,
        }
    }

    /// Whether no tensor is shifted, and each complex one ends in its axis of 2.
    pub fn has_plain_tensors(&self) -> bool {
        [self.input_form, self.output_form] == [Form::Pairs; 2]
            && self.axes.iter().all(|axis| axis.shifts == [Shift::NONE; 2])
    }

    pub fn kind(&self) -> Kind {
        match (self.is_onesided, self.is_input_real) {
            (false, _) => Kind::ComplexToComplex,
            (true, true) => Kind::RealToComplex,
            (true, false) => Kind::ComplexToReal,
        }
    }

    /// Which side holds only the kept modes.
    pub fn spectrum_is_input(&self) -> bool {
        spectrum_is_input(self.kind(), self.direction)
    }

    pub(super) fn read(given: &Given) -> Result<Self, Error> {
        let axes = given.axes()?;
        let counts = |name| {
            given.per_axis(name, axes.len(), "a count for each axis", |count| count.try_into().ok())
        };
        let modes = counts("modes")?.into_iter().zip(counts("negative_modes")?);
        let before = Shift::read(given, ["input_shifts", "input_rolls"], axes.len())?;
        let after = Shift::read(given, ["output_shifts", "output_rolls"], axes.len())?;
        let axes =
            axes.iter().zip(modes).enumerate().map(|(at, (&(axis, length), (low, high)))| {
                let modes = Some(Modes { low, high }).filter(|modes| modes.count() > 0);
                FftAxis { axis, length, modes, shifts: [before[at], after[at]] }
            });
        if before.iter().chain(&after).any(|&shift| shift != Shift::NONE)
            && axes.len() > MAX_SHIFTED_AXES
        {
            return Err(given.refuse("axes", "at most 8 axes, if any is shifted"));
        }
        let (is_input_real, is_onesided) =
            (given.flag("real_input", false)?, given.flag("onesided", false)?);
        let is_inverse = given.flag("inverse", false)?;
        Ok(Self {
            axes: axes.collect(),
            direction: if is_inverse { Direction::Inverse } else { Direction::Forward },
            is_input_real,
            is_onesided,
            scaling: given.norm()?,
            gain: given.scale()?,
            perm: given.perm()?,
            input_form: Form::of_input(given, !is_input_real)?,
            output_form: Form::of_output(given, is_input_real || !is_onesided)?,
        })
    }

    /// Of [`ATTRIBUTES`].
    pub(super) fn values(&self) -> Vec<Attribute> {
        let modes = || self.axes.iter().map(|axis| axis.modes.unwrap_or(Modes { low: 0, high: 0 }));
        let [[input_shifts, input_rolls], [output_shifts, output_rolls]] =
            [0, 1].map(|side| Shift::values(self.axes.iter().map(|axis| axis.shifts[side])));
        vec![
            Attribute::Ints(self.axes.iter().map(|axis| axis.axis as i64).collect()),
            Attribute::Ints(self.axes.iter().map(|axis| axis.length.code()).collect()),
            Attribute::Int((self.direction == Direction::Inverse).into()),
            Attribute::Int(self.is_input_real.into()),
            Attribute::Int(self.is_onesided.into()),
            Attribute::norm(self.scaling),
            Attribute::Float(self.gain.factor().into()),
            Attribute::sizes(modes().map(|modes| modes.low)),
            Attribute::sizes(modes().map(|modes| modes.high)),
            Attribute::sizes(self.perm.iter().copied()),
            input_shifts,
            input_rolls,
            output_shifts,
            output_rolls,
            self.input_form.parts_axis_value(),
            self.output_form.parts_axis_value(),
            self.output_form.output_value(),
        ]
    }

    /// The length of the transform along each of its axes.
    pub fn signal_lens<A: Algebra>(
        &self,
        algebra: &A,
        input: &[A::Dim],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        let input = self.input().elements(algebra, input)?;
        let axes = self.rule(algebra, lengths).resolve_axes(algebra, &input)?;
        Ok(axes.iter().map(|axis| axis.signal_len).collect())
    }

    pub(super) fn output_dims<A: Algebra>(
        &self,
        algebra: &A,
        input: &[A::Dim],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        let input = self.input().elements(algebra, input)?;
        let mut output = self.rule(algebra, lengths).output_dims(algebra, &input)?;
        for axis in &self.axes {
            if let Some(most) = self.max_bins(axis) {
                let bins = &mut output[shape::axis_index(axis.axis, input.len())?];
                *bins = algebra.min(*bins, algebra.constant(most));
            }
        }
        self.output().dims(algebra, &output)
    }

    pub(super) fn call(
        &self,
        dtype: DType,
        input: &[usize],
        lengths: &[usize],
    ) -> Result<Call, Error> {
        let input = self.input().elements(&Numbers, input)?;
        let mut rule = self.rule(&Numbers, lengths);
        let whole = rule.output_dims(&Numbers, &input)?;
        for (asked, axis) in rule.axes.iter_mut().zip(&self.axes) {
            let bins = whole[shape::axis_index(axis.axis, input.len())?];
            if let Some(low) = self.max_bins(axis).filter(|&most| most < bins) {
                asked.modes = Some(Modes { low, high: 0 });
            }
        }
        let mut problem = rule.problem(self.scaling, &input)?;
        problem.gain = self.gain;
        (problem.input_holding, problem.output_holding) =
            (self.input().holding(), self.output().holding());
        self.add_rolls(&mut problem)?;
        let (input, output) = (self.input().layout(dtype, &input)?, problem.output_shape.clone());
        self.output().written_by(Request::Transform(problem), input, None, &output)
    }

    fn add_rolls(&self, problem: &mut Problem) -> Result<(), Error> {
        for (position, (asked, axis)) in self.axes.iter().zip(&problem.axes).enumerate() {
            let (index, [before, after]) = (axis.index, asked.shifts);
            let (given, made) = (problem.input_shape[index], problem.output_shape[index]);
            // The input holds the transform's entries rolled back.
            if let roll @ 1.. = before.roll(given) {
                let reads_half =
                    self.kind() == Kind::ComplexToReal && position + 1 == self.axes.len();
                if given > if reads_half { axis.onesided_len() } else { axis.signal_len } {
                    return Err(Error::ShiftedAndCut(index));
                }
                problem.input_holding.rolls.push((index, given - roll));
            }
            if let roll @ 1.. = after.roll(made) {
                problem.output_holding.rolls.push((index, roll));
            }
        }
        Ok(())
    }

    /// Low modes alone are cut from an output as by a slice, which may ask for more than there are.
    fn max_bins(&self, axis: &FftAxis) -> Option<usize> {
        axis.modes
            .filter(|modes| modes.high == 0 && !self.spectrum_is_input())
            .map(|modes| modes.low)
    }

    /// The rule before [`Self::max_bins`].
    fn rule<A: Algebra>(&self, algebra: &A, lengths: &[A::Dim]) -> ShapeRule<A::Dim> {
        let mut free = lengths.iter().copied();
        let axes = self.axes.iter().map(|axis| Asked {
            axis: axis.axis,
            length: axis.length.resolve(algebra, &mut free),
            modes: axis.modes.filter(|_| self.max_bins(axis).is_none()),
        });
        ShapeRule { kind: self.kind(), direction: self.direction, axes: axes.collect() }
    }

    fn input(&self) -> HostTensor<'_> {
        HostTensor { form: self.input_form, ..HostTensor::plain("input", !self.is_input_real) }
    }

    fn output(&self) -> HostTensor<'_> {
        HostTensor {
            name: "output",
            is_complex: self.kind() != Kind::ComplexToReal,
            form: self.output_form,
            perm: &self.perm,
        }
    }
}

impl From<super::Contrib> for Fft {
    fn from(node: super::Contrib) -> Self {
        let is_forward = node.direction == Direction::Forward;
        let axes =
            (-(node.signal_ndim as isize)..0).map(|axis| FftAxis::new(axis, Length::Default));
        Self {
            scaling: node.scaling,
            ..Self::new(axes.collect(), node.direction, is_forward, true)
        }
    }
}
