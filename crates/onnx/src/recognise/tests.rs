//! Small graphs, each with the nodes that it becomes and the reason for what is left.

use super::*;
use crate::proto::{AttributeProto, TensorProto, Type, ValueInfoProto};
use dftops_core::DType;
use dftops_core::operator::Attribute;

/// A graph of opset 17, whose one input is `x`.
struct Graph(GraphProto);

impl Graph {
    /// A length of -1 is free.
    fn new(shape: &[i64]) -> Self {
        Self(GraphProto::default()).input("x", shape)
    }

    fn input(mut self, name: &str, shape: &[i64]) -> Self {
        self.0.input.push(tensor(name, Type::F32, shape, Vec::new()).declaration());
        self
    }

    fn reals(mut self, name: &str, shape: &[i64], value: f64) -> Self {
        let values = std::iter::repeat_n(value, shape.iter().product::<i64>() as usize);
        self.0.initializer.push(tensor(name, Type::F32, shape, DType::F32.encode(values)));
        self
    }

    fn ints(mut self, name: &str, values: &[i64]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.0.initializer.push(tensor(name, Type::I64, &[values.len() as i64], bytes));
        self
    }

    /// `text` is as `y = DFT x axis=1`.
    fn node(mut self, text: &str) -> Self {
        let words: Vec<_> = text.split(' ').collect();
        let (output, op_type) = (vec![words[0].into()], Some(words[2].into()));
        let mut node = NodeProto { output, op_type, ..NodeProto::default() };
        for word in &words[3..] {
            match word.split_once('=') {
                Some((name, value)) => node
                    .attribute
                    .push(AttributeProto::of(name, Attribute::Int(value.parse().unwrap()))),
                None => node.input.push((*word).into()),
            }
        }
        self.0.node.push(node);
        self
    }

    fn recognised(mut self, outputs: &[&str]) -> (Vec<Operator>, Vec<Declined>) {
        let output =
            |name: &&str| ValueInfoProto { name: Some((*name).into()), ..Default::default() };
        self.0.output = outputs.iter().map(output).collect();
        let (fusions, left) = find(&Facts::new(&self.0, Context::plain(17), None), &[]);
        (
            fusions.iter().map(|it| it.node.operator()).collect(),
            left.iter().map(|it| it.reason).collect(),
        )
    }

    #[track_caller]
    fn assert_split(self, outputs: &[&str], nodes: usize, because: &str) {
        let (operators, reasons) = self.recognised(outputs);
        assert_eq!(operators.len(), nodes, "{operators:?}");
        assert!(reasons.first().is_some_and(|reason| reason.contains(because)), "{reasons:?}");
    }
}

fn tensor(name: &str, element: Type, shape: &[i64], bytes: Vec<u8>) -> TensorProto {
    let (name, data_type, raw_data) = (Some(name.into()), Some(element.0), Some(bytes.into()));
    TensorProto { name, data_type, raw_data, dims: shape.into(), ..TensorProto::default() }
}

fn rows() -> Graph {
    Graph::new(&[4, 6, 2]).node("a = DFT x axis=1")
}

fn filter(width: i64) -> Graph {
    Graph::new(&[4, width, 1])
        .reals("gains", &[4, 1, 1], 0.5)
        .node("a = DFT x axis=1 onesided=1")
        .node("b = DFT a axis=0")
        .node("c = Mul b gains")
        .node("d = DFT c axis=0 inverse=1")
        .node("y = DFT d axis=1 onesided=1 inverse=1")
}

fn overlap_add() -> Graph {
    Graph::new(&[1, 5, 3, 2])
        .ints("last", &[-1])
        .ints("image", &[1, 10])
        .ints("block", &[1, 8])
        .node("a = DFT x axis=1 onesided=1 inverse=1")
        .node("b = Squeeze a last")
        .node("sum = Col2Im b image block")
}

#[test]
fn a_whole_chain_is_one_node_and_leaves_nothing() {
    let plane = rows().reals("half", &[], 0.5).node("b = Mul a half").node("y = DFT b axis=0");
    assert_eq!(plane.recognised(&["y"]), (vec![Operator::Fft], vec![]));
    assert_eq!(filter(6).recognised(&["y"]), (vec![Operator::SpectralFilter], vec![]));
    assert_eq!(overlap_add().recognised(&["sum"]), (vec![Operator::Istft], vec![]));
}

#[test]
fn a_step_with_no_transform_after_it_is_not_reported() {
    let scaled = rows().input("gain", &[]).node("y = Mul a gain");
    assert_eq!(scaled.recognised(&["y"]), (vec![Operator::Fft], vec![]));
}

#[test]
fn two_transforms_stay_apart_for_the_true_reason() {
    rows().node("y = DFT a axis=0").assert_split(&["a", "y"], 2, "something else reads");
    rows().node("y = DFT a axis=1").assert_split(&["y"], 2, "transformed twice");
    rows().node("y = DFT a axis=0 inverse=1").assert_split(&["y"], 2, "the other inverse");
    let scaled = rows().input("gain", &[]).node("b = Mul a gain").node("y = DFT b axis=0");
    scaled.assert_split(&["y"], 2, "known only at run time");
    let widened = rows().node("b = Cast a to=11").node("y = DFT b axis=0");
    widened.assert_split(&["y"], 2, "changes the precision");
}

#[test]
fn a_filter_stays_apart_for_the_true_reason() {
    // Without a length, the inverse of an odd or a free width may be one shorter.
    filter(7).assert_split(&["y"], 2, "axes and lengths");
    filter(-1).assert_split(&["y"], 2, "axes and lengths");
    filter(6).assert_split(&["c", "y"], 2, "something else reads");
}

#[test]
fn another_divisor_is_not_an_envelope() {
    let divided = overlap_add().reals("flat", &[10], 1.0).node("y = Div sum flat");
    divided.assert_split(&["y"], 1, "squared windows");
}

#[test]
fn a_transform_that_becomes_no_node_has_a_reason_too() {
    Graph::new(&[4, 6, 2]).node("y = DFT x onesided=1").assert_split(&["y"], 0, "must be real");
}
