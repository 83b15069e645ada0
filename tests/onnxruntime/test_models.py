"""The exports of tests/models, by each route."""

import json
from pathlib import Path

import dftops
import onnx
import pytest
from dftops.onnxruntime import InferenceSession
from hosting import PROVIDER, STATUS, options, with_operators, with_provider
from support import MODELS, assert_close

pytestmark = pytest.mark.filterwarnings("error")

CASES = sorted(path.parent.name for path in MODELS.glob("*/model.onnx"))
INVALID = "istft_as_exported"


def profiled(folder):
    return {"enable_profiling": True, "profile_file_prefix": str(folder / "profile")}


def tensors(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def check(session, case):
    """Returns the provider of each node that ran. None of them is a stock transform."""
    data_sets = list((MODELS / case).glob("test_data_set_*"))
    assert data_sets
    for folder in data_sets:
        inputs, outputs = tensors(folder, "input"), tensors(folder, "output")
        names = [each.name for each in session.get_inputs()]
        results = session.run(None, dict(zip(names, inputs, strict=True)))
        for got, expected in zip(results, outputs, strict=True):
            assert got.dtype == expected.dtype
            assert_close(got, expected)
    events = json.loads(Path(session.end_profiling()).read_text())
    ran = {e["name"]: e["args"] for e in events if e["name"].endswith("_kernel_time")}
    assert not {node["op_name"] for node in ran.values()} & {"DFT", "STFT", "ScatterND", "Col2Im"}
    return [node["provider"] for node in ran.values()]


def test_every_case_is_found():
    assert len(CASES) == 36


@pytest.mark.parametrize("case", CASES)
def test_through_our_session(case, tmp_path):
    check(InferenceSession(MODELS / case / "model.onnx", options(**profiled(tmp_path))), case)


@pytest.mark.parametrize("case", CASES)
def test_rewritten_with_the_custom_operators(case, tmp_path):
    model = dftops.rewrite((MODELS / case / "model.onnx").read_bytes(), "onnxruntime")
    check(with_operators(model, **profiled(tmp_path)), case)


@pytest.mark.parametrize("case", [case for case in CASES if case != INVALID])
def test_through_the_provider(case, tmp_path):
    session = with_provider(MODELS / case / "model.onnx", **profiled(tmp_path))
    assert PROVIDER in check(session, case)


def test_an_invalid_export_never_reaches_the_provider():
    with pytest.raises(STATUS, match=r"int32.*ScatterND"):
        with_provider(MODELS / INVALID / "model.onnx")


@pytest.mark.parametrize(
    "case",
    ["dft_rfft2_opset18", "dft_ifft2_complex_f64", "gfnet_dynamic_batch", "istft_repaired"],
)
def test_the_provider_makes_one_node_of_a_chain(case, tmp_path):
    session = with_provider(MODELS / case / "model.onnx", **profiled(tmp_path))
    assert check(session, case) == [PROVIDER]
