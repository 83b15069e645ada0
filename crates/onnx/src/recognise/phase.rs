//! The ways in which exporters write a phase. Each differs from PyTorch's answer at an exact zero.

use std::collections::HashSet;
use std::f64::consts::PI;

use dftops_core::DType;

use super::product::are_parts;
use crate::facts::Facts;
use crate::proto::NodeProto;

/// The exporter rounds pi to the model's type, which may have 16 bits.
const PI_ROUNDING: f64 = 1e-3;
/// How the default exporter's names for the nodes of `torch.angle` start.
const ANGLE_NODE: &str = "node_angle";
/// Of transposes and casts, one after another. The limit also ends the cycles of a damaged graph.
const MAX_MOVES: usize = 4;

/// What a value is meant to be.
#[derive(Clone, Debug)]
pub struct Phase {
    pub output: String,
    /// Of the formula's inputs.
    pub dtype: DType,
    pub output_dtype: DType,
    pub formula: Formula,
    /// The formula's result is transposed by it, unless it is empty.
    pub perm: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Formula {
    /// `atan2(y, x)`. It is exported with a test of `y > 0`, which gives a negative real number -pi.
    Angle { y: String, x: String },
    /// `atan2(+0, x)`, the angle of a real tensor.
    RealAngle { x: String },
    /// `y / x` of a complex value's parts, on its way to an `Atan`. It is 0 for a value of 0.
    Slope { y: String, x: String },
}

impl Formula {
    /// `x` comes last.
    pub fn inputs(&self) -> Vec<&str> {
        match self {
            Self::Angle { y, x } | Self::Slope { y, x } => vec![y, x],
            Self::RealAngle { x } => vec![x],
        }
    }
}

/// Each phase has such a node.
pub fn hints_at_phase(node: &NodeProto) -> bool {
    node.standard_op() == Some("Atan") || node.name().starts_with(ANGLE_NODE)
}

/// In the graph's order. A bare slope counts only in a model with a transform: it is NaN in PyTorch
/// too, but the rounding errors of a less exact transform hid that from the model's author.
pub fn phases<'a>(facts: &'a Facts<'a>, has_transform: bool) -> Vec<Phase> {
    let (mut found, mut inner) = (Vec::new(), HashSet::new());
    // Backwards, so that the longest form is met first.
    for node in facts.graph.node.iter().rev() {
        let [output] = &node.output[..] else { continue };
        let value = Seen { facts, name: output, perm: Vec::new() };
        let phase = match node.standard_op() {
            _ if inner.contains(&output[..]) => None,
            Some("Where") => {
                let angle = without_nan_guard(&value).unwrap_or(value.clone());
                let whole = quadrants(&angle, &value).map(|(phase, arctangent)| {
                    inner.extend([angle.source().name, arctangent]);
                    phase
                });
                whole.or_else(|| real_angle(&value).filter(|_| node.name().starts_with(ANGLE_NODE)))
            }
            Some("Atan") if has_transform => bare_slope(&value),
            _ => None,
        };
        found.extend(phase);
    }
    found.sort_by_key(|phase| facts.producer(&phase.output).map(|(position, _)| position));
    found.dedup_by(|a, b| a.output == b.output);
    found
}

/// The value `v` of `Where(IsNaN(v), 0, v)`, with which the default exporter ends.
fn without_nan_guard<'a>(guarded: &Seen<'a>) -> Option<Seen<'a>> {
    let [test, zero, value] = guarded.inputs_of("Where")?;
    let [tested] = test.inputs_of("IsNaN")?;
    (tested.is(&value) && zero.is_near(0.0)).then_some(value)
}

/// `Where(x < 0, Where(y > 0, a + pi, a - pi), a)` with `a = Atan(y / x)`. Gives the name of `a` too.
fn quadrants<'a>(angle: &Seen<'a>, output: &Seen) -> Option<(Phase, &'a str)> {
    let [is_left, left, arctangent] = angle.inputs_of("Where")?;
    let [is_upper, upper, lower] = left.inputs_of("Where")?;
    let [slope] = arctangent.inputs_of("Atan")?;
    let [y, x] = slope.inputs_of("Div")?;
    let is = |value: &Seen, op, first: &Seen, second| {
        value.inputs_of(op).is_some_and(|[a, b]| a.is(first) && b.is_near(second))
    };
    let is_angle = is(&is_left, "Less", &x, 0.0)
        && is(&is_upper, "Greater", &y, 0.0)
        && is(&upper, "Add", &arctangent, PI)
        && is(&lower, "Sub", &arctangent, PI);
    let [_, pi] = upper.inputs_of("Add").filter(|_| is_angle)?;
    let formula = Formula::Angle { y: y.name.into(), x: x.name.into() };
    let dtype = x.dtype().or(pi.dtype())?;
    let (output, output_dtype) = (output.name.into(), output.dtype().unwrap_or(dtype));
    Some((Phase { output, dtype, output_dtype, formula, perm: x.perm }, arctangent.source().name))
}

