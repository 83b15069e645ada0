//! `ScatterND`, which runs on the host: its updates may meet, and are taken in order.

use std::collections::HashMap;

use super::arguments::{index, ints_of};
use super::{Arguments, Body, Operator, Outputs, onnx};
use crate::{DataType, Device, Error};

pub(super) fn operators() -> Vec<Operator> {
    vec![onnx("ScatterND", 3..=3, "reduction", Body::Host(scatter))]
}

fn scatter(it: &Arguments) -> Outputs {
    let (data, indices, updates) = (it.tensor(0)?, it.tensor(1)?, it.tensor(2)?);
    let reduction =
        it.attributes.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])?;
    let unsuited = || invalid!("indices {indices} and updates {updates} do not suit data {data}");
    let (&depth, tuples) = indices.shape().split_last().ok_or_else(unsuited)?;
    let (indexed, slice) = data.shape().split_at_checked(depth).ok_or_else(unsuited)?;
    if (updates.shape(), updates.dtype()) != (&[tuples, slice].concat(), data.dtype()) {
        return Err(unsuited());
    }
    let (dtype, size) = (data.dtype(), data.dtype().size_bytes());
    let slice_bytes = slice.iter().product::<usize>() * size;
    let (indices, updates) = (ints_of(indices)?, updates.to_bytes()?);
    let mut output = data.to(&Device::host())?.copied()?;
    let bytes = output.bytes_mut().unwrap_or_default();

    let mut groups = HashMap::<usize, Vec<&[u8]>>::new();
    for (number, update) in updates.chunks(slice_bytes.max(1)).enumerate() {
        let mut tuple = indices[number * depth..].iter().zip(indexed);
        let place = tuple
            .try_fold(0, |place, (&at, &len)| Ok::<_, Error>(place * len + index(at, len)?))?;
        let target = &mut bytes[place * slice_bytes..][..slice_bytes];
        match reduction {
            "none" => target.copy_from_slice(update),
            "mean" => groups.entry(place).or_default().push(update),
            _ => {
                for (element, update) in target.chunks_mut(size).zip(update.chunks(size)) {
                    combine(reduction, dtype, element, update);
                }
            }
        }
    }
    for (place, group) in groups {
        let target = &mut bytes[place * slice_bytes..][..slice_bytes];
        for (at, element) in target.chunks_mut(size).enumerate() {
            average(dtype, element, group.iter().map(|update| &update[at * size..][..size]));
        }
    }
    Ok(vec![output])
}

/// The element counts as one of the values. Integers are exact, and are rounded down.
fn average<'a>(
    dtype: DataType,
    element: &mut [u8],
    updates: impl ExactSizeIterator<Item = &'a [u8]>,
) {
    let count = updates.len() + 1;
    if let Some(first) = dtype.decode_integer(element) {
        let sum = first + updates.filter_map(|it| dtype.decode_integer(it)).sum::<i128>();
        element.copy_from_slice(&sum.div_euclid(count as i128).to_le_bytes()[..dtype.size_bytes()]);
    } else {
        let sum = updates.fold(dtype.decode(element), |sum, it| sum + dtype.decode(it));
        dtype.encode(sum / count as f64, element);
    }
}

fn combine(reduction: &str, dtype: DataType, element: &mut [u8], update: &[u8]) {
    let integers = dtype.decode_integer(element).zip(dtype.decode_integer(update));
    if let Some((a, b)) = integers.filter(|_| dtype != DataType::Bool) {
        let combined = match reduction {
            "mul" => a.wrapping_mul(b),
            "max" => a.max(b),
            "min" => a.min(b),
            _ => a + b,
        };
        // It wraps, as in a kernel.
        return element.copy_from_slice(&combined.to_le_bytes()[..update.len()]);
    }
    let (a, b) = (dtype.decode(element), dtype.decode(update));
    let combined = match reduction {
        "mul" => a * b,
        "max" if !(a.is_nan() || b.is_nan()) => a.max(b),
        "min" if !(a.is_nan() || b.is_nan()) => a.min(b),
        _ => a + b,
    };
    dtype.encode(combined, element);
}
