"""`export`, whose stages are modules of this package. docs/export-internals.md describes them."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dftops._rewrite import Target
from dftops.torch._export.errors import ExportError

__all__ = ["ExportError", "export"]


def export(
    model: Callable[..., Any],
    args: Any,
    f: str | os.PathLike[str],
    *,
    target: Target = "onnxruntime",
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    check: bool = True,
    tolerance: float | None = None,
) -> None:
    """Writes the ONNX file `f`, which computes `model(*args, **kwargs)` in the host `target`.

    `model` is a module, a method of one, or a function. It is exported in evaluation mode, and is
    left as it was. `dynamic_shapes`, the names and `opset_version` are `torch.onnx.export`'s. A
    complex input or output ends in an axis of 2 in the file.

    With `check`, the file is run and compared with the model: on the example, and at a second size
    if sizes are free. `tolerance` is the difference allowed, as a share of an output's largest
    value. After an `ExportError`, which names the line at fault, nothing has been written.
    """
    # ONNX's packages are not needed to train with `dftops.torch`.
    from dftops.torch._export import check as checking
    from dftops.torch._export import flat, stages, writing

    options = writing.Options(target, input_names or (), output_names or (), opset_version)
    flat_model = flat.FlatModel(model, args, kwargs or {}, dynamic_shapes)
    stages.export(flat_model, Path(f), options, checking.Check(tolerance) if check else None)
