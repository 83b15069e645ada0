"""Runs a model as TensorRT would: each plugin node as an engine of the test host, on the stand-ins.

ONNX's reference runs the other nodes.
"""

import dftops
import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import ON_STAND_IN, ROOT, run

PLUGIN_DOMAINS = ("com.microsoft", "dftops", "trt.plugins")
SHAPE_INPUTS = "tensorrt_plugin_shape_input_indices"


def input_names(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [source.name for source in model.graph.input if source.name not in constants]


def joined(numbers, separator):
    return separator.join(map(str, np.ravel(numbers)))


def field(name, value):
    if isinstance(value, bytes):
        return f"{name}={value.decode()}"
    return f"{name}={value:.9e}" if isinstance(value, float) else f"{name}={joined(value, ',')}"


class Host:
    def __init__(
        self,
        folder,
        major=11,
        generation="v3",
        plugin=None,
        without=(),
        machine_code=False,
        **options,
    ):
        flags = ["--machine-code"] if machine_code else []
        flags += [word for library in without for word in ("--without", library)]
        program = ROOT / f"target/plugin-host/{major}/host"
        self.command = [ON_STAND_IN, *flags, program, plugin or dftops.plugin_path(), "run"]
        self.folder, self.generation, self.options = folder, generation, options
        self.log = ""

    def run_node(self, node, runs):
        """One engine takes each list of inputs to an output."""
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        shape_inputs = {index % len(node.input) for index in attributes.pop(SHAPE_INPUTS, [])}
        words = [field(*attribute) for attribute in attributes.items()]
        for number, inputs in enumerate(runs):
            parts, lengths = [], []
            for index, array in enumerate(inputs):
                if index in shape_inputs:
                    lengths += array.tolist()
                elif index == len(inputs) - 1 and "lengths_in_shape" in attributes:
                    lengths += array.shape[1:]
                else:
                    array.tofile(self.folder / f"in{number}_{index}")
                    parts += [joined(array.shape, "x"), f"{self.folder}/in{number}_{index}"]
            words.append(":".join([*parts, joined(lengths, "x"), f"{self.folder}/out{number}"]))

        generation = self.generation if node.op_type in ("Rfft", "Irfft") else "v3"
        dtype = runs[0][0].dtype
        done = run(*self.command, generation, node.op_type, dtype.name, *words, **self.options)
        self.log += done.stderr
        return [
            np.fromfile(self.folder / f"out{number}", dtype).reshape(list(map(int, line.split())))
            for number, line in enumerate(done.stdout.splitlines())
        ]

    def run_model(self, model, runs):
        constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        scopes = [constants | dict(zip(input_names(model), run, strict=True)) for run in runs]
        opsets = {opset.domain: opset.version for opset in model.opset_import}
        for node in model.graph.node:
            if node.domain in PLUGIN_DOMAINS:
                inputs = [[scope[name] for name in node.input] for scope in scopes]
                results = [[output] for output in self.run_node(node, inputs)]
            else:
                evaluator = ReferenceEvaluator(node, opsets=opsets)
                results = [evaluator.run(None, scope) for scope in scopes]
            for scope, outputs in zip(scopes, results, strict=True):
                scope.update(zip(node.output, outputs, strict=True))
        return [[scope[output.name] for output in model.graph.output] for scope in scopes]
