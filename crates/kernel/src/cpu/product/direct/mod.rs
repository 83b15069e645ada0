//! Products of `f32` that copy nothing, for rows whose terms are neighbours in memory.
//!
//! A table gives the address of each row at each tap. The sums are finished in registers, and go
//! straight to the output. To keep its download small, WebAssembly goes without all this.

mod rows;
mod sliding;
mod tiles;
mod windows;
mod wishes;

use std::ops::Range;

use dftops_cpu::simd::{Real, Vector};
pub(super) use rows::Rows;
use sliding::Slide;
use tiles::{CHANNELWISE_HEIGHT, Routine, Routines, TURN_LEN, Tile, chances_in_a_turn};
pub(super) use windows::Windows;
pub(super) use wishes::Wishes;

use super::curve::{self, Curve};
use super::finish::Finish;
use super::panels::Panel;
use super::tiles::has_32_registers;
use super::{convolves, even_len, parts};

pub const HAS_DIRECT_PRODUCTS: bool = !cfg!(target_family = "wasm");

/// The weights that the tiles share before they go on. They stay in the first-level cache.
const BLOCK_BYTES: usize = 32 << 10;
/// A sum is made of partial sums of up to this many terms, which keeps its digits.
const MAX_TERMS: usize = 256;
/// A curve follows so many tiles at a time, while their sums are in the first-level cache.
const BENT_TILES: usize = 4;
/// A smaller tensor is likely to be in the second-level cache already.
pub(super) const MIN_PREFETCHED_LEN: usize = 100 << 10;

/// What a result is of its taps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The sum of products with a run of elements at each.
    Dense,
    /// The sum of products with the element in its own column at each.
    Depthwise,
    /// The same, for lines of places whose windows overlap.
    Sliding(Slide),
    /// The greatest of the elements in its own column.
    Greatest,
}

/// One panel's part of a product.
pub(super) struct Part<'a, T> {
    pub kind: Kind,
    /// Of the elements at each tap. A channelwise part has one term, its first column.
    pub terms: Range<usize>,
    /// Its columns are counted in the output.
    pub panel: &'a Panel,
    /// With their step from one term to the next.
    pub weights: (*const T, isize),
    pub output: *mut T,
    /// Whether the output holds the sums of earlier terms.
    pub continues: bool,
    /// `None` if more terms follow. An interpreted activation is left to the caller.
    pub finish: Option<(&'a Finish<'a, T>, Option<Curve>)>,
}

pub(super) struct Direct<T> {
    lanes: usize,
    /// For panels of 1 to 4 vectors.
    routines: [Routines<T>; 4],
    sliding: sliding::Routines<T>,
    pub bend: unsafe fn(&curve::Bending<T>),
}

impl<T: Real> Direct<T> {
    pub fn new<V: Vector<Real = T>>() -> Option<Self> {
        if const { HAS_DIRECT_PRODUCTS && convolves::<V>() } {
            let three = Routines::new::<V, 3>();
            let four =
                if const { has_32_registers::<V>() } { Routines::new::<V, 4>() } else { three };
            let routines = [Routines::new::<V, 1>(), Routines::new::<V, 2>(), three, four];
            Some(Self {
                lanes: V::LANES,
                routines,
                sliding: sliding::Routines::new::<V>(),
                bend: curve::bend::<V>,
            })
        } else {
            None
        }
    }

    /// The rows of a full tile of this kind, beside a panel of this width.
    pub fn height(&self, kind: Kind, width: usize) -> usize {
        match kind {
            Kind::Dense => self.routines[width / self.lanes - 1].height,
            Kind::Sliding(_) => sliding::HEIGHTS[0],
            _ => CHANNELWISE_HEIGHT,
        }
    }

    /// Wishes for the weights that lie a block ahead of a packed panel of `len` elements.
    pub fn wish_for_weights(wishes: &mut Wishes, panel: *const T, len: usize) {
        wishes.add(panel.wrapping_add(len.min(BLOCK_BYTES / size_of::<T>())), [1, len], 0);
    }

    /// A dense part grants the wishes meanwhile.
    ///
    /// # Safety
    /// There is a row, and all are laid out for the part's kind. The part's terms can be read at each
    /// source and in the weights, and its columns written at each target, and read in any addend.
    pub unsafe fn write(&self, rows: &Rows<T>, part: &Part<T>, wishes: &mut Wishes) {
        let Panel { columns, width } = part.panel;
        let tiles = rows.count.div_ceil(self.height(part.kind, *width));
        let turns = tiles * rows.taps * (part.terms.len() / TURN_LEN);
        wishes.granted_during(turns * chances_in_a_turn(width * size_of::<T>()), |granting| {
            let tile = Tile {
                sources: (rows.sources.as_ptr(), rows.pitch),
                taps: rows.taps,
                skipped: part.terms.start,
                len: columns.len(),
                panel: part.weights,
                output: part.output.wrapping_add(columns.start),
                targets: rows.targets.as_ptr(),
                count: 0,
                last_lanes: columns.len() + self.lanes - width,
                continues: part.continues,
                scale: None,
                shift: None,
                addend: None,
                bounds: None,
                granting,
            };
            let mut writer =
                Writer { direct: self, rows, part, tile, curve: None, last_addend: None };
            // SAFETY: the caller's promise.
            unsafe {
                match part.kind {
                    Kind::Sliding(slide) => writer.by_lines(slide),
                    _ => writer.by_blocks(tiles),
                }
            }
        });
    }
}

