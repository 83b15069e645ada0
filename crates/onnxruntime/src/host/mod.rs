//! ONNX Runtime's C interface. What it lends is valid until the callback that got it returns.

mod api;
mod attribute;
mod context;
mod options;
mod tensor;

pub use api::{Api, Failure, Result, text};
pub(crate) use api::{ask, call, function};
pub use attribute::{HostAttribute, KernelInfo};
pub use context::Context;
pub use options::Options;
pub use tensor::{Tensor, TensorInfo};
