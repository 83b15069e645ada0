//! Runs a [`plan::ShortTime`].

use std::ops::Range;

use dftops_core::Stft;
use dftops_core::view::Framing;
use num_traits::{One, Zero};

use super::row::Row;
use super::{Executable, Places, Prefetch, build};
use crate::Error;
use crate::plan::{self, Loop};
use crate::prefetch::Pace;
use crate::scratch::Numbers;
use crate::simd::{Real, Vector};
use crate::threads::Context;

pub struct ShortTime<V: Vector> {
    framing: Framing,
    is_forward: bool,
    divides_by_envelope: bool,
    batch: Vec<Loop>,
    signal: Row<V>,
    signal_factor: V::Real,
    window: Row<V>,
    frame_stride_bytes: isize,
    chunk_frames: usize,
    chunks_per_signal: usize,
    pitch: usize,
    /// For a whole chunk, and for the last of a signal.
    transforms: [Box<dyn Executable>; 2],
    pace: Pace,
    chunk_cycles: f64,
}

/// One chunk of one signal.
struct Chunk {
    places: Places,
    number: usize,
    frames: Range<usize>,
}

impl<V: Vector> ShortTime<V> {
    pub fn new(plan: &plan::ShortTime) -> Result<Self, Error> {
        let [whole, last] = plan.chunks.each_ref().map(|chunk| build::<V>(chunk, Prefetch::Off));
        let (transforms, chunks_per_signal) = ([whole?, last?], plan.chunks_per_signal());
        Ok(Self {
            framing: plan.framing.clone(),
            is_forward: plan.is_forward,
            divides_by_envelope: plan.divides_by_envelope,
            batch: plan.batch.clone(),
            signal: Row::new(plan.signal),
            signal_factor: V::Real::round_from(plan.signal_factor),
            window: Row::new(plan.window),
            frame_stride_bytes: plan.frame_stride_bytes,
            chunk_frames: plan.chunk_frames,
            chunks_per_signal,
            pitch: plan.pitch,
            pace: Pace::new(plan.stretch_bytes, transforms[0].visits()),
            transforms,
            chunk_cycles: plan.cycles() / (Loop::turns(&plan.batch) * chunks_per_signal) as f64,
        })
    }

    fn chunk(&self, places: Places, turn: usize) -> Chunk {
        let number = turn % self.chunks_per_signal;
        let first = number * self.chunk_frames;
        let places = places.offset(Loop::offsets(&self.batch, turn / self.chunks_per_signal));
        Chunk {
            places,
            number,
            frames: first..self.framing.frame_count.min(first + self.chunk_frames),
        }
    }

    fn is_last(&self, chunk: &Chunk) -> bool {
        chunk.number + 1 == self.chunks_per_signal
    }

    /// Returns the executable that transforms `chunk`, and the offset of its spectra. The prefetcher turns
    /// to the chunk after it.
    fn begin(
        &self,
        chunk: &Chunk,
        [signal, spectrum]: [*const u8; 2],
        context: &mut Context,
    ) -> (&dyn Executable, isize) {
        let (next, goes_on) = (chunk.frames.end, !self.is_last(chunk));
        let starts = [
            goes_on.then(|| self.signal.at(signal, next * self.framing.hop_len)),
            goes_on.then(|| spectrum.wrapping_offset(next as isize * self.frame_stride_bytes)),
            None,
        ];
        context.prefetcher.aim(&self.pace, starts);
        (
            &*self.transforms[usize::from(!goes_on)],
            chunk.frames.start as isize * self.frame_stride_bytes,
        )
    }

    unsafe fn analyse(
        &self,
        places: Places,
        turns: Range<usize>,
        window: &[V::Real],
        context: &mut Context,
    ) -> Result<(), Error> {
        let (framing, factor) = (&self.framing, self.signal_factor);
        let mut scratch = Numbers::<V::Real>::zeros(self.chunk_frames * self.pitch)?;
        for chunk in turns.map(|turn| self.chunk(places, turn)) {
            let Places { source: signal, target: spectrum, .. } = chunk.places;
            for (frame, samples) in chunk.frames.clone().zip(scratch.chunks_mut(self.pitch)) {
                let samples = &mut samples[framing.window.clone()];
                let start = frame * framing.hop_len + framing.window.start;
                let inside = start
                    .checked_sub(framing.pad_len)
                    .filter(|first| first + window.len() <= framing.samples);
                // SAFETY: only samples of the signal are read.
                unsafe {
                    if let Some(first) = inside {
                        self.signal.read_times(signal, first, factor, window, samples);
                        continue;
                    }
                    for (j, (sample, weight)) in
                        samples.chunks_mut(1).zip(window.chunks(1)).enumerate()
                    {
                        match framing.sample_at(start + j) {
                            Some(index) => {
                                self.signal.read_times(signal, index, factor, weight, sample)
                            }
                            None => sample.fill(Zero::zero()),
                        }
                    }
                }
            }
            let (transform, offset) = self.begin(&chunk, [signal, spectrum], context);
            let places = Places {
                source: scratch.as_ptr().cast(),
                target: spectrum.wrapping_offset(offset),
                ..places
            };
            // SAFETY: the executable was planned between these frames and their spectra.
            unsafe { transform.run(places, context)? };
        }
        Ok(())
    }

