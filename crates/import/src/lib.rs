//! Turns ONNX models into programs of the runtime, and checks a rewrite by running it.
//!
//! This crate is internal to dftops, and its interface may change in any release.

pub mod check;
mod error;
mod older;
mod operators;
mod program;
mod tensor;

pub use error::Error;
pub use program::{program_of, program_of_model, read_program};
pub use tensor::tensor_of;
