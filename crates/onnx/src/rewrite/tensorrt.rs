//! What our nodes need in order to be TensorRT's plugins.

use dftops_core::operator::{
    Attribute, LENGTHS_IN_SHAPE_ATTRIBUTE, Operator, SHAPE_INPUTS_ATTRIBUTE,
};

use super::Report;
use super::writer::{Wire, Writer};
use crate::proto::{AttributeProto, ModelProto, NodeProto, Type};

/// The only domain in which ONNX Runtime's TensorRT provider looks for plugins.
pub const PLUGIN_DOMAIN: &str = "trt.plugins";

/// The same node, with its free lengths as the dimensions of an empty input. Every release of
/// TensorRT hands a plugin the dimensions of its inputs, and not each one the values of a shape input.
pub fn with_lengths_in_shape(
    writer: &Writer,
    node: &NodeProto,
    report: &mut Report,
) -> Option<Wire> {
    let supplied = node.supplied()?.ok().filter(|_| !node.has_lengths_in_shape())?;
    let (at, count) = (supplied.operator().tensor_inputs(), supplied.free_lengths());
    let name = node.input_at(at).filter(|_| count > 0)?;
    let lengths = match (writer.facts.dims(name), writer.facts.element_type(name)) {
        (Some([_]), Some(Type::I64)) => writer.value(name),
        _ => writer.vector(&Vec::from_iter((0..count).map(|index| writer.element(name, index)))),
    };
    if node.find(SHAPE_INPUTS_ATTRIBUTE).is_some() {
        report.repaired.push(format!("{:?} needs no shape input any more", node.output.concat()));
    }
    let mut node = node.clone();
    node.input[at] =
        writer.name(writer.integer_zeros(writer.concat(&[writer.ints(&[0]), lengths], 0)));
    let replaced = [SHAPE_INPUTS_ATTRIBUTE, LENGTHS_IN_SHAPE_ATTRIBUTE];
    node.attribute.retain(|attribute| !replaced.contains(&attribute.name()));
    node.attribute.push(AttributeProto::of(LENGTHS_IN_SHAPE_ATTRIBUTE, Attribute::Int(1)));
    Some(writer.add(node))
}

/// Moves our nodes out of [`PLUGIN_DOMAIN`], and counts them. Another library's plugin may have one
/// of our names, so a node stays unless its attributes are ours too.
pub fn leave_plugin_domain(model: &mut ModelProto) -> usize {
    move_nodes(model, |node| {
        let named = |operator: &Operator| operator.name() == node.op_type();
        let operator =
            Operator::ALL.into_iter().find(named).filter(|_| node.domain() == PLUGIN_DOMAIN)?;
        let moved = NodeProto { domain: Some(operator.domain().into()), ..node.clone() };
        moved.supplied()?.ok().map(|_| operator.domain())
    })
}

pub fn enter_plugin_domain(model: &mut ModelProto) {
    move_nodes(model, |node| node.is_supplied().then_some(PLUGIN_DOMAIN));
}

fn move_nodes(model: &mut ModelProto, to: impl Fn(&NodeProto) -> Option<&'static str>) -> usize {
    let mut count = 0;
    model.graph.mut_or_insert_default().visit_mut(&mut |graph| {
        for node in &mut graph.node {
            if let Some(domain) = to(node) {
                node.set_domain(domain.into());
                count += 1;
            }
        }
    });
    count
}
