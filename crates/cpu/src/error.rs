//! Why the engine did not run a request.

use dftops_core::{DType, Element, TensorError};

/// Why a transform was not done. Only after [`Error::OutOfMemory`] may the output have changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Request(#[from] dftops_core::Error),
    #[error("{}", TensorError::Shape { tensor, got: got.clone(), needed: needed.clone() })]
    Shape { tensor: &'static str, got: Vec<usize>, needed: Vec<usize> },
    #[error("{}", TensorError::Element { tensor, got: *got })]
    Element { tensor: &'static str, got: Element },
    #[error("{}", TensorError::MixedPrecision(*.0))]
    MixedPrecision(DType),
    #[error("the tensor spans {needed_bytes} bytes, but its buffer has only {buffer_bytes}")]
    BufferTooSmall { needed_bytes: usize, buffer_bytes: usize },
    #[error("{}", TensorError::Misaligned { tensor, dtype: *dtype })]
    Misaligned { tensor: &'static str, dtype: DType },
    #[error("{}", TensorError::Overlap(.0))]
    Overlap(&'static str),
    #[error("{}", TensorError::OutputStrides)]
    OutputStrides,
    #[error("{bytes} bytes of working memory could not be allocated")]
    OutOfMemory { bytes: usize },
    #[error("DFTOPS_SIMD is {asked:?}, but the levels of this processor are: {available}")]
    Simd { asked: String, available: String },
}

/// The public interface shows these as variants of [`Error`] itself.
#[doc(hidden)]
impl From<TensorError> for Error {
    fn from(error: TensorError) -> Self {
        match error {
            TensorError::Shape { tensor, got, needed } => Self::Shape { tensor, got, needed },
            TensorError::Element { tensor, got } => Self::Element { tensor, got },
            TensorError::MixedPrecision(dtype) => Self::MixedPrecision(dtype),
            TensorError::OutputStrides => Self::OutputStrides,
            TensorError::Misaligned { tensor, dtype } => Self::Misaligned { tensor, dtype },
            TensorError::Overlap(tensor) => Self::Overlap(tensor),
        }
    }
}
