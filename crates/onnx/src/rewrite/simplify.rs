//! Restates a `DFT` or `STFT` that no node of ours can take as it is, in terms of a `DFT` that one can.

use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::Attribute;

use super::writer::{Len, Wire, Writer};
use crate::facts::Sym;
use crate::proto::NodeProto;

/// `None` for other nodes, and for one that is simple already.
pub fn simplified(writer: &Writer, node: &NodeProto) -> Option<Wire> {
    match node.standard_op()? {
        "DFT" => dft(writer, node),
        "STFT" => stft(writer, node),
        _ => None,
    }
}

/// `length` is a name, or empty.
fn write_dft(
    writer: &Writer,
    input: Wire,
    axis: i64,
    length: &str,
    flags: [(&str, i64); 2],
) -> Wire {
    let (mut inputs, mut attributes) = (vec![input, writer.value(length)], flags.to_vec());
    if writer.facts.context.opset >= 20 {
        inputs.push(writer.int(axis));
    } else {
        attributes.push(("axis", axis));
    }
    let attributes: Vec<_> =
        attributes.into_iter().map(|(name, value)| (name, Attribute::Int(value))).collect();
    writer.op_with("DFT", &inputs, &attributes)
}

/// Where the axis, the rank or the number of parts is known only at run time, the input is seen as
/// `[before, axis, after, parts]`.
fn dft(writer: &Writer, node: &NodeProto) -> Option<Wire> {
    let (facts, name) = (writer.facts, node.input_at(0)?);
    let flags = ["inverse", "onesided"].map(|flag| (flag, node.int(flag).unwrap_or(0)));
    let length = node.input_at(1).unwrap_or_default();
    let own_parts = facts.dims(name).and_then(<[Sym]>::last).and_then(Sym::size);
    let parts = own_parts.or((flags[1].1 != 0).then_some(if flags[0].1 == 0 { 1 } else { 2 }));
    let is_length_plain = length.is_empty() || facts.rank(length).is_some();
    let with_parts = |input, rank: usize| match parts {
        Some(_) => input,
        None => {
            let padded = writer.pad(input, (rank - 1, rank), [0, 1].map(Len::Known), "constant");
            writer.gather(padded, writer.ints(&[0, 1]), rank - 1)
        }
    };
    if let (Some(axis), Some(rank @ 1..), true) =
        (facts.dft_axis(node), facts.rank(name), is_length_plain)
    {
        return parts
            .is_none()
            .then(|| write_dft(writer, with_parts(writer.value(name), rank), axis, length, flags));
    }

    let shape = writer.op("Shape", &[writer.value(name)]);
    let axis = match facts.dft_axis(node) {
        Some(axis) => writer.ints(&[axis]),
        None => writer.op("Reshape", &[writer.value(node.input_at(2)?), writer.ints(&[1])]),
    };
    let axis = writer.op("Mod", &[axis, writer.op("Shape", &[shape])]);
    let (one, last) = (writer.ints(&[1]), writer.ints(&[-1]));
    let before = writer.op("Slice", &[shape, writer.ints(&[0]), axis]);
    let after = writer.op("Slice", &[shape, writer.op("Add", &[axis, one]), last]);
    let count = |lens| writer.op("ReduceProd", &[writer.concat(&[one, lens], 0)]);
    let given_parts =
        parts.map_or_else(|| writer.gather(shape, last, 0), |parts| writer.ints(&[parts as i64]));
    let lens = [count(before), writer.gather(shape, axis, 0), count(after), given_parts];
    let length = match length {
        "" => String::new(),
        _ => writer.name(writer.scalar(writer.element(length, 0))),
    };
    let result = write_dft(
        writer,
        with_parts(writer.reshape_to(writer.value(name), &lens), 4),
        1,
        &length,
        flags,
    );
    let [len, parts] = [1, 3].map(|axis| writer.vector(&[writer.dim(result, axis)]));
    Some(writer.reshape_to(result, &[before, len, after, parts]))
}

/// A twosided one, or one whose frames are set at run time: its frames are gathered and transformed.
fn stft(writer: &Writer, node: &NodeProto) -> Option<Wire> {
    let (name, hop_len) = (node.input_at(0)?, node.input_at(1)?);
    let known = |position| writer.facts.int(node.input_at(position)?)?.known();
    if [1, 3].into_iter().filter_map(known).any(|len| len < 1) {
        return None;
    }
    let signal = match writer.facts.rank(name) {
        Some(3) => writer.value(name),
        Some(2) => writer.over_axes("Unsqueeze", writer.value(name), &[2]),
        _ => writer.op("Reshape", &[writer.value(name), writer.ints(&[0, 0, -1])]),
    };
    let (samples, window) =
        (writer.dim(signal, 1), node.input_at(2).map(|name| writer.value(name)));
    let frame_len = match (node.input_at(3), window) {
        (Some(length), _) => writer.element(length, 0),
        (_, Some(window)) => writer.dim(window, 0),
        _ => samples,
    };
    let mut frames = frames(writer, signal, (1, samples), frame_len, writer.element(hop_len, 0));
    if let Some(window) = window {
        frames =
            writer.op("Mul", &[frames, writer.op("Reshape", &[window, writer.ints(&[-1, 1])])]);
    }
    Some(write_dft(
        writer,
        frames,
        2,
        "",
        [("inverse", 0), ("onesided", node.int("onesided").unwrap_or(1))],
    ))
}

/// Turns an axis of so many samples into two: the frames, and the samples of each.
pub fn frames(
    writer: &Writer,
    signal: Wire,
    (axis, samples): (usize, Len),
    frame_len: Len,
    hop_len: Len,
) -> Wire {
    let hops = writer.apply(Op::FloorDiv, writer.apply(Op::Sub, samples, frame_len), hop_len);
    let starts = writer.op(
        "Mul",
        &[writer.range(writer.apply_constant(Op::Add, hops, 1)), writer.scalar(hop_len)],
    );
    let places =
        writer.op("Add", &[writer.over_axes("Unsqueeze", starts, &[1]), writer.range(frame_len)]);
    writer.gather(signal, places, axis)
}
