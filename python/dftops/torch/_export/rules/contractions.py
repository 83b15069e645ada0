"""`einsum`, `matmul` and their relatives, as real matrix products; and convolutions."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from dftops.torch._export.rules.call import RULES_FOR_REAL, Call, rule
from dftops.torch._export.rules.numbers import MAX_AXES, Complex, bilinear, cast, is_one
from dftops.torch._node import in_example

# A letter of an equation, or for a broadcast axis its number, counted from the end.
Label: TypeAlias = Hashable

# The axes of 2 in the operands and in the result.
_PARTS_IN, _PARTS_OUT = "parts in", "parts out"


@dataclass(frozen=True)
class _Operand:
    value: Any
    labels: list[Label]

    @property
    def sizes(self) -> dict[Label, Any]:
        return dict(zip(self.labels, self.value.shape, strict=True))

    def moved(self, move: Any, labels: Sequence[Label]) -> "_Operand":
        """`move` takes a real tensor, and leaves alone any axes after the labelled ones."""
        z = self.value
        if not isinstance(z, Complex):
            return _Operand(move(z), list(labels))
        moved = (
            Complex.of_pairs(move(z.pairs)) if z.is_paired else Complex(move(z.real), move(z.imag))
        )
        return _Operand(moved, list(labels))

    def ordered(self, labels: Sequence[Label]) -> Any:
        """Its value with these axes. Those that it lacks have the length 1."""
        order = [self.labels.index(label) for label in labels if label in self.labels]

        def move(x: Tensor) -> Tensor:
            if order != sorted(order):
                x = x.permute(*order, *range(len(order), x.dim()))
            for axis, label in enumerate(labels):
                x = x if label in self.labels else x.unsqueeze(axis)
            return x

        return self.moved(move, labels).value


@rule("einsum")
@rule("einsum", table=RULES_FOR_REAL)
def _einsum(call: Call) -> Any:
    equation, tensors = call.operands[:2]
    if not (call.dtype.is_floating_point or call.dtype.is_complex):
        return call.as_it_is()
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    labels = [
        _labels(*each)
        for each in zip(inputs.split(","), (len(x.shape) for x in tensors), strict=True)
    ]
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    return _contract(call, tensors, labels, _labels(output, call.result_rank))


def _labels(letters: str, rank: int) -> list[Label]:
    before, _, after = letters.partition("...")
    return [*before, *range(len(before) + len(after) - rank, 0), *after]


@rule("matmul", "mm", "bmm", "mv", "dot")
def _matmul(call: Call) -> Any:
    left, right = operands = call.operands[:2]
    rows, columns = "i" * (len(left.shape) > 1), "k" * (len(right.shape) > 1)
    labels = [_labels(f"...{rows}j", len(left.shape)), _labels(f"...j{columns}", len(right.shape))]
    return _contract(call, operands, labels, _labels(f"...{rows}{columns}", call.result_rank))


@rule("addbmm")
def _add_summed_products(call: Call) -> Any:
    x, left, right, beta, alpha = call.operands
    total = Complex.of(_contract(call, [left, right], [[*"bij"], [*"bjk"]], [*"ik"])) * alpha
    return total + Complex.of(x) * beta if beta else total


@rule("tensordot")
def _tensordot(call: Call) -> Any:
    left, right, left_axes, right_axes = call.operands
    first: list[Label] = [("left", axis) for axis in range(len(left.shape))]
    second: list[Label] = [("right", axis) for axis in range(len(right.shape))]
    for left_axis, right_axis in zip(left_axes, right_axes, strict=True):
        second[right_axis] = first[left_axis]
    output = [label for label in first + second if (first + second).count(label) == 1]
    return _contract(call, [left, right], [first, second], output)


def _contract(
    call: Call, values: Sequence[Any], labels: list[list[Label]], output: list[Label]
) -> Any:
    operands = [
        _Operand(_plain(cast(x, call.dtype)), each) for x, each in zip(values, labels, strict=True)
    ]
    operands = [_without_repeats(each) for each in operands]
    long = {label for each in operands for label, size in each.sizes.items() if not is_one(size)}
    operands = [_without_broadcast(each, long) for each in operands]

    def wanted_after(*taken: _Operand) -> set[Label]:
        others = (each for each in operands if not any(each is one for one in taken))
        return {*output, *(label for each in others for label in each.labels)}

    def cost(pair: tuple[_Operand, _Operand]) -> tuple[bool, int]:
        """An outer product comes last, and otherwise the smallest result first."""
        sizes = pair[0].sizes | pair[1].sizes
        count = _count([sizes[label] for label in sizes.keys() & wanted_after(*pair)])
        return set(pair[0].labels).isdisjoint(pair[1].labels), count

    operands = [_summed(each, wanted_after(each)) for each in operands]
    while len(operands) > 1:
        pair = min(itertools.combinations(operands, 2), key=cost)
        product = _product(*pair, wanted_after(*pair))
        operands = [
            product,
            *(each for each in operands if each is not pair[0] and each is not pair[1]),
        ]
    return operands[0].ordered(output)


def _plain(value: Any) -> Any:
    return value.real if isinstance(value, Complex) and value.is_real else value


def _without_repeats(operand: _Operand) -> _Operand:
    """A label that stands twice takes a diagonal."""
    labels = operand.labels
    for first, second in itertools.combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            diagonal = operand.moved(
                lambda x: x.diagonal(0, first, second).movedim(-1, first),  # noqa: B023
                labels[:second] + labels[second + 1 :],
            )
            return _without_repeats(diagonal)
    return operand


def _without_broadcast(operand: _Operand, long: set[Label]) -> _Operand:
    kept = [label for label, size in operand.sizes.items() if label not in long or not is_one(size)]
    dropped = [axis for axis, label in enumerate(operand.labels) if label not in kept]
    return operand.moved(lambda x: x.squeeze(dropped), kept) if dropped else operand


def _summed(operand: _Operand, wanted: set[Label]) -> _Operand:
    axes = [axis for axis, label in enumerate(operand.labels) if label not in wanted]
    kept = [label for label in operand.labels if label in wanted]
    return operand.moved(lambda x: x.sum(axes), kept) if axes else operand


def _count(sizes: Sequence[Any]) -> int:
    """In the example. It only chooses between ways that are all right, so it fixes no size."""
    return math.prod(map(in_example, sizes))


def _product(left: _Operand, right: _Operand, wanted: set[Label]) -> _Operand:
    labels = [label for label in dict.fromkeys(left.labels + right.labels) if label in wanted]
    small, large = sorted([left, right], key=lambda each: _count(each.value.shape))
    complex_ones = [each for each in (small, large) if isinstance(each.value, Complex)]
    if wanted.issuperset(left.labels + right.labels):
        factors = [each.ordered(labels) for each in (left, right)]
        return _Operand(
            Complex.of(factors[0]) * factors[1] if complex_ones else factors[0] * factors[1], labels
        )
    if not complex_ones:
        return _real_product(left, right, wanted)

    ranks = (len(small.labels) + len(complex_ones), len(large.labels) + 1, len(labels) + 1)
    if max(ranks) > MAX_AXES:

        def of_parts(a: Tensor, b: Tensor) -> Any:
            operands = _Operand(a, left.labels), _Operand(b, right.labels)
            return _real_product(*operands, wanted).ordered(labels)

        whole = (
            Complex(x.real, x.imag) if isinstance(x, Complex) else Complex.of(x)
            for x in (left.value, right.value)
        )
        return _Operand(bilinear(of_parts, *whole), labels)

    if len(complex_ones) == 1:
        (paired,) = complex_ones
        other = large if paired is small else small
        operands = _Operand(paired.value.pairs, [*paired.labels, _PARTS_OUT]), other
    else:
        # Each number of the smaller operand becomes a real 2 by 2 block: its products by 1 and i.
        z = small.value
        blocks = torch.stack([z.pairs, (z * 1j).pairs], -2)
        operands = (
            _Operand(large.value.pairs, [*large.labels, _PARTS_IN]),
            _Operand(blocks, [*small.labels, _PARTS_IN, _PARTS_OUT]),
        )
    result = _real_product(*operands, {*wanted, _PARTS_OUT})
    labels = [label for label in result.labels if label != _PARTS_OUT]
    return _Operand(Complex.of_pairs(result.ordered([*labels, _PARTS_OUT])), labels)


def _real_product(left: _Operand, right: _Operand, wanted: set[Label]) -> _Operand:
    """One `MatMul`, with as many axes as are needed merged into each of its three."""
    shared = [label for label in left.labels if label in right.labels]
    batch = [label for label in shared if label in wanted]
    summed = [label for label in shared if label not in wanted]
    rows, columns = (
        [label for label in each.labels if label not in shared] for each in (left, right)
    )
    sizes = left.sizes | right.sizes

    def matrices(operand: _Operand, *groups: list[Label]) -> Tensor:
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        x: Tensor = operand.ordered([label for group in groups for label in group])
        return x.reshape(shape)

    batches = [batch] if batch else []
    product = matrices(left, *batches, rows, summed) @ matrices(right, *batches, summed, columns)
    labels = batch + rows + columns
    return _Operand(product.reshape([sizes[label] for label in labels]), labels)


@rule("convolution")
def _convolution(call: Call) -> Any:
    x, weight, bias = (None if each is None else Complex.of(each) for each in call.operands[:3])
    assert x and weight
    whole = (Complex(z.real, None if z.is_real else z.imag) for z in (x, weight))
    result = bilinear(lambda a, b: call.on_real(input=a, weight=b, bias=None), *whole)
    if bias is None:
        return result
    shape = [-1] + [1] * (call.result_rank - 2)
    return result + Complex(bias.real.reshape(shape), bias.imag.reshape(shape))
