//! A rough cost of nodes, in elements moved. It only has to tell which of two spellings is cheaper.

use std::collections::HashSet;

use dftops_core::operator::Node;

use crate::facts::{Facts, Sym};
use crate::proto::NodeProto;

/// What a free length is taken to be.
const USUAL_LEN: f64 = 64.0;
/// How many times as long as a copy a host takes, where it moves elements one by one.
const SLOW: f64 = 4.0;
/// A host makes this many products in the time that it takes to move one element.
const PRODUCTS_PER_MOVE: f64 = 32.0;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    moves: f64,
    transforms: usize,
}

impl Cost {
    /// A spelling that repeats a transform is never better.
    pub fn is_better_than(self, other: Self) -> bool {
        self.transforms <= other.transforms && self.moves < other.moves * (1.0 - 1e-9)
    }
}

/// Hosts compute the `constants` as they load a model, so those cost nothing.
pub fn of<'a>(
    facts: &Facts,
    constants: &HashSet<&str>,
    nodes: impl IntoIterator<Item = &'a NodeProto>,
) -> Cost {
    let mut cost = Cost::default();
    for node in nodes
        .into_iter()
        .filter(|node| !node.output.iter().any(|name| constants.contains(&name[..])))
    {
        cost.moves += moves(facts, node);
        cost.transforms +=
            usize::from(!matches!(node.supplied(), None | Some(Ok(Node::Product(_)))));
    }
    cost
}

fn moves(facts: &Facts, node: &NodeProto) -> f64 {
    let size = |name: &String| match facts
        .element_type(name)
        .is_some_and(|element| element.size_bytes() == Some(1) || element.float().is_some())
    {
        true => {
            // A signal of the usual length may be shorter than one frame.
            let len = |len: &Sym| len.estimate(USUAL_LEN).max(1.0);
            facts.dims(name).unwrap_or_default().iter().map(len).product()
        }
        false => 0.0,
    };
    let [read, written] =
        [&node.input, &node.output].map(|names| names.iter().map(size).sum::<f64>());
    // The last axis that is longer than 1, counted from the end.
    let row = |name: &String| {
        facts
            .dims(name)?
            .iter()
            .rev()
            .enumerate()
            .find(|(_, len)| !len.is(1))
            .map(|(at, len)| (at, len.clone()))
    };
    let breaks_rows = |whole: Option<&String>, part: Option<&String>| {
        let ranks_differ =
            whole.zip(part).is_some_and(|(whole, part)| facts.rank(whole) != facts.rank(part));
        let (whole, part) = (whole.and_then(row), part.and_then(row));
        whole.as_ref().map(|row| row.0) != part.as_ref().map(|row| row.0)
            || ranks_differ && whole != part
    };
    let slow_if = |is_slow: bool| if is_slow { SLOW } else { 1.0 };
    match (node.standard_op(), node.supplied()) {
        (
            Some(
                "Constant" | "Flatten" | "Identity" | "Reshape" | "Shape" | "Squeeze" | "Unsqueeze",
            ),
            _,
        ) => 0.0,
        (Some("Gather" | "Slice" | "Split"), _) => {
            2.0 * written * slow_if(breaks_rows(node.input.first(), node.output.first()))
        }
        (Some("Concat"), _) => {
            2.0 * written * slow_if(breaks_rows(node.output.first(), node.input.first()))
        }
        (Some("MatMul"), _) => {
            let inner = node.input_at(0).and_then(|name| facts.dims(name)?.last());
            read + written
                * (1.0 + inner.map_or(1.0, |len: &Sym| len.estimate(USUAL_LEN)) / PRODUCTS_PER_MOVE)
        }
        // Hosts transpose both operands and the result, and then multiply more slowly than `MatMul`.
        (Some("Einsum"), _) => (read + written) * SLOW * USUAL_LEN,
        (Some(op), _) => {
            (read + written)
                * slow_if(op.starts_with("Scatter") || op.starts_with("Reduce") || op == "Where")
        }
        (_, Some(Ok(Node::Fft(fft)))) => {
            let shifts = fft
                .axes
                .iter()
                .flat_map(|axis| axis.shifts)
                .filter(|&shift| shift != Default::default());
            (read + written) * (2.0 + shifts.count() as f64 / 64.0)
        }
        _ => (read + written) * 2.0,
    }
}
