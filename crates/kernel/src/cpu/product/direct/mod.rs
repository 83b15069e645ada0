//! Products of `f32` that copy nothing, for rows whose terms are neighbours in memory.
//!
//! A table gives the address of each row at each tap. The sums are finished in registers, and go
//! straight to the output. To keep its download small, WebAssembly goes without all this.

mod tiles;
mod windows;
mod wishes;

use std::ops::Range;

use dftops_cpu::simd::{Real, Vector};
use tiles::{CHANNELWISE_HEIGHT, Routines, Tile, chances_at_a_tap};
pub(super) use windows::Windows;
pub(super) use wishes::Wishes;

use super::curve::{self, Curve};
use super::finish::Finish;
use super::panels::Panel;
use super::tiles::has_32_registers;
use super::{convolves, even_len};

pub const HAS_DIRECT_PRODUCTS: bool = !cfg!(target_family = "wasm");

/// The weights that the tiles share before they go on. They stay in the first-level cache.
const BLOCK_BYTES: usize = 32 << 10;
/// A sum is made of partial sums of up to this many terms, which keeps its digits.
const MAX_TERMS: usize = 256;
/// A smaller tensor is likely to be in the second-level cache already.
pub(super) const MIN_PREFETCHED_LEN: usize = 100 << 10;

pub(crate) fn tune(at: usize, default: usize) -> usize {
    static ALL: std::sync::LazyLock<Vec<Option<usize>>> = std::sync::LazyLock::new(|| {
        (0..16).map(|n| std::env::var(format!("T{n}")).ok().map(|it| it.parse().unwrap())).collect()
    });
    ALL[at].unwrap_or(default)
}

/// What a result is of its taps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The sum of products with a run of elements at each.
    Dense,
    /// The sum of products with the element in its own column at each.
    Depthwise,
    /// The greatest of the elements in its own column.
    Greatest,
}

/// The rows of a product.
pub(super) struct Rows<T> {
    /// The address of each row's first tap. Those of each other tap follow, `pitch` further on.
    pub sources: Vec<*const T>,
    pub pitch: usize,
    pub taps: usize,
    /// Where each row is in the output.
    pub targets: Vec<usize>,
    pub count: usize,
}

impl<T> Rows<T> {
    pub fn new() -> Self {
        Self { sources: Vec::new(), pitch: 0, taps: 0, targets: Vec::new(), count: 0 }
    }

    pub fn set_to_one_tap(
        &mut self,
        sources: impl Iterator<Item = *const T>,
        targets: impl Iterator<Item = usize>,
    ) {
        self.sources.clear();
        self.sources.extend(sources);
        self.targets.clear();
        self.targets.extend(targets);
        (self.taps, self.count) = (1, self.targets.len());
    }

    /// Repeats the last row until it fills a channelwise tile. The pitch leaves room for that.
    fn fill_last_tile(&mut self) {
        let (count, filled) = (self.count, self.count.next_multiple_of(CHANNELWISE_HEIGHT));
        self.targets.resize(filled, self.targets[count - 1]);
        for sources in self.sources.chunks_mut(self.pitch).take(self.taps) {
            let last = sources[count - 1];
            sources[count..filled].fill(last);
        }
    }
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
    pub bend: unsafe fn(&curve::Bending<T>),
}

impl<T: Real> Direct<T> {
    pub fn new<V: Vector<Real = T>>() -> Option<Self> {
        if const { HAS_DIRECT_PRODUCTS && convolves::<V>() } {
            let three = Routines::new::<V, 3>();
            let four =
                if const { has_32_registers::<V>() } { Routines::new::<V, 4>() } else { three };
            let routines = [Routines::new::<V, 1>(), Routines::new::<V, 2>(), three, four];
            Some(Self { lanes: V::LANES, routines, bend: curve::bend::<V> })
        } else {
            None
        }
    }

    /// The rows of a full tile of this kind, beside a panel of this width.
    pub fn height(&self, kind: Kind, width: usize) -> usize {
        match kind {
            Kind::Dense => self.routines[width / self.lanes - 1].height,
            _ => CHANNELWISE_HEIGHT,
        }
    }

