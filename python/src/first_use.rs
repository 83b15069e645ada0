//! Does on import what PyO3 and its NumPy binding would do on first use.
//!
//! They set each thing up under a lock, and let go of the GIL to take that. If another thread
//! forked just then, its child would wait for the lock for ever.

use std::path::{Path, PathBuf};

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PySequence};

pub fn rehearse(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    py.detach(|| Python::attach(|_| ()));
    let array = py.import("numpy")?.call_method1("zeros", (1,))?;
    array.cast::<PyUntypedArray>()?.dtype().itemsize();
    Path::new(".").into_pyobject(py)?.extract::<PathBuf>()?;

    // Only what is no list or dictionary gets as far as the abstract classes.
    let other = py.None().into_bound(py);
    let _ = (other.cast::<PyMapping>(), other.cast::<PySequence>());
    let _ = other.extract::<bool>();
    let kind = other.get_type();
    let _ = (kind.name()?, kind.qualname()?, kind.module()?, kind.fully_qualified_name()?);
    PyDict::new(py).try_iter()?.size_hint();
    // An argument is refused, and the exception is caught.
    let _ = module.call_method1("run_command", (other,));
    Ok(())
}
