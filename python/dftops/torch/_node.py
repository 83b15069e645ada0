"""One call as PyTorch computes it, and as each of its two exporters writes it."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

# While a model is exported, a free size is a `SymInt`, or a `Tensor` under the older exporter.
Size: TypeAlias = Any
Attribute: TypeAlias = int | float | str | list[int]

_DEFAULT_LENGTH, _FREE_LENGTH = 0, -1


@dataclass(frozen=True)
class Node:
    operator: str
    # All of the operator's but `perm`, since TensorRT's parser warns of each that is missing.
    attributes: dict[str, Attribute]
    # Those of the attributes' lengths, in order.
    lengths: Sequence[Size]
    output_shape: Sequence[Size]
    # From `lengths`, and the node's inputs of numbers in single or double precision.
    formula: Callable[..., Tensor]

    def __call__(self, *tensors: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return self.compute(self.lengths, tensors)
        inputs = list(tensors)
        attributes: dict[str, Any] = dict(self.attributes)
        if free := [length for length in self.lengths if not _is_fixed(length)]:
            attributes["lengths_in_shape"] = 1
            inputs.append(torch.zeros((0, *free), dtype=torch.int64))
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            traced: Tensor = _Traced.apply(self, attributes, len(tensors), *inputs)
            return traced
        return torch.onnx.ops.symbolic(
            f"dftops::{self.operator}",
            inputs,
            attributes,
            dtype=tensors[0].dtype,
            shape=self.output_shape,
            version=1,
        )

    def compute(self, lengths: Sequence[Size], tensors: Sequence[Tensor]) -> Tensor:
        """Half precision is for storage, as in the operators."""
        stored = tensors[0].dtype
        precision = torch.promote_types(stored, torch.float32)
        return self.formula(lengths, *(tensor.to(precision) for tensor in tensors)).to(stored)


class _Traced(torch.autograd.Function):
    """The older exporter takes a node only from a function's `symbolic`."""

    @staticmethod
    def forward(ctx: Any, node: Node, attributes: Any, count: int, *inputs: Tensor) -> Tensor:
        # The tracer fails on a traced size that is not among the inputs.
        lengths = [length if length is None else operator.index(length) for length in node.lengths]
        return node.compute(lengths, inputs[:count])

    @staticmethod
    def symbolic(graph: Any, node: Node, attributes: Any, count: int, *inputs: Any) -> Any:
        kinds = {float: "f", str: "s"}
        named = {f"{name}_{kinds.get(type(each), 'i')}": each for name, each in attributes.items()}
        output = graph.op(f"dftops::{node.operator}", *inputs, **named)
        return output.setType(inputs[0].type().with_sizes([None] * len(node.output_shape)))


def length_code(length: Size | None) -> int:
    """How an attribute says this length."""
    if length is None:
        return _DEFAULT_LENGTH
    if not _is_fixed(length):
        return _FREE_LENGTH
    if length < 1:
        raise ValueError(f"a length is {length}, and must be 1 or more")
    return int(length)


def check_real(name: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        advice = "; pass torch.view_as_real of a spectrum" if tensor.is_complex() else ""
        raise TypeError(f"{name} is {tensor.dtype}, and must be of a real floating type{advice}")


def as_complex(spectrum: Tensor) -> Tensor:
    """Unlike `torch.view_as_complex`, for any strides."""
    return torch.complex(*spectrum.unbind(-1))


def _is_fixed(length: Size | None) -> bool:
    return not isinstance(length, Tensor | torch.SymInt)
