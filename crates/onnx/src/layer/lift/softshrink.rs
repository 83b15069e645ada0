//! Finds `softshrink`, however comparisons and `Where` spell it.
//!
//! The nodes are followed on each stretch between `-threshold`, 0 and `threshold`, and at those three
//! points. On each, every number must be a straight line, and every comparison must have one answer.

use super::super::Operation;
use super::Lifter;
use super::shaped::Shaped;
use crate::facts::Facts;
use crate::proto::{NodeProto, Type};

const PARTS: &str = "Abs Add And Cast CastLike Clip Greater GreaterOrEqual Identity IsNaN Less LessOrEqual Mul Neg \
    Not Or Relu Sign Sub Where";
/// How many nodes may lie between the input and the result.
const MAX_DEPTH: usize = 6;

pub fn may_be_part(node: &NodeProto) -> bool {
    node.standard_op().is_some_and(|op| PARTS.split(' ').any(|each| each == op))
}

/// `slope * x + offset`. A truth is the line 0 or 1.
#[derive(Clone, Copy, PartialEq)]
struct Line {
    slope: f64,
    offset: f64,
}

impl Line {
    fn level(offset: f64) -> Self {
        Self { slope: 0.0, offset }
    }

    fn times(self, factor: f64) -> Self {
        Self { slope: self.slope * factor, offset: self.offset * factor }
    }

    fn plus(self, other: Self) -> Self {
        Self { slope: self.slope + other.slope, offset: self.offset + other.offset }
    }
}

/// The input lies strictly between two ends, or is both if they are equal.
struct Stretch<'a> {
    facts: &'a Facts<'a>,
    input: &'a str,
    ends: [f64; 2],
}

impl Stretch<'_> {
    fn x(&self) -> Line {
        if self.ends[0] == self.ends[1] {
            Line::level(self.ends[0])
        } else {
            Line { slope: 1.0, offset: 0.0 }
        }
    }

    /// -1, 0 or 1, if it is the same all along.
    fn sign(&self, line: Line) -> Option<f64> {
        let at =
            |x: f64| if line.slope == 0.0 { line.offset } else { line.slope * x + line.offset };
        let [low, high] =
            self.ends.map(|x| f64::from(i8::from(at(x) > 0.0) - i8::from(at(x) < 0.0)));
        (low * high >= 0.0).then_some((low + high).clamp(-1.0, 1.0))
    }

    fn line(&self, name: &str, depth: usize) -> Option<Line> {
        if name == self.input {
            return Some(self.x());
        }
        if let Some(number) = scalar(self.facts, name) {
            return Some(Line::level(number));
        }
        let (op, node) = self.facts.made_by(name).filter(|_| depth < MAX_DEPTH)?;
        let input = |position| self.line(node.input_at(position)?, depth + 1);
        let level =
            |position| input(position).filter(|line| line.slope == 0.0).map(|line| line.offset);
        let order = |a: Line, b: Line| self.sign(a.plus(b.times(-1.0)));
        let truth = |holds: bool| Line::level(holds.into());
        Some(match op {
            "Identity" => input(0)?,
            "Cast" | "CastLike" if self.facts.element_type(node.input_at(0)?)? == Type::BOOL => {
                input(0)?
            }
            "Add" => input(0)?.plus(input(1)?),
            "Sub" => input(0)?.plus(input(1)?.times(-1.0)),
            "Neg" => input(0)?.times(-1.0),
            "Mul" => level(0).map_or_else(
                || Some(input(0)?.times(level(1)?)),
                |factor| Some(input(1)?.times(factor)),
            )?,
            "Sign" => Line::level(self.sign(input(0)?)?),
            "Abs" => input(0)?.times(self.sign(input(0)?)?),
            "Relu" => input(0)?.times(self.sign(input(0)?)?.max(0.0)),
            "Clip" if order(input(0)?, input(1)?)? < 0.0 && level(1)? <= level(2)? => input(1)?,
            "Clip" if level(1)? <= level(2)? => {
                input(if order(input(0)?, input(2)?)? > 0.0 { 2 } else { 0 })?
            }
            "Greater" => truth(order(input(0)?, input(1)?)? > 0.0),
            "GreaterOrEqual" => truth(order(input(0)?, input(1)?)? >= 0.0),
            "Less" => truth(order(input(0)?, input(1)?)? < 0.0),
            "LessOrEqual" => truth(order(input(0)?, input(1)?)? <= 0.0),
            "IsNaN" => input(0).map(|_| truth(false))?,
            "Not" => truth(level(0)? == 0.0),
            "And" => truth(level(0)? * level(1)? != 0.0),
            "Or" => truth(level(0)? + level(1)? != 0.0),
            "Where" => input(if level(0)? == 0.0 { 2 } else { 1 })?,
            _ => return None,
        })
    }
}

fn scalar(facts: &Facts, name: &str) -> Option<f64> {
    facts.real(name)?.known().filter(|number| number.is_finite())
}

/// The value and the threshold that `output` is the `softshrink` of.
fn arguments<'a>(facts: &Facts<'a>, output: &'a str) -> Option<(&'a str, f64)> {
    let (mut found, mut latest) = (Vec::new(), vec![output]);
    for _ in 0..MAX_DEPTH {
        let makers = latest
            .iter()
            .filter_map(|name| facts.producer(name))
            .filter(|made| may_be_part(made.1));
        latest = makers
            .flat_map(|made| &made.1.input)
            .map(String::as_str)
            .filter(|name| !found.contains(name))
            .collect();
        latest.sort_unstable();
        latest.dedup();
        found.extend(&latest);
    }
    let thresholds: Vec<_> = found
        .iter()
        .filter_map(|name| scalar(facts, name))
        .filter(|&number| number > 0.0)
        .collect();
    let inputs = found.iter().filter(|name| facts.dims(name) == facts.dims(output));
    inputs.flat_map(|&input| thresholds.iter().map(move |&threshold| (input, threshold))).find(
        |&(input, threshold)| {
            let marks = [
                f64::NEG_INFINITY,
                -threshold,
                -threshold,
                0.0,
                0.0,
                threshold,
                threshold,
                f64::INFINITY,
            ];
            marks.windows(2).all(|ends| {
                let stretch = Stretch { facts, input, ends: [ends[0], ends[1]] };
                let expected = match ends {
                    [f64::NEG_INFINITY, _] => stretch.x().plus(Line::level(threshold)),
                    [_, f64::INFINITY] => stretch.x().plus(Line::level(-threshold)),
                    _ => Line::level(0.0),
                };
                stretch.line(output, 0) == Some(expected)
            })
        },
    )
}

impl<'a> Lifter<'a> {
    pub(super) fn softshrink(&mut self, node: &'a NodeProto) -> Option<Shaped> {
        matches!(node.op_type(), "Add" | "Mul" | "Sub" | "Where").then_some(())?;
        let (input, threshold) = arguments(self.facts(), node.output.first()?)?;
        self.values.get(input).filter(|value| !value.is_signal)?;
        let operands =
            vec![self.value(input).ok()?, Shaped::of(self.layer.number(threshold, &[]).into())];
        self.pointwise(operands, |_| Operation::SoftShrink).ok()
    }
}
