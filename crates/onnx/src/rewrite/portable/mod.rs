//! Writes our nodes out in standard operators, for hosts that take no plugin.

mod convolution;
mod dft;
mod fft;
mod narrow;
mod overlap;
mod planes;
mod roots;
mod scale;
mod settle;
mod short_time;
mod undeclared;

use dftops_core::operator::{self, Fft, Form, Node};
use dftops_core::{DType, Direction};
use fft::Signal;
pub use overlap::overlap_add_of;
use planes::Planes;
pub use settle::settle_lengths;
use undeclared::{Merged, Storage, implied_rank};

use super::writer::{Len, Wire, Writer};
use super::{Error, MIN_OPSET, Report};
use crate::proto::{self, NodeProto};

/// Of one of our nodes.
pub fn lowered(
    writer: &Writer,
    position: usize,
    node: &NodeProto,
    report: &mut Report,
) -> Result<Wire, Error> {
    let facts = writer.facts;
    if facts.context.opset < MIN_OPSET {
        return Err(Error::OldOpset(facts.context.opset));
    }
    let refused = |reason: proto::Error| Error::Node { node: node.label(position), reason };
    let undeclared = || Error::Undeclared(node.output.concat());
    let supplied = node.supplied().transpose().map_err(refused)?;
    let supplied = supplied.ok_or_else(undeclared)?;
    let count = supplied.operator().tensor_inputs();
    let names = (0..count).map(|at| node.input_at(at).ok_or_else(undeclared));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let storage = Storage::of(writer, node, count).ok_or_else(undeclared)?;

    let mut inputs: Vec<_> = names.iter().map(|name| writer.value(name)).collect();
    let read_dims = |input, rank| (0..rank).map(|axis| writer.dim(input, axis)).collect();
    let implied = || Some(read_dims(inputs[0], implied_rank(facts, node, &supplied)?));
    let (dims, merged) = match (writer.dims(names[0]).or_else(implied), &supplied) {
        (Some(dims), _) => (dims, None),
        // A product needs no rank.
        (None, Node::Product(_)) => (vec![Len::Known(2)], None),
        (None, _) => {
            let merged = Merged::new(writer, node, &supplied).ok_or_else(undeclared)?;
            inputs[0] = merged.input;
            (read_dims(merged.input, merged.rank), Some(merged))
        }
    };
    let second = names.get(1).and_then(|name| writer.dims(name));
    let lengths = free_lengths(writer, node, count, supplied.free_lengths());
    let shapes = [&dims[..], second.as_ref().unwrap_or(&dims)];
    let output = supplied.output_dims(writer, &shapes[..count], &lengths);
    let output = output.map_err(|reason| refused(reason.into()))?;

    let inputs = inputs.into_iter().map(|input| storage.read(writer, input)).collect();
    let dtype = storage.arithmetic();
    let lowering = Lowering { writer, dtype, inputs, dims, second, lengths, output };
    let result = lowering.write(&supplied).map_err(|reason| refused(reason.into()))?;
    report.written_out += 1;
    Ok(storage.write(writer, merged.map_or(result, |merged| merged.restored(writer, result))))
}

/// Those that equal an earlier length are that one, so that the two share their tables.
fn free_lengths(writer: &Writer, node: &NodeProto, position: usize, count: usize) -> Vec<Len> {
    let Some(name) = node.input_at(position) else { return Vec::new() };
    let all = writer.facts.free_lengths(node, position).unwrap_or_default();
    let length = |at| {
        let read = || match node.has_lengths_in_shape() {
            true => writer.dim(writer.value(name), at + 1),
            false => writer.element(name, at),
        };
        all.get(at).map_or_else(read, |len| writer.length(len, read))
    };
    (0..count).map(length).collect()
}

/// A node whose shapes have been checked, with its inputs in the type of the arithmetic.
struct Lowering<'a> {
    writer: &'a Writer<'a>,
    dtype: DType,
    inputs: Vec<Wire>,
    /// Of the first input, and of the second if its rank is known.
    dims: Vec<Len>,
    second: Option<Vec<Len>>,
    lengths: Vec<Len>,
    output: Vec<Len>,
}

impl<'a> Lowering<'a> {
    fn write(&self, node: &Node) -> Result<Wire, operator::Error> {
        let writer = self.writer;
        let (mut signal, perm, form): (_, &[usize], _) = match node {
            Node::Contrib(contrib) => (self.fft(&(*contrib).into())?, &[], Form::Pairs),
            Node::Fft(fft) => (self.fft(fft)?, &fft.perm, fft.output_form),
            Node::Filter(filter) => {
                let mut signal =
                    self.signal((!filter.is_input_real).then_some(filter.input_form), &[]);
                signal.filter(filter, Planes::split(writer, self.inputs[1]), &self.lengths)?;
                (signal, &filter.perm, filter.output_form)
            }
            Node::ShortTime(node) => {
                let is_inverse = node.direction == Direction::Inverse;
                let (read, written): (&[_], &[_]) =
                    if is_inverse { (&node.perm, &[]) } else { (&[], &node.perm) };
                let window_len = match self.second.as_deref() {
                    Some(&[len]) => len,
                    Some(_) => {
                        return Err(operator::Error::Standard("the window must be a vector"));
                    }
                    None => writer.dim(self.inputs[1], 0),
                };
                let mut signal = self.signal(is_inverse.then_some(node.form), read);
                signal.short_time(
                    node,
                    (self.inputs[1], window_len),
                    self.output.last().copied().filter(|_| is_inverse),
                )?;
                (signal, written, node.form)
            }
            Node::Product(product) => {
                let [left, right] = [0, 1].map(|at| Planes::split(writer, self.inputs[at]));
                let right = if product.conjugates { right.conjugate(writer) } else { right };
                return Ok(left.times(writer, "Mul", right).join(writer, Form::Pairs));
            }
        };
        Ok(signal.output(perm, form))
    }

    fn fft(&self, fft: &Fft) -> Result<Signal<'a>, operator::Error> {
        let mut signal = self.signal((!fft.is_input_real).then_some(fft.input_form), &[]);
        signal.transform(fft, &fft.signal_lens(self.writer, &self.dims, &self.lengths)?)?;
        Ok(signal)
    }

    /// The first input, whose axis `k` is the node's axis `perm[k]`. A real one has no `form`.
    fn signal(&self, form: Option<Form>, perm: &[usize]) -> Signal<'a> {
        let (writer, wire, mut held) = (self.writer, self.inputs[0], self.dims.clone());
        // The shape rule has checked that there is such an axis.
        match form {
            Some(Form::Planes(axis)) => drop(held.remove(axis)),
            Some(_) => drop(held.pop()),
            None => {}
        }
        let rank = held.len();
        let planes = form.map_or(Planes::real(wire), |form| Planes::split_from(writer, wire, form));
        let order: Vec<_> = if perm.is_empty() { (0..rank).collect() } else { perm.into() };
        let mut dims = held.clone();
        order.iter().zip(held).for_each(|(&axis, len)| dims[axis] = len);
        Signal { writer, dtype: self.dtype, planes, order, dims }
    }
}
