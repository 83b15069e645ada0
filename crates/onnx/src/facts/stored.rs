//! The elements of a stored tensor, at one index or at all those that an unknown index may be.

use dftops_core::DType;

use super::Sym;
use super::element::Element;
use super::sym::Term;
use crate::proto::Type;

/// A tensor's data, in row-major order.
pub(super) struct Stored<'a> {
    pub element: Type,
    pub bytes: &'a [u8],
}

impl Stored<'_> {
    /// At an unknown index, one pass over the data shows whether a formula gives all that it may reach:
    /// integers that rise in even steps, or one real number.
    pub fn at(&self, dims: &[Sym], index: &[Sym]) -> Option<Element> {
        let mut flat = Sym::default();
        for (at, len) in index.iter().zip(dims) {
            at.is_below(len.known()?).then_some(())?;
            flat = flat * len + at;
        }
        let (first, mut terms) = flat.linear()?;
        // The last is the inner loop.
        terms.sort_by_key(|term| (term.count > 64, -term.step.abs()));
        let size = self.element.size_bytes()?;
        let word = |at: i64| self.bytes.get(usize::try_from(at).ok()? * size..)?.get(..size);
        if self.element.float().is_some() {
            let (value, rises) = (word(first)?, vec![0; terms.len()]);
            follows(&terms, &rises, (first, 0), &|at, _| word(at) == Some(value)).then_some(())?;
            return Some(Element::Real(self.real(value)?.into()));
        }
        let int = |at| match self.element {
            Type::BOOL => Some(i64::from(word(at)? != [0])),
            Type::I32 => Some(i32::from_le_bytes(word(at)?.try_into().ok()?).into()),
            Type::I64 => Some(i64::from_le_bytes(word(at)?.try_into().ok()?)),
            _ => None,
        };
        let start = int(first)?;
        let rises = terms.iter().map(|term| int(first + term.step)?.checked_sub(start));
        let rises: Vec<_> = rises.collect::<Option<_>>()?;
        let is_right = |at, expected| int(at).map(i128::from) == Some(expected);
        follows(&terms, &rises, (first, start.into()), &is_right).then_some(())?;
        let terms = terms.iter().zip(rises).map(|(term, rise)| &term.unknown * rise);
        Some(Element::Int(terms.fold(Sym::from(start), |sum, term| sum + &term)))
    }

    fn real(&self, word: &[u8]) -> Option<f64> {
        Some(match self.element.float()? {
            DType::F32 => f32::from_le_bytes(word.try_into().ok()?).into(),
            dtype => dtype.decode(word)[0],
        })
    }
}

/// Whether each place that the terms reach from `at` holds the value that their `rises` lead to.
fn follows(
    terms: &[Term],
    rises: &[i64],
    (at, value): (i64, i128),
    holds: &impl Fn(i64, i128) -> bool,
) -> bool {
    let ([term, terms @ ..], [rise, rises @ ..]) = (terms, rises) else { return holds(at, value) };
    let mut reached =
        (0..term.count).map(|k| (at + k * term.step, value + i128::from(k) * i128::from(*rise)));
    match terms {
        [] => reached.all(|(at, value)| holds(at, value)),
        _ => reached.all(|next| follows(terms, rises, next, holds)),
    }
}
