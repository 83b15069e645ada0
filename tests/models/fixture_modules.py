"""The PyTorch modules that the fixtures are exported from."""

import torch
import torch.nn.functional as F
from torch import fft, nn
from torch import view_as_complex as as_complex
from torch import view_as_real as as_real


class Apply(nn.Module):
    """Calls function(*inputs, *weights)."""

    def __init__(self, function, *weights):
        super().__init__()
        self.function = function
        self.count = len(weights)
        for index, weight in enumerate(weights):
            self.register_buffer(f"weight_{index}", weight)

    def forward(self, *inputs):
        weights = [getattr(self, f"weight_{index}") for index in range(self.count)]
        return self.function(*inputs, *weights)


def call(function):
    return lambda: Apply(function)


# com.microsoft nodes


def widen(x):
    """PyTorch has no float16 FFT on the CPU."""
    return x.float() if x.dtype == torch.float16 else x


def contrib_node(graph, op, x, ndim):
    return graph.op(f"com.microsoft::{op}", x, normalized_i=0, onesided_i=1, signal_ndim_i=ndim)


class ContribRfft(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, ndim):
        return as_real(fft.rfftn(widen(x), dim=tuple(range(-ndim, 0)))).to(x.dtype)

    @staticmethod
    def symbolic(graph, x, ndim):
        return contrib_node(graph, "Rfft", x, ndim)


class ContribIrfft(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, ndim):
        spectrum = as_complex(widen(x).contiguous())
        return fft.irfftn(spectrum, dim=tuple(range(-ndim, 0))).to(x.dtype)

    @staticmethod
    def symbolic(graph, x, ndim):
        return contrib_node(graph, "Irfft", x, ndim)


def contrib_rfft(ndim):
    return call(lambda x: ContribRfft.apply(x, ndim))


def contrib_irfft(ndim):
    return call(lambda x: ContribIrfft.apply(x, ndim))


def contrib_filter(ndim, gain_shape):
    def function(x, gain):
        return ContribIrfft.apply(ContribRfft.apply(x, ndim) * gain, ndim)

    return lambda: Apply(function, torch.rand(*gain_shape, 1) + 0.5)


