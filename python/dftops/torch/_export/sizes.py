"""Chooses other inputs on which the model runs, to try the file on."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from dftops.torch._export.flat import FlatModel, FreeAxes
from dftops.torch._export.reference import Run, run_model

# An odd step comes first, since the parity of a length is what transforms most often get wrong.
_CHANGES: list[Callable[[int], int]] = [
    *(functools.partial(operator.add, step) for step in (3, 2, 4, 8, 16, 32)),
    lambda size: 2 * size,
    lambda size: 2 * size - 1,
    lambda size: size - 1,
    lambda size: size - 2,
    lambda size: size // 2,
]


def run_at_other_size(model: FlatModel, free_axes: Sequence[FreeAxes]) -> Run | None:
    """Axes that are equal in the example stay equal. `None` if the model takes no size tried."""
    example = model.example
    free = [
        (x.shape[axis], dim)
        for x, axes in zip(example, free_axes, strict=True)
        for axis, dim in axes.items()
    ]
    for new_sizes in _candidates(sorted({size for size, _ in free})):
        if all(_allows(dim, new_sizes.get(size, size)) for size, dim in free):
            pairs = zip(example, free_axes, strict=True)
            if run := _tried(model, [_resized(x, axes, new_sizes) for x, axes in pairs]):
                return run
    return None


def run_on_noise(model: FlatModel, inputs: Sequence[Tensor]) -> Run | None:
    """For an example of zeros or ones, on which a wrong file may well be right."""

    def is_continuous(x: Tensor) -> bool:
        return x.is_floating_point() or x.is_complex()

    def noise(x: Tensor) -> Tensor:
        return torch.randn(x.shape, dtype=x.dtype, generator=torch.Generator().manual_seed(0))

    if not all((x == x.flatten()[:1]).all() for x in inputs if is_continuous(x) and x.numel()):
        return None
    return _tried(model, [noise(x) if is_continuous(x) else x for x in inputs])


def _candidates(sizes: list[int]) -> Iterator[dict[int, int]]:
    groups = [sizes, *([size] for size in reversed(sizes))] if len(sizes) > 1 else [sizes]
    for group in filter(None, groups):
        for change in _CHANGES:
            if all(0 < change(size) != size for size in group):
                yield {size: change(size) for size in group}


def _allows(dim: Any, size: int) -> bool:
    """Whether the user's `Dim` has this size: `2 * Dim("n", max=50)` has the even ones to 100."""
    if hasattr(dim, "root"):
        offset, step = dim.fn(0), dim.fn(1) - dim.fn(0)
        return (size - offset) % step == 0 and _allows(dim.root, (size - offset) // step)
    least, most = getattr(dim, "min", None), getattr(dim, "max", None)
    return bool((least is None or least <= size) and (most is None or size <= most))


def _resized(x: Tensor, axes: FreeAxes, new_sizes: dict[int, int]) -> Tensor:
    """It is made of the example's own values, which the model is known to take."""
    generator = torch.Generator().manual_seed(0)
    for axis in axes:
        old = x.shape[axis]
        new = new_sizes.get(old, old)
        more = torch.randint(max(old, 1), (new,), generator=generator)
        x = x.index_select(axis, torch.cat([torch.arange(old), more])[:new])
    return x


def _tried(model: FlatModel, inputs: list[Tensor]) -> Run | None:
    try:
        return run_model(model, inputs)
    except Exception:  # A model may refuse an input in any way.
        return None
