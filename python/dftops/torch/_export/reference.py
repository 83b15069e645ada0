"""Runs the model in PyTorch itself, for the answers that the file must give."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from dftops.torch._export import assertions, randomness, short_time, transforms
from dftops.torch._export.flat import FlatModel
from dftops.torch._export.state import borrowed, quiet

_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
    # Older releases have no complex bfloat16, and give complex64 here.
    torch.bfloat16.to_complex(): torch.complex64,
}


@dataclass(frozen=True)
class Run:
    inputs: list[Tensor]
    outputs: list[Tensor]
    answers: assertions.Answers
    # How many random numbers the largest draw took.
    most_drawn: int


class Rounding:
    """Errors of the size of that type's, where a file's differ from PyTorch's."""

    def __init__(self, precision: torch.dtype, seed: int) -> None:
        self.step, self.seed = torch.finfo(precision).eps, seed

    def of_input(self, x: Tensor) -> Tensor:
        is_exact = not (x.is_floating_point() or x.is_complex())
        return x if is_exact else x + x * self.step * torch.randn_like(x)

    def of_transform(self, result: Tensor) -> Tensor:
        """A faint bin has as large an error as a loud one."""
        size = float(result.to(torch.complex128).abs().square().mean().sqrt())
        return result + size * self.step * torch.randn_like(result)


def run_model(
    model: FlatModel,
    inputs: Sequence[Tensor],
    watcher: TorchFunctionMode | None = None,
    rounding: Rounding | None = None,
) -> Run:
    mode = _Reference(rounding)
    with borrowed(model), quiet():
        copies = [x.clone() for x in inputs]
        if rounding:
            torch.default_generator.manual_seed(rounding.seed)
            copies = list(map(rounding.of_input, copies))
        with mode, watcher or contextlib.nullcontext():
            outputs = model(*copies)
    return Run(list(inputs), outputs, mode.answers, mode.draws.most)


def call_with_halves(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Computes in single precision where the CPU has no kernel for half, as for a transform."""
    try:
        return function(*args, **kwargs)
    except RuntimeError:
        tensors = [each for each in pytree.tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        halves = [
            each.dtype.to_real()
            for each in tensors
            if _WIDER.get(each.dtype, each.dtype) != each.dtype
        ]
        if not halves:
            raise
    args, kwargs = _converted((args, kwargs), _WIDER)
    narrower = {torch.float32: halves[0], torch.complex64: halves[0].to_complex()}
    return _converted(function(*args, **kwargs), narrower)


def _converted(values: Any, types: dict[torch.dtype, torch.dtype]) -> Any:
    return pytree.tree_map_only(Tensor, lambda x: x.to(types.get(x.dtype, x.dtype)), values)


class _Reference(TorchFunctionMode):
    def __init__(self, rounding: Rounding | None) -> None:
        super().__init__()
        self.rounding = rounding
        self.answers = assertions.Answers()
        self.draws = randomness.Draws()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = call_with_halves(func, args, kwargs or {})
        if func in assertions.QUESTIONS:
            self.answers.record(result)
        # The file cannot have the model's own generator, whose numbers may be the same each time.
        elif func in randomness.KINDS and not (kwargs or {}).get("generator"):
            return self.draws.repeatable(func, result)
        elif self.rounding and (func in transforms.REPLACED or func in short_time.REPLACED):
            return self.rounding.of_transform(result)
        elif func in (torch.empty, torch.empty_like, Tensor.new_empty):
            return result.zero_()  # As in the file.
        return result
