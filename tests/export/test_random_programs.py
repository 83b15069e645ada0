"""Seeded programs on complex tensors, with free sizes, against PyTorch."""

import os
import random

import pytest
import torch
import torch.nn.functional as F
from exporting import assert_exports, noise
from torch import fft

PROGRAMS = int(os.environ.get("DFTOPS_TEST_PROGRAMS", 3))
STEPS = 7
MIXING = noise(3, 3, dtype=torch.cfloat)


def assigned(z, w, axis):
    z = z.clone()
    z.narrow(axis, 1, 2).copy_(w.narrow(axis, 0, 2) * 1j)
    z[0] += 1 - 2j
    return z


def part_assigned(z, w, axis):
    z = z.resolve_conj().clone()
    z.imag = w.real
    return z


def into_zeros(z, w, axis):
    result = torch.zeros_like(z)
    result[:2, -2:] = w[:2, :2]
    result[-1] = z[0]
    return result + z / 4


def through_moves(z, w, axis):
    first, rest = (
        torch.stack([z, w], axis).movedim(axis, -1).flatten(-2).split([1, 2 * z.shape[-1] - 1], -1)
    )
    return torch.cat([rest, first], -1)[..., ::2]


def mixed(z, w, axis):
    return torch.tensordot(MIXING, z, ([1], [0])) + w.conj() / 2


# Each takes two tensors of one shape and an axis, and keeps that shape. Axis 0 has the length 3.
OPERATIONS = [
    *(assigned, part_assigned, into_zeros, through_moves, mixed),
    lambda z, w, axis: z * w / (1 + w.abs()),
    lambda z, w, axis: z.conj() * w.mean(axis, keepdim=True) - 0.5j,
    lambda z, w, axis: z / (w.abs() + 1 + 1j * w.real),
    lambda z, w, axis: torch.sub(z, w.imag, alpha=2) * (0.3 - 0.4j),
    lambda z, w, axis: z * torch.exp(1j * w.real.tanh()),
    lambda z, w, axis: (z / (1 + z.abs())) ** 3 + w,
    lambda z, w, axis: (z.abs() + 2 + 1j * w.imag).log() + (w.abs() + 1 - 1j * z.real).sqrt(),
    lambda z, w, axis: torch.polar(z.abs(), w.imag.tanh()),
    lambda z, w, axis: torch.complex(z.imag, w.conj().imag),
    lambda z, w, axis: torch.where(torch.arange(z.shape[-1]) % 3 == 0, z, w.real),
    lambda z, w, axis: z.roll(2, axis) + w.flip(axis),
    lambda z, w, axis: fft.fftshift(z, axis) - fft.ifftshift(w),
    lambda z, w, axis: z[torch.tensor([2, 0, 0])] + w.cumsum(axis) / 4,
    lambda z, w, axis: F.pad(z, (2, 1), "reflect")[..., :-3] + F.pad(w, (1, 0), value=2)[..., 1:],
    lambda z, w, axis: z @ (w.mH @ z) / z.abs().square().sum(),
    lambda z, w, axis: (
        torch.einsum("abc,dbc,d->abc", z, w.conj(), w[:, 0, 0].sgn()) / (1 + w.abs().max())
    ),
    lambda z, w, axis: fft.fft(z, dim=axis, norm="ortho") + w,
    lambda z, w, axis: fft.ifft2(z.conj(), norm="ortho"),
    lambda z, w, axis: z + fft.irfft(w, z.shape[axis], axis, "ortho"),
    lambda z, w, axis: fft.fft(fft.rfft(z.real, dim=axis), z.shape[axis], axis, "forward") + w,
    lambda z, w, axis: z + fft.hfft(fft.ihfft(w.imag, dim=axis), z.shape[axis], axis),
    lambda z, w, axis: (
        torch.view_as_complex(torch.view_as_real(z.resolve_conj()).relu().contiguous()) + w
    ),
]


def program(seed):
    choose = random.Random(seed)
    steps = [
        (choose.choice(OPERATIONS), choose.randrange(step + 1), choose.randrange(-3, 3))
        for step in range(STEPS)
    ]

    def function(z):
        values = [z]
        for operation, other, axis in steps:
            values.append(
                operation(
                    values[-1], values[other], axis % 3 if operation is through_moves else axis
                )
            )
        return values[-1], values[STEPS // 2].real

    return function


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_it_matches_pytorch_at_two_sizes(seed, tmp_path):
    runs = ([noise(*shape, dtype=torch.cfloat)] for shape in [(3, 6, 5), (3, 5, 8)])
    assert_exports(program(seed), tmp_path / "model.onnx", *runs, limit=1e-4)
