//! Tables of roots of unity, which are stored or computed by the graph.

use std::f64::consts::{FRAC_PI_2, TAU};

use dftops_core::dim::{Algebra, Op};
use dftops_core::{DType, Direction, roots};

use super::planes::Planes;
use crate::rewrite::writer::{Len, Wire, Writer};

/// A larger table is computed by the graph, and hosts fold that as they load it.
pub const MAX_STORED: usize = 1 << 14;

/// Some samples or bins of an axis: the first `low`, and then the last `high`. Only a known `low` is
/// followed by any.
#[derive(Clone, Copy, PartialEq)]
pub struct Picks {
    pub low: Len,
    pub high: usize,
}

impl Picks {
    pub fn first(low: Len) -> Self {
        Self { low, high: 0 }
    }

    pub fn count(self, writer: &Writer) -> Len {
        writer.apply_constant(Op::Add, self.low, self.high)
    }

    /// Counted from the end where they are negative.
    fn listed(self) -> Option<impl Iterator<Item = i64>> {
        let Len::Known(low) = self.low else { return None };
        Some((0..low as i64).chain(-(self.high as i64)..0))
    }

    /// As [`Self::listed`], in the graph.
    pub fn places(self, writer: &Writer) -> Wire {
        if self.high == 0 {
            return writer.range(self.low);
        }
        let high =
            writer.op("Sub", &[writer.range(Len::Known(self.high)), writer.int(self.high as i64)]);
        writer.concat(&[writer.range(self.low), high], 0)
    }

    /// Whether each is its own mirror image in a spectrum of `len` bins, as 1 or 0.
    pub fn own_mirrors(self, writer: &Writer, len: Len, dtype: DType) -> Wire {
        if let (Len::Known(count @ ..=MAX_STORED), Some(places), Len::Known(len @ 1..)) =
            (self.count(writer), self.listed(), len)
        {
            let is_own = |place: i64| (2 * place.unsigned_abs()).is_multiple_of(len as u64);
            return writer.reals(dtype, &[count], places.map(|place| f64::from(is_own(place))));
        }
        let doubled = writer.op("Mul", &[self.places(writer), writer.int(2)]);
        let rest = writer.op("Mod", &[doubled, writer.scalar(len)]);
        writer.cast(writer.op("Equal", &[rest, writer.int(0)]), dtype.into())
    }
}

#[derive(Clone, Copy)]
pub struct Roots<'a> {
    pub writer: &'a Writer<'a>,
    pub dtype: DType,
    pub direction: Direction,
}

impl Roots<'_> {
    /// The `len`-th root to the power `row * column`.
    pub fn matrix(self, rows: Picks, columns: Picks, len: Len) -> Planes {
        let writer = self.writer;
        let stored = || {
            let [height, width] = [rows, columns].map(|picks| writer.known(picks.count(writer)));
            let (shape, len) = ([height?, width?], writer.known(len)?.max(1) as i64);
            (shape[0].max(1).checked_mul(shape[1].max(1))? <= MAX_STORED).then_some(())?;
            let columns: Vec<_> = columns.listed()?.collect();
            let powers = rows
                .listed()?
                .flat_map(|row| columns.iter().map(move |column| (row * column).rem_euclid(len)));
            let roots: Vec<_> = powers.map(|power| self.root(power, len)).collect();
            let [re, im] = [0, 1]
                .map(|part| writer.reals(self.dtype, &shape, roots.iter().map(|root| root[part])));
            Some(Planes { re, im: Some(im) })
        };
        stored().unwrap_or_else(|| {
            let rows = writer.over_axes("Unsqueeze", rows.places(writer), &[1]);
            self.to_powers(writer.op("Mul", &[rows, columns.places(writer)]), len)
        })
    }

    fn root(self, power: i64, len: i64) -> [f64; 2] {
        let forward = roots::root(power as usize, len as usize);
        [forward.re, if self.direction == Direction::Forward { forward.im } else { -forward.im }]
    }

    /// The `len`-th root to these powers. They are reduced as integers, to keep the angles exact.
    pub fn to_powers(self, powers: Wire, len: Len) -> Planes {
        let reduced = self.writer.op("Mod", &[powers, self.writer.scalar(len)]);
        self.at(self.angles(reduced, len))
    }

    /// Of the `len`-th root to powers that are less than `len`.
    pub fn angles(self, powers: Wire, len: Len) -> Wire {
        let writer = self.writer;
        let share = writer.op("Div", &[self.real(powers), self.real(writer.scalar(len))]);
        // A turn is held in two parts. Rounded as one, it would tilt all angles the same way, and
        // that error would add up over a long sum.
        let coarse = (self.full_turn() * 32.0).round() / 32.0;
        let parts = [coarse, self.full_turn() - coarse];
        writer
            .op("Add", &parts.map(|part| writer.op("Mul", &[share, writer.real(self.dtype, part)])))
    }

    pub fn at(self, angles: Wire) -> Planes {
        let writer = self.writer;
        let re = match self.dtype {
            // Older versions of ONNX Runtime have no Cos for it.
            DType::F64 => {
                writer.op("Sin", &[writer.op("Add", &[angles, writer.real(self.dtype, FRAC_PI_2)])])
            }
            _ => writer.op("Cos", &[angles]),
        };
        Planes { re, im: Some(writer.op("Sin", &[angles])) }
    }

    pub fn real(self, integers: Wire) -> Wire {
        self.writer.cast(integers, self.dtype.into())
    }

    fn full_turn(self) -> f64 {
        if self.direction == Direction::Forward { -TAU } else { TAU }
    }
}
