//! The test that a program must pass before its first use, since no compiler, driver or GPU that
//! users have is one that we tested on.
//!
//! It runs on seeded noise, with a short first axis. Every bin of a few sampled signals is compared
//! with a plain transform in f64, which shares no arithmetic with the kernels.

use std::f64::consts::TAU;

use dftops_core::view::View;
use dftops_core::{DType, Scale};
use num_complex::Complex64;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::chain::Chain;
use super::radices;
use super::runner::Runner;
use crate::job::JobKind;
use crate::store::{Entry, Shelf, note_failure};
use crate::{Buffer, Buffers, DevicePtr, Error, Gpu, Job, Stream, compiler};

/// The probe shrinks toward this many elements, and at least one signal is checked.
const SMALL_ELEMENTS: usize = 1 << 18;
const MAX_PROBE_BYTES: usize = 1 << 30;
const MAX_SIGNALS: usize = 8;

/// Whether the cache has the chain's kernels, and the verdict that they passed on this GPU.
pub(crate) fn is_proven(chain: &Chain, gpu: Gpu) -> Result<bool, Error> {
    let (architecture, mut cubins) = (gpu.limits()?.architecture, Vec::new());
    for source in chain.sources() {
        let Some(compiled) = compiler::look_up(source, architecture)? else { return Ok(false) };
        cubins.push(compiled.cubin);
    }
    Ok(verdict(chain, &cubins, gpu)?.read().is_some())
}

/// Only a pass is stored, so that each process warns of a kernel that fails.
pub(super) fn check_once(
    chain: &Chain,
    cubins: &[Vec<u8>],
    stream: &Stream,
    bind: impl Fn(usize) -> Runner,
) -> Result<(), Error> {
    let verdict = verdict(chain, cubins, stream.context().gpu()?)?;
    if verdict.read().is_none() {
        let _entered = stream.context().enter_to_allocate()?;
        check(chain, stream, bind)?;
        note_failure(verdict.write(b"passed\n"));
    }
    Ok(())
}

/// The release stands for the code that launches the cubins.
fn verdict(chain: &Chain, cubins: &[Vec<u8>], gpu: Gpu) -> Result<Entry, Error> {
    let setting = format!("proof by dftops {} on {}", env!("CARGO_PKG_VERSION"), gpu.identity()?);
    let tables = chain.passes.iter().map(|pass| pass.tables.bytes());
    Ok(Entry::new(Shelf::Verdicts, tables.chain(cubins.iter().cloned()).chain([setting.into()])))
}

fn check(chain: &Chain, stream: &Stream, bind: impl Fn(usize) -> Runner) -> Result<(), Error> {
    // A whole block, and one with lanes left over.
    let lanes = chain.passes.iter().map(|pass| pass.tile.outer_lanes()).max().unwrap_or(1);
    let stride = chain.job.views().map(|view| view.axes[0].stride_elems.unsigned_abs()).max();
    let outer_len = (lanes + 1).min(1 + SMALL_ELEMENTS / stride.unwrap_or(1).max(1));
    let outer_len = outer_len.min(room_between_planes(&chain.job.output));
    let job = chain.job.with_outer_len(outer_len);

    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut noise = |view, size| Probe::new(view, stream, || size * random.random_range(-1.0..1.0));
    let input = noise(&job.input, input_size(&job))?;
    let operand = job.operand.as_ref().map(|view| noise(view, 1.0)).transpose()?;
    let mut output = Probe::new(&job.output, stream, || f64::NAN)?;
    let workspace = Buffer::new(stream.context(), chain.workspace(outer_len).0)?;
    let buffers = Buffers {
        operand: operand.as_ref().map_or(DevicePtr::NULL, Probe::origin),
        ..Buffers::new(input.origin(), output.origin(), workspace.start())
    };
    // SAFETY: each buffer spans its view, and outlives the wait.
    unsafe { bind(outer_len).run(buffers, stream.as_ref()) }.and(stream.wait())?;
    output.download(stream)?;

    let (mut squared_error, mut squared_size, mut count) = (0.0, 0.0, 0.0_f64);
    let sampled = (SMALL_ELEMENTS / job.samples()).clamp(1, MAX_SIGNALS).min(job.signals());
    for sample in 0..sampled {
        // From the last signal, which has the lanes left over.
        let signal = job.signals() - 1 - sample * job.signals() / sampled;
        let mut expected = answer(&job, signal, &input, operand.as_ref());
        for_each_place(&job, signal, &mut expected, |index, value| {
            let whole = if job.output.is_complex() { *value } else { value.re.into() };
            let value = job.output.parts.number_for(*value).map_or(whole, Complex64::from);
            if let Some(stored) = output.get(index) {
                squared_error += (stored - value).norm_sqr();
                squared_size += value.norm_sqr();
                count += 1.0;
            }
        });
    }
    // Below its normal range, float16 rounds to a fixed step.
    let (limit, step) = match job.output.element.dtype() {
        DType::F16 => (1e-3, 6e-8),
        DType::BF16 => (8e-3, 0.0),
        _ => (1e-5, 0.0),
    };
    let (error, size) = (squared_error.sqrt(), squared_size.sqrt());
    let is_right = error <= limit * size + step * count.sqrt();
    if is_right { Ok(()) } else { Err(Error::Unproven { error: error / size, limit }) }
}

