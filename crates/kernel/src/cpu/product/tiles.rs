//! The micro-kernels: a few rows of a few vectors of sums, which stay in registers.

use dftops_cpu::prefetch;
use dftops_cpu::simd::Vector;

use super::ahead::Ahead;
use super::{convolves, even_len};

/// The most rows of a tile. A strip has room for this many beyond its last.
pub(super) const MAX_HEIGHT: usize = 8;
/// The most vectors that a tile reads and writes beyond the end of a row.
pub(super) const SPARE_VECTORS: usize = 2;
/// The block of a panel that tiles share stays in the first-level cache. On an Ice Lake, twice this
/// slows the ResNets of `scripts/bench-models` by a tenth.
const BLOCK_BYTES: usize = 24 << 10;
/// A sum is made of partial sums of up to this many terms, which keeps its digits.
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
    /// The address that it prefetches first, and the bytes from each prefetch to the next.
    fetch: [usize; 2],
}

type Routine<T> = unsafe fn(&Tile<T>);
/// For the full height, 4 rows and 1 row.
type Heights<T> = [Routine<T>; 3];
/// For 1 to 3 vectors, and then single rows of 4 and 8, which serve depthwise convolutions.
type RowRoutines<T> = ([Heights<T>; 3], [Routine<T>; 2]);

pub(super) struct Tiles<T> {
    pub lanes: usize,
    /// The rows of a tile of up to 3 vectors.
    pub height: usize,
    /// The most vectors in a panel's row.
    vectors: usize,
    /// Those of a block.
    terms: usize,
    /// For 1 to 4 vectors.
    panel_as_columns: [Heights<T>; 4],
    panel_as_rows: Option<RowRoutines<T>>,
}

impl<T> Tiles<T> {
    pub fn new<V: Vector<Real = T>>() -> Self {
        macro_rules! heights {
            ($tile:ident, $height:literal, $($vectors:literal),*) => {
                [$([$tile::<V, $height, $vectors> as Routine<T>, $tile::<V, 4, $vectors>, $tile::<V, 1, $vectors>]),*]
            };
        }
        let (height, vectors, panel_as_columns) = if const { has_32_registers::<V>() } {
            let [one, two, three] = heights!(panel_as_columns, 8, 1, 2, 3);
            (8, 4, [one, two, three, heights!(panel_as_columns, 6, 4)[0]])
        } else {
            (4, 3, heights!(panel_as_columns, 4, 1, 2, 3, 3))
        };
        let panel_as_rows = if const { convolves::<V>() } {
            let heights = if const { has_32_registers::<V>() } {
                heights!(panel_as_rows, 8, 1, 2, 3)
            } else {
                heights!(panel_as_rows, 4, 1, 2, 3)
            };
            Some((heights, [panel_as_rows::<V, 1, 4> as Routine<T>, panel_as_rows::<V, 1, 8>]))
        } else {
            None
        };
        let terms = (BLOCK_BYTES / (vectors * size_of::<V>())).min(MAX_TERMS);
        Self { lanes: V::LANES, height, vectors, terms, panel_as_columns, panel_as_rows }
    }

    /// The columns of a full panel.
    pub fn width(&self) -> usize {
        self.vectors * self.lanes
    }

    /// The rows of a full tile whose columns are a panel of this width.
    pub fn height_beside(&self, width: usize) -> usize {
        if width == 4 * self.lanes { 6 } else { self.height }
    }

    /// The elements of the part of a panel that tiles share before they go on.
    pub fn block_len(&self) -> usize {
        self.terms * self.width()
    }

    /// Tells a tile of so many vectors what to prefetch.
    #[inline(always)]
    fn aim(&self, tile: &mut Tile<T>, vectors: usize, ahead: &mut Ahead) {
        let terms = tile.sums.depth.len();
        let room = terms / 2 * fetches_in_a_pair(self.lanes * size_of::<T>());
        tile.fetch = match ahead.advance(vectors * terms, room) {
            Some((address, lines @ 1..)) => {
                [address, (lines as u32 * 64).div_ceil(room as u32) as usize]
            }
            _ => [tile.sums.strip.0.addr(), 0],
        };
    }

    /// A row of sums for each of `rows`, which are offsets in the spread factor. Its columns are
    /// the `width` of the panel, which is whole vectors.
    ///
    /// # Safety
    /// Both factors can be read, and the strip written.
    pub unsafe fn by_columns(
        &self,
        sums: Sums<T>,
        rows: &[isize],
        width: usize,
        ahead: &mut Ahead,
    ) {
        let (vectors, full_height) = (width / self.lanes, self.height_beside(width));
        let routines = self.panel_as_columns[vectors - 1];
        sums.in_blocks(self.terms, |mut tile| {
            let mut rest = rows;
            while let Some(&last) = rest.last() {
                let (shape, height) = shape_for(rest.len(), full_height);
                let mut padded = [last; MAX_HEIGHT];
                tile.rows = if rest.len() < height {
                    padded[..rest.len()].copy_from_slice(rest);
                    padded.as_ptr()
                } else {
                    rest.as_ptr()
                };
                self.aim(&mut tile, height * vectors, ahead);
                // SAFETY: the caller's promise.
                unsafe { routines[shape](&tile) };
                tile.sums.strip.0 = tile.sums.strip.0.wrapping_add(height * sums.strip.1);
                rest = &rest[height.min(rest.len())..];
            }
        });
    }

