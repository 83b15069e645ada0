//! Writes a forward transform in disguise, and from its result the values that the model had.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use dftops_core::Modes;
use dftops_core::operator::Node;

use super::{Window, gains, input, short_time, signal_axes, times};
use crate::facts::{Facts, Sym, axis_in};
use crate::proto::NodeProto;
use crate::recognise::basis::{Disguise, Slide, Spectrum};
use crate::rewrite::writer::{Len, Wire, Writer};

/// How many nodes that change nothing, or only transpose, are looked through.
const MAX_STEPS: usize = 4;

/// Writes the output of the node at a position.
type Job<'a> = (usize, Box<dyn Fn() -> Wire + 'a>);

/// The nodes that read each value, with their positions.
pub struct Readers<'a> {
    nodes: HashMap<&'a str, Vec<(usize, &'a NodeProto)>>,
    counts: HashMap<&'a str, usize>,
}

impl<'a> Readers<'a> {
    pub fn new(facts: &Facts<'a>) -> Self {
        let mut nodes: HashMap<_, Vec<_>> = HashMap::new();
        for (position, node) in facts.graph.node.iter().enumerate() {
            if let Some(name) = node.input_at(0).filter(|_| !node.output.is_empty()) {
                nodes.entry(name).or_default().push((position, node));
            }
        }
        Self { nodes, counts: facts.graph.read_counts() }
    }

    /// Those of which it is the first input.
    fn of(&self, name: &str) -> &[(usize, &'a NodeProto)] {
        self.nodes.get(name).map_or(&[], Vec::as_slice)
    }

    fn only(&self, name: &str) -> Option<&'a NodeProto> {
        self.of(name).first().filter(|_| self.counts.get(name) == Some(&1)).map(|reader| reader.1)
    }
}

pub struct Forward<'a> {
    writer: &'a Writer<'a>,
    disguise: Disguise<'a>,
    /// Our node's result, with the model's bins.
    spectrum: OnceCell<Wire>,
}

