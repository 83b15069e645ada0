//! Which choices were the fastest for a transform on this GPU, as stored for later processes.
//!
//! All the batch sizes that share a kernel share a file. It has a line for each timed batch, such as
//! `search 192 one-pass:radix=16 cufft`: the method, the number of signals, and the ranking.

use std::{fmt, io};

use crate::store::{Entry, Shelf};
use crate::{Choice, Error, Gpu, Job, Library, Plan, Strategy, compiler};

/// A winner stands for batches that are up to this many times larger or smaller.
const REACH: f64 = 4.0;
const MAX_RANKINGS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    /// One of our kernels against cuFFT, inside a host.
    Race,
    /// `dftops tune`
    Search,
}

struct Ranking {
    method: Method,
    signals: usize,
    /// The fastest first, and at most one of each strategy.
    choices: Vec<Choice>,
}

pub(crate) struct Verdicts {
    /// `None` if none of our kernels takes the job, so that there is nothing to decide.
    entry: Option<Entry>,
    signals: usize,
    rankings: Vec<Ranking>,
}

impl Verdicts {
    pub fn read(gpu: Gpu, job: &Job) -> Result<Self, Error> {
        Self::beside(gpu, job, Choice::first_plan(None, job, gpu.limits()?).as_ref())
    }

    /// For a caller that has the job's `default` plan, by whose kernels the verdicts are filed.
    pub fn beside(gpu: Gpu, job: &Job, default: Option<&Plan>) -> Result<Self, Error> {
        let sources = default.map(Plan::sources).unwrap_or_default();
        let entry = if sources.is_empty() {
            None
        } else {
            // These decide the cubins, which need not be compiled to look their verdicts up.
            let mut inputs = compiler::inputs(&sources.concat(), gpu.limits()?.architecture)?;
            inputs.extend([gpu.identity()?, Library::Cufft.identity().unwrap_or_default()]);
            Some(Entry::new(Shelf::Verdicts, inputs))
        };
        let text = entry.as_ref().and_then(Entry::read).unwrap_or_default();
        let rankings = String::from_utf8_lossy(&text).lines().filter_map(Ranking::parse).collect();
        Ok(Self { entry, signals: job.signals(), rankings })
    }

    /// The fastest choice on a batch of about this size. A search outweighs a race.
    pub fn winner(&self) -> Option<Choice> {
        let near = |method| self.nearest(method).filter(|it| self.distance(it) <= REACH);
        near(Method::Search).or_else(|| near(Method::Race))?.choices.first().copied()
    }

    /// The tuning that a search has found for `strategy`, on the batch that is nearest in size.
    pub fn searched(&self, strategy: Strategy) -> Option<Choice> {
        let choices = &self.nearest(Method::Search)?.choices;
        choices.iter().copied().find(|choice| choice.strategy == strategy)
    }

    /// The best of our kernels in that search.
    pub fn searched_kernel(&self) -> Option<Choice> {
        let choices = &self.nearest(Method::Search)?.choices;
        choices.iter().copied().find(|choice| choice.strategy != Strategy::Cufft)
    }

    pub fn add(mut self, method: Method, choices: Vec<Choice>) -> io::Result<()> {
        self.rankings.retain(|it| (it.method, it.signals) != (method, self.signals));
        self.rankings.insert(0, Ranking { method, signals: self.signals, choices });
        let lines = self.rankings.iter().take(MAX_RANKINGS).map(|it| format!("{it}\n"));
        self.entry.map_or(Ok(()), |entry| entry.write(lines.collect::<String>().as_bytes()))
    }

    fn nearest(&self, method: Method) -> Option<&Ranking> {
        let rankings = self.rankings.iter().filter(|ranking| ranking.method == method);
        rankings.min_by(|a, b| self.distance(a).total_cmp(&self.distance(b)))
    }

    fn distance(&self, ranking: &Ranking) -> f64 {
        self.signals.max(ranking.signals) as f64 / self.signals.min(ranking.signals) as f64
    }
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Race => "race",
            Self::Search => "search",
        }
    }
}

impl Ranking {
    /// `None` for a line of another release that this one does not understand.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let name = words.next()?;
        Some(Self {
            method: [Method::Race, Method::Search].into_iter().find(|it| it.name() == name)?,
            signals: words.next()?.parse().ok()?,
            choices: words.map(|word| word.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method.name(), self.signals)?;
        self.choices.iter().try_for_each(|choice| write!(f, " {choice}"))
    }
}
