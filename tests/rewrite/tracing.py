"""Builds a graph and, beside it, NumPy's answers in float64 for two sets of inputs.

The two sets may differ in shape. An axis along which they do is free in the model.
"""

import numpy as np
from onnx import helper, numpy_helper
from support import joined, pairs

END = 2**63 - 1


class Value:
    def __init__(self, graph, name, arrays):
        self.graph, self.name, self.arrays = graph, name, [np.asarray(each) for each in arrays]
        lens = zip(*(array.shape for array in self.arrays), strict=True)
        self.shape = [first if first == second else None for first, second in lens]
        self.rank = len(self.shape)

    def op(self, operator, answer, *others, **attributes):
        """`answer` takes the array of each input. Numbers and arrays become constants."""
        return self.graph.op(operator, answer, self, *others, **attributes)

    def __add__(self, other):
        return self.op("Add", np.add, other)

    def __sub__(self, other):
        return self.op("Sub", np.subtract, other)

    def __mul__(self, other):
        return self.op("Mul", np.multiply, other)

    def __truediv__(self, other):
        return self.op("Div", np.divide, other)

    def __neg__(self):
        return self.op("Neg", np.negative)

    def relu(self):
        return self.op("Relu", lambda x: np.maximum(x, 0))

    def sqrt(self):
        return self.op("Sqrt", np.sqrt)

    def length(self, axis):
        shape = self.op("Shape", np.shape)
        return shape.op("Gather", np.take, [axis])

    def slice(self, axis, start, end=END, step=1):
        def answer(x, start, end, *_):
            return x[(slice(None),) * (axis % x.ndim) + (slice(start[0], end[0], step),)]

        bounds = [each if isinstance(each, Value) else [each] for each in (start, end)]
        return self.op("Slice", answer, *bounds, [axis], [step])

    def take(self, axis, indices):
        return self.op("Gather", lambda x, at: np.take(x, at, axis), indices, axis=axis)

    def parts(self):
        return self.take(-1, 0), self.take(-1, 1)

    def transpose(self, *perm):
        return self.op("Transpose", lambda x: x.transpose(perm), perm=[int(each) for each in perm])

    def move(self, axis, to):
        perm = [each for each in range(self.rank) if each != axis % self.rank]
        perm.insert(to % self.rank, axis % self.rank)
        return self.transpose(*perm)

    def reshape(self, *shape):
        """One length may be None."""
        return self.op("Reshape", np.reshape, [-1 if each is None else each for each in shape])

    def unsqueeze(self, axis):
        return self.op("Unsqueeze", lambda x, _: np.expand_dims(x, axis), [axis])

    def pad(self, axis, before, after):
        widths = np.zeros((2, self.rank), np.int64)
        widths[:, axis] = before, after
        return self.op("Pad", lambda x, _: np.pad(x, widths.T), widths.flatten())

    def cut_and_swap(self, axis, cut):
        return concat([self.slice(axis, cut), self.slice(axis, 0, cut)], axis)

    def roll(self, axis, shift):
        return self.cut_and_swap(axis, -shift % self.shape[axis])

    def shift(self, axis, is_inverse=False):
        """`fftshift` or `ifftshift`."""
        if self.shape[axis] is not None:
            return self.roll(axis, (-1 if is_inverse else 1) * (self.shape[axis] // 2))
        length = self.length(axis) if is_inverse else self.length(axis) + [1]  # noqa: RUF005
        return self.cut_and_swap(axis, length.op("Div", np.floor_divide, [2]))

    def zeros(self):
        return self.op("Shape", np.shape).op("ConstantOfShape", np.zeros)

    def assign(self, spans, update):
        """`self[spans] = update`, as PyTorch exports it. `spans` maps axes to ranges."""
        if not spans:
            return update
        (axis, span), *rest = spans.items()
        inner = self.slice(axis, span.start, span.stop, span.step).assign(dict(rest), update)

        def answer(x, at, new):
            x = x.copy()
            x[at[:, 0]] = new
            return x

        indices = np.array(span)[:, None]
        return (
            self.move(axis, 0).op("ScatterND", answer, indices, inner.move(axis, 0)).move(0, axis)
        )

    def einsum(self, equation, *others):
        return self.op("Einsum", lambda *x: np.einsum(equation, *x), *others, equation=equation)

    def where(self, chosen, otherwise):
        return self.op("Where", np.where, chosen, otherwise)

    def softshrink(self, threshold, lower=None):
        """With `lower`, the negative side has a threshold of its own."""
        lower = lower or threshold
        below = self.op("Less", np.less, -lower).where(self + lower, 0.0)
        return self.op("Greater", np.greater, threshold).where(self - threshold, below)

    def magnitude(self):
        return self.op("ReduceL2", lambda x, _: np.linalg.norm(x, axis=-1), [-1], keepdims=0)

    def times(self, other):
        """The complex product, in real and imaginary parts."""
        (a, b), (c, d) = self.parts(), other.parts()
        return stack([a * c - b * d, a * d + b * c])

    def dft(self, axis, inverse=0, onesided=0, length=None):
        """Of a tensor that ends in an axis of 1 or 2."""
        transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]

        def answer(x, *_):
            y = transform(joined(x) if x.shape[-1] == 2 else x[..., 0], length, axis)
            return y[..., None] if inverse and onesided else np.stack([y.real, y.imag], -1)

        return self.op("DFT", answer, length, axis, inverse=inverse, onesided=onesided)

    def rfft(self, axes, onesided=1):
        spectrum = self.unsqueeze(-1).dft(axes[-1], onesided=onesided)
        return spectrum.fft(axes[:-1])

    def fft(self, axes, inverse=0):
        return self.dft(axes[0], inverse).fft(axes[1:], inverse) if axes else self

    def irfft(self, axes, length=None):
        return self.fft(axes[:-1], 1).dft(axes[-1], 1, 1, length).take(-1, 0)


def concat(values, axis):
    return values[0].op("Concat", lambda *x: np.concatenate(x, axis), *values[1:], axis=axis)


def stack(values, axis=-1):
    return concat([value.unsqueeze(axis) for value in values], axis)


class Graph:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.initializers, self.inputs, self.defaults = [], [], [], []

    def noise(self, *shape):
        """In float64, but exact in float32."""
        return self.random.standard_normal(shape).astype(np.float32).astype(float)

    def input(self, *shape):
        """A pair of lengths makes an axis free."""
        shapes = np.broadcast_arrays(*shape, [0, 0])[:-1]
        arrays = [self.noise(*(int(each[which]) for each in shapes)) for which in range(2)]
        self.inputs.append(Value(self, f"input{len(self.inputs)}", arrays))
        return self.inputs[-1]

    def constant(self, array):
        if isinstance(array, Value):
            return array
        array = np.asarray(pairs(array) if np.iscomplexobj(array) else array)
        stored = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(stored, name))
        return Value(self, name, [stored.astype(float) if array.dtype.kind == "f" else stored] * 2)

    def weights(self, *shape, can_be_overridden=False):
        value = self.constant(self.noise(*shape))
        self.defaults += [value] * can_be_overridden
        return value

    def op(self, operator, answer, *inputs, **attributes):
        inputs = [None if each is None else self.constant(each) for each in inputs]
        name = f"value{len(self.nodes)}"
        names = [each.name if each else "" for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        arguments = [[each and each.arrays[which] for each in inputs] for which in range(2)]
        return Value(self, name, [answer(*each) for each in arguments])

    def model(self, *outputs):
        def declared(values):
            return [helper.make_tensor_value_info(each.name, 1, each.shape) for each in values]

        needed, nodes = {each.name for each in outputs}, []
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.insert(0, node)
        needed.update(each.name for each in self.defaults)
        stored = [each for each in self.initializers if each.name in needed]
        inputs = declared(self.inputs + self.defaults)
        graph = helper.make_graph(nodes, "traced", inputs, declared(outputs), stored)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)

    def check(self, run, *outputs):
        for which in range(2):
            inputs = [each.arrays[which].astype(np.float32) for each in self.inputs]
            for got, output in zip(run(*inputs), outputs, strict=True):
                expected = output.arrays[which]
                assert got.shape == expected.shape
                # The inputs are about 1, so a result that cancels to zero is judged against that.
                size = max(np.linalg.norm(expected), np.sqrt(expected.size) / 10)
                assert np.linalg.norm(got - expected) <= 1e-5 * size
