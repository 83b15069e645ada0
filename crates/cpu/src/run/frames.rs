//! Cuts a stretch of a signal into windowed frames, and adds such frames up again.
//!
//! All need the instruction set of `V`.

use num_traits::Zero;

use crate::simd::{MAX_LANES, Real, Vector};

/// From rows at one pitch, with a window, to rows at another, for a count of frames.
type ByFrames<T> = unsafe fn(&[T], usize, &[T], &mut [T], usize, usize);
/// From a source, with a window, to a target, by way of the phases.
type ByHops<T> = unsafe fn(Transposed, &[T], &[T], &mut [T], &mut [T]);

/// The kernels of one instruction set.
pub struct Kernels<T> {
    pub cut: ByFrames<T>,
    pub overlap: ByFrames<T>,
    pub cut_transposed: ByHops<T>,
    pub overlap_transposed: ByHops<T>,
    pub add: unsafe fn(&mut [T], &[T]),
    pub scale: unsafe fn(&mut [T], T),
    pub divide: unsafe fn(&mut [T], &[T], [T; 3]),
}

impl<T: Real> Kernels<T> {
    /// What the buffers need beyond their numbers, with any instruction set.
    pub const SPARE_LEN: usize = MAX_LANES;

    pub fn new<V: Vector<Real = T>>() -> Self {
        Self {
            cut: cut::<V>,
            overlap: overlap::<V>,
            cut_transposed: Transposed::cut::<V>,
            overlap_transposed: Transposed::overlap::<V>,
            add: add::<V>,
            scale: scale::<V>,
            divide: divide::<V>,
        }
    }
}

unsafe fn add<V: Vector>(sums: &mut [V::Real], terms: &[V::Real]) {
    let pairs = sums.iter_mut().zip(terms);
    // SAFETY: see the module.
    unsafe {
        V::enabled(
            #[inline(always)]
            || pairs.for_each(|(sum, &term)| *sum = *sum + term),
        )
    }
}

unsafe fn scale<V: Vector>(sums: &mut [V::Real], factor: V::Real) {
    // SAFETY: see the module.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || sums.iter_mut().for_each(|sum| *sum = *sum * factor),
        )
    }
}

/// Where the envelope is no more than `floor`, the result is zero.
unsafe fn divide<V: Vector>(
    sums: &mut [V::Real],
    envelope: &[V::Real],
    [floor, shrink, factor]: [V::Real; 3],
) {
    // SAFETY: see the module.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for (sum, &envelope) in sums.iter_mut().zip(envelope) {
                    *sum = if envelope <= floor {
                        Zero::zero()
                    } else {
                        *sum / envelope * shrink * factor
                    };
                }
            },
        );
    }
}

/// `frames[frame pitch + j] = samples[frame hop_len + j] window[j]`
unsafe fn cut<V: Vector>(
    samples: &[V::Real],
    hop_len: usize,
    window: &[V::Real],
    frames: &mut [V::Real],
    pitch: usize,
    count: usize,
) {
    let len = window.len();
    assert!(
        (count - 1) * hop_len + len <= samples.len() && (count - 1) * pitch + len <= frames.len()
    );
    let (samples, window, frames) = (samples.as_ptr(), window.as_ptr(), frames.as_mut_ptr());
    // SAFETY: the last frame was just checked to lie in both slices.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for frame in 0..count {
                    let (from, to) = (samples.add(frame * hop_len), frames.add(frame * pitch));
                    if len < V::LANES {
                        V::load_first(from, len)
                            .mul(V::load_first(window, len))
                            .store_first(to, len);
                        continue;
                    }
                    // The last vector overlaps the one before.
                    let mut j = 0;
                    while j + V::LANES < len {
                        V::load(from.add(j)).mul(V::load(window.add(j))).pin().store(to.add(j));
                        j += V::LANES;
                    }
                    j = len - V::LANES;
                    V::load(from.add(j)).mul(V::load(window.add(j))).store(to.add(j));
                }
            },
        );
    }
}

/// `sums[frame hop_len + j] += frames[frame pitch + j] window[j]`, where `sums` has a vector to spare.
///
/// A load that overlaps a recent store waits for it. So frames that overlap are added in different
/// rounds.
unsafe fn overlap<V: Vector>(
    frames: &[V::Real],
    pitch: usize,
    window: &[V::Real],
    sums: &mut [V::Real],
    hop_len: usize,
    count: usize,
) {
    let (len, whole) = (window.len(), window.len() / V::LANES * V::LANES);
    assert!(
        (count - 1) * hop_len + len + V::LANES <= sums.len()
            && (count - 1) * pitch + len <= frames.len()
    );
    let rounds = len.next_multiple_of(V::LANES).div_ceil(hop_len).min(count);
    let (frames, window, sums) = (frames.as_ptr(), window.as_ptr(), sums.as_mut_ptr());
    // SAFETY: the last frame was just checked to lie in both slices.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let last_weights = V::load_first(window.add(whole), len - whole);
                for frame in (0..rounds).flat_map(|round| (round..count).step_by(rounds)) {
                    let (from, to) = (frames.add(frame * pitch), sums.add(frame * hop_len));
                    for j in (0..whole / V::LANES).map(|vector| vector * V::LANES) {
                        let sum = V::load(from.add(j))
                            .mul_add(V::load(window.add(j)), V::load(to.add(j)));
                        sum.pin().store(to.add(j));
                    }
                    if whole < len {
                        let last = V::load_first(from.add(whole), len - whole);
                        last.mul_add(last_weights, V::load(to.add(whole))).store(to.add(whole));
                    }
                }
            },
        );
    }
}

