//! Times work on a GPU, for the race against cuFFT, the search and the benchmark.

use std::fmt;
use std::time::Duration;

use dftops_core::DType;
use dftops_core::view::View;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::driver::Graph;
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Buffer, Buffers, DevicePtr, Error, Executable, Job, Stream};

/// Calls are timed together for about this long, since two events cost as much as a small kernel.
const SAMPLE_TIME: Duration = Duration::from_micros(500);
const MAX_CALLS: usize = 64;
/// Rotating buffers fill the L2 cache this many times over, unless that takes over [`MAX_CALLS`].
const CACHE_FILLS: usize = 3;
/// The noise repeats after so many numbers.
const NOISE_LEN: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    /// Every call has the same tensors, which stay in the L2 cache if they fit.
    Warm,
    /// Calls take turns among copies of the tensors, which have left the cache by their next turn.
    Rotating,
}

impl fmt::Display for Buffering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Warm { "warm" } else { "rotating" })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Replay {
    /// From a CUDA graph, so that the processor's speed does not count.
    Graph,
    /// For use inside a host, whose own wait for the device would fail during our capture.
    Launches,
}

/// The time of one call, in each round.
#[derive(Clone, Debug)]
pub struct Times(pub Vec<Duration>);

impl Times {
    pub fn median(&self) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort_unstable();
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2
    }
}

/// Enqueues one call, on the copy of the tensors that has this number.
pub(crate) type Contender<'a> = Box<dyn FnMut(usize) -> Result<(), Error> + 'a>;

/// The contenders take turns for `rounds` rounds, so that a change of clock speed meets them all.
pub(crate) fn in_turns(
    stream: &Stream,
    mut contenders: Vec<Contender<'_>>,
    replay: Replay,
    copies: usize,
    rounds: usize,
) -> Result<Vec<Times>, Error> {
    let _entered = stream.context().enter_to_allocate()?;
    let mut all_times = vec![Times(Vec::new()); contenders.len()];
    let mut run = || {
        let mut samples = Vec::new();
        for call in &mut contenders {
            // The first call may still load code.
            call(0)?;
            let estimate = stream.time(|| call(0))?;
            let calls = (SAMPLE_TIME.div_duration_f64(estimate) as usize).clamp(1, MAX_CALLS);
            let calls = calls.next_multiple_of(copies);
            let mut all = move || (0..calls).try_for_each(|turn| call(turn % copies));
            let sample: Box<dyn FnMut() -> Result<(), Error>> = match replay {
                Replay::Launches => Box::new(all),
                Replay::Graph => {
                    let graph = Graph::capture(stream, &mut all)?;
                    // The first launch also sends the graph to the device.
                    graph.launch()?;
                    Box::new(move || graph.launch())
                }
            };
            samples.push((sample, calls as u32));
        }
        for _ in 0..rounds {
            for ((sample, calls), times) in samples.iter_mut().zip(&mut all_times) {
                // Another contender's tensors may have pushed these out of the cache.
                if matches!(replay, Replay::Graph) && copies == 1 {
                    sample()?;
                }
                times.0.push(stream.time(sample)? / *calls);
            }
        }
        Ok(())
    };
    // Even after a failure, no work may outlast the buffers and kernels that it uses.
    run().and(stream.wait()).map(|()| all_times)
}

/// Copies of one tensor, filled with seeded noise: a GPU draws less power on constant data.
pub(crate) struct Noise {
    buffer: Buffer,
    step_bytes: usize,
    /// The room below the element at index zero.
    origin_bytes: usize,
}

impl Noise {
    pub fn new(stream: &Stream, dtype: DType, bytes: usize, copies: usize) -> Result<Self, Error> {
        let step_bytes = bytes.max(1).next_multiple_of(WORKSPACE_ALIGNMENT);
        let buffer = Buffer::new(stream.context(), step_bytes.saturating_mul(copies))?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let len = NOISE_LEN.min(buffer.size_bytes() / dtype.size_bytes());
        let noise = dtype.encode((0..len).map(|_| random.random_range(-1.0..1.0)));
        for start in (0..buffer.size_bytes()).step_by(noise.len()) {
            let part = &noise[..noise.len().min(buffer.size_bytes() - start)];
            // SAFETY: the part ends inside the buffer.
            unsafe { stream.upload(part, buffer.start().after(start)) }?;
        }
        Ok(Self { buffer, step_bytes, origin_bytes: 0 })
    }

    fn of_view(stream: &Stream, view: &View, copies: usize) -> Result<Self, Error> {
        let (span, element_bytes) = (view.span_elems(), view.element.size_bytes());
        let below_bytes = span.start.unsigned_abs() * element_bytes;
        let origin_bytes = below_bytes.next_multiple_of(WORKSPACE_ALIGNMENT);
        let bytes = origin_bytes + span.end.unsigned_abs() * element_bytes;
        Ok(Self { origin_bytes, ..Self::new(stream, view.element.dtype(), bytes, copies)? })
    }

    pub fn at(&self, copy: usize) -> DevicePtr {
        self.buffer.start().after(copy * self.step_bytes + self.origin_bytes)
    }
}

/// Made-up tensors for a job, and its workspace.
pub(crate) struct Tensors {
    job: Job,
    pub copies: usize,
    tensors: Vec<Noise>,
    workspace: Buffer,
}

impl Tensors {
    pub fn new(stream: &Stream, job: &Job, buffering: Buffering) -> Result<Self, Error> {
        let views = || job.tensors().into_iter().flatten();
        let copies = match buffering {
            Buffering::Warm => 1,
            Buffering::Rotating => {
                let bytes = views().map(View::held_bytes).fold(1, usize::saturating_add);
                let cache_bytes = stream.context().gpu()?.l2_cache_bytes()?;
                (CACHE_FILLS * cache_bytes).div_ceil(bytes).clamp(1, MAX_CALLS)
            }
        };
        let tensors = views().map(|view| Noise::of_view(stream, view, copies));
        Ok(Self {
            job: job.clone(),
            copies,
            tensors: tensors.collect::<Result<_, _>>()?,
            workspace: Buffer::new(stream.context(), job.workspace_bytes())?,
        })
    }

    /// # Panics
    /// If `executable` is for another job.
    pub fn contender<'a>(
        &'a self,
        executable: &'a mut Executable,
        on: &'a Stream,
    ) -> Contender<'a> {
        assert!(*executable.job() == self.job, "the tensors are those of the executable's job");
        Box::new(move |copy| {
            let at = |role: usize| self.tensors.get(role).map_or(DevicePtr::NULL, |it| it.at(copy));
            let workspace = self.workspace.start();
            let buffers = Buffers { input: at(0), output: at(1), operand: at(2), workspace };
            // SAFETY: the buffers span the job's views, and `in_turns` waits for the stream.
            unsafe { executable.run(buffers, on.as_ref()) }
        })
    }
}
