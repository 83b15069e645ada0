//! CUDA contexts, which we borrow and leave as we found them.

use std::marker::PhantomData;
use std::ptr;

use cudarc::driver::sys::{CUcontext, CUresult, CUstreamCaptureMode};

use super::Gpu;
use crate::Error;
use crate::library::call;

/// A context that someone keeps alive: the host, or [`Gpu::context`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub(super) CUcontext);

// SAFETY: any thread may use a context.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// The calling thread's context. It has none before its first use of CUDA.
    pub(crate) fn current() -> Result<Option<Self>, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call writes only to `raw`.
        match unsafe { call!(driver::cuCtxGetCurrent(&mut raw)) } {
            Err(error) if !is(&error, CUresult::CUDA_ERROR_NOT_INITIALIZED) => Err(error),
            _ => Ok((!raw.is_null()).then_some(Self(raw))),
        }
    }

    pub fn gpu(self) -> Result<Gpu, Error> {
        let (_entered, mut device) = (self.enter()?, 0);
        // SAFETY: the call writes only to `device`.
        unsafe { call!(driver::cuCtxGetDevice(&mut device)) }?;
        Ok(Gpu(device))
    }

    /// Makes the context current until the result is dropped.
    pub fn enter(self) -> Result<Entered, Error> {
        // SAFETY: the context is alive.
        unsafe { call!(driver::cuCtxPushCurrent_v2(self.0)) }?;
        Ok(Entered(PhantomData))
    }

    /// As [`Self::enter`], for allocating and freeing. By default those calls would break a graph
    /// capture that is under way on any thread.
    pub(crate) fn enter_to_allocate(self) -> Result<(Entered, CaptureMode), Error> {
        let entered = self.enter()?;
        Ok((entered, CaptureMode::set(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?))
    }

    /// Frees something of this context. A failure is only logged: a lost device or an ending
    /// process has freed it already.
    pub(crate) fn release(self, free: impl FnOnce() -> Result<(), Error>) {
        if let Err(error) = self.enter_to_allocate().and_then(|_entered| free()) {
            log::debug!("while freeing: {error}");
        }
    }

    /// Whether a graph may be being captured, for a caller that is not told the stream.
    ///
    /// The driver has no such query, but two calls betray one. The legacy stream reports a capture
    /// on any blocking stream. An allocation fails during this thread's own capture, and ends that
    /// capture, which a missing plan has doomed anyway. A relaxed capture on a non-blocking stream
    /// goes unseen.
    pub(crate) fn may_be_capturing(self) -> Result<bool, Error> {
        let _entered = self.enter()?;
        let _own_only = CaptureMode::set(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let mut address = 0;
        let probe = super::StreamRef::LEGACY.is_capturing().and_then(|_| {
            // SAFETY: the byte is freed at once.
            unsafe {
                call!(driver::cuMemAlloc_v2(&mut address, 1))?;
                call!(driver::cuMemFree_v2(address))
            }
        });
        match probe {
            Err(error) if is(&error, CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) => Ok(true),
            Err(error) if is(&error, CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) => Ok(true),
            other => other.map(|()| false),
        }
    }
}

fn is(error: &Error, status: CUresult) -> bool {
    matches!(error, Error::Call { code, .. } if *code == status as u32)
}

/// Restores the thread's context when dropped.
#[must_use]
pub struct Entered(PhantomData<*const ()>);

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this pops what `enter` pushed, on the same thread.
        let _ = unsafe { call!(driver::cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
    }
}

/// Restores the thread's capture mode when dropped.
#[must_use]
pub(crate) struct CaptureMode(CUstreamCaptureMode, PhantomData<*const ()>);

impl CaptureMode {
    fn set(mut mode: CUstreamCaptureMode) -> Result<Self, Error> {
        // SAFETY: the call swaps `mode` with the thread's own.
        unsafe { call!(driver::cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self(mode, PhantomData))
    }
}

impl Drop for CaptureMode {
    fn drop(&mut self) {
        // SAFETY: the call swaps the saved mode with the thread's own.
        let _ = unsafe { call!(driver::cuThreadExchangeStreamCaptureMode(&mut self.0)) };
    }
}
