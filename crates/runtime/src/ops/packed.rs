//! Products on the CPU whose weights are packed, and whose sums are finished as they are made.

use dftops_cpu::{Cpu, Engine};
use dftops_kernel::cpu::{self, Convolution, Finish, Floats};

use crate::{DataType, Device, Error, Tensor};

/// A product of `f32` with weights on one side.
#[derive(Clone)]
pub(crate) enum Product {
    /// It must be supported.
    Convolution(Convolution),
    /// By a matrix with so many rows and columns.
    Matrix([usize; 2]),
}

impl Product {
    /// The weights in the order in which the products read them.
    pub fn pack(&self, weights: &Tensor) -> Result<Tensor, Error> {
        let simd = with_engine(|engine| engine.simd)?;
        let len = match self {
            Self::Convolution(convolution) => convolution.packed_len(simd),
            &Self::Matrix(shape) => cpu::packed_matrix_len(shape, simd),
        };
        let weights = floats(weights);
        Tensor::filled_by(DataType::F32, &[len], |bytes| match self {
            Self::Convolution(it) => it.pack(&weights, bytemuck::cast_slice_mut(bytes), simd),
            Self::Matrix(_) => cpu::pack_matrix(&weights, bytemuck::cast_slice_mut(bytes), simd),
        })
    }

    /// The input's shape suits the weights, and gives an output of `shape`.
    pub fn run(
        &self,
        input: &Tensor,
        packed: &Tensor,
        finish: Finish<f32>,
        shape: &[usize],
    ) -> Result<Tensor, Error> {
        let (input, packed) = (floats(input), span(packed));
        new_output(shape, |to, engine| match self {
            Self::Convolution(it) => it.run(&input, packed, finish, (to, &shape[2..]), engine),
            &Self::Matrix([_, columns]) => {
                cpu::multiply_packed(&input, (packed, columns), finish, to, engine);
            }
        })
    }
}

/// The greatest element of each window, whose places have `lens`.
pub(super) fn max_pool(
    windows: &Convolution,
    images: &Tensor,
    lens: &[usize],
) -> Result<Tensor, Error> {
    let shape = [&images.shape()[..2], lens].concat();
    new_output(&shape, |to, engine| windows.max_pool(&floats(images), (to, lens), engine))
}

/// `write` is called unless it is empty.
fn new_output(shape: &[usize], write: impl FnOnce(&mut [f32], Engine)) -> Result<Tensor, Error> {
    let mut output = Tensor::unwritten(DataType::F32, shape, &Device::host())?;
    if !output.is_empty() {
        let to = bytemuck::cast_slice_mut(output.bytes_mut().expect("it is new"));
        with_engine(|engine| write(to, engine))?;
    }
    Ok(output)
}

fn with_engine<T>(work: impl FnOnce(Engine) -> T) -> Result<T, Error> {
    Ok(Cpu::new().with_engine(work)?)
}

/// From the lowest element to the highest, of a tensor of `f32` on the CPU.
pub(crate) fn span(tensor: &Tensor) -> &[f32] {
    bytemuck::cast_slice(tensor.span().expect("it is on the CPU"))
}

fn floats(tensor: &Tensor) -> Floats<'_> {
    Floats::new(span(tensor), tensor.layout())
}
