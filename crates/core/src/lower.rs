//! From a checked call to its stages. Padding, cropping, kept modes, shifts and framing are decided
//! here.

use crate::stage::{Fourier, OverlapAdd, Pointwise, Region, Stage, Tensor};
use crate::view::{Framing, ViewAxis};
use crate::{
    Call, DType, Element, FilterProblem, Holding, Kind, Parts, Problem, Request, Scale, StftProblem,
};

pub(crate) fn stages(call: &Call) -> Vec<Stage> {
    if call.output().is_empty() {
        return Vec::new();
    }
    let input = Region::whole(Tensor::Input, call.input());
    let output = Region::whole(Tensor::Output, call.output());
    let operand = || call.operand().expect("the call was checked to have an operand");
    let whole_operand = || Region::whole(Tensor::Operand, operand());
    match call.request() {
        // The output comes of padding alone.
        _ if call.input().is_empty() => vec![Stage::Zeros(output)],
        Request::Transform(problem) if problem.is_empty() => vec![Stage::Zeros(output)],
        Request::Transform(problem) => vec![Stage::Fourier(transform(problem, input, output))],
        Request::Filter(problem) => {
            let weights = operand().broadcast_to(&problem.forward.output_shape);
            let weights = weights.expect("the weights were checked to broadcast");
            let weights = Region::whole(Tensor::Operand, &weights);
            filter(problem, call.precision(), input, weights, output)
        }
        Request::Stft(problem) if problem.frames.kind == Kind::RealToComplex => {
            stft(problem, input, whole_operand(), output)
        }
        Request::Stft(problem) => istft(problem, call.precision(), input, whole_operand(), output),
        &Request::Product { conjugates, .. } => {
            let factors = Some(whole_operand());
            vec![Stage::Pointwise(Pointwise { source: input, factors, conjugates, target: output })]
        }
        Request::Cosine(problem) => problem.stages(call.precision(), input, output),
    }
}

/// The regions are whole tensors. The target may be only the leading corner of the result.
fn transform(problem: &Problem, source: Region, target: Region) -> Fourier {
    let (source, target) =
        (held_as(source, &problem.input_holding), held_as(target, &problem.output_holding));
    let has_real_bins = !source.view.is_complex() && target.view.is_complex();
    Fourier {
        kind: problem.kind,
        direction: problem.direction,
        axes: problem.axes.iter().map(|axis| axis.index).collect(),
        scale: Scale::split(problem.scale()),
        real_bin_zero: has_real_bins.then(|| problem.real_bin_zero()),
        source: as_side_of(problem, source, problem.spectrum_is_input()),
        window: None,
        target: as_side_of(problem, target, !problem.spectrum_is_input()),
    }
}

fn held_as(mut region: Region, holding: &Holding) -> Region {
    let view = &mut region.view;
    view.parts = holding.parts;
    if holding.parts == Parts::Planes {
        view.plane_stride_elems = view.axes.pop().expect("the call was checked").stride_elems;
    }
    for &(axis, roll) in &holding.rolls {
        view.axes[axis].roll = roll;
    }
    region
}

/// Makes a whole tensor a view of the problem's whole signals, or of their whole spectra.
fn as_side_of(problem: &Problem, mut region: Region, is_spectrum: bool) -> Region {
    for (position, axis) in problem.axes.iter().enumerate() {
        let is_onesided =
            problem.kind != Kind::ComplexToComplex && position + 1 == problem.axes.len();
        let len = if is_spectrum && is_onesided { axis.onesided_len() } else { axis.signal_len };
        let stored = &mut region.view.axes[axis.index];
        let (head, tail) = match axis.modes {
            Some(modes) if is_spectrum => (modes.low, modes.high),
            _ => (stored.len.min(len), 0),
        };
        *stored = ViewAxis { len, head, tail, ..*stored };
    }
    region
}

fn filter(
    problem: &FilterProblem,
    precision: DType,
    input: Region,
    weights: Region,
    output: Region,
) -> Vec<Stage> {
    let [spectrum, product] = [0, 1].map(|number| {
        Region::temporary(number, Element::Complex(precision), &problem.forward.output_shape)
    });
    let scale = Scale::split(problem.scale());
    let forward = transform(&problem.forward, input, spectrum.clone());
    let inverse = transform(&problem.inverse(), product.clone(), output);
    let factors = Some(weights);
    vec![
        Stage::Fourier(Fourier { scale: scale.only_before(), real_bin_zero: None, ..forward }),
        Stage::Pointwise(Pointwise {
            source: spectrum,
            factors,
            conjugates: false,
            target: product,
        }),
        Stage::Fourier(Fourier { scale: scale.only_after(), ..inverse }),
    ]
}

fn stft(problem: &StftProblem, mut signal: Region, window: Region, spectrum: Region) -> Vec<Stage> {
    let (view, framing) = (&mut signal.view, Framing::of(problem));
    let samples = view.axes.pop().expect("a signal has an axis");
    view.axes.push(ViewAxis::whole(framing.frame_count, 0));
    view.axes.push(ViewAxis::whole(framing.frame_len, samples.stride_elems));
    view.framing = Some(framing);
    let frames = transform(&problem.frames, signal, spectrum);
    vec![Stage::Fourier(Fourier { window: Some(window), ..frames })]
}

fn istft(
    problem: &StftProblem,
    precision: DType,
    spectrum: Region,
    window: Region,
    signal: Region,
) -> Vec<Stage> {
    let frames = Region::temporary(0, Element::Real(precision), &problem.frames.output_shape);
    let inverse = transform(&problem.frames, spectrum, frames.clone());
    let overlap = OverlapAdd {
        source: frames,
        window,
        framing: Framing::of(problem),
        divides_by_envelope: problem.divides_by_envelope,
        factor: inverse.scale.after,
        target: signal,
    };
    let inverse = Fourier { scale: inverse.scale.only_before(), ..inverse };
    vec![Stage::Fourier(inverse), Stage::OverlapAdd(overlap)]
}
