//! The micro-kernels: a few rows of a few vectors of sums, which stay in registers.

use dftops_cpu::prefetch;
use dftops_cpu::simd::Vector;

use super::{convolves, even_len};

/// The most rows of a tile. A strip has room for this many beyond its last.
pub(super) const MAX_HEIGHT: usize = 8;
/// The most vectors that a tile reads and writes beyond the end of a row.
pub(super) const SPARE_VECTORS: usize = 2;
/// A sum is made of partial sums of up to this many terms. That keeps its digits, and keeps the
/// factor that tiles share in the nearest cache.
const MAX_TERMS: usize = 192;

/// A block of sums to make.
#[derive(Clone, Copy)]
pub(super) struct Sums<'a, T> {
    /// The packed factor, and its step from one term to the next.
    pub panel: (*const T, isize),
    /// The other factor.
    pub spread: *const T,
    /// Where each term is in that.
    pub depth: &'a [isize],
    /// The first sum, and the step from one row to the next.
    pub strip: (*mut T, usize),
}

struct Tile<'a, T> {
    sums: Sums<'a, T>,
    /// Where each row starts in the spread factor, if that gives the rows.
    rows: *const isize,
    /// Whether the strip holds the sums of earlier terms.
    continues: bool,
    /// The panel is prefetched this many bytes on from where it is read.
    ahead_bytes: isize,
}

type Routine<T> = unsafe fn(&Tile<T>);
/// For the full height, 4 rows and 1 row, and in each for 1 to 3 vectors.
type Shapes<T> = [[Routine<T>; 3]; 3];

pub(super) struct Tiles<T> {
    pub lanes: usize,
    /// The rows of a full tile.
    pub height: usize,
    /// The vectors in each.
    pub vectors: usize,
    panel_as_columns: Shapes<T>,
    /// With single rows of 4 and 8 vectors, for depthwise convolutions.
    panel_as_rows: Option<(Shapes<T>, [Routine<T>; 2])>,
}

impl<T> Tiles<T> {
    pub fn new<V: Vector<Real = T>>() -> Self {
        if const { size_of::<V>() == 64 || cfg!(target_arch = "aarch64") } {
            // These have 32 registers.
            Self::of_height::<V, 8>(3)
        } else {
            // Without a fused multiply-add, the products need registers too.
            Self::of_height::<V, 4>(if size_of::<V>() == 32 { 3 } else { 2 })
        }
    }

    fn of_height<V: Vector<Real = T>, const HEIGHT: usize>(vectors: usize) -> Self {
        macro_rules! shapes {
            ($tile:ident) => {
                [
                    [$tile::<V, HEIGHT, 1>, $tile::<V, HEIGHT, 2>, $tile::<V, HEIGHT, 3>],
                    [$tile::<V, 4, 1>, $tile::<V, 4, 2>, $tile::<V, 4, 3>],
                    [$tile::<V, 1, 1>, $tile::<V, 1, 2>, $tile::<V, 1, 3>],
                ]
            };
        }
        let panel_as_rows = if const { convolves::<V>() } {
            let single: [Routine<T>; 2] = [panel_as_rows::<V, 1, 4>, panel_as_rows::<V, 1, 8>];
            let shapes: Shapes<T> = shapes!(panel_as_rows);
            Some((shapes, single))
        } else {
            None
        };
        let panel_as_columns: Shapes<T> = shapes!(panel_as_columns);
        Self { lanes: V::LANES, height: HEIGHT, vectors, panel_as_columns, panel_as_rows }
    }

    /// The columns of a full panel.
    pub fn width(&self) -> usize {
        self.vectors * self.lanes
    }

    /// The shape and the height of the next tile, when so many rows are left.
    fn shape_for(&self, rows: usize) -> (usize, usize) {
        match rows {
            1 => (2, 1),
            2..=4 => (1, 4),
            _ => (0, self.height),
        }
    }

    /// A row of sums for each of `rows`, which are offsets in the spread factor. Its columns are
    /// the `width` of the panel, which is whole vectors.
    ///
    /// # Safety
    /// Both factors can be read, and the strip written.
    pub unsafe fn by_columns(&self, sums: Sums<T>, rows: &[isize], width: usize) {
        let step_bytes = sums.panel.1 * size_of::<T>() as isize;
        let routines = self.panel_as_columns.map(|shapes| shapes[width / self.lanes - 1]);
        sums.in_blocks(|mut tile| {
            let (mut rest, mut line_bytes) = (rows, 0);
            while let Some(&last) = rest.last() {
                let (shape, height) = self.shape_for(rest.len());
                let mut padded = [last; MAX_HEIGHT];
                tile.rows = if rest.len() < height {
                    padded[..rest.len()].copy_from_slice(rest);
                    padded.as_ptr()
                } else {
                    rest.as_ptr()
                };
                // The first tiles each fetch one line of every row of the panel's next block.
                let next_bytes = step_bytes.wrapping_mul(tile.sums.depth.len() as isize);
                let is_fetching = line_bytes < (width * size_of::<T>()) as isize;
                tile.ahead_bytes =
                    if is_fetching { next_bytes.wrapping_add(line_bytes) } else { 0 };
                // SAFETY: the caller's promise.
                unsafe { routines[shape](&tile) };
                tile.sums.strip.0 = tile.sums.strip.0.wrapping_add(height * sums.strip.1);
                (rest, line_bytes) = (&rest[height.min(rest.len())..], line_bytes + 64);
            }
        });
    }

