"""Exports of PyTorch programs, against PyTorch in float64."""

import os
import random

import numpy as np
import pytest
import torch
from rewriting import export, operators, rewritten, runs
from support import assert_close, noise
from torch import fft
from torch import view_as_complex as as_complex
from torch.nn import functional

PROGRAMS = int(os.environ.get("DFTOPS_TEST_PROGRAMS", 10))
OURS = {"Fft", "Stft", "Istft", "SpectralFilter", "ComplexMul", "ComplexMulConj"}
# What a free length, or an axis of 1, may leave around a node.
GLUE = {"Shape", "Gather", "Add", "Sub", "Mul", "Min", "Concat", "Reshape", "Squeeze", "Unsqueeze"}
GLUE |= {"ConstantOfShape"}  # The empty input that carries free lengths.


def as_real(z):
    return torch.view_as_real(z.resolve_conj()) if z.is_complex() else z


def check(function, shape, free=(), others=(), **options):
    """Gives the operators of the rewritten model. Free axes are tried at other lengths too."""
    examples = [torch.from_numpy(noise(*each)) for each in (shape, *others)]
    model = export(lambda *inputs: as_real(function(*inputs)), *examples, free=free, **options)
    declared = model.graph.input[0].type.tensor_type.shape.dim
    for run in runs(model):
        for growth in (0, 3) if free else (0,):
            grown = [
                n + growth * bool(dim.dim_param) for n, dim in zip(shape, declared, strict=True)
            ]
            inputs = [noise(*each) for each in (grown, *others)]
            expected = as_real(function(*(torch.from_numpy(x).double() for x in inputs)))
            assert_close(run(*inputs)[0], expected.numpy())
    return operators(rewritten(model, "tensorrt"))


def ours(found):
    return {name: count for name, count in found.items() if name in OURS}


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_transform_is_one_node(seed):
    pick = random.Random(seed)
    name = pick.choice(["fftn", "ifftn", "rfftn", "rfftn", "irfftn", "irfftn", "hfftn"])
    shape = [pick.choice([3, 4, 5, 7, 8, 12, 17]) for _ in range(pick.randint(1, 4))]
    axes = pick.sample(range(len(shape)), pick.randint(1, min(3, len(shape))))
    free = [axis for axis in range(len(shape)) if pick.random() < 0.4]
    reads_half = name in ("irfftn", "hfftn")
    is_complex = reads_half or (name in ("fftn", "ifftn") and pick.random() < 0.6)
    norm = pick.choice([None, "backward", "ortho", "forward"])
    lengths = None
    if pick.random() < 0.5:
        # PyTorch exports padding only for rfftn. Where a length equals a free axis's, it takes the
        # two to be equal for ever.
        choices = [-1, 5] if name == "rfftn" else [-1]
        changes = [pick.choice(choices + [0] * (axis not in free)) for axis in axes]
        lengths = [shape[axis] + change for axis, change in zip(axes, changes, strict=True)]
        if reads_half:
            lengths[-1] = pick.randint(2, 2 * shape[axes[-1]] - 3)
    order = pick.sample(range(len(shape)), len(shape)) if pick.random() < 0.3 else None

    def program(x):
        y = getattr(fft, name)(as_complex(x) if is_complex else x, s=lengths, dim=axes, norm=norm)
        y = as_real(y)
        return y.permute(*order, *range(len(order), y.ndim)) if order else y

    found = check(program, shape + [2] * is_complex, free, opset=pick.choice([18, 20]))
    assert ours(found) == {"Fft": 1}, found
    assert set(found) - OURS <= GLUE | {"Div"}, found


def window(length, like):
    return torch.hann_window(length, dtype=like.dtype)


def fold(frames, hop):
    length, count = frames.shape[1:]
    total = (count - 1) * hop + length
    return functional.fold(frames, (1, total), (1, length), stride=(1, hop))[:, 0, 0]


def by_fold(x, divide):
    taps = window(32, x)
    frames = fft.irfft(as_complex(x), 32, dim=1) * taps[:, None]
    envelope = fold(taps.square()[None, :, None].expand(1, -1, x.shape[2]), 8)
    return divide(fold(frames, 8)[:, 12:-12], envelope[:, 12:-12])


def stft(x, **options):
    options.setdefault("window", window(options.get("win_length", 32), x))
    return torch.stft(x, 32, 8, return_complex=True, **options)


def istft(x, **options):
    options.setdefault("window", window(options.get("win_length", 32), x))
    return torch.istft(as_complex(x), 32, 8, **options)


def by_parts(x, weights):
    z, a, b = fft.rfft2(x, norm="ortho"), weights[..., 0], weights[..., 1]
    product = torch.complex(a * z.real - z.imag * b, z.imag * a + b * z.real)
    return fft.irfft2(product, s=x.shape[-2:], norm="ortho")


def channels_last_filter(x):
    gains = torch.arange(24, dtype=x.dtype).reshape(4, 6) / 24
    spectrum = fft.rfft2(x.permute(0, 3, 1, 2)) * gains
    return 0.5 * fft.irfft2(spectrum, s=(4, 11)).permute(0, 2, 3, 1)


