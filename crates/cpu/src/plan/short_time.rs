//! The plan of an STFT or its inverse. Frames exist only in the cache, one chunk at a time.

use std::fmt;

use dftops_core::{Element, Error, Kind, Layout, Scale, StftProblem};

use super::chain::padded;
use super::job::stride_bytes;
use super::{Job, Loop, Offsets, Plan, Planner};
use crate::prefetch::stretch_bytes;

/// A chunk has as many vectors of frames as fit in this, and at least one.
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct ShortTime {
    pub problem: StftProblem,
    pub batch: Vec<Loop>,
    pub signal: Row,
    /// The part of the [`Scale`] that is on the signal's side, and so is not the chunks'.
    pub signal_factor: f64,
    pub window: Row,
    pub frame_stride_bytes: isize,
    pub chunk_frames: usize,
    /// The numbers from one frame to the next in scratch memory.
    pub pitch: usize,
    /// Between the frames and the spectrum, for a whole chunk and for the last of a signal.
    pub chunks: [Plan; 2],
    /// Of a whole chunk's signal and spectrum, to prefetch.
    pub stretch_bytes: [usize; 3],
    pub scratch_bytes: usize,
}

/// Real numbers along the last axis of a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub element: Element,
    pub stride_bytes: isize,
}

impl Row {
    fn of(layout: &Layout) -> Self {
        Self {
            element: layout.element(),
            stride_bytes: stride_bytes(layout, layout.shape().len() - 1),
        }
    }
}

impl ShortTime {
    /// The layouts have the problem's shapes, and the output is not empty.
    pub fn new(
        planner: &mut Planner,
        problem: &StftProblem,
        input: &Layout,
        window: &Layout,
        output: &Layout,
    ) -> Result<Self, Error> {
        let forward = problem.frames.kind == Kind::RealToComplex;
        let (signal, spectrum) = if forward { (input, output) } else { (output, input) };
        let batch_rank = signal.shape().len() - 1;
        let batch = (0..batch_rank).rev().map(|axis| {
            let step = Offsets {
                source: stride_bytes(input, axis),
                target: stride_bytes(output, axis),
                weights: 0,
            };
            Loop::new(signal.shape()[axis], step)
        });

        let (real, frame_len, frames) =
            (Element::Real(planner.precision), problem.frame_len(), problem.frame_count());
        let pitch_bytes = padded(frame_len * real.size_bytes());
        let pitch = pitch_bytes / real.size_bytes();
        let chunk_frames =
            ((CHUNK_BYTES / planner.lanes / pitch_bytes).max(1) * planner.lanes).min(frames);
        let scale = Scale::split(problem.frames.scale());
        let job = |count: usize| -> Result<Job, Error> {
            let bins = [count, spectrum.shape()[batch_rank + 1]];
            let bins = Layout::strided(
                spectrum.element(),
                &bins,
                &spectrum.strides_elems()[batch_rank..],
            )?;
            let samples = Layout::strided(real, &[count, frame_len], &[pitch as isize, 1])?;
            let (from, to) = if forward { (&samples, &bins) } else { (&bins, &samples) };
            let job = Job::transform(&problem.frames_problem(count), from, to);
            Ok(Job { scale: if forward { scale.only_after() } else { scale.only_before() }, ..job })
        };
        let (whole, last) = (job(chunk_frames)?, job((frames - 1) % chunk_frames + 1)?);
        let chunks = [planner.transform(&whole), planner.transform(&last)];
        let (signal, advance) =
            (Row::of(signal), chunk_frames.saturating_mul(problem.hop_len).min(problem.samples()));
        Ok(Self {
            problem: problem.clone(),
            batch: batch.collect(),
            signal,
            signal_factor: if forward { scale.before } else { scale.after },
            window: Row::of(window),
            frame_stride_bytes: stride_bytes(spectrum, batch_rank),
            chunk_frames,
            pitch,
            stretch_bytes: [
                stretch_bytes(
                    signal.element.size_bytes(),
                    [(advance, signal.stride_bytes)].into_iter(),
                ),
                whole.stretch_bytes()[usize::from(forward)],
                0,
            ],
            scratch_bytes: (chunk_frames * pitch_bytes).saturating_add(chunks[0].scratch_bytes()),
            chunks,
        })
    }

    pub fn chunks_per_signal(&self) -> usize {
        self.problem.frame_count().div_ceil(self.chunk_frames)
    }

    pub fn cycles(&self) -> f64 {
        let windowing = (self.chunk_frames * self.pitch) as f64 / 4.0;
        (self.chunks[0].cycles() + windowing)
            * (Loop::turns(&self.batch) * self.chunks_per_signal()) as f64
    }
}

impl fmt::Display for ShortTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "window {} frames at a time", self.chunk_frames)
    }
}
