//! One of our operators, in the place of the nodes that the recogniser found it in.

use std::sync::OnceLock;

use dftops_onnx::recognise::{Fusion, Operand, UnitAxes};

use super::inputs::Inputs;
use crate::host::{Context, Failure, Result, Tensor};
use crate::kernel;

pub struct Fused {
    fusion: Fusion,
    /// A second input that is constant, once the first has shown its type.
    constant: OnceLock<Vec<u8>>,
}

impl Fused {
    pub fn new(fusion: Fusion) -> Self {
        Self { fusion, constant: OnceLock::new() }
    }

    pub fn run(&self, context: &Context, inputs: &Inputs) -> Result<()> {
        let Fusion { node, lengths, output_view, .. } = &self.fusion;
        let tensors = self.tensors(inputs)?;
        let dim = |name: &str, axis| inputs.get(name).ok()?.shape.get(axis).map(|&len| len as i64);
        let element = |name: &str, at| inputs.get(name).ok()?.integers().ok()?.get(at).copied();
        let lengths: Option<Vec<_>> =
            lengths.iter().map(|len| len.evaluate(&dim, &element)).collect();
        let lengths = lengths.ok_or_else(|| Failure::invalid("the inputs give it no length"))?;

        let mut call = kernel::call(node, &tensors, &lengths)?;
        call.output_shape = viewed(output_view, &call.output_shape)?;
        context.run(&call, &tensors)
    }

    fn tensors<'a>(&'a self, inputs: &'a Inputs) -> Result<Vec<Tensor<'a>>> {
        let mut tensors: Vec<Tensor> = Vec::new();
        for operand in &self.fusion.inputs {
            tensors.push(match (operand, &tensors[..]) {
                (Operand::Value { name, view }, _) => {
                    let tensor = inputs.get(name)?;
                    Tensor { shape: viewed(view, &tensor.shape)?, ..*tensor }
                }
                (Operand::Constant { shape, values }, [first]) => {
                    let dtype = first.dtype()?;
                    let bytes = self.constant.get_or_init(|| dtype.encode(values.iter().copied()));
                    Tensor { element: first.element, shape: shape.clone(), bytes }
                }
                _ => unreachable!("only a second input is ever constant"),
            });
        }
        Ok(tensors)
    }
}

fn viewed(view: &UnitAxes, shape: &[usize]) -> Result<Vec<usize>> {
    let unfit = || Failure::invalid(format!("the shape {shape:?} is not what the model declares"));
    view.shape(shape).ok_or_else(unfit)
}
