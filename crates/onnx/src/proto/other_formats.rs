//! What to say of a file that is no ONNX model.

use dftops_files::formats;
use protobuf::Message;

use super::TensorProto;

pub(super) fn what_else(bytes: &[u8]) -> &'static str {
    let is_tensor =
        || TensorProto::parse_from_bytes(bytes).is_ok_and(|tensor| tensor.bytes(None).is_ok());
    match formats::describe(bytes) {
        None if is_tensor() => "it is one tensor, as in ONNX's test data",
        _ => formats::describe_unreadable(bytes),
    }
}
