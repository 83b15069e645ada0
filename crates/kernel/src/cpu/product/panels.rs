//! How a matrix is cut into panels, and how one is packed.

use std::ops::Range;

use dftops_cpu::simd::Vector;
use dftops_cpu::steps_ahead;

use super::tiles::Tiles;
use super::{load_some, portion};

/// The panels of a matrix, whose widths are nearly equal numbers of vectors. Packed, they follow
/// one another.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    columns: usize,
    lanes: usize,
    pub count: usize,
}

#[derive(Clone)]
pub(super) struct Panel {
    pub columns: Range<usize>,
    /// The length of a packed row.
    pub width: usize,
}

impl Panels {
    pub fn new<T>(tiles: &Tiles<T>, columns: usize) -> Self {
        Self { columns, lanes: tiles.lanes, count: columns.div_ceil(tiles.width()) }
    }

    /// As [`Self::new`], but too few columns for a vector are not padded to one.
    pub fn snug<T>(tiles: &Tiles<T>, columns: usize) -> Self {
        Self { lanes: tiles.lanes.min(columns), ..Self::new(tiles, columns) }
    }

    /// The columns of all, with their padding.
    pub fn width(&self) -> usize {
        self.columns.next_multiple_of(self.lanes)
    }

    pub fn get(&self, number: usize) -> Panel {
        let vectors = portion(self.columns.div_ceil(self.lanes), number, self.count);
        let (start, end) = (vectors.start * self.lanes, vectors.end * self.lanes);
        Panel { columns: start..end.min(self.columns), width: end - start }
    }
}

/// A copy of `from[row + column]`, for each of the offsets, to a dense matrix. If `width` is whole
/// vectors, each row's last vector is filled up with zeros or with copies.
pub(super) struct Packing<'a, T> {
    pub from: *const T,
    pub rows: &'a [isize],
    pub columns: &'a [isize],
    pub to: *mut T,
    pub width: usize,
}

pub(super) fn are_neighbours(offsets: &[isize]) -> bool {
    let pairs = offsets.iter().zip(offsets.get(1..).unwrap_or_default());
    pairs.fold(true, |so_far, (before, after)| so_far & (before + 1 == *after))
}

/// # Safety
/// The elements can be read, and the matrix written. There is at least one column.
pub(super) unsafe fn pack<V: Vector>(packing: &Packing<V::Real>) {
    let &Packing { from, rows, columns, to, width } = packing;
    let is_padded = width.is_multiple_of(V::LANES);
    // SAFETY: the caller's promise, and `Loops` is made only for an instruction set at hand.
    unsafe {
        if is_padded && are_neighbours(columns) {
            V::enabled(
                #[inline(always)]
                || copy_rows::<V>(packing),
            );
        } else if is_padded && rows.len() > 1 && are_neighbours(rows) {
            V::enabled(
                #[inline(always)]
                || transpose::<V>(packing),
            );
        } else {
            let filled = width.min(columns.len().next_multiple_of(V::LANES));
            for (number, &row) in rows.iter().enumerate() {
                let to = to.add(number * width);
                for (at, &column) in columns.iter().enumerate() {
                    to.add(at).write(*from.offset(row + column));
                }
                to.add(columns.len()).write_bytes(0, filled - columns.len());
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_rows<V: Vector>(&Packing { from, rows, columns, to, width }: &Packing<V::Real>) {
    let step_bytes = rows.get(1).map_or(0, |next| (next - rows[0]) * size_of::<V::Real>() as isize);
    for (number, &row) in rows.iter().enumerate() {
        let (from, to) = (from.wrapping_offset(row + columns[0]), to.wrapping_add(number * width));
        steps_ahead(from, step_bytes, columns.len() * size_of::<V::Real>());
        for at in (0..columns.len()).step_by(V::LANES) {
            // SAFETY: the promise of `pack`.
            unsafe { load_some::<V>(from.add(at), columns.len() - at).store(to.add(at)) };
        }
    }
}

#[inline(always)]
unsafe fn transpose<V: Vector>(&Packing { from, rows, columns, to, width }: &Packing<V::Real>) {
    for left in (0..columns.len()).step_by(V::LANES) {
        for top in (0..rows.len()).step_by(V::LANES) {
            let count = rows.len() - top;
            // SAFETY: the promise of `pack`.
            unsafe {
                let mut square = V::constant(0.0).repeat();
                for lane in 0..V::LANES {
                    let column = *columns.get_unchecked((left + lane).min(columns.len() - 1));
                    square[lane] = load_some(from.offset(rows[top] + column), count);
                }
                let square = V::transpose(square);
                for lane in 0..V::LANES {
                    if lane < count {
                        square[lane].store(to.add((top + lane) * width + left));
                    }
                }
            }
        }
    }
}
