//! Positions along an axis, for gathers and scatters.

use crate::{DataType, Device, Error, Tensor};

/// A contiguous int64 tensor on the host, each of whose elements is known to lie in an axis.
/// Kernels rely on that.
pub(crate) struct Positions {
    tensor: Tensor,
    axis_len: usize,
}

impl Positions {
    /// `position` gives each, by its number in row-major order.
    pub fn new(
        shape: &[usize],
        axis_len: usize,
        mut position: impl FnMut(usize) -> Result<usize, Error>,
    ) -> Result<Self, Error> {
        let mut tensor = Tensor::unwritten(DataType::I64, shape, &Device::host())?;
        for (number, element) in tensor.elements_mut::<i64>().iter_mut().enumerate() {
            let position = position(number)?;
            assert!(position < axis_len, "a position left its axis");
            *element = position as i64;
        }
        Ok(Self { tensor, axis_len })
    }

    /// A vector of them that stands along `axis`, among `rank` axes.
    pub fn along(
        (axis, rank): (usize, usize),
        [count, axis_len]: [usize; 2],
        position: impl Fn(usize) -> usize,
    ) -> Result<Self, Error> {
        let shape: Vec<_> = (0..rank).map(|at| if at == axis { count } else { 1 }).collect();
        Self::new(&shape, axis_len, |number| Ok(position(number)))
    }

    pub fn shape(&self) -> &[usize] {
        self.tensor.shape()
    }

    pub fn axis_len(&self) -> usize {
        self.axis_len
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.tensor.elements::<i64>().iter().map(|&position| position as usize)
    }

    pub fn are_distinct(&self) -> bool {
        let mut seen = vec![0_u64; self.axis_len.div_ceil(64)];
        self.iter().all(|position| {
            let (word, bit) = (&mut seen[position / 64], 1 << (position % 64));
            std::mem::replace(word, *word | bit) & bit == 0
        })
    }

    /// As a kernel on `device` reads them.
    pub(super) fn on(&self, device: &Device) -> Result<Tensor, Error> {
        let is_narrow = !device.is_host() && i32::try_from(self.axis_len).is_ok();
        self.tensor.converted(if is_narrow { DataType::I32 } else { DataType::I64 })?.to(device)
    }
}
