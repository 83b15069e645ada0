"""Memory for results. NumPy's does not start on a cache line, which slows the engine's stores."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LINE_BYTES = 64
# A smaller result gains less than aligning it costs.
_MIN_ALIGNED_ELEMS = 1 << 15


def allocator(shape: Sequence[int]) -> Callable[..., NDArray[Any]]:
    """What to call in place of `numpy.empty` for a result of this shape."""
    return _aligned_empty if math.prod(shape) >= _MIN_ALIGNED_ELEMS else np.empty


def _aligned_empty(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _LINE_BYTES)
