//! Plans that the caches of another machine might make the planner choose.

use dftops_core::operator::Attribute::{Int, Ints};
use dftops_core::operator::{Node, Operator};
use dftops_core::reference::relative_l2;
use dftops_core::{DType, Direction, Kind, Modes, Request, Scaling, SpectralFilter, Transform};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::case::{Case, levels, sample, seeded};
use super::results::{KINDS, LIMIT, LOOSE_LIMIT, usual};
use crate::Simd;
use crate::run::Traffic;

fn filter(shape: &[usize], lengths: &[usize]) -> Request {
    let filter = SpectralFilter::new(1..shape.len() as isize).with_lengths(lengths.to_vec());
    let spectrum = filter.problem(shape, &[]).unwrap().forward.output_shape;
    Request::Filter(filter.problem(shape, &spectrum).unwrap())
}

/// The three kinds of transform and the filter, over all the axes but the first.
fn requests(shape: &[usize]) -> impl Iterator<Item = Request> {
    let axes = Vec::from_iter(1..shape.len());
    KINDS.map(|kind| usual(kind, shape, &axes)).into_iter().chain([filter(shape, &shape[1..])])
}

#[test]
fn every_plan_is_right_with_rows_and_columns_left_over() {
    let lines =
        [128, 135, 512, 544, 1024, 1155, 1200, 2 * 509, 17 * 61, 1009].map(|len| vec![2, len]);
    let planes = [
        [1, 40],
        [2, 16],
        [3, 15],
        [32, 32],
        [33, 35],
        [34, 70],
        [37, 49],
        [48, 16],
        [64, 14],
        [64, 45],
        [80, 48],
    ];
    let shapes = lines.into_iter().chain(planes.map(|[rows, columns]| vec![2, rows, columns]));
    for shape in sample(shapes) {
        for request in requests(&shape) {
            Case::dense(request.clone(), DType::F32).check_rivals(LIMIT);
            Case::dense(request, DType::F64).check_rivals(LIMIT);
        }
    }
}

#[test]
fn every_plan_of_a_line_pads_and_crops_in_any_layout() {
    for random in sample(0..120).map(seeded).collect::<Vec<_>>().iter_mut() {
        let (shape, len) = ([2, random.random_range(1..900)], random.random_range(128..900));
        let direction = if random.random() { Direction::Inverse } else { Direction::Forward };
        let transform = Transform::new(*KINDS.choose(random).unwrap(), direction, [1]);
        let request = match random.random_ratio(1, 4) {
            true => filter(&shape, &[len]),
            false => Request::Transform(transform.with_lengths([len]).problem(&shape).unwrap()),
        };
        Case::irregular(request, random).check_rivals(LOOSE_LIMIT);
    }
}

#[test]
fn every_plan_of_a_plane_is_right_in_any_layout() {
    for random in sample(0..100).map(seeded).collect::<Vec<_>>().iter_mut() {
        let shape = [2, random.random_range(1..40), random.random_range(8..40)];
        let direction = if random.random() { Direction::Inverse } else { Direction::Forward };
        let transform = Transform::new(*KINDS.choose(random).unwrap(), direction, [1, 2]);
        let request = match random.random_ratio(1, 4) {
            true => filter(&shape, &shape[1..]),
            false => Request::Transform(transform.problem(&shape).unwrap()),
        };
        Case::irregular(request, random).check_rivals(LOOSE_LIMIT);
    }
}

/// A deal takes only whole vectors.
#[test]
fn a_dealt_line_pads_and_crops() {
    let mut deals = 0;
    for random in sample(0..60).map(seeded).collect::<Vec<_>>().iter_mut() {
        let len = 32 * random.random_range(16..40);
        let shape = [2, random.random_range(1..len + 50)];
        let direction = if random.random() { Direction::Inverse } else { Direction::Forward };
        let transform = Transform::new(*KINDS.choose(random).unwrap(), direction, [1]);
        let request = match random.random() {
            true => filter(&shape, &[len]),
            false => Request::Transform(transform.with_lengths([len]).problem(&shape).unwrap()),
        };
        let case = Case::dense(request, *[DType::F32, DType::F64].choose(random).unwrap());
        case.check_rivals(LOOSE_LIMIT);
        deals += count_plans(&case, "deal");
    }
    assert!(deals > 0);
}

#[test]
fn every_plan_of_a_real_plane_scales_it_and_gives_either_half_or_both() {
    let planes = [[32, 64], [64, 40], [20, 70], [15, 33]];
    for (seed, [rows, columns]) in sample((0..8).flat_map(|seed| planes.map(|plane| (seed, plane))))
    {
        for kind in [Kind::RealToComplex, Kind::ComplexToComplex] {
            let direction = [Direction::Forward, Direction::Inverse][seed as usize % 2];
            let transform = Transform::new(kind, direction, [1, 2]).with_scaling(Scaling::Ortho);
            let request = Request::Transform(transform.problem(&[2, rows, columns]).unwrap());
            Case::of_real_input(request, &mut seeded(seed)).check_rivals(LIMIT);
        }
    }
}

