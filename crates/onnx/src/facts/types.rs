//! The types of nodes' outputs.

use dftops_core::DType;

use super::Facts;
use super::shape::{BROADCASTING, RANK_KEEPING, SHAPE_KEEPING, TESTS, WINDOWS, is_among};
use crate::proto::{NodeProto, Type};

const U8: Type = Type(2);

/// With the operators of the lists of shapes: their output has the type of their first input.
const TYPE_KEEPING: &str = "AffineGrid Col2Im Compress Concat DFT Det Einsum Expand Flatten Gather \
    GatherElements GatherND Gemm Identity MatMul Range Reshape STFT Squeeze Unique Unsqueeze";

impl Facts<'_> {
    pub(super) fn infer_type(&self, node: &NodeProto, output: usize) -> Option<Type> {
        let of_input = |position| self.element_type(node.input_at(position)?);
        let Some(op) = node.standard_op() else { return node.supplied().and(of_input(0)) };
        let named = |name| {
            node.int(name)
                .filter(|&number| number != 0)
                .and_then(|number| number.try_into().ok())
                .map(Type)
        };
        let declared = |position: usize| {
            let mut outputs = node.subgraphs().filter_map(|graph| graph.output.get(position));
            outputs
                .find_map(|info| info.value_type.tensor_type.elem_type.filter(|&n| n != 0))
                .map(Type)
        };
        match (op, output) {
            ("Attention" | "GRU" | "LSTM" | "RNN" | "Split", _) => of_input(0),
            ("If" | "Scan", _) => declared(output),
            ("Loop", _) => declared(output + 1),
            ("MaxPool" | "TopK" | "Unique", 1..) => Some(Type::I64),
            ("Dropout", 1) => Some(Type::BOOL),
            ("DynamicQuantizeLinear", _) => Some(if output == 1 { Type::F32 } else { U8 }),
            (_, 1..) => None,
            ("Cast", _) => named("to"),
            ("CastLike" | "Where", _) => of_input(1),
            ("DequantizeLinear", _) => named("output_dtype").or(of_input(1)),
            ("QuantizeLinear", _) => named("output_dtype").or(of_input(2)),
            ("OneHot", _) => of_input(2),
            ("QLinearConv" | "QLinearMatMul", _) => of_input(7),
            ("ConvInteger" | "MatMulInteger", _) => Some(Type::I32),
            ("ArgMax" | "ArgMin" | "NonZero" | "Shape" | "Size", _) => Some(Type::I64),
            ("IsInf" | "IsNaN", _) => Some(Type::BOOL),
            ("Bernoulli" | "EyeLike" | "RandomNormalLike" | "RandomUniformLike", _) => {
                named("dtype").or(of_input(0))
            }
            ("RandomNormal" | "RandomUniform", _) => named("dtype").or(Some(Type::F32)),
            ("ConstantOfShape", _) => {
                Some(node.find("value").map_or(Type::F32, |value| value.t.element_type()))
            }
            ("Constant", _) => match node.attribute.first()?.name() {
                "value_int" | "value_ints" => Some(Type::I64),
                "value_float" | "value_floats" => Some(Type::F32),
                _ => None,
            },
            _ if is_among(op, TESTS) => Some(Type::BOOL),
            _ if is_among(op, WINDOWS) || op == "MelWeightMatrix" => {
                named("output_datatype").or(Some(Type::F32))
            }
            // All their inputs have one type, so any that is known will do.
            ("Add" | "Concat" | "Div" | "MatMul" | "Mul" | "Sub", _) => {
                (0..node.input.len()).find_map(of_input)
            }
            _ => {
                let lists = [SHAPE_KEEPING, BROADCASTING, RANK_KEEPING, TYPE_KEEPING];
                let is_kept = op.starts_with("Reduce") || lists.iter().any(|all| is_among(op, all));
                of_input(0).filter(|_| is_kept)
            }
        }
    }

    /// Each type of real numbers that some value of this graph, or of one around it, is known to have.
    pub fn float_types(&self) -> Vec<DType> {
        let graphs = std::iter::successors(Some(self), |facts| facts.outer);
        let facts = graphs.flat_map(|graph| graph.values.values());
        let mut types: Vec<_> = facts.filter_map(|fact| fact.element).collect();
        types.sort_by_key(|element| element.0);
        types.dedup();
        types.into_iter().filter_map(Type::float).collect()
    }

    pub fn is_subgraph(&self) -> bool {
        self.outer.is_some()
    }
}
