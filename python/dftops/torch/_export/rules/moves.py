"""The one rule for every operation that only moves, chooses or adds up elements.

Such an operation does to each part what it does to the whole. If it also leaves alone the axes that
it is not told of, it runs once, on the pairs.
"""

from typing import Any

import torch
from torch.utils import _pytree as pytree

from dftops.torch._export.errors import Unsupported
from dftops.torch._export.rules.call import Call, operator_name
from dftops.torch._export.rules.numbers import MAX_AXES, Complex, cast

_ON_PAIRS = {
    *("alias", "clone", "detach", "lift_fresh_copy", "copy", "view", "_unsafe_view", "reshape"),
    *("slice", "select", "narrow", "split", "split_with_sizes", "unbind", "cat", "stack"),
    *("squeeze", "unsqueeze", "permute", "transpose", "expand", "repeat", "constant_pad_nd"),
    *("flip", "roll", "fft_fftshift", "fft_ifftshift", "sum", "mean", "cumsum"),
    *("index", "index_select", "index_put", "slice_scatter", "select_scatter"),
}
# PyTorch's table marks the views. These are the others that its decompositions end in.
_ON_PARTS = {
    *("where", "masked_fill", "masked_scatter", "masked_select", "fill", "tril", "triu"),
    *("gather", "scatter", "scatter_add", "embedding", "_unsafe_index", "_unsafe_index_put"),
    *("diagonal_scatter", "as_strided_scatter", "im2col", "col2im", "rev"),
    *("pixel_shuffle", "pixel_unshuffle", "repeat_interleave"),
    *(f"{mode}_pad{rank}d" for mode in ("reflection", "replication") for rank in (1, 2, 3)),
}
# The schemas' names for the arguments that hold elements, and for those that hold axes.
_DATA = {
    "self",
    "input",
    "a",
    "b",
    "inp",
    "tensors",
    "other",
    "src",
    "source",
    "value",
    "values",
    "weight",
}
_AXES = ("dim", "dims", "dim0", "dim1")


def only_moves_data(operator: Any) -> bool:
    is_view = operator.is_view or torch.Tag.view_copy in operator.tags
    return is_view or operator_name(operator) in _ON_PAIRS | _ON_PARTS


def move(call: Call) -> Any:
    if call.arguments.get("reduce") not in (None, "add"):
        raise Unsupported("only a sum can be scattered into a complex tensor")
    data = {
        name: pytree.tree_map(lambda x: Complex.of(cast(x, call.dtype)), value)
        for name, value in call.arguments.items()
        if name in _DATA and value is not None
    }
    changes = {"dtype": None} if "dtype" in call.arguments else {}
    if (for_pairs := _arguments_for_pairs(call, data)) is not None:
        pairs = pytree.tree_map(lambda z: z.pairs if z.dtype else 0, data)
        return pytree.tree_map(Complex.of_pairs, call.on_real(**pairs, **changes, **for_pairs))

    def on_part(index: int) -> Any:
        return call.on_real(**pytree.tree_map(lambda z: _part(z, index), data), **changes)

    return pytree.tree_map(Complex, on_part(0), on_part(1))


def _part(z: Complex, index: int) -> Any:
    if z.dtype is None:
        return 0.0 if z.terms[index] is None else z.terms[index]
    return z.imag if index else z.real


def _arguments_for_pairs(call: Call, data: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments that change for a last axis of 2, or `None` if the parts serve better."""
    values = pytree.tree_leaves(data)
    tensors = [z for z in values if z.dtype]
    rank = len(tensors[0].shape)
    fits = rank > 0 and all(z.may_be_paired for z in tensors) and call.result_rank < MAX_AXES
    has_number = any(z.dtype is None and any(z.terms) for z in values)
    # Pairing costs a pass over memory, which a mere view of parts does not earn back.
    is_view_of_parts = call.operator.is_view and not tensors[0].is_paired
    is_aten = call.operator.namespace == "aten"
    if not (is_aten and call.name in _ON_PAIRS and fits) or has_number or is_view_of_parts:
        return None
    if call.name == "cat" and any(len(z.shape) != rank for z in tensors):
        return None  # PyTorch lets an empty vector join tensors of any rank.

    arguments = call.arguments
    changes: dict[str, Any] = {}
    for name in arguments.keys() & _AXES:
        axes = arguments[name]
        if axes is None or axes == []:
            if call.name in ("roll", "flip", "squeeze"):
                return None
            axes = list(range(rank))
        changes[name] = pytree.tree_map(lambda axis: axis - (axis < 0), axes)
    if call.name in ("sum", "mean") and not changes:
        return None
    if call.name == "permute":
        changes["dims"] = [*(axis % rank for axis in arguments["dims"]), rank]
    for name, last in (("size", 2), ("shape", 2), ("repeats", 1)):
        if name in arguments:
            changes[name] = [*arguments[name], last]
    if "pad" in arguments:
        changes["pad"] = [0, 0, *arguments["pad"]]
    return changes
