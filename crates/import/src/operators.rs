//! Which of a model's operators the runtime has.

use std::collections::BTreeMap;

use dftops_core::operator::Operator;
use dftops_onnx::proto::NodeProto;
use dftops_runtime::onnx_ops::{self, ONNX_DOMAIN};

use crate::Error;

pub(crate) fn function_name(node: &NodeProto) -> String {
    match (node.standard_op(), node.operator().map(Operator::domain)) {
        (Some("Upsample"), _) => format!("{ONNX_DOMAIN}.Resize"),
        (Some(name), _) => format!("{ONNX_DOMAIN}.{name}"),
        (None, domain) => format!("{}.{}", domain.unwrap_or(node.domain()), node.op_type()),
    }
}

/// Names every operator that we lack, each with its first node, here and in the nodes' graphs. A
/// model cannot call the other functions of the registry.
pub(crate) fn check_operators<'a>(
    nodes: impl IntoIterator<Item = &'a NodeProto>,
) -> Result<(), Error> {
    let (mut unknown, mut quantised) = (BTreeMap::new(), BTreeMap::new());
    for (position, outer) in nodes.into_iter().enumerate() {
        let inner = outer.subgraphs().flat_map(|graph| graph.all_nodes());
        for node in [outer].into_iter().chain(inner).filter(|node| !is_known(node)) {
            let separator = if node.domain().is_empty() { "" } else { "::" };
            let name = [node.domain(), separator, node.op_type()].concat();
            let found = if is_quantised(node.op_type()) { &mut quantised } else { &mut unknown };
            found.entry(name).or_insert_with(|| match node.name() {
                "" if std::ptr::eq(node, outer) => format!("node {position}"),
                "" => format!("inside node {position}"),
                name => format!("node {name:?}"),
            });
        }
    }
    let listed = |found: BTreeMap<String, String>| {
        found.iter().map(|(name, node)| format!("{} ({node})", name.escape_debug())).collect()
    };
    match (quantised.is_empty(), unknown.is_empty()) {
        (true, true) => Ok(()),
        (true, false) => Err(Error::UnknownOperators(listed(unknown))),
        (false, _) => Err(Error::Quantised(listed(quantised))),
    }
}

fn is_known(node: &NodeProto) -> bool {
    match node.standard_op() {
        Some(name) => name == "Constant" || onnx_ops::exists(&function_name(node)),
        None => node.is_supplied(),
    }
}

/// By the habits of naming in ONNX and in ONNX Runtime's own domain.
fn is_quantised(op: &str) -> bool {
    ["uantize", "Integer", "NBits", "Bnb4"].iter().any(|part| op.contains(part))
        || matches!(op.as_bytes(), [b'Q', b'A'..=b'Z', ..])
}
