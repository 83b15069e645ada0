//! A strategy with its tuning: what a tactic names, and what a race or a search picks.

use std::fmt;
use std::str::FromStr;

use crate::executable::warn_of_failure;
use crate::verdicts::Verdicts;
use crate::{Context, Error, Job, Library, Limits, Plan, Strategy, Tuning};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Choice {
    pub strategy: Strategy,
    /// cuFFT has no use for it.
    pub tuning: Tuning,
}

impl Choice {
    pub const fn untuned(strategy: Strategy) -> Self {
        Self { strategy, tuning: Tuning::DEFAULT }
    }

    /// `first`, then its strategy with the default tuning, and then the other strategies.
    pub(crate) fn in_order(first: Option<Self>) -> impl Iterator<Item = Self> {
        let tuned = first.filter(|first| first.tuning != Tuning::DEFAULT);
        let strategies = Strategy::in_order(first.map(|first| first.strategy));
        tuned.into_iter().chain(strategies.map(Self::untuned))
    }

    /// `None` if the strategy declines.
    pub(crate) fn plan(self, job: &Job, limits: Limits) -> Option<Plan> {
        Plan::tuned(job, self.strategy, self.tuning, limits).ok()
    }

    /// That of the first choice, in order, that does not decline.
    pub(crate) fn first_plan(first: Option<Self>, job: &Job, limits: Limits) -> Option<Plan> {
        Self::in_order(first).find_map(|choice| choice.plan(job, limits))
    }

    /// The choices that a builder should time on `job`, for the thread's GPU.
    pub fn candidates(job: &Job) -> Result<Vec<Self>, Error> {
        if !job.transforms() {
            return Ok(Vec::new());
        } else if let Some(forced) = Strategy::forced()? {
            return Ok(vec![Self::untuned(forced)]);
        }
        let loads = |&Self { strategy, .. }: &Self| {
            let library = if strategy == Strategy::Cufft { Library::Cufft } else { Library::Nvrtc };
            library.load().map_err(|error| warn_of_failure(strategy, &error)).is_ok()
        };
        let Some(gpu) = Context::current()?.map(Context::gpu).transpose()? else {
            return Ok(Self::in_order(None).filter(loads).collect());
        };
        let limits = gpu.limits()?;
        let plans = Self::in_order(None).filter_map(|choice| choice.plan(job, limits));
        let mut plans: Vec<_> = plans.filter(|plan| loads(&plan.choice())).collect();
        let first = plans.first().map(Plan::strategy).filter(|&first| first != Strategy::Cufft);
        // A search has tried the presets already, and its winner takes the place of any tuning.
        if let Some(strategy) = first
            && Verdicts::read(gpu, job)?.searched(strategy).is_none()
        {
            let presets = Tuning::PRESETS.map(|tuning| Self { strategy, tuning });
            for plan in presets.into_iter().filter_map(|choice| choice.plan(job, limits)) {
                if plans.iter().all(|other| other.fingerprint() != plan.fingerprint()) {
                    plans.push(plan);
                }
            }
        }
        Ok(plans.iter().map(Plan::choice).collect())
    }
}

/// As `cufft`, `one-pass` or `one-pass:radix=16`.
impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tuning {
            Tuning::DEFAULT => self.strategy.fmt(f),
            tuning => f.pad(&format!("{}:{tuning}", self.strategy)),
        }
    }
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, tuning) = text.split_once(':').unwrap_or((text, "default"));
        let strategy = Strategy::named(name).ok_or_else(|| format!("{name:?} is no strategy"))?;
        Ok(Self { strategy, tuning: tuning.parse()? })
    }
}
