//! Mends what exporters get wrong around a transform.

use std::collections::{HashMap, HashSet};

use super::Report;
use super::pass::Edits;
use super::writer::Writer;
use crate::facts::{Facts, Sym};
use crate::proto::{DimensionProto, NodeProto, Type, ValueInfoProto};
use crate::recognise::are_parts;

/// `torch.istft` gives `ScatterND` int32 indices, where ONNX allows only int64.
pub fn widen_indices(writer: &Writer, report: &mut Report) -> Edits {
    let mut edits = Edits::default();
    for (position, node) in writer.facts.graph.node.iter().enumerate() {
        let indices = node.input_at(1).filter(|_| node.standard_op() == Some("ScatterND"));
        if let (Some(indices), [output]) = (indices, &node.output[..])
            && writer.facts.element_type(indices) == Some(Type::I32)
        {
            let mut mended = node.clone();
            mended.input[1] = writer.name(writer.cast(writer.value(indices), Type::I64));
            edits.nodes.insert(position, writer.finish(writer.add(mended), output));
        }
    }
    if !edits.nodes.is_empty() {
        report.repaired.push(format!("the int32 indices of {} ScatterND nodes", edits.nodes.len()));
    }
    edits
}

/// The older exporter writes a phase as `atan(im / re)`, which is NaN for a bin of 0, where PyTorch
/// gives 0. A less exact transform hides that behind its rounding, as in Kokoro's silent frames.
pub fn guard_phases(writer: &Writer, report: &mut Report) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    let tangents = facts.graph.node.iter().filter(|node| node.standard_op() == Some("Atan"));
    let tangents: HashSet<_> = tangents.flat_map(|node| &node.input).collect();
    for (position, node) in facts.graph.node.iter().enumerate() {
        if let (Some("Div"), [im, re], [output]) =
            (node.standard_op(), &node.input[..], &node.output[..])
            && tangents.contains(output)
            && are_parts(facts, re, im)
            && let Some(dtype) = facts.element_type(re).and_then(Type::float)
        {
            let size =
                writer.op("Add", &[re, im].map(|part| writer.op("Abs", &[writer.value(part)])));
            let is_some = writer.op("Greater", &[size, writer.real(dtype, 0.0)]);
            let divisor = writer.op("Where", &[is_some, writer.value(re), writer.real(dtype, 1.0)]);
            let mended =
                NodeProto { input: vec![im.clone(), writer.name(divisor)], ..node.clone() };
            edits.nodes.insert(position, writer.finish(writer.add(mended), output));
            report
                .repaired
                .push(format!("the phase from {output:?}, which was NaN for a bin of 0"));
        }
    }
    edits
}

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
