"""Which nodes the session leaves to a GPU provider, which the host only claims to have."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from dftops.onnxruntime import InferenceSession
from onnx import parser
from support import assert_close, noise, pairs

CUDA, TENSORRT, CPU = (f"{name}ExecutionProvider" for name in ("CUDA", "Tensorrt", "CPU"))
MODEL = parser.parse_model("""<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>
    g (float[2, 16] x) => (float[2, 9, 2] y, float[2, 3, 5, 2] z)
    <int64[1] last = {-1}, int64 hop = {4}, int64 n = {8}> {
        s = com.microsoft.Rfft(x) p = com.microsoft.ComplexMul(s, s) y = DFT(p)
        u = Unsqueeze(x, last) z = STFT(u, hop, "", n) }""").SerializeToString()


@pytest.fixture(autouse=True)
def with_gpus(monkeypatch):
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])


def operators_loaded(monkeypatch, started, listed, model=MODEL):
    """Of each model that the stock class is given."""
    loads = []

    def load(session, *_):
        nodes = onnx.load_from_string(session._model_bytes).graph.node
        loads.append({f"{node.domain}.{node.op_type}" for node in nodes} - {".Constant"})
        session._providers = started

    monkeypatch.setattr(ort.InferenceSession, "_create_inference_session", load)
    InferenceSession(model, providers=listed)
    return loads


CONTRIB = {"com.microsoft.Rfft", "com.microsoft.ComplexMul"}


@pytest.mark.parametrize(
    ("providers", "expected"),
    [
        ([CPU], {"dftops.Rfft", "dftops.ComplexMul", "dftops.Fft", "dftops.Stft"}),
        ([CUDA, CPU], {*CONTRIB, "dftops.Fft", "dftops.Stft"}),
        ([TENSORRT, CUDA], {*CONTRIB, "dftops.Fft", ".Unsqueeze", ".STFT"}),
    ],
)
def test_a_provider_keeps_the_nodes_that_it_runs(providers, expected, monkeypatch):
    listed = [(name, {}) for name in providers]
    assert operators_loaded(monkeypatch, providers, listed) == [expected]


def test_so_does_one_that_the_options_hold(monkeypatch):
    assert operators_loaded(monkeypatch, [CUDA, CPU], None)[-1] >= CONTRIB


@pytest.mark.parametrize("listed", [[CUDA, CPU], None], ids=["listed", "in the options"])
def test_a_convolution_by_a_fourier_basis_stays_on_the_gpu(listed, monkeypatch):
    model = parser.parse_model("""<ir_version: 9, opset_import: ["": 20]>
        g (float[1, 1, 999] x) => (float[1, 258, 12] y) { y = Conv <strides = [64]> (x, w) }""")
    rows = np.fft.rfft(np.eye(256), axis=0)[:, None]
    weights = np.concatenate([rows.real, rows.imag], dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    given = model.SerializeToString()
    assert operators_loaded(monkeypatch, [CUDA, CPU], listed, given)[-1] == {".Conv"}
    assert "dftops.Stft" in operators_loaded(monkeypatch, [CPU], listed, given)[-1]


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_we_run_them_if_the_provider_does_not_start():
    x = noise(2, 16)
    y, _ = InferenceSession(MODEL, providers=[CUDA, CPU]).run(None, {"x": x})
    assert_close(y, pairs(np.fft.fft(np.fft.rfft(x.astype(float)) ** 2)))
