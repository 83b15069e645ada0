"""dftops.fft against scipy.fft: arguments, results, errors, and the ways into the engine."""

import multiprocessing
import os
import pickle
import runpy
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import dftops
import numpy as np
import pytest
import scipy.fft
import torch

FAMILIES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
NAMES = [family + suffix for family in FAMILIES for suffix in ("", "2", "n")]


def signal(name, shape, dtype=np.float32):
    parts = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    return parts[0] if name.startswith(("rfft", "ihfft")) else parts[0] + 1j * parts[1]


def assert_same(got, expected):
    assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape)
    limit = 8 * np.finfo(got.dtype).eps
    assert np.linalg.norm(got - expected) <= limit * np.linalg.norm(expected)


def outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return type(error)


def assert_as_scipy(name, *args, **kwargs):
    got, expected = (outcome(getattr(m, name), *args, **kwargs) for m in (dftops.fft, scipy.fft))
    if isinstance(expected, type) or isinstance(got, type):
        assert got is expected, (name, args, kwargs)
    else:
        assert_same(got, expected)


ONE_AXIS = [{"n": n} for n in (1, 5, 16, np.int64(7), 0, -1, 2.5)]
ONE_AXIS += [{"axis": axis} for axis in (0, -2, 3, -4)] + [{"axis": 3, "n": 4}]
MANY_AXES = [{"axes": a} for a in (1, (0,), (2, 0), [0, 1, 2], (), (1, 1), (0, 3), (-4,), (0.5,))]
MANY_AXES += [{"s": s} for s in (4, (3, 12), (-1, 7), (2, 2, 2), (2, 2, 2, 2), (0, 4), (2.0, 2))]
MANY_AXES += [{"s": (8, 3), "axes": (2, 0)}, {"s": (8, 3), "axes": (1,)}, {"axes": None}]
COMMON = [{}, {"overwrite_x": True}, {"plan": 1}]
COMMON += [{"norm": norm} for norm in ("backward", "ortho", "forward", "none", 1)]
COMMON += [{"workers": workers} for workers in (1, 2, -1, 0, -(10**6))]


@pytest.mark.parametrize("name", NAMES)
def test_arguments_give_scipys_results_and_errors(name):
    for arguments in COMMON + (ONE_AXIS if name in FAMILIES else MANY_AXES):
        x = signal(name, (4, 6, 9))
        if arguments.get("overwrite_x"):
            assert_same(getattr(dftops.fft, name)(x, **arguments), getattr(scipy.fft, name)(x))
        elif arguments == {"n": 0}:  # SciPy's irfft and hfft take this for no length at all.
            assert outcome(getattr(dftops.fft, name), x, **arguments) is ValueError
        else:
            assert_as_scipy(name, x, **arguments)


@pytest.mark.parametrize("name", NAMES)
def test_any_input_gives_scipys_result_type(name):
    grid = np.arange(24).reshape(4, 6) % 5
    inputs = [
        grid.astype(dtype) for dtype in ("?", "i1", "u8", "e", "f", "d", "F", "D", ">f4", ">c16")
    ]
    unaligned = np.frombuffer(b"\0" + grid.astype("f").tobytes(), "f", offset=1).reshape(4, 6)
    field = np.ones((4, 6), [("z", "F"), ("gap", "f")])["z"]
    views = [unaligned, field, np.broadcast_to(np.arange(6.0), (4, 6)), inputs[5][::-1, ::2].T]
    for x in [*inputs, *views, grid.tolist(), np.ones((0, 4, 6)), np.ones((4, 0)), np.ones((3, 1))]:
        assert_as_scipy(name, x)


def test_long_double_is_refused_and_left_to_scipy():
    x = np.ones(4, np.longdouble)
    with pytest.raises(TypeError, match="long double"):
        dftops.fft.fft(x)
    with scipy.fft.set_backend(dftops.fft):
        assert scipy.fft.fft(x).dtype == np.clongdouble
        assert scipy.fft.dct(x).dtype == np.longdouble


def test_the_backend_takes_arguments_in_any_form():
    x = signal("fft", (5, 6))
    expected = scipy.fft.fft(x, 8, 0, "ortho")
    with scipy.fft.set_backend(dftops.fft, only=True):
        assert_same(scipy.fft.fft(x, 8, 0, "ortho", False, 2), expected)
        assert_same(scipy.fft.fft(x=x, n=8, axis=0, norm="ortho"), expected)
        assert_same(scipy.fft.fft(torch.from_numpy(x), 8, 0, "ortho"), expected)


def test_scipys_own_tests_pass_with_our_backend_alone(tmp_path):
    (tmp_path / "ours_only.py").write_text(OURS_ONLY)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "ours_only", "-p", "no:cacheprovider"]
    command += ["--pyargs", "scipy.fft.tests.test_basic", "-k", "not longdouble"]
    path = os.pathsep.join([str(tmp_path), *sys.path])
    run = subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-4000:]
    assert sorted((tmp_path / "called").read_text().split()) == sorted(NAMES)


# A global backend, so that threads and forked children have it too. It notes what was called.
OURS_ONLY = """
import multiprocessing, pathlib, numpy, scipy.fft, dftops
called, forward = set(), dftops.fft.__ua_function__
def noting(method, args, kwargs):
    called.add(method.__name__)
    return forward(method, args, kwargs)
dftops.fft.__ua_function__ = noting
scipy.fft.set_global_backend(dftops.fft, only=True)
def pytest_runtest_setup():
    multiprocessing.set_start_method("fork", force=True)
    numpy.random.seed(0)  # Their tolerances are relative, so a draw near zero fails any FFT.
def pytest_sessionfinish():
    pathlib.Path("called").write_text(" ".join(called))
"""


