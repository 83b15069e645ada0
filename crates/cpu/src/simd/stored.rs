//! The types that numbers have in memory, and their ways into and out of a vector.

use dftops_core::DType;
use half::{bf16, f16};
use num_traits::Zero;

use super::{MAX_LANES, Real, Vector};

/// A type in memory whose arithmetic is done in `T`. The `unsafe` methods are as [`Vector`]'s.
pub trait Stored<T>: Copy + 'static {
    fn widen(self) -> T;
    fn narrow(value: T) -> Self;

    #[inline(always)]
    unsafe fn load<V: Vector<Real = T>>(from: *const Self) -> V {
        // SAFETY: the caller's `LANES` numbers are readable.
        unsafe { load_each(from, V::LANES) }
    }

    #[inline(always)]
    unsafe fn store<V: Vector<Real = T>>(vector: V, to: *mut Self) {
        // SAFETY: the caller's `LANES` numbers are writable.
        unsafe { store_each(vector, to, V::LANES) }
    }

    #[inline(always)]
    unsafe fn stream<V: Vector<Real = T>>(vector: V, to: *mut Self) {
        // SAFETY: the caller's `LANES` numbers are writable.
        unsafe { Self::store(vector, to) }
    }

    #[inline(always)]
    unsafe fn load_first<V: Vector<Real = T>>(from: *const Self, count: usize) -> V {
        // SAFETY: the caller's `count` numbers are readable.
        unsafe { load_each(from, count) }
    }

    #[inline(always)]
    unsafe fn store_first<V: Vector<Real = T>>(vector: V, to: *mut Self, count: usize) {
        // SAFETY: the caller's `count` numbers are writable.
        unsafe { store_each(vector, to, count) }
    }
}

/// Code that is generic over the stored type, for [`Real::with_stored`].
pub trait WithStored<T> {
    type Output;

    fn call<S: Stored<T>>(self) -> Self::Output;
}

/// The pin, here and in [`store_each`], keeps LLVM from vectorising the caller's loop with gathers.
#[inline(always)]
pub(super) unsafe fn load_each<V: Vector, S: Stored<V::Real>>(from: *const S, count: usize) -> V {
    let mut lanes = [V::Real::zero(); MAX_LANES];
    // SAFETY: the caller's `count` numbers are readable, and no vector is wider than the array.
    unsafe {
        for (index, lane) in lanes[..V::LANES].iter_mut().enumerate().take(count) {
            *lane = from.add(index).read().widen();
        }
        V::load(lanes.as_ptr()).pin()
    }
}

#[inline(always)]
pub(super) unsafe fn store_each<V: Vector, S: Stored<V::Real>>(
    vector: V,
    to: *mut S,
    count: usize,
) {
    for (index, &lane) in vector.pin().to_array()[..V::LANES].iter().enumerate().take(count) {
        // SAFETY: the caller's `count` numbers are writable.
        unsafe { to.add(index).write(S::narrow(lane)) };
    }
}

#[inline(always)]
pub(super) unsafe fn load_then_transpose<V: Vector, S: Stored<V::Real>>(
    row: impl Fn(usize) -> *const S,
) -> V::Square {
    // SAFETY: the caller's rows are readable.
    unsafe {
        let mut square = V::constant(0.0).repeat();
        for lane in 0..V::LANES {
            square[lane] = S::load(row(lane));
        }
        V::transpose(square)
    }
}

impl<T: Real> Stored<T> for T {
    #[inline(always)]
    fn widen(self) -> T {
        self
    }

    #[inline(always)]
    fn narrow(value: T) -> T {
        value
    }

    #[inline(always)]
    unsafe fn load<V: Vector<Real = T>>(from: *const T) -> V {
        // SAFETY: the contracts are the same.
        unsafe { V::load(from) }
    }

    #[inline(always)]
    unsafe fn store<V: Vector<Real = T>>(vector: V, to: *mut T) {
        // SAFETY: the contracts are the same.
        unsafe { vector.store(to) }
    }

    #[inline(always)]
    unsafe fn stream<V: Vector<Real = T>>(vector: V, to: *mut T) {
        // SAFETY: the contracts are the same.
        unsafe { vector.stream(to) }
    }

    #[inline(always)]
    unsafe fn load_first<V: Vector<Real = T>>(from: *const T, count: usize) -> V {
        // SAFETY: the contracts are the same.
        unsafe { V::load_first(from, count) }
    }

    #[inline(always)]
    unsafe fn store_first<V: Vector<Real = T>>(vector: V, to: *mut T, count: usize) {
        // SAFETY: the contracts are the same.
        unsafe { vector.store_first(to, count) }
    }
}

impl Stored<f32> for f16 {
    #[inline]
    fn widen(self) -> f32 {
        self.to_f32()
    }

    #[inline]
    fn narrow(value: f32) -> Self {
        Self::from_f32(value)
    }

    #[inline(always)]
    unsafe fn load<V: Vector<Real = f32>>(from: *const Self) -> V {
        // SAFETY: the caller's `LANES` numbers are readable.
        unsafe {
            if let Some(vector) = V::load_f16(from) { vector } else { load_each(from, V::LANES) }
        }
    }

    #[inline(always)]
    unsafe fn store<V: Vector<Real = f32>>(vector: V, to: *mut Self) {
        // SAFETY: the caller's `LANES` numbers are writable.
        unsafe {
            if vector.store_f16(to).is_none() {
                store_each(vector, to, V::LANES);
            }
        }
    }
}

/// Free of the branches in `half`'s conversions, so that a loop over lanes becomes vector code.
impl Stored<f32> for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        const QUIET: u32 = 1 << 22;
        let bits = value.to_bits();
        let nearest_even = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        Self::from_bits(((if value.is_nan() { bits | QUIET } else { nearest_even }) >> 16) as u16)
    }
}

impl Real for f32 {
    const DTYPE: DType = DType::F32;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as f32
    }

    fn with_stored<U: WithStored<Self>>(dtype: DType, user: U) -> U::Output {
        match dtype {
            DType::F16 => user.call::<f16>(),
            DType::BF16 => user.call::<bf16>(),
            DType::F32 => user.call::<f32>(),
            _ => unreachable!("{dtype} does not widen to float32"),
        }
    }
}

impl Real for f64 {
    const DTYPE: DType = DType::F64;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value
    }

    fn with_stored<U: WithStored<Self>>(dtype: DType, user: U) -> U::Output {
        assert_eq!(dtype, DType::F64, "nothing else widens to float64");
        user.call::<f64>()
    }
}

#[inline(always)]
pub(crate) unsafe fn load_up_to<V: Vector>(from: *const V::Real, count: usize) -> V {
    // SAFETY: the caller has `count` numbers.
    unsafe {
        match count {
            _ if count >= V::LANES => V::load(from),
            0 => V::constant(0.0),
            _ => V::load_first(from, count),
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn store_up_to<V: Vector>(
    vector: V,
    to: *mut V::Real,
    count: usize,
    streams: bool,
) {
    // SAFETY: the caller has room for `count` numbers.
    unsafe {
        match count {
            _ if count >= V::LANES && streams => vector.stream(to),
            _ if count >= V::LANES => vector.store(to),
            0 => {}
            _ => vector.store_first(to, count),
        }
    }
}
