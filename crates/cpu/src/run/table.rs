//! Factors that differ from lane to lane, or from part to part.

use num_complex::{Complex, Complex64};

use crate::prefetch::LINE_BYTES;
use crate::simd::{Cx, MAX_LANES, Real, Vector};

/// Elements of vectors. It knows their width only as a number, so all instruction sets share the
/// code that makes tables.
pub struct Table<T> {
    numbers: Vec<T>,
    /// The first number that starts a cache line.
    start: usize,
}

impl<T: Real> Table<T> {
    pub fn empty() -> Self {
        Self { numbers: Vec::new(), start: 0 }
    }

    /// `fill` gives the value in each lane of an element.
    #[inline(never)]
    pub fn new(len: usize, lanes: usize, fill: &dyn Fn(usize, &mut [Complex64])) -> Self {
        let mut numbers = Vec::<T>::with_capacity(2 * lanes * len + LINE_BYTES);
        let start = numbers.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        numbers.resize(start, T::zero());
        let values = &mut [Complex64::ZERO; MAX_LANES][..lanes];
        for index in 0..len {
            fill(index, values);
            numbers.extend(values.iter().map(|value| T::round_from(value.re)));
            numbers.extend(values.iter().map(|value| T::round_from(value.im)));
        }
        Self { numbers, start }
    }

    pub fn start(&self) -> *const T {
        self.numbers[self.start..].as_ptr()
    }

    /// # Safety
    /// The processor has the instruction set of `V`.
    #[inline(always)]
    pub unsafe fn elements<V: Vector<Real = T>>(&self) -> &[Cx<V>] {
        let numbers = &self.numbers[self.start..];
        let len = numbers.len() / (2 * V::LANES);
        if len == 0 {
            return &[];
        }
        // SAFETY: `start` is aligned for any vector, and any numbers make one.
        unsafe { std::slice::from_raw_parts(numbers.as_ptr().cast(), len) }
    }
}

/// For the real and the imaginary parts.
pub fn factors<T: Real>(factor: f64, conjugate: bool) -> Complex<T> {
    T::round_complex(Complex64::new(factor, if conjugate { -factor } else { factor }))
}
