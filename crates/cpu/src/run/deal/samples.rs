//! The pass between a deal's samples and its tile. A square at a time, it transforms the columns,
//! multiplies by the twiddles and transposes.

use std::mem::MaybeUninit;
use std::ops::Range;

use dftops_core::roots::Roots;
use num_complex::Complex;
use num_traits::Zero;

use crate::line::codelets::of_lanes;
use crate::line::real::GAIN;
use crate::plan::{self, Folding};
use crate::prefetch::Prefetcher;
use crate::run::table::{Table, factors};
use crate::simd::{Cx, MAX_LANES, Real, Vector, load_up_to, store_up_to, transpose};

/// Of each element.
pub const VISITS: usize = 2;

/// Its `unsafe` methods need the instruction set, the planned tensor, and a tile with its slots.
pub struct Samples<T> {
    columns: usize,
    /// `w^(row column)`, for each square and each row.
    twiddles: Table<T>,
    source: Side<T>,
    target: Side<T>,
}

struct Side<T> {
    /// The numbers that the tensor has.
    held: usize,
    factors: Complex<T>,
    /// Where each column lies in the tile.
    slots: Vec<usize>,
}

type Square<V> = MaybeUninit<[Cx<V>; MAX_LANES]>;

/// The first column of a square. The last square overlaps the one before.
#[inline(always)]
fn first_column(square: usize, lanes: usize, columns: usize) -> usize {
    (square * lanes).min(columns - lanes)
}

impl<T: Real> Samples<T> {
    #[inline(never)]
    pub fn new(plan: &plan::Deal) -> Self {
        let Folding { is_real, source, target, scale, .. } = plan.folding;
        let (columns, lanes) = (plan.recipe.len(), plan.machine.lanes);
        let roots = Roots::new(lanes * columns);
        let twiddles = Table::new(columns.next_multiple_of(lanes), lanes, &|index, values| {
            let first = first_column(index / lanes, lanes, columns);
            for (lane, value) in values.iter_mut().enumerate() {
                *value = roots.get(index % lanes * (first + lane));
            }
        });
        let side = |side: Option<plan::Samples>, factor, slots| Side {
            held: side.map_or(0, |side| side.held * side.end.element.scalars()),
            factors: factors(factor, side.is_some_and(|side| side.end.conjugate)),
            slots,
        };
        let before = if is_real { scale.before / GAIN } else { scale.before };
        Self {
            columns,
            twiddles,
            source: side(source, before, plan.recipe.sample_slots()),
            target: side(target, scale.after, plan.recipe.bin_slots()),
        }
    }

    pub unsafe fn load<V: Vector<Real = T>>(
        &self,
        squares: Range<usize>,
        tensor: *const T,
        tile: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        let (columns, &Side { held, factors, ref slots }) = (self.columns, &self.source);
        // SAFETY: see the type. Each square is written before it is read.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (mut padded, mut square) = (Square::<V>::uninit(), Square::<V>::uninit());
                    let (padded, square) =
                        (padded.as_mut_ptr().cast::<V>(), square.as_mut_ptr().cast::<Cx<V>>());
                    for number in squares {
                        let twiddles =
                            &self.twiddles.elements::<V>()[number * V::LANES..][..V::LANES];
                        let first = first_column(number, V::LANES, columns);
                        let (mut from, mut stride) = (tensor.wrapping_add(2 * first), 2 * columns);
                        if held < stride * V::LANES {
                            for half in 0..2 * V::LANES {
                                let start = 2 * first + half / 2 * stride + half % 2 * V::LANES;
                                *padded.add(half) = load_up_to(
                                    tensor.wrapping_add(start),
                                    held.saturating_sub(start),
                                );
                            }
                            (from, stride) = (padded.cast_const().cast(), 2 * V::LANES);
                        }
                        prefetcher.advance(VISITS * V::LANES / 2);
                        let factors = Cx::splat(factors);
                        of_lanes(
                            #[inline(always)]
                            |row| Cx::load(from.add(row * stride).cast()).scale_parts(factors),
                            #[inline(always)]
                            |row, bins| {
                                *square.add(row) =
                                    if row == 0 { bins } else { bins.mul(twiddles[row]) }
                            },
                        );
                        prefetcher.advance(VISITS * V::LANES / 2);
                        let slots = slots.as_ptr().add(first);
                        transpose(
                            #[inline(always)]
                            |row| square.add(row),
                            #[inline(always)]
                            |column| tile.add(*slots.add(column)),
                        );
                    }
                },
            );
        }
    }

    pub unsafe fn store<V: Vector<Real = T>>(
        &self,
        squares: Range<usize>,
        tile: *const Cx<V>,
        tensor: *mut T,
        prefetcher: &mut Prefetcher,
    ) {
        let (columns, &Side { held, factors, ref slots }) = (self.columns, &self.target);
        let is_cropped = held < 2 * columns * V::LANES;
        // SAFETY: see the type. Each square is written before it is read.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (mut whole, mut square) = (Square::<V>::uninit(), Square::<V>::uninit());
                    let (whole, square) =
                        (whole.as_mut_ptr().cast::<V>(), square.as_mut_ptr().cast::<Cx<V>>());
                    for number in squares {
                        let twiddles =
                            &self.twiddles.elements::<V>()[number * V::LANES..][..V::LANES];
                        let first = first_column(number, V::LANES, columns);
                        let slots = slots.as_ptr().add(first);
                        prefetcher.advance(VISITS * V::LANES / 2);
                        transpose(
                            #[inline(always)]
                            |column| tile.add(*slots.add(column)),
                            #[inline(always)]
                            |row| square.add(row),
                        );
                        prefetcher.advance(VISITS * V::LANES / 2);
                        let (to, stride) = match is_cropped {
                            true => (whole.cast(), 2 * V::LANES),
                            false => (tensor.add(2 * first), 2 * columns),
                        };
                        let (factors, zeros) = (Cx::splat(factors), Cx::splat(Complex::zero()));
                        of_lanes(
                            #[inline(always)]
                            |row| {
                                if row == 0 {
                                    *square
                                } else {
                                    (*square.add(row)).mul(twiddles[row])
                                }
                            },
                            #[inline(always)]
                            |row, samples| {
                                samples
                                    .scale_parts_and_add(factors, zeros)
                                    .store(to.add(row * stride).cast())
                            },
                        );
                        for half in 0..if is_cropped { 2 * V::LANES } else { 0 } {
                            let start = 2 * (first + half / 2 * columns) + half % 2 * V::LANES;
                            store_up_to(
                                *whole.add(half),
                                tensor.wrapping_add(start),
                                held.saturating_sub(start),
                                false,
                            );
                        }
                    }
                },
            );
        }
    }
}
