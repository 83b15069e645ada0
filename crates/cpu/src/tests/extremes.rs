//! Numbers at the ends of their range, and exact zeros, in each kind of plan.

use dftops_core::{
    DType, Direction, Gain, Kind, Modes, Padding, Request, Scaling, SpectralFilter, Stft, Transform,
};

use super::case::{Case, levels, sample, seeded};

/// A sweep, Rader's method, chains, channels last, and long plans: dealt, even, odd and Bluestein's.
const SIGNALS: [(&[usize], &[isize]); 11] = [
    (&[19, 16], &[1]),
    (&[19, 74], &[1]),
    (&[19, 90, 6], &[1, 2]),
    (&[1, 90, 74], &[1, 2]),
    (&[34, 18, 35], &[0, 1]),
    (&[2, 6, 22, 10], &[1, 2, 3]),
    (&[1, 96, 64], &[1, 2]),
    (&[1, 1024], &[1]),
    (&[1, 1080], &[1]),
    (&[1, 675], &[1]),
    (&[1, 2 * 509], &[1]),
];

/// Noise between `size / 2` and `size`, whose plain sums overflow at once if `size` is the largest.
fn of_size(request: Request, dtype: DType, size: f64) -> Case {
    let mut case = Case::dense(request, dtype);
    case.input.fill(case.input.values().iter().map(|noise| size * (0.75 + noise / 4.0)));
    case
}

#[test]
fn a_factor_on_either_side_overflows_nothing_and_loses_nothing() {
    let sizes = [(1e38, 1.0), (1e38, -1e-37), (1e-36, 1e30)];
    let cases = SIGNALS.into_iter().flat_map(|signals| sizes.map(|size| (signals, size)));
    for ((shape, axes), (size, gain)) in sample(cases) {
        let lengths = axes.iter().map(|&axis| shape[axis as usize]);
        let kinds = [
            (Kind::RealToComplex, Direction::Forward, Scaling::Forward),
            (Kind::ComplexToReal, Direction::Inverse, Scaling::Backward),
            (Kind::ComplexToComplex, Direction::Inverse, Scaling::Backward),
        ];
        for (kind, direction, scaling) in kinds {
            let transform = Transform::new(kind, direction, axes.to_vec()).with_scaling(scaling);
            let mut problem = transform.with_lengths(lengths.clone()).problem(shape).unwrap();
            problem.gain = Gain::new(gain);
            of_size(Request::Transform(problem), DType::F32, size).check(1e-6);
        }
        let mut problem = SpectralFilter::new(axes.to_vec()).problem(shape, &[]).unwrap();
        problem.forward.gain = Gain::new(gain);
        of_size(Request::Filter(problem), DType::F32, size).check(1e-6);
    }
}

#[test]
fn frames_are_scaled_before_they_are_summed() {
    for (scaling, is_forward) in [(Scaling::Forward, true), (Scaling::Backward, false)] {
        let stft = Stft::new(48, 12).with_padding(Padding::Reflect).with_scaling(scaling);
        let problem = match is_forward {
            true => stft.problem(&[2, 300], &[40]),
            false => stft.inverse_problem(&[2, 26, 25], &[48], None),
        };
        of_size(Request::Stft(problem.unwrap()), DType::F32, 1e38).check(1e-6);
    }
}

#[test]
fn real_bins_are_exactly_real_and_silence_has_no_negative_real_part() {
    let random = &mut seeded(0);
    let kinds = [Kind::RealToComplex, Kind::ComplexToComplex];
    let cases = SIGNALS.into_iter().flat_map(|signals| kinds.map(|kind| (signals, kind)));
    for ((shape, axes), kind) in sample(cases) {
        let (forward, inverse) = (Direction::Forward, Direction::Inverse);
        for (direction, is_cropped) in [(forward, false), (forward, true), (inverse, false)] {
            let mut transform = Transform::new(kind, direction, axes.to_vec());
            let kept = |&axis: &isize| match shape[axis as usize] {
                _ if Some(&axis) == axes.last() => Modes { low: 3, high: 0 },
                len => Modes { low: 2, high: len / 2 },
            };
            if is_cropped {
                transform = transform.with_modes(axes.iter().map(kept));
            }
            let problem = transform.problem(shape).unwrap();
            let is_real_bin = |flat: usize| {
                problem.axes.iter().all(|axis| {
                    let later: usize = problem.output_shape[axis.index + 1..].iter().product();
                    let index = flat / later % problem.output_shape[axis.index];
                    let bin = axis.modes.map_or(index, |modes| modes.bin(index, axis.signal_len));
                    bin == 0 || 2 * bin == axis.signal_len
                })
            };
            let conjugates = direction == Direction::Inverse && axes.len() == 1;
            let zero: f64 = if conjugates { -0.0 } else { 0.0 };
            let mut case = Case::of_real_input(Request::Transform(problem.clone()), random);
            for is_silent in [false, true] {
                if is_silent {
                    case.input.fill(std::iter::repeat(0.0));
                } else {
                    case.check(4e-6);
                }
                for simd in levels() {
                    for (flat, bin) in case.run(simd, None).chunks(2).enumerate() {
                        let is_right = (!is_real_bin(flat) || bin[1].to_bits() == zero.to_bits())
                            && (!is_silent || bin[0].to_bits() == 0);
                        assert!(is_right, "bin {flat} is {bin:?} with {simd}: {case}");
                    }
                }
            }
        }
    }
}
