"""ONNX's own tests of DFT and STFT, at their own tolerances."""

import importlib
from functools import partial

import numpy as np
import pytest
from dftops.onnxruntime import InferenceSession
from hosting import with_provider
from onnx.backend.test.case import node
from support import joined, pairs


def onnx_cases():
    # Importing a module generates its cases. The public collector would import all of them.
    for module in ("dft", "stft"):
        importlib.import_module(f"{node.__name__}.{module}")
    assert len(node._NodeTestCases) == 12
    return node._NodeTestCases


def answer_to(case):
    """ONNX's, except where it holds the rounding error of a float32 FFT, beyond its own tolerance.

    There it gives 1.9e-7 for bins that are 0, so the exact answer fails, and takes its place.
    """
    ((inputs, (stored,)),) = case.data_sets
    if not case.name.startswith("test_dft_inverse"):
        return stored
    exact = pairs(np.fft.ifft(joined(inputs[0].astype(np.float64)), axis=1)).astype(np.float32)
    assert not np.allclose(exact, stored, case.rtol, case.atol)
    assert np.allclose(exact, stored, case.rtol, 2e-7)
    return exact


@pytest.mark.parametrize("load", [InferenceSession, partial(with_provider, alone=True)])
@pytest.mark.parametrize("case", onnx_cases(), ids=lambda case: case.name)
def test_onnx(case, load):
    session = load(case.model.SerializeToString())
    names = [each.name for each in session.get_inputs()]
    (got,) = session.run(None, dict(zip(names, map(np.asarray, case.data_sets[0][0]), strict=True)))
    np.testing.assert_allclose(got, answer_to(case), case.rtol, case.atol, strict=True)
