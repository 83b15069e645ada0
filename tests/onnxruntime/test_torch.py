"""The transforms of dftops.torch: their results and gradients, and both of PyTorch's exporters."""

import io
import itertools

import dftops
import dftops.torch as ours
import onnxruntime
import pytest
import torch
from hosting import with_operators
from support import assert_close
from torch import fft, view_as_complex, view_as_real

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def noise(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


WINDOW, WEIGHTS_1D, WEIGHTS_2D = torch.hamming_window(12), noise(3, 2, 4, 2), noise(3, 4, 5, 3, 2)


def fno_1d(x):
    modes = torch.einsum("bix,iox->box", fft.rfft(x)[..., :4], view_as_complex(WEIGHTS_1D))
    return fft.irfft(modes, x.shape[-1])


def fno_2d(x):
    """As it is usually written."""
    spectrum, weights = fft.rfft2(x), view_as_complex(WEIGHTS_2D)
    mixed = spectrum.new_zeros(x.shape[0], 4, *spectrum.shape[2:])
    for rows in (slice(3), slice(-2, None)):
        modes = spectrum[:, :, rows, :3]
        mixed[:, :, rows, :3] = torch.einsum("bixy,ioxy->boxy", modes, weights[:, :, rows])
    return fft.irfft2(mixed, x.shape[2:])


def stft(x, *arguments, **options):
    return view_as_real(torch.stft(x, *arguments, **options, return_complex=True))


# Ours, PyTorch's own, and two shapes of input. The axes in which they differ are exported free.
CASES = {
    "rfftn": (
        lambda x: ours.rfftn(x, dim=(-1, 1), norm="ortho"),
        lambda x: view_as_real(fft.rfftn(x, dim=(-1, 1), norm="ortho")),
        [(2, 6, 5), (3, 9, 4)],
    ),
    "rfftn to lengths": (
        lambda x: ours.rfftn(x, (-1, 2 * x.shape[2])),
        lambda x: view_as_real(fft.rfftn(x, (-1, 2 * x.shape[2]))),
        [(2, 3, 5), (4, 3, 8)],
    ),
    "irfftn": (
        lambda x: ours.irfftn(x, norm="forward"),
        lambda x: fft.irfftn(view_as_complex(x), norm="forward"),
        [(3, 4, 2), (5, 6, 2)],
    ),
    "irfftn that pads": (
        lambda x: ours.irfftn(x, [21], 1),
        lambda x: fft.irfft(view_as_complex(x), 21),
        [(3, 4, 2), (2, 4, 2)],
    ),
    "there and back": (
        lambda x: ours.irfftn(ours.rfftn(x, dim=(1, 2)).relu(), x.shape[1:]),
        lambda x: fft.irfft2(view_as_complex(view_as_real(fft.rfft2(x)).relu()), x.shape[1:]),
        [(2, 4, 6), (3, 5, 7)],
    ),
    "stft": (
        lambda x: ours.stft(x, 16, 5, window=WINDOW, normalized=True),
        lambda x: stft(x, 16, 5, 12, WINDOW.double(), normalized=True),
        [(2, 40), (3, 57)],
    ),
    "stft of channels": (
        lambda x: ours.stft(x, 9, center=False),
        lambda x: stft(x.flatten(0, 1), 9, window=x.new_ones(9), center=False).unflatten(0, (2, 3)),
        [(2, 3, 20), (2, 3, 31)],
    ),
    "istft": (
        lambda x: ours.istft(x, 12, 3, window=WINDOW, normalized=True),
        lambda x: torch.istft(view_as_complex(x), 12, 3, 12, WINDOW.double(), normalized=True),
        [(2, 7, 5, 2), (3, 7, 8, 2)],
    ),
    "istft to a length": (
        lambda x: ours.istft(ours.stft(x, 12, window=WINDOW), 12, window=WINDOW, length=x.shape[0]),
        lambda x: x,
        [(40,), (53,)],
    ),
    "spectral_conv 1-D": (
        lambda x: ours.spectral_conv(x, WEIGHTS_1D.to(x.dtype)),
        fno_1d,
        [(2, 3, 10), (4, 3, 15)],
    ),
    "spectral_conv 2-D": (
        lambda x: ours.spectral_conv(x, WEIGHTS_2D.to(x.dtype)),
        fno_2d,
        [(2, 3, 6, 8), (1, 3, 9, 7)],
    ),
}


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def export(function, example, dynamo=True, free=()):
    module, options = Calls(function).eval(), {"input_names": ["x"], "dynamo": dynamo}
    if dynamo:
        shapes = [dict.fromkeys(free, torch.export.Dim.DYNAMIC)]
        program = torch.onnx.export(module, example, dynamic_shapes=shapes, **options)
        return program.model_proto.SerializeToString()
    file, axes = io.BytesIO(), {"x": {axis: f"len_{axis}" for axis in free}}
    torch.onnx.export(module, example, file, dynamic_axes=axes, **options)
    return file.getvalue()


def check_export(function, expected, shapes, dynamo=True, dtype=torch.float32):
    free = [axis for axis, lens in enumerate(zip(*shapes, strict=True)) if len(set(lens)) > 1]
    inputs = [noise(*shape, dtype=dtype) for shape in shapes]
    model = export(function, inputs[0], dynamo, free)
    portable = onnxruntime.InferenceSession(dftops.rewrite(model, "portable"))
    for session, x in itertools.product([with_operators(model), portable], inputs):
        (got,) = session.run(None, {"x": x.numpy()})
        assert got.dtype == x.numpy().dtype
        assert_close(got, expected(x.double()).numpy())


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients(name):
    function, expected, shapes = CASES[name]
    x = noise(*shapes[1]).requires_grad_()
    got, wanted = function(x), expected(x)
    assert_close(got.detach().numpy(), wanted.detach().numpy())
    gradients = [torch.autograd.grad(y, x, noise(*y.shape))[0].numpy() for y in (got, wanted)]
    assert_close(*gradients)


def test_weights_get_gradients():
    inputs = noise(2, 2, 4, 5), noise(2, 3, 3, 2, 2).requires_grad_()
    assert torch.autograd.gradcheck(ours.spectral_conv, inputs)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_exports(name, dynamo):
    check_export(*CASES[name], dynamo)


@pytest.mark.parametrize("dynamo", [True, False])
def test_float16_on_the_cpu(dynamo):
    function, expected, shapes = CASES["rfftn"]
    x = noise(*shapes[0], dtype=torch.float16)
    assert_close(function(x).numpy(), expected(x.double()).numpy())
    check_export(function, expected, shapes, dynamo, torch.float16)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ours.irfftn(fft.rfft(noise(4))), TypeError, "view_as_real"),
        (lambda: ours.rfftn(noise(4), dim=[1]), ValueError, "of 1 axes"),
        (lambda: ours.rfftn(noise(4, 4), [4], [0, 1]), ValueError, "1 lengths"),
        (lambda: ours.rfftn(noise(4), [0]), ValueError, "1 or more"),
        (lambda: ours.stft(noise(40), 16, pad_mode="circular"), ValueError, "pad_mode"),
        (lambda: ours.stft(noise(40), 16, 4, 16, WINDOW), ValueError, "12 samples"),
        (lambda: ours.spectral_conv(noise(2, 3, 8), WEIGHTS_2D), ValueError, "rank"),
        (lambda: ours.spectral_conv(noise(2, 3, 4, 8), WEIGHTS_2D), ValueError, "5 modes"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
