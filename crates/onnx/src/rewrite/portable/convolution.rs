//! A circular convolution whose length may be known only at run time, by transforms over three factors.
//!
//! The length is `a r^2`, with `r` near its cube root, so the time goes as the length to the power 4/3.
//! A spectrum stays in the order in which the stages leave it, and the inverse undoes them in turn.
//! Both parts of the numbers lie in one tensor, which takes half the nodes that two planes would.

use dftops_core::Direction;
use dftops_core::dim::{Algebra, Op};

use super::planes::Planes;
use super::roots::Roots;
use crate::proto::Type;
use crate::rewrite::writer::{Len, Wire};

/// `r` is a multiple of this, which suits hosts' matrix products,
const RADIX_STEP: usize = 8;
/// and at most this multiple. TensorRT computes shapes from vectors of up to 64 numbers.
const MAX_STEPS: usize = 64;

pub struct Convolution<'a> {
    roots: Roots<'a>,
    pub len: Len,
    a: Len,
    r: Len,
}

impl<'a> Convolution<'a> {
    /// One of at least `least` entries.
    pub fn new(roots: Roots<'a>, least: Len) -> Self {
        let writer = roots.writer;
        let cubes = (1..MAX_STEPS).map(|steps| (steps * RADIX_STEP).pow(3));
        let passed = match least {
            Len::Known(least) => Len::Known(cubes.filter(|&cube| least > cube).count()),
            Len::Free(least) => {
                let cubes = writer.ints(&cubes.map(|cube| cube as i64).collect::<Vec<_>>());
                let is_passed = writer.cast(writer.op("Greater", &[least, cubes]), Type::I64);
                Len::Free(writer.over_axes("ReduceSum", is_passed, &[0]))
            }
        };
        let r =
            writer.apply_constant(Op::Mul, writer.apply_constant(Op::Add, passed, 1), RADIX_STEP);
        let square = writer.apply(Op::Mul, r, r);
        let full = writer.apply(Op::FloorDiv, writer.apply_constant(Op::Sub, least, 1), square);
        let a = writer.apply_constant(Op::Add, full, 1);
        let roots = Roots { direction: Direction::Forward, ..roots };
        Self { roots, len: writer.apply(Op::Mul, a, square), a, r }
    }

    /// The first `count` entries of the convolution, times its length. The last axis of `signal` has
    /// `given` entries, and follows `kept` others. `kernel` is a vector of the whole length.
    pub fn apply(
        &self,
        (signal, given): (Planes, Len),
        kept: usize,
        kernel: Planes,
        count: Len,
    ) -> Planes {
        let writer = self.roots.writer;
        // A free length may be given no rows, and older versions of ONNX Runtime cannot multiply an
        // empty batch by a matrix from the left. So an empty axis gets one entry for the while.
        let read = |axis| writer.known(self.len).is_none().then(|| writer.dim(signal.re, axis));
        let rows: Vec<_> = (0..kept).map(read).collect();
        let missing = |len| writer.apply(Op::Sub, writer.apply_constant(Op::Max, len, 1), len);
        let spare = rows.iter().map(|len| len.map_or(Len::Known(0), missing));
        let spare: Vec<_> = spare.chain([writer.apply(Op::Sub, self.len, given)]).collect();
        let pads = writer.vector(&[vec![Len::Known(0); kept + 1], spare].concat());
        let padded = signal.map(|plane| writer.op("Pad", &[plane, pads]));
        let (spectrum, gains) = (self.forward(padded, kept), self.forward(kernel, 0));

        let part = |at: i64| writer.gather(gains, writer.ints(&[at, at]), 1);
        let signs = writer.reals(self.roots.dtype, &[2, 1], [-1.0, 1.0]);
        let gains = Planes { re: part(0), im: Some(writer.op("Mul", &[part(1), signs])) };
        let product = self.times(spectrum, (kept + 1, writer.ints(&[1, 0])), gains, "Add");

        let result = self.inverse(product, kept);
        let [re, im] = [Len::Known(0), self.len].map(|start| {
            let rows = rows
                .iter()
                .enumerate()
                .filter_map(|(axis, len)| Some((axis, [Len::Known(0), (*len)?])));
            let entries = (kept, [start, writer.apply(Op::Add, start, count)]);
            writer.slices(result, &rows.chain([entries]).collect::<Vec<_>>())
        });
        Planes { re, im: Some(im) }
    }

