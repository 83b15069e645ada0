//! How a tensor in memory stands for the whole array that a transform works on.
//!
//! Padding, cropping, kept modes, shifts, broadcasting and STFT framing are all views, so that a
//! kernel does them as it loads and stores. An absent element reads as zero and is not written.

use std::ops::Range;

use crate::{Element, Layout, Modes, Padding, Parts, StftProblem, shape};

/// One axis of the whole array. The tensor holds its first `head` elements, then its last `tail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ViewAxis {
    pub len: usize,
    pub head: usize,
    pub tail: usize,
    /// Those elements lie this many places further on, and wrap round. It is less than their count.
    pub roll: usize,
    pub stride_elems: isize,
}

impl ViewAxis {
    pub fn whole(len: usize, stride_elems: isize) -> Self {
        Self { len, head: len, tail: 0, roll: 0, stride_elems }
    }

    pub fn held(self) -> usize {
        self.head + self.tail
    }

    /// Whether the tensor holds all the elements, in order.
    pub fn is_whole(self) -> bool {
        self.held() == self.len && self.roll == 0
    }

    /// The elements that the tensor holds.
    pub fn kept(self) -> Modes {
        Modes { low: self.head, high: self.tail }
    }

    /// See [`Modes::own_images`]. `signal_len` is more than [`Self::len`] on a onesided axis.
    pub fn own_images(self, signal_len: usize) -> impl Iterator<Item = (usize, usize)> {
        self.kept().own_images(signal_len).map(move |(bin, index)| (bin, self.rolled(index)))
    }

    /// The one axis that does the work of this one and the next, if there is one.
    pub fn merged(self, inner: Self) -> Option<Self> {
        let follows = shape::continues(self.stride_elems, inner.len, inner.stride_elems);
        match (self.len, inner.len) {
            _ if !self.is_whole() || !inner.is_whole() => None,
            (1, _) => Some(inner),
            (_, 1) => Some(self),
            _ => follows.then(|| Self::whole(self.len * inner.len, inner.stride_elems)),
        }
    }

    fn stored_index(self, index: usize) -> Option<usize> {
        let in_tail = (index + self.tail).checked_sub(self.len).map(|index| self.head + index);
        let held =
            if index < self.head { Some(index) } else { in_tail.filter(|_| index < self.len) };
        held.map(|index| self.rolled(index))
    }

    fn rolled(self, index: usize) -> usize {
        (index + self.roll) % self.held()
    }
}

/// Makes the last two axes of a view the frames of one signal, and the places in a frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Framing {
    pub frame_len: usize,
    /// The frames of one signal.
    pub frame_count: usize,
    pub hop_len: usize,
    pub pad_len: usize,
    pub samples: usize,
    /// Whether the padding mirrors the signal. Otherwise it is absent.
    pub reflects: bool,
    /// The places that the window covers. The others are absent.
    pub window: Range<usize>,
}

impl Framing {
    pub(crate) fn of(problem: &StftProblem) -> Self {
        Self {
            frame_len: problem.frame_len(),
            frame_count: problem.frame_count(),
            hop_len: problem.hop_len,
            pad_len: problem.pad_len(),
            samples: problem.samples(),
            reflects: problem.padding == Padding::Reflect,
            window: problem.window_range(),
        }
    }

    /// The sample that stands at `position` in the padded signal, or `None` for a zero.
    #[inline]
    pub fn sample_at(&self, position: usize) -> Option<usize> {
        if !self.reflects {
            return position.checked_sub(self.pad_len).filter(|&index| index < self.samples);
        }
        let index = position.abs_diff(self.pad_len);
        if index < self.samples { Some(index) } else { (2 * (self.samples - 1)).checked_sub(index) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub element: Element,
    pub axes: Vec<ViewAxis>,
    /// With framing, the last axis has the signal's stride, and the one before it has none.
    pub framing: Option<Framing>,
    /// With any but [`Parts::Together`] the element is real, though the array is complex.
    pub parts: Parts,
    /// With [`Parts::Planes`], how far each imaginary part lies after its real part. Otherwise 0.
    pub plane_stride_elems: isize,
}

impl View {
    pub fn new(element: Element, axes: Vec<ViewAxis>) -> Self {
        Self { element, axes, framing: None, parts: Parts::Together, plane_stride_elems: 0 }
    }

    /// The tensor as it is.
    pub fn whole(layout: &Layout) -> Self {
        let axes = layout.shape().iter().zip(layout.strides_elems());
        Self::new(
            layout.element(),
            axes.map(|(&len, &stride)| ViewAxis::whole(len, stride)).collect(),
        )
    }

    /// Whether the tensor holds imaginary parts.
    pub fn is_complex(&self) -> bool {
        self.element.is_complex() || self.parts == Parts::Planes
    }

    /// How far an imaginary part lies after its real part, in real numbers.
    pub fn imaginary_offset(&self) -> isize {
        if self.parts == Parts::Planes { self.plane_stride_elems } else { 1 }
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.len == 0)
    }

    pub fn stride_bytes(&self, axis: usize) -> isize {
        self.axes[axis].stride_elems * self.element.size_bytes() as isize
    }

    /// Where the element at `index` lies, counted in elements from the one at index zero.
    pub fn locate(&self, index: &[usize]) -> Option<isize> {
        let mut each = self.axes.iter().zip(index).enumerate();
        each.try_fold(0, |offset, (position, (axis, &at))| {
            let stored = match &self.framing {
                Some(framing) if position + 1 == index.len() => {
                    let sample = framing.sample_at(index[position - 1] * framing.hop_len + at);
                    sample.filter(|_| framing.window.contains(&at))
                }
                _ => axis.stored_index(at),
            };
            Some(offset + axis.stride_elems * stored? as isize)
        })
    }

    /// The offsets, in elements, from the lowest element to the highest.
    pub fn span_elems(&self) -> Range<isize> {
        let reaches = (self.held_lens().zip(&self.axes))
            .map(|(held, axis)| held.saturating_sub(1) as isize * axis.stride_elems);
        (reaches.chain([self.plane_stride_elems]))
            .fold(0..1, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// The size of the distinct elements.
    pub fn held_bytes(&self) -> usize {
        let stepped = self.held_lens().zip(&self.axes).filter(|(_, axis)| axis.stride_elems != 0);
        let numbers = 1 + usize::from(self.is_complex());
        stepped.map(|(held, _)| held).product::<usize>()
            * numbers
            * self.element.dtype().size_bytes()
    }

    fn held_lens(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().enumerate().map(|(position, axis)| match &self.framing {
            Some(framing) if position + 1 == self.axes.len() => framing.samples,
            _ => axis.held(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stft;

    #[test]
    fn reflection_does_not_repeat_the_end_samples() {
        let problem = Stft::new(4, 1).with_padding(Padding::Reflect).problem(&[3], &[4]).unwrap();
        let framing = Framing::of(&problem);
        let padded: Vec<_> = (0..7).filter_map(|position| framing.sample_at(position)).collect();
        assert_eq!(padded, [2, 1, 0, 1, 2, 1, 0]);
    }
}
