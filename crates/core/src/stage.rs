//! The stages that a call is lowered to. A back end that can do each of these can do every call.

use std::iter;

use crate::roots::Table;
use crate::view::{Framing, View, ViewAxis};
use crate::{Direction, Element, Kind, Layout, Scale, rule, shape};

/// One step of a call. It never writes to a tensor that it reads, and its target is not empty.
#[derive(Clone, Debug)]
pub enum Stage {
    /// Writes +0 to every number.
    Zeros(Region),
    Pointwise(Pointwise),
    Fourier(Fourier),
    /// It follows the transform that makes its frames.
    OverlapAdd(OverlapAdd),
}

/// A copy of real numbers, or a product of complex ones. The views are whole, and of one shape.
#[derive(Clone, Debug)]
pub struct Pointwise {
    pub source: Region,
    /// With none, the stage is a copy.
    pub factors: Option<Region>,
    /// Whether the factors are conjugated first.
    pub conjugates: bool,
    /// A real target takes the real parts of the products.
    pub target: Region,
}

/// A Fourier transform. Its views do any padding, cropping, keeping of modes, shifts and framing.
#[derive(Clone, Debug)]
pub struct Fourier {
    pub kind: Kind,
    pub direction: Direction,
    /// In a real transform the last is the onesided one.
    pub axes: Vec<usize>,
    pub scale: Scale,
    /// [`crate::Problem::real_bin_zero`], if the target's real bins must be exactly real.
    pub real_bin_zero: Option<f64>,
    /// It may be real where the transform takes complex numbers.
    pub source: Region,
    /// The vector that the frames are multiplied by, if the source is framed.
    pub window: Option<Region>,
    pub target: Region,
}

/// Each sample of the target is the sum of the windowed frames that cover it.
#[derive(Clone, Debug)]
pub struct OverlapAdd {
    /// Dense frames, `[..., frames, frame_len]`.
    pub source: Region,
    pub window: Region,
    pub framing: Framing,
    /// Whether the sums are divided by those of the squared windows.
    pub divides_by_envelope: bool,
    /// The [`Scale::after`] of the frames' transform, which waits for the last of the sums.
    pub factor: f64,
    pub target: Region,
}

/// The memory that a stage can read. It writes only to the output or to a temporary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tensor {
    Input,
    Operand,
    Output,
    /// The back end's own memory, numbered from 0. Its regions are slices of a dense array that
    /// has the axes of the call in any order, and it starts with no defined contents.
    Temporary(usize),
    /// A dense vector that the back end keeps with its plan.
    Table(Table),
}

/// Where the element at index zero of a view lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    pub tensor: Tensor,
    /// From the tensor's own element at index zero.
    pub offset_bytes: isize,
}

/// What a stage reads or writes of one tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Start,
    pub view: View,
}

impl Stage {
    /// Cuts `stages` into the runs that back ends fuse. A run is a filter (a transform, a
    /// product and the inverse transform), a transform with its overlap-add, or any one stage.
    pub fn runs(mut stages: &[Self]) -> impl Iterator<Item = &[Self]> {
        iter::from_fn(move || {
            let len = match stages {
                [Self::Fourier(forward), Self::Pointwise(product), Self::Fourier(inverse), ..]
                    if is_filter(forward, product, inverse) =>
                {
                    3
                }
                [Self::Fourier(_), Self::OverlapAdd(_), ..] => 2,
                _ => 1,
            };
            stages.split_off(..len)
        })
    }

    /// The source, the operand and the target of a run. What lies between its stages is left out.
    pub fn ends(run: &[Self]) -> [Option<&Region>; 3] {
        let each = || run.iter().map(Self::regions);
        let source = each().next().and_then(|[source, ..]| source);
        let target = each().next_back().and_then(|[.., target]| target);
        [source, each().find_map(|[_, operand, _]| operand), target]
    }

    /// Its source, its operand and its target.
    pub fn regions(&self) -> [Option<&Region>; 3] {
        match self {
            Self::Zeros(target) => [None, None, Some(target)],
            Self::Pointwise(Pointwise { source, factors: operand, target, .. })
            | Self::Fourier(Fourier { source, window: operand, target, .. }) => {
                [Some(source), operand.as_ref(), Some(target)]
            }
            Self::OverlapAdd(stage) => [&stage.source, &stage.window, &stage.target].map(Some),
        }
    }

    /// As [`Self::regions`].
    pub fn regions_mut(&mut self) -> [Option<&mut Region>; 3] {
        match self {
            Self::Zeros(target) => [None, None, Some(target)],
            Self::Pointwise(Pointwise { source, factors: operand, target, .. })
            | Self::Fourier(Fourier { source, window: operand, target, .. }) => {
                [Some(source), operand.as_mut(), Some(target)]
            }
            Self::OverlapAdd(OverlapAdd { source, window, target, .. }) => {
                [source, window, target].map(Some)
            }
        }
    }
}

