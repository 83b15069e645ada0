//! Moves a bundle of a fold's rows between a tile and a spectrum.
//!
//! The spectrum is a matrix too: a plane's as it is, and a line's transposed. That of a real signal
//! has only the first half of each row. The second half of row `k` goes backwards into row
//! `rows - k`, conjugated.

use num_complex::Complex;
use num_traits::Zero;

use super::{MOVED_VISITS, Shape, TRANSPOSED_VISITS};
use crate::plan::Roll;
use crate::prefetch::{Patch, Prefetcher};
use crate::simd::{Cx, MAX_LANES, Real, Vector};

/// How many elements of a line are moved between two reports to the prefetcher.
const STRIDE_LEN: usize = 8;

/// Its `unsafe` methods need the instruction set, the planned tensor, and a tile with its slots.
pub struct Bins<T> {
    rows: usize,
    is_plane: bool,
    shares_first_lane: bool,
    row_stride_bytes: isize,
    column_stride_bytes: isize,
    /// The bins that the spectrum holds as they are, and those whose mirror images it holds.
    halves: [Half<T>; 2],
    /// The bins of a real line whose imaginary parts are ignored: each one's row and slot.
    real_bins: Vec<(usize, usize)>,
    /// The columns of a plane that are their own mirror images: the slots of both copies. Their
    /// mean is what a real signal can have.
    twins: Vec<[usize; 2]>,
    /// Of a plane's rows, and of its columns.
    rolls: [Roll; 2],
    /// For the parts of the bins from column 0 on.
    column_signs: [T; MAX_LANES + 2],
}

struct Half<T> {
    is_mirrored: bool,
    /// The slot of each of the spectrum's columns.
    slots: Vec<usize>,
    factors: Complex<T>,
}

impl<T: Real> Bins<T> {
    /// `slots` are those of a row's bins. The twins of a plane take two more, from `spare_slot`.
    pub fn new(
        shape: &Shape,
        plane_stride_bytes: Option<isize>,
        is_twosided: bool,
        factors: Complex<T>,
        slots: &[usize],
        spare_slot: Option<usize>,
    ) -> Self {
        let (&Shape { rows, columns, .. }, size) = (shape, size_of::<Complex<T>>() as isize);
        let (mut real_bins, mut twins) = (Vec::new(), Vec::new());
        let own_images =
            |len: usize| [0].into_iter().chain(len.is_multiple_of(2).then_some(len / 2));
        let (plain, mirrored) = match plane_stride_bytes {
            _ if !shape.is_real => (slots.to_vec(), Vec::new()),
            None => {
                real_bins
                    .extend(own_images(rows * columns).map(|bin| (bin % rows, slots[bin / rows])));
                let (first, second) = slots.split_at(columns.div_ceil(2));
                (first.to_vec(), second.iter().rev().copied().collect())
            }
            Some(_) => {
                let bins = if is_twosided { columns } else { columns / 2 + 1 };
                let mut mirrored: Vec<_> =
                    (0..bins).map(|bin| slots[(columns - bin) % columns]).collect();
                for (bin, spare) in
                    own_images(columns).zip(spare_slot.into_iter().flat_map(|slot| slot..))
                {
                    twins.push([mirrored[bin], spare]);
                    mirrored[bin] = spare;
                }
                (slots[..bins].to_vec(), mirrored)
            }
        };
        Self {
            rows,
            is_plane: plane_stride_bytes.is_some(),
            shares_first_lane: shape.shares_first_lane,
            row_stride_bytes: plane_stride_bytes.unwrap_or(size),
            column_stride_bytes: if plane_stride_bytes.is_some() {
                size
            } else {
                rows as isize * size
            },
            halves: [
                Half { is_mirrored: false, slots: plain, factors },
                Half { is_mirrored: true, slots: mirrored, factors: factors.conj() },
            ],
            real_bins,
            twins,
            rolls: Default::default(),
            column_signs: [T::one(); _],
        }
    }

    /// The slots are rolled already. This adds the signs.
    pub fn rolled(self, rolls: [Roll; 2]) -> Self {
        let column_signs = std::array::from_fn(|part| rolls[1].sign(part / 2));
        Self { rolls, column_signs, ..self }
    }

    pub fn patches(
        &self,
        spectrum: *const u8,
        (first, live): (usize, usize),
    ) -> [(*const u8, Patch); 2] {
        let size = size_of::<Complex<T>>();
        self.halves.each_ref().map(|half| {
            let lowest =
                self.row(half, spectrum, if half.is_mirrored { first + live - 1 } else { first });
            let (len, stride_bytes, stretches) = match self.is_plane {
                true => (half.slots.len(), self.row_stride_bytes, live),
                false => (live, self.column_stride_bytes, half.slots.len()),
            };
            let patch = usize::try_from(stride_bytes).map(|stride_bytes| Patch {
                stretch_bytes: len * size,
                stride_bytes,
                stretches,
            });
            (lowest.cast_const().cast(), patch.unwrap_or_default())
        })
    }

