"""How each kind of tensor is read, where its result is put, and what runs it."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dftops._native import Operation, Tensor
from dftops._torch_tensors import host_capsule, readable, write
from dftops.fft._results import allocator
from dftops.runtime import from_dlpack

Memory: TypeAlias = NDArray[Any] | Tensor

# By whether it is double, and then by whether it is complex. As in SciPy, halves give singles.
_DTYPES = (("float32", "complex64"), ("float64", "complex128"))
_CUDA_DEVICE_TYPES = (2, 13)
_LEGACY_STREAM = 1


class Input:
    """The main input of a call, which decides the precision and the device. This one is NumPy's."""

    __slots__ = ("is_complex", "is_double", "memory", "shape")

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.shape: Sequence[int] = memory.shape
        if isinstance(memory, Tensor):
            self.is_complex, self.is_double = memory.is_complex, memory.is_double
        else:
            code = memory.dtype.char
            self.is_complex, self.is_double = code in "FD", code in "dD"

    def companion(self, operand: Any, is_complex: bool) -> Memory:
        """Weights or a window, in the precision of this input."""
        operand = readable(operand)
        other = Input(_host_memory(operand))
        if other.is_complex and not is_complex:
            raise TypeError("the window must be real")
        if (other.is_double, other.is_complex) == (self.is_double, is_complex):
            return other.memory
        array = other.memory
        if isinstance(array, Tensor):
            array = _values(operand, other.is_complex)
        return array.astype(_DTYPES[self.is_double][is_complex])

    def window(self, window: Any, n_fft: int) -> Memory:
        """As in PyTorch, no window is one of ones."""
        if window is None:
            window = self.empty([n_fft], _DTYPES[self.is_double][False])
            window[...] = 1
        return self.companion(window, False)

    def run(
        self,
        operation: Operation,
        operand: Memory | None,
        is_complex: bool,
        out: Any,
        threads: int,
        transposed: bool = False,
    ) -> Any:
        """Returns `out`, or a new result, with its last axes swapped if `transposed`."""
        if out is not None:
            write(out, lambda target: self.run_into(operation, operand, target, threads))
            return out
        result = self.empty(operation.output_shape(self.shape), _DTYPES[self.is_double][is_complex])
        if transposed:
            result = result.swapaxes(-1, -2)
        self.run_into(operation, operand, result, threads)
        return self.wrap(result)

    def run_into(
        self, operation: Operation, operand: Memory | None, out: Any, threads: int
    ) -> None:
        target = _output(out)
        operation.run(_apart(self.memory, target), _apart(operand, target), target, threads)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return allocator(shape)(shape, dtype)

    def wrap(self, result: NDArray[Any]) -> Any:
        return result


class HostInput(Input):
    """Another library's tensor in the host's memory. The result is that library's too."""

    def __init__(self, x: Any) -> None:
        super().__init__(_host_memory(x))
        self.library = namespace(x)

    def wrap(self, result: NDArray[Any]) -> Any:
        return getattr(self.library, "from_dlpack", np.asarray)(result)


class TorchInput(Input):
    """A plain PyTorch tensor on the CPU."""

    __slots__ = ()

    def wrap(self, result: NDArray[Any]) -> Any:
        return sys.modules["torch"].from_numpy(result)


