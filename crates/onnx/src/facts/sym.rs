//! Integers that may be known only at run time, in a form in which equal ones compare equal.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dftops_core::dim::{Algebra, Op};

/// A larger expression is forgotten, so that a deep network cannot make one grow without end.
const MAX_ATOMS: usize = 48;
/// Most lengths that broadcast are not asked about again, so only a short one is remembered.
const MAX_BROADCAST_ATOMS: usize = 6;

/// A polynomial. Two that differ may still be equal at run time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sym {
    constant: i64,
    /// The sorted factors of each term, and its coefficient, which is not 0.
    terms: BTreeMap<Vec<Atom>, i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Atom {
    Unknown {
        id: u64,
        least: Option<i64>,
    },
    /// Any of `0..count`, where `count` is at least 2.
    Below {
        id: u64,
        count: i64,
    },
    Quotient(Sym, i64),
    Min(Vec<Sym>),
    /// The length to which axes of these lengths broadcast. They are sorted.
    Broadcast(Arc<[Sym]>),
}

/// `step` times an unknown number, which is any of `0..count`.
pub(super) struct Term {
    pub unknown: Sym,
    pub count: i64,
    pub step: i64,
}

fn new_id() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl Sym {
    /// A number that equals no other.
    pub fn unknown() -> Self {
        Self::at_least(None)
    }

    /// An unknown axis length. Proofs take it that no tensor is empty.
    pub fn length() -> Self {
        Self::at_least(Some(1))
    }

    /// Any position along an axis of this length.
    pub fn index(len: &Self) -> Self {
        match len.known() {
            Some(1) => 0.into(),
            Some(count @ 2..) => Self::of(Atom::Below { id: new_id(), count }),
            _ => Self::at_least(Some(0)),
        }
    }

    fn at_least(least: Option<i64>) -> Self {
        Self::of(Atom::Unknown { id: new_id(), least })
    }

    fn of(atom: Atom) -> Self {
        Self::sum([(vec![atom], Some(1))])
    }

    /// `None` is a coefficient that overflowed.
    fn sum(terms: impl IntoIterator<Item = (Vec<Atom>, Option<i64>)>) -> Self {
        let mut sum = Self::default();
        for (atoms, coefficient) in terms {
            let total = match atoms[..] {
                [] => &mut sum.constant,
                _ => sum.terms.entry(atoms).or_default(),
            };
            match coefficient.and_then(|coefficient| total.checked_add(coefficient)) {
                Some(added) => *total = added,
                None => return Self::unknown(),
            }
        }
        sum.terms.retain(|_, coefficient| *coefficient != 0);
        if sum.atom_count() > MAX_ATOMS { Self::unknown() } else { sum }
    }

    fn all_terms(&self) -> impl Iterator<Item = (&[Atom], i64)> {
        let terms = self.terms.iter().map(|(atoms, &coefficient)| (&atoms[..], coefficient));
        terms.chain([(&[][..], self.constant)])
    }

    fn atom_count(&self) -> usize {
        let count = |atom: &Atom| match atom {
            Atom::Unknown { .. } | Atom::Below { .. } => 1,
            Atom::Broadcast(all) => 1 + all.iter().map(Self::atom_count).sum::<usize>(),
            Atom::Quotient(dividend, _) => 1 + dividend.atom_count(),
            Atom::Min(all) => 1 + all.iter().map(Self::atom_count).sum::<usize>(),
        };
        self.terms.keys().flatten().map(count).sum()
    }

    pub fn known(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn size(&self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// Its value if every unknown number is `usual`.
    pub fn estimate(&self, usual: f64) -> f64 {
        let of = |atom: &Atom| match atom {
            Atom::Unknown { .. } | Atom::Below { .. } => usual,
            Atom::Quotient(dividend, divisor) => dividend.estimate(usual) / *divisor as f64,
            Atom::Broadcast(all) => all.iter().map(|each| each.estimate(usual)).fold(1.0, f64::max),
            Atom::Min(all) => all.iter().map(|each| each.estimate(usual)).fold(f64::MAX, f64::min),
        };
        self.all_terms().map(|(atoms, k)| atoms.iter().map(of).product::<f64>() * k as f64).sum()
    }

    /// A bound from below.
    fn least(&self) -> Option<i64> {
        if let Some((coefficient, cases)) = self.cases() {
            let bounds = cases.iter().map(Self::least);
            return if coefficient > 0 { bounds.min()? } else { bounds.max()? };
        }
        let least = |atom: &Atom| match atom {
            Atom::Unknown { least, .. } => *least,
            Atom::Below { .. } => Some(0),
            Atom::Broadcast(_) => Some(1),
            Atom::Quotient(dividend, divisor) => Some(dividend.least()?.div_euclid(*divisor)),
            Atom::Min(all) => all.iter().map(Self::least).min()?,
        };
        self.terms.iter().try_fold(self.constant, |sum, (atoms, &coefficient)| {
            let mut factors = atoms.iter().map(least).chain([Some(coefficient)]);
            let term = factors.try_fold(1, |product: i64, factor| {
                product.checked_mul(factor.filter(|&factor| factor >= 0)?)
            });
            sum.checked_add(term?)
        })
    }

    pub fn is_never_negative(&self) -> bool {
        self.least().is_some_and(|least| least >= 0)
    }

    /// Its constant and its terms, if each term is a multiple of one position along a known axis.
    pub(super) fn linear(&self) -> Option<(i64, Vec<Term>)> {
        let terms = self.terms.iter().map(|(atoms, &step)| match atoms[..] {
            [ref atom @ Atom::Below { count, .. }] => {
                Some(Term { unknown: Self::of(atom.clone()), count, step })
            }
            _ => None,
        });
        Some((self.constant, terms.collect::<Option<_>>()?))
    }

    /// Whether it is surely among `0..count`.
    pub(super) fn is_below(&self, count: i64) -> bool {
        let bounds =
            self.terms.iter().try_fold([self.constant; 2], |[least, most], (atoms, step)| {
                let [Atom::Below { count, .. }] = atoms[..] else { return None };
                let reach = step.checked_mul(count - 1)?;
                Some([least.checked_add(reach.min(0))?, most.checked_add(reach.max(0))?])
            });
        bounds.is_some_and(|[least, most]| least >= 0 && most < count)
    }

    /// The quotient, rounded down. `divisor` is positive.
    pub fn over(&self, divisor: i64) -> Self {
        if let Some(value) = self.known() {
            return value.div_euclid(divisor).into();
        }
        let part = |of: fn(i64, i64) -> i64| {
            Self::sum(self.all_terms().map(|(atoms, k)| (atoms.to_vec(), Some(of(k, divisor)))))
        };
        let (whole, rest) = (part(i64::div_euclid), part(i64::rem_euclid));
        if rest.is_below(divisor) {
            whole
        } else {
            whole + &Self::of(Atom::Quotient(rest, divisor))
        }
    }

    /// The quotient, if `divisor` is one term that divides each of this number's.
    pub fn exactly_over(&self, divisor: &Self) -> Option<Self> {
        let (atoms, coefficient) = divisor.only_term().filter(|term| term.1 > 0)?;
        let terms = self.all_terms().filter(|term| term.1 != 0).map(|(own, k)| {
            let mut rest = own.to_vec();
            for atom in atoms {
                rest.remove(rest.iter().position(|each| each == atom)?);
            }
            (k % coefficient == 0).then_some((rest, Some(k / coefficient)))
        });
        Some(Self::sum(terms.collect::<Option<Vec<_>>>()?))
    }

    /// The length to which two free axes broadcast.
    pub fn broadcast(&self, other: &Self) -> Self {
        let mut all: Vec<_> = self.broadcast_of().iter().chain(other.broadcast_of()).collect();
        all.sort();
        all.dedup();
        match all.iter().map(|len| len.atom_count()).sum() {
            ..=MAX_BROADCAST_ATOMS => Self::of(Atom::Broadcast(all.into_iter().cloned().collect())),
            _ => Self::length(),
        }
    }

    /// The lengths that broadcast to this one, none of which is greater, or itself alone.
    pub fn broadcast_of(&self) -> &[Self] {
        match self.only_term() {
            Some(([Atom::Broadcast(all)], 1)) => all,
            _ => std::slice::from_ref(self),
        }
    }

    /// The bins of a onesided spectrum of so many samples.
    pub fn bins(&self) -> Self {
        self.over(2) + 1
    }

    /// The samples that so many bins give by default, as in core's shape rule.
    pub fn even_samples(&self) -> Self {
        if self.is(0) { Self::default() } else { (self - 1) * 2 }
    }

    pub fn lesser(&self, other: &Self) -> Self {
        let mut kept: Vec<Self> = Vec::new();
        for next in self.minimum_of().into_iter().chain(other.minimum_of()) {
            if !kept.iter().any(|earlier| (&next - earlier).is_never_negative()) {
                kept.retain(|earlier| !(earlier - &next).is_never_negative());
                kept.push(next);
            }
        }
        // Taking one of them out of the others makes `min(a, b) + c` and `min(a + c, b + c)` alike.
        let forms = kept.iter().map(|pivot| {
            let mut rest: Vec<_> = kept.iter().map(|each| each - pivot).collect();
            rest.sort();
            (rest, pivot)
        });
        match forms.min() {
            Some((rest, pivot)) if rest.len() > 1 => Self::of(Atom::Min(rest)) + pivot,
            _ => kept.remove(0),
        }
    }

    pub fn greater(&self, other: &Self) -> Self {
        self + other - &self.lesser(other)
    }

    /// The numbers of which this is the least, or itself alone.
    pub fn minimum_of(&self) -> Vec<Self> {
        self.cases().filter(|cases| cases.0 > 0).map_or_else(|| vec![self.clone()], |cases| cases.1)
    }

    /// If just one term is a minimum: its coefficient, and this number with each of its choices.
    fn cases(&self) -> Option<(i64, Vec<Self>)> {
        let mut minima = self.terms.iter().filter_map(|(atoms, &coefficient)| match &atoms[..] {
            [atom @ Atom::Min(choices)] => Some((atom, choices, coefficient)),
            _ => None,
        });
        let (atom, choices, coefficient) = minima.next().filter(|_| minima.next().is_none())?;
        let rest = self - &(Self::of(atom.clone()) * coefficient);
        Some((coefficient, choices.iter().map(|choice| choice * coefficient + &rest).collect()))
    }

    /// A coefficient, and the unknown numbers that multiply it to give this one.
    pub fn factors(&self) -> (i64, Vec<Self>) {
        match (self.known(), self.only_term()) {
            (Some(value), _) => (value, Vec::new()),
            (_, Some((atoms, coefficient))) => {
                (coefficient, atoms.iter().cloned().map(Self::of).collect())
            }
            _ => (1, vec![self.clone()]),
        }
    }

    fn only_term(&self) -> Option<(&[Atom], i64)> {
        self.all_terms().next().filter(|_| self.terms.len() == 1 && self.constant == 0)
    }

    fn plus(&self, other: &Self) -> Self {
        if let Some(sum) = self.known().zip(other.known()).and_then(|(a, b)| a.checked_add(b)) {
            return sum.into();
        }
        Self::sum(self.all_terms().chain(other.all_terms()).map(|(of, k)| (of.to_vec(), Some(k))))
    }

    fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Self::from(-1)))
    }

    fn times(&self, other: &Self) -> Self {
        if let Some(product) = self.known().zip(other.known()).and_then(|(a, b)| a.checked_mul(b)) {
            return product.into();
        }
        Self::sum(self.all_terms().flat_map(|(left, a)| {
            other.all_terms().map(move |(right, b)| {
                let mut atoms = [left, right].concat();
                atoms.sort();
                (atoms, a.checked_mul(b))
            })
        }))
    }
}

