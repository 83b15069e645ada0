//! Makes each transform write only what is read of it, in the order in which it is read.
//!
//! That depends on all its readers, so it is done last, when the views that are wanted are known.

use std::collections::HashMap;
use std::iter;

use dftops_core::operator::{Filter, Form, Length, Node, Shift};
use dftops_core::{Kind, Modes};

use super::roll::Goal;
use super::transform::modes_holding;
use super::{Id, Layer, Mapping, Operand, Term, Transform, View};
use crate::facts::Sym;

/// For each transform, the one that stands in for it.
pub struct Narrowed(HashMap<Id, Narrower>);

struct Narrower {
    term: Id,
    /// For each axis that both have: its length, the modes that are left of it, and its shift.
    axes: Vec<(Sym, Option<Modes>, Shift)>,
}

impl Narrowed {
    /// Also moves the rolls of the `wanted` views to where they cost least.
    pub fn new(layer: &mut Layer, wanted: &mut [View]) -> Self {
        for view in wanted.iter_mut() {
            *view = layer.unrolled(view, Goal::Fold);
        }
        let terms = layer.terms_of(wanted.iter());
        let mut readers: HashMap<Id, Vec<Mapping>> = HashMap::new();
        let read = terms.iter().flat_map(|&id| layer.term(id).views()).chain(wanted.iter());
        for view in read.filter(|view| layer.is_spectral(view)) {
            readers.entry(view.term).or_default().push(view.mapping.clone());
        }
        let narrowed = terms.into_iter().filter_map(|id| {
            let Term::Transform(term) = layer.term(id).clone() else { return None };
            Some((id, layer.narrower(*term, readers.get(&id)?)?))
        });
        Self(narrowed.collect())
    }

    /// The same elements, of the term that is to be written.
    pub fn view(&self, view: &View) -> View {
        let Some(narrower) = self.0.get(&view.term) else { return view.clone() };
        View { term: narrower.term, mapping: narrower.mapping(view) }
    }
}

impl Narrower {
    fn mapping(&self, old: &Mapping) -> Mapping {
        let mut mapping = old.clone();
        mapping.index.truncate(self.axes.len());
        for (index, (len, modes, shift)) in mapping.index.iter_mut().zip(&self.axes) {
            if let Some(modes) = modes.filter(|modes| index.first() >= modes.low) {
                index.start.entries -= (index.period.size().unwrap_or(0) - modes.count()) as i32;
            }
            index.period = len.clone();
            index.start = if *shift == Shift::NONE { index.start } else { Shift::NONE };
        }
        mapping
    }
}

/// The entries that a reader takes of an axis of known length, from the first to the last.
fn spans_read(reader: &Mapping, axis: usize, len: usize) -> Vec<std::ops::Range<usize>> {
    let (index, count) = (&reader.index[axis], reader.count(axis));
    let last = index.first() as isize
        + index.walk.map_or(0, |(_, step)| step as isize) * (count as isize - 1);
    let (first, last) = (index.first(), last as usize);
    let wrapped = (last >= len).then(|| 0..last + 1 - len);
    wrapped.into_iter().chain(iter::once(first.min(last)..len.min(first.max(last) + 1))).collect()
}

impl Layer<'_> {
    fn narrower(&mut self, mut term: Transform, readers: &[Mapping]) -> Option<Narrower> {
        let mut axes: Vec<_> = readers[0]
            .index
            .iter()
            .map(|index| (index.period.clone(), None, Shift::NONE))
            .collect();
        let takes_real = |reader: &Mapping| {
            reader.index.last().is_some_and(|parts| parts.walk.is_none() && parts.first() == 0)
        };
        if term.output_form() == Some(Form::Pairs) && readers.iter().all(takes_real) {
            term = term.with_output_form(Form::Real);
            axes.pop();
        }
        let read_modes = |axis: usize, is_onesided| {
            let len = axes[axis].0.size()?;
            let mut spans: Vec<_> =
                readers.iter().flat_map(|reader| spans_read(reader, axis, len)).collect();
            modes_holding(&mut spans, len, is_onesided)
        };
        let mut kept = Vec::new();
        match &mut term.node {
            Node::Fft(fft) if !fft.spectrum_is_input() => {
                let onesided = (fft.kind() == Kind::RealToComplex).then_some(fft.axes.len() - 1);
                for (at, own) in fft
                    .axes
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, own)| own.modes.is_none_or(|modes| modes.high == 0))
                {
                    let is_onesided = own.modes.is_some() || onesided == Some(at);
                    if let Some(modes) = read_modes(own.axis as usize, is_onesided) {
                        own.modes = Some(modes);
                        kept.push((own.axis as usize, modes));
                    }
                }
            }
            Node::Filter(filter) => {
                // A filter cuts its padding off again, so it can pad its own input if no more is read.
                let mut input = self.pieces_of(&term.input);
                for (axis, length) in
                    filter.axes.iter_mut().filter(|axis| axis.1 == Length::Default)
                {
                    let axis = *axis as usize;
                    let end = input.pieces.iter().map(|piece| piece.span(axis).end).max();
                    let (Some(len), Some(low)) = (input.dims[axis].size(), end) else { continue };
                    if low < len && read_modes(axis, true).is_some_and(|read| read.low <= low) {
                        (input, *length) = (self.sliced(&input, axis, 0..low), Length::Fixed(len));
                        kept.push((axis, Modes { low, high: 0 }));
                    }
                }
                term.input = self.joined(&input);
                if let Some(Operand::Weights(weights)) = &mut term.operand
                    && let Some(half) = self.real_filter_weights(filter, weights)
                {
                    (*weights, filter.is_onesided, filter.output_form) = (half, true, Form::Pairs);
                }
            }
            _ => {}
        }
        for (axis, modes) in kept {
            (axes[axis].0, axes[axis].1) = ((modes.count() as i64).into(), Some(modes));
        }

        let mut narrower = Narrower { term: 0, axes };
        if let Node::Fft(fft) = &mut term.node {
            let readers: Vec<_> = readers.iter().map(|reader| narrower.mapping(reader)).collect();
            for own in &mut fft.axes {
                let (axis, start) = (own.axis as usize, readers[0].index[own.axis as usize].start);
                if readers
                    .iter()
                    .all(|reader| reader.covers(axis) && reader.index[axis].start == start)
                {
                    own.shifts[1] = shift_to(start, &narrower.axes[axis].0);
                    narrower.axes[axis].2 = own.shifts[1];
                }
            }
        }
        narrower.term = self.transform(term)?.term;
        Some(narrower)
    }

    /// For a real input and the real part of the result, only the weights' Hermitian part counts,
    /// and half of that is enough.
    fn real_filter_weights(&mut self, filter: &Filter, weights: &View) -> Option<View> {
        (filter.is_input_real && filter.output_form == Form::Real).then_some(())?;
        let axes: Vec<_> = filter.axes.iter().map(|axis| axis.0 as usize).collect();
        let (mut dims, last) = (weights.dims.clone(), *axes.last()?);
        dims[last] = dims[last].bins();
        let half = self.array(weights)?.hermitian_half(&axes)?;
        Some(self.table(half, &dims))
    }
}

/// The shift that brings entry `start` of `len` to the front. A usual one gets its usual name.
pub fn shift_to(start: Shift, len: &Sym) -> Shift {
    let shift = start.reversed();
    let Some(len) = len.size() else { return shift };
    let usual = [0, 1, -1].map(|halves| Shift { halves, entries: 0 });
    usual.into_iter().find(|usual| usual.roll(len) == shift.roll(len)).unwrap_or(shift)
}