/// Whether the product is of whole spectra, which `inverse` turns back into signals.
fn is_filter(forward: &Fourier, product: &Pointwise, inverse: &Fourier) -> bool {
    let passes_on = |target: &Region, source| {
        matches!(target.start.tensor, Tensor::Temporary(_))
            && target == source
            && target.view.axes.iter().all(|axis| axis.is_whole())
    };
    (forward.direction, inverse.direction) == (Direction::Forward, Direction::Inverse)
        && forward.kind != Kind::ComplexToReal
        && inverse.kind == forward.kind.inverse()
        && forward.axes == inverse.axes
        && forward.lengths().eq(inverse.lengths())
        && forward.window.is_none()
        && !product.conjugates
        && passes_on(&forward.target, &product.source)
        && passes_on(&product.target, &inverse.source)
}

/// The size of each temporary that holds all of `regions`, by its number.
pub fn temporary_bytes<'a>(regions: impl IntoIterator<Item = &'a Region>) -> Vec<usize> {
    let mut sizes = Vec::new();
    for Region { start, view } in regions {
        if let Tensor::Temporary(number) = start.tensor {
            let reach_bytes = view.span_elems().end * view.element.size_bytes() as isize;
            sizes.resize(sizes.len().max(number + 1), 0);
            sizes[number] = sizes[number].max((start.offset_bytes + reach_bytes) as usize);
        }
    }
    sizes
}

impl Fourier {
    /// The length of the transform along `axis`.
    pub fn signal_len(&self, axis: usize) -> usize {
        let signal = if self.kind == Kind::ComplexToReal { &self.target } else { &self.source };
        signal.view.axes[axis].len
    }

    /// The length of the transform along each of its axes.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|&axis| self.signal_len(axis))
    }

    /// The axes that are not transformed.
    pub fn batch_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.source.view.axes.len()).filter(|axis| !self.axes.contains(axis))
    }

    /// Whether the source is the side that may be onesided, or hold only some modes.
    pub fn spectrum_is_source(&self) -> bool {
        rule::spectrum_is_input(self.kind, self.direction)
    }
}

impl Region {
    /// A view that starts where its tensor does.
    pub fn new(tensor: Tensor, view: View) -> Self {
        Self { start: Start { tensor, offset_bytes: 0 }, view }
    }

    pub(crate) fn whole(tensor: Tensor, layout: &Layout) -> Self {
        Self::new(tensor, View::whole(layout))
    }

    /// `shape` has passed [`shape::size_bytes`].
    pub(crate) fn temporary(number: usize, element: Element, shape: &[usize]) -> Self {
        let axes = shape.iter().zip(shape::dense_strides(shape));
        let axes = axes.map(|(&len, stride)| ViewAxis::whole(len, stride)).collect();
        Self::new(Tensor::Temporary(number), View::new(element, axes))
    }

    /// `table` along one axis of this region's shape, and repeated along the others.
    pub(crate) fn table_along(&self, axis: usize, table: Table) -> Self {
        let axes = self.view.axes.iter().enumerate();
        let axes = axes.map(|(index, own)| ViewAxis::whole(own.len, (index == axis).into()));
        Self::new(Tensor::Table(table), View { axes: axes.collect(), ..self.view.clone() })
    }

    /// `count` elements along a whole axis, from the one at `first`, and `step` apart.
    pub fn sliced(&self, axis: usize, first: usize, step: isize, count: usize) -> Self {
        let mut slice = self.clone();
        if count > 0 {
            slice.start.offset_bytes += first as isize * self.view.stride_bytes(axis);
        }
        let stride = if count > 1 { self.view.axes[axis].stride_elems * step } else { 0 };
        slice.view.axes[axis] = ViewAxis::whole(count, stride);
        slice
    }

    /// The real parts and the imaginary parts of a complex region.
    pub fn planes(&self) -> [Self; 2] {
        let (view, dtype) = (&self.view, self.view.element.dtype());
        let scalars = view.element.scalars() as isize;
        let axes = (view.axes.iter())
            .map(|&axis| ViewAxis { stride_elems: axis.stride_elems * scalars, ..axis });
        let real =
            Self { start: self.start, view: View::new(Element::Real(dtype), axes.collect()) };
        let mut imaginary = real.clone();
        imaginary.start.offset_bytes += view.imaginary_offset() * dtype.size_bytes() as isize;
        [real, imaginary]
    }
}
