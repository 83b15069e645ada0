"""Gathers, scatters, sorts and running sums, at sizes and in layouts that ONNX's own tests lack."""

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from numpy.testing import assert_allclose, assert_array_equal
from small_models import call, is_all_on, one_node
from support import noise


def indices(shape, end):
    return np.random.default_rng(shape).integers(-end, end, shape)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float32, np.float64])
def test_a_gather_moves_any_type_out_of_a_reversed_view(device, dtype):
    x, chosen = (3 * noise(5, 700, 2)).round().astype(dtype), indices((40, 50), 700)
    got = call("Gather", rt.tensor(x, device)[:, ::-1], chosen, axis=1)
    assert_array_equal(got, x[:, ::-1][:, chosen], strict=True)


def test_elements_are_gathered_by_expanded_indices_from_a_larger_tensor(device):
    x, chosen = noise(4, 30, 9), indices((1, 50, 7), 30)
    got = call(
        "GatherElements", rt.tensor(x, device), rt.tensor(chosen).broadcast_to([3, 50, 7]), axis=1
    )
    assert_array_equal(got, np.take_along_axis(x[:3, :, :7], chosen, 1))


def test_each_batch_gathers_its_own_slices(device):
    x, chosen = noise(3, 6, 6, 5), indices((3, 20, 2), 6)
    got = call("GatherND", rt.tensor(x, device), chosen, batch_dims=1)
    assert_array_equal(got, x[np.arange(3)[:, None], chosen[..., 0], chosen[..., 1]])


@pytest.mark.parametrize(
    ("ours", "theirs"), [("add", "sum"), ("mul", "prod"), ("max", "amax"), ("mean", "mean")]
)
def test_updates_that_meet_are_all_counted(device, ours, theirs):
    x, updates = noise(3, 40), 1 + noise(2, 900) / 20
    # Most meet at one place, and the last ten places get none.
    places = np.where(noise(900, 2).T < 1, 7, indices((2, 900), 30) % 30)
    got = call("ScatterElements", rt.tensor(x, device), places, updates, axis=1, reduction=ours)
    exact = torch.tensor(x).double()
    exact = exact.scatter_reduce(1, torch.tensor(places), torch.tensor(updates).double(), theirs)
    assert_allclose(got, exact, 1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_the_last_of_the_updates_to_one_place_stays(device, dtype):
    x, places = np.zeros((9, 3), dtype), indices((60, 1), 8)
    updates, expected = np.arange(180, dtype=dtype).reshape(60, 3), x.copy()
    for place, update in zip(places, updates, strict=True):
        expected[place] = update
    assert_array_equal(
        call("ScatterND", rt.tensor(x, device), places, updates), expected, strict=True
    )


def test_nothing_is_gathered_or_scattered_by_no_indices(device):
    x, none = rt.tensor(noise(4, 3), device), np.zeros((0, 1), np.int64)
    assert call("GatherND", x, none).shape == (0, 3)
    assert call("GatherElements", x, none).shape == (0, 1)
    assert_array_equal(call("ScatterND", x, none, noise(0, 3), reduction="add"), noise(4, 3))


@pytest.mark.parametrize("operator", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_an_index_out_of_range_is_refused(device, operator, index):
    updates = [noise(1, 1)] if "Scatter" in operator else []
    with pytest.raises(ValueError, match=f"index {index} is out of range for an axis of 4"):
        call(operator, rt.tensor(noise(4, 1), device), np.int64([[index]]), *updates)


@pytest.mark.parametrize(("length", "k"), [(1, 1), (300, 1), (300, 5), (37, 37)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_a_stable_sort_in_which_nan_is_largest(device, length, k, largest):
    x = (3 * noise(2, length, 3)).round()
    x[0, ::11], x[1, ::13, 0], x[1, ::7, 1] = np.nan, -np.inf, np.inf
    values, positions = call("TopK", rt.tensor(x, device), [k], axis=1, largest=largest)
    expected = torch.tensor(x).sort(dim=1, descending=bool(largest), stable=True)
    assert_array_equal(positions, expected.indices[:, :k].numpy(), strict=True)
    assert_array_equal(values, expected.values[:, :k])


def test_top_k_tells_large_integers_apart():
    x = np.int64([2**62, -(2**63), 2**62 + 1])
    assert call("TopK", x, [3])[1].tolist() == [2, 0, 1]


@pytest.mark.parametrize(("operator", "function"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_the_first_extreme_or_nan_of_a_long_axis_is_found(device, operator, function):
    x = noise(3, 70_000).round()
    x[1, [500, 60_000]] = np.nan
    got = call(operator, rt.tensor(x, device), axis=1, keepdims=0)
    assert_array_equal(got, function(x, 1), strict=True)


def test_a_long_running_sum(device):
    x = noise(2, 3001, 3)
    got = call("CumSum", rt.tensor(x, device), [1], reverse=1, exclusive=1)
    assert_allclose(got, np.cumsum(x[:, ::-1], 1, np.float64)[:, ::-1] - x, atol=2e-4)


def test_a_running_sum_on_the_cpu_rounds_as_numpys():
    assert_array_equal(call("CumSum", noise(5000), [0]), np.cumsum(noise(5000)))


def test_nan_is_not_zero_and_minus_zero_is():
    x = np.float32([[[0, np.nan], [-0.0, 1e-40]], [[2, 0], [0, 0]]])
    assert_array_equal(call("NonZero", x), np.nonzero(x))


@pytest.mark.parametrize(
    ("operator", "arguments", "attributes"),
    [
        ("Gather", [indices((3000,), 20)], {}),
        ("GatherElements", [indices((70, 30), 20)], {}),
        ("GatherND", [indices((70, 2), 20)], {}),
        ("ScatterElements", [indices((70, 30), 20), noise(70, 30)], {"reduction": "add"}),
        ("ScatterND", [indices((70, 1), 20), noise(70, 30)], {}),
        ("ArgMax", [], {}),
        ("TopK", [np.int64([3])], {"outputs": 2}),
        ("CumSum", [np.array(0)], {}),
        ("Trilu", [], {}),
        ("Resize", [None, np.float32([2, 0.5])], {"mode": "linear"}),
    ],
)
@pytest.mark.parametrize("gpu", ["cuda", "webgpu"])
def test_the_data_stay_on_the_gpu(gpu, operator, arguments, attributes):
    assert is_all_on(gpu, *one_node(operator, noise(20, 30), *arguments, **attributes))


@pytest.mark.parametrize(
    ("operator", "arguments", "attributes", "cause"),
    [
        ("GatherElements", [np.zeros((1, 9), int)], {}, "do not suit"),
        ("GatherND", [np.zeros((5, 1), int)], {"batch_dims": 1}, "do not suit"),
        ("GatherND", [np.zeros((5, 3), int)], {}, "do not suit"),
        ("ScatterElements", [np.zeros((2, 2), int), noise(2, 1)], {}, "do not suit"),
        ("TopK", [[4]], {}, "only 3 elements"),
        ("DepthToSpace", [], {"blocksize": 2}, "4 axes"),
    ],
)
def test_what_does_not_fit_is_refused(operator, arguments, attributes, cause):
    with pytest.raises(ValueError, match=cause):
        call(operator, noise(4, 3), *arguments, **attributes)
