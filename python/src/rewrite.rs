//! The rewriter.

use std::path::PathBuf;

use dftops_onnx::rewrite::{Error, Loadable, Rewritten, for_session};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The new model, and the warnings.
#[pyfunction]
pub fn rewrite(python: Python<'_>, model: &[u8], target: &str) -> PyResult<(Vec<u8>, Vec<String>)> {
    let outcome: Result<_, Error> = python.detach(|| {
        let rewritten = Rewritten::new(model, target.parse()?, None)?;
        Ok((rewritten.bytes()?.into_owned(), rewritten.report.warnings))
    });
    outcome.map_err(exception)
}

#[pyfunction]
pub fn rewrite_for_session(
    python: Python<'_>,
    model: &[u8],
    folder: Option<PathBuf>,
) -> PyResult<Option<Loadable>> {
    python.detach(|| for_session(model, folder.as_deref())).map_err(exception)
}

fn exception(error: Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}
