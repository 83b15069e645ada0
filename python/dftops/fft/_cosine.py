"""The cosine transforms of `scipy.fft`, of types 2 and 3."""

import operator
from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex

from dftops._native import Operation
from dftops.fft._arguments import Ints, axes_and_lengths, in_place_of, positive, threads
from dftops.fft._tensors import Input, take
from dftops.fft._transforms import Norm, published

TYPES = (2, 3)


class OverOneAxis(Protocol):
    def __call__(
        self,
        x: Any,
        type: int = 2,
        n: SupportsIndex | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: int | None = None,
        out: Any = None,
    ) -> Any: ...


class OverAxes(Protocol):
    def __call__(
        self,
        x: Any,
        type: int = 2,
        s: Ints | None = None,
        axes: Ints | None = None,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: Ints | None = None,
        out: Any = None,
    ) -> Any: ...


def _family(name: str, inverse: bool, summary: str) -> tuple[OverOneAxis, OverAxes]:
    def run(
        given: Input,
        type: int,
        axes: Sequence[int],
        lengths: Sequence[int],
        norm: Norm,
        workers: int | None,
        orthogonalize: bool | None,
        out: Any,
    ) -> Any:
        flag = None if orthogonalize is None else bool(orthogonalize)
        operation = Operation.cosine(operator.index(type), inverse, axes, lengths, norm, flag)
        return given.run(operation, None, given.is_complex, out, threads(workers))

    def over_one_axis(
        x: Any,
        type: int = 2,
        n: SupportsIndex | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: int | None = None,
        out: Any = None,
    ) -> Any:
        axis = axis if dim is None else in_place_of(axis, -1, dim)
        given = take(x)
        held = given.shape[axis]
        length = positive(held if n is None else n)
        return run(given, type, (axis,), (length,), norm, workers, orthogonalize, out)

    def over_axes(
        x: Any,
        type: int = 2,
        s: Ints | None = None,
        axes: Ints | None = None,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: Ints | None = None,
        out: Any = None,
    ) -> Any:
        axes = axes if dim is None else in_place_of(axes, None, dim)
        given = take(x)
        axes, lengths = axes_and_lengths(given.shape, s, axes)
        if not axes and out is None:
            return x
        return run(given, type, axes, lengths, norm, workers, orthogonalize, out)

    return published(over_one_axis, name, summary), published(over_axes, name + "n", summary)


dct, dctn = _family("dct", False, "The cosine transform of type 2 or 3")
idct, idctn = _family("idct", True, "The inverse of the cosine transform of type 2 or 3")