def test_out_takes_any_strides_and_nothing_is_copied():
    x = signal("rfft", (64, 64, 64))[:, ::-1].transpose(2, 0, 1)
    out = np.empty((33, 128, 64), np.complex64).T[:, ::2]
    tracemalloc.start()
    result = dftops.fft.rfft2(x, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is out
    assert peak < x.nbytes / 10
    assert_same(out, scipy.fft.rfft2(x))


def test_out_may_be_the_input_or_of_half_precision():
    x = signal("fft", (9, 30))
    expected = scipy.fft.fft2(x)
    assert_same(dftops.fft.fft2(x, out=x), expected)
    half = dftops.fft.irfft(x, out=np.empty((9, 58), np.float16))
    np.testing.assert_array_equal(half, dftops.fft.irfft(x).astype(np.float16))


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros(4, np.complex64), ValueError, r"must have \[5\]"),
        (np.zeros(5, np.float32), TypeError, "must be complex"),
        (np.zeros(5, np.complex128), TypeError, "float64"),
        (np.zeros(5, np.int64), TypeError, "dtype"),
        (np.frombuffer(bytes(40), np.complex64), ValueError, "read-only"),
        (torch.zeros(1, dtype=torch.complex64).expand(5), ValueError, "one place"),
        ([0] * 5, TypeError, "out must be"),
    ],
)
def test_an_unsuitable_out_is_refused_and_left_alone(out, error, message):
    with pytest.raises(error, match=message):
        dftops.fft.rfft(np.ones(8, np.float32), out=out)
    assert not np.any(np.asarray(out))


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32]
)
def test_a_torch_tensor_gives_a_torch_tensor(dtype):
    x = (10 * torch.from_numpy(signal("rfft", (20, 5, 18)))).to(dtype).permute(1, 0, 2)[:, 1:]
    wide = x.double() if dtype in (torch.float64, torch.int32) else x.float()
    assert_same(dftops.fft.rfft2(x).numpy(), torch.fft.rfft2(wide).contiguous().numpy())


def test_a_torch_out_is_rounded_to_its_dtype_and_lazy_conjugates_count():
    x = torch.from_numpy(signal("irfft", (19, 33))).conj()
    expected = dftops.fft.irfft(x)
    assert_same(expected.numpy(), torch.fft.irfft(x).numpy())
    out = torch.empty(19, 64, dtype=torch.bfloat16)
    assert dftops.fft.irfft(x, out=out) is out
    assert torch.equal(out, expected.bfloat16())


def test_a_producer_from_before_dlpack_1_gives_a_numpy_array():
    x = signal("rfft", (12,))

    class Old:
        def __dlpack__(self, stream=None):
            return x.__dlpack__()

    assert_same(dftops.fft.rfft(Old()), scipy.fft.rfft(x))


def test_other_threads_run_during_a_transform():
    x, ticks = np.ones((256, 1 << 15)), []
    worker = threading.Thread(target=dftops.fft.fft, args=(x,), kwargs={"workers": 1})
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # This thread then runs only where the worker lets go of the lock.
    try:
        worker.start()
        while worker.is_alive():
            ticks.append(time.sleep(1e-4))
    finally:
        sys.setswitchinterval(interval)
    assert len(ticks) > 10


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_in_a_forked_child_and_change_no_bit():
    x = signal("rfft", (64, 128, 128))
    expected = dftops.fft.rfft2(x, workers=1)
    np.testing.assert_array_equal(dftops.fft.rfft2(x), expected)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for result in pool.map_async(dftops.fft.rfft2, [x, x]).get(timeout=60):
            np.testing.assert_array_equal(result, expected)
    assert pickle.loads(pickle.dumps(dftops.fft.rfft2)) is dftops.fft.rfft2


def test_dftops_simd_forces_a_level_or_says_which_there_are():
    def run(level):
        code = "import dftops; dftops.fft.fft([1]); print(dftops.fft.simd())"
        env = {**os.environ, "DFTOPS_SIMD": level}
        return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)

    assert run("portable").stdout == "portable\n"
    assert 'RuntimeError: DFTOPS_SIMD is "mmx"' in run("mmx").stderr


def test_the_example_runs():
    runpy.run_path(str(Path(__file__).parents[2] / "examples/transforms.py"))


@pytest.mark.parametrize("name", ["fftn", "rfftn", "irfftn"])
@pytest.mark.parametrize("shape", [(3,) * 7, (2,) * 20, (1,) * 60 + (3, 4)], ids=len)
def test_any_number_of_axes(name, shape):
    x = signal(name, shape)
    assert_same(getattr(dftops.fft, name)(x), getattr(scipy.fft, name)(x))


@pytest.mark.parametrize("lengths", [None, (300, 256)])
def test_a_large_result_starts_on_a_cache_line(lengths):
    signal = np.random.default_rng(0).standard_normal((3, 256, 256), np.float32)
    result = dftops.fft.rfft2(signal, lengths)
    assert result.ctypes.data % 64 == 0
    assert result.flags.c_contiguous and result.flags.writeable
    np.testing.assert_allclose(result, np.fft.rfft2(signal, lengths, (1, 2)), atol=1e-3)
