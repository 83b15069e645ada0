"""Lets free sizes through functions outside PyTorch, which would fix them or refuse them."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from dftops.torch._node import in_example

_SYMBOLIC = (torch.SymInt, torch.SymFloat)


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
