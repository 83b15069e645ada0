//! The runtime's tensors in other libraries' files.
//!
//! This crate is internal to dftops. Only what the `dftops` crate re-exports is stable.

#[cfg(unix)]
pub mod numpy;
pub mod tensor_cache;
