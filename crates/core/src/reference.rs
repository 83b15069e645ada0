//! The definition of a transform, summed term by term in `f64`, and the measures of error.
//!
//! It takes quadratic time, and shares no arithmetic with any back end.

use std::f64::consts::{SQRT_2, TAU};

use num_complex::Complex64;

use crate::{
    Axis, Call, CosineProblem, CosineType, DType, Direction, FilterProblem, Holding, Kind, Padding,
    Problem, Request, Stft, StftProblem, norm_power,
};

/// The answer to any call, from its request and not from its stages. The arguments and the result
/// are the tensors' numbers in row-major order, whatever their layouts.
pub fn answer(call: &Call, input: &[f64], operand: &[f64]) -> Vec<f64> {
    let stands_for_complex =
        call.request().demands().0.is_complex.is_none() && !call.input().element().is_complex();
    let input = &match stands_for_complex {
        true => input.iter().flat_map(|&re| [re, 0.0]).collect(),
        false => input.to_vec(),
    };
    match call.request() {
        Request::Transform(problem) => {
            let input = rolled(input, &problem.input_shape, &problem.input_holding, true);
            held(&dft(problem, &input), &problem.output_shape, &problem.output_holding)
        }
        Request::Filter(problem) => {
            held(&filter(problem, input, operand), &problem.output_shape, &problem.output_holding)
        }
        Request::Stft(problem) if problem.frames.kind == Kind::RealToComplex => {
            let spectra = stft(problem, input, operand);
            held(&spectra, &problem.spectrum_shape, &problem.frames.output_holding)
        }
        Request::Stft(problem) => istft(problem, input, operand, call.precision()),
        Request::Product { conjugates, .. } => {
            let sign = if *conjugates { -1.0 } else { 1.0 };
            let products = (input.chunks(2).zip(operand.chunks(2)))
                .map(|(a, b)| Complex64::new(a[0], a[1]) * Complex64::new(b[0], sign * b[1]));
            products.flat_map(|value| [value.re, value.im]).collect()
        }
        Request::Cosine(problem) => cosine(problem, input),
    }
}

/// What a tensor of `shape` holds of a result.
fn held(result: &[f64], shape: &[usize], holding: &Holding) -> Vec<f64> {
    let result = rolled(result, shape, holding, false);
    let number = |pair: &[f64]| holding.parts.number_for(Complex64::new(pair[0], *pair.get(1)?));
    result.chunks(2).map(number).collect::<Option<_>>().unwrap_or(result)
}

/// Moves whole elements along each rolled axis: to the tensor's places, or `back` from them.
fn rolled(numbers: &[f64], shape: &[usize], holding: &Holding, back: bool) -> Vec<f64> {
    let mut numbers = numbers.to_vec();
    for &(axis, roll) in holding.rolls.iter().filter(|_| !shape.contains(&0)) {
        let slab_len = numbers.len() / shape[..axis].iter().product::<usize>();
        let distance = slab_len / shape[axis] * roll;
        for slab in numbers.chunks_mut(slab_len) {
            if back { slab.rotate_left(distance) } else { slab.rotate_right(distance) }
        }
    }
    numbers
}

fn cosine(problem: &CosineProblem, input: &[f64]) -> Vec<f64> {
    let (shapes, mut values) = (&problem.shapes, input.to_vec());
    let mut shape = [&shapes.input_shape[..], &[1 + usize::from(problem.is_complex)]].concat();
    for &Axis { index, signal_len: n, .. } in &shapes.axes {
        let factor = (2.0 * n as f64).powf(norm_power(shapes.scaling, shapes.direction));
        let weight = |from: usize, to: usize| {
            let (frequency, sample, at_zero) = match problem.cosine_type {
                CosineType::Two => (to, from, 2.0),
                CosineType::Three => (from, to, 1.0),
            };
            let gain = match frequency {
                0 if problem.orthogonalizes => SQRT_2,
                0 => at_zero,
                _ => 2.0,
            };
            let turns = (frequency * (2 * sample + 1) % (4 * n)) as f64 / (4 * n) as f64;
            factor * gain * (TAU * turns).cos()
        };
        let (held, stride) = (shape[index], shape[index + 1..].iter().product::<usize>());
        shape[index] = n;
        let sum = |flat: usize| -> f64 {
            let (slab, to, offset) = (flat / stride / n, flat / stride % n, flat % stride);
            let term = |from| values[(slab * held + from) * stride + offset] * weight(from, to);
            (0..held.min(n)).map(term).sum()
        };
        values = (0..shape.iter().product()).map(sum).collect();
    }
    values
}

