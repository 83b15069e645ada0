//! Why a node cannot be made, or applied to its inputs.

use super::contrib;
use super::{Attribute, AttributeKind, Operator};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("there is no attribute {name:?}; the attributes are {:?}", names(*operator))]
    UnknownAttribute { operator: Operator, name: String },
    #[error("attribute {0:?} is missing")]
    MissingAttribute(&'static str),
    #[error("attribute {name:?} must be {needed}")]
    AttributeKind { name: &'static str, needed: AttributeKind },
    #[error("{name} is {got}; it must be {needed}")]
    Attribute { name: &'static str, got: Attribute, needed: &'static str },
    #[error("it takes {needed} inputs of numbers, but has {got}")]
    InputCount { got: usize, needed: usize },
    #[error("the input lengths has {got} values, but the attributes leave {needed} free")]
    FreeLengths { got: usize, needed: usize },
    #[error("the length {0} is negative")]
    NegativeLength(i64),
    #[error("the {0} must end in an axis of 2 (real, imaginary)")]
    Components(&'static str),
    #[error("the {tensor} must have an axis {axis} of length 2 (real, imaginary)")]
    Planes { tensor: &'static str, axis: usize },
    #[error("the input is shifted along axis {0}, so the transform's length may not cut it there")]
    ShiftedAndCut(usize),
    #[error("perm lists {listed} axes, but there are {rank}, not counting real and imaginary")]
    PermRank { listed: usize, rank: usize },
    #[error("the inputs do not broadcast: one has {0} entries along an axis, and the other {1}")]
    Broadcast(usize, usize),
    #[error("{0}")]
    Standard(&'static str),
    #[error(transparent)]
    Contrib(#[from] contrib::Error),
    #[error(transparent)]
    Transform(#[from] crate::Error),
    #[error(transparent)]
    Tensor(#[from] crate::TensorError),
}

fn names(operator: Operator) -> Vec<&'static str> {
    operator.attributes().iter().map(|&(name, _)| name).collect()
}
