//! Python's objects as the values of packed functions, and back.

use std::time::Duration;

use dftops_runtime::Value;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::function::Function;
use super::tensor::{Given, Tensor};

/// Deeper than this, a list surely holds itself.
const MAX_DEPTH: usize = 64;

/// Each keyword argument becomes two: its name, and its value.
pub fn packed<'py>(
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> impl Iterator<Item = Bound<'py, PyAny>> {
    let pairs = keywords.into_iter().flatten().flat_map(|(name, value)| [name, value]);
    positional.iter().chain(pairs)
}

pub fn arguments<'py>(
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Vec<Value>> {
    packed(positional, keywords).map(|object| from_python(&object)).collect()
}

pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    nested(object, 0)
}

fn nested(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err(format!("lists may nest {MAX_DEPTH} deep")));
    }
    Ok(match object {
        _ if object.is_none() => Value::None,
        _ if object.is_instance_of::<PyBool>() => Value::Bool(object.extract()?),
        _ if object.is_instance_of::<PyInt>() => Value::Int(object.extract()?),
        _ if object.is_instance_of::<PyFloat>() => Value::Float(object.extract()?),
        _ if object.is_instance_of::<PyString>() => Value::Str(object.extract()?),
        _ if object.is_instance_of::<PyBytes>() => Value::Bytes(object.extract()?),
        _ if object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>() => {
            let items = object.try_iter()?.map(|item| nested(&item?, depth + 1));
            let items: Vec<_> = items.collect::<PyResult<_>>()?;
            let int = |item: &Value| if let Value::Int(len) = item { Some(*len) } else { None };
            let lens: Option<Vec<_>> = items.iter().map(int).collect();
            lens.filter(|_| object.is_instance_of::<PyTuple>())
                .map_or(Value::Array(items), Value::Shape)
        }
        _ if object.is_instance(&object.py().import("numpy")?.getattr("generic")?)? => {
            nested(&object.call_method0("item")?, depth + 1)?
        }
        _ if object.hasattr("__dlpack__")? => object.extract::<Given>()?.0.into(),
        _ if object.is_callable() => Function::new(object)?.0.into(),
        _ => {
            let message = format!("a packed function cannot take {}", object.get_type().name()?);
            return Err(PyTypeError::new_err(message));
        }
    })
}

pub fn to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Value::None => py.None().into_bound_py_any(py),
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Int(value) => value.into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::Str(text) => text.into_bound_py_any(py),
        Value::Bytes(bytes) => bytes.into_bound_py_any(py),
        Value::Shape(lens) => PyTuple::new(py, lens)?.into_bound_py_any(py),
        Value::Array(items) => all_to_python(py, items)?.into_bound_py_any(py),
        Value::Tensor(tensor) => Tensor(tensor).into_bound_py_any(py),
        Value::Function(function) => Function(function).into_bound_py_any(py),
        other => Err(PyTypeError::new_err(format!("Python cannot take {}", other.kind()))),
    }
}

pub fn all_to_python(py: Python<'_>, values: Vec<Value>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    values.into_iter().map(|value| to_python(py, value)).collect()
}

/// The argument `name`, which counts seconds.
pub fn seconds(name: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|error| PyValueError::new_err(format!("{name}: {error}")))
}
