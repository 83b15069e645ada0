"""Brings a model down to opset 17, which PyTorch's exporter does not write."""

import onnx
from onnxscript import ir

from dftops.torch._export import errors

OLDEST, OLDEST_WRITTEN = 17, 18


def lower_to_oldest(model: ir.Model) -> None:
    for node in list(model.graph.all_nodes()):
        if node.domain == "":
            _lower(node, model.graph)
    model.opset_imports[""] = OLDEST


def _lower(node: ir.Node, graph: ir.Graph) -> None:
    if not onnx.defs.has(node.op_type, OLDEST):
        raise _refusal(node)
    schema = onnx.defs.get_schema(node.op_type, OLDEST)
    newer = onnx.defs.get_schema(node.op_type, OLDEST_WRITTEN)
    if node.op_type.startswith("Reduce") and "axes" in schema.attributes and len(node.inputs) > 1:
        if (axes := node.inputs[1]) is not None:
            if axes.const_value is None:
                raise _refusal(node)
            node.attributes.add(ir.AttrInt64s("axes", axes.const_value.numpy().ravel().tolist()))
        node.resize_inputs(1)
    if node.op_type == "Split" and "num_outputs" in node.attributes:
        del node.attributes["num_outputs"]
        # Before opset 18, a `Split` without lengths made only equal parts.
        axis = node.attributes.get_int("axis", 0)
        lengths = [each.shape[axis] if each.shape else None for each in node.outputs]
        if all(isinstance(length, int) for length in lengths):
            tensor = ir.tensor(lengths, dtype=ir.DataType.INT64)  # type: ignore[arg-type]
            split = ir.Value(name=f"{node.outputs[0].name}/lengths", const_value=tensor)
            graph.register_initializer(split)
            node.resize_inputs(2)
            node.replace_input_with(1, split)
    for name in node.attributes.keys() - schema.attributes.keys():
        default = newer.attributes[name].default_value
        usual = onnx.helper.get_attribute_value(default) if default.type else None
        if node.attributes.pop(name).value != (
            usual.decode() if isinstance(usual, bytes) else usual
        ):
            raise _refusal(node)
    is_extreme = node.attributes.get_string("reduction") in ("max", "min")
    if is_extreme or any(node.inputs[schema.max_input :]):
        raise _refusal(node)
    node.version = None


def _refusal(node: ir.Node) -> errors.ExportError:
    reason = errors.Unsupported(f"it needs opset_version={OLDEST_WRITTEN} or more")
    return errors.cannot_export(
        node.op_type, reason, node.metadata_props.get("pkg.torch.onnx.stack_trace", "")
    )
