//! The part of an image that a box of places reads, copied with its padding.
//!
//! In this *patch*, neighbouring places are neighbours for every tap, whatever the strides are. So
//! one table of offsets serves the whole box, and no window is copied on its own.

use dftops_cpu::simd::Vector;

use super::tiles::SPARE_VECTORS;
use super::walk::{Fill, Walk};
use super::{load_some, spread_pitch};

/// The elements after a patch, for the vectors that run over its end.
pub(super) const SPARE_ELEMS: usize = (SPARE_VECTORS + 1) * 16;

/// What the patch holds along one axis: segments of the input, each with the walk's step.
struct Segments {
    /// The index in the input at which each starts, for the first place.
    starts: Vec<i64>,
    len: usize,
    /// For each tap, its segment and how far into that it starts.
    taps: Vec<(usize, usize)>,
}

impl Segments {
    /// Taps that are a whole number of steps apart share a segment, unless they are so far apart
    /// that a segment for each is smaller.
    fn new(walk: &Walk, places: usize) -> Self {
        let (own, step): (Vec<_>, _) =
            ((0..walk.taps.len).map(|tap| walk.start(tap)).collect(), walk.step() as i64);
        let lowest = own[0].min(own[own.len() - 1]);
        let shared = |start: i64| lowest + (start - lowest) % step;
        let mut starts: Vec<_> = own.iter().map(|&start| shared(start)).collect();
        starts.sort_unstable();
        starts.dedup();
        let len = places + (own[0].abs_diff(own[own.len() - 1]) / step as u64) as usize;
        if starts.len().saturating_mul(len) > own.len() * places {
            let taps = (0..own.len()).map(|tap| (tap, 0)).collect();
            return Self { starts: own, len: places, taps };
        }
        let place = |&start: &i64| {
            (
                starts.partition_point(|&other| other < shared(start)),
                ((start - lowest) / step) as usize,
            )
        };
        Self { taps: own.iter().map(place).collect(), starts, len }
    }

    fn total_len(&self) -> usize {
        self.starts.len() * self.len
    }

    /// The offset in the image of each element, when the box starts at `place`.
    fn sources(
        &self,
        walk: &Walk,
        place: usize,
        fill: Fill,
    ) -> impl Iterator<Item = Option<isize>> {
        self.starts.iter().flat_map(move |start| {
            (place..place + self.len).map(move |at| {
                let index = fill.source(start + at as i64 * walk.step() as i64, walk.input_len)?;
                Some(index as isize * walk.input_stride)
            })
        })
    }
}

/// For each channel and each segment of the last axis, it has a *line* for each element of the
/// other two axes.
pub(super) struct Patch {
    walks: [Walk; 3],
    segments: [Segments; 3],
    /// From one line to the next.
    pub pitch: usize,
    pub channel_pitch: usize,
}

/// What one line takes from a row of the image.
struct Run {
    /// The elements before the image.
    lead: usize,
    /// Those inside it, and the offset of the first.
    len: usize,
    first: isize,
    /// The place in the line and the offset in the row of each other element that is not zero.
    borders: Vec<(usize, isize)>,
}

/// Where a patch comes from in each channel.
pub(super) struct Sources {
    lines: Vec<Option<isize>>,
    runs: Vec<Run>,
}

impl Patch {
    pub fn new(walks: [Walk; 3], places: [usize; 3]) -> Self {
        let segments = [0, 1, 2].map(|axis| Segments::new(&walks[axis], places[axis]));
        let channel_pitch = spread_pitch(segments.iter().map(Segments::total_len).product());
        Self { walks, pitch: segments[2].len, channel_pitch, segments }
    }

    /// Where a tap reads at the box's first place.
    pub fn offset(&self, taps: [usize; 3]) -> usize {
        let [deep, high, wide] = &self.segments;
        let line = |segments: &Segments, tap: usize| {
            segments.taps[tap].0 * segments.len + segments.taps[tap].1
        };
        let (segment, shift) = wide.taps[taps[2]];
        let plane = segment * deep.total_len() + line(deep, taps[0]);
        (plane * high.total_len() + line(high, taps[1])) * self.pitch + shift
    }

    pub fn sources(&self, corner: [usize; 3], fill: Fill) -> Sources {
        let along =
            |axis: usize| self.segments[axis].sources(&self.walks[axis], corner[axis], fill);
        let lines = along(0).flat_map(|plane| along(1).map(move |row| Some(plane? + row?)));
        let (walk, step) = (&self.walks[2], self.walks[2].step() as i64);
        let run = |start: &i64| {
            let index = |at: usize| start + (corner[2] + at) as i64 * step;
            let before = |end: i64| {
                ((end - index(0)).max(0) as u64).div_ceil(step as u64).min(self.pitch as u64)
                    as usize
            };
            let (lead, end) = (before(0), before(walk.input_len as i64));
            let offset = |at: usize| {
                Some(fill.source(index(at), walk.input_len)? as isize * walk.input_stride)
            };
            let outside = (0..lead).chain(end..self.pitch).take_while(|_| fill != Fill::Zeros);
            let borders = outside.filter_map(|at| Some((at, offset(at)?))).collect();
            Run { lead, len: end - lead, first: offset(lead).unwrap_or(0), borders }
        };
        Sources { lines: lines.collect(), runs: self.segments[2].starts.iter().map(run).collect() }
    }
}

