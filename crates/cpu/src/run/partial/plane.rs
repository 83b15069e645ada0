//! The rest of a plane's partial sums: those along its rows.
//!
//! Bin `k` of the columns makes a pair of real rows, from its real and its imaginary parts. If `P`
//! and `Q` are their spectra, row `k` of the plane's is `P + i Q`, and row `-k` is `P - i Q`.

use std::mem::MaybeUninit;

use dftops_core::Modes;
use num_complex::Complex;

use super::sums::{Pair, Strip, Sums};
use super::{Room, bin_factors, first_column, gain};
use crate::plan;
use crate::prefetch::Prefetcher;
use crate::simd::{MAX_LANES, Real, Vector, load_up_to, store_up_to};

/// Its `unsafe` methods need the instruction set, the planned spectrum, and the planned room.
pub struct Plane<T> {
    across: Sums<T>,
    columns: usize,
    bins: usize,
    factors: Complex<T>,
    /// For each bundle, and for rows `k` and then rows `-k`: the lane and the offset of each kept one.
    bundles: Vec<[Vec<(usize, isize)>; 2]>,
}

/// For rows `k`, and for rows `-k`.
type Squares<V> = MaybeUninit<[[V; MAX_LANES]; 2]>;

/// Of the square whose rows are `from_step` vectors apart.
#[inline(always)]
unsafe fn transpose<V: Vector>(from: *const V, from_step: usize, to: *mut V, to_step: usize) {
    // SAFETY: the caller has both squares.
    unsafe {
        let square = V::load_transposed::<V::Real>(
            #[inline(always)]
            |row| from.add(row * from_step).cast(),
        );
        for row in 0..V::LANES {
            *to.add(row * to_step) = square[row];
        }
    }
}

impl<T: Real> Plane<T> {
    #[inline(never)]
    pub fn new(plan: &plan::Partial) -> Option<Self> {
        let ((Modes { low, high }, stride_bytes), lanes) = (plan.kept_rows?, plan.machine.lanes);
        let mut bundles = vec![[Vec::new(), Vec::new()]; plan.bundles()];
        for index in 0..low + high {
            let (side, k) = if index < low { (0, index) } else { (1, low + high - index) };
            bundles[k / lanes][side].push((k % lanes, index as isize * stride_bytes));
        }
        Some(Self {
            across: Sums::new(plan, plan.across()?, 1.0, &|bin| gain(plan, bin, plan.columns)),
            columns: plan.columns,
            bins: plan.bins,
            factors: bin_factors(plan),
            bundles,
        })
    }

    pub fn visits(&self) -> usize {
        self.bundles.len() * self.across.visits()
    }

    fn rows<V: Vector<Real = T>>(&self, room: Room<V>, bundle: usize) -> Strip<T> {
        Strip {
            first: room.rest.wrapping_add(bundle * self.columns).cast(),
            stride_bytes: size_of::<Pair<V>>() as isize,
        }
    }

