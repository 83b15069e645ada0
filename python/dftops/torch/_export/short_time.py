"""`torch.stft` and `torch.istft` with any of their arguments, as `Stft` and `Istft` nodes.

The nodes take real signals and real windows. Both transforms are linear in each of the two, so a
complex one is done part by part.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from dftops.torch import _stft
from dftops.torch._node import Size


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: Any = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    n_fft, hop_length, window = _framing(input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    if center and pad_mode not in ("reflect", "constant"):
        input = pad(input.unsqueeze(-2), [n_fft // 2] * 2, pad_mode).squeeze(-2)
        center = False
    elif align_to_window and not center:
        input = pad(input, [(n_fft - window.shape[0]) // 2] * 2)
    mode: Any = pad_mode if center else "constant"

    def of_real(signal: Tensor, window: Tensor) -> Tensor:
        pairs = _stft.stft(signal, n_fft, hop_length, None, window, center, mode, normalized)
        half = torch.view_as_complex(pairs)
        if onesided or (onesided is None and not is_complex):
            return half
        return torch.cat([half, half[..., 1 : (n_fft + 1) // 2, :].flip(-2).conj()], -2)

    spectrum = _by_parts(lambda x: _by_parts(lambda w: of_real(x, w), window), input)
    if return_complex or (return_complex is None and is_complex):
        return spectrum
    return torch.view_as_real(spectrum)


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Size | None = None,
    return_complex: bool = False,
) -> Tensor:
    n_fft, hop_length, window = _framing(input, n_fft, hop_length, win_length, window)
    bins = n_fft // 2 + 1

    def to_real(half: Tensor, window: Tensor, normalized: bool, divides: bool) -> Tensor:
        framing = _stft.Framing(half.real, n_fft, hop_length, None, window, center, normalized)
        return _stft.overlap_add(torch.view_as_real(half.resolve_conj()), framing, length, divides)

    if not return_complex:
        return to_real(input[..., :bins, :], window, normalized, divides=True)

    # The spectra of the signal's real and imaginary parts.
    mirrored = input.flip(-2).roll(1, -2)[..., :bins, :].conj()
    halves = [(input[..., :bins, :] + mirrored) * 0.5, (input[..., :bins, :] - mirrored) * -0.5j]

    def to_complex(window: Tensor, divides: bool) -> Tensor:
        return torch.complex(*(to_real(half, window, normalized, divides) for half in halves))

    if not window.is_complex():
        return to_complex(window, divides=True)
    frames_of_ones = pad(input.new_full((1, input.shape[-1]), n_fft), [0, 0, 0, bins - 1])
    envelope = _by_parts(
        lambda w: to_real(frames_of_ones, w, False, divides=False), window * window
    )
    signal = _by_parts(lambda w: to_complex(w, divides=False), window)
    return signal / torch.where(envelope == 0, 1, envelope)


def _framing(
    input: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, int | None, Tensor]:
    """A node's attributes hold the frame's length and the hop, so those cannot be free."""
    if window is None:
        window = torch.ones(win_length or n_fft, dtype=input.dtype.to_real())
    return int(n_fft), hop_length and int(hop_length), window


def _by_parts(linear: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return linear(x.real) + 1j * linear(x.imag) if x.is_complex() else linear(x)


REPLACED: dict[Any, Callable[..., Any]] = {
    torch.stft: stft,
    Tensor.stft: stft,
    torch.istft: istft,
    Tensor.istft: istft,
}
