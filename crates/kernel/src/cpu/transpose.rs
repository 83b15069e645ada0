//! Moves of 32-bit elements that are read down their columns and written along their rows.

use std::arch::x86_64::{
    __m256, _mm256_loadu2_m128, _mm256_shuffle_ps, _mm256_storeu_ps, _mm256_unpackhi_ps,
    _mm256_unpacklo_ps,
};

use super::Isa;
use super::tile::Move;

/// The rows and the columns that are turned at once.
const BLOCK: [usize; 2] = [4, 8];

/// Does the move and says so, if it is of that kind.
///
/// # Safety
/// As for [`Move::copy`].
pub(super) unsafe fn copy(mut moving: Move) -> bool {
    if moving.to.1[0] == 1 {
        moving.transpose();
    }
    let suits = !matches!(moving.isa, Isa::Baseline)
        && (moving.from.1[0], moving.to.1[1]) == (1, 1)
        && moving.shape[0] >= BLOCK[0]
        && moving.shape[1] >= BLOCK[1];
    if suits {
        // SAFETY: the caller's promise, and each other instruction set includes AVX.
        unsafe { in_blocks(moving) };
    }
    suits
}

/// The last block along each axis overlaps the one before.
#[target_feature(enable = "avx")]
unsafe fn in_blocks(Move { shape, from: (from, [_, read]), to: (to, [write, _]), .. }: Move) {
    let starts = |axis: usize| {
        let last = shape[axis] - BLOCK[axis];
        (0..shape[axis].div_ceil(BLOCK[axis])).map(move |at| (at * BLOCK[axis]).min(last) as isize)
    };
    // Lines that are far apart share the sets of a cache, so each is used up before the next.
    let outer = usize::from(read.unsigned_abs() > write.unsigned_abs());
    for first in starts(outer) {
        for second in starts(1 - outer) {
            let (row, column) = if outer == 0 { (first, second) } else { (second, first) };
            // SAFETY: the block lies in both rectangles.
            unsafe {
                let from = from.cast::<f32>().offset(row + column * read);
                let load =
                    |at| _mm256_loadu2_m128(from.offset((at + 4) * read), from.offset(at * read));
                let (a, b, c, d): (__m256, _, _, _) = (load(0), load(1), load(2), load(3));
                let low = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                let high = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                let to = to.cast::<f32>().offset(row * write + column);
                _mm256_storeu_ps(to, _mm256_shuffle_ps::<0x44>(low.0, low.1));
                _mm256_storeu_ps(to.offset(write), _mm256_shuffle_ps::<0xee>(low.0, low.1));
                _mm256_storeu_ps(to.offset(2 * write), _mm256_shuffle_ps::<0x44>(high.0, high.1));
                _mm256_storeu_ps(to.offset(3 * write), _mm256_shuffle_ps::<0xee>(high.0, high.1));
            }
        }
    }
}
