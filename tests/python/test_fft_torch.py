"""PyTorch's tensors as each argument of dftops.fft, in each state that they can be in."""

import dftops
import numpy as np
import pytest
import scipy.fft
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

RANDOM = torch.Generator().manual_seed(0)
X, WINDOW = torch.randn(3, 24, generator=RANDOM), torch.rand(8, generator=RANDOM) + 0.5
WEIGHTS = torch.randn(13, dtype=torch.cfloat, generator=RANDOM)
SPECTRA = torch.stft(X, 8, 2, window=WINDOW, return_complex=True)

# Our function, its tensors, and PyTorch's answer.
CALLS = {
    "rfft": (dftops.fft.rfft, [X], torch.fft.rfft),
    "ifft": (dftops.fft.ifft, [WEIGHTS], torch.fft.ifft),
    "filter": (
        lambda x, weights, **out: dftops.fft.spectral_filter(x, weights, axes=-1, **out),
        [X, WEIGHTS],
        lambda x, weights: torch.fft.irfft(torch.fft.rfft(x) * weights),
    ),
    "stft": (
        lambda x, window, **out: dftops.fft.stft(x, 8, 2, window, **out),
        [X, WINDOW],
        lambda x, window: torch.stft(x, 8, 2, window=window, return_complex=True),
    ),
    "istft": (
        lambda x, window, **out: dftops.fft.istft(x, 8, 2, window, **out),
        [SPECTRA, WINDOW],
        lambda x, window: torch.istft(x, 8, 2, window=window),
    ),
}


def negated(x):
    return torch._neg_view(-x)


def conjugated(x):
    return x.conj().resolve_conj().conj()


def both(x):
    return torch._neg_view(conjugated(-x))


def parameter(x):
    return torch.nn.Parameter(x.clone())


STATES = [negated, conjugated, both, parameter]


@pytest.fixture(params=CALLS.values(), ids=CALLS)
def call(request):
    return request.param


def with_each_changed(tensors, change):
    return [[change(it) if it is chosen else it for it in tensors] for chosen in tensors]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("state", STATES)
def test_an_input_counts_by_its_values(call, state, mode):
    ours, tensors, theirs = call
    for given in with_each_changed(tensors, state):
        with mode():
            assert_close(ours(*given), theirs(*tensors))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("state", STATES)
def test_out_gets_the_results_values(call, state, mode):
    ours, tensors, theirs = call
    expected = theirs(*tensors)
    out = state(torch.ones_like(expected))
    with mode():
        assert ours(*tensors, out=out) is out
        assert_close(out, expected)


@pytest.mark.parametrize("state", [negated, conjugated, parameter])
@pytest.mark.parametrize("precision", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "dtype", ["bfloat16", "half", "float", "double", "int", "chalf", "cdouble"]
)
@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_weights_of_any_dtype_are_converted(dtype, precision, state):
    dtype = getattr(torch, dtype)
    values = (4 * (WEIGHTS if dtype.is_complex else WEIGHTS.real)).to(dtype)
    weights = values if state is parameter and dtype == torch.int else state(values)
    expected = torch.fft.irfft(torch.fft.rfft(X.double()) * values.to(torch.cdouble))
    with torch.no_grad():
        got = dftops.fft.spectral_filter(X.to(precision), weights, axes=-1)
        on_numpy = dftops.fft.spectral_filter(X.to(precision).numpy(), weights, axes=-1)
    assert_close(got, expected.to(precision))
    np.testing.assert_array_equal(on_numpy, got.numpy(), strict=True)


def test_a_gradient_is_never_lost_in_silence(call):
    ours, tensors, theirs = call
    for given in with_each_changed(tensors, parameter):
        with pytest.raises(RuntimeError, match=r"dftops\.torch"):
            ours(*given)
    with pytest.raises(RuntimeError, match=r"dftops\.torch"):
        ours(*tensors, out=parameter(theirs(*tensors)))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_nor_is_a_tangent_or_a_gradient_through_scipy():
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match=r"dftops\.torch"):
        dftops.fft.rfft(forward_ad.make_dual(X, X))
    with scipy.fft.set_backend(dftops.fft), pytest.raises(RuntimeError, match=r"dftops\.torch"):
        scipy.fft.rfft(parameter(X))


def test_autograd_learns_that_out_was_changed():
    saved = torch.ones(24)
    loss = (parameter(X) * saved).sum()
    dftops.fft.irfft(WEIGHTS, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.filterwarnings("ignore:A window was not provided")
@pytest.mark.parametrize("x", [X, X.double()])
def test_no_window_is_one_of_ones(x):
    spectra = torch.stft(x, 8, 2, return_complex=True)
    assert_close(dftops.fft.stft(x, 8, 2), spectra)
    assert_close(dftops.fft.istft(1j * spectra, 8, 2, None), torch.istft(1j * spectra, 8, 2))


def test_no_weights_are_not_nan():
    with pytest.raises(TypeError, match="None"):
        dftops.fft.spectral_filter(X, None)


@pytest.mark.parametrize(
    "dtype", [torch.half, torch.float, torch.double, torch.cfloat, torch.int32]
)
def test_a_repeated_call_follows_its_arguments(dtype):
    x = (10 * torch.randn(4, 6, 5, generator=RANDOM)).to(dtype)
    names = ["fft2", "ifftn", "irfft", "hfft2"] + ([] if dtype.is_complex else ["rfft2", "ihfft"])
    for name in names * 2:
        for tensor, norm in [
            (x, None),
            (x, "ortho"),
            (x.transpose(0, 2), None),
            (x[..., :2], None),
        ]:
            got = getattr(dftops.fft, name)(tensor, norm=norm)
            expected = getattr(scipy.fft, name)(tensor.numpy(), norm=norm)
            assert_close(got, torch.from_numpy(expected), rtol=1e-4, atol=1e-3)


def test_axes_that_change_are_not_remembered():
    axis = torch.tensor(0)
    for _ in range(2):
        assert_close(dftops.fft.rfftn(X, axes=(axis,)), torch.fft.rfft(X, dim=int(axis)))
        axis += 1
