"""The models of published.py, in each host."""

import json

import dftops
import onnx
import onnxruntime
import pytest
import torch
from dftops.torch import export
from exporting import arrays, assert_same, free_axes, operators, run
from onnx import helper
from published import MODELS, POWERS, torchaudio
from support import ROOT, environment
from support import run as run_command
from tensorrt.plugin_host import PLUGIN_DOMAINS, Host

# Errors add up over a whole model, and a phase magnifies those of faint bins.
LIMIT = 2e-4
MAX_AXES = 8
IN_EVERY_RUN = ["FNO 2-D", "Vocos", "MVDR", "InverseSpectrogram"]


class NotingHost(Host):
    """Notes the results of the plugins' nodes."""

    def __init__(self, folder):
        super().__init__(folder)
        self.results = {}

    def run_node(self, node, runs):
        self.results[node.output[0]] = super().run_node(node, runs)
        return self.results[node.output[0]]


def without_plugins(model, results):
    """What each plugin reads becomes an output of the graph, and what it writes an input."""
    graph = model.graph
    plugins = [node for node in graph.node if node.domain in PLUGIN_DOMAINS]
    for node in plugins:
        graph.node.remove(node)
        outputs = results[node.output[0]]
        axes = zip(*(each.shape for each in outputs), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        dtype = helper.np_dtype_to_tensor_dtype(outputs[0].dtype)
        graph.input.append(helper.make_tensor_value_info(node.output[0], dtype, shape))
    computed = {name for node in graph.node for name in node.output}
    read = [name for node in plugins for name in node.input] + [each.name for each in graph.output]
    del graph.output[:], graph.value_info[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed.intersection(read))
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def assert_tensorrt_takes(path, runs, answers):
    model, host = onnx.load(path), NotingHost(path.parent)
    for got, expected in zip(host.run_model(model, list(map(arrays, runs))), answers, strict=True):
        assert_same(got, expected, LIMIT)
    rest = without_plugins(model, host.results)
    values = [*rest.graph.input, *rest.graph.value_info, *rest.graph.output]
    assert max(len(each.type.tensor_type.shape.dim) for each in values) <= MAX_AXES
    if rest.graph.output:
        onnx.save(rest, path := path.with_name("rest.onnx"))
        parser = [environment("rtx") / "bin/python", ROOT / "tests/export/parse_model.py", path]
        assert json.loads(run_command(*parser).stdout.splitlines()[-1]) == []


def assert_runs_in_each_host(name, folder):
    make, runs = MODELS[name]
    torch.manual_seed(0)
    model = make().eval()
    # As a user would have, this fills the model's caches before the export.
    with torch.no_grad():
        answers = [model(*inputs) for inputs in reversed(runs)][::-1]
    path = folder / "model.onnx"
    export(model, runs[0], path, target="tensorrt", dynamic_shapes=free_axes(*runs))
    assert not {"DFT", "STFT", "Col2Im", "Einsum"} & set(operators(path))
    portable = dftops.rewrite(path, "portable")
    for inputs, expected in zip(runs, answers, strict=True):
        assert_same(run(path, *inputs), expected, LIMIT)
        assert_same(run(portable, *inputs, session=onnxruntime.InferenceSession), expected, LIMIT)
    assert_tensorrt_takes(path, runs, answers)


@pytest.mark.parametrize("name", IN_EVERY_RUN)
def test_a_model_runs_in_each_host(name, tmp_path):
    assert_runs_in_each_host(name, tmp_path)


@pytest.mark.sweep(most=0)
@pytest.mark.parametrize("name", [name for name in MODELS if name not in IN_EVERY_RUN])
def test_the_other_models_do_too(name, tmp_path):
    assert_runs_in_each_host(name, tmp_path)


@pytest.mark.filterwarnings("error:output")
def test_griffin_lim_from_random_phases_is_checked_and_stays_random(tmp_path):
    export(torchaudio("GriffinLim", 32, 2), POWERS[0], path := tmp_path / "model.onnx")
    found = operators(path)
    assert (found["RandomUniform"] + found["RandomUniformLike"], found["Istft"]) == (1, 3)
