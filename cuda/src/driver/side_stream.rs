//! A second stream, for work that may overlap that of a host's stream.

use std::ptr;

use cudarc::driver::sys::{CUevent, CUevent_flags};

use super::{Context, Stream, StreamRef};
use crate::Error;
use crate::library::call;

pub(crate) struct SideStream {
    stream: Stream,
    event: CUevent,
}

// SAFETY: any thread may use an event.
unsafe impl Send for SideStream {}

impl SideStream {
    pub fn new(context: Context) -> Result<Self, Error> {
        let (stream, mut event) = (Stream::new(context)?, ptr::null_mut());
        let _entered = context.enter_to_allocate()?;
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the call writes only to `event`.
        unsafe { call!(driver::cuEventCreate(&mut event, flags)) }?;
        Ok(Self { stream, event })
    }

    /// Lends this stream to `enqueue`. Its work follows what `main` already holds, and precedes what
    /// `main` is given afterwards. A graph capture on `main` takes it in. The context is current.
    pub fn beside(
        &self,
        main: StreamRef<'_>,
        enqueue: impl FnOnce(StreamRef<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.order(main, self.stream.as_ref())?;
        let enqueued = enqueue(self.stream.as_ref());
        // Even after a failure: the host takes its buffers back when its own stream is done.
        let joined = self.order(self.stream.as_ref(), main);
        enqueued.and(joined)
    }

    fn order(&self, earlier: StreamRef<'_>, later: StreamRef<'_>) -> Result<(), Error> {
        // SAFETY: the streams and the event are alive. A wait is for the event's latest record.
        unsafe {
            call!(driver::cuEventRecord(self.event, earlier.raw()))?;
            call!(driver::cuStreamWaitEvent(later.raw(), self.event, 0))
        }
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it until it is reached.
        self.stream.context().release(|| unsafe { call!(driver::cuEventDestroy_v2(self.event)) });
    }
}
