//! From a call to its passes, given only a device's limits.

use dftops_core::operator::{self, Call};
use dftops_core::{
    Axis, DType, Direction, Element, Kind, Layout, Problem, Request, Scale, StftProblem,
};

use super::pass::{Held, Lines, Load, Pass, RealBins, Store, Strided, THREADS, Work};
use super::shader::radices;
use super::tables::Table;
use crate::{Error, Limits};

const POINT: Element = Element::Complex(DType::F32);
/// The columns of a workgroup take about this many points, unless one alone has more.
const TILE_POINTS: usize = 2048;
/// A long line's columns are strided, so a workgroup takes this many neighbours, for 64-byte reads.
const NEIGHBOURS: usize = 8;

pub fn plan(call: &Call, limits: &Limits) -> Result<Vec<Pass>, Error> {
    let mut layouts = [&call.input, &call.output].into_iter().chain(&call.operand);
    if layouts.any(|layout| layout.element().dtype() == DType::F64) {
        return Err(Error::Float64);
    }
    let mut planner = Planner { limits, passes: Vec::new() };
    let (input, output) = (Load::new((&call.input).into(), Held::all(1)), &call.output);
    let operand = || call.operand.as_ref().expect("the work has an operand");
    match &call.work {
        _ if output.is_empty() => {}
        operator::Work::Fourier(Request::Transform(problem)) if problem.is_empty() => {
            planner.zeros(output)?;
        }
        operator::Work::Fourier(Request::Transform(problem)) => {
            planner.transform(problem, Scale::split(problem.scale()), input, Some(output))?;
        }
        operator::Work::Fourier(Request::Filter(problem)) => {
            let scale = Scale::split(problem.scale());
            let spectrum = planner.transform(&problem.forward, scale.only_before(), input, None)?;
            let weights = operand().broadcast_to(&problem.forward.output_shape)?;
            let product = Load { operand: Some((&weights).into()), ..spectrum };
            planner.transform(&problem.inverse(), scale.only_after(), product, Some(output))?;
        }
        operator::Work::Fourier(Request::Stft(problem)) => match problem.frames.kind {
            Kind::RealToComplex => planner.stft(problem, input, operand(), output)?,
            _ => planner.istft(problem, input, operand(), output)?,
        },
        &operator::Work::Product { conjugates: conjugates_operand } => {
            let operand = Some(operand().into());
            planner.pointwise(Load { operand, conjugates_operand, ..input }, output)?;
        }
    }
    Ok(planner.passes)
}

struct Planner<'a> {
    limits: &'a Limits,
    passes: Vec<Pass>,
}

