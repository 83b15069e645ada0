"""The reductions that are not sums. `moves` does the sums."""

from typing import Any

import torch

from dftops.torch._export.rules.call import Call, rule
from dftops.torch._export.rules.functions import angle, exp, is_nonzero, log, magnitude
from dftops.torch._export.rules.numbers import Complex, cast


def _on(call: Call, tensor: Any) -> Any:
    """The same reduction, of a real tensor."""
    changes = {"dtype": None} if "dtype" in call.arguments else {}
    return call.on_real(**{next(iter(call.arguments)): tensor}, **changes)


def _operand(call: Call) -> Complex:
    return Complex.of(
        cast(call.operands[0], torch.promote_types(call.dtype.to_real(), torch.float32))
    )


@rule("any", "all", "nonzero")
def _of_truth(call: Call) -> Any:
    return _on(call, is_nonzero(call.operands[0]))


@rule("linalg_vector_norm")
def _norm(call: Call) -> Any:
    z = _operand(call)
    # With no axes named, PyTorch's exporter forgets `keepdim`.
    axes = call.arguments["dim"] or list(range(len(z.shape))) or None
    return call.on_real(self=magnitude(z), dim=axes, dtype=None)


@rule("var")
def _variance(call: Call) -> Any:
    z = _operand(call)
    return _on(call, z.real) + _on(call, z.imag)


@rule("std")
def _deviation(call: Call) -> Any:
    z = _operand(call)
    return (_on(call, z.real).square() + _on(call, z.imag).square()).sqrt()


@rule("prod")
def _product(call: Call) -> Any:
    z = _operand(call)
    phase = angle(z).sum(call.arguments.get("dim"), call.arguments.get("keepdim", False))
    return exp(Complex(None, phase)) * _on(call, magnitude(z))


@rule("cumprod")
def _running_product(call: Call) -> Any:
    logarithm, axis = log(_operand(call)), call.arguments["dim"]
    return exp(Complex(logarithm.real.cumsum(axis), logarithm.imag.cumsum(axis)))
