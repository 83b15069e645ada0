"""Times whole networks in the runtime and in ONNX Runtime on the CPU, and measures our memory.

scripts/bench-models runs it; docs/performance.md has the method.
"""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dftops.onnxruntime
import measure
import networks
import numpy as np
import onnxruntime
import report
import spectral_models
from dftops import runtime as rt
from exports import Case, Feeds, exported
from huggingface_hub import hf_hub_download


def kokoro() -> Case:
    """Any rounding changes its waveform, so only the length is checked. See tests/published."""
    path = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    feeds: Feeds = {
        "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 0]]),
        "style": 0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }
    shape = np.array(onnxruntime.InferenceSession(path).run(None, feeds)[0].shape)
    return path, feeds, lambda name, got: measure.check(name, got.shape, shape, 1e-9)


def cases() -> Iterator[tuple[str, Callable[[], Case], Any]]:
    """Each with its peer. The spectral models go to our session, which speeds them up."""
    for model in networks.CONVOLUTIONAL:
        yield model.name, partial(exported, model), onnxruntime.InferenceSession
    for model in spectral_models.SPECTRAL:
        yield model.name, partial(exported, model), dftops.onnxruntime.InferenceSession
    yield "Kokoro", kokoro, onnxruntime.InferenceSession


def race(case: Case, peer: Any, threads: int, seconds: float) -> list[str]:
    path, feeds, check = case
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, vm = peer(str(path), options), rt.Vm(rt.Program.from_onnx(path))
    calls: dict[str, Callable[[], Any]] = {
        "peer": lambda: session.run(None, feeds)[0],
        "dftops": lambda: vm.run(feeds)[0],
    }
    check("the peer", calls["peer"]())
    check("dftops", calls["dftops"]().numpy())
    memory = measure.memory_over_live(calls["dftops"], sum(x.nbytes for x in feeds.values()))
    best = measure.least_milliseconds(calls, seconds, pause_seconds=0.15 if threads > 1 else 0)
    times = [f"{float(f'{ms:.3g}'):g}" for ms in best.values()]
    return [*times, f"**{best['peer'] / best['dftops']:.2f}**", memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the cases whose names match this pattern")
    parser.add_argument("--seconds", type=float, default=1, help="for each contender and case")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    # The runtime starts a thread for each core that the process may use.
    cores = sorted(os.sched_getaffinity(0))[: arguments.threads]
    os.sched_setaffinity(0, cores)
    print(f"{report.processor()}, {dftops.fft.simd()}, threads: {len(cores)}, milliseconds\n")
    columns = ["model", "ONNX Runtime", "dftops", "ratio", "peak memory, over live tensors"]
    print(report.table_head(columns))
    for name, prepare, peer in cases():
        if re.search(arguments.only, name):
            cells = race(prepare(), peer, len(cores), arguments.seconds)
            print(report.table_row([name, *cells]), flush=True)


if __name__ == "__main__":
    main()
