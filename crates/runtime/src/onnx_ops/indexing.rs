//! Gathers and scatters. Their indices are read and checked on the host, and their data stay on the
//! device.

use super::arguments::{index, indices_of, size};
use super::{Arguments, Body, Operator, Outputs, Run, one, onnx};
use crate::ops::{self, Merge};
use crate::tensor::Positions;
use crate::{DataType, Error, Reduction, Tensor};

pub(super) fn operators() -> Vec<Operator> {
    let scatter = |name, attributes, run: Run| {
        onnx(name, 3..=3, attributes, Body::Kernels { data: 3, run }).reading_on_host(1)
    };
    vec![
        onnx("Gather", 2..=2, "axis", Body::View(gather)),
        onnx("GatherElements", 2..=2, "axis", Body::Kernels { data: 1, run: gather_elements }),
        onnx("GatherND", 2..=2, "batch_dims", Body::View(gather_nd)),
        onnx("NonZero", 1..=1, "", Body::Host(non_zero)),
        scatter("Scatter", "axis", scatter_elements),
        scatter("ScatterElements", "axis reduction", scatter_elements),
        scatter("ScatterND", "reduction", scatter_nd),
    ]
}

fn gather(it: &Arguments) -> Outputs {
    let (tensor, indices, axis) = (it.tensor(0)?, indices_of(it.tensor(1)?)?, it.axis(0)?);
    let positions = indices.elements().iter().map(|&at| index(at, tensor.shape()[axis]));
    let positions = positions.collect::<Result<Vec<_>, _>>()?;
    let shape = [&tensor.shape()[..axis], indices.shape(), &tensor.shape()[axis + 1..]].concat();
    one(ops::take(tensor, axis, positions.len(), |at| positions[at])?.reshaped(&shape))
}

/// The part of `data` that `indices` reach: all of `axis`, and as much as they have of the others.
fn reached(data: &Tensor, indices: &Tensor, axis: usize) -> Result<Tensor, Error> {
    let unsuited = || invalid!("indices {indices} do not suit data {data} along axis {axis}");
    if indices.shape().len() != data.shape().len() {
        return Err(unsuited());
    }
    let mut others = indices.shape().iter().enumerate().filter(|&(at, _)| at != axis);
    others.try_fold(data.clone(), |part, (at, &len)| {
        part.sliced(at, 0, len, 1).map_err(|_| unsuited())
    })
}

fn gather_elements(it: &Arguments) -> Outputs {
    let (indices, axis) = (it.tensor(1)?, it.axis(0)?);
    let data = reached(it.tensor(0)?, indices, axis)?;
    // Exporters expand the indices to the whole shape. The repeats need no positions of their own.
    let mut unrepeated = indices.clone();
    for (at, (&len, &stride)) in indices.shape().iter().zip(indices.strides_elems()).enumerate() {
        if stride == 0 && len > 1 {
            unrepeated = unrepeated.sliced(at, 0, 1, 1)?;
        }
    }
    let (unrepeated, len) = (indices_of(&unrepeated)?, data.shape()[axis]);
    let listed = unrepeated.elements();
    let positions = Positions::new(unrepeated.shape(), len, |at| index(listed[at], len))?;
    one(ops::gather(&data, axis, &positions)?.broadcast_to(indices.shape()))
}

/// The place in row-major order that a tuple of indices names, among axes of `lens`.
fn place_of(tuple: &[i64], lens: &[usize]) -> Result<usize, Error> {
    tuple.iter().zip(lens).try_fold(0, |place, (&at, &len)| Ok(place * len + index(at, len)?))
}

fn gather_nd(it: &Arguments) -> Outputs {
    let (data, indices) = (it.tensor(0)?, indices_of(it.tensor(1)?)?);
    let batch_rank = size("batch_dims", it.attributes.int("batch_dims")?.unwrap_or(0))?;
    let unsuited =
        || invalid!("indices {indices} do not suit data {data} with {batch_rank} batch axes");
    let (&depth, tuples) = indices.shape().split_last().ok_or_else(unsuited)?;
    let (batch, per_batch) = tuples.split_at_checked(batch_rank).ok_or_else(unsuited)?;
    let rest = data.shape().strip_prefix(batch).and_then(|rest| rest.split_at_checked(depth));
    let (indexed, slice) = rest.ok_or_else(unsuited)?;

    let [batches, count, rows] = [batch, per_batch, indexed].map(|lens| lens.iter().product());
    let (listed, shape) =
        (indices.elements(), [&[batches, count], &vec![1; slice.len()][..]].concat());
    let positions = Positions::new(&shape, rows, |at| place_of(&listed[at * depth..], indexed))?;
    let data = data.reshaped(&[&[batches, rows], slice].concat())?;
    one(ops::gather(&data, 1, &positions)?.reshaped(&[tuples, slice].concat()))
}

