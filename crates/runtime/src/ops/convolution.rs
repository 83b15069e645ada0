//! Convolutions and pooling of any rank, as kernels over sliding windows, or by the CPU's own loops.

use std::iter::repeat_n;

use dftops_kernel::cpu::{Convolution, Fill, Finish, Taps};
use dftops_kernel::{Expr, Reduction, Strided};

use super::packed::max_pool;
use super::product::contract;
use super::{Border, Product, Slide, arranged, overlap_add, reduce, scalar, windows};
use crate::{DataType, Error, Tensor};

/// Where the channels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// Images are NCHW, and weights OIHW.
    First,
    /// Images are NHWC, and weights OHWI.
    Last,
}

/// The settings of [`conv2d`]. Start from the default, which is the plainest, and set fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conv2d {
    pub channels: Channels,
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub border: Border,
    /// Each group of output channels reads only its own share of the input's.
    pub groups: usize,
}

impl Default for Conv2d {
    fn default() -> Self {
        let (channels, border) = (Channels::First, Border::Valid);
        Self { channels, strides: [1; 2], dilations: [1; 2], border, groups: 1 }
    }
}

/// The convolution of neural networks, whose weights are not flipped.
pub fn conv2d(images: &Tensor, weights: &Tensor, settings: &Conv2d) -> Result<Tensor, Error> {
    if images.shape().len() != 4 || weights.shape().len() != 4 {
        return Err(invalid!("images and weights need 4 axes, but are {images} and {weights}"));
    }
    let first = if settings.channels == Channels::First { 2 } else { 1 };
    let slide = |at: usize| -> Result<_, Error> {
        let slide =
            Slide::new(weights.shape()[first + at], settings.strides[at], settings.dilations[at])?;
        Ok(match settings.border {
            Border::Valid => slide,
            Border::Same => slide.same(images.shape()[first + at]),
            Border::Explicit(pads) => Slide { pads: pads[at], ..slide },
        })
    };
    let (groups, slides) = (settings.groups, vec![slide(0)?, slide(1)?]);
    match settings.channels {
        Channels::First => Geometry::new(groups, slides).convolve(images, weights),
        Channels::Last => convolve(images, weights, Channels::Last, groups, &slides),
    }
}

/// All that a convolution with channels first is, beside its tensors. Each of those has two axes
/// more than there are slides.
pub(crate) struct Geometry {
    pub groups: usize,
    pub slides: Vec<Slide>,
    /// Only [`Self::packed_product`] takes another than zeros.
    pub fill: Fill,
    /// If it is transposed, the lengths of its output after the channels.
    pub transposed_lens: Option<Vec<usize>>,
}

impl Geometry {
    pub fn new(groups: usize, slides: Vec<Slide>) -> Self {
        Self { groups, slides, fill: Fill::Zeros, transposed_lens: None }
    }

    /// The channels that each group reads and writes, if the groups divide the weights.
    fn group_channels(&self, weights: &[usize]) -> Option<[usize; 2]> {
        let each =
            weights[0].checked_div(self.groups).filter(|each| each * self.groups == weights[0])?;
        Some(if self.transposed_lens.is_some() { [each, weights[1]] } else { [weights[1], each] })
    }

    pub fn output_shape(&self, images: &Strided, weights: &Strided) -> Result<Vec<usize>, Error> {
        let channels = self.group_channels(weights.shape());
        let [_, outputs] = channels
            .filter(|[inputs, _]| inputs.checked_mul(self.groups) == Some(images.shape()[1]))
            .ok_or_else(|| unsuited(images, weights, self.groups))?;
        let counts =
            self.slides.iter().zip(&images.shape()[2..]).map(|(slide, &len)| slide.count(len));
        let lens = self.transposed_lens.clone().map_or_else(|| counts.collect(), Ok)?;
        Ok([&[images.shape()[0], outputs.saturating_mul(self.groups)], &lens[..]].concat())
    }

    /// The same in the CPU's own loops, if they can do it.
    pub fn packed_product(&self, weights: &[usize]) -> Option<Product> {
        let taps =
            |&Slide { len, stride, dilation, pads }| Taps { len, stride, dilation, pad: pads[0] };
        let ([inputs, outputs], taps) =
            (self.group_channels(weights)?, self.slides.iter().map(taps).collect());
        let (groups, fill, is_transposed) =
            (self.groups, self.fill, self.transposed_lens.is_some());
        let is_channels_last = false;
        let convolution =
            Convolution { groups, inputs, outputs, taps, fill, is_transposed, is_channels_last };
        convolution.is_supported().then_some(Product::Convolution(convolution))
    }

    pub fn convolve(&self, images: &Tensor, weights: &Tensor) -> Result<Tensor, Error> {
        let shape = self.output_shape(images.layout(), weights.layout())?;
        let product = self.packed_product(weights.shape());
        let product = product.filter(|_| suits_packing(images) && suits_packing(weights));
        match (product, &self.transposed_lens) {
            (Some(product), _) => {
                product.run(images, &product.pack(weights)?, Finish::default(), &shape)
            }
            (None, None) => convolve(images, weights, Channels::First, self.groups, &self.slides),
            (None, Some(lens)) => {
                convolve_transposed(images, weights, self.groups, &self.slides, lens)
            }
        }
    }
}

fn suits_packing(tensor: &Tensor) -> bool {
    tensor.device().is_host() && tensor.dtype() == DataType::F32
}

