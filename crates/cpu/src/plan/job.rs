//! What is to be planned: forward transforms between two strided tensors.

use std::cmp::Reverse;
use std::iter::zip;
use std::ops::{Add, Mul, Range};

use dftops_core::stage::{Fourier, Pointwise};
use dftops_core::view::View;
use dftops_core::{DType, Direction, Element, Kind, Modes, Scale, shape};

use crate::prefetch::Patch;

/// Each signal is loaded, transformed along `axes`, multiplied by any weights and conjugated,
/// transformed again on a round trip, and stored.
#[derive(Clone, Debug)]
pub struct Job {
    pub kind: Kind,
    pub round_trip: bool,
    /// The onesided axis first, if `kind` is real, then the others from the last to the first.
    /// Strides have no say in the order, so that they do not change the rounding.
    pub axes: Vec<Axis>,
    pub batch: Vec<Loop>,
    pub source: End,
    pub target: End,
    /// The dtype of any complex factors.
    pub weights: Option<DType>,
    pub scale: Scale,
    /// [`Fourier::real_bin_zero`], if this is a whole transform from a real source to its bins.
    pub real_bin_zero: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct End {
    pub element: Element,
    pub conjugate: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub signal_len: usize,
    pub source: Extent,
    pub target: Extent,
    pub weights_stride_bytes: isize,
}

/// The samples or bins of an axis that a tensor holds. A source's others are zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub kept: Modes,
    pub stride_bytes: isize,
}

/// An axis that is not transformed.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub len: usize,
    pub step: Offsets,
    /// Whether another job transforms it, so that its lines all belong to one signal.
    pub within_signal: bool,
}

/// A distance in bytes within each of a job's tensors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offsets {
    pub source: isize,
    pub target: isize,
    pub weights: isize,
}

/// One step of a job on a signal that is in scratch memory.
pub enum Phase {
    /// The lines outside the `live` part of any other axis are zero or unwanted, and are skipped.
    Transform {
        axis: usize,
        kind: Kind,
        live: Vec<Modes>,
    },
    Product,
}

pub fn whole(len: usize) -> Modes {
    Modes { low: len, high: 0 }
}

/// Where the `kept` samples or bins lie along an axis, in the order that a tensor holds them.
pub fn ranges(kept: Modes, signal_len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    [0..kept.low, signal_len - kept.high..signal_len].into_iter().filter(|range| !range.is_empty())
}

impl Job {
    pub fn transform(stage: &Fourier) -> Self {
        let mut job = Self::between(stage, None, &stage.target.view);
        // An inverse transform is `conj(F(conj(x)))`, and conjugation leaves a real side as it is.
        for end in [&mut job.source, &mut job.target] {
            end.conjugate = stage.direction == Direction::Inverse && end.element.is_complex();
        }
        Self { real_bin_zero: stage.real_bin_zero, ..job }
    }

    pub fn filter(forward: &Fourier, product: &Pointwise, inverse: &Fourier) -> Self {
        let weights = product.factors.as_ref().map(|factors| &factors.view);
        let element = inverse.target.view.element;
        Self {
            round_trip: true,
            weights: weights.map(|weights| weights.element.dtype()),
            scale: Scale { after: inverse.scale.after, ..forward.scale },
            target: End { element, conjugate: element.is_complex() },
            ..Self::between(forward, weights, &inverse.target.view)
        }
    }

    /// Copies the elements that `batch` counts.
    pub fn copy(batch: Vec<Loop>, source: End, target: End) -> Self {
        let kind =
            if target.element.is_complex() { Kind::ComplexToComplex } else { Kind::RealToComplex };
        let axes = Vec::new();
        Self {
            kind,
            round_trip: false,
            axes,
            batch,
            source,
            target,
            weights: None,
            scale: Scale::ONE,
            real_bin_zero: None,
        }
    }

    /// From the source of `stage`, along its axes, to `target`.
    fn between(stage: &Fourier, weights: Option<&View>, target: &View) -> Self {
        let (source, kind) = (&stage.source.view, stage.kind);
        let step = |index| Offsets {
            source: source.stride_bytes(index),
            target: target.stride_bytes(index),
            weights: weights.map_or(0, |weights| weights.stride_bytes(index)),
        };
        let mut order: Vec<_> = stage.axes.iter().copied().rev().collect();
        order[usize::from(kind != Kind::ComplexToComplex)..].sort_by_key(|&index| Reverse(index));
        let axes = order.into_iter().map(|index| Axis {
            signal_len: stage.signal_len(index),
            source: Extent { kept: source.axes[index].kept(), stride_bytes: step(index).source },
            target: Extent { kept: target.axes[index].kept(), stride_bytes: step(index).target },
            weights_stride_bytes: step(index).weights,
        });
        let batch = stage.batch_axes().map(|index| Loop::new(source.axes[index].len, step(index)));
        let [from, to] = [source, target].map(|view| End::plain(view.element));
        let copy = Self::copy(merged(batch.collect()), from, to);
        Self { kind, axes: axes.collect(), scale: stage.scale, ..copy }
    }

