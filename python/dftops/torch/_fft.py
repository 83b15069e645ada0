"""Real transforms over several axes, and the spectral convolution that is made of two."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from dftops.torch._node import Attribute, Node, Size, as_complex, check_real, length_code

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None


def rfftn(
    input: Tensor,
    s: Sequence[Size] | None = None,
    dim: Sequence[int] | int | None = None,
    norm: Norm = None,
) -> Tensor:
    """`torch.view_as_real(torch.fft.rfftn(input, s, dim, norm))`"""
    check_real("input", input)
    return _forward(input, _axes(input.dim(), s, dim), norm)


def irfftn(
    input: Tensor,
    s: Sequence[Size] | None = None,
    dim: Sequence[int] | int | None = None,
    norm: Norm = None,
) -> Tensor:
    """`torch.fft.irfftn(torch.view_as_complex(input), s, dim, norm)`"""
    check_real("input", input)
    return _inverse(input, _axes(input.dim() - 1, s, dim), norm)


def spectral_conv(input: Tensor, weights: Tensor) -> Tensor:
    """A Fourier neural operator's layer: a matrix mixes the channels of each kept mode.

    `input` is `[batch, in, *grid]`, `weights` is `[in, out, *modes, 2]`, and the result is
    `[batch, out, *grid]`. Along the last axis of the grid, the modes are its first bins. Along the
    others, half of them (rounded up) are the first bins, and the rest are the last.
    """
    check_real("input", input)
    check_real("weights", weights)
    if not 3 <= input.dim() == weights.dim() - 1:
        raise ValueError(
            f"input has rank {input.dim()} and weights {weights.dim()}; "
            "they must be [batch, in, *grid] and [in, out, *modes, 2]"
        )
    _, channels, *modes, _ = map(operator.index, weights.shape)
    negative = [count // 2 for count in modes[:-1]] + [0]
    kept = list(enumerate(zip(modes, negative, strict=True), 2))
    spectrum = _forward(input, [_Axis(at, None, n - high, high) for at, (n, high) in kept], None)

    # One real product for each mode: [batch, 2 in] by [2 in, 2 out].
    real, imaginary = weights.flatten(2, -2).permute(2, 0, 1, 3).unbind(-1)
    rows = [torch.stack([real, imaginary], 3), torch.stack([-imaginary, real], 3)]
    matrices = torch.stack(rows, 2).flatten(3).flatten(1, 2)
    mixed = spectrum.flatten(2, -2).permute(2, 0, 1, 3).flatten(2) @ matrices
    spectrum = mixed.reshape(math.prod(modes), -1, channels, 2).permute(1, 2, 0, 3)
    spectrum = spectrum.reshape(-1, channels, *modes, 2)

    axes = [_Axis(at, input.shape[at], n - high, high) for at, (n, high) in kept]
    return _inverse(spectrum, axes, None)


@dataclass(frozen=True)
class _Axis:
    dim: int
    length: Size | None
    # The spectrum holds only its first `low` bins and its last `high`, unless `low` is 0.
    low: int = 0
    high: int = 0

    def cut(self, spectrum: Tensor) -> Tensor:
        """To the kept modes."""
        if not self.low:
            return spectrum
        bins = operator.index(spectrum.shape[self.dim])
        if bins < self.low + self.high:
            raise ValueError(f"dim {self.dim} has {bins} bins, but {self.low + self.high} modes")
        high = spectrum.narrow(self.dim, bins - self.high, self.high)
        return torch.cat([spectrum.narrow(self.dim, 0, self.low), high], self.dim)

    def spread(self, spectrum: Tensor, length: Size) -> Tensor:
        """Puts the negative modes back at the end. The transform itself pads the others."""
        if not self.high:
            return spectrum
        low, high = torch.split(spectrum, [self.low, self.high], self.dim)
        gap: list[Size] = list(spectrum.shape)
        gap[self.dim] = length - gap[self.dim]
        return torch.cat([low, spectrum.new_zeros(gap), high], self.dim)


def _axes(rank: int, s: Sequence[Size] | None, dim: Sequence[int] | int | None) -> list[_Axis]:
    return [_Axis(*each) for each in listed_axes(rank, s, dim)]


def listed_axes(
    rank: int, s: Sequence[Size] | None, dim: Sequence[int] | int | None
) -> list[tuple[int, Size | None]]:
    """Each with its length. PyTorch's defaults: the last `len(s)` axes, or all; a length of -1."""
    s = [s] if isinstance(s, int | torch.SymInt) else s
    if dim is None:
        dim = range(-(rank if s is None else len(s)), 0)
    dims = [dim] if isinstance(dim, int) else list(dim)
    if not dims or not all(-rank <= each < rank for each in dims):
        raise ValueError(f"dim is {dims}, and must list one or more of {rank} axes")
    if s is not None and len(s) != len(dims):
        raise ValueError(f"s has {len(s)} lengths, but dim has {len(dims)} axes")
    lengths = [None if isinstance(n, int) and n == -1 else n for n in s or [None] * len(dims)]
    return [(each % rank, length) for each, length in zip(dims, lengths, strict=True)]


def _forward(signal: Tensor, axes: list[_Axis], norm: Norm) -> Tensor:
    shape: list[Size] = list(signal.shape)
    for axis in axes:
        length = shape[axis.dim] if axis.length is None else axis.length
        shape[axis.dim] = axis.low + axis.high or (length // 2 + 1 if axis is axes[-1] else length)

    def formula(lengths: Sequence[Size], signal: Tensor) -> Tensor:
        spectrum = torch.fft.rfftn(signal, *_arguments(axes, lengths), norm)
        for axis in axes:
            spectrum = axis.cut(spectrum)
        return torch.view_as_real(spectrum)

    attributes = _attributes(axes, norm, inverse=False)
    return Node("Fft", attributes, [axis.length for axis in axes], [*shape, 2], formula)(signal)


def _inverse(spectrum: Tensor, axes: list[_Axis], norm: Norm) -> Tensor:
    shape: list[Size] = list(spectrum.shape[:-1])
    shape[axes[-1].dim] = 2 * (shape[axes[-1].dim] - 1)
    for axis in axes:
        if axis.length is not None:
            shape[axis.dim] = axis.length

    def formula(lengths: Sequence[Size], spectrum: Tensor) -> Tensor:
        for axis, length in zip(axes, lengths, strict=True):
            spectrum = axis.spread(spectrum, length)
        signal: Tensor = torch.fft.irfftn(as_complex(spectrum), *_arguments(axes, lengths), norm)
        return signal

    attributes = _attributes(axes, norm, inverse=True)
    return Node("Fft", attributes, [axis.length for axis in axes], shape, formula)(spectrum)


def _arguments(axes: list[_Axis], lengths: Sequence[Size]) -> tuple[list[Size], list[int]]:
    """PyTorch's `s` and `dim`."""
    return [-1 if length is None else length for length in lengths], [axis.dim for axis in axes]


def _attributes(axes: list[_Axis], norm: Norm, *, inverse: bool) -> dict[str, Attribute]:
    return {
        "axes": [axis.dim for axis in axes],
        "lengths": [length_code(axis.length) for axis in axes],
        "inverse": int(inverse),
        "real_input": int(not inverse),
        "onesided": 1,
        "norm": norm or "backward",
        "scale": 1.0,
        "modes": [axis.low for axis in axes],
        "negative_modes": [axis.high for axis in axes],
    }