fn bare_slope(arctangent: &Seen) -> Option<Phase> {
    let [slope] = arctangent.inputs_of("Atan")?;
    let [y, x] = slope.inputs_of("Div")?;
    let [im, re] = [&y, &x].map(Seen::source);
    let dtype = x.dtype().filter(|_| im.perm == re.perm && are_parts(x.facts, re.name, im.name))?;
    let formula = Formula::Slope { y: y.name.into(), x: x.name.into() };
    Some(Phase {
        output: slope.source().name.into(),
        dtype,
        output_dtype: dtype,
        formula,
        perm: Vec::new(),
    })
}

/// `Where(x < 0, pi, 0)`. Only the node's name tells it from the same written by hand.
fn real_angle(angle: &Seen) -> Option<Phase> {
    let [is_negative, pi, zero] = angle.inputs_of("Where")?;
    let [x, bound] = is_negative.inputs_of("Less")?;
    let is_angle = pi.is_near(PI) && zero.is_near(0.0) && bound.is_near(0.0);
    let (dtype, output_dtype) = bound.dtype().zip(pi.dtype()).filter(|_| is_angle)?;
    let formula = Formula::RealAngle { x: x.name.into() };
    Some(Phase { output: angle.name.into(), dtype, output_dtype, formula, perm: x.perm })
}

/// A value, with the transposition that it undergoes on its way to the phase. ONNX Runtime's optimiser
/// moves a `Transpose` from before the exporter's nodes to anywhere among them, and adds casts.
#[derive(Clone)]
struct Seen<'a> {
    facts: &'a Facts<'a>,
    name: &'a str,
    /// Empty for none.
    perm: Vec<usize>,
}

impl Seen<'_> {
    /// The same, before any transposes, or casts between floats, that make it.
    fn source(&self) -> Self {
        let before = |seen: &Self| {
            let (op, node) = seen.facts.made_by(seen.name)?;
            let input = Self { name: node.input_at(0)?, ..seen.clone() };
            if op != "Transpose" {
                return (op == "Cast" && seen.dtype().and(input.dtype()).is_some())
                    .then_some(input);
            }
            let own: Vec<_> = seen.facts.rearrangement(node)?.into_iter().flatten().collect();
            let both: Option<Vec<_>> =
                seen.perm.iter().map(|&axis| own.get(axis).copied()).collect();
            let perm = if seen.perm.is_empty() { own } else { both? };
            let perm = if perm.is_sorted() { Vec::new() } else { perm };
            Some(Self { perm, ..input })
        };
        let all = std::iter::successors(Some(self.clone()), before).take(MAX_MOVES + 1);
        all.last().unwrap_or(self.clone())
    }

    fn is(&self, other: &Seen) -> bool {
        let (a, b) = (self.source(), other.source());
        (a.name, a.perm) == (b.name, b.perm)
    }

    /// If that elementwise operator makes it.
    fn inputs_of<const N: usize>(&self, op: &str) -> Option<[Self; N]> {
        let Self { facts, name, perm } = self.source();
        let (_, node) = facts.made_by(name).filter(|&(maker, _)| maker == op)?;
        let names = <&[String; N]>::try_from(&node.input[..]).ok()?;
        Some(names.each_ref().map(|name| Self { facts, name, perm: perm.clone() }))
    }

    fn is_near(&self, wanted: f64) -> bool {
        let value = self.facts.real(self.name).and_then(|value| value.known());
        value.is_some_and(|value| (value - wanted).abs() <= PI_ROUNDING * wanted)
    }

    fn dtype(&self) -> Option<DType> {
        self.facts.element_type(self.name)?.float()
    }
}
