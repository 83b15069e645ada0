"""dftops.fft on CUDA tensors. They come from a small imitation of CuPy over the driver's API."""

import contextlib
import ctypes
import multiprocessing
import sys
import types

import dftops
import numpy as np
import pytest
import scipy.fft

CUDA = ctypes.CDLL("libcuda.so.1")
Pointer, Size = ctypes.c_void_p, ctypes.c_size_t
capsule_pointer = ctypes.PYFUNCTYPE(Pointer, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    assert getattr(CUDA, name)(*arguments) == 0, name


def made_by(name, *arguments):
    handle = Pointer()
    call(name, ctypes.byref(handle), *arguments)
    return handle


call("cuInit", 0)
call("cuCtxPushCurrent_v2", made_by("cuDevicePrimaryCtxRetain", 0))
STREAM = made_by("cuStreamCreate", 1)


class DeviceArray:
    """Device memory with the layout of a host array. It is never freed."""

    device = contextlib.nullcontext()

    def __init__(self, twin, address=None):
        self.twin, self.streams = twin, []
        self.address = address or made_by("cuMemAlloc_v2", Size(twin.nbytes))

    @classmethod
    def of(cls, values):
        array = cls(values.copy())
        array.copy("cuMemcpyHtoDAsync_v2", array.address, Pointer(array.twin.ctypes.data))
        return array

    def get(self):
        self.copy("cuMemcpyDtoHAsync_v2", Pointer(self.twin.ctypes.data), self.address)
        return self.twin

    def copy(self, name, to, from_):
        call(name, to, from_, Size(self.twin.nbytes), STREAM)
        call("cuStreamSynchronize", STREAM)

    def __setitem__(self, _everything, other):
        self.twin[...] = other.get() if isinstance(other, DeviceArray) else other
        self.copy("cuMemcpyHtoDAsync_v2", self.address, Pointer(self.twin.ctypes.data))

    def swapaxes(self, *axes):
        return type(self)(self.twin.swapaxes(*axes), self.address)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.twin.__dlpack__()
        data_and_device = (ctypes.c_uint64 * 2).from_address(capsule_pointer(capsule, b"dltensor"))
        data_and_device[:] = self.address.value, 2
        return capsule


@pytest.fixture
def as_cupy(monkeypatch):
    cupy = types.ModuleType("cupy")
    cupy.empty = lambda shape, dtype: DeviceArray(np.empty(shape, dtype))
    stream = types.SimpleNamespace(ptr=STREAM.value)
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda _gpu: stream)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(DeviceArray, "__module__", "cupy._core")


X = np.random.default_rng(0).standard_normal((3, 10, 12), np.float32)


def assert_close(got, expected):
    assert (got.twin.dtype, got.twin.shape) == (expected.dtype, expected.shape)
    assert np.linalg.norm(got.get() - expected) <= 1e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["rfft2", "irfft2", "fft", "ihfft"])
def test_transforms_give_device_arrays(as_cupy, name):
    x = DeviceArray.of(X)
    assert_close(
        getattr(dftops.fft, name)(x, norm="ortho"), getattr(scipy.fft, name)(X, norm="ortho")
    )
    assert set(x.streams) == {STREAM.value}


@pytest.mark.parametrize("name", ["dctn", "idctn"])
@pytest.mark.parametrize("values", [X, X.astype(np.float64), X + 1j * X[::-1]])
def test_cosine_transforms_agree_with_scipy(as_cupy, name, values):
    got = getattr(dftops.fft, name)(DeviceArray.of(values), s=(7, 16))
    assert_close(got, getattr(scipy.fft, name)(values, s=(7, 16)))


def test_a_real_spectrum_needs_no_cast():
    for values in [X, X.astype(np.float64)]:
        out = DeviceArray(np.empty((3, 10, 22), values.dtype))
        assert_close(dftops.fft.irfft(DeviceArray.of(values), out=out), scipy.fft.irfft(values))


@pytest.mark.parametrize(
    "out",
    [
        np.empty((3, 10, 8), np.complex64),
        np.empty((3, 10, 7), np.float32),
        np.empty((3, 10, 7), np.complex128),
        np.lib.stride_tricks.as_strided(np.empty(210, np.complex64), (3, 10, 7), (8, 8, 8)),
    ],
)
def test_an_unsuitable_output_gets_the_error_that_it_gets_on_the_cpu(out):
    refusals = set()
    for x, target in [(X, out), (DeviceArray.of(X), DeviceArray(out))]:
        with pytest.raises((TypeError, ValueError)) as refusal:
            dftops.fft.rfft(x, out=target)
        refusals.add((refusal.type, str(refusal.value)))
    assert len(refusals) == 1


