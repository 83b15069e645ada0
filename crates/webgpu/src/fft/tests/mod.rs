mod case;

use dftops_core::operator::Attribute::{Float, Int, Ints, Text};
use dftops_core::operator::{Attribute, Node, Operator};
use dftops_core::{Call, DType, Direction, Element, Kind, Layout, Request, Transform};

use self::case::{check, check_within};
use super::plan::plan;
use crate::tests::GPU;
use crate::{Error, Limits, Places};

type Attributes = Vec<(&'static str, Attribute)>;

fn call(operator: Operator, attributes: Attributes, dtype: DType, inputs: &[&[usize]]) -> Call {
    Node::new(operator, attributes).unwrap().call(dtype, inputs, &[]).unwrap()
}

/// Every row of the operator's table, in both directions, for an input of `shape` elements.
fn every_kind(attributes: &Attributes, shape: &[usize]) -> impl Iterator<Item = Call> {
    (0..8).map(move |bits| {
        let flags = ["real_input", "onesided", "inverse"].into_iter().zip(0..);
        let flags = flags.map(|(name, bit)| (name, Int(bits >> bit & 1)));
        let shape = [shape, if bits & 1 == 1 { &[] } else { &[2] }].concat();
        call(
            Operator::Fft,
            attributes.iter().cloned().chain(flags).collect(),
            DType::F32,
            &[&shape],
        )
    })
}

/// A complex transform of three lines, cut to its first `modes` bins unless that is 0.
fn lines(len: usize, modes: i64) -> Call {
    let attributes = vec![("axes", Int(1)), ("modes", Int(modes)), ("negative_modes", Int(modes))];
    call(Operator::Fft, attributes, DType::F32, &[&[3, len, 2]])
}

/// A device whose workgroups hold 64 points.
fn cramped() -> Limits {
    Limits { workgroup_bytes: 512, ..GPU.limits() }
}

#[test]
fn every_length_is_right() {
    let most = std::env::var("DFTOPS_TEST_LENGTHS").map_or(40, |most| most.parse().unwrap());
    let larger = [90, 127, 180, 400, 720, 1001, 1021, 1440, 2048, 4096];
    (1..=most).chain(larger).for_each(|len| check(&lines(len, 0)));
}

#[test]
fn long_lines_take_several_passes() {
    [66, 67, 210, 256].into_iter().for_each(|len| check_within(&lines(len, 0), &cramped()));
    [4099, 48_000, 1 << 20].into_iter().for_each(|len| check(&lines(len, 3)));
}

#[test]
fn a_line_that_fits_a_workgroup_takes_one_pass() {
    let limits = Limits { workgroup_bytes: 16 << 10, ..GPU.limits() };
    let passes = |len| plan(&lines(len, 0), &limits).unwrap().passes.len();
    assert_eq!([1, 1440, 2048, 1021, 4096, 1 << 20].map(passes), [1, 1, 1, 2, 2, 3]);
}

/// With the axis of a complex number's parts, it is as many as a tensor may have.
#[test]
fn each_of_31_axes_takes_one_pass() {
    let shape: Vec<usize> = (0..31).map(|axis| if axis % 5 == 0 { 2 } else { 1 }).collect();
    let lengths = shape.iter().map(|&len| len as i64).collect();
    let attributes = vec![("axes", Ints((0..31).collect())), ("lengths", Ints(lengths))];
    for call in every_kind(&attributes, &shape) {
        assert_eq!(plan(&call, &GPU.limits()).unwrap().passes.len(), 31);
        check(&call);
    }
}

#[test]
fn every_kind_pads_cuts_and_transposes() {
    let attributes = vec![
        ("axes", Ints(vec![3, 0, 2])),
        ("lengths", Ints(vec![4, 6, 5])),
        ("norm", Text("ortho".into())),
        ("scale", Float(-2.5)),
        ("perm", Ints(vec![2, 0, 3, 1])),
    ];
    every_kind(&attributes, &[4, 3, 4, 7]).for_each(|call| check(&call));
}

#[test]
fn every_kind_is_right_for_large_primes_and_long_lines() {
    for len in [17, 80] {
        let attributes = vec![("axes", Int(1)), ("lengths", Int(len))];
        every_kind(&attributes, &[2, 15, 3]).for_each(|call| check_within(&call, &cramped()));
    }
}

#[test]
fn only_the_kept_modes_are_held() {
    let attributes = vec![
        ("axes", Ints(vec![1, 2])),
        ("lengths", Ints(vec![17, 6])),
        ("modes", Ints(vec![3, 2])),
        ("negative_modes", Ints(vec![2, 0])),
    ];
    every_kind(&attributes, &[3, 5, 2]).for_each(|call| check(&call));
}

#[test]
fn empty_inputs_give_zeros_or_nothing() {
    for shape in [[0, 4], [3, 0]] {
        let attributes = vec![("axes", Int(1)), ("lengths", Int(4))];
        every_kind(&attributes, &shape).for_each(|call| check(&call));
    }
}

#[test]
fn more_lines_than_a_dimension_has_groups_are_right() {
    let call = call(Operator::Rfft, vec![], DType::F32, &[&[65_541, 2]]);
    let one_line_each = Limits { workgroup_bytes: 16, ..GPU.limits() };
    assert_eq!(plan(&call, &one_line_each).unwrap().passes[0].workgroups(), 65_541);
    check_within(&call, &one_line_each);
}

/// One call of each operator with an operand.
fn fused_calls(dtype: DType) -> [Call; 5] {
    let framing = || vec![("frame_length", Int(6)), ("hop_length", Int(2))];
    let filter =
        vec![("axes", Ints(vec![1, 2])), ("lengths", Ints(vec![4, 6])), ("scale", Float(3.0))];
    [
        call(Operator::SpectralFilter, filter, dtype, &[&[2, 5, 3, 7], &[4, 4, 1, 2]]),
        call(Operator::Stft, framing(), dtype, &[&[3, 31], &[5]]),
        call(Operator::Istft, framing(), dtype, &[&[3, 9, 4, 2], &[5]]),
        call(Operator::ComplexMul, vec![], dtype, &[&[7, 1, 2], &[301, 2]]),
        call(Operator::ComplexMulConj, vec![], dtype, &[&[2], &[2]]),
    ]
}

#[test]
fn filters_frames_and_products_are_right_in_every_dtype() {
    let dtypes = [DType::F32, DType::F16, DType::BF16];
    dtypes.into_iter().flat_map(fused_calls).for_each(|call| check(&call));
}

#[test]
fn strides_may_skip_and_run_backwards() {
    let spread = |layout: &Layout| {
        let strides = layout.strides_elems().iter().zip([-3, 3].into_iter().cycle());
        let strides: Vec<_> = strides.map(|(stride, factor)| stride * factor).collect();
        Layout::strided(layout.element(), layout.shape(), &strides).unwrap()
    };
    for call in fused_calls(DType::F32).into_iter().chain([lines(17, 0)]) {
        let (input, output) = (spread(call.input()), spread(call.output()));
        check(
            &Call::new(call.request().clone(), input, call.operand().map(spread), output).unwrap(),
        );
    }
}

#[test]
fn a_real_input_stands_for_a_onesided_spectrum() {
    let irfft = Transform::new(Kind::ComplexToReal, Direction::Inverse, [0, 1]);
    let [input, output] =
        [[3, 5], [3, 8]].map(|shape| Layout::dense(Element::Real(DType::F32), &shape).unwrap());
    let request = Request::Transform(irfft.problem(&[3, 5]).unwrap());
    check(&Call::new(request, input, None, output).unwrap());
}

#[test]
fn frames_are_padded_windowed_and_overlapped() {
    for (frame_len, hop_len, pad_len) in [(6, 4, 3), (6, 9, 1), (17, 5, 8), (1, 1, 0), (80, 7, 40)]
    {
        let with = |more: Attributes| {
            let lens = [("frame_length", Int(frame_len)), ("hop_length", Int(hop_len))];
            [&lens[..], &[("pad_length", Int(pad_len)), ("perm", Ints(vec![0, 2, 1]))], &more]
                .concat()
        };
        let (window, bins) = ([(frame_len as usize * 3).div_ceil(4)], frame_len as usize / 2 + 1);
        for (mode, envelope, length) in [("reflect", 1, 0), ("constant", 0, 150)] {
            let forward = with(vec![("pad_mode", Text(mode.into()))]);
            let inverse = with(vec![("envelope", Int(envelope)), ("length", Int(length))]);
            let stft = call(Operator::Stft, forward, DType::F32, &[&[2, 101], &window]);
            let istft = call(Operator::Istft, inverse, DType::F32, &[&[2, bins, 11, 2], &window]);
            [stft, istft].iter().for_each(|call| check_within(call, &cramped()));
        }
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    let (input, output) = (GPU.buffer(96).unwrap(), GPU.buffer(96).unwrap());
    let run = |call: &Call, offset_bytes| {
        let places = Places { input: input.at(offset_bytes), operand: None, output: output.at(0) };
        GPU.call(call, places, |_, source| Ok(source))
    };
    assert_eq!(run(&call(Operator::Rfft, vec![], DType::F64, &[&[4]]), 0), Err(Error::Float64));
    assert!(matches!(run(&lines(4, 0), 4), Err(Error::OutOfBounds { .. })));
    assert!(matches!(run(&lines(2, 0), 2), Err(Error::Misaligned { .. })));
    let huge = vec![("axes", Int(0)), ("lengths", Int(1 << 40)), ("modes", Int(1))];
    let huge = call(Operator::Fft, huge, DType::F32, &[&[4, 2]]);
    assert!(matches!(run(&huge, 0), Err(Error::TooLarge { .. })));
}
