//! The operators that copy elements to new places.

use dftops_kernel::cpu::Fill;
use dftops_kernel::{Binary, Expr};

use super::arguments::{axes, missing, size, sizes};
use super::{Arguments, Attributes, Body, Operator, Outputs, one, onnx, onnx_dtype};
use crate::{Error, Tensor, ops};

pub(super) fn operators() -> Vec<Operator> {
    let concat = |it: &Arguments| one(ops::concat_in_order(&it.tensors()?, it.axis(0)?));
    let cast_like = |it: &Arguments| one(it.tensor(0)?.converted(it.tensor(1)?.dtype()));
    vec![
        onnx("CastLike", 2..=2, "saturate round_mode", Body::Like(cast_like)),
        onnx("Concat", 1..=usize::MAX, "axis", Body::Kernels { data: usize::MAX, run: concat }),
        onnx("DepthToSpace", 1..=1, "blocksize mode", Body::View(depth_to_space)),
        onnx("EyeLike", 1..=1, "dtype k", Body::Shape(eye)),
        onnx("Pad", 1..=4, "mode pads value", Body::Kernels { data: 1, run: pad }),
        onnx("SpaceToDepth", 1..=1, "blocksize mode", Body::View(space_to_depth)),
        onnx("Tile", 2..=2, "", Body::Kernels { data: 1, run: tile }),
        onnx("Trilu", 1..=2, "upper", Body::Kernels { data: 1, run: triangle }),
    ]
}

/// The lengths of a batch of images, the side of a block, and whether a channel's blocks are together.
fn blocks(it: &Arguments) -> Result<([usize; 4], usize, bool), Error> {
    let images = it.tensor(0)?;
    let shape =
        images.shape().try_into().map_err(|_| invalid!("it needs 4 axes, but has {images}"))?;
    let side =
        size("blocksize", it.attributes.int("blocksize")?.ok_or_else(|| missing("blocksize"))?)?;
    if side == 0 {
        return Err(Error::out_of_range("blocksize", "at least 1", side));
    }
    Ok((shape, side, it.attributes.choice("mode", &["DCR", "CRD"])? == "CRD"))
}

fn depth_to_space(it: &Arguments) -> Outputs {
    let ([batch, depth, height, width], side, is_by_channel) = blocks(it)?;
    let (images, channels) = (it.tensor(0)?, depth / side / side);
    let spread = match is_by_channel {
        true => images
            .reshaped(&[batch, channels, side, side, height, width])?
            .permuted(&[0, 1, 4, 2, 5, 3]),
        false => images
            .reshaped(&[batch, side, side, channels, height, width])?
            .permuted(&[0, 3, 4, 1, 5, 2]),
    };
    one(spread?.reshaped(&[batch, channels, height * side, width * side]))
}

