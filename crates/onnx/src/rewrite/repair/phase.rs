//! Writes a phase so that it is PyTorch's at exact zeros too, and for each sign of zero.

use std::f64::consts::PI;

use crate::recognise::{self, Formula, Phase};
use crate::rewrite::Report;
use crate::rewrite::pass::Edits;
use crate::rewrite::writer::{Wire, Writer};

pub fn mend_phases(writer: &Writer, has_transform: bool, report: &mut Report) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    for Phase { output, dtype, output_dtype, formula, perm } in
        recognise::phases(facts, has_transform)
    {
        let Some((position, _)) = facts.producer(&output) else { continue };
        let [zero, one, pi] = [0.0, 1.0, PI].map(|value| move || writer.real(dtype, value));
        let (op, value) = (|op, input| writer.op(op, &[input]), |name| writer.value(name));
        let result = match &formula {
            Formula::Angle { y, x } => atan2(writer, value(y), value(x), [zero(), pi()]),
            Formula::RealAngle { x } => {
                let is_left = writer.op("Less", &[never_zero(writer, value(x)), zero()]);
                let angle = writer.op("Where", &[is_left, pi(), zero()]);
                writer.op("Where", &[op("IsNaN", value(x)), value(x), angle])
            }
            Formula::Slope { y, x } => {
                let size = writer.op("Add", &[op("Abs", value(x)), op("Abs", value(y))]);
                let is_zero = writer.op("Equal", &[size, zero()]);
                writer.op("Div", &[value(y), writer.op("Where", &[is_zero, one(), value(x)])])
            }
        };
        let result =
            if dtype == output_dtype { result } else { writer.cast(result, output_dtype.into()) };
        edits.nodes.insert(position, writer.finish(writer.transpose(result, &perm), &output));
        report.repaired.push(format!("the phase {output:?}, which was wrong at an exact zero"));
    }
    edits
}

/// `v + 1 / v` has the sign of `v`, so a comparison can tell -0 from +0.
fn never_zero(writer: &Writer, value: Wire) -> Wire {
    writer.op("Add", &[value, writer.op("Reciprocal", &[value])])
}

/// The angle is found above the real axis, and gets its sign last: ONNX Runtime's `Where` turns -0 into +0.
fn atan2(writer: &Writer, y: Wire, x: Wire, [zero, pi]: [Wire; 2]) -> Wire {
    let [signed_y, signed_x] = [y, x].map(|part| never_zero(writer, part));
    let sizes = [y, x].map(|part| writer.op("Abs", &[part]));
    // Equal sizes may both be zero or infinite, whose quotient is NaN.
    let of_equals = writer.op("Sign", &[sizes[0]]);
    let slope = [writer.op("Equal", &sizes), of_equals, writer.op("Div", &sizes)];
    let acute = writer.op("Atan", &[writer.op("Where", &slope)]);
    let is_left = writer.op("Less", &[signed_x, zero]);
    let upper = writer.op("Where", &[is_left, writer.op("Sub", &[pi, acute]), acute]);
    writer.op("Mul", &[upper, writer.op("Sign", &[signed_y])])
}
