//! Why a transform could not be planned or run on a GPU.

use crate::{Library, Strategy};

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0} was not found; {remedy}", remedy = .0.remedy())]
    Missing(Library),
    #[error("{library} has no function {function}, so it is too old; {}", .library.remedy())]
    MissingFunction { library: Library, function: &'static str },
    #[error("{function} failed: {meaning} (status {code})")]
    Call { function: &'static str, code: u32, meaning: &'static str },
    #[error("NVRTC could not compile a kernel:\n{0}")]
    Compile(String),
    #[error(
        "a kernel failed its test run, with a relative error of {error:.1e} (limit {limit:.0e})"
    )]
    Unproven { error: f64, limit: f64 },
    #[error("a kernel's test run would span {span_bytes} bytes, and the limit is {limit_bytes}")]
    ProbeTooLarge { span_bytes: usize, limit_bytes: usize },
    #[error(
        "this shape has no plan yet, and none can be made while a CUDA graph is being captured; \
         run it once as a warm-up before the capture"
    )]
    NeedsWarmUp,
    #[error("cuFFT needs {needed_bytes} bytes for one signal, and the workspace has {held_bytes}")]
    Workspace { needed_bytes: usize, held_bytes: usize },
    #[error("the {0} is a null pointer")]
    NullBuffer(&'static str),
    #[error("the {0} is not aligned to the size of its numbers")]
    Misaligned(&'static str),
    #[error("this call takes {0} jobs, and only one can be done here")]
    SeveralJobs(usize),
    #[error("the tensors have {rank} axes that cannot be merged, and the limit is {limit}")]
    Rank { rank: usize, limit: usize },
    #[error("DFTOPS_STRATEGY is {0:?}; it must be one-pass, multi-pass or cufft")]
    UnknownStrategy(String),
    #[error("the winners could not be stored in {0}")]
    NotStored(String),
    #[error("no strategy can do this transform: {}", list(.0))]
    NoStrategy(Vec<(Strategy, String)>),
    #[error(transparent)]
    Core(#[from] dftops_core::Error),
}

fn list(reasons: &[(Strategy, String)]) -> String {
    let each: Vec<_> =
        reasons.iter().map(|(strategy, why)| format!("[{strategy}] {why}")).collect();
    each.join(" ")
}
