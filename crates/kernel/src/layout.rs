//! Where a tensor's elements lie in its storage, and the views that only change that.

use std::fmt;
use std::ops::Range;

use dftops_core::shape;

use crate::{DataType, Error};

const MAX_RANK: usize = 32;

/// A tensor without its data. Its size in bytes fits an `isize`, as does the place of each element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    dtype: DataType,
    shape: Vec<usize>,
    strides_elems: Vec<isize>,
    /// Of the element at index zero.
    offset_elems: usize,
}

impl Strided {
    /// Row-major, with no gaps.
    pub fn dense(dtype: DataType, shape: &[usize]) -> Result<Self, Error> {
        check_shape(dtype, shape)?;
        let strides_elems = shape::dense_strides(shape);
        Ok(Self { dtype, shape: shape.into(), strides_elems, offset_elems: 0 })
    }

    /// With any strides. The lowest element is the storage's first.
    pub fn new(dtype: DataType, shape: &[usize], strides_elems: &[isize]) -> Result<Self, Error> {
        let (strides, rank) = (strides_elems.len(), shape.len());
        if strides != rank {
            return Err(dftops_core::Error::StrideCount { strides, rank }.into());
        }
        let mut layout = Self::dense(dtype, shape)?;
        if layout.is_empty() {
            return Ok(layout);
        }
        let mut span_elems = 1_usize;
        for (axis, (&len, &stride)) in shape.iter().zip(strides_elems).enumerate() {
            let reach = (len - 1).saturating_mul(stride.unsigned_abs());
            span_elems = span_elems.saturating_add(reach);
            shape::size_bytes(&[span_elems], dtype.size_bytes())?;
            layout.offset_elems += if stride < 0 { reach } else { 0 };
            if len > 1 {
                layout.strides_elems[axis] = stride;
            }
        }
        Ok(layout)
    }

    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides_elems(&self) -> &[isize] {
        &self.strides_elems
    }

    pub fn offset_elems(&self) -> usize {
        self.offset_elems
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether it is row-major with no gaps.
    pub fn is_contiguous(&self) -> bool {
        shape::is_dense(&self.shape, &self.strides_elems)
    }

    /// The bytes of the storage from the lowest element to the highest.
    pub fn span_bytes(&self) -> Range<usize> {
        if self.is_empty() {
            return 0..0;
        }
        let (mut low, mut high) = (self.offset_elems, self.offset_elems + 1);
        for (len, stride) in self.steps() {
            let reach = (len - 1) * stride.unsigned_abs();
            if stride < 0 { low -= reach } else { high += reach }
        }
        low * self.dtype.size_bytes()..high.saturating_mul(self.dtype.size_bytes())
    }

    /// The same elements, with the lowest of them at `start_elems` in the storage.
    #[must_use]
    pub fn starting_at(mut self, start_elems: usize) -> Self {
        let below = self.span_bytes().start / self.dtype.size_bytes();
        let start_elems = start_elems.min(isize::MAX as usize / self.dtype.size_bytes());
        self.offset_elems =
            if self.is_empty() { 0 } else { self.offset_elems - below + start_elems };
        self
    }

    /// Its axis `k` is this one's axis `axes[k]`.
    pub fn permuted(&self, axes: &[usize]) -> Result<Self, Error> {
        let rank = self.shape.len();
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return Err(Error::Permutation { axes: axes.into(), rank });
        }
        Ok(Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides_elems: axes.iter().map(|&axis| self.strides_elems[axis]).collect(),
            ..*self
        })
    }

    /// `len` elements along `axis`, the first at `start` and each `step` after the one before.
    pub fn sliced(
        &self,
        axis: usize,
        start: usize,
        len: usize,
        step: isize,
    ) -> Result<Self, Error> {
        let signed_axis = axis.try_into().unwrap_or(isize::MAX);
        let axis_len = self.shape[shape::axis_index(signed_axis, self.shape.len())?];
        let last = start as i128 + (len as i128 - 1) * step as i128;
        if len > 0 && !(start < axis_len && (0..axis_len as i128).contains(&last)) {
            return Err(Error::Slice { start, len, step, axis_len });
        }
        let mut view = self.clone();
        view.shape[axis] = len;
        check_shape(view.dtype, &view.shape)?;
        if !view.is_empty() {
            let stride = self.strides_elems[axis];
            view.offset_elems = self.offset_elems.wrapping_add_signed(start as isize * stride);
            view.strides_elems[axis] = if len > 1 { stride * step } else { stride };
        }
        Ok(view)
    }

    /// By NumPy's rule.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self, Error> {
        shape::check_broadcast(&self.shape, shape)?;
        check_shape(self.dtype, shape)?;
        let mut strides_elems = vec![0; shape.len() - self.shape.len()];
        let own = self.shape.iter().zip(&self.strides_elems);
        strides_elems.extend(own.map(|(&len, &stride)| if len == 1 { 0 } else { stride }));
        Ok(Self { shape: shape.into(), strides_elems, ..*self })
    }

    /// The same elements in row-major order, or `None` if no strides give that.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Option<Self>, Error> {
        let mut view = Self { offset_elems: self.offset_elems, ..Self::dense(self.dtype, shape)? };
        if view.len() != self.len() {
            return Err(Error::Reshape { from: self.shape.clone(), to: shape.into() });
        } else if self.is_contiguous() {
            return Ok(Some(view));
        }
        // From the inside out, each new axis takes its share of a run of evenly spaced elements.
        let (mut old, mut run_len, mut run_stride) = (self.steps().rev(), 1_usize, 0);
        for (&len, stride) in shape.iter().zip(&mut view.strides_elems).rev() {
            while !run_len.is_multiple_of(len) {
                let (old_len, old_stride) = old.next().expect("the element counts are equal");
                if run_len == 1 {
                    run_stride = old_stride;
                } else if old_stride != run_stride.wrapping_mul(run_len as isize) {
                    return Ok(None);
                }
                run_len *= old_len;
            }
            *stride = run_stride;
            (run_len, run_stride) = (run_len / len, run_stride.wrapping_mul(len as isize));
        }
        Ok(Some(view))
    }

    /// Sliding windows: `axis` counts their places, and a new last axis the `len` elements of each.
    /// Windows start `step` apart, and their elements are `dilation` apart.
    pub fn windows(
        &self,
        axis: usize,
        len: usize,
        step: usize,
        dilation: usize,
    ) -> Result<Self, Error> {
        let signed = |count: usize| count.try_into().unwrap_or(isize::MAX);
        let window = self.sliced(axis, 0, len, signed(dilation))?;
        let room = self.shape[axis] - len.saturating_sub(1) * dilation;
        let mut view = self.sliced(axis, 0, room.div_ceil(step), signed(step))?;
        view.shape.push(len);
        view.strides_elems.push(window.strides_elems[axis]);
        check_shape(view.dtype, &view.shape)?;
        Ok(view)
    }

    /// The elements whose indices along two axes of one length are equal. `second` goes.
    #[must_use]
    pub fn diagonal(&self, first: usize, second: usize) -> Self {
        assert!(first < second && self.shape[first] == self.shape[second]);
        let mut view = self.clone();
        view.shape.remove(second);
        let stride = view.strides_elems.remove(second);
        view.strides_elems[first] = view.strides_elems[first].wrapping_add(stride);
        view
    }

    /// Its 64-bit elements as pairs of 32-bit ones.
    pub(crate) fn in_halves(&self) -> Self {
        let strides = self.strides_elems.iter().map(|stride| stride.wrapping_mul(2));
        Self {
            dtype: DataType::I32,
            shape: [&self.shape[..], &[2]].concat(),
            strides_elems: strides.chain([1]).collect(),
            offset_elems: 2 * self.offset_elems,
        }
    }

    /// The length and stride of each axis that has a second element.
    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        shape::steps(&self.shape, &self.strides_elems)
    }
}

