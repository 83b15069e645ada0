//! Operations on tensors. Each runs on its tensors' device, to which any on the CPU are copied.

mod arrange;
mod channels_last;
mod convolution;
mod gather;
mod order;
mod packed;
mod product;
mod rows;
mod running;
mod scatter;
mod window;

pub use arrange::concat;
pub(crate) use arrange::{arranged, fill, padded};
pub(crate) use channels_last::{concat_in_order, map_in_order, reshaped_in_order, run_in_order};
pub use convolution::{Channels, Conv2d, conv2d};
pub(crate) use convolution::{Geometry, pool};
use dftops_kernel::{Expr, Kernel, Launch, Reduction};
pub(crate) use gather::{gather, runs, take, take_runs};
pub(crate) use order::{counting, position_of, top};
pub(crate) use packed::{Product, span};
pub(crate) use product::einsum;
pub use product::matmul;
pub(crate) use rows::{by_rows, suits_rows};
pub(crate) use running::running;
pub(crate) use scatter::{Merge, scatter};
pub use window::Border;
pub(crate) use window::{Slide, overlap_add, windows};

use crate::{DataType, Device, Error, Function, Tensor, Value};

/// Runs a kernel on its inputs.
pub fn run(kernel: &Kernel, inputs: &[&Tensor]) -> Result<Tensor, Error> {
    run_over(kernel, inputs, None)
}

/// As [`run`], but the output may take the memory of the input at `spent`. That must be on the CPU,
/// and nothing else may reach its memory, now or later.
fn run_over(kernel: &Kernel, inputs: &[&Tensor], spent: Option<usize>) -> Result<Tensor, Error> {
    let device = device_of(inputs.iter().copied())?;
    if inputs.iter().any(|input| *input.device() != device) {
        let moved = inputs.iter().map(|input| input.to(&device)).collect::<Result<Vec<_>, _>>()?;
        return run(kernel, &moved.iter().collect::<Vec<_>>());
    }
    let layouts: Vec<_> = inputs.iter().map(|input| input.layout()).collect();
    let launch = Launch::new(kernel, &layouts, device.target())?;
    let output = match spent.filter(|&at| launch.may_overwrite(layouts[at])) {
        Some(at) => inputs[at].view(launch.output().clone())?,
        None => Tensor::unwritten(launch.output().dtype(), launch.output().shape(), &device)?,
    };
    // SAFETY: the launch was made for these inputs, and the output is new, or one that it may overwrite.
    unsafe { device.launch(&launch, inputs, &output) }?;
    match launch.remainder() {
        Some(remainder) => run(remainder, &[&output]),
        None => Ok(output),
    }
}

/// Its arguments are the kernel's inputs.
impl From<Kernel> for Function {
    fn from(kernel: Kernel) -> Self {
        Self::new(move |arguments| {
            let inputs = arguments.iter().map(Value::as_tensor).collect::<Result<Vec<_>, _>>()?;
            run(&kernel, &inputs).map(Value::from)
        })
    }
}

pub(crate) fn map(name: &str, expr: Expr, inputs: &[&Tensor]) -> Result<Tensor, Error> {
    run(&Kernel::new(name, expr)?, inputs)
}

/// The reduced axes go.
pub(crate) fn reduce(
    name: &str,
    expr: Expr,
    (op, axes): (Reduction, impl IntoIterator<Item = usize>),
    inputs: &[&Tensor],
) -> Result<Tensor, Error> {
    let axes: Vec<_> = axes.into_iter().map(|axis| axis as isize).collect();
    run(&Kernel::new(name, expr)?.reduced(op, Some(&axes), false), inputs)
}

/// A number that changes with the shapes. In an expression it would make a new kernel each time.
pub(crate) fn scalar(dtype: DataType, value: f64) -> Result<Tensor, Error> {
    Tensor::from_values(dtype, &[], [value])
}

pub(crate) fn device_of<'a>(
    tensors: impl IntoIterator<Item = &'a Tensor>,
) -> Result<Device, Error> {
    let mut gpus = tensors.into_iter().map(Tensor::device).filter(|device| !device.is_host());
    let Some(device) = gpus.next() else { return Ok(Device::host()) };
    match gpus.find(|&other| other != device) {
        Some(other) => {
            Err(invalid!("the tensors are on {device:?} and {other:?}; move them to one"))
        }
        None => Ok(device.clone()),
    }
}
