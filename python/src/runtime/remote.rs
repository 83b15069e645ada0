//! `dftops._rpc`: the classes of `dftops.rpc`. `_rpc.pyi` has their types.

use std::io;
use std::time::Duration;

use dftops_rpc::net::{self, Client, Error};
use dftops_rpc::protocol::{Batches, Datum, FailureKind, MAX_DEPTH};
use dftops_runtime::ShapeText;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{
    PyConnectionError, PyKeyError, PyMemoryError, PyPermissionError, PyRuntimeError,
    PyTimeoutError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyTuple};

use super::device::On;
use super::module::Module;
use super::tensor::{self, Given, Tensor};
use super::value::{self, seconds};

pub fn install(py: Python<'_>) -> PyResult<()> {
    let module = PyModule::new(py, "dftops._rpc")?;
    module.add_class::<RemoteFunction>()?;
    module.add_class::<RemoteModule>()?;
    module.add_class::<RemoteTensor>()?;
    module.add_class::<Session>()?;
    module.add_function(wrap_pyfunction!(connect, &module)?)?;
    py.import("sys")?.getattr("modules")?.set_item(module.name()?, &module)
}

/// Starts a session with a peer of the proxy that printed `address`. `timeout` is the seconds to
/// wait for a free peer, and then for each reply.
#[pyfunction]
#[pyo3(signature = (address, *, timeout = 60.0))]
fn connect(py: Python<'_>, address: &str, timeout: f64) -> PyResult<Session> {
    let timeout = seconds("timeout", timeout)?;
    let interrupt = || Python::attach(|py| py.check_signals()).map_err(io::Error::other);
    detached(py, || {
        let client = Client::connect(&address.parse()?, timeout, interrupt)?;
        Ok(Session { device: client.describe()?.device, client })
    })
}

/// The sole use of a peer's device, until it is closed.
#[pyclass(frozen, module = "dftops.rpc")]
struct Session {
    client: Client,
    /// The kind of the peer's device, a comma, and its name.
    #[pyo3(get)]
    device: String,
}

#[pymethods]
impl Session {
    /// A copy of `data` on the peer's device. A complex array gains an axis of 2.
    fn tensor(&self, data: &Bound<'_, PyAny>) -> PyResult<RemoteTensor> {
        let local = match data.hasattr("__dlpack__")? {
            true => data.extract::<Given>()?.0,
            false => tensor::tensor(data, On::CPU)?.0,
        };
        detached(data.py(), || self.client.upload(&local)).map(RemoteTensor)
    }

    /// Sends a module, which may hold only kernels and programs.
    fn upload(&self, py: Python<'_>, module: &Module) -> PyResult<RemoteModule> {
        detached(py, || self.client.load_module(&module.0)).map(RemoteModule)
    }

    /// One of the functions that the runtime comes with, such as `dftops.Fft`.
    fn get_function(&self, py: Python<'_>, name: &str) -> PyResult<RemoteFunction> {
        detached(py, || self.client.function(name)).map(RemoteFunction)
    }

    /// As `Device.memory`, of the peer's device.
    fn memory<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let it = detached(py, || self.client.describe())?;
        let sizes = [it.live_bytes, it.pooled_bytes, it.peak_bytes];
        ["live_bytes", "pooled_bytes", "peak_bytes"].into_iter().zip(sizes).into_py_dict(py)
    }

    /// Frees all that the peer holds for this session, and leaves the peer to the next client.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.client.close());
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.close(_exception.py());
    }
}

/// A tensor on the peer's device. Once it is dropped, the next request frees it.
#[pyclass(frozen, module = "dftops.rpc")]
struct RemoteTensor(net::RemoteTensor);

#[pymethods]
impl RemoteTensor {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.shape)
    }

    #[getter]
    fn dtype(&self) -> &str {
        self.0.dtype.name()
    }

    /// A copy on this machine's CPU.
    fn download(&self, py: Python<'_>) -> PyResult<Tensor> {
        detached(py, || self.0.download()).map(Tensor)
    }

    /// That copy, as an array.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Bound::new(py, self.download(py)?)?.call_method0("numpy")
    }

    fn __repr__(&self) -> String {
        format!("RemoteTensor({} {})", ShapeText(&self.0.shape), self.0.dtype)
    }
}

