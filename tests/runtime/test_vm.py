"""What the VM does to a program: fusing, placing, freeing and refusing."""

import resource
from itertools import pairwise

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from dftops import runtime as rt
from small_models import parsed, vm_of
from support import MODELS

X = np.random.default_rng(0).standard_normal((8, 50), np.float32)


def steps_of(vm, **inputs):
    return [(step["function"], step["device"]) for step in vm.profile(inputs)]


def test_a_chain_with_a_fork_is_one_kernel_but_an_output_ends_one(device):
    vm = vm_of(
        """f (float[n, m] x) => (float[n, m] a, float[n, m] y) <float two = {2}> {
            a = Mul(x, two) b = Abs(a) c = Sqrt(b) d = Neg(b) y = Add(c, d)
        }""",
        device,
    )
    assert [name for name, _ in steps_of(vm, x=X)] == ["onnx.Mul", "Abs+Sqrt+Neg+Add"]
    a, y = (tensor.numpy() for tensor in vm.run({"x": X}))
    np.testing.assert_array_equal(a, 2 * X)
    np.testing.assert_allclose(y, np.sqrt(abs(2 * X)) - abs(2 * X), atol=1e-6)


def test_a_chain_too_long_or_too_wide_for_one_kernel_is_cut():
    names = [f"x{number}" for number in range(9)]
    program = rt.Program()
    for name in names:
        program.input(name, "float32")
    program.call("onnx.Sum", names, ["0"])
    for step in range(500):
        program.call("onnx.Sub", [str(step), names[step % 9]], [str(step + 1)])
    program.output("500")
    (got,) = rt.Vm(program).run({name: np.float32([at]) for at, name in enumerate(names)})
    assert got.numpy() == 36 - sum(step % 9 for step in range(500))


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
def test_shapes_are_on_the_host_and_the_rest_on_the_gpu(device):
    vm = vm_of(
        """f (float[n, m] x) => (float[n, m] y) <int64[1, 1] first = {0}, int64[1] last = {-1}> {
            shape = Shape <start = 1> (x) size = Cast <to = 1> (shape) scaled = Div(x, size)
            row = Gather(x, last) patched = ScatterND(scaled, first, row) y = Softmax(patched)
        }""",
        device,
    )
    on_host = [name for name, place in steps_of(vm, x=X) if place != device]
    assert on_host == ["onnx.Shape", "onnx.Cast"]
    expected = torch.tensor(np.vstack([X[-1], X[1:] / 50])).softmax(-1)
    np.testing.assert_allclose(vm.run({"x": X})[0].numpy(), expected, 1e-5)


@pytest.mark.parametrize("case", ["afno", "lama_odd", "fno2d", "gfnet_dynamic_batch"])
def test_the_spectral_blocks_never_leave_webgpu(case):
    vm = rt.Vm(rt.Program.from_onnx(MODELS / case / "model.onnx"), "webgpu")
    x = onnx.numpy_helper.to_array(onnx.load_tensor(MODELS / case / "test_data_set_0/input_0.pb"))
    assert {step["device"] for step in vm.profile({vm.input_names[0]: x})} == {"webgpu"}


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
def test_a_block_that_assigns_its_kept_modes_stays_on_the_gpu(device):
    class Mixer(torch.nn.Module):
        """As FourCastNet's AFNO is written."""

        def forward(self, x):
            z = torch.fft.rfft2(x, dim=(1, 2), norm="ortho")
            real, imag = torch.zeros(z.shape), torch.zeros(z.shape)
            real[:, 2:7, :3] = (z.real[:, 2:7, :3] - z.imag[:, 2:7, :3]).relu()
            imag[:, 2:7, :3] = (z.imag[:, 2:7, :3] + z.real[:, 2:7, :3]).relu()
            return x + torch.fft.irfft2(torch.complex(real, imag), dim=(1, 2), norm="ortho")

    x = torch.tensor(X.reshape(1, 8, 10, 5))
    model = torch.onnx.export(Mixer().eval(), (x,), verbose=False).model_proto
    vm = rt.Vm(rt.Program.from_onnx(model.SerializeToString()), device)
    steps = steps_of(vm, x=x)
    assert ("onnx.ScatterND", device) not in steps
    assert {place for _, place in steps} == {device}
    np.testing.assert_allclose(vm.run({"x": x})[0].numpy(), Mixer()(x), atol=1e-5)


