//! `dftops::SpectralFilter`

use super::attribute::Given;
use super::host_tensor::HostTensor;
use super::{Attribute, AttributeKind, Error, Length};
use crate::dim::{Algebra, Numbers};
use crate::rule::{Asked, ShapeRule};
use crate::{Call, DType, Direction, FilterProblem, Gain, Kind, Request};

pub(super) const ATTRIBUTES: &[(&str, AttributeKind)] = &[
    ("axes", AttributeKind::Ints),
    ("lengths", AttributeKind::Ints),
    ("scale", AttributeKind::Float),
    ("perm", AttributeKind::Ints),
];

const INPUT: HostTensor = HostTensor::plain("input", false);
const WEIGHTS: HostTensor = HostTensor::plain("weights", true);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    pub axes: Vec<(isize, Length)>,
    pub gain: Gain,
    /// As [`super::Fft::perm`].
    pub perm: Vec<usize>,
}

impl Filter {
    pub(super) fn read(given: &Given) -> Result<Self, Error> {
        Ok(Self { axes: given.axes()?, gain: given.scale()?, perm: given.perm()? })
    }

    /// Of [`ATTRIBUTES`].
    pub(super) fn values(&self) -> Vec<Attribute> {
        vec![
            Attribute::Ints(self.axes.iter().map(|&(axis, _)| axis as i64).collect()),
            Attribute::Ints(self.axes.iter().map(|&(_, length)| length.code()).collect()),
            Attribute::Float(self.gain.factor().into()),
            Attribute::sizes(self.perm.iter().copied()),
        ]
    }

    pub(super) fn output_dims<A: Algebra>(
        &self,
        algebra: &A,
        input: &[A::Dim],
        lengths: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        self.output().dims(algebra, &self.rule(algebra, lengths).filtered_dims(algebra, input)?)
    }

    pub(super) fn call(
        &self,
        dtype: DType,
        input: &[usize],
        weights: &[usize],
        lengths: &[usize],
    ) -> Result<Call, Error> {
        let weights = WEIGHTS.elements(&Numbers, weights)?;
        let mut problem = FilterProblem::new(&self.rule(&Numbers, lengths), input, &weights)?;
        problem.forward.gain = self.gain;
        let (input, weights) = (INPUT.layout(dtype, input)?, WEIGHTS.layout(dtype, &weights)?);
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
        ShapeRule { kind: Kind::RealToComplex, direction: Direction::Forward, axes: axes.collect() }
    }

    fn output(&self) -> HostTensor<'_> {
        HostTensor { name: "output", is_complex: false, perm: &self.perm }
    }
}