impl<'a> Forward<'a> {
    /// Each value that is easily made from our node's result gets a job. Those that then go unread are swept away.
    pub fn jobs(
        writer: &'a Writer<'a>,
        mut disguise: Disguise<'a>,
        readers: &Readers<'a>,
    ) -> Vec<Job<'a>> {
        for _ in 0..MAX_STEPS {
            take_in_transpose(writer.facts, &mut disguise, readers);
        }
        let (spectrum, axis) = (disguise.spectrum, disguise.bins_axis());
        let this = Rc::new(Self { writer, disguise, spectrum: OnceCell::new() });
        match spectrum {
            Spectrum::Apart(names) => {
                (0..2).flat_map(|part| this.part_jobs(names[part], part, readers)).collect()
            }
            Spectrum::Stacked(name) => this.joined_jobs(name, axis, readers),
            Spectrum::Interleaved(name) => this.joined_jobs(name, axis + 1, readers),
            Spectrum::Planes(name) => {
                this.job(name, |this| this.with_parts_at(0, true)).into_iter().collect()
            }
        }
    }

    /// `None` if a node makes more than this value.
    fn job(self: &Rc<Self>, name: &str, write: impl Fn(&Self) -> Wire + 'a) -> Option<Job<'a>> {
        let (position, node) = self.writer.facts.producer(name)?;
        let this = Rc::clone(self);
        (node.output.len() == 1).then(|| (position, Box::new(move || write(&this)) as _))
    }

    /// For a value that holds both parts along its axis of bins, as if merged with an axis at `parts_axis`.
    fn joined_jobs(
        self: &Rc<Self>,
        name: &'a str,
        parts_axis: usize,
        readers: &Readers<'a>,
    ) -> Vec<Job<'a>> {
        let (facts, axis, bins) =
            (self.writer.facts, self.disguise.bins_axis(), self.disguise.basis.bins as i64);
        let mut jobs = Vec::from_iter(self.job(name, move |this| this.joined(name, parts_axis)));
        let Some(dims) = facts.dims(name).filter(|dims| axis < dims.len()) else { return jobs };
        let with_bins = |lens: &[i64]| {
            let lens = lens.iter().map(|&len| Sym::from(len));
            dims[..axis]
                .iter()
                .cloned()
                .chain(lens)
                .chain(dims[axis + 1..].iter().cloned())
                .collect::<Vec<_>>()
        };
        let is_stacked = parts_axis == axis;
        let (half, split) =
            (with_bins(&[bins]), with_bins(&if is_stacked { [2, bins] } else { [bins, 2] }));
        for &(_, node) in readers.of(name) {
            let gives =
                |dims: &[Sym]| node.output.iter().all(|output| facts.dims(output) == Some(dims));
            match node.standard_op() {
                Some("Reshape") if gives(&split) => {
                    // The node that they would share must be written under this one's name.
                    jobs.retain(|_| readers.only(name).is_none());
                    let write =
                        move |this: &Self, has_sign| this.with_parts_at(parts_axis, has_sign);
                    jobs.extend(self.signed_jobs(&node.output[0], readers, write));
                }
                Some("Split") if is_stacked && node.output.len() == 2 && gives(&half) => {
                    let along = axis_in(node.int("axis").unwrap_or(0), dims.len());
                    for part in (0..2).filter(|_| along == Some(axis)) {
                        jobs.extend(self.part_jobs(&node.output[part], part, readers));
                    }
                }
                Some("Slice") if gives(&half) => {
                    let (step, second) = if is_stacked { (1, bins) } else { (2, 1) };
                    let part = [0, second]
                        .into_iter()
                        .position(|start| slices(facts, node, Some((axis, start, step))));
                    jobs.extend(
                        part.into_iter()
                            .flat_map(|part| self.part_jobs(&node.output[0], part, readers)),
                    );
                }
                _ => {}
            }
        }
        jobs
    }

    fn part_jobs(
        self: &Rc<Self>,
        name: &'a str,
        part: usize,
        readers: &Readers<'a>,
    ) -> Vec<Job<'a>> {
        self.signed_jobs(name, readers, move |this, has_sign| this.part(part, has_sign))
    }

    /// For a value and its squares. `write` is told whether the sign of the sines matters.
    fn signed_jobs(
        self: &Rc<Self>,
        name: &'a str,
        readers: &Readers<'a>,
        write: impl Fn(&Self, bool) -> Wire + Copy + 'a,
    ) -> Vec<Job<'a>> {
        let facts = self.writer.facts;
        let mut jobs = Vec::from_iter(self.job(name, move |this| write(this, true)));
        let mut copies = vec![name];
        for _ in 0..MAX_STEPS {
            for &(_, node) in
                std::mem::take(&mut copies).into_iter().flat_map(|copy| readers.of(copy))
            {
                let (input, output) = (&node.input[0], &node.output[0]);
                let is_copy = match node.standard_op() {
                    Some("Identity") => true,
                    Some("Cast") => facts.element_type(output) == Some(self.disguise.dtype.into()),
                    Some("Slice") => {
                        facts.dims(input) == facts.dims(output) && slices(facts, node, None)
                    }
                    _ => false,
                };
                if is_copy {
                    copies.push(output);
                } else if squares(facts, node) {
                    jobs.extend(self.job(output, move |this| {
                        let (mut square, base) =
                            (node.clone(), this.writer.name(write(this, false)));
                        square
                            .input
                            .iter_mut()
                            .filter(|each| *each == input)
                            .for_each(|each| each.clone_from(&base));
                        this.writer.add(square)
                    }));
                }
            }
        }
        jobs
    }

    fn gains(&self, part: usize, has_sign: bool) -> Vec<f64> {
        let all = gains(&self.disguise.basis, part, self.disguise.basis.real_bin_gain);
        if has_sign { all } else { all.into_iter().map(f64::abs).collect() }
    }

    fn part(&self, part: usize, has_sign: bool) -> Wire {
        let Self { writer, disguise, .. } = self;
        let rank = disguise.order.len();
        let factors = self.gains(part, has_sign);
        let taken = writer.gather(self.spectrum(), writer.int(part as i64), rank);
        times(writer, taken, disguise.dtype, &factors, rank - 1 - disguise.bins_axis())
    }

    /// With the axis of 2 at a place that is before the bins, or right after them.
    fn with_parts_at(&self, parts_axis: usize, has_sign: bool) -> Wire {
        let Self { writer, disguise, .. } = self;
        let (basis, rank, axis) = (&disguise.basis, disguise.order.len(), disguise.bins_axis());
        let mut perm: Vec<_> = (0..rank).collect();
        perm.insert(parts_axis, rank);
        let moved = writer.transpose(self.spectrum(), &perm);
        let [real, imaginary] = [0, 1].map(|part| self.gains(part, has_sign));
        let mut shape = vec![1; rank];
        shape[axis] = basis.bins;
        shape.insert(parts_axis, 2);
        let factors: Vec<_> = match parts_axis <= axis {
            true => [real, imaginary].concat(),
            false => real.into_iter().zip(imaginary).flat_map(<[f64; 2]>::from).collect(),
        };
        match factors.iter().all(|&factor| factor == 1.0) {
            true => moved,
            false => writer.op("Mul", &[moved, writer.reals(disguise.dtype, &shape, factors)]),
        }
    }

    fn joined(&self, name: &str, parts_axis: usize) -> Wire {
        let Self { writer, disguise, .. } = self;
        let (split, axis) = (self.with_parts_at(parts_axis, true), disguise.bins_axis());
        let len = |axis: usize| {
            let known = writer.facts.dims(name).and_then(|dims| dims.get(axis)?.size());
            known.map_or_else(|| writer.dim(split, axis + 1), Len::Known)
        };
        let lens = [Len::Known(2 * disguise.basis.bins)]
            .into_iter()
            .chain((axis + 1..disguise.order.len()).map(len));
        writer.reshape(split, axis, &lens.collect::<Vec<_>>())
    }

    fn spectrum(&self) -> Wire {
        *self.spectrum.get_or_init(|| {
            self.disguise.slide.map_or_else(|| self.fft(), |slide| self.stft(slide))
        })
    }

    fn stft(&self, slide: Slide) -> Wire {
        let Self { writer, disguise, .. } = self;
        let (basis, window) = (&disguise.basis, Window::new(disguise, 1.0));
        let widths = [slide.pads[0] + basis.offset, slide.pads[1] + basis.tail_len()];
        let node = short_time(disguise, slide, window.scaling, widths.map(|width| width as i64));
        let perm: Vec<_> =
            signal_axes(disguise, slide).iter().map(|axis| axis.saturating_sub(1)).collect();
        let signal = writer
            .transpose(writer.over_axes("Squeeze", writer.value(disguise.signal), &[1]), &perm);
        let rest = widths.map(|width| Len::Known(width - node.pad_len));
        let signal = writer.pad(signal, (perm.len() - 1, perm.len()), rest, "constant");
        let all = writer.add(
            writer.supplied(&Node::ShortTime(node), &[signal, window.framed(writer, disguise)]),
        );
        match basis.bins == basis.frame_len / 2 + 1 {
            true => all,
            false => writer.slice(all, disguise.bins_axis(), Len::Known(0), Len::Known(basis.bins)),
        }
    }

    fn fft(&self) -> Wire {
        let Self { writer, disguise, .. } = self;
        let Disguise { basis, axis, order, dtype, .. } = disguise;
        let (mut fft, taps) = Window::new(disguise, 1.0).fft(disguise, *axis);
        let all_bins = if basis.is_onesided() { basis.frame_len / 2 + 1 } else { basis.frame_len };
        fft.axes[0].modes = (basis.bins < all_bins).then_some(Modes { low: basis.bins, high: 0 });
        fft.perm = if order.is_sorted() { Vec::new() } else { order.clone() };
        let frames = input(writer, disguise, disguise.signal, basis.window.len());
        let frames = times(writer, frames, *dtype, &taps, order.len() - 1 - axis);
        let frames =
            writer.pad(frames, (*axis, order.len()), [basis.offset, 0].map(Len::Known), "constant");
        writer.add(writer.supplied(&Node::Fft(fft), &[frames]))
    }
}

