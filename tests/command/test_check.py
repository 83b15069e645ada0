"""`dftops check`"""

import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import MODELS, ON_STAND_IN, contrib_only_cases, dftops


@pytest.mark.parametrize("device", ["cpu", "webgpu", "cuda"])
def test_every_model_passes(device):
    done = dftops("check", MODELS, "--device", device, on=[ON_STAND_IN])
    assert "36 right, 0 wrong" in done.stdout
    assert ("webgpu has no float64" in done.stderr) == (device == "webgpu")


@pytest.mark.parametrize("strategy", ["", "cufft"])
def test_the_contrib_cases_pass_on_the_stand_ins(strategy):
    cases = contrib_only_cases()
    done = dftops("check", *cases, "--device", "cuda", on=[ON_STAND_IN], DFTOPS_STRATEGY=strategy)
    assert f"{len(cases)} right, 0 wrong" in done.stdout
    assert done.stderr == ""


@pytest.mark.parametrize("spoil", [lambda y: y * 1.001, lambda y: y * np.nan, lambda y: y[..., :1]])
def test_a_wrong_result_exits_with_1(tmp_path, spoil):
    for name in ("good", "spoilt"):
        shutil.copytree(MODELS / "contrib_rfft2_dynamic", tmp_path / name)
    path = tmp_path / "spoilt/test_data_set_1/output_0.pb"
    expected = numpy_helper.to_array(onnx.load_tensor(path))
    onnx.save_tensor(numpy_helper.from_array(spoil(expected)), path)

    text = dftops("check", tmp_path, status=1).stdout
    assert f"WRONG   {tmp_path}/spoilt/test_data_set_1" in text
    assert "1 right, 1 wrong" in text


def test_a_case_that_cannot_run_is_named_and_the_rest_go_on(tmp_path):
    model = onnx.load(MODELS / "contrib_rfft2/model.onnx")
    model.graph.node.add(op_type="Det", name="last")
    onnx.save(model, tmp_path / "model.onnx")
    done = dftops("check", tmp_path, MODELS / "contrib_rfft2", status=2)
    assert f"{tmp_path}/model.onnx" in done.stderr and 'Det (node "last")' in done.stderr
    assert "1 right, 0 wrong, 1 could not be run" in done.stdout


def test_nothing_to_check_is_no_success(tmp_path):
    assert "there is no model.onnx" in dftops("check", tmp_path, status=2).stderr
    shutil.copy(MODELS / "contrib_rfft2/model.onnx", tmp_path)
    assert "no test_data_set_N" in dftops("check", tmp_path, status=2).stderr


def save_case(folder, graph, **tensors):
    """Each of `tensors` is a file's stem, and its array or its TensorProto."""
    (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> g {graph}')
    onnx.save(model, folder / "model.onnx")
    for stem, tensor in tensors.items():
        proto = numpy_helper.from_array(tensor) if isinstance(tensor, np.ndarray) else tensor
        onnx.save_tensor(proto, folder / f"test_data_set_0/{stem}.pb")


@pytest.mark.parametrize(
    ("dtype", "value"), [("int64", 2**60), ("int64", -(2**63)), ("uint64", 2**63)]
)
def test_integers_are_compared_exactly(tmp_path, dtype, value):
    graph = f"({dtype}[1] x) => ({dtype}[1] y) {{ y = Identity(x) }}"
    for off in 0, 1:
        x, y = np.array([value], dtype), np.array([value + off], dtype)
        save_case(tmp_path, graph, input_0=x, output_0=y)
        assert f"{off} of 1 elements differ" in dftops("check", tmp_path, status=off).stdout


ONE, TWO = np.float32([1]), np.float32([2])
DIFFERENCE = "(float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }"


@pytest.mark.parametrize("extra", ["output_1", "output_2", "input_2"])
def test_a_file_that_nothing_would_read_is_no_success(tmp_path, extra):
    save_case(tmp_path, DIFFERENCE, input_0=TWO, input_1=ONE, output_0=ONE, **{extra: ONE})
    assert "0 right" in dftops("check", tmp_path, status=2).stdout


def test_tensors_go_by_their_names_and_may_replace_a_default(tmp_path):
    b, a = numpy_helper.from_array(ONE, "b"), numpy_helper.from_array(TWO, "a")
    save_case(tmp_path / "named", DIFFERENCE, input_0=b, input_1=a, output_0=ONE)
    with_default = DIFFERENCE.replace("{ y", "<float[1] b = {5}> { y")
    save_case(tmp_path / "replaced", with_default, input_0=TWO, input_1=ONE, output_0=ONE)
    save_case(tmp_path / "default", with_default, input_0=TWO, output_0=-3 * ONE)
    assert "3 right" in dftops("check", tmp_path).stdout


def test_a_case_that_lost_its_model_is_not_passed_over(tmp_path):
    for name in "whole", "lost":
        save_case(tmp_path / name, DIFFERENCE, input_0=TWO, input_1=ONE, output_0=ONE)
    (tmp_path / "lost/model.onnx").unlink()
    assert "1 right, 0 wrong, 1 could not" in dftops("check", tmp_path, status=2).stdout


def test_a_wrong_result_counts_beside_a_data_set_that_cannot_run(tmp_path):
    save_case(tmp_path, DIFFERENCE, input_0=TWO, input_1=ONE, output_0=TWO)
    (tmp_path / "test_data_set_1").mkdir()
    assert "test_data_set_1" in dftops("check", tmp_path, status=1).stderr
