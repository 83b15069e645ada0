"""Sampling gives TVM's token for the same draw, but for TVM's rounding and its bias."""

from functools import partial

import numpy as np
import pytest
import tvm
from dftops import runtime as rt
from dftops.runtime import sampling
from numpy.testing import assert_allclose, assert_array_equal


def theirs(name, *arguments):
    """The result, or else the first argument, which TVM changes in place."""
    given = [tvm.runtime.tensor(a) if isinstance(a, np.ndarray) else a for a in arguments]
    result = tvm.get_global_func(f"vm.builtin.{name}")(*given)
    return given[0].numpy() if result is None else result


def distinct(scores):
    """TVM leaves the order of equal scores open."""
    return np.random.default_rng(0).permutation(np.unique(scores))[None]


@pytest.fixture(params=[(1, 1), (5, 1), (1000, 0.1), (1000, 4), (32_000, 2)], ids=str)
def logits(request):
    size, spread = request.param
    return distinct(spread * np.random.default_rng(size).standard_normal(size, np.float32))


def assert_near(token, scores, sample, draw):
    """TVM's sums are in float32, so its token is ours for a draw that is within their error."""
    error = 1e-7 * scores.size**0.5 + 1e-8 * scores.size
    likelier, rarer = (sample(np.clip(it, 0, 1 - 1e-12)) for it in (draw - error, draw + error))
    assert scores[0, likelier] >= scores[0, token] >= scores[0, rarer]


def draws():
    generator = rt.Generator(0)
    return [0, 0.9999, *(generator.draw() for _ in range(25))]


@pytest.mark.parametrize("top_p", [0, 0.3, 0.95, 1])
@pytest.mark.parametrize("temperature", [0, 0.7, 1.5])
def test_top_p_from_logits_gives_the_same_token(logits, temperature, top_p):
    sample = partial(sampling.top_p_from_logits, logits, temperature, top_p)
    for draw in draws():
        token = theirs("sample_top_p_from_logits", logits, temperature, top_p, draw)
        assert_near(token, logits, sample, draw)


@pytest.mark.parametrize("top_p", [0, 0.3, 0.95, 1])
def test_top_p_from_probabilities_does_unless_tvm_takes_its_short_cut(logits, top_p):
    probabilities = distinct(sampling.softmax(logits).numpy())
    probabilities /= probabilities.sum()
    sample = partial(sampling.top_p_from_probabilities, probabilities, top_p)
    for draw in draws():
        token = theirs("sample_top_p_from_prob", probabilities, top_p, draw)
        # It divides by top_p, where the nucleus holds more than that.
        if draw * top_p < probabilities.max():
            assert token == probabilities.argmax()
        else:
            assert_near(token, probabilities, sample, draw)


def test_softmax_and_the_penalties_agree(logits):
    before, random = logits.copy(), np.random.default_rng(1)
    tokens, counts = (random.integers(0, end, 20, np.int32) for end in (logits.size, 5))
    expected = theirs("apply_softmax_with_temperature", logits, 0.7)
    assert_allclose(sampling.softmax(logits, 0.7), expected, rtol=1e-5)
    expected = theirs("apply_repetition_penalty", logits, tokens, 1.3)
    assert_array_equal(sampling.repetition_penalty(logits, tokens, 1.3), expected)
    arguments = logits, tokens, counts, 0.4, 0.15
    expected = theirs("apply_presence_and_frequency_penalty", *arguments)
    assert_array_equal(sampling.presence_and_frequency_penalty(*arguments), expected)
    assert_array_equal(logits, before)
