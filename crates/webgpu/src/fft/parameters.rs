//! The numbers that a pass's shader reads at run time, as `shaders/parameters.wgsl` declares them.
//!
//! Each tensor was checked to lie in a buffer, whose bytes an `i32` can count.

use bytemuck::{Pod, Zeroable};
use dftops_core::view;

use super::pass::{Array, KeptPoints, Pass, PassKind};

/// For [`Axis::own_images`], along an axis that has no say in which bins are real.
const ANY_INDEX: [i32; 2] = [-1; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parameters {
    columns: u32,
    rank: u32,
    len: u32,
    done: u32,
    input: Side,
    operand: Side,
    output: Side,
    load_scale: f32,
    store_scale: f32,
    real_bin_zero: f32,
    framing: Framing,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    start: i32,
    stride: i32,
    len: u32,
    low: u32,
    high: u32,
    roll: u32,
    imaginary: i32,
    imaginary_sign: f32,
    is_along_columns: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Framing {
    hop_len: i32,
    pad_len: i32,
    samples: i32,
    frame_len: i32,
    frame_count: i32,
    window_start: i32,
    window_len: i32,
    reflects: u32,
    divides: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Axis {
    len: u32,
    input: i32,
    operand: i32,
    output: i32,
    point: u32,
    frame: i32,
    own_images: [i32; 2],
}

/// The offsets are those of the input, the operand and the output.
pub fn encode(pass: &Pass, [input_bytes, operand_bytes, output_bytes]: [usize; 3]) -> Vec<u8> {
    let (load, store, along) = (&pass.load, &pass.store, pass.lines.axis);
    let operand = load.operand.as_ref().unwrap_or(&load.array);
    let done = match pass.kind {
        PassKind::Butterflies { done, .. } => done,
        PassKind::Overlap { .. } => 1,
    };
    let axes = axes(pass, operand);
    // `gap` is the distance, in points of the line, between the points of a column.
    let side = |array: &Array, offset_bytes: usize, held: KeptPoints, conjugates, gap: usize| {
        let mut batch = pass.lines.batch().filter(|&(_, len)| len > 1);
        let step = stride(array, along).abs();
        let is_finest =
            batch.all(|(axis, _)| !(1..step).contains(&stride(array, Some(axis)).abs()));
        Side {
            start: (offset_bytes / array.element.dtype().size_bytes()) as i32,
            stride: stride(array, along),
            len: held.len as u32,
            low: held.ends.low as u32,
            high: held.ends.high as u32,
            roll: held.roll as u32,
            imaginary: array.imaginary_offset.unwrap_or(0) as i32,
            imaginary_sign: if conjugates { -1.0 } else { 1.0 },
            is_along_columns: (along.is_some() && gap == 1 && is_finest).into(),
        }
    };
    let parameters = Parameters {
        columns: pass.all_columns() as u32,
        rank: axes.len() as u32,
        len: pass.lines.len() as u32,
        done: done as u32,
        input: side(&load.array, input_bytes, load.held, load.conjugates, pass.columns()),
        operand: side(operand, operand_bytes, load.held, load.conjugates_operand, 1),
        output: side(&store.array, output_bytes, store.held, store.conjugates, done),
        load_scale: load.scale as f32,
        store_scale: store.scale as f32,
        real_bin_zero: store.real_bins.as_ref().map_or(0.0, |bins| bins.zero as f32),
        framing: load
            .framing
            .as_ref()
            .map_or(Framing::zeroed(), |frames| framing(frames, pass.kind)),
    };
    [bytemuck::bytes_of(&parameters), bytemuck::cast_slice(&axes)].concat()
}

/// What the columns are numbered over, with neighbours in the input first.
fn axes(pass: &Pass, operand: &Array) -> Vec<Axis> {
    let (input, output) = (&pass.load.array, &pass.store.array);
    let own_images = |axis| {
        let indices = pass.store.real_bins.as_ref().and_then(|bins| bins.indices.get(&axis));
        indices.map_or(ANY_INDEX, |indices| indices.map(|index| index as i32))
    };
    let batch = pass.lines.batch().filter(|&(_, len)| len > 1).map(|(axis, len)| Axis {
        len: len as u32,
        input: stride(input, Some(axis)),
        operand: stride(operand, Some(axis)),
        output: stride(output, Some(axis)),
        point: 0,
        frame: (Some(axis + 1) == pass.lines.axis).into(),
        own_images: own_images(axis),
    });
    let mut axes = vec![Axis {
        len: pass.columns() as u32,
        point: 1,
        own_images: ANY_INDEX,
        ..Axis::zeroed()
    }];
    axes.extend(batch);
    axes.sort_by_key(|axis| match axis.input {
        _ if axis.point == 1 => stride(input, pass.lines.axis).abs(),
        0 => axis.output.abs(),
        stride => stride.abs(),
    });
    axes
}

/// In real numbers.
fn stride(array: &Array, axis: Option<usize>) -> i32 {
    axis.map_or(0, |axis| (array.strides_elems[axis] * array.element.scalars() as isize) as i32)
}

fn framing(framing: &view::Framing, kind: PassKind) -> Framing {
    Framing {
        // With a longer hop, only the first frame meets the signal.
        hop_len: framing.hop_len.try_into().unwrap_or(i32::MAX),
        pad_len: framing.pad_len as i32,
        samples: framing.samples as i32,
        frame_len: framing.frame_len as i32,
        frame_count: framing.frame_count as i32,
        window_start: framing.window.start as i32,
        window_len: framing.window.len() as i32,
        reflects: framing.reflects.into(),
        divides: (kind == PassKind::Overlap { divides_by_envelope: true }).into(),
    }
}
