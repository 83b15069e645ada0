//! `com.microsoft::ComplexMul` and `ComplexMulConj`

use super::Error;
use super::host_tensor::HostTensor;
use crate::dim::{Algebra, Numbers, Op};
use crate::{Call, DType, Request};

const LEFT: HostTensor = HostTensor::plain("first input", true);
const RIGHT: HostTensor = HostTensor::plain("second input", true);
const OUTPUT: HostTensor = HostTensor::plain("output", true);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// Whether the second input is conjugated.
    pub conjugates: bool,
}

impl Product {
    pub(super) fn output_dims<A: Algebra>(
        algebra: &A,
        left: &[A::Dim],
        right: &[A::Dim],
    ) -> Result<Vec<A::Dim>, Error> {
        let (left, right) = (LEFT.elements(algebra, left)?, RIGHT.elements(algebra, right)?);
        let (mut long, short) =
            if left.len() < right.len() { (right, left) } else { (left, right) };
        for (a, &b) in long.iter_mut().rev().zip(short.iter().rev()) {
            *a = match (algebra.known(*a), algebra.known(b)) {
                (Some(1), _) => b,
                (_, Some(1)) => *a,
                (Some(a), Some(b)) if a != b => return Err(Error::Broadcast(a, b)),
                (Some(_), _) => *a,
                (_, Some(_)) => b,
                // The larger one, unless one is empty.
                _ => algebra.min(algebra.apply(Op::Max, *a, b), algebra.apply(Op::Mul, *a, b)),
            };
        }
        OUTPUT.dims(algebra, &long)
    }

    pub(super) fn call(self, dtype: DType, left: &[usize], right: &[usize]) -> Result<Call, Error> {
        let output = OUTPUT.elements(&Numbers, &Self::output_dims(&Numbers, left, right)?)?;
        let spread = |held: HostTensor, shape| -> Result<_, Error> {
            Ok(held.layout(dtype, &held.elements(&Numbers, shape)?)?.broadcast_to(&output)?)
        };
        let request = Request::Product { shape: output.clone(), conjugates: self.conjugates };
        OUTPUT.written_by(request, spread(LEFT, left)?, Some(spread(RIGHT, right)?), &output)
    }
}
