//! What nodes compute, as actions that each make one tensor of another.

use dftops_core::operator::{Fft, Length, Node};
use dftops_core::{Direction, Padding, Scaling};

use super::overlap::{self, Folding};
use super::product::{self, Weights};
use super::short_time;
use crate::facts::{Dft, Factor, Facts, Sym, aligned, axis_in};
use crate::proto::{NodeProto, Type};

#[derive(Clone)]
pub enum Action<'a> {
    /// For each axis, the one that it was, or `None` for a new axis of 1.
    Rearrange(Vec<Option<usize>>),
    /// This axis and the next become one.
    Merge(usize),
    Cast(Type),
    Scale(Factor),
    Crop {
        axis: usize,
        start: Sym,
        end: Sym,
        len: Sym,
    },
    Pad {
        axis: usize,
        before: Sym,
        after: Sym,
        padding: Padding,
    },
    Conjugate,
    /// A last axis of 1 gets a zero for its imaginary part.
    Complexify,
    Dft(Dft, Scaling),
    Stft {
        frame_len: usize,
        hop_len: usize,
        window: Option<&'a str>,
    },
    /// By a value that is broadcast.
    Multiply(&'a str),
    Divide(&'a str),
    Product(Weights<'a>),
    /// The updates of this scatter are added up.
    Scatter(&'a NodeProto),
    Fold(Folding),
}

impl Action<'_> {
    pub fn is_transform(&self) -> bool {
        matches!(self, Self::Dft(..) | Self::Stft { .. })
    }

    /// Whether a user would want to know why a fusion ends before it.
    pub fn is_costly(&self) -> bool {
        self.is_transform() || matches!(self, Self::Scatter(_) | Self::Fold(_))
    }

    /// Whether a fusion may have it before its first transform.
    pub fn may_lead(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Rearrange(_) | Cast(_) | Scale(_) | Crop { .. } | Pad { .. } | Conjugate | Complexify
        )
    }

    fn new_last_axis(rank: usize) -> Self {
        Self::Rearrange((0..rank).map(Some).chain([None]).collect())
    }

    fn without_axis(rank: usize, axis: usize) -> Self {
        Self::Rearrange((0..rank).filter(|&each| each != axis).map(Some).collect())
    }
}

/// How `target` is made of `source`, by one node or a few.
#[derive(Clone)]
pub struct Link<'a> {
    pub source: &'a str,
    pub actions: Vec<Action<'a>>,
    pub target: &'a str,
}

/// Each way to read a node's output as made of one other value.
pub fn links<'a>(facts: &Facts<'a>, node: &'a NodeProto) -> Vec<Link<'a>> {
    let [target] = &node.output[..] else { return Vec::new() };
    let from = |position, actions: Option<Vec<_>>| node.input_at(position).zip(actions);
    let ways = match (node.standard_op(), node.supplied()) {
        (Some("Mul"), _) => [0, 1].map(|at| from(at, product_step(facts, node, at))).into(),
        (Some("Concat"), _) => product::joined_parts(facts, node).into_iter().map(Some).collect(),
        (Some("ScatterND" | "ScatterElements"), _) => {
            vec![from(2, overlap::scatter_axis(facts, node).map(|_| vec![Action::Scatter(node)]))]
        }
        (Some(op), _) => vec![from(0, standard_actions(facts, op, node))],
        (_, Some(Ok(Node::Contrib(contrib)))) => {
            vec![from(0, fft_actions(facts, node, &contrib.into()))]
        }
        (_, Some(Ok(Node::Fft(fft)))) if is_plain_call(&fft) => {
            vec![from(0, fft_actions(facts, node, &fft))]
        }
        (_, Some(Ok(Node::ShortTime(stft)))) => {
            vec![from(0, short_time::stft_actions(facts, node, &stft))]
        }
        (_, Some(Ok(Node::Product(product)))) if !product.conjugates => {
            let by = |at| Some(vec![Action::Product(Weights::Whole(node.input_at(at)?))]);
            vec![from(0, by(1)), from(1, by(0))]
        }
        _ => Vec::new(),
    };
    ways.into_iter().flatten().map(|(source, actions)| Link { source, actions, target }).collect()
}

