//! Device memory.

use std::ffi::c_void;

use super::{Context, Stream};
use crate::Error;
use crate::library::call;

/// An address on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct DevicePtr(pub(super) u64);

impl DevicePtr {
    pub const NULL: Self = Self(0);

    pub fn from_raw(raw: *const c_void) -> Self {
        Self(raw as u64)
    }

    #[must_use]
    pub(crate) fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_add_signed(bytes as i64))
    }

    #[must_use]
    pub fn after(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }

    pub(crate) fn is_aligned_to(self, bytes: usize) -> bool {
        self.0.is_multiple_of(bytes as u64)
    }

    pub(crate) fn aligned_up(self, bytes: usize) -> Self {
        Self(self.0.next_multiple_of(bytes as u64))
    }

    pub fn as_raw<T>(self) -> *mut T {
        self.0 as *mut T
    }
}

/// Device memory that we own. Its copies wait until they are done. Freeing it need not wait, so
/// its owner waits for the work that uses it.
pub struct Buffer {
    context: Context,
    start: DevicePtr,
    size_bytes: usize,
}

impl Buffer {
    pub fn new(context: Context, size_bytes: usize) -> Result<Self, Error> {
        let (_entered, mut address) = (context.enter_to_allocate()?, 0);
        // SAFETY: the call writes only to `address`. The driver refuses a size of zero.
        unsafe { call!(driver::cuMemAlloc_v2(&mut address, size_bytes.max(1))) }?;
        Ok(Self { context, start: DevicePtr(address), size_bytes })
    }

    pub fn upload(stream: &Stream, bytes: &[u8]) -> Result<Self, Error> {
        let buffer = Self::new(stream.context(), bytes.len())?;
        // SAFETY: the buffer has this size.
        unsafe { stream.upload(bytes, buffer.start) }?;
        Ok(buffer)
    }

    /// # Panics
    /// If the sizes differ.
    pub fn download(&self, stream: &Stream, bytes: &mut [u8]) -> Result<(), Error> {
        assert_eq!(bytes.len(), self.size_bytes, "a buffer is downloaded whole");
        // SAFETY: the buffer has this size.
        unsafe { stream.download(self.start, bytes) }
    }

    /// Enqueues the setting of every byte. 0xFF gives NaN in every dtype.
    pub fn fill(&self, stream: &Stream, byte: u8) -> Result<(), Error> {
        let _entered = self.context.enter()?;
        // SAFETY: the range is the allocation.
        unsafe {
            call!(driver::cuMemsetD8Async(self.start.0, byte, self.size_bytes.max(1), stream.raw()))
        }
    }

    pub fn start(&self) -> DevicePtr {
        self.start
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}

impl Stream {
    /// Enqueues a copy within the device.
    ///
    /// # Safety
    /// Both ranges are memory of this context, and stay so until the stream has done the work.
    pub(crate) unsafe fn copy(
        &self,
        from: DevicePtr,
        to: DevicePtr,
        size_bytes: usize,
    ) -> Result<(), Error> {
        let _entered = self.context().enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(driver::cuMemcpyDtoDAsync_v2(to.0, from.0, size_bytes, self.raw())) }
    }
}

/// Copies that wait until they are done.
impl Stream {
    /// # Safety
    /// The device has room for `bytes` at `to`.
    pub unsafe fn upload(&self, bytes: &[u8], to: DevicePtr) -> Result<(), Error> {
        // SAFETY: the caller's promise, and `bytes` outlives the wait.
        self.transfer(bytes.len(), |size| unsafe {
            call!(driver::cuMemcpyHtoDAsync_v2(to.0, bytes.as_ptr().cast(), size, self.raw()))
        })
    }

    /// # Safety
    /// The device has as many bytes at `from`.
    pub unsafe fn download(&self, from: DevicePtr, bytes: &mut [u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise, and `bytes` outlives the wait.
        self.transfer(bytes.len(), |size| unsafe {
            call!(driver::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from.0, size, self.raw()))
        })
    }

    fn transfer(
        &self,
        size_bytes: usize,
        copy: impl FnOnce(usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let _entered = self.context().enter_to_allocate()?;
        if size_bytes > 0 {
            copy(size_bytes)?;
        }
        // SAFETY: the stream is alive. Nothing that could fail comes between the copy and this.
        unsafe { call!(driver::cuStreamSynchronize(self.raw())) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and its owner has waited for the work that uses it.
        self.context.release(|| unsafe { call!(driver::cuMemFree_v2(self.start.0)) });
    }
}
