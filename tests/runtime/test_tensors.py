"""Tensors, their views and copies, DLPack, and the generator."""

import ctypes
import weakref

import numpy as np
import pytest
import scipy.stats
import torch
from dftops import runtime as rt
from numpy.testing import assert_array_equal

X = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)])
def test_every_dtype_goes_to_a_device_and_back(device, dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    for made in (
        rt.tensor(array, device),
        rt.Tensor.from_bytes(array.tobytes(), shape, dtype, device),
    ):
        assert (made.shape, made.dtype, made.device) == (shape, dtype, device)
        assert made.to_bytes() == array.tobytes()
        assert_array_equal(made.numpy(), array, strict=True)


def test_views_are_numpys(device):
    x = rt.tensor(X, device)
    for key in [1, (-1, slice(None, None, -2)), (slice(1, 9), 2, slice(4, 0, -3)), slice(5, 9)]:
        assert_array_equal(x[key], X[key], strict=True)
    assert_array_equal(x.transpose([2, 0, 1]).reshape([5, 12]), X.transpose(2, 0, 1).reshape(5, 12))
    assert_array_equal(x[0, 0].broadcast_to([2, 5]).copy(), [X[0, 0]] * 2)
    assert_array_equal(x.view([3], np.int16, offset_bytes=10), X.ravel().view(np.int16)[5:8])
    assert_array_equal(x.astype("int32").to("cpu"), X.astype(np.int32), strict=True)
    assert_array_equal(rt.Tensor.zeros([2, 3], device=device), np.zeros((2, 3), "f"), strict=True)


def test_arrays_of_any_order_and_alignment_are_copied():
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for array in X.astype(">f4"), np.asfortranarray(X), unaligned, X.tolist():
        assert_array_equal(rt.tensor(array), X)
    assert not np.shares_memory(np.from_dlpack(rt.tensor(X)), X)


def test_dlpack_shares_memory_both_ways():
    for view in X, X.T, X[::-1, 1:, ::2]:
        back = np.from_dlpack(rt.from_dlpack(view))
        assert (back.ctypes.data, back.strides) == (view.ctypes.data, view.strides)
    theirs = torch.arange(6, dtype=torch.bfloat16)
    assert torch.from_dlpack(rt.from_dlpack(theirs)).data_ptr() == theirs.data_ptr()
    assert_array_equal(rt.from_dlpack(theirs).numpy(), np.arange(6, dtype="f"), strict=True)
    assert torch.from_dlpack(rt.from_dlpack(theirs).__dlpack__()).equal(theirs)


def test_a_complex_array_gains_an_axis():
    z = (X + 2j)[:, ::2]
    pairs = np.from_dlpack(rt.from_dlpack(z))
    assert np.shares_memory(pairs, z)
    assert_array_equal(pairs, np.stack([z.real, z.imag], -1), strict=True)
    assert_array_equal(rt.tensor(torch.tensor([1 + 2j]).conj()), [[1, -2]])
    assert_array_equal(rt.tensor(torch.tensor([1 + 2j]).conj().imag), [-2])


def through_a_callback(x):
    return rt.Function(lambda: x)()


def through_a_cache(x):
    cache = rt.TensorCache()
    cache["x"] = x
    return cache["x"]


@pytest.mark.parametrize(
    "take",
    [
        rt.tensor,
        rt.kernel(lambda x: x),
        lambda x: rt.ops.concat([x]),
        through_a_callback,
        through_a_cache,
    ],
)
def test_a_torch_tensor_counts_by_its_values(take):
    assert_array_equal(take(torch.tensor([1 + 2j]).conj()), [[1, -2]])
    assert_array_equal(take(torch.tensor([1 + 2j]).conj().imag), [-2])
    weights = torch.nn.Parameter(torch.tensor([1.5], dtype=torch.bfloat16))
    for each in take, rt.from_dlpack:
        with pytest.raises(RuntimeError, match=r"dftops\.torch"):
            each(weights)
        with torch.no_grad():
            assert_array_equal(each(weights), [1.5])


def test_a_copy_that_stands_for_an_argument_cannot_be_written():
    for x in torch.tensor([2j]).conj().imag, np.array([-2], ">f4"):
        assert not np.from_dlpack(through_a_cache(x)).flags.writeable
        assert np.from_dlpack(rt.tensor(x)).flags.writeable


def test_a_lender_lives_just_as_long_as_it_is_needed():
    array = X.copy()
    alive, capsule = weakref.ref(array), rt.from_dlpack(array)[1].__dlpack__(max_version=(1, 0))
    del array
    assert alive() is not None
    del capsule
    assert alive() is None


def test_what_was_lent_read_only_stays_so():
    borrowed = rt.from_dlpack(np.frombuffer(bytes(8), np.float32))
    assert not np.from_dlpack(borrowed).flags.writeable
    assert np.from_dlpack(borrowed.copy()).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        borrowed.__dlpack__()


def test_cuda_memory_is_lent_and_webgpus_is_copied():
    class Lender:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    on_cuda = rt.tensor(X, "cuda")
    live_bytes = on_cuda.device.memory()["live_bytes"]
    borrowed = rt.from_dlpack(Lender(on_cuda[1:]))
    assert (borrowed.device, borrowed.device.memory()["live_bytes"]) == (on_cuda.device, live_bytes)
    assert_array_equal(borrowed, X[1:])
    with pytest.raises(BufferError, match="copy it to the CPU"):
        rt.tensor(X, "webgpu").__dlpack__()
    assert_array_equal(np.from_dlpack(rt.tensor(X, "webgpu"), device="cpu"), X)


def test_cuda_memory_is_freed_only_when_its_kernels_are_done():
    def count(what):
        return ctypes.CDLL("libcuda.so.1").stand_in_count(what.encode())

    cuda = rt.Device("cuda")
    if not hasattr(ctypes.CDLL("libcuda.so.1"), "stand_in_count"):
        pytest.skip("only the stand-in tells")
    negated = rt.get_function("onnx.Neg")(rt.tensor(X, cuda))
    live, early = count("live objects"), count("frees before a wait")
    cuda.release_pooled()
    assert count("live objects") < live and count("frees before a wait") == early
    assert_array_equal(negated.numpy(), -X)


def test_buffers_are_used_again(device):
    device.release_pooled()
    for _ in range(20):
        rt.tensor(np.ones(1 << 18, np.float32), device)
    assert 1 << 20 <= device.memory()["pooled_bytes"] <= 2 << 20


def test_a_saved_state_repeats_the_numbers(device):
    generator = rt.Generator(7)
    generator.draw()
    state, first = generator.state, generator.uniform([100, 100], -2, 3, device)
    assert first.device == device
    assert scipy.stats.kstest(first.numpy().ravel(), "uniform", (-2, 5)).pvalue > 0.01
    assert not np.array_equal(generator.uniform([100, 100], -2, 3), first)
    generator.state = state
    assert_array_equal(generator.uniform([100, 100], -2, 3), first)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: rt.Device("tpu"), ValueError, "cpu, cuda"),
        (lambda: rt.Device("cuda:9"), RuntimeError, "."),
        (lambda: rt.Tensor.zeros([1], "float8"), ValueError, "float16"),
        (lambda: rt.Tensor.zeros([1 << 40, 1 << 40]), ValueError, "too large"),
        (lambda: rt.Tensor.from_bytes(b"abc", [1], "float32"), ValueError, "4 bytes"),
        (lambda: rt.tensor(X).view([61]), ValueError, "no aligned part"),
        (lambda: rt.tensor(X)[3], IndexError, "axis of 3"),
        (lambda: rt.tensor(X)[0, 0, 0, 0], IndexError, "too many"),
        (lambda: rt.tensor(["text"]), BufferError, "DLPack"),
        (lambda: rt.from_dlpack(torch.tensor([1j]).conj().imag), BufferError, "resolve_neg"),
        (lambda: rt.from_dlpack(torch.zeros(1, dtype=torch.float8_e5m2)), TypeError, "no dtype"),
        (lambda: rt.Generator(0).uniform([1], 1, 1), ValueError, "not empty"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
