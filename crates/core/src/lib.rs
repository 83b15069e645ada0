//! Transforms as data: what is asked, the shapes that follow, and the plain answer.
//!
//! This crate is internal to dftops, and its interface may change in any release.

pub mod contrib;
pub mod dim;
mod dtype;
mod error;
mod filter;
mod layout;
pub mod onnx_type;
pub mod operator;
mod problem;
pub mod reference;
mod request;
mod rule;
mod scale;
pub mod shape;
mod stft;
mod transform;

pub use dtype::DType;
pub use error::Error;
pub use filter::{FilterProblem, SpectralFilter};
pub use layout::{Element, Layout};
pub use problem::{Axis, Gain, Problem, norm_power};
pub use request::Request;
pub use scale::Scale;
pub use stft::{Padding, Stft, StftProblem};
pub use transform::{Direction, Kind, Modes, Scaling, Transform};
