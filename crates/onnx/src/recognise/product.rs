//! Complex arithmetic that was written out in real and imaginary parts.

use super::Operand;
use super::action::Action;
use super::fusion::UnitAxes;
use crate::facts::{Facts, Sym, axis_in};
use crate::proto::NodeProto;

/// How many nodes may stand between a part and the `Concat` that it goes into.
const MAX_DEPTH: usize = 6;
const MAX_TERMS: usize = 4;

/// The other factor of a complex product.
#[derive(Clone, Copy)]
pub enum Weights<'a> {
    /// A complex value.
    Whole(&'a str),
    /// Real and imaginary parts that come separately. One that is absent is zero.
    Parts([Option<Signed<'a>>; 2]),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Signed<'a> {
    is_negated: bool,
    leaf: Leaf<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Leaf<'a> {
    One,
    /// Of a complex value: 0 is the real part, and 1 the imaginary.
    Part(&'a str, usize),
    /// `has_tail` if it is broadcast against tensors that end in an axis of 1.
    Other {
        name: &'a str,
        has_tail: bool,
    },
}

/// A product of two leaves.
#[derive(Clone, Copy)]
struct Term<'a> {
    is_negated: bool,
    leaves: [Leaf<'a>; 2],
}

/// The readings of a `Concat` that joins a real and an imaginary part: a source, and actions from it.
pub fn joined_parts<'a>(facts: &Facts<'a>, node: &'a NodeProto) -> Vec<(&'a str, Vec<Action<'a>>)> {
    let (Some([.., last]), [re, im]) = (facts.dims(&node.output[0]), &node.input[..]) else {
        return Vec::new();
    };
    let is_part = |name: &str| matches!(facts.dims(name), Some([.., last]) if last.is(1));
    if !(last.is(2) && is_part(re) && is_part(im)) {
        return Vec::new();
    }
    if facts.is_zero(im) {
        return vec![(re, vec![Action::Complexify])];
    }
    let parts = [re, im].map(|part| terms(facts, part, true, 0));
    let leaves = parts[0].iter().flat_map(|term| term.leaves);
    let sources =
        leaves.filter_map(|leaf| if let Leaf::Part(name, 0) = leaf { Some(name) } else { None });
    sources.filter_map(|source| Some((source, steps_from(source, &parts)?))).collect()
}

/// With `z` for the source, the parts must be `a z.re + b z.im` and `c z.re + d z.im`.
fn steps_from<'a>(source: &str, parts: &[Vec<Term<'a>>; 2]) -> Option<Vec<Action<'a>>> {
    let mut matrix = [[None; 2]; 2];
    for (row, terms) in matrix.iter_mut().zip(parts) {
        for &Term { is_negated, leaves: [first, second] } in terms {
            let (column, leaf) =
                [(first, second), (second, first)].into_iter().find_map(|pair| match pair {
                    (Leaf::Part(name, column), other) if name == source => Some((column, other)),
                    _ => None,
                })?;
            if row[column].replace(Signed { is_negated, leaf }).is_some() {
                return None;
            }
        }
    }
    let negated =
        |entry: Option<Signed<'a>>| entry.map(|it| Signed { is_negated: !it.is_negated, ..it });
    let (one, [[a, b], [c, d]]) = (Some(Signed { is_negated: false, leaf: Leaf::One }), matrix);
    if matrix == [[one, None], [None, one]] {
        Some(Vec::new())
    } else if matrix == [[one, None], [None, negated(one)]] {
        Some(vec![Action::Conjugate])
    } else {
        (a == d && b == negated(c)).then(|| vec![Action::Product(Weights::of([a, c]))])
    }
}

