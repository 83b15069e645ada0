"""The steps between convolutions, whose images have their channels last in memory."""

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from small_models import call, vm_of
from support import assert_close
from test_layers import with_channels_last
from torch import nn
from torch.nn import functional


class Network(nn.Module):
    """It has a piece of each of DenseNet, EfficientNet, ShuffleNet and a U-Net."""

    def __init__(self, width):
        super().__init__()
        self.stem, self.grow = nn.Conv2d(3, width, 3, 2, 1), nn.Conv2d(width, 10, 3, padding=1)
        self.batch_norm, self.group_norm = nn.BatchNorm2d(width + 10), nn.GroupNorm(2, width + 10)
        self.gate, self.head = nn.Conv2d(width + 10, width + 10, 1), nn.Conv2d(width + 10, 3, 3)
        self.instance_norm = nn.InstanceNorm2d(width + 10, affine=True)
        for name, numbers in self.state_dict().items():
            if "norm" in name and numbers.is_floating_point():
                numbers.uniform_(0.5, 2)

    def forward(self, x):
        x = self.stem(x)
        x = self.batch_norm(torch.cat([x, self.grow(x)], 1)).relu()
        x = x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()
        small = functional.avg_pool2d(functional.max_pool2d(x, 3, 1, 1), 2)
        x = functional.gelu(x + functional.interpolate(small, scale_factor=2, mode="bilinear"))
        x = self.instance_norm(x) + functional.silu(self.group_norm(x))
        first, second = x.chunk(2, 1)
        shuffled = torch.cat([second, first], 1).unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)
        return self.head(shuffled), x


@pytest.mark.parametrize(("width", "shape"), [(22, (2, 3, 36, 52)), (70, (1, 3, 4 * 31, 20))])
def test_a_network_is_as_in_pytorch(width, shape):
    torch.manual_seed(0)
    module, x = Network(width).eval().requires_grad_(False), torch.randn(shape)
    vm = vm_of(torch.onnx.export(module, (x,), verbose=False).model_proto)
    assert "Mul+Add+Relu" in [step["function"] for step in vm.profile({"x": x})]
    for got, expected in zip(vm.run({"x": x}), module.double()(x.double()), strict=True):
        assert_close(got.numpy(), expected.numpy())


@pytest.mark.parametrize("spare", [0, 3])
def test_channels_that_are_joined_stay_last(spare):
    random = np.random.default_rng(0)
    parts = [random.standard_normal((2, each, 5, 7), np.float32) for each in (16, 3, 41)]
    tensors = [rt.from_dlpack(with_channels_last(part, spare)) for part in parts]
    joined = np.from_dlpack(rt.get_function("onnx.Concat")(*tensors, axis=1))
    np.testing.assert_array_equal(joined, np.concatenate(parts, 1))
    assert joined.strides[1] == joined.itemsize


def test_a_registered_function_gets_row_major_images():
    seen, program = [], rt.Program()
    rt.register_function("test.look", lambda x: seen.append(np.from_dlpack(x).strides) or x)
    program.input("x", "float32")
    program.constant("w", rt.tensor(np.ones((16, 16, 1, 1), np.float32)))
    program.call("onnx.Conv", ["x", "w"], ["a"])
    program.call("onnx.Conv", ["a", "w"], ["b"])
    program.call("test.look", ["b"], ["y"])
    program.output("y")
    x = np.ones((1, 16, 3, 5), np.float32)
    assert (rt.Vm(program).run({"x": x})[0].numpy() == 256).all()
    assert seen[0][1:] == x.strides[1:]


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("shape", [(1, 72, 7, 7), (3, 5, 2, 9), (2, 130, 3, 4, 5), (1, 16, 40, 40)])
def test_the_mean_of_each_channel_is_right(shape, keepdims):
    x, axes = np.random.default_rng(0).random(shape, np.float32), tuple(range(2, len(shape)))
    images = rt.from_dlpack(with_channels_last(x, spare=1))
    got = call("ReduceMean", images, np.int64(axes), keepdims=int(keepdims))
    assert_close(got, x.mean(axes, np.float64, keepdims=keepdims))
