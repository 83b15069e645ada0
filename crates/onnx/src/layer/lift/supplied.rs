//! Our own operators. Their `perm`, shifts and planes become views, for the writer to choose anew.

use dftops_core::Direction;
use dftops_core::operator::{
    Form, LENGTHS_IN_SHAPE_ATTRIBUTE, Length, Node, SHAPE_INPUTS_ATTRIBUTE, Shift,
};
use dftops_core::shape::axis_index;

use super::super::{Operand, Operation, Transform};
use super::Lifter;
use super::shaped::{Factors, Shaped, first_factor};
use crate::facts::{Sym, product};
use crate::proto::NodeProto;

/// What a node says of how its host holds one tensor.
#[derive(Default)]
struct Held {
    perm: Vec<usize>,
    parts_axis: Option<usize>,
    shifts: Vec<(usize, Shift)>,
}

impl Held {
    fn take(perm: &mut Vec<usize>, form: &mut Form) -> Self {
        let parts_axis = if let Form::Planes(axis) = *form { Some(axis) } else { None };
        *form = if parts_axis.is_some() { Form::Pairs } else { *form };
        Self { perm: std::mem::take(perm), parts_axis, shifts: Vec::new() }
    }

    /// The host's axis `k` is axis `order[k]` of the `rank` that the transform has, with its parts.
    fn order(&self, rank: usize) -> Vec<usize> {
        let mut order: Vec<_> = self.perm.iter().copied().chain(self.perm.len()..rank).collect();
        if let Some(axis) = self.parts_axis {
            order[axis..].rotate_right(1);
        }
        order
    }
}

/// Leaves the node plain, with axes that count from 0 among `rank`.
fn take_holdings(node: &mut Node, rank: usize) -> Option<[Held; 2]> {
    let index = |axis: isize, is_real: bool| axis_index(axis, rank - usize::from(!is_real)).ok();
    Some(match node {
        Node::Fft(fft) => {
            let mut both = [
                Held::take(&mut Vec::new(), &mut fft.input_form),
                Held::take(&mut fft.perm, &mut fft.output_form),
            ];
            for own in &mut fft.axes {
                let axis = index(own.axis, fft.is_input_real)?;
                both.iter_mut()
                    .zip(own.shifts)
                    .for_each(|(held, shift)| held.shifts.push((axis, shift)));
                (own.axis, own.shifts) = (axis as isize, [Shift::NONE; 2]);
            }
            both
        }
        Node::Filter(filter) => {
            for (axis, _) in &mut filter.axes {
                *axis = index(*axis, filter.is_input_real)? as isize;
            }
            [
                Held::take(&mut Vec::new(), &mut filter.input_form),
                Held::take(&mut filter.perm, &mut filter.output_form),
            ]
        }
        Node::ShortTime(node) => {
            let mut both = [Held::default(), Held::take(&mut node.perm, &mut node.form)];
            if node.direction == Direction::Inverse {
                both.reverse();
            }
            both
        }
        Node::Contrib(_) | Node::Product(_) => return None,
    })
}

/// Free lengths that are all the input's own need no input.
fn drop_implied_lengths(term: &mut Transform) {
    let Node::Fft(fft) = &term.node else { return };
    let mut implied = fft.clone();
    implied
        .axes
        .iter_mut()
        .filter(|axis| axis.length == Length::Free)
        .for_each(|axis| axis.length = Length::Default);
    let other = Transform { lengths: None, ..term.clone() };
    if other.signal_lens(&implied).is_some_and(|lens| Some(lens) == term.signal_lens(fft)) {
        *term = Transform { node: Node::Fft(implied), ..other };
    }
}

