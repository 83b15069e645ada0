"""The helpers of `scipy.fft` and `torch.fft`: the order of bins, their frequencies, and lengths."""

import operator
import sys
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from dftops.fft._arguments import Ints, in_place_of
from dftops.fft._tensors import namespace


def fftshift(x: Any, axes: Ints | None = None, *, dim: Ints | None = None) -> Any:
    """Moves the bin of frequency 0 to the centre, along `axes` or all. It keeps the type of `x`."""
    return _shifted(x, axes if dim is None else in_place_of(axes, None, dim), 1)


def ifftshift(x: Any, axes: Ints | None = None, *, dim: Ints | None = None) -> Any:
    """The inverse of `fftshift`, from which it differs at odd lengths."""
    return _shifted(x, axes if dim is None else in_place_of(axes, None, dim), -1)


def fftfreq(
    n: SupportsIndex, d: float = 1.0, *, xp: Any = None, dtype: Any = None, device: Any = None
) -> Any:
    """The frequency of each bin of `fft`, for `n` samples that are `d` apart.

    The result is NumPy's, unless `xp` is another library, or `dtype` or `device` is PyTorch's.
    """
    return _in_library(np.fft.fftfreq(operator.index(n), d), xp, dtype, device)


def rfftfreq(
    n: SupportsIndex, d: float = 1.0, *, xp: Any = None, dtype: Any = None, device: Any = None
) -> Any:
    """As `fftfreq`, for the bins of `rfft`."""
    return _in_library(np.fft.rfftfreq(operator.index(n), d), xp, dtype, device)


def next_fast_len(target: SupportsIndex, real: bool = False) -> int:
    """The least length from `target` up with no prime factor over 11, or over 5 if `real`."""
    target = operator.index(target)
    if target < 0:
        raise ValueError(f"target is {target}, and must not be negative")
    if target <= 1:
        return target
    # A power of two is under twice the target, so no larger odd factor can win.
    odd_factors = [1]
    for prime in (3, 5) if real else (3, 5, 7, 11):
        for factor in odd_factors:
            if factor * prime < 2 * target:
                odd_factors.append(factor * prime)
    return min(factor << ((target - 1) // factor).bit_length() for factor in odd_factors)


def _shifted(x: Any, axes: Any, direction: int) -> Any:
    library: Any = namespace(x) if hasattr(x, "__dlpack__") else None
    if not hasattr(library, "roll"):
        library, x = np, np.from_dlpack(x) if hasattr(x, "__dlpack__") else np.asarray(x)
    listed = tuple(range(x.ndim) if axes is None else np.ravel(axes).tolist())
    if not listed:
        return x
    shifts = tuple(direction * (x.shape[axis] // 2) for axis in listed)
    if library is sys.modules.get("torch"):
        return x.roll(shifts, listed)
    return library.roll(x, shifts, axis=listed)


def _in_library(values: NDArray[Any], xp: Any, dtype: Any, device: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and (
        xp is torch or isinstance(dtype, torch.dtype) or isinstance(device, torch.device)
    ):
        return torch.asarray(values, dtype=dtype or torch.get_default_dtype(), device=device)
    options = {} if device is None else {"device": device}
    return (xp or np).asarray(values, dtype=dtype, **options)