/// The shape that all of `shapes` broadcast to, by NumPy's rule.
pub fn broadcast_shape<'a>(
    shapes: impl IntoIterator<Item = &'a [usize]>,
) -> Result<Vec<usize>, Error> {
    shapes.into_iter().try_fold(Vec::new(), |so_far: Vec<usize>, shape| {
        let mut joint = vec![1; shape.len().saturating_sub(so_far.len())];
        joint.extend(&so_far);
        for (joint, &len) in joint.iter_mut().rev().zip(shape.iter().rev()) {
            match *joint {
                1 => *joint = len,
                held if len != 1 && len != held => {
                    return Err(Error::Broadcast(so_far, shape.into()));
                }
                _ => {}
            }
        }
        Ok(joint)
    })
}

fn check_shape(dtype: DataType, shape: &[usize]) -> Result<(), Error> {
    if shape.len() > MAX_RANK {
        return Err(Error::Rank { rank: shape.len(), limit: MAX_RANK });
    }
    shape::size_bytes(shape, dtype.size_bytes())?;
    Ok(())
}

/// As `2x3x4 float32`.
impl fmt::Display for Strided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", ShapeText(&self.shape), self.dtype)
    }
}

/// Shows axis lengths as `2x3x4`.
pub struct ShapeText<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for ShapeText<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lens: Vec<_> = self.0.iter().map(T::to_string).collect();
        f.pad(&if lens.is_empty() { "scalar".into() } else { lens.join("x") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dense(shape: &[usize]) -> Strided {
        Strided::dense(DataType::F32, shape).unwrap()
    }

    #[test]
    fn a_reversed_slice_spans_from_its_last_element() {
        let reversed = dense(&[4, 3]).sliced(0, 3, 2, -2).unwrap();
        assert_eq!((reversed.offset_elems(), reversed.span_bytes()), (9, 12..48));
        assert_eq!(reversed.starting_at(0).span_bytes(), 0..36);
        assert!(dense(&[4, 3]).sliced(0, 3, 3, -2).is_err());
    }

    #[test]
    fn a_huge_axis_does_not_count_from_the_end() {
        assert!(dense(&[4, 3]).sliced(usize::MAX, 0, 1, 1).is_err());
    }

    #[test]
    fn a_reshape_is_a_view_only_where_strides_can_say_it() {
        let every_other = dense(&[4, 6, 2]).sliced(2, 1, 1, 1).unwrap();
        let view = every_other.reshaped(&[3, 8]).unwrap().unwrap();
        assert_eq!((view.strides_elems(), view.offset_elems()), (&[16, 2][..], 1));
        let transposed = dense(&[4, 6]).permuted(&[1, 0]).unwrap();
        assert_eq!(transposed.reshaped(&[2, 3, 4]).unwrap().unwrap().strides_elems(), [3, 1, 6]);
        assert_eq!(transposed.reshaped(&[3, 8]), Ok(None));
        assert!(transposed.reshaped(&[5, 5]).is_err());
    }

    #[test]
    fn strides_beyond_the_address_space_are_refused() {
        assert!(Strided::new(DataType::F32, &[3, 2], &[isize::MAX / 2, 1]).is_err());
    }
}
