"""A short way for the commonest call: a whole array, or PyTorch tensor on the CPU, into a new one.

Reading the arguments takes several times as long as a small transform, so it is done once.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from dftops._native import Operation, Tensor
from dftops._torch_tensors import host_capsule
from dftops.fft._arguments import axes_and_lengths
from dftops.fft._results import allocator

_MAX_OPERATIONS = 256


def transform(x: Any, kind: str, inverse: bool, axes: Any, norm: Any, threads: int) -> Any:
    """`None` leaves the call to the general way, which also reports any error."""
    is_array = type(x) is np.ndarray
    if is_array and x.flags.carray:
        memory = x
    elif not is_array and (capsule := host_capsule(x)) is not None:
        memory = Tensor(capsule)
    else:
        return None
    try:
        operation, allocate, shape, dtype = _prepared(x.shape, x.dtype, kind, inverse, axes, norm)
    except (TypeError, ValueError):
        return None
    result = allocate(shape, dtype)
    operation.run(memory, None, result, threads)
    return result if is_array else sys.modules["torch"].from_numpy(result)


@functools.lru_cache(_MAX_OPERATIONS)
def _prepared(
    shape: tuple[int, ...], dtype: Any, kind: str, inverse: bool, axes: Any, norm: Any
) -> tuple[Operation, Callable[..., Any], tuple[int, ...], np.dtype[Any]]:
    listed = () if axes is None else axes if type(axes) is tuple else (axes,)
    if any(type(axis) is not int for axis in listed):
        raise TypeError("other kinds of axes may change, so they are no key for a cache")
    if not isinstance(dtype, np.dtype):
        is_complex, is_double = dtype.is_complex, dtype.to_real() == sys.modules["torch"].double
    elif dtype.char in "efdFD" and dtype.isnative:
        is_complex, is_double = dtype.char in "FD", dtype.char in "dD"
    else:
        raise TypeError("the array must first be converted")
    axes, lengths = axes_and_lengths(shape, None, axes)
    if not axes or (kind == "r2c" and is_complex):
        raise ValueError("there is no such transform")
    if kind == "c2r":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if not lengths[-1]:
        raise ValueError("a lone bin has a rule of its own")
    operation = Operation.transform(kind, inverse, axes, lengths, norm)
    shape = tuple(operation.output_shape(shape))
    dtype = np.dtype(("fd" if kind == "c2r" else "FD")[is_double])
    return operation, allocator(shape), shape, dtype
