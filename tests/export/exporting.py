"""Exports a function, and runs its file apart from the exporter's own check."""

import collections

import dftops
import dftops.torch
import numpy as np
import onnx
import onnxruntime
import torch
from dftops.onnxruntime import InferenceSession
from torch.utils import _pytree as pytree

FREE = torch.export.Dim.DYNAMIC
LIMITS = {np.float16: 4e-3, np.float32: 2e-5, np.float64: 1e-12}


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def arrays(values):
    tensors = [x for x in pytree.tree_leaves(values) if isinstance(x, torch.Tensor)]
    tensors = [x.detach().resolve_conj().resolve_neg() for x in tensors]
    return [(torch.view_as_real(x) if x.is_complex() else x).contiguous().numpy() for x in tensors]


def run(model, *inputs, session=InferenceSession):
    """`model` is a path or bytes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    loaded = session(model, options)
    names = [each.name for each in loaded.get_inputs()]
    return loaded.run(None, dict(zip(names, arrays(inputs), strict=True)))


def assert_same(got, expected, limit=None):
    """Each output, within `limit` of its largest value."""
    expected = arrays(expected)
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
    for ours, theirs in zip(got, expected, strict=True):
        largest = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
        allowed = (limit or LIMITS.get(theirs.dtype.type, 0)) * largest
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=allowed)


def free_axes(*runs):
    """`dynamic_shapes` for the axes in which the lists of inputs differ."""
    return tuple(
        {axis: FREE for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1}
        for shapes in zip(*([x.shape for x in inputs] for inputs in runs), strict=True)
    )


def assert_exports(function, path, *runs, limit=None, **options):
    """The file is right for each list of inputs, in our session and as a portable model."""
    dftops.torch.export(function, runs[0], path, dynamic_shapes=free_axes(*runs), **options)
    onnx.checker.check_model(path, full_check=True)
    portable = dftops.rewrite(path, "portable")
    for inputs in runs:
        with torch.no_grad():
            expected = function(*inputs)
        assert_same(run(path, *inputs), expected, limit)
        assert_same(run(portable, *inputs, session=onnxruntime.InferenceSession), expected, limit)


def operators(path):
    return collections.Counter(node.op_type for node in onnx.load(path).graph.node)
