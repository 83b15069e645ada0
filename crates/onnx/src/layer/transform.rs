//! Our operators as terms, and what they take in as they are made.

use dftops_core::operator::{Fft, Filter, Form, Length, Node, Shift};
use dftops_core::{Direction, Gain, Kind, Modes, norm_power};

use super::roll::Goal;
use super::{Daring, Layer, Mapping, Operation, Pieces, Term, View};
use crate::facts::{Arena, Sym};

/// The axes of its input and of its result are in one order, and the parts come last.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Transform {
    /// With no `perm` and no planes. Its axes count from 0.
    pub node: Node,
    pub input: View,
    pub operand: Option<Operand>,
    /// The node's free lengths, and the value that gives them.
    pub lengths: Option<(Vec<Sym>, String)>,
    /// Those of [`Layer::attributes`] that tell a host how that value gives them.
    pub length_attributes: Option<usize>,
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operand {
    Window(String),
    /// Of the spectrum's shape.
    Weights(View),
}

impl Transform {
    pub fn weights(&self) -> Option<&View> {
        if let Some(Operand::Weights(weights)) = &self.operand { Some(weights) } else { None }
    }

    /// The values of the graph that it reads as they are.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let window =
            if let Some(Operand::Window(name)) = &self.operand { Some(name) } else { None };
        window
            .into_iter()
            .chain(self.lengths.as_ref().map(|lengths| &lengths.1))
            .map(String::as_str)
    }

    pub fn is_input_complex(&self) -> bool {
        match &self.node {
            Node::Fft(fft) => !fft.is_input_real,
            Node::Filter(filter) => !filter.is_input_real,
            Node::ShortTime(node) => node.direction == Direction::Inverse,
            Node::Contrib(_) | Node::Product(_) => false,
        }
    }

    /// `None` if the result is real by its nature.
    pub fn output_form(&self) -> Option<Form> {
        match &self.node {
            Node::Fft(fft) if fft.kind() != Kind::ComplexToReal => Some(fft.output_form),
            Node::Filter(filter) if !filter.is_onesided => Some(filter.output_form),
            Node::ShortTime(node) if node.direction == Direction::Forward => Some(node.form),
            _ => None,
        }
    }

    pub fn with_output_form(mut self, form: Form) -> Self {
        match &mut self.node {
            Node::Fft(fft) => fft.output_form = form,
            Node::Filter(filter) => filter.output_form = form,
            Node::ShortTime(node) => node.form = form,
            Node::Contrib(_) | Node::Product(_) => {}
        }
        self
    }

    /// The axes of the input that it transforms.
    pub fn axes(&self) -> Vec<usize> {
        let rank = self.input.rank();
        match &self.node {
            Node::Fft(fft) => fft.axes.iter().map(|axis| axis.axis as usize).collect(),
            Node::Filter(filter) => filter.axes.iter().map(|axis| axis.0 as usize).collect(),
            _ if self.is_input_complex() => vec![rank - 3, rank - 2],
            _ => vec![rank - 1],
        }
    }

    /// A short-time node names no axes, so it stays as it is.
    pub(super) fn renumber_axes(&mut self, new: impl Fn(usize) -> usize) {
        let renumber = |axis: &mut isize| *axis = new(*axis as usize) as isize;
        match &mut self.node {
            Node::Fft(fft) => fft.axes.iter_mut().for_each(|each| renumber(&mut each.axis)),
            Node::Filter(filter) => filter.axes.iter_mut().for_each(|each| renumber(&mut each.0)),
            _ => {}
        }
    }

    /// Whether it does the same at each place along this axis, which its result has too.
    pub fn is_batch(&self, axis: usize) -> bool {
        axis < self.input.rank() - usize::from(self.is_input_complex())
            && !self.axes().contains(&axis)
    }

    /// Whether it is a circular convolution along this axis, which commutes with a roll.
    pub fn is_circular(&self, axis: usize) -> bool {
        let Node::Filter(filter) = &self.node else { return false };
        filter.axes.iter().any(|&(own, length)| match length {
            _ if own as usize != axis => false,
            Length::Fixed(len) => self.input.dims[axis].is(len as i64),
            length => length == Length::Default,
        })
    }

    fn free_lengths(&self) -> &[Sym] {
        self.lengths.as_ref().map_or(&[], |lengths| &lengths.0)
    }

    /// The length of an `Fft` along each of its axes.
    pub fn signal_lens(&self, fft: &Fft) -> Option<Vec<Sym>> {
        let arena = Arena::default();
        let [input, lengths] =
            [&self.input.dims[..], self.free_lengths()].map(|all| put(&arena, all));
        Some(
            fft.signal_lens(&arena, &input, &lengths)
                .ok()?
                .into_iter()
                .map(|len| arena.get(len))
                .collect(),
        )
    }

    /// How many entries an `Fft` can read along each of its axes.
    pub fn room(&self, fft: &Fft) -> Option<Vec<Sym>> {
        let mut lens = self.signal_lens(fft)?;
        if let Some(last) = lens.last_mut().filter(|_| fft.kind() == Kind::ComplexToReal) {
            *last = last.bins();
        }
        Some(lens)
    }

    pub(super) fn output_dims(&self) -> Option<Vec<Sym>> {
        let arena = Arena::default();
        let [input, lengths] =
            [&self.input.dims[..], self.free_lengths()].map(|all| put(&arena, all));
        let inputs = vec![&input[..]; self.node.operator().tensor_inputs()];
        let dims = self.node.output_dims(&arena, &inputs, &lengths).ok()?;
        Some(dims.into_iter().map(|len| arena.get(len)).collect())
    }
}

