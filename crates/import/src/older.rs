//! The runtime has the newest version of each of ONNX's operators. This says an older one in its terms.

use dftops_core::operator::standard::Dft;
use dftops_runtime::onnx_ops::{Attribute, Attributes};
use dftops_runtime::{Block, Program, Step};

use crate::Error;

pub(crate) fn bring_up_to_date(step: &mut Step, op: &str, opset: i64) -> Result<(), Error> {
    use Attribute::{Float, Int, Text};
    let defaults = match op {
        "DFT" => vec![("axis", Int(Dft::default_axis(opset)))],
        "HammingWindow" if opset < 29 => {
            vec![("alpha", Float(25.0 / 46.0)), ("beta", Float(21.0 / 46.0))]
        }
        "Softmax" | "LogSoftmax" if opset < 13 => vec![("axis", Int(1)), ("to_last_axis", Int(1))],
        "Resize" | "Upsample" if opset < 11 || op == "Upsample" => {
            // There was no region of interest before the scales.
            step.inputs.insert(step.inputs.len().min(1), String::new());
            vec![
                ("coordinate_transformation_mode", Text("asymmetric".into())),
                ("nearest_mode", Text("ceil_if_shrinking".into())),
            ]
        }
        "Scan" if opset < 9 => return scan_batches(step),
        _ => Vec::new(),
    };
    for (name, value) in defaults {
        step.attributes.0.entry(name.into()).or_insert(value);
    }
    Ok(())
}

/// Every input and output had a batch axis first. That is a newer `Scan` inside one over the batch.
fn scan_batches(step: &mut Step) -> Result<(), Error> {
    if step.inputs.first().is_none_or(|lens| !lens.is_empty()) {
        return Err(Error::OldScan);
    }
    step.inputs.remove(0);
    let numbered = |kind, count| Vec::from_iter((0..count).map(|at| format!("\0{kind} {at}")));
    let (inputs, outputs) =
        (numbered("input", step.inputs.len()), numbered("output", step.outputs.len()));
    let mut inner = Step { inputs: inputs.clone(), outputs: outputs.clone(), ..step.clone() };
    if let Some(directions) = inner.attributes.0.remove("directions") {
        inner.attributes.0.insert("scan_input_directions".into(), directions);
    }
    let mut program = Program::new();
    (program.steps, program.outputs) = (vec![inner], outputs);
    step.attributes =
        Attributes([("num_scan_inputs".into(), Attribute::Int(inputs.len() as i64))].into());
    step.blocks = [("body".into(), Block::new(inputs, program, Vec::new()))].into();
    Ok(())
}
