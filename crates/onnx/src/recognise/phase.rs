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

/// What a value is meant to be.
#[derive(Clone, Debug)]
pub struct Phase {
    pub output: String,
    pub dtype: DType,
    pub formula: Formula,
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
pub fn phases(facts: &Facts, has_transform: bool) -> Vec<Phase> {
    let (mut found, mut inner) = (Vec::new(), HashSet::new());
    // Backwards, so that the longest form is met first.
    for node in facts.graph.node.iter().rev() {
        let [output] = &node.output[..] else { continue };
        let phase = match (node.standard_op(), &node.input[..]) {
            _ if inner.contains(&output[..]) => None,
            (Some("Where"), _) => {
                let angle = without_nan_guard(facts, node).unwrap_or(output);
                let whole = quadrants(facts, angle, output).map(|(phase, arctangent)| {
                    inner.extend([angle, arctangent]);
                    phase
                });
                whole.or_else(|| real_angle(facts, node))
            }
            (Some("Atan"), [slope]) if has_transform && inner.insert(slope) => {
                bare_slope(facts, slope)
            }
            _ => None,
        };
        found.extend(phase);
    }
    found.sort_by_key(|phase| facts.producer(&phase.output).map(|(position, _)| position));
    found
}

/// The value `v` of `Where(IsNaN(v), 0, v)`, with which the default exporter ends.
fn without_nan_guard<'a>(facts: &Facts<'a>, node: &'a NodeProto) -> Option<&'a str> {
    let [test, zero, value] = &node.input[..] else { return None };
    (inputs_of(facts, test, "IsNaN")? == [value] && is_near(facts, zero, 0.0)).then_some(value)
}

/// `Where(x < 0, Where(y > 0, a + pi, a - pi), a)` with `a = Atan(y / x)`. Gives the name of `a` too.
fn quadrants<'a>(facts: &Facts<'a>, name: &str, output: &str) -> Option<(Phase, &'a str)> {
    let [is_left, left, arctangent] = inputs_of(facts, name, "Where")?;
    let [is_upper, upper, lower] = inputs_of(facts, left, "Where")?;
    let [slope] = inputs_of(facts, arctangent, "Atan")?;
    let [y, x] = inputs_of(facts, slope, "Div")?;
    let is = |name, op, first: &str, second| {
        inputs_of(facts, name, op).is_some_and(|[a, b]| a == first && is_near(facts, b, second))
    };
    let is_angle = is(is_left, "Less", x, 0.0)
        && is(is_upper, "Greater", y, 0.0)
        && is(upper, "Add", arctangent, PI)
        && is(lower, "Sub", arctangent, PI);
    let [_, pi] = inputs_of(facts, upper, "Add").filter(|_| is_angle)?;
    let formula = Formula::Angle { y: y.into(), x: x.into() };
    Some((Phase { output: output.into(), dtype: dtype_of(facts, pi)?, formula }, arctangent))
}

fn bare_slope(facts: &Facts, name: &str) -> Option<Phase> {
    let [y, x] = inputs_of(facts, name, "Div").filter(|[y, x]| are_parts(facts, x, y))?;
    let formula = Formula::Slope { y: y.into(), x: x.into() };
    Some(Phase { output: name.into(), dtype: dtype_of(facts, x)?, formula })
}

/// `Where(x < 0, pi, 0)`. Only the node's name tells it from the same written by hand.
fn real_angle(facts: &Facts, node: &NodeProto) -> Option<Phase> {
    let [is_negative, pi, zero] = &node.input[..] else { return None };
    let [x, bound] = inputs_of(facts, is_negative, "Less")?;
    let is_angle = node.name().starts_with(ANGLE_NODE)
        && is_near(facts, pi, PI)
        && [zero, bound].into_iter().all(|each| is_near(facts, each, 0.0));
    let dtype = dtype_of(facts, bound).filter(|&it| is_angle && dtype_of(facts, pi) == Some(it))?;
    Some(Phase { output: node.output.concat(), dtype, formula: Formula::RealAngle { x: x.into() } })
}

fn dtype_of(facts: &Facts, name: &str) -> Option<DType> {
    facts.element_type(name)?.float()
}

fn inputs_of<'a, const N: usize>(facts: &Facts<'a>, name: &str, op: &str) -> Option<[&'a str; N]> {
    let (_, node) = facts.made_by(name).filter(|&(maker, _)| maker == op)?;
    Some(<&[String; N]>::try_from(&node.input[..]).ok()?.each_ref().map(String::as_str))
}

fn is_near(facts: &Facts, name: &str, wanted: f64) -> bool {
    let value = facts.real(name).and_then(|value| value.known());
    value.is_some_and(|value| (value - wanted).abs() <= PI_ROUNDING * wanted)
}
