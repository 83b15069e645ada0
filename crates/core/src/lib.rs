//! Transforms as data: what is asked, the stages that it takes, and the plain answer.
//!
//! This crate is internal to dftops, and its interface may change in any release.

mod cache;
mod call;
mod cosine;
pub mod dim;
mod dtype;
mod error;
mod filter;
mod holding;
mod layout;
mod lower;
pub mod onnx_type;
pub mod operator;
mod problem;
pub mod reference;
mod request;
pub mod roots;
mod rule;
mod scale;
pub mod shape;
pub mod stage;
mod stft;
mod transform;
pub mod view;

pub use cache::Cache;
pub use call::{Call, TensorError};
pub use cosine::{Cosine, CosineProblem, CosineType, UnknownCosineType};
pub use dtype::DType;
pub use error::Error;
pub use filter::{FilterProblem, SpectralFilter};
pub use holding::{Holding, Parts};
pub use layout::{Element, Layout};
pub use problem::{Axis, Gain, Problem, norm_power};
pub use request::{Demand, Request};
pub use scale::Scale;
pub use stft::{Padding, Stft, StftProblem};
pub use transform::{Direction, Kind, Modes, Scaling, Transform};
