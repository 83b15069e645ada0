//! Times a job on a GPU, beside what it competes with.

use crate::cufft::Bare;
use crate::executable::warn_of_failure;
use crate::timing::{self, Noise, Replay, Tensors};
pub use crate::timing::{Buffering, Times};
use crate::verdicts::Verdicts;
use crate::{Choice, Error, Executable, Job, Plan, Strategy, Stream};

/// The times of the contenders, all taken in turns in one run.
#[derive(Clone, Debug)]
pub struct Results {
    /// Each strategy that takes the job, with the tuning that a search has stored for it. cuFFT's
    /// time includes the copies and the scaling that a correct result needs.
    pub choices: Vec<(Choice, Times)>,
    /// cuFFT's transforms alone, in one call between dense buffers.
    pub bare_cufft: Option<Times>,
    /// A device copy that moves as many bytes as the input and the output hold.
    pub copy: Times,
}

impl Results {
    pub fn of(&self, strategy: Strategy) -> Option<&Times> {
        self.choices.iter().find(|(choice, _)| choice.strategy == strategy).map(|(_, times)| times)
    }
}

/// Replays each contender's calls from a CUDA graph, `rounds` times.
pub fn time(
    stream: &Stream,
    job: &Job,
    buffering: Buffering,
    rounds: usize,
) -> Result<Results, Error> {
    let mut executables = executables(stream, job)?;
    let choices: Vec<_> = executables.iter().map(Executable::choice).collect();
    let tensors = Tensors::new(stream, job, buffering)?;
    let has_cufft = choices.iter().any(|choice| choice.strategy == Strategy::Cufft);
    let bare = has_cufft.then(|| Bare::new(stream, job, tensors.copies)).transpose()?.flatten();
    let copy_bytes = (job.input.held_bytes() + job.output.held_bytes()) / 2;
    let noise = || Noise::new(stream, job.input.element.dtype(), copy_bytes, tensors.copies);
    let (from, to) = (noise()?, noise()?);

    let mut contenders: Vec<_> =
        executables.iter_mut().map(|each| tensors.contender(each, stream)).collect();
    contenders.extend(bare.as_ref().map(|bare| bare.contender(stream)));
    // SAFETY: each copy has that many bytes, and `in_turns` waits for the stream.
    contenders
        .push(Box::new(|copy| unsafe { stream.copy(from.at(copy), to.at(copy), copy_bytes) }));
    let mut times = timing::in_turns(stream, contenders, Replay::Graph, tensors.copies, rounds)?;

    let copy = times.pop().expect("the copy is a contender");
    let bare_cufft = bare.and_then(|_| times.pop());
    Ok(Results { choices: choices.into_iter().zip(times).collect(), bare_cufft, copy })
}

fn executables(stream: &Stream, job: &Job) -> Result<Vec<Executable>, Error> {
    let gpu = stream.context().gpu()?;
    let (limits, verdicts) = (gpu.limits()?, Verdicts::read(gpu, job).ok());
    let searched = |strategy| verdicts.as_ref().and_then(|verdicts| verdicts.searched(strategy));
    let choices = Strategy::ALL.map(|it| searched(it).unwrap_or(Choice::untuned(it)));
    let plans: Vec<_> = choices.into_iter().filter_map(|it| it.plan(job, limits)).collect();
    Plan::compile_together(&plans);
    let mut executables = Vec::new();
    for plan in plans {
        match Executable::from_plan(stream.context(), &plan) {
            Ok(executable) => executables.push(executable),
            Err(error @ Error::Missing(_)) => drop(warn_of_failure(plan.strategy(), &error)),
            Err(error) => return Err(error),
        }
    }
    Ok(executables)
}
