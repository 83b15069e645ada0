//! Captured work, for timing it without the cost of its launches.

use std::ptr;

use cudarc::driver::sys::{CUgraphExec, CUstreamCaptureMode};

use super::Stream;
use crate::Error;
use crate::library::call;

pub(crate) struct Graph<'a> {
    stream: &'a Stream,
    raw: CUgraphExec,
}

impl<'a> Graph<'a> {
    /// What `enqueue` uses must stay alive until the last launch is done.
    pub fn capture(
        stream: &'a Stream,
        enqueue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let _entered = stream.context().enter()?;
        let (mut captured, mut raw) = (ptr::null_mut(), ptr::null_mut());
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive, and the calls write only to `captured` and `raw`.
        unsafe {
            call!(driver::cuStreamBeginCapture_v2(stream.raw(), mode))?;
            let enqueued = enqueue();
            let ended = call!(driver::cuStreamEndCapture(stream.raw(), &mut captured));
            let made = enqueued
                .and(ended)
                .and_then(|()| call!(driver::cuGraphInstantiateWithFlags(&mut raw, captured, 0)));
            if !captured.is_null() {
                _ = call!(driver::cuGraphDestroy(captured));
            }
            made.map(|()| Self { stream, raw })
        }
    }

    pub fn launch(&self) -> Result<(), Error> {
        let _entered = self.stream.context().enter()?;
        // SAFETY: the graph and the stream are alive.
        unsafe { call!(driver::cuGraphLaunch(self.raw, self.stream.raw())) }
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and the driver lets its launches finish.
        self.stream.context().release(|| unsafe { call!(driver::cuGraphExecDestroy(self.raw)) });
    }
}