    /// A row of sums for each of the panel's first `rows` columns, up to a tile's height. Its `len`
    /// columns are neighbours in the spread factor.
    ///
    /// # Safety
    /// Both factors can be read, and the strip written, with the spare rows and vectors.
    pub unsafe fn by_rows(&self, sums: Sums<T>, rows: usize, len: usize) {
        let (shapes, single) = self.panel_as_rows.as_ref().expect("the type is convolved");
        let routines = shapes[self.shape_for(rows).0];
        sums.in_blocks(|mut tile| {
            let mut left = len.div_ceil(self.lanes);
            while left > 0 {
                let (vectors, routine) = match (rows, left) {
                    (1, 6..) => (8, single[1]),
                    (1, 4..) => (4, single[0]),
                    // A tile of one vector would wait for its loads.
                    (_, 4) => (2, routines[1]),
                    _ => (left.min(self.vectors), routines[left.min(self.vectors) - 1]),
                };
                // SAFETY: the caller's promise.
                unsafe { routine(&tile) };
                tile.sums.spread = tile.sums.spread.wrapping_add(vectors * self.lanes);
                tile.sums.strip.0 = tile.sums.strip.0.wrapping_add(vectors * self.lanes);
                left = left.saturating_sub(vectors);
            }
        });
    }
}

impl<T> Sums<'_, T> {
    /// Calls `work` with the first tile of each block of terms. Even no terms are one block.
    #[inline(always)]
    fn in_blocks(&self, mut work: impl FnMut(Tile<T>)) {
        let (terms, (panel, step)) = (self.depth.len(), self.panel);
        let (len, mut start) =
            (if terms > MAX_TERMS { even_len(terms, MAX_TERMS) } else { terms }, 0);
        loop {
            let depth = &self.depth[start..terms.min(start + len)];
            let sums = Sums {
                panel: (panel.wrapping_offset(start as isize * step), step),
                depth,
                ..*self
            };
            work(Tile { sums, rows: std::ptr::null(), continues: start > 0, ahead_bytes: 0 });
            start += len;
            if start >= terms {
                return;
            }
        }
    }
}

unsafe fn panel_as_columns<V: Vector, const ROWS: usize, const VECTORS: usize>(
    tile: &Tile<V::Real>,
) {
    // SAFETY: the promise of `by_columns`, and `Tiles` is made only for an instruction set at hand.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                let Sums { panel: (mut panel, step), spread, depth, .. } = tile.sums;
                let mut rows = [spread; ROWS];
                for (at, row) in rows.iter_mut().enumerate() {
                    *row = spread.wrapping_offset(*tile.rows.add(at));
                }
                let mut sums = [[V::constant(0.0); VECTORS]; ROWS];
                for &offset in depth {
                    prefetch(panel.addr().wrapping_add_signed(tile.ahead_bytes));
                    add_term(&mut sums, panel, |row| *rows[row].wrapping_offset(offset));
                    panel = panel.wrapping_offset(step);
                }
                store(&sums, tile);
            },
        );
    }
}

unsafe fn panel_as_rows<V: Vector, const ROWS: usize, const VECTORS: usize>(tile: &Tile<V::Real>) {
    // SAFETY: the promise of `by_rows`, and `Tiles` is made only for an instruction set at hand.
    unsafe {
        V::enabled(
            #[inline(always)]
            || {
                let Sums { panel: (mut panel, step), spread, depth, .. } = tile.sums;
                let mut sums = [[V::constant(0.0); VECTORS]; ROWS];
                for &offset in depth {
                    add_term(&mut sums, spread.offset(offset), |row| *panel.add(row));
                    panel = panel.wrapping_offset(step);
                }
                store(&sums, tile);
            },
        );
    }
}

#[inline(always)]
unsafe fn add_term<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    columns: *const V::Real,
    factor: impl Fn(usize) -> V::Real,
) {
    let mut loaded = sums[0];
    for (at, vector) in loaded.iter_mut().enumerate() {
        // SAFETY: the caller's columns can be read.
        *vector = unsafe { V::load(columns.add(at * V::LANES)) };
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the sums are proof of the instruction set.
        let factor = unsafe { V::splat(factor(row)) };
        for at in 0..VECTORS {
            sums[at] = loaded[at].mul_add(factor, sums[at]);
        }
    }
}

#[inline(always)]
unsafe fn store<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &[[V; VECTORS]; ROWS],
    tile: &Tile<V::Real>,
) {
    let ((strip, pitch), mut sums) = (tile.sums.strip, *sums);
    let place = |row: usize, at: usize| strip.wrapping_add(row * pitch + at * V::LANES);
    if tile.continues {
        for (row, sums) in sums.iter_mut().enumerate() {
            for (at, sum) in sums.iter_mut().enumerate() {
                // SAFETY: the caller's strip holds the tile.
                *sum = sum.add(unsafe { V::load(place(row, at)) });
            }
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        for (at, sum) in sums.iter().enumerate() {
            // SAFETY: as above.
            unsafe { sum.store(place(row, at)) };
        }
    }
}