fn put(arena: &Arena, all: &[Sym]) -> Vec<usize> {
    all.iter().map(|len| arena.put(len.clone())).collect()
}

/// The modes that hold every one of these spans of `len` bins, unless that is all of them.
pub fn modes_holding(
    spans: &mut [std::ops::Range<usize>],
    len: usize,
    is_onesided: bool,
) -> Option<Modes> {
    spans.sort_by_key(|span| span.start);
    let (mut gaps, mut end) = (Vec::new(), 0);
    for span in spans.iter() {
        gaps.extend((!is_onesided).then_some(end..span.start));
        end = end.max(span.end);
    }
    gaps.push(end..len);
    let widest =
        gaps.into_iter().max_by_key(ExactSizeIterator::len).filter(|gap| !gap.is_empty())?;
    Some(Modes { low: widest.start, high: len - widest.end }).filter(|modes| modes.count() > 0)
}

impl Layer<'_> {
    /// As it is given. `None` if its shapes do not fit.
    pub(super) fn transform(&mut self, term: Transform) -> Option<View> {
        let dims = term.output_dims().filter(|dims| super::lift::are_usable(dims))?;
        Some(self.add(Term::Transform(term.into()), dims))
    }

    /// `term` on `input`, whose zeros it takes as modes or as padding. It may end a filter.
    pub(super) fn transform_of(&mut self, input: &Pieces, mut term: Transform) -> Option<View> {
        let mut input = input.clone();
        if let Node::Fft(mut fft) = term.node.clone() {
            let (lens, room) = (term.signal_lens(&fft)?, term.room(&fft)?);
            for at in 0..fft.axes.len() {
                let (axis, is_spectrum) = (fft.axes[at].axis as usize, fft.spectrum_is_input());
                let is_onesided = !is_spectrum || fft.is_onesided && at + 1 == fft.axes.len();
                let is_open = !is_spectrum || fft.axes[at].modes.is_none();
                let (Some(len), Some(room), Some(given), true) =
                    (lens[at].size(), room[at].size(), input.dims[axis].size(), is_open)
                else {
                    continue;
                };
                let mut spans: Vec<_> = input.pieces.iter().map(|piece| piece.span(axis)).collect();
                let modes =
                    (given <= room).then(|| modes_holding(&mut spans, room, is_onesided)).flatten();
                let Some(modes) = modes.filter(|_| fft.axes[at].length != Length::Free) else {
                    continue;
                };
                input = self.kept_modes(&input.padded(axis, 0, room - given), axis, modes);
                fft.axes[at].length = Length::Fixed(len);
                fft.axes[at].modes = if is_spectrum { Some(modes) } else { fft.axes[at].modes };
            }
            term.node = Node::Fft(fft);
        }
        let input = self.joined(&input);
        term.input = self.unrolled(&input, Goal::Cancel);
        self.filter(&term).or_else(|| self.transform(term))
    }

    /// They are joined in the order of their frequencies, in which neighbours may zip.
    fn kept_modes(&mut self, all: &Pieces, axis: usize, Modes { low, high }: Modes) -> Pieces {
        let len = all.dims[axis].size().unwrap_or(0);
        let spans = [len - high..len, 0..low].into_iter().filter(|span| !span.is_empty());
        let parts: Vec<_> = spans.map(|span| self.sliced(all, axis, span)).collect();
        let centred = self.concatenated(&parts, axis);
        match centred.only() {
            Some(view) => {
                let start = Shift { halves: 0, entries: high as i32 };
                self.viewed(view, &Mapping::starting(&view.dims, axis, start)).into()
            }
            None => self.rolled(&centred, axis, Shift { halves: 0, entries: low as i32 }),
        }
    }

    /// One filter, if `inverse` turns a forward transform's product with weights back.
    fn filter(&mut self, inverse: &Transform) -> Option<View> {
        let Node::Fft(back) = &inverse.node else { return None };
        let (operation, operands) =
            self.as_pointwise(&inverse.input).filter(|_| self.daring == Daring::Bold)?;
        let parts_axis = inverse.input.rank() - 1;
        let orders: &[[usize; 2]] = match operation {
            Operation::MUL => &[[0, 1], [1, 0]],
            Operation::Product { parts_axis: own, conjugates } if own == parts_axis => {
                &[[0, 1], [1, 0]][..2 - usize::from(conjugates)]
            }
            _ => return None,
        };
        orders.iter().find_map(|&[spectrum, weights]| {
            let (spectrum, weights) = (&operands[spectrum], &operands[weights]);
            let (input, node) = self.filter_of(spectrum, inverse, back)?;
            let weights = match operation {
                Operation::Product { conjugates: false, .. } => weights.clone(),
                Operation::Product { .. } => {
                    let signs = self.numbers_along(&[1.0, -1.0], &weights.dims, parts_axis);
                    self.pointwise(Operation::MUL, vec![weights.clone(), signs])
                }
                _ if weights.walks(parts_axis) => return None,
                _ => {
                    let real = self.sliced(&weights.clone().into(), parts_axis, 0..1);
                    self.joined(&real.padded(parts_axis, 0, 1))
                }
            };
            let operand = Some(Operand::Weights(weights));
            self.transform(Transform {
                node: Node::Filter(node),
                input,
                operand,
                lengths: None,
                ..inverse.clone()
            })
        })
    }

    /// The input and the node of the filter from `spectrum`'s transform to `inverse`.
    fn filter_of(
        &mut self,
        spectrum: &View,
        inverse: &Transform,
        back: &Fft,
    ) -> Option<(View, Filter)> {
        let Term::Transform(forward) = self.term(spectrum.term).clone() else { return None };
        let Node::Fft(there) = &forward.node else { return None };
        let rank = spectrum.rank();
        let is_plain = |fft: &Fft| fft.axes.iter().all(|axis| axis.modes.is_none());
        let is_round_trip = self.is_spectral(spectrum)
            && (there.direction, back.direction) == (Direction::Forward, Direction::Inverse)
            && there.kind() != Kind::ComplexToReal
            && !back.is_input_real
            && there.is_onesided == back.is_onesided
            && there.output_form == Form::Pairs
            && is_plain(there)
            && is_plain(back)
            && (0..spectrum.index.len()).all(|viewed| spectrum.keeps(viewed))
            && (0..rank).all(|axis| spectrum.walks(axis) || spectrum.dims[axis].is(1))
            && spectrum.index.last()?.axis() == Some(rank - 1);
        is_round_trip.then_some(())?;

        // Each transformed axis as the inverse counts it, with its length and whether it is onesided.
        let described = |fft: &Fft, lens: Vec<Sym>, axes: Vec<usize>| {
            let is_onesided = (0..axes.len()).map(|at| fft.is_onesided && at + 1 == fft.axes.len());
            let mut all: Vec<_> = is_onesided.zip(axes).zip(lens).collect();
            all.sort();
            all
        };
        let axes = forward.axes().into_iter().map(|viewed| spectrum.index[viewed].axis());
        let own = described(there, forward.signal_lens(there)?, axes.collect::<Option<_>>()?);
        (own == described(back, inverse.signal_lens(back)?, inverse.axes())).then_some(())?;

        let order =
            (0..rank - usize::from(there.is_input_real)).map(|axis| spectrum.source_of(axis));
        let mut input = self.pieces_of(&forward.input.ordered(&order.collect::<Vec<_>>()));
        for ((_, axis), len) in &own {
            let spare = (len - &input.dims[*axis]).size()?;
            (spare == 0 || len.size().is_some()).then_some(())?;
            input = input.padded(*axis, 0, spare);
        }
        // A filter divides by the number of samples.
        let power = norm_power(there.scaling, there.direction)
            + norm_power(back.scaling, back.direction)
            + 1.0;
        let samples =
            || own.iter().map(|(_, len)| Some(len.size()? as f64)).product::<Option<f64>>();
        let norm = if power == 0.0 { 1.0 } else { samples()?.powf(power) };
        let exact = norm * f64::from(there.gain.factor()) * f64::from(back.gain.factor());
        let is_held = self.dtype != dftops_core::DType::F64 || f64::from(exact as f32) == exact;
        let gain = Some(exact as f32).filter(|gain| gain.is_normal() && is_held).map(Gain::new)?;
        let filter = Filter {
            gain,
            is_input_real: there.is_input_real,
            is_onesided: there.is_onesided,
            output_form: back.output_form,
            ..Filter::new(
                own.iter().map(|((_, axis), _)| (*axis as isize, Length::Default)).collect(),
            )
        };
        Some((self.joined(&input), filter))
    }

    /// The magnitudes or the powers of a transform whose parts lie along `axis`, which goes.
    pub(super) fn size(&mut self, view: &View, axis: usize, form: Form) -> Option<View> {
        let is_of_parts = view.source_of(axis)? + 1 == view.index.len() && view.dims[axis].is(2);
        let mut rest = view.clone();
        rest.mapping.index.pop().filter(|_| is_of_parts)?;
        let rest = rest
            .ordered(&(0..view.rank()).filter(|&each| each != axis).map(Some).collect::<Vec<_>>());
        self.reformed(&rest, Form::Pairs, form)
    }

    /// The same view of a transform that writes `new`, if its own writes `old`.
    pub(super) fn reformed(&mut self, view: &View, old: Form, new: Form) -> Option<View> {
        let Term::Transform(term) = self.term(view.term) else { return None };
        (self.daring == Daring::Bold && term.output_form() == Some(old)).then_some(())?;
        let term = self.transform(term.clone().with_output_form(new))?.term;
        self.simplifications += 1;
        Some(View { term, mapping: view.mapping.clone() })
    }

    pub(super) fn split_transform(
        &mut self,
        mut term: Transform,
        axis: usize,
        lens: &[Sym; 2],
    ) -> Option<View> {
        term.input = self.split(&term.input, axis, lens)?;
        if let Some(Operand::Weights(weights)) = &mut term.operand {
            *weights = self.split(weights, axis, lens)?;
        }
        term.renumber_axes(|own| own + usize::from(own > axis));
        self.transform(term)
    }
}
