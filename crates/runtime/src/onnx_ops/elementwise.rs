//! The operators that are expressions of one element from each input.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use dftops_kernel::{Binary, Expr, Unary};

use super::arguments::missing;
use super::{Attributes, Body, Operator, onnx, onnx_dtype};
use crate::Error;

/// An operator's inputs, as expressions.
pub(crate) struct Operands<'a> {
    pub inputs: Vec<Option<Expr>>,
    pub attributes: &'a Attributes,
}

type Formula = fn(&Operands) -> Result<Expr, Error>;

impl Operands<'_> {
    fn input(&self, position: usize) -> Result<Expr, Error> {
        let input = self.inputs.get(position).cloned().flatten();
        input.ok_or_else(|| missing(format_args!("input {position}")))
    }

    fn x(&self) -> Result<Expr, Error> {
        self.input(0)
    }

    fn float(&self, name: &str, default: f64) -> Result<f64, Error> {
        Ok(self.attributes.float(name)?.unwrap_or(default))
    }

    fn unary(&self, op: Unary) -> Result<Expr, Error> {
        Ok(self.x()?.unary(op))
    }

    fn folded(&self, op: Binary) -> Result<Expr, Error> {
        (1..self.inputs.len()).try_fold(self.x()?, |left, at| Ok(left.binary(op, self.input(at)?)))
    }
}

pub(super) fn operators() -> Vec<Operator> {
    let of_one: &[(_, _, Formula)] = &[
        ("Abs", "", |it| it.unary(Unary::Abs)),
        ("Atan", "", |it| it.unary(Unary::Atan)),
        ("Cast", "to saturate round_mode", cast),
        ("Ceil", "", |it| it.unary(Unary::Ceil)),
        ("Cos", "", |it| it.unary(Unary::Cos)),
        ("Erf", "", |it| it.unary(Unary::Erf)),
        ("Exp", "", |it| it.unary(Unary::Exp)),
        ("Floor", "", |it| it.unary(Unary::Floor)),
        ("IsNaN", "", |it| it.unary(Unary::IsNan)),
        ("Log", "", |it| it.unary(Unary::Log)),
        ("Neg", "", |it| it.unary(Unary::Neg)),
        ("Not", "", |it| it.unary(Unary::Not)),
        ("Reciprocal", "", |it| Ok(1.0 / it.x()?)),
        ("Round", "", |it| it.unary(Unary::Round)),
        ("Sign", "", |it| Ok(sign(it.x()?))),
        ("Sin", "", |it| it.unary(Unary::Sin)),
        ("Sqrt", "", |it| it.unary(Unary::Sqrt)),
        ("Tan", "", |it| Ok(it.unary(Unary::Sin)? / it.unary(Unary::Cos)?)),
        ("Tanh", "", |it| it.unary(Unary::Tanh)),
    ];
    let activations: &[(_, _, Formula)] = &[
        ("Celu", "alpha", celu),
        ("Elu", "alpha", |it| Ok(elu(it.x()?, it.float("alpha", 1.0)?))),
        ("Gelu", "approximate", gelu),
        ("HardSigmoid", "alpha beta", |it| {
            Ok(hard_sigmoid(it.x()?, it.float("alpha", 0.2)?, it.float("beta", 0.5)?))
        }),
        ("HardSwish", "", |it| Ok(it.x()? * hard_sigmoid(it.x()?, 1.0 / 6.0, 0.5))),
        ("LeakyRelu", "alpha", |it| Ok(leaky(it.x()?, it.float("alpha", 0.01)?.into()))),
        ("Mish", "", |it| Ok(it.x()? * softplus(it.x()?).unary(Unary::Tanh))),
        ("Relu", "", |it| Ok(it.x()?.binary(Binary::Max, 0.0))),
        ("Selu", "alpha gamma", |it| {
            Ok(it.float("gamma", 1.050_701)? * elu(it.x()?, it.float("alpha", 1.673_263_2)?))
        }),
        ("Shrink", "bias lambd", shrink),
        ("Sigmoid", "", |it| Ok(sigmoid(it.x()?))),
        ("Softplus", "", |it| Ok(softplus(it.x()?))),
        ("Softsign", "", |it| Ok(it.x()? / (1.0 + it.unary(Unary::Abs)?))),
        ("Swish", "alpha", |it| Ok(it.x()? * sigmoid(it.float("alpha", 1.0)? * it.x()?))),
    ];
    let of_two: &[(_, _, Formula)] = &[
        ("Add", "", |it| it.folded(Binary::Add)),
        ("And", "", |it| it.folded(Binary::And)),
        ("Div", "", |it| it.folded(Binary::Div)),
        ("Equal", "", |it| it.folded(Binary::Equal)),
        ("Greater", "", |it| it.folded(Binary::Greater)),
        ("GreaterOrEqual", "", |it| it.folded(Binary::GreaterEqual)),
        ("Less", "", |it| it.folded(Binary::Less)),
        ("LessOrEqual", "", |it| it.folded(Binary::LessEqual)),
        ("Mod", "fmod", modulo),
        ("Mul", "", |it| it.folded(Binary::Mul)),
        ("Or", "", |it| it.folded(Binary::Or)),
        ("Pow", "", |it| it.folded(Binary::Pow)),
        ("PRelu", "", |it| Ok(leaky(it.x()?, it.input(1)?))),
        ("Sub", "", |it| it.folded(Binary::Sub)),
        ("Xor", "", |it| Ok(it.folded(Binary::Equal)?.unary(Unary::Not))),
    ];
    let of_any: &[(_, _, Formula)] = &[
        ("Max", "", |it| it.folded(Binary::Max)),
        ("Min", "", |it| it.folded(Binary::Min)),
        ("Sum", "", |it| it.folded(Binary::Add)),
    ];
    let choose: Formula = |it| Ok(it.x()?.select(it.input(1)?, it.input(2)?));
    let tables = [
        (of_one, 1..=1),
        (activations, 1..=1),
        (of_two, 2..=2),
        (of_any, 1..=usize::MAX),
        (&[("Clip", "min max", clip as Formula)], 1..=3),
        (&[("Where", "", choose)], 3..=3),
    ];
    let operators = tables.iter().flat_map(|(table, inputs)| {
        table.iter().map(|&(name, attributes, formula)| {
            onnx(name, inputs.clone(), attributes, Body::Elementwise(formula))
        })
    });
    operators.collect()
}