    /// Gives each square of a strip, as its start among the bins and its start among the rows.
    #[inline(always)]
    unsafe fn each_square<V: Vector<Real = T>>(
        &self,
        strip: usize,
        room: Room<V>,
        work: impl Fn(*mut V, *mut V),
    ) {
        let first = first_column(strip, V::LANES, self.columns);
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for square in 0..4 * self.bundles.len() {
                        let (bundle, side, part) = (square / 4, square / 2 % 2, square % 2);
                        let bins =
                            room.bins.add(2 * bundle * V::LANES + part).cast::<V>().add(side);
                        let rows = room.rest.add(bundle * self.columns + first + side * V::LANES);
                        work(bins, rows.cast::<V>().add(part));
                    }
                },
            );
        }
    }

    pub unsafe fn take_strip<V: Vector<Real = T>>(&self, strip: usize, room: Room<V>) {
        // SAFETY: see the type.
        unsafe {
            self.each_square(
                strip,
                room,
                #[inline(always)]
                |bins, rows| transpose(bins, 4, rows, 2),
            )
        }
    }

    pub unsafe fn give_strip<V: Vector<Real = T>>(&self, strip: usize, room: Room<V>) {
        // SAFETY: see the type.
        unsafe {
            self.each_square(
                strip,
                room,
                #[inline(always)]
                |bins, rows| transpose(rows, 2, bins, 4),
            )
        }
    }

    pub unsafe fn store<V: Vector<Real = T>>(
        &self,
        room: Room<V>,
        spectrum: *mut u8,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: see the type. The squares are written before they are read.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut squares = Squares::<V>::uninit();
                    let squares = squares.as_mut_ptr().cast::<V>();
                    for (bundle, sides) in self.bundles.iter().enumerate() {
                        self.across.to_bins(
                            self.rows(room, bundle),
                            room.quads,
                            room.bins,
                            prefetcher,
                        );
                        let ([factors, _], zero) = (
                            V::splat(self.factors.re).zip(V::splat(self.factors.im)),
                            V::constant(0.0),
                        );
                        for first in (0..2 * self.bins).step_by(V::LANES) {
                            for bin in 0..V::LANES / 2 {
                                let [[p_re, q_re], [p_im, q_im]] =
                                    *room.bins.add(first + 2 * bin).cast::<[Pair<V>; 2]>();
                                *squares.add(2 * bin).cast() = [p_re.sub(q_im), p_im.add(q_re)];
                                *squares.add(MAX_LANES + 2 * bin).cast() =
                                    [p_re.add(q_im), p_im.sub(q_re)];
                            }
                            for (side, rows) in
                                sides.iter().enumerate().filter(|(_, rows)| !rows.is_empty())
                            {
                                let square = squares.add(side * MAX_LANES);
                                transpose(square, 1, square, 1);
                                for &(lane, offset) in rows {
                                    let to = spectrum.offset(offset).cast::<T>().add(first);
                                    store_up_to(
                                        (*square.add(lane)).mul_add(factors, zero),
                                        to,
                                        2 * self.bins - first,
                                        false,
                                    );
                                }
                            }
                        }
                    }
                },
            );
        }
    }

    pub unsafe fn load<V: Vector<Real = T>>(
        &self,
        spectrum: *const u8,
        room: Room<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: as in `store`.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut squares = Squares::<V>::uninit();
                    let squares = squares.as_mut_ptr().cast::<V>();
                    for (bundle, sides) in self.bundles.iter().enumerate() {
                        let [factors, _] = V::splat(self.factors.re).zip(V::splat(self.factors.im));
                        for first in (0..2 * self.bins).step_by(V::LANES) {
                            for (side, rows) in sides.iter().enumerate() {
                                let square = squares.add(side * MAX_LANES);
                                *square.cast() = V::constant(0.0).pin().repeat();
                                for &(lane, offset) in rows {
                                    let from = spectrum.offset(offset).cast::<T>().add(first);
                                    *square.add(lane) =
                                        load_up_to::<V>(from, 2 * self.bins - first).mul(factors);
                                }
                                if !rows.is_empty() {
                                    transpose(square, 1, square, 1);
                                }
                            }
                            for bin in 0..V::LANES / 2 {
                                let [re, im] = *squares.add(2 * bin).cast::<Pair<V>>();
                                let [lower_re, lower_im] =
                                    *squares.add(MAX_LANES + 2 * bin).cast::<Pair<V>>();
                                *room.bins.add(first + 2 * bin).cast() = [
                                    [re.add(lower_re), im.sub(lower_im)],
                                    [im.add(lower_im), lower_re.sub(re)],
                                ];
                            }
                        }
                        self.across.to_samples(
                            room.bins,
                            room.quads,
                            self.rows(room, bundle),
                            prefetcher,
                        );
                    }
                },
            );
        }
    }
}
