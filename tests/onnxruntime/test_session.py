"""dftops.onnxruntime.InferenceSession, where the stock class stood."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from dftops.onnxruntime import InferenceSession
from hosting import declared, model_of, one_node, options
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidProtobuf, NoSuchFile
from support import MODELS, assert_close, joined, noise, pairs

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
    ort.InferenceSession(MODELS / "lama_odd/model.onnx", shared)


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


def test_a_hubs_cache_of_links(tmp_path):
    path = saved(tmp_path / "snapshots/1", 5)
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(path.parent.iterdir())):
        file.rename(tmp_path / f"blobs/{number}")
        file.symlink_to(f"../../blobs/{number}")
    check(InferenceSession(path), 5)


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


def test_a_misspelt_attribute_is_reported():
    model, _ = one_node("dftops::Fft", [X], axes=[1], invers=1)
    with pytest.warns(match='no attribute "invers"'):
        InferenceSession(model)
