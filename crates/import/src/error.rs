//! Why a file could not be read as a program or a tensor.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the graph holds {}, which dftops cannot run", .0.join(", "))]
    UnknownOperators(Vec<String>),
    #[error("the model is quantised: it holds {}; dftops runs only its floating-point version", .0.join(", "))]
    Quantised(Vec<String>),
    #[error(
        "a Scan of version 8 with sequence_lens is not supported; convert the model to version 9 or later"
    )]
    OldScan,
    #[error("it must have one output, and one value, which is a dense tensor or numbers")]
    Constant,
    #[doc(hidden)]
    #[error("no value of a usable size could be found for {0:?}")]
    NoValue(String),
    #[error("{subject}")]
    In { subject: String, source: Box<Self> },
    #[error(transparent)]
    Proto(#[from] dftops_onnx::proto::Error),
    #[error(transparent)]
    Rewrite(#[from] dftops_onnx::rewrite::Error),
    #[error(transparent)]
    Tensor(#[from] dftops_runtime::Error),
}

impl Error {
    pub(crate) fn within(self, subject: String) -> Self {
        Self::In { subject, source: self.into() }
    }
}
