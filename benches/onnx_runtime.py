"""Times unmodified exports in ONNX Runtime, with and without dftops, and their modules in PyTorch.

scripts/bench-onnxruntime runs it; docs/performance.md has the method.
"""

import argparse
import copy
from collections.abc import Callable
from typing import Any

import blocks
import dftops.onnxruntime
import measure
import onnxruntime
import report
import torch

STOCK, PYTORCH, SESSION, PROVIDER = "stock", "PyTorch", "`InferenceSession`", "provider"
# The stock DFT is off by 5e-3 at 48000 samples.
ERROR_LIMITS = {STOCK: 2e-2, PYTORCH: 1e-5, SESSION: 1e-5, PROVIDER: 1e-5}


def contenders(module: torch.nn.Module, x: torch.Tensor) -> dict[str, Callable[[], Any]]:
    def options() -> Any:
        made = onnxruntime.SessionOptions()
        made.intra_op_num_threads = torch.get_num_threads()
        return made

    def runner(session: Any) -> Callable[[], Any]:
        feeds = {"x": x.numpy()}
        return lambda: session.run(None, feeds)[0]

    model, provided = blocks.export(module, x), options()
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_vendor == "dftops"]
    provided.add_provider_for_devices(devices, {})
    return {
        STOCK: runner(onnxruntime.InferenceSession(model, options())),
        PYTORCH: lambda: module(x),
        SESSION: runner(dftops.onnxruntime.InferenceSession(model, options())),
        PROVIDER: runner(onnxruntime.InferenceSession(model, provided)),
    }


def race(model: blocks.Model, seconds: float) -> dict[str, float]:
    """Checks each contender, then gives each a turn per round. Returns the least milliseconds."""
    module, x = model.seeded()
    calls, expected = contenders(module, x), copy.deepcopy(module).double()(x.double()).numpy()
    for name, call in calls.items():
        measure.check(f"{name} on {model.name}", call(), expected, ERROR_LIMITS[name])
    return measure.least_milliseconds(calls, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the models whose names hold this")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each contender and model")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    onnxruntime.register_execution_provider_library("dftops", dftops.library_path())

    print(f"{report.processor()}, {dftops.fft.simd()}, threads: {arguments.threads}")
    print(f"ONNX Runtime {onnxruntime.__version__}, PyTorch {torch.__version__}, milliseconds\n")
    columns = ["model", "input", *ERROR_LIMITS, f"{STOCK} / ours", f"{PYTORCH} / ours"]
    print(report.table_head(columns))
    for model in blocks.TRANSFORMS + blocks.BLOCKS:
        if arguments.only in model.name:
            best = race(model, arguments.seconds)
            times = [f"{ms:.3g}" if ms < 100 else f"{ms:.0f}" for ms in best.values()]
            slower = max(best[SESSION], best[PROVIDER])
            ratios = [f"**{best[peer] / slower:.1f}**" for peer in (STOCK, PYTORCH)]
            shape = "x".join(map(str, model.input_shape))
            print(report.table_row([model.name, shape, *times, *ratios]), flush=True)


if __name__ == "__main__":
    main()
