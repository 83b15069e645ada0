use std::sync::atomic::{AtomicUsize, Ordering};

use dftops_core::{
    DType, Direction, Kind, Modes, Padding, Request, Scaling, SpectralFilter, Stft, Transform,
};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::case::{Backwards, Case, Random, levels, sample, seeded};
use crate::Simd;

pub const LIMIT: f64 = 4e-7;
/// For random requests, whose few kept outputs may by chance be small beside the others.
pub const LOOSE_LIMIT: f64 = 4e-6;
pub const KINDS: [Kind; 3] = [Kind::RealToComplex, Kind::ComplexToReal, Kind::ComplexToComplex];

/// The usual transform of each kind, whose signals have the lengths in `shape`.
pub fn usual(kind: Kind, shape: &[usize], axes: &[usize]) -> Request {
    let (mut input, mut direction) = (shape.to_vec(), Direction::Forward);
    if let (Kind::ComplexToReal, Some(&last)) = (kind, axes.last()) {
        (input[last], direction) = (shape[last] / 2 + 1, Direction::Inverse);
    }
    let transform = Transform::new(kind, direction, axes.iter().map(|&axis| axis as isize));
    Request::Transform(
        transform.with_lengths(axes.iter().map(|&axis| shape[axis])).problem(&input).unwrap(),
    )
}

#[test]
fn every_short_length_is_right_in_a_batch_and_alone() {
    for len in sample((1..=200).chain([17 * 19, 2 * 17 * 17, 509, 625, 1000, 1024])) {
        for (kind, dtype) in
            KINDS.into_iter().flat_map(|kind| [(kind, DType::F32), (kind, DType::F64)])
        {
            Case::dense(usual(kind, &[if len <= 200 { 19 } else { 9 }, len], &[1]), dtype)
                .check(LIMIT);
            Case::dense(usual(kind, &[len], &[0]), dtype).check(LIMIT);
        }
    }
}

#[test]
fn planes_and_volumes_are_right_with_any_batch() {
    let shapes: [(&[usize], &[usize]); 10] = [
        (&[33, 14, 14], &[1, 2]),
        (&[3, 64, 64], &[1, 2]),
        (&[17, 61, 31], &[1, 2]),
        (&[1, 135, 75], &[1, 2]),
        (&[18, 20, 70], &[0, 1]),
        (&[2, 45, 64, 3], &[1, 2]),
        (&[2, 16, 12, 20], &[1, 2, 3]),
        (&[2, 1200], &[0, 1]),
        (&[5, 4, 3, 6, 2], &[0, 1, 2, 3, 4]),
        (&[360, 400], &[0, 1]),
    ];
    for ((shape, axes), kind) in
        sample(shapes.into_iter().flat_map(|shape| KINDS.map(|kind| (shape, kind))))
    {
        Case::dense(usual(kind, shape, axes), DType::F32).check(LIMIT);
    }
}

/// A shape, and its axes to transform with their lengths, some of them cut or padded.
fn random_signals(random: &mut Random) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
    let rank = random.random_range(1..=4);
    let mut shape: Vec<usize> =
        (0..rank).map(|_| random.random_range(1..=[0, 40, 40, 20, 9][rank])).collect();
    let mut axes = Vec::from_iter(0..rank);
    axes.shuffle(random);
    axes.truncate(random.random_range(1..=rank));
    if rank <= 2 && random.random() {
        shape.iter_mut().for_each(|len| *len = len.div_ceil(16));
        shape[axes[0]] = random.random_range(128..700);
    }
    let mut length =
        |len: usize| if random.random_ratio(1, 3) { random.random_range(1..=2 * len) } else { len };
    let lengths = axes.iter().map(|&axis| length(shape[axis])).collect();
    (shape, axes, lengths)
}

fn random_scaling(random: &mut Random) -> Scaling {
    *[Scaling::Backward, Scaling::Ortho, Scaling::Forward].choose(random).unwrap()
}

#[test]
fn random_transforms_are_right_with_any_strides_dtypes_and_modes() {
    for random in sample(0..2500).map(seeded).collect::<Vec<_>>().iter_mut() {
        let (mut shape, axes, lengths) = random_signals(random);
        let (kind, inverse) = (*KINDS.choose(random).unwrap(), random.random());
        let direction = if inverse { Direction::Inverse } else { Direction::Forward };
        let mut transform = Transform::new(kind, direction, axes.iter().map(|&axis| axis as isize))
            .with_lengths(lengths.clone())
            .with_scaling(random_scaling(random));
        if random.random_ratio(1, 3) {
            let modes = axes.iter().zip(lengths).map(|(&axis, len)| {
                let onesided = kind != Kind::ComplexToComplex && Some(&axis) == axes.last();
                let low = random.random_range(0..=if onesided { len / 2 + 1 } else { len });
                let modes = Modes {
                    low,
                    high: if onesided { 0 } else { random.random_range(0..=len - low) },
                };
                if kind == Kind::ComplexToReal || (kind == Kind::ComplexToComplex && inverse) {
                    shape[axis] = modes.count();
                }
                modes
            });
            transform = transform.with_modes(modes);
        }
        Case::irregular(Request::Transform(transform.problem(&shape).unwrap()), random)
            .check(LOOSE_LIMIT);
    }
}

#[test]
fn random_filters_are_right() {
    for random in sample(0..800).map(seeded).collect::<Vec<_>>().iter_mut() {
        let (shape, axes, lengths) = random_signals(random);
        let filter =
            SpectralFilter::new(axes.iter().map(|&axis| axis as isize)).with_lengths(lengths);
        let spectrum = filter.problem(&shape, &[]).unwrap().forward.output_shape;
        let weights = spectrum[random.random_range(0..=1)..].iter();
        let weights: Vec<_> =
            weights.map(|&len| if random.random_ratio(1, 4) { 1 } else { len }).collect();
        Case::irregular(Request::Filter(filter.problem(&shape, &weights).unwrap()), random)
            .check(LOOSE_LIMIT);
    }
}