    /// A row of sums for each of the panel's first `rows` columns, up to a tile's height. Its `len`
    /// columns are neighbours in the spread factor.
    ///
    /// # Safety
    /// Both factors can be read, and the strip written, with the spare rows and vectors.
    pub unsafe fn by_rows(&self, sums: Sums<T>, rows: usize, len: usize, ahead: &mut Ahead) {
        let (heights, single) = self.panel_as_rows.as_ref().expect("the type is convolved");
        let (shape, most) = (shape_for(rows, self.height).0, self.vectors.min(heights.len()));
        sums.in_blocks(self.terms, |mut tile| {
            let mut left = len.div_ceil(self.lanes);
            while left > 0 {
                let (vectors, routine) = match (rows, left) {
                    (1, 6..) => (8, single[1]),
                    (1, 4..) => (4, single[0]),
                    // A tile of one vector would wait for its loads.
                    (_, 4) => (2, heights[1][shape]),
                    _ => (left.min(most), heights[left.min(most) - 1][shape]),
                };
                self.aim(&mut tile, rows * vectors, ahead);
                // SAFETY: the caller's promise.
                unsafe { routine(&tile) };
                tile.sums.spread = tile.sums.spread.wrapping_add(vectors * self.lanes);
                tile.sums.strip.0 = tile.sums.strip.0.wrapping_add(vectors * self.lanes);
                left = left.saturating_sub(vectors);
            }
        });
    }
}

pub(super) const fn has_32_registers<V>() -> bool {
    size_of::<V>() == 64 || cfg!(target_arch = "aarch64")
}

/// Wider vectors take less time for the same sums, so memory has to keep a faster pace.
const fn fetches_in_a_pair(vector_bytes: usize) -> usize {
    if vector_bytes == 64 { 2 } else { 1 }
}

/// Which of the [`Heights`] the next tile has, and its rows, when so many are left.
fn shape_for(rows: usize, full_height: usize) -> (usize, usize) {
    match rows {
        1 => (2, 1),
        2..=4 => (1, 4),
        _ => (0, full_height),
    }
}

impl<T> Sums<'_, T> {
    /// Calls `work` with the first tile of each block of terms. Even no terms are one block.
    #[inline(always)]
    fn in_blocks(&self, most: usize, mut work: impl FnMut(Tile<T>)) {
        let (terms, (panel, step)) = (self.depth.len(), self.panel);
        let (len, mut start) = (if terms > most { even_len(terms, most) } else { terms }, 0);
        loop {
            let depth = &self.depth[start..terms.min(start + len)];
            let sums = Sums {
                panel: (panel.wrapping_offset(start as isize * step), step),
                depth,
                ..*self
            };
            work(Tile { sums, rows: std::ptr::null(), continues: start > 0, fetch: [0; 2] });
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
                let spread = tile.sums.spread;
                let mut rows = [spread; ROWS];
                for (at, row) in rows.iter_mut().enumerate() {
                    *row = spread.wrapping_offset(*tile.rows.add(at));
                }
                sum::<V, ROWS, VECTORS>(
                    tile,
                    #[inline(always)]
                    |sums, panel, offset| {
                        add_term(sums, panel, |row| *rows[row].wrapping_offset(offset))
                    },
                );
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
                let spread = tile.sums.spread;
                sum::<V, ROWS, VECTORS>(
                    tile,
                    #[inline(always)]
                    |sums, panel, offset| {
                        add_term(sums, spread.offset(offset), |row| *panel.add(row))
                    },
                );
            },
        );
    }
}

/// `term` is given the sums, a row of the panel, and that term's offset in the spread factor.
#[inline(always)]
unsafe fn sum<V: Vector, const ROWS: usize, const VECTORS: usize>(
    tile: &Tile<V::Real>,
    term: impl Fn(&mut [[V; VECTORS]; ROWS], *const V::Real, isize),
) {
    let (Sums { panel: (mut panel, step), depth, .. }, [mut address, pace]) =
        (tile.sums, tile.fetch);
    // SAFETY: the caller has the instruction set.
    let mut sums = [[unsafe { V::constant(0.0) }; VECTORS]; ROWS];
    let (pairs, last) = depth.as_chunks::<2>();
    for &[first, second] in pairs {
        prefetch(address);
        address = address.wrapping_add(pace);
        term(&mut sums, panel, first);
        if fetches_in_a_pair(size_of::<V>()) == 2 {
            prefetch(address);
            address = address.wrapping_add(pace);
        }
        term(&mut sums, panel.wrapping_offset(step), second);
        panel = panel.wrapping_offset(2 * step);
    }
    if let &[offset] = last {
        term(&mut sums, panel, offset);
    }
    // SAFETY: the caller's strip holds the tile.
    unsafe { store(&sums, tile) };
}

/// Without the pin, the compiler loads every factor first, and runs out of registers.
#[inline(always)]
pub(super) unsafe fn add_term<V: Vector, const ROWS: usize, const VECTORS: usize>(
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
            sums[at] = loaded[at].mul_add(factor, sums[at]).pin();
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
