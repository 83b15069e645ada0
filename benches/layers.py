"""Times published spectral models in PyTorch, in OpenVINO and in dftops, on one thread.

scripts/bench-layers runs it; docs/performance.md has the method.
"""

import argparse
import collections
import importlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import blocks
import chart
import dftops.onnxruntime
import exports
import measure
import onnxruntime
import report
import spectral_models
import torch
from dftops import runtime as rt

PYTORCH, OPENVINO, SESSION, RUNTIME = "PyTorch", "OpenVINO", "session", "`dftops run`"
OURS = {"Fft", "SpectralFilter", "ComplexMul", "ComplexMulConj", "ThinMatMul"}


def in_openvino(module: torch.nn.Module, x: torch.Tensor) -> Callable[[], Any] | None:
    """By its own conversion, if that works."""
    # Otherwise it reports each import and conversion to its makers.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    openvino = importlib.import_module("openvino")
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    for source in (lambda: torch.export.export(module, (x,))), (lambda: module):
        try:
            model = openvino.convert_model(source(), example_input=x, input=x.shape)
            request = openvino.compile_model(model, "CPU", settings).create_infer_request()
        except Exception:
            continue
        return lambda: request.infer(x.numpy(), share_inputs=True, share_outputs=True)[0]
    return None


def session_of(path: Path, profile: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
    return dftops.onnxruntime.InferenceSession(str(path), options)


def shares(path: Path, feeds: exports.Feeds) -> str:
    """Our operators' part of the session's time, and that of the host's three dearest."""
    with tempfile.TemporaryDirectory() as folder:
        session = session_of(path, Path(folder) / "profile")
        for _ in range(4):
            session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    runs = collections.defaultdict(list)
    for event in (event for event in events if event["cat"] == "Node"):
        runs[event["args"]["op_name"], event["name"]].append(event["dur"])
    times: collections.Counter[str] = collections.Counter()
    for (operator, _), durations in runs.items():
        times["ours" if operator in OURS else f"`{operator}`"] += min(durations)
    total = times.total()
    dearest = [("ours", times.pop("ours")), *times.most_common(3)]
    return ", ".join(f"{name} {time / total:.0%}" for name, time in dearest)


def race(model: blocks.Model, seconds: float) -> tuple[dict[str, float], str]:
    """Checks each contender, then gives each a turn per round."""
    path, feeds, check = exports.exported(model)
    module, x = model.seeded()
    session, vm = session_of(path), rt.Vm(rt.Program.from_onnx(path))
    calls: dict[str, Callable[[], Any]] = {
        PYTORCH: lambda: module(x),
        SESSION: lambda: session.run(None, feeds)[0],
        RUNTIME: lambda: vm.run(feeds)[0].numpy(),
    }
    for name, call in calls.items():
        check(name, call())
    calls[RUNTIME] = lambda: vm.run(feeds)
    if peer := in_openvino(module, x):
        try:
            check(OPENVINO, peer())
            calls[OPENVINO] = peer
        except RuntimeError as error:
            print(error, file=sys.stderr)
    return measure.least_milliseconds(calls, seconds), shares(path, feeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the models whose names match this pattern")
    parser.add_argument("--seconds", type=float, default=1, help="for each contender and model")
    parser.add_argument("--chart", type=Path, help="where to draw the ratios, as SVG")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    print(f"{report.processor()}, {dftops.fft.simd()}, one thread, milliseconds\n")
    names = [PYTORCH, OPENVINO, SESSION, RUNTIME]
    ratios = [f"{PYTORCH} / {SESSION}", f"{SESSION} / {RUNTIME}"]
    print(report.table_head(["model", *names, *ratios, "where the session's time goes"]))
    times = {}
    for model in spectral_models.SPECTRAL:
        if re.search(arguments.only, model.name):
            best, profile = race(model, arguments.seconds)
            cells = [f"{float(f'{best[name]:.3g}'):g}" if name in best else "" for name in names]
            cells += [
                f"**{best[PYTORCH] / best[SESSION]:.2f}**",
                f"{best[SESSION] / best[RUNTIME]:.2f}",
            ]
            print(report.table_row([model.name, *cells, profile]), flush=True)
            times[model.name] = best
    for name in SESSION, RUNTIME:
        gains = [best[PYTORCH] / best[name] for best in times.values()]
        mean, least = geometric_mean(gains), min(gains)
        print(f"\n{PYTORCH} / {name}: geometric mean {mean:.2f}, least {least:.2f}.")
    if arguments.chart:
        groups = [
            chart.Group("", model, [best[PYTORCH] / best[name] for name in (SESSION, RUNTIME)])
            for model, best in times.items()
        ]
        titles = (
            "Whole models: times faster than PyTorch",
            f"float32, one thread, {report.processor()}",
        )
        arguments.chart.write_text(chart.bars(titles, ("session", "dftops run"), groups))


if __name__ == "__main__":
    main()
