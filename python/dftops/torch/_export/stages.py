"""Takes a model through the stages of an export, and tries again where a cache has misled it."""

import contextlib
import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from dftops.torch._export import check, errors, locating, sizes, writing
from dftops.torch._export.capture import Captured, capture
from dftops.torch._export.flat import FlatModel, FreeAxes
from dftops.torch._export.lowering import lower
from dftops.torch._export.reference import Rounding, Run, run_model
from dftops.torch._export.running import CannotRun, run_file

# Of the user's call to `export`, from a function that `export` here calls.
_CALLER = 4


@dataclass(frozen=True)
class _Program:
    lowered: Captured
    # The run whose inputs were traced.
    run: Run


@dataclass(frozen=True)
class _Failure:
    run: Run
    description: str


def export(
    model: FlatModel, path: Path, options: writing.Options, checker: check.Check | None
) -> None:
    with tempfile.TemporaryDirectory(prefix=".dftops-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        example = run_model(model, model.example)
        program = _with_free_axes(model, example)
        writing.write(model, program.lowered, options, draft)
        if checker:
            program = _checked(model, example, program, options, checker, draft)
        _warn_of_bounds(model, program.lowered)
        # The data comes first, so that the model never names a file that is not there.
        for written in sorted(Path(folder).iterdir(), key=lambda each: each == draft):
            os.replace(written, path.with_name(written.name))


def _lowered(model: FlatModel, run: Run) -> _Program:
    return _Program(lower(capture(model, run), model.free_axes), run)


def _free_axes(model: FlatModel, lowered: Captured) -> list[FreeAxes]:
    return [
        {axis: dim for axis, dim in axes.items() if (number, axis) not in lowered.fixed}
        for number, axes in enumerate(model.free_axes)
    ]


def _fits_example(model: FlatModel, program: _Program) -> bool:
    inputs, fixed = program.run.inputs, program.lowered.fixed
    return all(inputs[n].shape[axis] == model.example[n].shape[axis] for n, axis in fixed)


def _runs_to_trace(model: FlatModel, example: Run) -> Iterator[Run | None]:
    """The best comes first."""
    # PyTorch's tracer takes a size of 1 to be fixed, or else decides less about all sizes.
    of_one = [
        {axis: dim for axis, dim in axes.items() if x.shape[axis] == 1}
        for x, axes in zip(model.example, model.free_axes, strict=True)
    ]
    yield sizes.run_at_other_size(model, of_one)
    yield example
    # At another size, a model misses what it has cached for the example's, and computes it.
    yield sizes.run_at_other_size(model, model.free_axes)


def _with_free_axes(model: FlatModel, example: Run) -> _Program:
    programs, failures = [], []
    for run in filter(None, _runs_to_trace(model, example)):
        try:
            program = _lowered(model, run)
        except errors.ExportError as error:
            failures.append(error)
            continue
        if not program.lowered.fixed:
            return program
        programs += [program] if _fits_example(model, program) else []
    if not programs:
        raise failures[0]
    program = min(programs, key=lambda each: len(each.lowered.fixed))
    for (number, axis), place in program.lowered.fixed.items():
        dim = model.free_axes[number][axis]
        if getattr(getattr(dim, "type", None), "name", "") != "AUTO":
            size, name = model.example[number].shape[axis], model.input_names[number]
            raise errors.at(
                place,
                f"axis {axis} of {name} cannot be free: it is fixed at {size}, at or just after",
            )
    return program


def _checked(
    model: FlatModel,
    example: Run,
    program: _Program,
    options: writing.Options,
    checker: check.Check,
    path: Path,
) -> _Program:
    """Gives the program that the file holds in the end."""
    free_axes = _free_axes(model, program.lowered)
    other = sizes.run_at_other_size(model, free_axes)
    if any(free_axes) and not other:
        warnings.warn(
            "the model took no other size that was tried, so only the example's is checked",
            stacklevel=_CALLER,
        )
    runs = [run for run in (example, sizes.run_on_noise(model, example.inputs), other) if run]

    def first_failure(program: _Program) -> _Failure | None:
        failures = (_failure(model, run, program.lowered, checker, path) for run in runs)
        return next(filter(None, failures), None)

    if not (failure := first_failure(program)):
        return program
    if other and failure.run is other:
        # The model may have a cache that serves any input up to the longest so far.
        with contextlib.suppress(errors.ExportError):
            again = _lowered(model, other)
            writing.write(model, again.lowered, options, path)
            if not first_failure(again):
                return again
    shapes = ", ".join(str(list(x.shape)) for x in failure.run.inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        beginning = locating.locate(model, program.run, failure.run, checker, path.parent)
    raise errors.at(beginning, f"for inputs of the shapes {shapes}, {failure.description}")


def _failure(
    model: FlatModel, run: Run, lowered: Captured, checker: check.Check, path: Path
) -> _Failure | None:
    def rerun(rounding: Rounding) -> list[Tensor]:
        return run_model(model, run.inputs, rounding=rounding).outputs

    precision = check.least_precision(lowered.program)
    try:
        got = run_file(path, run, precision)
    except CannotRun as error:
        return _Failure(run, f"ONNX Runtime cannot run the file, which check=False allows: {error}")
    if not (difference := checker.first_difference(got, run.outputs, rerun, precision)):
        return None
    output = f"output {difference.number} {difference.description}"
    return _Failure(run, f"the file is not the model: {output}.")


def _warn_of_bounds(model: FlatModel, lowered: Captured) -> None:
    for (number, axis), most in lowered.bounds.items():
        allowed = getattr(model.free_axes[number][axis], "max", None) or math.inf
        if most < allowed and (number, axis) not in lowered.fixed:
            name = model.input_names[number]
            warnings.warn(
                f"the file is the model only while axis {axis} of {name} is at most {most}",
                stacklevel=_CALLER,
            )
