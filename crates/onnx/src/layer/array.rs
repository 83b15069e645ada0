//! The numbers of a constant tensor, in float64.

use dftops_core::shape;

/// An axis of length 1 stands for one of any length, along which the numbers repeat.
#[derive(Clone, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

/// Calls `visit` with the sum of one offset from each list, for every choice, in row-major order.
pub fn for_each_sum<const N: usize>(
    lists: &[Vec<[usize; N]>],
    sum: [usize; N],
    visit: &mut impl FnMut([usize; N]),
) {
    let plus = |offsets: &[usize; N]| std::array::from_fn(|at| sum[at] + offsets[at]);
    match lists {
        [] => visit(sum),
        [last] => last.iter().map(plus).for_each(visit),
        [first, rest @ ..] => {
            first.iter().for_each(|offsets| for_each_sum(rest, plus(offsets), visit))
        }
    }
}

impl Array {
    /// Those of an axis of length 1 are 0.
    pub fn strides(&self) -> Vec<usize> {
        let dense = shape::dense_strides(&self.shape).into_iter().zip(&self.shape);
        dense.map(|(stride, &len)| if len == 1 { 0 } else { stride as usize }).collect()
    }

    /// Each list has the offsets along one new axis.
    pub fn gathered(&self, start: usize, lists: &[Vec<[usize; 1]>]) -> Self {
        let shape: Vec<_> = lists.iter().map(Vec::len).collect();
        let mut values = Vec::with_capacity(shape.iter().product());
        for_each_sum(lists, [start], &mut |[at]| values.push(self.values[at]));
        Self { shape, values }
    }

    /// Axis `k` is the old axis `order[k].0`, broadcast to the length `order[k].1`. An axis that is
    /// left out gives its first entry.
    pub fn arranged(&self, order: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let strides = self.strides();
        let along = |(axis, len): (usize, usize)| (0..len).map(|at| [at * strides[axis]]).collect();
        self.gathered(0, &order.into_iter().map(along).collect::<Vec<_>>())
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        self.arranged(shape.iter().copied().enumerate())
    }

    /// With one entry for each axis along which the numbers repeat.
    pub fn compacted(self) -> Self {
        let (strides, mut shape) = (self.strides(), self.shape.clone());
        for (len, &stride) in shape.iter_mut().zip(&strides).filter(|(len, _)| **len > 1) {
            let repeats = |slab: &[f64]| {
                slab.iter().zip(&slab[stride..]).all(|(a, b)| a.to_bits() == b.to_bits())
            };
            if self.values.chunks(*len * stride).all(repeats) {
                *len = 1;
            }
        }
        if shape == self.shape { self } else { self.broadcast_to(&shape) }
    }

    /// Of complex numbers whose parts lie along the last axis: `(w[k] + conj(w[-k])) / 2`, where `k`
    /// runs over `axes`, and over only the onesided bins of the last of those.
    pub fn hermitian_half(&self, axes: &[usize]) -> Option<Self> {
        let mut shape = self.shape.clone();
        *shape.last_mut()? = 2;
        let whole = self.broadcast_to(&shape);
        let last = *axes.last()?;
        shape[last] = shape[last] / 2 + 1;
        let lists = whole.strides().into_iter().enumerate().map(|(axis, stride)| {
            let len = whole.shape[axis];
            let image = |at| if axes.contains(&axis) { (len - at) % len } else { at };
            (0..shape[axis]).map(|at| [at * stride, image(at) * stride]).collect()
        });
        let mut values = Vec::new();
        for_each_sum(&lists.collect::<Vec<_>>(), [0; 2], &mut |[own, image]| {
            let sign = if own % 2 == 0 { 1.0 } else { -1.0 };
            values.push((whole.values[own] + sign * whole.values[image]) / 2.0);
        });
        Some(Self { shape, values })
    }
}
