//! Streams: our own, and those that a host lends.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;

use cudarc::driver::sys::{CUstream, CUstream_flags, CUstreamCaptureStatus};

use super::Context;
use crate::Error;
use crate::library::call;

/// A stream that outlives `'a`.
#[derive(Clone, Copy)]
pub struct StreamRef<'a>(CUstream, PhantomData<&'a ()>);

impl StreamRef<'_> {
    pub(super) const LEGACY: Self = Self(ptr::null_mut(), PhantomData);

    /// # Safety
    /// `raw` is a `cudaStream_t` that outlives the result. Null is the legacy stream.
    pub unsafe fn from_raw(raw: *mut c_void) -> Self {
        Self(raw.cast(), PhantomData)
    }

    pub(crate) fn raw(self) -> CUstream {
        self.0
    }

    /// Not to be asked during a capture, which some queries on a stream break.
    pub(crate) fn context(self) -> Result<Context, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: the stream is alive, and the call writes only to `raw`.
        unsafe { call!(driver::cuStreamGetCtx(self.0, &mut raw)) }?;
        Ok(Context(raw))
    }

    /// Returns when the stream has done all its work. Its context is current.
    pub fn wait(self) -> Result<(), Error> {
        // SAFETY: the stream is alive.
        unsafe { call!(driver::cuStreamSynchronize(self.0)) }
    }

    pub(crate) fn is_capturing(self) -> Result<bool, Error> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the call writes only to `status`.
        unsafe { call!(driver::cuStreamIsCapturing(self.0, &mut status)) }?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }
}

impl Context {
    /// Returns when the legacy stream has done all its work.
    pub fn wait_for_legacy_stream(self) -> Result<(), Error> {
        let _entered = self.enter_to_allocate()?;
        StreamRef::LEGACY.wait()
    }
}

/// A stream of our own, which never waits for the legacy stream.
pub struct Stream {
    context: Context,
    raw: CUstream,
}

// SAFETY: any thread may use a stream.
unsafe impl Send for Stream {}
// SAFETY: the driver orders the calls of several threads on one stream.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(context: Context) -> Result<Self, Error> {
        let (_entered, mut raw) = (context.enter_to_allocate()?, ptr::null_mut());
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes only to `raw`.
        unsafe { call!(driver::cuStreamCreate(&mut raw, flags)) }?;
        Ok(Self { context, raw })
    }

    pub fn as_ref(&self) -> StreamRef<'_> {
        StreamRef(self.raw, PhantomData)
    }

    pub fn context(&self) -> Context {
        self.context
    }

    pub fn wait(&self) -> Result<(), Error> {
        let _entered = self.context.enter_to_allocate()?;
        self.as_ref().wait()
    }

    pub(super) fn raw(&self) -> CUstream {
        self.raw
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver lets its work finish.
        self.context.release(|| unsafe { call!(driver::cuStreamDestroy_v2(self.raw)) });
    }
}