    /// A thread first adds up the earlier chunks that reach into its own, so each sample is the same
    /// sum in the same order, wherever the work was divided.
    unsafe fn synthesise(
        &self,
        places: Places,
        turns: Range<usize>,
        window: &[V::Real],
        context: &mut Context,
    ) -> Result<(), Error> {
        let (framing, hop_len) = (&self.framing, self.framing.hop_len);
        let advance = self.chunk_frames.saturating_mul(hop_len);
        let span = (self.chunk_frames - 1) * hop_len + framing.frame_len;
        let mut frames = Numbers::<V::Real>::zeros(self.chunk_frames * self.pitch)?;
        let mut overlap = Numbers::<V::Real>::zeros(2 * span)?;
        let (sums, envelope) = overlap.split_at_mut(span);
        let divisor = self.divides_by_envelope.then(|| Divisor::new(window));
        let window = divisor.as_ref().map_or(window, |divisor| &divisor.window);

        let earlier = ((span - 1) / advance).min(turns.start % self.chunks_per_signal);
        for turn in turns.start - earlier..turns.end {
            let chunk = self.chunk(places, turn);
            let Places { source: spectrum, target: signal, .. } = chunk.places;
            let (transform, offset) = self.begin(&chunk, [signal, spectrum], context);
            let places = Places {
                source: spectrum.wrapping_offset(offset),
                target: frames.as_mut_ptr().cast(),
                ..places
            };
            let done = if self.is_last(&chunk) { span } else { advance.min(span) };
            // SAFETY: the executable was planned between these spectra and their frames.
            unsafe {
                transform.run(places, context)?;
                V::enabled(
                    #[inline(always)]
                    || {
                        for (index, frame) in
                            frames.chunks(self.pitch).take(chunk.frames.len()).enumerate()
                        {
                            let start = index * hop_len + framing.window.start;
                            add_products(
                                &mut sums[start..],
                                &frame[framing.window.clone()],
                                window,
                            );
                            add_products(&mut envelope[start..], window, window);
                        }
                        let (sums, factor) = (&mut sums[..done], self.signal_factor);
                        match &divisor {
                            Some(divisor) => divisor.divide(sums, envelope, factor),
                            None => sums.iter_mut().for_each(|sum| *sum = *sum * factor),
                        }
                    },
                );
            }
            if turns.contains(&turn) {
                let start = chunk.frames.start * hop_len;
                let end = if self.is_last(&chunk) { usize::MAX } else { start + advance };
                // SAFETY: no other chunk has these positions.
                unsafe { self.write(signal, start..end, &sums[..done]) };
            }
            for values in [&mut *sums, &mut *envelope] {
                values.copy_within(done.., 0);
                values[span - done..].fill(Zero::zero());
            }
        }
        Ok(())
    }

    /// Writes `values` and then zeros to those `positions` of the padded signal that are not padding.
    unsafe fn write(&self, signal: *mut u8, positions: Range<usize>, values: &[V::Real]) {
        let (pad_len, samples) = (self.framing.pad_len, self.framing.samples);
        let index = |position: usize| position.saturating_sub(pad_len).min(samples);
        let (first, gap) = (index(positions.start), index(positions.start + values.len()));
        let skipped = pad_len.saturating_sub(positions.start).min(values.len());
        // SAFETY: `index` stays within the signal.
        unsafe {
            self.signal.write(signal, first, &values[skipped..][..gap - first]);
            (gap..index(positions.end))
                .for_each(|index| self.signal.write(signal, index, &[Zero::zero()]));
        }
    }
}

#[inline(always)]
fn add_products<T: Real>(sums: &mut [T], a: &[T], b: &[T]) {
    for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
        *sum = *sum + a * b;
    }
}

/// Divides by the envelope of a window of any size, whose own squares might leave the range of `T`.
struct Divisor<T> {
    /// The caller's times `shrink`, which brings its peak to about 1.
    window: Vec<T>,
    shrink: T,
    floor: T,
}

impl<T: Real> Divisor<T> {
    fn new(window: &[T]) -> Self {
        let sizes = window.iter().map(|weight| weight.abs()).filter(|size| size.is_finite());
        let (peak, least) = (sizes.fold(T::zero(), T::max), T::min_positive_value());
        let shrink = peak.max(least).recip().max(least);
        let floor =
            T::round_from(Stft::relative_envelope_floor(T::DTYPE)) * (peak * shrink).powi(2);
        Self { window: window.iter().map(|&weight| weight * shrink).collect(), shrink, floor }
    }

    /// The sums and the envelope were added up with [`Self::window`].
    #[inline(always)]
    fn divide(&self, sums: &mut [T], envelope: &[T], factor: T) {
        let Self { shrink, floor, .. } = *self;
        for (sum, &envelope) in sums.iter_mut().zip(envelope) {
            *sum = if envelope <= floor { T::zero() } else { *sum / envelope * shrink * factor };
        }
    }
}

impl<V: Vector> Executable for ShortTime<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let ones = vec![V::Real::round_from(1.0); self.framing.window.len()];
        let (mut window, places) = (ones.clone(), &places);
        // SAFETY: the window has the planned length.
        unsafe { self.window.read_times(places.weights, 0, One::one(), &ones, &mut window) };
        let turns = Loop::turns(&self.batch) * self.chunks_per_signal;
        // SAFETY: the tensors are the planned ones, and each turn writes its own part of the target.
        context.share(turns, self.chunk_cycles, &|turns, context| unsafe {
            match self.is_forward {
                true => self.analyse(*places, turns, &window, context),
                false => self.synthesise(*places, turns, &window, context),
            }
        })
    }

    fn visits(&self) -> usize {
        0
    }
}
