"""Finds where a file begins to differ from its model, by exporting the result of every call."""

import collections
import dataclasses
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from dftops.torch._export import check, errors, writing
from dftops.torch._export.capture import capture, name_of
from dftops.torch._export.flat import FlatModel
from dftops.torch._export.lowering import lower
from dftops.torch._export.reference import Run, run_model

# A function's name, the place of its call, and how many results came from there before.
Key: TypeAlias = tuple[str, str, int]


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.keys: list[Key] = []
        self.results: list[Tensor] = []
        self.counts = collections.Counter[tuple[str, str]]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in pytree.tree_leaves(args[0] if func is Tensor.__setitem__ else result):
            if isinstance(tensor, Tensor):
                call = name_of(func), errors.current_place()
                self.keys.append((*call, self.counts[call]))
                self.counts[call] += 1
                self.results.append(tensor.clone())
        return result


def locate(model: FlatModel, traced: Run, run: Run, checker: check.Check, folder: Path) -> str:
    """A sentence and a place, for a file that was traced in one run and is wrong in another."""
    try:
        return _locate(model, traced, run, checker, folder / "watched.onnx")
    except (errors.ExportError, check.CannotRun):
        return ""


def _locate(model: FlatModel, traced: Run, run: Run, checker: check.Check, path: Path) -> str:
    def watched(inputs: list[Tensor]) -> dict[Key, Tensor]:
        run_model(model, inputs, watcher := _Watcher())
        return dict(zip(watcher.keys, watcher.results, strict=True))

    lowered = lower(capture(model, traced, tracer := _Watcher()), model.free_axes)
    expected, in_file = watched(run.inputs), set(tracer.keys)
    writing.write(model, lowered, writing.Options("onnxruntime", (), (), None), path)
    try:
        got = dict(zip(tracer.keys, check.run_file(path, run), strict=True))
    except check.CannotRun:
        got = {}

    keys = [key for key in expected if key in got]

    def rerun(inputs: list[Tensor]) -> list[Tensor]:
        results = watched(inputs)
        return [results.get(key, torch.empty(0)) for key in keys]

    steps = dataclasses.replace(run, outputs=[expected[key] for key in keys])
    precision = check.least_precision(lowered.program)
    difference = checker.first_difference([got[key] for key in keys], steps, rerun, precision)
    first = keys[difference.number] if difference else None
    for key in expected:
        if key not in in_file:
            return f"It begins where PyTorch calls {key[0]}, on a path that the export did not take:\n{key[1]}"
        if difference and key == first:
            return f"It begins at {key[0]}, whose result {difference.description}:\n{key[1]}"
    if extra := next((key for key in tracer.keys if key not in expected), None):
        return f"It begins where the export called {extra[0]}, on a path that PyTorch does not take:\n{extra[1]}"
    return "Each step agrees when it is an output, so the fault is in fusing them." if got else ""
