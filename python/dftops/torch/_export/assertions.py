"""Answers what a model asks of its tensors' values, where the answer cannot change the result.

A traced tensor has no values. So an assertion, or a question about a constant, gets the answer that
it got when the model ran on the same inputs.
"""

import collections
import dis
from types import CodeType, FrameType
from typing import Any

import torch
from torch import Tensor

from dftops.torch._export.errors import calling_frame

# The functions that turn tensors into Python's values.
QUESTIONS = {
    *(Tensor.__bool__, Tensor.__int__, Tensor.__index__, Tensor.__float__, Tensor.__complex__),
    *(Tensor.item, Tensor.tolist, Tensor.numpy, Tensor.__format__),
    *(Tensor.allclose, Tensor.equal, Tensor.is_nonzero),
    *(torch.allclose, torch.equal, torch.is_nonzero),
}
_REPORTERS = {"print", "warn", "warning", "debug", "info", "error"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class Answers:
    """By the line that asked, in order."""

    def __init__(self) -> None:
        self._given: dict[tuple[CodeType, int], list[Any]] = collections.defaultdict(list)

    def record(self, answer: Any) -> None:
        self._given[_line(calling_frame())].append(answer)

    def recall(self, asked: collections.Counter[Any]) -> list[Any]:
        """A list of the next answer, or an empty one. `asked` counts the questions so far."""
        line = _line(calling_frame())
        given = self._given.get(line, [])
        asked[line] += 1
        return given[: asked[line]][-1:]


def is_in_assertion() -> bool:
    """Whether the calling statement only decides whether to raise, to warn or to print.

    This reads the bytecode, because a model's source is not always at hand.
    """
    frame = calling_frame()
    while frame.f_code.co_name in ("<genexpr>", "<listcomp>") and frame.f_back:
        frame = frame.f_back
    code = list(dis.get_instructions(frame.f_code))
    start = max(at for at, each in enumerate(code) if each.offset <= frame.f_lasti)
    if _is_rewritten_by_pytest(frame, code):
        return True
    targets: set[int] = set()
    has_effect = has_reported = False
    for at in range(start, len(code) - 1):
        instruction, following = code[at], code[at + 1]
        exits = {
            target for target in targets if not code[start].offset < target <= instruction.offset
        }
        if instruction.opname == "RAISE_VARARGS":
            return len(exits) == 1 or (not exits and bool(targets))
        if instruction.opname.startswith("RETURN"):
            return False
        if instruction.opcode in _JUMPS:
            # What comes before a last `raise` does not matter, but a later branch may avoid it.
            if has_effect:
                return False
            targets.add(instruction.argval)
        elif instruction.opname == "POP_TOP" and code[at - 1].opname.startswith("CALL"):
            if has_reported and not has_effect and exits == {following.offset}:
                return True
            has_effect |= not has_reported
        elif instruction.opname.startswith("STORE"):
            has_effect = True
        elif targets and instruction.opname.startswith(("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")):
            has_reported |= instruction.argval in _REPORTERS
    return False


def _is_rewritten_by_pytest(frame: FrameType, code: list[dis.Instruction]) -> bool:
    """It turns an `assert` into assignments to variables of its own."""
    spans = [
        range(start, end) for start, end, line in frame.f_code.co_lines() if line == frame.f_lineno
    ]
    on_line = (each for each in code if any(each.offset in span for span in spans))
    return any("@py_assert" in str(each.argval) for each in on_line)


def _line(frame: FrameType) -> tuple[CodeType, int]:
    return frame.f_code, frame.f_lineno