/// The answer to `problem`. Both sides are dense, with complex numbers as (real, imaginary).
///
/// # Panics
/// If `input` is not of the problem's size.
pub fn dft(problem: &Problem, input: &[f64]) -> Vec<f64> {
    assert_eq!(input.len(), problem.input_scalars(), "the input must have the problem's shape");
    if problem.is_empty() {
        return vec![0.0; problem.output_scalars()];
    }
    let mut values: Vec<Complex64> = match problem.kind {
        Kind::RealToComplex => input.iter().map(Complex64::from).collect(),
        _ => input.as_chunks().0.iter().map(|&[re, im]| Complex64::new(re, im)).collect(),
    };
    let mut shape = problem.input_shape.clone();
    for (position, &axis) in problem.axes.iter().enumerate() {
        let onesided = problem.kind == Kind::ComplexToReal && position == problem.axes.len() - 1;
        values = along(problem, &values, &shape, axis, onesided);
        shape[axis.index] = problem.output_shape[axis.index];
    }
    let scale = problem.scale();
    match problem.kind {
        Kind::ComplexToReal => values.iter().map(|z| z.re * scale).collect(),
        _ => values.iter().flat_map(|z| [z.re * scale, z.im * scale]).collect(),
    }
}

/// The answer to a spectral filter. All three tensors are dense.
pub fn filter(problem: &FilterProblem, input: &[f64], weights: &[f64]) -> Vec<f64> {
    let inverse = problem.inverse();
    let mut spectrum = dft(&problem.forward, input);
    for (flat, bin) in spectrum.as_chunks_mut().0.iter_mut().enumerate() {
        let at = 2 * same_place(flat, &inverse.input_shape, &problem.weights_shape);
        let [re, im] = *bin;
        let product = Complex64::new(re, im) * Complex64::new(weights[at], weights[at + 1]);
        *bin = [product.re, product.im];
    }
    let signal = dft(&inverse, &spectrum);
    let scalars = 1 + usize::from(inverse.kind == Kind::ComplexToComplex);
    (0..problem.output_shape.iter().product())
        .map(|flat| same_place(flat, &problem.output_shape, &inverse.output_shape))
        .flat_map(|place| signal[place * scalars..][..scalars].to_vec())
        .collect()
}

/// The flat index in shape `to` of the element at `flat` in shape `from`. Short axes broadcast.
fn same_place(mut flat: usize, from: &[usize], to: &[usize]) -> usize {
    let (mut place, mut stride) = (0, 1);
    for (from, to) in from.iter().rev().zip(to.iter().rev()) {
        place += flat % from % to * stride;
        (flat, stride) = (flat / from, stride * to);
    }
    place
}

/// The spectra of dense signals.
pub fn stft(problem: &StftProblem, signals: &[f64], window: &[f64]) -> Vec<f64> {
    let mut frames = vec![0.0; problem.frames.input_scalars()];
    for (number, frame) in frames.chunks_mut(problem.frame_len()).enumerate() {
        let signal = &signals[number / problem.frame_count() * problem.samples()..];
        let start = number % problem.frame_count() * problem.hop_len;
        for (j, weight) in problem.window_range().zip(window) {
            frame[j] = sample_at(problem, start + j).map_or(0.0, |index| signal[index] * weight);
        }
    }
    dft(&problem.frames, &frames)
}

