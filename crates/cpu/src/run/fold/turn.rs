//! The step between a fold's columns and its rows: it parts or joins real columns, multiplies by
//! the twiddles, and transposes.

use std::mem::MaybeUninit;
use std::sync::Arc;

use dftops_core::roots::Roots;
use num_complex::Complex;
use num_traits::Zero;

use super::{Shape, TRANSPOSED_VISITS, Table};
use crate::plan;
use crate::prefetch::Prefetcher;
use crate::simd::{Cx, MAX_LANES, Real, Vector, transpose};

/// `w^(row column)`, where `w` is the first root of order `rows columns`. A plane has none.
pub struct Twiddles<T> {
    /// For each group and each kept row, an element for each vector of columns.
    elements: Table<T>,
    /// If there are any, they are those of each group's first column. `elements` then has only
    /// the first group, less 1, so that the product of the two loses little to rounding.
    coarse: Vec<Complex<T>>,
}

pub fn twiddles<T: Real>(plan: &plan::Fold, shape: &Shape) -> Arc<Twiddles<T>> {
    let (mut elements, mut coarse) = (Table::empty(), Vec::new());
    if !plan.is_plane() {
        let (len, kept) = (shape.rows * shape.columns, plan.kept_rows());
        let (roots, halves) = (Roots::new(len), shape.group_len / shape.lanes);
        // A whole table is as large as the signal, and would crowd it out of the cache.
        let is_factored = plan.matrix_bytes() > plan.machine.caches.0[1] / 8;
        let groups = if is_factored { 1 } else { shape.groups };
        elements = Table::new(groups * kept * halves, shape.lanes, &|index, lanes| {
            let (group, row) = (index / halves / kept, index / halves % kept);
            let first = group * shape.group_len + index % halves * shape.lanes;
            for (lane, value) in lanes.iter_mut().enumerate() {
                let root = roots.get(row * (first + lane).min(shape.columns - 1));
                *value = if is_factored { root - 1.0 } else { root };
            }
        });
        for first in (0..shape.columns).step_by(shape.group_len).filter(|_| is_factored) {
            coarse.extend((0..kept).map(|row| T::round_complex(roots.get(row * first))));
        }
    }
    Arc::new(Twiddles { elements, coarse })
}

/// Its `unsafe` methods need the instruction set, the planned matrix, and a tile with its slots.
pub struct Turn<T> {
    shape: Shape,
    /// For each kept row, where it and its mirror image lie in the tile. If the first row shares
    /// its lane, the middle row takes the place of the image.
    slots: Vec<[usize; 2]>,
    twiddles: Arc<Twiddles<T>>,
    /// On real columns, as they are joined.
    factor: T,
}

/// The rows of a bundle, for one vector of columns and for the next.
type Staging<V> = MaybeUninit<[[Cx<V>; MAX_LANES]; 2]>;

/// The twiddles of a bundle in one group. Either may be null.
#[derive(Clone, Copy)]
struct Factors<V: Vector> {
    elements: *const Cx<V>,
    coarse: *const Complex<V::Real>,
}

impl<V: Vector> Factors<V> {
    /// Multiplies the `N` vectors of columns in one row of the bundle.
    #[inline(always)]
    unsafe fn apply<const N: usize>(self, row: usize, mut values: [Cx<V>; N]) -> [Cx<V>; N] {
        // SAFETY: the tables have every kept row.
        unsafe {
            if !self.coarse.is_null() {
                let coarse = Cx::splat(*self.coarse.add(row));
                for (half, value) in values.iter_mut().enumerate() {
                    let (near, fine) = (value.mul(coarse), *self.elements.add(row * N + half));
                    *value = Cx {
                        re: near.re.mul_add(fine.re, near.im.neg_mul_add(fine.im, near.re)),
                        im: near.im.mul_add(fine.re, near.re.mul_add(fine.im, near.im)),
                    };
                }
            } else if !self.elements.is_null() {
                for (half, value) in values.iter_mut().enumerate() {
                    *value = value.mul(*self.elements.add(row * N + half));
                }
            }
        }
        values
    }
}

