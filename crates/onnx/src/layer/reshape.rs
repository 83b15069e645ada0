//! Splits an axis in two, in the terms that make it too, so that a reshape leaves nothing behind.

use super::{Contraction, Daring, Layer, Mapping, Operation, Piece, Pieces, Term, View};
use crate::facts::Sym;

pub(super) fn split_dims(dims: &[Sym], axis: usize, lens: &[Sym; 2]) -> Vec<Sym> {
    [&dims[..axis], lens, &dims[axis + 1..]].concat()
}

impl Layer<'_> {
    /// The same elements in row-major order, as a term of its own.
    pub(super) fn reshaped(&mut self, from: &View, dims: Vec<Sym>) -> View {
        let is_whole = from.is_whole_along((0..from.rank()).filter(|&axis| !from.dims[axis].is(1)));
        let term = match self.term(from.term).clone() {
            Term::Value { name, .. } if is_whole => Term::Value { name, dims: dims.clone() },
            Term::Reshaped { from, .. } if is_whole => Term::Reshaped { from, dims: dims.clone() },
            _ => Term::Reshaped { from: from.clone(), dims: dims.clone() },
        };
        self.add(term, dims)
    }

    /// The view of a term whose free length along `axis` is stated to be `len`.
    pub(super) fn with_length(&mut self, view: &View, axis: usize, len: &Sym) -> Option<View> {
        let viewed = view.source_of(axis).filter(|&viewed| view.keeps(viewed))?;
        let (mut dims, mut mapping) = (self.dims(view.term).to_vec(), view.mapping.clone());
        let from = View { term: view.term, mapping: Mapping::whole(&dims) };
        for stated in
            [&mut dims[viewed], &mut mapping.dims[axis], &mut mapping.index[viewed].period]
        {
            *stated = len.clone();
        }
        Some(View {
            term: self.add(Term::Reshaped { from, dims: dims.clone() }, dims).term,
            mapping,
        })
    }

    /// `None` if the pieces or the terms are cut along the axis.
    pub(super) fn split_pieces(
        &mut self,
        all: &Pieces,
        axis: usize,
        lens: &[Sym; 2],
    ) -> Option<Pieces> {
        (!all.is_cut_along(axis)).then_some(())?;
        let pieces = all.pieces.iter().map(|piece| {
            let mut at = piece.at.clone();
            at.insert(axis, 0);
            Some(Piece { at, view: self.split(&piece.view, axis, lens)? })
        });
        Some(Pieces {
            dims: split_dims(&all.dims, axis, lens),
            pieces: pieces.collect::<Option<_>>()?,
        })
    }

    pub(super) fn split(&mut self, view: &View, axis: usize, lens: &[Sym; 2]) -> Option<View> {
        let dims = split_dims(&view.dims, axis, lens);
        let place = |old: usize| Some(old + usize::from(old > axis));
        let mut wider = view.moved(&Mapping::moving(&view.dims, dims.clone(), place));
        let Some(viewed) = view.source_of(axis) else { return Some(wider) };
        if !view.keeps(viewed) {
            return (!self.is_spectral(view)).then(|| self.reshaped(view, dims));
        }
        let halves = Mapping::moving(lens, dims, |which| Some(axis + which));
        wider.mapping.index.splice(viewed..=viewed, halves.index);

        let key = (view.term, viewed, lens.clone());
        let term = self
            .memos
            .splits
            .get(&key)
            .cloned()
            .unwrap_or_else(|| self.split_term(view.term, viewed, lens));
        self.memos.splits.insert(key, term.clone());
        term?.then(&wider)
    }

    fn split_term(&mut self, id: usize, axis: usize, lens: &[Sym; 2]) -> Option<View> {
        let whole = View { term: id, mapping: Mapping::whole(self.dims(id)) };
        Some(match self.term(id).clone() {
            Term::Joined(all) if !all.is_cut_along(axis) => {
                let all = self.split_pieces(&all, axis, lens)?;
                self.joined(&all)
            }
            Term::Pointwise(mut operation, operands) if self.is_spectral(&whole) => {
                if let Operation::Product { parts_axis, .. } = &mut operation {
                    *parts_axis += 1;
                }
                let operands = operands.iter().map(|operand| self.split(operand, axis, lens));
                let operands = operands.collect::<Option<_>>()?;
                self.pointwise(operation, operands)
            }
            Term::Contraction(term) if self.is_spectral(&whole) => {
                let (data, weights) =
                    (self.split(&term.data, axis, lens)?, self.split(&term.weights, axis, lens)?);
                self.contraction(Contraction { data, weights, ..term })
            }
            Term::Transform(term) if self.daring == Daring::Bold && term.is_batch(axis) => {
                self.split_transform(*term, axis, lens)?
            }
            _ => self.reshaped(&whole, split_dims(&whole.dims, axis, lens)),
        })
    }
}
