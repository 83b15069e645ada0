"""ONNX's own node tests, at their own tolerances, for each operator that the manual lists.

The stand-in for NVRTC is slow, so CUDA takes one case of each operator unless DFTOPS_FULL_SWEEP=1.
"""

import os
import re
import warnings

import numpy as np
import onnxruntime
import pytest
from dftops import runtime as rt
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from support import ROOT

MANUAL = (ROOT / "docs/kernels.md").read_text().split("\n## ONNX")[1].split("\n## ")[0]
CELLS = re.findall(r"^\| [^|]* \|([^|]*)\|", MANUAL, re.MULTILINE)
OPERATORS = set(re.findall(r"`(\w+)`", " ".join(CELLS)))
# Their answers are not fixed. test_random.py has them.
OPERATORS -= {name for name in OPERATORS if re.match("Bernoulli|Multinomial|Random", name)}
DTYPES = re.compile(r"BOOL|U?INT(8|16|32)|INT64|B?FLOAT16|FLOAT|DOUBLE")


def is_claimed(case):
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    operators = [node.op_type for node in graph.node if node.domain == ""]
    is_one_node = len(graph.node) == len(operators) == 1 and operators[0] in OPERATORS
    return is_one_node and all(DTYPES.fullmatch(TensorProto.DataType.Name(it)) for it in types)


with warnings.catch_warnings(action="ignore"):
    CASES = list(filter(is_claimed, collect_testcases(None)))
LAST_OF_EACH = {case.model.graph.node[0].op_type: case for case in CASES}
OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        on_cuda = CASES if os.environ.get("DFTOPS_FULL_SWEEP") else LAST_OF_EACH.values()
        cases = {"cpu": CASES, "webgpu": CASES, "cuda": on_cuda}
        runs = [pytest.param(on, it, id=f"{on}-{it.name}") for on in cases for it in cases[on]]
        metafunc.parametrize(("on", "case"), runs)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def answer(case, inputs, stored):
    """The stored answer, unless that is wrong."""
    if case.name == OVERHANG:
        # It counts as padding what ceil_mode hangs over the end, though the node asks for none.
        session = onnxruntime.InferenceSession(case.model.SerializeToString())
        (exact,) = session.run(None, {"x": inputs[0]})
    elif case.name.startswith("test_dft_inverse"):
        # These store 1.9e-7 for bins that are exactly 0, which is beyond their atol.
        exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
        exact = np.stack([exact.real, exact.imag], -1).astype(np.float32)
    else:
        return stored
    assert not np.allclose(exact, stored, case.rtol, case.atol)
    return exact


def test_every_operator_has_cases():
    assert LAST_OF_EACH.keys() == OPERATORS


def test_node(on, case):
    vm = rt.Vm(rt.Program.from_onnx(case.model.SerializeToString()), on)
    for inputs, outputs in case.data_sets:
        inputs = [as_array(value) for value in inputs]
        tensors = [rt.Tensor.from_bytes(it.tobytes(), it.shape, it.dtype.name) for it in inputs]
        results = vm.run(dict(zip(vm.input_names, tensors, strict=True)))
        for result, expected in zip(results, map(as_array, outputs), strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype.name)
            got = np.frombuffer(result.to_bytes(), expected.dtype).reshape(expected.shape)
            if "float" not in result.dtype:
                np.testing.assert_array_equal(got, expected)
                continue
            # As in ONNX's own runner.
            is_coarse = helper.np_dtype_to_tensor_dtype(got.dtype) == TensorProto.BFLOAT16
            rtol = max(case.rtol, 2**-6) if is_coarse else case.rtol
            expected = answer(case, inputs, expected).astype(np.float64)
            np.testing.assert_allclose(got.astype(np.float64), expected, rtol, case.atol)
