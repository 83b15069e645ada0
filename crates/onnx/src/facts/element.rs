//! One element of a value, found by following its index back through the nodes that make it.
//!
//! The index may itself be unknown, so one question can settle all the elements of an axis.

use dftops_core::DType;

use super::shape::shape_range;
use super::stored::Stored;
use super::sym::product;
use super::{Fact, Factor, Facts, MAX_RANK, Sym, aligned, axis_in};
use crate::proto::{NodeProto, TensorProto, Type};

/// The nodes that one question may visit, in all and one behind another.
const FUEL: usize = 256;
const MAX_DEPTH: usize = 24;
/// The longest vector of axes, lengths or pads.
const MAX_LISTED: usize = 2 * MAX_RANK;
/// Of a tensor that is read, or that is looked at element by element.
const MAX_ELEMENTS: usize = 1 << 24;

#[derive(Clone)]
pub(super) enum Element {
    Int(Sym),
    Real(Factor),
}

/// Whether `holds` for every index of a tensor of these dims. It is asked about an unknown index, and
/// failing that about each half of the longest known axis, and so on down to single entries.
pub fn for_all(dims: &[Sym], mut holds: impl FnMut(&[Sym]) -> bool) -> bool {
    let count = product(dims.iter().filter(|len| len.known().is_some())).size();
    let mut boxes = vec![dims.iter().map(|len| (0, len.clone())).collect::<Vec<_>>()];
    while let Some(mut spans) = boxes.pop() {
        let index: Vec<_> = spans.iter().map(|(start, len)| Sym::index(len) + *start).collect();
        if count == Some(0) || holds(&index) {
            continue;
        }
        let lens =
            spans.iter().enumerate().filter_map(|(axis, span)| Some((span.1.known()?, axis)));
        let may_split = count.is_some_and(|count| count <= MAX_ELEMENTS);
        let Some((len @ 2.., axis)) = lens.max().filter(|_| may_split) else { return false };
        let mut later = spans.clone();
        later[axis] = (spans[axis].0 + len / 2, (len - len / 2).into());
        spans[axis].1 = (len / 2).into();
        boxes.extend([later, spans]);
    }
    true
}

/// In row-major order. `None` unless the dims are known, and of a size that can be looked at.
pub fn each_index(dims: &[Sym]) -> Option<impl Iterator<Item = Vec<Sym>>> {
    let lens: Vec<_> = dims.iter().map(Sym::known).collect::<Option<_>>()?;
    let count = product(dims).size().filter(|&count| count <= MAX_ELEMENTS)?;
    Some((0..count as i64).map(move |mut flat| {
        let mut index = vec![Sym::default(); lens.len()];
        for (at, len) in index.iter_mut().zip(&lens).rev() {
            (*at, flat) = ((flat % len).into(), flat / len);
        }
        index
    }))
}

