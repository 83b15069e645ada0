"""NVIDIA's real ONNX parser finds our creators, and hands them every attribute unharmed."""

import json
from pathlib import Path

import numpy as np
import onnx
from cases import LAMA, REWRITABLE, rewritten
from node_cases import lengths, model_of
from onnx import helper
from plugin_host import PLUGIN_DOMAINS
from support import environment, noise, run


def as_field(value):
    """Its type and bytes, as the test host writes them too."""
    if isinstance(value, bytes):
        return ["CHAR", (value + b"\0").hex()]
    if isinstance(value, float):
        return ["FLOAT32", np.float32(value).tobytes().hex()]
    return ["INT32", np.array(value, np.int32).tobytes().hex()]


def check_parsing(models, folder):
    """Each model is one node."""
    paths = [folder / f"{number}.onnx" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        onnx.save(model, path)
    script = Path(__file__).with_name("parse_nodes.py")
    lines = run(environment("rtx") / "bin/python", script, *paths).stdout.splitlines()
    for model, line in zip(models, lines, strict=True):
        (node,) = model.graph.node
        fields = {each.name: as_field(helper.get_attribute_value(each)) for each in node.attribute}
        assert json.loads(line) == [
            {"operator": node.op_type, "fields": fields, "is_accepted": True}
        ]


def test_every_operator_with_every_kind_of_attribute(tmp_path):
    shared = {"norm": "ortho", "scale": -0.1, "perm": [1, 0]}
    frames = shared | {"frame_length": 8, "hop_length": 2, "pad_length": 3}
    modes = {"modes": [2, 3], "negative_modes": [1, 0], "real_input": 1, "onesided": 1}
    nodes = [
        ("Fft", shared | modes | {"axes": [-2, 1], "lengths": [0, -1]}, [noise(4, 8), lengths(9)]),
        ("Stft", frames | {"pad_mode": "reflect"}, [noise(40), noise(8)]),
        ("Istft", frames | {"length": 7, "envelope": 0}, [noise(5, 3, 2), noise(8)]),
        ("SpectralFilter", {"axes": [0], "lengths": [16]}, [noise(8), noise(9, 2)]),
        ("ComplexMul", {}, [noise(3, 2), noise(3, 2)]),
        ("ComplexMulConj", {}, [noise(3, 2), noise(3, 2)]),
    ]
    check_parsing([model_of(*node, [inputs]) for *node, inputs in nodes], tmp_path)


def test_every_node_that_the_rewriter_writes(tmp_path):
    def alone(node, opsets):
        """The parser makes a plugin before it looks at its inputs."""
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])
            for name in set(node.input)
        ]
        return helper.make_model(helper.make_graph([node], "one", inputs, []), opset_imports=opsets)

    models = [
        alone(node, model.opset_import)
        for model in [*map(rewritten, REWRITABLE), rewritten(LAMA, "onnxruntime-tensorrt")]
        for node in model.graph.node
        if node.domain in PLUGIN_DOMAINS
    ]
    assert len(models) > len(REWRITABLE)
    check_parsing(models, tmp_path)
