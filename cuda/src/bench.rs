//! Times a job on a GPU, beside what it competes with.

use std::time::Duration;

use crate::cufft::Bare;
use crate::executable::warn_of_failure;
use crate::{Buffer, Buffers, DevicePtr, Error, Executable, Job, Plan, Strategy, Stream};

/// The shortest time of each contender, all taken in turns in one run.
#[derive(Clone, Debug)]
pub struct Race {
    /// Each strategy that takes the job, in the order of preference. cuFFT's time includes the
    /// copies and the scaling that a correct result needs.
    pub strategies: Vec<(Strategy, Duration)>,
    /// cuFFT's transforms alone, in float32 between dense buffers.
    pub bare_cufft: Option<Duration>,
    /// A device copy that moves as many bytes as the input and the output hold.
    pub copy: Duration,
}

/// Times by CUDA events, with the L2 cache flushed before each call. `job` has dense tensors.
pub fn race(stream: &Stream, job: &Job, rounds: usize) -> Result<Race, Error> {
    let (context, gpu) = (stream.context(), stream.context().gpu()?);
    let _entered = context.enter()?;
    // Every byte 0x3c makes a small, ordinary number in each dtype.
    let filled = |size_bytes| {
        let buffer = Buffer::new(context, size_bytes)?;
        buffer.fill(stream, 0x3c).map(|()| buffer)
    };
    let tensors: Vec<_> =
        job.views().map(|view| filled(view.held_bytes())).collect::<Result<_, _>>()?;
    let (workspace, flusher) = (filled(job.workspace_bytes())?, filled(2 * gpu.l2_cache_bytes()?)?);
    let copy_bytes = (tensors[0].size_bytes() + tensors[1].size_bytes()) / 2;
    let (copy_from, copy_to) = (filled(copy_bytes)?, filled(copy_bytes)?);
    let buffers = Buffers {
        operand: tensors.get(2).map_or(DevicePtr::NULL, Buffer::start),
        ..Buffers::new(tensors[0].start(), tensors[1].start(), workspace.start())
    };

    let mut executables = Vec::new();
    for strategy in Strategy::ALL {
        let Ok(plan) = Plan::new(job, strategy, gpu.limits()?) else { continue };
        match Executable::from_plan(context, &plan) {
            Ok(executable) => executables.push(executable),
            Err(error @ Error::Missing(_)) => drop(warn_of_failure(strategy, &error)),
            Err(error) => return Err(error),
        }
    }
    let has_cufft = executables.iter().any(|executable| executable.strategy() == Strategy::Cufft);
    let bare = has_cufft.then(|| Bare::new(context, job)).transpose()?;
    let bare_workspace = filled(bare.as_ref().map_or(1, Bare::workspace_bytes))?;

    let mut race = Race {
        strategies: executables.iter().map(|one| (one.strategy(), Duration::MAX)).collect(),
        bare_cufft: bare.as_ref().map(|_| Duration::MAX),
        copy: Duration::MAX,
    };
    let time = |best: &mut Duration, enqueue: &mut dyn FnMut() -> Result<(), Error>| {
        flusher.fill(stream, 0)?;
        stream.time(enqueue).map(|time| *best = time.min(*best))
    };
    for _ in 0..rounds {
        for (executable, (_, best)) in executables.iter_mut().zip(&mut race.strategies) {
            // SAFETY: the buffers have the job's sizes, and `time` waits for the stream.
            time(best, &mut || unsafe { executable.run(buffers, stream.as_ref()) })?;
        }
        if let (Some(bare), Some(best)) = (&bare, &mut race.bare_cufft) {
            // Zeros are a Hermitian spectrum, which the bare inverse transform needs.
            bare_workspace.fill(stream, 0)?;
            // SAFETY: as above.
            time(best, &mut || unsafe { bare.run(bare_workspace.start(), stream.as_ref()) })?;
        }
        time(&mut race.copy, &mut || copy_from.copy_to(&copy_to, stream))?;
    }
    Ok(race)
}