#[test]
fn random_short_time_transforms_are_right_both_ways() {
    for random in sample(0..300).map(seeded).collect::<Vec<_>>().iter_mut() {
        let longest = *[8, 40, 160].choose(random).unwrap();
        let frame_len = random.random_range(1..=longest);
        let hop_len = random.random_range(1..=frame_len + 2);
        let padding = *[Padding::None, Padding::Zeros, Padding::Reflect].choose(random).unwrap();
        let stft = Stft::new(frame_len, hop_len)
            .with_padding(padding)
            .with_scaling(random_scaling(random));
        let window = [if random.random() { frame_len } else { random.random_range(1..=frame_len) }];
        let samples = frame_len + random.random_range(0..120 * hop_len);
        let forward = stft.problem(&[2, 1, samples][random.random_range(0..3)..], &window).unwrap();
        let length = random.random::<bool>().then(|| random.random_range(0..2 * samples));
        let inverse = stft.inverse_problem(&forward.spectrum_shape, &window, length).unwrap();
        for problem in [forward, inverse] {
            Case::irregular(Request::Stft(problem), random).check(LOOSE_LIMIT);
        }
    }
}

#[test]
fn an_empty_input_gives_zeros_or_nothing() {
    for kind in KINDS {
        for (shape, len) in [([3, 0], 6), ([0, 4], 4), ([3, 4], 0)] {
            let problem =
                Transform::new(kind, Direction::Forward, [1]).with_lengths([len]).problem(&shape);
            Case::dense(Request::Transform(problem.unwrap()), DType::F16).check(0.0);
        }
    }
}

#[test]
fn nan_and_infinity_stay_in_their_own_signal() {
    let shapes: [&[usize]; 10] = [
        &[35, 16],
        &[35, 15],
        &[35, 37],
        &[35, 5, 7],
        &[3, 33, 45],
        &[3, 64, 96],
        &[3, 514],
        &[3, 2048],
        &[3, 4095],
        &[3, 1009],
    ];
    for (shape, kind) in
        sample(shapes.into_iter().flat_map(|shape| KINDS.map(|kind| (shape, kind))))
    {
        let mut case = Case::dense(usual(kind, shape, &Vec::from_iter(1..shape.len())), DType::F32);
        let clean: Vec<_> = levels().map(|simd| (simd, case.run(simd, None))).collect();
        let (mut values, poisoned) = (case.input.values(), [1, shape[0] - 1]);
        let per_signal = values.len() / shape[0];
        (values[poisoned[0] * per_signal], values[poisoned[1] * per_signal]) =
            (f64::NAN, f64::INFINITY);
        case.input.fill(values);
        for (simd, clean) in clean {
            let (got, len) = (case.run(simd, None), clean.len() / shape[0]);
            for (signal, (got, clean)) in got.chunks(len).zip(clean.chunks(len)).enumerate() {
                assert_eq!(
                    got == clean,
                    !poisoned.contains(&signal),
                    "signal {signal} with {simd}: {case}"
                );
            }
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let stft = Stft::new(512, 24).with_padding(Padding::Reflect);
    let requests = [
        usual(Kind::RealToComplex, &[3001, 14, 14], &[1, 2]),
        usual(Kind::ComplexToReal, &[3, 300, 301], &[1, 2]),
        usual(Kind::RealToComplex, &[1 << 20], &[0]),
        usual(Kind::ComplexToReal, &[500_175], &[0]),
        usual(Kind::ComplexToReal, &[32 * 19 * 23 * 37], &[0]),
        usual(Kind::RealToComplex, &[32 * 15_625], &[0]),
        usual(Kind::ComplexToComplex, &[16 * 15_625], &[0]),
        Request::Filter(SpectralFilter::new([0]).problem(&[1 << 19], &[(1 << 18) + 1]).unwrap()),
        usual(Kind::RealToComplex, &[1, 700, 900], &[1, 2]),
        usual(Kind::ComplexToComplex, &[100_003], &[0]),
        Request::Filter(SpectralFilter::new([1, 2]).problem(&[37, 90, 180], &[90, 91]).unwrap()),
        Request::Stft(stft.problem(&[2, 20_000], &[512]).unwrap()),
        Request::Stft(stft.inverse_problem(&[2, 801, 257], &[512], None).unwrap()),
    ];
    for case in sample(requests).map(|request| Case::dense(request, DType::F32)) {
        let simd = Simd::in_use().unwrap();
        let alone = case.run(simd, None);
        for count in [2, 7] {
            let threads = Backwards { count, tasks_run: AtomicUsize::new(0) };
            assert!(case.run(simd, Some(&threads)) == alone, "{count} threads: {case}");
            assert!(threads.tasks_run.load(Ordering::Relaxed) > 1, "not shared out: {case}");
        }
    }
}

#[test]
fn a_small_call_stays_on_the_calling_thread() {
    let threads = Backwards { count: 8, tasks_run: AtomicUsize::new(0) };
    let case = Case::dense(usual(Kind::RealToComplex, &[64, 14, 14], &[1, 2]), DType::F32);
    case.run(Simd::in_use().unwrap(), Some(&threads));
    assert_eq!(threads.tasks_run.into_inner(), 0);
}

#[test]
#[cfg(any(target_arch = "aarch64", target_arch = "wasm32"))]
fn the_vector_unit_is_used() {
    assert!(["neon", "simd128"].contains(&Simd::available().next().unwrap().name()));
}
