"""The execution provider on single nodes and small graphs. test_models.py has the exports."""

import dftops
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from hosting import (
    RELEASE,
    STATUS,
    declared,
    model_of,
    one_node,
    options,
    provider_device,
    with_provider,
)
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper
from support import assert_close, joined, noise, pairs


def run_alone(operator, arrays, **attributes):
    model, feeds = one_node(operator, arrays, **attributes)
    return with_provider(model, alone=True).run(None, feeds)[0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("length", [None, np.array(5), np.array(13, np.int32)])
@pytest.mark.parametrize(
    ("components", "attributes", "formula"),
    [
        (1, {}, lambda x, n: pairs(fft.fft(x[..., 0], n, 1))),
        (1, {"onesided": 1}, lambda x, n: pairs(fft.rfft(x[..., 0], n, 1))),
        (2, {"inverse": 1}, lambda x, n: pairs(fft.ifft(joined(x), n, 1))),
        (2, {"inverse": 1, "onesided": 1}, lambda x, n: fft.irfft(joined(x), n, 1)[..., None]),
    ],
)
def test_a_dft_whose_arguments_come_at_run_time(components, attributes, formula, length, dtype):
    x = noise(2, 7, 3, components, dtype=dtype)
    got = run_alone("DFT", [x, length, np.array(-3)], **attributes)
    assert_close(got, formula(x.astype(np.float64), length and int(length)))


def test_bfloat16():
    x = np.round(8 * noise(2, 12, 2))  # Exact in 8 bits.
    nodes = [
        helper.make_node("Cast", ["x"], ["narrow"], to=TensorProto.BFLOAT16),
        helper.make_node("DFT", ["narrow"], ["z"]),
        helper.make_node("Cast", ["z"], ["y"], to=TensorProto.FLOAT),
    ]
    session = with_provider(model_of(nodes, [declared("x", x, x.shape)], ["y"]))
    (got,), expected = session.run(None, {"x": x}), pairs(fft.fft(joined(x)))
    assert np.abs(got - expected).max() <= 2**-8 * np.abs(expected).max()


@pytest.mark.parametrize(("opset", "axis"), [(17, 1), (20, 2)])
def test_the_default_axis_depends_on_the_opset(opset, axis):
    x = noise(2, 7, 3, 2)
    assert_close(run_alone("DFT", [x], opset=opset), pairs(fft.fft(joined(x), axis=axis)))


@pytest.mark.parametrize(
    ("window", "frame"), [(noise(12), None), (None, np.array(12)), (noise(12), np.array(12))]
)
def test_an_stft_whose_arguments_come_at_run_time(window, frame):
    x = noise(2, 50, 1)
    frames = sliding_window_view(x[..., 0], 12, 1)[:, ::5] * (1 if window is None else window)
    assert_close(run_alone("STFT", [x, np.array(5), window, frame]), pairs(fft.rfft(frames)))


@pytest.mark.skipif(RELEASE < (1, 32), reason="the host gets it wrong")
def test_a_twosided_stft_is_left_to_the_host():
    x = noise(2, 50, 2)
    model, feeds = one_node("STFT", [x, np.array(5), None, np.array(16)], onesided=0)
    frames = sliding_window_view(joined(x), 16, 1)[:, ::5]
    assert_close(with_provider(model).run(None, feeds)[0], pairs(fft.fft(frames)))
    with pytest.raises(STATUS, match="fallback"):
        with_provider(model, alone=True)


def test_one_value_as_both_inputs():
    x = noise(5, 2)
    square = helper.make_node("ComplexMul", ["x", "x"], ["y"], domain="com.microsoft")
    session = with_provider(model_of([square], [declared("x", x, x.shape)], ["y"]), alone=True)
    assert_close(session.run(None, {"x": x})[0], pairs(joined(x) ** 2))


def test_branches_that_use_the_same_names():
    """At this length, the host's own DFT would miss the limit."""

    def branch(inverse):
        nodes = [helper.make_node("DFT", ["doubled"], ["z"], inverse=inverse)]
        output = helper.make_tensor_value_info("z", TensorProto.FLOAT, None)
        return helper.make_graph(nodes, "branch", [], [output])

    x = noise(2, 3000, 2)
    nodes = [
        helper.make_node("Add", ["x", "x"], ["doubled"]),
        helper.make_node("If", ["back"], ["y"], then_branch=branch(1), else_branch=branch(0)),
    ]
    inputs = [declared("x", x, x.shape), declared("back", np.array(True), [])]
    session = with_provider(model_of(nodes, inputs, ["y"]))
    for back, formula in [(True, fft.ifft), (False, fft.fft)]:
        (got,) = session.run(None, {"x": x, "back": np.array(back)})
        assert_close(got, pairs(formula(2 * joined(x.astype(np.float64)))))


def test_a_value_that_a_branch_reads_is_not_fused_away():
    output = helper.make_tensor_value_info("z", TensorProto.FLOAT, None)
    branch = helper.make_graph([helper.make_node("Neg", ["rows"], ["z"])], "branch", [], [output])
    nodes = [
        helper.make_node("DFT", ["x"], ["rows"], axis=2),
        helper.make_node("DFT", ["rows"], ["both"], axis=1),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch),
    ]
    x, flag = noise(2, 5, 6, 2), np.array(True)
    inputs = [declared("x", x, x.shape), declared("flag", flag, [])]
    session = with_provider(model_of(nodes, inputs, ["both", "y"], opset=17))
    both, negated = session.run(None, {"x": x, "flag": flag})
    assert_close(both, pairs(fft.fft2(joined(x))))
    assert_close(negated, -pairs(fft.fft(joined(x))))


