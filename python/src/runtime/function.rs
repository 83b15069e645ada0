//! Packed functions, callbacks and the registry.

use std::time::Duration;

use dftops_runtime::{self as rt, Error, TimeEvaluator, Value, registry};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::device::On;
use super::kernel::Kernel;
use super::{detached, exception, value};

/// A function that any door can call. It can be made of any callable.
#[pyclass(frozen, eq, module = "dftops.runtime")]
#[derive(PartialEq)]
pub struct Function(pub rt::Function);

#[pymethods]
impl Function {
    #[new]
    pub fn new(callable: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(function) = callable.cast::<Self>() {
            return Ok(Self(function.get().0.clone()));
        }
        if let Ok(kernel) = callable.cast::<Kernel>() {
            return Ok(Self(kernel.get().0.clone().into()));
        }
        if !callable.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "{} is not callable",
                callable.get_type().name()?
            )));
        }
        let callable = callable.clone().unbind();
        let call = move |py: Python<'_>, arguments: &[Value]| {
            let arguments = PyTuple::new(py, value::all_to_python(py, arguments.to_vec())?)?;
            value::from_python(&callable.bind(py).call1(arguments)?)
        };
        Ok(Self(rt::Function::new(move |arguments| {
            Python::attach(|py| call(py, arguments)).map_err(Error::foreign)
        })))
    }

    #[pyo3(signature = (*arguments, **attributes))]
    pub fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        attributes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, arguments) = (arguments.py(), value::arguments(arguments, attributes)?);
        value::to_python(py, detached(py, || self.0.call(&arguments))?)
    }

    /// The mean seconds of a call, in each of `repeat` batches of `number` calls. Each batch waits
    /// for `device`, and `number` doubles until one takes `min_seconds`. A first call is not timed.
    #[pyo3(signature = (*arguments, device = On::CPU, number = 10, repeat = 1, min_seconds = 0.0, **attributes))]
    fn time<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        device: On,
        number: u32,
        repeat: usize,
        min_seconds: f64,
        attributes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<f64>> {
        let (py, arguments) = (arguments.py(), value::arguments(arguments, attributes)?);
        let min_batch = value::seconds("min_seconds", min_seconds)?;
        let evaluator = TimeEvaluator::new(number, repeat).with_min_batch(min_batch);
        let times = detached(py, || evaluator.time(&self.0, &arguments, &device.device()?))?;
        Ok(times.iter().map(Duration::as_secs_f64).collect())
    }
}

/// Gives a function a name that the whole process knows. One that is taken needs `replace`.
#[pyfunction]
#[pyo3(signature = (name, function, *, replace = false))]
pub fn register_function(name: &str, function: &Bound<'_, PyAny>, replace: bool) -> PyResult<()> {
    registry::register(name, Function::new(function)?.0, replace).map_err(exception)
}

/// The function of this name, or else a `KeyError`.
#[pyfunction]
pub fn get_function(name: &str) -> PyResult<Function> {
    registry::require(name).map(Function).map_err(exception)
}

/// Forgets a name, and returns any function that had it.
#[pyfunction]
pub fn remove_function(name: &str) -> Option<Function> {
    registry::remove(name).map(Function)
}

/// All the registered names, in order.
#[pyfunction]
pub fn function_names() -> Vec<String> {
    registry::names()
}
