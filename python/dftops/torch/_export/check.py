"""Compares a file's outputs with the model's, allowing for what rounding alone does to them."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dftops.torch._export.reference import Rounding
from dftops.torch._export.rules.numbers import as_real

# As a share of an output's largest value, by the least exact type in the model.
_TOLERANCES = {torch.float64: 1e-6, torch.float32: 2e-4, torch.float16: 2e-2, torch.bfloat16: 1e-1}
# A model that magnifies rounding may differ by this many times what other rounding does to it.
_ROUNDING_FACTOR = 10
_ROUNDINGS = 3
# An average difference above this leaves nothing of the check.
_MAX_UNREMARKED = 0.05


@dataclass(frozen=True)
class Difference:
    # Of the output.
    number: int
    description: str


@dataclass(frozen=True)
class Check:
    tolerance: float | None

    def first_difference(
        self,
        got: Sequence[Tensor],
        expected: Sequence[Tensor],
        rerun: Callable[[Rounding], list[Tensor]],
        precision: torch.dtype,
    ) -> Difference | None:
        """`rerun` gives the model's outputs with other rounding errors."""
        if len(got) != len(expected):
            return Difference(
                0, f"is one of {len(got)} in the file, and of {len(expected)} in PyTorch"
            )

        @functools.cache
        def reruns() -> list[list[Tensor]]:
            runs = [rerun(Rounding(precision, seed)) for seed in range(_ROUNDINGS)]
            return [outputs for outputs in runs if len(outputs) == len(expected)]

        tolerance = _TOLERANCES[precision] if self.tolerance is None else self.tolerance
        for number, (ours, theirs) in enumerate(zip(got, map(as_real, expected), strict=True)):
            if ours.shape != theirs.shape:
                shapes = f"{list(ours.shape)} in the file, and {list(theirs.shape)} in PyTorch"
                return Difference(number, f"has the shape {shapes}")
            largest, average = _distances(ours, theirs)
            if largest <= tolerance:
                continue
            others = [each[number] for each in reruns()] if self.tolerance is None else []
            most, most_on_average = _limits(theirs, others, tolerance)
            if largest > most or average > most_on_average:
                allowed = most if largest > most else tolerance
                share = f"{largest:.3g} of its largest value, and {allowed:.3g} is allowed"
                return Difference(number, f"differs by {share}")
            if average > _MAX_UNREMARKED:
                reason = "it is random, or rounding errors decide it"
                warnings.warn(f"output {number} could not be checked: {reason}", stacklevel=2)
        return None


def least_precision(program: torch.export.ExportedProgram) -> torch.dtype:
    types = {getattr(node.meta.get("val"), "dtype", None) for node in program.graph.nodes}
    return next((dtype for dtype in reversed(_TOLERANCES) if dtype in types), torch.float32)


def _limits(expected: Tensor, rounded: Sequence[Tensor], tolerance: float) -> tuple[float, float]:
    """For both distances. A phase may jump at a few bins, and the average still checks the rest."""
    most = most_on_average = tolerance
    for other in rounded:
        largest, average = _distances(as_real(other), expected)
        if math.isfinite(largest):
            most = max(most, _ROUNDING_FACTOR * largest)
            most_on_average = max(most_on_average, _ROUNDING_FACTOR * average)
    return most, most_on_average


def _distances(got: Tensor, expected: Tensor) -> tuple[float, float]:
    """The largest and the average. NaN and infinity must be in the same places."""
    if got.shape != expected.shape:
        return math.inf, math.inf
    got, expected = got.double(), expected.double()
    is_same = (got == expected) | (got.isnan() & expected.isnan())
    if is_same.all():
        return 0, 0
    shares = (got - expected).abs() / expected.nan_to_num(0, 0, 0).abs().max()
    shares = torch.where(is_same, 0, shares.nan_to_num(math.inf, math.inf))
    return float(shares.max()), float(shares.mean())
