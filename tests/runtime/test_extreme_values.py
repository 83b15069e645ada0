"""Transforms on each back end: at the ends of the range of numbers, and at exact zeros."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from numpy.testing import assert_array_equal


@dataclass
class BackEnd:
    device: str
    # Each strategy has its own, so that none gets a plan that was made for another.
    batch: int

    def noise(self, *shape, dtype=np.float32):
        return np.random.default_rng(0).uniform(-1, 1, (self.batch, *shape)).astype(dtype)

    def call(self, operator, *arrays, **attributes):
        tensors = (rt.tensor(array, self.device) for array in arrays)
        return rt.get_function(f"dftops.{operator}")(*tensors, **attributes).numpy()


@pytest.fixture(params=["cpu", "webgpu", "one-pass", "multi-pass", "cufft"])
def on(request, monkeypatch):
    if request.param in ("cpu", "webgpu"):
        return BackEnd(request.param, 2)
    monkeypatch.setenv("DFTOPS_STRATEGY", request.param)
    return BackEnd("cuda", request.param_index)


def as_complex(pairs):
    return pairs.astype(np.float64).view(np.complex128)[..., 0]


def as_pairs(values, dtype=np.float32):
    return np.stack([values.real, values.imag], -1).astype(dtype)


def assert_close(got, expected, limit=2e-6):
    assert np.abs(got - expected).max() <= limit * np.abs(expected).max()


@pytest.mark.parametrize(("size", "scale"), [(1e38, 1.0), (1e38, -1e-37), (1e-36, 1e30)])
def test_a_fused_factor_overflows_nothing_and_loses_nothing(on, size, scale):
    x = size * (0.75 + on.noise(6, 34) / 4)
    exact, plane = x.astype(np.float64) * scale, {"axes": [1, 2], "scale": scale}
    got = on.call("Fft", x, real_input=1, onesided=1, norm="forward", **plane)
    assert_close(as_complex(got), np.fft.rfft2(exact, norm="forward"))
    assert_close(on.call("Fft", as_pairs(x), onesided=1, inverse=1, **plane), np.fft.irfft2(exact))
    assert_close(on.call("SpectralFilter", x, np.float32([0.5, 0]), **plane), exact / 2)


def test_frames_are_scaled_before_they_are_windowed_and_summed(on):
    x, framing = 1e38 * (0.75 + on.noise(64) / 4), {"frame_length": 16, "hop_length": 16}
    frames = x.astype(np.float64).reshape(on.batch, 4, 16)
    got = on.call("Stft", x, np.full(16, 8, np.float32), scale=1 / 256, **framing)
    assert_close(as_complex(got), np.fft.rfft(frames) / 32)
    got = on.call("Istft", as_pairs(frames[..., :9]), np.ones(16, np.float32), **framing)
    assert_close(got, np.fft.irfft(frames[..., :9]).reshape(x.shape))


def test_no_scaled_sample_is_rounded_to_16_bits(on):
    x = (1e-3 * (1.5 + on.noise(6, 200))).astype(np.float16)
    got = on.call("Fft", x, axes=[1, 2], real_input=1, onesided=1, norm="forward")
    assert_close(as_complex(got), np.fft.rfft2(x.astype(np.float64), norm="forward"), 5e-4)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("rfft2", (90, 34)), ("ifft2", (6, 22)), ("ihfft", (74,)), ("fft", (2 * 3**9,))],
)
def test_real_bins_have_pytorchs_zeros_and_silence_has_no_phase(on, name, shape):
    x = on.noise(*shape)
    x[-1] = 0
    axes = list(range(1, x.ndim))
    flags = {"inverse": int(name[0] == "i"), "onesided": int("r" in name or "h" in name)}
    got = on.call("Fft", x, axes=axes, real_input=1, **flags)
    expected = getattr(torch.fft, name)(torch.tensor(x).double()).resolve_conj().numpy()
    assert_close(as_complex(got), expected)
    # Over several axes PyTorch's own zeros may be noise, but that of its first bin is exact.
    zero = expected[(0,) * x.ndim].imag
    for real_bin in itertools.product(*([0, n // 2] for n in shape)):
        imaginary = got[(..., *real_bin, 1)]
        assert not imaginary.any() and (np.signbit(imaginary) == np.signbit(zero)).all()
    assert not np.angle(as_complex(got[-1])).any()


def test_real_bins_are_found_among_kept_modes(on):
    x, kept = on.noise(18, 22), {"modes": [0, 12], "negative_modes": [10, 0]}
    got = on.call("Fft", x, axes=[1, 2], real_input=1, onesided=1, **kept)
    assert_close(as_complex(got), np.fft.rfft2(x.astype(np.float64))[:, 8:])
    assert not got[:, 1, [0, 11], 1].view(np.uint32).any()


def round_trip(on, x, window, hop_length):
    """Our inverse of NumPy's STFT."""
    frames = np.lib.stride_tricks.sliding_window_view(x, len(window), -1)[:, ::hop_length]
    spectrum = as_pairs(np.fft.rfft(frames * np.nan_to_num(window.astype(np.float64))), x.dtype)
    return on.call("Istft", spectrum, window, frame_length=len(window), hop_length=hop_length)


@pytest.mark.parametrize("size", [1e-25, -1e-6, 1e25])
def test_istft_takes_a_window_of_any_size(on, size):
    x, window = on.noise(64), (size * np.hamming(16)).astype(np.float32)
    assert_close(round_trip(on, x, window, 4), x, 2e-5)


def test_istft_finds_the_peak_of_a_long_window(on):
    x, window = on.noise(6000), np.full(3000, 1e20, np.float32)
    window[2900] = 1e30
    expected = np.zeros_like(x)
    expected[:, 2900::3000] = x[:, 2900::3000]
    assert_close(round_trip(on, x, window, 3000), expected, 2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_istft_writes_zero_only_where_the_window_is_lost_in_rounding(on, dtype):
    if on.device == "webgpu" and dtype == np.float64:
        pytest.skip("WebGPU has no float64")
    eps = np.finfo(dtype).eps
    # Every sample of each frame is 1.
    spectrum = as_pairs(np.tile([4.0, 0, 0], (on.batch, 1, 1)), dtype)
    for window, expected in [
        ([4, 8 * eps, 4 * eps, 0], [1 / 4, 1 / (8 * eps), 0, 0]),
        ([0, 0, 0, 0], [0, 0, 0, 0]),
        ([2, np.nan, np.inf, 1], [1 / 2, np.nan, np.nan, 1]),
    ]:
        got = on.call("Istft", spectrum, dtype(window), frame_length=4, hop_length=4)
        assert_array_equal(got, np.broadcast_to(expected, got.shape))
