"""One call as PyTorch computes it, and as each of its two exporters writes it."""

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

# While a model is exported, a free size is a `SymInt`, or a `Tensor` under the older exporter.
Size: TypeAlias = Any
Attribute: TypeAlias = int | float | str | list[int]

_DEFAULT_LENGTH, _FREE_LENGTH = 0, -1

# Whether `dftops.torch.export` is tracing. It leaves `torch.onnx.is_in_onnx_export` false, because
# that makes some libraries take another path.
IS_TRACED = ContextVar("is_traced", default=False)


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
        if not (IS_TRACED.get() or torch.onnx.is_in_onnx_export()):
            return self.compute(self.lengths, tensors)
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            attributes, inputs = _with_free_lengths(self.attributes, self.lengths, tensors)
            traced: Tensor = _Traced.apply(self, attributes, len(tensors), *inputs)
            return traced
        return write_node(self.operator, self.attributes, self.lengths, self.output_shape, tensors)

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


def write_node(
    name: str,
    attributes: dict[str, Attribute],
    lengths: Sequence[Size],
    output_shape: Sequence[Size],
    tensors: Sequence[Tensor],
) -> Tensor:
    """Puts one of our nodes into the program that `torch.export` is tracing."""
    named, inputs = _with_free_lengths(attributes, lengths, tensors)
    return torch.onnx.ops.symbolic(
        f"dftops::{name}", inputs, named, dtype=tensors[0].dtype, shape=output_shape, version=1
    )


def _with_free_lengths(
    attributes: dict[str, Attribute], lengths: Sequence[Size], tensors: Sequence[Tensor]
) -> tuple[dict[str, Any], list[Tensor]]:
    free = [length for length in lengths if not _is_fixed(length)]
    if not free:
        return dict(attributes), list(tensors)
    if torch.onnx.is_in_onnx_export():
        # This file may go to TensorRT with no rewrite, so it gets the form that TensorRT needs.
        empty = torch.zeros((0, *free), dtype=torch.int64)
        return attributes | {"lengths_in_shape": 1}, [*tensors, empty]
    vectors = [torch.full((1,), length, dtype=torch.int64) for length in free]
    return dict(attributes), [*tensors, torch.cat(vectors)]


def length_code(length: Size | None) -> int:
    """How an attribute says this length."""
    if length is None:
        return _DEFAULT_LENGTH
    if not _is_fixed(length):
        return _FREE_LENGTH
    if length < 1:
        raise ValueError(f"a length is {length}, and must be 1 or more")
    return int(length)


def in_example(size: Size) -> int:
    """What a size is in the traced inputs. Asking does not fix it, as `int(size)` does."""
    return int(size.node.hint or 1) if isinstance(size, torch.SymInt) else int(size)


def check_real(name: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        advice = "; pass torch.view_as_real of a spectrum" if tensor.is_complex() else ""
        raise TypeError(f"{name} is {tensor.dtype}, and must be of a real floating type{advice}")


def as_complex(spectrum: Tensor) -> Tensor:
    """Unlike `torch.view_as_complex`, for any strides."""
    return torch.complex(*spectrum.unbind(-1))


def _is_fixed(length: Size | None) -> bool:
    return not isinstance(length, Tensor | torch.SymInt)
