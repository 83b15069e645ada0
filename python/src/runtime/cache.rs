//! The tensor cache.

use std::path::PathBuf;

use dftops_runtime::Error;
use dftops_tensor_files::tensor_cache::{self as rt, Encoding, Progress, SaveOptions};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};

use super::device::On;
use super::tensor::{Given, Tensor};
use super::{detached, exception};

/// Tensors by name, which are read from and written to TVM's `tensor-cache.json` and its shards.
#[pyclass(mapping, subclass, module = "dftops._runtime")]
pub struct TensorCache(rt::TensorCache);

#[pymethods]
impl TensorCache {
    #[new]
    fn new() -> Self {
        Self(rt::TensorCache::new())
    }

    /// Adds the tensors of a cache's folder or manifest, and returns its metadata. `progress` is
    /// told the bytes done and in all. After any error, which it may raise, nothing is added.
    #[pyo3(signature = (path, device = On::CPU, *, progress = None))]
    fn load<'py>(
        this: &Bound<'py, Self>,
        path: PathBuf,
        device: On,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // Other threads, and `progress`, may use this cache meanwhile.
        let (py, mut loaded) = (this.py(), rt::TensorCache::new());
        let manifest = detached(py, || loaded.load(path, &device.device()?, reporter(progress)))?;
        let metadata = py.import("json")?.call_method1("loads", (manifest.metadata(),))?;
        for (name, tensor) in loaded.iter() {
            Self::__setitem__(this, name, Given(tensor.clone()));
        }
        Ok(metadata)
    }

    /// Writes all the tensors. `encoding` is "raw" or "f32-to-bf16", and `metadata` goes into JSON.
    #[pyo3(signature = (folder, *, encoding = "raw", shard_bytes = None, metadata = None, progress = None))]
    fn save(
        this: &Bound<'_, Self>,
        folder: PathBuf,
        encoding: &str,
        shard_bytes: Option<usize>,
        metadata: Option<Py<PyAny>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (py, mut options) = (this.py(), SaveOptions::default());
        options.encoding = match encoding {
            "raw" => Encoding::Raw,
            "f32-to-bf16" => Encoding::F32ToBf16,
            _ => return Err(PyValueError::new_err("the encodings are raw and f32-to-bf16")),
        };
        options.shard_bytes = shard_bytes.unwrap_or(options.shard_bytes);
        if let Some(metadata) = metadata {
            options.metadata = py.import("json")?.call_method1("dumps", (metadata,))?.extract()?;
        }
        let cache = this.borrow().0.clone();
        detached(py, || cache.save(folder, &options, reporter(progress)))
    }

    /// The tensors `prefix_0`, `prefix_1` and so on: `count` of them, or else as many as there are.
    #[pyo3(signature = (prefix, count = None))]
    fn parameters(&self, prefix: &str, count: Option<usize>) -> PyResult<Vec<Tensor>> {
        Ok(self.0.parameters(prefix, count).map_err(exception)?.into_iter().map(Tensor).collect())
    }

    /// The tensors of these names, which must all be there.
    fn parameters_by_name(&self, names: Vec<String>) -> PyResult<Vec<Tensor>> {
        Ok(self.0.parameters_by_name(names).map_err(exception)?.into_iter().map(Tensor).collect())
    }

    fn __getitem__(&self, name: &str) -> PyResult<Tensor> {
        self.0.get(name).cloned().map(Tensor).ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    /// Dropping a borrowed tensor runs its lender's code, so the cache is let go of first.
    fn __setitem__(this: &Bound<'_, Self>, name: &str, tensor: Given) {
        let _replaced = this.borrow_mut().0.update(name, tensor.0);
    }

    fn __delitem__(this: &Bound<'_, Self>, name: &str) -> PyResult<()> {
        let removed = this.borrow_mut().0.remove(name);
        removed.map(drop).ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    fn clear(this: &Bound<'_, Self>) {
        let _cleared = std::mem::take(&mut this.borrow_mut().0);
    }

    fn __len__(&self) -> usize {
        self.0.iter().len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.0.iter().map(|(name, _)| name))?.try_iter()
    }
}

/// It also lets Ctrl-C through between shards.
fn reporter(callback: Option<Py<PyAny>>) -> impl Fn(Progress) -> Result<(), Error> {
    move |Progress { done_bytes, total_bytes, .. }| {
        let report = |py: Python<'_>| match &callback {
            Some(callback) => callback.call1(py, (done_bytes, total_bytes)).map(drop),
            None => py.check_signals(),
        };
        Python::attach(report).map_err(Error::foreign)
    }
}
