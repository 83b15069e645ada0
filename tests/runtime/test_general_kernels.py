"""The general kernels against NumPy, over odd layouts and special values; and their hooks."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.special
from dftops import runtime as rt
from support import ROOT, environment, run

SPECIALS = np.float32([0, 1, -1, 0.3, -2.5, 1e-20, 11, -30, 200, np.inf, -np.inf, np.nan])


def scrambled(array, device, random):
    """A tensor with the same values, whose axes lie in another order, reversed or with gaps."""
    order = random.permutation(array.ndim)
    steps = random.choice([1, 1, 2, -1], array.ndim)
    view = tuple(slice(None, None, int(step)) for step in steps)
    stored = np.zeros(np.array(array.shape)[order] * abs(steps), array.dtype)
    stored[view] = array.transpose(order)
    return rt.tensor(stored, device)[view].transpose(np.argsort(order).tolist())


def random_shape(random):
    lens = random.choice([1, 2, 3, 7, 17, 40, 130, 1100], random.integers(1, 5))
    return tuple(lens.tolist()) if lens.prod() < 300_000 else random_shape(random)


def sweep(device):
    return map(np.random.default_rng, range(300 if device.kind == "cpu" else 12))


def test_broadcasting_over_any_layout(device):
    kernel = rt.kernel(lambda a, b: (a > b).select(a * b, a - 2))
    for random in sweep(device):
        shape = random_shape(random)
        narrow = [length if random.random() < 0.6 else 1 for length in shape]
        a, b = (random.standard_normal(each, np.float32) for each in (shape, narrow))
        got = kernel(scrambled(a, device, random), scrambled(b, device, random))
        np.testing.assert_array_equal(got.numpy(), np.where(a > b, a * b, a - 2), strict=True)


def test_reductions_over_any_axes_and_layout(device):
    for random in sweep(device):
        x = random.standard_normal(random_shape(random), np.float32)
        x.flat[random.integers(x.size)] = random.choice([0, np.nan])
        axes = tuple(axis for axis in range(x.ndim) if random.random() < 0.5)
        name, keepdims = random.choice(["sum", "max", "min"]), bool(random.integers(2))
        got = getattr(rt.ops, name)(scrambled(x, device, random), axes, keepdims=keepdims).numpy()
        expected = getattr(np, name)(x.astype(np.float64), axes, keepdims=keepdims)
        np.testing.assert_allclose(got, expected.astype(np.float32), 4e-4, 4e-4, strict=True)


def test_einsum_over_any_layout(device):
    equations = ["bixy,ioxy->boxy", "bxgi,gio->bxgo", "xiy,yoi->ox", "bi,xi->xb", "xy,yi,io->ox"]
    for random in sweep(device):
        equation = random.choice(equations)
        lens = dict(zip("bgioxy", random.choice([1, 3, 5, 9, 18], 6), strict=True))
        terms = equation.split("->")[0].split(",")
        arrays = [random.standard_normal([lens[it] for it in term], np.float32) for term in terms]
        tensors = [scrambled(array, device, random) for array in arrays]
        got = rt.get_function("onnx.Einsum")(*tensors, equation=str(equation)).numpy()
        expected = np.einsum(equation, *(array.astype(np.float64) for array in arrays))
        np.testing.assert_allclose(got, expected.astype(np.float32), 1e-5, 1e-4, strict=True)


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "atan", "tanh", "erf", "sqrt"])
def test_functions_over_their_range(device, name):
    x = np.concatenate([SPECIALS, np.linspace(-40, 40, 4001, dtype=np.float32)])
    got = rt.kernel(lambda x: getattr(x, name)())(rt.tensor(x, device)).numpy()
    with np.errstate(all="ignore"):
        exact = getattr(scipy.special if name == "erf" else np, name)(x.astype(np.float64))
        np.testing.assert_allclose(got, exact.astype(np.float32), 1e-5, 2e-7)


@pytest.mark.parametrize("dtype", ["float16", "int8", "uint8", "int16", "int32", "bool"])
def test_casts_round_and_wrap_as_in_numpy(device, dtype):
    random = np.random.default_rng(0)
    floats = random.standard_normal(999) * 10.0 ** random.integers(-9, 6, 999)
    x = np.float32([*floats, *SPECIALS]) if dtype == "float16" else floats.astype(np.int32)
    with np.errstate(over="ignore"):
        expected = x.astype(dtype)
    np.testing.assert_array_equal(rt.tensor(x, device).astype(dtype).numpy(), expected, strict=True)


def test_nothing_to_reduce_gives_the_identity(device):
    empty = rt.tensor(np.zeros((3, 0), np.float32), device)
    assert rt.ops.sum(empty, 1).numpy().tolist() == [0] * 3
    assert rt.ops.max(empty, 1).numpy().tolist() == [-np.inf] * 3
    assert rt.ops.sum(empty, 0).shape == (0,)
    assert not rt.ops.matmul(empty, empty.transpose([1, 0])).numpy().any()


def test_webgpu_says_which_dtype_it_lacks():
    with pytest.raises(Exception, match="webgpu has no float64"):
        rt.ops.sum(rt.tensor(np.ones(3), "webgpu"))


@pytest.mark.parametrize(("device", "extension"), [("cuda", "cu"), ("webgpu", "wgsl")])
def test_a_dumped_kernel_can_be_edited(tmp_path, device, extension):
    script = f"""
