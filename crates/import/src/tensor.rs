//! ONNX's tensors as the runtime's.

use dftops_files::Folder;
use dftops_onnx::proto::TensorProto;
use dftops_runtime::Tensor;
use dftops_runtime::onnx_ops::onnx_dtype;

use crate::Error;

/// Its external data is sought in `folder`.
pub fn tensor_of(proto: &TensorProto, folder: Option<&Folder>) -> Result<Tensor, Error> {
    let dtype = onnx_dtype(proto.data_type().into())?;
    Ok(Tensor::from_bytes(dtype, &proto.shape()?, &proto.bytes(folder)?)?)
}
