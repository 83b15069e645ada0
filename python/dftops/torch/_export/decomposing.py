"""Spells each complex operation that has no rule in terms of others, by PyTorch's tables.

Operations on real tensors stay whole, since ONNX has operators for many of them.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from dftops.torch._export import errors, linear_algebra, rules
from dftops.torch._export.capture import example_sizes, tracing
from dftops.torch._export.rules.call import operator_name


def decomposed(program: ExportedProgram) -> ExportedProgram:
    with tracing(example_sizes(program)), errors.blaming_nodes():
        result: ExportedProgram = program.run_decompositions(dict(_table()))
    return result


@functools.cache
def _table() -> dict[Any, Callable[..., Any]]:
    # The exporter's table comes last, and so is preferred: it keeps to ATen's core operators.
    exporters: Any = torch.export.default_decompositions()
    pytorchs = decomposition_table | dict(exporters.items())
    table = {
        operator: functools.partial(_if_complex, operator, decomposition)
        for operator, decomposition in pytorchs.items()
        if isinstance(operator, torch._ops.OpOverload) and not rules.has_rule(operator)
    }
    return table | linear_algebra.DECOMPOSITIONS


def _if_complex(operator: Any, decomposition: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    def is_complex(value: Any) -> bool:
        dtype = getattr(value, "dtype", value)
        return isinstance(value, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex)

    # Scripted code calls the transforms' operators without passing `capture`.
    is_transform = operator_name(operator).startswith(("fft_", "stft"))
    if is_transform or any(map(is_complex, pytree.tree_leaves((args, kwargs)))):
        return decomposition(*args, **kwargs)
    return NotImplemented
