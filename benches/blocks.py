"""Spectral layers to time, each as its paper computes it, in its usual spelling."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dftops.torch
import torch
from torch import Tensor, fft, nn, view_as_complex, view_as_real
from torch.nn import functional


@dataclass(frozen=True)
class Model:
    name: str
    build: Callable[[], nn.Module]
    input_shape: tuple[int, ...]

    def seeded(self) -> tuple[nn.Module, Tensor]:
        """The module, and an input."""
        torch.manual_seed(0)
        return self.build().eval().requires_grad_(False), torch.randn(self.input_shape)


def export(module: nn.Module, example: Tensor) -> bytes:
    """As PyTorch's default exporter writes it, or ours if that fails. Its input is called `x`."""
    try:
        program = torch.onnx.export(module, (example,), input_names=["x"], verbose=False)
    except torch.onnx.OnnxExporterError:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.onnx"
            dftops.torch.export(module, (example,), path, input_names=["x"], check=False)
            return path.read_bytes()
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


class Rfftn(nn.Module):
    def __init__(self, *dims: int) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        return view_as_real(fft.rfftn(x, dim=self.dims, norm="ortho"))


class Stft(nn.Module):
    def __init__(self, frame: int, hop: int) -> None:
        super().__init__()
        self.frame, self.hop, self.window = frame, hop, nn.Parameter(torch.hann_window(frame))

    def forward(self, x: Tensor) -> Tensor:
        spectra = torch.stft(x, self.frame, self.hop, window=self.window, return_complex=True)
        return view_as_real(spectra)


class FourierUnit(nn.Module):
    """LaMa's (Suvorov et al. 2022): a pointwise convolution, with the parts as channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.mix = nn.Sequential(
            nn.Conv2d(wide, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU()
        )

    def forward(self, x: Tensor) -> Tensor:
        spectrum = fft.rfftn(x, dim=(-2, -1), norm="ortho")
        parts = torch.stack((spectrum.real, spectrum.imag), -1).permute(0, 1, 4, 2, 3).contiguous()
        bins = parts.shape[3:]
        mixed = self.mix(parts.view(x.shape[0], -1, *bins))
        parts = mixed.view(x.shape[0], -1, 2, *bins).permute(0, 1, 3, 4, 2).contiguous()
        spectrum = torch.complex(parts[..., 0], parts[..., 1])
        signal: Tensor = fft.irfftn(spectrum, x.shape[-2:], (-2, -1), "ortho")
        return signal


class GlobalFilter(nn.Module):
    """GFNet's token mixer (Rao et al. 2021), channels last."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(height, width // 2 + 1, channels, 2))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = fft.rfft2(x, dim=(1, 2), norm="ortho") * view_as_complex(self.weights)
        signal: Tensor = fft.irfft2(spectrum, x.shape[1:3], (1, 2), "ortho")
        return signal


class Afno(nn.Module):
    """FourCastNet's token mixer (Pathak et al. 2022), channels last.

    Two complex layers act on each group of channels, in real and imaginary parts. Each writes the
    kept modes into zeros.
    """

    def __init__(self, channels: int, groups: int, kept_share: float = 1) -> None:
        super().__init__()
        self.groups, self.kept_share, size = groups, kept_share, channels // groups
        self.weights = nn.ParameterList(
            torch.randn(2, groups, size, size) / math.sqrt(size) for _ in range(2)
        )
        self.biases = nn.ParameterList(0.02 * torch.randn(2, groups, size) for _ in range(2))

    def layer(self, number: int, real: Tensor, imag: Tensor) -> tuple[Tensor, Tensor]:
        weights, biases = self.weights[number], self.biases[number]
        middle = real.shape[1] // 2 + 1
        count = int(middle * self.kept_share)
        kept = slice(None), slice(middle - count, middle + count), slice(count)
        activate = functional.relu if number == 0 else nn.Identity()

        def times(part: Tensor, which: int) -> Tensor:
            return torch.einsum("...gi,gio->...go", part[kept], weights[which])

        new_real, new_imag = torch.zeros_like(real), torch.zeros_like(real)
        new_real[kept] = activate(times(real, 0) - times(imag, 1) + biases[0])
        new_imag[kept] = activate(times(imag, 0) + times(real, 1) + biases[1])
        return new_real, new_imag

    def forward(self, x: Tensor) -> Tensor:
        spectrum = fft.rfft2(x, dim=(1, 2), norm="ortho")
        grouped = spectrum.reshape(*spectrum.shape[:3], self.groups, -1)
        parts = torch.stack(self.layer(1, *self.layer(0, grouped.real, grouped.imag)), -1)
        spectrum = view_as_complex(functional.softshrink(parts, 0.01)).reshape(spectrum.shape)
        signal: Tensor = fft.irfft2(spectrum, x.shape[1:3], (1, 2), "ortho")
        return signal + x