impl<T: Real> Turn<T> {
    pub fn new(shape: &Shape, slots: Vec<usize>, twiddles: Arc<Twiddles<T>>, factor: f64) -> Self {
        let kept = shape.bundles.last().map_or(0, |(first, live)| first + live);
        let first_image = if shape.shares_first_lane { shape.rows / 2 } else { 0 };
        let slots = (0..kept)
            .map(|row| [slots[row], slots[if row == 0 { first_image } else { shape.rows - row }]]);
        Self {
            shape: shape.clone(),
            slots: slots.collect(),
            twiddles,
            factor: T::round_from(factor),
        }
    }

    /// With `Z = A + i B` for real columns, `2 A[k] = Z[k] + conj(Z[-k])` and `2 i B[k] = Z[k] - conj(Z[-k])`.
    /// `A` and `B` are a vector apart, or neighbours if the group `was_parted`.
    pub unsafe fn to_rows<V: Vector<Real = T>>(
        &self,
        tile: *const Cx<V>,
        group: usize,
        was_parted: bool,
        matrix: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: see the type. The staging is written before it is read.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut staging = Staging::<V>::uninit();
                    let staging = staging.as_mut_ptr().cast::<Cx<V>>();
                    let (halves, mut to) =
                        (self.halves::<V>(group), matrix.add(group * self.shape.group_len));
                    let (step, half_step) =
                        if was_parted && self.shape.is_real { (2, 1) } else { (1, V::LANES) };
                    for &(first, live) in &self.shape.bundles {
                        let (factors, slots) =
                            (self.factors::<V>(group, first), &self.slots[first..][..live]);
                        let is_staged =
                            self.shape.is_real || !factors.elements.is_null() || live < V::LANES;
                        if self.shape.is_real {
                            let half = V::constant(0.5);
                            for (row, &[low, high]) in slots.iter().enumerate() {
                                let (low, high) = (*tile.add(low), *tile.add(high));
                                let (re, im) = (high.re.mul(half), low.im.mul(half));
                                let a = Cx {
                                    re: low.re.mul_add(half, re),
                                    im: high.im.neg_mul_add(half, im),
                                };
                                let b = Cx {
                                    re: high.im.mul_add(half, im),
                                    im: low.re.neg_mul_add(half, re),
                                };
                                [*staging.add(row), *staging.add(MAX_LANES + row)] =
                                    factors.apply(row, [a, b]);
                            }
                            if self.shape.shares_first_lane && first == 0 {
                                let [top, middle] =
                                    [*tile.add(slots[0][0]), *tile.add(slots[0][1])];
                                *staging = Cx { re: top.re, im: middle.re };
                                *staging.add(MAX_LANES) = Cx { re: top.im, im: middle.im };
                            }
                        } else if is_staged {
                            for (row, &[slot, _]) in slots.iter().enumerate() {
                                [*staging.add(row)] = factors.apply(row, [*tile.add(slot)]);
                            }
                        }
                        for half in 0..halves {
                            let (from, to) =
                                (staging.add(half * MAX_LANES), to.add(half * half_step));
                            if live == 1 {
                                for column in 0..V::LANES {
                                    *to.add(column * step) = Cx::splat(Cx::read_lane(from, column));
                                }
                                continue;
                            }
                            if live < V::LANES {
                                from.add(live).write_bytes(0, V::LANES - live);
                            }
                            if is_staged {
                                transpose(
                                    #[inline(always)]
                                    |row| from.add(row),
                                    #[inline(always)]
                                    |column| to.add(column * step),
                                );
                            } else {
                                let slots = slots.as_ptr();
                                transpose(
                                    #[inline(always)]
                                    |row| tile.add((*slots.add(row))[0]),
                                    #[inline(always)]
                                    |column| to.add(column),
                                );
                            }
                            prefetcher.advance(TRANSPOSED_VISITS * V::LANES);
                        }
                        to = to.wrapping_add(self.shape.pitch);
                    }
                },
            );
        }
    }

    /// For real columns, `Z[k] = A[k] + i B[k]` and `Z[-k] = conj(A[k]) + i conj(B[k])`.
    pub unsafe fn to_columns<V: Vector<Real = T>>(
        &self,
        matrix: *const Cx<V>,
        group: usize,
        tile: *mut Cx<V>,
        prefetcher: &mut Prefetcher,
    ) {
        // SAFETY: see the type. The staging is written before it is read.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let mut staging = Staging::<V>::uninit();
                    let staging = staging.as_mut_ptr().cast::<Cx<V>>();
                    let (halves, mut from) =
                        (self.halves::<V>(group), matrix.add(group * self.shape.group_len));
                    if halves * V::LANES < self.shape.group_len {
                        staging.add(MAX_LANES).write_bytes(0, V::LANES);
                    }
                    for &(first, live) in &self.shape.bundles {
                        for half in 0..halves {
                            let (from, to) =
                                (from.add(half * V::LANES), staging.add(half * MAX_LANES));
                            if live == 1 {
                                for column in 0..V::LANES {
                                    Cx::write_lane(to, column, Cx::read_lane(from.add(column), 0));
                                    // Gathers would be slower.
                                    std::hint::black_box(());
                                }
                                continue;
                            }
                            transpose(
                                #[inline(always)]
                                |row| from.add(row),
                                #[inline(always)]
                                |row| to.add(row),
                            );
                            prefetcher.advance(TRANSPOSED_VISITS * V::LANES);
                        }
                        let (factors, slots) =
                            (self.factors::<V>(group, first), &self.slots[first..][..live]);
                        if self.shape.is_real {
                            let (factor, zero) = (V::splat(self.factor), V::splat(Zero::zero()));
                            for (row, &[low, high]) in slots.iter().enumerate() {
                                let [a, b] = factors
                                    .apply(row, [*staging.add(row), *staging.add(MAX_LANES + row)]);
                                // Adding +0 keeps the samples of silence from being -0.
                                let (re, im) =
                                    (a.re.mul_add(factor, zero), b.re.mul_add(factor, zero));
                                *tile.add(high) = Cx {
                                    re: b.im.mul_add(factor, re),
                                    im: a.im.neg_mul_add(factor, im),
                                };
                                *tile.add(low) = Cx {
                                    re: b.im.neg_mul_add(factor, re),
                                    im: a.im.mul_add(factor, im),
                                };
                            }
                            if self.shape.shares_first_lane && first == 0 {
                                let ([a, b], [top, middle]) =
                                    ([*staging, *staging.add(MAX_LANES)], slots[0]);
                                let (factors, zeros) =
                                    (Cx { re: factor, im: factor }, Cx { re: zero, im: zero });
                                *tile.add(top) =
                                    Cx { re: a.re, im: b.re }.scale_parts_and_add(factors, zeros);
                                *tile.add(middle) =
                                    Cx { re: a.im, im: b.im }.scale_parts_and_add(factors, zeros);
                            }
                        } else {
                            for (row, &[slot, _]) in slots.iter().enumerate() {
                                [*tile.add(slot)] = factors.apply(row, [*staging.add(row)]);
                            }
                        }
                        from = from.wrapping_add(self.shape.pitch);
                    }
                },
            );
        }
    }

    /// The vectors of `group` that have any column.
    #[inline(always)]
    fn halves<V: Vector>(&self, group: usize) -> usize {
        let Shape { columns, group_len, .. } = self.shape;
        (columns - group * group_len).min(group_len).div_ceil(V::LANES)
    }

    #[inline(always)]
    unsafe fn factors<V: Vector<Real = T>>(&self, group: usize, first_row: usize) -> Factors<V> {
        let (Twiddles { elements, coarse }, row) =
            (&*self.twiddles, group * self.slots.len() + first_row);
        let element =
            if coarse.is_empty() { row } else { first_row } << usize::from(self.shape.is_real);
        fn from<E>(table: &[E], index: usize) -> *const E {
            if table.is_empty() { std::ptr::null() } else { table.as_ptr().wrapping_add(index) }
        }
        // SAFETY: see the type.
        let elements = unsafe { elements.elements::<V>() };
        Factors { elements: from(elements, element), coarse: from(coarse, row) }
    }
}
