"""Computes, with PyTorch, each value of a program that does not depend on the model's inputs."""

from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import Node, map_arg
from torch.utils import _pytree as pytree

from dftops.torch._export.capture import is_random
from dftops.torch._export.reference import call_with_halves
from dftops.torch._export.rules.call import operator_name

# A value that is larger than those it is made of is stored only up to this many elements.
_MAX_STORED = 1 << 22
_MAX_STORED_COPIES = 1 << 10
_COPYING = {"expand", "repeat", "empty", "full", "ones", "zeros"}


def stored_constants(program: ExportedProgram) -> dict[Node, Any]:
    """The values that the file may hold in place of their nodes."""
    state = {**program.state_dict, **program.constants}
    specs = program.graph_signature.input_specs
    values: dict[Node, Any] = {
        node: state[str(spec.target)]
        for node, spec in zip(program.graph.find_nodes(op="placeholder"), specs, strict=True)
        if spec.target
    }
    stored = dict(values)
    for node in program.graph.nodes:
        sources = [] if _reads_only_a_shape(node) else node.all_input_nodes
        if _is_pure(node) and all(source in values for source in sources):
            args, kwargs = map_arg(
                (node.args, node.kwargs),
                lambda each: values[each] if each in values else _like(each),
            )
            with torch.no_grad():
                values[node] = call_with_halves(node.target, args, kwargs)
            is_copying = (
                operator_name(node.target).removeprefix("new_").removesuffix("_like") in _COPYING
            )
            most = _MAX_STORED_COPIES if is_copying else _MAX_STORED
            if _count(values[node]) <= max(most, _count([values[each] for each in sources])):
                stored[node] = values[node]
    return stored


def _is_pure(node: Node) -> bool:
    is_branch = isinstance(node.target, torch._ops.HigherOrderOperator)
    # This operator stands for one of our nodes, and computes nothing in PyTorch.
    is_written = getattr(node.target, "namespace", "") == "onnx_symbolic"
    return node.op == "call_function" and not (is_branch or is_written or is_random(node))


def _reads_only_a_shape(node: Node) -> bool:
    """As `zeros_like(x)` does, for an `x` of a fixed shape."""
    name = operator_name(node.target)
    if not (name.endswith("_like") or name.startswith("new_")) or len(node.all_input_nodes) != 1:
        return False
    return all(isinstance(size, int) for size in node.meta["val"].shape)


def _like(node: Node) -> Tensor:
    value = node.meta["val"]
    return torch.empty([n if isinstance(n, int) else 1 for n in value.shape], dtype=value.dtype)


def _count(values: Any) -> int:
    return sum(x.numel() for x in pytree.tree_leaves(values) if isinstance(x, Tensor))
