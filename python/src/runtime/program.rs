//! Programs, and the VM that runs them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dftops_runtime::{self as rt, Len, Named};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::device::{DType, On};
use super::function::Function;
use super::tensor::{Given, Tensor};
use super::{detached, exception, value};

/// Calls of packed functions between named tensors, in order: a model, or one built step by step.
#[pyclass(module = "dftops.runtime")]
pub struct Program(pub rt::Program);

#[pymethods]
impl Program {
    #[new]
    fn new() -> Self {
        Self(rt::Program::new())
    }

    /// Reads an ONNX model from its path or its bytes. Only with a path may it have external data.
    #[staticmethod]
    fn from_onnx(py: Python<'_>, model: &Bound<'_, PyAny>) -> PyResult<Self> {
        let path: Option<PathBuf> = match model.is_instance_of::<PyBytes>() {
            true => None,
            false => Some(model.extract()?),
        };
        let bytes = match &path {
            Some(path) => path.into_pyobject(py)?.call_method0("read_bytes")?,
            None => model.clone(),
        };
        let (bytes, folder) =
            (bytes.extract::<&[u8]>()?, path.as_deref().map(dftops_files::Folder::of));
        let program = py.detach(|| dftops_import::program_of(bytes.into(), folder.as_ref()));
        program
            .map(Self)
            .map_err(|error| PyValueError::new_err(rt::Error::foreign(error).with_causes()))
    }

    /// Adds an input. A length of `None` is free, and with no `shape` the rank is too.
    #[pyo3(signature = (name, dtype, shape = None))]
    fn input(&mut self, name: &str, dtype: DType, shape: Option<Vec<Option<usize>>>) {
        let lens = |shape: Vec<Option<_>>| {
            shape.iter().map(|len| len.map_or(Len::Free, Len::Fixed)).collect()
        };
        self.0.input(name, dtype.0, shape.map::<Vec<_>, _>(lens).as_deref());
    }

    /// Adds a tensor that steps may read. If an input has its name, it is that input's default.
    fn constant(&mut self, name: &str, tensor: Given) {
        self.0.constant(name, tensor.0);
    }

    /// Adds a call of a function. An attribute is an integer, a list of them, a float or a string.
    #[pyo3(signature = (function, inputs, outputs, /, **attributes))]
    fn call(
        &mut self,
        function: &str,
        inputs: Vec<String>,
        outputs: Vec<String>,
        attributes: Option<BTreeMap<String, Bound<'_, PyAny>>>,
    ) -> PyResult<()> {
        let attributes =
            attributes.iter().flatten().map(|(name, it)| Ok((&**name, value::from_python(it)?)));
        let attributes = attributes.collect::<PyResult<Vec<_>>>()?;
        let [inputs, outputs] =
            [&inputs, &outputs].map(|names| Vec::from_iter(names.iter().map(String::as_str)));
        self.0.call(function, &inputs, &outputs, &attributes).map(drop).map_err(exception)
    }

    /// Adds an output.
    fn output(&mut self, name: &str) {
        self.0.output(name);
    }
}

/// A program that is ready to run on a device, with inputs of any shapes that it allows.
#[pyclass(frozen, module = "dftops.runtime")]
pub struct Vm(rt::Vm);

#[pymethods]
impl Vm {
    #[new]
    #[pyo3(signature = (program, device = On::CPU))]
    fn new(program: &Bound<'_, Program>, device: On) -> PyResult<Self> {
        let (py, program) = (program.py(), program.try_borrow()?.0.clone());
        detached(py, || rt::Vm::new(&program, &device.device()?)).map(Self)
    }

    #[getter]
    fn input_names(&self) -> Vec<&str> {
        self.0.input_names().collect()
    }

    #[getter]
    fn output_names(&self) -> Vec<&str> {
        self.0.output_names().collect()
    }

    /// The outputs, in order, on its device. The inputs may be on any.
    fn run(&self, inputs: &Bound<'_, PyAny>) -> PyResult<Vec<Tensor>> {
        let (py, inputs) = (inputs.py(), named(inputs)?);
        Ok(detached(py, || self.0.run(&inputs))?.into_iter().map(Tensor).collect())
    }

    /// Runs it, and tells each step's `label`, `function`, `device` and `seconds`.
    fn profile<'py>(&self, inputs: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let (py, inputs) = (inputs.py(), named(inputs)?);
        let row = |step: rt::StepTime| {
            let row = PyDict::new(py);
            row.set_item("label", step.label)?;
            row.set_item("function", step.function)?;
            row.set_item("device", step.device.to_string())?;
            row.set_item("seconds", step.time.as_secs_f64())?;
            Ok(row)
        };
        detached(py, || self.0.profile(&inputs))?.into_iter().map(row).collect()
    }

    /// A function of the inputs that have no default, in order. It gives the one output, or a list.
    fn function(&self) -> Function {
        Function(self.0.clone().into_function())
    }
}

fn named(inputs: &Bound<'_, PyAny>) -> PyResult<Named> {
    let pairs: Vec<(String, Given)> =
        inputs.cast::<pyo3::types::PyMapping>()?.items()?.extract()?;
    Ok(pairs.into_iter().map(|(name, tensor)| (name, tensor.0)).collect())
}