/// A module that the peer has been sent.
#[pyclass(frozen, module = "dftops.rpc")]
struct RemoteModule(net::RemoteModule);

#[pymethods]
impl RemoteModule {
    fn __getitem__(&self, py: Python<'_>, name: &str) -> PyResult<RemoteFunction> {
        detached(py, || self.0.function(name)).map(RemoteFunction)
    }
}

/// A packed function on the peer. Local tensors among its arguments are uploaded first.
#[pyclass(frozen, module = "dftops.rpc")]
struct RemoteFunction(net::RemoteFunction);

type Argument = Datum<net::RemoteTensor>;

#[pymethods]
impl RemoteFunction {
    #[pyo3(signature = (*arguments, **attributes))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        attributes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, arguments) = (arguments.py(), self.arguments(arguments, attributes)?);
        to_python(py, detached(py, || self.0.call(&arguments))?)
    }

    /// As `Function.time`, by the peer's clock, so the network takes no part.
    #[pyo3(signature = (*arguments, number = 10, repeat = 1, min_seconds = 0.0, **attributes))]
    fn time<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        number: u32,
        repeat: usize,
        min_seconds: f64,
        attributes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<f64>> {
        let batches = Batches { number, repeat, min_batch: seconds("min_seconds", min_seconds)? };
        let (py, arguments) = (arguments.py(), self.arguments(arguments, attributes)?);
        let times = detached(py, || self.0.time(&arguments, batches))?;
        Ok(times.iter().map(Duration::as_secs_f64).collect())
    }
}

impl RemoteFunction {
    fn arguments<'py>(
        &self,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Argument>> {
        value::packed(positional, keywords).map(|object| self.argument(&object, 0)).collect()
    }

    fn argument(&self, object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Argument> {
        if depth > MAX_DEPTH {
            return Err(PyValueError::new_err(format!("lists may nest {MAX_DEPTH} deep")));
        }
        if let Ok(tensor) = object.cast::<RemoteTensor>() {
            return Ok(Datum::Tensor(tensor.get().0.clone()));
        }
        if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            let items = object.try_iter()?.map(|item| self.argument(&item?, depth + 1));
            return items.collect::<PyResult<_>>().map(Datum::Array);
        }
        let local = value::from_python(object)?;
        detached(object.py(), || {
            Datum::from_value(local, &mut |tensor| self.0.client().upload(&tensor))
        })
    }
}

fn to_python(py: Python<'_>, result: Argument) -> PyResult<Bound<'_, PyAny>> {
    match result {
        Datum::None => py.None().into_bound_py_any(py),
        Datum::Bool(value) => value.into_bound_py_any(py),
        Datum::Int(value) => value.into_bound_py_any(py),
        Datum::Float(value) => value.into_bound_py_any(py),
        Datum::Str(text) => text.into_bound_py_any(py),
        Datum::Array(items) => {
            let items = items.into_iter().map(|item| to_python(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Datum::Tensor(tensor) => RemoteTensor(tensor).into_bound_py_any(py),
    }
}

fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Failed(failure) => match failure.kind {
            FailureKind::Type => PyTypeError::new_err(message),
            FailureKind::Value => PyValueError::new_err(message),
            FailureKind::Name => PyKeyError::new_err(message),
            FailureKind::Memory => PyMemoryError::new_err(message),
            FailureKind::Other => PyRuntimeError::new_err(message),
        },
        Error::Runtime(error) => super::exception(error),
        Error::Interrupted(raised) => raised.into(),
        Error::Address => PyValueError::new_err(message),
        Error::WrongToken => PyPermissionError::new_err(message),
        Error::TimedOut | Error::NoPeer => PyTimeoutError::new_err(message),
        _ => PyConnectionError::new_err(message),
    }
}
