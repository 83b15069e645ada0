"""One call of an operator, and the tables of rules that are looked up by its name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils import _pytree as pytree

Rule: TypeAlias = Callable[["Call"], Any]

# For a call that takes or gives a complex tensor.
RULES: dict[str, Rule] = {}
# For a call on real tensors that PyTorch's exporter would write badly, or not at all.
RULES_FOR_REAL: dict[str, Rule] = {}


def rule(*names: str, table: dict[str, Rule] = RULES) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def operator_name(operator: Any) -> str:
    """`"add"` for `aten.add.Tensor`, `aten.add.Scalar` and `prims.add` alike."""
    return str(getattr(operator, "__name__", operator)).partition(".")[0]


@dataclass(frozen=True)
class Call:
    node: Node
    operator: Any
    # All of the schema's, in its order.
    arguments: dict[str, Any]
    # Of the result, or of the first one.
    dtype: torch.dtype

    @classmethod
    def of(cls, node: Node, args: Any, kwargs: Any) -> "Call":
        operator: Any = node.target
        arguments = {
            each.name: args[at] if at < len(args) else kwargs.get(each.name, each.default_value)
            for at, each in enumerate(operator._schema.arguments)
        }
        results = [x for x in pytree.tree_leaves(node.meta.get("val")) if isinstance(x, Tensor)]
        return cls(node, operator, arguments, results[0].dtype if results else torch.bool)

    @property
    def name(self) -> str:
        return operator_name(self.operator)

    @property
    def operands(self) -> list[Any]:
        return list(self.arguments.values())

    @property
    def result_rank(self) -> int:
        return max((x.dim() for x in pytree.tree_leaves(self.node.meta["val"])), default=0)

    def on_real(self, /, **changes: Any) -> Any:
        """Calls the operator with these arguments replaced, which leaves none complex."""
        call = replace(self, arguments=self.arguments | changes)
        first = call.operands[0]
        is_scalar = isinstance(first, Tensor) and first.dim() == 0 == call.result_rank
        if is_scalar and call.arguments.get("dim") is not None:
            # PyTorch lets a scalar have an axis 0, and ONNX does not.
            vectors = pytree.tree_map_only(Tensor, torch.atleast_1d, call.arguments)
            return call.on_real(**vectors).reshape(())
        return RULES_FOR_REAL.get(self.name, Call.as_it_is)(call)

    def as_it_is(self) -> Any:
        args, kwargs = [], {}
        for each in self.operator._schema.arguments:
            value = self.arguments[each.name]
            if not each.kwarg_only:
                args.append(value)
            # A schema gives a type or a layout that is its default as a number.
            elif value is not None and not (
                each.has_default_value() and value is each.default_value
            ):
                kwargs[each.name] = value
        return self.operator(*args, **kwargs)
