//! Views: which element of a term stands at each index of a tensor.

use std::ops::Deref;

use dftops_core::operator::Shift;

use super::Id;
use crate::facts::Sym;

/// The place along one axis of what is viewed: `(start + step * i) % period`, where `i` is the index
/// along one axis of the view.
///
/// Only a step of 1 wraps round. An axis of free length is always walked whole.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Index {
    pub period: Sym,
    /// It has halves only if the period is free.
    pub start: Shift,
    /// The view's axis, which is longer than 1, and the step.
    pub walk: Option<(usize, i32)>,
}

/// An axis that no index walks is broadcast.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub dims: Vec<Sym>,
    /// For each axis of what is viewed.
    pub index: Vec<Index>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct View {
    pub term: Id,
    pub mapping: Mapping,
}

impl Deref for View {
    type Target = Mapping;

    fn deref(&self) -> &Mapping {
        &self.mapping
    }
}

impl Index {
    pub fn axis(&self) -> Option<usize> {
        self.walk.map(|(axis, _)| axis)
    }

    /// Where a period of known length starts.
    pub fn first(&self) -> usize {
        self.start.entries as usize
    }
}

impl Mapping {
    pub fn whole(dims: &[Sym]) -> Self {
        Self::moving(dims, dims.to_vec(), Some)
    }

    /// From a tensor of `old` dims, whose axis `k` becomes axis `place(k)`. One with no place must
    /// have length 1, or be broadcast.
    pub fn moving(old: &[Sym], dims: Vec<Sym>, place: impl Fn(usize) -> Option<usize>) -> Self {
        let index = old.iter().enumerate().map(|(axis, len)| Index {
            period: len.clone(),
            start: Shift::NONE,
            walk: place(axis).map(|axis| (axis, 1)),
        });
        Self { dims, index: index.collect() }.tidied()
    }

    /// Axis `k` is the old axis `order[k]`, or a new one of length 1.
    pub fn ordering(old: &[Sym], order: &[Option<usize>]) -> Self {
        let dims = order.iter().map(|axis| axis.map_or(1.into(), |axis| old[axis].clone()));
        Self::moving(old, dims.collect(), |axis| order.iter().position(|&each| each == Some(axis)))
    }

    /// With a new axis of length 1.
    pub fn inserting(old: &[Sym], axis: usize) -> Self {
        let mut order: Vec<_> = (0..old.len()).map(Some).collect();
        order.insert(axis, None);
        Self::ordering(old, &order)
    }

    /// `len` entries of an axis of known length.
    pub fn slicing(old: &[Sym], axis: usize, first: usize, step: i32, len: usize) -> Self {
        let mut mapping = Self::whole(old);
        mapping.dims[axis] = (len as i64).into();
        mapping.index[axis].start.entries = first as i32;
        mapping.index[axis].walk = Some((axis, step));
        mapping.tidied()
    }

