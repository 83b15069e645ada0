"""Notes what a trace comes to assume about the sizes that are meant to be free."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import is_concrete_int

from dftops.torch._export.flat import FreeAxes

# The number of an input, and one of its axes.
Axis: TypeAlias = tuple[int, int]


class FreeSizes:
    def __init__(self, inputs: Sequence[Tensor], free_axes: Sequence[FreeAxes]) -> None:
        self._sizes: dict[Axis, Any] = {
            (number, axis): inputs[number].shape[axis]
            for number, axes in enumerate(free_axes)
            for axis in axes
        }
        self._assumed_bounds: dict[Axis, int] = {}
        self.fixed: dict[Axis, str] = {}
        self.bounds: dict[Axis, int] = {}

    def note(self, place: str, by_the_model: bool) -> None:
        """Only the model's own bounds count. PyTorch's are those of its kernels."""
        for axis, size in self._sizes.items():
            if is_concrete_int(size):
                self.fixed.setdefault(axis, place)
            elif (most := _bound(size)) and most != self._assumed_bounds.get(axis):
                self._assumed_bounds[axis] = most
                if by_the_model:
                    self.bounds[axis] = most


def _bound(size: Any) -> int | None:
    known = size.node.shape_env.var_to_range.get(size.node.expr)
    return int(known.upper) if known and known.upper.is_Integer else None
