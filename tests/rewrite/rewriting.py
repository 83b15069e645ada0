"""Builds, exports, rewrites and runs models."""

import collections
import logging
import warnings

import dftops
import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper, parser
from support import MODELS, assert_close

CASES = sorted(path.parent.name for path in MODELS.glob("*/model.onnx"))
TARGETS = ["tensorrt", "onnxruntime", "portable", "onnxruntime-tensorrt"]
FATAL = 4


def load(case):
    return onnx.load(MODELS / case / "model.onnx")


def data_sets(case):
    """Lists of inputs and of expected outputs."""

    def read(folder, side):
        paths = sorted(folder.glob(f"{side}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    folders = sorted((MODELS / case).glob("test_data_set_*"))
    assert folders
    return [(read(folder, "input"), read(folder, "output")) for folder in folders]


def check_answers(run, case):
    for inputs, expected in data_sets(case):
        for got, wanted in zip(run(*inputs), expected, strict=True):
            assert got.dtype == wanted.dtype
            assert_close(got, wanted)


def parse(text, opset=20, functions="", **constants):
    """A graph in ONNX's text form."""
    imports = f'"": {opset}, "dftops": 1, "com.microsoft": 1, "local": 1'
    model = parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}\n{functions}")
    arrays = (numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    model.graph.initializer.extend(arrays)
    return model


def export(function, *examples, free=(), opset=20, **options):
    """`free` lists axes of the first input."""
    import torch

    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    shapes = [dict.fromkeys(free, torch.export.Dim.AUTO)] + [{}] * (len(examples) - 1)
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        return torch.onnx.export(
            Module().eval(),
            examples,
            dynamic_shapes=(tuple(shapes),) if free else None,
            opset_version=opset,
            verbose=False,
            **options,
        ).model_proto


def rewritten(model, target):
    """It is a valid model, which a second rewrite leaves as it is."""
    with warnings.catch_warnings(action="ignore"):
        once = dftops.rewrite(model.SerializeToString(), target=target)
        assert dftops.rewrite(once, target=target) == once
    result = onnx.load_from_string(once)
    onnx.checker.check_model(result, full_check=True)
    return result


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes(attribute.g)


def operators(model):
    """How many there are of each, constants apart."""
    found = [node for graph in [model.graph, *model.functions] for node in nodes(graph)]
    return collections.Counter(node.op_type for node in found if node.op_type != "Constant")


def attributes(model, operator):
    (node,) = (node for node in nodes(model.graph) if node.op_type == operator)
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def session(model, with_dftops):
    options = ort.SessionOptions()
    options.log_severity_level = FATAL
    options.intra_op_num_threads = 1
    if with_dftops:
        options.register_custom_ops_library(dftops.library_path())
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    made = ort.InferenceSession(source, options)
    names = [each.name for each in made.get_inputs()]
    return lambda *inputs: made.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))


def runs(model):
    """The model as rewritten for our operators, and as rewritten for stock ONNX Runtime."""
    ours, portable = rewritten(model, "onnxruntime"), rewritten(model, "portable")
    for result in ours, portable:
        assert not {"DFT", "STFT"} & set(operators(result))
    return session(ours, with_dftops=True), session(portable, with_dftops=False)
