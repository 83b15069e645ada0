//! Applies one of the operators that dftops supplies to the host's tensors.

use dftops_core::Call;
use dftops_core::operator::{self, Node};

use crate::host::{Failure, Result, Tensor};

/// `tensors` are the node's inputs of numbers, and `lengths` the values of its last input.
pub fn call(node: &Node, tensors: &[Tensor], lengths: &[i64]) -> Result<Call> {
    let alike = |first: &&Tensor| tensors.iter().all(|tensor| tensor.element == first.element);
    let first = tensors.first().filter(alike);
    let dtype = first.ok_or_else(|| Failure::invalid("its inputs must have one type"))?.dtype()?;
    let shapes: Vec<_> = tensors.iter().map(|tensor| &tensor.shape[..]).collect();
    Ok(node.call(dtype, &shapes, &operator::checked_lengths(lengths)?)?)
}
