//! `TensorProto`, with its data raw or in a typed field.

use dftops_runtime::Tensor;
use dftops_runtime::files::Folder;
use dftops_runtime::operators::onnx_dtype;
use protobuf::Message;

use crate::Error;
use crate::proto::TensorProto;

/// Reads a `.pb` file, as in ONNX's backend tests.
pub fn read_tensor(bytes: &[u8]) -> Result<Tensor, Error> {
    let proto = TensorProto::parse_from_bytes(bytes).ok().filter(TensorProto::has_data_type);
    import(&proto.ok_or(Error::NotATensor)?, None)
}

pub(crate) fn import(proto: &TensorProto, folder: Option<&Folder>) -> Result<Tensor, Error> {
    let dtype = onnx_dtype(proto.data_type().into())?;
    Ok(Tensor::from_bytes(dtype, &proto.shape()?, &proto.bytes(folder)?)?)
}
