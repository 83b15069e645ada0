//! Tensors, and the ways to make one.

use dftops_runtime as rt;
use dftops_runtime::dlpack::{self, Loan};
use pyo3::exceptions::{PyBufferError, PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PySlice, PyTuple};

use super::device::{DType, Device, On};
use super::{detached, exception};

/// CUDA's legacy stream, as `__dlpack__` names it.
const LEGACY_STREAM: i32 = 1;

/// An array of numbers on a device. Operations never change one: they make a new one, or a view.
#[pyclass(frozen, module = "dftops.runtime")]
pub struct Tensor(pub rt::Tensor);

/// A copy of `data` on `device`. A complex array gains an axis of 2.
#[pyfunction]
#[pyo3(signature = (data, device = On::CPU))]
pub fn tensor(data: &Bound<'_, PyAny>, device: On) -> PyResult<Tensor> {
    let source = match data.hasattr("__dlpack__")? {
        true => data.extract::<Given>()?,
        false => Given(copy_of_array(data)?),
    };
    let (Given(source), device) = (source, device.device().map_err(exception)?);
    let copy = || if *source.device() == device { source.copied() } else { source.to(&device) };
    made(data.py(), copy)
}

/// A tensor that shares the memory of another library's, on the CPU or on CUDA.
#[pyfunction]
pub fn from_dlpack(source: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    if let Ok(tensor) = source.cast::<Tensor>() {
        return Ok(Tensor(tensor.get().0.clone()));
    }
    if is_pending(source)? {
        let message = "its memory lacks a sign; call resolve_conj() and resolve_neg() first";
        return Err(PyBufferError::new_err(message));
    }
    let loan = match is_torch(source)? {
        true => borrow(&torch_tensors(source.py())?.call_method1("detached", (source,))?),
        false => borrow(source),
    }?;
    made(source.py(), || loan.into_tensor())
}

fn torch_tensors(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("dftops._torch_tensors")
}

/// This spares other libraries' tensors a call into Python.
fn is_torch(tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
    tensor.hasattr("resolve_neg")
}

fn is_pending(tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(is_torch(tensor)?
        && torch_tensors(tensor.py())?.call_method1("is_pending", (tensor,))?.is_truthy()?)
}

fn borrow(source: &Bound<'_, PyAny>) -> PyResult<Loan> {
    let (py, options) = (source.py(), PyDict::new(source.py()));
    if dlpack::is_cuda(source.call_method0("__dlpack_device__")?.extract::<(i32, i32)>()?.0) {
        options.set_item("stream", LEGACY_STREAM)?;
    }
    let versioned = options.copy()?;
    versioned.set_item("max_version", PyTuple::new(py, dlpack::VERSION)?)?;
    let capsule = match source.call_method("__dlpack__", (), Some(&versioned)) {
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            source.call_method("__dlpack__", (), Some(&options))
        }
        capsule => capsule,
    };
    crate::dlpack::take(capsule?.cast()?)
}

/// An argument that is any library's tensor. It is borrowed, unless its memory cannot be lent as it is.
pub struct Given(pub rt::Tensor);

impl FromPyObject<'_, '_> for Given {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if !object.hasattr("__dlpack__")? {
            let message =
                format!("a tensor was expected, but this is {}", object.get_type().name()?);
            return Err(PyTypeError::new_err(message));
        }
        if is_pending(&object)? {
            return borrow_copy(&torch_tensors(object.py())?.call_method1("readable", (object,))?)
                .map(Self);
        }
        match from_dlpack(&object) {
            Err(_) if object.cast::<numpy::PyUntypedArray>().is_ok() => {
                copy_of_array(&object).map(Self)
            }
            borrowed => borrowed.map(|tensor| Self(tensor.0)),
        }
    }
}

/// It is read-only, or a kernel of TVM's would write its result where nobody sees it.
fn borrow_copy(copy: &Bound<'_, PyAny>) -> PyResult<rt::Tensor> {
    let mut loan = borrow(copy)?;
    loan.forbid_writes();
    detached(copy.py(), || loan.into_tensor())
}

/// Of anything that NumPy makes an array of, in any byte order and alignment.
fn copy_of_array(data: &Bound<'_, PyAny>) -> PyResult<rt::Tensor> {
    let array = data.py().import("numpy")?.call_method1("asarray", (data,))?;
    let native = array.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
    let copy = array.call_method1("astype", (&native,))?;
    if native.str()? != "bfloat16" {
        return borrow_copy(&copy);
    }
    let (bytes, shape): (Vec<u8>, Vec<usize>) =
        (copy.call_method0("tobytes")?.extract()?, copy.getattr("shape")?.extract()?);
    rt::Tensor::from_bytes(rt::DataType::BF16, &shape, &bytes).map_err(exception)
}

fn made(
    py: Python<'_>,
    make: impl FnOnce() -> Result<rt::Tensor, rt::Error> + Send,
) -> PyResult<Tensor> {
    detached(py, make).map(Tensor)
}

#[pymethods]
impl Tensor {
    /// All zeros.
    #[staticmethod]
    #[pyo3(signature = (shape, dtype = DType(rt::DataType::F32), device = On::CPU))]
    fn zeros(py: Python<'_>, shape: Vec<usize>, dtype: DType, device: On) -> PyResult<Self> {
        made(py, || rt::Tensor::zeros(dtype.0, &shape, &device.device()?))
    }

