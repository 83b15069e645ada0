//! AVX-512F, where one instruction permutes two registers in any way.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::f16;

use super::stored::load_then_transpose;
use super::{Stored, Vector, intrinsics, pin};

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
        fn mirror(self, first: Self) -> Self {
            permute!($index, $permute, self, first, |lane| LANES - lane)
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
    unsafe fn stream(self, to: *mut f32) {
        // SAFETY: the caller's numbers are writable and aligned.
        unsafe { _mm512_stream_ps(to, self.0) }
    }

    /// Unlike the default's, these shuffles need no table and overwrite no operand.
    #[inline(always)]
    fn transpose(rows: [Self; 16]) -> [Self; 16] {
        // SAFETY: the rows are proof of the instruction set, and the arrays hold the same registers.
        unsafe {
            let a = quarters([rows[0].0, rows[4].0, rows[8].0, rows[12].0]);
            let b = quarters([rows[1].0, rows[5].0, rows[9].0, rows[13].0]);
            let c = quarters([rows[2].0, rows[6].0, rows[10].0, rows[14].0]);
            let d = quarters([rows[3].0, rows[7].0, rows[11].0, rows[15].0]);
            transmute::<[[__m512; 4]; 4], [Self; 16]>([
                transpose_quarters(a[0], b[0], c[0], d[0]),
                transpose_quarters(a[1], b[1], c[1], d[1]),
                transpose_quarters(a[2], b[2], c[2], d[2]),
                transpose_quarters(a[3], b[3], c[3], d[3]),
            ])
        }
    }

    #[inline(always)]
    unsafe fn load_transposed<S: Stored<f32>>(row: impl Fn(usize) -> *const S) -> [Self; 16] {
        // SAFETY: the caller's rows are readable, and the arrays hold the same registers.
        unsafe {
            if size_of::<S>() != size_of::<f32>() {
                return load_then_transpose::<Self, S>(row);
            }
            let a = load_quarters([row(0), row(4), row(8), row(12)]);
            let b = load_quarters([row(1), row(5), row(9), row(13)]);
            let c = load_quarters([row(2), row(6), row(10), row(14)]);
            let d = load_quarters([row(3), row(7), row(11), row(15)]);
            transmute::<[[__m512; 4]; 4], [Self; 16]>([
                transpose_quarters(a[0], b[0], c[0], d[0]),
                transpose_quarters(a[1], b[1], c[1], d[1]),
                transpose_quarters(a[2], b[2], c[2], d[2]),
                transpose_quarters(a[3], b[3], c[3], d[3]),
            ])
        }
    }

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

    #[inline(always)]
    unsafe fn stream(self, to: *mut f64) {
        // SAFETY: the caller's numbers are writable and aligned.
        unsafe { _mm512_stream_pd(to, self.0) }
    }

    #[inline(always)]
    fn transpose(rows: [Self; 8]) -> [Self; 8] {
        // SAFETY: the rows are proof of the instruction set, and the arrays hold the same registers.
        unsafe {
            let [a, b, c, d, e, f, g, h] = transmute::<[Self; 8], [__m512; 8]>(rows);
            let (even, odd) = (quarters([a, c, e, g]), quarters([b, d, f, h]));
            transmute::<[[__m512d; 2]; 4], [Self; 8]>([
                transpose_pairs(even[0], odd[0]),
                transpose_pairs(even[1], odd[1]),
                transpose_pairs(even[2], odd[2]),
                transpose_pairs(even[3], odd[3]),
            ])
        }
    }
}

/// Each result holds the same quarter of all four vectors. The pins keep LLVM from loading a
/// vector once for each shuffle of it.
#[inline(always)]
unsafe fn quarters([a, b, c, d]: [__m512; 4]) -> [__m512; 4] {
    // SAFETY: the caller has the instruction set.
    unsafe {
        let (a, b, c, d) = (pin_ps(a), pin_ps(b), pin_ps(c), pin_ps(d));
        let (ab_low, ab_high) =
            (_mm512_shuffle_f32x4::<0x44>(a, b), _mm512_shuffle_f32x4::<0xee>(a, b));
        let (cd_low, cd_high) =
            (_mm512_shuffle_f32x4::<0x44>(c, d), _mm512_shuffle_f32x4::<0xee>(c, d));
        let (ab_low, ab_high, cd_low, cd_high) =
            (pin_ps(ab_low), pin_ps(ab_high), pin_ps(cd_low), pin_ps(cd_high));
        [
            _mm512_shuffle_f32x4::<0x88>(ab_low, cd_low),
            _mm512_shuffle_f32x4::<0xdd>(ab_low, cd_low),
            _mm512_shuffle_f32x4::<0x88>(ab_high, cd_high),
            _mm512_shuffle_f32x4::<0xdd>(ab_high, cd_high),
        ]
    }
}

/// As [`quarters`], but loads do the first step, which spares the one port that can shuffle.
#[inline(always)]
unsafe fn load_quarters<S>([a, b, c, d]: [*const S; 4]) -> [__m512; 4] {
    // SAFETY: the caller's rows each fill a vector.
    unsafe {
        let (ab_low, ab_high) = (load_halves(a, b), load_halves(a.byte_add(32), b.byte_add(32)));
        let (cd_low, cd_high) = (load_halves(c, d), load_halves(c.byte_add(32), d.byte_add(32)));
        [
            _mm512_shuffle_f32x4::<0x88>(ab_low, cd_low),
            _mm512_shuffle_f32x4::<0xdd>(ab_low, cd_low),
            _mm512_shuffle_f32x4::<0x88>(ab_high, cd_high),
            _mm512_shuffle_f32x4::<0xdd>(ab_high, cd_high),
        ]
    }
}

#[inline(always)]
unsafe fn load_halves<S>(low: *const S, high: *const S) -> __m512 {
    // SAFETY: the caller has half a vector at each.
    unsafe {
        let low = _mm512_castpd256_pd512(_mm256_loadu_pd(low.cast()));
        pin_ps(_mm512_castpd_ps(_mm512_insertf64x4::<1>(low, _mm256_loadu_pd(high.cast()))))
    }
}

/// Transposes the 4 by 4 matrix in each quarter.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose_quarters(a: __m512, b: __m512, c: __m512, d: __m512) -> [__m512; 4] {
    let (ab_low, ab_high) = (_mm512_shuffle_ps::<0x44>(a, b), _mm512_shuffle_ps::<0xee>(a, b));
    let (cd_low, cd_high) = (_mm512_shuffle_ps::<0x44>(c, d), _mm512_shuffle_ps::<0xee>(c, d));
    [
        _mm512_shuffle_ps::<0x88>(ab_low, cd_low),
        _mm512_shuffle_ps::<0xdd>(ab_low, cd_low),
        _mm512_shuffle_ps::<0x88>(ab_high, cd_high),
        _mm512_shuffle_ps::<0xdd>(ab_high, cd_high),
    ]
}

/// Transposes the 2 by 2 matrix of `f64` in each quarter.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose_pairs(a: __m512, b: __m512) -> [__m512d; 2] {
    let (a, b) = (_mm512_castps_pd(a), _mm512_castps_pd(b));
    [_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)]
}
