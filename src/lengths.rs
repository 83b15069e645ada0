//! Free lengths that come as a shape input, as in models and engines of format 1. Later ones take
//! them from the shape of an empty input, which needs none of this.
//!
//! TensorRT shows the values of a shape input to `getOutputShapes` alone, and later only the
//! tensors' shapes. Most lengths stand in the output's shape. Where one does not, as the `n` behind
//! `n / 2 + 1` bins, the layer has a second output, of shape `[0, lengths...]`. It takes no memory,
//! and the ONNX parser lets a node leave it out.

use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::Node;

use crate::error::Error;
use crate::shim::MAX_RANK;

/// Whether the layer has that second output. It is asked before the input's rank is known, and is
/// the same for every rank that suits the node.
pub fn are_carried(node: &Node) -> bool {
    let places = (0..=MAX_RANK).find_map(|rank| places_in_output(node, rank).ok());
    places.is_some_and(|places| places.contains(&None))
}

/// The shape of the second output.
pub fn carrier<A: Algebra>(algebra: &A, lengths: &[A::Dim]) -> Vec<A::Dim> {
    [&[algebra.constant(0)], lengths].concat()
}

/// The values of the shape input, from the shapes of the layer's outputs.
pub fn recover(
    node: &Node,
    input_rank: usize,
    outputs: &[Vec<usize>],
) -> Result<Vec<usize>, Error> {
    if let [_, carrier] = outputs {
        return Ok(carrier.iter().skip(1).copied().collect());
    }
    let places = places_in_output(node, input_rank)?;
    Ok(places.into_iter().filter_map(|place| outputs[0].get(place?).copied()).collect())
}

/// For each length, the output's axis that is just that long.
fn places_in_output(node: &Node, input_rank: usize) -> Result<Vec<Option<usize>>, Error> {
    let lengths: Vec<_> = (0..node.free_lengths()).map(Some).collect();
    if lengths.is_empty() {
        return Ok(Vec::new());
    }
    let input = vec![None; input_rank];
    let inputs = vec![&input[..]; node.operator().tensor_inputs()];
    let output = node.output_dims(&Origins, &inputs, &lengths)?;
    Ok(lengths.iter().map(|length| output.iter().position(|dim| dim == length)).collect())
}

/// Follows the lengths through the shape rules, by their numbers. Any arithmetic loses the trail.
struct Origins;

impl Algebra for Origins {
    type Dim = Option<usize>;

    fn constant(&self, _: usize) -> Self::Dim {
        None
    }

    fn apply(&self, _: Op, _: Self::Dim, _: Self::Dim) -> Self::Dim {
        None
    }

    fn known(&self, _: Self::Dim) -> Option<usize> {
        None
    }
}
