"""Arithmetic and the usual functions, element by element. Each has PyTorch's branch cuts."""

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from dftops.torch._export.rules.call import RULES, Call
from dftops.torch._export.rules.numbers import Complex, cast

Formula = TypeVar("Formula", bound=Callable[..., Any])

# Up to this power, products are more exact than a logarithm.
_MAX_MULTIPLIED = 64


def elementwise(*names: str, widens: bool = True) -> Callable[[Formula], Formula]:
    """The formula gets each operand as a `Complex`. Unless it is exact, halves are widened."""

    def register(formula: Formula) -> Formula:
        def apply(call: Call) -> Any:
            operands = [x for x in call.operands if x is not None]
            dtype = call.dtype
            if dtype == torch.bool:
                types = [x.dtype for x in operands if isinstance(x, Tensor | Complex)]
                dtype = functools.reduce(torch.promote_types, types, torch.float32)  # type: ignore[arg-type]
            if widens:
                dtype = torch.promote_types(dtype.to_real(), torch.float32)
            return formula(*(Complex.of(cast(x, dtype)) for x in operands))

        RULES.update(dict.fromkeys(names, apply))
        return formula

    return register


ONE = Complex(1, None)


def is_nonzero(z: Complex) -> Tensor:
    return (z.real != 0) | (z.imag != 0)


@elementwise("eq")
def _equal(z: Complex, w: Complex) -> Tensor:
    z, w = (z, w) if z.dtype else (w, z)
    real, imag = (0 if part is None else part for part in w.terms)
    is_equal: Tensor = (z.real == real) & (z.imag == imag)
    return is_equal


@elementwise("abs")
def magnitude(z: Complex) -> Tensor:
    if z.is_paired:
        norm: Tensor = torch.linalg.vector_norm(z.pairs, dim=-1)
        return norm
    return z.real.abs() if z.is_real else (z.real * z.real + z.imag * z.imag).sqrt()


@elementwise("angle")
def angle(z: Complex) -> Tensor:
    return _atan2(z.imag, z.real)


@elementwise("polar")
def _polar(size: Complex, phase: Complex) -> Complex:
    return Complex(size.real * phase.real.cos(), size.real * phase.real.sin())


@elementwise("sgn")
def _direction(z: Complex) -> Complex:
    size = magnitude(z)
    return z / torch.where(size == 0, 1, size)


@elementwise("exp")
def exp(z: Complex) -> Complex:
    turn = Complex(z.imag.cos(), z.imag.sin())
    return turn if z.terms[0] is None else turn * z.real.exp()


@elementwise("log")
def log(z: Complex) -> Complex:
    return Complex(magnitude(z).log(), angle(z))


@elementwise("sqrt")
def _sqrt(z: Complex) -> Complex:
    """The larger part comes from a sum and the smaller from a quotient, so nothing cancels."""
    larger = ((magnitude(z) + z.real.abs()) / 2).sqrt()
    smaller = z.imag.abs() / torch.where(larger == 0, 1, 2 * larger)
    is_left = z.real < 0
    # This sum has the sign of the imaginary part, even if that is -0.
    sign = (z.imag + z.imag.reciprocal()).sign()
    return Complex(
        torch.where(is_left, smaller, larger), torch.where(is_left, larger, smaller) * sign
    )


@elementwise("pow")
def _power(base: Complex, exponent: Complex) -> Complex:
    if base.dtype is None:
        return exp(exponent * cmath.log(complex(*(part or 0 for part in base.terms))))
    power = exponent.terms[0] if exponent.is_real else None
    if isinstance(power, int | float) and power == 0.5:
        return _sqrt(base)
    if isinstance(power, int | float) and power % 1 == 0 and abs(power) <= _MAX_MULTIPLIED:
        result = _whole_power(base, int(abs(power)))
        return ONE / result if power < 0 else result
    if power is None:
        is_zero = ~is_nonzero(base) & (exponent.terms[0] is not None and exponent.terms[0] > 0)
        return _chosen(~is_zero, exp(log(base) * exponent), 0)
    return _polar(Complex.of(magnitude(base) ** power), Complex.of(angle(base) * power))