/// The sample that stands at `position` in the padded signal, or `None` for a zero.
fn sample_at(problem: &StftProblem, position: usize) -> Option<usize> {
    let (mut index, last) =
        (position as isize - problem.pad_len() as isize, problem.samples() as isize - 1);
    if problem.padding == Padding::Reflect {
        index = last - (last - index.abs()).abs();
    }
    (0..=last).contains(&index).then_some(index as usize)
}

/// The signals of dense spectra: the windowed frames' sum over that of the squared windows.
/// `dtype` is that of the tensors, which decides [`Stft::relative_envelope_floor`].
pub fn istft(problem: &StftProblem, spectra: &[f64], window: &[f64], dtype: DType) -> Vec<f64> {
    let sizes = window.iter().map(|weight| weight.abs()).filter(|size| size.is_finite());
    let peak = sizes.fold(f64::MIN_POSITIVE, f64::max);
    let mut sums = vec![(0.0, 0.0); problem.signal_shape.iter().product()];
    for (number, frame) in dft(&problem.frames, spectra).chunks(problem.frame_len()).enumerate() {
        let signal = &mut sums[number / problem.frame_count() * problem.samples()..];
        let start = number % problem.frame_count() * problem.hop_len;
        for (j, weight) in problem.window_range().zip(window) {
            let index = (start + j).checked_sub(problem.pad_len());
            if let Some(index) = index.filter(|&index| index < problem.samples()) {
                signal[index].0 += frame[j] * weight;
                signal[index].1 += (weight / peak).powi(2);
            }
        }
    }
    let divide = |(sum, envelope)| match envelope {
        _ if !problem.divides_by_envelope => sum,
        _ if envelope <= Stft::relative_envelope_floor(dtype) => 0.0,
        _ => sum / peak / envelope / peak,
    };
    sums.into_iter().map(divide).collect()
}

/// Sums along one axis. In a `onesided` input, a bin stands for its mirror image as well, which
/// doubles its share of the real part.
fn along(
    problem: &Problem,
    values: &[Complex64],
    shape: &[usize],
    axis: Axis,
    onesided: bool,
) -> Vec<Complex64> {
    let n = axis.signal_len;
    let sign = if problem.direction == Direction::Forward { -1.0 } else { 1.0 };
    let roots: Vec<_> = (0..n).map(|k| Complex64::cis(sign * TAU * k as f64 / n as f64)).collect();
    let weight = |j: usize| if onesided && j != 0 && 2 * j != n { 2.0 } else { 1.0 };
    let terms = shape[axis.index].min(if onesided { axis.onesided_len() } else { n });
    let stride: usize = shape[axis.index + 1..].iter().product();
    let bin = |index, is_input| match axis.modes {
        Some(modes) if is_input == problem.spectrum_is_input() => modes.bin(index, n),
        _ => index,
    };

    let mut output = Vec::new();
    for slab in values.chunks((shape[axis.index] * stride).max(1)) {
        for k in (0..problem.output_shape[axis.index]).map(|index| bin(index, false)) {
            output.extend((0..stride).map(|offset| -> Complex64 {
                let term = |index, j| slab[index * stride + offset] * roots[j * k % n] * weight(j);
                (0..terms).map(|index| term(index, bin(index, true))).sum()
            }));
        }
    }
    output
}

