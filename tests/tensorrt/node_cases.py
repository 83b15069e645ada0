"""Single nodes with all their attributes, against PyTorch in float64. `infer` is as in cases.py."""

import numpy as np
import pytest
import torch
from onnx import helper
from support import assert_close, noise


def real(array):
    return torch.from_numpy(array).double()


def complex_(array):
    return torch.view_as_complex(real(array))


def lengths(*values):
    return np.zeros([0, *values], np.int64)


def model_of(operator, attributes, runs):
    """Its sizes are free where the runs differ."""
    inputs = []
    for number, arrays in enumerate(zip(*runs, strict=True)):
        axes = zip(*(array.shape for array in arrays), strict=True)
        shape = [lens[0] if len(set(lens)) == 1 else None for lens in axes]
        dtype = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
        inputs.append(helper.make_tensor_value_info(f"in{number}", dtype, shape))
    if runs[0][-1].dtype == np.int64:
        attributes = attributes | {"lengths_in_shape": 1}
    domain = "com.microsoft" if operator.startswith("ComplexMul") else "dftops"
    names = [source.name for source in inputs]
    node = helper.make_node(operator, names, ["out"], domain=domain, **attributes)
    output = helper.make_tensor_value_info("out", inputs[0].type.tensor_type.elem_type, None)
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid(domain, 1)]
    return helper.make_model(
        helper.make_graph([node], "one", inputs, [output]), opset_imports=opsets
    )


def check(infer, operator, attributes, runs, answer):
    for inputs, [got] in zip(runs, infer(model_of(operator, attributes, runs), runs), strict=True):
        expected = answer(*inputs)
        if expected.is_complex():
            expected = torch.view_as_real(expected.resolve_conj())
        assert_close(got, expected.numpy())


def test_kept_modes_at_lengths_that_the_output_does_not_show(infer):
    def answer(x, s):
        spectrum = torch.fft.rfftn(real(x), s.shape[1:], (1, 2), "forward")[:, :, :3]
        return -1.5 * torch.cat([spectrum[:, :2], spectrum[:, -1:]], 1).permute(2, 0, 1)

    attributes = {
        "axes": [1, 2],
        "lengths": [-1, -1],
        "real_input": 1,
        "onesided": 1,
        "norm": "forward",
    }
    attributes |= {"scale": -1.5, "modes": [2, 3], "negative_modes": [1, 0], "perm": [2, 0, 1]}
    runs = [[noise(2, 6, 9), lengths(6, 9)], [noise(2, 6, 9), lengths(5, 12)]]
    check(infer, "Fft", attributes, runs, answer)


def test_an_odd_width_comes_back_through_a_transposed_output(infer):
    def answer(x, s):
        return torch.fft.irfftn(complex_(x), s.shape[1:], (2, 1), "ortho").permute(1, 2, 0)

    attributes = {
        "axes": [-1, 1],
        "lengths": [-1, -1],
        "inverse": 1,
        "onesided": 1,
        "norm": "ortho",
    }
    runs = [[noise(2, 6, 4, 2), lengths(4, 11)], [noise(3, 6, 4, 2), lengths(5, 10)]]
    check(infer, "Fft", attributes | {"perm": [1, 2, 0]}, runs, answer)


def test_a_complex_transform_of_a_real_tensor(infer):
    attributes = {"axes": [0, 1], "real_input": 1, "inverse": 1}
    check(infer, "Fft", attributes, [[noise(5, 6)]], lambda x: torch.fft.ifft2(real(x)))


def test_a_linear_convolution_of_a_free_length(infer):
    def answer(x, weights, n):
        spectrum = torch.fft.rfft(real(x), n.shape[1]) * complex_(weights)
        return torch.fft.irfft(spectrum, n.shape[1])[..., : x.shape[-1]].transpose(1, 2)

    runs = [[noise(2, 3, n), noise(3, n + 1, 2), lengths(2 * n)] for n in (12, 7)]
    check(infer, "SpectralFilter", {"axes": [2], "lengths": [-1], "perm": [0, 2, 1]}, runs, answer)