/// The sum or the greatest of each window over the axes after the channels. Padding adds nothing.
pub(crate) fn pool(images: &Tensor, op: Reduction, slides: &[Slide]) -> Result<Tensor, Error> {
    let (geometry, rank) = (Geometry::new(images.shape()[1], slides.into()), slides.len());
    let lens = slides.iter().map(|slide| slide.len);
    let shape: Vec<_> = [geometry.groups, 1].into_iter().chain(lens).collect();
    let product = geometry.packed_product(&shape).filter(|_| suits_packing(images));
    let output = || geometry.output_shape(images.layout(), &Strided::dense(DataType::F32, &shape)?);
    match product.map(|it| it.with_channels_last(images.has_channels_last())) {
        Some(product) if op == Reduction::Sum => {
            let ones = scalar(DataType::F32, 1.0)?.broadcast_to(&shape)?;
            product.run(images, &product.pack(&ones)?, Finish::default(), &output()?)
        }
        Some(Product::Convolution(windows)) if op == Reduction::Max => {
            max_pool(&windows, images, &output()?)
        }
        _ => {
            let windows = windows(images, 2, slides, op.identity(images.dtype()))?;
            reduce("pool", Expr::input(0), (op, rank + 2..2 * rank + 2), &[&windows])
        }
    }
}

/// Both tensors have two axes more than there are slides.
fn convolve(
    images: &Tensor,
    weights: &Tensor,
    channels: Channels,
    groups: usize,
    slides: &[Slide],
) -> Result<Tensor, Error> {
    let (rank, unsuited) = (slides.len(), || unsuited(images.layout(), weights.layout(), groups));
    let (channel, first) = if channels == Channels::First { (1, 2) } else { (rank + 1, 1) };
    if weights.shape()[channel].checked_mul(groups) != Some(images.shape()[channel]) {
        return Err(unsuited());
    }
    let grouped_weights = split(weights, 0, groups).ok_or_else(unsuited)??;
    let windows = windows(images, first, slides, 0.0)?;
    let windows = split(&windows, channel, groups).ok_or_else(unsuited)??;

    // Axes that a factor lacks: the windows' for the output channel, and the weights' for the place.
    let (axes, across) = (|range: std::ops::Range<usize>| range.map(Some), repeat_n(None, rank));
    let inside = axes(rank + 3..2 * rank + 3);
    let (windows, weights) = match channels {
        // [batch, group, output, place.., input, inside..]
        Channels::First => (
            arranged(
                &windows,
                axes(0..2).chain([None]).chain(axes(3..rank + 3)).chain([Some(2)]).chain(inside),
            )?,
            arranged(&grouped_weights, axes(0..2).chain(across).chain(axes(2..rank + 3)))?,
        ),
        // [batch, place.., group, output, inside.., input]
        Channels::Last => (
            arranged(
                &windows,
                axes(0..rank + 2).chain([None]).chain(inside).chain([Some(rank + 2)]),
            )?,
            grouped_weights,
        ),
    };
    let (left, right) =
        if channels == Channels::First { (weights, windows) } else { (windows, weights) };
    merged(&contract("conv", &left, &right, rank + 1)?, channel)
}

/// The adjoint of [`convolve`], with channels first. The output's other axes have `lens`.
fn convolve_transposed(
    images: &Tensor,
    weights: &Tensor,
    groups: usize,
    slides: &[Slide],
    lens: &[usize],
) -> Result<Tensor, Error> {
    let (rank, axes) = (slides.len(), |range: std::ops::Range<usize>| range.map(Some));
    let grouped = split(images, 1, groups).zip(split(weights, 0, groups));
    let (grouped_images, grouped_weights) =
        grouped.ok_or_else(|| unsuited(images.layout(), weights.layout(), groups))?;
    // [batch, group, output, inside.., place.., input]
    let places = axes(0..2).chain(repeat_n(None, rank + 1)).chain(axes(3..rank + 3));
    let taps = [Some(0)].into_iter().chain(axes(2..rank + 3)).chain(repeat_n(None, rank));
    let places = arranged(&grouped_images?, places.chain([Some(2)]))?;
    let taps = arranged(&grouped_weights?, taps.chain([Some(1)]))?;
    let spread = merged(&contract("conv_transpose", &taps, &places, 1)?, 1)?;
    let order = axes(0..2).chain(axes(rank + 2..2 * rank + 2)).chain(axes(2..rank + 2));
    overlap_add(&arranged(&spread, order)?, 2, slides, lens)
}

/// With `axis` as two, of which the first has `groups`, if that divides it.
fn split(tensor: &Tensor, axis: usize, groups: usize) -> Option<Result<Tensor, Error>> {
    let mut shape = tensor.shape().to_vec();
    let each = shape[axis].checked_div(groups).filter(|each| each * groups == shape[axis])?;
    shape.splice(axis..=axis, [groups, each]);
    Some(tensor.reshaped(&shape))
}

/// With `axis` and the next as one.
fn merged(tensor: &Tensor, axis: usize) -> Result<Tensor, Error> {
    let mut shape = tensor.shape().to_vec();
    let inner = shape.remove(axis + 1);
    shape[axis] *= inner;
    tensor.reshaped(&shape)
}

fn unsuited(images: &Strided, weights: &Strided, groups: usize) -> Error {
    invalid!("the channels of images {images} and weights {weights} do not make {groups} group(s)")
}
