//! ONNX's own `DFT` and `STFT`, one node at a time, with arguments that come at run time.

use std::{iter, slice};

use dftops_core::operator::standard::{self, Dft};
use dftops_onnx::proto::NodeProto;

use super::inputs::Inputs;
use crate::host::{Context, Failure, Result, Tensor};

pub struct Standard {
    node: NodeProto,
    opset: i64,
}

impl Standard {
    /// `None` for any other node, and for an `STFT` with both halves of the spectrum.
    pub fn new(node: &NodeProto, opset: i64) -> Option<Self> {
        let is_ours = match node.standard_op()? {
            "DFT" => true,
            "STFT" => node.int("onesided") != Some(0),
            _ => false,
        };
        is_ours.then(|| Self { node: node.clone(), opset })
    }

    pub fn run(&self, context: &Context, inputs: &Inputs) -> Result<()> {
        let node = &self.node;
        let tensor = |position| node.input_at(position).map(|name| inputs.get(name)).transpose();
        let scalar = |position| node.input_at(position).map(|name| inputs.scalar(name)).transpose();
        let missing = || Failure::invalid("an input is missing");
        let input = tensor(0)?.ok_or_else(missing)?;
        let dtype = input.dtype()?;

        if node.op_type() == "DFT" {
            let dft = Dft {
                axis: scalar(2)?.or(node.int("axis")).unwrap_or(Dft::default_axis(self.opset)),
                length: scalar(1)?,
                is_inverse: node.int("inverse").unwrap_or(0) != 0,
                is_onesided: node.int("onesided").unwrap_or(0) != 0,
            };
            return context.run(&dft.call(dtype, &input.shape)?, slice::from_ref(input));
        }
        let (step, window) = (scalar(1)?.ok_or_else(missing)?, tensor(2)?);
        let window_shape = window.map(|window| &window.shape[..]);
        let call = standard::stft(dtype, &input.shape, step, window_shape, scalar(3)?)?;
        if let Some(window) = window {
            return context.run(&call, &[input.clone(), window.clone()]);
        }
        // An empty batch may have frames of any length, and needs no window.
        let frame = call.operand().filter(|_| !input.bytes.is_empty());
        let frame_len = frame.map_or(0, |frame| frame.shape()[0]);
        let bytes = &dtype.encode(iter::repeat_n(1.0, frame_len));
        context.run(&call, &[input.clone(), Tensor { shape: vec![frame_len], bytes, ..*input }])
    }
}
