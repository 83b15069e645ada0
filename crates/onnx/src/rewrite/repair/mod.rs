//! Mends what exporters get wrong around a transform.

mod complex;
mod declarations;
mod phase;

pub use complex::{has_complex_constants, split_complex_constants};
pub use declarations::Declarations;
pub use phase::mend_phases;

use super::Report;
use super::pass::Edits;
use super::writer::Writer;
use crate::proto::{ModelProto, Type};

/// Older releases of ONNX Runtime crash on a custom operator whose last input has an empty name.
pub fn drop_empty_inputs(model: &mut ModelProto) -> bool {
    let mut is_changed = false;
    model.graph.mut_or_insert_default().visit_mut(&mut |graph| {
        for node in graph.node.iter_mut().filter(|node| node.is_supplied()) {
            is_changed |= node.input.pop_if(|name| name.is_empty()).is_some();
        }
    });
    is_changed
}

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