/// The value as a sum of terms.
fn terms<'a>(facts: &Facts<'a>, name: &'a str, has_tail: bool, depth: usize) -> Vec<Term<'a>> {
    let only = |leaf| vec![Term { is_negated: false, leaves: [leaf, Leaf::One] }];
    let negated = |terms: Vec<Term<'a>>| -> Vec<_> {
        terms.into_iter().map(|term| Term { is_negated: !term.is_negated, ..term }).collect()
    };
    let expanded = || {
        if let Some(part) = part(facts, name, has_tail) {
            return Some(only(part));
        }
        let (op, node) = facts.made_by(name).filter(|_| depth < MAX_DEPTH)?;
        let input = |at, has_tail| Some(terms(facts, node.input_at(at)?, has_tail, depth + 1));
        match op {
            "Neg" => Some(negated(input(0, has_tail)?)),
            "Add" => Some([input(0, has_tail)?, input(1, has_tail)?].concat()),
            "Sub" => Some([input(0, has_tail)?, negated(input(1, has_tail)?)].concat()),
            "Mul" => {
                let factor = |at| match input(at, has_tail)?[..] {
                    [Term { is_negated, leaves: [leaf, Leaf::One] }] => Some((is_negated, leaf)),
                    _ => Some((false, Leaf::Other { name: node.input_at(at)?, has_tail })),
                };
                let (a, b) = (factor(0)?, factor(1)?);
                Some(vec![Term { is_negated: a.0 != b.0, leaves: [a.1, b.1] }])
            }
            "Identity" | "Unsqueeze" | "Squeeze" | "Reshape" => {
                let (from, to) = (facts.dims(node.input_at(0)?)?, facts.dims(name)?);
                let (long, short) = if has_tail { (to, from) } else { (from, to) };
                let moves_tail = matches!(long, [rest @ .., last] if rest == short && last.is(1));
                (from == to || moves_tail).then(|| input(0, has_tail != moves_tail))?
            }
            _ => None,
        }
    };
    let expanded = expanded().filter(|terms| terms.len() <= MAX_TERMS);
    expanded.unwrap_or_else(|| only(Leaf::Other { name, has_tail }))
}

/// Whether two values are the real and the imaginary part of one.
pub fn are_parts(facts: &Facts, re: &str, im: &str) -> bool {
    [false, true].into_iter().any(|has_tail| {
        match [re, im].map(|name| part(facts, name, has_tail)) {
            [Some(Leaf::Part(whole, 0)), Some(Leaf::Part(same, 1))] => whole == same,
            _ => false,
        }
    })
}

/// The value as one part of a complex one.
fn part<'a>(facts: &Facts<'a>, name: &str, has_tail: bool) -> Option<Leaf<'a>> {
    let (op, node) = facts.made_by(name)?;
    let whole = node.input_at(0)?;
    let (last, rest) = facts.dims(whole)?.split_last()?;
    if !last.is(2) || facts.dims(name)? != [rest, &[Sym::from(1)][..has_tail.into()]].concat() {
        return None;
    }
    let is_on_last = || axis_in(node.int("axis").unwrap_or(0), rest.len() + 1) == Some(rest.len());
    let index = match op {
        "Gather" if is_on_last() => axis_in(facts.int(node.input_at(1)?)?.known()?, 2)?,
        "Split" if node.output.len() == 2 => usize::from(node.output[1] == name),
        "Slice" => {
            let spans = facts.spans(node).filter(|spans| spans.iter().all(|span| span.step > 0))?;
            spans.iter().find(|span| span.axis == rest.len())?.start.size().filter(|&at| at < 2)?
        }
        _ => return None,
    };
    Some(Leaf::Part(whole, index))
}

impl<'a> Weights<'a> {
    fn of(parts: [Option<Signed<'a>>; 2]) -> Self {
        let plain = |leaf| Some(Signed { is_negated: false, leaf });
        match parts[0] {
            Some(Signed { leaf: Leaf::Part(name, _), .. })
                if parts == [0, 1].map(|index| plain(Leaf::Part(name, index))) =>
            {
                Self::Whole(name)
            }
            _ => Self::Parts(parts),
        }
    }

    /// A value that multiplies both parts of a complex tensor alike.
    pub fn real(name: &'a str) -> Self {
        let leaf = Leaf::Other { name, has_tail: true };
        Self::Parts([Some(Signed { is_negated: false, leaf }), None])
    }

    /// The value whose conjugate these are.
    pub fn conjugate(self) -> Option<&'a str> {
        let Self::Parts([re, Some(im)]) = self else { return None };
        let flipped = Self::of([re, Some(Signed { is_negated: !im.is_negated, ..im })]);
        if let Self::Whole(name) = flipped { Some(name) } else { None }
    }

