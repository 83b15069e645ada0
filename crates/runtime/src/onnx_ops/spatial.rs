//! Matrix products, convolutions and pooling.

use dftops_kernel::{Binary, Expr, Reduction};

use super::arguments::{missing, size, sizes};
use super::{Arguments, Attributes, Body, Operator, Outputs, Run, one, onnx};
use crate::ops::{self, Geometry, Slide};
use crate::{DataType, Error, Tensor};

pub(super) fn operators() -> Vec<Operator> {
    let wide = |run: Run| Body::Wide { data: usize::MAX, run };
    vec![
        onnx("Einsum", 1..=usize::MAX, "equation", wide(einsum)),
        onnx("Gemm", 2..=3, "alpha beta transA transB", wide(gemm)),
        onnx("MatMul", 2..=2, "", wide(|it| one(ops::matmul(it.tensor(0)?, it.tensor(1)?)))),
        onnx(
            "Conv",
            2..=3,
            "auto_pad dilations group kernel_shape pads strides",
            wide(|it| conv(it, false)),
        ),
        onnx(
            "ConvTranspose",
            2..=3,
            "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
            wide(|it| conv(it, true)),
        ),
        onnx("Col2Im", 3..=3, "dilations pads strides", Body::Wide { data: 1, run: col2im }),
        onnx(
            "AveragePool",
            1..=1,
            "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
            wide(average_pool),
        ),
        onnx(
            "MaxPool",
            1..=1,
            "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
            Body::Kernels { data: 1, run: max_pool },
        ),
    ]
}

fn einsum(it: &Arguments) -> Outputs {
    let equation = it.attributes.text("equation")?.ok_or_else(|| missing("equation"))?;
    one(ops::einsum(equation, &it.tensors()?))
}

fn gemm(it: &Arguments) -> Outputs {
    let factor = |position, flag| {
        let (tensor, rank) = (it.tensor(position)?, it.tensor(position)?.shape().len());
        let mut order: Vec<_> = (0..rank).collect();
        if rank > 1 && it.attributes.flag(flag, false)? {
            order.swap(rank - 2, rank - 1);
        }
        tensor.permuted(&order)
    };
    let product = ops::matmul(&factor(0, "transA")?, &factor(1, "transB")?)?;
    let gain = |name| Ok::<_, Error>(it.attributes.float(name)?.unwrap_or(1.0));
    let (alpha, beta) = (gain("alpha")?, gain("beta")?);
    one(match it.optional(2).filter(|_| beta != 0.0) {
        Some(bias) => {
            let sum = alpha * Expr::input(0) + beta * Expr::input(1);
            ops::map("gemm_bias", sum, &[&product, &bias.broadcast_to(product.shape())?])
        }
        None if alpha == 1.0 => Ok(product),
        None => ops::map("gemm_gain", alpha * Expr::input(0), &[&product]),
    })
}

/// An attribute with `count` lengths.
fn per_axis(
    it: &Attributes,
    name: &str,
    count: usize,
    default: usize,
) -> Result<Vec<usize>, Error> {
    match it.ints(name)? {
        None => Ok(vec![default; count]),
        Some(values) if values.len() == count => sizes(name, &values),
        Some(values) => {
            Err(invalid!("{name} has {} values, where {count} are needed", values.len()))
        }
    }
}

/// How a window of `lens` moves over axes of `axis_lens`.
fn slides(it: &Attributes, lens: &[usize], axis_lens: &[usize]) -> Result<Vec<Slide>, Error> {
    let rank = axis_lens.len();
    if lens.len() != rank || rank == 0 {
        return Err(invalid!(
            "the window has {} axes, and the images {rank} after their channels",
            lens.len()
        ));
    }
    let (strides, dilations) =
        (per_axis(it, "strides", rank, 1)?, per_axis(it, "dilations", rank, 1)?);
    let (pads, auto_pad) = (per_axis(it, "pads", 2 * rank, 0)?, auto_pad(it)?);
    let slide = |at: usize| {
        let slide = Slide::new(lens[at], strides[at], dilations[at])?;
        let [less, more] = slide.same(axis_lens[at]).pads;
        let pads = match auto_pad {
            "SAME_UPPER" => [less, more],
            "SAME_LOWER" => [more, less],
            _ => [pads[at], pads[rank + at]],
        };
        Ok(Slide { pads, ..slide })
    };
    (0..rank).map(slide).collect()
}

