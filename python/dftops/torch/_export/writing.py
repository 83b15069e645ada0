"""From a program on real tensors to the ONNX file for a host."""

import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor

from dftops._rewrite import Target, rewrite
from dftops.torch._export import errors, opsets
from dftops.torch._export.capture import Captured, example_sizes, tracing
from dftops.torch._export.flat import FlatModel
from dftops.torch._export.rules.numbers import MAX_AXES

# An ONNX file holds 2 GB at most, and a portable model adds its tables to the weights.
MAX_INLINE_BYTES = 1_500_000_000

# These rearrange weights, so they are folded at any size. The growing ones are never folded.
_REARRANGING = {
    "Cast",
    "Concat",
    "Gather",
    "Mul",
    "Neg",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
}
_GROWING = {"ConstantOfShape", "Expand", "Tile"}


@dataclass(frozen=True)
class Options:
    target: Target
    input_names: Sequence[str]
    output_names: Sequence[str]
    opset: int | None

    def __post_init__(self) -> None:
        # The rewriter knows the targets, and a wrong one should not wait for the export.
        empty = onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], []))
        rewrite(empty.SerializeToString(), self.target)
        if self.opset is not None and self.opset < opsets.OLDEST:
            raise ValueError(f"opset_version is {self.opset}, and must be {opsets.OLDEST} or more")


def write(model: FlatModel, lowered: Captured, options: Options, path: Path) -> None:
    """A large model also gets a data file beside `path`."""
    if "tensorrt" in options.target:
        _refuse_too_many_axes(lowered)
    onnx_model = _translated(lowered, options.opset)
    _name_values(onnx_model.graph, model, lowered, options)
    _name_axes(onnx_model.graph, model)
    _drop_notes(onnx_model.graph)
    weights = [each.const_value for each in onnx_model.graph.initializers.values()]
    if sum(each.nbytes for each in weights if each is not None) > MAX_INLINE_BYTES:
        _write_large(onnx_model, options.target, path)
        return
    try:
        path.write_bytes(rewrite(ir.to_proto(onnx_model).SerializeToString(), options.target))
    except ValueError as error:
        raise errors.cannot_export(f"the model for {options.target}", error, "") from None


def _write_large(model: ir.Model, target: Target, path: Path) -> None:
    """Only the command keeps a model's data outside it."""
    plain = path.with_name(f"plain-{path.name}")
    data = plain.with_suffix(".data")
    ir.save(model, plain, format="protobuf", external_data=data.name)
    command = [sys.executable, "-m", "dftops", "rewrite", plain, "-o", path, "--for", target]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    plain.unlink()
    data.unlink()
    if done.returncode:
        raise errors.ExportError(f"cannot export the model for {target}: {done.stderr.strip()}")


def _refuse_too_many_axes(lowered: Captured) -> None:
    for node in lowered.program.graph.nodes:
        value = node.meta.get("val")
        if isinstance(value, Tensor) and value.dim() > MAX_AXES and node.users:
            reason = errors.Unsupported(f"it has {value.dim()} axes, and TensorRT takes {MAX_AXES}")
            raise errors.cannot_export(node.target, reason, errors.place_of_node(node))


def _translated(lowered: Captured, opset: int | None) -> ir.Model:
    with tracing(example_sizes(lowered.program)), errors.blaming_nodes():
        written = opset and max(opset, opsets.OLDEST_WRITTEN)
        exported = torch.onnx.export(
            lowered.program, (), opset_version=written, optimize=False, verbose=False
        )
        assert exported is not None
        model: ir.Model = exported.model
        optimizer.optimize_ir(model, should_fold=_should_fold, output_size_limit=sys.maxsize)
    if opset == opsets.OLDEST:
        opsets.lower_to_oldest(model)
    return model


def _should_fold(node: ir.Node) -> bool | None:
    if node.op_type in _GROWING:
        return False
    return True if node.op_type in _REARRANGING else None


def _name_values(graph: ir.Graph, model: FlatModel, lowered: Captured, options: Options) -> None:
    names = {
        value: lowered.names[name]
        for name, value in graph.initializers.items()
        if name in lowered.names
    }
    count = len(graph.outputs)
    output_names = [f"output_{number}" for number in range(count)] if count != 1 else ["output"]
    for values, given, usual in (
        (graph.inputs, options.input_names, model.input_names),
        (graph.outputs, options.output_names, output_names),
    ):
        if len(given) > len(values):
            raise ValueError(f"there are {len(values)} tensors for the names {list(given)}")
        names.update(zip(values, [*given, *usual[len(given) :]], strict=True))
    taken = set(names.values())
    if len(taken) < len(names):
        raise ValueError("the inputs, the outputs and the weights must all have different names")
    for value in _values(graph):
        if value not in names and value.name in taken:
            value.name = f"{value.name}/inner"
    for value, name in names.items():
        value.name = name


def _name_axes(graph: ir.Graph, model: FlatModel) -> None:
    names = {
        str(value.shape[axis]): dim if isinstance(dim, str) else dim.__name__
        for value, axes in zip(graph.inputs, model.free_axes, strict=True)
        for axis, dim in axes.items()
        if value.shape and isinstance(dim, str | torch.export.Dim)
    }
    for value in _values(graph):
        if value.shape:
            value.shape = ir.Shape([_renamed(size, names) for size in value.shape])


def _drop_notes(graph: ir.Graph) -> None:
    """PyTorch's notes hold the paths of the user's files, and are most of a small model's bytes."""
    noted: list[Any] = [graph, *graph.all_nodes(), *_values(graph)]
    for each in noted:
        each.metadata_props.clear()


def _values(graph: ir.Graph) -> list[ir.Value]:
    computed = [output for node in graph.all_nodes() for output in node.outputs]
    return [*graph.inputs, *graph.initializers.values(), *computed]


def _renamed(size: Any, names: dict[str, str]) -> Any:
    if isinstance(size, int) or size.value is None:
        return size

    def name(symbol: re.Match[str]) -> str:
        given = names.get(symbol[0], symbol[0])
        return given if given.isidentifier() else f"({given})"

    return names.get(size.value) or re.sub(r"\bs\d+\b", name, size.value)
