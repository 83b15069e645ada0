"""An STFT of short frames and its inverse, against the convolutions that vocoders use for them.

scripts/bench-short-frames runs it; docs/performance.md has the method.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import dftops.fft
import numpy as np
import onnx
import onnxruntime
import report
from measure import check, least_milliseconds, noise
from numpy.typing import NDArray

SAMPLES, SECONDS = 120_000, 0.3
FRAMES_AND_HOPS = [(16, 4), (20, 5), (32, 8)]


def convolution(operator: str, kernel: NDArray[Any], hop: int) -> Callable[[Any], Any]:
    """`kernel` has a row for each real or imaginary part of a bin."""
    weights = onnx.numpy_helper.from_array(kernel[:, None].astype(np.float32), "w")
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    node = onnx.helper.make_node(operator, ["x", "w"], ["y"], strides=[hop])
    graph = onnx.helper.make_graph([node], operator, [x], [y], [weights])
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda tensor: session.run(None, {"x": tensor})[0]


def parts(bins: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(np.concatenate([bins.real, bins.imag], axis=-2))


def speedups(frame: int, hop: int) -> list[float]:
    signal, window = noise(1, SAMPLES), np.hanning(frame + 1)[:-1].astype(np.float32)
    basis = np.fft.rfft(np.diag(window.astype(float)), axis=0)
    analyse = partial(convolution("Conv", parts(basis), hop), signal[None])
    stft = partial(dftops.fft.stft, signal, frame, hop, window=window, center=False, workers=1)
    spectra = stft()
    check("stft", parts(spectra), analyse(), 1e-5)

    # The envelope is constant away from the ends, so the kernel divides by it for nothing.
    gains = np.r_[1, np.full(frame // 2 - 1, 2), 1][:, None] / frame / (window[::hop] ** 2).sum()
    synthesise = partial(convolution("ConvTranspose", parts(basis * gains), hop), parts(spectra))
    istft = partial(dftops.fft.istft, spectra, frame, hop, window=window, workers=1)
    check("istft", istft()[0, frame:-frame], signal[0, 3 * frame // 2 : -3 * frame // 2], 1e-5)
    check("ConvTranspose", synthesise()[0, 0, frame:-frame], signal[0, frame:-frame], 1e-5)

    pairs = [{"theirs": analyse, "ours": stft}, {"theirs": synthesise, "ours": istft}]
    times = [least_milliseconds(pair, SECONDS) for pair in pairs]
    return [each["theirs"] / each["ours"] for each in times]


def main() -> None:
    print(f"{report.processor()}, {dftops.fft.simd()}, ONNX Runtime {onnxruntime.__version__}\n")
    print(report.table_head(["frame / hop", "STFT", "inverse"]))
    for frame, hop in FRAMES_AND_HOPS:
        ratios = [f"{ratio:.2f}" for ratio in speedups(frame, hop)]
        print(report.table_row([f"{frame} / {hop}", *ratios]))


if __name__ == "__main__":
    main()
