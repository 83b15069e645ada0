//! The rewriter.

use std::path::PathBuf;

use dftops_files::Folder;
use dftops_onnx::rewrite::{Error, Rewritten, embed_data};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// With the model's `path`, the result holds its external data.
#[pyfunction]
pub fn rewrite(
    python: Python<'_>,
    model: &[u8],
    path: Option<PathBuf>,
    target: &str,
) -> PyResult<Vec<u8>> {
    let outcome: Result<_, Error> = python.detach(|| {
        let folder = path.as_deref().map(Folder::of);
        let mut rewritten = Rewritten::new(model, target.parse()?, folder.as_ref())?;
        // The result must not share data files with the original, which a new export would change.
        if folder.is_some() || rewritten.report.is_changed {
            let embed = |model: &mut _| embed_data(model, folder.as_ref().ok_or(Error::NoFolder)?);
            rewritten.move_data(embed).transpose()?;
        }
        Ok(rewritten.bytes()?.into_owned())
    });
    outcome.map_err(|error| PyValueError::new_err(with_causes(error)))
}

pub fn with_causes(error: Error) -> String {
    dftops_runtime::Error::foreign(error).with_causes()
}