/// How many entries of its first axis an output has room for, if its planes lie outside that axis.
fn room_between_planes(output: &View) -> usize {
    let entries = output.plane_stride_elems.checked_div(output.axes[0].stride_elems);
    entries.filter(|&entries| entries > 0).map_or(usize::MAX, isize::unsigned_abs)
}

/// The size of noise for which the job's factor makes no result subnormal, and none infinite.
/// float16 has no room for any but the usual one.
fn input_size(job: &Job) -> f64 {
    let Scale { before, after } = Scale::split(job.scale());
    let has_f16 = job.views().any(|view| view.element.dtype() == DType::F16);
    if job.output.parts.is_size() && before != 0.0 {
        // The squares of the results must be in range too.
        return (before * after).abs().recip().clamp(1e-2, 1e2) / (job.samples() as f64).sqrt();
    }
    if has_f16 || before == 0.0 { 1.0 } else { (before * after).abs().sqrt().recip() }
}

/// A tensor on the device, and its copy on the host.
struct Probe<'a> {
    view: &'a View,
    first_elem: isize,
    /// Exact in every dtype that our kernels take.
    numbers: Vec<f32>,
    buffer: Buffer,
}

impl<'a> Probe<'a> {
    fn new(view: &'a View, stream: &Stream, value: impl FnMut() -> f64) -> Result<Self, Error> {
        let span = view.span_elems();
        let span_bytes = span.len() * view.element.size_bytes();
        if span_bytes > MAX_PROBE_BYTES {
            return Err(Error::ProbeTooLarge { span_bytes, limit_bytes: MAX_PROBE_BYTES });
        }
        let values = std::iter::repeat_with(value).take(span.len() * view.element.scalars());
        let bytes = view.element.dtype().encode(values);
        let (numbers, buffer) = (decode(view, &bytes), Buffer::upload(stream, &bytes)?);
        Ok(Self { view, first_elem: span.start, numbers, buffer })
    }

    fn origin(&self) -> DevicePtr {
        self.buffer.start().offset(-self.first_elem * self.view.element.size_bytes() as isize)
    }

    fn download(&mut self, stream: &Stream) -> Result<(), Error> {
        let mut bytes = vec![0; self.buffer.size_bytes()];
        self.buffer.download(stream, &mut bytes)?;
        self.numbers = decode(self.view, &bytes);
        Ok(())
    }

