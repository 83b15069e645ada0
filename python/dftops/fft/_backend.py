"""The protocol by which `scipy.fft` hands its calls to a backend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dftops._torch_tensors import readable
from dftops.fft._transforms import BY_NAME

__ua_domain__ = "numpy.scipy.fft"

_WORKERS_POSITION = 5


def __ua_function__(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Declines what we lack, so that SciPy does it: cosine and sine transforms, and long double."""
    from scipy.fft import get_workers

    function = BY_NAME.get(method.__name__)
    if function is None:
        return NotImplemented
    kwargs = dict(kwargs)
    x = np.asarray(readable(args[0] if args else kwargs.pop("x")))
    if x.dtype.char in "gG":
        return NotImplemented
    workers = args[_WORKERS_POSITION] if len(args) > _WORKERS_POSITION else kwargs.get("workers")
    kwargs["workers"] = get_workers() if workers is None else workers
    return function(x, *args[1:_WORKERS_POSITION], **kwargs)
