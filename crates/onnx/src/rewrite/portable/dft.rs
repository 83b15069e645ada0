//! The unscaled transform of a last axis, as matrix products.

use std::f64::consts::{FRAC_PI_2, TAU};

use dftops_core::dim::{Algebra, Op};
use dftops_core::{DType, Direction};

use super::planes::Planes;
use crate::rewrite::writer::{Len, Wire, Writer};

/// The longest transform that is one product with a square matrix.
const MOST_RADIX: usize = 128;
/// A larger table of roots is computed by the graph, and hosts fold that as they load it.
const MOST_STORED: usize = MOST_RADIX * MOST_RADIX;
/// A longer transform is not factored: its chirp would square places beyond int64.
const MOST_FACTORED: usize = 1 << 31;

/// Some samples or bins of an axis: the first `low`, and then the last `high`.
#[derive(Clone, Copy)]
pub struct Picks {
    pub low: Len,
    pub high: usize,
}

impl Picks {
    pub fn first(low: Len) -> Self {
        Self { low, high: 0 }
    }

    /// Counted from the end where they are negative.
    fn listed(self) -> Option<impl Iterator<Item = i64>> {
        let Len::Known(low) = self.low else { return None };
        Some((0..low as i64).chain(-(self.high as i64)..0))
    }

    fn count(self) -> Option<usize> {
        if let Len::Known(low) = self.low { low.checked_add(self.high) } else { None }
    }

    fn in_graph(self, writer: &Writer) -> Wire {
        if self.high == 0 {
            return writer.range(self.low);
        }
        let high =
            writer.op("Sub", &[writer.range(Len::Known(self.high)), writer.int(self.high as i64)]);
        writer.concat(&[writer.range(self.low), high], 0)
    }
}

#[derive(Clone, Copy)]
pub struct Dft<'a> {
    pub writer: &'a Writer<'a>,
    pub dtype: DType,
    pub direction: Direction,
    /// Of the planes.
    pub rank: usize,
}

