//! The planes of published models at their real sizes, and the corners that a sweep may miss.

mod common;

use common::{Case, dense, limits};
use dftops_core::{DType, Direction, Kind, Modes, Padding, SpectralFilter, Stft, Transform};
use dftops_cuda::{Choice, Executable, Executables, Limits, Plan, Strategy, Tuning};

fn rfft(axes: &[isize]) -> Transform {
    Transform::new(Kind::RealToComplex, Direction::Forward, axes.to_vec())
}

/// Forward, inverse and filter.
fn round_trip(shape: &[usize], axes: &[isize], dtype: DType) -> [Case; 3] {
    let spectrum = rfft(axes).output_shape(shape).unwrap();
    let inverse = Transform::new(Kind::ComplexToReal, Direction::Inverse, axes.to_vec())
        .with_lengths(axes.iter().map(|&axis| shape[axis as usize]));
    [
        Case::transform(&rfft(axes), shape, dtype, &mut dense),
        Case::transform(&inverse, &spectrum, dtype, &mut dense),
        Case::filter(
            &SpectralFilter::new(axes.to_vec()),
            [shape, &spectrum[1..]],
            dtype,
            &mut dense,
        ),
    ]
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn the_planes_of_published_models_run_on_our_kernels() {
    let planes: [(&[usize], &[isize]); 9] = [
        (&[19, 14, 14], &[1, 2]),
        (&[2, 14, 14, 40], &[1, 2]),
        (&[2, 64, 64], &[1, 2]),
        (&[2, 90, 180], &[1, 2]),
        (&[2, 135, 240], &[1, 2]),
        (&[1, 90, 180, 9], &[1, 2]),
        (&[1, 256, 256], &[1, 2]),
        (&[2, 61, 127], &[1, 2]),
        (&[11, 400], &[1]),
    ];
    for case in planes.into_iter().flat_map(|(shape, axes)| round_trip(shape, axes, DType::F32)) {
        let plan = |strategy| Plan::new(&case.job, strategy, limits());
        case.check_plan(&plan(Strategy::OnePass).or_else(|_| plan(Strategy::MultiPass)).unwrap());
    }
}

/// The reference would take minutes on these, so it is each kernel's own proof that judges it.
#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn the_largest_benchmark_signals_pass_their_proofs() {
    let context = common::stream().context();
    let [weather, ..] = round_trip(&[1, 720, 1440], &[1, 2], DType::F32);
    for case in round_trip(&[2, 16384], &[1], DType::F32).into_iter().chain([weather]) {
        assert_ne!(Executable::new(context, &case.job, None).unwrap().strategy(), Strategy::Cufft);
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_long_axis_is_split_into_two_or_three_passes() {
    let small = Limits { shared_bytes: 4 << 10, ..limits() };
    for (shape, axes) in
        [(&[2, 1400][..], &[1][..]), (&[1, 3, 2100], &[1, 2]), (&[2, 23 * 29], &[1])]
    {
        for case in round_trip(shape, axes, DType::F32) {
            case.check_strategy(Strategy::MultiPass, small);
        }
    }
}

/// The lengths are such that a last chunk overlaps the one before it.
#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn several_passes_take_the_batch_in_chunks_along_any_of_its_axes() {
    let small = Limits { shared_bytes: 4 << 10, ..limits() };
    let (stft, dtype) = (Stft::new(1400, 500).with_padding(Padding::Reflect), DType::F32);
    let [.., planes] = round_trip(&[67, 6, 10], &[1, 2], dtype);
    let framed = [
        Case::stft(stft, &[3, 2000], 1400, dtype, &mut dense),
        Case::istft(stft, &[2, 5, 701], 1400, None, dtype, &mut dense),
    ];
    let channels_last = round_trip(&[3, 6, 10, 75], &[1, 2], dtype);
    for case in channels_last.into_iter().chain(framed).chain([planes]) {
        let tuning = Tuning::DEFAULT.with_chunk_kib(8);
        let plan = Plan::tuned(&case.job, Strategy::MultiPass, tuning, small).unwrap();
        assert!(plan.passes()[0].description.ends_with("chunks"), "{}", case.name);
        case.check_plan(&plan);
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_dozen_short_axes_share_a_tile() {
    let shape = [2, 2, 1, 3, 2, 2, 1, 2, 2, 3, 2, 2, 4];
    for case in round_trip(&shape, &Vec::from_iter(1..=12), DType::F32) {
        case.check_strategy(Strategy::OnePass, limits());
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn padding_kept_modes_and_framing_are_folded_into_one_pass() {
    let modes = [Modes { low: 6, high: 6 }, Modes { low: 6, high: 0 }];
    let whisper = Stft::new(400, 160).with_padding(Padding::Reflect);
    let convolution = SpectralFilter::new([2]).with_lengths([600]);
    let cases = [
        Case::transform(&rfft(&[1, 2]).with_modes(modes), &[3, 32, 32], DType::F16, &mut dense),
        Case::stft(whisper, &[2, 3000], 400, DType::F32, &mut dense),
        Case::filter(&convolution, [&[2, 3, 300], &[3, 301]], DType::F32, &mut dense),
    ];
    for case in cases {
        case.check_strategy(Strategy::OnePass, limits());
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn cufft_takes_float64_large_primes_and_empty_inputs() {
    let stream = common::stream();
    let cases = round_trip(&[3, 6, 10], &[1, 2], DType::F64).into_iter();
    for case in cases.chain(round_trip(&[2, 131], &[1], DType::F32)) {
        let mut executable = Executable::new(stream.context(), &case.job, None).unwrap();
        assert_eq!(executable.strategy(), Strategy::Cufft);
        case.check(&stream, 0, |buffers| {
            // SAFETY: `check` lends buffers of the job's layouts, and waits for the stream.
            unsafe { executable.run(buffers, stream.as_ref()) }.unwrap()
        });
    }
    Case::transform(&rfft(&[1]).with_lengths([6]), &[2, 0], DType::F16, &mut dense)
        .check_strategy(Strategy::Cufft, limits());
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn tensors_that_start_at_an_odd_number_are_moved_singly() {
    let stream = common::stream();
    for case in round_trip(&[3, 6, 10], &[1, 2], DType::F16) {
        for strategy in Strategy::ALL.map(Some) {
            let (mut executables, choice) = (Executables::default(), strategy.map(Choice::untuned));
            case.check(&stream, 1, |buffers| {
                // SAFETY: `check` lends buffers of the job's layouts, and waits for the stream.
                let ran = unsafe { executables.run(&case.job, choice, buffers, stream.as_ref()) };
                assert_eq!(ran.unwrap(), strategy);
            });
        }
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_onesided_axis_of_one_keeps_the_sign_of_the_exponent() {
    for kind in [Kind::RealToComplex, Kind::ComplexToReal] {
        for direction in [Direction::Forward, Direction::Inverse] {
            let transform = Transform::new(kind, direction, [0, 1]).with_lengths([7, 1]);
            let case = Case::transform(&transform, &[7, 1], DType::F32, &mut dense);
            case.check_strategy(Strategy::Cufft, limits());
        }
    }
}

/// The shorter batches write the same values as the longest, whose plan they push out.
#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_plan_is_not_evicted_before_its_work_is_done() {
    let batch = |len| Case::transform(&rfft(&[1]), &[len, 6], DType::F32, &mut dense);
    let (stream, mut executables) = (common::stream(), Executables::default());
    let cufft = Some(Choice::untuned(Strategy::Cufft));
    batch(70).check(&stream, 0, |buffers| {
        for len in (1..=70).rev() {
            // SAFETY: `check` lends buffers of the longest batch, and waits for the stream.
            unsafe { executables.run(&batch(len).job, cufft, buffers, stream.as_ref()) }.unwrap();
        }
    });
}