def test_memory_is_reused_and_stays_flat_as_shapes_change():
    layers = " ".join(f"x{layer + 1} = MatMul(x{layer}, w)" for layer in range(20))
    vm = vm_of(f"f (float[n, 64] x0, float[64, 64] w) => (float[n, 64] x20) {{ {layers} }}")
    cpu, weights = rt.Device("cpu"), np.eye(64, dtype=np.float32)
    cpu.release_pooled()
    before = cpu.memory()["live_bytes"]
    for rows in [*range(100, 2000, 37), 2000]:
        vm.run({"x0": np.ones((rows, 64), np.float32), "w": weights})
    memory, largest_bytes = cpu.memory(), 2000 * 64 * 4
    assert memory["live_bytes"] == before
    assert memory["peak_bytes"] <= 1.5 * (before + 2 * largest_bytes)


def test_old_versions_keep_their_meaning():
    graph = """f (float[2, 4, 50] x) => (float[2, 4, 50] y) {
        a = Clip <min = -1.0> (x) b = Unsqueeze <axes = [3]> (a) c = Softmax(b)
        y = Squeeze <axes = [3]> (c)
    }"""
    (got,) = vm_of(parsed(graph, 9)).run({"x": X.reshape(2, 4, 50)})
    expected = torch.tensor(X).clamp(-1).reshape(2, -1).softmax(-1).reshape(2, 4, 50)
    np.testing.assert_allclose(got.numpy(), expected, 1e-5)


@pytest.mark.parametrize(
    ("operator", "function"), [("AveragePool", "avg_pool2d"), ("MaxPool", "max_pool2d")]
)
def test_a_window_that_overhangs_is_as_in_pytorch(device, operator, function):
    x, counting = X.reshape(1, 2, 10, 20), {"count_include_pad": True} if "avg" in function else {}
    window = {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [1] * 4, "ceil_mode": 1}
    got = rt.get_function(f"onnx.{operator}")(rt.tensor(x, device), **window, **counting)
    pool = getattr(torch.nn.functional, function)
    expected = pool(torch.tensor(x), 3, (2, 3), 1, ceil_mode=True, **counting)
    np.testing.assert_allclose(got.numpy(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("a = Det(x) y = Unique(a)", r"Det \(node 0\), Unique"),
        ("y = If(x) <then_branch = g () => (z) { z = Det(x) }>", r"Det \(inside node 0\)"),
        ("a = Det(x) y = DequantizeLinear(a, x)", r"is quantised: it holds DequantizeLinear \("),
        ("y = com.microsoft.MatMulNBits(x, x, x)", "is quantised.*com.microsoft::MatMulNBits"),
        ("y = QLinearConv(x, x)", "is quantised.*QLinearConv"),
        ("y = MatMul(x, x)", "8x50 float32 cannot be multiplied by 8x50"),
        ("y = Add(x, n)", "one type"),
        ("y = Gather(x, n)", "index 9 is out of range"),
        ("y = Reshape(x, n)", "cannot be reshaped"),
        ("y = Conv(x, x)", "window has 0 axes"),
        ("y = Transpose <perm = [0, 0]> (x)", "listed twice"),
        ('y = Einsum <equation = "ij->k"> (x)', "does not suit"),
        ("y = Pad(x, vast)", "too large"),
        ("y = Expand(x, vast)", "do not broadcast"),
        ("y = Cast <to = 8> (x)", "element type 8"),
    ],
)
def test_a_bad_node_is_refused_with_its_cause(node, cause):
    constants = f"int64[1] n = {{9}}, int64[4] vast = {{{', '.join([str(2**62)] * 4)}}}"
    with pytest.raises(Exception, match=cause):
        vm_of(f"f (float[8, 50] x) => (float y) <{constants}> {{ {node} }}").run({"x": X})


