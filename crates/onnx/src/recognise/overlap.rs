//! The ways in which exporters write an overlap-add: `Col2Im`, and a scatter that adds into zeros.

use crate::facts::{Facts, Sym, axis_in, for_all};
use crate::proto::NodeProto;

/// A longer frame is left to a plain transform.
pub const MAX_FRAME_LEN: usize = 1 << 20;

/// Frames that are added up, each a hop after the one before.
#[derive(Clone, PartialEq)]
pub struct Frames {
    pub count: Sym,
    pub len: usize,
    pub hop_len: usize,
}

impl Frames {
    /// The samples that they span.
    pub fn total(&self) -> Sym {
        (&self.count - 1) * self.hop_len as i64 + self.len as i64
    }

    /// Of a scatter into zeros, whose updates are frames of `len` samples end to end along its axis.
    ///
    /// It has an index for each update, or it cannot run. So its indices count the frames, even if
    /// the model computes them from the length of another tensor.
    pub(super) fn scattered(facts: &Facts, node: &NodeProto, len: usize) -> Option<Self> {
        let (axis, zeros) = (scatter_axis(facts, node)?, node.input_at(0)?);
        let rows = facts.dims(node.input_at(1)?)?.get(axis)?;
        let count = Some(rows.over(len as i64)).filter(|count| count * len as i64 == *rows)?;
        let frames = Self::placed(facts, node, 0, count, len)?;
        (*facts.dims(zeros)?.get(axis)? == frames.total() && facts.is_zero(zeros)).then_some(frames)
    }

    /// Of any `ScatterND` that adds up frames, with the place of the first.
    pub fn of_scatter(facts: &Facts, node: &NodeProto) -> Option<(Self, usize)> {
        let rows = facts.dims(node.input_at(1)?).filter(|_| node.is_adding_scatter())?.first()?;
        let start = target(facts, node, 0.into())?.size()?;
        let follows_on = |&row: &usize| {
            target(facts, node, (row as i64).into()).and_then(|at| at.size()) == Some(start + row)
        };
        let len = (1..MAX_FRAME_LEN).take_while(follows_on).count() + 1;
        let count = Some(rows.over(len as i64)).filter(|count| count * len as i64 == *rows)?;
        Some((Self::placed(facts, node, start as i64, count, len)?, start))
    }

    fn placed(facts: &Facts, node: &NodeProto, start: i64, count: Sym, len: usize) -> Option<Self> {
        let frame_len = Sym::from(len as i64);
        let hop = if count.is(1) {
            frame_len.clone()
        } else {
            target(facts, node, frame_len.clone())? - start
        };
        let is_in_place = |index: &[Sym]| {
            let row = &index[0] * &frame_len + &index[1];
            target(facts, node, row) == Some(&index[0] * &hop + &index[1] + start)
        };
        let frames = Self { count: count.clone(), len, hop_len: super::fixed(&hop)? };
        for_all(&[count, frame_len.clone()], is_in_place).then_some(frames)
    }
}

/// The axis along which a `ScatterND` or a `ScatterElements` adds its updates. `None` for other nodes.
pub(super) fn scatter_axis(facts: &Facts, node: &NodeProto) -> Option<usize> {
    (node.text("reduction") == Some("add")).then_some(())?;
    match node.standard_op()? {
        "ScatterND" => Some(0),
        "ScatterElements" => {
            let [data, indices] = [0, 1].map(|position| facts.dims(node.input_at(position)?));
            let (data, indices) = data.zip(indices).filter(|dims| dims.0.len() == dims.1.len())?;
            let axis = axis_in(node.int("axis").unwrap_or(0), data.len())?;
            // Its updates may cover only a part of the other axes.
            (0..data.len()).all(|each| each == axis || data[each] == indices[each]).then_some(axis)
        }
        _ => None,
    }
}

/// Where, along its axis, a scatter puts a row of its updates. If that varies along the other axes,
/// the answer holds an unknown number.
pub(super) fn target(facts: &Facts, scatter: &NodeProto, row: Sym) -> Option<Sym> {
    let indices = scatter.input_at(1)?;
    let dims = facts.dims(indices)?;
    let is_listed = matches!(dims, [_, width] if width.is(1));
    (is_listed || scatter.op_type() == "ScatterElements").then_some(())?;
    let mut index: Vec<_> = dims.iter().map(Sym::index).collect();
    index[scatter_axis(facts, scatter)?] = row;
    facts.int_at(indices, &index)
}

/// The dims of a `Reshape`'s input, with each length that is a broadcast of several replaced by the one
/// of them that the result's dims `to` are made of.
///
/// None of them grows so. If they then count as many elements as `to`, none has shrunk either.
pub(super) fn narrowed(from: &[Sym], to: &[Sym]) -> Vec<Sym> {
    let is_used = |&len: &&Sym| to.contains(len) || from.iter().any(|by| to.contains(&(len * by)));
    let narrow =
        |len| std::iter::once(len).chain(Sym::broadcast_of(len)).find(is_used).unwrap_or(len);
    from.iter().map(narrow).cloned().collect()
}

/// A `Col2Im` of `[batch, frame_len, frames]` into one channel of an image that is one line.
#[derive(Clone)]
pub struct Folding {
    pub frames: Frames,
    /// Of its output, from `[batch, samples]`. The others are 1.
    pub axes: Vec<Option<usize>>,
}

impl Folding {
    pub fn of(facts: &Facts, node: &NodeProto) -> Option<Self> {
        let [_, frame_len, count] = facts.dims(node.input_at(0)?)? else { return None };
        let (image, block) = (facts.ints(node.input_at(1)?)?, facts.ints(node.input_at(2)?)?);
        let along = image.iter().position(|len| !len.is(1))?;
        let is_line = |lens: &[Sym]| (0..lens.len()).all(|axis| axis == along || lens[axis].is(1));
        let is_all =
            |name, value| node.ints(name).unwrap_or_default().iter().all(|&each| each == value);
        let hop = node.ints("strides").map_or(Some(&1), |strides| strides.get(along))?;
        let frames = Frames {
            count: count.clone(),
            len: super::fixed(block.get(along).filter(|&len| len == frame_len)?)?,
            hop_len: super::fixed(&(*hop).into())?,
        };
        let is_plain =
            is_line(&image) && is_line(&block) && is_all("pads", 0) && is_all("dilations", 1);
        let axes = [Some(0), None]
            .into_iter()
            .chain((0..image.len()).map(|at| (at == along).then_some(1)));
        (is_plain && image[along] == frames.total()).then(|| Self { frames, axes: axes.collect() })
    }
}
