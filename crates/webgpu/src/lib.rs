//! The WebGPU back end: a device, its buffers and kernels, and the Fourier transforms.
//!
//! Work is queued in the order of the calls. Only [`Gpu::read`] and [`Gpu::finish`] wait, and they
//! are futures because a browser cannot block. Elsewhere they are ready when first polled.
//!
//! This crate is internal to dftops, and its interface may change in any release.

mod buffer;
mod error;
mod fft;
mod gpu;
mod kernel;
mod limits;
#[cfg(feature = "msl")]
mod msl;
#[cfg(target_family = "wasm")]
mod scopes;
#[cfg(test)]
mod tests;
mod transfer;

pub use buffer::{Buffer, Memory, Place};
pub use error::Error;
pub use fft::Places;
pub use gpu::Gpu;
pub use kernel::Kernel;
use limits::Limits;
#[cfg(feature = "msl")]
pub use msl::to_msl;

/// A panic under one of our locks leaves a cache or a count, which is still fit for use.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
