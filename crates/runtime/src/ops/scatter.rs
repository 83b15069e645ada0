//! Writes rows to places that the host has worked out. Several may go to one place.

use std::collections::HashMap;

use dftops_kernel::{Expr, Reduction};

use super::{concat, device_of, gather, map, reduce, scalar, take};
use crate::tensor::{Draft, Positions};
use crate::{DataType, Error, Tensor};

/// The most rows of one place that a GPU joins in one pass.
const MAX_JOINED_ROWS: usize = 64;

/// What becomes of a row and the updates that are sent to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Merge {
    /// The last update stays.
    Replace,
    Reduce(Reduction),
    /// The row counts as one of the values. Integers are exact, and are rounded down.
    Mean,
}

/// A copy of `data`, seen as rows like those of `updates`, in which each update has gone to its
/// entry of `places`. Those stand along the first axis, among as many axes as `updates` has.
pub(crate) fn scatter(
    data: &Tensor,
    places: &Positions,
    updates: &Tensor,
    merge: Merge,
) -> Result<Tensor, Error> {
    let device = device_of([data, updates])?;
    let (data, updates) = (data.to(&device)?, updates.to(&device)?);
    if updates.is_empty() {
        return Ok(data);
    } else if merge != Merge::Replace && device.is_host() {
        return merged_in_order(&data, places, &updates.contiguous()?, merge);
    }
    let rows = [&[places.axis_len()], &updates.shape()[1..]].concat();
    let mut output = Draft::new(data.dtype(), &rows, &device)?;
    output.write(&data, |whole| Ok(whole.reshaped(data.shape())?.expect("it is contiguous")))?;

    if merge == Merge::Replace && places.are_distinct() {
        output.scatter(&updates, places)?;
    } else {
        let mut sent: Vec<_> = places.iter().zip(0..).collect();
        sent.sort_unstable();
        let groups: Vec<_> = sent.chunk_by(|a, b| a.0 == b.0).collect();
        let targets =
            Positions::along((0, rows.len()), [groups.len(), rows[0]], |at| groups[at][0].0)?;
        let merged = match merge {
            Merge::Replace => {
                take(&updates, 0, groups.len(), |at| groups[at][groups[at].len() - 1].1)?
            }
            _ => {
                let old = gather(&data.reshaped(&rows)?, 0, &targets)?;
                merged_in_trees(&old, &updates, &groups, merge)?
            }
        };
        output.scatter(&merged, &targets)?;
    }
    output.finished().reshaped(data.shape())
}

/// Each row of `old` with its group of `updates`, whose numbers are second in the pairs.
///
/// A pass gathers each group into lists of one length, filled up with a row that changes nothing,
/// and reduces each list. That needs no atomic operation, and every run gives the same bits.
fn merged_in_trees(
    old: &Tensor,
    updates: &Tensor,
    groups: &[&[(usize, usize)]],
    merge: Merge,
) -> Result<Tensor, Error> {
    let (dtype, row) = (old.dtype(), &old.shape()[1..]);
    if matches!(dtype, DataType::Bool | DataType::U64) || merge == Merge::Mean && !dtype.is_float()
    {
        return Err(Error::HostOnly("this reduction of scattered integers or booleans"));
    }
    let op = if let Merge::Reduce(op) = merge { op } else { Reduction::Sum };
    let wide = if dtype.is_float() && dtype != DataType::F64 { DataType::F32 } else { dtype };
    let neutral = scalar(wide, op.identity(wide))?.broadcast_to(&[&[1], row].concat())?;

    let mut values = concat(&[&old.converted(wide)?, &updates.converted(wide)?], 0)?;
    let mut lens: Vec<_> = groups.iter().map(|group| group.len() + 1).collect();
    let counts = lens.iter().map(|&len| len as f64);
    let counts =
        Tensor::from_values(wide, &[&[lens.len()], &vec![1; row.len()][..]].concat(), counts)?;
    let members = groups.iter().enumerate().flat_map(|(number, group)| {
        [number].into_iter().chain(group.iter().map(|&(_, update)| groups.len() + update))
    });
    let mut members: Vec<_> = members.collect();
    while members.len() > lens.len() {
        let width = members.len().div_ceil(lens.len()).min(MAX_JOINED_ROWS);
        let (mut lists, mut rest) = (Vec::new(), &members[..]);
        for len in &mut lens {
            lists.extend(rest.split_off(..*len).expect("the groups are of the members"));
            lists.resize(lists.len().next_multiple_of(width), members.len());
            *len = len.div_ceil(width);
        }
        let listed = take(&concat(&[&values, &neutral], 0)?, 0, lists.len(), |at| lists[at])?;
        let listed = listed.reshaped(&[&[lists.len() / width, width], row].concat())?;
        values = reduce("merge", Expr::input(0), (op, [1]), &[&listed])?;
        members = (0..values.shape()[0]).collect();
    }
    match merge {
        Merge::Mean => {
            map("mean", (Expr::input(0) / Expr::input(1)).cast(dtype), &[&values, &counts])
        }
        _ => values.converted(dtype),
    }
}

/// On the host, with contiguous updates.
fn merged_in_order(
    data: &Tensor,
    places: &Positions,
    updates: &Tensor,
    merge: Merge,
) -> Result<Tensor, Error> {
    let (dtype, row_len) = (data.dtype(), updates.len() / updates.shape()[0]);
    let mut output = data.copied()?;
    if (dtype, merge) == (DataType::F32, Merge::Reduce(Reduction::Sum)) {
        let sums = output.elements_mut::<f32>();
        for (place, row) in places.iter().zip(updates.elements::<f32>().chunks_exact(row_len)) {
            sums[place * row_len..].iter_mut().zip(row).for_each(|(sum, update)| *sum += update);
        }
        return Ok(output);
    }
    let (size, bytes) = (dtype.size_bytes(), output.elements_mut::<u8>());
    let row_bytes = row_len * size;
    let mut groups = HashMap::<usize, Vec<&[u8]>>::new();
    for (place, row) in places.iter().zip(updates.elements::<u8>().chunks_exact(row_bytes)) {
        if let Merge::Reduce(op) = merge {
            let pairs = bytes[place * row_bytes..].chunks_mut(size).zip(row.chunks(size));
            pairs.for_each(|(element, update)| combine(op, dtype, element, update));
        } else {
            groups.entry(place).or_default().push(row);
        }
    }
    for (place, group) in groups {
        let target = &mut bytes[place * row_bytes..][..row_bytes];
        for (at, element) in target.chunks_mut(size).enumerate() {
            average(dtype, element, group.iter().map(|update| &update[at * size..][..size]));
        }
    }
    Ok(output)
}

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

fn combine(op: Reduction, dtype: DataType, element: &mut [u8], update: &[u8]) {
    let integers = dtype.decode_integer(element).zip(dtype.decode_integer(update));
    if let Some((a, b)) = integers.filter(|_| dtype != DataType::Bool) {
        let combined = match op {
            Reduction::Product => a.wrapping_mul(b),
            Reduction::Max => a.max(b),
            Reduction::Min => a.min(b),
            _ => a + b,
        };
        // It wraps, as in a kernel.
        return element.copy_from_slice(&combined.to_le_bytes()[..update.len()]);
    }
    let (a, b) = (dtype.decode(element), dtype.decode(update));
    let combined = match op {
        Reduction::Product => a * b,
        Reduction::Max if !(a.is_nan() || b.is_nan()) => a.max(b),
        Reduction::Min if !(a.is_nan() || b.is_nan()) => a.min(b),
        _ => a + b,
    };
    dtype.encode(combined, element);
}
