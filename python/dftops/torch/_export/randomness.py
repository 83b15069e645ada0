"""Gives the model and its file the same random numbers, so that the two can be compared.

Every draw of a kind takes the start of one fixed sequence.
"""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor

KINDS = {
    torch.rand: "Uniform",
    torch.rand_like: "Uniform",
    torch.randn: "Normal",
    torch.randn_like: "Normal",
}
_OPERATORS = {f"Random{kind}{form}": kind for kind in KINDS.values() for form in ("", "Like")}


class Draws:
    def __init__(self) -> None:
        self.most = 0

    def repeatable(self, function: Any, drawn: Tensor) -> Tensor:
        """What takes the place of the result of one of `KINDS`."""
        numbers = torch.view_as_real(drawn) if drawn.is_complex() else drawn
        self.most = max(self.most, numbers.numel())
        kind = KINDS[function]
        numbers.copy_(torch.from_numpy(_sequence(kind, numbers.numel())).reshape(numbers.shape))
        return drawn * 0.5**0.5 if kind == "Normal" and drawn.is_complex() else drawn


def make_repeatable(graph: onnx.GraphProto, most_drawn: int) -> None:
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if kind := _OPERATORS.get(node.op_type):
            result = node.output[0]
            node.output[0] = drawn = f"{result}/drawn"
            constants = {"sequence": _sequence(kind, most_drawn), "zero": np.zeros(1, np.int64)}
            for name, values in constants.items():
                graph.initializer.append(numpy_helper.from_array(values, f"{result}/{name}"))
            steps = [
                ("shape", "Shape", ["drawn"]),
                ("count", "ReduceProd", ["shape"]),
                ("start", "Slice", ["sequence", "zero", "count"]),
                ("shaped", "Reshape", ["start", "shape"]),
            ]
            for name, operator, inputs in steps:
                names = [f"{result}/{each}" for each in inputs]
                nodes.append(helper.make_node(operator, names, [f"{result}/{name}"]))
            nodes.append(helper.make_node("CastLike", [f"{result}/shaped", drawn], [result]))
    del graph.node[:]
    graph.node.extend(nodes)


def _sequence(kind: str, count: int) -> NDArray[np.float64]:
    generator = np.random.default_rng(0)
    return generator.random(count) if kind == "Uniform" else generator.standard_normal(count)
