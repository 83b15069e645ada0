//! General kernels as data: one expression form, its source for GPUs, and its loops on the CPU.
//!
//! A [`Kernel`] is an [`Expr`] of broadcast inputs, perhaps reduced along some axes. With the
//! layouts of its inputs it becomes a [`Launch`], which [`cpu::run`] runs and [`Launch::source`]
//! renders. Matrix products, convolutions and pooling are such kernels over strided views.
//!
//! This crate is internal to dftops. Only what the `dftops` crate re-exports is stable.

#[macro_use]
mod named;

mod body;
pub mod cpu;
mod dtype;
mod error;
mod expr;
mod kernel;
mod launch;
mod layout;
mod nest;
mod source;

pub use dtype::{DataType, Scalar};
pub use error::Error;
pub use expr::{Binary, Expr, Unary};
pub use kernel::{Bind, Kernel, MAX_INPUTS, Reduction};
pub use launch::{Indexed, Launch, Routine, Target};
pub use layout::{ShapeText, Strided, broadcast_shape};
pub use source::{Grid, Language};