/// `|got - expected| / |expected|` in the Euclidean norm. It is NaN if any value is.
///
/// # Panics
/// If the lengths differ.
pub fn relative_l2(got: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(got.len(), expected.len(), "only results of one size compare");
    let difference: f64 = got.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let size: f64 = expected.iter().map(|x| x * x).sum();
    if difference == 0.0 { 0.0 } else { (difference / size).sqrt() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Modes, Scaling, SpectralFilter, Transform};

    fn assert_gives(transform: Transform, shape: &[usize], input: &[f64], expected: &[f64]) {
        let got = dft(&transform.problem(shape).unwrap(), input);
        assert!(relative_l2(&got, expected) < 1e-14, "{got:?}");
    }

    #[test]
    fn a_real_plane_gives_the_sums_worked_by_hand() {
        let transform = Transform::new(Kind::RealToComplex, Direction::Forward, [0, 1]);
        let input = [1., 2., 3., 4., 0., 1., 0., 0.];
        let expected = [11., 0., -2., 1., -3., 0., 9., 0., -2., 3., -1., 0.];
        assert_gives(transform, &[2, 4], &input, &expected);
    }

    #[test]
    fn the_imaginary_parts_of_dc_and_nyquist_are_ignored() {
        let transform = Transform::new(Kind::ComplexToReal, Direction::Inverse, [0]);
        assert_gives(transform, &[3], &[10., 7., -2., 2., -2., 5.], &[1., 2., 3., 4.]);
    }

    #[test]
    fn a_short_input_is_padded_and_scaled_by_the_padded_length() {
        let transform = Transform::new(Kind::ComplexToComplex, Direction::Inverse, [0])
            .with_lengths([4])
            .with_scaling(Scaling::Ortho);
        assert_gives(transform, &[2], &[0., 0., 2., 0.], &[1., 0., 0., 1., -1., 0., 0., -1.]);
    }

    #[test]
    fn the_high_modes_are_the_negative_frequencies() {
        let modes = [Modes { low: 1, high: 1 }];
        let complex = |direction| Transform::new(Kind::ComplexToComplex, direction, [0]);
        let signal = [1., 0., 0., -1., -1., 0., 0., 1.];
        assert_gives(
            complex(Direction::Forward).with_modes(modes),
            &[4],
            &signal,
            &[0., 0., 4., 0.],
        );
        let inverse = complex(Direction::Inverse).with_lengths([4]).with_modes(modes);
        assert_gives(inverse, &[2], &[0., 0., 4., 0.], &signal);
    }

    #[test]
    fn a_padded_filter_delays_without_wrapping() {
        let problem = SpectralFilter::new([1]).with_lengths([4]).problem(&[2, 3], &[3]).unwrap();
        let got = filter(&problem, &[1., 2., 3., 4., 5., 6.], &[1., 0., 0., -1., -1., 0.]);
        assert!(relative_l2(&got, &[0., 1., 2., 0., 4., 5.]) < 1e-14, "{got:?}");
    }

    #[test]
    fn frames_of_two_give_weighted_sums_and_differences_and_come_back() {
        let (framing, window) = (Stft::new(2, 1), [1., 2.]);
        let spectra = stft(&framing.problem(&[3], &[2]).unwrap(), &[1., 2., 3.], &window);
        assert!(relative_l2(&spectra, &[5., 0., -3., 0., 8., 0., -4., 0.]) < 1e-14, "{spectra:?}");
        let inverse = framing.inverse_problem(&[2, 2], &[2], Some(4)).unwrap();
        let signal = istft(&inverse, &spectra, &window, DType::F64);
        assert!(relative_l2(&signal, &[1., 2., 3., 0.]) < 1e-14, "{signal:?}");
    }

    #[test]
    fn the_envelope_floor_follows_the_window_and_the_dtype() {
        let (framing, window) = (Stft::new(2, 2), [1e-20, 1e-28]);
        let spectra = stft(&framing.problem(&[2], &[2]).unwrap(), &[3., 5e8], &window);
        let inverse = framing.inverse_problem(&[1, 2], &[2], None).unwrap();
        for (dtype, expected) in [(DType::F64, [3., 5e8]), (DType::F32, [3., 0.])] {
            assert!(relative_l2(&istft(&inverse, &spectra, &window, dtype), &expected) < 1e-14);
        }
    }

    #[test]
    fn nan_is_never_a_small_error() {
        assert!(relative_l2(&[f64::NAN], &[1.0]).is_nan());
    }
}
