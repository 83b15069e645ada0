//! Writes a transform so that it reads its input as that lies, and writes its result as that is wished.

use dftops_core::Direction;
use dftops_core::operator::{Form, Node, Shift};

use super::placing::{Fill, Held, Layout, apart};
use super::write::Scribe;
use crate::facts::Sym;
use crate::layer::{Operand, Term, Transform, View, shift_to};
use crate::proto::NodeProto;

/// The axis of the parts, if that is not the last, and the other axes. One of length 1 that the term
/// lacks has a number beyond the term's.
fn without_parts(mut order: Vec<usize>, parts: Option<usize>) -> (Form, Vec<usize>) {
    let place = order.iter().position(|&axis| Some(axis) == parts);
    order.retain(|&axis| Some(axis) != parts);
    (place.filter(|&place| place < order.len()).map_or(Form::Pairs, Form::Planes), order)
}

fn places(axes: &[usize], among: &[usize]) -> Option<Vec<usize>> {
    axes.iter().map(|axis| among.iter().position(|each| each == axis)).collect()
}

/// Takes each roll of the input along a transformed axis into the node. `written` is the input
/// as its own term will be written, which may have taken a roll already.
fn take_shifts(term: &mut Transform, written: &View) -> Option<()> {
    let Node::Fft(mut fft) = term.node.clone() else { return Some(()) };
    let room = term.room(&fft)?;
    for (own, room) in fft.axes.iter_mut().zip(room) {
        let Some(viewed) =
            term.input.source_of(own.axis as usize).filter(|&viewed| term.input.covers(viewed))
        else {
            continue;
        };
        let index = &mut term.input.mapping.index[viewed];
        if (room - &index.period).is_never_negative() && written.index[viewed].start == index.start
        {
            own.shifts[0] =
                shift_to(std::mem::replace(&mut index.start, Shift::NONE), &index.period);
        }
    }
    term.node = Node::Fft(fft);
    Some(())
}

impl Scribe<'_, '_> {
    pub fn transform(&mut self, mut term: Transform, dims: &[Sym], wish: &Layout) -> Option<Held> {
        let written = self.narrowed.view(&term.input);
        take_shifts(&mut term, &written)?;
        let spare = term.input.rank().max(dims.len());
        let grouped = |order: &[usize], dims: &[Sym]| -> Layout {
            order
                .iter()
                .map(|&axis| Vec::from_iter((axis < spare && !dims[axis].is(1)).then_some(axis)))
                .collect()
        };
        let input_order = self.input_order(&term, spare)?;
        let mut inputs = vec![self.placed(
            &term.input,
            &grouped(&input_order, &term.input.dims),
            Fill::Whole,
        )?];
        let (input_form, read) =
            without_parts(input_order, term.is_input_complex().then(|| term.input.rank() - 1));

        // The axes of length 1 go where such axes are wished, and any others first.
        let parts = term.output_form().filter(|form| form.has_parts_axis()).map(|_| dims.len() - 1);
        let wished = wish.concat();
        let unwished = (0..dims.len()).filter(|axis| !wished.contains(axis));
        let mut units = read.iter().copied().filter(|&axis| axis >= spare).chain(unwished);
        let mut order: Vec<_> = wish
            .iter()
            .flat_map(
                |group| if group.is_empty() { Vec::from_iter(units.next()) } else { group.clone() },
            )
            .collect();
        order.splice(..0, units);
        if parts.is_some() && wished.last() == parts.as_ref() {
            order.retain(|&axis| Some(axis) != parts);
            order.extend(parts);
        }

        let axes = term.axes();
        if matches!(&term.node, Node::ShortTime(node) if node.direction == Direction::Inverse) {
            // Its result is not transposed, so the samples come last.
            order.retain(|&axis| axis != axes[0]);
            order.push(axes[0]);
        }
        let (planes, written) = without_parts(order.clone(), parts);
        let output_form =
            if parts.is_some() { planes } else { term.output_form().unwrap_or_default() };
        match &mut term.node {
            Node::Fft(fft) => {
                fft.axes
                    .iter_mut()
                    .zip(places(&axes, &read)?)
                    .for_each(|(own, place)| own.axis = place as isize);
                (fft.perm, fft.input_form, fft.output_form) =
                    (places(&written, &read)?, input_form, output_form);
            }
            Node::Filter(filter) => {
                filter
                    .axes
                    .iter_mut()
                    .zip(places(&axes, &read)?)
                    .for_each(|(own, place)| own.0 = place as isize);
                (filter.perm, filter.input_form, filter.output_form) =
                    (places(&written, &read)?, input_form, output_form);
            }
            Node::ShortTime(node) if node.direction == Direction::Forward => {
                (node.perm, node.form) =
                    (places(&written, &[&read[..], &[axes[0] + 1]].concat())?, output_form);
            }
            Node::ShortTime(node) => {
                (node.perm, node.form) =
                    (places(&read, &[&written[..], &[axes[1]]].concat())?, input_form);
            }
            Node::Contrib(_) | Node::Product(_) => return None,
        }
        match &term.operand {
            Some(Operand::Window(name)) => inputs.push(self.writer.value(name)),
            Some(Operand::Weights(weights)) => {
                let mut layout = grouped(&read, &weights.dims);
                layout.push(vec![weights.rank() - 1]);
                inputs.push(self.placed(weights, &layout, Fill::Parts)?);
            }
            None => {}
        }

        inputs.extend(term.lengths.as_ref().map(|(_, name)| self.writer.value(name)));
        let mut node = NodeProto {
            name: Some(term.name)
                .filter(|name| !name.is_empty() && self.names.insert(name.clone())),
            ..self.writer.supplied(&term.node, &inputs)
        };
        node.attribute
            .extend_from_slice(self.layer.attributes(term.lengths.and(term.length_attributes)));
        Some(Held { wire: self.writer.add(node), layout: grouped(&order, dims) })
    }

    /// The input's axes as they lie. Those of length 1 that the term lacks are numbered from `spare`.
    fn input_order(&mut self, term: &Transform, spare: usize) -> Option<Vec<usize>> {
        let (input, rank) = (&term.input, term.input.rank());
        let mut wish = apart((0..rank).filter(|&axis| !input.dims[axis].is(1)));
        // Two planes are joined faster than they are interleaved.
        let parts = input.source_of(rank - 1).filter(|_| term.is_input_complex());
        if let (Term::Joined(all), Some(parts)) = (self.layer.term(input.term), parts)
            && all.is_cut_along(parts)
        {
            wish.rotate_right(1);
        }
        let mut units = (0..rank).filter(|&axis| input.dims[axis].is(1)).chain(spare..);
        let held = self.laid(input, &wish)?.layout.into_iter();
        let mut order: Vec<_> = held
            .flat_map(|group| if group.is_empty() { Vec::from_iter(units.next()) } else { group })
            .collect();
        let missing: Vec<_> = (0..rank).filter(|axis| !order.contains(axis)).collect();
        order.splice(..0, missing);
        if matches!(term.node, Node::ShortTime(_)) && !term.is_input_complex() {
            order.retain(|&axis| axis != rank - 1);
            order.push(rank - 1);
        }
        Some(order)
    }
}
