//! The types of a layer's tensors.
//!
//! Arithmetic is in FP32, so each tensor may be stored in a type of its own. A weakly typed network
//! can give two inputs different ones.

use dftops_core::operator;
use dftops_core::{Call, Element, Layout};

use crate::error::Error;
use crate::shim::{self, DftopsTensor};

/// What the network declares, as TensorRT's codes.
#[derive(Clone)]
pub struct Declared {
    inputs: Vec<i32>,
    /// That of the inputs of numbers. If they differ it is FP32, which holds the range of each.
    pub output: i32,
}

impl Declared {
    /// The first `numbers` of the inputs hold numbers.
    pub fn new(inputs: &[i32], numbers: usize) -> Result<Self, Error> {
        inputs[..numbers].iter().try_for_each(|&code| shim::dtype(code).map(drop))?;
        let are_alike = inputs[..numbers].iter().all(|&code| code == inputs[0]);
        Ok(Self { inputs: inputs.into(), output: if are_alike { inputs[0] } else { shim::FP32 } })
    }

    /// `position` counts the inputs, and then the outputs.
    pub fn at(&self, position: usize) -> i32 {
        *self.inputs.get(position).unwrap_or(&self.output)
    }
}

/// A tensor of numbers may have the type that is declared for it, or that of the `first` input.
///
/// A builder that is free to choose types may not take FP16 for speed: a spectrum's first bin is
/// the sum of the signal, and passes FP16's range where no sample does.
pub fn is_allowed(declared: Option<&Declared>, position: usize, first: i32, code: i32) -> bool {
    let allows_half = declared.is_none_or(|declared| declared.output == shim::FP16);
    let is_safe = shim::dtype(code).is_ok() && (code != shim::FP16 || allows_half);
    declared.is_some_and(|declared| declared.at(position) == code) || code == first && is_safe
}

/// `call` has the type of its input throughout. This gives the other two tensors their own.
pub fn retyped(
    call: Call,
    operand: Option<&DftopsTensor>,
    output: &DftopsTensor,
) -> Result<Call, Error> {
    let as_type_of = |layout: &Layout, tensor: &DftopsTensor| -> Result<Layout, Error> {
        let dtype = shim::dtype(tensor.dtype)?;
        let element = if layout.element().is_complex() { Element::Complex } else { Element::Real };
        let layout = Layout::strided(element(dtype), layout.shape(), layout.strides_elems());
        Ok(layout.map_err(operator::Error::from)?)
    };
    let operand = call.operand().zip(operand).map(|(layout, tensor)| as_type_of(layout, tensor));
    let (operand, output) = (operand.transpose()?, as_type_of(call.output(), output)?);
    let mut retyped = Call::new(call.request().clone(), call.input().clone(), operand, output)
        .map_err(operator::Error::from)?;
    retyped.output_shape = call.output_shape;
    Ok(retyped)
}
