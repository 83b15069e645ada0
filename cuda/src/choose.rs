//! Decides what runs a job in a host: a stored winner, or else the winner of a race against cuFFT.

use crate::background::{self, Task};
use crate::executable::warn_of_failure;
use crate::store::note_failure;
use crate::timing::{self, Buffering, Replay, Tensors};
use crate::verdicts::{Method, Verdicts};
use crate::{Choice, Context, Error, Executable, Job, Plan, Strategy, Stream};

/// A race borrows the host's memory, so its batch is cut to about this much input and output. That
/// is still more than a GPU's cache holds.
const MAX_RACE_BYTES: usize = 128 << 20;
/// Signals that are so large, or so spread out, are not raced at all.
const MAX_RACE_SPAN_BYTES: usize = 1 << 30;
const RACE_ROUNDS: usize = 3;

/// What runs `job` from now on. With `may_defer` that may be cuFFT, and a task that readies our
/// kernel to take over.
pub(crate) fn executable(
    context: Context,
    job: &Job,
    preferred: Option<Choice>,
    may_defer: bool,
) -> Result<(Executable, Option<Task>), Error> {
    let forced = Strategy::forced()?.map(Choice::untuned);
    let asked = forced.or(preferred);
    let first_that_works = |first| Ok((Executable::new(context, job, first)?, None));
    if !job.transforms() || asked.is_some_and(|asked| asked.strategy == Strategy::Cufft) {
        return first_that_works(asked);
    }
    let gpu = context.gpu()?;
    let limits = gpu.limits()?;
    let default = Choice::first_plan(None, job, limits);
    // This fails without NVRTC, of which the attempt to use it then warns.
    let Ok(verdicts) = Verdicts::beside(gpu, job, default.as_ref()) else {
        return first_that_works(asked);
    };
    let settled = match asked {
        Some(asked) => verdicts.searched(asked.strategy).or(Some(asked)),
        None => verdicts.winner(),
    };
    let first = settled.or(verdicts.searched_kernel());
    let default = default.filter(|plan| first.is_none_or(|first| first == plan.choice()));
    let plan = default.or_else(|| Choice::first_plan(first, job, limits));
    let Some(plan) = plan.filter(|plan| plan.strategy() != Strategy::Cufft) else {
        return first_that_works(first);
    };

    // cuFFT plans on the legacy stream, which would break a capture if another thread did it.
    let cufft = |job: &Job| {
        let plan = Choice::untuned(Strategy::Cufft).plan(job, limits)?;
        Executable::from_plan(context, &plan).ok()
    };
    let rival = || race_job(job).filter(|_| settled.is_none()).and_then(|job| cufft(&job));
    let is_quick = || settled.is_some() && plan.is_proven(gpu).unwrap_or(false);
    if may_defer
        && forced.is_none()
        && background::is_allowed()
        && !is_quick()
        && let Some(meanwhile) = cufft(job)
    {
        let (sources, rival) = (plan.sources().into_iter().map(String::from).collect(), rival());
        let finish = move |compiled: Result<(), Error>| {
            let ours = compiled.and_then(|()| Executable::from_plan(context, &plan));
            let ours = ours.map_err(|error| warn_of_failure(plan.strategy(), &error)).ok()?;
            rival.is_none_or(|rival| wins(&ours, rival)).then_some(ours)
        };
        return match Task::start(sources, limits.architecture, Box::new(finish)) {
            Some(task) => Ok((meanwhile, Some(task))),
            None => executable(context, job, preferred, false),
        };
    }
    let ours = Executable::first_that_works(context, job, first, Some(plan))?;
    let loses = ours.strategy() != Strategy::Cufft && rival().is_some_and(|it| !wins(&ours, it));
    Ok((loses.then(|| cufft(job)).flatten().unwrap_or(ours), None))
}

/// The part of `job` that a race times. An overlap-add is the same for both sides.
fn race_job(job: &Job) -> Option<Job> {
    let span_bytes = |job: &Job| {
        let each = job.views().map(|view| view.span_elems().len() * view.element.size_bytes());
        each.fold(0, usize::saturating_add)
    };
    let room = MAX_RACE_BYTES / span_bytes(&job.with_outer_len(1)).max(1);
    let mut smaller = job.with_outer_len(job.batch[0].min(room.max(1)));
    smaller.overlap = None;
    (span_bytes(&smaller) <= MAX_RACE_SPAN_BYTES).then_some(smaller)
}

/// Whether `ours` is as fast as cuFFT. If that cannot be measured, it is taken to be.
fn wins(ours: &Executable, cufft: Executable) -> bool {
    race(ours, cufft).unwrap_or_else(|error| {
        log::debug!("a race against cuFFT could not be run: {error}");
        true
    })
}

fn race(ours: &Executable, cufft: Executable) -> Result<bool, Error> {
    let (context, job) = (ours.context(), cufft.job().clone());
    let (_entered, gpu) = (context.enter_to_allocate()?, context.gpu()?);
    let verdicts = Verdicts::read(gpu, ours.job())?;
    // Another layer may have run the same race meanwhile.
    if let Some(winner) = verdicts.winner() {
        return Ok(winner.strategy != Strategy::Cufft);
    }
    let Some(plan) = ours.choice().plan(&job, gpu.limits()?) else { return Ok(true) };
    let mut entrants = [Executable::from_plan(context, &plan)?, cufft];
    let stream = Stream::new(context)?;
    let tensors = Tensors::new(&stream, &job, Buffering::Warm)?;
    let contenders = entrants.iter_mut().map(|it| tensors.contender(it, &stream)).collect();
    let times = timing::in_turns(&stream, contenders, Replay::Launches, 1, RACE_ROUNDS)?;

    let (ours_time, cufft_time) = (times[0].median(), times[1].median());
    log::debug!("{} takes {ours_time:?}, and cuFFT {cufft_time:?}", ours.choice());
    let mut ranking = entrants.each_ref().map(Executable::choice).to_vec();
    if ours_time > cufft_time {
        ranking.reverse();
    }
    note_failure(verdicts.add(Method::Race, ranking));
    Ok(ours_time <= cufft_time)
}

/// Compiles the kernels of all these choices at once, as [`executable`] will ask for them.
pub(crate) fn compile_together(context: Context, job: &Job, all: &[Choice]) -> Result<(), Error> {
    let gpu = context.gpu()?;
    let (limits, Ok(verdicts)) = (gpu.limits()?, Verdicts::read(gpu, job)) else { return Ok(()) };
    let choices = all.iter().map(|&choice| verdicts.searched(choice.strategy).unwrap_or(choice));
    Plan::compile_together(&Vec::from_iter(choices.filter_map(|it| it.plan(job, limits))));
    Ok(())
}
