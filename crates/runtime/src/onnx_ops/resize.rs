//! `Resize`, one axis at a time. The host works out which elements each result reads, and their
//! weights. The device gathers and sums them.

use dftops_kernel::{Binary, Expr, Reduction, Unary};

use super::arguments::{axes, ints_of, sizes};
use super::{Arguments, Body, Operator, Outputs, one, onnx};
use crate::tensor::Positions;
use crate::{DataType, Error, Tensor, ops};

/// Float32 tells the positions of a longer axis apart too coarsely.
const MAX_SINGLE_PRECISION_LEN: usize = 1 << 22;

const TRANSFORMATIONS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
/// The last is the rule before version 11, which the importer asks for.
const ROUNDINGS: &[&str] =
    &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking"];

pub(super) fn operators() -> Vec<Operator> {
    let attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside \
                      extrapolation_value keep_aspect_ratio_policy mode nearest_mode";
    vec![onnx("Resize", 1..=4, attributes, Body::Kernels { data: 1, run: resize })]
}

/// What happens to one axis.
struct Stretch {
    axis: usize,
    old_len: usize,
    new_len: usize,
    scale: f32,
    /// The ends of the region of interest, as shares of the axis.
    region: [f64; 2],
    transformation: &'static str,
    /// Whether coordinates are rounded to float32 at each step, as in ONNX Runtime and PyTorch.
    /// That decides which element is nearest, and shows in the results on a long axis.
    is_single: bool,
}

fn resize(it: &Arguments) -> Outputs {
    let (input, mode) =
        (it.tensor(0)?, it.attributes.choice("mode", &["nearest", "linear", "cubic"])?);
    let (mut stretches, dtype) = (stretches(it)?, input.dtype());
    let mut shape = input.shape().to_vec();
    stretches.iter().for_each(|each| shape[each.axis] = each.new_len);
    // This checks the size, before any work that grows with it.
    let unwritten = Tensor::unwritten(dtype, &shape, input.device())?;
    if unwritten.is_empty() {
        return Ok(vec![unwritten]);
    } else if input.is_empty() {
        return Err(invalid!("{input} is empty, so it cannot be resized to {unwritten}"));
    }
    drop(unwritten);
    stretches
        .retain(|each| (each.old_len, each.scale, each.region) != (each.new_len, 1.0, [0.0, 1.0]));
    let is_last = input.has_channels_last();
    let input = &if is_last { input.channels_moved_last()? } else { input.clone() };
    for each in stretches.iter_mut().filter(|each| is_last && each.axis > 0) {
        each.axis = if each.axis == 1 { shape.len() - 1 } else { each.axis - 1 };
    }
    // Inner axes are gathered element by element, so they go when the tensor is smallest.
    stretches.sort_by_key(|each| match each.new_len < each.old_len {
        true => (0, each.axis),
        false => (1, usize::MAX - each.axis),
    });

    let wide = match dtype {
        _ if mode == "nearest" => dtype,
        _ if dtype.size_bytes() < 4 || dtype == DataType::F32 => DataType::F32,
        _ => DataType::F64,
    };
    let mut tensor = input.converted(wide)?;
    for stretch in &stretches {
        tensor = match mode {
            "nearest" => {
                stretch.nearest(&tensor, it.attributes.choice("nearest_mode", ROUNDINGS)?)?
            }
            _ => {
                stretch.interpolated(&tensor, &Filter::new(it, mode == "cubic", stretch.scale)?)?
            }
        };
    }
    if !dtype.is_float() && wide != dtype {
        let [low, high] = [Reduction::Max, Reduction::Min].map(|op| op.identity(dtype));
        let whole = Expr::input(0).unary(Unary::Round).binary(Binary::Max, low);
        tensor = ops::map("round", whole.binary(Binary::Min, high).cast(dtype), &[&tensor])?;
    }
    let outside = it.attributes.float("extrapolation_value")?.unwrap_or(0.0);
    let mut crops = stretches.iter().filter(|each| each.transformation == "tf_crop_and_resize");
    let tensor = crops
        .try_fold(tensor.converted(dtype)?, |tensor, crop| crop.extrapolated(&tensor, outside))?;
    one(if is_last { tensor.channels_moved_back() } else { Ok(tensor) })
}

