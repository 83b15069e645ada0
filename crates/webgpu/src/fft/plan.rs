//! From a call's stages to its passes, given only a device's limits.

use dftops_core::stage::{Fourier, OverlapAdd, Pointwise, Region, Stage, Tensor, temporary_bytes};
use dftops_core::view::{Framing, View};
use dftops_core::{Call, DType, Direction, Element, Kind, Layout};

use super::pass::{Array, KeptPoints, Lines, Load, Pass, PassKind, RealBins, Store, THREADS};
use super::shader::radices;
use super::tables::Table;
use crate::{Error, Limits};

const POINT: Element = Element::Complex(DType::F32);
/// The columns of a workgroup take about this many points, unless one alone has more.
const TILE_POINTS: usize = 2048;
/// A long line's columns are strided, so a workgroup takes this many neighbours, for 64-byte reads.
const NEIGHBOURS: usize = 8;

pub struct Plan {
    pub passes: Vec<Pass>,
    /// By number: the call's own temporaries, and then those between the passes of one stage.
    pub temporary_bytes: Vec<usize>,
}

pub fn plan(call: &Call, limits: &Limits) -> Result<Plan, Error> {
    if call.precision() != DType::F32 {
        return Err(Error::Float64);
    }
    let stages = call.stages();
    let temporary_bytes = temporary_bytes(stages.iter().flat_map(Stage::regions).flatten());
    temporary_bytes.iter().try_for_each(|&bytes| limits.check_buffer(bytes))?;
    let mut planner = Planner { limits, plan: Plan { passes: Vec::new(), temporary_bytes } };
    Stage::runs(&stages).try_for_each(|run| planner.fused(run))?;
    Ok(planner.plan)
}

struct Planner<'a> {
    limits: &'a Limits,
    plan: Plan,
}

