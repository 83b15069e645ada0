"""`Resize` against ONNX Runtime and PyTorch."""

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from small_models import assert_as_in_onnxruntime, call, one_node
from support import noise

TRANSFORMATIONS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
METHODS = [{"mode": "linear"}, {"mode": "cubic"}, *({"nearest_mode": it} for it in ROUNDINGS)]


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_scales_and_sizes_give_onnx_runtimes_answers(transformation, method):
    x, settings = noise(2, 3, 21, 30), {"coordinate_transformation_mode": transformation, **method}
    for scales in [1 / 3, 3], [1.7, 0.6], [2, 1], [1.5, 1.01]:
        model, inputs = one_node("Resize", x, None, np.float32([1, 1, *scales]), **settings)
        assert_as_in_onnxruntime(model, inputs, "cpu")
    for sizes in [7, 90], [50, 11], [1, 30]:
        model, inputs = one_node("Resize", x, None, None, np.int64([2, 3, *sizes]), **settings)
        assert_as_in_onnxruntime(model, inputs, "cpu")


@pytest.mark.parametrize(("operator", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_versions_keep_their_meaning(operator, opset, mode):
    scales = np.float32([1, 1, 2.5, 0.6 if operator == "Resize" else 3])
    model, inputs = one_node(operator, noise(1, 2, 6, 10), scales, opset=opset, mode=mode)
    assert_as_in_onnxruntime(model, inputs, "cpu")


def test_the_oldest_version_has_its_scales_as_an_attribute():
    model, inputs = one_node("Upsample", noise(1, 2, 6, 10), opset=7, scales=[1.0, 1.0, 2.0, 3.0])
    assert_as_in_onnxruntime(model, inputs, "cpu")


@pytest.mark.parametrize("scale", [300, 1 / 300])
def test_a_long_signal_is_resampled_as_in_onnx_runtime(device, scale):
    x = noise(1, 2, 90_000 if scale < 1 else 300)
    model, inputs = one_node("Resize", x, None, np.float32([1, 1, scale]), mode="linear")
    assert_as_in_onnxruntime(model, inputs, device)


def test_a_shrunk_image_is_smoothed_as_in_pytorch(device):
    x, settings = noise(1, 2, 50, 70), {"mode": "linear", "antialias": 1, "exclude_outside": 1}
    got = call("Resize", rt.tensor(x, device), None, None, [1, 2, 9, 20], **settings)
    expected = torch.nn.functional.interpolate(
        torch.tensor(x), (9, 20), mode="bilinear", antialias=True
    )
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_integers_are_rounded_and_kept_in_range():
    x = np.uint8([0, 0, 255, 255, 7])
    exact = call("Resize", np.float32(x), None, None, [12], mode="cubic")
    assert exact.min() < -1 and exact.max() > 256
    got = call("Resize", x, None, None, [12], mode="cubic")
    np.testing.assert_array_equal(got, exact.round().clip(0, 255).astype(np.uint8), strict=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([None, np.float32([-1])], "must be positive"),
        ([None, np.float32([np.nan])], "must be positive"),
        ([None, np.float32([1e30])], "too large"),
        ([None, np.float32([2]), [8]], "either scales or sizes"),
        ([], "either scales or sizes"),
    ],
)
def test_a_bad_target_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        call("Resize", noise(4), *arguments)