/// If only a `Transpose` reads the spectrum, its result is the spectrum.
fn take_in_transpose<'a>(
    facts: &Facts,
    disguise: &mut Disguise<'a>,
    readers: &Readers<'a>,
) -> Option<()> {
    let (Spectrum::Stacked(name) | Spectrum::Interleaved(name)) = &mut disguise.spectrum else {
        return None;
    };
    let node = readers.only(name).filter(|node| node.standard_op() == Some("Transpose"))?;
    let sources = facts.rearrangement(node).filter(|all| all.len() == disguise.order.len())?;
    disguise.order = sources.into_iter().flatten().map(|source| disguise.order[source]).collect();
    *name = &node.output[0];
    Some(())
}

/// Whether a `Slice` starts at 0 with a step of 1 along each axis, but for one axis, start and step.
fn slices(facts: &Facts, node: &NodeProto, along: Option<(usize, i64, i64)>) -> bool {
    facts.spans(node).is_some_and(|spans| {
        spans.iter().all(|span| {
            let (_, start, step) = along.filter(|along| along.0 == span.axis).unwrap_or((0, 0, 1));
            span.start.is(start) && span.step == step
        })
    })
}

/// Whether it reads only the squares of its first input.
fn squares(facts: &Facts, node: &NodeProto) -> bool {
    let is_two = |name| {
        facts.real(name).is_some_and(|it| it.known() == Some(2.0))
            || facts.int(name).is_some_and(|it| it.is(2))
    };
    match (node.standard_op(), &node.input[..]) {
        (Some("Mul"), [left, right]) => left == right,
        (Some("ReduceL2" | "ReduceSumSquare"), _) => true,
        (Some("Pow"), [_, exponent]) => is_two(exponent),
        _ => false,
    }
}
