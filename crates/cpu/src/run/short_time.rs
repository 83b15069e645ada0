//! Runs a [`plan::ShortTime`].

use std::ops::Range;

use dftops_core::Stft;
use dftops_core::view::Framing;
use num_traits::{One, Zero};

use super::frames::{Kernels, Transposed};
use super::row::Row;
use super::{Executable, Places, Traffic, build};
use crate::Error;
use crate::plan::{self, Loop};
use crate::prefetch::{Patch, pays};
use crate::scratch::Numbers;
use crate::simd::{Real, Vector};
use crate::threads::Context;

pub struct ShortTime<T> {
    kernels: Kernels<T>,
    framing: Framing,
    is_forward: bool,
    divides_by_envelope: bool,
    batch: Vec<Loop>,
    signal: Row<T>,
    signal_factor: T,
    window: Row<T>,
    frame_stride_bytes: isize,
    chunk_frames: usize,
    chunks_per_signal: usize,
    is_transposed: bool,
    pitch: usize,
    /// For a whole chunk, and for the last of a signal.
    transforms: [Box<dyn Executable>; 2],
    patches: [Patch; 2],
    chunk_cycles: f64,
}

/// One chunk of one signal.
struct Chunk {
    places: Places,
    number: usize,
    frames: Range<usize>,
}

