//! Gives a session's products of modes to our own kernel, where they have few rows.

use dftops_core::operator::DOMAIN;

use super::pass::Edits;
use crate::facts::Facts;
use crate::proto::{NodeProto, Type};

/// `MatMul` of two float32 tensors with one batch shape. Only a session writes it.
pub const THIN_PRODUCT: &str = "ThinMatMul";

/// The host has a kernel of its own for one row, and its copy of the weights pays with many.
const ROWS: std::ops::RangeInclusive<usize> = 2..=32;
/// The lanes of the widest vector.
const MIN_COLUMNS: usize = dftops_cpu::simd::MAX_LANES;

pub fn claim(facts: &Facts) -> Edits {
    let nodes = facts.graph.node.iter().enumerate();
    let claimed =
        nodes.filter(|(_, node)| is_thin(facts, node).is_some()).map(|(position, node)| {
            let (op_type, domain) = (Some(THIN_PRODUCT.into()), Some(DOMAIN.into()));
            (position, vec![NodeProto { op_type, domain, ..node.clone() }])
        });
    Edits { nodes: claimed.collect(), ..Edits::default() }
}

fn is_thin(facts: &Facts, node: &NodeProto) -> Option<()> {
    let ("MatMul", [data, weights]) = (node.standard_op()?, &node.input[..]) else { return None };
    let (batch, [rows, _]) = facts.dims(data)?.split_last_chunk()?;
    let (own_batch, [inner, columns]) = facts.dims(weights)?.split_last_chunk()?;
    let source = match facts.made_by(data) {
        Some(("Reshape", reshape)) => reshape.input_at(0)?,
        _ => data,
    };
    (facts.producer(source)?.1.is_supplied()
        && facts.element_type(data) == Some(Type::F32)
        && batch == own_batch
        && batch.iter().any(|len| !len.is(1))
        && rows.size().is_none_or(|rows| ROWS.contains(&rows))
        && inner.size()? > 0
        && columns.size()? >= MIN_COLUMNS)
        .then_some(())
}
