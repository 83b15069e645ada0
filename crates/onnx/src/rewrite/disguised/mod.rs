//! Replaces the transforms in disguise for which our operators are faster.

mod forward;
mod inverse;

use std::collections::BTreeMap;

use dftops_core::operator::{Fft, FftAxis, Length, ShortTime};
use dftops_core::{DType, Direction, Gain, Scaling, norm_power};
use forward::{Forward, Readers};

use super::pass::Edits;
use super::writer::{Len, Wire, Writer};
use super::{Report, Target};

use crate::recognise::Declined;
use crate::recognise::basis::{self, Basis, Disguise, Slide};

/// A layer is as fast as a transform of `n` points if it has so many times `n * log2(n)` weights.
/// benches/disguised.py chose them, on an Ice Lake Xeon with AVX-512.
const BREAK_EVEN_OF_PRODUCT: f64 = 10.0;
const BREAK_EVEN_OF_CONV: f64 = 8.0;
const BREAK_EVEN_OF_CONV_TRANSPOSE: f64 = 6.0;
/// A length with a larger prime factor takes so many times as long.
const SMALL_PRIMES: [usize; 6] = [2, 3, 5, 7, 11, 13];
const LARGE_PRIME_COST: f64 = 2.0;

pub fn unmask(writer: &Writer, target: Target, report: &mut Report) -> Edits {
    let (facts, mut edits) = (writer.facts, Edits::default());
    let (mut found, mut left) = basis::find(facts);
    found.retain(|disguise| {
        let Some(reason) = objection(disguise, target) else { return true };
        left.extend(disguise.layers.iter().map(|&position| (position, reason)));
        false
    });
    left.sort_unstable();
    let label = |position: usize| facts.graph.node[position].label(position);
    report.left.extend(left.into_iter().map(|(at, reason)| format!("{}: {reason}", label(at))));
    if found.is_empty() {
        return edits;
    }

    // The writer must be called in the graph's order.
    let (readers, mut jobs) = (Readers::new(facts), BTreeMap::<_, Box<dyn Fn() -> Wire>>::new());
    for disguise in found {
        report.fused.push(describe(writer, &disguise));
        match disguise.direction {
            Direction::Forward => jobs.extend(Forward::jobs(writer, disguise, &readers)),
            Direction::Inverse => {
                let Some((position, _)) = facts.producer(disguise.signal) else { continue };
                jobs.insert(position, Box::new(move || inverse::signal(writer, &disguise)));
            }
        }
    }
    for (position, job) in jobs {
        edits.nodes.insert(position, writer.finish(job(), &facts.graph.node[position].output[0]));
    }
    edits
}

fn objection(disguise: &Disguise, target: Target) -> Option<Declined> {
    if target.is_tensorrt() && disguise.dtype == DType::F64 {
        return Some("its Fourier basis is in float64, which our plugins do not have");
    }
    let slower = "its Fourier basis is so small that a transform would be no faster";
    (!is_faster(disguise)).then_some(slower)
}

fn is_faster(Disguise { basis, slide, direction, .. }: &Disguise) -> bool {
    let break_even = match (slide, direction) {
        (None, _) => BREAK_EVEN_OF_PRODUCT,
        (_, Direction::Forward) => BREAK_EVEN_OF_CONV,
        (_, Direction::Inverse) => BREAK_EVEN_OF_CONV_TRANSPOSE,
    };
    let large_factors = SMALL_PRIMES.iter().fold(basis.frame_len, |mut rest, prime| {
        while rest % prime == 0 {
            rest /= prime;
        }
        rest
    });
    let (points, cost) =
        (basis.frame_len as f64, if large_factors > 1 { LARGE_PRIME_COST } else { 1.0 });
    (2 * basis.bins * basis.window.len()) as f64 >= break_even * cost * points * points.log2()
}

fn describe(writer: &Writer, disguise: &Disguise) -> String {
    let layers = disguise.layers.iter().map(|&position| &writer.facts.graph.node[position]);
    let (ops, outputs): (Vec<_>, Vec<_>) =
        layers.map(|node| (node.op_type(), &node.output[0][..])).unzip();
    let (output, operator) = match (disguise.direction, disguise.slide) {
        (Direction::Forward, Some(_)) => (outputs[outputs.len() - 1], "Stft"),
        (Direction::Forward, None) => (outputs[outputs.len() - 1], "Fft"),
        (Direction::Inverse, Some(_)) => (disguise.signal, "Istft"),
        (Direction::Inverse, None) => (disguise.signal, "Fft"),
    };
    let (ops, points) = (ops.join(" and "), disguise.basis.frame_len);
    format!("{output:?} is one {operator}, from {ops} by a Fourier basis of {points} points")
}