impl<T: Real> ShortTime<T> {
    pub fn new<V: Vector<Real = T>>(plan: &plan::ShortTime) -> Result<Self, Error> {
        let [whole, last] = plan.chunks.each_ref().map(|chunk| build::<V>(chunk, Traffic::NONE));
        let (transforms, chunks_per_signal) = ([whole?, last?], plan.chunks_per_signal());
        Ok(Self {
            kernels: Kernels::new::<V>(),
            framing: plan.framing.clone(),
            is_forward: plan.is_forward,
            divides_by_envelope: plan.divides_by_envelope,
            batch: plan.batch.clone(),
            signal: Row::new::<V>(plan.signal),
            signal_factor: T::round_from(plan.signal_factor),
            window: Row::new::<V>(plan.window),
            frame_stride_bytes: plan.frame_stride_bytes,
            chunk_frames: plan.chunk_frames,
            chunks_per_signal,
            is_transposed: plan.is_transposed,
            pitch: plan.pitch,
            patches: if pays(&plan.patches, chunks_per_signal) {
                plan.patches
            } else {
                Default::default()
            },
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

    /// The frames of a chunk, a stretch of the padded signal for `frame_count` of them, and the
    /// phases of [`Transposed`].
    fn buffers(&self, frame_count: usize) -> Result<[Numbers<T>; 3], Error> {
        let &Framing { frame_len, hop_len, .. } = &self.framing;
        let phases = hop_len.saturating_mul(self.pitch).saturating_add(Kernels::<T>::SPARE_LEN);
        let lens = match self.is_transposed {
            true => [frame_len * self.pitch, phases, phases],
            false => [self.chunk_frames * self.pitch, (frame_count - 1) * hop_len + frame_len, 0],
        };
        Ok([Numbers::zeros(lens[0])?, Numbers::zeros(lens[1])?, Numbers::zeros(lens[2])?])
    }

    fn transposed(&self, count: usize) -> Option<Transposed> {
        self.is_transposed.then_some(Transposed {
            hop_len: self.framing.hop_len,
            pitch: self.pitch,
            count,
        })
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
        let patches = [
            (self.signal.at(signal, next.wrapping_mul(self.framing.hop_len)), self.patches[0]),
            (spectrum.wrapping_offset(next as isize * self.frame_stride_bytes), self.patches[1]),
        ];
        context.prefetcher.aim(if goes_on { &patches } else { &[] }, self.transforms[0].visits());
        (
            &*self.transforms[usize::from(!goes_on)],
            chunk.frames.start as isize * self.frame_stride_bytes,
        )
    }

    unsafe fn analyse(
        &self,
        places: Places,
        turns: Range<usize>,
        window: &[T],
        context: &mut Context,
    ) -> Result<(), Error> {
        let framing = &self.framing;
        // Frames with gaps between them are read one at a time.
        let together = if framing.hop_len <= framing.frame_len { self.chunk_frames } else { 1 };
        let [mut scratch, mut padded, mut phases] = self.buffers(together)?;
        for chunk in turns.map(|turn| self.chunk(places, turn)) {
            let Places { source: signal, target: spectrum, .. } = chunk.places;
            for first in chunk.frames.clone().step_by(together) {
                let count = together.min(chunk.frames.end - first);
                let (start, len) =
                    (framing.window.start, (count - 1) * framing.hop_len + window.len());
                // SAFETY: the signal is the planned one, and the executable has the instruction set.
                unsafe {
                    self.read(signal, first * framing.hop_len + start, &mut padded[..len]);
                    if let Some(layout) = self.transposed(count) {
                        (self.kernels.cut_transposed)(
                            layout,
                            &padded,
                            window,
                            &mut scratch[start * self.pitch..],
                            &mut phases,
                        );
                    } else {
                        let rows =
                            &mut scratch[(first - chunk.frames.start) * self.pitch + start..];
                        (self.kernels.cut)(
                            &padded,
                            framing.hop_len,
                            window,
                            rows,
                            self.pitch,
                            count,
                        );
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

    /// Reads and scales the padded signal from `position` on.
    unsafe fn read(&self, signal: *const u8, position: usize, values: &mut [T]) {
        let (Framing { pad_len, samples, .. }, factor) = (&self.framing, self.signal_factor);
        let within = |edge: usize| edge.saturating_sub(position).min(values.len());
        let (inside, len) = (within(*pad_len)..within(pad_len + samples), values.len());
        // SAFETY: only samples of the signal are read.
        unsafe {
            let first = (position + inside.start).saturating_sub(*pad_len);
            self.signal.read(signal, first, factor, &mut values[inside.clone()]);
            for j in (0..inside.start).chain(inside.end..len) {
                match self.framing.sample_at(position + j) {
                    Some(index) => self.signal.read(signal, index, factor, &mut values[j..=j]),
                    None => values[j] = Zero::zero(),
                }
            }
        }
    }

    /// A thread first adds up the earlier chunks that reach into its own, so each sample is the same
    /// sum in the same order, wherever the work was divided.
    unsafe fn synthesise(
        &self,
        places: Places,
        turns: Range<usize>,
        window: &[T],
        context: &mut Context,
    ) -> Result<(), Error> {
        let (framing, hop_len) = (&self.framing, self.framing.hop_len);
        let advance = self.chunk_frames.saturating_mul(hop_len);
        let span = (self.chunk_frames - 1) * hop_len + framing.frame_len;
        let [mut frames, mut own_sums, mut phases] = self.buffers(1)?;
        let room = span + Kernels::<T>::SPARE_LEN;
        let mut overlap = Numbers::<T>::zeros(2 * room)?;
        let (sums, envelope) = overlap.split_at_mut(room);
        let divisor = self.divides_by_envelope.then(|| Divisor::new(window));
        let window = divisor.as_ref().map_or(window, |divisor| &divisor.window);

        let reach = (span - 1) / advance;
        let earlier = reach.min(turns.start % self.chunks_per_signal);
        // How many chunks of this signal are in the sums, and how much of the last one was written.
        let (mut added, mut done) = (0, span);
        for turn in turns.start - earlier..turns.end {
            let chunk = self.chunk(places, turn);
            let Places { source: spectrum, target: signal, .. } = chunk.places;
            let (transform, offset) = self.begin(&chunk, [signal, spectrum], context);
            let places = Places {
                source: spectrum.wrapping_offset(offset),
                target: frames.as_mut_ptr().cast(),
                ..places
            };
            // Once no chunk that reaches here is missing, each whole chunk has the same envelope.
            let is_envelope_new = divisor.is_some() && (added <= reach || self.is_last(&chunk));
            shift(&mut sums[..span], done);
            if is_envelope_new {
                shift(&mut envelope[..span], done);
            }
            (added, done) =
                if self.is_last(&chunk) { (0, span) } else { (added + 1, advance.min(span)) };
            let (start, count) = (framing.window.start, chunk.frames.len());
            // SAFETY: the executable was planned between these spectra and their frames.
            unsafe {
                transform.run(places, context)?;
                if let Some(layout) = self.transposed(count) {
                    if count < self.chunk_frames {
                        frames
                            .chunks_mut(self.pitch)
                            .for_each(|row| row[count..].fill(Zero::zero()));
                    }
                    (self.kernels.overlap_transposed)(
                        layout,
                        &frames[start * self.pitch..],
                        window,
                        &mut own_sums,
                        &mut phases,
                    );
                    let own_sums = &own_sums[..(count - 1) * hop_len + window.len()];
                    (self.kernels.add)(&mut sums[start..], own_sums);
                } else {
                    (self.kernels.overlap)(
                        &frames[start..],
                        self.pitch,
                        window,
                        &mut sums[start..],
                        hop_len,
                        count,
                    );
                }
                if is_envelope_new {
                    (self.kernels.overlap)(
                        window,
                        0,
                        window,
                        &mut envelope[start..],
                        hop_len,
                        count,
                    );
                }
                let (sums, factor) = (&mut sums[..done], self.signal_factor);
                match divisor {
                    Some(Divisor { shrink, floor, .. }) => {
                        (self.kernels.divide)(sums, envelope, [floor, shrink, factor])
                    }
                    None => (self.kernels.scale)(sums, factor),
                }
            }
            if turns.contains(&turn) {
                let start = chunk.frames.start * hop_len;
                let end = if self.is_last(&chunk) { usize::MAX } else { start + advance };
                // SAFETY: no other chunk has these positions.
                unsafe { self.write(signal, start..end, &sums[..done]) };
            }
        }
        Ok(())
    }

    /// Writes `values` and then zeros to those `positions` of the padded signal that are not padding.
    unsafe fn write(&self, signal: *mut u8, positions: Range<usize>, values: &[T]) {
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

/// Drops the first `count` values, and fills up with zeros.
fn shift<T: Real>(values: &mut [T], count: usize) {
    let kept = values.len() - count;
    values.copy_within(count.., 0);
    values[kept..].fill(T::zero());
}

/// Divides by the envelope of a window of any size, whose own squares might leave the range of `T`.
struct Divisor<T> {
    /// The caller's times `shrink`, which brings its peak to about 1. The sums and the envelope
    /// are added up with it.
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
}

impl<T: Real> Executable for ShortTime<T> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let (mut window, places) = (vec![T::zero(); self.framing.window.len()], &places);
        // SAFETY: the window has the planned length.
        unsafe { self.window.read(places.weights, 0, One::one(), &mut window) };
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
