//! Reductions, and the normalisations that are made of them.

use dftops_kernel::cpu::RowKernel;
use dftops_kernel::{Binary, Expr, Kernel, Reduction, Unary};

use super::arguments::{axes, missing, size};
use super::{Arguments, Body, Operator, Outputs, Run, one, onnx};
use crate::{DataType, Error, Tensor, ops};

pub(super) fn operators() -> Vec<Operator> {
    const REDUCE: &str = "axes keepdims noop_with_empty_axes";
    let plain = |name, run: Run| onnx(name, 1..=2, REDUCE, Body::Kernels { data: 1, run });
    let composite = |name, run: Run| onnx(name, 1..=2, REDUCE, Body::Wide { data: 1, run });
    let wide = |run: Run| Body::Wide { data: usize::MAX, run };
    vec![
        plain("ReduceL1", |it| one(Over::asked(it)?.sum(x().unary(Unary::Abs), &[]))),
        plain("ReduceMax", |it| one(Over::asked(it)?.reduce(Reduction::Max, x(), &[]))),
        plain("ReduceMin", |it| one(Over::asked(it)?.reduce(Reduction::Min, x(), &[]))),
        plain("ReduceProd", |it| one(Over::asked(it)?.reduce(Reduction::Product, x(), &[]))),
        plain("ReduceSum", |it| one(Over::asked(it)?.sum(x(), &[]))),
        plain("ReduceSumSquare", |it| one(Over::asked(it)?.sum(x() * x(), &[]))),
        composite("ReduceL2", |it| one(Over::asked(it)?.length())),
        composite("ReduceMean", |it| one(Over::asked(it)?.mean(x(), &[]))),
        onnx(
            "GlobalAveragePool",
            1..=1,
            "",
            wide(|it| one(Over::last(it.tensor(0)?, 2).mean(x(), &[]))),
        ),
        onnx(
            "GlobalMaxPool",
            1..=1,
            "",
            wide(|it| one(Over::last(it.tensor(0)?, 2).reduce(Reduction::Max, x(), &[]))),
        ),
        // Before version 13 they covered the later axes too. The importer then sets `to_last_axis`.
        onnx("Softmax", 1..=1, "axis to_last_axis", wide(|it| softmax(it, false))),
        onnx("LogSoftmax", 1..=1, "axis to_last_axis", wide(|it| softmax(it, true))),
        onnx(
            "BatchNormalization",
            5..=5,
            "epsilon momentum spatial training_mode",
            wide(batch_norm),
        ),
        onnx("GroupNormalization", 3..=3, "epsilon num_groups stash_type", wide(group_norm)),
        onnx("InstanceNormalization", 3..=3, "epsilon", wide(group_norm)),
        onnx("LayerNormalization", 2..=3, "axis epsilon stash_type", wide(layer_norm)),
        onnx("RMSNormalization", 2..=2, "axis epsilon stash_type", wide(rms_norm)),
    ]
}

fn x() -> Expr {
    Expr::input(0)
}

/// A tensor, and the axes to reduce it over. In each expression it is the first input.
struct Over<'a> {
    tensor: &'a Tensor,
    axes: Vec<usize>,
    keepdims: bool,
}

impl<'a> Over<'a> {
    fn asked(it: &'a Arguments) -> Result<Self, Error> {
        let (tensor, listed) = (it.tensor(0)?, it.ints(1, "axes")?.unwrap_or_default());
        let (rank, keepdims) = (tensor.shape().len(), it.attributes.flag("keepdims", true)?);
        let is_all = listed.is_empty() && !it.attributes.flag("noop_with_empty_axes", false)?;
        Ok(Self {
            tensor,
            axes: if is_all { (0..rank).collect() } else { axes(&listed, rank)? },
            keepdims,
        })
    }

    /// The axes from `first` on.
    fn last(tensor: &'a Tensor, first: usize) -> Self {
        Self { tensor, axes: (first..tensor.shape().len()).collect(), keepdims: true }
    }

    fn reduce(&self, op: Reduction, expr: Expr, others: &[&Tensor]) -> Result<Tensor, Error> {
        let axes: Vec<_> = self.axes.iter().map(|&axis| axis as isize).collect();
        let kernel = Kernel::new(op.name(), expr)?.reduced(op, Some(&axes), self.keepdims);
        ops::run(&kernel, &[&[self.tensor], others].concat())
    }

    fn sum(&self, expr: Expr, others: &[&Tensor]) -> Result<Tensor, Error> {
        self.reduce(Reduction::Sum, expr, others)
    }

