//! Computes the terms that depend on no input.

use std::rc::Rc;

use dftops_core::{DType, shape};
use dftops_cpu::{Engine, Simd};

use super::array::for_each_sum;
use super::{
    Array, Contraction, Id, Layer, Mapping, Operand, Operation, Pieces, Term, Transform, View,
};
use crate::facts::Sym;

/// The most numbers of a constant that is computed. Weights beyond the lesser limit are left to the
/// host, which can arrange them as it loads. It cannot compute our transforms then.
const MAX_VALUES: usize = 1 << 25;
const MAX_ARRANGED_VALUES: usize = 1 << 22;
/// Of a contraction.
const MAX_PRODUCTS: usize = 1 << 29;
/// Of the results that are kept for later.
const MAX_KEPT_VALUES: usize = 1 << 25;

fn count(shape: &[usize], most: usize) -> Option<usize> {
    shape
        .iter()
        .try_fold(1_usize, |count, &len| count.checked_mul(len))
        .filter(|&count| count <= most)
}

fn known(dims: &[Sym]) -> Option<Vec<usize>> {
    dims.iter().map(Sym::size).collect()
}

/// The shape that these broadcast to.
fn common_shape(arrays: &[Array]) -> Vec<usize> {
    (0..arrays[0].shape.len())
        .map(|axis| arrays.iter().map(|array| array.shape[axis]).fold(1, usize::max))
        .collect()
}

