//! The arguments of standard operators, whichever way an opset passes them.

use dftops_core::operator::standard;

use super::{Facts, Sym};
use crate::proto::NodeProto;

/// What a `Slice` takes of one axis.
pub struct Span {
    pub axis: usize,
    pub start: Sym,
    /// As it was given, where it does not count from the end.
    pub end: Sym,
    pub step: i64,
    pub len: Sym,
}

pub type Dft = standard::Dft<usize, Sym>;

/// The length of a transform whose input has `given` entries along its axis.
pub fn dft_samples(dft: &Dft, given: &Sym) -> Sym {
    let default = || if dft.reads_half() { given.even_samples() } else { given.clone() };
    dft.length.clone().unwrap_or_else(default)
}

pub fn axis_in(axis: i64, rank: usize) -> Option<usize> {
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(index).ok().filter(|&index| index < rank)
}

/// For each axis of `to`, the axis of `from` that it is, if the two differ only by axes of 1.
pub fn aligned(from: &[Sym], to: &[Sym]) -> Option<Vec<Option<usize>>> {
    let mut left = from.iter().enumerate().peekable();
    let sources = to.iter().map(|len| {
        while !len.is(1) && left.next_if(|(_, next)| next.is(1)).is_some() {}
        let source = left.next_if(|&(_, next)| next == len).map(|(axis, _)| axis);
        (source.is_some() || len.is(1)).then_some(source)
    });
    let sources = sources.collect::<Option<_>>()?;
    left.all(|(_, len)| len.is(1)).then_some(sources)
}