TORCH_FRAMES = {
    "frame_length": 32,
    "hop_length": 8,
    "pad_length": 16,
    "norm": "ortho",
    "perm": [0, 2, 1],
}
WINDOW = torch.hann_window(30).numpy()


def test_pytorchs_stft(infer):
    def answer(x, window):
        return torch.stft(real(x), 32, 8, 30, real(window), normalized=True, return_complex=True)

    runs = [[noise(2, 500), WINDOW], [noise(1, 77), WINDOW]]
    check(infer, "Stft", TORCH_FRAMES | {"pad_mode": "reflect"}, runs, answer)


def test_pytorchs_istft(infer):
    def answer(x, window, n):
        length = n.shape[1]
        return torch.istft(complex_(x), 32, 8, 30, real(window), normalized=True, length=length)

    runs = [[noise(2, 17, 63, 2), WINDOW, lengths(500)], [noise(1, 17, 10, 2), WINDOW, lengths(61)]]
    check(infer, "Istft", TORCH_FRAMES | {"length": -1}, runs, answer)


@pytest.mark.parametrize("operator", ["ComplexMul", "ComplexMulConj"])
def test_products_broadcast_both_ways(infer, operator):
    def answer(a, b):
        return complex_(a) * (complex_(b) if operator == "ComplexMul" else complex_(b).conj())

    runs = [[noise(3, 1, 2), noise(5, 2)], [noise(2, 5, 2), noise(1, 2)]]
    check(infer, operator, {}, runs, answer)


def test_shifts_follow_a_free_length(infer):
    def answer(x):
        centred = torch.fft.ifft2(torch.fft.ifftshift(complex_(x), (1, 2)))
        return torch.fft.fftshift(centred, (1, 2)).roll(2, 2)

    attributes = {"axes": [1, 2], "inverse": 1, "input_shifts": [-1, -1], "output_shifts": [1, 1]}
    runs = [[noise(2, 6, 9, 2)], [noise(3, 5, 8, 2)]]
    check(infer, "Fft", attributes | {"output_rolls": [0, 2]}, runs, answer)


@pytest.mark.parametrize(
    ("form", "held"),
    [
        ({"output_parts_axis": 0}, lambda z: torch.stack([z.real, z.imag])),
        ({"output_parts_axis": 1}, lambda z: torch.stack([z.real, z.imag], 1)),
        ({"output": "real"}, torch.real),
        ({"output": "magnitude"}, torch.abs),
        ({"output": "power"}, lambda z: z.abs() ** 2),
    ],
)
def test_a_spectrum_as_planes_or_as_one_number_for_each_bin(infer, form, held):
    def frames(x, window):
        return held(torch.stft(real(x), 32, 8, 30, real(window), return_complex=True))

    attributes = {"axes": [1, 2], "real_input": 1, "onesided": 1} | form
    runs = [[noise(2, 6, 9)], [noise(3, 6, 9)]]
    check(infer, "Fft", attributes, runs, lambda x: held(torch.fft.rfft2(real(x))))
    attributes = {"frame_length": 32, "hop_length": 8, "pad_length": 16, "perm": [0, 2, 1]} | form
    runs = [[noise(2, 100), WINDOW], [noise(1, 57), WINDOW]]
    check(infer, "Stft", attributes | {"pad_mode": "reflect"}, runs, frames)


def test_a_filter_of_complex_signals_that_lie_in_planes(infer):
    def answer(x, weights):
        signal = torch.complex(*real(x).unbind(1))
        return torch.fft.ifft2(torch.fft.fft2(signal) * complex_(weights))

    attributes = {"axes": [1, 2], "real_input": 0, "onesided": 0, "input_parts_axis": 1}
    runs = [[noise(batch, 2, 6, 9), noise(6, 9, 2)] for batch in (3, 1)]
    check(infer, "SpectralFilter", attributes, runs, answer)
