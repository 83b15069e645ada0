"""Inverse STFTs that scatter their frames, or whose frames come from two free inputs."""

import random

import dftops.torch
import numpy as np
import onnx
import pytest
import torch
from disguises import Graph, hann
from rewriting import attributes, export, operators, rewritten, runs
from support import assert_close

FRAME, HOP = 16, 4
WINDOW = torch.hann_window(FRAME)
FREE = torch.export.Dim.AUTO


def assert_one_istft(model, function, *examples):
    found = operators(rewritten(model, "onnxruntime"))
    assert found["Istft"] == 1 and not {"ScatterND", "ScatterElements", "Fft"} & set(found)
    for run in runs(model):
        for inputs in examples:
            assert_close(run(*inputs)[0], function(*inputs).numpy())


@pytest.mark.parametrize("free", [(), (0, 1)], ids=["fixed", "free"])
@pytest.mark.parametrize("divides", [False, True])
@pytest.mark.parametrize("by", ["scatter_add", "index_add"])
def test_an_overlap_add_by_hand(by, divides, free):
    def signal(spectra):
        frames = torch.fft.irfft(torch.view_as_complex(spectra), FRAME) * WINDOW
        batch, count, _ = frames.shape
        places = (torch.arange(count)[:, None] * HOP + torch.arange(FRAME)).flatten()
        places = places.expand(batch, -1) if by == "scatter_add" else places
        add = getattr(torch.zeros(batch, (count - 1) * HOP + FRAME), by)
        total = add(1, places, frames.reshape(batch, -1))
        if not divides:
            return total
        envelope = add(1, places, (WINDOW**2).expand_as(frames).reshape(batch, -1))
        return (total / envelope.clamp(min=1e-11))[:, FRAME // 2 : -FRAME // 2]

    examples = [(torch.randn(2, 7, 9, 2),)] + [(torch.randn(3, 12, 9, 2),)] * bool(free)
    model = export(signal, *examples[0], free=free)
    assert_one_istft(model, signal, *examples)
    assert attributes(rewritten(model, "onnxruntime"), "Istft").get("envelope", 1) == divides


def exported(function, examples, free, by, folder):
    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    shapes = (tuple(dict.fromkeys(axes, FREE) for axes in free),)
    by(Module().eval(), examples, folder / "model.onnx", dynamic_shapes=shapes)
    return onnx.load(folder / "model.onnx")


EXPORTERS = pytest.mark.parametrize(
    "by", [torch.onnx.export, dftops.torch.export], ids=["torch", "ours"]
)


@EXPORTERS
@pytest.mark.parametrize("free", [(2,), (0, 2)], ids=["frames", "batch and frames"])
def test_a_magnitude_and_a_phase_that_are_both_free(free, by, tmp_path):
    def signal(magnitude, phase):
        return torch.istft(torch.polar(magnitude, phase), FRAME, HOP, window=WINDOW)

    examples = [
        (torch.rand(shape), torch.randn(shape)) for shape in [(2, 9, 7), (len(free) + 1, 9, 12)]
    ]
    assert_one_istft(exported(signal, examples[0], [free, free], by, tmp_path), signal, *examples)


@EXPORTERS
def test_a_mask_with_its_own_free_axis(by, tmp_path):
    def masked(signal, mask):
        spectra = torch.stft(signal, FRAME, HOP, window=WINDOW, return_complex=True)
        return torch.istft(spectra * mask, FRAME, HOP, window=WINDOW, length=signal.shape[1])

    # PyTorch's exporter freezes the example's length.
    examples = [
        (torch.randn(2, n), torch.rand(2, 9, n // HOP + 1))
        for n in (50, 50 if by is torch.onnx.export else 77)
    ]
    model = exported(masked, examples[0], [(1,), (2,)], by, tmp_path)
    assert_one_istft(model, masked, *examples)


@pytest.mark.parametrize("taps", [FRAME, 10])
def test_our_exported_stft_takes_in_the_nodes_around_it(taps, tmp_path):
    def frames_first(signal):
        options = {"win_length": taps, "window": torch.hann_window(taps), "normalized": True}
        spectra = torch.stft(signal, FRAME, HOP, return_complex=True, **options)
        return torch.view_as_real(spectra.permute(2, 0, 1)) * 3

    model = exported(frames_first, (torch.randn(2, 50),), [(1,)], dftops.torch.export, tmp_path)
    assert operators(rewritten(model, "onnxruntime")) == {"Stft": 1}
    signal = torch.randn(2, 77)
    for run in runs(model):
        assert_close(run(signal)[0], frames_first(signal).numpy())


MISSES = ["none", "one index", "one row", "uneven hops", "start", "not zeros", "more rows", "max"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("miss", MISSES)
def test_scatters_that_are_nearly_an_overlap_add(miss, seed):
    pick, numbers = random.Random(seed), np.random.default_rng(seed)
    frame, hop, count, axis = (
        pick.choice([12, 16]),
        pick.choice([3, 4, 20]),
        pick.randint(3, 9),
        seed % 2,
    )
    spectra = numbers.standard_normal((2, count, frame // 2 + 1, 2)).astype(np.float32)
    places = np.tile((np.arange(count)[:, None] * hop + np.arange(frame)).ravel(), (2, 1))
    start = np.zeros((2 + (miss == "more rows"), places.max() + 1 + (miss == "start")))
    match miss:
        case "one index":
            places[pick.randrange(2), pick.randrange(1, places.shape[1])] -= 1
        case "one row":
            places[1] = places[1, ::-1]
        case "uneven hops":
            places[:, frame : 2 * frame] += 1
        case "start":
            places += 1
        case "not zeros":
            start[1, pick.randrange(start.shape[1])] = 1

    graph = Graph(opset=20)
    frames = graph.DFT(graph.input(spectra), frame, 2, inverse=1, onesided=1)
    updates = graph.Reshape(graph.Mul(graph.Squeeze(frames, [3]), hann(frame)), [2, -1])
    perm, reduction = [1 - axis, axis], "max" if miss == "max" else "add"
    operands = start.transpose(perm), places.transpose(perm), graph.Transpose(updates, perm=perm)
    total = graph.Transpose(
        graph.ScatterElements(*operands, axis=axis, reduction=reduction), perm=perm
    )

    windowed = np.fft.irfft(spectra.astype(float) @ [1, 1j], frame) * hann(frame)
    answer, combine = start.copy(), np.maximum if miss == "max" else np.add
    combine.at(answer, (np.arange(2)[:, None], places), windowed.reshape(2, -1))
    model = graph.model(**{total: answer})
    assert ("Istft" in operators(rewritten(model, "onnxruntime"))) == (miss == "none")
    for run in runs(model):
        assert_close(run(spectra)[0], answer.astype(np.float32))