impl Layer<'_> {
    /// The array's axes have length 1, or that of `dims`.
    pub(super) fn table(&mut self, array: Array, dims: &[Sym]) -> View {
        let own: Vec<_> = array.shape.iter().map(|&len| Sym::from(len as i64)).collect();
        let bits: &[u64] = bytemuck::cast_slice(&array.values);
        let is_same = |table: &Rc<Array>| {
            table.shape == array.shape && bytemuck::cast_slice::<_, u64>(&table.values) == bits
        };
        let number = self.tables.iter().position(is_same).unwrap_or(self.tables.len());
        self.tables.extend((number == self.tables.len()).then(|| array.into()));
        self.add(Term::Table(number), own.clone()).moved(&Mapping::moving(&own, dims.into(), Some))
    }

    pub(super) fn number(&mut self, value: f64, dims: &[Sym]) -> View {
        self.table(Array { shape: Vec::new(), values: vec![value] }, dims)
    }

    pub(super) fn numbers_along(&mut self, values: &[f64], dims: &[Sym], axis: usize) -> View {
        let vector = self
            .table(Array { shape: vec![values.len()], values: values.into() }, &dims[axis..=axis]);
        vector.moved(&Mapping::moving(&vector.dims, dims.into(), |_| Some(axis)))
    }

    /// Whether it is a constant, and each of its numbers passes.
    pub(super) fn all_numbers(&mut self, view: &View, passes: impl Fn(f64) -> bool) -> bool {
        self.array(view).is_some_and(|array| array.values.iter().copied().all(passes))
    }

    /// `None` if it is no constant, is too large, or comes of an operator that is not computed here.
    pub fn array(&mut self, view: &View) -> Option<Array> {
        let whole = self.whole_array(view.term)?;
        let (mut start, mut lists) = (0, vec![vec![[0]]; view.rank()]);
        for (viewed, stride) in
            whole.strides().into_iter().enumerate().filter(|&(_, stride)| stride > 0)
        {
            let (index, period) = (&view.index[viewed], whole.shape[viewed] as isize);
            let Some((axis, step)) = index.walk else {
                start += index.first() * stride;
                continue;
            };
            let place = |at: usize| {
                (index.first() as isize + step as isize * at as isize).rem_euclid(period)
            };
            lists[axis] = (0..view.count(viewed)).map(|at| [place(at) as usize * stride]).collect();
        }
        Some(whole.gathered(start, &lists))
    }

    fn whole_array(&mut self, id: Id) -> Option<Rc<Array>> {
        self.entries[id].is_constant.then_some(())?;
        if let Some(known) = self.memos.arrays.get(&id) {
            return known.clone();
        }
        let array = self.computed(id).map(|array| Rc::new(array.compacted()));
        let len = array.as_ref().map_or(0, |array| array.values.len());
        self.memos.array_values += len;
        if self.memos.array_values > MAX_KEPT_VALUES {
            self.memos.arrays.retain(|_, array| array.is_none());
            self.memos.array_values = len;
        }
        self.memos.arrays.insert(id, array.clone());
        array
    }

    fn computed(&mut self, id: Id) -> Option<Array> {
        let most =
            if self.entries[id].follows_transform { MAX_VALUES } else { MAX_ARRANGED_VALUES };
        match self.term(id).clone() {
            Term::Value { name, dims } => self.stored(&name, known(&dims)?),
            Term::Table(number) => Some(Array::clone(&self.tables[number])),
            Term::Reshaped { from, dims } => {
                Some(Array { shape: known(&dims)?, ..self.dense(&from, most)? })
            }
            Term::Joined(all) => self.joined_array(&all, most),
            Term::Pointwise(operation, operands) => {
                let operands: Vec<_> =
                    operands.iter().map(|view| self.array(view)).collect::<Option<_>>()?;
                pointwise(operation, &operands, most)
            }
            Term::Contraction(term) => self.contracted(&term, most),
            Term::Transform(term) => self.transformed(&term, known(self.dims(id))?),
        }
    }

    fn stored(&self, name: &str, shape: Vec<usize>) -> Option<Array> {
        count(&shape, MAX_VALUES)?;
        let tensor = self.facts.tensor(name)?;
        let values =
            tensor.element_type().float()?.decode(&tensor.bytes(self.facts.context.folder).ok()?);
        Some(Array { shape, values })
    }

    /// With every entry of every axis.
    fn dense(&mut self, view: &View, most: usize) -> Option<Array> {
        let shape = known(&view.dims).filter(|shape| count(shape, most).is_some())?;
        Some(self.array(view)?.broadcast_to(&shape))
    }

    fn joined_array(&mut self, all: &Pieces, most: usize) -> Option<Array> {
        let largest = |piece: &super::Piece| {
            count(
                &Vec::from_iter((0..all.dims.len()).map(|axis| piece.span(axis).len())),
                MAX_VALUES,
            )
        };
        all.pieces.iter().try_for_each(|piece| largest(piece).map(drop))?;
        let parts: Vec<_> =
            all.pieces.iter().map(|piece| self.array(&piece.view)).collect::<Option<_>>()?;
        let varies =
            |axis: usize| all.is_cut_along(axis) || parts.iter().any(|part| part.shape[axis] > 1);
        let shape = (0..all.dims.len())
            .map(|axis| if varies(axis) { all.dims[axis].size() } else { Some(1) });
        let shape: Vec<_> = shape.collect::<Option<_>>()?;
        let mut whole = Array { values: vec![0.0; count(&shape, most)?], shape };
        for (piece, part) in all.pieces.iter().zip(&parts) {
            let lists = whole.strides().into_iter().zip(part.strides()).enumerate().map(
                |(axis, (to, from))| {
                    let span = if whole.shape[axis] == 1 { 0..1 } else { piece.span(axis) };
                    span.enumerate().map(|(at, place)| [place * to, at * from]).collect()
                },
            );
            let lists: Vec<_> = lists.collect();
            for_each_sum(&lists, [0; 2], &mut |[to, from]| whole.values[to] = part.values[from]);
        }
        Some(whole)
    }

    fn contracted(&mut self, term: &Contraction, most: usize) -> Option<Array> {
        let both = [self.array(&term.data)?, self.array(&term.weights)?];
        let shape = common_shape(&both)[..term.kept()].to_vec();
        let frame = [shape.clone(), known(term.summed_dims())?].concat();
        count(&frame, MAX_PRODUCTS)?;
        let mut sums = Array { values: vec![0.0; count(&shape, most)?], shape };
        let [to, data, weights] = [&sums, &both[0], &both[1]].map(Array::strides);
        let lists = frame.iter().enumerate().map(|(axis, &len)| {
            let strides = [to.get(axis).copied().unwrap_or(0), data[axis], weights[axis]];
            (0..len).map(|at| strides.map(|stride| at * stride)).collect()
        });
        for_each_sum(&lists.collect::<Vec<_>>(), [0; 3], &mut |[to, data, weights]| {
            sums.values[to] += both[0].values[data] * both[1].values[weights];
        });
        Some(sums)
    }

    fn transformed(&mut self, term: &Transform, shape: Vec<usize>) -> Option<Array> {
        let mut inputs = vec![self.dense(&term.input, MAX_VALUES)?];
        match &term.operand {
            Some(Operand::Weights(weights)) => inputs.push(self.dense(weights, MAX_VALUES)?),
            Some(Operand::Window(name)) => {
                inputs.push(self.stored(name, known(self.facts.dims(name)?)?)?)
            }
            None => {}
        }
        let lengths =
            term.lengths.as_ref().map_or(Some(Vec::new()), |lengths| known(&lengths.0))?;
        let shapes: Vec<_> = inputs.iter().map(|array| &array.shape[..]).collect();
        let call = term.node.call(DType::F64, &shapes, &lengths).ok()?;
        // Kept modes can make a small result of a huge transform.
        let stages = call.stages();
        let views = stages
            .iter()
            .flat_map(|stage| stage.regions())
            .flatten()
            .map(|region| region.view.shape());
        views.chain([shape.clone()]).try_for_each(|shape| count(&shape, MAX_VALUES).map(drop))?;

        let mut values = vec![0.0_f64; shape::size_bytes(&shape, 1).ok()?];
        let bytes =
            |at: usize| inputs.get(at).map_or(&[][..], |array| bytemuck::cast_slice(&array.values));
        let engine = Engine { simd: Simd::in_use().ok()?, threads: None };
        engine.call(&call, bytes(0), bytes(1), bytemuck::cast_slice_mut(&mut values)).ok()?;
        Some(Array { shape, values })
    }
}

