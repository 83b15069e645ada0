"""The short-time transform of real signals, and its inverse."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from dftops.torch._node import Attribute, Node, Size, as_complex, check_real, length_code


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: Literal["reflect", "constant"] = "reflect",
    normalized: bool = False,
) -> Tensor:
    """`torch.stft`, from `[..., samples]` to `[..., bins, frames, 2]`."""
    check_real("input", input)
    if pad_mode not in ("reflect", "constant"):
        raise ValueError(f"pad_mode is {pad_mode!r}, and must be 'reflect' or 'constant'")
    framing = Framing(input, n_fft, hop_length, win_length, window, center, normalized)
    *batch, samples = input.shape

    def formula(_: Sequence[Size], signal: Tensor, window: Tensor) -> Tensor:
        rows = signal.reshape(-1, signal.shape[-1])
        spectra = torch.stft(
            rows, window=window, pad_mode=pad_mode, return_complex=True, **framing.arguments
        )
        return torch.view_as_real(spectra.reshape(*signal.shape[:-1], *spectra.shape[1:]))

    attributes = framing.attributes(len(batch)) | {"pad_mode": pad_mode}
    frames = (samples - framing.first_span) // framing.hop_length + 1
    node = Node("Stft", attributes, [], [*batch, n_fft // 2 + 1, frames, 2], formula)
    return node(input, framing.window)


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    *,
    length: Size | None = None,
) -> Tensor:
    """`torch.istft`, from `[..., bins, frames, 2]` to `[..., samples]`."""
    check_real("input", input)
    framing = Framing(input, n_fft, hop_length, win_length, window, center, normalized)
    return overlap_add(input, framing, length, divides=True)


def overlap_add(input: Tensor, framing: "Framing", length: Size | None, divides: bool) -> Tensor:
    """The inverse. Only while it is exported can it leave out the division by the envelope."""
    *batch, _, frames, _ = input.shape

    def formula(lengths: Sequence[Size], spectrum: Tensor, window: Tensor) -> Tensor:
        spectra = as_complex(spectrum.reshape(-1, *spectrum.shape[-3:]))
        rows = torch.istft(spectra, window=window, length=lengths[0], **framing.arguments)
        return rows.reshape(*spectrum.shape[:-3], -1)

    attributes = framing.attributes(len(batch))
    attributes |= {"length": length_code(length), "envelope": int(divides)}
    samples = (frames - 1) * framing.hop_length + framing.first_span if length is None else length
    return Node("Istft", attributes, [length], [*batch, samples], formula)(input, framing.window)


class Framing:
    """The arguments that both directions share, with PyTorch's defaults."""

    def __init__(
        self,
        input: Tensor,
        n_fft: int,
        hop_length: int | None,
        win_length: int | None,
        window: Tensor | None,
        center: bool,
        normalized: bool,
    ) -> None:
        if window is None:
            window = torch.ones(win_length or n_fft, dtype=input.dtype, device=input.device)
        check_real("window", window)
        given = operator.index(window.shape[-1])
        if win_length not in (None, given):
            raise ValueError(f"win_length is {win_length}, but the window has {given} samples")
        self.window = window.to(input.dtype)
        self.n_fft, self.normalized = n_fft, normalized
        self.hop_length = n_fft // 4 if hop_length is None else hop_length
        self.pad_length = n_fft // 2 if center else 0
        # The length of a signal that gives one frame.
        self.first_span = n_fft - 2 * self.pad_length
        self.arguments: dict[str, Any] = {
            "n_fft": n_fft,
            "hop_length": self.hop_length,
            "win_length": given,
            "center": center,
            "normalized": normalized,
        }

    def attributes(self, batch_rank: int) -> dict[str, Attribute]:
        return {
            "frame_length": self.n_fft,
            "hop_length": self.hop_length,
            "pad_length": self.pad_length,
            "norm": "ortho" if self.normalized else "backward",
            "scale": 1.0,
            "perm": [*range(batch_rank), batch_rank + 1, batch_rank],
        }
