//! Fetches what is read or written next, while the tiles work.
//!
//! Without it, memory would be idle during the sums, and the processor during the copies. A long
//! burst of prefetches stalls as loads would, so each tile spreads one run of lines over its terms.

use dftops_cpu::{LINE_BYTES, prefetch};

/// A smaller tensor is likely to be in the second-level cache already.
const MIN_TENSOR_BYTES: usize = 400 << 10;
/// The processor follows smaller panels by itself.
const MIN_PANEL_BYTES: usize = 2 << 10;
/// The lines that each stream may fetch between two tiles.
const MAX_BURST_LINES: usize = 4;
/// Amounts of lines have this many bits of fraction.
const FRACTION_BITS: u32 = 16;

#[derive(Default)]
pub(super) struct Ahead {
    /// The packed weights that come next.
    pub panel: Stream,
    /// The next patch's part of the image.
    pub input: Stream,
    /// The present strip's part of these two.
    pub output: Stream,
    pub addend: Stream,
}

impl Ahead {
    /// Comes before a tile of this many multiply-adds of vectors, which can fetch `room` lines.
    /// Gives the address and the number of those that it should.
    #[inline(always)]
    pub fn advance(&mut self, work: usize, room: usize) -> Option<(usize, usize)> {
        let (mut neediest, mut most) = (None::<&mut Stream>, MAX_BURST_LINES);
        for stream in [&mut self.panel, &mut self.input, &mut self.output, &mut self.addend] {
            if stream.planes > 0 {
                stream.due += stream.pace * work as u64;
                let lines = (stream.due >> FRACTION_BITS) as usize;
                if lines > most {
                    most = lines;
                    if let Some(other) = neediest.replace(stream) {
                        other.burst();
                    }
                } else if lines > 0 {
                    stream.burst();
                }
            }
        }
        neediest?.take(room)
    }
}

/// Planes of rows of neighbouring elements, and how far they have been fetched.
#[derive(Default)]
pub(super) struct Stream {
    /// The planes that are left, and the rows that are left of the first.
    planes: usize,
    rows: usize,
    /// The addresses of that plane, of its next row, and of the rest of the present one.
    plane: usize,
    row: usize,
    rest: [usize; 2],
    height: usize,
    row_bytes: usize,
    steps_bytes: [isize; 2],
    /// The lines for each unit of work, and those that are due.
    pace: u64,
    due: u64,
}

impl Stream {
    /// A block of a tensor of `tensor_len` elements, to be fetched during this much work.
    pub fn of_block<T>(
        first: *const T,
        shape: [usize; 3],
        steps: [isize; 2],
        tensor_len: usize,
        work: usize,
    ) -> Self {
        let is_worthwhile = tensor_len >= MIN_TENSOR_BYTES / size_of::<T>() && !shape.contains(&0);
        if is_worthwhile { Self::new(first, shape, steps, work) } else { Self::default() }
    }

    /// What lies a block ahead of a packed panel of `len` elements, which is used for this much work.
    pub fn after_panel<T>(first: *const T, len: usize, block_len: usize, work: usize) -> Self {
        match len >= MIN_PANEL_BYTES / size_of::<T>() {
            true => Self::new(first.wrapping_add(len.min(block_len)), [1, 1, len], [0; 2], work),
            false => Self::default(),
        }
    }

    fn new<T>(first: *const T, mut shape: [usize; 3], mut steps: [isize; 2], work: usize) -> Self {
        for _ in 0..2 {
            if shape[1] == 1 || steps[1] == shape[2] as isize {
                (shape, steps) = ([1, shape[0], shape[1] * shape[2]], [0, steps[0]]);
            }
        }
        let [planes, height, len] = shape;
        let (plane, row_bytes) = (first.addr(), len * size_of::<T>());
        let lines = (planes * height * (row_bytes / LINE_BYTES + 2)) as u64;
        let steps_bytes = steps.map(|step| step.wrapping_mul(size_of::<T>() as isize));
        let pace = (lines << FRACTION_BITS).div_ceil(work.max(1) as u64);
        Self {
            planes,
            rows: height,
            plane,
            row: plane,
            rest: [0; 2],
            height,
            row_bytes,
            steps_bytes,
            pace,
            due: 0,
        }
    }

    #[inline(always)]
    fn burst(&mut self) {
        if let Some((address, lines)) = self.take(MAX_BURST_LINES) {
            (0..lines).for_each(|line| prefetch(address.wrapping_add(line * LINE_BYTES)));
        }
    }

    /// The address and the number of the next lines that are due, within one row.
    #[inline(always)]
    fn take(&mut self, most: usize) -> Option<(usize, usize)> {
        if self.rest[0] >= self.rest[1] {
            if self.rows == 0 {
                self.plane = self.plane.wrapping_add_signed(self.steps_bytes[0]);
                (self.planes, self.rows, self.row) = (self.planes - 1, self.height, self.plane);
                if self.planes == 0 {
                    return None;
                }
            }
            self.rest = [self.row & !(LINE_BYTES - 1), self.row.saturating_add(self.row_bytes)];
            (self.rows, self.row) =
                (self.rows - 1, self.row.wrapping_add_signed(self.steps_bytes[1]));
        }
        let [address, end] = self.rest;
        let lines = (end - address)
            .div_ceil(LINE_BYTES)
            .min(most)
            .min((self.due >> FRACTION_BITS) as usize);
        self.rest[0] = address.saturating_add(lines * LINE_BYTES);
        self.due -= (lines as u64) << FRACTION_BITS;
        Some((address, lines))
    }
}
