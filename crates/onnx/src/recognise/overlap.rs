//! The two ways in which exporters write an overlap-add: `Col2Im`, and `ScatterND` into zeros.

use crate::facts::{Facts, Sym, for_all};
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

    /// Of a `ScatterND` into zeros, whose updates are `count` frames end to end along their first axis.
    pub(super) fn scattered(
        facts: &Facts,
        node: &NodeProto,
        count: Sym,
        len: usize,
    ) -> Option<Self> {
        let (frames, zeros) = (Self::placed(facts, node, 0, count, len)?, node.input_at(0)?);
        (*facts.dims(zeros)?.first()? == frames.total() && facts.is_zero(zeros)).then_some(frames)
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

/// Where, along its first axis, a `ScatterND` puts a row of its updates.
pub(super) fn target(facts: &Facts, scatter: &NodeProto, row: Sym) -> Option<Sym> {
    let indices = scatter.input_at(1)?;
    matches!(facts.dims(indices)?, [_, width] if width.is(1)).then_some(())?;
    facts.int_at(indices, &[row, 0.into()])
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