    fn mean(&self, expr: Expr, others: &[&Tensor]) -> Result<Tensor, Error> {
        let count: usize = self.axes.iter().map(|&axis| self.tensor.shape()[axis]).product();
        // A mean of integers fits their type where their sum and their count do not.
        let dtype = self.tensor.dtype();
        let wide = if dtype.is_float() { dtype } else { DataType::I64 };
        let (sum, count) = (self.sum(expr.cast(wide), others)?, ops::scalar(wide, count as f64)?);
        ops::map("divide", (x() / Expr::input(1)).cast(dtype), &[&sum, &count])
    }

    fn length(&self) -> Result<Tensor, Error> {
        ops::map("sqrt", x().unary(Unary::Sqrt), &[&self.sum(x() * x(), &[])?])
    }

    /// The mean, and the variance about it. Two passes lose no digits to a large mean.
    fn moments(&self) -> Result<[Tensor; 2], Error> {
        let (mean, deviation) = (self.mean(x(), &[])?, x() - Expr::input(1));
        let variance = self.mean(deviation.clone() * deviation, &[&mean])?;
        Ok([mean, variance])
    }
}

fn softmax(it: &Arguments, is_log: bool) -> Outputs {
    let (tensor, axis) = (it.tensor(0)?, it.axis(-1)?);
    let mut over = Over::last(tensor, axis);
    if !it.attributes.flag("to_last_axis", false)? {
        over.axes.truncate(1);
    }
    if !is_log && axis + over.axes.len() == tensor.shape().len() && ops::suits_rows(tensor, axis) {
        return one(ops::by_rows(RowKernel::Softmax, tensor, axis));
    }
    let (largest, shifted) = (over.reduce(Reduction::Max, x(), &[])?, x() - Expr::input(1));
    if is_log {
        // The largest has weight 1, beside which the others' digits would be lost.
        let is_largest = || shifted.clone().binary(Binary::Equal, 0.0);
        let ties = over.sum(is_largest().cast(tensor.dtype()), &[&largest])?;
        let others = is_largest().select(0.0, shifted.clone().unary(Unary::Exp));
        let others = over.sum(others, &[&largest])?;
        let total = ops::map("log", log1p(x() - 1.0 + Expr::input(1)), &[&ties, &others])?;
        return one(ops::map("log_softmax", shifted - Expr::input(2), &[tensor, &largest, &total]));
    }
    let weights = ops::map("softmax", shifted.unary(Unary::Exp), &[tensor, &largest])?;
    let total = Over { tensor: &weights, ..over }.sum(x(), &[])?;
    one(ops::map("divide", x() / Expr::input(1), &[&weights, &total]))
}

/// ln(1 + x), for x of 0 or more.
fn log1p(x: Expr) -> Expr {
    let terms = [4.0, 3.0, 2.0, 1.0].into_iter();
    let series = terms.fold(x.clone() / 5.0, |rest, power| (1.0 / power - rest) * &x);
    x.clone().binary(Binary::Less, 1e-3).select(series, (1.0 + x).unary(Unary::Log))
}

fn epsilon(it: &Arguments) -> Result<f64, Error> {
    Ok(it.attributes.float("epsilon")?.unwrap_or(1e-5))
}

/// 1 / sqrt(variance + epsilon)
fn precision(it: &Arguments, variance: &Tensor) -> Result<Tensor, Error> {
    ops::map("precision", 1.0 / (x() + epsilon(it)?).unary(Unary::Sqrt), &[variance])
}

/// Of a tensor, its mean, its precision, a scale and perhaps a bias.
fn normalise(inputs: &[&Tensor]) -> Result<Tensor, Error> {
    let scaled = (x() - Expr::input(1)) * Expr::input(2) * Expr::input(3);
    ops::map_in_order(
        "normalise",
        if inputs.len() > 4 { scaled + Expr::input(4) } else { scaled },
        inputs,
    )
}

fn layer_norm(it: &Arguments) -> Outputs {
    let (tensor, axis) = (it.tensor(0)?, it.axis(-1)?);
    let is_by_column = |numbers: &Tensor| {
        numbers.shape() == &tensor.shape()[axis..]
            && ops::suits_rows(numbers, 0)
            && numbers.is_contiguous()
    };
    let (scale, shift) = (it.tensor(1)?, it.optional(2));
    if it.outputs == 1
        && ops::suits_rows(tensor, axis)
        && is_by_column(scale)
        && shift.is_none_or(is_by_column)
    {
        let (scale, shift) = (scale.elements(), shift.map(Tensor::elements));
        let kernel = RowKernel::Normalise { scale, shift, epsilon: epsilon(it)? as f32 };
        return one(ops::by_rows(kernel, tensor, axis));
    }
    let [mean, variance] = Over::last(tensor, axis).moments()?;
    let precision = precision(it, &variance)?;
    let inputs = [tensor, &mean, &precision, it.tensor(1)?].into_iter().chain(it.optional(2));
    Ok(vec![normalise(&inputs.collect::<Vec<_>>())?, mean, precision])
}