impl Planner<'_> {
    fn zeros(&mut self, output: &Layout) -> Result<(), Error> {
        self.pointwise(Load::new(output.into(), Held::first(0, 1)), output)
    }

    fn pointwise(&mut self, load: Load, output: &Layout) -> Result<(), Error> {
        let lines = Lines { shape: output.shape().into(), axis: None };
        self.sweep(lines, load, Store::new(output.into(), Held::all(1)))
    }

    fn stft(
        &mut self,
        problem: &StftProblem,
        mut signal: Load,
        window: &Layout,
        output: &Layout,
    ) -> Result<(), Error> {
        let rank = output.shape().len();
        signal.array.strides_elems.insert(rank - 2, 0);
        let scale = Scale::split(problem.frames.scale());
        self.transform(&problem.frames, scale, framed(signal, problem, window), Some(output))
            .map(drop)
    }

    fn istft(
        &mut self,
        problem: &StftProblem,
        spectrum: Load,
        window: &Layout,
        output: &Layout,
    ) -> Result<(), Error> {
        let scale = Scale::split(problem.frames.scale());
        let mut frames = self.transform(&problem.frames, scale.only_before(), spectrum, None)?;
        let axis = output.shape().len() - 1;
        frames.array.strides_elems.remove(axis);
        self.passes.push(Pass {
            lines: Lines::along(output.shape(), axis, problem.samples()),
            work: Work::Overlap,
            load: framed(frames, problem, window),
            store: Store {
                scale: scale.after,
                ..Store::new(output.into(), Held::all(problem.samples()))
            },
        });
        Ok(())
    }

    /// Transforms axis by axis, into `output` or else scratch memory, and tells how to load that.
    /// `output` may be the leading corner of the result.
    fn transform(
        &mut self,
        problem: &Problem,
        scale: Scale,
        mut load: Load,
        output: Option<&Layout>,
    ) -> Result<Load, Error> {
        let output_shape = output.map_or(&problem.output_shape[..], Layout::shape);
        let is_complex_to_real = problem.kind == Kind::ComplexToReal;
        let conjugates = problem.direction == Direction::Inverse;
        let mut shape = problem.input_shape.clone();
        for axis in &problem.axes {
            shape[axis.index] = shape[axis.index].min(axis.signal_len);
        }
        // The onesided axis is next to the real side.
        let mut axes = problem.axes.clone();
        if problem.kind == Kind::RealToComplex {
            axes.reverse();
        }
        let has_real_bins = !load.array.element.is_complex() && !is_complex_to_real;
        load.scale = scale.before;
        for (position, axis) in axes.iter().enumerate() {
            let is_last = position + 1 == axes.len();
            load.held = held(axis, shape[axis.index], problem.spectrum_is_input());
            (load.mirrors, load.conjugates) = (is_last && is_complex_to_real, conjugates);

            shape[axis.index] = output_shape[axis.index];
            let kept = held(axis, shape[axis.index], !problem.spectrum_is_input());
            let element = if load.mirrors { Element::Real(DType::F32) } else { POINT };
            let store = match output {
                Some(output) if is_last => Store {
                    real_bins: real_bins(problem).filter(|_| has_real_bins),
                    ..Store::new(output.into(), kept)
                },
                _ => self.scratch(element, &shape, kept)?,
            };
            let (next, scale) = (store.reloaded(), if is_last { scale.after } else { 1.0 });
            let lines = Lines::along(&shape, axis.index, axis.signal_len);
            self.sweep(lines, load, Store { conjugates, scale, ..store })?;
            load = next;
        }
        Ok(load)
    }

    /// The forward transform of every line.
    fn sweep(&mut self, lines: Lines, mut load: Load, store: Store) -> Result<(), Error> {
        let len = lines.len();
        self.limits.check_buffer(len.saturating_mul(POINT.size_bytes()))?;
        let Some(radices) = radices(len) else {
            return self.bluestein(lines, load, store);
        };
        let capacity = self.limits.workgroup_bytes / POINT.size_bytes();
        let parts =
            if len <= capacity { vec![len] } else { split(&radices, capacity / NEIGHBOURS) };
        let mut done = 1;
        for radix in parts {
            let store = match done * radix == len {
                true => store.clone(),
                false => self.scratch(POINT, &lines.shape, Held::all(len))?,
            };
            let columns_per_group =
                1 << (TILE_POINTS.min(capacity) / radix).clamp(1, THREADS).ilog2();
            let work = Work::Butterflies { radix, done, columns_per_group };
            let load = std::mem::replace(&mut load, store.reloaded());
            self.passes.push(Pass { lines: lines.clone(), work, load, store });
            done *= radix;
        }
        Ok(())
    }

    /// With the chirp `c[j] = exp(-pi i j^2 / n)`, the transform of `x` is `c` times the convolution
    /// of `c x` with `conj(c)`. Its inverse transform is a forward one between two conjugations.
    fn bluestein(&mut self, lines: Lines, load: Load, store: Store) -> Result<(), Error> {
        let (len, axis) = (lines.len(), lines.axis.expect("a single point has radices"));
        let padded = Lines::along(&lines.shape, axis, Table::convolution_len(len));
        let scratch = self.scratch(POINT, &padded.shape, Held::all(padded.len()))?;
        let product = scratch.reloaded();
        self.sweep(
            padded.clone(),
            Load { factors: Some(Table::Chirp(len)), ..load },
            Store { factors: Some(Table::ChirpSpectrum(len)), conjugates: true, ..scratch },
        )?;
        let (factors, conjugates) = (Some(Table::ConjugateChirp(len)), !store.conjugates);
        self.sweep(padded, product, Store { factors, conjugates, ..store })
    }

    fn scratch(&self, element: Element, shape: &[usize], held: Held) -> Result<Store, Error> {
        let layout = Layout::dense(element, shape)?;
        let size_bytes = layout.span_bytes().len();
        self.limits.check_buffer(size_bytes)?;
        Ok(Store { scratch_bytes: Some(size_bytes), ..Store::new((&layout).into(), held) })
    }
}

/// What an array with `count` elements along `axis` holds of each line.
fn held(axis: &Axis, count: usize, is_spectrum: bool) -> Held {
    match axis.modes {
        Some(ends) if is_spectrum => Held { len: axis.signal_len, ends },
        _ => Held::first(count, axis.signal_len),
    }
}

/// Those that the output would have if the input were real, unless it holds none.
fn real_bins(problem: &Problem) -> Option<RealBins> {
    let indices = problem.axes.iter().map(|axis| {
        let kept = held(axis, problem.output_shape[axis.index], !problem.spectrum_is_input());
        let mut indices = kept.ends.own_images(axis.signal_len).map(|(_, index)| index);
        let first = indices.next()?;
        Some((axis.index, [first, indices.next().unwrap_or(first)]))
    });
    Some(RealBins { zero: problem.real_bin_zero(), indices: indices.collect::<Option<_>>()? })
}

fn framed(load: Load, problem: &StftProblem, window: &Layout) -> Load {
    let mut strides_elems = vec![0; load.array.strides_elems.len() - 1];
    strides_elems.extend(window.strides_elems());
    let operand = Some(Strided { element: window.element(), strides_elems });
    Load { framing: Some(problem.clone()), operand, ..load }
}

/// Deals `radices` out to few and even parts, none above `limit` unless a radix is.
fn split(radices: &[usize], limit: usize) -> Vec<usize> {
    let dealt = |count| {
        let mut parts = vec![1; count];
        for radix in radices {
            parts.sort_unstable();
            parts[0] *= radix;
        }
        parts
    };
    let fits = |parts: &Vec<usize>| parts.iter().all(|&part| part <= limit);
    (2..radices.len()).map(dealt).find(fits).unwrap_or_else(|| radices.to_vec())
}