    /// The complex elements that one line along `axis` needs room for.
    pub fn bins(&self, axis: usize) -> usize {
        let signal_len = self.axes[axis].signal_len;
        if self.is_real(axis) { signal_len / 2 + 1 } else { signal_len }
    }

    pub fn is_real(&self, axis: usize) -> bool {
        axis == 0 && self.kind != Kind::ComplexToComplex
    }

    /// Whether a signal in scratch memory is real when it is loaded.
    pub fn starts_real(&self) -> bool {
        self.kind == Kind::RealToComplex
    }

    /// Whether the load leaves gaps that must be zero.
    pub fn pads(&self) -> bool {
        let room = |axis: usize| {
            if self.starts_real() { self.axes[axis].signal_len } else { self.bins(axis) }
        };
        (0..self.axes.len()).any(|axis| self.axes[axis].source.kept.count() < room(axis))
            || !(self.starts_real() || self.source.element.is_complex())
    }

    /// What can be prefetched of the source, the target and the weights.
    pub fn patches(&self) -> [Patch; 3] {
        let patch = |element: Element,
                     axes: &dyn Fn(usize) -> (usize, isize),
                     step: fn(Offsets) -> isize| {
            let batch = self.batch.iter().map(|each| (each.len, step(each.step)));
            Patch::of(element.size_bytes(), (0..self.axes.len()).map(axes).chain(batch))
        };
        let held = |extent: Extent| (extent.kept.count(), extent.stride_bytes);
        let bins = |axis| (self.bins(axis), self.axes[axis].weights_stride_bytes);
        let weights =
            self.weights.map(|dtype| patch(Element::Complex(dtype), &bins, |step| step.weights));
        [
            patch(self.source.element, &|axis| held(self.axes[axis].source), |step| step.source),
            patch(self.target.element, &|axis| held(self.axes[axis].target), |step| step.target),
            weights.unwrap_or_default(),
        ]
    }

    pub fn phases(&self) -> Vec<Phase> {
        let mut live: Vec<_> = self.axes.iter().map(|axis| axis.source.kept).collect();
        let mut transform = |axis, real_kind, after| {
            let kind = if self.is_real(axis) { real_kind } else { Kind::ComplexToComplex };
            let phase = Phase::Transform { axis, kind, live: live.clone() };
            live[axis] = after;
            phase
        };
        let mut phases = Vec::new();
        if self.kind != Kind::ComplexToReal {
            for (axis, Axis { target, .. }) in self.axes.iter().enumerate() {
                let after = if self.round_trip { whole(self.bins(axis)) } else { target.kept };
                phases.push(transform(axis, Kind::RealToComplex, after));
            }
        }
        phases.extend(self.weights.map(|_| Phase::Product));
        if self.kind == Kind::ComplexToReal || self.round_trip {
            for (axis, Axis { target, .. }) in self.axes.iter().enumerate().rev() {
                phases.push(transform(axis, Kind::ComplexToReal, target.kept));
            }
        }
        phases
    }
}

/// The same elements in as few loops as possible, from the finest stride up.
pub fn merged(mut loops: Vec<Loop>) -> Vec<Loop> {
    loops.retain(|each| each.len != 1);
    loops.sort_by_key(|each| (each.step.target.unsigned_abs(), each.step.source.unsigned_abs()));
    shape::merge_axes(loops, |inner, outer| {
        (outer.step == inner.step * inner.len).then(|| Loop {
            len: inner.len * outer.len,
            step: inner.step,
            within_signal: inner.within_signal && outer.within_signal,
        })
    })
}

impl End {
    pub fn plain(element: Element) -> Self {
        Self { element, conjugate: false }
    }

    /// The factor on imaginary parts.
    pub fn sign(self) -> f64 {
        if self.conjugate { -1.0 } else { 1.0 }
    }
}

impl Loop {
    pub fn new(len: usize, step: Offsets) -> Self {
        Self { len, step, within_signal: false }
    }

    /// One loop for each axis of a target.
    pub fn over_target(view: &View) -> Vec<Self> {
        let step = |axis| Offsets { target: view.stride_bytes(axis), ..Offsets::default() };
        view.shape().into_iter().enumerate().map(|(axis, len)| Self::new(len, step(axis))).collect()
    }

    /// The number of turns of nested loops.
    pub fn turns(loops: &[Self]) -> usize {
        loops.iter().map(|each| each.len).product()
    }

    /// Where nested loops, the first innermost, stand at one turn.
    pub fn offsets(loops: &[Self], turn: usize) -> Offsets {
        let indices = loops.iter().scan(turn, |rest, each| {
            let index = *rest % each.len;
            *rest /= each.len;
            Some(index)
        });
        zip(loops, indices).fold(Offsets::default(), |sum, (each, index)| sum + each.step * index)
    }
}

impl Add for Offsets {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            source: self.source + other.source,
            target: self.target + other.target,
            weights: self.weights + other.weights,
        }
    }
}

/// A step past a tensor's end may wrap, and is never used.
impl Mul<usize> for Offsets {
    type Output = Self;

    #[inline(always)]
    fn mul(self, count: usize) -> Self {
        let times = |bytes: isize| bytes.wrapping_mul(count as isize);
        Self {
            source: times(self.source),
            target: times(self.target),
            weights: times(self.weights),
        }
    }
}
