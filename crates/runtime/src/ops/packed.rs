//! Products on the CPU whose weights are packed, and whose sums are finished as they are made.

use dftops_cpu::{Cpu, Engine, Simd};
use dftops_kernel::cpu::{self, Convolution, Fill, Finish, Floats, HAS_DIRECT_PRODUCTS};

use crate::{DataType, Device, Error, Tensor};

/// A product of `f32` with weights on one side.
#[derive(Clone)]
pub(crate) enum Product {
    /// It must be supported.
    Convolution(Convolution),
    /// By a matrix with so many rows and columns.
    Matrix([usize; 2]),
}

/// With fewer channels than this, a tap is too short to repay looking up its address.
const MIN_TAP_LEN: usize = 16;

impl Product {
    /// With the channels last in memory, if that is wanted and suits it.
    pub fn with_channels_last(mut self, is_wanted: bool) -> Self {
        if let (Self::Convolution(it), Ok(simd)) = (&mut self, Simd::in_use()) {
            it.is_channels_last = is_wanted && it.suits_channels_last(simd);
        }
        self
    }

    pub fn is_channels_last(&self) -> bool {
        HAS_DIRECT_PRODUCTS && matches!(self, Self::Convolution(it) if it.is_channels_last)
    }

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
        match self {
            Self::Convolution(convolution) => {
                let (it, images) = in_its_order(convolution, input, shape)?;
                new_images(&it, shape, |to, engine| {
                    it.run(&floats(&images), span(packed), finish, (to, &shape[2..]), engine);
                })
            }
            &Self::Matrix([_, columns]) => new_output(shape, |to, engine| {
                cpu::multiply_packed(&floats(input), (span(packed), columns), finish, to, engine);
            }),
        }
    }
}

/// The images as a convolution with an output of `shape` reads them best, and the convolution that
/// is then left.
fn in_its_order(
    convolution: &Convolution,
    images: &Tensor,
    shape: &[usize],
) -> Result<(Convolution, Tensor), Error> {
    let (mut convolution, mut images) = (convolution.clone(), images.clone());
    if !(HAS_DIRECT_PRODUCTS && convolution.is_channels_last) {
        let images = if images.has_channels_last() { images.contiguous()? } else { images };
        return Ok((convolution, images));
    }
    // Once its rows are padded, the taps along one are a single run of elements.
    let Convolution { groups, inputs, fill, is_transposed, .. } = convolution;
    let (axis, taps) = (shape.len() - 1, convolution.taps.last_mut().expect("it has an axis"));
    let is_narrow = groups == 1 && inputs < MIN_TAP_LEN && !is_transposed && !images.is_empty();
    if is_narrow && taps.len > taps.stride && taps.dilation == 1 {
        let (len, before) = (images.shape()[axis], std::mem::take(&mut taps.pad));
        let reach = (shape[axis] - 1) * taps.stride + taps.len;
        let (pixels, mut pads) = (images.channels_moved_last()?, vec![[0, 0]; shape.len()]);
        pads[axis - 1] = [before, reach.saturating_sub(before + len)];
        let padded = match fill {
            Fill::Zeros => super::padded(&pixels, &pads, &super::scalar(DataType::F32, 0.0)?)?,
            _ => super::take(&pixels, axis - 1, reach, |at| {
                fill.source(at as i64 - before as i64, len).expect("the axis is not empty")
            })?,
        };
        images = padded.channels_moved_back()?;
    }
    if images.strides_elems()[1] != 1 {
        images = images.channels_moved_last()?.copied()?.channels_moved_back()?;
    }
    Ok((convolution, images))
}

/// The greatest element of each window, in an output of `shape`.
pub(super) fn max_pool(
    windows: &Convolution,
    images: &Tensor,
    shape: &[usize],
) -> Result<Tensor, Error> {
    new_images(windows, shape, |to, engine| {
        windows.max_pool(&floats(images), (to, &shape[2..]), engine);
    })
}

/// As [`new_output`], in the order that the convolution writes.
fn new_images(
    convolution: &Convolution,
    shape: &[usize],
    write: impl FnOnce(&mut [f32], Engine),
) -> Result<Tensor, Error> {
    if !(HAS_DIRECT_PRODUCTS && convolution.is_channels_last) {
        return new_output(shape, write);
    }
    new_output(&[&shape[..1], &shape[2..], &shape[1..2]].concat(), write)?.channels_moved_back()
}

/// `write` is called unless it is empty.
pub(super) fn new_output(
    shape: &[usize],
    write: impl FnOnce(&mut [f32], Engine),
) -> Result<Tensor, Error> {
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
