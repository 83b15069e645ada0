//! Reads ONNX models, finds the chains of nodes around their transforms, and rewrites them.
//!
//! This crate is internal to dftops, and its interface may change in any release.

pub mod facts;
mod layer;
pub mod proto;
pub mod recognise;
pub mod rewrite;