#[test]
fn every_plan_of_a_complex_plane_takes_its_shifts() {
    let mut rolled_folds = 0;
    for random in sample(0..80).map(seeded).collect::<Vec<_>>().iter_mut() {
        let lens = [[6, 15, 32, 34, 48, 49], [8, 10, 17, 32, 38, 64]];
        let [rows, columns] = lens.map(|lens| *lens.choose(random).unwrap());
        let mut draw =
            |most: i64| Ints((0..2).map(|_| random.random_range(-most..=most)).collect());
        let mut attributes =
            vec![("input_shifts", draw(1)), ("output_shifts", draw(1)), ("output_rolls", draw(3))];
        attributes.push(("axes", Ints(if random.random() { vec![1, 2] } else { vec![2, 1] })));
        attributes.push(("inverse", Int(random.random_range(0..2))));
        let node = Node::new(Operator::Fft, attributes).unwrap();
        let call = node.call(DType::F32, &[&[2, rows, columns, 2]], &[]).unwrap();
        let dtype = *[DType::F32, DType::F64].choose(random).unwrap();
        let case = Case::dense(call.request().clone(), dtype);
        case.check_rivals(LIMIT);
        rolled_folds += count_plans(&case, "rolled");
    }
    assert!(rolled_folds > 0);
}

#[test]
fn no_plan_reads_the_imaginary_part_of_bin_zero() {
    for len in sample([64, 131, 135, 509, 512, 2 * 509, 17 * 61]) {
        let mut case = Case::dense(usual(Kind::ComplexToReal, &[1, len], &[1]), DType::F32);
        let mut bins = case.input.values();
        bins[1] = 1e20;
        case.input.fill(bins);
        case.check_rivals(LIMIT);
    }
}

#[test]
fn every_plan_of_a_few_modes_is_right() {
    let mut partial_plans = 0;
    for random in sample(0..150).map(seeded).collect::<Vec<_>>().iter_mut() {
        let lengths = match random.random_range(0..3) {
            0 => vec![random.random_range(32..100) * random.random_range(1..30)],
            1 => vec![random.random_range(1..200), random.random_range(32..50)],
            _ => vec![random.random_range(1..40), random.random_range(32..200)],
        };
        let modes = lengths.iter().enumerate().map(|(axis, &len)| {
            let is_onesided = axis + 1 == lengths.len();
            let low = random.random_range(
                usize::from(is_onesided)..=if is_onesided { len / 2 + 1 } else { len }.min(35),
            );
            let high = if is_onesided {
                0
            } else {
                random.random_range(usize::from(low == 0)..=(len - low).min(35))
            };
            Modes { low, high }
        });
        let modes: Vec<_> = modes.collect();
        let kind = *KINDS[..2].choose(random).unwrap();
        let held = if kind == Kind::RealToComplex {
            lengths.clone()
        } else {
            modes.iter().map(|modes| modes.count()).collect()
        };
        let direction = if random.random() { Direction::Inverse } else { Direction::Forward };
        let transform = Transform::new(kind, direction, 1..=lengths.len() as isize);
        let transform =
            transform.with_lengths(lengths).with_modes(modes).with_scaling(Scaling::Ortho);
        let request = Request::Transform(transform.problem(&[&[9], &held[..]].concat()).unwrap());
        let (case, limit) = match random.random_range(0..4) {
            0 => (Case::irregular(request, random), LOOSE_LIMIT),
            1 => (Case::dense(request, DType::F64), LIMIT),
            _ => (Case::dense(request, DType::F32), LIMIT),
        };
        case.check_rivals(limit);
        partial_plans += count_plans(&case, "partial sums");
    }
    assert!(partial_plans > 0);
}

fn count_plans(case: &Case, words: &str) -> usize {
    let rivals = levels().flat_map(|simd| case.rivals(simd, Traffic::NONE));
    rivals.filter(|rival| rival.description.contains(words)).count()
}

/// The plain reference is too slow here. A sweep shares only its codelets with the other plans.
#[test]
fn the_plans_of_a_long_line_agree() {
    for request in
        sample([[1, 1 << 17], [1, 91_125], [1, 320_000]].iter().flat_map(|shape| requests(shape)))
    {
        let case = Case::dense(request, DType::F32);
        let rivals = case.rivals(Simd::in_use().unwrap(), Traffic::NONE);
        let swept = case.run_rival(&rivals[0], 0);
        assert!(rivals.len() > 1 && rivals[0].description.starts_with("sweep"), "{case}");
        for rival in &rivals[1..] {
            let error = relative_l2(&case.run_rival(rival, 0), &swept);
            assert!(error <= LIMIT, "error {error:e}: {case}\n{}", rival.description);
        }
    }
}

#[test]
fn streaming_the_target_changes_no_bit() {
    let cases = [
        usual(Kind::RealToComplex, &[1501, 14, 14], &[1, 2]),
        usual(Kind::ComplexToReal, &[67, 45, 75], &[1, 2]),
        usual(Kind::RealToComplex, &[67, 45, 75], &[1, 2]),
        usual(Kind::RealToComplex, &[18, 20, 640], &[0, 1]),
        usual(Kind::ComplexToReal, &[1, 500, 528], &[1, 2]),
        usual(Kind::ComplexToComplex, &[3, 80, 96], &[1, 2]),
        filter(&[61, 4096], &[4096]),
    ];
    for case in sample(cases).map(|request| Case::dense(request, DType::F32)) {
        for simd in levels() {
            let streaming =
                case.rivals(simd, Traffic { prefetches: true, is_large: true, streams: true });
            for (plain, streaming) in case.rivals(simd, Traffic::NONE).iter().zip(&streaming) {
                let expected = case.run_rival(plain, 0);
                for offset_words in [0, 3] {
                    let is_same = case.run_rival(streaming, offset_words) == expected;
                    assert!(is_same, "with {simd}: {case}\n{}", plain.description);
                }
            }
        }
    }
}
