"""Layers whose weights are a Fourier basis, in our session and in stock ONNX Runtime.

scripts/bench-disguised runs it; docs/performance.md has the method.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import dftops
import dftops.fft
import numpy as np
import onnx
import onnxruntime
import report
from dftops.onnxruntime import InferenceSession
from measure import check, least_milliseconds, noise
from numpy.typing import NDArray

SAMPLES, SECONDS = 160_000, 0.15
FRAMES = [20, 32, 48, 64, 128, 256, 400, 512, 1024, 2048]
HEAD = "<ir_version: 8, opset_import: ['': 17]> layer (float[batch, {}] x) => (float[a, b, c] y)"
MAGNITUDE = """
    parts = Conv <strides = [{hop}]> (x, w)
    re, im = Split <axis = 1> (parts)
    re2 = Mul (re, re)
    im2 = Mul (im, im)
    power = Add (re2, im2)
    y = Sqrt (power)
"""


def model_of(axes: str, nodes: str, weights: NDArray[Any]) -> bytes:
    model = onnx.parser.parse_model(f"{HEAD.format(axes)} {{ {nodes} }}".replace("'", '"'))
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    return bytes(model.SerializeToString())


def speedup(model: bytes, x: NDArray[Any]) -> str:
    if dftops.rewrite(model, "onnxruntime") == dftops.rewrite(model, "portable"):
        return "stays"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    kinds = {"stock": onnxruntime.InferenceSession, "ours": InferenceSession}
    calls: dict[str, Callable[[], Any]] = {
        name: partial(kind(model, options).run, None, {"x": x}) for name, kind in kinds.items()
    }
    check("ours", calls["ours"]()[0], calls["stock"]()[0], 1e-5)
    times = least_milliseconds(calls, SECONDS)
    return f"{times['stock'] / times['ours']:.1f}"


def speedups(frame: int) -> list[str]:
    hop, signal = frame // 4, noise(1, 1, SAMPLES)
    plain = np.fft.rfft(np.eye(frame), axis=0)
    rows = np.concatenate([plain.real, plain.imag])
    kernel = (rows * np.hanning(frame + 1)[:-1])[:, None]
    spectra, frames = noise(1, len(rows), SAMPLES // hop), noise(1, SAMPLES // hop, frame)
    gains = np.tile(np.r_[1, np.full(frame // 2 - 1, 2), 1], 2)[:, None, None] / frame
    layer = f"<strides = [{hop}]> (x, w)"
    return [
        speedup(model_of("1, samples", f"y = Conv {layer}", kernel), signal),
        speedup(model_of("1, samples", MAGNITUDE.format(hop=hop), kernel), signal),
        speedup(
            model_of(f"{len(rows)}, frames", f"y = ConvTranspose {layer}", kernel * gains), spectra
        ),
        speedup(model_of(f"frames, {frame}", "y = MatMul (x, w)", rows.T), frames),
    ]


def main() -> None:
    print(f"{report.processor()}, {dftops.fft.simd()}, ONNX Runtime {onnxruntime.__version__}\n")
    print(
        report.table_head(
            ["`n_fft`", "`Conv`", "with its magnitude", "`ConvTranspose`", "`MatMul`"]
        )
    )
    for frame in FRAMES:
        print(report.table_row([str(frame), *speedups(frame)]))


if __name__ == "__main__":
    main()
