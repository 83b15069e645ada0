"""Runs a model's file in `dftops run` and in stock ONNX Runtime."""

import numpy as np
import onnxruntime
import support
import torch


def in_dftops_run(model, inputs, folder):
    """The outputs by name."""
    given, written = folder / "inputs.npz", folder / "outputs.npz"
    np.savez(given, **inputs)
    support.dftops("run", model, "--device", "cpu", "--input", given, "--output", written)
    return dict(np.load(written))


def in_onnxruntime(model, inputs):
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_near(got, expected, limit=1e-5):
    """By the largest difference over the largest expected magnitude."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    error = np.abs(got - expected).max() / np.abs(expected).max()
    assert error <= limit, error


def assert_as_in_onnxruntime(model, inputs, folder, limit=1e-5):
    got, expected = in_dftops_run(model, inputs, folder), in_onnxruntime(model, inputs)
    assert got.keys() == expected.keys()
    for name in expected:
        assert_near(got[name], expected[name], limit)
    return got


def assert_as_in_pytorch(module, arguments, folder):
    """Exports the module. It is the reference, since ONNX Runtime's DFT is inexact."""
    names = [f"x{at}" for at in range(len(arguments))]
    model, options = folder / "model.onnx", {"input_names": names, "output_names": ["y"]}
    with torch.no_grad():
        torch.onnx.export(module.eval(), arguments, model, verbose=False, **options)
        expected = module(*arguments).numpy()
    inputs = {name: tensor.numpy() for name, tensor in zip(names, arguments, strict=True)}
    assert_near(in_dftops_run(model, inputs, folder)["y"], expected)
    return model, inputs
