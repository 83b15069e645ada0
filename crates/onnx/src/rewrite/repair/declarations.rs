//! The shapes that a model declares after a transform.

use std::collections::{HashMap, HashSet};

use crate::facts::{Facts, Sym};
use crate::proto::{DimensionProto, NodeProto, ValueInfoProto};
use crate::rewrite::pass::Edits;

/// Exports with free sizes declare wrong lengths for the results of transforms, and shape inference
/// carries them on. Hosts trust them, so after a transform only the lengths that we can prove stay.
#[derive(Default)]
pub struct Declarations {
    after_transform: HashSet<String>,
    /// What the model's inputs call their free lengths. It is filled at the outermost graph.
    named_lengths: Option<Vec<(Sym, String)>>,
    pub mended: usize,
}

impl Declarations {
    pub fn mend(&mut self, facts: &Facts) -> Edits {
        let (graph, is_outermost) = (facts.graph, self.named_lengths.is_none());
        let named = self.named_lengths.get_or_insert_with(|| named_lengths(facts));
        let inner: HashMap<_, _> =
            graph.value_info.iter().map(|info| (info.name(), info)).collect();
        let outputs: HashMap<_, _> = graph.output.iter().map(|info| (info.name(), info)).collect();
        let mut edits = Edits::default();
        for node in &graph.node {
            let holds_ours =
                node.subgraphs().any(|graph| graph.all_nodes().any(NodeProto::is_supplied));
            if !(node.is_supplied()
                || holds_ours
                || node.reads().iter().any(|name| self.after_transform.contains(*name)))
            {
                continue;
            }
            self.after_transform.extend(node.output.iter().cloned());
            for name in &node.output {
                let old = outputs.get(&name[..]).or(inner.get(&name[..])).copied();
                let is_interface = is_outermost && outputs.contains_key(&name[..]);
                // Shape inference does not know our nodes, so it is told what they give.
                let start =
                    old.cloned().or_else(|| node.is_supplied().then(|| blank(facts, name))?);
                let new = start.map(|info| proven(facts, info, named, is_interface));
                if new.as_ref() != old {
                    self.mended += usize::from(old.is_some());
                    edits.declarations.extend(new);
                }
            }
        }
        edits
    }
}

fn named_lengths(facts: &Facts) -> Vec<(Sym, String)> {
    let inputs = facts.graph.input.iter().flat_map(|input| {
        facts
            .dims(input.name())
            .unwrap_or_default()
            .iter()
            .zip(&input.value_type.tensor_type.shape.dim)
    });
    inputs.filter_map(|(len, dim)| Some((len.clone(), dim.dim_param.clone()?))).collect()
}

fn blank(facts: &Facts, name: &str) -> Option<ValueInfoProto> {
    let mut info = ValueInfoProto { name: Some(name.into()), ..ValueInfoProto::default() };
    let tensor = info.value_type.mut_or_insert_default().tensor_type.mut_or_insert_default();
    tensor.elem_type = Some(facts.element_type(name)?.0);
    tensor.shape = facts.dims(name).map(|_| Default::default()).into();
    Some(info)
}

/// The model's interface changes only where it is certain to be wrong.
fn proven(
    facts: &Facts,
    mut info: ValueInfoProto,
    named: &[(Sym, String)],
    is_interface: bool,
) -> ValueInfoProto {
    let dims = facts.dims(info.name());
    let tensor = info.value_type.as_mut().and_then(|of| of.tensor_type.as_mut());
    let (Some(dims), Some(shape)) = (dims, tensor.and_then(|tensor| tensor.shape.as_mut())) else {
        return info;
    };
    if shape.dim.len() != dims.len() {
        shape.dim = vec![DimensionProto::default(); dims.len()];
    }
    for (dim, len) in shape.dim.iter_mut().zip(dims) {
        let name = named.iter().find(|(each, _)| each == len).map(|(_, name)| name.clone());
        let is_wrong = dim.dim_value.zip(len.known()).is_some_and(|(said, known)| said != known);
        if is_wrong || !is_interface {
            (dim.dim_value, dim.dim_param) = (len.known(), name);
        }
    }
    info
}
