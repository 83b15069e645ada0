//! A graph's value as pieces. An axis that a reshape has merged stays several axes of the pieces.

use super::super::{Layer, Mapping, Pieces};
use crate::facts::{Sym, product};

/// The lengths that each axis of a value is made of, from the outermost.
pub type Factors = Vec<Vec<Sym>>;

#[derive(Clone)]
pub struct Shaped {
    /// None of its axes has length 1.
    pub pieces: Pieces,
    /// How many of those make each axis of the value.
    pub groups: Vec<usize>,
}

/// Where the factors of axis `dim` start among all of them.
pub fn first_factor(factors: &Factors, dim: usize) -> usize {
    factors[..dim].iter().map(Vec::len).sum()
}

impl Shaped {
    pub fn of(pieces: Pieces) -> Self {
        Self::new(&pieces, vec![1; pieces.dims.len()])
    }

    pub fn new(pieces: &Pieces, mut groups: Vec<usize>) -> Self {
        let (mut order, mut axes) = (Vec::new(), 0..);
        for count in &mut groups {
            let long: Vec<_> = axes
                .by_ref()
                .take(*count)
                .filter(|&axis| !pieces.dims[axis].is(1))
                .map(Some)
                .collect();
            *count = long.len();
            order.extend(long);
        }
        Self { pieces: pieces.moved(&Mapping::ordering(&pieces.dims, &order)), groups }
    }

    /// Pieces whose axes are as many as these factors.
    pub fn like(pieces: &Pieces, factors: &Factors) -> Self {
        Self::new(pieces, factors.iter().map(Vec::len).collect())
    }

    pub fn factors(&self) -> Factors {
        let mut lens = self.pieces.dims.iter().cloned();
        self.groups.iter().map(|&count| lens.by_ref().take(count).collect()).collect()
    }

    /// With each of these axes as one factor, though it be 1.
    pub fn factors_with_whole(&self, whole: impl IntoIterator<Item = usize>) -> Factors {
        let mut factors = self.factors();
        whole.into_iter().for_each(|dim| factors[dim] = vec![product(&factors[dim])]);
        factors
    }

    pub fn dims(&self) -> Vec<Sym> {
        self.factors().iter().map(product).collect()
    }

    pub fn rank(&self) -> usize {
        self.groups.len()
    }

    /// Axis `k` is the old axis `order[k]`, or a new one of length 1. Any that is left out has length 1.
    pub fn rearranged(&self, order: &[Option<usize>]) -> Self {
        let factors = self.factors();
        let axes = order
            .iter()
            .flatten()
            .flat_map(|&dim| (first_factor(&factors, dim)..).take(self.groups[dim]));
        let mapping = Mapping::ordering(&self.pieces.dims, &axes.map(Some).collect::<Vec<_>>());
        let groups = order.iter().map(|dim| dim.map_or(0, |dim| self.groups[dim])).collect();
        Self { pieces: self.pieces.moved(&mapping), groups }
    }
}

impl Layer<'_> {
    /// The `dims` hold as many elements as the value.
    pub(super) fn reshape(&mut self, value: &Shaped, dims: &[Sym]) -> Shaped {
        self.regrouped(&value.pieces, dims).unwrap_or_else(|| self.copied(value, dims))
    }

    /// By a reshape that is written as it is.
    pub(super) fn copied(&mut self, value: &Shaped, dims: &[Sym]) -> Shaped {
        let whole = self.joined(&value.pieces);
        Shaped::of(self.reshaped(&whole, dims.into()).into())
    }

    /// `None` unless splitting some axes lets each of the `dims` be a run of them.
    fn regrouped(&mut self, pieces: &Pieces, dims: &[Sym]) -> Option<Shaped> {
        let (mut pieces, mut groups, mut next) = (pieces.clone(), Vec::new(), 0);
        for wanted in dims {
            let first = next;
            let is_run = |end: &usize| product(&pieces.dims[first..*end]) == *wanted;
            next = match (first..=pieces.dims.len()).find(is_run) {
                Some(end) => end,
                None => {
                    let (axis, lens) = (first..pieces.dims.len()).find_map(|axis| {
                        Some((
                            axis,
                            completing(
                                &product(&pieces.dims[first..axis]),
                                &pieces.dims[axis],
                                wanted,
                            )?,
                        ))
                    })?;
                    pieces = self.split_pieces(&pieces, axis, &lens)?;
                    axis + 1
                }
            };
            groups.push(next - first);
        }
        (next == pieces.dims.len()).then_some(Shaped { pieces, groups })
    }

    /// The value's pieces, with exactly these axes.
    pub(super) fn factored(&mut self, value: &Shaped, factors: &Factors) -> Pieces {
        let dims = factors.concat();
        let plain = self
            .regrouped(&value.pieces, &dims)
            .filter(|shaped| shaped.groups.iter().all(|&count| count < 2));
        let Shaped { pieces, groups } = plain.unwrap_or_else(|| self.copied(value, &dims));
        let mut axes = 0..;
        let order: Vec<_> =
            groups.iter().map(|&count| if count == 1 { axes.next() } else { None }).collect();
        pieces.moved(&Mapping::ordering(&pieces.dims, &order))
    }

    /// The value, broadcast to the axes of `frame`. Its own axis `k` is the frame's axis `places[k]`.
    pub(super) fn spread(&mut self, value: &Shaped, places: &[usize], frame: &Factors) -> Pieces {
        let own = value
            .groups
            .iter()
            .zip(places)
            .map(|(&count, &dim)| if count == 0 { Vec::new() } else { frame[dim].clone() });
        let own: Factors = own.collect();
        let axes = own
            .iter()
            .zip(places)
            .flat_map(|(lens, &dim)| (first_factor(frame, dim)..).take(lens.len()));
        let (axes, pieces): (Vec<_>, _) = (axes.collect(), self.factored(value, &own));
        pieces.moved(&Mapping::moving(&pieces.dims, frame.concat(), |axis| Some(axes[axis])))
    }
}

/// Two factors of `len`, of which the first takes `done` to `wanted`. A free length is never split.
fn completing(done: &Sym, len: &Sym, wanted: &Sym) -> Option<[Sym; 2]> {
    let (len, ratio) = (len.known()?, wanted.estimate(2.0) / done.estimate(2.0));
    let outer = ratio.round() as i64;
    ((2..len).contains(&outer) && len % outer == 0 && done * outer == *wanted)
        .then(|| [outer, len / outer].map(Sym::from))
}
