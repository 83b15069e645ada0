//! The transform of a last axis, as matrix products.

use dftops_core::dim::{Algebra, Op};

use super::convolution::Convolution;
use super::planes::Planes;
use super::roots::{MAX_STORED, Picks, Roots};
use crate::rewrite::writer::{Len, Wire};

/// The longest transform of a known length that is one product with a square matrix.
const MAX_RADIX: usize = MAX_STORED.isqrt();
/// A longer transform is not factored: its chirp would square places beyond int64.
const MAX_FACTORED: usize = 1 << 31;
/// The longest side of a matrix that the graph builds for a free length. Longer sums lose accuracy, and
/// in ONNX Runtime on a CPU the convolution wins from about here even for large batches.
const MAX_SIDE: usize = 1024;
/// As the end of a slice, this is the end of any axis.
const END: usize = i32::MAX as usize;

#[derive(Clone, Copy)]
pub struct MatrixDft<'a> {
    pub roots: Roots<'a>,
    /// Of the planes.
    pub rank: usize,
    /// A scalar that multiplies the entries before they are added up.
    pub factor: Option<Wire>,
    /// Whether the input is half a spectrum, whose transform is real.
    pub reads_half: bool,
}

impl MatrixDft<'_> {
    /// The input holds the entries `from` of `len`, and the others are zero. The result holds `to`.
    pub fn apply(self, input: Planes, from: Picks, len: Len, to: Picks) -> Planes {
        let writer = self.roots.writer;
        let counts = [from, to].map(|picks| writer.known(picks.count(writer)));
        let is_small = matches!(counts, [Some(a), Some(b)] if a.saturating_mul(b) <= MAX_STORED);
        let result = match len {
            _ if is_small => self.by_matrix(input, from, len, to),
            Len::Known(whole) if whole > MAX_RADIX && whole <= MAX_FACTORED => {
                self.by_factors(input, from, whole, to)
            }
            Len::Known(_) => self.by_matrix(input, from, len, to),
            Len::Free(_) if counts[0].is_none() && is_few(to.count(writer)) && !self.reads_half => {
                self.onto_few(input, from.low, len, to)
            }
            Len::Free(_) if counts[1].is_none() && is_few(from.count(writer)) => {
                self.of_few(input, from, len, to.low)
            }
            Len::Free(_) => self.by_either(input, from, len, to),
        };
        if self.reads_half { Planes::real(result.re) } else { result }
    }

    /// What multiplies each entry. Each bin of half a spectrum counts twice, but for those that are
    /// their own mirror images. It is a vector, since ONNX Runtime would move a scalar behind the sums.
    pub fn weights(self, from: Picks, len: Len) -> Option<Wire> {
        let Roots { writer, dtype, .. } = self.roots;
        if !self.reads_half {
            return Some(
                writer.op("Expand", &[self.factor?, writer.vector(&[from.count(writer)])]),
            );
        }
        let counts =
            writer.op("Sub", &[writer.real(dtype, 2.0), from.own_mirrors(writer, len, dtype)]);
        Some(self.factor.map_or(counts, |factor| writer.op("Mul", &[counts, factor])))
    }

    pub fn by_matrix(self, input: Planes, from: Picks, len: Len, to: Picks) -> Planes {
        let writer = self.roots.writer;
        let weights = self.weights(from, len).map(|all| writer.over_axes("Unsqueeze", all, &[1]));
        input.times(writer, "MatMul", self.roots.matrix(from, to, len).scaled(writer, weights))
    }

    /// A free length takes one matrix if it is short, and the convolution if not. The graph has both,
    /// and gives all the rows to one and none to the other, whose tables then shrink to almost nothing.
    /// An `If` would keep the model from hosts that have no control flow, `dftops run` among them.
    fn by_either(self, input: Planes, from: Picks, len: Len, to: Picks) -> Planes {
        let writer = self.roots.writer;
        if self.rank == 1 {
            let row = input.map(|plane| writer.over_axes("Unsqueeze", plane, &[0]));
            let result = Self { rank: 2, ..self }.by_either(row, from, len, to);
            return result.map(|plane| writer.over_axes("Squeeze", plane, &[0]));
        }
        let counts = [from, to].map(|picks| picks.count(writer));
        if counts.into_iter().filter_map(|count| writer.known(count)).any(|count| count > MAX_SIDE)
        {
            return self.by_chirp(input, from, len, to);
        }
        let Len::Free(longest) = writer.apply(Op::Max, counts[0], counts[1]) else {
            return self.by_matrix(input, from, len, to);
        };
        let is_long = writer.op("Greater", &[longest, writer.ints(&[MAX_SIDE as i64])]);
        let either = |short: usize, long: usize| {
            let [short, long] = [short, long].map(|len| writer.ints(&[len as i64]));
            Len::Free(writer.op("Where", &[is_long, long, short]))
        };
        let last = self.rank - 1;
        let dims: Vec<_> =
            (1..last).map(|axis| writer.dim(input.re, axis)).chain([counts[1]]).collect();
        let share = |rows: Len, most: Len, method: fn(_, _, _, _, _) -> Planes| {
            let [from, to] = [from, to].map(|picks| match picks.low {
                Len::Free(_) => Picks::first(writer.min(picks.low, most)),
                Len::Known(_) => picks,
            });
            let end = |axis| if axis < last { rows } else { from.count(writer) };
            let spans: Vec<_> = (0..=last).map(|axis| (axis, [Len::Known(0), end(axis)])).collect();
            let input = input.map(|plane| writer.slices(plane, &spans));
            method(self, input, from, len, to).map(|plane| writer.reshape(plane, 1, &dims))
        };
        let short = share(either(END, 0), either(MAX_SIDE, 1), Self::by_matrix);
        let long = share(either(0, END), either(1, END), Self::by_chirp);
        let both = |short, long| writer.concat(&[short, long], 0);
        Planes { re: both(short.re, long.re), im: short.im.zip(long.im).map(|(a, b)| both(a, b)) }
    }

    fn by_factors(self, input: Planes, from: Picks, whole: usize, to: Picks) -> Planes {
        let (writer, last, len) =
            (self.roots.writer, (self.rank - 1, self.rank), Len::Known(whole));
        if radix(whole).is_none() {
            return self.by_chirp(input, from, len, to);
        }
        let spread = input.scaled(writer, self.weights(from, len)).map(|plane| {
            if from.high == 0 {
                return writer.resize(plane, last, from.low, len);
            }
            let rest = Len::Known(whole.saturating_sub(from.high));
            let low = writer.slice(plane, last.0, Len::Known(0), from.low);
            let high = writer.slice(plane, last.0, from.low, from.count(writer));
            writer.concat(&[writer.resize(low, last, from.low, rest), high], last.0 as i64)
        });
        let plain = Self { factor: None, reads_half: false, ..self };
        plain.whole(spread, whole).map(|plane| match to.high {
            0 if to.low == len => plane,
            0 => writer.slice(plane, last.0, Len::Known(0), to.low),
            _ => writer.gather(plane, to.places(writer), last.0),
        })
    }

    /// By Cooley and Tukey: with `len = a b`, sample `b i + j` goes into bin `k + a l`.
    fn whole(self, input: Planes, len: usize) -> Planes {
        let (writer, all) = (self.roots.writer, |count| Picks::first(Len::Known(count)));
        if len <= MAX_RADIX {
            return self.by_matrix(input, all(len), Len::Known(len), all(len));
        }
        let Some(a) = radix(len) else {
            return self.by_chirp(input, all(len), Len::Known(len), all(len));
        };
        let (b, kept, roots) = (len / a, self.rank - 1, self.roots);
        let grid = input.map(|plane| writer.reshape(plane, kept, &[a, b].map(Len::Known)));
        let columns = roots.matrix(all(a), all(a), Len::Known(a)).times(writer, "MatMul", grid);
        let twiddled = columns.times(writer, "Mul", roots.matrix(all(a), all(b), Len::Known(len)));
        let swapped: Vec<_> = (0..kept).chain([kept + 1, kept]).collect();
        let rows = Self { rank: self.rank + 1, ..self }.whole(twiddled, b);
        rows.map(|plane| {
            writer.reshape(writer.transpose(plane, &swapped), kept, &[Len::Known(len)])
        })
    }

    /// By Bluestein: `2 j k = j^2 + k^2 - (k - j)^2` makes the transform a convolution with a chirp.
    /// The entries `high` go before the others in it, so that their places run on through 0.
    fn by_chirp(self, input: Planes, from: Picks, len: Len, to: Picks) -> Planes {
        let (writer, roots, last) = (self.roots.writer, self.roots, self.rank - 1);
        let [given, wanted] = [from, to].map(|picks| picks.count(writer));
        let convolution = Convolution::new(roots, writer.apply(Op::Add, given, wanted));
        let chirp = |places| {
            let squares = writer.op("Mul", &[places, places]);
            roots.to_powers(squares, writer.apply_constant(Op::Mul, len, 2))
        };
        let rotated = |planes: Planes, first: Len, count: Len| {
            if first == count || first == Len::Known(0) {
                return planes;
            }
            let runs = [[first, count], [Len::Known(0), first]];
            planes.map(|plane| {
                writer.concat(&runs.map(|run| writer.slices(plane, &[(last, run)])), last as i64)
            })
        };
        // Each side's transform then keeps its norm, so nothing in between is far above the result.
        let size = writer.scalar(convolution.len);
        let unitary = writer.op("Reciprocal", &[writer.op("Sqrt", &[roots.real(size)])]);

        // The distances k - j lie around a circle, with the negative ones at its end.
        let ahead = writer.op("Add", &[writer.range(convolution.len), writer.scalar(given)]);
        let behind = writer.apply_constant(Op::Add, from.low, to.high);
        let distances =
            writer.op("Sub", &[writer.op("Mod", &[ahead, size]), writer.scalar(behind)]);
        let kernel = chirp(distances).conjugate(writer).scaled(writer, Some(unitary));

        let weights = self.weights(from, len);
        let weights = weights.map_or(unitary, |weights| writer.op("Mul", &[weights, unitary]));
        let entering = chirp(from.places(writer)).scaled(writer, Some(weights));
        let signal = rotated(input.times(writer, "Mul", entering), from.low, given);
        let result = convolution.apply((signal, given), last, kernel, wanted);
        rotated(result, Len::Known(to.high), wanted).times(writer, "Mul", chirp(to.places(writer)))
    }
}

/// Whether a sum for each of so many modes is cheaper than a whole transform.
pub fn is_few(count: Len) -> bool {
    matches!(count, Len::Known(..=MAX_RADIX))
}

/// The factor that splits `len` into the fewest and most even levels.
fn radix(len: usize) -> Option<usize> {
    let even = (len as f64).powf(1.0 / f64::from((len - 1).ilog(MAX_RADIX) + 1));
    let distance = |radix: usize| (radix as f64 / even).ln().abs();
    (2..=MAX_RADIX)
        .filter(|&radix| len.is_multiple_of(radix))
        .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
}
