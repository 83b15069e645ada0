"""The model as a function from a list of tensors to a list of tensors."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from dftops.torch._export.state import attributes_restored

# For each free axis of an input, what the user wrote for it: a name, a `Dim` or a hint.
FreeAxes: TypeAlias = dict[int, Any]

_NUMBER_TYPES = {
    (bool, torch.SymBool): torch.bool,
    (int, torch.SymInt): torch.int64,
    (float, torch.SymFloat): torch.float32,
}


class FlatModel(nn.Module):
    """Arguments that are no tensors keep the example's values."""

    def __init__(
        self, model: Callable[..., Any], args: Any, kwargs: Mapping[str, Any], dynamic_shapes: Any
    ) -> None:
        super().__init__()
        if not callable(model) or isinstance(model, torch.jit.ScriptModule):
            raise TypeError(f"the model must be a module or a function, not {type(model).__name__}")
        args = tuple(args) if isinstance(args, tuple | list) else (args,)
        model = getattr(model, "_orig_mod", model)  # What `torch.compile` wraps.
        self.owner = _owner(model)

        leaves, structure = pytree.tree_flatten((args, dict(kwargs)))
        leaves = [each.detach() if isinstance(each, Tensor) else each for each in leaves]
        tensors = [each for each in leaves if isinstance(each, Tensor)]
        args, kwargs = pytree.tree_unflatten(leaves, structure)
        function = model.forward if isinstance(model, nn.Module) else model
        described = _described(function, args, kwargs, dynamic_shapes)

        def call(inputs: Iterator[Tensor]) -> Any:
            given = [next(inputs) if isinstance(each, Tensor) else each for each in leaves]
            args, kwargs = pytree.tree_unflatten(given, structure)
            return model(*args, **kwargs)

        self.call = call
        # A tuple, so that `torch.export` does not take these tensors for the model's own.
        self.example = _Inputs(each.cpu().resolve_conj().resolve_neg() for each in tensors)
        self.input_names = [described[id(each)][0] for each in tensors]
        self.free_axes = [described[id(each)][1] for each in tensors]

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        with attributes_restored(self.owner):
            return list(_tensors_in(self.call(iter(inputs))))


class _Inputs(tuple[Tensor, ...]):
    __slots__ = ()


def _owner(model: Callable[..., Any]) -> nn.Module:
    """The module with the weights. For a function, it holds the modules that the function names."""
    if isinstance(owner := getattr(model, "__self__", model), nn.Module):
        return owner
    if isinstance(model, functools.partial):
        named = {"func": _owner(model.func), "args": model.args, **model.keywords}
    elif inspect.isfunction(model):
        variables = inspect.getclosurevars(model)
        named = {**variables.globals, **variables.nonlocals}
    else:
        named = {}
    holder = nn.Module()
    for name, value in named.items():
        modules = (each for each in pytree.tree_leaves(value) if isinstance(each, nn.Module))
        for number, module in enumerate(modules):
            holder.add_module(f"{name}_{number}", module)
    return holder


def _tensors_in(result: Any) -> Iterator[Tensor]:
    for leaf in pytree.tree_leaves(result):
        if isinstance(leaf, Tensor):
            yield leaf
        elif dataclasses.is_dataclass(leaf):
            yield from _tensors_in([getattr(leaf, each.name) for each in dataclasses.fields(leaf)])
        elif leaf is not None:
            types = (dtype for kinds, dtype in _NUMBER_TYPES.items() if isinstance(leaf, kinds))
            if (dtype := next(types, None)) is None:
                raise TypeError(f"an output is a {type(leaf).__name__}, which ONNX cannot hold")
            yield torch.full((), leaf, dtype=dtype)


def _described(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], shapes: Any
) -> dict[int, tuple[str, FreeAxes]]:
    """Each tensor's name and free axes, by its identity."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A built-in function has none.
        signature = inspect.signature(lambda *input, **options: None)
    bound = signature.bind(*args, **kwargs).arguments
    arguments: dict[str, Any] = {}
    for name, value in bound.items():
        kind = signature.parameters[name].kind
        if kind == inspect.Parameter.VAR_KEYWORD and name not in (shapes or ()):
            arguments.update(value)
        else:
            arguments[name] = value
    if isinstance(shapes, tuple | list):
        # Keyword arguments count in the order in which they were given.
        names = [name for name in arguments if name not in kwargs] + list(kwargs)
        if len(shapes) != len(names):
            raise ValueError(f"dynamic_shapes has {len(shapes)} entries, for the arguments {names}")
        shapes = dict(zip(names, shapes, strict=True))
    return {id(tensor): (name, axes) for name, tensor, axes in _walk("", arguments, shapes)}


def _walk(name: str, value: Any, shapes: Any) -> Iterator[tuple[str, Tensor, FreeAxes]]:
    if isinstance(value, Tensor):
        yield name, value, _free_axes(name, value, shapes)
        return
    children = pytree.tree_flatten_with_path(value, is_leaf=lambda each: each is not value)[0]
    keys = [str(path[0]).strip("[].'") for path, _ in children if path]
    if not isinstance(shapes, Mapping | tuple | list | None):
        raise TypeError(f"dynamic_shapes holds {shapes!r} where a dict or a tuple must be")
    if isinstance(shapes, tuple | list) and len(shapes) == len(keys):
        shapes = dict(zip(keys, shapes, strict=True))
    if shapes and not (isinstance(shapes, Mapping) and set(shapes) <= set(keys)):
        raise ValueError(f"dynamic_shapes has {shapes!r} for {name or 'the arguments'} {keys}")
    for key, (_, child) in zip(keys, children, strict=False):
        yield from _walk(f"{name}_{key}" if name else key, child, (shapes or {}).get(key))


def _free_axes(name: str, tensor: Tensor, shapes: Any) -> FreeAxes:
    given = shapes if isinstance(shapes, Mapping) else dict(enumerate(shapes or ()))
    rank = tensor.dim()
    if not all(isinstance(axis, int) and -rank <= axis < rank for axis in given):
        raise ValueError(f"dynamic_shapes has {shapes!r} for {name}, which has {rank} axes")
    fixed = (None, torch.export.Dim.STATIC)
    return {
        axis % rank: dim
        for axis, dim in given.items()
        if not isinstance(dim, int) and dim not in fixed
    }
