//! The thin layer over each instruction set. Everything above it is written once.
//!
//! A [`Vector`] holds the same sample of several lines, so arithmetic never crosses lanes.

mod complex;
mod level;
#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
#[cfg_attr(target_arch = "x86_64", path = "sse2.rs")]
mod portable;
mod stored;

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod wasm;

use std::ops::IndexMut;

use dftops_core::DType;
use half::f16;
use num_complex::{Complex, Complex64};
use num_traits::{Float, Zero};

pub use complex::Cx;
pub(crate) use complex::transpose;
pub use level::{Simd, WithVector};
pub use stored::{Stored, WithStored};
pub(crate) use stored::{load_up_to, store_up_to};

/// The lanes of the widest vector.
pub const MAX_LANES: usize = 16;

/// A type to compute in.
pub trait Real: Float + bytemuck::Pod + Send + Sync {
    const DTYPE: DType;

    fn round_from(value: f64) -> Self;

    fn round_complex(value: Complex64) -> Complex<Self> {
        Complex::new(Self::round_from(value.re), Self::round_from(value.im))
    }

    /// Calls `user` with the type that `dtype` names, which must be one that widens to this.
    fn with_stored<U: WithStored<Self>>(dtype: DType, user: U) -> U::Output;
}

/// A SIMD register of [`Self::LANES`] numbers.
///
/// Whatever makes a vector is `unsafe`, and needs a processor with its instruction set. To hold one
/// is then proof enough, so arithmetic is safe. Pointers need only the alignment of one number.
pub trait Vector: Copy + Send + Sync + 'static {
    type Real: Real;
    /// An array of `LANES` vectors.
    type Square: Copy + IndexMut<usize, Output = Self>;
    /// A vector of half the width, for short rows. If the instruction set has none, it is this one.
    type Narrow: Vector<Real = Self::Real>;
    const LANES: usize;

    /// Runs `body` with this instruction set switched on. Only inlined code gains from that.
    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R;

    unsafe fn splat(value: Self::Real) -> Self;
    unsafe fn load(from: *const Self::Real) -> Self;
    unsafe fn store(self, to: *mut Self::Real);

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;

    /// `addend + self * factor`
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        addend.add(self.mul(factor))
    }

    /// `addend - self * factor`
    #[inline(always)]
    fn neg_mul_add(self, factor: Self, addend: Self) -> Self {
        addend.sub(self.mul(factor))
    }

    /// The lanes of `self` and `other` in turns.
    fn zip(self, other: Self) -> [Self; 2];
    /// The even and the odd lanes of `self` followed by `other`.
    fn unzip(self, other: Self) -> [Self; 2];
    fn reverse(self) -> Self;
    fn repeat(self) -> Self::Square;

    /// Lane `-lane`, counted around the vector, but lane 0 comes from `first`.
    #[inline(always)]
    fn mirror(self, first: Self) -> Self {
        let (own, mut lanes) = (self.to_array(), first.to_array());
        for lane in 1..Self::LANES {
            lanes[lane] = own[Self::LANES - lane];
        }
        // SAFETY: `self` is proof of the instruction set, and no vector is wider than the array.
        unsafe { Self::load(lanes.as_ptr()) }
    }

    /// The default is `log2(LANES)` perfect shuffles.
    #[inline(always)]
    fn transpose(mut rows: Self::Square) -> Self::Square {
        for _ in 0..Self::LANES.ilog2() {
            let before = rows;
            for row in 0..Self::LANES / 2 {
                [rows[2 * row], rows[2 * row + 1]] = before[row].zip(before[row + Self::LANES / 2]);
            }
        }
        rows
    }

    /// The transpose of the square whose rows are at `row(0)`, `row(1)` and so on.
    #[inline(always)]
    unsafe fn load_transposed<S: Stored<Self::Real>>(
        row: impl Fn(usize) -> *const S,
    ) -> Self::Square {
        // SAFETY: the caller's rows are readable.
        unsafe { stored::load_then_transpose::<Self, S>(row) }
    }

    /// As [`Self::store`], but past the caches if it can. `to` is aligned to the whole vector, and
    /// a fence must follow.
    #[inline(always)]
    unsafe fn stream(self, to: *mut Self::Real) {
        // SAFETY: the caller's `LANES` numbers are writable.
        unsafe { self.store(to) }
    }

    /// Keeps the instruction that made `self` in its place. LLVM otherwise reorders a long codelet
    /// until most of its values are spilled.
    #[inline(always)]
    fn pin(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn constant(value: f64) -> Self {
        // SAFETY: the caller has the instruction set.
        unsafe { Self::splat(Self::Real::round_from(value)) }
    }

    /// Loads `count` lanes, fewer than all, and zeroes the others.
    #[inline(always)]
    unsafe fn load_first(from: *const Self::Real, count: usize) -> Self {
        // SAFETY: the caller's `count` numbers are readable.
        unsafe { stored::load_each(from, count) }
    }

    /// Stores `count` lanes, fewer than all.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut Self::Real, count: usize) {
        // SAFETY: the caller's `count` numbers are writable.
        unsafe { stored::store_each(self, to, count) }
    }

    /// Stores to every second number, and leaves those between alone.
    #[inline(always)]
    unsafe fn store_spread(self, to: *mut Self::Real) {
        for (index, &lane) in self.to_array()[..Self::LANES].iter().enumerate() {
            // SAFETY: the caller's numbers are writable.
            unsafe { to.add(2 * index).write(lane) };
        }
    }

    /// Loads and widens, if the instruction set has a way of its own.
    #[inline(always)]
    unsafe fn load_f16(_from: *const f16) -> Option<Self> {
        None
    }

    /// Narrows and stores, if the instruction set has a way of its own.
    #[inline(always)]
    unsafe fn store_f16(self, _to: *mut f16) -> Option<()> {
        None
    }

    #[inline(always)]
    fn to_array(self) -> [Self::Real; MAX_LANES] {
        let mut lanes = [Self::Real::zero(); MAX_LANES];
        // SAFETY: no vector is wider than the array.
        unsafe { self.store(lanes.as_mut_ptr()) };
        lanes
    }
}

