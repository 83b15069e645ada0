//! An algebra for what lies around and between transforms, in which spellings of one thing are equal.
//!
//! A [`Term`] computes a tensor, and a [`View`] reads one through any slices, transposes, rolls and
//! broadcasts. So nodes that only move data leave no term behind. The functions that make terms also
//! simplify them, and [`lift`] calls those for a graph's nodes. `rewrite/layer` writes the terms back.

mod arithmetic;
mod array;
mod constant;
mod contraction;
pub mod lift;
mod narrow;
mod pieces;
mod reshape;
mod roll;
mod transform;
mod view;
mod zip;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use arithmetic::Operation;
pub use array::Array;
pub use contraction::Contraction;
use dftops_core::DType;
pub use narrow::{Narrowed, shift_to};
pub use pieces::{Piece, Pieces};
pub use transform::{Operand, Transform};
pub use view::{Index, Mapping, View};

use crate::facts::{Facts, Sym};
use crate::proto::AttributeProto;

/// Names a term. Equal terms have one name.
pub type Id = usize;

/// Terms are walked by recursion, so no node is read that would make a deeper one.
const MAX_DEPTH: usize = 96;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Term {
    /// A value of the graph, reshaped.
    Value {
        name: String,
        dims: Vec<Sym>,
    },
    /// One of [`Layer::tables`].
    Table(usize),
    Reshaped {
        from: View,
        dims: Vec<Sym>,
    },
    Joined(Pieces),
    /// The views have the term's shape.
    Pointwise(Operation, Vec<View>),
    Contraction(Contraction),
    Transform(Box<Transform>),
}

struct Entry {
    term: Term,
    dims: Vec<Sym>,
    depth: usize,
    is_constant: bool,
    follows_transform: bool,
}

/// Which simplifications to make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Daring {
    /// Also those that remake a transform for one reader, and so repeat it if it has another.
    Bold,
    Cautious,
}

/// The terms of one graph that have one type.
pub struct Layer<'a> {
    pub facts: &'a Facts<'a>,
    pub dtype: DType,
    daring: Daring,
    entries: Vec<Entry>,
    ids: HashMap<Term, Id>,
    tables: Vec<Rc<Array>>,
    attributes: Vec<Vec<AttributeProto>>,
    /// The values of the graph that unreadable nodes make of a spectrum.
    spectra: HashSet<&'a str>,
    memos: Memos,
    /// Grows with each simplification.
    simplifications: usize,
}

/// Results that would take exponential time to find again, or long.
#[derive(Default)]
struct Memos {
    arrays: HashMap<Id, Option<Rc<Array>>>,
    array_values: usize,
    splits: HashMap<(Id, usize, [Sym; 2]), Option<View>>,
    unrolled: HashMap<(View, roll::Goal), Option<View>>,
    zips: HashMap<(View, View, usize), Option<View>>,
}

impl Term {
    pub fn views(&self) -> Vec<&View> {
        match self {
            Self::Value { .. } | Self::Table(_) => Vec::new(),
            Self::Reshaped { from, .. } => vec![from],
            Self::Joined(all) => all.pieces.iter().map(|piece| &piece.view).collect(),
            Self::Pointwise(_, views) => views.iter().collect(),
            Self::Contraction(term) => vec![&term.data, &term.weights],
            Self::Transform(term) => [&term.input].into_iter().chain(term.weights()).collect(),
        }
    }
}

impl<'a> Layer<'a> {
    fn new(facts: &'a Facts<'a>, dtype: DType, daring: Daring) -> Self {
        let (entries, ids, tables, attributes, spectra, memos, simplifications) =
            Default::default();
        Self {
            facts,
            dtype,
            daring,
            entries,
            ids,
            tables,
            attributes,
            spectra,
            memos,
            simplifications,
        }
    }

    pub fn term(&self, id: Id) -> &Term {
        &self.entries[id].term
    }

    pub fn dims(&self, id: Id) -> &[Sym] {
        &self.entries[id].dims
    }

    pub fn is_constant(&self, view: &View) -> bool {
        self.entries[view.term].is_constant
    }

    /// Whether it is made of a transform, be that of constants.
    pub fn follows_transform(&self, view: &View) -> bool {
        self.entries[view.term].follows_transform
    }

    /// Whether it is made of a transform on every run.
    pub fn is_spectral(&self, view: &View) -> bool {
        self.follows_transform(view) && !self.is_constant(view)
    }

    /// The terms that these views need, each once and after those that it reads.
    pub fn terms_of<'v>(&self, views: impl IntoIterator<Item = &'v View>) -> Vec<Id> {
        let mut pending: Vec<_> = views.into_iter().map(|view| view.term).collect();
        let mut found = std::collections::BTreeSet::new();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.term(id).views().iter().map(|view| view.term));
            }
        }
        found.into_iter().collect()
    }

    /// The whole of a term, as it is given.
    fn add(&mut self, term: Term, dims: Vec<Sym>) -> View {
        let whole = Mapping::whole(&dims);
        if let Some(&term) = self.ids.get(&term) {
            return View { term, mapping: whole };
        }
        let read = || term.views().into_iter().map(|view| &self.entries[view.term]);
        let is_stored = |name: &str| self.facts.tensor(name).is_some();
        let is_constant = read().all(|entry| entry.is_constant)
            && match &term {
                Term::Value { name, .. } => is_stored(name),
                Term::Transform(transform) => transform.names().all(is_stored),
                _ => true,
            };
        let entry = Entry {
            dims,
            depth: 1 + read().map(|entry| entry.depth).max().unwrap_or(0),
            is_constant,
            follows_transform: match &term {
                Term::Transform(_) => true,
                Term::Value { name, .. } => self.spectra.contains(&name[..]),
                _ => read().any(|entry| entry.follows_transform),
            },
            term: term.clone(),
        };
        self.ids.insert(term, self.entries.len());
        self.entries.push(entry);
        View { term: self.entries.len() - 1, mapping: whole }
    }
}
