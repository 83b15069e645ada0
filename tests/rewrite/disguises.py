"""Graphs that hold a Fourier basis in a layer's weights, and their answers in float64."""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

LAYERS = {"Conv", "ConvTranspose", "MatMul", "Gemm"}


def hann(taps):
    return np.hanning(taps + 1)[:-1]


def basis(points, window=None, bins=None, offset=0, sign=1, real_bin_gain=1.0):
    """The cosines and the sines, each `[bins, taps]`."""
    window = hann(points) if window is None else window
    k = np.arange(bins or points // 2 + 1)[:, None]
    roots = np.exp(-2j * np.pi * (k * (offset + np.arange(len(window))) % points) / points)
    rows = roots * window * np.where((k == 0) | (2 * k == points), real_bin_gain, 1)
    return rows.real, sign * rows.imag


def joined(parts, layout):
    return (
        np.concatenate(parts)
        if layout == "stacked"
        else np.stack(parts, 1).reshape(-1, parts[0].shape[1])
    )


def framed(signal, weights, hop, pads=(0, 0), dilation=1):
    """A convolution of `[..., samples]` by `[rows, taps]`, as `[..., rows, frames]`."""
    padded = np.pad(signal.astype(float), [(0, 0)] * (signal.ndim - 1) + [pads])
    reach = (weights.shape[1] - 1) * dilation + 1
    frames = sliding_window_view(padded, reach, axis=-1)[..., ::hop, ::dilation]
    return np.swapaxes(frames @ weights.astype(float).T, -1, -2)


def added(spectra, weights, hop, pads=(0, 0), extra=0):
    """A transposed convolution of `[..., rows, frames]` by `[rows, taps]`, as `[..., samples]`."""
    frames = np.swapaxes(spectra.astype(float), -1, -2) @ weights.astype(float)
    *batch, count, taps = frames.shape
    signal = np.zeros([*batch, (count - 1) * hop + taps + extra])
    for at in range(count):
        signal[..., at * hop : at * hop + taps] += frames[..., at, :]
    return signal[..., pads[0] : signal.shape[-1] - pads[1]]


class Graph:
    """Nodes are methods: `graph.Add(x, y)` gives the name of the sum. An array is a constant."""

    def __init__(self, dtype=np.float32, opset=18):
        self.dtype, self.opset = np.dtype(dtype), opset
        self.graph, self.fed = onnx.GraphProto(name="graph"), []

    def declared(self, name, shape):
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(name, element, shape)

    def input(self, array, is_free=False):
        self.fed.append(array.astype(self.dtype))
        shape = [None] * array.ndim if is_free else array.shape
        self.graph.input.append(self.declared(f"x{len(self.fed)}", shape))
        return self.graph.input[-1].name

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            made = [f"v{len(self.graph.node)}_{at}" for at in range(outputs)]
            self.graph.node.append(helper.make_node(operator, names, made, **attributes))
            return made[0] if outputs == 1 else made

        return add

    def model(self, **answers):
        """Its outputs are the values that are named."""
        outputs = (self.declared(name, [None] * answer.ndim) for name, answer in answers.items())
        self.graph.output.extend(outputs)
        self.answers = list(answers.values())
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(self.graph, opset_imports=imports, ir_version=8)
