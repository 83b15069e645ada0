//! The Fourier operators: those that dftops supplies to every host, and ONNX's own two.

use dftops_core::operator::standard::{self, Dft};
use dftops_core::operator::{self, Node, checked_lengths, lengths_in_shape};
use dftops_kernel::Expr;

use super::arguments::{missing, size};
use super::{Arguments, Body, Operator, Outputs, one, onnx};
use crate::fourier::{self, float_of};
use crate::ops::{self, Slide};
use crate::{Error, Tensor};

pub(super) fn operators() -> Vec<Operator> {
    let supplied = operator::Operator::ALL.map(|it| Operator {
        name: format!("{}.{}", it.domain(), it.name()),
        inputs: it.tensor_inputs()..=it.tensor_inputs() + usize::from(it.takes_lengths()),
        attributes: it.attributes().iter().map(|&(name, _)| name).collect(),
        body: Body::Fourier(it),
        setting: None,
        function: Default::default(),
    });
    let standard = [
        onnx("DFT", 1..=3, "axis inverse onesided", Body::Kernels { data: 1, run: dft }),
        onnx("STFT", 2..=4, "onesided", Body::Kernels { data: 1, run: stft }),
    ];
    supplied.into_iter().chain(standard).collect()
}

pub(super) fn supplied(operator: operator::Operator, it: &Arguments) -> Result<Tensor, Error> {
    let attributes = it.attributes.0.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let (node, count) = (Node::new(operator, attributes)?, operator.tensor_inputs());
    let tensors = (0..count).map(|position| it.tensor(position)).collect::<Result<Vec<_>, _>>()?;
    let lengths = match it.optional(count).and_then(|last| lengths_in_shape(last.shape())) {
        Some(lengths) => lengths.to_vec(),
        None => checked_lengths(&it.ints(count, "")?.unwrap_or_default())?,
    };
    let shapes: Vec<_> = tensors.iter().map(|tensor| tensor.shape()).collect();
    let call = node.call(float_of(tensors[0])?, &shapes, &lengths)?;
    fourier::run(&call, tensors[0], tensors.get(1).copied())
}

fn transformed(dft: Dft, tensor: &Tensor) -> Outputs {
    one(fourier::run(&dft.call(float_of(tensor)?, tensor.shape())?, tensor, None))
}

fn dft(it: &Arguments) -> Outputs {
    let dft = Dft {
        axis: it.int(2, "axis")?.unwrap_or(Dft::default_axis(i64::MAX)),
        length: it.int(1, "dft_length")?,
        is_inverse: it.attributes.flag("inverse", false)?,
        is_onesided: it.attributes.flag("onesided", false)?,
    };
    transformed(dft, it.tensor(0)?)
}

fn stft(it: &Arguments) -> Outputs {
    let (signal, window) = (it.tensor(0)?, it.optional(2));
    let step = it.int(1, "frame_step")?.ok_or_else(|| missing("frame_step"))?;
    let frame_length = it.int(3, "frame_length")?;
    let window_of = |len: usize| match window {
        Some(window) => window.reshaped(&[len]),
        None => ops::scalar(signal.dtype(), 1.0)?.broadcast_to(&[len]),
    };
    if it.attributes.flag("onesided", true)? {
        let call = standard::stft(
            float_of(signal)?,
            signal.shape(),
            step,
            window.map(Tensor::shape),
            frame_length,
        )?;
        let window = call.operand().map(|layout| window_of(layout.shape()[0])).transpose()?;
        return one(fourier::run(&call, signal, window.as_ref()));
    }
    let signal = match *signal.shape() {
        [batch, samples] => signal.reshaped(&[batch, samples, 1])?,
        [_, _, _] => signal.clone(),
        _ => return Err(invalid!("the signal must be [batch, samples, 1 or 2], but is {signal}")),
    };
    let implied_len = window.map_or(signal.shape()[1], Tensor::len);
    let len = frame_length.map_or(Ok(implied_len), |len| size("frame_length", len))?;
    let slide = Slide::new(len, size("frame_step", step)?, 1)?;
    let frames = ops::windows(&signal, 1, &[slide], 0.0)?.permuted(&[0, 1, 3, 2])?;
    let window = window_of(len)?.reshaped(&[len, 1])?;
    let frames = ops::map("window", Expr::input(0) * Expr::input(1), &[&frames, &window])?;
    transformed(Dft { axis: 2, length: None, is_inverse: false, is_onesided: false }, &frames)
}