class CudaInput(Input):
    """A tensor on a GPU.

    DLPack can neither allocate nor name a stream. For PyTorch and CuPy we know how to do both. Any
    other tensor needs `out=`, and its call runs on the legacy stream and waits.
    """

    def __init__(self, x: Any, gpu: int) -> None:
        self.x, self.gpu, self.library = x, gpu, _library(x)
        self.name = getattr(self.library, "__name__", None)
        self.stream = _LEGACY_STREAM
        if self.name == "torch":
            self.stream = self.library.cuda.current_stream(x.device).cuda_stream or _LEGACY_STREAM
        elif self.name == "cupy":
            self.stream = self.library.cuda.get_current_stream(gpu).ptr or _LEGACY_STREAM
        super().__init__(_tensor(x, self.stream))

    def companion(self, operand: Any, is_complex: bool) -> Memory:
        operand = readable(operand)
        if _gpu(operand) != self.gpu:
            raise ValueError("all the tensors must be on one device")
        other = Input(_tensor(operand, self.stream))
        if other.is_double == self.is_double and other.is_complex >= is_complex:
            return other.memory
        converted = self.empty(other.shape, _DTYPES[self.is_double][is_complex or other.is_complex])
        converted[...] = operand
        return _tensor(converted, self.stream)

    def run_into(
        self, operation: Operation, operand: Memory | None, out: Any, threads: int
    ) -> None:
        if _gpu(out) != self.gpu:
            raise ValueError("all the tensors must be on one device")
        allocate = self.workspace if self.name in ("torch", "cupy") else None
        handle = 0 if self.stream == _LEGACY_STREAM else self.stream
        operation.enqueue(
            self.memory, operand, _tensor(out, self.stream), self.gpu, handle, allocate
        )

    def workspace(self, size_bytes: int) -> Tensor:
        return _tensor(self.empty([-(-size_bytes // 4)], "float32"), self.stream)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        if self.name == "torch":
            return self.x.new_empty(shape, dtype=getattr(self.library, dtype))
        if self.name == "cupy":
            with self.x.device:
                return self.library.empty(shape, dtype)
        raise TypeError(
            f"cannot allocate {dtype} like {type(self.x)}; pass out=, and inputs that need no cast"
        )


def take(x: Any) -> Input:
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        return Input(_array(x))
    if (capsule := host_capsule(x)) is not None:
        return TorchInput(Tensor(capsule))
    x = readable(x)
    gpu = _gpu(x)
    return HostInput(x) if gpu is None else CudaInput(x, gpu)


def namespace(x: Any) -> Any:
    """The module with the functions for a DLPack tensor."""
    return x.__array_namespace__() if hasattr(x, "__array_namespace__") else _library(x)


def _array(x: Any) -> NDArray[Any]:
    """`x` itself, if the engine can read it where it lies."""
    if x is None:  # NumPy would make NaN of it.
        raise TypeError("an array was expected, but this is None")
    array = np.asarray(x)
    dtype = array.dtype
    if dtype.char not in "efdFD":
        if dtype.char in "gG":
            raise TypeError("long double is not supported; convert to float64 or complex128")
        return array.astype(np.float64)
    flags = array.flags
    whole_steps = flags.c_contiguous or not any(step % dtype.itemsize for step in array.strides)
    return array if dtype.isnative and flags.aligned and whole_steps else array.astype(dtype.char)


def _host_memory(x: Any) -> Memory:
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        return _array(x)
    if _gpu(x) is not None:
        raise ValueError("all the tensors must be on one device")
    try:
        return _tensor(x)
    except TypeError:
        return _array(np.from_dlpack(x))


def _output(out: Any) -> Memory:
    if isinstance(out, np.ndarray):
        return out
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be a NumPy array or a DLPack tensor, not {type(out)}")
    return _tensor(out)


def _apart(memory: Any, target: Memory) -> Any:
    """A NumPy input may share memory with the output, at the price of a copy."""
    both_numpy = isinstance(memory, np.ndarray) and isinstance(target, np.ndarray)
    return memory.copy() if both_numpy and np.may_share_memory(memory, target) else memory


def _tensor(x: Any, stream: int | None = None) -> Tensor:
    try:
        capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = x.__dlpack__(stream=stream)
    return Tensor(capsule)


def _values(x: Any, is_complex: bool) -> NDArray[Any]:
    try:
        return np.from_dlpack(x)
    except (BufferError, RuntimeError):  # NumPy has no bfloat16, nor complex halves.
        parts = from_dlpack(x).astype("float32").numpy()
        return parts.view(np.complex64)[..., 0] if is_complex else parts


def _gpu(x: Any) -> int | None:
    device_type, number = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else (1, 0)
    return int(number) if device_type in _CUDA_DEVICE_TYPES else None


def _library(x: Any) -> Any:
    """The package that defines the tensor's class, or the base class that speaks DLPack."""
    definer = next(cls for cls in reversed(type(x).__mro__) if hasattr(cls, "__dlpack__"))
    return sys.modules.get(definer.__module__.partition(".")[0])