from dftops import runtime as rt
one = rt.tensor([1.0]).astype("float32").to("{device}")
print(rt.Kernel("shift", rt.Expr.input(0) + 5)(one).numpy())
"""
    command, folder = [sys.executable, "-c", script], tmp_path / "kernels"
    assert run(*command, DFTOPS_DUMP_KERNELS=folder).stdout == "[6.]\n"
    (path,) = folder.glob(f"shift_*.{extension}")
    path.write_text(path.read_text().replace("5.0f", "7.0f"))
    both = {"DFTOPS_DUMP_KERNELS": folder, "DFTOPS_KERNEL_OVERRIDES": folder}
    assert run(*command, **both).stdout == "[8.]\n"
    assert "absent" in run(*command, status=1, DFTOPS_KERNEL_OVERRIDES=tmp_path / "absent").stderr


def test_the_compile_hook_replaces_nvrtc(tmp_path):
    """The hook's compiler is the one inside the stand-in for NVRTC."""

    def compile_doubled(source, architecture):
        (tmp_path / "kernel.cu").write_text(source.replace("3.0f", "6.0f"))
        driver = ROOT / "target/stand-in/driver/libcuda.so.1"
        command = [ROOT / "tests/stand_in/compile", "kernel.cu", architecture[3:], "cubin", driver]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / "cubin").read_bytes()

    kernel, x = rt.kernel(lambda x: x * 3), rt.tensor(np.float32([1, 2]), "cuda")
    rt.set_cuda_compile_hook(compile_doubled)
    assert kernel(x).numpy().tolist() == [6, 12]
    rt.set_cuda_compile_hook(None)
    assert kernel(x).numpy().tolist() == [3, 6]


@pytest.mark.parametrize(("toolkit", "architecture"), [("cuda12", 75), ("cuda13", 120)])
def test_the_real_nvrtc_compiles_each_form_without_spills(toolkit, architecture):
    def everything(x, n):
        curves = x.exp().log().atan().tanh().erf().sqrt().floor().ceil().round() ** x
        integers = (abs(-n) / n).fmod(n).maximum(n * n + 1)
        picked = x.isnan().select(np.inf, curves.fmod(x).minimum(x))
        return picked.astype("bfloat16").astype("float16") + integers.astype("float16")

    sources = []
    rt.set_source_hook(lambda name, language, source: sources.append(source))
    for dtype in ("float16", "float32", "float64"):
        x = rt.tensor(np.ones((4, 4, 8, 8), dtype), "cuda")
        rt.kernel(everything)(x, np.ones(8, np.int32))
        rt.ops.max(x, [0, 2])
        rt.ops.conv2d(x, x[:, :, :3, :3], padding="same")
    assert len(sources) >= 9
    for source in sources:
        assert " 0 bytes spill stores" in real_nvrtc_log(toolkit, source, architecture)


def real_nvrtc_log(toolkit, source, architecture):
    (library,) = environment(toolkit).glob("lib/*/site-packages/nvidia/*/lib/libnvrtc.so.1?")
    script = f"""
import ctypes, sys
nvrtc = ctypes.CDLL("{library}")
program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
nvrtc.nvrtcCreateProgram(ctypes.byref(program), sys.argv[1].encode(), b"kernel.cu", 0, None, None)
options = (ctypes.c_char_p * 3)(b"-arch=sm_{architecture}", b"--std=c++17", b"--ptxas-options=-v")
status = nvrtc.nvrtcCompileProgram(program, 3, options)
nvrtc.nvrtcGetProgramLog(program, log)
print(log.value.decode())
sys.exit(status)
"""
    return run(sys.executable, "-c", script, source, LD_LIBRARY_PATH=library.parent).stdout


def test_remainders_are_exact(device):
    random = np.random.default_rng(0)
    spread = random.standard_normal((2, 999)) * 10.0 ** random.integers(-9, 9, (2, 999))
    a, b = np.float32(np.hstack([spread, np.reshape(np.meshgrid(SPECIALS, SPECIALS), (2, -1))]))
    got = rt.kernel(lambda a, b: a.fmod(b))(rt.tensor(a, device), b)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(got.numpy(), np.fmod(a, b))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_powers_of_integers_are_exact_and_wrap(device, dtype):
    device = "cpu" if (device.kind, dtype) == ("webgpu", "int64") else device
    bases, exponents = np.arange(-9, 10, dtype=dtype)[:, None], np.arange(45, dtype=dtype)
    power = rt.kernel(lambda a, b: a**b)
    got = power(rt.tensor(bases, device), exponents).numpy()
    np.testing.assert_array_equal(got, bases**exponents, strict=True)
    got = power(rt.tensor(bases[7:12], device), -exponents[1:3]).numpy()
    assert got.tolist() == [[0, 0], [-1, 1], [0, 0], [1, 1], [0, 0]]


@pytest.mark.parametrize("number", [300, -1, 0.5])
def test_a_number_that_its_neighbour_cannot_hold_is_refused(number):
    with pytest.raises(Exception, match="uint8, which cannot hold it"):
        rt.kernel(lambda x: x < number)(np.uint8([255]))


@pytest.mark.parametrize("on", ["cpu", "cuda"])
@pytest.mark.parametrize("number", [2**60 + 1, 2**63 - 1, -(2**63) + 1])
def test_a_number_beside_an_int64_keeps_all_its_digits(on, number):
    stored = rt.Module({"less": rt.kernel(lambda x: x - number)}).to_bytes()
    less = rt.Module.from_bytes(stored).function("less", on)
    assert less(rt.tensor(np.int64([number]), on)).numpy().tolist() == [0]
    assert less(rt.tensor(np.float64([0]), on)).numpy().tolist() == [-float(number)]
    with pytest.raises(ValueError, match="int32"):
        less(np.int32([0]))
