//! Vectors as plain arrays, which the compiler maps to whatever the target always has.

use std::array;

use super::{Real, Vector};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Array<T, const N: usize>([T; N]);

pub type F32 = Array<f32, 4>;
pub type F64 = Array<f64, 2>;

impl<T: Real, const N: usize> Array<T, N> {
    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> T) -> Self {
        Self(array::from_fn(lane))
    }
}

impl<T: Real, const N: usize> Vector for Array<T, N> {
    type Real = T;
    type Square = [Self; N];
    type Narrow = Self;
    const LANES: usize = N;

    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's `N` numbers are readable.
        Self(unsafe { from.cast::<[T; N]>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's `N` numbers are writable.
        unsafe { to.cast::<[T; N]>().write(self.0) }
    }

    #[inline]
    fn add(self, other: Self) -> Self {
        Self::from_fn(|lane| self.0[lane] + other.0[lane])
    }

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::from_fn(|lane| self.0[lane] - other.0[lane])
    }

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::from_fn(|lane| self.0[lane] * other.0[lane])
    }

    #[inline]
    fn zip(self, other: Self) -> [Self; 2] {
        let both = [self.0, other.0];
        [0, N / 2].map(|first| Self::from_fn(|lane| both[lane % 2][first + lane / 2]))
    }

    #[inline]
    fn unzip(self, other: Self) -> [Self; 2] {
        let both = [self.0, other.0];
        [0, 1].map(|first| Self::from_fn(|lane| both.as_flattened()[first + 2 * lane]))
    }

    #[inline]
    fn reverse(self) -> Self {
        Self::from_fn(|lane| self.0[N - 1 - lane])
    }

    #[inline(always)]
    fn repeat(self) -> [Self; N] {
        [self; N]
    }
}