fn merge(it: &Arguments) -> Result<Merge, Error> {
    Ok(match it.attributes.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])? {
        "none" => Merge::Replace,
        "add" => Merge::Reduce(Reduction::Sum),
        "mul" => Merge::Reduce(Reduction::Product),
        "max" => Merge::Reduce(Reduction::Max),
        "min" => Merge::Reduce(Reduction::Min),
        _ => Merge::Mean,
    })
}

fn scatter_nd(it: &Arguments) -> Outputs {
    let (data, indices, updates) = (it.tensor(0)?, indices_of(it.tensor(1)?)?, it.tensor(2)?);
    let unsuited = || invalid!("indices {indices} and updates {updates} do not suit data {data}");
    let (&depth, tuples) = indices.shape().split_last().ok_or_else(unsuited)?;
    let (indexed, slice) = data.shape().split_at_checked(depth).ok_or_else(unsuited)?;
    if (updates.shape(), updates.dtype()) != (&[tuples, slice].concat(), data.dtype()) {
        return Err(unsuited());
    }
    let [count, rows] = [tuples, indexed].map(|lens| lens.iter().product());
    let (listed, shape) = (indices.elements(), [&[count], &vec![1; slice.len()][..]].concat());
    let places = Positions::new(&shape, rows, |at| place_of(&listed[at * depth..], indexed))?;
    one(ops::scatter(data, &places, &updates.reshaped(&[&[count], slice].concat())?, merge(it)?))
}

fn scatter_elements(it: &Arguments) -> Outputs {
    let (data, indices, updates) = (it.tensor(0)?, indices_of(it.tensor(1)?)?, it.tensor(2)?);
    let axis = it.axis(0)?;
    reached(data, &indices, axis)?;
    if (updates.shape(), updates.dtype()) != (indices.shape(), data.dtype()) {
        return Err(invalid!("indices {indices} and updates {updates} do not suit data {data}"));
    }
    let mut strides = dftops_core::shape::dense_strides(data.shape());
    let step = std::mem::take(&mut strides[axis]) as usize;
    let (listed, mut coordinates, mut start) = (indices.elements(), vec![0; strides.len()], 0);
    let places = Positions::new(&[indices.len()], data.len(), |at| {
        let place = start as usize + index(listed[at], data.shape()[axis])? * step;
        for ((coordinate, &len), stride) in
            coordinates.iter_mut().zip(indices.shape()).zip(&strides).rev()
        {
            if *coordinate + 1 < len {
                (*coordinate, start) = (*coordinate + 1, start + stride);
                break;
            }
            start -= std::mem::take(coordinate) as isize * stride;
        }
        Ok(place)
    })?;
    one(ops::scatter(data, &places, &updates.reshaped(&[updates.len()])?, merge(it)?))
}

/// The result's shape depends on the elements, and only the host holds shapes.
fn non_zero(it: &Arguments) -> Outputs {
    let tensor = it.tensor(0)?;
    let flags = match tensor.dtype() {
        DataType::U64 => tensor.contiguous()?.viewed_as(DataType::I64, tensor.shape(), 0)?,
        _ => tensor.clone(),
    };
    let flags = flags.converted(DataType::Bool)?.contiguous()?;
    let found = || flags.elements::<u8>().iter().enumerate().filter(|it| *it.1 != 0).map(|it| it.0);
    let count = found().count();
    let mut output =
        Tensor::unwritten(DataType::I64, &[tensor.shape().len(), count], tensor.device())?;
    let coordinates = output.elements_mut::<i64>();
    for (number, mut place) in found().enumerate() {
        for (axis, len) in tensor.shape().iter().enumerate().rev() {
            (coordinates[axis * count + number], place) = ((place % len) as i64, place / len);
        }
    }
    Ok(vec![output])
}