def contrib_rfft2_for_dynamo(x):
    if not torch.onnx.is_in_onnx_export():
        return as_real(fft.rfft2(x))
    return torch.onnx.ops.symbolic(
        "com.microsoft::Rfft",
        (x,),
        {"normalized": 0, "onesided": 1, "signal_ndim": 2},
        dtype=x.dtype,
        shape=(*x.shape[:-1], x.shape[-1] // 2 + 1, 2),
        version=1,
    )


def spectrum_2d(x):
    return as_real(fft.rfft2(x))


# Model blocks


def complex_product(equation, z, weight):
    """Complex einsum on (..., 2) tensors; the exporter rejects the native one."""
    a, b, c, d = z[..., 0], z[..., 1], weight[..., 0], weight[..., 1]
    real = torch.einsum(equation, a, c) - torch.einsum(equation, b, d)
    imag = torch.einsum(equation, a, d) + torch.einsum(equation, b, c)
    return torch.stack([real, imag], -1)


def afno(contrib):
    def mix(z, first, second):
        z = z.unflatten(3, (2, 4))
        z = F.relu(complex_product("bhwki,kio->bhwko", z, first))
        z = complex_product("bhwki,kio->bhwko", z, second)
        return F.softshrink(z, 0.01).flatten(3, 4)

    def with_torch_fft(x, *weights):
        z = mix(as_real(fft.rfft2(x, dim=(1, 2), norm="ortho")), *weights)
        return x + fft.irfft2(as_complex(z), s=x.shape[1:3], dim=(1, 2), norm="ortho")

    def with_contrib(x, *weights):
        scale = float(x.shape[1] * x.shape[2]) ** 0.5
        z = ContribRfft.apply(x.permute(0, 3, 1, 2), 2) / scale
        z = mix(z.permute(0, 2, 3, 1, 4), *weights).permute(0, 3, 1, 2, 4)
        return x + (ContribIrfft.apply(z, 2) * scale).permute(0, 2, 3, 1)

    function = with_contrib if contrib else with_torch_fft
    return lambda: Apply(function, *(0.4 * torch.randn(2, 4, 4, 2) for _ in range(2)))


def fourier_unit():
    def function(x, weight, bias):
        z = fft.rfftn(x, dim=(-2, -1), norm="ortho")
        z = torch.stack([z.real, z.imag], 2).flatten(1, 2)
        z = F.relu(F.conv2d(z, weight, bias)).unflatten(1, (4, 2))
        z = torch.complex(z[:, :, 0], z[:, :, 1])
        return fft.irfftn(z, s=x.shape[-2:], dim=(-2, -1), norm="ortho")

    return Apply(function, 0.4 * torch.randn(8, 8, 1, 1), 0.1 * torch.randn(8))


def spectral_conv(ndim, norm, modes=3):
    axes = tuple(range(2, 2 + ndim))
    grid = "xyz"[:ndim]

    def function(x, weight):
        z = as_real(fft.rfftn(x, dim=axes, norm=norm))
        low = z[(slice(None),) * 2 + (slice(modes),) * ndim]
        low = complex_product(f"bi{grid},io{grid}->bo{grid}", low, weight)
        padding = [0, 0]
        for axis in reversed(axes):
            padding += [0, z.shape[axis] - modes]
        return fft.irfftn(as_complex(F.pad(low, padding)), s=x.shape[2:], dim=axes, norm=norm)

    return lambda: Apply(function, 0.5 * torch.randn(3, 3, *[modes] * ndim, 2))


def global_filter():
    def function(x, weight):
        z = fft.rfft2(x, dim=(1, 2), norm="ortho") * as_complex(weight)
        return fft.irfft2(z, s=(14, 14), dim=(1, 2), norm="ortho")

    return Apply(function, torch.randn(14, 8, 8, 2))


def long_conv():
    def function(x, kernel):
        length = x.shape[-1]
        product = fft.rfft(x, n=2 * length) * fft.rfft(kernel[:, :length], n=2 * length)
        return fft.irfft(product, n=2 * length)[..., :length]

    return Apply(function, 0.1 * torch.randn(4, 256))


def log_mel():
    def function(x, window, bands):
        spectrum = torch.stft(x, 400, 160, window=window, return_complex=True)
        level = (bands @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(level, level.max() - 8) + 4) / 4

    edges = 4 * 51 ** torch.linspace(0, 1, 18)[:, None] - 4
    bins = torch.arange(201)
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    return Apply(function, torch.hann_window(400), torch.minimum(rising, falling).clamp(min=0))


def vocoder_head(size=64, hop=16):
    def function(x, window):
        frames = x.shape[-1]
        trim = (size - hop) // 2

        def overlap_add(columns):
            extent = (1, (frames - 1) * hop + size)
            return F.fold(columns, extent, (1, size), stride=(1, hop))[:, 0, 0, trim:-trim]

        level, phase = x.chunk(2, 1)
        level = level.exp().clamp(max=100)
        spectrum = torch.complex(level * phase.cos(), level * phase.sin())
        columns = fft.irfft(spectrum, size, dim=1) * window[:, None]
        envelope = overlap_add((window**2)[None, :, None].expand(1, size, frames))
        return overlap_add(columns) / envelope

    return Apply(function, torch.hann_window(size))


def windowed(function, size):
    return lambda: Apply(function, torch.hann_window(size))


def inverse_stft(x, window):
    return torch.istft(as_complex(x), 32, 8, window=window)


class RecurrentMask(nn.Module):
    def __init__(self, size=64, hop=16):
        super().__init__()
        self.size, self.hop = size, hop
        self.layer = nn.LSTM(size // 2 + 1, size // 2 + 1, batch_first=True).requires_grad_(False)
        self.register_buffer("window", torch.hann_window(size))

    def forward(self, x):
        spectrum = torch.stft(x, self.size, self.hop, window=self.window, return_complex=True)
        mask = self.layer(spectrum.abs().mT)[0].mT.sigmoid()
        return torch.istft(spectrum * mask, self.size, self.hop, window=self.window)


def overlap_add_by_scatter(x, window, hop=16):
    size, count = len(window), x.shape[2]
    frames = fft.irfft(as_complex(x), size, dim=1) * window[:, None]
    places = (hop * torch.arange(count)[:, None] + torch.arange(size)).flatten()
    signal = x.new_zeros(len(x), (count - 1) * hop + size)
    return signal.scatter_add(1, places.expand(len(x), -1), frames.mT.flatten(1))


def spectrum_and_signal(x):
    spectrum = fft.rfft2(x, norm="ortho")
    return spectrum.abs(), fft.irfft2(spectrum, norm="ortho")
