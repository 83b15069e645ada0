//! A second stream, for work that may overlap that of a host's stream.

use super::{Context, Event, Stream, StreamRef};
use crate::Error;

pub(crate) struct SideStream {
    stream: Stream,
    event: Event,
}

impl SideStream {
    pub fn new(context: Context) -> Result<Self, Error> {
        Ok(Self { stream: Stream::new(context)?, event: Event::new(context)? })
    }

    /// Lends this stream to `enqueue`. Its work follows what `main` already holds, and precedes what
    /// `main` is given afterwards. A graph capture on `main` takes it in. The context is current.
    pub fn beside(
        &self,
        main: StreamRef<'_>,
        enqueue: impl FnOnce(StreamRef<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.event.order(main, self.stream.as_ref())?;
        let enqueued = enqueue(self.stream.as_ref());
        // Even after a failure: the host takes its buffers back when its own stream is done.
        let joined = self.event.order(self.stream.as_ref(), main);
        enqueued.and(joined)
    }
}
