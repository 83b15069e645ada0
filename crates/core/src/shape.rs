//! Checked arithmetic on shapes.

use crate::Error;

/// The size of a dense tensor whose elements take `element_bytes` each.
///
/// The product of the non-zero axes must fit as well, so that strides cannot overflow even in an
/// empty tensor.
pub fn size_bytes(shape: &[usize], element_bytes: usize) -> Result<usize, Error> {
    let span = shape
        .iter()
        .try_fold(element_bytes, |bytes, &len| bytes.checked_mul(len.max(1)))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or_else(|| Error::TooLarge { shape: shape.to_vec() })?;
    Ok(if shape.contains(&0) { 0 } else { span })
}

/// The position of `axis` in a shape. A negative one counts from the end.
pub fn axis_index(axis: isize, rank: usize) -> Result<usize, Error> {
    let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    index.filter(|&index| index < rank).ok_or(Error::AxisOutOfRange { axis, rank })
}

/// Checks that a tensor of shape `from` can stand for one of shape `to`, by NumPy's rule.
pub fn check_broadcast(from: &[usize], to: &[usize]) -> Result<(), Error> {
    let mut pairs = from.iter().rev().zip(to.iter().rev());
    if from.len() <= to.len() && pairs.all(|(&from, &to)| from == to || from == 1) {
        return Ok(());
    }
    Err(Error::Broadcast { from: from.to_vec(), to: to.to_vec() })
}

/// The strides of a row-major tensor with no gaps, whose shape has passed [`size_bytes`].
pub fn dense_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}

/// The length and stride of each axis that is ever stepped along.
pub fn steps(
    shape: &[usize],
    strides: &[isize],
) -> impl DoubleEndedIterator<Item = (usize, isize)> {
    shape.iter().copied().zip(strides.iter().copied()).filter(|&(len, _)| len > 1)
}

/// Whether an axis with `outer_stride` goes on just where the inner one ends.
pub fn continues(outer_stride: isize, inner_len: usize, inner_stride: isize) -> bool {
    outer_stride == inner_stride.wrapping_mul(inner_len as isize)
}

/// The same elements in as few axes as their order allows. `merged` is given an axis and the next,
/// and returns the one axis that does the work of both, if there is one.
pub fn merge_axes<Axis>(
    axes: impl IntoIterator<Item = Axis>,
    merged: impl Fn(&Axis, &Axis) -> Option<Axis>,
) -> Vec<Axis> {
    let mut fewest: Vec<Axis> = Vec::new();
    for next in axes {
        let both = fewest.last().and_then(|last| merged(last, &next));
        fewest.truncate(fewest.len() - usize::from(both.is_some()));
        fewest.push(both.unwrap_or(next));
    }
    fewest
}

/// Whether the tensor is row-major with no gaps.
pub fn is_dense(shape: &[usize], strides: &[isize]) -> bool {
    let mut next = 1;
    shape.contains(&0)
        || steps(shape, strides).rev().all(|(len, stride)| {
            let follows = stride == next;
            next *= len as isize;
            follows
        })
}
