//! AVX-512F, where one instruction permutes two registers in any way.

use std::arch::x86_64::*;

use half::f16;

use super::{Vector, intrinsics, pin};

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f") && super::avx2::is_available()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F32(__m512);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F64(__m512d);

pin!(pin_ps, __m512, zmm_reg, "avx512f", "/* {} */");
pin!(pin_pd, __m512d, zmm_reg, "avx512f", "/* {} */");

/// The methods that move numbers between lanes, or mask them.
macro_rules! permutations {
    ($index:ty, $mask:ty, $permute:path, $masked_load:path, $masked_store:path) => {
        #[inline(always)]
        fn zip(self, other: Self) -> [Self; 2] {
            [
                permute!($index, $permute, self, other, |lane| lane / 2 + lane % 2 * LANES),
                permute!($index, $permute, self, other, |lane| (lane + LANES) / 2
                    + lane % 2 * LANES),
            ]
        }

        #[inline(always)]
        fn unzip(self, other: Self) -> [Self; 2] {
            [
                permute!($index, $permute, self, other, |lane| 2 * lane),
                permute!($index, $permute, self, other, |lane| 2 * lane + 1),
            ]
        }

        #[inline(always)]
        fn reverse(self) -> Self {
            permute!($index, $permute, self, self, |lane| LANES - 1 - lane)
        }

        #[inline(always)]
        unsafe fn load_first(from: *const Self::Real, count: usize) -> Self {
            // SAFETY: lanes outside the mask are not read.
            Self(unsafe { $masked_load(!(<$mask>::MAX << count), from) })
        }

        #[inline(always)]
        unsafe fn store_first(self, to: *mut Self::Real, count: usize) {
            // SAFETY: lanes outside the mask are not written.
            unsafe { $masked_store(to, !(<$mask>::MAX << count), self.0) }
        }

        #[inline(always)]
        unsafe fn store_spread(self, to: *mut Self::Real) {
            let ([low, high], even_lanes) = (self.zip(self), <$mask>::MAX / 3);
            // SAFETY: lanes outside the mask are not written.
            unsafe {
                $masked_store(to, even_lanes, low.0);
                $masked_store(to.add(Self::LANES), even_lanes, high.0);
            }
        }
    };
}

/// A vector whose lane number `lane` is lane `source(lane)` of `a` followed by `b`.
macro_rules! permute {
    ($index:ty, $intrinsic:path, $a:expr, $b:expr, |$lane:ident| $source:expr) => {{
        const LANES: usize = 64 / size_of::<$index>();
        const SOURCES: [$index; LANES] = {
            let (mut sources, mut $lane) = ([0; LANES], 0);
            while $lane < LANES {
                sources[$lane] = $source as $index;
                $lane += 1;
            }
            sources
        };
        // SAFETY: the operands are proof of the instruction set, and the table fills a register.
        Self(unsafe { $intrinsic($a.0, _mm512_loadu_si512(SOURCES.as_ptr().cast()), $b.0) })
    }};
}

impl Vector for F32 {
    type Narrow = super::avx2::F32;

    intrinsics! {
        [f32; 16], "avx512f", _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps,
        add(other) = _mm512_add_ps,
        sub(other) = _mm512_sub_ps,
        mul(other) = _mm512_mul_ps,
        mul_add(factor, addend) = _mm512_fmadd_ps,
        neg_mul_add(factor, addend) = _mm512_fnmadd_ps,
        pin() = pin_ps,
    }
    permutations!(u32, u16, _mm512_permutex2var_ps, _mm512_maskz_loadu_ps, _mm512_mask_storeu_ps);

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Option<Self> {
        // SAFETY: the caller's sixteen numbers are readable.
        Some(Self(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }))
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut f16) -> Option<()> {
        // SAFETY: the caller's sixteen numbers are writable.
        unsafe {
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0))
        };
        Some(())
    }
}

impl Vector for F64 {
    type Narrow = super::avx2::F64;

    intrinsics! {
        [f64; 8], "avx512f", _mm512_set1_pd, _mm512_loadu_pd, _mm512_storeu_pd,
        add(other) = _mm512_add_pd,
        sub(other) = _mm512_sub_pd,
        mul(other) = _mm512_mul_pd,
        mul_add(factor, addend) = _mm512_fmadd_pd,
        neg_mul_add(factor, addend) = _mm512_fnmadd_pd,
        pin() = pin_pd,
    }
    permutations!(u64, u8, _mm512_permutex2var_pd, _mm512_maskz_loadu_pd, _mm512_mask_storeu_pd);
}
