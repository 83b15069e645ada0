"""Small models, and the ways into ONNX Runtime."""

import functools

import dftops
import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import (
    Fail,
    InvalidArgument,
    InvalidGraph,
    RuntimeException,
)

FATAL = 4
RELEASE = tuple(map(int, ort.__version__.split(".")[:2]))
PROVIDER = "DftopsExecutionProvider"
STATUS = (Fail, InvalidArgument, InvalidGraph, RuntimeException)


def options(**settings):
    made = ort.SessionOptions()
    made.log_severity_level = FATAL
    for name, value in settings.items():
        setattr(made, name, value)
    return made


def with_operators(model, **settings):
    made = options(**settings)
    made.register_custom_ops_library(dftops.library_path())
    return ort.InferenceSession(model, made)


@functools.cache
def provider_device():
    ort.register_execution_provider_library("dftops", dftops.library_path())
    return next(device for device in ort.get_ep_devices() if device.ep_name == PROVIDER)


def with_provider(model, alone=False, given=None, **settings):
    """If `alone`, the load fails unless the provider claims every node."""
    made = given or options(**settings)
    made.add_provider_for_devices([provider_device()], {})
    made.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(alone)))
    return ort.InferenceSession(model, made, enable_fallback=False)


def declared(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def model_of(nodes, inputs, outputs, constants=None, opset=20):
    """`inputs` are declarations. `outputs` are names, whose types the host must infer."""
    graph = helper.make_graph(
        nodes,
        "test",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    domains = [("", opset), ("dftops", 1), ("com.microsoft", 1)]
    imports = [helper.make_opsetid(*domain) for domain in domains]
    return helper.make_model(graph, opset_imports=imports, ir_version=9).SerializeToString()


def one_node(operator, arrays, shapes=None, opset=20, **attributes):
    """The model, and its feeds. An array of `None` is an input that is left out."""
    domain, _, name = operator.rpartition("::")
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    shapes = shapes or [np.shape(array) for array in arrays]
    inputs = [declared(*each) for each in zip(names, arrays, shapes, strict=True) if each[0]]
    node = helper.make_node(name, names, ["y"], "tested", domain=domain, **attributes)
    feeds = {name: array for name, array in zip(names, arrays, strict=True) if name}
    return model_of([node], inputs, ["y"], opset=opset), feeds