fn auto_pad(it: &Attributes) -> Result<&'static str, Error> {
    it.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
}

/// The lengths after the batch and the channels.
fn spatial(shape: &[usize]) -> &[usize] {
    shape.get(2..).unwrap_or_default()
}

fn with_bias(it: &Arguments, images: Tensor) -> Outputs {
    let Some(bias) = it.optional(2) else { return Ok(vec![images]) };
    let mut shape = vec![1; images.shape().len() - 1];
    shape[0] = images.shape()[1];
    one(ops::map("bias", Expr::input(0) + Expr::input(1), &[&images, &bias.reshaped(&shape)?]))
}

fn conv(it: &Arguments, is_transposed: bool) -> Outputs {
    let (images, weights) = (it.tensor(0)?, it.tensor(1)?);
    let geometry =
        convolution_geometry(it.attributes, is_transposed, images.shape(), weights.shape())?;
    with_bias(it, geometry.convolve(images, weights)?)
}

/// Of a `Conv` or a `ConvTranspose` whose images and weights have these shapes.
pub(crate) fn convolution_geometry(
    it: &Attributes,
    is_transposed: bool,
    images: &[usize],
    weights: &[usize],
) -> Result<Geometry, Error> {
    let groups = size("group", it.int("group")?.unwrap_or(1))?;
    let mut slides = slides(it, spatial(weights), spatial(images))?;
    if !is_transposed {
        return Ok(Geometry::new(groups, slides));
    }
    let (rank, auto_pad) = (slides.len(), auto_pad(it)?);
    let extra = per_axis(it, "output_padding", rank, 0)?;
    let asked =
        it.ints("output_shape")?.map(|_| per_axis(it, "output_shape", rank, 0)).transpose()?;
    let len = |(at, slide): (usize, &mut Slide)| {
        let count = spatial(images)[at];
        let full = slide.covered(count).saturating_add(extra[at]);
        let same = auto_pad.starts_with("SAME").then(|| count.saturating_mul(slide.stride));
        let Some(len) = asked.as_ref().map(|lens| lens[at]).or(same) else {
            return full.saturating_sub(slide.padded_len(0));
        };
        let cut = full.saturating_sub(len);
        slide.pads = [if auto_pad == "SAME_UPPER" { cut / 2 } else { cut.div_ceil(2) }, 0];
        len
    };
    let transposed_lens = Some(slides.iter_mut().enumerate().map(len).collect());
    Ok(Geometry { transposed_lens, ..Geometry::new(groups, slides) })
}

fn col2im(it: &Arguments) -> Outputs {
    let columns = it.tensor(0)?;
    let lens = sizes("image_shape", &it.needed_ints(1, "image_shape")?)?;
    let block = sizes("block_shape", &it.needed_ints(2, "block_shape")?)?;
    let (slides, rank) = (slides(it.attributes, &block, &lens)?, lens.len());
    let counts = slides.iter().zip(&lens).map(|(slide, &len)| slide.count(len));
    let counts = counts.collect::<Result<Vec<_>, _>>()?;
    let &[batch, rows, _] = columns.shape() else {
        return Err(invalid!("the input needs 3 axes, but is {columns}"));
    };
    let channels = block.iter().fold(rows, |rest, len| rest / len);
    let blocks = columns.reshaped(&[&[batch, channels], &block[..], &counts].concat())?;
    let order: Vec<_> = (0..2).chain(rank + 2..2 * rank + 2).chain(2..rank + 2).collect();
    one(ops::overlap_add(&blocks.permuted(&order)?, 2, &slides, &lens))
}