impl From<i64> for Sym {
    fn from(constant: i64) -> Self {
        Self { constant, terms: BTreeMap::new() }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $by:ident),*) => {$(
        operators!($trait $method $by for Sym);
        operators!($trait $method $by for &Sym);
    )*};
    ($trait:ident $method:ident $by:ident for $left:ty) => {
        impl $trait<&Sym> for $left {
            type Output = Sym;
            fn $method(self, right: &Sym) -> Sym {
                self.$by(right)
            }
        }
        impl $trait<i64> for $left {
            type Output = Sym;
            fn $method(self, right: i64) -> Sym {
                self.$by(&right.into())
            }
        }
    };
}
operators!(Add add plus, Sub sub minus, Mul mul times);

pub fn product<'a>(factors: impl IntoIterator<Item = &'a Sym>) -> Sym {
    factors.into_iter().fold(1.into(), |product, factor| product * factor)
}

/// Lets the operators' own shape rules run over [`Sym`], which is not `Copy`.
#[derive(Default)]
pub struct Arena(RefCell<Vec<Sym>>);

impl Arena {
    pub fn put(&self, sym: Sym) -> usize {
        self.0.borrow_mut().push(sym);
        self.0.borrow().len() - 1
    }

    pub fn get(&self, dim: usize) -> Sym {
        self.0.borrow()[dim].clone()
    }
}