fn cast(it: &Operands) -> Result<Expr, Error> {
    Ok(it.x()?.cast(onnx_dtype(it.attributes.int("to")?.ok_or_else(|| missing("to"))?)?))
}

fn clip(it: &Operands) -> Result<Expr, Error> {
    [(1, "min", Binary::Max), (2, "max", Binary::Min)].into_iter().try_fold(
        it.x()?,
        |x, (position, name, op)| {
            Ok(match it.input(position).ok().or(it.attributes.float(name)?.map(Expr::from)) {
                Some(bound) => x.binary(op, bound),
                None => x,
            })
        },
    )
}

fn modulo(it: &Operands) -> Result<Expr, Error> {
    let (remainder, divisor) = (it.folded(Binary::Rem)?, it.input(1)?);
    if it.attributes.flag("fmod", false)? {
        return Ok(remainder);
    }
    let is_right = is_negative(&remainder).binary(Binary::Equal, is_negative(&divisor));
    let is_right = is_right.binary(Binary::Or, remainder.clone().binary(Binary::Equal, 0.0));
    Ok(is_right.select(&remainder, divisor + &remainder))
}

fn is_negative(x: &Expr) -> Expr {
    x.clone().binary(Binary::Less, 0.0)
}

/// An unsigned type cannot hold the number -1.
fn sign(x: Expr) -> Expr {
    let is_signed = x.clone().binary(Binary::Greater, 0.0).binary(Binary::Or, is_negative(&x));
    let size = is_signed.select(1.0, &x);
    is_negative(&x).select(-size.clone(), size)
}

pub(super) fn leaky(x: Expr, slope: Expr) -> Expr {
    is_negative(&x).select(slope * &x, x)
}

pub(super) fn elu(x: Expr, alpha: f64) -> Expr {
    is_negative(&x).select(alpha * (x.clone().unary(Unary::Exp) - 1.0), x)
}

fn celu(it: &Operands) -> Result<Expr, Error> {
    let (x, alpha) = (it.x()?, it.float("alpha", 1.0)?);
    Ok(is_negative(&x).select(alpha * ((x.clone() / alpha).unary(Unary::Exp) - 1.0), x))
}

fn shrink(it: &Operands) -> Result<Expr, Error> {
    let (x, bias, limit) = (it.x()?, it.float("bias", 0.0)?, it.float("lambd", 0.5)?);
    let above = x.clone().binary(Binary::Greater, limit).select(x.clone() - bias, 0.0);
    Ok(x.clone().binary(Binary::Less, -limit).select(x + bias, above))
}

fn gelu(it: &Operands) -> Result<Expr, Error> {
    let x = it.x()?;
    let odd = match it.attributes.choice("approximate", &["none", "tanh"])? {
        "none" => (x.clone() * FRAC_1_SQRT_2).unary(Unary::Erf),
        _ => (FRAC_2_PI.sqrt() * (0.044715 * x.clone().binary(Binary::Pow, 3.0) + &x))
            .unary(Unary::Tanh),
    };
    Ok(0.5 * x * (1.0 + odd))
}

pub(super) fn sigmoid(x: Expr) -> Expr {
    1.0 / (1.0 + (-x).unary(Unary::Exp))
}

pub(super) fn hard_sigmoid(x: Expr, alpha: f64, beta: f64) -> Expr {
    (alpha * x + beta).binary(Binary::Min, 1.0).binary(Binary::Max, 0.0)
}

/// In the form that cannot overflow.
pub(super) fn softplus(x: Expr) -> Expr {
    let tail = (-x.clone().unary(Unary::Abs)).unary(Unary::Exp);
    x.binary(Binary::Max, 0.0) + (1.0 + tail).unary(Unary::Log)
}