fn rms_norm(it: &Arguments) -> Outputs {
    let tensor = it.tensor(0)?;
    let precision = precision(it, &Over::last(tensor, it.axis(-1)?).mean(x() * x(), &[])?)?;
    let scaled = x() * Expr::input(1) * Expr::input(2);
    one(ops::map("rms_norm", scaled, &[tensor, &precision, it.tensor(1)?]))
}

/// The batch, the channels, and all the other axes as one.
fn by_channel(tensor: &Tensor) -> Result<[usize; 3], Error> {
    match tensor.shape() {
        [] => Err(invalid!("a scalar has no channels")),
        &[batch] => Ok([batch, 1, 1]),
        [batch, channels, rest @ ..] => Ok([*batch, *channels, rest.iter().product()]),
    }
}

/// Without `num_groups` each channel is a group. In version 18 the scale and bias were the groups'.
fn group_norm(it: &Arguments) -> Outputs {
    let (tensor, [batch, channels, len]) = (it.tensor(0)?, by_channel(it.tensor(0)?)?);
    let groups =
        it.attributes.int("num_groups")?.map_or(Ok(channels), |it| size("num_groups", it))?;
    let each = channels.checked_div(groups).filter(|each| each * groups == channels);
    let each = each.ok_or_else(|| invalid!("{channels} channels do not make {groups} groups"))?;
    let grouped = tensor.reshaped(&[batch, groups, each, len])?;
    let [mean, variance] = Over::last(&grouped, 2).moments()?;
    let parameter = |position| {
        let vector = it.tensor(position)?;
        vector.reshaped(&[groups, if vector.len() == groups { 1 } else { each }, 1])
    };
    let (precision, scale, bias) = (precision(it, &variance)?, parameter(1)?, parameter(2)?);
    let inputs = [&grouped, &mean, &precision, &scale, &bias];
    if !tensor.has_channels_last() {
        return one(normalise(&inputs)?.reshaped(tensor.shape()));
    }
    let by_channel = inputs[1..].iter().map(|numbers| {
        let all = numbers.broadcast_to(&[batch, groups, each, 1])?;
        all.reshaped(&[&[batch, channels], &vec![1; tensor.shape().len() - 2][..]].concat())
    });
    let by_channel = by_channel.collect::<Result<Vec<_>, _>>()?;
    one(normalise(&[tensor].into_iter().chain(&by_channel).collect::<Vec<_>>()))
}

fn batch_norm(it: &Arguments) -> Outputs {
    let (shape, rows) = (it.tensor(0)?.shape(), by_channel(it.tensor(0)?)?);
    let is_last = it.tensor(0)?.has_channels_last();
    let tensor = it.tensor(0)?.reshaped(if is_last { shape } else { &rows })?;
    let mut each = vec![1; tensor.shape().len() - 1];
    each[0] = rows[1];
    let parameter =
        |position| it.optional(position).ok_or_else(|| missing("a parameter"))?.reshaped(&each);
    let (scale, bias, running) = (parameter(1)?, parameter(2)?, [parameter(3)?, parameter(4)?]);
    let is_training = it.attributes.flag("training_mode", false)?;
    let over_batch = Over {
        tensor: &tensor,
        axes: (0..=each.len()).filter(|&axis| axis != 1).collect(),
        keepdims: true,
    };
    let moments = if is_training { over_batch.moments()? } else { running.clone() };
    let normalised =
        normalise(&[&tensor, &moments[0], &precision(it, &moments[1])?, &scale, &bias])?;

    let momentum = it.attributes.float("momentum")?.unwrap_or(0.9);
    let updated = running.iter().zip(&moments).filter(|_| is_training).map(|(running, current)| {
        let blend = x() * momentum + Expr::input(1) * (1.0 - momentum);
        ops::map("blend", blend, &[running, current])?.reshaped(&[rows[1]])
    });
    [normalised.reshaped(shape)].into_iter().chain(updated).collect()
}
