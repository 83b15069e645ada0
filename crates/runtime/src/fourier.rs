//! The Fourier operators, on any device.

use std::cell::RefCell;

use dftops_core::operator::{Contrib, Node};
use dftops_core::{Call, DType, Direction, reference};

use crate::{Device, Error, Tensor};

thread_local! {
    static RECORDED: RefCell<Option<Vec<Call>>> = const { RefCell::new(None) };
}

/// Does `work`, and lists the Fourier calls that it makes on this thread.
pub fn record_calls<T>(work: impl FnOnce() -> T) -> (T, Vec<Call>) {
    let outer = RECORDED.replace(Some(Vec::new()));
    (work(), RECORDED.replace(outer).unwrap_or_default())
}

/// Runs a call that was made for the shapes and the type of these tensors.
pub(crate) fn run(call: &Call, input: &Tensor, operand: Option<&Tensor>) -> Result<Tensor, Error> {
    if let Some(other) = operand.filter(|operand| operand.dtype() != input.dtype()) {
        return Err(Error::DType { expected: input.dtype(), got: other.dtype() });
    }
    input.device().check_support([input.dtype()])?;
    let operand = operand.map(|operand| operand.to(input.device())?.contiguous()).transpose()?;
    let input = input.contiguous()?;
    let mut output = Tensor::unwritten(input.dtype(), &call.output_shape, input.device())?;
    RECORDED.with_borrow_mut(|calls| calls.as_mut().map(|calls| calls.push(call.clone())));
    input.device().backend()?.fourier(call, &input, operand.as_ref(), &mut output)?;
    Ok(output)
}

pub(crate) fn float_of(tensor: &Tensor) -> Result<DType, Error> {
    tensor.dtype().float().ok_or_else(|| invalid!("a transform takes floats, and not {tensor}"))
}

/// Checks that a GPU does a small transform correctly.
pub(crate) fn try_out(device: &Device) -> Result<(), Error> {
    let node = Contrib::new(Direction::Forward);
    let signal = Tensor::seeded(DType::F32.into(), &[4], 0)?;
    let call = Node::Contrib(node).call(DType::F32, &[&[4]], &[])?;
    let got: Vec<_> = run(&call, &signal.to(device)?, None)?.values()?.collect();
    let expected = reference::dft(&node.problem(&[4])?, &signal.values()?.collect::<Vec<_>>());
    if reference::relative_l2(&got, &expected) < 1e-5 { Ok(()) } else { Err(Error::WrongGpuResult) }
}