impl Facts<'_> {
    /// An attribute in older opsets, and an input in newer ones. The inner `None` is one left out.
    fn list(&self, node: &NodeProto, name: &str, position: usize) -> Option<Option<Vec<Sym>>> {
        match (node.ints(name), node.input_at(position)) {
            (Some(values), _) => Some(Some(values.iter().map(|&value| value.into()).collect())),
            (_, Some(input)) => self.ints(input).map(Some),
            _ => Some(None),
        }
    }

    pub fn axes(
        &self,
        node: &NodeProto,
        position: usize,
        rank: usize,
    ) -> Option<Option<Vec<usize>>> {
        let Some(axes) = self.list(node, "axes", position)? else { return Some(None) };
        axes.iter().map(|axis| axis_in(axis.known()?, rank)).collect::<Option<_>>().map(Some)
    }

    /// For a node that only moves axes, or adds or drops those of 1: where each of its own comes from.
    pub fn rearrangement(&self, node: &NodeProto) -> Option<Vec<Option<usize>>> {
        let dims = self.input_dims(node, 0)?;
        let all = 0..dims.len();
        match node.standard_op()? {
            "Identity" => Some(all.map(Some).collect()),
            "Transpose" => {
                let Some(perm) = node.ints("perm") else {
                    return Some(all.rev().map(Some).collect());
                };
                let is_whole = perm.len() == dims.len();
                (is_whole && all.clone().all(|axis| perm.contains(&(axis as i64))))
                    .then(|| perm.iter().map(|&axis| Some(axis as usize)).collect())
            }
            "Squeeze" => {
                let units = || {
                    let is_told =
                        |len: &Sym| len.known().is_some() || (len - 2).is_never_negative();
                    dims.iter()
                        .all(is_told)
                        .then(|| all.clone().filter(|&axis| dims[axis].is(1)).collect())
                };
                let dropped = self.axes(node, 1, dims.len())?.or_else(units)?;
                Some(all.filter(|axis| !dropped.contains(axis)).map(Some).collect())
            }
            "Unsqueeze" => {
                let rank = dims.len() + self.list(node, "axes", 1)??.len();
                let (added, mut old) = (self.axes(node, 1, rank)??, all);
                let source =
                    |axis| if added.contains(&axis) { Some(None) } else { old.next().map(Some) };
                (0..rank).map(source).collect()
            }
            _ => None,
        }
    }

    /// Of a `Slice`. A span whose start cannot be told has an unknown one.
    pub fn spans(&self, node: &NodeProto) -> Option<Vec<Span>> {
        let dims = self.input_dims(node, 0)?;
        let (starts, ends) = (self.list(node, "starts", 1)??, self.list(node, "ends", 2)??);
        let axes = self.axes(node, 3, dims.len())?.unwrap_or_else(|| (0..starts.len()).collect());
        let steps = self.list(node, "steps", 4)?.unwrap_or_else(|| vec![1.into(); axes.len()]);
        let spans = axes.iter().enumerate().map(|(k, &axis)| {
            let step = steps.get(k)?.known().filter(|&step| step != 0 && step != i64::MIN)?;
            let span = Span::new(axis, dims.get(axis)?, starts.get(k)?, ends.get(k)?, step);
            let unknown = Sym::unknown;
            Some(span.unwrap_or_else(|| Span {
                axis,
                start: unknown(),
                end: unknown(),
                step,
                len: Sym::length(),
            }))
        });
        spans.collect()
    }

    /// What a `Pad` adds before and after each axis.
    pub fn pads(&self, node: &NodeProto) -> Option<Vec<[Sym; 2]>> {
        let rank = self.input_dims(node, 0)?.len();
        let axes = self.axes(node, 3, rank)?.unwrap_or_else(|| (0..rank).collect());
        let listed = self.list(node, "pads", 1)?.filter(|pads| pads.len() == 2 * axes.len())?;
        let mut pads = vec![<[Sym; 2]>::default(); rank];
        for (k, &axis) in axes.iter().enumerate() {
            pads[axis] = [listed[k].clone(), listed[axes.len() + k].clone()];
        }
        Some(pads)
    }

    pub fn pads_with_zeros(&self, pad: &NodeProto) -> bool {
        matches!(pad.text("mode"), None | Some("constant"))
            && pad.input_at(2).is_none_or(|value| self.is_zero(value))
            && pad.find("value").is_none_or(|value| value.f() == 0.0)
    }

    /// A `DFT`'s axis as it is given, unless that is known only at run time.
    pub fn dft_axis(&self, node: &NodeProto) -> Option<i64> {
        let default = standard::Dft::default_axis(self.context.opset);
        match node.input_at(2) {
            Some(axis) => self.int(axis)?.known(),
            None => Some(node.int("axis").unwrap_or(default)),
        }
    }

    pub fn dft(&self, node: &NodeProto) -> Option<Dft> {
        let rank = self.input_dims(node, 0)?.len();
        Some(Dft {
            axis: axis_in(self.dft_axis(node)?, rank).filter(|&axis| axis + 1 < rank)?,
            length: node.input_at(1).map_or(Some(None), |length| self.int(length).map(Some))?,
            is_inverse: node.int("inverse").unwrap_or(0) != 0,
            is_onesided: node.int("onesided").unwrap_or(0) != 0,
        })
    }

    /// The frame length and the hop of an `STFT`.
    pub fn framing(&self, node: &NodeProto) -> Option<(Sym, Sym)> {
        let frame_len = match (node.input_at(3), node.input_at(2)) {
            (Some(length), _) => self.int(length)?,
            (_, Some(window)) => self.dims(window)?.first()?.clone(),
            _ => self.input_dims(node, 0)?.get(1)?.clone(),
        };
        Some((frame_len, self.int(node.input_at(1)?)?))
    }
}

impl Span {
    fn new(axis: usize, dim: &Sym, start: &Sym, end: &Sym, step: i64) -> Option<Self> {
        // Exporters write "to the end" as the largest integer of 32 or 64 bits.
        let from_start = |bound: &Sym| match bound.known() {
            Some(bound) if bound >= i32::MAX.into() => Some(dim.clone()),
            Some(bound) if bound <= -i64::from(i32::MAX) => Some((-1).into()),
            Some(..0) => Some(dim + bound),
            _ => bound.is_never_negative().then(|| bound.clone()),
        };
        let (start, end) = (from_start(start)?, from_start(end)?);
        let (start, distance) = if step > 0 {
            let start = start.greater(&0.into());
            (start.clone(), end.lesser(dim) - &start)
        } else {
            let start = start.greater(&0.into()).lesser(&(dim - 1));
            (start.clone(), start - &end.greater(&(-1).into()))
        };
        let len = (distance + (step.abs() - 1)).over(step.abs());
        let len = len.known().map_or(len, |len| len.max(0).into());
        Some(Self { axis, start, end, step, len })
    }
}
