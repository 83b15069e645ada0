"""Convolutions, and products with constant weights, against PyTorch in float64 on random shapes."""

import os
import sys

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from support import assert_close, run
from torch.nn import functional

ACTIVATIONS = {
    "Gelu": functional.gelu,
    "Swish": functional.silu,
    "LeakyRelu": functional.leaky_relu,
    "HardSwish": functional.hardswish,
    "Elu": functional.elu,
}


def noise(random, *shape):
    return random.standard_normal(shape, np.float32)


def with_channels_last(x, spare=0):
    """With so many NaNs after each pixel."""
    pixels = np.moveaxis(x, 1, -1)
    padded = np.full((*pixels.shape[:-1], x.shape[1] + spare), np.nan, x.dtype)
    padded[..., : x.shape[1]] = pixels
    return np.moveaxis(padded[..., : x.shape[1]], -1, 1)


def laid_out(random, x):
    """The same numbers, with any order of axes, gaps and directions in memory."""
    kind, order = random.integers(5), random.permutation(x.ndim)
    if kind == 0:
        x = x.transpose(order).copy().transpose(np.argsort(order))
    elif kind == 1:
        gap = random.integers(2, 4)
        x = np.where(np.arange(gap), np.nan, x[..., None]).astype(x.dtype)[..., 0]
    elif kind == 2:
        x = np.flip(np.flip(x, order[0]).copy(), order[0])
    elif kind == 3 and x.ndim > 2:
        x = with_channels_last(x, spare=random.integers(2))
    return rt.from_dlpack(x)