def test_the_filter_and_the_stft_agree_with_the_cpu(as_cupy):
    x, weights, window = DeviceArray.of(X), scipy.fft.rfft(X[0]), np.hanning(8)
    filtered = dftops.fft.spectral_filter(x, DeviceArray.of(weights), axes=(1, 2))
    assert_close(filtered, dftops.fft.spectral_filter(X, weights, axes=(1, 2)))
    assert_close(dftops.fft.stft(x, 8, 2, DeviceArray.of(window)), dftops.fft.stft(X, 8, 2, window))
    spectra = np.ascontiguousarray(dftops.fft.stft(X, 8, 2, window))
    assert_close(dftops.fft.istft(DeviceArray.of(spectra), 8, 2, DeviceArray.of(window)), X)


def test_no_window_is_one_of_ones(as_cupy):
    assert_close(dftops.fft.stft(DeviceArray.of(X), 8, 2), dftops.fft.stft(X, 8, 2, np.ones(8)))


class LazilyNegated(DeviceArray):
    """As PyTorch's tensors with a pending negation, of which DLPack lends the bare memory."""

    requires_grad = is_cpu = False

    def resolve_neg(self):
        return DeviceArray.of(-self.get())

    def copy_(self, other):
        self[...] = -other.get()

    is_neg = detach = resolve_conj = lambda self: self


def test_a_pending_negation_counts_in_each_argument(as_cupy, monkeypatch):
    forward_ad = types.SimpleNamespace(unpack_dual=lambda _: types.SimpleNamespace(tangent=None))
    autograd = types.SimpleNamespace(forward_ad=forward_ad)
    monkeypatch.setitem(
        sys.modules, "torch", types.SimpleNamespace(Tensor=LazilyNegated, autograd=autograd)
    )
    for negated in range(3):
        values = enumerate([X, np.ones(7), np.zeros_like(X)])
        x, weights, out = (
            (LazilyNegated if at == negated else DeviceArray).of(it) for at, it in values
        )
        assert_close(dftops.fft.spectral_filter(x, weights, axes=-1, out=out), -X)


def test_a_forked_child_is_refused(as_cupy):
    x, out = DeviceArray.of(X), DeviceArray(np.empty((3, 10, 7), np.complex64))
    dftops.fft.rfft(x, out=out)

    def try_it():
        with pytest.raises(RuntimeError, match="forked"):
            dftops.fft.rfft(x, out=out)

    child = multiprocessing.get_context("fork").Process(target=try_it, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def captured(work):
    call("cuStreamBeginCapture_v2", STREAM, 2)  # Relaxed, as the imitation has no memory pool.
    work()
    graph = Pointer()
    call("cuStreamEndCapture", STREAM, ctypes.byref(graph))
    return made_by("cuGraphInstantiateWithFlags", graph, Size(0))


def test_the_work_is_on_the_current_stream_and_can_be_captured(as_cupy):
    x, out = DeviceArray.of(X), DeviceArray(np.empty((3, 10, 7), np.complex64))
    dftops.fft.rfft2(x, out=DeviceArray(out.twin))
    graph = captured(lambda: dftops.fft.rfft2(x, out=out))
    x[...] = DeviceArray.of(2 * X)
    call("cuGraphLaunch", graph, STREAM)
    assert_close(out, scipy.fft.rfft2(2 * X))


def test_ever_new_streams_leave_memory_flat_and_a_captured_graph_whole(as_cupy):
    cupy, pool = sys.modules["cupy"], DeviceArray(np.empty(1 << 20, np.float32))
    cupy.empty = lambda _shape, _dtype: pool
    # Each stream gets a cuFFT plan of its own for float64.
    x, out = DeviceArray.of(X.astype(np.float64)), DeviceArray(np.empty((3, 10, 7), np.complex128))

    def live_objects_after_running_on(streams):
        for stream in streams:
            cupy.cuda.get_current_stream(0).ptr = stream.value
            dftops.fft.rfft(x, out=out)
            call("cuStreamSynchronize", stream)
        return CUDA.stand_in_count(b"live objects")

    dftops.fft.rfft(x, out=out)
    graph = captured(lambda: dftops.fft.rfft(x, out=out))
    streams = [made_by("cuStreamCreate", 1) for _ in range(200)]
    warm = live_objects_after_running_on(streams[:100])
    assert live_objects_after_running_on(streams[100:]) == warm
    x[...] = DeviceArray.of(2 * x.twin)
    call("cuGraphLaunch", graph, STREAM)
    assert_close(out, scipy.fft.rfft(2 * X.astype(np.float64)))


def test_an_unknown_library_needs_out():
    x, out = DeviceArray.of(X), DeviceArray(np.empty((3, 10, 7), np.complex64))
    with pytest.raises(TypeError, match="pass out="):
        dftops.fft.rfft(x)
    assert_close(dftops.fft.rfft(x, out=out), scipy.fft.rfft(X))
    assert set(x.streams) == {1}


def test_mixed_devices_and_overlap_are_refused(as_cupy):
    z = DeviceArray.of(X + 1j)
    for x, out in [(z, X + 1j), (X, z)]:
        with pytest.raises(ValueError, match="one device"):
            dftops.fft.fft(x, out=out)
    with pytest.raises(ValueError, match="shares memory"):
        dftops.fft.fft(z, out=z)