    /// Gives `[..., a r, part, r]`.
    fn forward(&self, signal: Planes, kept: usize) -> Wire {
        let (writer, [first, second, third, last]) = (self.roots.writer, self.layouts());
        let parts: Vec<_> = [signal.re].into_iter().chain(signal.im).collect();
        let mut data = writer.concat(&parts, kept as i64);
        for (stage, layout) in [&first, &second].into_iter().enumerate() {
            let matrix = self.matrix(self.radix(stage), [0, 1, 2, 3]);
            data = writer.op("MatMul", &[matrix, writer.reshape(data, kept, layout)]);
            data = self.twiddled(data, kept, stage, "Add");
        }
        let matrix = self.matrix(self.r, [2, 3, 1, 0]);
        data = writer.op("MatMul", &[writer.reshape(data, kept, &third), matrix]);
        writer.reshape(data, kept, &last)
    }

    /// Gives the real parts and then the imaginary ones, along one axis. The transpose of a stage's
    /// matrix is that of its inverse.
    fn inverse(&self, spectrum: Wire, kept: usize) -> Wire {
        let (writer, [first, second, third, _]) = (self.roots.writer, self.layouts());
        let matrix = self.matrix(self.r, [1, 0, 2, 3]);
        let mut data = writer.op("MatMul", &[writer.reshape(spectrum, kept, &third), matrix]);
        for (stage, layout) in [&first, &second].into_iter().enumerate().rev() {
            data = self.twiddled(writer.reshape(data, kept, layout), kept, stage, "Sub");
            data = writer.op("MatMul", &[self.matrix(self.radix(stage), [2, 3, 0, 1]), data]);
        }
        writer.reshape(data, kept, &[self.twice(self.len)])
    }

    /// Of the data at each stage, and of the spectrum.
    fn layouts(&self) -> [Vec<Len>; 4] {
        let (writer, a, r) = (self.roots.writer, self.a, self.r);
        let rows = writer.apply(Op::Mul, a, r);
        [
            vec![self.twice(a), writer.apply(Op::Mul, r, r)],
            vec![a, self.twice(r), r],
            vec![rows, self.twice(r)],
            vec![rows, Len::Known(2), r],
        ]
    }

    fn radix(&self, stage: usize) -> Len {
        if stage == 0 { self.a } else { self.r }
    }

    fn twice(&self, len: Len) -> Len {
        self.roots.writer.apply_constant(Op::Mul, len, 2)
    }

    /// The transform of `len` entries as a real matrix. Its axes `[bin, part, part, sample]` are
    /// transposed by `perm`, and then merged in pairs.
    fn matrix(&self, len: Len, perm: [usize; 4]) -> Wire {
        let writer = self.roots.writer;
        let (places, quarter) = (writer.range(len), writer.scalar(len));
        let bins = writer.op("Mul", &[places, writer.int(4)]);
        let powers = writer.op("Mul", &[writer.over_axes("Unsqueeze", bins, &[1, 2, 3]), places]);
        // Each block is [[cos, -sin], [sin, cos]]: cosines that are a quarter of a turn apart.
        let shifts = writer.reshape(writer.ints(&[0, 3, 1, 0]), 0, &[2, 2, 1].map(Len::Known));
        let powers = writer.op("Add", &[powers, writer.op("Mul", &[shifts, quarter])]);
        let blocks = self.roots.to_powers(powers, writer.apply_constant(Op::Mul, len, 4)).re;
        writer.reshape(writer.transpose(blocks, &perm), 0, &[self.twice(len); 2])
    }

    /// The last axis but one of `data` holds both parts of each bin of that stage.
    fn twiddled(&self, data: Wire, kept: usize, stage: usize, sum: &str) -> Wire {
        let (writer, roots, radix) = (self.roots.writer, self.roots, self.radix(stage));
        let width = if stage == 0 { writer.apply(Op::Mul, self.r, self.r) } else { self.r };
        let (rows, two) = (writer.range(self.twice(radix)), writer.int(2));
        let parts = writer.op("Mod", &[rows, two]);
        let signs = writer.op("Sub", &[writer.op("Mul", &[parts, two]), writer.int(1)]);
        let bins = writer.op("Mul", &[writer.op("Div", &[rows, two]), signs]);
        let steps = roots.angles(bins, writer.apply(Op::Mul, radix, width));
        let steps = writer.over_axes("Unsqueeze", steps, &[1]);
        let factors = roots.at(writer.op("Mul", &[steps, roots.real(writer.range(width))]));
        self.times(data, (kept + stage, writer.op("Sub", &[rows, signs])), factors, sum)
    }

    /// A complex product. `others` gives the place of each entry's other part along `axis`, and the
    /// factors' `im` is negated for the real parts. A `sum` of `Sub` takes the factors' conjugates.
    fn times(&self, data: Wire, (axis, others): (usize, Wire), factors: Planes, sum: &str) -> Wire {
        let writer = self.roots.writer;
        let straight = writer.op("Mul", &[data, factors.re]);
        factors.im.map_or(straight, |im| {
            writer.op(sum, &[straight, writer.op("Mul", &[writer.gather(data, others, axis), im])])
        })
    }
}