def _whole_power(z: Complex, power: int) -> Complex:
    if power <= 1:
        return z if power else Complex.of(torch.ones_like(z.real))
    root = _whole_power(z, power // 2)
    return root * root * z if power % 2 else root * root


@elementwise("sin")
def _sin(z: Complex) -> Complex:
    sinh, cosh = _sinh_and_cosh(z.imag)
    return Complex(z.real.sin() * cosh, z.real.cos() * sinh)


@elementwise("cos")
def _cos(z: Complex) -> Complex:
    sinh, cosh = _sinh_and_cosh(z.imag)
    return Complex(z.real.cos() * cosh, -z.real.sin() * sinh)


@elementwise("tanh")
def _tanh(z: Complex) -> Complex:
    """In this form nothing overflows for a large real part."""
    tanh, sin, cos = z.real.tanh(), z.imag.sin(), z.imag.cos()
    return Complex(tanh * cos, sin) / Complex(cos, tanh * sin)


@elementwise("sigmoid")
def _sigmoid(z: Complex) -> Complex:
    """On each side, in the form whose exponential cannot overflow."""
    is_left = z.real < 0
    small = exp(Complex(-z.real.abs(), torch.where(is_left, z.imag, -z.imag)))
    return _chosen(is_left, small, 1) / (small + 1)


def _chosen(condition: Tensor, z: Complex, otherwise: float) -> Complex:
    return Complex(torch.where(condition, z.real, otherwise), torch.where(condition, z.imag, 0))


# The next three are Kahan's formulas, from "Branch cuts for complex elementary functions".


@elementwise("asin")
def _asin(z: Complex) -> Complex:
    s, t = _sqrt(ONE - z), _sqrt(ONE + z)
    return Complex(_atan2(z.real, (s * t).real), _asinh((s.conj() * t).imag))


@elementwise("acos")
def _acos(z: Complex) -> Complex:
    s, t = _sqrt(ONE - z), _sqrt(ONE + z)
    return Complex(2 * _atan2(s.real, t.real), _asinh((t.conj() * s).imag))


@elementwise("acosh")
def _acosh(z: Complex) -> Complex:
    s, t = _sqrt(z - 1), _sqrt(z + 1)
    return Complex(_asinh((s.conj() * t).real), 2 * _atan2(s.imag, t.real))


@elementwise("atanh")
def _atanh(z: Complex) -> Complex:
    return (log(ONE + z) - log(ONE - z)) * 0.5


# ONNX Runtime has the next three only in float32.


def _sinh_and_cosh(x: Tensor) -> tuple[Tensor, Tensor]:
    if x.dtype != torch.float64:
        return x.sinh(), x.cosh()
    cosh = (x.exp() + (-x).exp()) / 2
    return x.tanh() * cosh, cosh


def _asinh(x: Tensor) -> Tensor:
    return (
        x.asinh() if x.dtype != torch.float64 else x.sign() * (x.abs() + (x * x + 1).sqrt()).log()
    )


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    if x.dtype != torch.float64:
        return torch.atan2(y, x)
    # Turned back by the rough angle, the number's own angle is so small that it equals its tangent.
    rough = torch.atan2(y.float(), x.float()).double()
    along, across = x * rough.cos() + y * rough.sin(), y * rough.cos() - x * rough.sin()
    return rough + across / torch.where(along == 0, 1, along)


# Those that take one line.
elementwise("add", widens=False)(lambda z, w, alpha=ONE: z + w * alpha)
elementwise("sub", widens=False)(lambda z, w, alpha=ONE: z - w * alpha)
elementwise("rsub", widens=False)(lambda z, w, alpha=ONE: w - z * alpha)
elementwise("mul", widens=False)(operator.mul)
elementwise("neg", "_neg_view", widens=False)(operator.neg)
elementwise("div", "true_divide")(operator.truediv)
elementwise("reciprocal")(lambda z: ONE / z)
elementwise("isnan")(lambda z: z.real.isnan() | z.imag.isnan())
elementwise("isinf")(lambda z: z.real.isinf() | z.imag.isinf())
elementwise("isfinite")(lambda z: z.real.isfinite() & z.imag.isfinite())
elementwise("logical_not")(lambda z: ~is_nonzero(z))
elementwise("logical_and")(lambda z, w: is_nonzero(z) & is_nonzero(w))
elementwise("logical_or")(lambda z, w: is_nonzero(z) | is_nonzero(w))
elementwise("logical_xor")(lambda z, w: is_nonzero(z) ^ is_nonzero(w))
elementwise("ne")(lambda z, w: ~_equal(z, w))
elementwise("rsqrt")(lambda z: ONE / _sqrt(z))
elementwise("expm1")(lambda z: exp(z) - 1)
elementwise("exp2")(lambda z: exp(z * math.log(2)))
elementwise("log1p")(lambda z: log(z + 1))
elementwise("log2")(lambda z: log(z) / math.log(2))
elementwise("log10")(lambda z: log(z) / math.log(10))
elementwise("sinh")(lambda z: _sin(z * 1j) * -1j)
elementwise("cosh")(lambda z: _cos(z * 1j))
elementwise("tan")(lambda z: _tanh(z * 1j) * -1j)
elementwise("asinh")(lambda z: _asin(z * 1j) * -1j)
elementwise("atan")(lambda z: _atanh(z * 1j) * -1j)