impl Algebra for Arena {
    type Dim = usize;

    fn constant(&self, value: usize) -> usize {
        self.put(i64::try_from(value).map_or_else(|_| Sym::length(), Sym::from))
    }

    fn apply(&self, op: Op, left: usize, right: usize) -> usize {
        let (left, right) = (self.get(left), self.get(right));
        self.put(match (op, right.known()) {
            (Op::Add, _) => left + &right,
            (Op::Sub, _) => left - &right,
            (Op::Mul, _) => left * &right,
            (Op::Max, _) => left.greater(&right),
            (Op::FloorDiv, Some(divisor @ 1..)) => left.over(divisor),
            (Op::FloorDiv, _) => Sym::length(),
        })
    }

    fn known(&self, dim: usize) -> Option<usize> {
        self.get(dim).size()
    }

    fn min(&self, left: usize, right: usize) -> usize {
        self.put(self.get(left).lesser(&self.get(right)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_compare_equal() {
        let n = Sym::length();
        assert_eq!((&n + 1) * &(&n - 1), &n * &n - 1);
        assert_eq!(n.even_samples().bins(), n);
        assert_eq!((&n + 400).over(160), (&n + 80).over(160) + 2);
        assert_eq!(n.lesser(&6.into()).lesser(&(&n * 2)), Sym::from(6).lesser(&n));
        assert_eq!(n.lesser(&9.into()) - 4, (&n - 4).lesser(&5.into()));
        assert!((n.greater(&3.into()) - 3).is_never_negative());
        assert_eq!((&n * 8 + &Sym::index(&8.into())).over(8), n);
        let m = Sym::length();
        assert_eq!(n.broadcast(&m).broadcast(&n), m.broadcast(&n));
        assert_eq!(((&n + 1) * &m * 6).exactly_over(&(&m * 2)), Some(&n * 3 + 3));
    }

    #[test]
    fn what_may_differ_does_not() {
        let n = Sym::length();
        assert_ne!(n.bins().even_samples(), n);
        assert_ne!(n.broadcast(&Sym::length()), n);
        assert_eq!((&n * &n + 1).exactly_over(&n), None);
        assert_ne!(n.lesser(&2.into()), 2.into());
        assert_ne!((&n * 8 + &Sym::index(&9.into())).over(8), n);
        assert!(!(&n - 2).is_never_negative() && !Sym::unknown().is_never_negative());
        assert_eq!((Sym::from(i64::MAX) + 1).known(), None);
    }
}
