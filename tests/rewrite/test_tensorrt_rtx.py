"""NVIDIA's real parser and builder, on the portable models and on the lengths of our plugins."""

import json
import subprocess
from pathlib import Path

import dftops.torch
import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from rewriting import CASES, data_sets, export, load, parse, rewritten, session
from support import environment

# It has no float64.
REFUSED = ["dft_ifft2_complex_f64"]
BUILT = [case for case in CASES if case not in REFUSED]
# Lengths that are factored in two, factored in three, and prime.
LONG = [400, 48000, 1031]
# A free length whose range takes in both the matrix and the convolution.
FREE = "L"


def build(folder, jobs):
    """A job is a model, and lists of its inputs' shapes, which the profile spans."""
    listed = []
    for number, (model, shapes) in enumerate(jobs):
        onnx.save(model, path := folder / f"{number}.onnx")
        listed.append([str(path), np.min(shapes, 0).tolist(), np.max(shapes, 0).tolist()])
    command = [environment("rtx") / "bin/python", Path(__file__).with_name("build_engines.py")]
    done = subprocess.run(
        command, input=json.dumps(listed), stdout=subprocess.PIPE, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    jobs = {}

    def add(name, model, shapes):
        jobs[name] = rewritten(model, "portable"), shapes

    for case in BUILT:
        add(case, load(case), [[x.shape for x in inputs] for inputs, _ in data_sets(case)])
    for length in LONG:
        text = f"g (float[B, {length}, 1] x) => (float[B, ?, 2] y) {{ y = DFT<onesided = 1>(x) }}"
        add(length, parse(text), [[(1, length, 1)], [(4, length, 1)]])
    text = f"g (float[B, {FREE}, 1] x) => (float[B, ?, 2] y) {{ y = DFT<onesided = 1>(x) }}"
    add(FREE, parse(text), [[(1, 1, 1)], [(4, 1_000_000, 1)]])
    built = build(tmp_path_factory.mktemp("portable"), jobs.values())
    return dict(zip(jobs, built, strict=True))


@pytest.mark.parametrize("name", [*BUILT, *LONG, FREE])
def test_an_engine_is_built(name, outcomes):
    assert outcomes[name].get("engine_bytes", 0) > 0, outcomes[name]


def with_lengths_shown(model):
    """The builder takes no plugin. So standard operators take the place of each, and a layer named
    `shown_K` reads each of their empty inputs, as the plugin would. Those are the last outputs."""
    model, names = rewritten(model, "tensorrt"), []
    for node in list(model.graph.node):
        if any(each.name == "lengths_in_shape" for each in node.attribute):
            names.append(name := f"shown_{len(names)}")
            cast = helper.make_node("Cast", node.input[-1:], [name], name, to=TensorProto.FLOAT)
            model.graph.node.append(cast)
            model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    return onnx.load_from_string(dftops.rewrite(model.SerializeToString(), "portable")), names


def doubled():
    def function(x):
        return dftops.torch.rfftn(x, [x.shape[0], 2 * x.shape[1]])

    return export(function, torch.randn(5, 6), free=[0, 1])


def test_the_empty_input_of_lengths_builds_with_tight_bounds(tmp_path):
    cases = ["lama_dynamic", "fno1d_dynamic", "long_conv_dynamic"]
    given = [(load(case), [inputs[0].shape for inputs, _ in data_sets(case)]) for case in cases]
    jobs, expected = [], []
    for original, shapes in [*given, (doubled(), [(3, 4), (9, 20)])]:
        model, names = with_lengths_shown(original)
        run = session(model, with_dftops=False)
        least, most = (
            [each.shape for each in run(np.zeros(shape, np.float32))[-len(names) :]]
            for shape in (np.min(shapes, 0), np.max(shapes, 0))
        )
        assert names and least != most
        jobs.append((model, [[shape] for shape in shapes]))
        ends = zip(names, least, most, strict=True)
        expected.append({name: np.transpose(both).tolist() for name, *both in ends})
    for outcome, bounds in zip(build(tmp_path, jobs), expected, strict=True):
        assert outcome.get("engine_bytes", 0) > 0, outcome
        assert {name: outcome["bounds"][name] for name in bounds} == bounds