fn stretches(it: &Arguments) -> Result<Vec<Stretch>, Error> {
    let (input, rank) = (it.tensor(0)?, it.tensor(0)?.shape().len());
    let listed = it.attributes.ints("axes")?.unwrap_or_else(|| (0..rank as i64).collect());
    let listed = axes(&listed, rank)?;
    let old_lens: Vec<_> = listed.iter().map(|&axis| input.shape()[axis]).collect();
    // Version 11 could not leave these out, so exporters pass empty ones.
    let given = |position| it.optional(position).filter(|tensor| !tensor.is_empty());
    let targets: Vec<(usize, f32)> = match (given(2), given(3)) {
        (Some(scales), None) if scales.len() == listed.len() => {
            let scaled = scales.values()?.zip(&old_lens).map(|(scale, &len)| match scale as f32 {
                1.0 => Ok((len, 1.0)),
                scale if scale > 0.0 => Ok(((len as f32 * scale) as usize, scale)),
                scale => Err(Error::out_of_range("a scale", "positive", scale)),
            });
            scaled.collect::<Result<_, _>>()?
        }
        (None, Some(lens)) if lens.len() == listed.len() => {
            fitted(it, &old_lens, &sizes("sizes", &ints_of(lens)?)?)?
        }
        _ => {
            return Err(invalid!(
                "it needs either scales or sizes, with one for each of {listed:?}"
            ));
        }
    };
    let transformation = it.attributes.choice("coordinate_transformation_mode", TRANSFORMATIONS)?;
    let region: Vec<_> = match given(1).filter(|_| transformation == "tf_crop_and_resize") {
        Some(region) if region.len() == 2 * listed.len() => region.values()?.collect(),
        Some(region) => return Err(invalid!("roi needs two ends for each axis, but is {region}")),
        None => [0.0, 1.0].iter().flat_map(|&end| vec![end; listed.len()]).collect(),
    };
    let stretch = |(at, (new_len, scale)): (usize, (usize, f32))| Stretch {
        axis: listed[at],
        old_len: old_lens[at],
        new_len,
        scale,
        region: [region[at], region[listed.len() + at]],
        transformation,
        is_single: old_lens[at].max(new_len) <= MAX_SINGLE_PRECISION_LEN,
    };
    Ok(targets.into_iter().enumerate().map(stretch).collect())
}

/// The length and the scale that each axis gets, when these lengths are asked for.
fn fitted(it: &Arguments, old_lens: &[usize], asked: &[usize]) -> Result<Vec<(usize, f32)>, Error> {
    let scales = asked.iter().zip(old_lens).map(|(&new, &old)| new as f32 / old as f32);
    let policies = ["stretch", "not_larger", "not_smaller"];
    let scale = match it.attributes.choice("keep_aspect_ratio_policy", &policies)? {
        "stretch" => return Ok(asked.iter().copied().zip(scales).collect()),
        "not_larger" => scales.fold(f32::INFINITY, f32::min),
        _ => scales.fold(0.0, f32::max),
    };
    Ok(old_lens.iter().map(|&len| ((len as f32 * scale).round() as usize, scale)).collect())
}

impl Stretch {
    /// Where in the old axis the new element at `position` lies.
    fn coordinate(&self, position: usize) -> f64 {
        let rounded = |value: f64| if self.is_single { (value as f32).into() } else { value };
        let (x, old, new) = (position as f64, self.old_len as f64, self.new_len as f64);
        let scale = match f64::from(self.scale) {
            // A ratio of lengths has more digits than the float32 that holds it.
            _ if !self.is_single && (new / old) as f32 == self.scale => new / old,
            scale => scale,
        };
        let ([start, end], centred) = (self.region, rounded((x + 0.5) / scale));
        rounded(match self.transformation {
            "pytorch_half_pixel" | "align_corners" if new == 1.0 => 0.0,
            "half_pixel" | "pytorch_half_pixel" => centred - 0.5,
            "half_pixel_symmetric" => (old - new / scale) / 2.0 + centred - 0.5,
            "align_corners" => rounded(x * (old - 1.0)) / (new - 1.0),
            "asymmetric" => x / scale,
            "tf_half_pixel_for_nn" => centred,
            _ if new == 1.0 => (start + end) / 2.0 * (old - 1.0),
            _ => (start + (end - start) * x / (new - 1.0)) * (old - 1.0),
        })
    }

    /// An element beyond an end is the one at that end.
    fn clamped(&self, position: f64) -> usize {
        (position as usize).min(self.old_len - 1)
    }

    fn nearest(&self, tensor: &Tensor, rounding: &str) -> Result<Tensor, Error> {
        let round: fn(f64) -> f64 = match rounding {
            "round_prefer_floor" => |x| (x - 0.5).ceil(),
            "round_prefer_ceil" => |x| (x + 0.5).floor(),
            "ceil" => f64::ceil,
            "ceil_if_shrinking" if self.scale < 1.0 => f64::ceil,
            _ => f64::floor,
        };
        ops::take(tensor, self.axis, self.new_len, |at| self.clamped(round(self.coordinate(at))))
    }

