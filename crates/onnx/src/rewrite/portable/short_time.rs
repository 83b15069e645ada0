//! `Stft` and `Istft`: frames, a window, and a transform of each frame.

use dftops_core::dim::{Algebra, Op};
use dftops_core::operator::{self, Fft, FftAxis, Length, ShortTime};
use dftops_core::{Padding, Stft};

use super::fft::Signal;
use super::overlap::OverlapAdd;
use super::planes::Planes;
use super::scale::Scale;
use crate::rewrite::simplify;
use crate::rewrite::writer::{Len, Wire};

impl Signal<'_> {
    /// All but the node's `perm`. `samples` is the length of an inverse's result.
    pub fn short_time(
        &mut self,
        node: &ShortTime,
        (window, window_len): (Wire, Len),
        samples: Option<Len>,
    ) -> Result<(), operator::Error> {
        let (writer, frame_len) = (self.writer, Len::Known(node.frame_len));
        let spare = writer.apply(Op::Sub, frame_len, window_len);
        let before = writer.apply_constant(Op::FloorDiv, spare, 2);
        let window =
            writer.pad(window, (0, 1), [before, writer.apply(Op::Sub, spare, before)], "constant");
        let axis = FftAxis::new(-1, Length::Fixed(node.frame_len));
        let fft = Fft {
            scaling: node.scaling,
            gain: node.gain,
            ..Fft::new(vec![axis], node.direction, samples.is_none(), true)
        };
        let scale = self.scale(&fft, &[frame_len]);
        let Some(samples) = samples else {
            self.cut_frames(node, Planes::real(window).scaled(writer, scale.before).re);
            return self.spectrum(&fft, &[frame_len], Scale { before: None, ..scale });
        };
        self.sum(&fft, &[frame_len], scale.before, None)?;
        self.arrange(&[]);
        self.add_frames(node, window, samples);
        self.planes = self.planes.scaled(writer, scale.after);
        Ok(())
    }

    fn cut_frames(&mut self, node: &ShortTime, window: Wire) {
        let (writer, last) = (self.writer, self.rank() - 1);
        let mode = if node.padding == Padding::Reflect { "reflect" } else { "constant" };
        let padded =
            writer.pad(self.planes.re, (last, last + 1), [Len::Known(node.pad_len); 2], mode);
        let samples = writer.apply_constant(Op::Add, self.dims[last], 2 * node.pad_len);
        let [frame_len, hop_len] = [node.frame_len, node.hop_len].map(Len::Known);
        let frames = simplify::frames(writer, padded, (last, samples), frame_len, hop_len);
        self.planes = Planes::real(writer.op("Mul", &[frames, window]));
        self.dims.splice(last.., [writer.dim(frames, last), frame_len]);
        self.order.push(last + 1);
    }

    fn add_frames(&mut self, node: &ShortTime, window: Wire, samples: Len) {
        let (writer, leading) = (self.writer, self.rank() - 2);
        let sum = OverlapAdd {
            count: self.dims[leading],
            frame_len: node.frame_len,
            hop_len: node.hop_len,
        };
        let signal = if node.divides_by_envelope {
            self.divided_sum(&sum, window)
        } else {
            sum.of(writer, writer.op("Mul", &[self.planes.re, window]), leading)
        };
        let (total, pad_len) = (sum.total(writer), Len::Known(node.pad_len));
        let rest = writer.slice(signal, leading, pad_len, total);
        let signal = writer.resize(
            rest,
            (leading, leading + 1),
            writer.apply(Op::Sub, total, pad_len),
            samples,
        );
        self.planes = Planes::real(signal);
        self.dims.splice(leading.., [samples]);
        self.order.pop();
    }

    /// The window is first given a peak of 1, so that its squares neither overflow nor vanish.
    fn divided_sum(&self, sum: &OverlapAdd, window: Wire) -> Wire {
        let (writer, dtype) = (self.writer, self.dtype);
        let [zero, one] = [0.0, 1.0].map(|value| writer.real(dtype, value));
        let peak = writer.op("ReduceMax", &[writer.op("Abs", &[window])]);
        let peak = writer.op("Where", &[writer.op("Greater", &[peak, zero]), peak, one]);
        let window = writer.op("Div", &[window, peak]);
        let shape = writer.vector(&[sum.count, Len::Known(sum.frame_len)]);
        let squares = writer.op("Expand", &[writer.op("Mul", &[window, window]), shape]);
        let envelope = sum.of(writer, squares, 0);
        let signal = sum.of(writer, writer.op("Mul", &[self.planes.re, window]), self.rank() - 2);
        let quotient = writer.op("Div", &[writer.op("Div", &[signal, envelope]), peak]);
        // The next number above the floor. `Greater` would turn the NaN of a bad window into 0.
        let above = Stft::relative_envelope_floor(dtype)
            * (1.0 + Stft::relative_envelope_floor(dtype).sqrt());
        let is_bare = writer.op("Less", &[envelope, writer.real(dtype, above)]);
        writer.op("Where", &[is_bare, zero, quotient])
    }
}
