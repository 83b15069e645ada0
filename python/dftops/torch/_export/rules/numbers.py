"""A complex tensor that is made of real ones, and its arithmetic."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from dftops.torch._node import Size

# A tensor, a number, or `None` for a part that is known to be zero and so needs no arithmetic.
Part: TypeAlias = Any

# TensorRT's limit.
MAX_AXES = 8


class Complex:
    """It is held as the operation that made it gave it, and turned into the other form on demand.

    *Pairs* are one tensor that ends in an axis of 2. *Parts* are two, real and imaginary.
    """

    def __init__(self, real: Part, imag: Part) -> None:
        tensors = [part for part in (real, imag) if isinstance(part, Tensor)]
        self.shape = broadcast_shape(*(part.shape for part in tensors))
        self.dtype = tensors[0].dtype if tensors else None
        self.is_paired = False
        self.terms = real, imag

    @classmethod
    def of_pairs(cls, pairs: Tensor) -> "Complex":
        z = cls.__new__(cls)
        z.shape, z.dtype, z.is_paired, z.pairs = list(pairs.shape[:-1]), pairs.dtype, True, pairs
        return z

    @classmethod
    def of(cls, value: Any) -> "Complex":
        if isinstance(value, complex):
            return cls(None if value.imag and not value.real else value.real, value.imag or None)
        return value if isinstance(value, Complex) else cls(value, None)

    @functools.cached_property
    def terms(self) -> tuple[Part, Part]:
        """The parts, each of which may be a number or have a shape that broadcasts."""
        return self.pairs.select(-1, 0), self.pairs.select(-1, 1)

    @functools.cached_property
    def real(self) -> Tensor:
        return self._whole(self.terms[0])

    @functools.cached_property
    def imag(self) -> Tensor:
        return self._whole(self.terms[1])

    @functools.cached_property
    def pairs(self) -> Tensor:
        return torch.stack([self.real, self.imag], -1)

    def _whole(self, part: Part) -> Tensor:
        if isinstance(part, Tensor):
            return broadcast(part, self.shape)
        return torch.full(self.shape, 0 if part is None else part, dtype=self.dtype)

    @property
    def is_real(self) -> bool:
        return not self.is_paired and self.terms[1] is None

    @property
    def may_be_paired(self) -> bool:
        return self.dtype is not None and len(self.shape) < MAX_AXES

    def each_part(self, linear: Callable[[Any], Any]) -> "Complex":
        """For an elementwise function that keeps 0."""
        if self.is_paired:
            return Complex.of_pairs(linear(self.pairs))
        return Complex(*(None if part is None else linear(part) for part in self.terms))

    def conj(self) -> "Complex":
        if self.is_paired:
            return Complex.of_pairs(self.pairs * torch.tensor([1, -1], dtype=self.dtype))
        return Complex(self.terms[0], _negated(self.terms[1]))

    def __neg__(self) -> "Complex":
        return self.each_part(_negated)

    def __add__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        if self.is_paired and other.is_paired:
            return Complex.of_pairs(self.pairs + other.pairs)
        return Complex(*map(_sum, self.terms, other.terms))

    def __sub__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        if self.is_paired and other.is_paired:
            return Complex.of_pairs(self.pairs - other.pairs)
        return Complex(*map(_difference, self.terms, other.terms))

    def __mul__(self, other: Any) -> "Complex":
        z, w = (Complex.of(other), self) if self.is_real else (self, Complex.of(other))
        if w.is_real:
            return z._by_real(_product, w.terms[0])
        # In float64 the product is written out, because TensorRT refuses our node in that type.
        is_node = z.may_be_paired and w.may_be_paired and z.dtype != torch.float64
        if is_node and (z.is_paired or w.is_paired):
            return _product_node(z, w)
        return bilinear(_product, z, w)

    def __truediv__(self, other: Any) -> "Complex":
        other = Complex.of(other)
        if other.is_real:
            return self._by_real(operator.truediv, other.terms[0])
        if other.dtype is None:
            return self * (1 / complex(*(part or 0 for part in other.terms)))
        # With its larger part scaled to 1, the divisor's square neither overflows nor vanishes.
        size = torch.maximum(other.real.abs(), other.imag.abs())
        real, imag = other.real / size, other.imag / size
        divisor: Tensor = (real * real + imag * imag) * size
        return bilinear(_product, self, Complex(real, -imag))._by_real(operator.truediv, divisor)

    def _by_real(self, operation: Callable[[Any, Any], Any], factor: Part) -> "Complex":
        if isinstance(factor, Tensor) and factor.dim() and self.is_paired:
            if factor.dim() < MAX_AXES:
                return Complex.of_pairs(operation(self.pairs, factor.unsqueeze(-1)))
            return Complex(*self.terms)._by_real(operation, factor)
        return self.each_part(lambda part: operation(part, factor))


def bilinear(product: Callable[[Any, Any], Any], z: Complex, w: Complex) -> Complex:
    """Any product of real operands that is linear in each, on complex ones."""

    def times(left: Part, right: Part) -> Part:
        return None if left is None or right is None else product(left, right)

    (a, b), (c, d) = z.terms, w.terms
    return Complex(_difference(times(a, c), times(b, d)), _sum(times(a, d), times(b, c)))


def as_real(value: Any) -> Any:
    """The pairs of a complex tensor of either kind. Any other value stays as it is."""
    if isinstance(value, Tensor):
        value = value.resolve_conj().resolve_neg()
        return torch.view_as_real(value) if value.is_complex() else value
    return value.pairs if isinstance(value, Complex) else value


def cast(value: Any, dtype: torch.dtype) -> Any:
    """Gives a tensor, or the parts of a `Complex`, the precision of that type."""
    precision = dtype.to_real() if dtype.is_complex else dtype
    if not isinstance(value, Tensor | Complex) or value.dtype == precision:
        return value
    if isinstance(value, Complex):
        return value.each_part(lambda part: cast(part, precision))
    return value.to(precision)


def is_one(size: Size) -> bool:
    return statically_known_true(size == 1)


def broadcast_shape(*shapes: Sequence[Size]) -> list[Size]:
    """Of shapes that are known to broadcast. Unlike PyTorch's, it asks nothing of free sizes."""
    rank = max(map(len, shapes), default=0)
    columns = zip(*([1] * (rank - len(shape)) + list(shape) for shape in shapes), strict=True)
    return [next((size for size in sizes if not is_one(size)), 1) for sizes in columns]


def broadcast(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """It writes no node if none is needed."""
    fits = x.dim() == len(shape) and list(map(is_one, x.shape)) == list(map(is_one, shape))
    return x if fits else x.expand(shape)


def _product_node(z: Complex, w: Complex) -> Complex:
    shape = [*broadcast_shape(z.shape, w.shape), 2]
    pairs = torch.onnx.ops.symbolic(
        "com.microsoft::ComplexMul", [z.pairs, w.pairs], dtype=z.pairs.dtype, shape=shape, version=1
    )
    return Complex.of_pairs(pairs)


def _negated(part: Part) -> Part:
    return None if part is None else -part


def _sum(left: Part, right: Part) -> Part:
    return right if left is None else left if right is None else left + right


def _difference(left: Part, right: Part) -> Part:
    return _negated(right) if left is None else left if right is None else left - right


def _product(left: Part, right: Part) -> Part:
    for factor, other in ((left, right), (right, left)):
        if isinstance(factor, int | float) and factor == 1:
            return other
    return left * right
