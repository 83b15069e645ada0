//! The pass between a deal's tile and its spectrum. An element of the tile has neighbouring bins.
//!
//! A real line's bins go in *pairs*: the element from bin `k` up, and the mirror images of those
//! bins, from `len - k` down. The images lie in two elements.

use std::ops::Range;

use dftops_core::roots::Roots;
use num_complex::{Complex, Complex64};
use num_traits::Zero;

use crate::line::real::untangle;
use crate::plan::{self, Folding, Spectrum};
use crate::run::table::{Table, factors};
use crate::simd::{Cx, Real, Vector};

/// Its `unsafe` methods need the instruction set, the planned tensor, and tiles with their slots.
/// They do some `pieces`: pairs of a real line, or elements of a complex one.
pub struct Bins<T> {
    is_real: bool,
    /// For [`untangle`] on the way out of the tile, for each pair.
    twists: Table<T>,
    factors: Complex<T>,
    /// Where a transform leaves each element, and where one takes it from.
    from: Vec<usize>,
    to: Vec<usize>,
}

impl<T: Real> Bins<T> {
    #[inline(never)]
    pub fn new(plan: &plan::Deal) -> Self {
        let Folding { is_real, source, target, spectrum, scale } = plan.folding;
        let (columns, lanes) = (plan.recipe.len(), plan.machine.lanes);
        let roots = Roots::new(2 * lanes * columns);
        let twists =
            Table::new(if is_real { columns / 2 + 1 } else { 0 }, lanes, &|pair, values| {
                for (lane, value) in values.iter_mut().enumerate() {
                    *value = -Complex64::I * roots.get(pair * lanes + lane);
                }
            });
        let conjugate = matches!(spectrum, Spectrum::Held { conjugate: true, .. });
        let factors = match (source, target) {
            (_, None) => factors(scale.after, conjugate),
            (None, _) => factors(scale.before, conjugate),
            _ => factors(1.0, true),
        };
        Self {
            is_real,
            twists,
            factors,
            from: plan.recipe.bin_slots(),
            to: plan.recipe.sample_slots(),
        }
    }

    pub fn pieces(&self) -> usize {
        if self.is_real { self.from.len() / 2 + 1 } else { self.from.len() }
    }

    pub unsafe fn store<V: Vector<Real = T>>(
        &self,
        pieces: Range<usize>,
        tile: *const Cx<V>,
        spectrum: *mut Complex<T>,
    ) {
        let slots = &*self.from;
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (factors, zeros) = (Cx::splat(self.factors), Cx::splat(Complex::zero()));
                    if !self.is_real {
                        for (column, &slot) in pieces.clone().zip(&slots[pieces]) {
                            (*tile.add(slot))
                                .scale_parts_and_add(factors, zeros)
                                .store(spectrum.add(column * V::LANES));
                        }
                        return;
                    }
                    let mut above = element_above(tile, slots, pieces.start);
                    for (pair, &twist) in pieces.clone().zip(&self.twists.elements()[pieces]) {
                        let [low, high] = take_pair(tile, slots, pair, twist, &mut above);
                        let [first, image] = starts::<V>(pair, slots.len());
                        low.scale_parts_and_add(factors, zeros).store(spectrum.add(first));
                        high.scale_parts_and_add(factors, zeros)
                            .reverse()
                            .store(spectrum.add(image));
                    }
                },
            );
        }
    }

    /// Only a real line is planned from its spectrum.
    pub unsafe fn load<V: Vector<Real = T>>(
        &self,
        pieces: Range<usize>,
        spectrum: *const Complex<T>,
        tile: *mut Cx<V>,
    ) {
        let slots = &*self.to;
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (factors, mut before) =
                        (Cx::splat(self.factors), Cx::splat(Complex::zero()));
                    let pairs = pieces.start.saturating_sub(1)..pieces.end;
                    for (pair, &twist) in pairs.clone().zip(&self.twists.elements()[pairs]) {
                        let [low, high] = load_pair::<V>(spectrum, pair, slots.len());
                        let bins = [low.scale_parts(factors), high.scale_parts(factors)];
                        put_pair(bins, tile, slots, [pair, pieces.start], twist, &mut before);
                    }
                },
            );
        }
    }

    /// Puts the conjugates of the products in another tile.
    pub unsafe fn multiply<V: Vector<Real = T>>(
        &self,
        pieces: Range<usize>,
        tile: *const Cx<V>,
        weights: *const Complex<T>,
        products: *mut Cx<V>,
    ) {
        let (from, to) = (&*self.from, &*self.to);
        // SAFETY: see the type.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let signs = Cx::splat(self.factors);
                    if !self.is_real {
                        let slots = from[pieces.clone()].iter().zip(&to[pieces.clone()]);
                        for (column, (&from, &to)) in pieces.zip(slots) {
                            let weight = Cx::load(weights.add(column * V::LANES));
                            *products.add(to) = weight.mul(*tile.add(from)).scale_parts(signs);
                        }
                        return;
                    }
                    let pairs = pieces.start.saturating_sub(1)..pieces.end;
                    let (mut above, mut before) = (element_above(tile, from, pairs.start), signs);
                    for (pair, &twist) in pairs.clone().zip(&self.twists.elements()[pairs]) {
                        let [low, high] = take_pair(tile, from, pair, twist, &mut above);
                        let [lower, higher] = load_pair::<V>(weights, pair, from.len());
                        let bins = [
                            lower.mul(low).scale_parts(signs),
                            higher.mul(high).scale_parts(signs),
                        ];
                        put_pair(bins, products, to, [pair, pieces.start], twist, &mut before);
                    }
                },
            );
        }
    }
}

