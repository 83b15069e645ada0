"""What makes one changed import enough: `dim=`, and the helpers of SciPy and of PyTorch."""

import numpy as np
import pytest
import scipy.fft
import torch
from dftops import fft
from support import noise

X = noise(4, 5, 6)


@pytest.mark.parametrize(
    ("name", "dim"),
    [("fft", 0), ("irfft", -2), ("rfft2", (0, 2)), ("ifftn", 1), ("hfftn", (1, 0))],
)
def test_dim_is_pytorchs(name, dim):
    x = torch.from_numpy(X)
    got, expected = (getattr(library, name)(x, dim=dim) for library in (fft, torch.fft))
    torch.testing.assert_close(got, expected)


def test_the_cosine_transforms_and_the_filter_take_dim_too():
    np.testing.assert_allclose(fft.dct(X, dim=0), scipy.fft.dct(X, axis=0), atol=1e-5)
    np.testing.assert_allclose(fft.idctn(X, dim=(1,)), scipy.fft.idctn(X, axes=(1,)), atol=1e-5)
    np.testing.assert_allclose(fft.spectral_filter(X, np.full((3, 1), 2), dim=1), 2 * X, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "other"), [("fft", "axis"), ("fftn", "axes"), ("fftshift", "axes")]
)
def test_dim_and_its_other_name_together_are_refused(name, other):
    with pytest.raises(TypeError, match="only one"):
        getattr(fft, name)(X, dim=1, **{other: 0})


@pytest.mark.parametrize("axes", [None, 1, (-1, 1)], ids=str)
@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_a_shift_keeps_the_library_and_the_type(name, axes):
    whole, expected = np.arange(120).reshape(X.shape), getattr(scipy.fft, name)
    for x in (X, whole, whole.tolist()):
        np.testing.assert_array_equal(getattr(fft, name)(x, axes), expected(x, axes), strict=True)
    z = torch.from_numpy(X * 1j).conj()
    assert torch.equal(getattr(fft, name)(z, dim=axes), getattr(torch.fft, name)(z, dim=axes))


@pytest.mark.parametrize("n", [1, 6, 7])
@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name, n):
    ours = getattr(fft, name)
    np.testing.assert_array_equal(ours(n, 0.1), getattr(scipy.fft, name)(n, 0.1), strict=True)
    for options in ({"device": torch.device("cpu")}, {"dtype": torch.float64}):
        torch.testing.assert_close(
            ours(n, d=2, **options), getattr(torch.fft, name)(n, d=2, **options)
        )


@pytest.mark.parametrize("real", [False, True])
def test_fast_lengths_are_scipys(real):
    targets = [*range(700), 93059, 2**31 + 1, 10**12 + 1]
    got, expected = ([each.next_fast_len(n, real) for n in targets] for each in (fft, scipy.fft))
    assert got == expected
    with pytest.raises(ValueError, match="must not be negative"):
        fft.next_fast_len(-1)
