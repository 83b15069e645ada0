"""Finds where a file begins to differ from its model, by exporting the result of every call."""

import collections
from pathlib import Path
from typing import Any, TypeAlias

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from dftops.torch._export import check, errors, writing
from dftops.torch._export.capture import capture, name_of
from dftops.torch._export.flat import FlatModel
from dftops.torch._export.lowering import lower
from dftops.torch._export.reference import Rounding, Run, run_model
from dftops.torch._export.running import CannotRun, run_file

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
    except errors.ExportError:
        return ""


def _beginning(key: Key, where: str, how: str) -> str:
    function, place, _ = key
    return f"It begins {where} {function}, {how}:\n{place}"


def _locate(model: FlatModel, traced: Run, run: Run, checker: check.Check, path: Path) -> str:
    def watched(rounding: Rounding | None) -> dict[Key, Tensor]:
        run_model(model, run.inputs, watcher := _Watcher(), rounding)
        return dict(zip(watcher.keys, watcher.results, strict=True))

    lowered = lower(capture(model, traced, tracer := _Watcher()), model.free_axes)
    precision = check.least_precision(lowered.program)
    writing.write(model, lowered, writing.Options("onnxruntime", (), (), None), path)
    try:
        got = dict(zip(tracer.keys, run_file(path, run, precision), strict=True))
    except CannotRun:
        got = {}
    expected, in_file = watched(None), set(tracer.keys)
    keys = [key for key in expected if key in got]

    def listed(results: dict[Key, Tensor]) -> list[Tensor]:
        return [results[key] for key in keys if key in results]

    difference = checker.first_difference(
        listed(got), listed(expected), lambda rounding: listed(watched(rounding)), precision
    )
    first = keys[difference.number] if difference else None
    for key in expected:
        if key not in in_file:
            return _beginning(key, "where PyTorch calls", "on a path that the export did not take")
        if difference and key == first:
            return _beginning(key, "at", f"whose result {difference.description}")
    if extra := next((key for key in tracer.keys if key not in expected), None):
        return _beginning(extra, "where the export called", "on a path that PyTorch does not take")
    return "Each step agrees when it is an output, so the fault is in fusing them." if got else ""
