//! `Fft` and `SpectralFilter`, axis by axis.

use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::{self, Fft, FftAxis, Filter, Form};
use dftops_core::{DType, Direction, Kind, norm_power, shape};

use super::dft::{MatrixDft, is_few};
use super::planes::Planes;
use super::roots::{Picks, Roots};
use super::scale::{Scale, product};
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
    pub fn output(&mut self, perm: &[usize], form: Form) -> Wire {
        self.arrange(perm);
        self.planes.join(self.writer, form)
    }

    /// All but the node's `perm` and its forms.
    pub fn transform(&mut self, fft: &Fft, lens: &[Len]) -> Result<(), operator::Error> {
        self.shift(fft, 0)?;
        let scale = self.scale(fft, lens);
        if fft.kind() == Kind::ComplexToReal {
            self.sum(fft, lens, scale.before, None)?;
            self.planes = self.planes.scaled(self.writer, scale.after);
        } else {
            self.spectrum(fft, lens, scale)?;
        }
        self.shift(fft, 1)
    }

    /// Rolls by the shifts of the input, which is side 0, or by those of the output.
    fn shift(&mut self, fft: &Fft, side: usize) -> Result<(), operator::Error> {
        for axis in &fft.axes {
            let index = shape::axis_index(axis.axis, self.rank())?;
            let (len, shift) = (self.dims[index], axis.shifts[side]);
            let place = self.order.iter().position(|&each| each == index).unwrap_or(index);
            self.planes = self.planes.map(|plane| self.writer.roll(plane, place, len, shift));
        }
        Ok(())
    }

    pub fn scale(&self, fft: &Fft, lens: &[Len]) -> Scale {
        let power = norm_power(fft.scaling, fft.direction);
        Scale::new(self.writer, self.dtype, fft.gain, lens, power)
    }

    /// A transform with a complex result, whose zeros are PyTorch's, since a phase depends on them.
    ///
    /// The bins of a real signal that are their own mirror images have no imaginary part. The sums are
    /// negated and then taken from 0, which makes any zero +0: an optimiser would drop an added 0.
    pub fn spectrum(
        &mut self,
        fft: &Fft,
        lens: &[Len],
        scale: Scale,
    ) -> Result<(), operator::Error> {
        let (writer, dtype) = (self.writer, self.dtype);
        let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|value| writer.real(dtype, value));
        let made = self.sum(fft, lens, product(writer, scale.before, Some(minus_one)), None)?;
        // Each pass moved its axis to the end.
        let own_mirrors = made.iter().map(|&(bins, len)| bins.own_mirrors(writer, len, dtype));
        let own_mirrors = own_mirrors.enumerate().reduce(|(_, earlier), (rank, next)| {
            (rank, writer.op("Mul", &[writer.over_axes("Unsqueeze", earlier, &[rank]), next]))
        });
        let kept = own_mirrors.filter(|_| fft.is_input_real);
        let kept = kept.map(|(_, own_mirrors)| writer.op("Sub", &[one, own_mirrors]));

        let restored = |plane, factor| {
            writer.op("Sub", &[zero, Planes::real(plane).scaled(writer, factor).re])
        };
        // PyTorch takes these as the conjugate of a forward transform, which makes the zeros -0.
        let is_conjugate = fft.is_input_real
            && fft.direction == Direction::Inverse
            && (fft.is_onesided || lens.len() == 1);
        let signed = product(writer, scale.after, is_conjugate.then_some(minus_one));
        let im = self.planes.im.map(|im| restored(im, product(writer, kept, signed)));
        let planes = Planes { re: restored(self.planes.re, scale.after), im };
        self.planes = if is_conjugate { planes.conjugate(writer) } else { planes };
        Ok(())
    }

    /// The unscaled sums of the entries times `factor`. Along each axis the result is cut to `most`, if
    /// that is given. Tells which entries each pass made, and its length.
    pub fn sum(
        &mut self,
        fft: &Fft,
        lens: &[Len],
        mut factor: Option<Wire>,
        most: Option<&[Len]>,
    ) -> Result<Vec<(Picks, Len)>, operator::Error> {
        let mut passes: Vec<_> = fft.axes.iter().zip(lens).enumerate().collect();
        if fft.kind() != Kind::ComplexToReal {
            passes.reverse();
        }
        let made = passes.into_iter().map(|(listed, (axis, &len))| {
            let is_half = fft.is_onesided && listed + 1 == lens.len();
            Ok((self.pass(fft, (axis, len), is_half, factor.take(), most)?, len))
        });
        made.collect()
    }

    fn pass(
        &mut self,
        fft: &Fft,
        (axis, len): (&FftAxis, Len),
        is_half: bool,
        factor: Option<Wire>,
        most: Option<&[Len]>,
    ) -> Result<Picks, operator::Error> {
        let (writer, rank) = (self.writer, self.rank());
        let (index, modes) = (shape::axis_index(axis.axis, rank)?, axis.modes);
        let others = self.order.iter().copied().filter(|&each| each != index);
        let order: Vec<_> = others.chain([index]).collect();
        let is_moved = order != self.order;
        self.arrange(&order);
        if is_moved && self.dtype == DType::F64 {
            // Older versions of ONNX Runtime would fuse the Transpose and the MatMul into an operator
            // that has no float64. They see through any lighter node between the two.
            let all = writer.range(self.dims[index]);
            self.planes = self.planes.map(|plane| writer.gather(plane, all, rank - 1));
        }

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
        // A few modes of a free length are all computed, and then cut to those that there are.
        let few = kept.filter(|kept| writer.known(to.low).is_none() && is_few(kept.low));
        let few = few.filter(|_| !fft.spectrum_is_input());

        let roots = Roots { writer, dtype: self.dtype, direction: fft.direction };
        let reads_half = is_half && fft.kind() == Kind::ComplexToReal;
        let dft = MatrixDft { roots, rank, factor, reads_half };
        self.planes = dft.apply(self.planes, from, len, few.unwrap_or(to));
        if few.is_some() {
            self.planes =
                self.planes.map(|plane| writer.slice(plane, rank - 1, Len::Known(0), to.low));
        }
        self.dims[index] = to.count(writer);
        if writer.known(len).is_none() {
            // Hosts lose sight of the fixed lengths when the rows are shared out.
            let dims: Vec<_> = self.order.iter().map(|&axis| self.dims[axis]).collect();
            self.planes = self.planes.map(|plane| writer.with_known_dims(plane, &dims));
        }
        Ok(to)
    }

    /// All but the node's `perm`. `lengths` are its free ones.
    pub fn filter(
        &mut self,
        filter: &Filter,
        weights: Planes,
        lengths: &[Len],
    ) -> Result<(), operator::Error> {
        let (forward, given) = (filter.forward(), self.dims.clone());
        // The dims have no axis of parts.
        let lens = Fft { is_input_real: true, ..forward.clone() }.signal_lens(
            self.writer,
            &given,
            lengths,
        )?;
        let scale = Scale::new(self.writer, self.dtype, filter.gain, &lens, -1.0);
        self.sum(&forward, &lens, scale.before, None)?;
        self.arrange(&[]);
        self.planes = self.planes.times(self.writer, "Mul", weights);
        let inverse = Fft::new(forward.axes, Direction::Inverse, false, filter.is_onesided);
        self.sum(&inverse, &lens, None, Some(&given))?;
        self.planes = self.planes.scaled(self.writer, scale.after);
        Ok(())
    }
}