    /// From row-major elements in the machine's byte order.
    #[staticmethod]
    #[pyo3(signature = (data, shape, dtype, device = On::CPU))]
    fn from_bytes(
        py: Python<'_>,
        data: &[u8],
        shape: Vec<usize>,
        dtype: DType,
        device: On,
    ) -> PyResult<Self> {
        made(py, || rt::Tensor::from_bytes(dtype.0, &shape, data)?.to(&device.device()?))
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// In elements.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides_elems())
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// This tensor on `device`, which is a copy unless it is there already.
    fn to(&self, py: Python<'_>, device: On) -> PyResult<Self> {
        made(py, || self.0.to(&device.device()?))
    }

    /// A row-major copy on the same device.
    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        made(py, || self.0.copied())
    }

    /// This tensor as another dtype, on the same device.
    fn astype(&self, py: Python<'_>, dtype: DType) -> PyResult<Self> {
        made(py, || self.0.converted(dtype.0))
    }

    /// The same elements in row-major order. It is a view if strides can say so, and else a copy.
    fn reshape(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        made(py, || self.0.reshaped(&shape))
    }

    /// A view whose axis `k` is this tensor's axis `axes[k]`.
    fn transpose(&self, py: Python<'_>, axes: Vec<usize>) -> PyResult<Self> {
        made(py, || self.0.permuted(&axes))
    }

    /// A view that repeats this tensor, by NumPy's rule.
    fn broadcast_to(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        made(py, || self.0.broadcast_to(&shape))
    }

    /// A view of a contiguous tensor's bytes, from `offset_bytes` on, as another shape and dtype.
    #[pyo3(signature = (shape, dtype = None, offset_bytes = 0))]
    fn view(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        dtype: Option<DType>,
        offset_bytes: usize,
    ) -> PyResult<Self> {
        let dtype = dtype.map_or(self.0.dtype(), |dtype| dtype.0);
        made(py, || self.0.viewed_as(dtype, &shape, offset_bytes))
    }

    /// Its elements in row-major order and the machine's byte order.
    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        detached(py, || self.0.to_bytes())
    }

    /// A copy in a NumPy array. NumPy has no bfloat16, so that becomes float32.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let on_host = made(py, || match self.0.to(&rt::Device::cpu()?)? {
            tensor if tensor.dtype() == rt::DataType::BF16 => tensor.converted(rt::DataType::F32),
            tensor => Ok(tensor),
        });
        py.import("numpy")?.call_method1("from_dlpack", (on_host?,))?.call_method0("copy")
    }

    /// A view, by a slice or an integer for each of the first axes.
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<Self> {
        let keys = key.cast::<PyTuple>().map_or(vec![key.clone()], |keys| keys.iter().collect());
        let mut view = self.0.clone();
        for (axis, key) in keys.iter().enumerate().rev() {
            let len = self
                .0
                .shape()
                .get(axis)
                .ok_or_else(|| PyIndexError::new_err("too many indices"))?;
            let picked = match key.cast::<PySlice>() {
                Ok(slice) => {
                    let range = slice.indices(*len as isize)?;
                    let start = if range.slicelength == 0 { 0 } else { range.start as usize };
                    view.sliced(axis, start, range.slicelength, range.step)
                }
                Err(_) => {
                    let outside =
                        |_| PyIndexError::new_err(format!("{key} is outside an axis of {len}"));
                    let index =
                        dftops_core::shape::axis_index(key.extract()?, *len).map_err(outside)?;
                    let shape = [&view.shape()[..axis], &view.shape()[axis + 1..]].concat();
                    view.sliced(axis, index, 1, 1).and_then(|one| one.reshaped(&shape))
                }
            };
            view = picked.map_err(exception)?;
        }
        Ok(Self(view))
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Py<PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let numpy = py.import("numpy")?;
        let array = match copy {
            Some(false) => numpy.call_method1("from_dlpack", (Self(self.0.clone()),))?,
            _ => self.numpy(py)?,
        };
        numpy.call_method("asarray", (array,), Some(&[("dtype", dtype)].into_py_dict(py)?))
    }

    /// The device finishes its work first, so any stream will do.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables, reason = "Python knows it by this name")] stream: Option<
            Py<PyAny>,
        >,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let cpu = rt::Device::cpu().map_err(exception)?;
        let moves = dl_device.is_some_and(|wanted| wanted != self.__dlpack_device__());
        if moves && (copy == Some(false) || dl_device != Some(dlpack::device_of(&cpu).into())) {
            return Err(PyBufferError::new_err("another device takes a copy, and must be the CPU"));
        }
        let lend =
            if max_version >= Some(dlpack::VERSION.into()) { Loan::of } else { Loan::legacy_of };
        let loan = detached(py, || match copy {
            _ if moves => lend(&self.0.to(&cpu)?),
            Some(true) => lend(&self.0.copied()?),
            _ => lend(&self.0),
        });
        crate::dlpack::wrap(py, loan?)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::device_of(self.0.device()).into()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// Seeded random numbers, the same in every release. Setting `state` restores a saved one.
#[pyclass(module = "dftops.runtime")]
pub struct Generator(rt::Generator);

#[pymethods]
impl Generator {
    #[new]
    fn new(seed: u64) -> Self {
        Self(rt::Generator::new(seed))
    }

    #[getter]
    fn state(&self) -> u64 {
        self.0.state()
    }

    #[setter]
    fn set_state(&mut self, state: u64) {
        *self = Self::new(state);
    }

    /// The next number, uniform in [0, 1).
    fn draw(&mut self) -> f64 {
        self.0.draw()
    }

    /// A float32 tensor, uniform in [low, high).
    #[pyo3(signature = (shape, low = 0.0, high = 1.0, device = On::CPU))]
    fn uniform(
        mut this: PyRefMut<'_, Self>,
        shape: Vec<usize>,
        low: f32,
        high: f32,
        device: On,
    ) -> PyResult<Tensor> {
        let (py, on_host) = (this.py(), this.0.uniform(&shape, low..high));
        drop(this);
        made(py, || on_host?.to(&device.device()?))
    }
}
