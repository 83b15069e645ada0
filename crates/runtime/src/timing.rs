//! Timing a function, with the work that it leaves queued on a device.

use std::time::{Duration, Instant};

use crate::{Device, Error, Function, Value};

/// Times a function in batches of calls, each of which ends when the device has finished.
///
/// One call before them, which is not timed, compiles kernels and fills caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeEvaluator {
    number: u32,
    repeat: usize,
    min_batch: Duration,
}

impl TimeEvaluator {
    /// `repeat` batches of `number` calls.
    pub fn new(number: u32, repeat: usize) -> Self {
        Self { number, repeat, min_batch: Duration::ZERO }
    }

    /// Doubles the number of calls until a batch takes at least this long.
    #[must_use]
    pub fn with_min_batch(self, min_batch: Duration) -> Self {
        Self { min_batch, ..self }
    }

    /// The mean time of a call, in each batch.
    pub fn time(
        &self,
        function: &Function,
        arguments: &[Value],
        device: &Device,
    ) -> Result<Vec<Duration>, Error> {
        let start = Instant::now();
        let call = async || function.call(arguments).map(drop);
        crate::block_on(self.time_async(call, device, || start.elapsed()))
    }

    /// As [`Self::time`], for a host that may not block, and that has a clock of its own.
    #[doc(hidden)]
    pub async fn time_async(
        &self,
        mut call: impl AsyncFnMut() -> Result<(), Error>,
        device: &Device,
        clock: impl Fn() -> Duration,
    ) -> Result<Vec<Duration>, Error> {
        if self.number == 0 {
            return Err(Error::out_of_range("the number of calls", "1 or more", 0));
        }
        let mut batch = async |number| {
            let start = clock();
            for _ in 0..number {
                call().await?;
            }
            device.wait_async().await.map(|()| clock().saturating_sub(start))
        };
        batch(1).await?;
        let (mut number, mut times) = (self.number, Vec::new());
        while times.len() < self.repeat {
            let elapsed = batch(number).await?;
            match number.checked_mul(2) {
                Some(twice) if elapsed < self.min_batch => number = twice,
                _ => times.push(elapsed / number),
            }
        }
        Ok(times)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::{Arc, Mutex};

    use dftops_core::Call;
    use dftops_kernel::Launch;

    use super::*;
    use crate::device::{Backend, Memory, Pending};
    use crate::{DeviceKind, Tensor, lock};

    /// A device that only notes when it is waited for.
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<&'static str>>>);

    impl Log {
        fn note<T>(&self, event: &'static str, result: T) -> T {
            lock(&self.0).push(event);
            result
        }
    }

    impl Backend for Log {
        fn wait(&self) -> Pending<'_> {
            Box::pin(async { self.note("wait", Ok(())) })
        }

        fn name(&self) -> String {
            unreachable!()
        }

        fn allocate(&self, _: usize) -> Result<Memory, Error> {
            unreachable!()
        }

        fn write(&self, _: &Memory, _: &[u8]) -> Result<(), Error> {
            unreachable!()
        }

        fn read(&self, _: &Memory, _: usize, _: &mut [u8]) -> Pending<'_> {
            unreachable!()
        }

        unsafe fn launch(&self, _: &Launch, _: &[&Tensor], _: &Tensor) -> Result<(), Error> {
            unreachable!()
        }

        fn fourier(
            &self,
            _: &Call,
            _: &Tensor,
            _: Option<&Tensor>,
            _: &mut Tensor,
        ) -> Result<(), Error> {
            unreachable!()
        }
    }

    #[test]
    fn each_batch_waits_for_the_device_before_it_reads_the_clock() {
        let log = Log::default();
        let device = Device::new(DeviceKind::Cuda, 0, log.clone());
        let (call, clock) =
            (async || log.note("call", Ok(())), || log.note("clock", Duration::ZERO));
        pollster::block_on(TimeEvaluator::new(2, 2).time_async(call, &device, clock)).unwrap();
        let (first, batch) = ("clock call wait clock", "clock call call wait clock");
        assert_eq!(lock(&log.0).join(" "), [first, batch, batch].join(" "));
    }

    #[test]
    fn the_first_call_is_not_timed_and_short_batches_grow() {
        let (calls, millisecond) = (Cell::new(0), Duration::from_millis(1));
        let call = async || {
            calls.update(|calls| calls + 1);
            Ok(())
        };
        let clock = || millisecond * (calls.get() + 500 * calls.get().min(1));
        let evaluator = TimeEvaluator::new(3, 2).with_min_batch(10 * millisecond);
        let times = pollster::block_on(evaluator.time_async(call, &Device::host(), clock));
        assert_eq!((times.unwrap(), calls.get()), (vec![millisecond; 2], 1 + 3 + 6 + 12 + 12));
    }
}
