"""Sampling on every device, and its refusals. tests/tvm sets it against TVM's."""

import numpy as np
import pytest
import scipy.special
from dftops import runtime as rt
from dftops.runtime import sampling
from numpy.testing import assert_allclose, assert_array_equal

LOGITS = np.array([1, -np.inf, 3, -2], np.float32)


def test_scores_stay_on_their_device(device):
    rows = np.stack([LOGITS, LOGITS - 1000])
    probabilities = sampling.softmax(rt.tensor(rows, device), 0.5)
    assert_allclose(probabilities, scipy.special.softmax(2 * rows, -1), rtol=1e-6)
    penalised = sampling.repetition_penalty(rt.tensor(LOGITS, device), [2, 3], 4)
    assert_array_equal(penalised, [1, -np.inf, 0.75, -8])
    assert probabilities.device == penalised.device == device
    assert sampling.top_p_from_logits(penalised, 1, 0.9, 0.99) == 2


def from_logits(probabilities, top_p, draw):
    with np.errstate(divide="ignore"):
        return sampling.top_p_from_logits(np.log(probabilities), 1, top_p, draw)


SAMPLERS = [sampling.top_p_from_probabilities, from_logits]


@pytest.mark.parametrize("sample", SAMPLERS)
@pytest.mark.parametrize("scale", [1, 0.25, 40])
@pytest.mark.parametrize(
    ("top_p", "kept"), [(0, 1), (0.5, 1), (0.6, 2), (0.8, 2), (0.81, 3), (0.99, 4), (1, 4)]
)
def test_each_token_of_the_nucleus_gets_its_share(sample, scale, top_p, kept):
    shares = np.array([0.15, 0, 0.5, 0.05, 0.3])
    nucleus = np.where(shares >= np.sort(shares)[-kept], shares, 0)
    scores = (scale * shares).astype(np.float32)
    tokens = [sample(scores, top_p, draw) for draw in (np.arange(400) + 0.5) / 400]
    assert_allclose(np.bincount(tokens, minlength=5) / 400, nucleus / nucleus.sum(), atol=1 / 400)
    assert nucleus[sample(scores, top_p, np.nextafter(1, 0))] > 0


@pytest.mark.parametrize("sample", SAMPLERS)
def test_a_long_tail_is_not_lost_to_rounding(sample):
    scores = np.float32([1] + [2e-8] * 100_000)
    sums = np.cumsum(scores, dtype=np.float64)
    for token in 1, 50_000, 100_000:
        assert sample(scores, 1, (sums[token] - 1e-8) / sums[-1]) == token


def test_only_a_temperature_of_zero_is_greedy():
    logits = np.float32([0, 1e-8])
    assert [sampling.top_p_from_logits(logits, it, 1, 0.9) for it in (0, 1e-8)] == [1, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_scores_keep_their_dtype(dtype):
    penalised = sampling.repetition_penalty(LOGITS.astype(dtype), [2], 4)
    assert_array_equal(penalised, np.array([1, -np.inf, 0.75, -2], dtype), strict=True)


def test_embeddings_are_joined_in_order(device):
    parts = [np.full((rows, 3), rows, np.float16) for rows in (2, 0, 5)]
    joined = sampling.concat_embeddings([rt.tensor(part, device) for part in parts])
    assert joined.device == device
    assert_array_equal(joined, np.concatenate(parts), strict=True)


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (sampling.concat_embeddings, ([LOGITS],), "tokens, width"),
        (sampling.softmax, (LOGITS, 0), "temperature"),
        (sampling.softmax, (LOGITS * np.nan, 1), "NaN"),
        (sampling.repetition_penalty, (LOGITS * np.nan, [0], 2), "NaN"),
        (sampling.presence_and_frequency_penalty, (LOGITS, [0], [1], np.nan, 1), "finite"),
        (sampling.top_p_from_logits, (LOGITS, 1, 1.5, 0), "top_p"),
        (sampling.top_p_from_logits, (LOGITS, 1, 1, 1), "draw"),
        (sampling.top_p_from_logits, (LOGITS * np.nan, 1, 1, 0), "NaN"),
        (sampling.top_p_from_logits, (LOGITS[1:2], 1, 1, 0), "finite"),
        (sampling.top_p_from_logits, (LOGITS[:0], 1, 1, 0), "one row"),
        (sampling.top_p_from_logits, (LOGITS.reshape(2, 2), 1, 1, 0), "one row"),
        (sampling.top_p_from_probabilities, (LOGITS, 1, 0), "each probability"),
        (sampling.top_p_from_probabilities, (abs(LOGITS), 1, 0), "finite"),
        (sampling.top_p_from_logits, (LOGITS, np.inf, 1, 0), "finite"),
        (sampling.repetition_penalty, (LOGITS, [4], 2), "below 4"),
        (sampling.repetition_penalty, (LOGITS, [-1], 2), "0 or more"),
        (sampling.presence_and_frequency_penalty, (LOGITS, [0], [], 1, 1), "counts"),
    ],
)
def test_what_has_no_meaning_is_refused(function, arguments, words):
    with pytest.raises(ValueError, match=words):
        function(*arguments)