SPECTRUM = (2, 17, 12, 2)
ONE_NODE = {
    "hfft": ("Fft", lambda x: fft.hfft(as_complex(x)), (2, 10, 2), [1]),
    "ifft of a real tensor": ("Fft", lambda x: fft.ifft(x, norm="ortho"), (2, 10), [1]),
    "kept modes": ("Fft", lambda x: fft.rfft2(x)[:, :3, :4], (2, 10, 12), [0, 1, 2]),
    "stft of one signal": ("Stft", lambda x: stft(x, pad_mode="constant"), (100,), [0]),
    "stft": ("Stft", lambda x: stft(x, win_length=20, normalized=True), (2, 100), [0, 1]),
    "stft uncentred": ("Stft", lambda x: stft(x, center=False).mT, (3, 100), []),
    "istft": ("Istft", lambda x: istft(x, length=100, normalized=True), SPECTRUM, []),
    "istft free": ("Istft", lambda x: istft(x, win_length=20), SPECTRUM, [0, 2]),
    "istft padded": ("Istft", lambda x: istft(x, window=x.new_ones(32), length=130), SPECTRUM, []),
    "istft of one signal": ("Istft", istft, (1, *SPECTRUM[1:]), [2]),
    "fold": ("Istft", lambda x: by_fold(x, torch.div), SPECTRUM, []),
    "fold clamped": ("Istft", lambda x: by_fold(x, lambda y, e: y / e.clamp(1e-11)), SPECTRUM, [2]),
    "transposed filter": ("SpectralFilter", channels_last_filter, (2, 4, 11, 3), [0]),
}


@pytest.mark.filterwarnings("ignore:The length of signal")
@pytest.mark.parametrize("name", ONE_NODE)
def test_a_call_is_one_node(name):
    operator, *program = ONE_NODE[name]
    assert check(*program) == {operator: 1}


def test_an_export_that_was_not_optimised_fuses_too():
    found = check(istft, SPECTRUM, [2], optimize=False)
    assert ours(found) == {"Istft": 1}
    assert "ScatterND" not in found


def test_an_inverse_of_a_given_length_may_have_free_frames():
    found = check(lambda x: istft(x, length=80), SPECTRUM, [2])
    assert set(found) - GLUE == {"Istft"}


def test_an_inverse_fuses_after_layers_that_change_the_length():
    def vocoder(x):
        x = functional.conv_transpose1d(
            x, torch.eye(34, dtype=x.dtype)[..., None].repeat(1, 1, 4), stride=2
        )
        x = functional.max_pool1d(functional.interpolate(x, scale_factor=3), 2)
        return istft(torch.stack(x.chunk(2, 1), -1))

    found = check(vocoder, (2, 34, 5))
    assert ours(found) == {"Istft": 1}
    assert "Add" not in found


def test_an_inverse_fuses_after_a_pool_that_rounds_up():
    def program(x):
        x = functional.max_pool1d(x, 2, ceil_mode=True)
        return istft(torch.stack(x.chunk(2, 1), -1))

    assert ours(check(program, (2, 34, 11))) == {"Istft": 1}


def test_a_window_may_be_an_input():
    def round_trip(x, taps):
        return istft(2 * as_real(stft(x, window=taps)), window=taps)

    found = check(round_trip, (2, 96), others=[(32,)])
    assert ours(found) == {"Stft": 1, "Istft": 1}
    assert "ScatterND" not in found


def test_a_product_written_by_hand_is_a_filter():
    assert check(by_parts, (2, 6, 9), [0], others=[(6, 5, 2)]) == {"SpectralFilter": 1}


def test_another_envelope_stays_but_not_as_col2im():
    found = check(lambda x: by_fold(x, lambda y, e: y / (e + 0.5)), SPECTRUM, [0, 2])
    assert ours(found) == {"Istft": 1}
    assert "Col2Im" not in found


def test_a_twosided_stft_has_its_frames_gathered():
    assert ours(check(lambda x: stft(x, onesided=False), (2, 100), [1])) == {"Fft": 1}


def test_weights_that_widen_the_spectrum_make_a_product():
    def program(x, weights):
        return fft.irfft(fft.rfft(x) * as_complex(weights))

    assert check(program, (1, 10), others=[(3, 6, 2)]) == {"Fft": 2, "ComplexMul": 1}


def test_a_filter_that_changes_the_width_is_not_fused_away():
    found = check(lambda x: fft.irfft(fft.rfft(x) * fft.rfft(x.flip(0))), (2, 9), [1])
    assert "SpectralFilter" not in found


def test_shifts_and_magnitudes_go_into_the_transform():
    assert check(lambda x: fft.fftshift(fft.fft2(x), (1, 2)).abs(), (2, 6, 7)) == {"Fft": 1}


def test_a_scaling_along_one_axis_of_two_is_folded_only_if_it_is_constant():
    def program(x):
        return fft.fft(fft.rfft(x, norm="ortho"), dim=1)

    assert check(program, (2, 6, 8)) == {"Fft": 1}
    assert check(program, (2, 6, 8), [1, 2])["Sqrt"] == 1


def test_float64_keeps_its_precision():
    x = noise(3, 20, 9, dtype=np.float64)
    model = export(lambda x: as_real(fft.rfft2(x, norm="ortho")) / 3, torch.from_numpy(x))
    for run in runs(model):
        assert_close(run(x)[0], as_real(fft.rfft2(torch.from_numpy(x), norm="ortho")).numpy() / 3)
