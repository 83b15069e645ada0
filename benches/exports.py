"""Exports the benchmarks' models once, with PyTorch's answers in float64."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import blocks
import measure
import numpy as np
import torch
from numpy.typing import NDArray

EXPORTS = Path(__file__).parents[1] / "target/bench-models"
SOURCES = ["blocks.py", "networks.py", "spectral_models.py"]

Feeds = dict[str, NDArray[Any]]
# A model's file, its inputs, and the check of an output.
Case = tuple[Path, Feeds, Callable[[str, NDArray[Any]], None]]


def in_float64(module: torch.nn.Module, x: torch.Tensor) -> NDArray[Any]:
    """Some packages compute in float32 whatever they are given. Their answer is then in that."""
    narrow: NDArray[Any] = module(x).numpy()
    for tensor in [*module.parameters(), *module.buffers()]:
        if tensor.is_floating_point() or tensor.is_complex():
            tensor.data = tensor.data.to(torch.promote_types(tensor.dtype, torch.float64))
    try:
        wide: NDArray[Any] = module(x.double()).numpy()
    except RuntimeError:
        return narrow
    return wide


def exported(model: blocks.Model) -> Case:
    """The files are kept until the models' source changes."""
    source = b"".join(Path(__file__).with_name(name).read_bytes() for name in SOURCES)
    folder = EXPORTS / hashlib.sha256(source).hexdigest()[:12]
    path, answer = folder / f"{model.name}.onnx", folder / f"{model.name}.npz"
    if not answer.exists():
        folder.mkdir(parents=True, exist_ok=True)
        module, x = model.seeded()
        path.write_bytes(blocks.export(module, x))
        np.savez(answer, x=x.numpy(), y=in_float64(module, x))
    with np.load(answer) as arrays:
        return path, {"x": arrays["x"]}, partial(measure.check, expected=arrays["y"], limit=1e-5)
