//! What only the ONNX operators and the cosine transform ask of the engine.

use dftops_core::operator::Attribute::{Float, Int, Ints, Text};
use dftops_core::operator::{Attribute, Node, Operator};
use dftops_core::{Cosine, CosineType, DType, Direction, Request, Scaling, reference};
use num_complex::Complex64;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::case::{Backwards, Case, sample, seeded};
use crate::{Cpu, Simd};

fn check(operator: Operator, attributes: Vec<(&str, Attribute)>, inputs: &[&[usize]]) {
    let call = Node::new(operator, attributes).unwrap().call(DType::F32, inputs, &[]).unwrap();
    Case::irregular(call.request().clone(), &mut seeded(0)).check(4e-6);
}

#[test]
fn a_scale_and_modes_on_one_axis_alone_are_right() {
    for (inverse, input) in [(0, [3, 12, 10, 2]), (1, [3, 5, 10, 2])] {
        let attributes = vec![
            ("axes", Ints(vec![1, 2])),
            ("lengths", Ints(vec![12, 0])),
            ("inverse", Int(inverse)),
            ("modes", Ints(vec![3, 0])),
            ("negative_modes", Ints(vec![2, 0])),
            ("scale", Float(-2.5)),
        ];
        check(Operator::Fft, attributes, &[&input]);
    }
    let attributes = vec![("axes", Int(1)), ("scale", Float(3.0))];
    check(Operator::SpectralFilter, attributes, &[&[3, 10], &[6, 2]]);
}

#[test]
fn short_padding_and_a_missing_envelope_are_right() {
    for pad_len in 0..=8 {
        let with = |last| {
            let lens = [("frame_length", Int(16)), ("hop_length", Int(4))];
            [&lens[..], &[("pad_length", Int(pad_len)), ("scale", Float(0.5)), last]].concat()
        };
        check(Operator::Stft, with(("pad_mode", Text("reflect".into()))), &[&[2, 301], &[16]]);
        check(Operator::Istft, with(("envelope", Int(pad_len % 2))), &[&[2, 70, 9, 2], &[16]]);
    }
}

#[test]
fn products_broadcast_and_conjugate() {
    let (rows, columns) = (7, 3001);
    let numbers = |len| (0..2 * len).map(|index| f64::from(index % 13 - 6)).collect::<Vec<_>>();
    let (left, right) = (numbers(rows), numbers(columns));
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        for (operator, sign) in [(Operator::ComplexMul, 1.0), (Operator::ComplexMulConj, -1.0)] {
            let shapes = [&[rows as usize, 1, 2][..], &[columns as usize, 2]];
            let call = Node::new(operator, []).unwrap().call(dtype, &shapes, &[]).unwrap();
            let mut got = dtype.encode(numbers(rows * columns));
            let [a, b] = [&left, &right].map(|values| dtype.encode(values.iter().copied()));
            Cpu::new().with_engine(|engine| engine.call(&call, &a, &b, &mut got)).unwrap().unwrap();

            let pairs = left.chunks(2).flat_map(|a| right.chunks(2).map(move |b| (a, b)));
            let products =
                pairs.map(|(a, b)| Complex64::new(a[0], a[1]) * Complex64::new(b[0], sign * b[1]));
            let expected: Vec<_> = products.flat_map(|value| [value.re, value.im]).collect();
            assert_eq!(reference::relative_l2(&dtype.decode(&got), &expected), 0.0, "{dtype}");
        }
    }
}

#[test]
fn cosine_transforms_are_right_in_any_layout_and_across_blocks() {
    let random = &mut seeded(0);
    let large = [&[203, 90][..], &[3, 70, 131], &[700, 5, 6]].map(Vec::from);
    for turn in sample(0..150) {
        let small = (0..random.random_range(1..5)).map(|_| random.random_range(1..10)).collect();
        let shape = if turn % 10 == 0 { large[turn / 10 % 3].clone() } else { small };
        let mut axes = Vec::from_iter(0..shape.len() as isize);
        axes.shuffle(random);
        axes.truncate(random.random_range(1..=shape.len()));
        let lengths = axes.iter().map(|&axis| random.random_range(1..shape[axis as usize] + 8));
        let cosine = Cosine {
            lengths: Some(lengths.collect()).filter(|_| random.random()),
            axes,
            cosine_type: *[CosineType::Two, CosineType::Three].choose(random).unwrap(),
            direction: *[Direction::Forward, Direction::Inverse].choose(random).unwrap(),
            scaling: *[Scaling::Backward, Scaling::Ortho].choose(random).unwrap(),
            orthogonalizes: Some(random.random()),
        };
        let problem = cosine.problem(&shape, random.random_ratio(1, 4)).unwrap();
        let case = Case::irregular(Request::Cosine(problem), random);
        case.check(4e-6);
        let (simd, threads) =
            (Simd::in_use().unwrap(), Backwards { count: 3, tasks_run: 0.into() });
        assert!(case.run(simd, Some(&threads)) == case.run(simd, None), "{case}");
    }
}
