//! Constants of a complex type, which no host loads.
//!
//! PyTorch's exporter holds a complex tensor as real numbers with a last axis of 2, but writes
//! `torch.zeros` and `torch.ones` in a complex type. Adding that axis mends them, unless the exporter
//! has already cut one along the axis that it lacks.

use std::collections::HashMap;

use crate::facts::{Facts, Sym};
use crate::proto::{AttributeProto, ModelProto, NodeProto, TensorProto, Type, ValueInfoProto};
use crate::rewrite::pass::Edits;
use crate::rewrite::writer::{Len, Writer};
use crate::rewrite::{Error, Report};

/// A quick test, which spares other models the pass.
pub fn has_complex_constants(model: &mut ModelProto) -> bool {
    let is_complex = |number: i64| number.try_into().is_ok_and(|it| Type(it).part().is_some());
    let mut has_any = model.graph.all_nodes().any(|node| node.int("to").is_some_and(is_complex));
    model.visit_tensors(&mut |tensor| has_any |= is_complex(tensor.data_type().into()));
    has_any
}

pub fn split_complex_constants(writer: &Writer, report: &mut Report) -> Result<Edits, Error> {
    let (facts, graph, mut edits) = (writer.facts, writer.facts.graph, Edits::default());
    // The values of a complex type, each with the type of its parts.
    let mut complex: HashMap<&str, Type> = HashMap::new();
    for tensor in &graph.initializer {
        complex.extend(tensor.element_type().part().map(|part| (tensor.name(), part)));
        edits.initializers.extend(as_pairs(tensor));
    }
    for (position, node) in graph.node.iter().enumerate() {
        let [output] = &node.output[..] else { continue };
        let input = node.input_at(0).unwrap_or_default();
        let Some(part) = facts.element_type(output).and_then(Type::part) else { continue };
        let with_pairs = |shape| writer.concat(&[writer.value(shape), writer.ints(&[2])], 0);
        let stored = node.find("value").and_then(|value| as_pairs(&value.t));
        let constant = |tensor| {
            let attribute = vec![AttributeProto::of_tensor("value", tensor)];
            writer.add(NodeProto { attribute, ..writer.node("Constant", &[], &[]) })
        };
        let result = match (node.standard_op(), stored, node.input_at(1)) {
            (Some("Constant"), Some(tensor), _) => constant(tensor),
            (Some("ConstantOfShape"), Some(tensor), _) => {
                let pair = constant(TensorProto { dims: vec![2], ..tensor });
                writer.op("Expand", &[pair, with_pairs(input)])
            }
            (Some("Expand"), _, Some(shape)) if complex.contains_key(input) => {
                writer.op("Expand", &[writer.value(input), with_pairs(shape)])
            }
            (Some("Cast"), ..) if facts.element_type(input).and_then(Type::part).is_none() => {
                let rank = facts.rank(input).ok_or_else(|| Error::Complex(output.clone()))?;
                let real = writer.cast(writer.value(input), part);
                let real = writer.over_axes("Unsqueeze", real, &[rank]);
                writer.pad(real, (rank, rank + 1), [0, 1].map(Len::Known), "constant")
            }
            _ => continue,
        };
        complex.insert(output, part);
        edits.nodes.insert(position, writer.finish(result, output));
    }
    if complex.is_empty() {
        return Ok(edits);
    }

    let declared = graph.declarations();
    let is_declared_as_pairs = |name: &str| {
        declared.get(name).zip(facts.dims(name)).is_some_and(|(info, dims)| are_pairs(info, dims))
    };
    for (position, node) in graph.node.iter().enumerate() {
        let mut read = node.reads().into_iter().filter(|name| complex.contains_key(name));
        let is_sound = |name: &str| {
            edits.nodes.contains_key(&position)
                || is_declared_as_pairs(name)
                || is_read_as_pairs(facts, node, name)
        };
        if let Some(name) = read.find(|name| !is_sound(name)) {
            return Err(Error::Complex(name.into()));
        }
    }
    let mut stale: Vec<_> =
        complex.iter().filter(|(name, _)| !is_declared_as_pairs(name)).collect();
    stale.sort_by_key(|(name, _)| *name);
    for (&name, part) in stale.into_iter().filter(|(name, _)| declared.contains_key(*name)) {
        let mut info = ValueInfoProto { name: Some(name.into()), ..ValueInfoProto::default() };
        let tensor = info.value_type.mut_or_insert_default().tensor_type.mut_or_insert_default();
        tensor.elem_type = Some(part.0);
        edits.declarations.push(info);
    }
    report.repaired.push(format!("{} complex constants, which are pairs of reals", complex.len()));
    Ok(edits)
}

/// The same data, as real numbers. `None` for a tensor that is not complex.
fn as_pairs(tensor: &TensorProto) -> Option<TensorProto> {
    let (part, dims) = (tensor.element_type().part()?, [&tensor.dims[..], &[2]].concat());
    Some(TensorProto { data_type: Some(part.0), dims, ..tensor.clone() })
}

/// Whether the exporter meant a value of these `dims` to have one more axis, of 2.
fn are_pairs(info: &ValueInfoProto, dims: &[Sym]) -> bool {
    let Some((last, rest)) = info.value_type.tensor_type.shape.dim.split_last() else {
        return false;
    };
    let mut lens = rest.iter().zip(dims).filter_map(|(said, len)| said.dim_value.zip(len.known()));
    last.dim_value == Some(2) && rest.len() == dims.len() && lens.all(|(said, len)| said == len)
}

/// Whether the node needs a whole complex tensor here, and not one of its parts.
fn is_read_as_pairs(facts: &Facts, node: &NodeProto, name: &str) -> bool {
    let pairs_beside = |fits: fn(&usize, &usize) -> bool| {
        node.input.iter().filter(|other| *other != name).any(|other| {
            let is_pairs = matches!(facts.dims(other), Some([.., last]) if last.is(2));
            let ranks = facts.rank(other).zip(facts.rank(name));
            is_pairs && ranks.is_some_and(|(other, own)| fits(&other, &(own + 1)))
        })
    };
    match node.standard_op() {
        Some("Concat") => pairs_beside(usize::eq),
        Some("Add" | "Sub") => pairs_beside(usize::ge),
        _ => false,
    }
}
