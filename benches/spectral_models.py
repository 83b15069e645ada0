"""Published models with Fourier transforms, with random weights.

Those that have a package are taken from it, unedited. The others follow their papers.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from blocks import Afno, FnoLayer, FourierUnit, GlobalFilter, Model
from networks import Permute, Sum, conv, generator, mlp, reflecting
from torch import Tensor, fft, nn


class Calling(nn.Module):
    """A function of the input, and of constants."""

    def __init__(self, function: Callable[..., Tensor], *constants: Tensor) -> None:
        super().__init__()
        self.function, self.constants = function, nn.ParameterList(constants)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.constants)


class FastFourierConv(nn.Module):
    """LaMa's: a quarter of the channels are local, and the others mix through their spectrum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sizes = near, far = channels // 4, channels * 3 // 4
        self.to_near, self.to_far = reflecting(channels, near), reflecting(near, far)
        self.spectral = nn.Sequential(
            conv(far, far // 2, 1), nn.ReLU(), Sum(FourierUnit(far // 2)), conv(far // 2, far, 1)
        )
        self.finish = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        near, far = torch.split(x, list(self.sizes), 1)
        parts = [self.to_near(x), self.to_far(near) + self.spectral(far)]
        y: Tensor = self.finish(torch.cat(parts, 1))
        return y


def lama() -> nn.Module:
    pairs = [nn.Sequential(FastFourierConv(512), FastFourierConv(512)) for _ in range(3)]
    return generator(64, [Sum(pair) for pair in pairs])


def patch_mixer(inputs: int, patch: int, width: int, mixers: list[nn.Module]) -> nn.Module:
    layers = [nn.Conv2d(inputs, width, patch, patch), Permute(0, 2, 3, 1)]
    for mixer in mixers:
        layers += [Sum(nn.Sequential(nn.LayerNorm(width), mixer)), Sum(mlp(width))]
    return nn.Sequential(*layers)


def fourcastnet() -> nn.Module:
    return patch_mixer(20, 4, 256, [Afno(256, 8) for _ in range(2)])


def gfnet() -> nn.Module:
    return patch_mixer(3, 16, 256, [GlobalFilter(14, 14, 256) for _ in range(6)])


class FNet(nn.Module):
    def __init__(self) -> None:
        from transformers import FNetConfig
        from transformers.models.fnet.modeling_fnet import FNetEncoder

        super().__init__()
        sizes: Any = {"hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 4}
        self.encoder = FNetEncoder(FNetConfig(**sizes))

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.encoder(x)[0]
        return states


def freeu() -> nn.Module:
    from diffusers.utils.torch_utils import fourier_filter

    return Calling(lambda x: fourier_filter(x, threshold=1, scale=0.9))


def hyena(channels: int, length: int) -> nn.Module:
    """Its long convolution (Poli et al. 2023): a causal filter of the full length, and a skip."""

    def convolve(x: Tensor, taps: Tensor, skip: Tensor) -> Tensor:
        size = 2 * x.shape[-1]
        product = fft.rfft(x, n=size) * (fft.rfft(taps, n=size) / size)
        filtered: Tensor = fft.irfft(product, n=size, norm="forward")[..., : size // 2]
        return filtered + x * skip.unsqueeze(-1)

    taps = torch.randn(channels, length) / math.sqrt(length)
    return Calling(convolve, taps, torch.randn(channels))


def centred_inverse() -> nn.Module:
    from fastmri import ifft2c

    return Calling(ifft2c)


def cosine_transform() -> nn.Module:
    from torch_dct import dct_2d

    return Calling(lambda x: dct_2d(x, norm="ortho"))


def image_filter(size: int) -> nn.Module:
    from kornia.filters import fft_conv

    return Calling(fft_conv, torch.randn(1, size, size))


def neuraloperator_fno() -> nn.Module:
    from neuralop.models import FNO

    model: nn.Module = FNO((24, 24), 3, 1, hidden_channels=32)
    return model


def first_fno() -> nn.Module:
    layers = [FnoLayer(32, 12) for _ in range(4)]
    head = [nn.Conv2d(32, 128, 1), nn.GELU(), nn.Conv2d(128, 1, 1)]
    return nn.Sequential(nn.Conv2d(3, 32, 1), *layers, *head)


def sfno() -> nn.Module:
    from torch_harmonics.examples.models import SphericalFourierNeuralOperator

    model: nn.Module = SphericalFourierNeuralOperator(
        img_size=(128, 256), scale_factor=3, embed_dim=32, num_layers=4
    )
    return model


SPECTRAL = [
    Model("FourCastNet", fourcastnet, (1, 20, 180, 360)),
    Model("LaMa", lama, (1, 3, 256, 256)),
    Model("GFNet", gfnet, (1, 3, 224, 224)),
    Model("FNet", FNet, (1, 512, 256)),
    Model("FreeU", freeu, (2, 640, 32, 32)),
    Model("Hyena", lambda: hyena(128, 2048), (2, 128, 2048)),
    Model("ifft2c", centred_inverse, (1, 15, 320, 320, 2)),
    Model("torch-dct", cosine_transform, (8, 3, 256, 256)),
    Model("kornia", lambda: image_filter(31), (2, 3, 256, 256)),
    Model("neuraloperator's FNO", neuraloperator_fno, (4, 3, 64, 64)),
    Model("the first FNO", first_fno, (4, 3, 64, 64)),
    Model("SFNO", sfno, (1, 3, 128, 256)),
]
