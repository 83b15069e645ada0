//! Where a tensor's elements lie in memory.

use std::fmt;
use std::ops::Range;

use crate::{DType, Error, shape};

/// What one element of a tensor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// One number.
    Real(DType),
    /// Two numbers, the real part first.
    Complex(DType),
}

impl Element {
    /// The type of its numbers.
    pub const fn dtype(self) -> DType {
        match self {
            Self::Real(dtype) | Self::Complex(dtype) => dtype,
        }
    }

    /// Whether it has an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex(_))
    }

    /// The number of real numbers in it.
    pub const fn scalars(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    /// Its size.
    pub const fn size_bytes(self) -> usize {
        self.scalars() * self.dtype().size_bytes()
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(dtype) => write!(f, "real {dtype}"),
            Self::Complex(dtype) => write!(f, "complex {dtype}"),
        }
    }
}

/// A tensor without its data. The distance between any two of its bytes fits an `isize`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    element: Element,
    shape: Vec<usize>,
    strides_elems: Vec<isize>,
}

impl Layout {
    /// Row-major, with no gaps.
    pub fn dense(element: Element, shape: &[usize]) -> Result<Self, Error> {
        shape::size_bytes(shape, element.size_bytes())?;
        let strides_elems = shape::dense_strides(shape);
        Ok(Self { element, shape: shape.to_vec(), strides_elems })
    }

    /// Strides may be negative or zero. Those that are never stepped along are stored as zero.
    pub fn strided(
        element: Element,
        shape: &[usize],
        strides_elems: &[isize],
    ) -> Result<Self, Error> {
        if strides_elems.len() != shape.len() {
            return Err(Error::StrideCount { strides: strides_elems.len(), rank: shape.len() });
        }
        let is_empty = shape::size_bytes(shape, element.size_bytes())? == 0;
        let used = |(&len, &stride)| if is_empty || len == 1 { 0 } else { stride };
        let strides_elems: Vec<isize> = shape.iter().zip(strides_elems).map(used).collect();
        (shape.iter().zip(&strides_elems))
            .try_fold(1_usize, |elems, (len, stride)| {
                elems.checked_add(len.saturating_sub(1).checked_mul(stride.unsigned_abs())?)
            })
            .and_then(|elems| shape::size_bytes(&[elems], element.size_bytes()).ok())
            .ok_or_else(|| Error::TooLarge { shape: shape.to_vec() })?;
        Ok(Self { element, shape: shape.to_vec(), strides_elems })
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides_elems(&self) -> &[isize] {
        &self.strides_elems
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether it is row-major with no gaps.
    pub fn is_dense(&self) -> bool {
        shape::is_dense(&self.shape, &self.strides_elems)
    }

    /// The bytes from the lowest element to the highest, counted from the one at index zero.
    pub fn span_bytes(&self) -> Range<isize> {
        if self.is_empty() {
            return 0..0;
        }
        let size = self.element.size_bytes() as isize;
        self.steps().fold(0..size, |span, (len, stride)| {
            let reach = (len as isize - 1) * stride * size;
            span.start + reach.min(0)..span.end + reach.max(0)
        })
    }

    /// Whether the axes nest, each stepping over all the finer ones. No two elements then share
    /// memory. Slicing and transposing a dense tensor keep this true.
    pub fn is_nested(&self) -> bool {
        if self.is_dense() {
            return true;
        }
        let mut steps: Vec<_> =
            self.steps().map(|(len, step)| (step.unsigned_abs(), len)).collect();
        steps.sort_unstable();
        let mut extent = 1;
        steps.into_iter().all(|(stride, len)| {
            let clears = stride >= extent;
            extent += (len - 1) * stride;
            clears
        })
    }

    /// The same data as a tensor of `shape`, by NumPy's rule of broadcasting.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self, Error> {
        shape::check_broadcast(&self.shape, shape)?;
        let mut strides_elems = vec![0; shape.len() - self.shape.len()];
        let own = self.shape.iter().zip(&self.strides_elems);
        strides_elems.extend(own.map(|(&len, &stride)| if len == 1 { 0 } else { stride }));
        Self::strided(self.element, shape, &strides_elems)
    }

    /// The length and stride of each axis that has a second element.
    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        shape::steps(&self.shape, &self.strides_elems)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REAL: Element = Element::Real(DType::F32);

    fn strided(shape: &[usize], strides: &[isize]) -> Layout {
        Layout::strided(REAL, shape, strides).unwrap()
    }

    #[test]
    fn a_reversed_axis_reaches_below_the_first_element() {
        assert_eq!(strided(&[3, 2], &[-4, 1]).span_bytes(), -32..8);
        assert_eq!(strided(&[3, 0], &[-4, 1]).span_bytes(), 0..0);
    }

    #[test]
    fn a_transposed_tensor_nests_but_is_not_dense() {
        let transposed = strided(&[3, 4], &[1, 3]);
        assert!(transposed.is_nested() && !transposed.is_dense());
        assert!(strided(&[3, 1, 4], &[4, 99, 1]).is_dense());
    }

    #[test]
    fn windows_and_broadcasts_do_not_nest() {
        assert!(!strided(&[3, 4], &[2, 1]).is_nested());
        assert!(!strided(&[3, 4], &[0, 1]).is_nested());
    }

    #[test]
    fn strides_beyond_the_address_space_are_refused() {
        let refusal = Layout::strided(REAL, &[2, 2], &[isize::MAX / 2, 1]);
        assert_eq!(refusal, Err(Error::TooLarge { shape: vec![2, 2] }));
    }

    #[test]
    fn broadcasting_aligns_the_last_axes() {
        let layout = Layout::dense(REAL, &[1, 5]).unwrap();
        assert_eq!(layout.broadcast_to(&[2, 3, 5]).unwrap().strides_elems(), [0, 0, 1]);
        assert!(layout.broadcast_to(&[5]).is_err() && layout.broadcast_to(&[1, 4]).is_err());
    }
}
