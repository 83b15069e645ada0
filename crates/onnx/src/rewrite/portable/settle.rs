//! Makes a host's shape inference agree with its kernels about the lengths that lead to a transform.
//!
//! A written-out transform reads its lengths with `Shape`, which hosts replace by what they infer or
//! what the model declares. So each node on which the two may differ is followed by one that states the
//! length, and only proven lengths stay declared.

use std::collections::HashSet;

use dftops_core::DType;
use dftops_core::dim::{Algebra, Op};

use crate::facts::{Dispute, Facts};
use crate::proto::{DimensionProto, NodeProto, Type, ValueInfoProto};
use crate::rewrite::pass::Edits;
use crate::rewrite::writer::{Len, Wire, Writer};

pub fn settle_lengths(writer: &Writer) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    let sources = sources(facts);
    for (position, node) in facts.graph.node.iter().enumerate() {
        let is_source = node.output.iter().any(|name| sources.contains(&name[..]));
        let disputes = if is_source { facts.disputes(node) } else { Vec::new() };
        if disputes.is_empty() {
            continue;
        }
        // The results of a MaxPool are two, and have one shape.
        let raw: Vec<_> = node.output.iter().map(|name| writer.fresh(name)).collect();
        let mut nodes = vec![NodeProto { output: raw.clone(), ..node.clone() }];
        for (raw, output) in raw.iter().zip(&node.output).filter(|(raw, _)| !raw.is_empty()) {
            let settle = |result, (axis, dispute): &(usize, Dispute)| {
                settled(writer, node, result, *axis, dispute)
            };
            nodes.extend(writer.finish(disputes.iter().fold(writer.value(raw), settle), output));
        }
        edits.nodes.insert(position, nodes);
    }
    let declared = facts.graph.value_info.iter().chain(&facts.graph.output);
    let made = declared.filter(|info| facts.producer(info.name()).is_some());
    edits.declarations =
        made.filter_map(|info| proven(facts, info, sources.contains(info.name()))).collect();
    edits
}

/// The values from which a transform's inputs are made. Any result of a subgraph may be among them.
fn sources<'a>(facts: &Facts<'a>) -> HashSet<&'a str> {
    let outputs = facts.graph.output.iter().filter(|_| facts.is_subgraph());
    let mut sources: HashSet<_> = outputs.map(|info| info.name()).collect();
    for node in facts.graph.node.iter().rev() {
        let holds_ours =
            || node.subgraphs().any(|graph| graph.all_nodes().any(NodeProto::is_supplied));
        let is_source = node.output.iter().any(|name| sources.contains(&name[..]));
        if is_source || node.is_supplied() || holds_ours() {
            sources.extend(node.reads());
        }
    }
    sources
}

fn settled(
    writer: &Writer,
    node: &NodeProto,
    result: Wire,
    axis: usize,
    dispute: &Dispute,
) -> Wire {
    let dims = writer.facts.dims(&node.output[0]).unwrap_or_default();
    let given = || writer.dim(writer.value(&node.input[0]), axis);
    let known = dims.get(axis).and_then(|len| len.size()).map(Len::Known);
    let len = known.unwrap_or_else(|| match *dispute {
        Dispute::Scale(scale) => {
            let scaled =
                [writer.cast(writer.vector(&[given()]), Type::F32), writer.real(DType::F32, scale)];
            Len::Free(writer.cast(writer.op("Mul", &scaled), Type::I64))
        }
        Dispute::LastWindow { before, stride } => {
            let starts = writer.apply_constant(Op::Add, given(), before + stride - 1);
            writer.apply_constant(Op::FloorDiv, starts, stride)
        }
        Dispute::Padding => Len::Known(0),
    });
    if let Dispute::LastWindow { .. } = dispute {
        return writer.slice(result, axis, Len::Known(0), len);
    }
    let kept = vec![Len::Known(0); dims.len().saturating_sub(axis + 1)];
    writer.reshape(result, axis, &[&[len], &kept[..]].concat())
}

/// The declaration without its wrong lengths and, for a source, its unproven ones. `None` if it has none.
fn proven(facts: &Facts, info: &ValueInfoProto, is_source: bool) -> Option<ValueInfoProto> {
    let mut mended = info.clone();
    let shape = mended.value_type.as_mut()?.tensor_type.as_mut()?.shape.as_mut()?;
    let dims = facts.dims(info.name()).filter(|dims| dims.len() == shape.dim.len())?;
    for (dim, len) in shape.dim.iter_mut().zip(dims) {
        if dim.dim_value.is_some() && (is_source || len.known().is_some()) {
            *dim = DimensionProto { dim_value: len.known(), ..dim.clone() };
        }
    }
    (mended != *info).then_some(mended)
}
