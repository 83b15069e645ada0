//! The order in which threads take the items of a step, and which items there are.

use std::ops::Range;

use dftops_core::view::View;

use super::tile::{SECTOR_BYTES, Side, Tile, TileAxis};

/// One coordinate of a step's items: all of one dim, or some of the bins that several digits of an
/// axis make together. It takes the first `head` of their values, and the last `tail`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Walk {
    pub dims: Range<usize>,
    pub head: usize,
    pub tail: usize,
}

impl Walk {
    pub fn whole(tile: &Tile, dims: Range<usize>) -> Self {
        Self { head: tile.len_of(dims.clone()), dims, tail: 0 }
    }

    /// The values of an axis's first digits that feed a bin which `spectrum` holds, unless all do.
    pub fn kept(tile: &Tile, axis: &TileAxis, end: usize, spectrum: &View) -> Option<Self> {
        let (dims, held) = (axis.digits.start..end, spectrum.axes[axis.part.axis]);
        // Each bin of a packed tile's spectrum needs its mirror image too.
        let (head, tail) = match tile.packed_axis() {
            Some(_) => (held.head.max(held.tail + 1), held.tail.max(held.head.saturating_sub(1))),
            None => (held.head, held.tail),
        };
        let skips_some = axis.part.is_whole() && head + tail < tile.len_of(dims.clone());
        skips_some.then_some(Self { dims, head, tail })
    }

    pub fn len(&self) -> usize {
        self.head + self.tail
    }

    pub fn is_whole(&self, tile: &Tile) -> bool {
        self.len() == tile.len_of(self.dims.clone())
    }

    /// Writes the coordinates of its value number `number`.
    pub fn place(&self, tile: &Tile, number: usize, point: &mut [usize]) {
        let skipped = tile.len_of(self.dims.clone()) - self.len();
        let mut value = if number < self.head { number } else { number + skipped };
        for dim in self.dims.clone() {
            (point[dim], value) = (value % tile.dims[dim].len, value / tile.dims[dim].len);
        }
    }

    fn stride_bytes(&self, tile: &Tile, side: Side, view: &View) -> usize {
        tile.dims[self.dims.start].stride_bytes(side, view)
    }
}

/// From the one with the smallest stride.
pub(super) fn in_memory_order(tile: &Tile, walks: &[Walk], side: Side, view: &View) -> Vec<Walk> {
    let mut order = walks.to_vec();
    order.sort_by_key(|walk| walk.stride_bytes(tile, side, view));
    order
}

/// How many bytes in a row neighbouring threads touch, up to a sector.
pub(super) fn run_bytes(tile: &Tile, order: &[Walk], side: Side, view: &View) -> usize {
    let packed = tile.packed_axis().filter(|_| side == Side::Signal);
    let pairs = packed.zip(order.first()).is_some_and(|(axis, walk)| axis.has(walk.dims.start));
    let mut run = view.element.size_bytes() * if pairs { 2 } else { 1 };
    for walk in order {
        if walk.stride_bytes(tile, side, view) != run {
            break;
        }
        run *= walk.head.max(walk.tail);
    }
    run.min(SECTOR_BYTES)
}
