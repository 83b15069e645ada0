//! Reads ONNX models as programs, finds the chains around their transforms, and rewrites them.
//!
//! This crate is internal to dftops, and its interface may change in any release.

pub mod check;
mod error;
mod facts;
mod import;
pub mod proto;
pub mod recognise;
pub mod rewrite;
mod tensor;

pub use error::Error;
pub use import::{program_of, read_program};
pub use tensor::read_tensor;