    /// Where the spectrum has one half of the matrix's row number `row`.
    #[inline(always)]
    fn row(&self, half: &Half<T>, spectrum: *const u8, row: usize) -> *mut Complex<T> {
        let row = match row {
            _ if !half.is_mirrored => row,
            0 if self.shares_first_lane => self.rows / 2,
            // Only in a line does a row after the last follow on in the next column.
            0 if self.is_plane => 0,
            _ => self.rows - row,
        };
        spectrum.wrapping_offset(row as isize * self.row_stride_bytes).cast_mut().cast()
    }

    /// The start of each lane's row in a plane, as the first and the step from the second on.
    #[inline(always)]
    fn plane_rows(
        &self,
        half: &Half<T>,
        spectrum: *const u8,
        first: usize,
    ) -> impl Fn(usize) -> *mut Complex<T> + Copy + use<T> {
        let [first, second] =
            [self.row(half, spectrum, first), self.row(half, spectrum, first + 1)];
        let step = if half.is_mirrored { -self.row_stride_bytes } else { self.row_stride_bytes };
        #[inline(always)]
        move |lane| {
            if lane == 0 { first } else { second.wrapping_byte_offset((lane as isize - 1) * step) }
        }
    }

    /// In a shared first lane, replaces each bin and its mirror image.
    #[inline(always)]
    unsafe fn mix_first_lane<V: Vector<Real = T>>(
        &self,
        tile: *mut Cx<V>,
        mix: impl Fn(Complex<T>, Complex<T>) -> [Complex<T>; 2],
    ) {
        for (&bin, &image) in self.halves[0].slots.iter().zip(&self.halves[1].slots) {
            // SAFETY: see the type.
            unsafe {
                let (bin, image) = (tile.add(bin), tile.add(image));
                let mixed = mix(Cx::read_lane(bin, 0), Cx::read_lane(image, 0));
                Cx::write_lane(bin, 0, mixed[0]);
                Cx::write_lane(image, 0, mixed[1]);
            }
        }
    }

