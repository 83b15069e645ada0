"""Traces the model into a program of PyTorch's operators, in which nothing is changed in place."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram, _patches
from torch.fx import Node
from torch.fx.experimental import _config as shape_config
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils import _pytree as pytree

from dftops.torch._export import assertions, errors, ramps, short_time, size_arithmetic, transforms
from dftops.torch._export.flat import FlatModel, FreeAxes
from dftops.torch._export.free_sizes import Axis, FreeSizes
from dftops.torch._export.reference import Run
from dftops.torch._export.state import borrowed, quiet
from dftops.torch._node import IS_TRACED, in_example

_REPLACED = transforms.REPLACED | short_time.REPLACED | ramps.REPLACED | size_arithmetic.REPLACED
_BRANCHES = errors.Unsupported(
    "the model's path, or a size, depends on a tensor's values; use torch.where or torch.cond"
)


@dataclass(frozen=True)
class Captured:
    program: ExportedProgram
    inputs: list[Tensor]
    # For each axis that was to be free and is not: the place that fixed it.
    fixed: dict[Axis, str]
    # The largest size of each free axis that has one, beyond which the model takes another path.
    bounds: dict[Axis, int]
    # The model's own names for its weights, by their names in the program.
    names: dict[str, str] = field(default_factory=dict)


def capture(model: FlatModel, run: Run, watcher: Any = None) -> Captured:
    """A `watcher` is a mode that sees the model's calls. Its `results` become the outputs."""
    traced = _Traced(model, run.answers, watcher)
    with borrowed(model):
        try:
            program = trace(traced, [x.clone() for x in run.inputs], model.free_axes)
        except Exception as error:
            raise traced.mode.explained(error) from error
    return Captured(program, run.inputs, traced.mode.sizes.fixed, traced.mode.sizes.bounds)


def trace(
    module: nn.Module, inputs: Sequence[Tensor], free_axes: Sequence[FreeAxes]
) -> ExportedProgram:
    # With `AUTO`, PyTorch does not refuse an axis that the model fixes. We do, and name the line.
    shapes = tuple(dict.fromkeys(axes, Dim.AUTO) for axes in free_axes)
    sizes = [x.shape[axis] for x, axes in zip(inputs, free_axes, strict=True) for axis in axes]
    with tracing(sizes):
        return torch.export.export(
            module, tuple(inputs), dynamic_shapes=(shapes,) if any(shapes) else None, strict=False
        )


def example_sizes(program: ExportedProgram) -> list[int]:
    """The free sizes, as they were in the traced inputs."""
    values = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    sizes = (size for value in values for size in getattr(value, "shape", ()))
    return [in_example(size) for size in sizes if isinstance(size, torch.SymInt)]


@contextlib.contextmanager
def tracing(free_sizes: Sequence[int]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(quiet())
        stack.enter_context(torch.no_grad())
        stack.callback(IS_TRACED.reset, IS_TRACED.set(True))
        if 1 in free_sizes:
            # This keeps a size of 1 free, but then the tracer can decide less about other sizes.
            stack.enter_context(shape_config.patch(backed_size_oblivious=True))  # type: ignore[attr-defined]
        if free_sizes:
            # An unrolled RNN would have a fixed length.
            stack.enter_context(_patches.register_lstm_while_loop_decomposition())
            stack.enter_context(_patches.register_gru_while_loop_decomposition())
        yield


def name_of(function: Any) -> str:
    return str(resolve_name(function) or getattr(function, "__name__", function))


class _Traced(nn.Module):
    def __init__(self, model: FlatModel, answers: assertions.Answers, watcher: Any) -> None:
        super().__init__()
        self.model, self.mode, self.watcher = model, _Tracing(answers), watcher

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        self.mode.start(inputs, self.model.free_axes)
        with size_arithmetic.patched(), self.mode, self.watcher or contextlib.nullcontext():
            outputs: list[Tensor] = self.model(*inputs)
        self.mode.sizes.note(self.mode.place, by_the_model=True)
        return self.watcher.results if self.watcher else outputs


class _Tracing(TorchFunctionMode):
    """Stands between the model and PyTorch's tracer."""

    def __init__(self, answers: assertions.Answers) -> None:
        super().__init__()
        self.answers, self.asked = answers, collections.Counter[Any]()
        self.place = ""
        self.failure: tuple[Exception, str] | None = None

    def start(self, inputs: Sequence[Tensor], free_axes: Sequence[FreeAxes]) -> None:
        self.input_nodes = set(map(_node_of, inputs))
        self.sizes = FreeSizes(inputs, free_axes)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():  # In a branch of `torch.cond`.
            return func(*args, **kwargs)
        self.sizes.note(self.place, by_the_model=True)
        self.place = errors.current_place()
        if func in assertions.QUESTIONS:
            known = self.answers.recall(self.asked)
            if known and (assertions.is_in_assertion() or self.are_constants(args)):
                return known[0]
        try:
            result = _REPLACED.get(func, func)(*args, **kwargs)
        except Exception as error:
            # The model may catch it, so it stays as it is for now.
            self.failure = error, name_of(func)
            raise
        errors.mark_new_nodes(self.place)
        self.sizes.note(self.place, by_the_model=False)
        return result

    def are_constants(self, values: Any) -> bool:
        pending = [_node_of(x) for x in pytree.tree_leaves(values) if isinstance(x, Tensor)]
        seen = set()
        while pending:
            if (node := pending.pop()) and node not in seen:
                seen.add(node)
                # A write through a view of a tensor changes it too.
                pending += [*node.all_input_nodes, *(x for x in node.users if _aliases(x, node))]
        return seen.isdisjoint(self.input_nodes) and not any(map(is_random, seen))

    def explained(self, error: Exception) -> errors.ExportError:
        operation = self.failure[1] if self.failure and self.failure[0] is error else "the model"
        reason = _BRANCHES if isinstance(error, GuardOnDataDependentSymNode) else error
        return errors.cannot_export(operation, reason, errors.place_of_error(error))


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _aliases(user: Node, node: Node) -> bool:
    schema = getattr(user.target, "_schema", None)
    may_alias = schema is None or any(each.alias_info for each in schema.arguments)
    return may_alias and any(each is node for each in (*user.args[:1], user.kwargs.get("out")))


def _node_of(tensor: Tensor) -> Node | None:
    mode: Any = get_proxy_mode()
    slot: Any = get_proxy_slot(tensor, mode.tracer, None)
    return slot.proxy.node if slot else None
