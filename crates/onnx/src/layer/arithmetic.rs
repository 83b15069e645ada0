//! Terms that compute element by element.

use dftops_core::DType;
use dftops_core::operator::Form;

use super::view::{reordering, walked_axes};
use super::{Daring, Layer, Mapping, Piece, Pieces, Term, View};
use crate::proto::AttributeProto;

/// Constant factors of these sizes are multiplied together. Others might leave float32's range.
const TAME_SIZES: std::ops::Range<f64> = 1e-15..1e15;

/// The standard operators that give 0 for 0.
const ZERO_KEEPING: [&str; 11] =
    ["Abs", "Elu", "Erf", "Gelu", "LeakyRelu", "Mish", "Relu", "Selu", "Sin", "Sqrt", "Tanh"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// With any attributes, as [`Layer::attributes`] has them.
    Standard(&'static str, Option<usize>),
    /// PyTorch's `softshrink`. The second operand is its threshold.
    SoftShrink,
    /// Of complex numbers, whose parts lie along this axis.
    Product { parts_axis: usize, conjugates: bool },
}

impl Operation {
    pub const ADD: Self = Self::Standard("Add", None);
    pub const SUB: Self = Self::Standard("Sub", None);
    pub const MUL: Self = Self::Standard("Mul", None);
    pub const DIV: Self = Self::Standard("Div", None);
    pub const NEG: Self = Self::Standard("Neg", None);
    pub const POW: Self = Self::Standard("Pow", None);
    pub const SQRT: Self = Self::Standard("Sqrt", None);

    /// Whether an element of its result depends on others along this axis.
    pub(super) fn mixes(self, axis: usize) -> bool {
        matches!(self, Self::Product { parts_axis, .. } if parts_axis == axis)
    }

    /// For operands that are read through `mapping`. `None` if that parts what the operation mixes.
    fn through(self, mapping: &Mapping) -> Option<Self> {
        let Self::Product { parts_axis, conjugates } = self else { return Some(self) };
        let parts_axis = mapping.index[parts_axis].axis().filter(|_| mapping.keeps(parts_axis))?;
        Some(Self::Product { parts_axis, conjugates })
    }
}

impl Layer<'_> {
    /// The number by which [`Self::attributes`] gives these again. Equal ones get one number.
    pub(super) fn keep_attributes(&mut self, attributes: &[AttributeProto]) -> Option<usize> {
        let known = self.attributes.iter().position(|each| each == attributes);
        (!attributes.is_empty()).then(|| {
            known.unwrap_or_else(|| {
                self.attributes.push(attributes.into());
                self.attributes.len() - 1
            })
        })
    }

    pub fn attributes(&self, number: Option<usize>) -> &[AttributeProto] {
        number.map_or(&[], |number| &self.attributes[number])
    }

    /// The operation and the operands that make just the elements of `view`.
    pub(super) fn as_pointwise(&self, view: &View) -> Option<(Operation, Vec<View>)> {
        let Term::Pointwise(operation, operands) = self.term(view.term) else { return None };
        let operands = operands.iter().map(|operand| operand.then(view));
        Some((operation.through(view)?, operands.collect::<Option<_>>()?))
    }

    /// The other operand and the constant, if it is this operation on the two.
    pub(super) fn with_constant(&self, operation: Operation, view: &View) -> Option<[View; 2]> {
        let (own, operands) = self.as_pointwise(view)?;
        let operands: [_; 2] = operands.try_into().ok().filter(|_| own == operation)?;
        self.is_constant(&operands[1]).then_some(operands)
    }

    /// The operands have one shape. Zeros stay gaps where the operation keeps them.
    pub(super) fn apply(&mut self, operation: Operation, operands: &[Pieces]) -> Pieces {
        if let (Operation::ADD, [a, b]) = (operation, operands)
            && a.pieces.iter().all(|own| b.pieces.iter().all(|other| !own.overlaps(other)))
        {
            self.simplifications += 1;
            let pieces = [&a.pieces[..], &b.pieces].concat();
            return self.merged(Pieces { dims: a.dims.clone(), pieces });
        }
        let mut views: Vec<_> = operands.iter().map(|operand| self.joined(operand)).collect();
        let mut first = &operands[0];
        if operation == Operation::MUL && self.is_constant(&views[0]) {
            views.swap(0, 1);
            first = &operands[1];
        }
        let keeps_zeros = match operation {
            Operation::SoftShrink | Operation::NEG => true,
            Operation::MUL => self.all_numbers(&views[1], f64::is_finite),
            Operation::DIV => self.all_numbers(&views[1], f64::is_normal),
            Operation::Standard(name, _) => ZERO_KEEPING.contains(&name),
            Operation::Product { .. } => false,
        };
        if !(keeps_zeros && first.has_gaps()) {
            return self.pointwise(operation, views).into();
        }
        let pieces = first.pieces.iter().map(|Piece { at, view }| {
            let mut within = Mapping::whole(&first.dims);
            within.dims = view.dims.clone();
            within
                .index
                .iter_mut()
                .zip(at)
                .for_each(|(index, &at)| index.start.entries = at as i32);
            let within = within.tidied();
            let others: Vec<_> =
                views[1..].iter().map(|other| self.viewed(other, &within)).collect();
            Piece {
                at: at.clone(),
                view: self.pointwise(operation, [vec![view.clone()], others].concat()),
            }
        });
        Pieces { dims: first.dims.clone(), pieces: pieces.collect() }
    }

    pub(super) fn pointwise(&mut self, operation: Operation, mut operands: Vec<View>) -> View {
        let rank = |view: &View| (self.is_constant(view), !self.is_spectral(view));
        if matches!(operation, Operation::ADD | Operation::MUL)
            && rank(&operands[1]) < rank(&operands[0])
        {
            operands.swap(0, 1);
        }
        if self.is_spectral(&operands[0])
            && let Some(simpler) = self.simpler(operation, &operands)
        {
            return simpler;
        }
        self.plain_pointwise(operation, operands)
    }

    fn plain_pointwise(&mut self, operation: Operation, operands: Vec<View>) -> View {
        let mut order = walked_axes(&operands);
        if let Operation::Product { parts_axis, .. } = operation {
            order.retain(|&axis| axis != parts_axis);
            order.push(parts_axis);
        }
        let [there, back] = reordering(&operands[0].dims, &order);
        let operation = operation.through(&there).unwrap_or(operation);
        let operands = operands.iter().map(|operand| operand.moved(&there)).collect();
        self.add(Term::Pointwise(operation, operands), there.dims).moved(&back)
    }

    fn simpler(&mut self, operation: Operation, operands: &[View]) -> Option<View> {
        let simpler = match (operation, operands) {
            (Operation::NEG, [x]) => return Some(self.negated(x)),
            (Operation::DIV, [x, divisor]) if self.is_tame(divisor) => {
                let one = self.number(1.0, &x.dims);
                let factor = self.pointwise(Operation::DIV, vec![one, divisor.clone()]);
                return Some(self.pointwise(Operation::MUL, vec![x.clone(), factor]));
            }
            (Operation::POW, [x, exponent]) if self.all_numbers(exponent, |it| it == 2.0) => {
                return Some(self.pointwise(Operation::MUL, vec![x.clone(), x.clone()]));
            }
            (Operation::POW, [x, exponent]) if self.all_numbers(exponent, |it| it == 0.5) => {
                self.reformed(x, Form::Power, Form::Magnitude)
            }
            (Operation::SQRT, [x]) => self.reformed(x, Form::Power, Form::Magnitude),
            (Operation::MUL, [x, same]) if x == same => {
                self.reformed(x, Form::Magnitude, Form::Power)
            }
            (Operation::MUL, [x, factor]) => self.absorbing(x, factor),
            (Operation::ADD, [a, b]) => {
                self.power_of(a, b).or_else(|| self.sum_of_contractions(a, b, 1.0))
            }
            (Operation::SUB, [a, b]) => self.sum_of_contractions(a, b, -1.0),
            _ => None,
        };
        self.simplifications += usize::from(simpler.is_some());
        simpler
    }

    pub(super) fn negated(&mut self, view: &View) -> View {
        let minus_one = self.number(-1.0, &view.dims);
        self.pointwise(Operation::MUL, vec![view.clone(), minus_one])
    }

    /// Whether it is a constant that may be multiplied into others.
    pub(super) fn is_tame(&mut self, view: &View) -> bool {
        let is_wide = matches!(self.dtype, DType::F32 | DType::F64);
        self.all_numbers(view, |number| match is_wide {
            true => number == 0.0 || TAME_SIZES.contains(&number.abs()),
            false => number.abs() == 1.0,
        })
    }

    /// `x` times a constant, if the constants that `x` is made with can take that in.
    fn absorbing(&mut self, x: &View, factor: &View) -> Option<View> {
        self.is_tame(factor).then_some(())?;
        if self.all_numbers(factor, |number| number == 1.0) {
            return Some(x.clone());
        }
        if let Some(scaled) = self.scaled_contraction(x, factor) {
            return Some(scaled);
        }
        let (operation, mut operands) = self.as_pointwise(x)?;
        if let Operation::Product { parts_axis, .. } = operation {
            let weights = operands.iter_mut().find(|operand| self.is_constant(operand))?;
            (!factor.walks(parts_axis) && self.is_tame(weights)).then_some(())?;
            *weights = self.scaled_weights(weights, factor)?;
            return Some(self.pointwise(operation, operands));
        }
        if matches!(operation, Operation::ADD | Operation::SUB) && self.daring == Daring::Bold {
            let terms = operands.iter().map(|term| self.rescaled(term, factor));
            let terms = terms.collect::<Option<_>>()?;
            return Some(self.pointwise(operation, terms));
        }
        self.rescaled(x, factor)
    }

    /// The same, for an `x` that is itself a product with a constant no smaller than this one.
    fn rescaled(&mut self, x: &View, factor: &View) -> Option<View> {
        let [inner, own] = self.with_constant(Operation::MUL, x)?;
        let nest = |a: &View, b: &View| (0..a.rank()).all(|axis| !a.walks(axis) || b.walks(axis));
        (self.is_tame(&own) && (nest(&own, factor) || nest(factor, &own))).then_some(())?;
        let both = self.pointwise(Operation::MUL, vec![own, factor.clone()]);
        Some(self.pointwise(Operation::MUL, vec![inner, both]))
    }

    /// What it is the square of.
    pub(super) fn as_square(&self, view: &View) -> Option<View> {
        let (operation, mut operands) = self.as_pointwise(view)?;
        (operation == Operation::MUL && operands[0] == operands[1]).then(|| operands.remove(0))
    }

    /// `a + b`, if they are the squares of a transform's two parts.
    fn power_of(&mut self, a: &View, b: &View) -> Option<View> {
        let wider = Mapping::inserting(&a.dims, a.rank());
        let [re, im] = [self.as_square(a)?, self.as_square(b)?].map(|part| part.moved(&wider));
        let both = (re.term == im.term).then(|| self.zip(&re, &im, a.rank()))??;
        self.size(&both, a.rank(), Form::Power)
    }
}
