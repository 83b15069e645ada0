"""Moves of real tensors, as slices, pads and joins where PyTorch's exporter would scatter."""

import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils import _pytree as pytree

from dftops.torch._export.rules.call import RULES_FOR_REAL, Call, operator_name, rule
from dftops.torch._export.rules.numbers import broadcast, cast, is_one
from dftops.torch._node import Size

rule_for_real = functools.partial(rule, table=RULES_FOR_REAL)

_ATEN = torch.ops.aten


@rule_for_real("view", "_unsafe_view")
def _view(call: Call) -> Any:
    """Strides differ from the model's, and mean nothing in ONNX."""
    x, shape = call.operands
    return call.as_it_is() if isinstance(shape, torch.dtype) else x.reshape(shape)


@rule_for_real("as_strided")
def _as_strided(call: Call) -> Any:
    x, *layout = call.operands
    original = call.node.all_input_nodes[0].meta["val"]
    in_memory = sorted(range(x.dim()), key=lambda axis: -original.stride(axis))
    if layout[-1] is not None:
        layout[-1] -= original.storage_offset()
    return x.permute(in_memory).flatten().clone().as_strided(*layout)


@rule_for_real("squeeze", "squeeze_copy")
def _squeeze(call: Call) -> Any:
    """PyTorch passes over an axis that is longer than 1, and ONNX refuses it."""
    x, *named = call.operands
    listed = pytree.tree_leaves(named) if named else range(x.dim())
    for axis in sorted({axis % x.dim() for axis in listed if x.dim()}, reverse=True):
        x = x.squeeze(axis) if is_one(x.shape[axis]) else x
    return x


@rule_for_real("_neg_view")
def _neg_view(call: Call) -> Any:
    return -call.operands[0]


@rule_for_real("copy")
def _copy(call: Call) -> Any:
    target, source = call.operands[:2]
    return broadcast(cast(source, target.dtype), target.shape)


@rule_for_real("slice_scatter")
def _slice_scatter(call: Call) -> Any:
    base, source, axis, start, _, step = call.operands
    return _assign(call, base, source, axis, start or 0) if step == 1 else call.as_it_is()


@rule_for_real("select_scatter")
def _select_scatter(call: Call) -> Any:
    base, source, axis, index = call.operands
    return _assign(call, base, source.unsqueeze(axis), axis, index)


@rule_for_real("diagonal_scatter")
def _diagonal_scatter(call: Call) -> Any:
    base, source, offset, *axes = call.operands
    steps = torch.arange(source.shape[-1])
    indices = (steps + max(-offset, 0), steps + max(offset, 0))
    written = base.movedim(axes, (0, 1)).index_put(indices, source.movedim(-1, 0))
    return written.movedim((0, 1), axes)


@rule_for_real("index_put")
def _index_put(call: Call) -> Any:
    base, indices, values, accumulates = call.operands
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) != 1:
        return call.as_it_is()
    ((axis, index),) = given
    if index.dtype == torch.bool:
        return _put_through_mask(call, axis, index)
    if accumulates and statically_known_true(index.numel() == base.shape[axis]):
        # ONNX Script's optimiser takes a scatter to every index for its updates, even if it adds.
        return base + call.operator(torch.zeros_like(base), indices, values, True)
    return call.as_it_is()


def _put_through_mask(call: Call, axis: int, mask: Tensor) -> Any:
    """PyTorch's exporter takes a mask only on the first axes."""
    base, indices, values, accumulates = call.operands
    later_axes = base.dim() - axis - mask.dim()
    if values.dim() <= later_axes:
        chosen = mask.reshape([*mask.shape, *[1] * later_axes])
        return torch.where(chosen, base + values if accumulates else cast(values, base.dtype), base)
    positions = [*indices[:axis], *mask.nonzero().unbind(1)]
    return call.operator(base, positions, values, accumulates)


@rule_for_real("repeat_interleave")
def _repeat_interleave(call: Call) -> Any:
    """PyTorch's exporter refuses the hint `output_size`."""
    return dataclasses.replace(call, arguments=call.arguments | {"output_size": None}).as_it_is()


@rule_for_real("masked_select")
def _masked_select(call: Call) -> Any:
    x, mask = torch.broadcast_tensors(*call.operands)  # type: ignore[no-untyped-call]
    return x.flatten().index_select(0, mask.flatten().nonzero().squeeze(1))


def _assign(call: Call, base: Tensor, source: Tensor, axis: int, start: Size) -> Tensor:
    if source.dtype != base.dtype:
        source = source.to(base.dtype)
    axis %= base.dim()
    length, count = base.shape[axis], source.shape[axis]
    if statically_known_true(count == 0):
        return base
    if statically_known_true(count == length):
        return source
    if start < 0:
        start = 0 if start + length < 0 else start + length
    end = start + count
    if _is_zeros(call.node.args[0]):
        widths = [0, 0] * (base.dim() - 1 - axis) + [start, length - end]
        return torch.constant_pad_nd(source, widths)
    before = [] if statically_known_true(start == 0) else [_ATEN.slice(base, axis, 0, start)]
    after = [] if statically_known_true(end == length) else [_ATEN.slice(base, axis, end)]
    return torch.cat([*before, source, *after], axis)


def _is_zeros(node: Any) -> bool:
    if not isinstance(node, Node) or node.op != "call_function":
        return False
    name = operator_name(node.target).removeprefix("new_").removesuffix("_like")
    if getattr(node.target, "is_view", False) or name in ("_to_copy", "clone"):
        return _is_zeros(node.args[0])
    # ONNX has no memory that is not set, so an empty tensor is one of zeros.
    return name in ("zeros", "empty") or bool(name == "full" and node.args[-1] == 0)


@rule_for_real("roll")
def _roll(call: Call) -> Any:
    x, shifts, axes = call.operands
    if not axes:
        return _rolled(x.flatten(), 0, shifts[0]).reshape(x.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        x = _rolled(x, axis, shift)
    return x


def _rolled(x: Tensor, axis: int, shift: Size) -> Tensor:
    if x.dim() == 0 or statically_known_true(x.shape[axis] == 0):
        return x
    return _starting_at(x, axis, x.shape[axis] - shift % x.shape[axis])


@rule_for_real("fft_fftshift", "fft_ifftshift")
def _shift(call: Call) -> Any:
    x, axes = call.operands
    for axis in range(x.dim()) if axes is None else axes:
        x = _starting_at(x, axis, (x.shape[axis] + int(call.name == "fft_fftshift")) // 2)
    return x


def _starting_at(x: Tensor, axis: int, start: Size) -> Tensor:
    if statically_known_true(start == x.shape[axis]) or statically_known_true(start == 0):
        return x
    return torch.cat([_ATEN.slice(x, axis, start), _ATEN.slice(x, axis, 0, start)], axis)