class FnoLayer(nn.Module):
    """The first FNO's (Li et al. 2021): two corners of the spectrum are mixed by channel."""

    def __init__(self, channels: int, modes: int) -> None:
        super().__init__()
        self.modes, self.skip = modes, nn.Conv2d(channels, channels, 1)
        self.weights = nn.ParameterList(
            torch.randn(channels, channels, modes, modes, dtype=torch.cfloat) / channels
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        spectrum, count = fft.rfft2(x), self.modes
        mixed = torch.zeros(spectrum.shape, dtype=spectrum.dtype)
        for rows, weights in zip((slice(count), slice(-count, None)), self.weights, strict=True):
            corner = spectrum[:, :, rows, :count]
            mixed[:, :, rows, :count] = torch.einsum("bixy,ioxy->boxy", corner, weights)
        return functional.gelu(fft.irfft2(mixed, x.shape[-2:]) + self.skip(x))


class FnoInParts(FnoLayer):
    """With four real products for a complex one, so that PyTorch's own exporter takes it."""

    def __init__(self, channels: int, modes: int) -> None:
        super().__init__(channels, modes)
        self.weights = nn.ParameterList(view_as_real(it).clone() for it in self.weights)

    def forward(self, x: Tensor) -> Tensor:
        spectrum, count = view_as_real(fft.rfft2(x)), self.modes
        mixed, times = torch.zeros(spectrum.shape), partial(torch.einsum, "bixy,ioxy->boxy")
        for rows, weights in zip((slice(count), slice(-count, None)), self.weights, strict=True):
            (a, b), (c, d) = spectrum[:, :, rows, :count].unbind(-1), weights.unbind(-1)
            parts = times(a, c) - times(b, d), times(b, c) + times(a, d)
            mixed[:, :, rows, :count] = torch.stack(parts, -1)
        signal = fft.irfft2(view_as_complex(mixed), x.shape[-2:])
        return functional.gelu(signal + self.skip(x))


TRANSFORMS = [
    Model("LaMa rfft2", lambda: Rfftn(2, 3), (1, 192, 64, 64)),
    Model("GFNet rfft2", lambda: Rfftn(1, 2), (8, 14, 14, 384)),
    Model("FourCastNet rfft2", lambda: Rfftn(1, 2), (1, 90, 180, 768)),
    Model("STFT 400/160", lambda: Stft(400, 160), (1, 480_000)),
    Model("long rfft", lambda: Rfftn(1), (2, 48_000)),
]
BLOCKS = [
    Model("LaMa block", lambda: FourierUnit(192), (1, 192, 64, 64)),
    Model("GFNet block", lambda: GlobalFilter(14, 14, 384), (8, 14, 14, 384)),
    Model("FourCastNet block", lambda: Afno(768, 8), (1, 90, 180, 768)),
    Model("FNO block", lambda: FnoInParts(32, 12), (20, 32, 64, 64)),
]
