//! The little of the CUDA driver that we use.
//!
//! cudarc's safe layer takes over the thread's context and unwraps in `Drop`. A guest in another
//! process may do neither, so these types stand on its raw bindings.

mod context;
mod event;
mod gpu;
mod graph;
mod memory;
mod module;
mod side_stream;
mod stream;

pub use context::Context;
pub(crate) use event::Event;
pub use gpu::Gpu;
pub(crate) use graph::Graph;
pub use memory::{Buffer, DevicePtr};
pub use module::{Kernel, Launch, Module};
pub(crate) use side_stream::SideStream;
pub use stream::{Stream, StreamRef};
