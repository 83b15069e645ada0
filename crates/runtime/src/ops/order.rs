//! Finds the extreme elements along an axis. NaN counts as larger than every number, and of equal
//! elements the first comes first.

use dftops_kernel::{Binary, Expr, Reduction, Unary};

use super::{concat, gather, map, padded, reduce, scalar};
use crate::tensor::Positions;
use crate::{DataType, Device, Error, Tensor};

/// 0, 1, 2, ... on the host, followed by `later_axes` axes of 1. Every GPU has their type, unless
/// they are too many for it.
pub(crate) fn counting(len: usize, later_axes: usize) -> Result<Tensor, Error> {
    let dtype = if i32::try_from(len).is_ok() { DataType::I32 } else { DataType::I64 };
    let shape = [&[len], &vec![1; later_axes][..]].concat();
    Tensor::from_values(dtype, &shape, (0_u64..).map(|at| at as f64))
}

/// Positions as int64, which WebGPU can hold but cannot compute.
fn widened(positions: &Tensor) -> Result<Tensor, Error> {
    if positions.device().supports(DataType::I64) {
        return positions.converted(DataType::I64);
    }
    let low = positions.reshaped(&[positions.len(), 1])?;
    let halves = padded(&low, &[[0, 0], [0, 1]], &scalar(DataType::I32, 0.0)?)?;
    halves.viewed_as(DataType::I64, positions.shape(), 0)
}

fn is_nan(x: Expr, dtype: DataType) -> Expr {
    if dtype.is_float() { x.unary(Unary::IsNan) } else { Expr::from(0.0).cast(DataType::Bool) }
}

/// Where the largest or the smallest element is, as `extreme` says. The axis goes. As in NumPy, a
/// NaN is both.
pub(crate) fn position_of(
    extreme: Reduction,
    tensor: &Tensor,
    axis: usize,
    takes_last: bool,
) -> Result<Tensor, Error> {
    let mut kept = tensor.shape().to_vec();
    let len = std::mem::replace(&mut kept[axis], 1);
    if len == 0 {
        return Err(invalid!("axis {axis} of {tensor} is empty, so it has no extreme element"));
    }
    let best = reduce("extreme", Expr::input(0), (extreme, [axis]), &[tensor])?.reshaped(&kept)?;
    let positions = counting(len, kept.len() - 1 - axis)?;
    let is_best = Expr::input(0).binary(Binary::Equal, Expr::input(1));
    let is_best = is_best.binary(Binary::Or, is_nan(Expr::input(0), tensor.dtype()));
    let chosen = if takes_last { Reduction::Max } else { Reduction::Min };
    let position = is_best.select(Expr::input(2), chosen.identity(positions.dtype()));
    widened(&reduce("position", position, (chosen, [axis]), &[tensor, &best, &positions])?)
}

/// The `count` largest or smallest elements of each row of a matrix, in order, and their positions.
/// The matrix is not empty, and `count` is from 1 to the length of a row.
pub(crate) fn top(rows: &Tensor, count: usize, is_largest: bool) -> Result<[Tensor; 2], Error> {
    if rows.device().is_host() {
        top_by_selection(rows, count, is_largest)
    } else if rows.dtype() == DataType::U64 {
        Err(Error::HostOnly("sorting uint64"))
    } else {
        top_by_network(rows, count, is_largest)
    }
}

fn top_by_selection(rows: &Tensor, count: usize, is_largest: bool) -> Result<[Tensor; 2], Error> {
    let (dense, len, dtype) = (rows.contiguous()?, rows.shape()[1], rows.dtype());
    let shape = [rows.shape()[0], count];
    let mut chosen = Tensor::unwritten(DataType::I64, &shape, &Device::host())?;
    let (size, flip) = (dtype.size_bytes(), if is_largest { u64::MAX } else { 0 });
    let mut keys = Vec::new();
    let each = dense.elements::<u8>().chunks_exact(len * size);
    for (row, chosen) in each.zip(chosen.elements_mut::<i64>().chunks_exact_mut(count)) {
        keys.clear();
        keys.extend(row.chunks_exact(size).map(|it| sort_key(dtype, it) ^ flip).zip(0_i64..));
        keys.select_nth_unstable(count - 1);
        keys[..count].sort_unstable();
        chosen.iter_mut().zip(&keys).for_each(|(chosen, key)| *chosen = key.1);
    }
    let positions = chosen.elements::<i64>();
    let positions = Positions::new(&shape, len, |at| Ok(positions[at] as usize))?;
    Ok([gather(&dense, 1, &positions)?, chosen])
}