/// A layer's input, which has `len` entries along the transformed axis.
///
/// The layer would refuse another length, which an `Fft` would cut or pad. So a `Reshape` refuses it.
fn input(writer: &Writer, disguise: &Disguise, name: &str, len: usize) -> Wire {
    let given = writer.facts.dims(name).and_then(|dims| dims.get(disguise.axis)?.size());
    let mut dims = vec![Len::Known(0); disguise.order.len()];
    dims[disguise.axis] = Len::Known(if given == Some(len) { 0 } else { len });
    writer.with_known_dims(writer.value(name), &dims)
}

/// Multiplies a tensor by one factor for each index of `axis`, which `trailing` axes follow.
fn times(writer: &Writer, input: Wire, dtype: DType, factors: &[f64], trailing: usize) -> Wire {
    if factors.iter().all(|&factor| factor == 1.0) {
        return input;
    }
    let shape = [vec![factors.len()], vec![1; trailing]].concat();
    writer.op("Mul", &[input, writer.reals(dtype, &shape, factors.iter().copied())])
}

/// For each bin, the factor on one part between the model's spectrum and ours.
///
/// The imaginary part of a real bin is +0 in both, and a factor of -1 would turn its phase.
fn gains(basis: &Basis, part: usize, real_bin_gain: f64) -> Vec<f64> {
    let gain = |bin| match (part, basis.is_real_bin(bin)) {
        (0, true) => real_bin_gain,
        (1, false) => basis.sign,
        _ => 1.0,
    };
    (0..basis.bins).map(gain).collect()
}

/// A basis's window, as a `norm` and what is left of it.
struct Window {
    scaling: Scaling,
    /// Their peak is near 1, where 16-bit numbers have their digits.
    taps: Vec<f64>,
}

impl Window {
    /// For `factor` times the basis.
    fn new(disguise: &Disguise, factor: f64) -> Self {
        let Disguise { basis, direction, .. } = disguise;
        let rest =
            |scaling| factor / (basis.frame_len as f64).powf(norm_power(scaling, *direction));
        let distance = |scaling| (basis.peak() * rest(scaling)).ln().abs();
        let nearer = |best, next| if distance(next) < distance(best) { next } else { best };
        let scaling =
            [Scaling::Ortho, Scaling::Forward].into_iter().fold(Scaling::Backward, nearer);
        Self { scaling, taps: basis.window.iter().map(|tap| tap * rest(scaling)).collect() }
    }

    /// Over a whole frame.
    fn framed(&self, writer: &Writer, Disguise { basis, dtype, .. }: &Disguise) -> Wire {
        let taps = [vec![0.0; basis.offset], self.taps.clone(), vec![0.0; basis.tail_len()]];
        writer.reals(*dtype, &[basis.frame_len], taps.concat())
    }

    /// The node for a transform of one axis, and the taps that are left to multiply by.
    fn fft(self, disguise: &Disguise, axis: usize) -> (Fft, Vec<f64>) {
        let Disguise { basis, dtype, direction, .. } = disguise;
        let rounding = if *dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let is_flat = |gain: &f32| {
            let gain = f64::from(*gain);
            self.taps.iter().all(|tap| (tap - gain).abs() <= 2.0 * rounding * gain.abs())
        };
        let gain = [1.0, self.taps[0] as f32].into_iter().filter(|it| it.is_normal()).find(is_flat);
        let axes = vec![FftAxis::new(axis as isize, Length::Fixed(basis.frame_len))];
        let plain =
            Fft::new(axes, *direction, *direction == Direction::Forward, basis.is_onesided());
        let fft = Fft { scaling: self.scaling, gain: gain.map_or(Gain::ONE, Gain::new), ..plain };
        (fft, if gain.is_some() { Vec::new() } else { self.taps })
    }
}

/// The axes of a convolution's signal, without its channel, in the order of our node's signal.
fn signal_axes(disguise: &Disguise, slide: Slide) -> Vec<usize> {
    let others = (0..disguise.order.len()).filter(|&axis| axis != 1 && axis != slide.axis);
    others.chain([slide.axis]).collect()
}

/// `widths` are what the node should add or cut at the two ends. It does so if its `pad_len` is not 0.
fn short_time(disguise: &Disguise, slide: Slide, scaling: Scaling, widths: [i64; 2]) -> ShortTime {
    let frame_len = disguise.basis.frame_len;
    let made = [signal_axes(disguise, slide), vec![1]].concat();
    let perm = disguise.order.iter().filter_map(|axis| made.iter().position(|each| each == axis));
    let pad_len = usize::try_from(widths[0]).ok();
    let pad_len = pad_len.filter(|&len| widths[0] == widths[1] && len <= frame_len / 2);
    ShortTime {
        pad_len: pad_len.unwrap_or(0),
        scaling,
        perm: perm.collect(),
        ..ShortTime::new(disguise.direction, frame_len, slide.hop_len)
    }
}
