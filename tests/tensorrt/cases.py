"""PyTorch models and their answers, for real TensorRT and for the test host alike.

Each test takes `infer(model, runs)`, which builds one engine. A run is a list of the model's
inputs, and gives a list of its outputs.
"""

import itertools

import dftops
import onnx
import pytest
import pytorch_to_tensorrt
import torch
from export_for_tensorrt import Irfft2, Rfft2, export
from onnx import numpy_helper
from support import MODELS, assert_close, contrib_only_cases, stored_rewrites

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
both_directions = pytest.mark.parametrize("function", [Rfft2, Irfft2])

LAMA = MODELS / "lama_dynamic"
IN_FLOAT64 = MODELS / "dft_ifft2_complex_f64"
REWRITABLE = sorted({model.parent for model in MODELS.glob("*/model.onnx")} - {IN_FLOAT64})
assert len(REWRITABLE) >= 33


def rewritten(case, target="tensorrt"):
    return onnx.load_from_string(dftops.rewrite((case / "model.onnx").read_bytes(), target))


def random_input(function, shape):
    signal = torch.randn(shape)
    return signal if function is Rfft2 else Rfft2.apply(signal)


@pytest.mark.sweep
@both_directions
@pytest.mark.parametrize("shape", list(itertools.product([1, 2], [1, 3], [1, 2], [4])), ids=str)
def test_small_shapes_at_the_defaults_of_allclose(infer, tmp_path, function, shape):
    torch.manual_seed(1)
    x = random_input(function, shape)
    export(function, x, tmp_path / "model.onnx", [])
    [[got]] = infer(onnx.load(tmp_path / "model.onnx"), [[x.numpy()]])
    assert got.shape == function.apply(x).shape
    assert torch.allclose(torch.from_numpy(got), function.apply(x))


@both_directions
@pytest.mark.parametrize(
    ("shapes", "free_axes"),
    [
        ([(2, 3, 90, 180)], []),
        ([(2, 3, 64, 64), (1, 3, 15, 21), (3, 3, 131, 6), (2, 3, 64, 64)], [0, 2, 3]),
    ],
    ids=["static", "dynamic"],
)
def test_larger_shapes(infer, tmp_path, function, shapes, free_axes):
    torch.manual_seed(1)
    inputs = [random_input(function, shape) for shape in shapes]
    export(function, inputs[0], tmp_path / "model.onnx", free_axes)
    outputs = infer(onnx.load(tmp_path / "model.onnx"), [[x.numpy()] for x in inputs])
    for x, [got] in zip(inputs, outputs, strict=True):
        assert_close(got, function.apply(x.double()).numpy())


def check_stored_answers(infer, case, model):
    def tensors(name):
        return [
            [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(run.glob(name))]
            for run in sorted(case.glob("test_data_set_*"))
        ]

    for outputs, answers in zip(infer(model, tensors("input_*")), tensors("output_*"), strict=True):
        for got, expected in zip(outputs, answers, strict=True):
            assert_close(got, expected)


@pytest.mark.sweep
@pytest.mark.parametrize("case", contrib_only_cases(), ids=lambda case: case.name)
def test_the_contrib_cases(infer, case):
    check_stored_answers(infer, case, onnx.load(case / "model.onnx"))


@pytest.mark.sweep
@pytest.mark.parametrize("case", REWRITABLE, ids=lambda case: case.name)
def test_every_model_once_it_is_rewritten(infer, case):
    model = rewritten(case)
    assert not {"DFT", "STFT", "Col2Im"} & {node.op_type for node in model.graph.node}
    check_stored_answers(infer, case, model)


@pytest.mark.parametrize("path", stored_rewrites("tensorrt"), ids=lambda path: path.stem)
def test_what_the_first_release_rewrote_still_runs(infer, path):
    check_stored_answers(infer, MODELS / path.stem, onnx.load(path))


def test_a_model_for_onnx_runtimes_provider(infer):
    check_stored_answers(infer, LAMA, rewritten(LAMA, "onnxruntime-tensorrt"))


def test_float64_is_refused_with_the_reason():
    with pytest.raises(ValueError, match="float64, which TensorRT does not have"):
        rewritten(IN_FLOAT64)


@pytest.fixture(scope="session")
def example():
    torch.manual_seed(1)
    unit = pytorch_to_tensorrt.FourierUnit()
    return unit, pytorch_to_tensorrt.export(unit)


def test_the_example_gives_even_and_odd_widths(infer, example):
    unit, exported = example
    images = [torch.randn(2, 8, 16, 12), torch.randn(1, 8, 9, 15)]
    outputs = infer(onnx.load_from_string(exported), [[x.numpy()] for x in images])
    for x, [got] in zip(images, outputs, strict=True):
        assert_close(got, unit.double()(x.double()).detach().numpy())