/// A number that sorts as the element does.
fn sort_key(dtype: DataType, element: &[u8]) -> u64 {
    const SIGN: u64 = 1 << 63;
    match dtype.decode_integer(element) {
        Some(value) if dtype == DataType::U64 => value as u64,
        Some(value) => value as u64 ^ SIGN,
        // Adding zero makes the two zeros equal.
        None => match dtype.decode(element) + 0.0 {
            value if value.is_nan() => u64::MAX,
            value if value < 0.0 => !value.to_bits(),
            value => value.to_bits() | SIGN,
        },
    }
}

/// Batcher's bitonic network. Sorted blocks are merged in pairs, and once they hold `count` elements,
/// only the better half of each pair is kept.
fn top_by_network(rows: &Tensor, count: usize, is_largest: bool) -> Result<[Tensor; 2], Error> {
    let (dtype, [height, len]) = (rows.dtype(), [0, 1].map(|axis| rows.shape()[axis]));
    let worst = match is_largest {
        true => Reduction::Max.identity(dtype),
        false if dtype.is_float() => f64::NAN,
        false => Reduction::Min.identity(dtype),
    };
    let width = len.next_power_of_two();
    let filling = scalar(dtype, worst)?.broadcast_to(&[height, width - len])?;
    let positions = counting(width, 0)?.to(rows.device())?.broadcast_to(&[height, width])?;
    let mut lists = [concat(&[rows, &filling], 1)?, positions];
    let network = Network::new(rows, is_largest)?;

    let mut sorted_len = 1;
    while sorted_len < lists[0].len() / height {
        let keeps_both = sorted_len < count;
        lists = network.exchange(&lists, sorted_len, Partner::Mirrored { keeps_both })?;
        for level in (0..sorted_len.ilog2()).rev() {
            lists = network.exchange(&lists, 1 << level, Partner::Opposite)?;
        }
        sorted_len *= if keeps_both { 2 } else { 1 };
    }
    let first = |list: &Tensor| list.reshaped(&[height, sorted_len])?.sliced(1, 0, count, 1);
    Ok([first(&lists[0])?, widened(&first(&lists[1])?)?])
}

/// The element in the other half of a block that each is compared with.
#[derive(Clone, Copy)]
enum Partner {
    Opposite,
    Mirrored { keeps_both: bool },
}

struct Network {
    /// Of a value, its position, the same of its partner, and its half: whether it stays.
    stays: Expr,
    /// 0 and 1, along the axis of a block's halves.
    halves: Tensor,
}

impl Network {
    fn new(rows: &Tensor, is_largest: bool) -> Result<Self, Error> {
        let [value, position, other, other_position, half] = [0, 1, 2, 3, 4].map(Expr::input);
        let exceeds = |a: &Expr, b: &Expr| {
            let [a_is_nan, b_is_nan] = [a, b].map(|it| is_nan(it.clone(), rows.dtype()));
            let is_greater = a.clone().binary(Binary::Greater, b).binary(Binary::Or, a_is_nan);
            is_greater.binary(Binary::And, b_is_nan.unary(Unary::Not))
        };
        let (above, below) = (exceeds(&value, &other), exceeds(&other, &value));
        let (wins, loses) = if is_largest { (above, below) } else { (below, above) };
        let is_earlier = position.binary(Binary::Less, other_position);
        let leads =
            wins.binary(Binary::Or, loses.unary(Unary::Not).binary(Binary::And, is_earlier));
        let stays = leads.binary(Binary::Equal, half.binary(Binary::Equal, 0.0));
        Ok(Self { stays, halves: counting(2, 1)?.to(rows.device())? })
    }

    /// Puts the better of each two partners in the first half of their block.
    fn exchange(
        &self,
        lists: &[Tensor; 2],
        half_len: usize,
        partner: Partner,
    ) -> Result<[Tensor; 2], Error> {
        let halves = if let Partner::Mirrored { keeps_both: false } = partner { 1 } else { 2 };
        let views = |list: &Tensor| {
            let blocks = list.reshaped(&[list.len() / half_len / 2, 2, half_len])?;
            let mut partners = blocks.sliced(1, 1, halves, -1)?;
            if let Partner::Mirrored { .. } = partner {
                partners = partners.sliced(2, half_len - 1, half_len, -1)?;
            }
            Ok::<_, Error>([blocks.sliced(1, 0, halves, 1)?, partners])
        };
        let ([values, others], [positions, other_positions]) =
            (views(&lists[0])?, views(&lists[1])?);
        let half = self.halves.sliced(0, 0, halves, 1)?;
        let inputs = [&values, &positions, &others, &other_positions, &half];
        let chosen = |list: usize| {
            map(
                "sort",
                self.stays.clone().select(Expr::input(list), Expr::input(list + 2)),
                &inputs,
            )
        };
        Ok([chosen(0)?, chosen(1)?])
    }
}
