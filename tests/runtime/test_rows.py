"""Softmax and layer normalisation, which on the CPU have loops of their own."""

import numpy as np
import pytest
import torch
from small_models import call
from torch.nn import functional

LENS = [7, 8, 15, 16, 49, 64, 197, 1000, 30_001]


def rows(length):
    return np.random.default_rng(length).standard_normal((40, length), np.float32)


@pytest.mark.parametrize("length", LENS)
def test_softmax_is_as_in_float64(length):
    x = 5 * rows(length)
    x[0] -= 1e4
    x[1, 1:], x[2], x[3, -1], x[4, 0] = -np.inf, -np.inf, np.nan, np.inf
    got, expected = call("Softmax", x), torch.tensor(x).double().softmax(-1)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-37)
    assert not got[1, 1:].any()


@pytest.mark.parametrize("has_shift", [False, True])
@pytest.mark.parametrize("length", LENS)
def test_layer_normalisation_is_as_in_float64(length, has_shift):
    x, numbers = rows(length), list(rows(length)[-1 - has_shift :])
    x[0] += 10
    x[1], x[2, -1] = 0, np.nan
    wide = [torch.tensor(each).double() for each in (x, *numbers)]
    expected = functional.layer_norm(wide[0], [length], *wide[1:], eps=1e-3)
    got = call("LayerNormalization", x, *numbers, epsilon=1e-3)
    got = got[0] if isinstance(got, list) else got
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)
