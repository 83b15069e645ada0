//! The kernel runtime: tensors on any device, packed functions, kernels, models and modules.
//!
//! ```
//! use dftops::runtime::{Device, Expr, Kernel, Tensor, Unary, ops};
//!
//! let log_abs = Kernel::new("log_abs", (Expr::input(0) + 1.0).unary(Unary::Abs).unary(Unary::Log))?;
//! let x = Tensor::from_slice(&[0_f32, -2.0], &[2])?.to(&Device::cpu()?)?;
//! assert_eq!(ops::run(&log_abs, &[&x])?.to_vec::<f32>()?, [0.0, 0.0]);
//! # Ok::<(), dftops::runtime::Error>(())
//! ```
//!
//! [`Device::webgpu`] needs the cargo feature `webgpu`.

pub use dftops_runtime::{
    Binary, Bind, DataType, Device, DeviceKind, Error, Expr, Function, Generator, Kernel,
    KernelError, Language, Len, MemoryUse, Module, Named, Program, Reduction, Scalar, StepTime,
    Tensor, TimeEvaluator, Unary, Value, Vm, sampling,
};
pub use dftops_tensor_files::tensor_cache;

/// The functions that the whole process knows by name: every operator, and any that are added.
pub mod registry {
    pub use dftops_runtime::registry::{get, names, register, remove};
    pub use dftops_runtime::{CUDA_COMPILE_HOOK, SOURCE_HOOK};
}

/// Operations on tensors. Each runs on its tensors' device, to which any on the CPU are copied.
pub mod ops {
    pub use dftops_runtime::ops::{Border, Channels, Conv2d, concat, conv2d, matmul, run};
}

/// Reads ONNX models as programs.
pub mod onnx {
    pub use dftops_import::{Error, read_program};
}
