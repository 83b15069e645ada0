//! `Fft` and `SpectralFilter`, axis by axis.

use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::{self, Fft, FftAxis, Filter};
use dftops_core::{DType, Direction, Gain, Kind, Scaling, norm_power, shape};

use super::dft::{Dft, Picks};
use super::planes::Planes;
use crate::rewrite::writer::{Len, Wire, Writer};

/// A tensor on its way through a node. Its axes stay where the last transform left them.
#[derive(Clone)]
pub struct Signal<'a> {
    pub writer: &'a Writer<'a>,
    pub dtype: DType,
    pub planes: Planes,
    /// Axis `k` of the planes is the node's axis `order[k]`.
    pub order: Vec<usize>,
    /// In the node's order.
    pub dims: Vec<Len>,
    /// Whether a length was free, so that a matrix is built on each run.
    pub is_quadratic: bool,
}

impl Signal<'_> {
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// An empty `order` is the node's own.
    pub fn arrange(&mut self, order: &[usize]) {
        let order: Vec<_> =
            if order.is_empty() { (0..self.rank()).collect() } else { order.into() };
        let perm: Vec<_> = order
            .iter()
            .filter_map(|axis| self.order.iter().position(|each| each == axis))
            .collect();
        self.planes = self.planes.map(|plane| self.writer.transpose(plane, &perm));
        self.order = order;
    }

    /// As a host holds it.
    pub fn output(&mut self, perm: &[usize]) -> Wire {
        self.arrange(perm);
        if self.planes.im.is_some() {
            self.planes.join(self.writer, self.rank())
        } else {
            self.planes.re
        }
    }

    /// All but the node's `perm`. Along each axis the result is cut to `most`, if that is given.
    pub fn transform(
        &mut self,
        fft: &Fft,
        lens: &[Len],
        most: Option<&[Len]>,
    ) -> Result<(), operator::Error> {
        let mut passes: Vec<_> = fft.axes.iter().zip(lens).enumerate().collect();
        if fft.kind() != Kind::ComplexToReal {
            passes.reverse();
        }
        for (listed, (axis, &len)) in passes {
            let is_half = fft.is_onesided && listed + 1 == lens.len();
            self.pass(fft, axis, len, is_half, most)?;
        }
        self.scale(fft, lens);
        Ok(())
    }

    fn pass(
        &mut self,
        fft: &Fft,
        axis: &FftAxis,
        len: Len,
        is_half: bool,
        most: Option<&[Len]>,
    ) -> Result<(), operator::Error> {
        let (writer, rank) = (self.writer, self.rank());
        let (index, modes) = (shape::axis_index(axis.axis, rank)?, axis.modes);
        let others = self.order.iter().copied().filter(|&each| each != index);
        self.arrange(&others.chain([index]).collect::<Vec<_>>());

        let bins = if is_half {
            writer.apply_constant(Op::Add, writer.apply_constant(Op::FloorDiv, len, 2), 1)
        } else {
            len
        };
        let (read, written) = if fft.spectrum_is_input() { (bins, len) } else { (len, bins) };
        let kept = modes.map(|modes| Picks { low: Len::Known(modes.low), high: modes.high });
        let from = kept.filter(|_| fft.spectrum_is_input()).unwrap_or_else(|| {
            // A known length gives a matrix that is stored, whatever the input's.
            let given = self.dims[index];
            let low = if writer.known(given).is_none() && writer.known(read).is_some() {
                read
            } else {
                writer.min(given, read)
            };
            self.planes = self.planes.map(|plane| match writer.known(low) {
                None if low != given => writer.slice(plane, rank - 1, Len::Known(0), low),
                _ => writer.resize(plane, (rank - 1, rank), given, low),
            });
            Picks::first(low)
        });
        let to = match (kept.filter(|_| !fft.spectrum_is_input()), most) {
            (Some(Picks { low, high: 0 }), _) => Picks::first(writer.min(low, written)),
            (Some(kept), _) => kept,
            (_, Some(most)) => Picks::first(writer.min(most[index], written)),
            _ => Picks::first(written),
        };

        let dft = Dft { writer, dtype: self.dtype, direction: fft.direction, rank };
        self.planes = if is_half && fft.kind() == Kind::ComplexToReal {
            Planes::real(dft.apply(dft.mirrored(self.planes, from.low, len), from, len, to).re)
        } else {
            dft.apply(self.planes, from, len, to)
        };
        self.dims[index] = writer.apply_constant(Op::Add, to.low, to.high);
        self.is_quadratic |= writer.known(len).is_none();
        Ok(())
    }

    fn scale(&mut self, fft: &Fft, lens: &[Len]) {
        let (writer, dtype) = (self.writer, self.dtype);
        let power = norm_power(fft.scaling, fft.direction);
        let known =
            lens.iter().filter_map(|&len| writer.known(len)).map(|len| (len as f64).powf(power));
        let known = known.product::<f64>() * f64::from(fft.gain.factor());
        let free =
            lens.iter().filter(|&&len| power != 0.0 && writer.known(len).is_none()).map(|&len| {
                writer.op(
                    "Pow",
                    &[writer.cast(writer.scalar(len), dtype.into()), writer.real(dtype, power)],
                )
            });
        let factors = free.chain((known != 1.0).then(|| writer.real(dtype, known)));
        if let Some(factor) = factors.reduce(|a, b| writer.op("Mul", &[a, b])) {
            self.planes = self.planes.map(|plane| writer.op("Mul", &[plane, factor]));
        }
    }

    /// All but the node's `perm`. `lengths` are its free ones.
    pub fn filter(
        &mut self,
        filter: &Filter,
        weights: Planes,
        lengths: &[Len],
    ) -> Result<(), operator::Error> {
        let axes = filter.axes.iter().map(|&(axis, length)| FftAxis { axis, length, modes: None });
        let forward =
            Fft { gain: filter.gain, ..real_transform(axes.collect(), Direction::Forward) };
        let (given, lens) =
            (self.dims.clone(), forward.signal_lens(self.writer, &self.dims, lengths)?);
        self.transform(&forward, &lens, None)?;
        self.arrange(&[]);
        self.planes = self.planes.times(self.writer, "Mul", weights);
        self.transform(&real_transform(forward.axes, Direction::Inverse), &lens, Some(&given))
    }
}

/// `rfftn` or `irfftn`
pub fn real_transform(axes: Vec<FftAxis>, direction: Direction) -> Fft {
    let is_input_real = direction == Direction::Forward;
    Fft {
        axes,
        direction,
        is_input_real,
        is_onesided: true,
        scaling: Scaling::Backward,
        gain: Gain::ONE,
        perm: Vec::new(),
    }
}
