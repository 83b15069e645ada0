//! AVX2 with FMA and F16C. Its shuffles mostly stay within each half of a register.

use std::arch::x86_64::*;

use half::f16;

use super::{Vector, intrinsics, pin};

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F32(__m256);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F64(__m256d);

pin!(pin_ps, __m256, ymm_reg, "avx", "/* {} */");
pin!(pin_pd, __m256d, ymm_reg, "avx", "/* {} */");

const LOW_HALVES: i32 = 0x20;
const HIGH_HALVES: i32 = 0x31;
/// Swaps the two middle quarters.
const SWAP_MIDDLE: i32 = 0b11_01_10_00;

impl Vector for F32 {
    type Narrow = Self;

    intrinsics! {
        [f32; 8], "avx2,fma,f16c", _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps,
        add(other) = _mm256_add_ps,
        sub(other) = _mm256_sub_ps,
        mul(other) = _mm256_mul_ps,
        mul_add(factor, addend) = _mm256_fmadd_ps,
        neg_mul_add(factor, addend) = _mm256_fnmadd_ps,
        pin() = pin_ps,
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: `self` is proof of the instruction set.
        unsafe { halves(_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0)) }
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> [Self; 2] {
        // SAFETY: `self` is proof of the instruction set.
        unsafe {
            let [Self(a), Self(b)] = halves(self.0, other.0);
            [Self(_mm256_shuffle_ps::<0x88>(a, b)), Self(_mm256_shuffle_ps::<0xdd>(a, b))]
        }
    }

    #[inline(always)]
    fn reverse(self) -> Self {
        // SAFETY: `self` is proof of the instruction set.
        Self(unsafe { _mm256_permutevar8x32_ps(self.0, _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7)) })
    }

    #[inline(always)]
    fn mirror(self, first: Self) -> Self {
        // SAFETY: `self` is proof of the instruction set.
        unsafe {
            let lanes = _mm256_blend_ps::<1>(self.0, first.0);
            Self(_mm256_permutevar8x32_ps(lanes, _mm256_setr_epi32(0, 7, 6, 5, 4, 3, 2, 1)))
        }
    }

    #[inline(always)]
    fn transpose(rows: [Self; 8]) -> [Self; 8] {
        let mut columns = rows;
        // SAFETY: the rows are proof of the instruction set.
        unsafe {
            let top = transpose_halves([rows[0].0, rows[1].0, rows[2].0, rows[3].0]);
            let bottom = transpose_halves([rows[4].0, rows[5].0, rows[6].0, rows[7].0]);
            for column in 0..4 {
                [columns[column], columns[column + 4]] = halves(top[column], bottom[column]);
            }
        }
        columns
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut f32) {
        // SAFETY: the caller's numbers are writable and aligned.
        unsafe { _mm256_stream_ps(to, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: lanes outside the mask are not read.
        unsafe {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            Self(_mm256_maskload_ps(
                from,
                _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes),
            ))
        }
    }

    /// In pieces, because a masked store is microcoded on AMD's processors.
    #[inline(always)]
    unsafe fn store_first(self, mut to: *mut f32, count: usize) {
        // SAFETY: the pieces add up to `count` numbers.
        unsafe {
            let mut rest = _mm256_castps256_ps128(self.0);
            if count & 4 != 0 {
                _mm_storeu_ps(to, rest);
                (rest, to) = (_mm256_extractf128_ps::<1>(self.0), to.add(4));
            }
            if count & 2 != 0 {
                to.cast::<f64>().write_unaligned(_mm_cvtsd_f64(_mm_castps_pd(rest)));
                (rest, to) = (_mm_movehl_ps(rest, rest), to.add(2));
            }
            if count & 1 != 0 {
                _mm_store_ss(to, rest);
            }
        }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Option<Self> {
        // SAFETY: the caller's eight numbers are readable.
        Some(Self(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }))
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut f16) -> Option<()> {
        // SAFETY: the caller's eight numbers are writable.
        unsafe {
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0))
        };
        Some(())
    }
}