impl Facts<'_> {
    pub fn int_at(&self, name: &str, index: &[Sym]) -> Option<Sym> {
        self.element(name, index)?.int()
    }

    pub fn real_at(&self, name: &str, index: &[Sym]) -> Option<Factor> {
        self.element(name, index)?.real()
    }

    /// As [`Self::real_at`], of the value broadcast to the rank of `index`.
    pub fn broadcast_at(&self, name: &str, index: &[Sym]) -> Option<Factor> {
        self.real_at(name, &unbroadcast(index, self.dims(name)?, None)?)
    }

    /// The elements of an integer scalar or short vector.
    pub fn ints(&self, name: &str) -> Option<Vec<Sym>> {
        match self.dims(name)? {
            [] => Some(vec![self.int_at(name, &[])?]),
            [len] => (0..len.size().filter(|&len| len <= MAX_LISTED)? as i64)
                .map(|at| self.int_at(name, &[at.into()]))
                .collect(),
            _ => None,
        }
    }

    /// The one element of an integer value.
    pub fn int(&self, name: &str) -> Option<Sym> {
        self.int_at(name, &self.only_index(name)?)
    }

    /// The one element of a real value.
    pub fn real(&self, name: &str) -> Option<Factor> {
        self.real_at(name, &self.only_index(name)?)
    }

    pub fn is_zero(&self, name: &str) -> bool {
        let is_zero = |index: &[Sym]| self.real_at(name, index) == Some(0.0.into());
        self.dims(name).is_some_and(|dims| for_all(dims, is_zero))
    }

    fn only_index(&self, name: &str) -> Option<Vec<Sym>> {
        self.dims(name)?.iter().map(|len| len.is(1).then(Sym::default)).collect()
    }

    fn element(&self, name: &str, index: &[Sym]) -> Option<Element> {
        let Some(fact) = self.values.get(name) else { return self.outer?.element(name, index) };
        let dims = fact.dims.as_deref().filter(|dims| dims.len() == index.len())?;
        if let Some(found) = fact.tensor.and_then(|tensor| self.stored(fact, tensor, dims, index)) {
            return Some(found);
        }
        let key: Option<Vec<_>> = index.iter().map(Sym::size).collect();
        if let Some(kept) = key.as_ref().and_then(|key| fact.elements.borrow().get(key).cloned()) {
            return Some(kept);
        }
        let found = fact
            .producer
            .filter(|(_, node)| fact.follows_from_inputs && node.output.len() == 1)
            .and_then(|(_, node)| {
                self.deeper(|| {
                    self.computed(node, fact.element, dims, index)
                        .map(|found| found.rounded(fact.element))
                })
            });
        let is_short = product(dims).size().is_some_and(|count| count <= MAX_LISTED);
        let Some(key) = key.filter(|_| is_short || found.is_none()) else { return found };
        let element = found.or_else(|| match fact.element {
            Some(Type::I32 | Type::I64) | None => Some(Element::Int(Sym::unknown())),
            Some(other) => other.float().map(|_| Element::Real((&Sym::unknown()).into())),
        })?;
        fact.elements.borrow_mut().insert(key, element.clone());
        Some(element)
    }

    /// Goes back through one more node, unless the question has gone too far.
    fn deeper(&self, visit: impl FnOnce() -> Option<Element>) -> Option<Element> {
        let depth = self.depth.get();
        let fuel = if depth == 0 { FUEL } else { self.fuel.get() };
        self.fuel.set(fuel.checked_sub(1).filter(|_| depth < MAX_DEPTH)?);
        self.depth.set(depth + 1);
        let found = visit();
        self.depth.set(depth);
        found
    }

    fn stored(
        &self,
        fact: &Fact,
        tensor: &TensorProto,
        dims: &[Sym],
        index: &[Sym],
    ) -> Option<Element> {
        let bytes = fact.bytes.get_or_init(|| {
            product(dims).size().filter(|&count| count <= MAX_ELEMENTS)?;
            Some(tensor.bytes(self.context.folder).ok()?.into_owned())
        });
        Stored { element: tensor.element_type(), bytes: bytes.as_ref()? }.at(dims, index)
    }

    fn computed(
        &self,
        node: &NodeProto,
        element: Option<Type>,
        dims: &[Sym],
        index: &[Sym],
    ) -> Option<Element> {
        let input = |position, index: &[Sym]| self.element(node.input_at(position)?, index);
        let input_dims = |position| self.input_dims(node, position);
        let spread =
            |position| input(position, &unbroadcast(index, input_dims(position)?, Some(dims))?);
        let op = node.standard_op()?;
        if let Some((position, index)) = self.source_index(op, node, dims, index) {
            return input(position, &index);
        }
        Some(match op {
            "Constant" => {
                let (value, at) =
                    (node.attribute.first()?, index.first().map_or(Some(0), Sym::size)?);
                let int =
                    value.i.or(value.ints.get(at).copied()).map(|int| Element::Int(int.into()));
                let real = value.f.or(value.floats.get(at).copied());
                int.or(real.map(|real| Element::Real(f64::from(real).into())))?
            }
            "ConstantOfShape" => match node.find("value") {
                Some(value) => {
                    Stored { element: element?, bytes: &value.t.bytes(None).ok()? }.at(&[], &[])?
                }
                None => Element::Real(0.0.into()),
            },
            "Shape" => {
                let dims = input_dims(0)?;
                Element::Int(dims[shape_range(node, dims.len())].get(index[0].size()?)?.clone())
            }
            "Size" => Element::Int(product(input_dims(0)?)),
            "Range" => Element::Int(input(2, &[])?.int()? * &index[0] + &input(0, &[])?.int()?),
            "Expand" => spread(0)?,
            "Gather" => {
                let data = input_dims(0)?;
                let axis = axis_in(node.int("axis").unwrap_or(0), data.len())?;
                let end = axis + input_dims(1)?.len();
                let at = input(1, &index[axis..end])?.int()?;
                let at = if at.known().is_some_and(|at| at < 0) { at + &data[axis] } else { at };
                let at = Some(at).filter(Sym::is_never_negative)?;
                input(0, &[&index[..axis], &[at], &index[end..]].concat())?
            }
            "ReduceProd" if input_dims(0)?.len() == 1 && dims.iter().all(|len| len.is(1)) => {
                let mut all = 0..input_dims(0)?[0].known().filter(|&len| len <= MAX_RANK as i64)?;
                Element::Int(all.try_fold(Sym::from(1), |all, at| {
                    Some(all * &input(0, &[at.into()])?.int()?)
                })?)
            }
            "Cast" | "CastLike" => input(0, index)?.cast(element?)?,
            "Neg" => match input(0, index)? {
                Element::Int(int) => Element::Int(int * -1),
                Element::Real(real) => Element::Real(real.times(&(-1.0).into())),
            },
            "Floor" => Element::Real(input(0, index)?.real()?.known()?.floor().into()),
            "Ceil" => Element::Real(input(0, index)?.real()?.known()?.ceil().into()),
            "Equal" => {
                let difference = spread(0)?.int()? - &spread(1)?.int()?;
                let is_apart = |difference: &Sym| (difference - 1).is_never_negative();
                let is_told =
                    difference.is(0) || is_apart(&difference) || is_apart(&(&difference * -1));
                Element::Int(i64::from(is_told.then_some(difference.is(0))?).into())
            }
            "Where" => spread(if spread(0)?.int()?.known()? == 0 { 2 } else { 1 })?,
            "Sqrt" => Element::Real(input(0, index)?.real()?.power(0.5)?),
            "Reciprocal" => Element::Real(input(0, index)?.real()?.reciprocal()),
            "Pow" => {
                let exponent = spread(1)?.cast(Type::F64)?.real()?.known()?;
                Element::Real(spread(0)?.real()?.power(exponent)?)
            }
            "Add" | "Sub" | "Mul" | "Div" | "Mod" | "Min" | "Max" if node.input.len() == 2 => {
                spread(0)?.combine(op, spread(1)?)?
            }
            _ => return None,
        })
    }

    /// For a node that only moves elements: the input and the index that this one comes from.
    fn source_index(
        &self,
        op: &str,
        node: &NodeProto,
        dims: &[Sym],
        index: &[Sym],
    ) -> Option<(usize, Vec<Sym>)> {
        let from = self.input_dims(node, 0)?;
        let mut source = vec![Sym::default(); from.len()];
        let is_reshape = matches!(op, "Reshape" | "Flatten");
        if let Some(axes) = if is_reshape { aligned(from, dims) } else { self.rearrangement(node) }
        {
            axes.iter()
                .zip(index)
                .for_each(|(axis, at)| axis.iter().for_each(|&axis| source[axis] = at.clone()));
        } else if is_reshape {
            let kept = from.iter().zip(dims).take_while(|(old, new)| old == new).count();
            source[..kept].clone_from_slice(&index[..kept]);
            let rest = index.iter().zip(dims).skip(kept);
            let mut flat = rest.fold(Sym::default(), |flat, (at, len)| flat * len + at);
            let outermost = kept + from[kept..].iter().position(|len| !len.is(1))?;
            for (at, len) in source.iter_mut().zip(from).skip(outermost + 1).rev() {
                let above = flat.over(len.known().filter(|&len| len > 0)?);
                (*at, flat) = (flat - &(&above * len), above);
            }
            source[outermost] = flat;
        } else if op == "Slice" {
            source = index.to_vec();
            for span in self.spans(node)? {
                source[span.axis] = &index[span.axis] * span.step + &span.start;
            }
        } else if op == "Concat" {
            let axis = axis_in(node.int("axis")?, index.len())?;
            source = index.to_vec();
            for position in 0..node.input.len() {
                let len = self.input_dims(node, position)?.get(axis)?;
                if source[axis].is_below(len.known()?) {
                    return Some((position, source));
                }
                source[axis] = Some(&source[axis] - len).filter(Sym::is_never_negative)?;
            }
            return None;
        } else {
            return None;
        }
        Some((0, source))
    }
}

