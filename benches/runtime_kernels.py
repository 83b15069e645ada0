"""Times the runtime's kernels and whole blocks on the CPU, and measures the blocks' memory.

scripts/bench-runtime runs it; docs/performance.md has the method.
"""

import argparse
import copy
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import blocks
import dftops
import measure
import numpy as np
import onnxruntime
import report
import tvm_kernels
from dftops import runtime as rt
from measure import noise
from numpy.typing import NDArray

OURS = "dftops"
REDUCTIONS = [
    ("sum", (128, 24, 128, 24), (1, 2, 3)),
    ("max", (128, 73728), (1,)),
    ("sum", (32, 128, 24), (0, 1, 2)),
    ("min", (128, 24, 128, 24), (0, 2)),
]
PRODUCTS = [(1024, 128, 256), (1000, 700, 900)]

Calls = dict[str, Callable[[], Any]]


def text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def elementwise() -> tuple[Calls, NDArray[Any]]:
    x = noise(71821, 32)
    calls: Calls = {
        "NumPy": lambda: np.log(np.abs(x + 1)),
        "TVM": tvm_kernels.log_abs(x),
        OURS: partial(rt.kernel(lambda x: abs(x + 1).log()), rt.tensor(x)),
    }
    return calls, np.log(x.astype(np.float64) + 1)


def reduction(
    name: str, shape: tuple[int, ...], axes: tuple[int, ...]
) -> tuple[Calls, NDArray[Any]]:
    x, kernel = noise(*shape), rt.Kernel(name, rt.Expr.input(0))
    calls: Calls = {
        "NumPy": partial(getattr(x, name), axes),
        "TVM": tvm_kernels.reduction(x, name, axes),
        OURS: partial(kernel.reduced(name, axes), rt.tensor(x)),  # type: ignore[arg-type]
    }
    return calls, getattr(x.astype(np.float64), name)(axes)


def product(rows: int, depth: int, columns: int) -> tuple[Calls, NDArray[Any]]:
    a, b = noise(rows, depth), noise(depth, columns)
    calls: Calls = {
        "NumPy": partial(np.matmul, a, b),
        OURS: partial(rt.ops.matmul, rt.tensor(a), rt.tensor(b)),
    }
    return calls, a.astype(np.float64) @ b


def block(model: blocks.Model, notes: list[str]) -> tuple[Calls, NDArray[Any]]:
    module, x = model.seeded()
    exported, feeds = blocks.export(module, x), {"x": x.numpy()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(exported, options)
    vm = rt.Vm(rt.Program.from_onnx(exported))
    calls: Calls = {
        "ONNX Runtime": lambda: session.run(None, feeds)[0],
        OURS: lambda: vm.run(feeds)[0],
    }
    notes.append(measure.memory_over_live(calls[OURS], x.nbytes))
    return calls, copy.deepcopy(module).double()(x.double()).numpy()


def cases(notes: list[str]) -> Iterator[tuple[str, Callable[[], tuple[Calls, NDArray[Any]]]]]:
    yield "log(abs(x + 1)), 71821x32", elementwise
    for name, shape, axes in REDUCTIONS:
        yield f"{name} of {text(shape)} over {axes}", partial(reduction, name, shape, axes)
    for sizes in PRODUCTS:
        yield f"matmul {text(sizes)}", partial(product, *sizes)
    for model in blocks.BLOCKS:
        yield f"{model.name}, {text(model.input_shape)}", partial(block, model, notes)


def race(calls: Calls, expected: NDArray[Any], seconds: float) -> dict[str, float]:
    """Checks each contender, then gives each a turn per round. Returns the least milliseconds."""
    for name, call in calls.items():
        got = call()
        got = got.numpy() if hasattr(got, "numpy") else got
        measure.check(name, got, expected, 1e-5 if name == OURS else 1e-3)
    return measure.least_milliseconds(calls, seconds, pause_seconds=0.15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the cases whose names match this pattern")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each contender and case")
    arguments = parser.parse_args()

    cores, notes = len(os.sched_getaffinity(0)), list[str]()
    print(f"{report.processor()}, {dftops.fft.simd()}, cores: {cores}, milliseconds\n")
    contenders = ["NumPy", "TVM", "ONNX Runtime", OURS]
    columns = ["case", *contenders, f"best peer / {OURS}", "peak memory, over live tensors"]
    print(report.table_head(columns))
    for name, prepare in cases(notes):
        if re.search(arguments.only, name):
            best = race(*prepare(), arguments.seconds)
            times = [
                f"{float(f'{best[each]:.3g}'):g}" if each in best else "" for each in contenders
            ]
            ratio = min(ms for each, ms in best.items() if each != OURS) / best[OURS]
            cells = [name, *times, f"**{ratio:.2f}**", notes.pop() if notes else ""]
            print(report.table_row(cells), flush=True)


if __name__ == "__main__":
    main()
