//! Sums of products: `Einsum` and `MatMul`, and the several real ones that make a complex one.

use super::view::{reordering, walked_axes};
use super::{Index, Layer, Mapping, Operation, Pieces, Term, View};
use crate::facts::Sym;

/// A complex product has two axes of length 2, and a small batch may add two more.
const MAX_PAIR_AXES: usize = 4;

/// The sum of `data * weights` over their last `summed` axes. The two have one shape.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Contraction {
    pub data: View,
    pub weights: View,
    pub summed: usize,
}

impl Contraction {
    /// The rank of its result.
    pub fn kept(&self) -> usize {
        self.data.rank() - self.summed
    }

    pub fn summed_dims(&self) -> &[Sym] {
        &self.data.dims[self.kept()..]
    }
}

impl Layer<'_> {
    /// The contraction that makes just the elements of `view`.
    pub(super) fn as_contraction(&self, view: &View) -> Option<Contraction> {
        let Term::Contraction(term) = self.term(view.term) else { return None };
        let mapping = view.followed_by(term.summed_dims());
        Some(Contraction {
            data: term.data.then(&mapping)?,
            weights: term.weights.then(&mapping)?,
            ..*term
        })
    }

    pub(super) fn contraction(&mut self, mut term: Contraction) -> View {
        // A sum has no order, so it walks the data forwards.
        for axis in term.kept()..term.data.rank() {
            let is_backwards = |index: &Index| index.walk == Some((axis, -1));
            if let Some(len) =
                term.data.dims[axis].size().filter(|_| term.data.index.iter().any(is_backwards))
            {
                let turned = Mapping::slicing(&term.data.dims, axis, len - 1, -1, len);
                (term.data, term.weights) =
                    (self.viewed(&term.data, &turned), self.viewed(&term.weights, &turned));
            }
        }
        let (kept, dims) = (term.kept(), &term.data.dims);
        let (mut order, mut summed): (Vec<_>, Vec<_>) =
            walked_axes([&term.data, &term.weights]).into_iter().partition(|&axis| axis < kept);
        summed.extend((kept..dims.len()).filter(|&axis| {
            !(dims[axis].is(1) || term.data.walks(axis) || term.weights.walks(axis))
        }));
        if summed.is_empty() {
            let outer: Vec<_> = (0..kept).map(Some).collect();
            return self.pointwise(
                Operation::MUL,
                vec![term.data.ordered(&outer), term.weights.ordered(&outer)],
            );
        }
        let [result, back] = reordering(&dims[..kept], &order);
        order.extend(&summed);
        let [there, _] = reordering(dims, &order);
        let [data, weights] = [&term.data, &term.weights].map(|view| view.moved(&there));
        let term = Contraction { data, weights, summed: summed.len() };
        self.add(Term::Contraction(term), result.dims).moved(&back)
    }

    /// As [`Self::contraction`]. If the data is a spectrum whose parts were copied, swapped or
    /// negated, that is done to the weights instead.
    pub(super) fn contract(&mut self, data: &Pieces, weights: &View, summed: usize) -> View {
        let term = Contraction { data: self.joined(data), weights: weights.clone(), summed };
        if !self.is_spectral(&term.data) || self.is_spectral(weights) {
            return self.contraction(term);
        }
        let scaled = self.with_constant(Operation::MUL, &term.data);
        if let Some([inner, factor]) = &scaled
            && let Some(weights) = self.scaled_weights(weights, factor)
        {
            self.simplifications += 1;
            return self.contraction(Contraction { data: inner.clone(), weights, summed });
        }
        let pairs: Vec<_> = (0..data.dims.len()).filter(|&axis| data.dims[axis].is(2)).collect();
        let is_copied = scaled.is_some() || data.only().is_none();
        if let (true, [axis, ..]) = (is_copied && pairs.len() <= MAX_PAIR_AXES, &pairs[..]) {
            let [first, second] = [0, 1].map(|at| {
                let half = Mapping::slicing(&data.dims, *axis, at, 1, 1);
                let (data, weights) = (self.mapped(data, &half), self.viewed(weights, &half));
                self.contract(&data, &weights, summed)
            });
            let whole = match *axis < term.kept() {
                true => self.zip(&first, &second, *axis),
                false => self.sum_of_contractions(&first, &second, 1.0),
            };
            if let Some(whole) = whole {
                return whole;
            }
        }
        self.contraction(term)
    }

    /// The weights times a constant that does not enlarge them.
    pub(super) fn scaled_weights(&mut self, weights: &View, factor: &View) -> Option<View> {
        let fits = (0..factor.rank()).all(|axis| !factor.walks(axis) || weights.walks(axis));
        (fits && self.is_tame(factor))
            .then(|| self.pointwise(Operation::MUL, vec![weights.clone(), factor.clone()]))
    }

    /// `x` times a constant, if `x` is a contraction and the constant is one number. Other weights
    /// are often shared by the two parts of a spectrum, and a factor on one would double them.
    pub(super) fn scaled_contraction(&mut self, x: &View, factor: &View) -> Option<View> {
        let term = self.as_contraction(x).filter(|term| self.is_constant(&term.weights))?;
        (0..factor.rank()).all(|axis| !factor.walks(axis)).then_some(())?;
        let spread = Mapping::moving(&x.dims, term.data.dims.clone(), Some);
        let weights = self.scaled_weights(&term.weights, &factor.moved(&spread))?;
        Some(self.contraction(Contraction { weights, ..term }))
    }

    /// `a + sign * b`, if they are contractions of data that zips. Each may have a constant bias.
    pub(super) fn sum_of_contractions(&mut self, a: &View, b: &View, sign: f64) -> Option<View> {
        let [(first, own_bias), (second, other_bias)] =
            [a, b].map(|view| match self.with_constant(Operation::ADD, view) {
                Some([inner, bias]) => (self.as_contraction(&inner), Some(bias)),
                None => (self.as_contraction(view), None),
            });
        let mut signed = |view: View| if sign < 0.0 { self.negated(&view) } else { view };
        let (first, second) = (first?, second?);
        (first.data.dims == second.data.dims).then_some(())?;
        let mut both = [first, Contraction { weights: signed(second.weights), ..second }];
        let biases: Vec<_> = own_bias.into_iter().chain(other_bias.map(signed)).collect();

        // The real part and the imaginary part of a product must agree on the order.
        let starts =
            |view: &View| Vec::from_iter(view.index.iter().map(|index| index.start.entries));
        both.sort_by_key(|term| (term.data.term, starts(&term.data)));
        let axis = both[0].data.rank();
        let wider = Mapping::inserting(&both[0].data.dims, axis);
        let [first, second] =
            both.each_ref().map(|term| [&term.data, &term.weights].map(|view| view.moved(&wider)));
        let data = self.zip(&first[0], &second[0], axis).filter(|data| data.walks(axis))?;
        let weights = self.zip_operands(&first[1], &second[1], axis)?;
        let sum = self.contraction(Contraction { data, weights, summed: both[0].summed + 1 });
        let bias = biases.into_iter().reduce(|a, b| self.pointwise(Operation::ADD, vec![a, b]));
        Some(
            bias.into_iter().fold(sum, |sum, bias| self.pointwise(Operation::ADD, vec![sum, bias])),
        )
    }
}
