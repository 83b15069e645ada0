//! WebAssembly's simd128. A module cannot ask for it at run time, so the build decides.

use std::arch::wasm32::*;

use super::{Vector, intrinsics};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F32(v128);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F64(v128);

impl Vector for F32 {
    type Narrow = Self;

    intrinsics! {
        [f32; 4], "simd128", f32x4_splat, v128_load, v128_store,
        add(other) = f32x4_add,
        sub(other) = f32x4_sub,
        mul(other) = f32x4_mul,
        reverse() = |a| i32x4_shuffle::<3, 2, 1, 0>(a, a),
    }

    #[inline(always)]
    fn zip(self, Self(b): Self) -> [Self; 2] {
        [i32x4_shuffle::<0, 4, 1, 5>(self.0, b), i32x4_shuffle::<2, 6, 3, 7>(self.0, b)].map(Self)
    }

    #[inline(always)]
    fn unzip(self, Self(b): Self) -> [Self; 2] {
        [i32x4_shuffle::<0, 2, 4, 6>(self.0, b), i32x4_shuffle::<1, 3, 5, 7>(self.0, b)].map(Self)
    }
}

impl Vector for F64 {
    type Narrow = Self;

    intrinsics! {
        [f64; 2], "simd128", f64x2_splat, v128_load, v128_store,
        add(other) = f64x2_add,
        sub(other) = f64x2_sub,
        mul(other) = f64x2_mul,
        reverse() = |a| i64x2_shuffle::<1, 0>(a, a),
    }

    #[inline(always)]
    fn zip(self, Self(b): Self) -> [Self; 2] {
        [i64x2_shuffle::<0, 2>(self.0, b), i64x2_shuffle::<1, 3>(self.0, b)].map(Self)
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> [Self; 2] {
        self.zip(other)
    }
}
