"""The cosine transforms of dftops.fft, against SciPy's in float64."""

import itertools

import dftops
import numpy as np
import pytest
import scipy.fft

NORMS = [None, "ortho", "forward"]


def noise(shape, dtype=np.float64):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_as_scipy(name, x, *args, **kwargs):
    got, theirs = getattr(dftops.fft, name)(x, *args, **kwargs), getattr(scipy.fft, name)
    expected = theirs(x.astype(np.result_type(x, np.float64)), *args, **kwargs)
    assert (got.dtype, got.shape) == (theirs(x, *args, **kwargs).dtype, expected.shape)
    assert np.linalg.norm(got - expected) <= 8 * np.finfo(got.dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["dct", "idct"])
@pytest.mark.parametrize("kind", [2, 3])
def test_every_length_norm_and_weighting(name, kind):
    for length in [*range(1, 34), 127, 1000, 4099, 40_000]:
        assert_as_scipy(name, noise((3, length), np.float32), kind)
    for norm, orthogonalize, n in itertools.product(NORMS, [None, False, True], [1, 4, 7, 8, 20]):
        assert_as_scipy(name, noise((7, 3)), kind, n, 0, norm, orthogonalize=orthogonalize)


@pytest.mark.parametrize("name", ["dctn", "idctn"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, np.int32])
def test_several_axes_in_every_dtype(name, dtype):
    x = noise((5, 70, 90), dtype)
    for kwargs in [{}, {"s": (75, 31)}, {"axes": (2, 0), "s": (-1, 9), "norm": "ortho"}]:
        assert_as_scipy(name, x, **kwargs)
        assert_as_scipy(name, x[::-1, ::2].T, 3, **kwargs)
    assert_as_scipy(name, x[:0], axes=(1, 2))


def test_out_may_be_strided_or_the_input():
    x = noise((6, 10))
    expected, out = scipy.fft.dctn(x), np.full((10, 12), np.nan)[:, ::2].T
    for target in [out, x]:
        assert dftops.fft.dctn(x, out=target) is target
        np.testing.assert_allclose(target, expected, atol=1e-12)


def test_a_small_factor_keeps_large_numbers_in_range():
    x = np.full(64, 1e38, np.float32)
    np.testing.assert_allclose(dftops.fft.dct(x, norm="forward")[0], 1e38, rtol=1e-6)


@pytest.mark.parametrize(
    ("kwargs", "error", "words"),
    [
        ({"type": 4}, ValueError, "must be 2 or 3"),
        ({"n": 0}, ValueError, "1 or more"),
        ({"norm": "both"}, ValueError, "Invalid norm"),
        ({"out": np.zeros(5)}, ValueError, "has shape"),
        ({"out": np.zeros(4, complex)}, TypeError, "must be real"),
    ],
)
def test_bad_arguments_are_refused(kwargs, error, words):
    with pytest.raises(error, match=words):
        dftops.fft.dct(np.ones(4), **kwargs)


def test_the_backend_takes_types_2_and_3_and_leaves_the_others():
    x = noise((4, 6))
    arguments = (3, 5, 0, "ortho", False, 1, False)
    expected, fourth = scipy.fft.dct(x, *arguments), scipy.fft.dct(x, 4)
    with scipy.fft.set_backend(dftops.fft, only=True):
        np.testing.assert_allclose(scipy.fft.dct(x, *arguments), expected, atol=1e-14)
        np.testing.assert_allclose(scipy.fft.idctn(x=scipy.fft.dctn(x)), x, atol=1e-14)
        with pytest.raises(NotImplementedError):
            scipy.fft.dct(x, type=1)
    with scipy.fft.set_backend(dftops.fft):
        np.testing.assert_array_equal(scipy.fft.dct(x, 4), fourth)
