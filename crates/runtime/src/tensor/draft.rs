//! A new tensor that is put together from parts.

use dftops_kernel::{Indexed, Launch, Strided};

use super::Positions;
use crate::{DataType, Device, Error, Tensor};

/// Nothing else shares its memory, so it may be written.
pub(crate) struct Draft(Tensor);

impl Draft {
    pub fn new(dtype: DataType, shape: &[usize], device: &Device) -> Result<Self, Error> {
        Tensor::unwritten(dtype, shape, device).map(Self)
    }

    /// Copies `source` into the view that `part` makes of the whole. That has the source's shape
    /// and type, and no two of its elements in one place.
    pub fn write(
        &mut self,
        source: &Tensor,
        part: impl FnOnce(&Strided) -> Result<Strided, dftops_kernel::Error>,
    ) -> Result<(), Error> {
        let device = self.0.device();
        let (source, target) = (source.to(device)?, self.0.view(part(self.0.layout())?)?);
        let copy = Launch::copy(source.layout(), target.layout(), device.target());
        // SAFETY: the launch was made for these two, and only this draft reaches the target.
        unsafe { device.launch(&copy, &[&source], &target) }
    }

    /// Writes every element, from where `positions` say along `axis` of `source`. Both broadcast.
    pub fn gather(
        &mut self,
        source: &Tensor,
        axis: usize,
        positions: &Positions,
    ) -> Result<(), Error> {
        assert_eq!(positions.axis_len(), source.shape()[axis]);
        self.copy_by(source, positions, (Indexed::Source, axis))
    }

    /// Copies `source` to where `positions` say along the first axis. They are distinct, and there
    /// is one for each slice of `source` along that axis.
    pub fn scatter(&mut self, source: &Tensor, positions: &Positions) -> Result<(), Error> {
        assert_eq!(
            [positions.axis_len(), positions.shape()[0]],
            [self.0.shape()[0], source.shape()[0]]
        );
        assert_eq!(self.0.shape()[1..], source.shape()[1..]);
        self.copy_by(source, positions, (Indexed::Destination, 0))
    }

    fn copy_by(
        &mut self,
        source: &Tensor,
        positions: &Positions,
        along: (Indexed, usize),
    ) -> Result<(), Error> {
        if source.is_empty() || self.0.is_empty() {
            return Ok(());
        }
        let device = self.0.device();
        let (source, positions) = (source.to(device)?, positions.on(device)?);
        let layouts = [&source, &positions, &self.0].map(Tensor::layout);
        let copy = Launch::indexed(layouts, along, device.target())?;
        // SAFETY: the launch was made for these three, the positions lie in their axis, and only
        // this draft reaches the target.
        unsafe { device.launch(&copy, &[&source, &positions], &self.0) }
    }

    pub fn finished(self) -> Tensor {
        self.0
    }
}
