//! The plan of an STFT or its inverse. Frames exist only in the cache, one chunk at a time.

use std::fmt;

use dftops_core::stage::{Fourier, OverlapAdd, Region, Stage, Tensor};
use dftops_core::view::{Framing, View, ViewAxis};
use dftops_core::{Element, Kind};

use super::chain::padded;
use super::{Job, Loop, Offsets, Plan, Planner};
use crate::prefetch::Patch;

/// A chunk has as many vectors of frames as fit in this, and at least one.
const CHUNK_BYTES: usize = 16 << 10;

/// Longer frames fill several vectors well enough.
const MAX_TRANSPOSED_LEN: usize = 64;

#[derive(Debug)]
pub struct ShortTime {
    pub framing: Framing,
    pub is_forward: bool,
    pub divides_by_envelope: bool,
    pub batch: Vec<Loop>,
    pub signal: Row,
    /// The part of the scale that is on the signal's side, and so is not the chunks'.
    pub signal_factor: f64,
    pub window: Row,
    pub frame_stride_bytes: isize,
    pub chunk_frames: usize,
    /// Whether a row of scratch memory holds one sample of every frame, and not one frame. Frames
    /// that overlap then share the work of transposing them.
    pub is_transposed: bool,
    /// The numbers from one row to the next in scratch memory.
    pub pitch: usize,
    /// Between the frames and the spectrum, for a whole chunk and for the last of a signal.
    pub chunks: [Plan; 2],
    /// Of a whole chunk's signal and spectrum, to prefetch.
    pub patches: [Patch; 2],
    pub scratch_bytes: usize,
}

/// Real numbers along the last axis of a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub element: Element,
    pub stride_bytes: isize,
}

impl Row {
    fn of(view: &View) -> Self {
        Self { element: view.element, stride_bytes: view.stride_bytes(view.axes.len() - 1) }
    }
}

impl ShortTime {
    /// `stage` has a framed source and a window.
    pub fn forward(planner: &mut Planner, stage: &Fourier) -> Plan {
        let (signal, window) = (&stage.source.view, stage.window.as_ref());
        let (framing, window) = signal.framing.as_ref().zip(window).expect("the source is framed");
        let frames = Fourier { scale: stage.scale.only_after(), ..stage.clone() };
        let plan = Self::new(planner, &frames, framing, signal, &window.view);
        Plan::ShortTime(Box::new(Self { signal_factor: stage.scale.before, ..plan }))
    }

    pub fn inverse(planner: &mut Planner, frames: &Fourier, overlap: &OverlapAdd) -> Plan {
        let OverlapAdd { window, framing, target, .. } = overlap;
        Plan::ShortTime(Box::new(Self {
            signal_factor: overlap.factor,
            divides_by_envelope: overlap.divides_by_envelope,
            ..Self::new(planner, frames, framing, &target.view, &window.view)
        }))
    }

    fn new(
        planner: &mut Planner,
        frames: &Fourier,
        framing: &Framing,
        signal: &View,
        window: &View,
    ) -> Self {
        let is_forward = frames.kind == Kind::RealToComplex;
        let spectrum = if is_forward { &frames.target.view } else { &frames.source.view };
        let (input, output) = if is_forward { (signal, spectrum) } else { (spectrum, signal) };
        let batch_rank = spectrum.axes.len() - 2;
        let batch = (0..batch_rank).rev().map(|axis| {
            let (source, target) = (input.stride_bytes(axis), output.stride_bytes(axis));
            Loop::new(signal.axes[axis].len, Offsets { source, target, weights: 0 })
        });

        let (real, &Framing { frame_len, frame_count, .. }) =
            (Element::Real(planner.machine.precision), framing);
        let (lanes, size) = (planner.machine.lanes, real.size_bytes());
        let frame_bytes = padded(frame_len * size);
        let chunk_frames = ((CHUNK_BYTES / lanes / frame_bytes).max(1) * lanes).min(frame_count);
        let is_transposed = frame_len <= MAX_TRANSPOSED_LEN
            && framing.hop_len <= lanes.min(framing.window.len() / 2);
        let (rows, row_bytes) = match is_transposed {
            // A row ends with zeros, for as many frames as overlap one.
            true => (
                frame_len,
                padded(
                    (chunk_frames + frame_len / framing.hop_len).next_multiple_of(lanes) * size
                        + lanes * size,
                ),
            ),
            false => (chunk_frames, frame_bytes),
        };
        let pitch = row_bytes / size;
        let (frame_step, sample_step) =
            if is_transposed { (1, pitch as isize) } else { (pitch as isize, 1) };
        // The transform between `count` frames in scratch memory and their spectra.
        let chunk = |count: usize| {
            let matrix = |stride_elems, row| vec![ViewAxis::whole(count, stride_elems), row];
            let [rows, bins] = [0, 1].map(|axis| spectrum.axes[batch_rank + axis]);
            let bins = View { axes: matrix(rows.stride_elems, bins), ..spectrum.clone() };
            let samples =
                View::new(real, matrix(frame_step, ViewAxis::whole(frame_len, sample_step)));
            let (source, target) = if is_forward { (samples, bins) } else { (bins, samples) };
            let (source, target) =
                (Region::new(Tensor::Input, source), Region::new(Tensor::Output, target));
            Fourier { axes: vec![1], source, window: None, target, ..frames.clone() }
        };
        let chunks = [chunk_frames, (frame_count - 1) % chunk_frames + 1].map(chunk);
        let whole = Job::transform(&chunks[0]);
        let chunks = chunks.map(|chunk| planner.stages(&[Stage::Fourier(chunk)]));
        let (signal, advance) =
            (Row::of(signal), chunk_frames.saturating_mul(framing.hop_len).min(framing.samples));
        Self {
            framing: framing.clone(),
            is_forward,
            divides_by_envelope: false,
            batch: batch.collect(),
            signal,
            signal_factor: 1.0,
            window: Row::of(window),
            frame_stride_bytes: spectrum.stride_bytes(batch_rank),
            chunk_frames,
            is_transposed,
            pitch,
            patches: [
                Patch::of(
                    signal.element.size_bytes(),
                    [(advance, signal.stride_bytes)].into_iter(),
                ),
                whole.patches()[usize::from(is_forward)],
            ],
            scratch_bytes: (rows * row_bytes).saturating_add(chunks[0].scratch_bytes()),
            chunks,
        }
    }

    pub fn chunks_per_signal(&self) -> usize {
        self.framing.frame_count.div_ceil(self.chunk_frames)
    }

    pub fn cycles(&self) -> f64 {
        let windowing = (self.chunk_frames * self.framing.frame_len) as f64 / 4.0;
        (self.chunks[0].cycles() + windowing)
            * (Loop::turns(&self.batch) * self.chunks_per_signal()) as f64
    }
}

impl fmt::Display for ShortTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "window {} frames at a time", self.chunk_frames)
    }
}
