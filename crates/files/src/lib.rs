//! The rules for files that the rewriter, the runtime and the command share.
//!
//! This crate is internal to dftops, and its interface may change in any release.

mod folder;
pub mod formats;
mod replace;

pub use folder::Folder;
pub use replace::replace_file;
