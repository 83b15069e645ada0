//! What runs a model when no host does: devices, tensors, packed functions and programs of them.
//!
//! This crate is internal to dftops. Only what the `dftops` crate re-exports is stable.

// What only CUDA, DLPack and TVM use.
#![cfg_attr(not(unix), allow(dead_code))]

/// An argument that has no meaning, said as by `format!`.
macro_rules! invalid {
    ($($format:tt)*) => { $crate::Error::Argument(format!($($format)*)) };
}

mod blame;
mod builtins;
mod cosine;
mod device;
#[cfg(unix)]
pub mod dlpack;
mod error;
mod fallback;
pub mod fork;
mod fourier;
mod function;
mod hooks;
mod module;
pub mod onnx_ops;
pub mod ops;
mod program;
mod random;
pub mod registry;
pub mod sampling;
mod tensor;
mod timing;
#[cfg(unix)]
pub mod tvm;
mod value;
mod vm;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use blame::Blame;
pub use device::{Device, DeviceKind, MemoryUse};
pub use dftops_kernel::{
    Binary, Bind, DataType, Error as KernelError, Expr, Kernel, Language, Reduction, Scalar,
    ShapeText, Unary,
};
pub use error::{Error, in_file};
pub use fourier::record_calls;
pub use function::Function;
pub use hooks::{CUDA_COMPILE_HOOK, SOURCE_HOOK};
pub use module::Module;
pub use program::{Block, Input, Len, MAX_NESTING, Program, Step};
pub use random::Generator;
pub use tensor::{Named, Tensor};
pub use timing::TimeEvaluator;
pub use value::Value;
pub use vm::{StepTime, Vm};

#[cfg(unix)]
use pollster::block_on;

/// A browser cannot block, so there `work` must have nothing to wait for.
#[cfg(not(unix))]
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    use std::task::{Context, Poll, Waker};
    match std::pin::pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(invalid!(
            "this has to wait for a GPU or a promise; use callAsync, or move the tensor to the CPU"
        )),
    }
}

/// A panic in one call must not fail all later ones. What a child process may use takes
/// `fork::lock` instead.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