pub(super) struct Gathering<'a, T> {
    pub patch: &'a Patch,
    pub sources: &'a Sources,
    /// The first channel, and the step to the next.
    pub from: (*const T, isize),
    pub channels: usize,
    /// What stands where the image has no element.
    pub blank: T,
    pub to: *mut T,
}

/// It writes whole vectors, and each line mends what the one before wrote past its end.
///
/// # Safety
/// The channels can be read, and the patch written with its [`SPARE_ELEMS`].
pub(super) unsafe fn gather<V: Vector>(gathering: &Gathering<V::Real>) {
    let walk = &gathering.patch.walks[2];
    // SAFETY: the caller's promise, and `Loops` is made only for an instruction set at hand.
    unsafe {
        match walk.input_stride.wrapping_mul(walk.step() as isize) {
            1 => V::enabled(
                #[inline(always)]
                move || gather_lines::<V>(gathering, 1),
            ),
            2 => V::enabled(
                #[inline(always)]
                move || gather_lines::<V>(gathering, 2),
            ),
            step => V::enabled(
                #[inline(always)]
                move || gather_lines::<V>(gathering, step),
            ),
        }
    }
}

#[inline(always)]
unsafe fn gather_lines<V: Vector>(gathering: &Gathering<V::Real>, step: isize) {
    let &Gathering { patch, sources, from: (image, channel_step), channels, blank, to } = gathering;
    let (pitch, channel_pitch) = (patch.pitch, patch.channel_pitch);
    let (lines, runs) = (&sources.lines[..], &sources.runs[..]);
    // SAFETY: the promise of `gather`.
    unsafe {
        let blank = V::splat(blank);
        for channel in 0..channels {
            let image = image.wrapping_offset(channel as isize * channel_step);
            let mut line = to.add(channel * channel_pitch);
            let end = line.add(channel_pitch);
            for &Run { lead, len, first, ref borders } in runs {
                let start = line;
                for &row in lines {
                    if let Some(row) = row {
                        clear(blank, line, 0, lead);
                        copy::<V>(image.wrapping_offset(row + first), step, line.add(lead), len);
                        clear(blank, line, lead + len, pitch);
                    } else {
                        clear(blank, line, 0, pitch);
                    }
                    line = line.add(pitch);
                }
                for &(at, offset) in borders {
                    for (number, &row) in lines.iter().enumerate() {
                        if let Some(row) = row {
                            start.add(number * pitch + at).write(*image.offset(row + offset));
                        }
                    }
                }
            }
            clear(blank, line, 0, end.offset_from_unsigned(line));
        }
        clear(blank, to.add(channels * channel_pitch), 0, SPARE_ELEMS);
    }
}

#[inline(always)]
unsafe fn clear<V: Vector>(blank: V, line: *mut V::Real, mut start: usize, end: usize) {
    while start < end {
        // SAFETY: the promise of `gather`. The pin keeps this from becoming a call of `memset`.
        unsafe { blank.pin().store(line.add(start)) };
        start += V::LANES;
    }
}

#[inline(always)]
unsafe fn copy<V: Vector>(from: *const V::Real, step: isize, to: *mut V::Real, len: usize) {
    let mut at = 0;
    // SAFETY: the promise of `gather`. What lies between a tensor's elements can be read too.
    unsafe {
        if step == 1 {
            let rest = len % V::LANES;
            while at < len - rest {
                V::load(from.add(at)).pin().store(to.add(at));
                at += V::LANES;
            }
            if rest > 0 {
                V::load_first(from.add(at), rest).store(to.add(at));
            }
        } else if step == 2 && len > 0 {
            // Nothing after the last element may be read.
            let rest = (len - 1) % V::LANES + 1;
            while at < len - rest {
                let pair = from.add(2 * at);
                V::load(pair).unzip(V::load(pair.add(V::LANES)))[0].store(to.add(at));
                at += V::LANES;
            }
            let (pair, count) = (from.add(2 * at), 2 * rest - 1);
            let high = match count > V::LANES {
                true => V::load_first(pair.add(V::LANES), count - V::LANES),
                false => V::constant(0.0),
            };
            load_some::<V>(pair, count).unzip(high)[0].store(to.add(at));
        } else {
            for at in 0..len {
                to.add(at).write(*from.offset(at as isize * step));
            }
        }
    }
}
