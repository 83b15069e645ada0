"""Errors that name an operation, and the lines of the user's code that called it."""

import contextlib
import functools
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode

# A file, a line's number and a function.
Line: TypeAlias = tuple[str, int, str]

_EXPORTER = os.path.dirname(__file__) + os.sep
_NOT_THE_USERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(sympy.__file__) + os.sep,
    contextlib.__file__,
    "<eval_with_key>",
)
_MAX_LINES = 4
_IS_MARKED = "dftops_marked"


class ExportError(RuntimeError):
    """The model cannot be exported, or its file does not compute what it does."""

    __module__ = "dftops.torch"


class Unsupported(Exception):
    """Gives the reason, for a caller that knows the operation and the place."""


def calling_frame() -> FrameType:
    """The innermost frame outside the exporter."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_EXPORTER):
        frame = frame.f_back
    return frame


def current_place() -> str:
    """The model's innermost lines that are now running, as in a traceback."""
    frames = []
    for frame, number in traceback.walk_stack(calling_frame()):
        if frame.f_code.co_filename == _EXPORTER + "flat.py":
            break
        frames.append((frame, number))
    return _place(reversed(frames))


def place_of_error(error: BaseException) -> str:
    return _place(traceback.walk_tb(error.__traceback__))


def place_of_node(node: Node) -> str:
    return str(node.meta.get("stack_trace") or "")


def mark_new_nodes(place: str) -> None:
    """Gives the place to the nodes traced since the last call. PyTorch notes only `forward`s."""
    mode: Any = get_proxy_mode()
    for node in reversed(mode.tracer.graph.nodes) if mode else ():
        if node.op == "placeholder" or node.meta.get(_IS_MARKED):
            break
        node.meta.update({"stack_trace": place, _IS_MARKED: True})


def at(place: str, message: str) -> ExportError:
    return ExportError(f"{message}\n{place}".rstrip())


def cannot_export(operation: object, reason: BaseException, place: str) -> ExportError:
    while reason.__cause__:
        reason = reason.__cause__
    summary = str(reason).strip().partition("\n")[0] or type(reason).__name__
    return at(place, f"cannot export {operation}: {summary}")


@contextlib.contextmanager
def blaming_nodes() -> Iterator[None]:
    """Turns the failure of one of PyTorch's passes into an error about the node that it was at."""
    try:
        yield
    except ExportError:
        raise
    except Exception as error:
        node = _node_in(error)
        operation, place = (node.target, place_of_node(node)) if node else ("the model", "")
        raise cannot_export(operation, error, place) from error


def _node_in(error: BaseException) -> Node | None:
    """PyTorch's errors do not hold the node, but their frames do."""
    if error.__cause__ and (node := _node_in(error.__cause__)):
        return node
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for value in map(frame.f_locals.get, ("node", "n")):
            if isinstance(value, Node) and value.op == "call_function":
                return value
    return None


def _place(frames: Iterable[tuple[FrameType, int]]) -> str:
    lines = [(frame.f_code.co_filename, number, frame.f_code.co_name) for frame, number in frames]
    return _formatted(tuple(line for line in lines if not line[0].startswith(_NOT_THE_USERS)))


@functools.lru_cache(maxsize=256)
def _formatted(lines: tuple[Line, ...]) -> str:
    return "".join(traceback.format_list([(*line, None) for line in lines[-_MAX_LINES:]]))
