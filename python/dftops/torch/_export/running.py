"""Runs a file in ONNX Runtime, on the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxscript import ir
from torch import Tensor

from dftops.onnxruntime import InferenceSession
from dftops.torch._export import randomness
from dftops.torch._export.reference import Run
from dftops.torch._export.rules.numbers import as_real

_ONLY_FATAL = 4


class CannotRun(Exception):
    """Holds ONNX Runtime's message."""


def run_file(path: Path, run: Run, precision: torch.dtype) -> list[Tensor]:
    """On the run's inputs, and with its random numbers."""
    if not run.most_drawn and precision != torch.bfloat16:
        return _run(path, run)
    model = ir.load(path, format="protobuf")
    _widen_bfloat16(model.graph)
    proto = ir.to_proto(model)
    randomness.make_repeatable(proto.graph, run.most_drawn)
    copy = path.with_name(f"runnable-{path.name}")
    copy.write_bytes(proto.SerializeToString())
    try:
        return _run(copy, run)
    finally:
        copy.unlink()


def _run(path: Path, run: Run) -> list[Tensor]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    inputs = [x.float() if x.dtype == torch.bfloat16 else x for x in map(as_real, run.inputs)]
    try:
        session = InferenceSession(path, options, ["CPUExecutionProvider"])
        names = [each.name for each in session.get_inputs()]
        feeds = {name: x.contiguous().numpy() for name, x in zip(names, inputs, strict=True)}
        return list(map(torch.from_numpy, session.run(None, feeds)))
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise CannotRun(str(error)) from None


def _widen_bfloat16(graph: ir.Graph) -> None:
    """ONNX Runtime has few kernels for it on the CPU."""
    narrow, wide = ir.DataType.BFLOAT16, ir.DataType.FLOAT

    def widened(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        if tensor.dtype != narrow:
            return tensor
        return ir.tensor(tensor.numpy().astype(np.float32), name=tensor.name)

    values = [*graph.inputs, *graph.initializers.values()]
    for node in graph.all_nodes():
        values += node.outputs
        for name, attribute in list(node.attributes.items()):
            if attribute.type == ir.AttributeType.TENSOR:
                node.attributes.add(ir.AttrTensor(name, widened(attribute.value)))
            elif name in ("to", "dtype") and attribute.value == narrow:
                node.attributes.add(ir.AttrInt64(name, wide))
    for value in values:
        if value.dtype == narrow:
            value.dtype = wide
        if value.const_value is not None:
            value.const_value = widened(value.const_value)
