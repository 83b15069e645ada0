//! How a job is to be done, as plain data: chosen from a GPU's limits, with no GPU at hand.

use std::{env, fmt};

use dftops_core::view::View;

use crate::job::JobKind;
use crate::{Choice, Error, Gpu, Job, Limits, Tuning, compiler, cufft, tiled};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// Our kernel, with whole signals in shared memory.
    OnePass,
    /// Our kernels, each on as many axes as fit in shared memory, or on a factor of a long one.
    MultiPass,
    /// cuFFT, between the copies that it needs.
    Cufft,
}

impl Strategy {
    /// In the order of preference.
    pub const ALL: [Self; 3] = [Self::OnePass, Self::MultiPass, Self::Cufft];

    pub fn name(self) -> &'static str {
        match self {
            Self::OnePass => "one-pass",
            Self::MultiPass => "multi-pass",
            Self::Cufft => "cufft",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|strategy| strategy.name() == name)
    }

    /// The strategy that `DFTOPS_STRATEGY` names.
    pub fn forced() -> Result<Option<Self>, Error> {
        let name = env::var_os("DFTOPS_STRATEGY").filter(|name| !name.is_empty());
        let parse = |name: String| Self::named(&name).ok_or(Error::UnknownStrategy(name));
        name.map(|name| parse(name.to_string_lossy().into())).transpose()
    }

    /// All strategies, with `first` at their head.
    pub fn in_order(first: Option<Self>) -> impl Iterator<Item = Self> {
        first.into_iter().chain(Self::ALL.into_iter().filter(move |&other| Some(other) != first))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a strategy does not take a job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("our kernels compute in float32, and this transform is in float64")]
    Double,
    #[error("our kernels need sm_75 or newer, and this GPU is sm_{0}")]
    Architecture(u32),
    #[error("the length {len} has a prime factor above {}", tiled::MAX_PRIME)]
    LargePrime { len: usize },
    #[error(
        "a tile of {signals} signal(s), the fewest that load coalesced, needs {needed_bytes} bytes \
         of shared memory, and a block has {limit_bytes}"
    )]
    TileTooLarge { signals: usize, needed_bytes: usize, limit_bytes: usize },
    #[error("there is one axis, and it fits in one pass")]
    NothingToSplit,
    #[error("a signal has {0} samples, and the limit is {limit}", limit = tiled::MAX_SAMPLES)]
    TooManySamples(usize),
    #[error("it would take {0} blocks, which is more than a grid holds")]
    TooManyBlocks(usize),
    #[error("it would need {needed_bytes} bytes of workspace, and has {held_bytes}")]
    Workspace { needed_bytes: usize, held_bytes: usize },
    #[error("cuFFT transforms at most 3 axes, and there are {0}")]
    TooManyAxes(usize),
}

pub struct Plan {
    pub(crate) job: Job,
    choice: Choice,
    pub(crate) limits: Limits,
    pub(crate) steps: Steps,
}

pub(crate) enum Steps {
    Zeros,
    Product,
    Cufft,
    Tiled(Box<tiled::Chain>),
}

/// One pass over main memory.
#[derive(Clone, Debug)]
pub struct PassSummary {
    pub description: String,
    pub bytes_read: usize,
    pub bytes_written: usize,
    /// Present for our own transform kernels.
    pub kernel: Option<KernelSummary>,
}

#[derive(Clone, Debug)]
pub struct KernelSummary {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
    /// Shared-memory cycles over the fewest possible: 1 when no banks conflict.
    pub bank_conflict_factor: f64,
    pub source: String,
}

impl Plan {
    pub fn new(job: &Job, strategy: Strategy, limits: Limits) -> Result<Self, Declined> {
        Self::tuned(job, strategy, Tuning::DEFAULT, limits)
    }

    pub fn tuned(
        job: &Job,
        strategy: Strategy,
        tuning: Tuning,
        limits: Limits,
    ) -> Result<Self, Declined> {
        let steps = match strategy {
            _ if job.work == JobKind::Zeros => Steps::Zeros,
            _ if job.work == JobKind::Product => Steps::Product,
            Strategy::OnePass => Steps::Tiled(tiled::Chain::one_pass(job, limits, tuning)?.into()),
            Strategy::MultiPass => {
                Steps::Tiled(tiled::Chain::multi_pass(job, limits, tuning)?.into())
            }
            Strategy::Cufft => cufft::accepts(job).map(|()| Steps::Cufft)?,
        };
        Ok(Self { job: job.clone(), choice: Choice { strategy, tuning }, limits, steps })
    }

    pub fn strategy(&self) -> Strategy {
        self.choice.strategy
    }

    pub fn choice(&self) -> Choice {
        self.choice
    }

    /// Those of our own kernels, one for each pass.
    pub(crate) fn sources(&self) -> Vec<&str> {
        match &self.steps {
            Steps::Tiled(chain) => chain.sources().collect(),
            _ => Vec::new(),
        }
    }

    /// Two tunings often give the same kernels and launches, and then the same fingerprint.
    pub(crate) fn fingerprint(&self) -> blake3::Hash {
        blake3::hash(format!("{:?}", self.passes()).as_bytes())
    }

    /// Whether it needs neither a compilation nor a proof.
    pub(crate) fn is_proven(&self, gpu: Gpu) -> Result<bool, Error> {
        match &self.steps {
            Steps::Tiled(chain) => tiled::is_proven(chain, gpu),
            _ => Ok(true),
        }
    }

    /// Puts the kernels of all these plans into the cache, on several threads.
    pub(crate) fn compile_together(plans: &[Self]) {
        let each = plans.iter().flat_map(|plan| {
            plan.sources().into_iter().map(|source| (source, plan.limits.architecture))
        });
        compiler::fill_cache_together(each.collect());
    }

    pub fn passes(&self) -> Vec<PassSummary> {
        let mut passes = match &self.steps {
            _ if self.job.signals() == 0 => Vec::new(),
            Steps::Zeros => vec![PassSummary::new("write zeros", 0, self.job.output.held_bytes())],
            Steps::Product => {
                let read = self.job.operand.iter().chain([&self.job.input]).map(View::held_bytes);
                vec![PassSummary::new("multiply", read.sum(), self.job.output.held_bytes())]
            }
            Steps::Cufft => cufft::passes(&self.job),
            Steps::Tiled(chain) => chain.summaries(),
        };
        passes.extend(self.job.overlap.as_ref().map(|overlap| {
            PassSummary::new(
                "overlap-add",
                self.job.output.held_bytes(),
                overlap.signal.held_bytes(),
            )
        }));
        passes
    }

    pub fn bytes_moved(&self) -> usize {
        let each = self.passes().into_iter().map(|pass| pass.bytes_read + pass.bytes_written);
        each.fold(0, usize::saturating_add)
    }
}

impl PassSummary {
    pub(crate) fn new(description: impl Into<String>, read: usize, written: usize) -> Self {
        Self {
            description: description.into(),
            bytes_read: read,
            bytes_written: written,
            kernel: None,
        }
    }
}
