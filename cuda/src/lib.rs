//! Transforms on NVIDIA GPUs, by our own kernels or by cuFFT.
//!
//! A [`Job`] is one fused run of the stages of a call. A [`Plan`] says how, as plain data that needs no GPU. An
//! [`Executable`] holds a plan's kernels and tables, and runs without allocating or waiting.
//!
//! This crate is internal to dftops, and its interface may change in any release.

mod background;
pub mod bench;
mod choice;
mod choose;
pub mod compiler;
mod cufft;
mod driver;
mod error;
mod executable;
mod executables;
mod job;
mod jobs;
mod library;
mod limits;
mod plan;
mod staging;
mod store;
mod tiled;
mod timing;
pub mod tune;
mod verdicts;
mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use background::never_compile_in_background;
pub use choice::Choice;
pub use driver::{Buffer, Context, DevicePtr, Gpu, Kernel, Launch, Module, Stream, StreamRef};
pub use error::Error;
pub use executable::{Buffers, Executable};
pub use executables::Executables;
pub use job::Job;
pub use jobs::Jobs;
pub use library::{Library, file_holding, loaded_files, package_folders};
pub use limits::Limits;
pub use plan::{Declined, KernelSummary, PassSummary, Plan, Strategy};
pub use store::cache_folder;
pub use tiled::Tuning;

/// No lock of ours guards data that a panic leaves half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
