//! Planning, which needs no GPU.

mod common;

use common::{Case, dense};
use dftops_core::operator::Attribute::{Int, Ints, Text};
use dftops_core::operator::{Node, Operator};
use dftops_core::{DType, Direction, Kind, Transform};
use dftops_cuda::{Declined, Job, Limits, Plan, Strategy};

fn job(shape: &[usize], axes: &[isize], dtype: DType) -> Job {
    let transform = Transform::new(Kind::RealToComplex, Direction::Forward, axes.to_vec());
    Case::transform(&transform, shape, dtype, &mut dense).job
}

/// By the first of our own strategies that takes the job.
fn ours(shape: &[usize], axes: &[isize], architecture: u32) -> Result<Plan, Declined> {
    let (job, limits) = (job(shape, axes, DType::F32), Limits::of(architecture).unwrap());
    Plan::new(&job, Strategy::OnePass, limits)
        .or_else(|_| Plan::new(&job, Strategy::MultiPass, limits))
}

#[test]
fn a_plane_takes_one_pass_if_it_fits_and_two_if_not() {
    let passes = |shape: &[usize], axes: &[isize], architecture| {
        ours(shape, axes, architecture).unwrap().passes().len()
    };
    for [height, width] in [[14, 14], [64, 64], [90, 180], [135, 240]] {
        assert_eq!(passes(&[8, height, width], &[1, 2], 90), 1);
    }
    assert_eq!(passes(&[8, 135, 240], &[1, 2], 86), 2);
    assert_eq!(passes(&[8, 256, 256], &[1, 2], 90), 2);
    assert_eq!(passes(&[8, 720, 1440], &[1, 2], 75), 2);
    assert_eq!(passes(&[90, 180, 768], &[0, 1], 90), 2);
    assert_eq!(passes(&[8, 14, 14, 384], &[1, 2], 75), 1);
}

#[test]
fn one_pass_moves_only_the_input_and_the_output() {
    assert_eq!(
        ours(&[192, 64, 64], &[1, 2], 90).unwrap().bytes_moved(),
        192 * 64 * (64 * 4 + 33 * 8)
    );
}

#[test]
fn the_batch_size_does_not_change_the_kernel() {
    let source = |batch: &[usize]| {
        let plan = ours(&[batch, &[14, 14]].concat(), &[-2, -1], 90).unwrap();
        plan.passes().remove(0).kernel.unwrap().source
    };
    assert!([&[1][..], &[7], &[4, 768]].into_iter().all(|batch| source(batch) == source(&[])));
}

#[test]
fn the_length_of_a_signal_does_not_change_the_kernels_of_its_stft() {
    let limits = Limits::of(90).unwrap();
    let framings =
        [(400, Strategy::OnePass), (21, Strategy::OnePass), (1 << 16, Strategy::MultiPass)];
    for (frame_len, strategy) in framings {
        for (perm, pad_mode) in [([0, 1, 2], "constant"), ([0, 2, 1], "reflect")] {
            let node = |operator, more: &[_]| {
                let lens = [("frame_length", frame_len), ("hop_length", 7), ("pad_length", 9)];
                let shared = lens.map(|(name, len)| (name, Int(len))).into_iter();
                let perm = [("perm", Ints(perm.into()))];
                Node::new(operator, shared.chain(perm).chain(more.to_vec())).unwrap()
            };
            let forward = node(Operator::Stft, &[("pad_mode", Text(pad_mode.into()))]);
            let sources = |batch, hops: usize| {
                let mut shape = vec![batch, frame_len as usize + 7 * hops + hops % 7];
                [&forward, &node(Operator::Istft, &[])].map(|node| {
                    let call = node.call(DType::F32, &[&shape, &[16]], &[]).unwrap();
                    let plan = Plan::new(&Job::call(&call).unwrap(), strategy, limits).unwrap();
                    shape = call.output_shape;
                    let kernels = plan.passes().into_iter().filter_map(|pass| pass.kernel);
                    kernels.map(|kernel| kernel.source).collect::<Vec<_>>()
                })
            };
            let first = sources(1, 3000);
            for (batch, hops) in [(1, 5), (2, 29), (5, 125), (3, 1000)] {
                assert_eq!(sources(batch, hops), first, "{frame_len} {perm:?} {batch} {hops}");
            }
        }
    }
}

