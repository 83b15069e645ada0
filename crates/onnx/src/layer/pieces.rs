//! A tensor as boxes that views fill, with zeros between them. `Concat`, `Pad` and assignments make these.

use dftops_core::operator::Shift;

use super::view::{reordering, walked_axes};
use super::{Layer, Mapping, Term, View};
use crate::facts::Sym;

/// A tensor of more pieces is treated as a whole, since merging compares every two.
const MAX_PIECES: usize = 32;

/// The pieces do not overlap. Each takes the whole of any axis of free length.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pieces {
    pub dims: Vec<Sym>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Piece {
    pub at: Vec<usize>,
    pub view: View,
}

impl From<View> for Pieces {
    fn from(view: View) -> Self {
        Self { dims: view.dims.clone(), pieces: vec![Piece { at: vec![0; view.rank()], view }] }
    }
}

impl Piece {
    /// An axis of free length counts as one entry.
    pub fn span(&self, axis: usize) -> std::ops::Range<usize> {
        self.at[axis]..self.at[axis] + self.view.dims[axis].size().unwrap_or(1)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        (0..self.at.len()).all(|axis| {
            let (own, other) = (self.span(axis), other.span(axis));
            own.start.max(other.start) < own.end.min(other.end)
        })
    }

    /// The axis along which `next` continues this box.
    fn meets(&self, next: &Self) -> Option<usize> {
        let mut apart = (0..self.at.len()).filter(|&axis| self.span(axis) != next.span(axis));
        let axis = apart.next().filter(|_| apart.next().is_none())?;
        (self.span(axis).end == next.at[axis]).then_some(axis)
    }
}

impl Pieces {
    pub fn zeros(dims: Vec<Sym>) -> Self {
        Self { dims, pieces: Vec::new() }
    }

    /// The one view that fills it.
    pub fn only(&self) -> Option<&View> {
        match &self.pieces[..] {
            [piece] if piece.view.dims == self.dims => Some(&piece.view),
            _ => None,
        }
    }

    pub fn has_gaps(&self) -> bool {
        let size =
            |dims: &[Sym]| dims.iter().map(|len| len.size().unwrap_or(1) as f64).product::<f64>();
        self.pieces.iter().map(|piece| size(&piece.view.dims)).sum::<f64>() < size(&self.dims)
    }

    /// Whether some piece takes only a part of this axis.
    pub fn is_cut_along(&self, axis: usize) -> bool {
        self.pieces.iter().any(|piece| piece.view.dims[axis] != self.dims[axis])
    }

    /// With zeros before and after, along an axis of known length.
    pub fn padded(mut self, axis: usize, before: usize, after: usize) -> Self {
        self.dims[axis] = &self.dims[axis] + (before + after) as i64;
        self.pieces.iter_mut().for_each(|piece| piece.at[axis] += before);
        self
    }

    /// For a mapping that only moves, adds and drops axes.
    pub fn moved(&self, next: &Mapping) -> Self {
        let moved = |piece: &Piece| {
            let (mut at, mut inner) = (vec![0; next.rank()], next.clone());
            for (old, index) in next.index.iter().enumerate() {
                if let Some(axis) = index.axis() {
                    (at[axis], inner.dims[axis]) = (piece.at[old], piece.view.dims[old].clone());
                }
            }
            Piece { at, view: piece.view.moved(&inner) }
        };
        Self { dims: next.dims.clone(), pieces: self.pieces.iter().map(moved).collect() }
    }
}

