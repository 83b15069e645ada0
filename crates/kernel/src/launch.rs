//! A kernel applied to tensors of known layouts: which loops it takes, as plain data.

mod indexed;

use std::cmp::Reverse;

use dftops_core::shape::axis_index;
pub use indexed::Indexed;

use crate::body::{Body, Class};
use crate::expr::Node;
use crate::kernel::{Reduce, Schedule};
use crate::nest::{Loop, Nest};
use crate::{Binary, DataType, Error, Expr, Kernel, Reduction, Strided, broadcast_shape};

/// With fewer rows or columns than this, a product's tiles would be mostly empty.
const MIN_PRODUCT_SIDE: usize = 4;
const MIN_LONE_SIDE: usize = 16;
/// A deeper product is a reduction on a GPU, whose blocks then share the depth.
const MAX_GPU_PRODUCT_DEPTH: usize = 1 << 14;
/// How many values a GPU's thread combines in turn, unless the schedule says.
const SERIAL_REDUCTION_LEN: usize = 64;
/// The values that the CPU's threads take at a time from a reduction that has few results.
const CPU_PART_ELEMS: usize = 1 << 18;
/// Into how many pieces of work such a reduction is cut, whatever the number of threads.
const CPU_PIECES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cpu,
    Gpu,
}

/// All that a launch's source depends on. Sizes, strides and offsets are its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub(crate) name: String,
    pub(crate) form: Form,
    pub(crate) body: Body,
    /// Of the inputs, and then of the output.
    pub(crate) dtypes: Vec<DataType>,
    pub(crate) schedule: Schedule,
    /// The number of loops in each nest.
    pub(crate) ranks: Vec<usize>,
    /// Whether an index may pass 32 bits.
    pub(crate) is_huge: bool,
}

/// Each has its nests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// The elements.
    Map,
    /// The elements, and the axis that their positions lie along.
    Indexed,
    /// The results, and the values of each.
    Reduce(Reduction),
    /// The batch, the rows, the columns and the depth.
    Product,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub(crate) routine: Routine,
    pub(crate) nests: Vec<Nest>,
    /// Of each tensor's element at index zero.
    pub(crate) offsets_elems: Vec<usize>,
    pub(crate) sharing: Sharing,
    output: Strided,
    remainder: Option<Kernel>,
}

/// How a reduction shares out the values of one result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharing {
    /// Each part gives a partial result.
    pub parts: usize,
    /// How many of a block's threads work on one part. It is a power of two.
    pub lanes: usize,
    /// Whether those values lie closer together than those of neighbouring results.
    pub is_along_memory: bool,
}

impl Sharing {
    const NONE: Self = Self { parts: 1, lanes: 1, is_along_memory: false };

    fn new(results: &Nest, values: &Nest, routine: &Routine, target: Target) -> Self {
        let (inputs, Schedule { threads, serial, .. }) = (routine.input_count(), routine.schedule);
        let (result, value) = (results.innermost(), values.innermost());
        let is_along_memory =
            value.len >= 16 && (value.reach(inputs) < result.reach(inputs) || result.len < 8);
        let (results, values) = (results.count(), values.count());
        if target == Target::Cpu {
            let wanted = (results.saturating_mul(values) / CPU_PART_ELEMS).min(values / 64);
            // Parts break up the stream from memory, so there are only enough to share out.
            let separate =
                if is_along_memory { results } else { results / result.len.clamp(1, 1024) };
            let parts = wanted.min(CPU_PIECES.div_ceil(separate.max(1))).max(1);
            return Self { parts, lanes: 1, is_along_memory };
        }
        // Across memory, a warp's threads go to neighbouring results, so that its loads coalesce.
        let beside = if is_along_memory { 1 } else { results.clamp(1, 32).next_power_of_two() };
        let max_lanes = ((1 << threads.trailing_zeros()) / beside).max(1);
        let lanes = values.div_ceil(4).next_power_of_two().min(max_lanes);
        let part_len = lanes * serial.unwrap_or(SERIAL_REDUCTION_LEN).max(2);
        Self { parts: values.div_ceil(part_len).max(1), lanes, is_along_memory }
    }
}

