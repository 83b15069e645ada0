"""The session's own kernel for the products of an FNO's modes."""

import json
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from dftops.onnxruntime import InferenceSession
from rewrite.tracing import Graph, stack


def layer(batch, inputs, outputs, modes):
    graph = Graph()
    a, b = graph.input(batch, inputs, 2 * modes + 3).rfft([2]).slice(2, 0, modes).parts()
    c, d = graph.weights(inputs, outputs, modes, 2).parts()
    real = a.einsum("bix,iox->box", c) - b.einsum("bix,iox->box", d)
    imag = b.einsum("bix,iox->box", c) + a.einsum("bix,iox->box", d)
    return graph, stack([real, imag]).irfft([2], 2 * modes + 3)


def operators_run(graph, output, folder):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = InferenceSession(graph.model(output).SerializeToString(), options)
    graph.check(lambda x: session.run(None, {"input0": x}), output)
    events = json.loads(Path(session.end_profiling()).read_text())
    return {event["args"]["op_name"] for event in events if event["cat"] == "Node"}


@pytest.mark.parametrize("batch", [2, 4, 7, 32, (1, 45)])
@pytest.mark.parametrize("sizes", [(3, 8, 5), (9, 13, 2), (32, 32, 70), (20, 45, 9)], ids=str)
def test_few_rows_are_right_with_rows_and_columns_left_over(batch, sizes, tmp_path):
    assert "ThinMatMul" in operators_run(*layer(batch, *sizes), tmp_path)


@pytest.mark.parametrize(("batch", "outputs"), [(1, 8), (33, 8), (4, 7)])
def test_other_sizes_stay_with_the_host(batch, outputs, tmp_path):
    assert "ThinMatMul" not in operators_run(*layer(batch, 3, outputs, 5), tmp_path)


def test_an_empty_batch_gives_an_empty_result():
    graph, output = layer((2, 3), 3, 8, 5)
    session = InferenceSession(graph.model(output).SerializeToString())
    assert session.run(None, {"input0": np.zeros((0, 3, 13), np.float32)})[0].shape == (0, 8, 13)


def test_the_model_that_a_session_saves_loads_again(tmp_path):
    graph, output = layer(4, 3, 8, 5)
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    InferenceSession(graph.model(output).SerializeToString(), options)
    session = InferenceSession(tmp_path / "saved.onnx")
    graph.check(lambda x: session.run(None, {"input0": x}), output)