fn standard_actions<'a>(
    facts: &Facts<'a>,
    op: &str,
    node: &'a NodeProto,
) -> Option<Vec<Action<'a>>> {
    let (from, to) = (facts.dims(node.input_at(0)?)?, facts.dims(&node.output[0])?);
    Some(match op {
        "Reshape" | "Flatten" | "Expand" => {
            let merging = |axis: usize| {
                let from = overlap::narrowed(from, to);
                let merged = [&from[..axis], &[&from[axis] * &from[axis + 1]], &from[axis + 2..]];
                Some(vec![Action::Merge(axis), Action::Rearrange(aligned(&merged.concat(), to)?)])
            };
            match aligned(from, to) {
                Some(sources) => vec![Action::Rearrange(sources)],
                None if op == "Expand" => return None,
                None => (0..from.len().saturating_sub(1)).find_map(merging)?,
            }
        }
        "Cast" | "CastLike" => vec![Action::Cast(facts.element_type(&node.output[0])?)],
        "Neg" => vec![Action::Scale((-1.0).into())],
        "Div" if from == to => {
            let divisor = node.input_at(1)?;
            let scale = |divisor: Factor| Action::Scale(divisor.reciprocal());
            vec![facts.real(divisor).map_or(Action::Divide(divisor), scale)]
        }
        "Slice" => {
            let crops = facts.spans(node)?.into_iter().map(|span| {
                let (axis, start, end, len) = (span.axis, span.start, span.end, span.len);
                (span.step == 1).then_some(Action::Crop { axis, start, end, len })
            });
            crops.collect::<Option<_>>()?
        }
        // Of an axis of 1, whose only index is 0.
        "Gather" if to.len() + 1 == from.len() => {
            let axis = axis_in(node.int("axis").unwrap_or(0), from.len())?;
            vec![from[axis].is(1).then(|| Action::without_axis(from.len(), axis))?]
        }
        "Pad" => pad_actions(facts, node, from)?,
        "DFT" => vec![Action::Dft(facts.dft(node)?, Scaling::Backward)],
        "STFT" if node.int("onesided") != Some(0) => {
            let (frame_len, hop_len) = facts.framing(node)?;
            let [frame_len, hop_len] = [frame_len, hop_len].map(|len| super::fixed(&len));
            let stft =
                Action::Stft { frame_len: frame_len?, hop_len: hop_len?, window: node.input_at(2) };
            (from.len() == 2).then(|| Action::new_last_axis(2)).into_iter().chain([stft]).collect()
        }
        "Col2Im" => vec![Action::Fold(Folding::of(facts, node)?)],
        _ => vec![Action::Rearrange(facts.rearrangement(node)?)],
    })
}

/// A `Mul`, as done to its input at `position`.
fn product_step<'a>(
    facts: &Facts<'a>,
    node: &'a NodeProto,
    position: usize,
) -> Option<Vec<Action<'a>>> {
    let (dims, other) = (facts.dims(node.input_at(position)?)?, node.input_at(1 - position)?);
    if dims != facts.dims(&node.output[0])? {
        return None;
    }
    let is_conjugation = || {
        let (last, rest) = facts.dims(other)?.split_last()?;
        let part =
            |at: i64| facts.real_at(other, &[vec![0.into(); rest.len()], vec![at.into()]].concat());
        let is_pair = last.is(2) && rest.iter().all(|len| len.is(1));
        Some(is_pair && part(0)? == 1.0.into() && part(1)? == (-1.0).into())
    };
    Some(vec![match facts.real(other) {
        Some(factor) => Action::Scale(factor),
        None if is_conjugation() == Some(true) => Action::Conjugate,
        None => Action::Multiply(other),
    }])
}

fn pad_actions<'a>(facts: &Facts<'a>, node: &NodeProto, dims: &[Sym]) -> Option<Vec<Action<'a>>> {
    let padding = match node.text("mode") {
        _ if facts.pads_with_zeros(node) => Padding::Zeros,
        Some("reflect") => Padding::Reflect,
        _ => return None,
    };
    let pads = facts.pads(node)?.into_iter().enumerate();
    let actions = pads.filter(|(_, pads)| !pads.iter().all(|pad| pad.is(0))).map(
        |(axis, [before, after])| {
            let is_last_unit = axis + 1 == dims.len() && dims[axis].is(1);
            if is_last_unit && before.is(0) && after.is(1) && padding == Padding::Zeros {
                return Action::Complexify;
            }
            Action::Pad { axis, before, after, padding }
        },
    );
    Some(actions.collect())
}

/// Whether it is as `dftops.torch` writes a call of `torch.fft`. A node that is fused has a `perm`.
fn is_plain_call(fft: &Fft) -> bool {
    let has_dft = !fft.is_onesided || fft.is_input_real == (fft.direction == Direction::Forward);
    let keeps_all = fft.axes.iter().all(|axis| axis.modes.is_none());
    has_dft
        && keeps_all
        && fft.has_plain_tensors()
        && fft.perm.is_empty()
        && fft.gain.factor() == 1.0
}

fn fft_actions<'a>(facts: &Facts<'a>, node: &NodeProto, fft: &Fft) -> Option<Vec<Action<'a>>> {
    let is_inverse = fft.direction == Direction::Inverse;
    let rank = facts.rank(node.input_at(0)?)?.checked_sub((!fft.is_input_real).into())?;
    let free = node.input_at(1).map_or(Some(Vec::new()), |_| facts.free_lengths(node, 1));
    let mut free = free?.into_iter();
    // In the inverse's order, which ends with the onesided axis.
    let mut actions = Vec::new();
    for (at, listed) in fft.axes.iter().enumerate() {
        let length = match listed.length {
            Length::Default => None,
            Length::Fixed(len) => Some((len as i64).into()),
            Length::Free => Some(free.next()?),
        };
        let axis = axis_in(listed.axis as i64, rank)?;
        let is_onesided = fft.is_onesided && at + 1 == fft.axes.len();
        actions.push(Action::Dft(Dft { axis, length, is_inverse, is_onesided }, fft.scaling));
    }
    if fft.is_input_real {
        actions.push(Action::new_last_axis(rank));
        actions.reverse();
    } else if fft.is_onesided {
        actions.push(Action::without_axis(rank + 1, rank));
    }
    free.next().is_none().then_some(actions)
}
