//! The oldest IR version that can hold a model. A host refuses a version newer than its own, though
//! the model may use nothing new.

use crate::proto::{self, ModelProto, Type};

/// Every host that we support reads it.
const OLDEST: i64 = 8;
/// From version 8 on, what each version can hold: the newest standard opset, the newest opset of
/// `ai.onnx.ml`, and the highest number of an element type.
const CAPACITIES: [[i64; 3]; 6] =
    [[18, 3, 16], [20, 4, 20], [22, 5, 22], [23, 5, 23], [24, 5, 24], [25, 5, 26]];
/// `ModelProto.configuration`, for several devices.
const DEVICES_FIELD: u32 = 26;

/// Tells whether it changed the model.
pub fn lower(model: &mut ModelProto) -> bool {
    let lowered = needed(model).filter(|&needed| needed < model.ir_version());
    model.ir_version = lowered.or(model.ir_version);
    lowered.is_some()
}

/// `None` for a model with something newer than all that is listed here.
fn needed(model: &mut ModelProto) -> Option<i64> {
    let mut types = Vec::new();
    model.visit_tensors(&mut |tensor| types.push(tensor.element_type()));
    for graph in model.graph.with_subgraphs() {
        let infos = graph.input.iter().chain(&graph.output).chain(&graph.value_info);
        types.extend(infos.map(|info| Type(info.value_type.tensor_type.elem_type())));
    }
    let of_ml = model.opset_import.iter().find(|import| import.domain() == "ai.onnx.ml");
    let used = [
        proto::standard_opset(&model.opset_import),
        of_ml.map(|import| import.version()),
        types.iter().map(|each| each.0.into()).max(),
    ];
    let holds = |most: &[i64; 3]| used.iter().zip(most).all(|(used, &most)| *used <= Some(most));
    let features = [
        (9, model.functions.iter().any(|function| !function.attribute_default.is_empty())),
        (10, model.functions.iter().any(|function| !function.overload().is_empty())),
        (11, model.special_fields.unknown_fields().get(DEVICES_FIELD).is_some()),
    ];
    let by_numbers = OLDEST + CAPACITIES.iter().position(holds)? as i64;
    Some(features.iter().filter(|each| each.1).map(|each| each.0).fold(by_numbers, i64::max))
}