    /// Wishes for the weights that lie a block ahead of a packed panel of `len` elements.
    pub fn wish_for_weights(wishes: &mut Wishes, panel: *const T, len: usize) {
        wishes.add(panel.wrapping_add(len.min(BLOCK_BYTES / size_of::<T>())), [1, len], 0);
    }

    /// It grants the wishes meanwhile.
    ///
    /// # Safety
    /// There is a row. The part's terms can be read at each source and in the weights, and its
    /// columns written at each target, where they can be read in any addend too. Channelwise rows
    /// fill their last tile.
    pub unsafe fn write(&self, rows: &Rows<T>, part: &Part<T>, wishes: &mut Wishes) {
        let (Panel { columns, width }, (weights, step)) = (part.panel, part.weights);
        let routines = &self.routines[width / self.lanes - 1];
        let most = match part.kind {
            Kind::Greatest => usize::MAX,
            _ => (tune(0, BLOCK_BYTES) / (width * size_of::<T>())).min(tune(1, MAX_TERMS)),
        };
        // A block is whole taps, or else a part of one.
        let len = part.terms.len();
        let block_len = if len > most { even_len(len, most).next_multiple_of(16) } else { len };
        let block_taps = even_len(rows.taps, (most / len).max(1));
        let blocks = (rows.taps.div_ceil(block_taps) * len.div_ceil(block_len)).max(1);
        let tiles = rows.count.div_ceil(self.height(part.kind, *width));
        let (height, taller) = match part.kind {
            Kind::Dense => (rows.count / tiles, rows.count % tiles),
            _ => (CHANNELWISE_HEIGHT, 0),
        };

        let at_column = |all: Option<&[T]>| all.map(|all| all[columns.start..].as_ptr());
        let chances = tiles * rows.taps * chances_at_a_tap(part.kind, width * size_of::<T>(), len);
        wishes.granted_during(chances, |granting| {
            let mut tile = Tile {
                sources: (rows.sources.as_ptr(), rows.pitch),
                taps: 0,
                skipped: 0,
                len: 0,
                panel: part.weights,
                output: part.output.wrapping_add(columns.start),
                targets: rows.targets.as_ptr(),
                last_lanes: columns.len() + self.lanes - width,
                continues: part.continues,
                scale: None,
                shift: None,
                addend: None,
                bounds: None,
                granting,
            };
            let (mut tap, mut start) = (0, 0);
            for block in 0..blocks {
                (tile.taps, tile.len) =
                    (block_taps.min(rows.taps - tap), block_len.min(len - start));
                tile.skipped = part.terms.start + start;
                tile.panel.0 = weights.wrapping_offset((tap * len + start) as isize * step);
                let finish = part.finish.filter(|_| block + 1 == blocks);
                let mut last_addend = None;
                if let Some((finish, _)) = finish {
                    (tile.scale, tile.shift) = (at_column(finish.scale), at_column(finish.shift));
                    *(if finish.adds_last { &mut last_addend } else { &mut tile.addend }) =
                        at_column(finish.addend);
                    tile.bounds = finish.bounds;
                }
                let mut row = 0;
                for number in 0..tiles {
                    let height = height + usize::from(number < taller);
                    let routine = match part.kind {
                        Kind::Dense => routines.products[height - 1].expect("it is not too tall"),
                        Kind::Depthwise => routines.depthwise,
                        Kind::Greatest => routines.greatest,
                    };
                    tile.sources.0 = rows.sources.as_ptr().wrapping_add(tap * rows.pitch + row);
                    tile.targets = rows.targets[row..].as_ptr();
                    // SAFETY: the caller's promise.
                    unsafe { routine(&mut tile) };
                    if let Some((_, Some(curve))) = finish {
                        let bending = curve::Bending {
                            curve,
                            from: tile.output,
                            to: tile.output,
                            addend: last_addend,
                            rows: &rows.targets[row..rows.count.min(row + height)],
                            len: columns.len(),
                        };
                        // SAFETY: as above.
                        unsafe { (self.bend)(&bending) };
                    }
                    row += height;
                }
                (tile.continues, start) = (true, start + block_len);
                if start >= len {
                    (tap, start) = (tap + block_taps, 0);
                }
            }
        });
    }
}