def test_external_data_outside_the_folder_is_refused(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(4))
    (tmp_path / "model").mkdir()
    (tmp_path / "model/link").symlink_to("../secret")
    for location in ("../secret", str(tmp_path / "secret"), "link"):
        model = onnx.parser.parse_model("<ir_version: 9> f () => (float w) {}")
        weights = model.graph.initializer.add(name="w", data_type=1, data_location=1)
        weights.external_data.add(key="location", value=location)
        (tmp_path / "model/m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(Exception, match="inside the model's folder"):
            rt.Program.from_onnx(tmp_path / "model/m.onnx")


def test_writing_to_an_output_leaves_the_constants_whole():
    vm = vm_of("f () => (float[2] y) <float[2] w = {1, 2}> { y = Identity(w) }")
    torch.from_dlpack(vm.run({})[0]).zero_()
    assert vm.run({})[0].numpy().tolist() == [1, 2]


def test_memory_is_split_and_joined_as_sizes_change_from_step_to_step():
    widths, program = [16, 96, 24, 144, 32, 40, 200, 8], rt.Program()
    program.input("0", "float32")
    for step, shape in enumerate(pairwise(widths)):
        program.constant(f"w{step}", rt.tensor(np.ones(shape, np.float32)))
        program.call("onnx.MatMul", [str(step), f"w{step}"], [str(step + 1)])
    program.output(str(len(widths) - 1))
    vm, cpu, inputs = rt.Vm(program), rt.Device("cpu"), {"0": np.ones((20_000, 16), np.float32)}
    for _ in range(3):
        vm.run(inputs)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    pooled_bytes = cpu.memory()["pooled_bytes"]
    for _ in range(10):
        vm.run(inputs)
    assert cpu.memory()["pooled_bytes"] == pooled_bytes
    # The tensors of one run have 11,000 pages.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 1000


def test_a_kernel_writes_over_an_input_only_if_nothing_else_reaches_that():
    vm = vm_of(
        """f (float[n, m] x) => (float[n, m] y, float[m, n] turned, float[n, m] b) {
            a = Neg(x) turned = Transpose(a) b = Abs(a)
            c = Softmax(x) d = Identity(c) e = Exp(c) g = Identity(e) y = Sub(d, g)
        }"""
    )
    x = rt.tensor(X)
    y, turned, b = (tensor.numpy() for tensor in vm.run({"x": x}))
    for got, expected in (x.numpy(), X), (turned, -X.T), (b, abs(X)):
        np.testing.assert_array_equal(got, expected)
    shares = torch.tensor(X).double().softmax(-1)
    np.testing.assert_allclose(y, shares - shares.exp(), rtol=1e-6)


def test_a_chain_of_kernels_needs_one_buffer():
    vm = vm_of("f (float[n] x) => (float[n] y) { a = Neg(x) b = Identity(a) y = Exp(b) }")
    cpu, x = rt.Device("cpu"), rt.tensor(np.ones(1 << 18, np.float32))
    cpu.release_pooled()
    before = cpu.memory()["live_bytes"]
    (y,) = vm.run({"x": x})
    assert cpu.memory()["peak_live_bytes"] - before == 1 << 20
    np.testing.assert_allclose(y.numpy(), np.exp(-1), rtol=1e-6)


@pytest.mark.parametrize(("ir_version", "inputs"), [(3, ["x"]), (4, ["x", "w"])])
def test_an_initializer_is_an_input_only_from_ir_version_4_on(ir_version, inputs):
    graph = "f (float[1, 2] x, float[2, 1] w = {3, 4}) => (float[1, 1] y) { y = MatMul(x, w) }"
    model = parsed(graph, 8)
    model.ir_version = ir_version
    vm = vm_of(model)
    assert list(vm.input_names) == inputs
    assert vm.run({"x": np.float32([[1, 2]])})[0].numpy() == 11
