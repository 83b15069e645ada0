//! Writes the recogniser's fusions as nodes.

use dftops_core::DType;
use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::{Node, Operator};

use super::pass::Edits;
use super::writer::{Len, Wire, Writer};
use super::{Census, Report, Target};
use crate::facts::Facts;
use crate::proto::NodeProto;
use crate::recognise::{self, Fusion, Left, Operand, Size, UnitAxes};

/// Up to this many numbers, a node more would save little.
const MAX_STORED_AS_COMPLEX: usize = 512;

pub fn fuse(writer: &Writer, target: Target, spared: &[String], report: &mut Report) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    let (mut fusions, left) = recognise::find(facts, spared);
    for Left { output, after, reason } in left {
        match after {
            Some(after) => report
                .apart
                .push((after.clone(), format!("{output:?} apart from {after:?}: {reason}"))),
            None => drop(report.unfused.insert(output, reason)),
        }
    }
    fusions.sort_by_key(|fusion| fusion.replaced.last().copied());
    for fusion in fusions.iter().filter(|fusion| is_wanted(facts, fusion, target)) {
        let Some((position, _)) = facts.producer(&fusion.output) else { continue };
        report.fused.push(describe(facts, fusion));
        edits.nodes.insert(position, writer.finish(write(writer, fusion), &fusion.output));
    }
    edits
}

fn dtype(facts: &Facts, fusion: &Fusion) -> Option<DType> {
    facts.element_type(fusion.inputs[0].name()?)?.float()
}

/// A product is made of standard operators already, so it stays where our node would not serve.
fn is_wanted(facts: &Facts, fusion: &Fusion, target: Target) -> bool {
    match (&fusion.node, target) {
        (Node::Product(_), Target::Portable) => false,
        (Node::Product(_), _) if target.is_tensorrt() => dtype(facts, fusion) != Some(DType::F64),
        (Node::ShortTime(_), _) => !only_restates(facts, fusion),
        _ => true,
    }
}

/// Whether it replaces an `Stft` of ours, and saves no node. A second rewrite would do so again.
fn only_restates(facts: &Facts, fusion: &Fusion) -> bool {
    let replaced = || fusion.replaced.iter().map(|&position| &facts.graph.node[position]);
    let views = fusion.inputs.iter().filter_map(|operand| match operand {
        Operand::Value { view, .. } => Some(view),
        Operand::Constant { .. } => None,
    });
    let lists = views.chain([&fusion.output_view]).flat_map(|view| [view.dropped(), view.added()]);
    let written = 1 + lists.filter(|axes| !axes.is_empty()).count();
    replaced().any(|node| node.operator() == Some(Operator::Stft))
        && replaced().filter(|node| node.op_type() != "Constant").count() <= written
}

fn describe(facts: &Facts, fusion: &Fusion) -> String {
    let replaced = Census::of(fusion.replaced.iter().map(|&position| &facts.graph.node[position]));
    format!("{:?} is one {}, from {replaced}", fusion.output, fusion.node.operator())
}

fn write(writer: &Writer, fusion: &Fusion) -> Wire {
    let mut inputs: Vec<Wire> = Vec::new();
    for operand in &fusion.inputs {
        inputs.push(match (operand, dtype(writer.facts, fusion)) {
            (Operand::Value { name, view }, _) => viewed(writer, writer.value(name), view),
            (Operand::Constant { shape, values }, Some(dtype)) => {
                constant(writer, dtype, shape, values)
            }
            (Operand::Constant { shape, values }, None) => {
                writer.op("CastLike", &[constant(writer, DType::F64, shape, values), inputs[0]])
            }
        });
    }
    if !fusion.lengths.is_empty() {
        let lengths: Vec<_> = fusion.lengths.iter().map(|size| length(writer, size)).collect();
        inputs.push(writer.vector(&lengths));
    }
    // The last of the nodes that it replaces lends its name.
    let name = writer.facts.producer(&fusion.output).and_then(|(_, node)| node.name.clone());
    let node = NodeProto {
        name: name.filter(|name| !name.is_empty()),
        ..writer.supplied(&fusion.node, &inputs)
    };
    viewed(writer, writer.add(node), &fusion.output_view)
}

/// The imaginary parts of many real gains are not stored. A `Pad` adds them, which hosts fold as they load.
fn constant(writer: &Writer, dtype: DType, shape: &[usize], values: &[f64]) -> Wire {
    let is_real = || values.iter().skip(1).step_by(2).all(|&im| im == 0.0);
    match shape {
        [gains @ .., 2] if values.len() > MAX_STORED_AS_COMPLEX && is_real() => {
            let real =
                writer.reals(dtype, &[gains, &[1]].concat(), values.iter().copied().step_by(2));
            writer.pad(real, (gains.len(), shape.len()), [0, 1].map(Len::Known), "constant")
        }
        _ => writer.reals(dtype, shape, values.iter().copied()),
    }
}

fn viewed(writer: &Writer, input: Wire, view: &UnitAxes) -> Wire {
    writer.over_axes(
        "Unsqueeze",
        writer.over_axes("Squeeze", input, &view.dropped()),
        &view.added(),
    )
}

fn length(writer: &Writer, size: &Size) -> Len {
    let both = |sizes: &[Size; 2]| sizes.each_ref().map(|size| length(writer, size));
    match size {
        Size::Constant(value) => Len::Free(writer.ints(&[*value])),
        Size::Dim { name, axis } => writer.dim(writer.value(name), *axis),
        Size::Element { name, index } => writer.element(name, *index),
        Size::Sum(terms) => {
            let [a, b] = both(terms);
            writer.apply(Op::Add, a, b)
        }
        Size::Min(terms) => {
            let [a, b] = both(terms);
            writer.min(a, b)
        }
    }
}
