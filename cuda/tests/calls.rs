//! What only the ONNX operators ask for, with each strategy.

mod common;

use common::{Case, limits};
use dftops_core::DType;
use dftops_core::operator::Attribute::{Float, Int, Ints, Text};
use dftops_core::operator::{Attribute, Node, Operator};
use dftops_cuda::{Buffers, DevicePtr, Executable, Limits, Strategy};

type Attributes<'a> = &'a [(&'a str, Attribute)];

fn case(operator: Operator, attributes: Attributes, dtype: DType, inputs: &[&[usize]]) -> Case {
    let node = Node::new(operator, attributes.to_vec()).unwrap();
    Case::call(node.call(dtype, inputs, &[]).unwrap())
}

/// With so little shared memory, `multi-pass` splits a lone axis of a few hundred samples.
fn check(operator: Operator, attributes: Attributes, inputs: &[&[usize]]) {
    let case = case(operator, attributes, DType::F32, inputs);
    case.check_strategy(Strategy::Cufft, limits());
    case.check_strategy(Strategy::OnePass, limits());
    case.check_strategy(Strategy::MultiPass, Limits { shared_bytes: 1 << 10, ..limits() });
}

fn framing(
    pad_len: i64,
    perm: &[i64],
    last: (&'static str, Attribute),
) -> Vec<(&'static str, Attribute)> {
    let lens = [("frame_length", 300), ("hop_length", 70), ("pad_length", pad_len)];
    let rest = [("scale", Float(0.5)), ("perm", Ints(perm.into())), last];
    lens.map(|(name, len)| (name, Int(len))).into_iter().chain(rest).collect()
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_complex_transform_takes_a_real_input() {
    for inverse in [0, 1] {
        let attributes =
            [("axes", Ints(vec![2, 1])), ("real_input", Int(1)), ("inverse", Int(inverse))];
        check(Operator::Fft, &attributes, &[&[3, 5, 8]]);
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_scale_a_perm_and_modes_on_one_axis_alone_are_right() {
    for (inverse, input) in [(0, [3, 12, 10, 2]), (1, [3, 5, 10, 2])] {
        let attributes = [
            ("axes", Ints(vec![1, 2])),
            ("lengths", Ints(vec![12, 0])),
            ("inverse", Int(inverse)),
            ("modes", Ints(vec![3, 0])),
            ("negative_modes", Ints(vec![2, 0])),
            ("scale", Float(-2.5)),
            ("perm", Ints(vec![2, inverse, 1 - inverse])),
        ];
        check(Operator::Fft, &attributes, &[&input]);
    }
    let attributes =
        [("axes", Ints(vec![1, 2])), ("scale", Float(3.0)), ("perm", Ints(vec![0, 2, 1]))];
    check(Operator::SpectralFilter, &attributes, &[&[3, 4, 10], &[6, 2]]);
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn both_sides_are_shifted_with_and_without_kept_modes() {
    let shifts = [
        ("axes", Ints(vec![1, 2])),
        ("input_shifts", Ints(vec![-1, 0])),
        ("input_rolls", Ints(vec![0, 3])),
        ("output_shifts", Ints(vec![1, 1])),
    ];
    let real = [("real_input", Int(1)), ("onesided", Int(1))];
    check(Operator::Fft, &shifts, &[&[3, 7, 10, 2]]);
    check(Operator::Fft, &[&shifts[..], &real].concat(), &[&[3, 6, 12]]);
    check(
        Operator::Fft,
        &[&shifts[..], &[("onesided", Int(1)), ("inverse", Int(1))]].concat(),
        &[&[3, 5, 7, 2]],
    );
    let modes = [("modes", Ints(vec![3, 4])), ("negative_modes", Ints(vec![2, 0]))];
    check(Operator::Fft, &[&shifts[..], &real, &modes].concat(), &[&[2, 9, 10]]);
    let long = [("axes", Int(1)), ("input_rolls", Int(-14)), ("output_shifts", Int(1))];
    check(Operator::Fft, &long, &[&[2, 600, 2]]);
    check(Operator::Fft, &[&long[..], &real].concat(), &[&[2, 600]]);
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_spectrum_is_held_as_planes_or_as_one_number_for_each_bin() {
    let forward = [("axes", Ints(vec![2, 3])), ("real_input", Int(1)), ("onesided", Int(1))];
    for form in [
        ("output_parts_axis", Int(0)),
        ("output_parts_axis", Int(2)),
        ("output", Text("real".into())),
        ("output", Text("magnitude".into())),
        ("output", Text("power".into())),
    ] {
        check(
            Operator::Fft,
            &[&forward[..], std::slice::from_ref(&form)].concat(),
            &[&[2, 3, 6, 10]],
        );
        check(Operator::Stft, &framing(115, &[0, 2, 1], form), &[&[2, 700], &[280]]);
    }
    let planes = ("input_parts_axis", Int(1));
    let inverse = [("axes", Ints(vec![1, 2])), ("inverse", Int(1)), planes.clone()];
    check(Operator::Fft, &inverse, &[&[3, 2, 23, 4]]);
    check(Operator::Fft, &[&inverse[..], &[("onesided", Int(1))]].concat(), &[&[3, 2, 6, 5]]);
    check(Operator::Istft, &framing(40, &[0, 2, 1], planes), &[&[2, 2, 151, 5], &[300]]);
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn a_filter_takes_whole_spectra() {
    for (real_input, output) in [(0, "complex"), (1, "real"), (0, "magnitude")] {
        let attributes = [
            ("axes", Ints(vec![1, 2])),
            ("lengths", Ints(vec![0, 12])),
            ("onesided", Int(0)),
            ("real_input", Int(real_input)),
            ("output", Text(output.into())),
        ];
        let input = &[3, 5, 9, 2][..4 - real_input as usize];
        check(Operator::SpectralFilter, &attributes, &[input, &[5, 12, 2]]);
    }
}

/// The kernels are compiled for the first length, and serve the others too.
#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn signals_of_any_length_are_framed_with_short_padding_in_either_order() {
    for (perm, pad_mode) in [([0, 1, 2], "constant"), ([0, 2, 1], "reflect")] {
        let attributes = framing(115, &perm, ("pad_mode", Text(pad_mode.into())));
        for shape in [[2, 1301], [1, 420], [3, 2400], [2, 116]] {
            check(Operator::Stft, &attributes, &[&shape, &[280]]);
        }
    }
}

/// A host gives an empty tensor no address.
#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn the_padding_of_an_empty_signal_is_a_frame_of_zeros() {
    let attributes = framing(150, &[0, 1, 2], ("pad_mode", Text("constant".into())));
    let case = case(Operator::Stft, &attributes, DType::F32, &[&[2, 0], &[300]]);
    let stream = common::stream();
    let mut executable = Executable::new(stream.context(), &case.job, None).unwrap();
    case.check(&stream, 0, |buffers| {
        let buffers = Buffers { input: DevicePtr::NULL, ..buffers };
        // SAFETY: `check` lends buffers of the job's layouts, and waits for the stream.
        unsafe { executable.run(buffers, stream.as_ref()) }.unwrap()
    });
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn frames_add_up_to_any_length_with_and_without_the_envelope() {
    for (frames, length, envelope) in [(18, 0, 0), (5, 200, 1), (33, 2900, 0), (1, 400, 1)] {
        let mut attributes = framing(40, &[0, 2, 1], ("envelope", Int(envelope)));
        attributes.push(("length", Int(length)));
        check(Operator::Istft, &attributes, &[&[2, 151, frames, 2], &[300]]);
    }
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn frames_may_lie_outside_the_batch() {
    let attributes = framing(0, &[2, 1, 3, 0], ("norm", Text("ortho".into())));
    check(Operator::Stft, &attributes, &[&[3, 2, 700], &[300]]);
    check(Operator::Istft, &attributes, &[&[6, 2, 151, 3, 2], &[300]]);
}

#[test]
#[ignore = "needs a GPU, or scripts/on-stand-in"]
fn products_broadcast_and_conjugate() {
    let shapes: [[&[usize]; 2]; 4] = [
        [&[7, 1, 2], &[301, 2]],
        [&[3, 4, 5, 2], &[3, 4, 5, 2]],
        [&[2], &[2]],
        [&[0, 3, 2], &[1, 2]],
    ];
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        for operator in [Operator::ComplexMul, Operator::ComplexMulConj] {
            for inputs in shapes {
                let case = case(operator, &[], dtype, &inputs);
                assert_eq!(case.job.workspace_bytes(), 0);
                case.check_strategy(Strategy::OnePass, limits());
            }
        }
    }
}