/// A pooling's windows.
struct Pool {
    /// With the padding that was asked for.
    asked: Vec<Slide>,
    /// With more after it, where `ceil_mode` lets a last window hang over the end.
    slides: Vec<Slide>,
}

impl Pool {
    fn new(it: &Arguments) -> Result<Self, Error> {
        let lens = it.attributes.ints("kernel_shape")?.ok_or_else(|| missing("kernel_shape"))?;
        let axis_lens = spatial(it.tensor(0)?.shape());
        let asked = slides(it.attributes, &sizes("kernel_shape", &lens)?, axis_lens)?;
        let mut slides = asked.clone();
        if it.attributes.flag("ceil_mode", false)? && auto_pad(it.attributes)? == "NOTSET" {
            for (slide, &len) in slides.iter_mut().zip(axis_lens) {
                let reach = slide.padded_len(len).saturating_add(slide.stride);
                let count = reach.saturating_sub(slide.extent()).div_ceil(slide.stride);
                if count == 0 {
                    continue;
                }
                // No window starts in the padding at the end.
                let count = count.min(len.saturating_add(slide.pads[0]).div_ceil(slide.stride));
                slide.pads[1] =
                    slide.covered(count).saturating_sub(len.saturating_add(slide.pads[0]));
            }
        }
        Ok(Self { asked, slides })
    }

    fn windows(&self, images: &Tensor, pad: f64) -> Result<Tensor, Error> {
        ops::windows(images, 2, &self.slides, pad)
    }
}

fn average_pool(it: &Arguments) -> Outputs {
    let (images, pool) = (it.tensor(0)?, Pool::new(it)?);
    if !images.dtype().is_float() {
        return Err(Error::DType { expected: DataType::F32, got: images.dtype() });
    }
    let sums = ops::pool(images, Reduction::Sum, &pool.slides)?;
    // The same windows, over ones wherever an element counts. As in PyTorch and ONNX Runtime, the
    // overhang of `ceil_mode` never does.
    let (mut shape, mut slides) =
        ([&[1, 1], spatial(images.shape())].concat(), pool.slides.clone());
    if it.attributes.flag("count_include_pad", false)? {
        for ((len, slide), asked) in shape[2..].iter_mut().zip(&mut slides).zip(&pool.asked) {
            let after = asked.pads[1].min(slide.pads[1]);
            (*len, slide.pads) = (*len + asked.pads[0] + after, [0, slide.pads[1] - after]);
        }
    }
    let ones = ops::scalar(images.dtype(), 1.0)?.to(images.device())?.broadcast_to(&shape)?;
    let counts = ops::pool(&ones, Reduction::Sum, &slides)?;
    one(ops::map_in_order("divide", Expr::input(0) / Expr::input(1), &[&sums, &counts]))
}

fn max_pool(it: &Arguments) -> Outputs {
    let (images, pool) = (it.tensor(0)?, Pool::new(it)?);
    let largest = ops::pool(images, Reduction::Max, &pool.slides)?;
    if it.outputs < 2 {
        return Ok(vec![largest]);
    }
    // The index of each window's largest element is the least of those that equal it.
    let mut order: Vec<_> = (0..images.shape().len()).collect();
    if it.attributes.flag("storage_order", false)? {
        order[2..].reverse();
    }
    let stored = images.permuted(&order)?;
    let places = Tensor::from_values(DataType::I64, stored.shape(), (0_u64..).map(|at| at as f64))?;
    let places = pool.windows(&places.permuted(&order)?, f64::INFINITY)?;
    let each = largest.reshaped(&[largest.shape(), &vec![1; pool.slides.len()]].concat())?;
    let is_less = Expr::input(0).binary(Binary::Less, Expr::input(1));
    let place = is_less.select(i64::MAX as f64, Expr::input(2));
    let (windows, rank) =
        (pool.windows(images, Reduction::Max.identity(images.dtype()))?, pool.slides.len());
    let least = (Reduction::Min, rank + 2..2 * rank + 2);
    Ok(vec![largest, ops::reduce("pool", place, least, &[&windows, &each, &places])?])
}