    fn interpolated(&self, tensor: &Tensor, filter: &Filter) -> Result<Tensor, Error> {
        // The taps get a new first axis.
        let reach = (filter.radius / filter.scale).ceil();
        let mut shape = vec![1; tensor.shape().len() + 1];
        (shape[0], shape[1 + self.axis]) = ((2.0 * reach) as usize, self.new_len);
        let mut weights = Tensor::unwritten(DataType::F64, &shape, &crate::Device::host())?;
        let coordinates: Vec<_> = (0..self.new_len).map(|at| self.coordinate(at)).collect();
        let source = |tap: usize, at: usize| coordinates[at].floor() + 1.0 - reach + tap as f64;

        let table = weights.elements_mut::<f64>();
        for (at, coordinate) in coordinates.iter().enumerate() {
            let mut total = 0.0;
            for (tap, weight) in table[at..].iter_mut().step_by(self.new_len).enumerate() {
                let source = source(tap, at);
                let counts = filter.counts_outside || (0.0..self.old_len as f64).contains(&source);
                *weight = if counts { filter.weight(source - coordinate) } else { 0.0 };
                total += *weight;
            }
            if total != 0.0 {
                table[at..].iter_mut().step_by(self.new_len).for_each(|weight| *weight /= total);
            }
        }
        let positions = Positions::new(&shape, self.old_len, |number| {
            Ok(self.clamped(source(number / self.new_len, number % self.new_len)))
        })?;
        let tensor = tensor.reshaped(&[&[1], tensor.shape()].concat())?;
        let taps = ops::gather(&tensor, 1 + self.axis, &positions)?;
        let (weights, term) = (weights.converted(tensor.dtype())?, Expr::input(0) * Expr::input(1));
        if shape[0] > 2 {
            return ops::reduce("resize", term, (Reduction::Sum, [0]), &[&taps, &weights]);
        }
        let tap = |of: &Tensor, tap| of.sliced(0, tap, 1, 1)?.reshaped(&of.shape()[1..]);
        let inputs = [&tap(&taps, 0)?, &tap(&weights, 0)?, &tap(&taps, 1)?, &tap(&weights, 1)?];
        ops::map("resize", term + Expr::input(2) * Expr::input(3), &inputs)
    }

    /// With `outside` wherever the region of interest leaves the old axis.
    fn extrapolated(&self, tensor: &Tensor, outside: f64) -> Result<Tensor, Error> {
        let mut shape = vec![1; tensor.shape().len() - self.axis];
        shape[0] = self.new_len;
        let whole = 0.0..=self.old_len as f64 - 1.0;
        let flags = (0..self.new_len).map(|at| f64::from(whole.contains(&self.coordinate(at))));
        let is_inside = Tensor::from_values(DataType::Bool, &shape, flags)?;
        let inputs = [&is_inside, tensor, &ops::scalar(tensor.dtype(), outside)?];
        ops::map("extrapolate", Expr::input(0).select(Expr::input(1), Expr::input(2)), &inputs)
    }
}

/// How the elements around a coordinate are weighted.
struct Filter {
    /// The parameter of Keys's cubic, or `None` for a triangle.
    cubic: Option<f64>,
    radius: f64,
    /// Under 1 it widens the filter, against aliasing.
    scale: f64,
    /// Whether the taps beyond an end count, as copies of the element at that end.
    counts_outside: bool,
}

impl Filter {
    fn new(it: &Arguments, is_cubic: bool, scale: f32) -> Result<Self, Error> {
        let is_widened = it.attributes.flag("antialias", false)?;
        Ok(Self {
            cubic: is_cubic.then_some(it.attributes.float("cubic_coeff_a")?.unwrap_or(-0.75)),
            radius: if is_cubic { 2.0 } else { 1.0 },
            scale: if is_widened { scale.min(1.0).into() } else { 1.0 },
            counts_outside: !it.attributes.flag("exclude_outside", false)?,
        })
    }

    fn weight(&self, distance: f64) -> f64 {
        match (distance.abs() * self.scale, self.cubic) {
            (x, _) if x >= self.radius => 0.0,
            (x, None) => 1.0 - x,
            (x, Some(a)) if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            (x, Some(a)) => a * (x - 1.0) * (x - 2.0) * (x - 2.0),
        }
    }
}
