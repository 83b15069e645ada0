"""The operations that make complex tensors, take them apart, or change their type."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from dftops.torch._export import transforms
from dftops.torch._export.errors import Unsupported
from dftops.torch._export.rules import moves
from dftops.torch._export.rules.call import Call, operator_name, rule
from dftops.torch._export.rules.numbers import MAX_AXES, Complex, as_real, cast

# The factor of `aten._fft_r2c` and its relatives: none, 1 / sqrt(n), or 1 / n.
_FORWARD_NORMS = ("backward", "ortho", "forward")


def chosen_part(call: Call, values: dict[Node, Any]) -> Tensor | None:
    """`z.real` and `z.imag` are traced as selections from the pairs, which need not be made."""
    source = call.node.args[0] if call.name == "select" else None
    if not (isinstance(source, Node) and operator_name(source.target) == "view_as_real"):
        return None
    pairs, axis, index = call.operands
    z = values.get(source.all_input_nodes[0])
    if z is None or axis not in (-1, pairs.dim() - 1) or not isinstance(index, int):
        return None
    part: Tensor = z.imag if index % 2 else z.real
    return part


@rule("view_as_real", "view_as_real_copy")
def _view_as_real(call: Call) -> Any:
    return call.operands[0].pairs


@rule("view_as_complex", "view_as_complex_copy")
def _view_as_complex(call: Call) -> Any:
    return Complex.of_pairs(call.operands[0])


@rule("view", "view_copy")
def _view(call: Call) -> Any:
    x, dtype = call.operands
    if not isinstance(dtype, torch.dtype):
        return moves.move(call)
    if x.dtype != dtype.to_real():
        raise Unsupported("a complex tensor's bits can be viewed only as its own parts")
    flat = x.pairs.flatten(-2) if isinstance(x, Complex) else x
    return Complex.of_pairs(flat.unflatten(-1, (-1, 2))) if dtype.is_complex else flat


@rule("complex")
def _complex(call: Call) -> Any:
    return Complex(*call.operands)


@rule("real", "imag")
def _part(call: Call) -> Any:
    return getattr(call.operands[0], call.name)


@rule("_conj", "conj", "conj_physical", "_conj_physical", "_conj_copy")
def _conjugate(call: Call) -> Any:
    return call.operands[0].conj()


@rule("_to_copy", "convert_element_type")
def _convert(call: Call) -> Any:
    return _converted(call.operands[0], call.dtype)


@rule("copy")
def _copy(call: Call) -> Any:
    target, source = call.operands[:2]
    return (
        moves.move(call)
        if isinstance(target, Complex)
        else call.on_real(src=_converted(source, call.dtype))
    )


def _converted(x: Any, dtype: torch.dtype) -> Any:
    if dtype == torch.bool:
        return (x.real != 0) | (x.imag != 0)
    return x if dtype.is_complex else x.real


@rule("sym_size")
def _size(call: Call) -> Any:
    z, axis = call.operands
    return z.shape[axis]


@rule("sym_numel")
def _count(call: Call) -> Any:
    return call.operands[0].real.numel()


def _shape_to_make(call: Call) -> list[Any]:
    if call.name == "scalar_tensor":
        return []
    return list(call.arguments["size"] if "size" in call.arguments else call.operands[0].shape)


def _with_relatives(*names: str) -> list[str]:
    return [form for name in names for form in (name, f"{name}_like", f"new_{name}")]


@rule(*_with_relatives("zeros", "ones", "full", "empty", "empty_strided", "empty_permuted"))
@rule("scalar_tensor")
def _fill(call: Call) -> Any:
    usual = call.arguments.get("s", int("ones" in call.name))
    value, shape = call.arguments.get("fill_value", usual), _shape_to_make(call)
    real, imag = (value.real, value.imag) if isinstance(value, complex) else (value, 0)
    dtype = call.dtype.to_real() if call.dtype.is_complex else call.dtype
    if call.dtype.is_complex and value == 0 and len(shape) < MAX_AXES:
        return Complex.of_pairs(torch.zeros([*shape, 2], dtype=dtype))
    filled = torch.full(shape, real, dtype=dtype)
    return Complex(filled, imag or None) if call.dtype.is_complex else filled


@rule("rand", "rand_like", "randn", "randn_like")
def _draw(call: Call) -> Any:
    draw = torch.randn if call.name.startswith("randn") else torch.rand
    if not call.dtype.is_complex:
        return draw(_shape_to_make(call), dtype=call.dtype)
    pairs = draw([*_shape_to_make(call), 2], dtype=call.dtype.to_real())
    # A complex normal number has a variance of 1 in all.
    return Complex.of_pairs(pairs * 0.5**0.5 if draw is torch.randn else pairs)


@rule("transform")
def _transform(call: Call) -> Any:
    return _fft(call, *call.operands)


@rule("_fft_r2c", "_fft_c2r", "_fft_c2c")
def _aten_transform(call: Call) -> Any:
    x, axes, factor, last = call.operands
    lengths = [x.shape[axis] for axis in axes]
    if call.name == "_fft_c2r":
        kind, lengths[-1] = "irfft", last
    elif call.name == "_fft_r2c":
        kind = "rfft" if last else "fft"
    else:
        kind = "fft" if last else "ifft"
    norms = _FORWARD_NORMS[::-1] if kind.startswith("i") else _FORWARD_NORMS
    return _fft(call, x, kind, lengths, axes, norms[factor])


def _fft(call: Call, x: Any, kind: str, *arguments: Any) -> Any:
    if isinstance(x, Complex) and x.is_real and call.dtype.is_complex:
        x = x.real
    result = transforms.write_fft(
        as_real(cast(x, call.dtype)), isinstance(x, Tensor), kind, *arguments
    )
    return Complex.of_pairs(result) if call.dtype.is_complex else result
