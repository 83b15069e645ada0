"""Relative L2 error against SciPy in long double."""

import dftops
import numpy as np
import pytest
import scipy.fft

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="long double is no wider than double here"
)

LIMITS = {np.float32: 4e-7, np.float64: 1e-15}
LONG = [2187, 4096, 15625, 16384, 16807, 44100, 48000, 143**2, 3**11, 10**6, 1 << 19, 1 << 20]
LONG += [4099, 65537, 2 * 10007, 257**2, 17**4, 100_003, (1 << 20) - 3, (1 << 20) - 1]
LONG += np.random.default_rng(0).integers(1025, 1 << 17, 12).tolist()


def is_smooth(length):
    for prime in (2, 3, 5, 7, 11, 13):
        while length % prime == 0:
            length //= prime
    return length == 1


def worst_error(length, batch, dtype):
    parts = np.random.default_rng(length).standard_normal((2, batch, length)).astype(dtype)
    real, complex_ = parts[0], parts[0] + 1j * parts[1]
    errors = []
    for name, x in [("rfft", real), ("irfft", complex_), ("fft", complex_), ("ifft", complex_)]:
        expected = getattr(scipy.fft, name)(x * np.longdouble(1), length)
        difference = getattr(dftops.fft, name)(x, length) - expected
        errors.append(np.linalg.norm(difference) / np.linalg.norm(expected))
    return np.max(errors)


def assert_within_limit(length, batch, dtype):
    limit = LIMITS[dtype] * (1 if is_smooth(length) else 2)
    assert worst_error(length, batch, dtype) <= limit, length


# A lone signal is folded to fill the lanes, so it takes other plans than a batch.
@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize("dtype", LIMITS)
def test_every_length_to_1024(dtype, batch):
    for length in range(1, 1025):
        assert_within_limit(length, batch, dtype)


@pytest.mark.sweep
@pytest.mark.parametrize("length", LONG)
@pytest.mark.parametrize("dtype", LIMITS)
def test_long_lengths(dtype, length):
    for batch in (1, 8) if length < 20_000 else (1,):
        assert_within_limit(length, batch, dtype)


@pytest.mark.parametrize(
    "shape", [(9, 90, 180), (9, 61, 127), (2, 720, 1440), (1, 1021, 509), (2, 64, 65, 66)]
)
def test_planes_and_volumes(shape):
    x, axes = np.random.default_rng(0).standard_normal(shape, np.float32), range(1, len(shape))
    spectrum = scipy.fft.rfftn(x.astype(np.float64), axes=axes)
    pairs = [
        (dftops.fft.rfftn(x, axes=axes), spectrum),
        (dftops.fft.irfftn(spectrum.astype(np.complex64), shape[1:], axes), x),
    ]
    for got, expected in pairs:
        assert np.linalg.norm(got - expected) <= LIMITS[np.float32] * np.linalg.norm(expected)
