//! The memory that comes next, as a list for the tiles to prefetch while they work.

pub(super) const LINE_BYTES: usize = 64;
/// A wish is for this many bytes.
const WISH_BYTES: usize = 2 * LINE_BYTES;

#[derive(Default)]
pub(in super::super) struct Wishes(Vec<usize>);

impl Wishes {
    /// Adds so many rows of `len` elements, each `pitch` after the one before. They need not exist.
    pub fn add<T>(&mut self, first: *const T, [mut rows, mut len]: [usize; 2], pitch: isize) {
        if pitch == len as isize {
            (rows, len) = (1, rows * len);
        }
        for row in 0..rows as isize {
            let start = first.wrapping_offset(row.wrapping_mul(pitch)).addr();
            let count = (start % LINE_BYTES + len * size_of::<T>()).div_ceil(WISH_BYTES);
            self.0.extend((0..count).map(|at| start.wrapping_add(at * WISH_BYTES)));
        }
    }

    /// Gives the first and the last wish of each of so many tiles, and then forgets them all.
    pub(super) fn shared_out(&mut self, tiles: usize, work: impl FnOnce(Shares)) {
        // Tiles with no wish of their own ask for this one, which costs nothing.
        self.0.push(std::ptr::from_ref(self).addr());
        work(Shares { rest: &self.0, len: self.0.len().div_ceil(tiles) });
        self.0.clear();
    }
}

pub(super) struct Shares<'a> {
    /// It is never empty.
    rest: &'a [usize],
    len: usize,
}

impl Shares<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> [*const usize; 2] {
        let first = self.rest.as_ptr();
        self.rest = &self.rest[self.len.min(self.rest.len() - 1)..];
        [first, self.rest.as_ptr()]
    }
}
