//! `dftops._native`: what the Python packages need of Rust.

mod cuda;
mod dlpack;
mod first_use;
mod operation;
mod rewrite;
mod runtime;
mod session;
mod tensor;

use dftops_cpu::Cpu;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<operation::Operation>()?;
    module.add_class::<tensor::Tensor>()?;
    module.add_function(wrap_pyfunction!(rewrite::rewrite, module)?)?;
    module.add_function(wrap_pyfunction!(simd, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_class::<session::SessionModel>()?;
    module.add("InvalidModel", module.py().get_type::<session::InvalidModel>())?;
    runtime::install(module.py())?;
    first_use::rehearse(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}

/// The instruction set that transforms on the CPU use.
#[pyfunction]
fn simd() -> PyResult<&'static str> {
    Cpu::simd().map_err(exception)
}

/// Runs the `dftops` command, and returns its exit status.
#[pyfunction]
fn run_command(python: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    python.detach(|| dftops_cli::main(arguments))
}

fn exception(error: impl Into<dftops_cpu::Error>) -> PyErr {
    use dftops_cpu::Error;
    let error = error.into();
    match error {
        Error::Element { .. } | Error::MixedPrecision(_) => PyTypeError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Simd { .. } => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
