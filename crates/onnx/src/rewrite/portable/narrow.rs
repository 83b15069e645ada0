//! The transform between a few modes and any number of samples, in time that is linear in the samples.
//!
//! The samples are cut into blocks. One matrix serves them all, and twiddles move each to its place.
//! That keeps the tables small, and each sum short enough to be accurate.

use dftops_core::dim::{Algebra, Op};

use super::dft::MatrixDft;
use super::planes::Planes;
use super::roots::Picks;
use crate::rewrite::writer::{Len, Wire};

/// Blocks are at most this long, unless there would be more than this many.
const BLOCK: usize = 256;

impl MatrixDft<'_> {
    pub fn onto_few(self, input: Planes, samples: Len, len: Len, modes: Picks) -> Planes {
        let (writer, last) = (self.roots.writer, self.rank - 1);
        let [count, size] = self.blocks(samples);
        let spare = writer.apply(Op::Sub, writer.apply(Op::Mul, count, size), samples);
        let blocks = input.map(|plane| {
            let padded = writer.pad(plane, (last, self.rank), [Len::Known(0), spare], "constant");
            writer.reshape(padded, last, &[count, size])
        });
        let sums =
            Self { rank: self.rank + 1, ..self }.by_matrix(blocks, Picks::first(size), len, modes);
        sums.times(writer, "Mul", self.twiddles([count, size], len, modes, None)).map(|plane| {
            writer.over_axes("Squeeze", writer.over_axes("ReduceSum", plane, &[last]), &[last])
        })
    }

    pub fn of_few(self, input: Planes, modes: Picks, len: Len, samples: Len) -> Planes {
        let (writer, last) = (self.roots.writer, self.rank - 1);
        let [count, size] = self.blocks(samples);
        let twiddles = self.twiddles([count, size], len, modes, self.weights(modes, len));
        let spread = input.map(|plane| writer.over_axes("Unsqueeze", plane, &[last]));
        let plain = Self { rank: self.rank + 1, factor: None, reads_half: false, ..self };
        let blocks =
            plain.by_matrix(spread.times(writer, "Mul", twiddles), modes, len, Picks::first(size));
        blocks.map(|plane| {
            let all = writer.reshape(plane, last, &[writer.apply(Op::Mul, count, size)]);
            writer.slice(all, last, Len::Known(0), samples)
        })
    }

    /// How many there are, and their size.
    fn blocks(self, samples: Len) -> [Len; 2] {
        let writer = self.roots.writer;
        let last = writer.apply_constant(Op::Sub, writer.apply_constant(Op::Max, samples, 1), 1);
        let share =
            |parts| writer.apply_constant(Op::Add, writer.apply(Op::FloorDiv, last, parts), 1);
        let count = writer.min(share(Len::Known(BLOCK)), Len::Known(BLOCK));
        [count, share(count)]
    }

    /// For each block and mode.
    fn twiddles(
        self,
        [count, size]: [Len; 2],
        len: Len,
        modes: Picks,
        weights: Option<Wire>,
    ) -> Planes {
        let writer = self.roots.writer;
        let starts = writer.op("Mul", &[writer.range(count), writer.scalar(size)]);
        let starts = writer.over_axes("Unsqueeze", starts, &[1]);
        let powers = writer.op("Mul", &[starts, modes.places(writer)]);
        self.roots.to_powers(powers, len).scaled(writer, weights)
    }
}
