"""dftops.onnxruntime.InferenceSession, where the stock class stood."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from dftops.onnxruntime import InferenceSession
from hosting import RELEASE, declared, model_of, one_node, options
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import (
    Fail,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
)
from support import MODELS, assert_close, joined, noise, pairs, run

pytestmark = pytest.mark.filterwarnings("error")

# At this length the stock DFT misses the limit, so a result that passes is ours.
X = noise(2, 3000, 2)


def shifted_dft(shift):
    nodes = [helper.make_node("DFT", ["x"], ["z"]), helper.make_node("Add", ["z", "shift"], ["y"])]
    constants = {"shift": np.full(X.shape, shift, np.float32)}
    return model_of(nodes, [declared("x", X, X.shape)], ["y"], constants)


def check(session, shift):
    expected = pairs(np.fft.fft(joined(X.astype(np.float64)))) + shift
    assert_close(session.run(None, {"x": X})[0], expected)


def saved(folder, shift):
    """With external data."""
    folder.mkdir(parents=True, exist_ok=True)
    model = onnx.load_from_string(shifted_dft(shift))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.data")
    return folder / "model.onnx"


def test_the_stock_class_would_not_pass():
    with pytest.raises(AssertionError):
        check(ort.InferenceSession(shifted_dft(1)), 1)


def test_it_takes_the_stock_arguments():
    session = InferenceSession(shifted_dft(1), None, ["CPUExecutionProvider"], [{}])
    assert isinstance(session, ort.InferenceSession)
    assert session.get_providers() == ["CPUExecutionProvider"]
    check(session, 1)


def test_external_data_is_read_in_place(tmp_path, monkeypatch):
    saved(tmp_path, 5)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    session = InferenceSession("model.onnx")
    monkeypatch.chdir(tmp_path.parent)
    check(session, 5)
    session.set_providers(["CPUExecutionProvider"])
    check(session, 5)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(RELEASE < (1, 21), reason="there is no such option")
def test_bytes_find_their_data_through_the_stock_option(tmp_path):
    given, key = options(), "session.model_external_initializers_file_folder_path"
    given.add_session_config_entry(key, str(tmp_path))
    check(InferenceSession(saved(tmp_path, 5).read_bytes(), given), 5)


def test_shared_options_never_give_one_model_anothers_data(tmp_path):
    shared, paths = options(), [saved(tmp_path / str(shift), shift) for shift in range(8)]
    with ThreadPoolExecutor(4) as loaders:
        for shift, session in enumerate(loaders.map(lambda p: InferenceSession(p, shared), paths)):
            check(session, shift)
    (got,) = ort.InferenceSession(saved(tmp_path / "stock", 100), shared).run(None, {"x": 0 * X})
    assert (got == 100).all()


def test_shared_options_still_serve_a_model_that_the_host_optimises():
    """It fuses Conv and Relu into an operator of com.microsoft, which the model does not import."""
    shared = options()
    InferenceSession(MODELS / "contrib_rfft2/model.onnx", shared)
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    model = model_of(nodes, [declared("x", X, [1, 2, 9])], ["y"], {"w": noise(3, 2, 3)})
    model = onnx.load_from_string(model)
    del model.opset_import[1:]
    ort.InferenceSession(model.SerializeToString(), shared)


def test_a_contrib_node_inside_a_function():
    square = helper.make_node("ComplexMul", ["a", "a"], ["b"], domain="com.microsoft")
    imports = [helper.make_opsetid("com.microsoft", 1)]
    call = helper.make_node("Square", ["x"], ["y"], domain="local")
    model = onnx.load_from_string(model_of([call], [declared("x", X, X.shape)], ["y"]))
    model.functions.append(helper.make_function("local", "Square", ["a"], ["b"], [square], imports))
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.graph.output[0].CopyFrom(declared("y", X, X.shape))
    (got,) = InferenceSession(model.SerializeToString()).run(None, {"x": X})
    assert_close(got, pairs(joined(X) ** 2))


@pytest.mark.parametrize(("links", "store"), [("snapshots/1", "blobs"), ("links", "store")])
def test_a_model_and_its_data_may_be_links_into_one_folder(links, store, tmp_path):
    path = saved(tmp_path / links, 5)
    (tmp_path / store).mkdir()
    for number, file in enumerate(list(path.parent.iterdir())):
        file.rename(target := tmp_path / store / str(number))
        file.symlink_to(os.path.relpath(target, path.parent))
    check(InferenceSession(path), 5)


@pytest.mark.skipif(RELEASE < (1, 25), reason="the stock class follows any link")
def test_data_outside_the_folder_stays_refused(tmp_path):
    path = saved(tmp_path / "model", 5)
    path.with_name("model.data").rename(tmp_path / "elsewhere")
    path.with_name("model.data").symlink_to("../elsewhere")
    with pytest.warns(match="inside the model's folder"), pytest.raises(Fail, match="escapes"):
        InferenceSession(path, options())


def test_a_model_without_transforms_in_both_formats(tmp_path):
    model, feeds = one_node("Neg", [X])
    converted = tmp_path / "model.ort"
    sessions = [InferenceSession(model, options(optimized_model_filepath=str(converted)))]
    for session in [*sessions, InferenceSession(converted, options())]:
        assert np.array_equal(session.run(None, feeds)[0], -X)


def test_what_is_no_model_gets_the_stock_errors(tmp_path):
    with pytest.raises(NoSuchFile):
        InferenceSession(tmp_path / "missing.onnx")
    with pytest.raises(TypeError):
        InferenceSession(5)
    with pytest.warns(match="Git LFS"), pytest.raises(InvalidProtobuf):
        InferenceSession(b"version https://git-lfs.github.com/spec/v1")


@pytest.mark.parametrize("operator", ["dftops::Fft", "dftops::Irfft", "com.microsoft::Irfft"])
@pytest.mark.parametrize("in_function", [False, True])
def test_a_misspelt_attribute_fails_the_load(operator, in_function):
    model = onnx.load_from_string(one_node(operator, [X], invers=1)[0])
    if in_function:
        body = helper.make_function(
            "local", "f", ["x0"], ["y"], model.graph.node, model.opset_import
        )
        model.functions.append(body)
        model.opset_import.append(helper.make_opsetid("local", 1))
        model.graph.node[0].CopyFrom(helper.make_node("f", ["x0"], ["y"], domain="local"))
    with pytest.raises(InvalidGraph, match='no attribute "invers"'):
        InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("first_class", [InferenceSession, ort.InferenceSession])
def test_another_sessions_options_serve(first_class, tmp_path):
    given = options()
    InferenceSession(shifted_dft(0), given)
    first = first_class(saved(tmp_path / "first", 1), given)
    check(InferenceSession(saved(tmp_path / "second", 2), first.get_session_options()), 2)


@pytest.mark.parametrize("operator", ["DFT", "dftops::Fft"])
def test_one_buffer_may_be_the_input_and_the_output(operator):
    x = noise(64, 700, 2)
    attributes = {"axes": [0, 1], "perm": [1, 0]} if "::" in operator else {}
    expected = np.fft.fft2(joined(x)).T if attributes else np.fft.fft(joined(x))
    session, buffer = InferenceSession(one_node(operator, [x], **attributes)[0]), x.copy()
    binding = session.io_binding()
    binding.bind_input("x0", "cpu", 0, np.float32, x.shape, buffer.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, (*expected.shape, 2), buffer.ctypes.data)
    session.run_with_iobinding(binding)
    assert_close(buffer.reshape(*expected.shape, 2), pairs(expected))


def test_no_temporary_file_is_left_or_needed(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(shifted_dft(3))
    (tmp_path / "scratch").mkdir()
    for folder in "scratch", "missing":
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / folder))
        session = InferenceSession(tmp_path / "model.onnx")
        session.set_providers(["CPUExecutionProvider"])
        check(session, 3)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model.onnx", "scratch"]


MEASURE = """
import sys, onnxruntime, dftops.onnxruntime
session = sys.modules[sys.argv[1]].InferenceSession(sys.argv[2])
status = dict(line.split(":") for line in open("/proc/self/status"))
print(status["VmHWM"].split()[0], status["VmRSS"].split()[0])
"""


def test_a_large_model_takes_little_more_memory_than_in_the_stock_class(tmp_path):
    layers, x = 40, noise(1024, 1024)
    nodes = [helper.make_node("Add", [f"x{k}", f"w{k}"], [f"x{k + 1}"]) for k in range(layers)]
    nodes.append(helper.make_node("DFT", [f"x{layers}"], ["y"]))
    weights = {f"w{k}": x.reshape(512, 1024, 2) + k for k in range(layers)}
    inputs = [declared("x0", x, [512, 1024, 2])]
    (tmp_path / "model.onnx").write_bytes(model_of(nodes, inputs, ["y"], weights))
    stock, ours = (
        np.float64(
            run(sys.executable, "-c", MEASURE, module, tmp_path / "model.onnx").stdout.split()
        )
        for module in ("onnxruntime", "dftops.onnxruntime")
    )
    assert (ours <= [1.5, 1.1] * stock).all()
