//! What can go wrong in a plugin, and the guard that keeps it from ending the host's process.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dftops_core::operator::contrib;
use dftops_core::operator::{self, Attribute, LENGTHS_IN_SHAPE_ATTRIBUTE};

use crate::fields::FORMAT_VERSION;
use crate::host::logger;
use crate::shim::MAX_RANK;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "field {name:?} must be integers (INT32 or INT64), one float or a string, but has \
         PluginFieldType {kind} and length {length}"
    )]
    FieldType { name: String, kind: i32, length: i32 },
    #[error(
        "the engine stores this layer in format {0}, and this library reads formats up to \
         {FORMAT_VERSION}; upgrade dftops, or build the engine again"
    )]
    FormatVersion(Attribute),
    #[error("the layer's stored state, of {0} bytes, is damaged; build the engine again")]
    DamagedState(usize),
    #[error("the layer takes {needed} {what}(s), but was given {count}")]
    Arity { what: &'static str, needed: usize, count: i32 },
    #[error(
        "the lengths must be the dimensions of an empty input, with {LENGTHS_IN_SHAPE_ATTRIBUTE}=1; \
         run `dftops rewrite --for tensorrt` on the model"
    )]
    NoShapeInput,
    #[error("the output has the shape {got:?}, but these inputs give {needed:?}")]
    OutputShape { got: Vec<usize>, needed: Vec<usize> },
    #[error("TensorRT DataType {0} is not supported; cast the input to FP32, FP16 or BF16")]
    DType(i32),
    #[error("the layer needs a tensor of rank {0}, and TensorRT's range is 0 to {MAX_RANK}")]
    Rank(i64),
    #[error("the shape {0:?} has a free size where a number is needed")]
    FreeSize(Vec<i64>),
    #[error("tactic {0} is not known to this library; upgrade dftops, or build the engine again")]
    Tactic(i32),
    #[error("the host gave a null pointer for {0}")]
    Null(&'static str),
    #[error("TensorRT {0} is not supported; use TensorRT 10 or 11")]
    HostVersion(i32),
    #[error("there is not enough memory to make the creators")]
    OutOfMemory,
    #[error(transparent)]
    Node(#[from] operator::Error),
    #[error(transparent)]
    Cuda(#[from] dftops_cuda::Error),
}

impl Error {
    /// Whether an axis that can have only one length has another.
    pub fn is_of_a_fixed_length(&self) -> bool {
        use operator::Error::{Components, Contrib, Planes, Transform};
        matches!(
            self,
            Self::Node(
                Components(_)
                    | Planes { .. }
                    | Contrib(contrib::Error::Components(_))
                    | Transform(dftops_core::Error::Bins { .. })
            )
        )
    }
}

/// Runs `call`. An error or a panic is logged under `subject`, and gives `on_failure`.
pub fn guarded<T>(
    subject: impl Display,
    on_failure: T,
    call: impl FnOnce() -> Result<T, Error>,
) -> T {
    logger::install();
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return value,
        Ok(Err(error)) => log::error!("{subject}: {error}"),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            log::error!("{subject}: a bug in dftops, please report it: {message}");
        }
    }
    on_failure
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_the_failure_value() {
        assert_eq!(guarded("a test", -1, || panic!("planted")), -1);
    }
}
