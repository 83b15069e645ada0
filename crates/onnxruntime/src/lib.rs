//! dftops inside ONNX Runtime: custom operators, and an execution provider for unmodified models.
//!
//! `host` makes ONNX Runtime's C interface safe to call. This crate is internal to dftops, and
//! `libdftops.so` exports its entry points.

mod custom;
mod host;
mod kernel;
mod provider;

pub use custom::register_custom_ops;
pub use host::{Failure, Options};
pub use ort_sys as sys;
pub use provider::{create_factories, release_factory};