    fn parts(self) -> [Option<Signed<'a>>; 2] {
        match self {
            Self::Whole(name) => [0, 1]
                .map(|index| Some(Signed { is_negated: false, leaf: Leaf::Part(name, index) })),
            Self::Parts(parts) => parts,
        }
    }

    /// Their shape, with no axis of parts, widened to `rank`.
    pub fn dims(self, facts: &Facts, rank: usize) -> Option<Vec<Sym>> {
        let mut all = vec![Sym::from(1); rank];
        for part in self.parts().into_iter().flatten() {
            let dims = part.leaf.dims(facts)?;
            for (len, own) in all[rank.checked_sub(dims.len())?..].iter_mut().zip(dims) {
                if len.is(1) {
                    *len = own.clone();
                } else if !own.is(1) && own != len {
                    return None;
                }
            }
        }
        Some(all)
    }

    /// As a node's input, whose axis `k` is axis `axes[k]` of the `rank` that they multiply.
    pub fn operand(self, facts: &Facts, rank: usize, axes: &[Option<usize>]) -> Option<Operand> {
        let dims = self.dims(facts, rank)?;
        if let Self::Whole(name) = self {
            let own_rank = facts.rank(name)?;
            let own = |axis: &Option<usize>| (axis.as_ref()? + own_rank - 1).checked_sub(rank);
            let sources =
                axes.iter().map(own).skip_while(Option::is_none).chain([Some(own_rank - 1)]);
            if let Some(view) = UnitAxes::new(own_rank, sources) {
                return Some(Operand::Value { name: name.into(), view });
            }
        }
        let shape: Vec<_> =
            axes.iter().map(|at| at.map_or(1.into(), |at| dims[at].clone())).collect();
        let element = |index: &[Sym], part: Option<Signed>| {
            let mut source = vec![Sym::default(); rank];
            axes.iter()
                .zip(index)
                .for_each(|(axis, at)| axis.iter().for_each(|&axis| source[axis] = at.clone()));
            part.map_or(Some(0.0), |part| part.constant_at(facts, source))
        };
        let shape = [shape, vec![2.into()]].concat();
        let values = crate::facts::each_index(&shape)?
            .map(|index| element(&index, self.parts()[usize::from(index[axes.len()].is(1))]))
            .collect::<Option<_>>()?;
        Some(Operand::Constant {
            shape: shape.iter().map(Sym::size).collect::<Option<_>>()?,
            values,
        })
    }
}

impl Signed<'_> {
    fn constant_at(self, facts: &Facts, mut index: Vec<Sym>) -> Option<f64> {
        let (name, tail) = match self.leaf {
            Leaf::One => return Some(if self.is_negated { -1.0 } else { 1.0 }),
            Leaf::Part(name, part) => (name, Some(part as i64)),
            Leaf::Other { name, has_tail } => (name, has_tail.then_some(0)),
        };
        index.extend(tail.map(Sym::from));
        let value = facts.broadcast_at(name, &index)?.known()?;
        Some(if self.is_negated { -value } else { value })
    }
}

impl Leaf<'_> {
    fn dims<'f>(self, facts: &'f Facts) -> Option<&'f [Sym]> {
        let without_last = |name, len| match facts.dims(name)? {
            [rest @ .., last] => last.is(len).then_some(rest),
            scalar => (len == 1).then_some(scalar),
        };
        match self {
            Self::One => Some(&[]),
            Self::Part(name, _) => without_last(name, 2),
            Self::Other { name, has_tail: true } => without_last(name, 1),
            Self::Other { name, .. } => facts.dims(name),
        }
    }
}