/// A part on its way to the output. Each method has the promise of [`Direct::write`].
struct Writer<'a, T> {
    direct: &'a Direct<T>,
    rows: &'a Rows<T>,
    part: &'a Part<'a, T>,
    tile: Tile<T>,
    /// These follow the tiles.
    curve: Option<Curve>,
    last_addend: Option<*const T>,
}

impl<T: Real> Writer<'_, T> {
    /// A block of terms is whole taps, or else a part of one.
    unsafe fn by_blocks(&mut self, tiles: usize) {
        let (rows, part) = (self.rows, self.part);
        let (width, len) = (part.panel.width, part.terms.len());
        let most = match part.kind {
            Kind::Greatest => usize::MAX,
            _ => (BLOCK_BYTES / (width * size_of::<T>())).min(MAX_TERMS),
        };
        let block_len = if len > most { even_len(len, most).next_multiple_of(16) } else { len };
        let block_taps = even_len(rows.taps, (most / len).max(1));
        // The heights of dense tiles differ by one at most.
        let (height, taller) = match part.kind {
            Kind::Dense => (rows.count / tiles, rows.count % tiles),
            _ => (CHANNELWISE_HEIGHT, 0),
        };
        let routines = &self.direct.routines[width / self.direct.lanes - 1];
        // Even no taps are one block.
        for taps in parts(0..rows.taps.max(1), block_taps) {
            for terms in parts(0..len, block_len) {
                let tile = &mut self.tile;
                (tile.taps, tile.len) = (taps.len().min(rows.taps), terms.len());
                tile.skipped = part.terms.start + terms.start;
                let done = (taps.start * len + terms.start) as isize;
                tile.panel.0 = part.weights.0.wrapping_offset(done * part.weights.1);
                if taps.end >= rows.taps && terms.end == len {
                    self.start_finishing();
                }
                let (mut row, mut left) = (0, [taller, tiles - taller]);
                while let Some(at) = left.iter().position(|&count| count > 0) {
                    let count = left[at].min(if self.curve.is_some() { BENT_TILES } else { tiles });
                    let height = height + 1 - at;
                    let routine = match part.kind {
                        Kind::Dense => routines.products[height - 1].expect("it is not too tall"),
                        Kind::Greatest => routines.greatest,
                        _ => routines.depthwise,
                    };
                    let places = row..rows.count.min(row + count * height);
                    // SAFETY: the caller's promise.
                    unsafe { self.run(routine, count, taps.start * rows.pitch + row, places) };
                    (row, left[at]) = (row + count * height, left[at] - count);
                }
                self.tile.continues = true;
            }
        }
    }

    unsafe fn by_lines(&mut self, slide: Slide) {
        let routines = self.direct.sliding.get(slide).expect("it was asked for");
        self.start_finishing();
        let (mut row, mut source) = (0, 0);
        for &len in &self.rows.lines {
            for places in parts(row..row + len, sliding::HEIGHTS[0]) {
                let routine = routines[usize::from(places.len() <= sliding::HEIGHTS[1])];
                let source = source + (places.start - row) * slide.stride;
                // SAFETY: the caller's promise.
                unsafe { self.run(routine, places.len(), source, places) };
            }
            (row, source) = (row + len, source + slide.reach(len));
        }
    }

    /// From now on, the tiles make the last terms of their sums.
    fn start_finishing(&mut self) {
        let Some((finish, curve)) = self.part.finish else { return };
        let first = self.part.panel.columns.start;
        let at_column = |all: Option<&[T]>| all.map(|all| all[first..].as_ptr());
        (self.tile.scale, self.tile.shift) = (at_column(finish.scale), at_column(finish.shift));
        (self.tile.bounds, self.curve) = (finish.bounds, curve);
        let addend = if finish.adds_last { &mut self.last_addend } else { &mut self.tile.addend };
        *addend = at_column(finish.addend);
    }

    /// Writes these rows, whose sources start at `source`.
    #[inline(always)]
    unsafe fn run(&mut self, routine: Routine<T>, count: usize, source: usize, rows: Range<usize>) {
        let (tile, len) = (&mut self.tile, self.part.panel.columns.len());
        tile.sources.0 = self.rows.sources.as_ptr().wrapping_add(source);
        (tile.targets, tile.count) = (self.rows.targets[rows.start..].as_ptr(), count);
        // SAFETY: the caller's promise.
        unsafe {
            routine(tile);
            if let Some(curve) = self.curve {
                let (to, addend, rows) = (tile.output, self.last_addend, &self.rows.targets[rows]);
                (self.direct.bend)(&curve::Bending { curve, from: to, to, addend, rows, len });
            }
        }
    }
}
