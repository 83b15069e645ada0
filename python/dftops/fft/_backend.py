"""The protocol by which `scipy.fft` hands its calls to a backend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dftops._torch_tensors import readable
from dftops.fft._cosine import TYPES
from dftops.fft._transforms import BY_NAME

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Declines what we lack, so that SciPy does it: long double, sine transforms, and cosine
    transforms of types 1 and 4."""
    from scipy.fft import get_workers

    function = BY_NAME.get(method.__name__)
    if function is None:
        return NotImplemented
    # A cosine transform has `type` as its second argument, and `orthogonalize` after `workers`.
    is_cosine = "dct" in method.__name__
    if is_cosine and (args[1] if len(args) > 1 else kwargs.get("type", 2)) not in TYPES:
        return NotImplemented
    workers_position = 6 if is_cosine else 5
    kwargs = dict(kwargs)
    kwargs.update(zip(("workers", "orthogonalize"), args[workers_position:], strict=False))
    x = np.asarray(readable(args[0] if args else kwargs.pop("x")))
    if x.dtype.char in "gG":
        return NotImplemented
    if kwargs.get("workers") is None:
        kwargs["workers"] = get_workers()
    return function(x, *args[1:workers_position], **kwargs)