impl<'a> Lifter<'a> {
    /// The result, and whether it is a real signal.
    pub(super) fn supplied(
        &mut self,
        proto: &'a NodeProto,
        node: Node,
        follows_spectrum: bool,
    ) -> Option<(Shaped, bool)> {
        let (facts, count) = (self.facts(), node.operator().tensor_inputs());
        let mut node = match node {
            Node::Product(product) if follows_spectrum => {
                let operands = vec![self.operand(proto, 0).ok()?, self.operand(proto, 1).ok()?];
                operands
                    .iter()
                    .all(|value| value.factors().pop() == Some(vec![2.into()]))
                    .then_some(())?;
                let operation = |rank| Operation::Product {
                    parts_axis: rank - 1,
                    conjugates: product.conjugates,
                };
                return Some((self.pointwise(operands, operation).ok()?, false));
            }
            Node::Contrib(contrib) => Node::Fft(contrib.into()),
            node => node,
        };
        let lengths = match proto.input_at(count) {
            Some(name) => Some((facts.free_lengths(proto, count)?, name.to_owned())),
            None => None,
        };
        let mut value = self.input(proto, 0).ok()?;
        // The node's own rule checks its attributes against the input's shape.
        let stand_in = self.layer.number(0.0, &value.dims());
        let of_lengths = [LENGTHS_IN_SHAPE_ATTRIBUTE, SHAPE_INPUTS_ATTRIBUTE];
        let of_lengths = proto.attribute.iter().filter(|each| of_lengths.contains(&each.name()));
        let length_attributes =
            self.layer.keep_attributes(&of_lengths.cloned().collect::<Vec<_>>());
        let mut term = Transform {
            node: node.clone(),
            input: stand_in,
            operand: None,
            lengths,
            length_attributes,
            name: proto.name().into(),
        };
        term.output_dims()?;

        let [before, after] = take_holdings(&mut node, value.rank())?;
        let order = before.order(value.rank());
        value = value.rearranged(&Vec::from_iter(
            (0..order.len()).map(|dim| order.iter().position(|&each| each == dim)),
        ));
        value =
            before.shifts.iter().fold(value, |value, &(dim, shift)| self.roll(&value, dim, shift));
        (term.node, term.input) = (node, self.layer.number(0.0, &value.dims()));
        let parts = term.is_input_complex().then(|| value.rank() - 1);
        parts.is_none_or(|dim| value.dims()[dim].is(2)).then_some(())?;
        let (frame, made) =
            (value.factors_with_whole(term.axes().into_iter().chain(parts)), term.output_dims()?);
        let is_batch: Vec<_> = (0..made.len()).map(|dim| term.is_batch(dim)).collect();
        let like_input = |dims: &[Sym]| -> Factors {
            let factors = |(dim, len): (usize, &Sym)| match is_batch.get(dim) {
                Some(true) => frame[dim].clone(),
                _ => vec![len.clone()],
            };
            dims.iter().enumerate().map(factors).collect()
        };
        term.operand = match &term.node {
            Node::Filter(filter) => {
                let spectrum = Transform { node: Node::Fft(filter.forward()), ..term.clone() }
                    .output_dims()?;
                Some(self.weights(proto, &like_input(&spectrum))?)
            }
            Node::ShortTime(_) => Some(Operand::Window(proto.input_at(1)?.into())),
            _ => None,
        };

        term.renumber_axes(|axis| first_factor(&frame, axis));
        let input = self.layer.factored(&value, &frame);
        term.input = self.layer.number(0.0, &input.dims);
        drop_implied_lengths(&mut term);
        let is_signal = term.output_form().is_none();
        let mut result =
            Shaped::like(&self.layer.transform_of(&input, term)?.into(), &like_input(&made));
        result = after
            .shifts
            .iter()
            .fold(result, |result, &(dim, shift)| self.roll(&result, dim, shift));
        Some((
            result.rearranged(&Vec::from_iter(after.order(made.len()).into_iter().map(Some))),
            is_signal,
        ))
    }

    fn weights(&mut self, filter: &'a NodeProto, spectrum: &Factors) -> Option<Operand> {
        let weights = self.input(filter, 1).ok()?;
        let (dims, skipped) = (weights.dims(), spectrum.len().checked_sub(weights.rank())?);
        let fits = dims
            .iter()
            .zip(&spectrum[skipped..])
            .all(|(len, factors)| len.is(1) || *len == product(factors));
        (fits && dims.last()?.is(2)).then_some(())?;
        let spread =
            self.layer.spread(&weights, &Vec::from_iter(skipped..spectrum.len()), spectrum);
        Some(Operand::Weights(self.layer.joined(&spread)))
    }
}
