"""Transforms and windows with each of their arguments, at free sizes."""

import dftops.torch
import pytest
import torch
from exporting import assert_exports, assert_same, noise, operators, run
from torch import fft

HANN, SHORT = torch.hann_window(16), torch.hamming_window(11)
TWISTED = torch.polar(torch.hamming_window(16), torch.linspace(0, 0.5, 16))


def stft(x, *arguments, **options):
    return torch.stft(x, *arguments, return_complex=True, **options)


def every_fft(x):
    z, (_, height, width) = torch.complex(x, x.cos()), x.shape
    return [
        fft.fft(x, dim=0),
        fft.ifft(x, 2 * width, norm="forward"),
        fft.fftn(z, (height + 1, 4), (1, 2), "ortho"),
        fft.ifft2(z.conj()),
        fft.rfftn(x, dim=(2, 1)),
        fft.irfft(z),
        fft.irfft2(z, (height, 3 * width)),
        fft.irfft(x, 5, 1),
        fft.hfft2(z, norm="ortho"),
        fft.ihfftn(x, (-1, 6)),
        fft.rfft(x > 0),
    ]


def every_stft(x):
    z = torch.complex(x, x.cos())
    return [
        stft(x, 16),
        stft(x[0], 16, 5, 11, SHORT, center=False, normalized=True),
        stft(x, 15, 4, 11, SHORT, pad_mode="constant", onesided=False),
        stft(x, 16, 4, window=HANN, pad_mode="replicate"),
        stft(x, 16, 4, window=HANN, pad_mode="circular"),
        stft(x, 16, 4, 11, SHORT, center=False, align_to_window=True),
        stft(z, 16, 4, window=HANN),
        stft(z, 16, 4, window=TWISTED),
        x.stft(16, 8, window=torch.blackman_window(16), return_complex=False),
    ]


def every_istft(z):
    half, frames = z[:, :9], z.shape[-1]
    return [
        torch.istft(half, 16),
        torch.istft(half[0], 16, 3, 11, SHORT, normalized=True, length=3 * frames - 4),
        torch.istft(half, 17, 4, window=torch.hamming_window(17), center=False),
        half.istft(16, 4, window=HANN, length=200),
        torch.istft(z, 16, 4, window=HANN, onesided=False),
        torch.istft(z, 16, 4, window=HANN, return_complex=True),
        torch.istft(z, 16, 4, window=TWISTED, return_complex=True, length=2 * frames),
    ]


def every_ramp(x):
    n = x.shape[0]
    windows = [torch.hann_window, torch.hamming_window, torch.blackman_window]
    windows += [torch.bartlett_window, torch.kaiser_window]
    return [
        *(window(n, periodic) * x for window in windows for periodic in (True, False)),
        *(window(12) * x[0] for window in windows),
        fft.fftfreq(n, 0.5),
        fft.rfftfreq(n),
        torch.linspace(-1, 2, n + 1),
        torch.logspace(0, 1, n),
    ]


def with_our_functions(x):
    return dftops.torch.spectral_conv(x, torch.ones(3, 2, 2, 2))


def with_sizes_as_numbers(x):
    z, n = fft.fft(x), x.shape[1]
    return z / n, z * n**-0.5, z.mean(1)


CASES = {
    with_sizes_as_numbers: [noise(2, 6), noise(2, 9)],
    every_fft: [noise(2, 6, 5), noise(3, 7, 8)],
    every_stft: [noise(2, 64), noise(1, 41)],
    every_istft: [noise(2, 16, 9, dtype=torch.cfloat), noise(1, 16, 14, dtype=torch.cfloat)],
    every_ramp: [noise(8), noise(13)],
    with_our_functions: [noise(2, 3, 8), noise(1, 3, 11)],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_it_matches_pytorch_at_two_sizes(function, tmp_path):
    assert_exports(function, tmp_path / "model.onnx", *([x] for x in CASES[function]))


def test_half_precision_is_traced_on_a_cpu(tmp_path):
    def function(x):
        spectrum = fft.rfft(x)
        frames = stft(x, 16, 4, window=HANN.to(x.dtype))
        back = torch.istft(frames * 0.5j, 16, 4, window=HANN.to(x.dtype))
        return fft.irfft(spectrum * spectrum.conj().flip(0)), spectrum.abs(), back

    x = noise(2, 32).half()
    dftops.torch.export(function, x, path := tmp_path / "model.onnx")
    assert_same(run(path, x), [each.half() for each in function(x.float())])
    assert operators(path)["Istft"] == 1


def test_double_precision_keeps_its_digits(tmp_path):
    def function(x):
        z = fft.rfft(x)
        return fft.irfft(z * z.flip(0) * (0.1 + 0.3j)), z.angle(), (z / 3).sin(), (z + 0.1j).log()

    assert_exports(function, tmp_path / "model.onnx", [noise(2, 9, dtype=torch.float64)])


def test_a_tensor_of_eight_axes_gets_no_ninth(tmp_path):
    def function(x):
        z = torch.complex(x, x.sin()).transpose(0, 7)
        return torch.einsum("abcdefgh,ijcdefgh->abcdefij", z * z.conj().flip(1), z).abs()

    x = noise(2, 3, 2, 1, 2, 2, 2, 2)
    dftops.torch.export(function, x, path := tmp_path / "model.onnx", target="tensorrt")
    assert_same(run(path, x), function(x))
