//! The micro-kernels of the common depthwise convolutions.
//!
//! A tile is a few neighbours in a line of the output. Their windows overlap, so each pixel is
//! loaded once for all that read it. Loads, not sums, are what a depthwise convolution waits for.

use dftops_cpu::simd::Vector;

use super::tiles::{Routine, Tile, finish};
use crate::cpu::product::load_some;

/// The places of a tile, and of the last in a line if that has no more left.
pub(super) const HEIGHTS: [usize; 2] = [7, 4];
const WINDOW_LENS: [usize; 3] = [3, 5, 7];
const STRIDES: [usize; 2] = [1, 2];

/// How the window moves along a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cpu::product) struct Slide {
    pub len: usize,
    pub stride: usize,
}

impl Slide {
    /// The pixels that the tiles of a line of so many places read, in each row of the window.
    pub fn reach(self, places: usize) -> usize {
        (places.next_multiple_of(HEIGHTS[0]) - 1) * self.stride + self.len
    }
}

/// For each of the lengths, strides and heights.
pub(super) struct Routines<T>([[[Routine<T>; 2]; 2]; 3]);

impl<T> Routines<T> {
    pub fn new<V: Vector<Real = T>>() -> Self {
        macro_rules! of_len {
            ($len:literal) => {
                [
                    [sliding::<V, $len, 1, 7> as Routine<T>, sliding::<V, $len, 1, 4>],
                    [sliding::<V, $len, 2, 7>, sliding::<V, $len, 2, 4>],
                ]
            };
        }
        Self([of_len!(3), of_len!(5), of_len!(7)])
    }

    /// For each of the [`HEIGHTS`].
    pub fn get(&self, slide: Slide) -> Option<[Routine<T>; 2]> {
        let len = WINDOW_LENS.iter().position(|&len| len == slide.len)?;
        Some(self.0[len][STRIDES.iter().position(|&stride| stride == slide.stride)?])
    }
}

/// The tile's taps are the rows of the window, its `len` is its columns, and its `count` the places
/// that it stores.
unsafe fn sliding<V: Vector, const LEN: usize, const STRIDE: usize, const PLACES: usize>(
    tile: &mut Tile<V::Real>,
) {
    // SAFETY: the promise of `Direct::write`, which exists only for an instruction set at hand.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                let whole = tile.len - tile.len % V::LANES;
                for column in (0..whole).step_by(V::LANES) {
                    one_vector::<V, LEN, STRIDE, PLACES>(tile, column, V::LANES);
                }
                if whole < tile.len {
                    one_vector::<V, LEN, STRIDE, PLACES>(tile, whole, tile.len % V::LANES);
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn one_vector<V: Vector, const LEN: usize, const STRIDE: usize, const PLACES: usize>(
    tile: &Tile<V::Real>,
    column: usize,
    lanes: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut panel, step) = (tile.panel.0.add(column), tile.panel.1);
        let mut sums = [[V::constant(0.0)]; PLACES];
        for tap in 0..tile.taps {
            let (pixels, mut weights) =
                (tile.sources.0.add(tap * tile.sources.1), [sums[0][0]; LEN]);
            for weight in &mut weights {
                (*weight, panel) = (V::load(panel), panel.wrapping_offset(step));
            }
            // Written out, since a loop that is not unrolled would keep the sums in memory.
            macro_rules! each_pixel {
                ($($pixel:literal)*) => {$(
                    if const { $pixel < (PLACES - 1) * STRIDE + LEN } {
                        let pixel = (*pixels.add($pixel)).add(tile.skipped + column);
                        let value = load_some::<V>(pixel, lanes).pin();
                        for (place, [sum]) in sums.iter_mut().enumerate() {
                            if let Some(&weight) = weights.get(usize::wrapping_sub($pixel, place * STRIDE)) {
                                *sum = value.mul_add(weight, *sum);
                            }
                        }
                    }
                )*};
            }
            each_pixel!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
        }
        finish(sums, tile, column, [tile.count, lanes]);
    }
}
