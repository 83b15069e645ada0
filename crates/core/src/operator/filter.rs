//! `dftops::SpectralFilter`

use super::attribute::Given;
use super::host_tensor::HostTensor;
use super::{Attribute, AttributeKind, Error, Fft, FftAxis, Form, Length};
use crate::dim::{Algebra, Numbers};
use crate::rule::{Asked, ShapeRule};
use crate::{Call, DType, Direction, FilterProblem, Gain, Kind, Request};

pub(super) const ATTRIBUTES: &[(&str, AttributeKind)] = &[
    ("axes", AttributeKind::Ints),
    ("lengths", AttributeKind::Ints),
    ("scale", AttributeKind::Float),
    ("perm", AttributeKind::Ints),
    ("real_input", AttributeKind::Int),
    ("onesided", AttributeKind::Int),
    ("input_parts_axis", AttributeKind::Int),
    ("output_parts_axis", AttributeKind::Int),
    ("output", AttributeKind::Text),
];

const WEIGHTS: HostTensor = HostTensor::plain("weights", true);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    pub axes: Vec<(isize, Length)>,
    pub gain: Gain,
    /// As [`super::Fft::perm`].
    pub perm: Vec<usize>,
    pub is_input_real: bool,
    /// Whether the weights are for half a spectrum. The input and the result are then real.
    pub is_onesided: bool,
    pub input_form: Form,
    pub output_form: Form,
}

impl Filter {
    /// A filter of real signals, with every other attribute at its default.
    pub fn new(axes: Vec<(isize, Length)>) -> Self {
        Self {
            axes,
            gain: Gain::ONE,
            perm: Vec::new(),
            is_input_real: true,
            is_onesided: true,
            input_form: Form::Pairs,
            output_form: Form::Pairs,
        }
    }

    /// The plain transform that gives the spectrum which its weights multiply.
    pub fn forward(&self) -> Fft {
        let axes = self.axes.iter().map(|&(axis, length)| FftAxis::new(axis, length));
        Fft::new(axes.collect(), Direction::Forward, self.is_input_real, self.is_onesided)
    }

    pub(super) fn read(given: &Given) -> Result<Self, Error> {
        let (is_input_real, is_onesided) =
            (given.flag("real_input", true)?, given.flag("onesided", true)?);
        if is_onesided && !is_input_real {
            return Err(given.refuse("real_input", "1, unless onesided is 0"));
        }
        Ok(Self {
            axes: given.axes()?,
            gain: given.scale()?,
            perm: given.perm()?,
            is_input_real,
            is_onesided,
            input_form: Form::of_input(given, !is_input_real)?,
            output_form: Form::of_output(given, !is_onesided)?,
        })
    }

    /// Of [`ATTRIBUTES`].
    pub(super) fn values(&self) -> Vec<Attribute> {
        let unless_set = |is_set| if is_set { Attribute::ABSENT } else { Attribute::Int(0) };
        vec![
            Attribute::Ints(self.axes.iter().map(|&(axis, _)| axis as i64).collect()),
            Attribute::Ints(self.axes.iter().map(|&(_, length)| length.code()).collect()),
            Attribute::Float(self.gain.factor().into()),
            Attribute::sizes(self.perm.iter().copied()),
            unless_set(self.is_input_real),
            unless_set(self.is_onesided),
            self.input_form.parts_axis_value(),
            self.output_form.parts_axis_value(),
            self.output_form.output_value(),
        ]
    }

    pub(super) fn output_dims<A: Algebra>(
        &self,
        algebra: &A,
        input: &[A::Dim],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        let input = self.input().elements(algebra, input)?;
        self.output().dims(algebra, &self.rule(algebra, lengths).filtered_dims(algebra, &input)?)
    }

    pub(super) fn call(
        &self,
        dtype: DType,
        input: &[usize],
        weights: &[usize],
        lengths: &[usize],
    ) -> Result<Call, Error> {
        let weights = WEIGHTS.elements(&Numbers, weights)?;
        let input = self.input().elements(&Numbers, input)?;
        let mut problem = FilterProblem::new(&self.rule(&Numbers, lengths), &input, &weights)?;
        problem.forward.gain = self.gain;
        (problem.forward.input_holding, problem.output_holding) =
            (self.input().holding(), self.output().holding());
        let (input, weights) =
            (self.input().layout(dtype, &input)?, WEIGHTS.layout(dtype, &weights)?);
        let output = problem.output_shape.clone();
        self.output().written_by(Request::Filter(problem), input, Some(weights), &output)
    }

    fn rule<A: Algebra>(&self, algebra: &A, lengths: &[A::Dim]) -> ShapeRule<A::Dim> {
        let mut free = lengths.iter().copied();
        let axes = self.axes.iter().map(|&(axis, length)| Asked {
            axis,
            length: length.resolve(algebra, &mut free),
            modes: None,
        });
        let kind = if self.is_onesided { Kind::RealToComplex } else { Kind::ComplexToComplex };
        ShapeRule { kind, direction: Direction::Forward, axes: axes.collect() }
    }

    fn input(&self) -> HostTensor<'_> {
        HostTensor { form: self.input_form, ..HostTensor::plain("input", !self.is_input_real) }
    }

    fn output(&self) -> HostTensor<'_> {
        HostTensor {
            name: "output",
            is_complex: !self.is_onesided,
            form: self.output_form,
            perm: &self.perm,
        }
    }
}
