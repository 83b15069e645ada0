//! What a door needs to turn an error into its own language's.

use std::error::Error as _;
use std::iter;

use crate::Error;

/// Where the fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// An argument is of the wrong kind or dtype.
    Type,
    /// An argument, or a file, has no meaning.
    Value,
    /// Nothing has a name that was asked for.
    Name,
    Memory,
    FileSystem(std::io::ErrorKind),
    /// It is missing, or it failed.
    Device,
    /// A function that is not ours failed.
    Callee,
}

impl Error {
    #[doc(hidden)]
    pub fn blame(&self) -> Blame {
        match self {
            Self::Step { source, .. } | Self::File { source, .. } => source.blame(),
            Self::Kind { .. }
            | Self::DType { .. }
            | Self::LacksDType { .. }
            | Self::DlPackType { .. } => Blame::Type,
            Self::NotFound { .. } => Blame::Name,
            Self::OutOfMemory { .. } | Self::Cpu(dftops_cpu::Error::OutOfMemory { .. }) => {
                Blame::Memory
            }
            Self::Io(error) | Self::KernelFile { source: error, .. } => {
                Blame::FileSystem(error.kind())
            }
            Self::NotBuilt(_) | Self::Forked(_) | Self::WrongGpuResult => Blame::Device,
            #[cfg(unix)]
            Self::Cuda(_) => Blame::Device,
            #[cfg(feature = "webgpu")]
            Self::WebGpu(_) => Blame::Device,
            Self::Foreign(_) | Self::Tvm(_) => Blame::Callee,
            _ => Blame::Value,
        }
    }

    /// Its message, and those of its causes.
    #[doc(hidden)]
    pub fn with_causes(&self) -> String {
        let causes = iter::successors(self.source(), |&cause| cause.source());
        causes.fold(self.to_string(), |text, cause| format!("{text}: {cause}"))
    }
}