class Network:
    """A program, with its answer in float64. Each step reads the one before, `y`."""

    def __init__(self, random, x):
        self.random, self.program, self.inputs = random, rt.Program(), {}
        # A convolution has its channels last only if another layer shares its images.
        self.has_neighbour = False
        self.names = map(str, range(1000))
        self.y, self.answer = self.input(x), x.astype(np.float64)

    def input(self, array):
        self.program.input(name := next(self.names), str(array.dtype))
        self.inputs[name] = laid_out(self.random, array)
        return name

    def constant(self, array):
        array = np.asarray(array)
        tensor = laid_out(self.random, array) if array.ndim > 1 else array
        self.program.constant(name := next(self.names), tensor)
        return name

    def then(self, operator, answer, *others, **attributes):
        reads, self.y, self.answer = [self.y, *others], next(self.names), np.asarray(answer)
        self.program.call(f"onnx.{operator}", reads, [self.y], **attributes)

    def finish(self, axis):
        """Adds some of the steps that a layer takes in, and some that it must leave."""
        random, shape = self.random, self.answer.shape
        each = [shape[axis]] + [1] * (len(shape) - 1 - axis % len(shape))
        if axis == 1 and random.random() < 0.5:
            gain, bias, mean, variance = numbers = abs(noise(random, 4, *each)) + np.float32(0.1)
            answer = (self.answer - mean) / np.sqrt(variance + 1e-5) * gain + bias
            self.then("BatchNormalization", answer, *map(self.constant, numbers.reshape(4, -1)))
        for _ in range(random.integers(3)):
            other = noise(random, *[each, (), shape[-1:], (1, *shape)][random.integers(4)])
            name, function = [("Mul", np.multiply), ("Add", np.add)][random.integers(2)]
            self.then(name, function(self.answer, other), self.constant(other))
        if random.random() < 0.5:
            addend = noise(random, *[shape, shape, each, (2, *shape)][random.integers(4)])
            self.then("Add", self.answer + addend, self.input(addend))
        if (kind := random.integers(3)) == 0:
            self.then("Relu", np.maximum(self.answer, 0))
        elif kind == 1:
            bounds = np.float32([-2, 6])
            self.then("Clip", np.clip(self.answer, *bounds), *map(self.constant, bounds))
        if (kind := random.integers(8)) < len(ACTIVATIONS):
            self.activate(list(ACTIVATIONS)[kind])
        elif kind == len(ACTIVATIONS):
            return self.then("Cast", self.answer, to=11)
        if random.random() < 0.4:
            addend = noise(random, *[self.answer.shape, each][random.integers(4) // 3])
            self.then("Add", self.answer + addend, self.input(addend))

    def activate(self, name):
        self.then(name, ACTIVATIONS[name](torch.tensor(self.answer)))

    def vm(self, device="cpu"):
        self.program.output(self.y)
        if self.has_neighbour:
            shape = self.inputs["0"].shape
            ones = np.ones((1, shape[1], *[1] * (len(shape) - 2)), np.float32)
            self.program.call("onnx.Conv", ["0", self.constant(ones)], ["neighbour"])
            self.program.output("neighbour")
        return rt.Vm(self.program, device)

    def result(self, device="cpu"):
        """The second run finds the weights packed."""
        vm = self.vm(device)
        first, second = (vm.run(self.inputs)[0].numpy() for _ in range(2))
        np.testing.assert_array_equal(first, second)
        assert first.shape == self.answer.shape
        np.testing.assert_allclose(first, self.answer, atol=2e-5 * max(1, abs(self.answer).max()))
        return first


def convolution(seed, work=3e7, is_depthwise=False):
    random = np.random.default_rng(seed)
    while True:
        rank, is_transposed = random.choice([1, 2, 2, 2, 3]), random.random() < 0.35
        groups = random.choice([1, 1, 1, 2, 3, 20])
        inputs, outputs = random.choice([1, 1, 2, 3, 4, 7, 16, 17, 33, 64, 100, 230], 2)
        size = random.choice([1, 1, 2, 3, 3, 3, 4, 7], rank)
        strides, dilations = random.choice([1, 1, 1, 2, 2, 3, 8], (2, rank))
        pads = random.choice([0, 0, 1, 2, 5], 2 * rank)
        if random.random() < 0.25:
            size, strides, pads = size * 0 + 1, strides ** random.integers(2), pads * 0
        if is_depthwise:
            groups, inputs, outputs = random.choice([5, 8, 16, 24, 58, 64, 72, 150]), 1, 1
            size, strides = random.choice([1, 2, 3, 3, 5, 7], rank), random.integers(1, 3, rank)
            dilations **= random.random() < 0.2
        lens = random.choice([1, 2, 7, 14, 16, 17, 33, 50, 130, 700, 2500], rank)
        shape = (random.choice([1, 1, 2, 3]), groups * inputs, *lens)
        extent, padding = (size - 1) * dilations + 1, pads[:rank] + pads[rank:]
        room = (
            (lens - 1) * strides + extent - padding
            if is_transposed
            else lens + padding - extent + 1
        )
        cost = max(np.prod(shape), np.prod(room) * groups) * (outputs * np.prod(size) + 60)
        if room.min() > 0 and cost < work:
            break
    channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    weights = noise(random, *channels, *size) / np.float32(np.sqrt(inputs * np.prod(size)))
    bias = noise(random, groups * outputs) * (has_bias := random.random() < 0.7)

    network = Network(random, noise(random, *shape))
    others = [(network.constant if random.random() < 0.8 else network.input)(weights)]
    others += [network.constant(bias)] * has_bias
    settings = {"stride": strides.tolist(), "dilation": dilations.tolist(), "groups": int(groups)}
    attributes = {
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "group": int(groups),
    }
    weights, bias = torch.tensor(weights).double(), bias.reshape(-1, *[1] * rank)
    if is_transposed:
        extra = random.integers(strides)
        whole = getattr(functional, f"conv_transpose{rank}d")(
            torch.tensor(network.answer), weights, **settings
        )
        whole = np.pad(whole, [(0, 0), (0, 0), *((0, more) for more in extra)])
        kept = whole[(..., *map(slice, pads[:rank], pads[:rank] + room + extra))]
        attributes |= {"pads": pads.tolist(), "output_padding": extra.tolist()}
        network.then("ConvTranspose", kept + bias, *others, **attributes)
    else:
        sides = np.pad(pads.reshape(2, rank), [(0, 0), (2, 0)])
        if mode := random.choice(["", "", "", "constant", "reflect", "edge", "wrap"]):
            padded = np.pad(network.answer, sides.T, mode)
            network.then("Pad", padded, network.constant(sides.ravel()), mode=str(mode))
        else:
            padded, attributes["pads"] = np.pad(network.answer, sides.T), pads.tolist()
        sums = getattr(functional, f"conv{rank}d")(torch.tensor(padded), weights, **settings)
        network.then("Conv", sums.numpy() + bias, *others, **attributes)
    network.finish(1)
    network.has_neighbour = is_depthwise or seed % 2 == 1
    return network


def matrix_product(seed, work=1e8):
    random = np.random.default_rng(seed)
    while True:
        rows = random.choice([1, 2, 3, 5, 8, 9, 49, 300, 1100], random.integers(3))
        depth, columns = random.choice([1, 3, 16, 17, 47, 64, 191, 193, 500, 1025, 2100], 2)
        if np.prod(rows) * (depth + 60) * (columns + 60) < work:
            break
    network = Network(random, noise(random, *rows, depth))
    weights = noise(random, depth, columns) / np.float32(np.sqrt(depth))
    if len(rows) == 1:
        bias, is_turned = noise(random, *[(columns,), (), (*rows, 1)][seed % 3]), seed % 2
        answer = 0.5 * network.answer @ weights - 2 * bias
        others = map(network.constant, [weights.T.copy() if is_turned else weights, bias])
        network.then("Gemm", answer, *others, alpha=0.5, beta=-2.0, transB=is_turned)
    else:
        network.then("MatMul", network.answer @ weights, network.constant(weights))
    network.finish(-1)
    return network


def digests():
    for seed in range(1000, 1020):
        for network in convolution(seed, 1e8), convolution(seed, 1e8, True), matrix_product(seed):
            print(hash(tuple(network.result().view(np.uint32).sum(-1).ravel().tolist())))


@pytest.mark.parametrize("seed", range(400))
def test_a_random_convolution_is_right(seed):
    convolution(seed).result()


@pytest.mark.parametrize("seed", range(150))
def test_a_random_depthwise_convolution_is_right(seed):
    convolution(seed, is_depthwise=True).result()


@pytest.mark.parametrize("seed", range(60))
def test_a_random_product_with_constant_weights_is_right(seed):
    matrix_product(seed).result()


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
@pytest.mark.parametrize("seed", range(4))
def test_a_gpu_gives_the_same_answers(device, seed):
    convolution(seed, 1e5).result(device)


@pytest.mark.parametrize("seed", range(120))
def test_a_random_pooling_is_right(seed):
    random = np.random.default_rng(seed)
    rank = random.integers(1, 4)
    size, strides = random.integers(1, 5, (2, rank))
    lens = size + random.choice([[0, 5, 70, 4000], [0, 1, 13, 90], [0, 3, 8, 20]][rank - 1], rank)
    x, pads = noise(random, 2, random.choice([1, 3, 37]), *lens) - 3, random.integers(size // 2 + 1)
    x.flat[random.integers(x.size)] = np.nan
    name, function = [("MaxPool", "max_pool"), ("AveragePool", "avg_pool")][seed % 2]
    settings = {"count_include_pad": False} if seed % 2 else {}
    expected = getattr(functional, f"{function}{rank}d")(
        torch.tensor(x).double(), size.tolist(), strides.tolist(), pads.tolist(), **settings
    )
    got = rt.get_function(f"onnx.{name}")(
        laid_out(random, x) if seed < 60 else rt.from_dlpack(with_channels_last(x, seed % 3)),
        kernel_shape=size.tolist(),
        strides=strides.tolist(),
        pads=2 * pads.tolist(),
    )
    np.testing.assert_allclose(got.numpy(), expected, rtol=1e-6, atol=1e-6)


def in_a_process(cores=64, **variables):
    script = f"""
import os
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
import test_layers
test_layers.digests()
"""
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    return run(sys.executable, "-c", script, **variables).stdout.split()


def test_the_number_of_threads_changes_no_bit():
    alone = in_a_process(cores=1)
    assert alone == in_a_process() and len(set(alone)) > 45


@pytest.mark.parametrize("level", ["avx2", "portable"])
def test_narrower_vectors_are_right(level):
    if level == "avx2" and "avx512" not in str(rt.Device("cpu")):
        pytest.skip("AVX2 is missing, or the other tests have used it")
    assert len(in_a_process(DFTOPS_SIMD=level)) == 60


def block(dtype=np.float32):
    random = np.random.default_rng(0)
    network = Network(random, noise(random, 1, 8, 20, 20).astype(dtype))
    weights = noise(random, 8, 8, 3, 3).astype(dtype)
    padded = np.pad(network.answer, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    network.then("Pad", padded, network.constant([0, 0, 1, 1] * 2), mode="reflect")
    sums = functional.conv2d(torch.tensor(padded), torch.tensor(weights).double())
    network.then("Conv", sums, network.constant(weights))
    return network


def test_a_whole_block_is_one_step():
    network, ones = block(), np.ones(8, np.float32)
    answer = (network.answer - 1) / np.sqrt(1 + 1e-5) + 1
    network.then("BatchNormalization", answer, *[network.constant(ones)] * 4)
    network.then("Add", network.answer + network.inputs["0"].numpy(), "0")
    network.then("Relu", np.maximum(network.answer, 0))
    network.then("Tanh", np.tanh(network.answer))
    (step,) = network.vm().profile(network.inputs)
    assert step["function"] == "Pad+Conv+BatchNormalization+Add+Relu+Tanh"


def test_an_addition_after_the_activation_is_part_of_the_step():
    network = block()
    network.activate("Swish")
    network.then("Add", network.answer + network.inputs["0"].numpy(), "0")
    vm = network.vm()
    assert [step["function"] for step in vm.profile(network.inputs)] == ["Pad+Conv+Swish+Add"]
    assert_close(vm.run(network.inputs)[0].numpy(), network.answer)


def test_of_two_products_that_are_added_each_is_packed():
    cpu, program = rt.Device("cpu"), rt.Program()
    program.input("x", "float32")
    for name in "ab":
        program.constant(name, rt.tensor(np.ones((256, 256, 1), np.float32)))
        program.call("onnx.Conv", ["x", name], [f"{name}x"])
    program.call("onnx.Add", ["ax", "bx"], ["sum"])
    program.call("onnx.Relu", ["sum"], ["y"])
    program.output("y")
    vm, inputs = rt.Vm(program), {"x": np.ones((1, 256, 2), np.float32)}
    before = cpu.memory()["live_bytes"]
    assert (vm.run(inputs)[0].numpy() == 512).all()
    assert cpu.memory()["live_bytes"] - before >= 2 * 256 * 256 * 4


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_inside_a_product_is_right_at_every_size(name):
    sizes = np.concatenate([np.linspace(0, 20, 4001), np.geomspace(1e-30, 3e38, 500), [np.nan]])
    x = np.float32([*sizes, *-sizes])[:, None]
    network = Network(np.random.default_rng(0), x)
    network.then("MatMul", network.answer, network.constant(np.ones((1, 1), np.float32)))
    network.activate(name)
    got = network.vm().run(network.inputs)[0].numpy()
    np.testing.assert_allclose(got, network.answer, rtol=1e-6, atol=5e-7)


def test_a_sum_that_is_also_an_output_is_kept():
    network = block()
    network.program.output(network.y)
    sums = network.answer
    network.then("Relu", np.maximum(sums, 0))
    for got, answer in zip(network.vm().run(network.inputs), [sums, network.answer], strict=True):
        assert_close(got.numpy(), answer)


def test_half_precision_is_summed_in_single():
    network = block(np.float16)
    network.then("Tanh", np.tanh(network.answer))
    got = network.vm().run(network.inputs)[0].numpy()
    assert got.dtype == np.float16
    assert_close(got, network.answer)


def test_nan_passes_a_clamp_and_reaches_only_its_own_windows():
    network = block()
    network.then("Relu", np.maximum(network.answer, 0))
    x = network.inputs["0"].numpy().copy()
    x[0, 3, 10, 19] = np.nan
    expected = np.zeros(x.shape, bool)
    expected[:, :, 9:12, 18:] = True
    np.testing.assert_array_equal(np.isnan(network.vm().run({"0": x})[0].numpy()), expected)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((1, 7, 9, 9), "do not make 1 group"),
        ((8, 9, 9), "window has 2 axes"),
        ((1, 8, 0, 9), "empty"),
    ],
)
def test_images_that_do_not_suit_a_layer_are_refused(shape, cause):
    with pytest.raises(ValueError, match=cause):
        block().vm().run({"0": np.zeros(shape, np.float32)})


def test_an_empty_batch_gives_an_empty_output():
    assert block().vm().run({"0": np.zeros((0, 8, 5, 6), np.float32)})[0].shape == (0, 8, 5, 6)


def test_packed_weights_replace_the_plain_ones_and_are_shared():
    cpu, program = rt.Device("cpu"), rt.Program()
    before = cpu.memory()["live_bytes"]
    program.input("0", "float32")
    program.constant("w", rt.tensor(np.eye(512, dtype=np.float32)))
    for step in range(5):
        program.call("onnx.MatMul", [str(step), "w"], [str(step + 1)])
    program.output("5")
    vm, x = rt.Vm(program), np.arange(512, dtype=np.float32)
    del program
    np.testing.assert_array_equal(vm.run({"0": x})[0].numpy(), x)
    assert cpu.memory()["live_bytes"] - before < 1.3 * 512 * 512 * 4


def test_a_layer_takes_inputs_of_several_shapes_in_turn():
    random, program = np.random.default_rng(0), rt.Program()
    weights = noise(random, 8, 4, 3, 3)
    program.input("x", "float32")
    program.constant("w", rt.tensor(weights))
    program.call("onnx.Conv", ["x", "w"], ["sums"], auto_pad="SAME_UPPER")
    program.call("onnx.Tanh", ["sums"], ["y"])
    program.output("y")
    vm = rt.Vm(program)
    for shape in (1, 4, 9, 9), (2, 4, 5, 30), (1, 4, 9, 9):
        x = noise(random, *shape) / 4
        sums = functional.conv2d(*(torch.tensor(it).double() for it in (x, weights)), padding=1)
        assert_close(vm.run({"x": x})[0].numpy(), sums.tanh().numpy())