impl Planner<'_> {
    fn fused(&mut self, run: &[Stage]) -> Result<(), Error> {
        match run {
            [Stage::Zeros(target)] => {
                // A pass must bind something to read, though this one reads none of it.
                let nothing = Region::new(Tensor::Input, target.view.clone());
                self.pointwise(Load::new((&nothing).into(), KeptPoints::first(0, 1)), target)
            }
            [Stage::Pointwise(stage)] => self.pointwise(product(stage), &stage.target),
            [Stage::Fourier(stage)] => self.transform(stage, source_of(stage)),
            [Stage::Fourier(frames), Stage::OverlapAdd(overlap)] => {
                self.transform(frames, source_of(frames)).map(|()| self.overlap_add(overlap))
            }
            [Stage::Fourier(forward), Stage::Pointwise(stage), Stage::Fourier(inverse)] => {
                self.transform(forward, source_of(forward))?;
                self.transform(inverse, product(stage))
            }
            _ => unreachable!("`Stage::runs` makes no other run"),
        }
    }

    fn pointwise(&mut self, load: Load, target: &Region) -> Result<(), Error> {
        let lines = Lines { shape: target.view.shape(), axis: None };
        self.sweep(lines, load, Store::new(target.into(), KeptPoints::all(1)))
    }

    fn overlap_add(&mut self, stage: &OverlapAdd) {
        let (shape, samples) = (stage.target.view.shape(), stage.framing.samples);
        let axis = shape.len() - 1;
        let mut frames =
            Load::new((&stage.source).into(), KeptPoints::all(stage.framing.frame_len));
        frames.array.strides_elems.remove(axis);
        let store = Store::new((&stage.target).into(), KeptPoints::all(samples));
        self.plan.passes.push(Pass {
            lines: Lines::along(&shape, axis, samples),
            kind: PassKind::Overlap { divides_by_envelope: stage.divides_by_envelope },
            load: framed(frames, &stage.framing, &stage.window),
            store: Store { scale: stage.factor, ..store },
        });
    }

    /// Transforms axis by axis. `load` gives the elements of the stage's source.
    fn transform(&mut self, stage: &Fourier, mut load: Load) -> Result<(), Error> {
        let (source, target) = (&stage.source.view, &stage.target.view);
        let conjugates = stage.direction == Direction::Inverse;
        let mut shape: Vec<_> = source.axes.iter().map(|axis| axis.held()).collect();
        // The onesided axis is next to the real side.
        let mut axes = stage.axes.clone();
        if stage.kind == Kind::RealToComplex {
            axes.reverse();
        }
        load.scale = stage.scale.before;
        for (position, &axis) in axes.iter().enumerate() {
            let (is_last, len) = (position + 1 == axes.len(), stage.signal_len(axis));
            load.held = KeptPoints::of(source.axes[axis], len);
            load.mirrors = is_last && stage.kind == Kind::ComplexToReal;
            load.conjugates = conjugates;

            shape[axis] = target.axes[axis].held();
            let kept = KeptPoints::of(target.axes[axis], len);
            let store = match is_last {
                true => Store {
                    scale: stage.scale.after,
                    real_bins: real_bins(stage),
                    ..Store::new((&stage.target).into(), kept)
                },
                false => self.scratch(&shape, kept)?,
            };
            let next = store.reloaded();
            self.sweep(Lines::along(&shape, axis, len), load, Store { conjugates, ..store })?;
            load = next;
        }
        Ok(())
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
                false => self.scratch(&lines.shape, KeptPoints::all(len))?,
            };
            let columns_per_group =
                1 << (TILE_POINTS.min(capacity) / radix).clamp(1, THREADS).ilog2();
            let kind = PassKind::Butterflies { radix, done, columns_per_group };
            let load = std::mem::replace(&mut load, store.reloaded());
            self.plan.passes.push(Pass { lines: lines.clone(), kind, load, store });
            done *= radix;
        }
        Ok(())
    }

    /// With the chirp `c[j] = exp(-pi i j^2 / n)`, the transform of `x` is `c` times the convolution
    /// of `c x` with `conj(c)`. Its inverse transform is a forward one between two conjugations.
    fn bluestein(&mut self, lines: Lines, load: Load, store: Store) -> Result<(), Error> {
        let (len, axis) = (lines.len(), lines.axis.expect("a single point has radices"));
        let padded = Lines::along(&lines.shape, axis, Table::convolution_len(len));
        let scratch = self.scratch(&padded.shape, KeptPoints::all(padded.len()))?;
        let product = scratch.reloaded();
        self.sweep(
            padded.clone(),
            Load { factors: Some(Table::Chirp(len)), ..load },
            Store { factors: Some(Table::ChirpSpectrum(len)), conjugates: true, ..scratch },
        )?;
        let (factors, conjugates) = (Some(Table::ConjugateChirp(len)), !store.conjugates);
        self.sweep(padded, product, Store { factors, conjugates, ..store })
    }

    /// A store to a new temporary.
    fn scratch(&mut self, shape: &[usize], held: KeptPoints) -> Result<Store, Error> {
        let (layout, sizes) = (Layout::dense(POINT, shape)?, &mut self.plan.temporary_bytes);
        self.limits.check_buffer(layout.span_bytes().len())?;
        let region = Region::new(Tensor::Temporary(sizes.len()), View::whole(&layout));
        sizes.push(layout.span_bytes().len());
        Ok(Store::new((&region).into(), held))
    }
}

fn product(stage: &Pointwise) -> Load {
    Load {
        operand: stage.factors.as_ref().map(Array::from),
        conjugates_operand: stage.conjugates,
        ..Load::new((&stage.source).into(), KeptPoints::all(1))
    }
}

fn source_of(stage: &Fourier) -> Load {
    let load = Load::new((&stage.source).into(), KeptPoints::all(1));
    match stage.source.view.framing.as_ref().zip(stage.window.as_ref()) {
        Some((framing, window)) => framed(load, framing, window),
        None => load,
    }
}

/// `None` unless the stage has real bins, and its target holds some.
fn real_bins(stage: &Fourier) -> Option<RealBins> {
    let indices = stage.axes.iter().map(|&axis| {
        let own_images = stage.target.view.axes[axis].own_images(stage.signal_len(axis));
        let mut indices = own_images.map(|(_, index)| index);
        let first = indices.next()?;
        Some((axis, [first, indices.next().unwrap_or(first)]))
    });
    Some(RealBins { zero: stage.real_bin_zero?, indices: indices.collect::<Option<_>>()? })
}

fn framed(load: Load, framing: &Framing, window: &Region) -> Load {
    let mut window = Array::from(window);
    window.strides_elems.splice(..0, vec![0; load.array.strides_elems.len() - 1]);
    Load { framing: Some(framing.clone()), operand: Some(window), ..load }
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
