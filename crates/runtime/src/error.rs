//! Why the runtime could not do what was asked.

use std::error::Error as StdError;
use std::fmt::{Debug, Display};

use dftops_core::operator::{self, contrib};

use crate::{DataType, DeviceKind, ShapeText};

/// Why the runtime could not do what was asked. Its causes are its sources.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("there is not enough memory for {size_bytes} bytes")]
    OutOfMemory { size_bytes: usize },
    #[error("this build of dftops has no {0}; build it with the cargo feature of that name")]
    NotBuilt(DeviceKind),
    #[error(
        "{0} cannot be used in this process, which was forked after its parent had reached for {0}; \
         start it with multiprocessing's \"spawn\", or fork before the first use"
    )]
    Forked(DeviceKind),
    #[error("the address is null, is not aligned for {0}, or is not of the CPU or of CUDA")]
    Address(DataType),
    #[error("{view} from byte {offset_bytes} is no aligned part of a contiguous {tensor}")]
    View { view: String, offset_bytes: usize, tensor: String },
    #[error("the tensor must be {expected}, but is {got}")]
    DType { expected: DataType, got: DataType },
    #[error("{expected} was expected, but this is {got}")]
    Kind { expected: &'static str, got: &'static str },
    #[error("a function called {0:?} is registered already")]
    NameTaken(String),
    #[error("{} {dtype} takes {needed_bytes} bytes, but there are {got_bytes}", ShapeText(.shape))]
    DataSize { shape: Vec<usize>, dtype: DataType, needed_bytes: usize, got_bytes: usize },
    #[error("{0}")]
    Argument(String),
    #[error("{device} has no {dtype}")]
    LacksDType { device: DeviceKind, dtype: DataType },
    #[error("{0} runs only on the CPU")]
    HostOnly(&'static str),
    #[error(
        "ONNX's element type {0} is not one of bool, the integers of 8 to 64 bits, float16, bfloat16, float32 and float64"
    )]
    OnnxType(i64),
    #[error("there is no function {}", .0.join(", nor "))]
    UnknownFunctions(Vec<String>),
    #[error("the kernel's file {} cannot be used", .path.display())]
    KernelFile { path: std::path::PathBuf, source: std::io::Error },
    #[error("input {0:?} is missing")]
    MissingInput(String),
    #[error("input {name:?} must be {expected}, but is {got}")]
    InputMismatch { name: String, expected: String, got: String },
    #[error("the model gives input {0:?} no shape, so none can be made up; pass it")]
    UnshapedInput(String),
    #[error("{reader} reads {value:?}, which no input, initializer or earlier node gives")]
    UnknownValue { reader: String, value: String },
    #[error("graphs may be nested {} deep, and these are nested deeper", crate::MAX_NESTING)]
    #[doc(hidden)]
    TooDeep,
    #[error("{label}")]
    Step { label: String, source: Box<Self> },
    #[error("the GPU gave a wrong result for a small transform")]
    WrongGpuResult,
    #[error(transparent)]
    Node(#[from] contrib::Error),
    /// What a callback failed with.
    #[error(transparent)]
    Foreign(Box<dyn StdError + Send + Sync>),
    #[error(transparent)]
    Operator(#[from] operator::Error),
    #[error(transparent)]
    Kernel(#[from] dftops_kernel::Error),
    #[error(transparent)]
    Core(#[from] dftops_core::Error),
    #[error("there is no {noun} called {name:?}")]
    NotFound { noun: &'static str, name: String },
    #[error("{}", .path.display())]
    File { path: std::path::PathBuf, source: Box<Self> },
    #[error("this is no {noun} that can be read: {reason}")]
    Unreadable { noun: &'static str, reason: String },
    #[error("DLPack: {0}")]
    DlPack(String),
    #[error("DLPack's type {code}, of {bits} bits in {lanes} lanes, is no dtype of dftops")]
    DlPackType { code: u8, bits: u8, lanes: u16 },
    #[error("TVM: {0}")]
    Tvm(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Cpu(#[from] dftops_cpu::Error),
    #[cfg(unix)]
    #[error(transparent)]
    Cuda(#[from] dftops_cuda::Error),
    #[cfg(feature = "webgpu")]
    #[error(transparent)]
    WebGpu(#[from] dftops_webgpu::Error),
}

impl Error {
    /// Wraps a callback's own error, or a message.
    pub fn foreign(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::Foreign(error.into())
    }

    pub(crate) fn in_step(self, label: &str) -> Self {
        Self::Step { label: label.into(), source: self.into() }
    }

    /// Whether a GPU could not do something that the CPU can.
    pub(crate) fn is_left_to_host(&self) -> bool {
        match self {
            Self::LacksDType { .. } | Self::HostOnly(_) => true,
            #[cfg(unix)]
            Self::Cuda(dftops_cuda::Error::Missing(dftops_cuda::Library::Nvrtc)) => true,
            _ => false,
        }
    }

    /// The callback's own error, if one of this type is the cause.
    pub fn find_foreign<T: StdError + 'static>(&self) -> Option<&T> {
        match self {
            Self::Foreign(error) => error.downcast_ref(),
            Self::Step { source, .. } => source.find_foreign(),
            _ => None,
        }
    }

    #[doc(hidden)]
    pub fn out_of_range(name: &str, expected: impl Display, got: impl Debug) -> Self {
        invalid!("{name} must be {expected}, but is {got:?}")
    }
}

/// Does `work`, whose error is then said to be about `path`.
pub fn in_file<T>(
    path: &std::path::Path,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    work().map_err(|error| Error::File { path: path.into(), source: error.into() })
}