fn space_to_depth(it: &Arguments) -> Outputs {
    let ([batch, channels, height, width], side, is_by_channel) = blocks(it)?;
    let (height, width) = (height / side, width / side);
    let spread = it.tensor(0)?.reshaped(&[batch, channels, height, side, width, side])?;
    let order = if is_by_channel { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    one(spread.permuted(&order)?.reshaped(&[batch, channels * side * side, height, width]))
}

fn triangle(it: &Arguments) -> Outputs {
    let matrices = it.tensor(0)?;
    let &[.., height, width] = matrices.shape() else {
        return Err(invalid!("it needs at least 2 axes, but has {matrices}"));
    };
    if matrices.is_empty() {
        return Ok(vec![matrices.clone()]);
    }
    let diagonal = it.int(1, "k")?.unwrap_or(0).clamp(-(height as i64), width as i64);
    let counting = ops::counting(height.max(width), 0)?;
    let rows = counting.sliced(0, 0, height, 1)?.reshaped(&[height, 1])?;
    let (columns, diagonal) =
        (counting.sliced(0, 0, width, 1)?, ops::scalar(rows.dtype(), diagonal as f64)?);
    let side =
        if it.attributes.flag("upper", true)? { Binary::GreaterEqual } else { Binary::LessEqual };
    let is_kept = (Expr::input(2) - Expr::input(1)).binary(side, Expr::input(3));
    one(ops::map(
        "triangle",
        is_kept.select(Expr::input(0), 0.0),
        &[matrices, &rows, &columns, &diagonal],
    ))
}

fn eye(it: &Arguments) -> Outputs {
    let like = it.tensor(0)?;
    let &[height, width] = like.shape() else {
        return Err(invalid!("it needs 2 axes, but has {like}"));
    };
    let dtype = it.attributes.int("dtype")?.map_or(Ok(like.dtype()), onnx_dtype)?;
    let diagonal = it.attributes.int("k")?.unwrap_or(0);
    let is_one = |at: usize| (at % width) as i64 - (at / width) as i64 == diagonal;
    let values = (0..height * width).map(|at| f64::from(u8::from(is_one(at))));
    one(Tensor::from_values(dtype, &[height, width], values))
}

fn tile(it: &Arguments) -> Outputs {
    let (tensor, repeats) = (it.tensor(0)?, sizes("repeats", &it.needed_ints(1, "repeats")?)?);
    if repeats.len() != tensor.shape().len() {
        return Err(invalid!("there are {} repeats for {tensor}", repeats.len()));
    }
    let pairs = || repeats.iter().zip(tensor.shape());
    let spaced = ops::arranged(tensor, (0..repeats.len()).flat_map(|axis| [None, Some(axis)]))?;
    let repeated = spaced
        .broadcast_to(&pairs().flat_map(|(&times, &len)| [times, len]).collect::<Vec<_>>())?;
    one(repeated.reshaped(&pairs().map(|(times, len)| times * len).collect::<Vec<_>>()))
}

/// `Zeros` stands for any constant.
pub(crate) fn pad_fill(attributes: &Attributes) -> Result<Fill, Error> {
    Ok(match attributes.choice("mode", &["constant", "reflect", "edge", "wrap"])? {
        "constant" => Fill::Zeros,
        "reflect" => Fill::Reflect,
        "edge" => Fill::Edge,
        _ => Fill::Wrap,
    })
}

fn pad(it: &Arguments) -> Outputs {
    let (mut tensor, amounts) = (it.tensor(0)?.clone(), it.needed_ints(1, "pads")?);
    let rank = tensor.shape().len();
    let listed = axes(&it.ints(3, "axes")?.unwrap_or_else(|| (0..rank as i64).collect()), rank)?;
    if amounts.len() != 2 * listed.len() {
        return Err(invalid!("there are {} pads for {} axes", amounts.len(), listed.len()));
    }
    // A negative amount crops the tensor, and then the padding at its other end.
    let mut pads = vec![[0, 0]; rank];
    for (at, &axis) in listed.iter().enumerate() {
        let sides = [amounts[at], amounts[listed.len() + at]];
        let (len, gone) = (tensor.shape()[axis], sides.map(|it| it.min(0).unsigned_abs() as usize));
        let excess = gone[0].saturating_add(gone[1]).saturating_sub(len);
        tensor =
            tensor.sliced(axis, gone[0], len.saturating_sub(gone[0]).saturating_sub(gone[1]), 1)?;
        if sides[0].saturating_add(sides[1]).saturating_add(len as i64) < 0 {
            return Err(invalid!("pads of {sides:?} crop more than axis {axis} has"));
        }
        pads[axis] = sides.map(|amount| (amount.max(0) as usize).saturating_sub(excess));
    }
    let fill = pad_fill(it.attributes)?;
    if fill == Fill::Zeros {
        let default = ops::scalar(tensor.dtype(), it.attributes.float("value")?.unwrap_or(0.0))?;
        return one(ops::padded(&tensor, &pads, it.optional(2).unwrap_or(&default)));
    }
    let mut padded_axes = Vec::new();
    for (axis, [before, after]) in pads.into_iter().enumerate().filter(|(_, pad)| *pad != [0, 0]) {
        let len = tensor.shape()[axis];
        if len == 0 {
            return Err(invalid!("axis {axis} is empty, so it has no elements to pad with"));
        }
        let source =
            move |at| fill.source(at as i64 - before as i64, len).expect("the axis is not empty");
        padded_axes.push((axis, len.saturating_add(before).saturating_add(after), source));
    }
    // An image takes one pass. More axes would make too many pieces, and so may a wide border.
    let is_narrow = |&(axis, count, _): &(usize, usize, _)| count / 3 <= tensor.shape()[axis];
    if padded_axes.len() == 2 && padded_axes.iter().all(is_narrow) && !tensor.is_empty() {
        let runs = padded_axes
            .iter()
            .map(|&(axis, count, source)| Some((axis, ops::runs(count, source)?)));
        if let Some(runs) = runs.collect::<Option<Vec<_>>>() {
            return one(ops::take_runs(&tensor, &runs));
        }
    }
    one(padded_axes
        .into_iter()
        .try_fold(tensor, |tensor, (axis, count, source)| ops::take(&tensor, axis, count, source)))
}
