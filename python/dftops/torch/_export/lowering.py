"""The pass that removes complex numbers: it runs a program on real tensors, and traces that."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node, map_arg
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from dftops.torch._export import errors, rules
from dftops.torch._export.capture import Captured, trace
from dftops.torch._export.constants import stored_constants
from dftops.torch._export.decomposing import decomposed
from dftops.torch._export.flat import FreeAxes
from dftops.torch._export.free_sizes import FreeSizes
from dftops.torch._export.rules.call import operator_name
from dftops.torch._export.rules.numbers import Complex, as_real

# The modules that hold the model while it is traced.
_HOLDERS = "model.owner."
_BRANCHING = ("cond", "while_loop")
_ARITHMETIC = {
    function
    for name in ("add", "sub", "mul", "div")
    for function in (getattr(Tensor, name), getattr(torch.ops.aten, name).Tensor)
} | {Tensor.__rsub__}


def lower(captured: Captured, free_axes: Sequence[FreeAxes]) -> Captured:
    """Complex inputs and outputs end in an axis of 2."""
    program = decomposed(captured.program)
    with errors.blaming_nodes():
        module = _Lowered(program, [x.is_complex() for x in captured.inputs], free_axes)
        lowered = trace(module, list(map(as_real, captured.inputs)), free_axes)
    fixed = module.run.fixed | captured.fixed
    return dataclasses.replace(captured, program=lowered, fixed=fixed, names=module.names)


class _Lowered(nn.Module):
    """Its buffers are the program's constants."""

    def __init__(
        self, program: ExportedProgram, are_complex: list[bool], free_axes: Sequence[FreeAxes]
    ) -> None:
        super().__init__()
        signature, graph = program.graph_signature, program.graph
        given = list(zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
        results: Any = graph.output_node().args[0]
        kinds = [spec.kind for spec in signature.output_specs]
        outputs = [
            x for x, kind in zip(results, kinds, strict=True) if kind == OutputKind.USER_OUTPUT
        ]

        self.inputs = [node for node, spec in given if spec.kind == InputKind.USER_INPUT]
        self.are_complex, self.free_axes = are_complex, free_axes
        self.names = {
            _buffer(node): str(spec.target).removeprefix(_HOLDERS) for node, spec in given
        }
        self.run = _Interpreter(program.graph_module, outputs, stored_constants(program))
        for node, value in self.run.constants.items():
            if isinstance(value, Tensor):
                self.register_buffer(_buffer(node), as_real(value.detach()).contiguous())

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        values = dict(zip(self.inputs, map(_held, inputs, self.are_complex), strict=True))
        for node, value in self.run.constants.items():
            values[node] = _held(getattr(self, _buffer(node), value), _is_complex(value))
        with _ExactScalars():
            return list(map(as_real, self.run(values, FreeSizes(inputs, self.free_axes))))


def _buffer(node: Node) -> str:
    return f"stored_{node.name}"


class _ExactScalars(TorchFunctionMode):
    """PyTorch's exporter rounds a Python number to float32, even in arithmetic on float64."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _ARITHMETIC and any(getattr(x, "dtype", None) == torch.float64 for x in args):
            args = [torch.tensor(x, dtype=torch.float64) if type(x) is float else x for x in args]
        return func(*args, **(kwargs or {}))


class _Interpreter:
    """Runs those nodes of a graph that its outputs need, each by its rule."""

    def __init__(
        self, module: GraphModule, outputs: Sequence[Any], stored: dict[Node, Any]
    ) -> None:
        self.module, self.outputs = module, outputs
        self.needed = _needed(pytree.tree_leaves(outputs), stored)
        self.constants = {node: value for node, value in stored.items() if node in self.needed}

    def __call__(self, values: dict[Node, Any], sizes: FreeSizes) -> Any:
        self.fixed = sizes.fixed
        for node in self.module.graph.nodes:
            # The checks of sizes tell the tracer what it cannot work out, as after `nonzero`.
            is_check = _is_about_sizes(node) and all(
                each in values for each in node.all_input_nodes
            )
            if node not in values and (node in self.needed or is_check):
                place = errors.place_of_node(node)
                try:
                    values[node] = self._run(node, values)
                except errors.ExportError:
                    raise
                except Exception as error:
                    raise errors.cannot_export(node.target, error, place) from error
                errors.mark_new_nodes(place)
                sizes.note(place, by_the_model=False)
        return map_arg(self.outputs, values.__getitem__)

    def _run(self, node: Node, values: dict[Node, Any]) -> Any:
        if node.op == "get_attr":
            return getattr(self.module, str(node.target))
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        if isinstance(node.target, torch._ops.OpOverload):
            return rules.apply(node, args, kwargs, values)
        assert callable(node.target)
        if operator_name(node.target) in _BRANCHING:
            args = pytree.tree_map_only(GraphModule, _on_real_tensors, args)
            results = node.target(*pytree.tree_map_only(Complex, as_real, args), **kwargs)
            return list(map(_held, results, map(_is_complex, node.meta["val"])))
        return node.target(*args, **kwargs)


def _on_real_tensors(branch: GraphModule) -> Callable[..., Any]:
    inputs = branch.graph.find_nodes(op="placeholder")
    run = _Interpreter(branch, [branch.graph.output_node().args[0]], {})

    def call(*given: Any) -> Any:
        held = map(_held, given, (_is_complex(node.meta.get("val")) for node in inputs))
        (results,) = run(dict(zip(inputs, held, strict=True)), FreeSizes([], []))
        # PyTorch refuses a branch that returns one of its inputs, or branches whose strides differ.
        return pytree.tree_map_only((Tensor, Complex), _fresh, results)

    return call


def _fresh(value: Tensor | Complex) -> Any:
    return as_real(value).clone(memory_format=torch.contiguous_format)


def _held(value: Any, is_complex: bool) -> Any:
    return Complex.of_pairs(value) if is_complex else value


def _is_complex(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_complex()


def _needed(outputs: Iterable[Any], stored: dict[Node, Any]) -> set[Node]:
    needed, pending = set(), [each for each in outputs if isinstance(each, Node)]
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += [] if node in stored else node.all_input_nodes
    return needed


def _is_about_sizes(node: Node) -> bool:
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    is_symbolic = isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool)
    return is_symbolic or operator_name(node.target) in (
        "_assert_scalar",
        "sym_constrain_range_for_size",
    )
