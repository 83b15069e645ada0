"""The rewriter, for a result in memory."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

from dftops import _native

Target: TypeAlias = Literal["tensorrt", "onnxruntime", "portable", "onnxruntime-tensorrt"]


def rewrite(model: bytes | str | os.PathLike[str], target: Target) -> bytes:
    """An ONNX model, with its transforms rewritten for a host.

    `model` is a path, or a serialised model with no external data. The result holds all its data. A
    model that the host cannot run, or a file that is no model, raises `ValueError`.
    """
    if isinstance(model, str | os.PathLike):
        return _native.rewrite(Path(model).read_bytes(), Path(model), target)
    if not isinstance(model, bytes | bytearray | memoryview):
        raise TypeError(
            f"the model must be a path or bytes, not {type(model).__name__}: "
            "pass its file's path, or model.SerializeToString()"
        )
    return _native.rewrite(bytes(model), None, target)
