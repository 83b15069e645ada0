"""Small models, written as text or as one node, and run here and in ONNX Runtime."""

import numpy as np
import onnx.parser
import onnxruntime
from dftops import runtime as rt
from onnx import helper


def parsed(graph, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> {graph}')


def vm_of(model, device="cpu"):
    model = parsed(model) if isinstance(model, str) else model
    return rt.Vm(rt.Program.from_onnx(model.SerializeToString()), device)


def in_onnxruntime(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def assert_as_in_onnxruntime(model, inputs, device, atol=1e-5):
    results = vm_of(model, device).run(inputs)
    for got, expected in zip(results, in_onnxruntime(model, inputs), strict=True):
        np.testing.assert_allclose(got.numpy(), expected, 0, atol, strict=True)


def one_node(operator, *arrays, outputs=1, opset=20, **attributes):
    """The model and its inputs. `None` leaves an input out."""
    names = ["" if array is None else f"x{at}" for at, array in enumerate(arrays)]
    inputs = {name: array for name, array in zip(names, arrays, strict=True) if name}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape)
        for name, it in inputs.items()
    ]
    results = [onnx.ValueInfoProto(name=f"y{at}") for at in range(outputs)]
    node = helper.make_node(operator, names, [it.name for it in results], **attributes)
    graph = helper.make_graph([node], operator, declared, results)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=9, opset_imports=imports), inputs


def call(operator, *tensors, **attributes):
    """The operator as a packed function. Its results are on the device of its first tensor."""
    results = rt.get_function(f"onnx.{operator}")(*tensors, **attributes)
    if isinstance(results, rt.Tensor):
        return results.numpy()
    return [each.numpy() for each in results]


def is_all_on(device, model, inputs):
    return all(step["device"] == device for step in vm_of(model, device).profile(inputs))
