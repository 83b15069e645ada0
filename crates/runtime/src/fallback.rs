//! Does on the host what a GPU cannot.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Device, Error, Tensor};

/// Runs `work` on `device`, or on the host if only that can do it. The first such case for `has_warned`
/// gives a warning. Returns the outputs, and where they were made.
pub(crate) async fn on_device_or_host(
    device: &Device,
    work: impl AsyncFn(&Device) -> Result<Vec<Tensor>, Error>,
    has_warned: &AtomicBool,
) -> Result<(Vec<Tensor>, Device), Error> {
    match work(device).await {
        Err(error) if error.is_left_to_host() => warn_once(has_warned, &error),
        outputs => return Ok((outputs?, device.clone())),
    }
    let host = Device::host();
    Ok((work(&host).await?, host))
}

pub(crate) fn warn_once(has_warned: &AtomicBool, reason: &Error) {
    if !has_warned.swap(true, Ordering::Relaxed) {
        log::warn!("some steps run on the host: {reason}");
    }
}
