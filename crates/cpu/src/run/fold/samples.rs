//! Moves a group of a fold's columns between a tensor and a tile.

use num_complex::Complex;
use num_traits::Zero;

use super::{Shape, Table, factors};
use crate::line::Grid;
use crate::plan;
use crate::prefetch::{LINE_BYTES, Patch};
use crate::simd::{Cx, Real, Vector, load_up_to, store_up_to};

/// Its `unsafe` methods need the instruction set, the planned tensor, and a tile with its slots.
pub struct Samples<T> {
    columns: usize,
    group_len: usize,
    /// The numbers in an element of the tensor.
    scalars: usize,
    held: usize,
    row_stride_bytes: isize,
    factors: Complex<T>,
    /// Where each row lies in the tile.
    slots: Vec<usize>,
    /// Whether a full group needs nothing but to be read as an element of the tile.
    is_plain: bool,
    /// See [`super::chirp::of_samples`].
    chirp: Table<T>,
    /// Whether the first element is bin 0 of a real signal, whose imaginary part is ignored.
    pub starts_real: bool,
}

impl<T: Real> Samples<T> {
    pub fn new(
        shape: &Shape,
        side: plan::Samples,
        factor: f64,
        slots: Vec<usize>,
        chirp: Table<T>,
    ) -> Self {
        let (element, held) = (side.end.element, side.held);
        let dense_row = (shape.columns * element.size_bytes()) as isize;
        let factors = factors::<T>(factor, side.end.conjugate);
        Self {
            columns: shape.columns,
            group_len: shape.group_len,
            scalars: element.scalars(),
            held,
            row_stride_bytes: side.row_stride_bytes.unwrap_or(dense_row),
            factors,
            slots,
            is_plain: shape.is_real && factors.re.is_one() && held == shape.rows * shape.columns,
            chirp,
            starts_real: false,
        }
    }

    /// The columns of `group` where they lie, if codelets can work on them there.
    pub fn in_place<V: Vector<Real = T>>(
        &self,
        tensor: *const u8,
        group: usize,
    ) -> Option<Grid<V>> {
        self.full_group(tensor, group).filter(|_| self.is_plain)
    }

    /// The numbers of `group` where they lie, unless the last column cuts it short.
    pub fn full_group<V: Vector<Real = T>>(
        &self,
        tensor: *const u8,
        group: usize,
    ) -> Option<Grid<V>> {
        ((group + 1) * self.group_len <= self.columns)
            .then(|| Grid::in_tensor(self.start(tensor, group).cast(), self.row_stride_bytes))
    }

    pub fn patch(&self, tensor: *const u8, group: usize) -> (*const u8, Patch) {
        let stretch_bytes = self.group_len * self.scalars * size_of::<T>();
        let patch = usize::try_from(self.row_stride_bytes).map(|stride_bytes| Patch {
            stretch_bytes,
            stride_bytes,
            stretches: self.held_rows(),
        });
        (self.start(tensor, group).cast(), patch.unwrap_or_default())
    }

    /// Fills the tile, unless it can return the columns [`Self::in_place`].
    pub unsafe fn load<V: Vector<Real = T>>(
        &self,
        tensor: *const u8,
        group: usize,
        tile: *mut Cx<V>,
    ) -> Option<Grid<V>> {
        if let Some(grid) = self.in_place(tensor, group) {
            return Some(grid);
        }
        let (held, absent) = self.slots.split_at(self.held_rows());
        // SAFETY: see the type. `numbers` keeps to what the tensor holds.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let (factors, chirp) = (Cx::splat(self.factors), self.chirp_of::<V>(group));
                    let mut from = self.start(tensor, group).cast_const();
                    for (row, &slot) in held.iter().enumerate() {
                        let numbers = self.numbers(row, group);
                        let first = load_up_to::<V>(from, numbers);
                        let second = load_up_to(
                            from.wrapping_add(V::LANES),
                            numbers.saturating_sub(V::LANES),
                        );
                        let [re, im] =
                            if self.scalars == 2 { first.unzip(second) } else { [first, second] };
                        let mut element = Cx { re, im }.scale_parts(factors);
                        if let Some(&factor) = chirp.get(row) {
                            element = element.mul(factor);
                        }
                        *tile.add(slot) = element;
                        from = from.wrapping_byte_offset(self.row_stride_bytes);
                    }
                    for &slot in absent {
                        *tile.add(slot) = Cx::splat(Complex::zero());
                    }
                },
            );
            if self.starts_real && group == 0 {
                // The chirp starts with 1.
                let first = *self.start(tensor, 0) * self.factors.re;
                Cx::write_lane(tile.add(held[0]), 0, Complex::from(first));
            }
        }
        None
    }

    /// Whether each row of a full group fills whole lines of the cache.
    pub fn has_whole_lines(&self, tensor: *const u8) -> bool {
        let group_bytes = self.group_len * self.scalars * size_of::<T>();
        (tensor.addr() | self.row_stride_bytes.unsigned_abs() | group_bytes)
            .is_multiple_of(LINE_BYTES)
    }

    /// It `streams` only if the tensor [`Self::has_whole_lines`].
    pub unsafe fn store<V: Vector<Real = T>>(
        &self,
        tile: *const Cx<V>,
        tensor: *mut u8,
        group: usize,
        streams: bool,
    ) {
        // SAFETY: see the type. `numbers` keeps to what the tensor holds.
        unsafe {
            V::enabled(
                #[inline(always)]
                move || {
                    let chirp = self.chirp_of::<V>(group);
                    let factors = Cx::splat(if chirp.is_empty() {
                        self.factors
                    } else {
                        self.factors.conj()
                    });
                    let mut to = self.start(tensor, group);
                    for (row, &slot) in self.slots[..self.held_rows()].iter().enumerate() {
                        let (numbers, mut element) = (self.numbers(row, group), *tile.add(slot));
                        if let Some(&factor) = chirp.get(row) {
                            element = element.mul(factor);
                        }
                        let Cx { re, im } =
                            element.scale_parts_and_add(factors, Cx::splat(Complex::zero()));
                        let [first, second] = if self.scalars == 2 { re.zip(im) } else { [re, im] };
                        store_up_to(first, to, numbers, streams);
                        store_up_to(
                            second,
                            to.wrapping_add(V::LANES),
                            numbers.saturating_sub(V::LANES),
                            streams,
                        );
                        to = to.wrapping_byte_offset(self.row_stride_bytes);
                    }
                },
            );
        }
    }

    fn held_rows(&self) -> usize {
        self.held.div_ceil(self.columns)
    }

    fn start(&self, tensor: *const u8, group: usize) -> *mut T {
        tensor.cast::<T>().cast_mut().wrapping_add(group * self.group_len * self.scalars)
    }

    #[inline(always)]
    unsafe fn chirp_of<V: Vector<Real = T>>(&self, group: usize) -> &[Cx<V>] {
        let rows = self.held_rows();
        // SAFETY: see the type.
        unsafe { self.chirp.elements() }.get(group * rows..(group + 1) * rows).unwrap_or_default()
    }

    /// How many the tensor has of one of its rows, in a group.
    #[inline(always)]
    fn numbers(&self, row: usize, group: usize) -> usize {
        let in_row = self.columns.min(self.held - row * self.columns);
        in_row.saturating_sub(group * self.group_len).min(self.group_len) * self.scalars
    }
}
