"""The eighteen transforms of `scipy.fft`: six kinds, each over one axis, two, or any number."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

from dftops._native import Operation
from dftops.fft import _whole
from dftops.fft._arguments import Ints, axes_and_lengths, in_place_of, positive, threads
from dftops.fft._tensors import Input, take

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Kind: TypeAlias = Literal["c2c", "r2c", "c2r"]

BY_NAME: dict[str, Callable[..., Any]] = {}

_DOC = """{summary}, as `scipy.fft.{name}`.

`x` is a NumPy array, a DLPack tensor or anything that `numpy.asarray` takes; it is never
overwritten. The result goes to `out` if that is given. `workers=None` uses all cores. `dim` is
PyTorch's name for `axis` or `axes`.
"""


class OverOneAxis(Protocol):
    def __call__(
        self,
        x: Any,
        n: SupportsIndex | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        dim: int | None = None,
        plan: None = None,
        out: Any = None,
    ) -> Any: ...


class OverAxes(Protocol):
    def __call__(
        self,
        x: Any,
        s: Ints | None = None,
        axes: Ints | None = ...,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        dim: Ints | None = None,
        plan: None = None,
        out: Any = None,
    ) -> Any: ...


def _family(
    name: str, kind: Kind, inverse: bool, summary: str
) -> tuple[OverOneAxis, OverAxes, OverAxes]:
    def over_one_axis(
        x: Any,
        n: SupportsIndex | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        dim: int | None = None,
        plan: None = None,
        out: Any = None,
    ) -> Any:
        axis = axis if dim is None else in_place_of(axis, -1, dim)
        if n is None and out is None and plan is None and type(axis) is int:
            result = _whole.transform(x, kind, inverse, axis, norm, threads(workers))
            if result is not None:
                return result
        given = _take(x, kind, plan)
        length = given.shape[axis]
        if n is None:
            n = 2 * (length - 1) if kind == "c2r" else length
        operation = Operation.transform(kind, inverse, (axis,), (positive(n),), norm)
        return given.run(operation, None, kind != "c2r", out, threads(workers))

    def over(default_axes: Ints | None) -> OverAxes:
        def over_axes(
            x: Any,
            s: Ints | None = None,
            axes: Ints | None = default_axes,
            norm: Norm = None,
            overwrite_x: bool = False,
            workers: int | None = None,
            *,
            dim: Ints | None = None,
            plan: None = None,
            out: Any = None,
        ) -> Any:
            axes = axes if dim is None else in_place_of(axes, default_axes, dim)
            if s is None and out is None and plan is None:
                result = _whole.transform(x, kind, inverse, axes, norm, threads(workers))
                if result is not None:
                    return result
            given = _take(x, kind, plan)
            axes, lengths = axes_and_lengths(given.shape, s, axes)
            if not axes and kind == "c2c" and out is None:
                return x
            if axes and s is None and kind == "c2r":
                lengths[-1] = max(1, 2 * (lengths[-1] - 1))
            operation = Operation.transform(kind, inverse, axes, lengths, norm)
            return given.run(operation, None, kind != "c2r", out, threads(workers))

        return over_axes

    return (
        published(over_one_axis, name, summary),
        published(over((-2, -1)), name + "2", summary),
        published(over(None), name + "n", summary),
    )


def published(function: Any, name: str, summary: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__module__ = "dftops.fft"
    function.__doc__ = _DOC.format(summary=summary, name=name)
    BY_NAME[name] = function
    return function


def _take(x: Any, kind: Kind, plan: None) -> Input:
    if plan is not None:
        raise NotImplementedError("plans are made and cached for you, so plan must be None")
    given = take(x)
    if kind == "r2c" and given.is_complex:
        raise TypeError("x must be a real sequence")
    return given


fft, fft2, fftn = _family("fft", "c2c", False, "The Fourier transform")
ifft, ifft2, ifftn = _family("ifft", "c2c", True, "The inverse Fourier transform")
rfft, rfft2, rfftn = _family("rfft", "r2c", False, "The onesided spectrum of a real signal")
irfft, irfft2, irfftn = _family("irfft", "c2r", True, "The real signal of a onesided spectrum")
hfft, hfft2, hfftn = _family("hfft", "c2r", False, "The real spectrum of a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", "r2c", True, "The Hermitian signal of a real spectrum")