impl Layer<'_> {
    /// One view of all the pieces.
    pub fn joined(&mut self, all: &Pieces) -> View {
        if let Some(view) = all.only() {
            return view.clone();
        }
        let mut order = walked_axes(all.pieces.iter().map(|piece| &piece.view));
        let stacked: Vec<_> = (0..all.dims.len())
            .filter(|axis| !order.contains(axis) && all.is_cut_along(*axis))
            .collect();
        order.extend(stacked);
        let [there, back] = reordering(&all.dims, &order);
        let mut own = all.moved(&there);
        own.pieces.sort_by(|a, b| a.at.cmp(&b.at));
        self.add(Term::Joined(own), there.dims).moved(&back)
    }

    /// The inverse of [`Self::joined`].
    pub(super) fn pieces_of(&mut self, view: &View) -> Pieces {
        let Term::Joined(all) = self.term(view.term) else { return view.clone().into() };
        self.each_mapped(&all.clone(), view)
            .map_or_else(|| view.clone().into(), |all| self.merged(all))
    }

    pub(super) fn viewed(&mut self, view: &View, next: &Mapping) -> View {
        view.then(next).unwrap_or_else(|| {
            let copy = Term::Reshaped { from: view.clone(), dims: view.dims.clone() };
            View { term: self.add(copy, view.dims.clone()).term, mapping: next.clone() }
        })
    }

    pub(super) fn mapped(&mut self, all: &Pieces, next: &Mapping) -> Pieces {
        match self.each_mapped(all, next) {
            Some(all) => self.merged(all),
            None => {
                let whole = self.joined(all);
                self.viewed(&whole, next).into()
            }
        }
    }

    /// `None` if the mapping steps or wraps along an axis that is cut.
    fn each_mapped(&mut self, all: &Pieces, next: &Mapping) -> Option<Pieces> {
        let mut pieces = Vec::new();
        'pieces: for piece in &all.pieces {
            let (mut at, mut inner) = (vec![0; next.rank()], next.clone());
            for old in (0..all.dims.len()).filter(|&old| piece.view.dims[old] != all.dims[old]) {
                let (index, span) = (&next.index[old], piece.span(old));
                if next.wraps(old) || index.walk.is_some_and(|(_, step)| step != 1) {
                    return None;
                }
                let taken =
                    index.first().max(span.start)..(index.first() + next.count(old)).min(span.end);
                if taken.is_empty() {
                    continue 'pieces;
                }
                if let Some(axis) = index.axis() {
                    (at[axis], inner.dims[axis]) =
                        (taken.start - index.first(), (taken.len() as i64).into());
                }
                inner.index[old].period = piece.view.dims[old].clone();
                inner.index[old].start.entries = (taken.start - span.start) as i32;
            }
            pieces.push(Piece { at, view: self.viewed(&piece.view, &inner.tidied()) });
        }
        Some(Pieces { dims: next.dims.clone(), pieces })
    }

    pub(super) fn sliced(
        &mut self,
        all: &Pieces,
        axis: usize,
        span: std::ops::Range<usize>,
    ) -> Pieces {
        self.mapped(all, &Mapping::slicing(&all.dims, axis, span.start, 1, span.len()))
    }

    /// The parts have known lengths along `axis`, and the same ones along the others.
    pub(super) fn concatenated(&mut self, parts: &[Pieces], axis: usize) -> Pieces {
        let len = |part: &Pieces| part.dims[axis].size().unwrap_or(0);
        let (mut all, mut before) = (Pieces::zeros(parts[0].dims.clone()), 0);
        for part in parts {
            all.pieces.extend(part.clone().padded(axis, before, 0).pieces);
            before += len(part);
        }
        all.dims[axis] = (before as i64).into();
        self.merged(all)
    }

    pub(super) fn rolled(&mut self, all: &Pieces, axis: usize, shift: Shift) -> Pieces {
        let Some(len) = all.dims[axis].size() else {
            return self.mapped(all, &Mapping::starting(&all.dims, axis, shift.reversed()));
        };
        let cut = len - shift.roll(len);
        if cut == len {
            return all.clone();
        }
        let parts = [cut..len, 0..cut].map(|span| self.sliced(all, axis, span));
        self.concatenated(&parts, axis)
    }

    /// `base`, with the box that starts at `at` replaced by `update`.
    pub(super) fn assigned(&mut self, base: &Pieces, at: &[usize], update: &Pieces) -> Pieces {
        let Some(axis) = (0..at.len()).find(|&axis| update.dims[axis] != base.dims[axis]) else {
            return update.clone();
        };
        let [len, count] = [base, update].map(|all| all.dims[axis].size().unwrap_or(0));
        let (start, end) = (at[axis], at[axis] + count);
        let mut rest_at = at.to_vec();
        rest_at[axis] = 0;
        let middle = self.sliced(base, axis, start..end);
        let mut parts = vec![self.assigned(&middle, &rest_at, update)];
        if start > 0 {
            parts.insert(0, self.sliced(base, axis, 0..start));
        }
        if end < len {
            parts.push(self.sliced(base, axis, end..len));
        }
        self.concatenated(&parts, axis)
    }

    /// Makes one piece of each two neighbours that can be computed together.
    pub(super) fn merged(&mut self, mut all: Pieces) -> Pieces {
        if all.pieces.len() > MAX_PIECES {
            return self.joined(&all).into();
        }
        'again: loop {
            for (first, second) in
                (0..all.pieces.len()).flat_map(|a| (0..all.pieces.len()).map(move |b| (a, b)))
            {
                let (a, b) = (&all.pieces[first], &all.pieces[second]);
                if let Some(view) = a.meets(b).and_then(|axis| self.zip(&a.view, &b.view, axis)) {
                    all.pieces[first].view = view;
                    all.pieces.remove(second);
                    continue 'again;
                }
            }
            return all;
        }
    }
}
