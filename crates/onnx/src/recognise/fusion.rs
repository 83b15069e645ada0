//! What the recogniser finds: one node that computes what several did.

use dftops_core::operator::Node;

use super::Declined;

#[derive(Clone, Debug)]
pub struct Fusion {
    /// The positions of the nodes that it makes needless, ascending. They read every value named here.
    pub replaced: Vec<usize>,
    pub node: Node,
    pub inputs: Vec<Operand>,
    /// The node's free lengths.
    pub lengths: Vec<Size>,
    pub output: String,
    /// From the node's result to `output`.
    pub output_view: UnitAxes,
}

/// A transform, an overlap-add or an envelope that a node before it did not take in.
#[derive(Clone, Debug)]
pub struct Left {
    /// The value that it makes.
    pub output: String,
    /// The output of the node before it. `None` for a transform that became no node at all.
    pub after: Option<String>,
    pub reason: Declined,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Value {
        name: String,
        view: UnitAxes,
    },
    /// To be held in the type of the first input.
    Constant {
        shape: Vec<usize>,
        values: Vec<f64>,
    },
}

impl Operand {
    pub fn name(&self) -> Option<&str> {
        if let Self::Value { name, .. } = self { Some(name) } else { None }
    }
}

/// A tensor with axes of 1 dropped or added, which moves no data.
#[derive(Clone, Debug)]
pub struct UnitAxes {
    rank: usize,
    sources: Vec<Option<usize>>,
}

impl UnitAxes {
    /// `sources` has, for each new axis, the old one that it is. `None` if they are out of order.
    pub(super) fn new(
        rank: usize,
        sources: impl IntoIterator<Item = Option<usize>>,
    ) -> Option<Self> {
        let sources: Vec<_> = sources.into_iter().collect();
        sources.iter().flatten().is_sorted().then_some(Self { rank, sources })
    }

    pub(super) fn whole(rank: usize) -> Self {
        Self { rank, sources: (0..rank).map(Some).collect() }
    }

    /// `None` if `viewed` has another rank, or a dropped axis is not 1.
    pub fn shape(&self, viewed: &[usize]) -> Option<Vec<usize>> {
        let fits =
            viewed.len() == self.rank && self.dropped().iter().all(|&axis| viewed[axis] == 1);
        fits.then(|| self.sources.iter().map(|at| at.map_or(1, |axis| viewed[axis])).collect())
    }

    /// As `Squeeze` takes them.
    pub fn dropped(&self) -> Vec<usize> {
        (0..self.rank).filter(|&axis| !self.sources.contains(&Some(axis))).collect()
    }

    /// As an `Unsqueeze` after that takes them.
    pub fn added(&self) -> Vec<usize> {
        (0..self.sources.len()).filter(|&axis| self.sources[axis].is_none()).collect()
    }
}

/// A length that is known only at run time.
#[derive(Clone, Debug)]
pub enum Size {
    Constant(i64),
    Dim {
        name: String,
        axis: usize,
    },
    /// Of an integer scalar or vector.
    Element {
        name: String,
        index: usize,
    },
    Sum(Box<[Size; 2]>),
    Min(Box<[Size; 2]>),
}

impl Size {
    /// `dim` and `element` look up the variants of their names.
    pub fn evaluate(
        &self,
        dim: &dyn Fn(&str, usize) -> Option<i64>,
        element: &dyn Fn(&str, usize) -> Option<i64>,
    ) -> Option<i64> {
        let both = |[a, b]: &[Self; 2]| a.evaluate(dim, element).zip(b.evaluate(dim, element));
        match self {
            Self::Constant(value) => Some(*value),
            Self::Dim { name, axis } => dim(name, *axis),
            Self::Element { name, index } => element(name, *index),
            Self::Sum(terms) => both(terms).and_then(|(a, b)| a.checked_add(b)),
            Self::Min(terms) => both(terms).map(|(a, b)| a.min(b)),
        }
    }

    /// The values that it reads.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Dim { name, .. } | Self::Element { name, .. } => vec![name],
            Self::Sum(terms) | Self::Min(terms) => terms.iter().flat_map(Self::names).collect(),
        }
    }
}