impl Dft<'_> {
    /// The input holds the entries `from` of `len`, and the others are zero. The result holds `to`.
    pub fn apply(self, input: Planes, from: Picks, len: Len, to: Picks) -> Planes {
        let (writer, last) = (self.writer, (self.rank - 1, self.rank));
        let is_small =
            from.count().zip(to.count()).is_some_and(|(a, b)| a.saturating_mul(b) <= MOST_STORED);
        let whole = match writer.known(len) {
            Some(whole) if whole > MOST_RADIX && whole <= MOST_FACTORED && !is_small => whole,
            _ => return input.times(writer, "MatMul", self.roots(from, to, len)),
        };
        let spread = input.map(|plane| {
            if from.high == 0 {
                return writer.resize(plane, last, from.low, len);
            }
            let (high, rest) = (Len::Known(from.high), Len::Known(whole.saturating_sub(from.high)));
            let low = writer.slice(plane, last.0, Len::Known(0), from.low);
            let high = writer.slice(plane, last.0, from.low, writer.apply(Op::Add, from.low, high));
            writer.concat(&[writer.resize(low, last, from.low, rest), high], last.0 as i64)
        });
        self.whole(spread, whole).map(|plane| match to.high {
            0 if to.low == len => plane,
            0 => writer.slice(plane, last.0, Len::Known(0), to.low),
            _ => writer.gather(plane, to.in_graph(writer), last.0),
        })
    }

    /// Each bin of half a spectrum counts twice, but for those that are their own mirror images.
    pub fn mirrored(self, half: Planes, bins: Len, len: Len) -> Planes {
        let writer = self.writer;
        let doubled = writer.op("Mul", &[writer.range(bins), writer.int(2)]);
        let has_mirror = writer
            .op("Greater", &[writer.op("Mod", &[doubled, writer.scalar(len)]), writer.int(0)]);
        let counts = writer
            .op("Add", &[writer.cast(has_mirror, self.dtype.into()), writer.real(self.dtype, 1.0)]);
        half.map(|plane| writer.op("Mul", &[plane, counts]))
    }

    /// By Cooley and Tukey: with `len = a b`, sample `b i + j` goes into bin `k + a l`.
    fn whole(self, input: Planes, len: usize) -> Planes {
        let (writer, all) = (self.writer, |count| Picks::first(Len::Known(count)));
        if len <= MOST_RADIX {
            return input.times(writer, "MatMul", self.roots(all(len), all(len), Len::Known(len)));
        }
        let Some(a) = radix(len) else { return self.by_chirp(input, len) };
        let (b, kept) = (len / a, self.rank - 1);
        let grid = input.map(|plane| writer.reshape(plane, kept, &[a, b].map(Len::Known)));
        let columns = self.roots(all(a), all(a), Len::Known(a)).times(writer, "MatMul", grid);
        let twiddled = columns.times(writer, "Mul", self.roots(all(a), all(b), Len::Known(len)));
        let swapped: Vec<_> = (0..kept).chain([kept + 1, kept]).collect();
        let rows = Self { rank: self.rank + 1, ..self }.whole(twiddled, b);
        rows.map(|plane| {
            writer.reshape(writer.transpose(plane, &swapped), kept, &[Len::Known(len)])
        })
    }

    /// By Bluestein: `2 j k = j^2 + k^2 - (k - j)^2` makes the transform a convolution with a chirp.
    fn by_chirp(self, input: Planes, len: usize) -> Planes {
        let (writer, last, padded) =
            (self.writer, (self.rank - 1, self.rank), (2 * len).next_power_of_two());
        let chirp_at =
            |places| self.turns(writer.op("Mul", &[places, places]), Len::Known(2 * len));
        let [short, long] = [len, padded].map(Len::Known);
        let chirp = chirp_at(writer.range(short));
        // The places 0, 1, ..., -2, -1 around a circle.
        let around = Picks { low: Len::Known(padded / 2), high: padded / 2 }.in_graph(writer);
        let kernel = Self { rank: 1, ..self }.whole(chirp_at(around).conjugate(writer), padded);
        let kernel =
            kernel.map(|plane| writer.op("Div", &[plane, writer.real(self.dtype, padded as f64)]));

        let spread =
            input.times(writer, "Mul", chirp).map(|plane| writer.resize(plane, last, short, long));
        let product = self.whole(spread, padded).times(writer, "Mul", kernel);
        let convolved = self.whole(product.conjugate(writer), padded).conjugate(writer);
        convolved.map(|plane| writer.resize(plane, last, long, short)).times(writer, "Mul", chirp)
    }

    /// The matrix of the `len`-th root of unity to the power `row * column`.
    fn roots(self, rows: Picks, columns: Picks, len: Len) -> Planes {
        let writer = self.writer;
        let stored = || {
            let (shape, len) =
                ([rows.count()?, columns.count()?], writer.known(len)?.max(1) as i64);
            (shape[0].max(1).checked_mul(shape[1].max(1))? <= MOST_STORED).then_some(())?;
            let columns: Vec<_> = columns.listed()?.collect();
            let powers = rows
                .listed()?
                .flat_map(|row| columns.iter().map(move |column| (row * column).rem_euclid(len)));
            let angles: Vec<_> =
                powers.map(|power| self.full_turn() * power as f64 / len as f64).collect();
            let [re, im] = [f64::cos, f64::sin]
                .map(|of| writer.reals(self.dtype, &shape, angles.iter().copied().map(of)));
            Some(Planes { re, im: Some(im) })
        };
        stored().unwrap_or_else(|| {
            let rows = writer.over_axes("Unsqueeze", rows.in_graph(writer), &[1]);
            self.turns(writer.op("Mul", &[rows, columns.in_graph(writer)]), len)
        })
    }

    /// The `len`-th root of unity to these powers. They are reduced as integers, to keep the angles exact.
    fn turns(self, powers: Wire, len: Len) -> Planes {
        let (writer, len) = (self.writer, self.writer.scalar(len));
        let real = |int| writer.cast(int, self.dtype.into());
        let share = writer.op("Div", &[real(writer.op("Mod", &[powers, len])), real(len)]);
        let angles = writer.op("Mul", &[share, writer.real(self.dtype, self.full_turn())]);
        let re = match self.dtype {
            // Older versions of ONNX Runtime have no Cos for it.
            DType::F64 => {
                writer.op("Sin", &[writer.op("Add", &[angles, writer.real(self.dtype, FRAC_PI_2)])])
            }
            _ => writer.op("Cos", &[angles]),
        };
        Planes { re, im: Some(writer.op("Sin", &[angles])) }
    }

    fn full_turn(self) -> f64 {
        if self.direction == Direction::Forward { -TAU } else { TAU }
    }
}

/// The factor that splits `len` into the fewest and most even levels.
fn radix(len: usize) -> Option<usize> {
    let even = (len as f64).powf(1.0 / f64::from((len - 1).ilog(MOST_RADIX) + 1));
    let distance = |radix: usize| (radix as f64 / even).ln().abs();
    (2..=MOST_RADIX)
        .filter(|&radix| len.is_multiple_of(radix))
        .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
}
