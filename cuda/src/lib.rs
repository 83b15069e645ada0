//! Transforms on NVIDIA GPUs, by our own kernels or by cuFFT.
//!
//! A [`Job`] is one fused run of the stages of a call. A [`Plan`] says how, as plain data that needs no GPU. An
//! [`Executable`] holds a plan's kernels and tables, and runs without allocating or waiting.
//!
//! This crate is internal to dftops, and its interface may change in any release.

pub mod bench;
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
mod tiled;
mod workspace;

pub use driver::{Buffer, Context, DevicePtr, Gpu, Kernel, Launch, Module, Stream, StreamRef};
pub use error::Error;
pub use executable::{Buffers, Executable};
pub use executables::Executables;
pub use job::Job;
pub use jobs::Jobs;
pub use library::{Library, file_holding, loaded_files, package_folders};
pub use limits::Limits;
pub use plan::{Declined, KernelSummary, PassSummary, Plan, Strategy};
pub use tiled::Tuning;
