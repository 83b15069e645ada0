//! The operators `com.microsoft::Rfft` and `Irfft`: their attributes, and the inputs that they
//! take. Beyond that, each is a [`super::Fft`].

use crate::dim::{Algebra, Numbers};
use crate::{Direction, Kind, Problem, Scaling, Transform};

/// The attributes' names, in the order of [`Contrib::attributes`].
pub const ATTRIBUTES: [&str; 3] = ["normalized", "onesided", "signal_ndim"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no attribute {0:?}; the attributes are {ATTRIBUTES:?}")]
    UnknownAttribute(String),
    #[error("normalized is {0}; it must be 0 (the inverse divides by n) or 1 (ortho scaling)")]
    Normalized(i64),
    #[error("onesided is {0}; it must be 1, as the operator is defined for half spectra only")]
    Onesided(i64),
    #[error("signal_ndim is {0}; it must be 1, 2 or 3")]
    SignalNdim(i64),
    #[error("with signal_ndim {signal_ndim} the input needs rank {needed} or more, but has {rank}")]
    Rank { signal_ndim: usize, needed: usize, rank: usize },
    #[error("the input must end in an axis of 2 (real, imaginary), but ends in one of {0}")]
    Components(usize),
    #[error(transparent)]
    Transform(#[from] crate::Error),
}

/// `Rfft` or `Irfft`, with its checked attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Contrib {
    pub(super) direction: Direction,
    pub(super) signal_ndim: usize,
    pub(super) scaling: Scaling,
}

impl Contrib {
    /// The operator with the default attributes.
    pub fn new(direction: Direction) -> Self {
        Self { direction, signal_ndim: 1, scaling: Scaling::Backward }
    }

    pub(crate) fn set(&mut self, attribute: &str, value: i64) -> Result<(), Error> {
        match (attribute, value) {
            ("normalized", 0) => self.scaling = Scaling::Backward,
            ("normalized", 1) => self.scaling = Scaling::Ortho,
            ("normalized", _) => return Err(Error::Normalized(value)),
            ("onesided", 1) => {}
            ("onesided", _) => return Err(Error::Onesided(value)),
            ("signal_ndim", 1..=3) => self.signal_ndim = value as usize,
            ("signal_ndim", _) => return Err(Error::SignalNdim(value)),
            _ => return Err(Error::UnknownAttribute(attribute.to_owned())),
        }
        Ok(())
    }

    /// The values of [`ATTRIBUTES`].
    pub fn attributes(&self) -> [i32; 3] {
        [(self.scaling == Scaling::Ortho).into(), 1, self.signal_ndim as i32]
    }

    pub fn problem(&self, input_shape: &[usize]) -> Result<Problem, Error> {
        Ok(self.transform().problem(self.elements(&Numbers, input_shape)?)?)
    }

    fn transform(&self) -> Transform {
        let kind = match self.direction {
            Direction::Forward => Kind::RealToComplex,
            Direction::Inverse => Kind::ComplexToReal,
        };
        Transform::new(kind, self.direction, -(self.signal_ndim as isize)..0)
            .with_scaling(self.scaling)
    }

    /// Checks the input's shape, and gives it with a complex number as one element.
    pub(crate) fn elements<'a, A: Algebra>(
        &self,
        algebra: &A,
        input: &'a [A::Dim],
    ) -> Result<&'a [A::Dim], Error> {
        let (signal_ndim, rank) = (self.signal_ndim, input.len());
        let needed = signal_ndim + usize::from(self.direction == Direction::Inverse);
        if rank < needed {
            return Err(Error::Rank { signal_ndim, needed, rank });
        }
        match self.direction {
            Direction::Forward => Ok(input),
            Direction::Inverse => match algebra.known(input[rank - 1]) {
                None | Some(2) => Ok(&input[..rank - 1]),
                Some(len) => Err(Error::Components(len)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, operator};

    fn planar_shape(direction: Direction, input: &[usize]) -> Result<Vec<usize>, operator::Error> {
        let mut node = Contrib::new(direction);
        node.set("signal_ndim", 2).unwrap();
        let node = operator::Node::Contrib(node);
        let shape = node.output_dims(&Numbers, &[input], &[]);
        assert_eq!(node.call(DType::F32, &[input], &[]).map(|call| call.output_shape), shape);
        shape
    }

    #[test]
    fn complex_tensors_end_in_an_axis_of_two() {
        assert_eq!(planar_shape(Direction::Forward, &[3, 4, 7]), Ok(vec![3, 4, 4, 2]));
        assert_eq!(planar_shape(Direction::Inverse, &[4, 4, 2]), Ok(vec![4, 6]));
        assert_eq!(planar_shape(Direction::Inverse, &[4, 4, 3]), Err(Error::Components(3).into()));
    }

    #[test]
    fn the_input_must_have_the_signal_axes() {
        let refusal = Error::Rank { signal_ndim: 2, needed: 3, rank: 2 };
        assert_eq!(planar_shape(Direction::Inverse, &[4, 2]), Err(refusal.into()));
    }

    #[test]
    fn meaningless_attributes_are_refused_and_change_nothing() {
        let mut node = Contrib::new(Direction::Forward);
        assert_eq!(node.set("normalized", 2), Err(Error::Normalized(2)));
        assert_eq!(node.set("onesided", 0), Err(Error::Onesided(0)));
        assert_eq!(node.set("signal_ndim", 0), Err(Error::SignalNdim(0)));
        assert_eq!(node.set("signal_ndim", 4), Err(Error::SignalNdim(4)));
        assert_eq!(node.set("axis", 1), Err(Error::UnknownAttribute("axis".into())));
        assert_eq!(node.attributes(), [0, 1, 1]);
    }
}