/// The lowest bin of each side of a pair.
#[inline(always)]
fn starts<V: Vector>(pair: usize, columns: usize) -> [usize; 2] {
    [pair * V::LANES, (columns - 1 - pair) * V::LANES + 1]
}

#[inline(always)]
unsafe fn load_pair<V: Vector>(
    spectrum: *const Complex<V::Real>,
    pair: usize,
    columns: usize,
) -> [Cx<V>; 2] {
    let [first, image] = starts::<V>(pair, columns);
    // SAFETY: the caller's spectrum has the pair.
    unsafe { [Cx::load(spectrum.add(first)), Cx::load(spectrum.add(image)).reverse()] }
}

#[inline(always)]
unsafe fn element_above<V: Vector>(tile: *const Cx<V>, slots: &[usize], pair: usize) -> Cx<V> {
    // SAFETY: the caller's tile has the slots.
    unsafe { *tile.add(slots[if pair == 0 { 0 } else { slots.len() - pair }]) }
}

/// The pairs are taken in turn. `above` is the element with the first image.
#[inline(always)]
unsafe fn take_pair<V: Vector>(
    tile: *const Cx<V>,
    slots: &[usize],
    pair: usize,
    twist: Cx<V>,
    above: &mut Cx<V>,
) -> [Cx<V>; 2] {
    // SAFETY: there are fewer pairs than slots, and the caller's tile has the slots.
    let (low, high) = unsafe {
        (
            *tile.add(*slots.get_unchecked(pair)),
            *tile.add(*slots.get_unchecked(slots.len() - 1 - pair)),
        )
    };
    untangle(low, high.mirror(std::mem::replace(above, high)), twist)
}

/// The pairs are put in turn. `before` has the images of the last one, which lack a bin of their element.
/// A pair before the `first` only gives those.
#[inline(always)]
unsafe fn put_pair<V: Vector>(
    [mut low, mut high]: [Cx<V>; 2],
    tile: *mut Cx<V>,
    slots: &[usize],
    [pair, first]: [usize; 2],
    twist: Cx<V>,
    before: &mut Cx<V>,
) {
    // SAFETY: as in `take_pair`.
    unsafe {
        let zero = V::constant(0.0);
        if pair == 0 {
            // The first bin and the last are real.
            (low.im, high.im) =
                (low.im.mirror(zero).mirror(zero), high.im.mirror(zero).mirror(zero));
        }
        let [low, high] =
            untangle(low, high, Cx { re: zero.sub(twist.re), im: zero.sub(twist.im) });
        if pair >= first {
            if pair > 0 {
                *tile.add(*slots.get_unchecked(slots.len() - pair)) = before.mirror(high);
            }
            *tile.add(*slots.get_unchecked(pair)) = low;
        }
        *before = high;
    }
}
