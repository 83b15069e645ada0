"""Transforms that do more in the same pass over memory."""

import operator
from typing import Any, Literal

from dftops._native import Operation
from dftops.fft._arguments import Ints, axes_and_lengths, in_place_of, positive, threads
from dftops.fft._tensors import take
from dftops.fft._transforms import Norm


def spectral_filter(
    x: Any,
    weights: Any,
    s: Ints | None = None,
    axes: Ints | None = None,
    *,
    dim: Ints | None = None,
    workers: int | None = None,
    out: Any = None,
) -> Any:
    """`irfftn(rfftn(x, s, axes) * weights, s, axes)` for a real `x`, with any padding cut off.

    `weights` broadcasts to the spectrum's shape. `s` defaults to the lengths of `x`, odd ones too.
    """
    axes = axes if dim is None else in_place_of(axes, None, dim)
    given = take(x)
    operation = Operation.filter(*axes_and_lengths(given.shape, s, axes))
    return given.run(operation, given.companion(weights, True), False, out, threads(workers))


def stft(
    x: Any,
    n_fft: int,
    hop_length: int,
    window: Any = None,
    *,
    center: bool = True,
    pad_mode: Literal["reflect", "constant"] = "reflect",
    norm: Norm = None,
    workers: int | None = None,
    out: Any = None,
) -> Any:
    """The spectra `[..., bins, frames]` of real signals `[..., samples]`, as `torch.stft`.

    A window shorter than `n_fft` is centred in the frame, and `None` is one of ones.
    `norm="ortho"` is PyTorch's `normalized`.
    """
    given = take(x)
    lengths = positive(n_fft, "n_fft"), positive(hop_length, "hop_length")
    operation = Operation.stft(*lengths, pad_mode if center else None, norm)
    window = given.window(window, lengths[0])
    return given.run(operation, window, True, out, threads(workers), transposed=True)


def istft(
    x: Any,
    n_fft: int,
    hop_length: int,
    window: Any = None,
    *,
    center: bool = True,
    length: int | None = None,
    norm: Norm = None,
    workers: int | None = None,
    out: Any = None,
) -> Any:
    """The inverse of `stft`, as `torch.istft`, except that a sample under no window is zero."""
    given = take(x)
    if length is not None and operator.index(length) < 0:
        raise ValueError(f"length is {length}, and must not be negative")
    lengths = positive(n_fft, "n_fft"), positive(hop_length, "hop_length")
    operation = Operation.istft(*lengths, bool(center), norm, length)
    return given.run(operation, given.window(window, lengths[0]), False, out, threads(workers))
