//! How a convolution reads and writes along one axis.
//!
//! A plain convolution has one result at each *place*. A transposed one has `stride` results there,
//! one for each *phase*. Each phase is a plain convolution with only those taps that fall on it.

use std::ops::Range;

/// A convolution's weights along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taps {
    pub len: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the input, or what a transposed convolution cuts from its output's start.
    pub pad: usize,
}

impl Taps {
    pub(super) const ONE: Self = Self { len: 1, stride: 1, dilation: 1, pad: 0 };

    /// The taps of each phase.
    pub(super) fn phases(self, is_transposed: bool) -> Vec<Vec<usize>> {
        let mut phases = vec![Vec::new(); if is_transposed { self.stride } else { 1 }];
        let count = phases.len();
        (0..self.len).for_each(|tap| phases[tap * self.dilation % count].push(tap));
        phases
    }
}

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Zeros,
    /// The mirror image, without the end itself.
    Reflect,
    Edge,
    Wrap,
}

impl Fill {
    /// The element that stands at `index` along an axis of `len`, if any.
    pub fn source(self, index: i64, len: usize) -> Option<usize> {
        let last = len as i64 - 1;
        let source = match self {
            _ if (0..=last).contains(&index) => index,
            _ if len == 0 => return None,
            Self::Zeros => return None,
            Self::Reflect if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
            Self::Wrap => index.rem_euclid(last + 1),
            _ => index.clamp(0, last),
        };
        Some(source as usize)
    }
}

/// One axis of a convolution, with its lengths.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub taps: Taps,
    pub is_transposed: bool,
    pub input_len: usize,
    pub input_stride: isize,
    pub output_len: usize,
}

impl Walk {
    pub const ONCE: Self = Self {
        taps: Taps::ONE,
        is_transposed: false,
        input_len: 1,
        input_stride: 0,
        output_len: 1,
    };

    /// Whether each result is made of just the input's element at its own index.
    pub fn is_pointwise(&self) -> bool {
        self.taps == Taps { dilation: self.taps.dilation, ..Taps::ONE }
            && self.input_len == self.output_len
    }

    /// From one place to the next, in the input.
    pub fn step(&self) -> usize {
        if self.is_transposed { 1 } else { self.taps.stride }
    }

    /// From one place to the next, in the output.
    pub fn spacing(&self) -> usize {
        if self.is_transposed { self.taps.stride } else { 1 }
    }

    /// The phases of the first place that lie before the output.
    fn skipped(&self) -> usize {
        self.taps.pad % self.spacing()
    }

    pub fn places(&self) -> usize {
        (self.skipped() + self.output_len).div_ceil(self.spacing())
    }

    /// The index in the input that a tap reads at the first place.
    pub fn start(&self, tap: usize) -> i64 {
        let [reach, pad] =
            [tap * self.taps.dilation, self.taps.pad].map(|it| (it / self.spacing()) as i64);
        if self.is_transposed { pad - reach } else { reach - pad }
    }

    /// The indices in the input from the first that these places read to the last.
    pub fn inputs(&self, places: &Range<usize>) -> Range<usize> {
        let [first, last] = [0, self.taps.len - 1].map(|tap| self.start(tap));
        let index = |start: i64, place: usize| {
            (start + place as i64 * self.step() as i64).clamp(0, self.input_len as i64) as usize
        };
        index(first.min(last), places.start)..index(first.max(last) + 1, places.end - 1)
    }

    /// The indices in the output of all the phases of these places.
    pub fn outputs(&self, places: &Range<usize>) -> Range<usize> {
        let index = |place: usize| (place * self.spacing()).saturating_sub(self.skipped());
        index(places.start)..index(places.end).min(self.output_len)
    }

    /// Those of the places at which a phase lies in the output, and its index at the first of them.
    pub fn outputs_of(&self, phase: usize, places: &Range<usize>) -> (Range<usize>, usize) {
        let start = places.start.max(usize::from(phase < self.skipped()));
        let end = (self.skipped() + self.output_len).saturating_sub(phase).div_ceil(self.spacing());
        (start..end.min(places.end), start * self.spacing() + phase - self.skipped())
    }
}
