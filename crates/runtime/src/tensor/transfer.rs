//! Copies: between devices, into row-major order, and out to the caller.

use dftops_kernel::{DataType, Expr, Scalar};

use super::Draft;
use crate::{Device, Error, Tensor, ops};

impl Tensor {
    /// This tensor on `device`: itself if it is there already, and else a copy.
    pub fn to(&self, device: &Device) -> Result<Self, Error> {
        crate::block_on(self.to_async(device))
    }

    /// As [`Self::to`], for a host that may not block.
    #[doc(hidden)]
    pub async fn to_async(&self, device: &Device) -> Result<Self, Error> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let on_host = if self.device().is_host() { self } else { &self.downloaded().await? };
        if device.is_host() { Ok(on_host.clone()) } else { on_host.uploaded(device) }
    }

    /// This tensor in row-major order: itself if it is so already, and else a copy.
    pub fn contiguous(&self) -> Result<Self, Error> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copied() }
    }

    /// A row-major copy on the same device.
    pub fn copied(&self) -> Result<Self, Error> {
        let mut copy = Draft::new(self.dtype(), self.shape(), self.device())?;
        copy.write(self, |whole| Ok(whole.clone()))?;
        Ok(copy.finished())
    }

    /// This tensor as `dtype`, on the same device.
    pub fn converted(&self, dtype: DataType) -> Result<Self, Error> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        ops::map("cast", Expr::input(0).cast(dtype), &[self])
    }

    /// Its elements in row-major order and the machine's byte order.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(self.dense_on_host()?.bytes().unwrap_or_default().into())
    }

    /// Its elements in row-major order. `T` must be their type.
    pub fn to_vec<T: Scalar>(&self) -> Result<Vec<T>, Error> {
        if self.dtype() != T::DTYPE {
            return Err(Error::DType { expected: T::DTYPE, got: self.dtype() });
        }
        Ok(bytemuck::pod_collect_to_vec(self.dense_on_host()?.bytes().unwrap_or_default()))
    }

    /// Its elements in row-major order, whatever their type.
    #[doc(hidden)]
    pub fn values(&self) -> Result<impl Iterator<Item = f64> + use<>, Error> {
        let (dense, size) = (self.dense_on_host()?, self.dtype().size_bytes());
        Ok((0..self.len()).map(move |position| {
            dense.dtype().decode(&dense.bytes().unwrap_or_default()[position * size..][..size])
        }))
    }

    fn dense_on_host(&self) -> Result<Self, Error> {
        self.to(&Device::host())?.contiguous()
    }

    /// What crosses to another device is the span, so a view with wide gaps is first closed up.
    fn compact(&self) -> Result<Self, Error> {
        let is_sparse = self.layout.span_bytes().len() / 2 > self.size_bytes();
        if is_sparse { self.copied() } else { Ok(self.clone()) }
    }

    async fn downloaded(&self) -> Result<Self, Error> {
        let source = self.compact()?;
        let span = source.layout.span_bytes();
        let mut copy = Self::unwritten(DataType::U8, &[span.len()], &Device::host())?;
        let bytes = copy.bytes_mut().unwrap_or_default();
        self.device().backend()?.read(source.memory(), span.start, bytes).await?;
        copy.view(source.layout.clone().starting_at(0))
    }

    fn uploaded(&self, device: &Device) -> Result<Self, Error> {
        let source = self.compact()?;
        let copy = Self::with_storage(source.layout.clone().starting_at(0), device)?;
        device.backend()?.write(copy.memory(), source.span().unwrap_or_default())?;
        Ok(copy)
    }
}
