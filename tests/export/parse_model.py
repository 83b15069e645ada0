"""Prints, as JSON, the errors of TensorRT-RTX's ONNX parser for the model on the command line."""

import json
import sys

import tensorrt_rtx_libs  # noqa: F401  (loads the libraries that the bindings need)

# isort: split
import tensorrt_rtx_bindings as trt

builder = trt.Builder(logger := trt.Logger(trt.Logger.ERROR))
parser = trt.OnnxParser(network := builder.create_network(), logger)
is_parsed = parser.parse_from_file(sys.argv[1])
errors = [parser.get_error(index) for index in range(parser.num_errors)]
assert is_parsed or errors
print(json.dumps([[each.node_operator(), each.desc()] for each in errors]))
