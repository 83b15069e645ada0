"""How each operator is done on real tensors. One that has no rule is first spelt with others."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils import _pytree as pytree

from dftops.torch._export.errors import Unsupported

# Importing a module adds its rules to the table.
from dftops.torch._export.rules import (  # noqa: F401
    assignments,
    contractions,
    conversions,
    functions,
    moves,
    reductions,
)
from dftops.torch._export.rules.call import RULES, RULES_FOR_REAL, Call, operator_name
from dftops.torch._export.rules.numbers import Complex, cast


def has_rule(operator: Any) -> bool:
    return operator_name(operator) in RULES or moves.only_moves_data(operator)


def apply(node: Node, args: Any, kwargs: Any, values: dict[Node, Any]) -> Any:
    """The node's result, from arguments in which each complex tensor is a `Complex`."""
    call = Call.of(node, args, kwargs)
    if (part := conversions.chosen_part(call, values)) is not None:
        return part
    has_complex = any(isinstance(x, Complex | complex) for x in pytree.tree_leaves((args, kwargs)))
    if not (has_complex or call.dtype.is_complex):
        return call.on_real() if call.name in RULES_FOR_REAL else call.operator(*args, **kwargs)
    if not has_rule(node.target):
        raise Unsupported("ONNX has no such operator, and dftops has none for complex tensors")
    result = RULES.get(call.name, moves.move)(call)
    return _as_type(result, call.dtype) if isinstance(result, Tensor | Complex) else result


def _as_type(result: Tensor | Complex, dtype: torch.dtype) -> Any:
    if dtype.is_complex and isinstance(result, Tensor):
        result = Complex(result, None)
    return cast(result, dtype)
