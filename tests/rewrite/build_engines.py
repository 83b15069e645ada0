"""Has TensorRT-RTX build an engine from each model, which needs no GPU. Prints a line of JSON each.

The standard input lists the models: a path, and the least and the greatest shapes of its inputs.
"""

import json
import re
import sys
from pathlib import Path

import tensorrt_rtx_libs  # noqa: F401  (loads the libraries that the bindings need)

# isort: split
import tensorrt_rtx_bindings as trt


class Log(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.lines = []

    def log(self, severity, message):
        self.lines.append(message)
        if int(severity) <= int(trt.ILogger.ERROR):
            print(message, file=sys.stderr)

    def bounds(self):
        """The least and the greatest length of each axis of the input of each `Cast`, by its name.

        Only the log tells what the builder has proved. It has a line for each axis: a length, or
        both in brackets, and then a tab and a formula.
        """
        casts = re.findall(r"^CAST (\S+)\n +Input 0\n((?: {8}.*\n)*)", "\n".join(self.lines), re.M)
        ends = {name: re.findall(r"^ *\[?(\d+),?(\d*)", axes, re.M) for name, axes in casts}
        return {name: [[int(a), int(b or a)] for a, b in axes] for name, axes in ends.items()}


builder = trt.Builder(logger := Log())
for path, least, most in json.load(sys.stdin):
    logger.lines.clear()
    network = builder.create_network()
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(Path(path).read_bytes()):
        errors = [parser.get_error(index) for index in range(parser.num_errors)]
        print(json.dumps({"refused": [[each.node_operator(), each.desc()] for each in errors]}))
        continue
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    for index, shapes in enumerate(zip(least, most, strict=True)):
        profile.set_shape(network.get_input(index).name, shapes[0], shapes[1], shapes[1])
    config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    outcome = {"engine_bytes": engine.nbytes if engine else 0, "bounds": logger.bounds()}
    print(json.dumps(outcome), flush=True)