/// Frames that lie transposed: a row holds one sample of each.
///
/// Sample `j` of a frame is sample `j % hop_len` of the hop that comes `j / hop_len` hops later. So
/// only the hops are transposed, into `phases`, and the rows are shifted copies of those.
#[derive(Clone, Copy)]
pub struct Transposed {
    /// At most the lanes of a vector.
    pub hop_len: usize,
    /// Of the frames and of the phases. It has room for every hop, in whole vectors.
    pub pitch: usize,
    pub count: usize,
}

impl Transposed {
    /// The hops that frames of `len` reach, in whole vectors. The buffers must have room for them.
    fn hops<V: Vector>(self, len: usize, [signal, frames, phases]: [usize; 3]) -> usize {
        let hops = (self.count + (len - 1) / self.hop_len).next_multiple_of(V::LANES);
        assert!(self.hop_len <= V::LANES.min(len) && hops <= self.pitch);
        assert!(hops * self.hop_len + V::LANES <= signal);
        assert!(len * self.pitch <= frames && self.hop_len * self.pitch + V::LANES <= phases);
        hops
    }

    /// As [`cut`]. What lies beyond the frames' samples reaches only the ends of the rows.
    unsafe fn cut<V: Vector>(
        self,
        samples: &[V::Real],
        window: &[V::Real],
        frames: &mut [V::Real],
        phases: &mut [V::Real],
    ) {
        let hops = self.hops::<V>(window.len(), [samples.len(), frames.len(), phases.len()]);
        let Self { hop_len, pitch, count } = self;
        let (samples, frames, phases) =
            (samples.as_ptr(), frames.as_mut_ptr(), phases.as_mut_ptr());
        // SAFETY: `hops` checked the sizes.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for first in (0..hops).step_by(V::LANES) {
                        let from = samples.add(first * hop_len);
                        let square = V::load_transposed::<V::Real>(
                            #[inline(always)]
                            |hop| from.add(hop * hop_len),
                        );
                        for phase in 0..V::LANES {
                            if phase < hop_len {
                                square[phase].store(phases.add(phase * pitch + first));
                            }
                        }
                    }
                    for (delay, weights) in window.chunks(hop_len).enumerate() {
                        for (phase, &weight) in weights.iter().enumerate() {
                            let from = phases.add(phase * pitch + delay);
                            let to = frames.add((delay * hop_len + phase) * pitch);
                            for at in (0..count.div_ceil(V::LANES)).map(|vector| vector * V::LANES)
                            {
                                V::load(from.add(at)).mul(V::splat(weight)).pin().store(to.add(at));
                            }
                        }
                    }
                },
            );
        }
    }

    /// As [`overlap`], but it overwrites `sums`. Each row of `frames` is zero after its frames.
    unsafe fn overlap<V: Vector>(
        self,
        frames: &[V::Real],
        window: &[V::Real],
        sums: &mut [V::Real],
        phases: &mut [V::Real],
    ) {
        let hops = self.hops::<V>(window.len(), [sums.len(), frames.len(), phases.len()]);
        let Self { hop_len, pitch, .. } = self;
        let (frames, sums, phases) = (frames.as_ptr(), sums.as_mut_ptr(), phases.as_mut_ptr());
        // SAFETY: `hops` checked the sizes. A delay reaches back into the zeros of the row before.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for first in (0..hops).step_by(V::LANES) {
                        for phase in 0..hop_len {
                            let (mut sum, mut j, mut at) =
                                (V::constant(0.0), phase, phase * pitch + first);
                            while j < window.len() {
                                sum = V::load(frames.add(at)).mul_add(V::splat(window[j]), sum);
                                (j, at) = (j + hop_len, at + hop_len * pitch - 1);
                            }
                            sum.store(phases.add(phase * V::LANES));
                        }
                        let square = V::load_transposed::<V::Real>(
                            #[inline(always)]
                            |phase| phases.add(phase.min(hop_len - 1) * V::LANES).cast_const(),
                        );
                        // Each hop overwrites the spare lanes of the one before.
                        for hop in 0..V::LANES {
                            square[hop].store(sums.add((first + hop) * hop_len));
                        }
                    }
                },
            );
        }
    }
}