fn pointwise(operation: Operation, operands: &[Array], most: usize) -> Option<Array> {
    let mut shape = common_shape(operands);
    if let Operation::Product { parts_axis, .. } = operation {
        shape[parts_axis] = 2;
    }
    count(&shape, most)?;
    let mut all = operands.iter().map(|operand| operand.broadcast_to(&shape).values);
    let (mut values, others) = (all.next()?, all.next().unwrap_or_default());
    match operation {
        Operation::Product { conjugates, .. } => {
            // A product's parts are its last axis.
            for (own, other) in values.chunks_mut(2).zip(others.chunks(2)) {
                let im = if conjugates { -other[1] } else { other[1] };
                (own[0], own[1]) =
                    (own[0] * other[0] - own[1] * im, own[0] * im + own[1] * other[0]);
            }
        }
        Operation::Standard(name, None) => {
            let function = function(name)?;
            let others = others.into_iter().chain(std::iter::repeat(0.0));
            values
                .iter_mut()
                .zip(others)
                .for_each(|(value, other)| *value = function(*value, other));
        }
        _ => return None,
    }
    Some(Array { shape, values })
}

/// One of a single operand ignores the second.
fn function(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "Add" => |a, b| a + b,
        "Sub" => |a, b| a - b,
        "Mul" => |a, b| a * b,
        "Div" => |a, b| a / b,
        "Pow" => f64::powf,
        "Abs" => |x, _| x.abs(),
        "Cos" => |x, _| x.cos(),
        "Exp" => |x, _| x.exp(),
        "Log" => |x, _| x.ln(),
        "Neg" => |x, _| -x,
        "Reciprocal" => |x, _| x.recip(),
        "Relu" => |x, _| if x < 0.0 { 0.0 } else { x },
        "Sigmoid" => |x, _| 1.0 / (1.0 + (-x).exp()),
        "Sin" => |x, _| x.sin(),
        "Sqrt" => |x, _| x.sqrt(),
        "Tanh" => |x, _| x.tanh(),
        _ => return None,
    })
}