/// An index of a broadcast result, as one of an input of `dims`. Given the result's dims, an axis that
/// may or may not be 1 gives `None`.
fn unbroadcast(index: &[Sym], dims: &[Sym], result: Option<&[Sym]>) -> Option<Vec<Sym>> {
    let skipped = index.len().checked_sub(dims.len())?;
    let along = |(axis, len): (usize, &Sym)| match result {
        _ if len.is(1) => Some(0.into()),
        Some(result) if result[skipped + axis] != *len => None,
        _ => Some(index[skipped + axis].clone()),
    };
    dims.iter().enumerate().map(along).collect()
}

impl Element {
    fn int(self) -> Option<Sym> {
        if let Self::Int(int) = self { Some(int) } else { None }
    }

    fn real(self) -> Option<Factor> {
        if let Self::Real(real) = self { Some(real) } else { None }
    }

    /// A number that is later cut to an integer must have the graph's own rounding errors.
    fn rounded(self, element: Option<Type>) -> Self {
        match (self.clone().real().and_then(|real| real.known()), element.and_then(Type::float)) {
            (Some(real), Some(DType::F32)) => Self::Real(f64::from(real as f32).into()),
            (Some(real), Some(dtype)) => Self::Real(dtype.decode(&dtype.encode([real]))[0].into()),
            _ => self,
        }
    }