def test_a_window_in_external_data(tmp_path):
    x, constants = noise(2, 2000, 1), {"step": np.array(100), "window": noise(400)}
    node = helper.make_node("STFT", ["x", *constants], ["y"])
    model = onnx.load_from_string(model_of([node], [declared("x", x, x.shape)], ["y"], constants))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    frames = sliding_window_view(x[..., 0], 400, 1)[:, ::100] * constants["window"]
    (got,) = with_provider(tmp_path / "model.onnx", alone=True).run(None, {"x": x})
    assert_close(got, pairs(fft.rfft(frames)))


def test_an_initializer_that_a_run_may_override_is_not_folded():
    x, gain = noise(2, 6, 2), np.array(2, np.float32)
    nodes = [helper.make_node("DFT", ["x"], ["z"]), helper.make_node("Mul", ["z", "gain"], ["y"])]
    inputs = [declared("x", x, x.shape), declared("gain", gain, [])]
    session = with_provider(model_of(nodes, inputs, ["y"], {"gain": gain}))
    (got,) = session.run(None, {"x": x, "gain": np.array(5, np.float32)})
    assert_close(got, 5 * pairs(fft.fft(joined(x))))


def test_with_the_custom_operators_too():
    both = options()
    both.add_provider_for_devices([provider_device()], {})
    both.register_custom_ops_library(dftops.library_path())
    x = noise(3, 10, 2)
    nodes = [
        helper.make_node("DFT", ["x"], ["z"]),
        helper.make_node("Fft", ["z"], ["y"], domain="dftops", axes=[0]),
    ]
    session = ort.InferenceSession(model_of(nodes, [declared("x", x, x.shape)], ["y"]), both)
    assert_close(session.run(None, {"x": x})[0], pairs(fft.fft2(joined(x))))


def test_a_bad_attribute_stops_the_load():
    with pytest.raises(STATUS, match=r'Rfft node "tested".*signal_ndim'):
        with_provider(one_node("com.microsoft::Rfft", [noise(4)], signal_ndim=9)[0])


@pytest.mark.parametrize(
    ("operator", "arrays", "attributes", "message"),
    [
        ("DFT", [noise(2, 4, 3)], {}, "axis of"),
        ("DFT", [noise(2, 4, 2)], {"onesided": 1}, "takes real input"),
        ("DFT", [noise(2, 4, 2), None, np.array(-1)], {}, "out of range"),
        ("DFT", [noise(2, 4, 2), None, np.array(2**40)], {}, "out of range"),
        ("DFT", [noise(2, 4, 2), np.array(0)], {}, "1 or more"),
        ("DFT", [noise(2, 4, 2), np.array([4, 4])], {}, "one integer"),
        ("STFT", [noise(2, 40, 1), np.array(0), noise(8)], {}, "1 or more"),
        ("STFT", [noise(2, 4, 1), np.array(2), noise(8)], {}, "has 4 samples"),
        ("STFT", [noise(2, 40, 1), np.array(2), noise(8), np.array(9)], {}, "window"),
        ("STFT", [noise(2, 40, 1), np.array(2), None, np.array(2**50)], {}, "has 40 samples"),
    ],
)
def test_a_bad_input_fails_the_run(operator, arrays, attributes, message):
    model, feeds = one_node(operator, arrays, [None] * len(arrays), **attributes)
    session = with_provider(model, alone=True)
    with pytest.raises(STATUS, match=message):
        session.run(None, feeds)
