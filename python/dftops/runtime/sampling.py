"""Choosing a language model's next token.

Scores are floats, with the vocabulary as their last axis, and are never changed. Only `softmax`
takes more than one row. A draw is uniform in [0, 1), as from `Generator.draw`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from dftops._runtime import Tensor, get_function

if TYPE_CHECKING:
    from dftops._runtime import _Lender

__all__ = [
    "concat_embeddings",
    "presence_and_frequency_penalty",
    "repetition_penalty",
    "softmax",
    "top_p_from_logits",
    "top_p_from_probabilities",
]


def softmax(logits: _Lender, temperature: float = 1.0) -> Tensor:
    """The softmax of `logits / temperature`."""
    return cast(Tensor, _call("softmax", logits, temperature))


def top_p_from_logits(logits: _Lender, temperature: float, top_p: float, draw: float) -> int:
    """One of the likeliest tokens whose probabilities add up to `top_p`."""
    return cast(int, _call("top_p_from_logits", logits, temperature, top_p, draw))


def top_p_from_probabilities(probabilities: _Lender, top_p: float, draw: float) -> int:
    """As `top_p_from_logits`. The probabilities count as shares of their sum."""
    return cast(int, _call("top_p_from_probabilities", probabilities, top_p, draw))


def repetition_penalty(logits: _Lender, tokens: Sequence[int] | _Lender, penalty: float) -> Tensor:
    """For each entry of `tokens`, divides a positive logit by `penalty`, and multiplies another."""
    return cast(Tensor, _call("repetition_penalty", logits, tokens, penalty))


def presence_and_frequency_penalty(
    logits: _Lender,
    tokens: Sequence[int] | _Lender,
    counts: Sequence[int] | _Lender,
    presence: float,
    frequency: float,
) -> Tensor:
    """Takes `presence + count * frequency` off the logit of each of `tokens`."""
    arguments = logits, tokens, counts, presence, frequency
    return cast(Tensor, _call("presence_and_frequency_penalty", *arguments))


def concat_embeddings(embeddings: Sequence[_Lender]) -> Tensor:
    """Joins embeddings of shape `[tokens, width]` into those of one sequence."""
    return cast(Tensor, _call("concat_embeddings", list(embeddings)))


def _call(name: str, *arguments: object) -> Any:
    return get_function(f"dftops.sampling.{name}")(*arguments)