/// Evenly spaced addresses, each worked out from the one before. LLVM would otherwise keep every
/// multiple of the step in a register, and spill them.
#[inline(always)]
pub(crate) fn walk<T>(first: *mut T, step: usize) -> impl FnMut() -> *mut T {
    let mut next = first;
    #[inline(always)]
    move || {
        let here = next;
        next = next.wrapping_add(step);
        #[cfg(target_arch = "x86_64")]
        #[allow(clippy::pointers_in_nomem_asm_block, reason = "nothing is read or written")]
        // SAFETY: the template is only a comment.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) next, options(pure, nomem, nostack, preserves_flags));
        }
        here
    }
}

/// The methods of [`Vector`] that are one intrinsic each, for a type that wraps a register.
#[allow(unused_macros, reason = "some targets have only the portable vectors")]
macro_rules! intrinsics {
    (
        [$real:ty; $lanes:literal], $features:literal,
        $splat:path, $load:path, $store:path, $($method:ident($($other:ident),*) = $body:expr),* $(,)?
    ) => {
        type Real = $real;
        type Square = [Self; $lanes];
        const LANES: usize = $lanes;

        #[target_feature(enable = $features)]
        unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }

        #[inline(always)]
        #[allow(unused_unsafe, reason = "the baseline intrinsics of some targets are safe")]
        unsafe fn splat(value: $real) -> Self {
            // SAFETY: the caller has the instruction set.
            Self(unsafe { $splat(value) })
        }

        #[inline(always)]
        unsafe fn load(from: *const $real) -> Self {
            // SAFETY: the caller's `LANES` numbers are readable.
            Self(unsafe { $load(from.cast()) })
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut $real) {
            // SAFETY: the caller's `LANES` numbers are writable.
            unsafe { $store(to.cast(), self.0) }
        }

        #[inline(always)]
        fn repeat(self) -> Self::Square {
            [self; $lanes]
        }

        $(
            #[inline(always)]
            #[allow(unused_unsafe, reason = "the baseline intrinsics of some targets are safe")]
            fn $method(self, $($other: Self),*) -> Self {
                // SAFETY: `self` is proof of the instruction set.
                Self(unsafe { $body(self.0, $($other.0),*) })
            }
        )*
    };
}
#[allow(unused_imports, reason = "some targets have only the portable vectors")]
use intrinsics;

/// Defines `$name`, which passes a register through an empty `asm!`. See [`Vector::pin`].
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! pin {
    ($name:ident, $register:ty, $class:ident, $feature:literal, $comment:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(mut value: $register) -> $register {
            // SAFETY: the template is only a comment.
            unsafe { std::arch::asm!($comment, inout($class) value, options(nomem, nostack, preserves_flags)) };
            value
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use pin;
