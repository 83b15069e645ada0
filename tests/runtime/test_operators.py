"""The edges of ONNX's operators that its own node tests leave out."""

import numpy as np
import pytest
from dftops import runtime as rt
from numpy.testing import assert_allclose, assert_array_equal
from small_models import call


@pytest.mark.parametrize("values", [np.uint8([0, 7]), np.int8([-128, 0]), np.float32([np.nan, -2])])
def test_sign_in_every_kind_of_type(device, values):
    assert_array_equal(call("Sign", rt.tensor(values, device)), np.sign(values), strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_a_mean_of_integers_does_not_overflow(dtype):
    most = np.iinfo(dtype).max
    assert_array_equal(call("ReduceMean", np.full(300, most, dtype)), dtype([most]), strict=True)


@pytest.mark.parametrize("bounds", [(2**62 + 1, 2**62 + 8, 3), (5, -6, -5), (5, 6, -1), (0, 0, 1)])
def test_a_range_of_int64_is_exact(bounds):
    got = call("Range", *(np.array(bound, np.int64) for bound in bounds))
    assert got.tolist() == list(range(*bounds))


def test_ceil_mode_makes_no_window_where_none_fits():
    with pytest.raises(ValueError, match="a window spans 5"):
        call("MaxPool", np.ones((1, 1, 2), np.float32), kernel_shape=[5], strides=[2], ceil_mode=1)


def test_a_split_into_very_many_parts_is_refused():
    with pytest.raises(ValueError, match="num_outputs"):
        call("Split", rt.tensor([1.0]).broadcast_to([2**36]), num_outputs=2**36)


def test_a_long_reflection_works_on_every_device(device):
    x = np.float32([1, 2, 3])
    got = call("Pad", rt.tensor(x, device), np.int64([3000, 0]), mode="reflect")
    assert_array_equal(got, np.pad(x, (3000, 0), "reflect"))


def test_batch_normalization_takes_the_attribute_of_version_7():
    x, parameters = np.float32([[[2, 6]]]), np.float32([[3], [1], [2], [4]])
    assert_allclose(call("BatchNormalization", x, *parameters, spatial=1), [[[1, 7]]], 1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize(
    ("reduction", "combine"), [("add", np.add), ("mul", np.multiply), ("min", np.minimum)]
)
def test_scattered_integers_are_exact_and_wrap(dtype, reduction, combine):
    limits = np.iinfo(dtype)
    data, updates = dtype([limits.max - 2, limits.min]), dtype([limits.max - 1, 3])
    got = call("ScatterND", data, np.int64([[0], [1]]), updates, reduction=reduction)
    assert_array_equal(got, combine(data, updates), strict=True)


def test_a_float16_spectrum_rounds_to_the_nearest_and_overflows(device):
    # The sums are exact in float32: above a tie, at a tie, and past the largest float16.
    x = np.float16([[2048, 1.5], [2048, 3], [60000, 60000], [-60000, -60000]])
    got = rt.get_function("com.microsoft.Rfft")(rt.tensor(x, device)).numpy()
    assert_array_equal(got[:, 0, 0], [2050, 2052, np.inf, -np.inf])


@pytest.mark.parametrize(
    ("dtype", "base"),
    [(np.int64, 2**60), (np.int64, -(2**63)), (np.uint64, 2**64 - 9), (np.int8, -9)],
)
def test_scatters_mean_of_integers_is_exact_and_rounded_down(dtype, base):
    data, updates = np.array([base + 1, base + 3], dtype), np.array([base + 2, base + 8], dtype)
    got = rt.get_function("onnx.ScatterND")(data, np.int64([[0], [0]]), updates, reduction="mean")
    assert got.numpy().tolist() == [base + 3, base + 3]