    pub unsafe fn store<V: Vector<Real = T>>(
        &self,
        tile: *mut Cx<V>,
        spectrum: *mut u8,
        (first, live): (usize, usize),
        prefetcher: &mut Prefetcher,
    ) {
        let step = self.column_stride_bytes;
        // SAFETY: see the type. A plane's row is at least as long as a square is wide.
        unsafe {
            for &[slot, spare] in &self.twins {
                tile.add(spare).copy_from_nonoverlapping(tile.add(slot), 1);
            }
            if self.shares_first_lane && first == 0 {
                // From `U + i W` to `U` and the conjugate of `W`.
                self.mix_first_lane(tile, |bin, image| {
                    let [p, q] = [bin, image].map(|value| value * T::round_from(0.5));
                    [p + q.conj(), Complex::new(p.im + q.im, p.re - q.re)]
                });
            }
            V::enabled(
                #[inline(always)]
                move || {
                    for half in &self.halves {
                        let (Half { slots, factors, .. }, zero) = (half, V::constant(0.0));
                        if live < V::LANES {
                            for lane in 0..live {
                                let mut to = self.row(half, spectrum, first + lane);
                                let factors = factors * self.rolls[0].sign::<T>(first + lane);
                                for (column, &slot) in slots.iter().enumerate() {
                                    let Complex { re, im } = Cx::read_lane(tile.add(slot), lane)
                                        * self.column_signs[column % 2 * 2];
                                    *to = Complex::new(re * factors.re, im * factors.im)
                                        + Complex::zero();
                                    to = to.wrapping_byte_offset(step);
                                }
                            }
                        } else if self.is_plane {
                            let (rows, width) =
                                (self.plane_rows(half, spectrum, first), V::LANES / 2);
                            let [factors, _] = V::splat(factors.re).zip(V::splat(factors.im));
                            let row_signs = [first, first + 1].map(|row| self.rolls[0].sign(row));
                            let [even, odd] = [
                                factors.mul(V::splat(row_signs[0])),
                                factors.mul(V::splat(row_signs[1])),
                            ];
                            for square in 0..slots.len().div_ceil(width) {
                                // The last square overlaps the one before.
                                let column = (square * width).min(slots.len() - width);
                                let signs = V::load(self.column_signs.as_ptr().add(column % 2 * 2));
                                let factors = [even.mul(signs), odd.mul(signs)];
                                let slots = slots.as_ptr().add(column);
                                let square = V::load_transposed::<V::Real>(
                                    #[inline(always)]
                                    |part| {
                                        tile.add(*slots.add(part / 2))
                                            .cast::<V>()
                                            .add(part % 2)
                                            .cast()
                                    },
                                );
                                for lane in 0..V::LANES {
                                    square[lane]
                                        .mul_add(factors[lane % 2], zero)
                                        .store(rows(lane).add(column).cast());
                                }
                                prefetcher.advance(TRANSPOSED_VISITS * width);
                            }
                        } else {
                            let lowest =
                                if half.is_mirrored { first + V::LANES - 1 } else { first };
                            let mut to = self.row(half, spectrum, lowest);
                            for slots in slots.chunks(STRIDE_LEN) {
                                let (factors, zeros) =
                                    (Cx::splat(*factors), Cx { re: zero, im: zero });
                                for &slot in slots {
                                    let bins =
                                        (*tile.add(slot)).scale_parts_and_add(factors, zeros);
                                    if half.is_mirrored {
                                        bins.reverse().store(to)
                                    } else {
                                        bins.store(to)
                                    }
                                    to = to.wrapping_byte_offset(step);
                                }
                                prefetcher.advance(MOVED_VISITS * STRIDE_LEN);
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
        tile: *mut Cx<V>,
        (first, live): (usize, usize),
        prefetcher: &mut Prefetcher,
    ) {
        let step = self.column_stride_bytes;
        // SAFETY: as in `store`.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    for half in &self.halves {
                        let (slots, factors) = (&*half.slots, Cx::<V>::splat(half.factors));
                        if live < V::LANES {
                            for lane in 0..live {
                                let mut from = self.row(half, spectrum, first + lane);
                                for &slot in slots {
                                    let Complex { re, im } = *from;
                                    if lane == 0 {
                                        *tile.add(slot) = Cx::splat(*from).scale_parts(factors);
                                    } else {
                                        let bin = Complex::new(
                                            re * half.factors.re,
                                            im * half.factors.im,
                                        );
                                        Cx::write_lane(tile.add(slot), lane, bin);
                                    }
                                    from = from.wrapping_byte_offset(step);
                                }
                            }
                        } else if self.is_plane {
                            let (rows, width) =
                                (self.plane_rows(half, spectrum, first), V::LANES / 2);
                            for square in 0..slots.len().div_ceil(width) {
                                let column = (square * width).min(slots.len() - width);
                                let square = V::load_transposed::<V::Real>(
                                    #[inline(always)]
                                    |lane| rows(lane).add(column).cast_const().cast(),
                                );
                                for (index, &slot) in slots[column..][..width].iter().enumerate() {
                                    let bins =
                                        Cx { re: square[2 * index], im: square[2 * index + 1] };
                                    *tile.add(slot) = bins.scale_parts(factors);
                                }
                                prefetcher.advance(TRANSPOSED_VISITS * width);
                            }
                        } else {
                            let lowest =
                                if half.is_mirrored { first + V::LANES - 1 } else { first };
                            let mut from = self.row(half, spectrum, lowest);
                            for slots in slots.chunks(STRIDE_LEN) {
                                for &slot in slots {
                                    let bins = if half.is_mirrored {
                                        Cx::<V>::load(from).reverse()
                                    } else {
                                        Cx::<V>::load(from)
                                    };
                                    *tile.add(slot) = bins.scale_parts(factors);
                                    from = from.wrapping_byte_offset(step);
                                }
                                prefetcher.advance(MOVED_VISITS * STRIDE_LEN);
                            }
                        }
                    }
                    for &(row, slot) in
                        self.real_bins.iter().filter(|(row, _)| (first..first + live).contains(row))
                    {
                        let Complex { re, .. } = Cx::read_lane(tile.add(slot), row - first);
                        Cx::write_lane(tile.add(slot), row - first, Complex::from(re));
                    }
                    if self.shares_first_lane && first == 0 {
                        // From `U` and the conjugate of `W` to `U + i W`.
                        self.mix_first_lane(tile, |p, q| {
                            [
                                Complex::new(p.re + q.im, p.im + q.re),
                                Complex::new(p.re - q.im, q.re - p.im),
                            ]
                        });
                    }
                    for &[slot, spare] in &self.twins {
                        let half = Cx { re: V::constant(0.5), im: V::constant(0.5) };
                        *tile.add(slot) = (*tile.add(slot))
                            .scale_parts(half)
                            .add((*tile.add(spare)).scale_parts(half));
                    }
                },
            );
        }
    }
}
