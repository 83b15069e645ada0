"""SciPy's conventions for lengths, axes and workers, and its errors."""

import operator
import os
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any, SupportsIndex, TypeAlias

Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

_ALL_CORES = 0
_CORES = os.cpu_count() or 1


def threads(workers: int | None) -> int:
    if workers is None:
        return _ALL_CORES
    workers = operator.index(workers)
    if workers == 0:
        raise ValueError("workers must not be zero")
    if workers < -_CORES:
        raise ValueError(f"workers is {workers}, and must not be less than {-_CORES}")
    return workers if workers > 0 else _CORES + 1 + workers


def positive(length: SupportsIndex, name: str = "number of data points") -> int:
    length = operator.index(length)
    if length < 1:
        raise ValueError(f"invalid {name} ({length}) specified; it must be 1 or more")
    return length


def in_place_of(axes: Any, default: Any, dim: Any) -> Any:
    """`dim`, which is PyTorch's name for SciPy's `axis` and `axes`."""
    if axes is not default:
        raise TypeError("dim is another name for axis or axes, so give only one of them")
    return dim


def axes_and_lengths(
    shape: Sequence[int], s: Ints | None, axes: Ints | None
) -> tuple[list[int], list[int]]:
    """The axes default to the last `len(s)`, or to all. A length of -1 is the input's."""
    rank = len(shape)
    lengths = None if s is None else _integers(s, "shape")
    if axes is not None:
        chosen = [axis + rank if axis < 0 else axis for axis in _integers(axes, "axes")]
        if chosen and not 0 <= min(chosen) <= max(chosen) < rank:
            raise ValueError("axes exceeds dimensionality of input")
        if len(set(chosen)) != len(chosen):
            raise ValueError("all axes must be unique")
    elif lengths is not None and len(lengths) > rank:
        raise ValueError("shape requires more axes than are present")
    else:
        chosen = list(range(0 if lengths is None else rank - len(lengths), rank))

    if lengths is None or not chosen:
        return chosen, [positive(shape[axis]) for axis in chosen]
    if len(lengths) != len(chosen):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    pairs = zip(chosen, lengths, strict=True)
    return chosen, [positive(shape[axis] if length == -1 else length) for axis, length in pairs]


def _integers(values: Any, name: str) -> list[int]:
    listed: Any = (values,) if isinstance(values, Number) else values
    try:
        return list(map(operator.index, listed))
    except TypeError as error:
        raise ValueError(f"{name} must be a scalar or iterable of integers") from error
