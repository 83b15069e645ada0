"""Seeded random graphs of all that may lie around transforms, against NumPy in float64."""

import os

import numpy as np
import pytest
from dftops import runtime as rt
from rewriting import rewritten, runs
from tracing import Graph, concat, stack

MAX_RANK, MAX_ELEMENTS = 6, 20_000


class Unfit(Exception):
    """The step does not suit the value."""


class Walk:
    """Each step makes a value of an earlier one. Some take a second, so values are shared."""

    def __init__(self, seed):
        self.graph = Graph(seed)
        self.random, self.values = self.graph.random, []

    def pick(self, options):
        options = list(options)
        if not options:
            raise Unfit
        return options[self.random.integers(len(options))]

    def number(self, least, most):
        return self.pick(range(least, most + 1))

    def axis(self, x, least=1):
        return self.pick(at for at, size in enumerate(x.shape) if size and size >= least)

    def span(self, size):
        count = self.number(1, size)
        start = self.pick([0, size - count, self.number(0, size - count)])
        return range(start, start + count, self.pick([1, 1, 1, 2]))

    def weights(self, shape):
        shape = [size if size and self.number(0, 2) else 1 for size in shape]
        return self.graph.weights(*shape, can_be_overridden=self.number(0, 9) == 0)

    def like(self, x):
        return self.pick(each for each in self.values if same_shape(each, x))

    def complex_axes(self, x):
        if x.shape[-1] != 2 or x.rank < 2:
            raise Unfit
        return sorted({self.number(0, x.rank - 2) for _ in range(2)})

    def step_slice(self, x):
        axis = self.axis(x, 2)
        span = self.span(x.shape[axis])
        return x.slice(axis, span.start, span.stop, span.step)

    def step_flip(self, x):
        return x.slice(self.axis(x, 2), -1, -(2**62), -1)

    def step_take(self, x):
        axis = self.axis(x, 2) if x.rank > 1 else self.pick([])
        return x.take(axis, self.random.integers(x.shape[axis], size=self.pick([None, 3])))

    def step_roll(self, x):
        axis = self.axis(x, 2)
        return x.roll(axis, self.number(1, x.shape[axis] - 1))

    def step_shift(self, x):
        axis = self.pick(at for at, size in enumerate(x.shape) if size != 1)
        return x.shift(axis, self.number(0, 1))

    def step_transpose(self, x):
        moved = x.rank - self.number(0, 1)
        return x.transpose(*self.random.permutation(moved), *range(moved, x.rank))

    def step_reshape(self, x):
        shape, axis = list(x.shape), self.axis(x)
        if self.number(0, 1) and axis > 0:
            shape[axis - 1 : axis + 1] = [shape[axis - 1] and shape[axis - 1] * shape[axis]]
        else:
            outer = self.pick(each for each in range(1, 7) if shape[axis] % each == 0)
            shape[axis : axis + 1] = outer, shape[axis] // outer
        return x.reshape(*shape) if shape.count(None) < 2 else x

    def step_pad(self, x):
        return x.pad(self.axis(x), self.pick([0, 0, 2]), self.number(0, 4))

    def step_assign(self, x):
        axes = {self.axis(x, 2) for _ in range(2)}
        result = self.pick([x.zeros(), x, self.like(x)])
        for _ in range(self.number(1, 2)):
            spans = {axis: self.span(x.shape[axis]) for axis in axes}
            part = x
            for axis, span in spans.items():
                part = part.slice(axis, span.start, span.stop, span.step)
            result = result.assign(spans, self.pick(self.elementwise())(part))
        return result

    def step_join(self, x):
        parts = [self.pick(self.elementwise())(each) for each in (x, self.like(x))]
        return stack(parts) if self.number(0, 1) else concat(parts, self.axis(x))

    def step_pieces(self, x):
        """Does the same, or nearly, to two pieces, and joins them in either order."""
        axis = self.axis(x, 2)
        cut, each = self.number(1, x.shape[axis] - 1), self.pick(self.elementwise())
        other = self.pick([each, each, self.pick(self.elementwise())])
        pieces = [each(x.slice(axis, 0, cut)), other(x.slice(axis, cut))]
        return concat(pieces[:: self.pick([1, 1, -1])], axis)

    def elementwise(self):
        return [
            lambda x: x,
            lambda x: -x,
            lambda x: x.relu(),
            lambda x: x.softshrink(0.5),
            lambda x: x * self.weights(x.shape),
            lambda x: x + self.weights(x.shape),
            lambda x: x / 4.0,
            lambda x: x.op("Cos", np.cos) if abs(x.arrays[0]).max() < 20 else x,
            self.step_contract_in_place,
        ]

    def step_elementwise(self, x):
        return self.pick(self.elementwise())(x)

    def step_combine(self, x):
        other = self.like(x)
        return self.pick([x + other, x - other, x * other])

    def contraction(self, x, axis, outputs=None):
        letters = "abcdefgh"[: x.rank]
        batch = [at for at, size in enumerate(x.shape) if size and at != axis and self.number(0, 1)]
        own = "".join(letters[at] for at in batch) + letters[axis] + "z"
        shape = [*(x.shape[at] for at in batch), x.shape[axis], outputs or self.number(1, 4)]
        return f"{letters},{own}->{letters.replace(letters[axis], 'z')}", shape

    def step_contract_in_place(self, x):
        axis = self.axis(x)
        equation, shape = self.contraction(x, axis, x.shape[axis])
        return x.einsum(equation, self.graph.weights(*shape))

    def step_matmul(self, x):
        if x.rank < 2 or None in x.shape[-2:]:
            raise Unfit
        if self.number(0, 1):
            return x.op("MatMul", np.matmul, self.graph.weights(x.shape[-1], 2))
        return self.graph.weights(3, x.shape[-2]).op("MatMul", np.matmul, x)

    def step_complex_contraction(self, x):
        self.complex_axes(x)
        a, b = x.parts()
        equation, shape = self.contraction(a, self.axis(a))
        c, d = self.graph.weights(*shape), self.graph.weights(*shape)
        real = a.einsum(equation, c) - b.einsum(equation, self.pick([d, d, d, c]))
        return stack([real, a.einsum(equation, d) + self.pick([b, b, b, a]).einsum(equation, c)])

    def step_each_part(self, x):
        self.complex_axes(x)
        step = self.pick(self.elementwise())
        return stack([step(part) for part in x.parts()][:: self.pick([1, 1, -1])])

    def step_product(self, x):
        self.complex_axes(x)
        weights = self.graph.weights(*[size or 1 for size in x.shape])
        return x.times(self.pick([weights, weights, self.like(x)]))

    def step_size(self, x):
        self.complex_axes(x)
        re, im = x.parts()
        return self.pick([re, im, x.magnitude(), re * re + im * im])

    def step_forward(self, x):
        axes = sorted({self.number(0, x.rank - 1) for _ in range(2)})
        return x.rfft(axes, onesided=self.number(0, 1))

    def step_complex_transform(self, x):
        return x.fft(self.complex_axes(x), self.number(0, 1))

    def step_real_inverse(self, x):
        return x.irfft(self.complex_axes(x), self.number(2, 12))

    def step_filter(self, x):
        axes = self.complex_axes(x)
        spectrum, moves = x.fft(axes), [each for each in axes if x.shape[each] != 1]
        for axis in moves:
            spectrum = spectrum.shift(axis)
        mask = self.weights([*spectrum.shape[:-1], self.pick([1, 1, 2])])
        spectrum = self.step_product(spectrum) if self.number(0, 1) else spectrum * mask
        for axis in moves:
            spectrum = spectrum.shift(axis, is_inverse=self.number(0, 4) > 0)
        return spectrum.fft(axes, 1)

    def outputs(self):
        sizes = [self.pick([1, 2, 3, 4, 5, 6, 8, 9, 12, (3, 4), (7, 6)]) for _ in range(3)]
        x = self.graph.input(self.pick([1, 2, 3, (2, 3)]), *sizes[: self.number(1, 3)])
        if self.number(0, 9) == 0 and None not in x.shape:
            self.values.append(self.step_forward(self.graph.weights(*x.shape)))
        self.values += [
            x,
            self.step_forward(self.step_shift(x) if max(x.arrays[0].shape) > 1 else x),
        ]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.number(2, 9)):
            try:
                source = self.values[-1] if self.number(0, 7) else self.pick(self.values)
                value = self.pick(steps)(source)
            except Unfit:
                continue
            largest = max(value.arrays, key=np.size)
            if (
                0 < value.rank <= MAX_RANK
                and largest.size <= MAX_ELEMENTS
                and abs(largest).max() < 1e4
            ):
                self.values.append(value)
        shared = [self.pick(self.values[:-1])] if self.number(0, 3) == 0 else []
        return [self.values[-1], *(each for each in shared if each not in (x, self.values[-1]))]


def same_shape(a, b):
    return all(x.shape == y.shape for x, y in zip(a.arrays, b.arrays, strict=True))


def seeds():
    first = int(os.environ.get("DFTOPS_TEST_SEED", "0"))
    return range(first, first + int(os.environ.get("DFTOPS_TEST_LAYERS", "300")))


@pytest.mark.parametrize("seed", seeds())
def test_a_random_layer_gives_numpys_answer(seed):
    walk = Walk(seed)
    outputs = walk.outputs()
    model = walk.graph.model(*outputs)
    vm = rt.Vm(rt.Program.from_onnx(model.SerializeToString()))
    names = [each.name for each in walk.graph.inputs]

    def in_our_runtime(*inputs):
        return [each.numpy() for each in vm.run(dict(zip(names, inputs, strict=True)))]

    walk.graph.check(in_our_runtime, *outputs)
    if all(rewritten(model, it).graph == model.graph for it in ("onnxruntime", "portable")):
        # Nothing is ours here, and ONNX Runtime's optimiser fails on a few such graphs.
        return
    for run in runs(model):
        walk.graph.check(run, *outputs)
