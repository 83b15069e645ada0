//! SSE2, which every x86-64 processor has. It is the portable level there, as plain arrays take
//! three times as long to compile.

use std::arch::x86_64::*;

use super::{Vector, intrinsics};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F32(__m128);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F64(__m128d);

impl Vector for F32 {
    type Narrow = Self;

    intrinsics! {
        [f32; 4], "sse2", _mm_set1_ps, _mm_loadu_ps, _mm_storeu_ps,
        add(other) = _mm_add_ps,
        sub(other) = _mm_sub_ps,
        mul(other) = _mm_mul_ps,
        reverse() = |a| _mm_shuffle_ps::<0b00_01_10_11>(a, a),
    }

    #[inline(always)]
    fn zip(self, Self(b): Self) -> [Self; 2] {
        // SAFETY: every x86-64 processor has the instructions.
        unsafe { [Self(_mm_unpacklo_ps(self.0, b)), Self(_mm_unpackhi_ps(self.0, b))] }
    }

    #[inline(always)]
    fn unzip(self, Self(b): Self) -> [Self; 2] {
        // SAFETY: as in `zip`.
        unsafe {
            [Self(_mm_shuffle_ps::<0x88>(self.0, b)), Self(_mm_shuffle_ps::<0xdd>(self.0, b))]
        }
    }
}

impl Vector for F64 {
    type Narrow = Self;

    intrinsics! {
        [f64; 2], "sse2", _mm_set1_pd, _mm_loadu_pd, _mm_storeu_pd,
        add(other) = _mm_add_pd,
        sub(other) = _mm_sub_pd,
        mul(other) = _mm_mul_pd,
        reverse() = |a| _mm_shuffle_pd::<1>(a, a),
    }

    #[inline(always)]
    fn zip(self, Self(b): Self) -> [Self; 2] {
        // SAFETY: every x86-64 processor has the instructions.
        unsafe { [Self(_mm_unpacklo_pd(self.0, b)), Self(_mm_unpackhi_pd(self.0, b))] }
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> [Self; 2] {
        self.zip(other)
    }
}