    fn cast(self, to: Type) -> Option<Self> {
        match (self, to.float()) {
            (Self::Int(int), Some(_)) => Some(Self::Real((&int).into())),
            (real, Some(_)) => Some(real),
            _ if to != Type::I32 && to != Type::I64 => None,
            (Self::Real(real), _) => Some(Self::Int((real.known()? as i64).into())),
            (int, _) => Some(int),
        }
    }

    fn combine(self, op: &str, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => {
                // Div rounds toward zero, which is down only for these.
                let rounded =
                    || Some(a.over(b.known().filter(|&b| b > 0 && a.is_never_negative())?));
                let quotient = || rounded().or_else(|| a.exactly_over(&b));
                Some(Self::Int(match op {
                    "Add" => &a + &b,
                    "Sub" => &a - &b,
                    "Mul" => &a * &b,
                    "Div" => quotient()?,
                    "Mod" => &a - &(quotient()? * &b),
                    "Min" => a.lesser(&b),
                    _ => a.greater(&b),
                }))
            }
            (Self::Real(a), Self::Real(b)) => Some(Self::Real(match op {
                "Mul" => a.times(&b),
                "Div" => a
                    .known()
                    .zip(b.known())
                    .map_or_else(|| a.times(&b.reciprocal()), |(a, b)| (a / b).into()),
                "Add" => (a.known()? + b.known()?).into(),
                "Sub" => (a.known()? - b.known()?).into(),
                _ => return None,
            })),
            _ => None,
        }
    }
}