impl Routine {
    /// It moves the bits of elements, as integers of their size.
    fn moving(name: &str, form: Form, dtype: DataType) -> Self {
        let carrier = match dtype.size_bytes() {
            1 => DataType::U8,
            2 => DataType::U16,
            4 => DataType::I32,
            _ => DataType::I64,
        };
        Self {
            name: name.into(),
            form,
            body: Body(vec![(Node::Input(0), carrier)]),
            dtypes: vec![carrier; 2],
            schedule: Schedule::DEFAULT,
            ranks: Vec::new(),
            is_huge: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every type that it loads, computes or stores.
    pub fn dtypes(&self) -> impl Iterator<Item = DataType> {
        self.body.0.iter().map(|step| step.1).chain(self.dtypes.iter().copied())
    }

    pub(crate) fn input_count(&self) -> usize {
        self.dtypes.len() - 1
    }

    /// A product's output is its third tensor, so there may be no third input, even an unread one.
    fn is_product_of_floats(&self, target: Target) -> bool {
        let is_product = self.input_count() == 2
            && matches!(
                self.body.0[..],
                [(Node::Input(0), _), (Node::Input(1), _), (Node::Binary(Binary::Mul, 0, 1), _)]
            );
        let dtype = self.body.dtype();
        is_product && dtype.is_float() && (target == Target::Gpu || dtype.size_bytes() > 2)
    }
}

impl Launch {
    pub fn new(kernel: &Kernel, inputs: &[&Strided], target: Target) -> Result<Self, Error> {
        let (schedule, needed) = (kernel.schedule()?, kernel.input_count());
        if inputs.len() != needed {
            return Err(Error::InputCount { needed, got: inputs.len() });
        }
        let mut dtypes: Vec<_> = inputs.iter().map(|input| input.dtype()).collect();
        let body = Body::new(&kernel.expr, &dtypes)?;
        dtypes.push(kernel.output.unwrap_or(body.dtype()));
        let (name, form, ranks) = (kernel.name.clone(), Form::Map, Vec::new());
        let routine = Routine { name, form, body, dtypes, schedule, ranks, is_huge: false };

        let shape = broadcast_shape(inputs.iter().map(|input| input.shape()))?;
        let mut tensors =
            inputs.iter().map(|input| input.broadcast_to(&shape)).collect::<Result<Vec<_>, _>>()?;
        match &kernel.reduce {
            Some(reduce) => Self::reduction(kernel, reduce, routine, tensors, target),
            None => {
                tensors.push(Strided::dense(routine.body.dtype(), &shape)?);
                let (elements, output) = (Nest::new(Loop::over(&tensors)), tensors[needed].clone());
                Ok(Self::of(routine, vec![elements], &tensors[..needed], output))
            }
        }
    }

    /// Moves the bits of `from` into `to`, which has the same type and shape. Every GPU can do it.
    pub fn copy(from: &Strided, to: &Strided, target: Target) -> Self {
        assert!(from.shape() == to.shape() && from.dtype() == to.dtype());
        if target == Target::Gpu && from.dtype().size_bytes() == 8 {
            return Self::copy(&from.in_halves(), &to.in_halves(), target);
        }
        let routine = Routine::moving("copy", Form::Map, from.dtype());
        let tensors = [from.clone(), to.clone()];
        Self::of(routine, vec![Nest::new(Loop::over(&tensors))], &tensors[..1], to.clone())
    }

    pub fn routine(&self) -> &Routine {
        &self.routine
    }

    /// Whether on the CPU its output may be written over this input, if no other is in that memory.
    pub fn may_overwrite(&self, input: &Strided) -> bool {
        let (last, _) = self.routine.body.0[self.routine.body.0.len() - 1];
        self.routine.form == Form::Map
            && !matches!(last, Node::Input(_))
            && (input.dtype(), input.shape()) == (self.output.dtype(), self.output.shape())
            && input.is_contiguous()
            && input.offset_elems() == 0
    }

    /// What it writes.
    pub fn output(&self) -> &Strided {
        &self.output
    }

    /// If the output holds partial results, the kernel that takes them to the end.
    pub fn remainder(&self) -> Option<&Kernel> {
        self.remainder.as_ref()
    }

    fn of(mut routine: Routine, nests: Vec<Nest>, inputs: &[Strided], output: Strided) -> Self {
        let tensors = || inputs.iter().chain([&output]);
        // This leaves room for the threads past the end, and for indices counted in bytes.
        let limit = i32::MAX as usize - (1 << 21);
        routine.is_huge = tensors().any(|tensor| tensor.span_bytes().end > limit)
            || nests.iter().any(|nest| nest.count() > limit);
        routine.ranks = nests.iter().map(|nest| nest.0.len()).collect();
        let offsets_elems = tensors().map(Strided::offset_elems).collect();
        Self { routine, nests, offsets_elems, sharing: Sharing::NONE, output, remainder: None }
    }

    fn reduction(
        kernel: &Kernel,
        &Reduce { op, ref axes, keepdims }: &Reduce,
        mut routine: Routine,
        mut tensors: Vec<Strided>,
        target: Target,
    ) -> Result<Self, Error> {
        let (inputs, shape) = (tensors.len(), tensors[0].shape().to_vec());
        let (dtype, is_reduced) = (routine.dtypes[inputs], chosen(axes.as_deref(), shape.len())?);
        if dtype == DataType::Bool && op == Reduction::Sum {
            return Err(Error::Operand { op: op.name(), dtype });
        }
        let lens = || shape.iter().zip(&is_reduced);
        let kept: Vec<_> = lens().map(|(&len, &gone)| if gone { 1 } else { len }).collect();
        let squeezed: Vec<_> = lens().filter(|(_, gone)| !**gone).map(|(&len, _)| len).collect();
        let output = Strided::dense(dtype, if keepdims { &kept } else { &squeezed })?;
        tensors.push(Strided::dense(dtype, &kept)?.broadcast_to(&shape)?);

        let (mut results, mut values) = (Vec::new(), Vec::new());
        for (each, gone) in Loop::over(&tensors).into_iter().zip(is_reduced) {
            if gone { values.push(each) } else { results.push(each) }
        }
        if op == Reduction::Sum
            && routine.is_product_of_floats(target)
            && let Some(nests) = product_nests(&results, &values, target)
        {
            (routine.form, routine.schedule) = (Form::Product, Schedule::DEFAULT);
            return Ok(Self::of(routine, nests, &tensors[..inputs], output));
        }

        values.sort_by_key(|each| Reverse(each.reach(inputs)));
        let (results, values) = (Nest::new(results), Nest::new(values));
        let sharing = Sharing::new(&results, &values, &routine, target);
        routine.form = Form::Reduce(op);
        let (output, remainder) = if sharing.parts == 1 {
            (output, None)
        } else {
            let wide = if Class::of(dtype) == Class::F32 { DataType::F32 } else { dtype };
            routine.dtypes[inputs] = wide;
            let rest = Kernel { expr: Expr::input(0), output: Some(dtype), ..kernel.clone() };
            let partials = Strided::dense(wide, &[&[sharing.parts], output.shape()].concat())?;
            (partials, Some(rest.reduced(op, Some(&[0]), false)))
        };
        let launch = Self::of(routine, vec![results, values], &tensors[..inputs], output);
        Ok(Self { sharing, remainder, ..launch })
    }
}

fn chosen(axes: Option<&[isize]>, rank: usize) -> Result<Vec<bool>, Error> {
    let mut is_chosen = vec![axes.is_none(); rank];
    for &axis in axes.unwrap_or_default() {
        let axis = axis_index(axis, rank)?;
        if std::mem::replace(&mut is_chosen[axis], true) {
            return Err(dftops_core::Error::RepeatedAxis { axis }.into());
        }
    }
    Ok(is_chosen)
}

/// Finds matrices in a sum of products. Along rows the second factor stands still, and along columns
/// the first. Each must be evenly spaced in the output, and the other loops are the batch.
fn product_nests(results: &[Loop], depth: &[Loop], target: Target) -> Option<Vec<Nest>> {
    const OUTPUT: usize = 2;
    let [mut batch, mut rows, mut columns] = [const { Vec::<Loop>::new() }; 3];
    for &each in results.iter().rev().filter(|each| each.len != 1) {
        let side = match each.strides {
            [_, 0, ..] => &mut rows,
            [0, ..] => &mut columns,
            _ => &mut batch,
        };
        let is_even = side.last().is_none_or(|inner| each.continues(inner, OUTPUT));
        if is_even { side.push(each) } else { batch.push(each) }
    }
    let [batch, rows, columns] = [batch, rows, columns].map(|it| Nest::new(it.into_iter().rev()));
    let depth = Nest::new(depth.iter().copied());
    let max_depth = if target == Target::Gpu { MAX_GPU_PRODUCT_DEPTH } else { usize::MAX };
    // The CPU's tiles of one row do well where their vectors need no packing.
    let is_long = {
        let Loop { len, strides } = columns.innermost();
        target == Target::Cpu && len >= MIN_LONE_SIDE && (strides[1], strides[OUTPUT]) == (1, 1)
    };
    let is_wide = rows.count().min(columns.count()) >= MIN_PRODUCT_SIDE;
    let suits =
        (is_wide || is_long && depth.count() > 1) && (1..=max_depth).contains(&depth.count());
    suits.then(|| vec![batch, rows, columns, depth])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module's file may hold such an expression.
    #[test]
    fn an_unread_input_is_not_taken_for_the_output_of_a_product() {
        let shapes = [[8, 1, 8], [1, 8, 8], [8, 8, 1]];
        let inputs = shapes.map(|shape| Strided::dense(DataType::F32, &shape).unwrap());
        let form = |arguments: &[Expr]| {
            let kernel = Kernel::new("dot", Expr::input(0).cast(DataType::F32).of(arguments));
            let kernel = kernel.unwrap().reduced(Reduction::Sum, Some(&[2]), false);
            let inputs: Vec<_> = inputs.iter().take(kernel.input_count()).collect();
            Launch::new(&kernel, &inputs, Target::Cpu).unwrap().routine.form
        };
        let product = || Expr::input(0) * Expr::input(1);
        assert_eq!(form(&[product()]), Form::Product);
        assert_eq!(form(&[product(), Expr::input(2)]), Form::Reduce(Reduction::Sum));
    }
}
