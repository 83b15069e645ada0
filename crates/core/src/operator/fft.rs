//! `dftops::Fft`

use super::attribute::Given;
use super::host_tensor::HostTensor;
use super::{Attribute, AttributeKind, Error, Length};
use crate::dim::{Algebra, Numbers};
use crate::rule::{Asked, ShapeRule, spectrum_is_input};
use crate::{Call, DType, Direction, Gain, Kind, Modes, Request, Scaling, shape};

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
];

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FftAxis {
    pub axis: isize,
    pub length: Length,
    pub modes: Option<Modes>,
}

impl Fft {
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
        let axes = axes.iter().zip(modes).map(|(&(axis, length), (low, high))| {
            let modes = Some(Modes { low, high }).filter(|modes| modes.count() > 0);
            FftAxis { axis, length, modes }
        });
        let is_inverse = given.flag("inverse", false)?;
        Ok(Self {
            axes: axes.collect(),
            direction: if is_inverse { Direction::Inverse } else { Direction::Forward },
            is_input_real: given.flag("real_input", false)?,
            is_onesided: given.flag("onesided", false)?,
            scaling: given.norm()?,
            gain: given.scale()?,
            perm: given.perm()?,
        })
    }

    /// Of [`ATTRIBUTES`].
    pub(super) fn values(&self) -> Vec<Attribute> {
        let modes = || self.axes.iter().map(|axis| axis.modes.unwrap_or(Modes { low: 0, high: 0 }));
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
        let (input, output) = (self.input().layout(dtype, &input)?, problem.output_shape.clone());
        self.output().written_by(Request::Transform(problem), input, None, &output)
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
        HostTensor::plain("input", !self.is_input_real)
    }

    fn output(&self) -> HostTensor<'_> {
        HostTensor {
            name: "output",
            is_complex: self.kind() != Kind::ComplexToReal,
            perm: &self.perm,
        }
    }
}

impl From<super::Contrib> for Fft {
    fn from(node: super::Contrib) -> Self {
        let is_forward = node.direction == Direction::Forward;
        let axis = |axis| FftAxis { axis, length: Length::Default, modes: None };
        Self {
            axes: (-(node.signal_ndim as isize)..0).map(axis).collect(),
            direction: node.direction,
            is_input_real: is_forward,
            is_onesided: true,
            scaling: node.scaling,
            gain: Gain::ONE,
            perm: Vec::new(),
        }
    }
}
