use super::Attribute::{Float, Int, Ints, Text};
use super::*;
use crate::Request;
use crate::dim::Numbers;

fn node<const N: usize>(operator: Operator, attributes: [(&str, Attribute); N]) -> Node {
    Node::new(operator, attributes).unwrap()
}

fn rfft<const N: usize>(axes: &[i64], more: [(&str, Attribute); N]) -> Result<Node, Error> {
    let real = [("axes", Ints(axes.into())), ("real_input", Int(1)), ("onesided", Int(1))];
    Node::new(Operator::Fft, real.into_iter().chain(more))
}

fn shape(node: &Node, inputs: &[&[usize]], lengths: &[usize]) -> Vec<usize> {
    let shape = node.output_dims(&Numbers, inputs, lengths).unwrap();
    assert_eq!(node.call(DType::F32, inputs, lengths).unwrap().output_shape, shape);
    shape
}

#[test]
fn free_lengths_are_taken_in_order() {
    let axes = [("axes", Ints(vec![0, 1, 2])), ("lengths", Ints(vec![-1, 0, -1]))];
    let irfft = Node::new(Operator::Fft, axes.into_iter().chain([("onesided", Int(1))])).unwrap();
    assert_eq!(shape(&irfft, &[&[4, 5, 6, 2]], &[3, 11]), [3, 5, 11]);
    let refusal = Error::FreeLengths { got: 1, needed: 2 };
    assert_eq!(irfft.call(DType::F32, &[&[4, 5, 6, 2]], &[3]), Err(refusal));
}

#[test]
fn low_modes_are_cut_as_by_a_slice() {
    let node = rfft(&[0, 1], [("modes", Ints(vec![0, 4]))]).unwrap();
    assert_eq!(shape(&node, &[&[5, 20]], &[]), [5, 4, 2]);
    assert_eq!(shape(&node, &[&[5, 4]], &[]), [5, 3, 2]);
}

#[test]
fn perm_is_a_stride_of_the_output() {
    let node = rfft(&[2], [("perm", Ints(vec![2, 0, 1]))]).unwrap();
    let call = node.call(DType::F32, &[&[2, 3, 8]], &[]).unwrap();
    assert_eq!(call.output_shape, [5, 2, 3, 2]);
    assert_eq!(
        (call.output().shape(), call.output().strides_elems()),
        (&[2, 3, 5][..], &[3, 1, 6][..])
    );
}

#[test]
fn the_short_time_pair_shares_its_framing() {
    let framing = || {
        let lens = [("frame_length", Int(64)), ("hop_length", Int(16)), ("pad_length", Int(24))];
        lens.into_iter().chain([("perm", Ints(vec![0, 2, 1]))])
    };
    let [forward, inverse] =
        [Operator::Stft, Operator::Istft].map(|operator| Node::new(operator, framing()).unwrap());
    assert_eq!(shape(&forward, &[&[2, 160], &[64]], &[]), [2, 33, 10, 2]);
    assert_eq!(shape(&inverse, &[&[2, 33, 10, 2], &[64]], &[]), [2, 160]);
}

#[test]
fn both_factors_of_a_product_broadcast() {
    let product = node(Operator::ComplexMul, []);
    assert_eq!(shape(&product, &[&[3, 1, 2], &[4, 1, 5, 2]], &[]), [4, 3, 5, 2]);
    assert_eq!(product.call(DType::F32, &[&[3, 2], &[4, 2]], &[]), Err(Error::Broadcast(3, 4)));
}

#[test]
fn the_scale_multiplies_the_norm() {
    let node = rfft(&[0], [("norm", Text("ortho".into())), ("scale", Float(3.0))]).unwrap();
    let call = node.call(DType::F32, &[&[4]], &[]).unwrap();
    assert!(matches!(call.request(), Request::Transform(it) if it.scale() == 1.5));
}

#[test]
fn every_node_is_made_again_from_its_attributes() {
    let frames = || [("frame_length", Int(8)), ("hop_length", Int(3))];
    let with = |operator, more: [_; 2]| Node::new(operator, frames().into_iter().chain(more));
    for made in [
        node(Operator::Irfft, [("signal_ndim", Int(2)), ("normalized", Int(1))]),
        node(Operator::ComplexMulConj, []),
        rfft(&[0], [("input_rolls", Int(-3)), ("output_parts_axis", Int(0))]).unwrap(),
        rfft(&[0], [("output_shifts", Int(1)), ("output", Text("power".into()))]).unwrap(),
        node(Operator::SpectralFilter, [("axes", Int(1)), ("onesided", Int(0))]),
        rfft(&[1, 0], [("negative_modes", Ints(vec![2, 0])), ("inverse", Int(1))]).unwrap(),
        with(Operator::Stft, [("pad_mode", Text("reflect".into())), ("pad_length", Int(4))])
            .unwrap(),
        with(Operator::Istft, [("length", Int(-1)), ("envelope", Int(0))]).unwrap(),
        node(Operator::SpectralFilter, [("axes", Int(1)), ("perm", Ints(vec![1, 0]))]),
    ] {
        assert_eq!(Node::new(made.operator(), made.attributes()), Ok(made));
    }
}

#[test]
fn a_meaningless_attribute_is_named() {
    for (name, value) in [
        ("lengths", Ints(vec![-2])),
        ("lengths", Ints(vec![4, 4])),
        ("inverse", Int(2)),
        ("norm", Text("unit".into())),
        ("norm", Int(1)),
        ("scale", Float(f64::NAN)),
        ("modes", Int(-1)),
        ("perm", Ints(vec![0, 0])),
        ("axis", Int(0)),
        ("input_shifts", Ints(vec![1, 1])),
        ("output", Text("phase".into())),
        ("input_parts_axis", Int(0)),
        ("output_parts_axis", Int(-2)),
    ] {
        let refusal = rfft(&[0], [(name, value)]).unwrap_err().to_string();
        assert!(refusal.contains(name), "{refusal}");
    }
}

#[test]
fn a_standard_real_tensor_ends_in_an_axis_of_one() {
    let irfft = standard::Dft { axis: -2, length: Some(9), is_inverse: true, is_onesided: true };
    assert_eq!(irfft.call(DType::F32, &[3, 5, 2]).unwrap().output_shape, [3, 9, 1]);
    assert!(standard::Dft { axis: -1, ..irfft }.call(DType::F32, &[3, 5, 2]).is_err());
    let stft = standard::stft(DType::F32, &[1, 128, 1], 8, None, Some(16));
    assert_eq!(stft.unwrap().output_shape, [1, 15, 9, 2]);
}
