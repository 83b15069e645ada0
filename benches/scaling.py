"""How time and memory grow when a job is ten times as large.

scripts/bench-scaling runs it; docs/performance.md has the method.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial

import dftops
import dftops.onnxruntime
import measure
import onnx.parser
import report
from dftops import runtime as rt
from measure import noise

Call = Callable[[], object]


def model(nodes: int) -> bytes:
    """Layers of five nodes, each there and back as PyTorch exports it."""
    layer = """u{0} = Unsqueeze(x{0}, last) s{0} = DFT<onesided = 1>(u{0})
        r{0} = DFT<onesided = 1, inverse = 1>(s{0}) q{0} = Squeeze(r{0}, last) x{1} = Tanh(q{0})"""
    layers = "\n".join(layer.format(k, k + 1) for k in range(nodes // 5))
    text = f"""<ir_version: 10, opset_import: ["": 20]>
        g (float[B, L] x0) => (float[B, L] x{nodes // 5}) <int64[1] last = {{-1}}> {{ {layers} }}"""
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def copying(batch: int) -> Call:
    return noise(batch, 64, 64).copy


def planes(batch: int) -> Call:
    return partial(dftops.fft.rfft2, noise(batch, 64, 64))


def signals(length: int) -> Call:
    return partial(dftops.fft.rfft, noise(2, length))


def frames(length: int) -> Call:
    return partial(dftops.fft.stft, noise(1, length), 400, 160, noise(400))


def session(batch: int) -> Call:
    loaded = dftops.onnxruntime.InferenceSession(model(5))
    return partial(loaded.run, None, {"x0": noise(batch, 1024)})


def rewriting(nodes: int) -> Call:
    return partial(dftops.rewrite, model(nodes), target="tensorrt")


def loading_and_running(nodes: int) -> Call:
    stored, feeds = model(nodes), {"x0": noise(2, 64)}
    return lambda: rt.Vm(rt.Program.from_onnx(stored)).run(feeds)


CASES = [
    ("NumPy's copy of 64x64: batch", copying, (1920, 19200, 192_000)),
    ("`rfft2` of 64x64: batch", planes, (1920, 19200, 192_000)),
    ("`rfft`: length", signals, (480_000, 4_800_000, 48_000_000)),
    ("`rfft`: a prime length", signals, (100_003, 1_000_003, 10_000_019)),
    ("`stft`: length", frames, (480_000, 4_800_000, 48_000_000)),
    ("ONNX Runtime: batch", session, (2000, 20_000, 200_000)),
    ("rewriting: nodes", rewriting, (5000, 50_000, 500_000)),
    ("loading and running a model: nodes", loading_and_running, (5000, 50_000, 500_000)),
]


def cost(prepare: Callable[[int], Call], size: int) -> tuple[float, float]:
    """Milliseconds and megabytes."""
    call = prepare(size)
    megabytes = measure.peak_growth_bytes(call, times=1) / 1e6
    return measure.least_milliseconds({"": call}, seconds=0.6)[""], megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--larger", action="store_true", help="go on to 100 times; it needs 8 GB")
    first = 1 if parser.parse_args().larger else 0

    print(f"{report.processor()}, {dftops.fft.simd()}\n")
    print(report.table_head(["job", "from, to", "milliseconds", "growth", "MB", "growth"]))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for name, prepare, sizes in CASES:
            usual, large = sizes[first], sizes[first + 1]
            cells = [name, f"{usual:,} to {large:,}"]
            costs = [fresh.apply(cost, (prepare, size)) for size in (usual, large)]
            for before, after in zip(*costs, strict=True):
                cells += [f"{before:.1f} to {after:.1f}", f"**{after / before:.1f}**"]
            print(report.table_row(cells), flush=True)


if __name__ == "__main__":
    main()
