"""Runs a file, and compares its outputs with the model's."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime
import torch
from torch import Tensor

from dftops.onnxruntime import InferenceSession
from dftops.torch._export import errors, randomness
from dftops.torch._export.reference import Run
from dftops.torch._export.rules.numbers import as_real

# As a share of an output's largest value, by the least exact type in the model.
_TOLERANCES = {torch.float64: 1e-6, torch.float32: 2e-4, torch.float16: 2e-2, torch.bfloat16: 1e-1}
# A model that magnifies rounding may differ by this many times what rounding its input does to it.
_ROUNDING_FACTOR = 10
_NUDGES = 3
_ONLY_FATAL = 4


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
        run: Run,
        rerun: Callable[[list[Tensor]], list[Tensor]],
        precision: torch.dtype,
    ) -> Difference | None:
        """`rerun` gives the model's outputs for other inputs."""
        if len(got) != len(run.outputs):
            return Difference(
                0, f"the file has {len(got)} outputs, and the model {len(run.outputs)}"
            )
        nudged: list[list[Tensor]] = []
        for number, (ours, expected) in enumerate(zip(got, map(as_real, run.outputs), strict=True)):
            if ours.shape != expected.shape:
                shapes = f"{list(ours.shape)} in the file, and {list(expected.shape)} in PyTorch"
                return Difference(number, f"has the shape {shapes}")
            limit = _TOLERANCES[precision] if self.tolerance is None else self.tolerance
            distance = _distance(ours, expected)
            if distance > limit and self.tolerance is None:
                nudged = nudged or [
                    rerun(_nudged(run.inputs, precision, seed)) for seed in range(_NUDGES)
                ]
                moves = [
                    _distance(as_real(each[number]), expected)
                    for each in nudged
                    if len(each) == len(got)
                ]
                limit = max(
                    [limit, *(_ROUNDING_FACTOR * move for move in moves if math.isfinite(move))]
                )
                if limit >= distance > _TOLERANCES[torch.bfloat16]:
                    warnings.warn(
                        f"output {number} could not be checked: it is random, or rounding the input "
                        f"changes it by {limit / _ROUNDING_FACTOR:.2g} of its largest value",
                        stacklevel=6,
                    )
            if distance > limit:
                return Difference(
                    number,
                    f"differs by {distance:.3g} of its largest value, and {limit:.3g} is allowed",
                )
        return None


def least_precision(program: torch.export.ExportedProgram) -> torch.dtype:
    types = {getattr(node.meta.get("val"), "dtype", None) for node in program.graph.nodes}
    return next((dtype for dtype in reversed(_TOLERANCES) if dtype in types), torch.float32)


def run_file(path: Path, run: Run) -> list[Tensor]:
    """On the run's inputs, and with its random numbers."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    copy = path.with_name(f"repeatable-{path.name}")
    try:
        if run.most_drawn:
            model = onnx.load(path, format="protobuf", load_external_data=False)
            randomness.make_repeatable(model.graph, run.most_drawn)
            copy.write_bytes(model.SerializeToString())
        session = InferenceSession(
            copy if run.most_drawn else path, options, ["CPUExecutionProvider"]
        )
        names = [each.name for each in session.get_inputs()]
        arrays = [as_real(x).contiguous().numpy() for x in run.inputs]
        return [
            torch.from_numpy(x) for x in session.run(None, dict(zip(names, arrays, strict=True)))
        ]
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise CannotRun(str(error)) from None
    finally:
        copy.unlink(missing_ok=True)


class CannotRun(errors.Unsupported):
    """Holds ONNX Runtime's message."""


def _distance(got: Tensor, expected: Tensor) -> float:
    """NaN and infinity must be in the same places."""
    if got.shape != expected.shape:
        return math.inf
    got, expected = got.double(), expected.double()
    is_same = (got == expected) | (got.isnan() & expected.isnan())
    if is_same.all():
        return 0.0
    difference = (got - expected)[~is_same].abs().nan_to_num(math.inf, math.inf).max()
    return float(
        (difference / expected.nan_to_num(0, 0, 0).abs().max()).nan_to_num(math.inf, math.inf)
    )


def _nudged(inputs: Sequence[Tensor], precision: torch.dtype, seed: int) -> list[Tensor]:
    """Each number moves by about its rounding error."""
    generator = torch.Generator().manual_seed(seed)
    step = torch.finfo(precision).eps

    def nudge(x: Tensor) -> Tensor:
        return x + x * step * torch.randn(x.shape, dtype=x.dtype, generator=generator)

    return [nudge(x) if x.is_floating_point() or x.is_complex() else x for x in inputs]
