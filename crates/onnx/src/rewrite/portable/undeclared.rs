//! Serves a node whose input has no known type or rank, as after an operator that has no rule here.

use dftops_core::operator::{Fft, Filter, Form, Node};
use dftops_core::{DType, Direction};

use crate::facts::{Facts, MAX_RANK};
use crate::proto::{NodeProto, Type};
use crate::rewrite::writer::{Len, Wire, Writer};

/// The first opset that has `CastLike`.
const CAST_LIKE_OPSET: i64 = 15;

/// The type in which a node's numbers are held.
#[derive(Clone, Copy)]
pub enum Storage {
    Known(DType),
    /// That of this value, and no wider than the type given.
    Like(Wire, DType),
}

impl Storage {
    pub fn of(writer: &Writer, node: &NodeProto, tensor_inputs: usize) -> Option<Self> {
        let facts = writer.facts;
        let mut numbers = node.input.iter().take(tensor_inputs).chain(&node.output);
        if let Some(element) = numbers.find_map(|name| facts.element_type(name)) {
            return element.float().map(Self::Known);
        }
        let floats = facts.float_types();
        if facts.context.opset >= CAST_LIKE_OPSET {
            let widest = if floats.contains(&DType::F64) { DType::F64 } else { DType::F32 };
            return Some(Self::Like(writer.value(node.input_at(0)?), widest));
        }
        if let [only] = floats[..] { Some(Self::Known(only)) } else { None }
    }

    pub fn arithmetic(self) -> DType {
        let (Self::Known(dtype) | Self::Like(_, dtype)) = self;
        if dtype == DType::F64 { dtype } else { DType::F32 }
    }

    pub fn read(self, writer: &Writer, input: Wire) -> Wire {
        match self {
            Self::Known(dtype) if dtype == self.arithmetic() => input,
            _ => writer.cast(input, self.arithmetic().into()),
        }
    }

    pub fn write(self, writer: &Writer, result: Wire) -> Wire {
        match self {
            Self::Known(dtype) if dtype == self.arithmetic() => result,
            Self::Known(dtype) => writer.cast(result, Type::from(dtype)),
            Self::Like(input, _) => writer.op("CastLike", &[result, input]),
        }
    }
}

/// The rank of the first input, by the node's `perm` or the declared rank of its result.
pub fn implied_rank(facts: &Facts, node: &NodeProto, supplied: &Node) -> Option<usize> {
    let (perm, [before, after]) = match supplied {
        Node::Fft(fft) => (&fft.perm[..], extra_axes(fft)),
        Node::Contrib(contrib) => (&[][..], extra_axes(&(*contrib).into())),
        Node::Filter(filter) => (&filter.perm[..], filter_axes(filter)),
        Node::ShortTime(node) => {
            let extra = if node.direction == Direction::Forward {
                [0, 1 + usize::from(node.form.has_parts_axis())]
            } else {
                [2, 0]
            };
            (node.perm.get(1..).unwrap_or_default(), extra)
        }
        Node::Product(_) => return None,
    };
    let declared = || facts.rank(node.output.first()?)?.checked_sub(after);
    Some(if perm.is_empty() { declared()? } else { perm.len() } + before)
}

/// The axes of parts of the input and of the result.
fn extra_axes(fft: &Fft) -> [usize; 2] {
    let is_complex = fft.is_input_real || !fft.is_onesided;
    [!fft.is_input_real, is_complex && fft.output_form.has_parts_axis()].map(usize::from)
}

fn filter_axes(filter: &Filter) -> [usize; 2] {
    [!filter.is_input_real, !filter.is_onesided && filter.output_form.has_parts_axis()]
        .map(usize::from)
}

/// An input of any rank, with the axes that its node does not name merged into one.
pub struct Merged {
    pub input: Wire,
    pub rank: usize,
    /// Where the merged axis is, and the lengths that it stands for.
    axis: usize,
    lens: Wire,
}

impl Merged {
    /// `None` if the node counts some axes from the start and some from the end. The axis of planes
    /// counts from the start of a shape that this would change.
    pub fn new(writer: &Writer, node: &NodeProto, supplied: &Node) -> Option<Self> {
        if supplied.forms().iter().any(|form| matches!(form, Form::Planes(_))) {
            return None;
        }
        let of_fft =
            |fft: &Fft| (fft.axes.iter().map(|axis| axis.axis).collect(), extra_axes(fft)[0]);
        let (axes, parts): (Vec<isize>, _) = match supplied {
            Node::Fft(fft) => of_fft(fft),
            Node::Contrib(contrib) => of_fft(&(*contrib).into()),
            Node::Filter(filter) => {
                let weights = writer.facts.rank(node.input_at(1)?)? as isize - 1;
                (
                    filter.axes.iter().map(|axis| axis.0).chain([-weights.max(1)]).collect(),
                    filter_axes(filter)[0],
                )
            }
            Node::ShortTime(node) if node.direction == Direction::Forward => (vec![-1], 0),
            Node::ShortTime(_) => (vec![-2], 1),
            Node::Product(_) => return None,
        };
        let (least, most) = (*axes.iter().min()?, *axes.iter().max()?);
        (least.unsigned_abs().max(most.unsigned_abs()) < MAX_RANK).then_some(())?;
        let (head, tail) = match (least < 0, most < 0) {
            (false, _) => (most as usize + 1, parts),
            (true, true) => (0, least.unsigned_abs() + parts),
            (true, false) => return None,
        };
        let input = writer.value(node.input_at(0)?);
        let shape = writer.op("Shape", &[input]);
        let tail_start = if tail == 0 { i32::MAX.into() } else { -(tail as i64) };
        let [before, lens, after] = split(writer, shape, [head as i64, tail_start]);
        let count = writer.op("ReduceProd", &[writer.concat(&[writer.ints(&[1]), lens], 0)]);
        let input = writer.reshape_to(input, &[before, count, after]);
        Some(Self { input, rank: head + 1 + tail, axis: head, lens })
    }

    pub fn restored(&self, writer: &Writer, result: Wire) -> Wire {
        let (shape, axis) = (writer.op("Shape", &[result]), self.axis as i64);
        let [before, _, after] = split(writer, shape, [axis, axis + 1]);
        writer.reshape_to(result, &[before, self.lens, after])
    }
}

fn split(writer: &Writer, vector: Wire, [first, second]: [i64; 2]) -> [Wire; 3] {
    [[0, first], [first, second], [second, i32::MAX.into()]].map(|span| {
        writer.slices(vector, &[(0, span.map(|bound| Len::Free(writer.ints(&[bound]))))])
    })
}
