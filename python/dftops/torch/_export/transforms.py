"""The calls of `torch.fft`, each of which becomes one `Fft` node."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from dftops.torch._fft import listed_axes
from dftops.torch._node import Attribute, Size, length_code, write_node

# Whether it is inverse, and whether it is onesided.
_KINDS = {
    "fft": (False, False),
    "ifft": (True, False),
    "rfft": (False, True),
    "irfft": (True, True),
    "hfft": (False, True),
    "ihfft": (True, True),
}
_GIVING_REAL = ("irfft", "hfft")


# PyTorch's own operators would fix some free lengths, and refuse half precision on a CPU.
@torch.library.custom_op("dftops::transform", mutates_args=())
def transform(x: Tensor, kind: str, lengths: list[int], axes: list[int], norm: str) -> Tensor:
    """`torch.fft`'s function of that `kind`, over several axes."""
    result: Tensor = getattr(torch.fft, f"{kind}n")(x, lengths, axes, norm)
    return result.resolve_conj().contiguous()


@transform.register_fake
def _(x: Tensor, kind: str, lengths: list[int], axes: list[int], norm: str) -> Tensor:
    dtype = x.dtype.to_real() if kind in _GIVING_REAL else x.dtype.to_real().to_complex()
    return x.new_empty(_result_shape(x.shape, kind, lengths, axes), dtype=dtype)


def write_fft(
    x: Tensor, is_real: bool, kind: str, lengths: Sequence[Size], axes: Sequence[int], norm: str
) -> Tensor:
    """The node for `transform`. A complex tensor ends in an axis of 2, on both sides."""
    shape = x.shape if is_real else x.shape[:-1]
    defaults = _default_lengths(shape, kind, axes)
    # A free length costs the node an input, unless it is the default.
    stated = [
        None if statically_known_true(length == default) else length
        for length, default in zip(lengths, defaults, strict=True)
    ]
    is_inverse, is_onesided = _KINDS[kind]
    attributes: dict[str, Attribute] = {
        "axes": list(axes),
        "lengths": list(map(length_code, stated)),
        "inverse": int(is_inverse),
        "real_input": int(is_real),
        "onesided": int(is_onesided),
        "norm": norm,
        "scale": 1.0,
        "modes": [0] * len(axes),
        "negative_modes": [0] * len(axes),
    }
    result_shape = _result_shape(shape, kind, lengths, axes)
    result_shape += [] if kind in _GIVING_REAL else [2]
    return write_node("Fft", attributes, stated, result_shape, [x])


def _default_lengths(shape: Sequence[Size], kind: str, axes: Sequence[int]) -> list[Size]:
    *others, last = (shape[axis] for axis in axes)
    return [*others, 2 * (last - 1) if kind in _GIVING_REAL else last]


def _result_shape(
    shape: Sequence[Size], kind: str, lengths: Sequence[Size], axes: Sequence[int]
) -> list[Size]:
    result = list(shape)
    for axis, length in zip(axes, lengths, strict=True):
        result[axis] = length
    if kind in ("rfft", "ihfft"):
        result[axes[-1]] = lengths[-1] // 2 + 1
    return result


def _over_axes(
    kind: str,
    default_dim: Any,
    input: Tensor,
    s: Sequence[Size] | None = None,
    dim: Any = ...,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    if not (input.is_floating_point() or input.is_complex()):
        input = input.to(torch.get_default_dtype())
    if not input.is_complex():
        spectrum_type = input.dtype.to_complex()
        input = input.to(spectrum_type if kind in _GIVING_REAL else spectrum_type.to_real())
    dim = default_dim if dim is ... else dim
    if dim in ((), []):
        return input.to(input.dtype.to_complex())
    axes, given = zip(*listed_axes(input.dim(), s, dim), strict=True)
    defaults = _default_lengths(input.shape, kind, axes)
    lengths = [usual if n is None else n for n, usual in zip(given, defaults, strict=True)]
    result: Tensor = transform(input, kind, lengths, list(axes), norm or "backward")
    return result if out is None else out.copy_(result)


def _over_one_axis(
    kind: str,
    input: Tensor,
    n: Size | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    return _over_axes(kind, [dim], input, None if n is None else [n], norm=norm, out=out)


REPLACED: dict[Any, Callable[..., Any]] = {}
for _kind in _KINDS:
    REPLACED[getattr(torch.fft, _kind)] = functools.partial(_over_one_axis, _kind)
    REPLACED[getattr(torch.fft, f"{_kind}2")] = functools.partial(_over_axes, _kind, (-2, -1))
    REPLACED[getattr(torch.fft, f"{_kind}n")] = functools.partial(_over_axes, _kind, None)
