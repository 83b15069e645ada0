//! The rest of a line's partial sums: bin `k` is the sum of `w^(k column)` times that of each column.

use dftops_core::roots::Roots;
use num_complex::{Complex, Complex64};

use super::sums::Pair;
use super::{Room, bin_factors, first_column, gain};
use crate::plan;
use crate::run::table::Table;
use crate::simd::{Cx, Real, Vector, store_up_to};

/// Its `unsafe` methods need the instruction set, the planned spectrum, and the planned room.
pub struct Line<T> {
    bins: usize,
    factors: Complex<T>,
    signal_len: usize,
    /// For each strip, each bin, and each vector of the strip.
    twiddles: Table<T>,
}

impl<T: Real> Line<T> {
    #[inline(never)]
    pub fn new(plan: &plan::Partial) -> Self {
        let (lanes, signal_len) = (plan.machine.lanes, plan.down.len * plan.columns);
        let roots = Roots::new(signal_len);
        let twiddles = Table::new(2 * plan.strips() * plan.bins, lanes, &|index, values| {
            let (strip, bin, side) = (index / 2 / plan.bins, index / 2 % plan.bins, index % 2);
            for (column, value) in
                (first_column(strip, lanes, plan.columns) + side * lanes..).zip(values)
            {
                let root = roots.get(bin * column % signal_len);
                *value = match plan.has_real_source {
                    // The strip before has counted this column.
                    true if column < 2 * strip * lanes => Complex64::ZERO,
                    true => root,
                    false => root.conj() * gain(plan, bin, signal_len),
                };
            }
        });
        Self { bins: plan.bins, factors: bin_factors(plan), signal_len, twiddles }
    }

    #[inline(always)]
    unsafe fn twiddles<V: Vector<Real = T>>(&self, strip: usize) -> &[[Cx<V>; 2]] {
        // SAFETY: see the type.
        unsafe { &self.twiddles.elements().as_chunks().0[strip * self.bins..][..self.bins] }
    }

    pub unsafe fn take_strip<V: Vector<Real = T>>(&self, strip: usize, room: Room<V>) {
        let (bins, totals) = (room.bins.cast::<[Pair<V>; 2]>(), room.rest.cast::<Cx<V>>());
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for (bin, &[left, right]) in self.twiddles(strip).iter().enumerate() {
                        let [re, im] = *bins.add(bin);
                        let term = Cx { re: re[0], im: im[0] }
                            .mul(left)
                            .add(Cx { re: re[1], im: im[1] }.mul(right));
                        *totals.add(bin) =
                            if strip == 0 { term } else { term.add(*totals.add(bin)) };
                    }
                },
            );
        }
    }

    /// Adds up the lanes of each total. Each step halves the lanes of a part, and the vectors.
    pub unsafe fn store<V: Vector<Real = T>>(&self, room: Room<V>, spectrum: *mut u8) {
        let (parts, numbers) = (room.rest.cast::<V>(), 2 * self.bins);
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut count = numbers;
                    for _ in 0..V::LANES.ilog2() {
                        for index in 0..count.div_ceil(2) {
                            let [even, odd] = (*parts.add(2 * index))
                                .unzip(*parts.add((2 * index + 1).min(count - 1)));
                            *parts.add(index) = even.add(odd);
                        }
                        count = count.div_ceil(2);
                    }
                    let [factors, _] = V::splat(self.factors.re).zip(V::splat(self.factors.im));
                    for index in 0..count {
                        let (first, bins) = (
                            index * V::LANES,
                            (*parts.add(index)).mul_add(factors, V::constant(0.0)),
                        );
                        store_up_to(bins, spectrum.cast::<T>().add(first), numbers - first, false);
                    }
                },
            );
        }
    }

    pub unsafe fn give_strip<V: Vector<Real = T>>(
        &self,
        spectrum: *const u8,
        strip: usize,
        room: Room<V>,
    ) {
        let (spectrum, bins) = (spectrum.cast::<Complex<T>>(), room.bins.cast::<[Pair<V>; 2]>());
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let factors = Cx::splat(self.factors);
                    for (bin, &[left, right]) in self.twiddles(strip).iter().enumerate() {
                        let mut value = Cx::<V>::splat(*spectrum.add(bin)).scale_parts(factors);
                        if bin == 0 || 2 * bin == self.signal_len {
                            value.im = V::constant(0.0);
                        }
                        let (left, right) = (value.mul(left), value.mul(right));
                        *bins.add(bin) = [[left.re, right.re], [left.im, right.im]];
                    }
                },
            );
        }
    }
}
