"""`LSTM`, `GRU` and `RNN` against ONNX Runtime. ONNX's own tests have at most three steps."""

import numpy as np
import pytest
from small_models import assert_as_in_onnxruntime, call, in_onnxruntime, is_all_on, one_node, vm_of
from support import noise

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(operator, steps=9, batch=3, hidden=21, lens=None, peepholes=False, **attributes):
    random = np.random.default_rng(0)
    sides, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[operator] * hidden
    states = 1 + (operator == "LSTM")
    weights = [(sides, rows, 5), (sides, rows, hidden), (sides, 2 * rows)]
    later = [(sides, batch, hidden)] * states + [(sides, 3 * hidden)] * peepholes
    weights, later = (
        [random.standard_normal(shape, np.float32) / hidden**0.5 for shape in shapes]
        for shapes in (weights, later)
    )
    arrays = noise(steps, batch, 5), *weights, lens and np.int32(lens), *later
    return one_node(operator, *arrays, outputs=1 + states, hidden_size=hidden, **attributes)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("RNN", {})],
)
def test_sequences_of_several_lengths_run_both_ways(device, operator, attributes):
    model, inputs = layer(operator, lens=[9, 2, 6], direction="bidirectional", **attributes)
    assert_as_in_onnxruntime(model, inputs, device)


@pytest.mark.parametrize("operator", ["LSTM", "GRU"])
@pytest.mark.parametrize(
    ("steps", "batch", "hidden"), [(1, 1, 8), (200, 1, 1), (60, 2, 130), (7, 16, 64), (7, 17, 64)]
)
def test_every_size_on_the_cpu(operator, steps, batch, hidden):
    assert_as_in_onnxruntime(*layer(operator, steps, batch, hidden, direction="reverse"), "cpu")


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("LSTM", {"peepholes": True}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"input_forget": 1, "peepholes": True}),
        ("LSTM", {"clip": 0.3}),
        ("GRU", {"clip": 0.3}),
        ("LSTM", {"activations": ["Sigmoid", "Softsign", "Relu"]}),
        ("RNN", {"activations": ["Relu"]}),
        (
            "GRU",
            {
                "direction": "bidirectional",
                "activations": ["HardSigmoid", "LeakyRelu", "Sigmoid", "ScaledTanh"],
                "activation_alpha": [0.3, 0.1, 0.8],
                "activation_beta": [0.4, 1.5],
            },
        ),
    ],
    ids=str,
)
def test_the_rarer_settings(operator, attributes):
    assert_as_in_onnxruntime(*layer(operator, **attributes), "cpu")


@pytest.mark.parametrize(("dtype", "atol"), [(np.float16, 3e-3), (np.float64, 1e-6)])
def test_other_types_with_the_batch_first(dtype, atol):
    model, inputs = layer("LSTM", direction="bidirectional")
    x, w, r, b, h, c = (it.astype(dtype) for it in inputs.values())
    x, h, c = (it.swapaxes(0, 1) for it in (x, h, c))
    got = call("LSTM", x, w, r, b, None, h, c, direction="bidirectional", layout=1)
    y, *states = in_onnxruntime(model, inputs)
    expected = [y.transpose(2, 0, 1, 3), *(it.swapaxes(0, 1) for it in states)]
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.astype(dtype), 0, atol, strict=True)


@pytest.mark.parametrize("gpu", ["cuda", "webgpu"])
def test_a_layer_stays_on_the_gpu(gpu):
    assert is_all_on(gpu, *layer("LSTM", lens=[9, 2, 6]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lens": [9, 10, 1]}, "3 lengths, each of at most 9"),
        ({"activations": ["Tanh"]}, "needs 3 activations"),
        ({"activations": ["Tanh", "Tanh", "Gelu"]}, 'no activation "Gelu"'),
        ({"layout": 1}, "initial_h must be 9x1x21"),
    ],
)
def test_a_bad_layer_is_refused(settings, cause):
    model, inputs = layer("LSTM", **settings)
    with pytest.raises(ValueError, match=cause):
        vm_of(model).run(inputs)
