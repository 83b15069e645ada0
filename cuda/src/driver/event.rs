//! Marks in a stream, to wait for or to time by.

use std::ptr;
use std::time::Duration;

use cudarc::driver::sys::{CUevent, CUevent_flags};

use super::{Context, Stream, StreamRef};
use crate::library::call;
use crate::{Error, Library};

pub(crate) struct Event {
    context: Context,
    raw: CUevent,
}

// SAFETY: any thread may use an event.
unsafe impl Send for Event {}

impl Event {
    /// One that keeps no time, and is cheaper to record.
    pub fn new(context: Context) -> Result<Self, Error> {
        Self::with_flags(context, CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    fn with_flags(context: Context, flags: CUevent_flags) -> Result<Self, Error> {
        let (_entered, mut raw) = (context.enter_to_allocate()?, ptr::null_mut());
        // SAFETY: the call writes only to `raw`.
        unsafe { call!(driver::cuEventCreate(&mut raw, flags as u32)) }?;
        Ok(Self { context, raw })
    }

    pub fn record(&self, stream: StreamRef<'_>) -> Result<(), Error> {
        let _entered = self.context.enter()?;
        // SAFETY: the event and the stream are alive.
        unsafe { call!(driver::cuEventRecord(self.raw, stream.raw())) }
    }

    /// Makes what `later` is given from now on follow what `earlier` holds. The context is current.
    pub fn order(&self, earlier: StreamRef<'_>, later: StreamRef<'_>) -> Result<(), Error> {
        // SAFETY: the streams and the event are alive. A wait is for the event's latest record.
        unsafe {
            call!(driver::cuEventRecord(self.raw, earlier.raw()))?;
            call!(driver::cuStreamWaitEvent(later.raw(), self.raw, 0))
        }
    }

    /// Returns when the work before the latest record is done. Its stream may be gone by now.
    pub fn wait(&self) -> Result<(), Error> {
        let _entered = self.context.enter_to_allocate()?;
        // SAFETY: the event is alive.
        unsafe { call!(driver::cuEventSynchronize(self.raw)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        self.context.release(|| unsafe { call!(driver::cuEventDestroy_v2(self.raw)) });
    }
}

impl Stream {
    /// The device's time for what `enqueue` puts on this stream.
    pub(crate) fn time(
        &self,
        enqueue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Duration, Error> {
        let event = || Event::with_flags(self.context(), CUevent_flags::CU_EVENT_DEFAULT);
        let (start, end, mut milliseconds) = (event()?, event()?, 0.0);
        start.record(self.as_ref())?;
        enqueue()?;
        end.record(self.as_ref())?;
        self.wait()?;
        // SAFETY: the events are alive. cudarc binds only CUDA 12.8's version of this function, so
        // the first version is declared here.
        unsafe {
            type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> u32;
            let elapsed: Elapsed = Library::Driver.function("cuEventElapsedTime")?;
            let status = elapsed(&mut milliseconds, start.raw, end.raw);
            Library::Driver.check("cuEventElapsedTime", status)?;
        }
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}
