//! Writes terms as nodes. Each term is written once, in the order of axes that its first reader wishes.

use std::collections::{BTreeMap, HashMap, HashSet};

use dftops_core::operator::{Node, Product};

use super::placing::{Fill, Held, Layout, apart};
use crate::facts::Sym;
use crate::layer::{Id, Layer, Narrowed, Operation, Term, View};
use crate::proto::NodeProto;
use crate::rewrite::writer::{Wire, Writer};

pub struct Scribe<'s, 'a> {
    pub writer: &'s Writer<'s>,
    pub layer: &'s mut Layer<'a>,
    pub narrowed: Narrowed,
    /// The bytes of constants that may still be stored.
    pub room: usize,
    held: HashMap<Id, Held>,
    /// A tensor that has each free length, and its axis.
    pub lengths: BTreeMap<Sym, (Wire, usize)>,
    /// The names of the old transforms that new ones have taken.
    pub names: HashSet<String>,
}

/// Whether a reshape only copies, or states what a free length is.
fn has_same_axes(from: &[Sym], to: &[Sym]) -> bool {
    from.len() == to.len()
        && from.iter().zip(to).all(|(old, new)| old.minimum_of().contains(new) || old == new)
}

impl<'s, 'a> Scribe<'s, 'a> {
    pub fn new(
        writer: &'s Writer<'s>,
        layer: &'s mut Layer<'a>,
        narrowed: Narrowed,
        room: usize,
    ) -> Self {
        let (held, lengths, names) = Default::default();
        Self { writer, layer, narrowed, room, held, lengths, names }
    }

    /// The tensor whose axes are these groups of the view's.
    pub fn output(&mut self, view: &View, groups: &[usize]) -> Option<Wire> {
        let mut axes = 0..;
        let layout: Layout =
            groups.iter().map(|&count| axes.by_ref().take(count).collect()).collect();
        self.placed(view, &layout, Fill::Whole)
    }

    /// `wish` lists every axis of the term.
    pub fn term(&mut self, id: Id, wish: &Layout) -> Option<Held> {
        if let Some(held) = self.held.get(&id) {
            return Some(held.clone());
        }
        let dims = self.layer.dims(id).to_vec();
        let held = match self.layer.term(id).clone() {
            Term::Value { name, .. } => self.value(&name, &dims)?,
            Term::Table(_) => return None,
            Term::Reshaped { from, .. } if has_same_axes(&from.dims, &dims) => {
                let order = self.laid(&from, wish)?.layout.concat();
                let missing =
                    (0..dims.len()).filter(|axis| !order.contains(axis) && !dims[*axis].is(1));
                let layout = apart(missing.chain(order.iter().copied()));
                let wire = self.placed(&from, &layout, Fill::Whole)?;
                let lens: Vec<_> = layout.iter().map(|group| dims[group[0]].clone()).collect();
                let wire =
                    if from.dims == dims { wire } else { self.reshaped_exactly(wire, &lens)?.wire };
                Held { wire, layout }
            }
            Term::Reshaped { from, .. } => {
                let wire = self.placed(&from, &apart(0..from.rank()), Fill::Whole)?;
                self.note_lengths(wire, &from.dims);
                self.reshaped_exactly(wire, &dims)?
            }
            Term::Joined(all) => self.joined(&all, wish)?,
            Term::Pointwise(operation, operands) => self.pointwise(operation, &operands, wish)?,
            Term::Contraction(term) => self.contraction(&term, wish)?,
            Term::Transform(term) => self.transform(*term, &dims, wish)?,
        };
        self.note_lengths(held.wire, &held.dims(&dims));
        self.held.insert(id, held.clone());
        Some(held)
    }

    fn note_lengths(&mut self, wire: Wire, dims: &[Sym]) {
        for (axis, len) in dims.iter().enumerate().filter(|(_, len)| len.known().is_none()) {
            self.lengths.entry(len.clone()).or_insert((wire, axis));
        }
    }

    /// A value whose axes are runs of the term's needs no reshape.
    fn value(&mut self, name: &str, dims: &[Sym]) -> Option<Held> {
        let (wire, own) = (self.writer.value(name), self.writer.facts.dims(name)?);
        self.note_lengths(wire, own);
        let mut next = 0;
        let runs = own.iter().map(|len| {
            let first = next;
            next = (first..=dims.len())
                .find(|&end| crate::facts::product(&dims[first..end]) == *len)?;
            Some((first..next).filter(|&axis| !dims[axis].is(1)).collect())
        });
        match runs.collect::<Option<Layout>>().filter(|_| dims[next..].iter().all(|len| len.is(1)))
        {
            Some(layout) => Some(Held { wire, layout }),
            None => self.reshaped_exactly(wire, dims),
        }
    }

    fn pointwise(
        &mut self,
        operation: Operation,
        operands: &[View],
        wish: &Layout,
    ) -> Option<Held> {
        let (writer, dims) = (self.writer, &operands[0].dims);
        let is_whole = |view: &&View| (0..dims.len()).all(|axis| view.walks(axis));
        let leader = operands.iter().find(is_whole).filter(|view| !self.layer.is_constant(view));
        let mut layout = match leader {
            Some(leader) => self.laid(leader, wish)?.layout,
            None => apart(wish.concat()),
        };
        let is_mixed = |view: &View, group: &Vec<usize>| {
            let is_stored = self.layer.is_constant(view)
                && group.iter().all(|&axis| dims[axis].size().is_some_and(|len| len <= 2));
            !is_stored && group.iter().any(|&axis| view.walks(axis) != view.walks(group[0]))
        };
        if operands.iter().any(|view| layout.iter().any(|group| is_mixed(view, group))) {
            layout = apart(layout.concat());
        }
        // A leader may lack an axis after all, if it is made of constants that repeat along it.
        let missing: Vec<_> =
            (0..dims.len()).filter(|axis| !layout.concat().contains(axis)).collect();
        layout.extend(apart(missing));
        if let Operation::Product { parts_axis, .. } = operation {
            layout = apart(
                layout.concat().into_iter().filter(|&axis| axis != parts_axis).chain([parts_axis]),
            );
        }
        if operation == Operation::SoftShrink {
            let threshold = self.layer.array(&operands[1])?.values[0];
            let [low, high] =
                [-threshold, threshold].map(|bound| writer.real(self.layer.dtype, bound));
            let x = self.placed(&operands[0], &layout, Fill::Whole)?;
            // Unlike ONNX's `Shrink`, this keeps a NaN.
            return Some(Held {
                wire: writer.op("Sub", &[x, writer.op("Clip", &[x, low, high])]),
                layout,
            });
        }
        let mut inputs = Vec::new();
        for (position, operand) in operands.iter().enumerate() {
            let fill = match operation {
                _ if leader.map_or(position == 0, |leader| leader == operand) => Fill::Whole,
                Operation::Product { .. } => Fill::Parts,
                _ => Fill::Broadcast,
            };
            inputs.push(self.placed(operand, &layout, fill)?);
        }
        let node = match operation {
            Operation::Standard(name, attributes) => NodeProto {
                attribute: self.layer.attributes(attributes).into(),
                ..writer.node(name, &inputs, &[])
            },
            Operation::Product { conjugates, .. } => {
                writer.supplied(&Node::Product(Product { conjugates }), &inputs)
            }
            Operation::SoftShrink => unreachable!("it is written above"),
        };
        Some(Held { wire: writer.add(node), layout })
    }
}