    fn get(&self, index: &[usize]) -> Option<Complex64> {
        let at =
            (self.view.locate(index)? - self.first_elem) * self.view.element.scalars() as isize;
        let number = |at: isize| f64::from(self.numbers[at as usize]);
        let im =
            if self.view.is_complex() { number(at + self.view.imaginary_offset()) } else { 0.0 };
        Some(Complex64::new(number(at), im))
    }
}

fn decode(view: &View, bytes: &[u8]) -> Vec<f32> {
    let values = bytes.chunks(1 << 16).flat_map(|chunk| view.element.dtype().decode(chunk));
    values.map(|value| value as f32).collect()
}

/// Visits one signal's values, each with its index in the whole array.
fn for_each_place(
    job: &Job,
    signal: usize,
    values: &mut [Complex64],
    mut visit: impl FnMut(&[usize], &mut Complex64),
) {
    let shape = [&job.batch[..], &job.lengths].concat();
    let mut index = vec![0; shape.len()];
    for (flat, value) in (signal * values.len()..).zip(values) {
        let mut rest = flat;
        for (at, len) in index.iter_mut().zip(&shape).rev() {
            (*at, rest) = (rest % len, rest / len);
        }
        visit(&index, value);
    }
}

/// The whole complex output for one signal. A real output is its real part.
fn answer(
    job: &Job,
    signal: usize,
    input: &Probe<'_>,
    operand: Option<&Probe<'_>>,
) -> Vec<Complex64> {
    let scaled = |value: Complex64| job.scale() * if job.conjugates { value.conj() } else { value };
    // A bin of a onesided spectrum stands for its mirror image too, which doubles the real part.
    let bin = |spectrum: &Probe<'_>, index: &[usize]| {
        let (k, n) = (index[index.len() - 1], job.lengths[job.lengths.len() - 1]);
        let weight = if job.is_real && k != 0 && 2 * k != n { 2.0 } else { 1.0 };
        weight * scaled(spectrum.get(index).unwrap_or_default())
    };
    let sample = |index: &[usize]| match (input.get(index), &job.input.framing, operand) {
        (Some(sample), Some(framing), Some(window)) => {
            sample
                * window.get(&[index[index.len() - 1] - framing.window.start]).unwrap_or_default()
        }
        (sample, ..) => sample.unwrap_or_default(),
    };

    let mut values = vec![Complex64::ZERO; job.samples()];
    if job.work == JobKind::Inverse {
        for_each_place(job, signal, &mut values, |index, value| *value = bin(input, index));
    } else {
        for_each_place(job, signal, &mut values, |index, value| *value = sample(index));
        values = transform(values, &job.lengths, -1.0);
    }
    match (job.work, operand) {
        (JobKind::Forward, _) => return values.into_iter().map(scaled).collect(),
        (JobKind::Filter, Some(weights)) => {
            for_each_place(job, signal, &mut values, |index, value| *value *= bin(weights, index));
        }
        _ => {}
    }
    transform(values, &job.lengths, 1.0)
}

/// Stockham's algorithm, one prime at a time, along each axis.
fn transform(mut values: Vec<Complex64>, lengths: &[usize], sign: f64) -> Vec<Complex64> {
    let (mut next, mut stride) = (values.clone(), values.len());
    for &len in lengths {
        let (slab, mut done) = (stride, 1);
        let roots: Vec<_> =
            (0..len).map(|k| Complex64::cis(sign * TAU * k as f64 / len as f64)).collect();
        stride /= len;
        for prime in radices::prime_factors(len).unwrap_or_default() {
            let rest = len / done / prime;
            let run = rest * stride;
            for (from, to) in values.chunks(slab).zip(next.chunks_mut(slab)) {
                for (bin, sums) in to.chunks_mut(run).enumerate() {
                    sums.fill(Complex64::ZERO);
                    for (j, terms) in
                        from[bin % done * prime * run..].chunks(run).take(prime).enumerate()
                    {
                        let root = roots[j * bin * rest % len];
                        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term * root);
                    }
                }
            }
            done *= prime;
            std::mem::swap(&mut values, &mut next);
        }
    }
    values
}
