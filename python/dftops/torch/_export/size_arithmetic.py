"""Lets free sizes through arithmetic that would fix them or refuse them."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from dftops.torch._node import in_example

_SYMBOLIC = (torch.SymInt, torch.SymFloat)


def _with_sizes_as_tensors(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Beside a complex tensor, PyTorch turns a size into a complex number, which fixes it."""
    if types := [x.dtype.to_real() for x in args if isinstance(x, Tensor) and x.is_complex()]:
        as_tensor = functools.partial(torch.full, (), dtype=types[0])
        args = tuple(as_tensor(x) if isinstance(x, _SYMBOLIC) else x for x in args)
    return function(*args, **kwargs)


def _mean(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch's divides a complex sum by a size."""
    if not input.is_complex() or kwargs.keys() & {"dtype", "out"}:
        return torch.mean(input, *args, **kwargs)
    if not any(isinstance(size, torch.SymInt) for size in input.shape):
        return torch.mean(input, *args, **kwargs)
    return torch.complex(input.real.mean(*args, **kwargs), input.imag.mean(*args, **kwargs))


REPLACED: dict[Any, Callable[..., Any]] = {torch.mean: _mean, Tensor.mean: _mean} | {
    function: functools.partial(_with_sizes_as_tensors, function)
    for name in ("add", "sub", "mul", "div")
    for function in (getattr(torch, name), getattr(Tensor, name), getattr(Tensor, f"{name}_"))
}


@contextlib.contextmanager
def patched() -> Iterator[None]:
    plain_sqrt, parser = math.sqrt, sys.modules.get("opt_einsum.parser")

    def sqrt(x: Any) -> Any:
        return torch.sym_float(x) ** 0.5 if isinstance(x, _SYMBOLIC) else plain_sqrt(x)

    with contextlib.ExitStack() as stack:
        # NumPy's `sqrt` calls a method of that name.
        for owner in (math, *_SYMBOLIC):
            stack.enter_context(mock.patch.object(owner, "sqrt", sqrt, create=True))
        if get_shape := getattr(parser, "get_shape", None):
            # opt_einsum reads sizes only to order the products, and every order is right.
            def get_example_shape(operand: Any) -> tuple[int, ...]:
                return tuple(map(in_example, get_shape(operand)))

            stack.enter_context(mock.patch.object(parser, "get_shape", get_example_shape))
        yield
