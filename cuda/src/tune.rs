//! Searches the tunings of a job for the fastest, and stores the winners for every host.
//!
//! Each strategy has a champion. It meets the presets, and then the tunings that differ from it in
//! one field, until none of those is new or the time is up.

use std::collections::HashSet;
use std::time::Instant;

use crate::timing::{self, Buffering, Replay, Tensors, Times};
use crate::verdicts::{Method, Verdicts};
use crate::{Choice, Error, Executable, Job, Limits, Plan, Strategy, Stream, Tuning, compiler};

const ROUNDS: usize = 7;
/// A challenger must take at most this share of its champion's time, so that noise changes nothing.
const CLEAR_WIN: f64 = 0.98;

/// Is told of each choice as it is timed, or fails.
pub type Progress<'a> = &'a mut dyn FnMut(Choice, Result<&Times, &Error>);

/// Returns the best choice of each strategy, the fastest first. Their kernels are then in the cache
/// and proven. It times each strategy once even if `deadline` has passed.
pub fn search(
    stream: &Stream,
    job: &Job,
    deadline: Instant,
    progress: Progress<'_>,
) -> Result<Vec<(Choice, Times)>, Error> {
    let gpu = stream.context().gpu()?;
    let (limits, verdicts) = (gpu.limits()?, Verdicts::read(gpu, job)?);
    let tensors = Tensors::new(stream, job, Buffering::Rotating)?;
    let mut search = Search { stream, job, limits, tensors, progress, seen: HashSet::new() };

    // A later search goes on from the winners of an earlier one.
    let firsts = Strategy::ALL.map(|it| verdicts.searched(it).unwrap_or(Choice::untuned(it)));
    let firsts = search.new_plans(firsts, usize::MAX);
    let mut champions = search.ready(&firsts);
    if Instant::now() < deadline {
        // The fastest strategy is searched first.
        search.rank(&mut champions)?;
    }
    for champion in champions.iter_mut().filter(|it| it.strategy() != Strategy::Cufft) {
        while Instant::now() < deadline && search.challenge(champion)? {}
    }
    let ranking = search.rank(&mut champions)?;
    if !ranking.is_empty() {
        let choices = ranking.iter().map(|(choice, _)| *choice).collect();
        let stored = Verdicts::read(gpu, job)?.add(Method::Search, choices);
        stored.map_err(|error| Error::NotStored(error.to_string()))?;
    }
    Ok(ranking)
}

struct Search<'a, 'p> {
    stream: &'a Stream,
    job: &'a Job,
    limits: Limits,
    tensors: Tensors,
    progress: Progress<'p>,
    /// The fingerprints of the plans that have been tried.
    seen: HashSet<blake3::Hash>,
}

impl Search<'_, '_> {
    /// Times as many challengers as can compile at once. False if there was none left.
    fn challenge(&mut self, champion: &mut Executable) -> Result<bool, Error> {
        let Choice { strategy, tuning } = champion.choice();
        let tunings = [Tuning::DEFAULT].into_iter().chain(Tuning::PRESETS);
        let choices = tunings.chain(tuning.neighbours()).map(|tuning| Choice { strategy, tuning });
        let plans = self.new_plans(choices, compiler::threads());
        if plans.is_empty() {
            return Ok(false);
        }
        let mut challengers = self.ready(&plans);
        let times = self.time([&mut *champion].into_iter().chain(&mut challengers))?;
        let to_beat = times[0].median().mul_f64(CLEAR_WIN);
        let timed = challengers.into_iter().zip(times[1..].iter().map(Times::median));
        if let Some((best, _)) = timed.filter(|it| it.1 < to_beat).min_by_key(|it| it.1) {
            *champion = best;
        }
        Ok(true)
    }

    fn new_plans(&mut self, choices: impl IntoIterator<Item = Choice>, count: usize) -> Vec<Plan> {
        let plans = choices.into_iter().filter_map(|choice| choice.plan(self.job, self.limits));
        plans.filter(|plan| self.seen.insert(plan.fingerprint())).take(count).collect()
    }

    fn ready(&mut self, plans: &[Plan]) -> Vec<Executable> {
        Plan::compile_together(plans);
        let ready = |plan: &Plan| {
            let executable = Executable::from_plan(self.stream.context(), plan);
            executable.inspect_err(|error| (self.progress)(plan.choice(), Err(error))).ok()
        };
        plans.iter().filter_map(ready).collect()
    }

    /// Puts the fastest first.
    fn rank(&mut self, all: &mut Vec<Executable>) -> Result<Vec<(Choice, Times)>, Error> {
        let times = self.time(all.iter_mut())?;
        let mut timed: Vec<_> = all.drain(..).zip(times).collect();
        timed.sort_by_key(|(_, times)| times.median());
        let ranking = timed.iter().map(|(it, times)| (it.choice(), times.clone())).collect();
        all.extend(timed.into_iter().map(|(executable, _)| executable));
        Ok(ranking)
    }

    fn time<'e>(
        &mut self,
        executables: impl Iterator<Item = &'e mut Executable>,
    ) -> Result<Vec<Times>, Error> {
        let Self { stream, tensors, .. } = self;
        let (choices, contenders): (Vec<_>, _) =
            executables.map(|each| (each.choice(), tensors.contender(each, stream))).unzip();
        let times = timing::in_turns(stream, contenders, Replay::Graph, tensors.copies, ROUNDS)?;
        choices.into_iter().zip(&times).for_each(|(it, times)| (self.progress)(it, Ok(times)));
        Ok(times)
    }
}
