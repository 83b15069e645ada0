"""Windows, frequencies and grids of a free length, which PyTorch's own functions would fix."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from dftops.torch._node import Size

REPLACED: dict[Any, Callable[..., Any]] = {}


def _replaces(original: Callable[..., Tensor]) -> Callable[[Callable[..., Tensor]], Any]:
    """With fixed arguments the original stays, and its result becomes a constant."""

    def register(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def call(*args: Any, **kwargs: Any) -> Tensor:
            if not any(
                isinstance(x, torch.SymInt | torch.SymFloat) for x in (*args, *kwargs.values())
            ):
                return original(*args, **kwargs)
            dtype = kwargs.pop("dtype", None) or torch.get_default_dtype()
            for name in ("layout", "device", "pin_memory", "requires_grad"):
                kwargs.pop(name, None)
            precision = torch.promote_types(dtype.to_real(), torch.float32)
            return formula(precision, *args, **kwargs).to(dtype)

        REPLACED[original] = call
        return formula

    return register


def _fractions(dtype: torch.dtype, count: Size, has_end: bool) -> Tensor:
    """Even steps from 0 to 1."""
    return torch.arange(count).to(dtype).div(torch.sym_max(count - int(has_end), 1))


@_replaces(torch.hamming_window)
def _hamming(
    dtype: torch.dtype,
    window_length: Size,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
) -> Tensor:
    return alpha - beta * torch.cos(2 * math.pi * _fractions(dtype, window_length, not periodic))


@_replaces(torch.hann_window)
def _hann(dtype: torch.dtype, window_length: Size, periodic: bool = True) -> Tensor:
    return 0.5 - 0.5 * torch.cos(2 * math.pi * _fractions(dtype, window_length, not periodic))


@_replaces(torch.blackman_window)
def _blackman(dtype: torch.dtype, window_length: Size, periodic: bool = True) -> Tensor:
    angles = 2 * math.pi * _fractions(dtype, window_length, not periodic)
    return 0.42 - 0.5 * torch.cos(angles) + 0.08 * torch.cos(2 * angles)


@_replaces(torch.bartlett_window)
def _bartlett(dtype: torch.dtype, window_length: Size, periodic: bool = True) -> Tensor:
    return 1 - (2 * _fractions(dtype, window_length, not periodic) - 1).abs()


@_replaces(torch.kaiser_window)
def _kaiser(
    dtype: torch.dtype, window_length: Size, periodic: bool = True, beta: float = 12.0
) -> Tensor:
    # I0(beta sqrt(u)) is the sum of u^k (beta / 2)^2k / k!^2, whose terms vanish past k = beta.
    terms = [1.0]
    for k in range(1, math.ceil(abs(beta)) + 12):
        terms.append(terms[-1] * (beta / (2 * k)) ** 2)
    u = 1 - (2 * _fractions(dtype, window_length, not periodic) - 1) ** 2
    total = torch.zeros_like(u)
    for term in reversed(terms):
        total = total * u + term / sum(terms)
    return total


@_replaces(torch.fft.fftfreq)
def _fftfreq(dtype: torch.dtype, n: Size, d: float = 1.0) -> Tensor:
    return torch.cat([torch.arange((n + 1) // 2), torch.arange(-(n // 2), 0)]).to(dtype).div(n) / d


@_replaces(torch.fft.rfftfreq)
def _rfftfreq(dtype: torch.dtype, n: Size, d: float = 1.0) -> Tensor:
    return torch.arange(n // 2 + 1).to(dtype).div(n) / d


@_replaces(torch.linspace)
def _linspace(dtype: torch.dtype, start: Any, end: Any, steps: Size) -> Tensor:
    return _fractions(dtype, steps, has_end=True).mul(end - start).add(start)


@_replaces(torch.logspace)
def _logspace(dtype: torch.dtype, start: Any, end: Any, steps: Size, base: float = 10.0) -> Tensor:
    return torch.exp(math.log(base) * _linspace(dtype, start, end, steps))