/// The low halves of both, and the high halves of both.
#[inline]
#[target_feature(enable = "avx2")]
fn halves(a: __m256, b: __m256) -> [F32; 2] {
    [
        F32(_mm256_permute2f128_ps::<LOW_HALVES>(a, b)),
        F32(_mm256_permute2f128_ps::<HIGH_HALVES>(a, b)),
    ]
}

/// Transposes the 4 by 4 matrix in each half.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose_halves([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
    let (ab_low, ab_high) = (_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b));
    let (cd_low, cd_high) = (_mm256_shuffle_ps::<0x44>(c, d), _mm256_shuffle_ps::<0xee>(c, d));
    [
        _mm256_shuffle_ps::<0x88>(ab_low, cd_low),
        _mm256_shuffle_ps::<0xdd>(ab_low, cd_low),
        _mm256_shuffle_ps::<0x88>(ab_high, cd_high),
        _mm256_shuffle_ps::<0xdd>(ab_high, cd_high),
    ]
}

impl Vector for F64 {
    type Narrow = Self;

    intrinsics! {
        [f64; 4], "avx2,fma,f16c", _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd,
        add(other) = _mm256_add_pd,
        sub(other) = _mm256_sub_pd,
        mul(other) = _mm256_mul_pd,
        mul_add(factor, addend) = _mm256_fmadd_pd,
        neg_mul_add(factor, addend) = _mm256_fnmadd_pd,
        reverse() = _mm256_permute4x64_pd::<0b00_01_10_11>,
        pin() = pin_pd,
    }

    #[inline(always)]
    fn zip(self, other: Self) -> [Self; 2] {
        // SAFETY: `self` is proof of the instruction set.
        unsafe {
            let (even, odd) =
                (_mm256_unpacklo_pd(self.0, other.0), _mm256_unpackhi_pd(self.0, other.0));
            [
                Self(_mm256_permute2f128_pd::<LOW_HALVES>(even, odd)),
                Self(_mm256_permute2f128_pd::<HIGH_HALVES>(even, odd)),
            ]
        }
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> [Self; 2] {
        // SAFETY: `self` is proof of the instruction set.
        unsafe {
            [
                Self(_mm256_permute4x64_pd::<SWAP_MIDDLE>(_mm256_unpacklo_pd(self.0, other.0))),
                Self(_mm256_permute4x64_pd::<SWAP_MIDDLE>(_mm256_unpackhi_pd(self.0, other.0))),
            ]
        }
    }

    #[inline(always)]
    fn mirror(self, first: Self) -> Self {
        // SAFETY: `self` is proof of the instruction set.
        Self(unsafe {
            _mm256_permute4x64_pd::<0b01_10_11_00>(_mm256_blend_pd::<1>(self.0, first.0))
        })
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        // SAFETY: the rows are proof of the instruction set.
        unsafe {
            let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a.0, b.0), _mm256_unpackhi_pd(a.0, b.0));
            let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c.0, d.0), _mm256_unpackhi_pd(c.0, d.0));
            [
                Self(_mm256_permute2f128_pd::<LOW_HALVES>(ab_even, cd_even)),
                Self(_mm256_permute2f128_pd::<LOW_HALVES>(ab_odd, cd_odd)),
                Self(_mm256_permute2f128_pd::<HIGH_HALVES>(ab_even, cd_even)),
                Self(_mm256_permute2f128_pd::<HIGH_HALVES>(ab_odd, cd_odd)),
            ]
        }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut f64) {
        // SAFETY: the caller's numbers are writable and aligned.
        unsafe { _mm256_stream_pd(to, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f64, count: usize) -> Self {
        // SAFETY: two `f32` lanes cover the bytes of one `f64`.
        Self(unsafe { _mm256_castps_pd(F32::load_first(from.cast(), 2 * count).0) })
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f64, count: usize) {
        // SAFETY: two `f32` lanes cover the bytes of one `f64`.
        unsafe { F32(_mm256_castpd_ps(self.0)).store_first(to.cast(), 2 * count) }
    }
}
