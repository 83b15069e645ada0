"""Constants that a session's options replace, where the rewriter would take in the model's own."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from dftops.onnxruntime import InferenceSession
from hosting import options, with_provider
from onnx import numpy_helper, parser
from support import assert_close, noise

pytestmark = pytest.mark.filterwarnings("error")

X = noise(2, 30)
STORED = {"gains": noise(16, 1), "scale": np.array(3, np.float32), "bias": noise(30)}
OTHERS = {name: np.array(1 - 2 * value, np.float32) for name, value in STORED.items()}


def model():
    made = parser.parse_model("""<ir_version: 9, opset_import: ["": 20, "dftops": 1]>
        g (float[2, 30] x) => (float[2, 30] y) <int64[1] last = {-1}> {
            a = Unsqueeze(x, last) b = DFT<onesided = 1>(a) c = Mul(b, gains)
            d = DFT<onesided = 1, inverse = 1>(c) e = Squeeze(d, last)
            f = Mul(e, scale) y = Add(f, bias) }""")
    made.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in STORED.items())
    return made


def saved_apart(folder):
    path = folder / "model.onnx"
    onnx.save(model(), path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def check(session, gains, scale, bias):
    expected = np.fft.irfft(np.fft.rfft(X.astype(float)) * gains[:, 0]) * scale + bias
    assert_close(session.run(None, {"x": X})[0], expected)


@pytest.mark.parametrize("name", STORED)
def test_add_initializer_in_the_session(name):
    given, value = options(), ort.OrtValue.ortvalue_from_numpy(OTHERS[name])
    given.add_initializer(name, value)
    session = InferenceSession(model().SerializeToString(), given)
    check(session, **STORED | {name: OTHERS[name]})
    session.set_providers(["CPUExecutionProvider"])
    check(session, **STORED | {name: OTHERS[name]})


@pytest.mark.parametrize("name", STORED)
def test_add_initializer_in_the_provider(name):
    given, value = options(), ort.OrtValue.ortvalue_from_numpy(OTHERS[name])
    given.add_initializer(name, value)
    session = with_provider(model().SerializeToString(), given=given)
    check(session, **STORED | {name: OTHERS[name]})


@pytest.mark.parametrize("has_file", [True, False])
def test_add_external_initializers(has_file, tmp_path):
    path, given = saved_apart(tmp_path), options()
    names = ["gains"] if has_file else list(STORED)
    values = [ort.OrtValue.ortvalue_from_numpy(OTHERS[name]) for name in names]
    given.add_external_initializers(names, values)
    if not has_file:
        (tmp_path / "data").unlink()
    check(InferenceSession(path, given), **STORED | {name: OTHERS[name] for name in names})


@pytest.mark.skipif(
    not hasattr(ort.SessionOptions, "add_external_initializers_from_files_in_memory"),
    reason="Python has no such method",
)
def test_add_external_initializers_from_files_in_memory(tmp_path):
    path, given = saved_apart(tmp_path), options()
    contents = (1 - 2 * np.fromfile(tmp_path / "data", np.float32)).tobytes()
    given.add_external_initializers_from_files_in_memory(["data"], [contents], [len(contents)])
    check(InferenceSession(path, given), **OTHERS)


def test_other_constants_still_fuse(tmp_path):
    given = options(optimized_model_filepath=str(tmp_path / "optimised.onnx"))
    value = ort.OrtValue.ortvalue_from_numpy(OTHERS["bias"])
    given.add_initializer("bias", value)
    InferenceSession(model().SerializeToString(), given)
    nodes = onnx.load(tmp_path / "optimised.onnx").graph.node
    assert [node.op_type for node in nodes] == ["SpectralFilter", "Add"]