    /// Entry `i` along `axis` is the old entry `start + i`, round the end.
    pub fn starting(old: &[Sym], axis: usize, start: Shift) -> Self {
        let mut mapping = Self::whole(old);
        mapping.index[axis].start = start;
        mapping.tidied()
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The viewed axis that one of the view's walks.
    pub fn source_of(&self, axis: usize) -> Option<usize> {
        self.index.iter().position(|index| index.axis() == Some(axis))
    }

    pub fn walks(&self, axis: usize) -> bool {
        self.source_of(axis).is_some()
    }

    /// Whether it takes every entry of a viewed axis, in order but perhaps rolled.
    pub fn covers(&self, viewed: usize) -> bool {
        let Index { period, walk, .. } = &self.index[viewed];
        walk.map_or(period.is(1), |(axis, step)| step == 1 && self.dims[axis] == *period)
    }

    /// Whether it takes a viewed axis as it is.
    pub fn keeps(&self, viewed: usize) -> bool {
        self.covers(viewed) && self.index[viewed].start == Shift::NONE
    }

    /// Whether it takes every viewed axis as it is, and walks them by these axes in turn.
    pub fn is_whole_along(&self, axes: impl IntoIterator<Item = usize>) -> bool {
        (0..self.index.len()).all(|viewed| self.keeps(viewed))
            && self.index.iter().filter_map(Index::axis).eq(axes)
    }

    /// How many entries it takes of a viewed axis of known length.
    pub fn count(&self, viewed: usize) -> usize {
        self.index[viewed].axis().map_or(1, |axis| self.dims[axis].size().unwrap_or(0))
    }

    pub fn wraps(&self, viewed: usize) -> bool {
        let index = &self.index[viewed];
        let Some(period) = index.period.known() else { return index.start != Shift::NONE };
        let reach =
            index.walk.map_or(0, |(_, step)| i64::from(step) * (self.count(viewed) as i64 - 1));
        !(0..period).contains(&(i64::from(index.start.entries) + reach))
    }

    /// This mapping and then `next`, if one mapping can say both.
    pub fn then(&self, next: &Self) -> Option<Self> {
        let index = self.index.iter().enumerate().map(|(viewed, own)| {
            let Some((axis, step)) = own.walk else { return Some(own.clone()) };
            (!next.wraps(axis) || self.covers(viewed)).then_some(())?;
            let Index { start, walk, .. } = next.index[axis];
            let moved = i64::from(own.start.entries) + i64::from(step) * i64::from(start.entries);
            let entries = own.period.known().map_or(moved, |period| moved.rem_euclid(period));
            let walk = match walk {
                Some((axis, next_step)) => Some((axis, step.checked_mul(next_step)?)),
                None => None,
            };
            let halves = own.start.halves.checked_add(start.halves)?;
            Some(Index {
                period: own.period.clone(),
                start: Shift { halves, entries: entries.try_into().ok()? },
                walk,
            })
        });
        Self { dims: next.dims.clone(), index: index.collect::<Option<_>>()? }.checked()
    }

    /// `None` if it wraps with a step other than 1.
    pub(super) fn checked(self) -> Option<Self> {
        let this = self.tidied();
        let is_sound = |viewed: usize| {
            !this.wraps(viewed) || this.index[viewed].walk.is_some_and(|(_, step)| step == 1)
        };
        (0..this.index.len()).all(is_sound).then_some(this)
    }

    /// In the one form that equal mappings have.
    pub(super) fn tidied(mut self) -> Self {
        for index in &mut self.index {
            index.walk = index.walk.filter(|&(axis, _)| !self.dims[axis].is(1));
            if let Some(period) = index.period.size() {
                index.start = Shift { halves: 0, entries: index.start.roll(period) as i32 };
            }
        }
        self
    }

    /// The same mapping of a tensor with these further axes, which it keeps.
    pub fn followed_by(&self, more: &[Sym]) -> Self {
        let mut all =
            Self::moving(more, [&self.dims[..], more].concat(), |axis| Some(self.rank() + axis));
        all.index.splice(..0, self.index.iter().cloned());
        all
    }
}

impl View {
    pub fn then(&self, next: &Mapping) -> Option<Self> {
        Some(Self { term: self.term, mapping: self.mapping.then(next)? })
    }

    /// With its axes in a new order, which is always possible. See [`Mapping::ordering`].
    pub fn ordered(&self, order: &[Option<usize>]) -> Self {
        self.moved(&Mapping::ordering(&self.dims, order))
    }

    /// For a mapping that only moves, adds and drops axes.
    pub fn moved(&self, next: &Mapping) -> Self {
        let mut mapping = Mapping { dims: next.dims.clone(), index: self.index.clone() };
        for index in &mut mapping.index {
            index.walk = index.walk.and_then(|(axis, step)| Some((next.index[axis].axis()?, step)));
        }
        Self { term: self.term, mapping }
    }
}

/// The axes that these views walk, in the order in which they first do. Terms have their axes in
/// that order, so that transposed spellings are one term.
pub fn walked_axes<'a>(views: impl IntoIterator<Item = &'a View>) -> Vec<usize> {
    let mut order = Vec::new();
    for axis in views.into_iter().flat_map(|view| &view.index).filter_map(Index::axis) {
        if !order.contains(&axis) {
            order.push(axis);
        }
    }
    order
}

/// For a tensor of `dims` whose term has just the axes `order`: the mappings to the term's shape,
/// and back.
pub fn reordering(dims: &[Sym], order: &[usize]) -> [Mapping; 2] {
    let there = Mapping::ordering(dims, &order.iter().copied().map(Some).collect::<Vec<_>>());
    let back = Mapping::moving(&there.dims, dims.to_vec(), |axis| Some(order[axis]));
    [there, back]
}