#[test]
fn every_promised_length_is_taken_on_the_smallest_gpu() {
    let is_smooth = |len: usize| {
        let divide_out = |rest, prime| {
            std::iter::successors(Some(rest), |rest: &usize| {
                rest.is_multiple_of(prime).then(|| rest / prime)
            })
            .last()
            .unwrap()
        };
        [2, 3, 5, 7, 11, 13].into_iter().fold(len, divide_out) == 1
    };
    let long = [48000, 1 << 20, 13_usize.pow(5), 3_usize.pow(13), 1 << 24];
    for len in (1..=20_000).filter(|&len| len <= 127 || is_smooth(len)).step_by(3).chain(long) {
        for (shape, axes) in [(&[3, len][..], &[1][..]), (&[len, 40], &[0])] {
            assert_eq!(ours(shape, axes, 75).err(), None, "{shape:?}");
        }
    }
}

#[test]
fn dozens_of_axes_are_planned() {
    let passes = |shape: &[usize], step| {
        let axes: Vec<_> = (0..shape.len() as isize).step_by(step).collect();
        ours(shape, &axes, 90).map(|plan| plan.passes().len())
    };
    assert_eq!(passes(&[1; 64], 1), Ok(1));
    assert_eq!(passes(&[2; 14], 1), Ok(1));
    assert_eq!(passes(&[2; 24], 1), Ok(2));
    assert_eq!(passes(&[3; 15], 1), Ok(2));
    assert_eq!(passes(&[2, 1, 1].repeat(21), 1), Ok(2));
    // The batch axes between them cannot be merged.
    assert_eq!(passes(&[2; 40], 2), Ok(2));
    assert_eq!(passes(&[2; 40], 1), Err(Declined::TooManySamples(1 << 40)));
}

#[test]
fn a_strategy_says_why_it_declines() {
    let limits = Limits::of(90).unwrap();
    let why = |job: Job, strategy| Plan::new(&job, strategy, limits).err();
    assert_eq!(
        why(job(&[131], &[0], DType::F32), Strategy::OnePass),
        Some(Declined::LargePrime { len: 131 })
    );
    assert_eq!(why(job(&[8], &[0], DType::F64), Strategy::OnePass), Some(Declined::Double));
    assert_eq!(
        why(job(&[8], &[0], DType::F32), Strategy::MultiPass),
        Some(Declined::NothingToSplit)
    );
    assert_eq!(
        why(job(&[2; 4], &[0, 1, 2, 3], DType::F32), Strategy::Cufft),
        Some(Declined::TooManyAxes(4))
    );
}

#[test]
fn a_smaller_shape_never_needs_more_workspace() {
    let workspace = |shape: [usize; 3]| job(&shape, &[1, 2], DType::F32).workspace_bytes();
    let lens = [0, 1, 2, 3, 4, 7, 8, 90, 720, 1024, 1025, 5000];
    let count = lens.len() - 1;
    for at in
        (0..count.pow(3)).map(|flat| [flat / count / count, flat / count % count, flat % count])
    {
        for axis in 0..3 {
            let shape = at.map(|at| lens[at]);
            let mut larger = shape;
            larger[axis] = lens[at[axis] + 1];
            assert!(workspace(shape) <= workspace(larger), "{shape:?} and {larger:?}");
        }
    }
}

/// An engine has the workspace that the release which built it asked for.
#[test]
fn no_shape_needs_more_workspace_than_the_first_release_gave_it() {
    for [batch, height, width] in
        [[1, 1, 4], [3, 14, 14], [768, 90, 180], [1, 720, 1440], [20, 720, 1440]]
    {
        let spectra = batch * if width > 1024 { 4 } else { 3 };
        let given = 8 * height * (spectra * (width / 2 + 1) + 8 * width) + (1 << 20);
        assert!(job(&[batch, height, width], &[1, 2], DType::F32).workspace_bytes() <= given);
    }
}

#[test]
fn two_passes_take_any_batch_in_chunks_of_the_same_kernels() {
    let shapes: [&[usize]; 5] =
        [&[720, 1440], &[90, 180, 768], &[720, 1440, 20], &[256, 256, 1000], &[2048, 2048, 64]];
    for shape in shapes {
        let [one, many] =
            [1, 37].map(|batch| ours(&[&[batch], shape].concat(), &[1, 2], 90).unwrap().passes());
        for (one, many) in one.into_iter().zip(many) {
            assert!(many.description.ends_with("chunks"), "{}", many.description);
            assert_eq!(one.kernel.unwrap().source, many.kernel.unwrap().source);
        }
    }
}
