"""Kokoro and Whisper's front end. They are downloads (330 MB), so only `release` runs these."""

import functools

import dftops
import numpy as np
import onnx
import pytest
import support
import torch
from dftops.onnxruntime import InferenceSession
from hosting import with_provider
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from rewrite.rewriting import export, operators, rewritten, session
from running import in_dftops_run
from transformers import WhisperFeatureExtractor

TARGETS = ["onnxruntime", "portable"]


def kokoro():
    return hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


PHONEMES = np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 0]])
SPEECH = (
    PHONEMES,
    0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32),
    np.float32([1]),
)


@functools.cache
def kokoro_with_pytorchs_stft(dtype):
    """The waveform of the stock graph, fed the magnitude and the phase of `torch.stft`."""
    model = onnx.load(kokoro())
    nodes = model.graph.node
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    (stft,) = (node for node in nodes if node.op_type == "STFT")
    model.graph.output.append(helper.make_tensor_value_info(stft.input[0], 1, None))
    _, signal = session(model, with_dftops=False)(*SPEECH)
    hop, window = int(constants[stft.input[1]]), torch.tensor(constants[stft.input[2]]).to(dtype)
    signal = torch.tensor(signal).reshape(1, -1).to(dtype)
    z = torch.stft(signal, len(window), hop, window=window, center=False, return_complex=True)

    # The first Concat after the transform joins the two.
    after = set(stft.output)
    for joining in (node for node in nodes if after & set(node.input)):
        if joining.op_type == "Concat":
            break
        after.update(joining.output)
    joining.input[:] = ["magnitude", "phase"]
    model.graph.input.extend(helper.make_tensor_value_info(name, 1, None) for name in joining.input)
    fed = (part.float().numpy() for part in (z.abs(), z.angle()))
    return session(model, with_dftops=False)(*SPEECH, *fed)[0]


def spectrogram_distance(got, expected):
    window = torch.hann_window(1024)
    got, expected = (
        torch.stft(torch.tensor(each), 1024, 256, window=window, return_complex=True).abs()
        for each in (got, expected)
    )
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize("route", ["session", "provider", "run", *TARGETS])
def test_kokoro_sounds_as_it_does_with_pytorchs_stft(route, tmp_path):
    inputs = dict(zip(["input_ids", "style", "speed"], SPEECH, strict=True))
    if route in TARGETS:
        run = session(dftops.rewrite(kokoro(), route), with_dftops=route != "portable")
        (got,) = run(*SPEECH)
    elif route == "run":
        (got,) = in_dftops_run(kokoro(), inputs, tmp_path).values()
    else:
        loaded = InferenceSession(kokoro()) if route == "session" else with_provider(kokoro())
        (got,) = loaded.run(None, inputs)
    expected, in_float32 = map(kokoro_with_pytorchs_stft, [torch.float64, torch.float32])
    assert got.shape == expected.shape and expected.std() > 1e-3
    # In constant frames most bins are rounding errors, whose phases the model still reads. So
    # PyTorch in float32 is 5% from itself in float64. With -pi for +pi, the distance is over 30%.
    assert (
        spectrogram_distance(got, expected) < 1.5 * spectrogram_distance(in_float32, expected) < 0.1
    )


def test_kokoros_rewrite_can_be_checked(tmp_path):
    arguments = [kokoro(), "-o", tmp_path / "out.onnx", "--for", "portable", "--check"]
    assert "\nok " in support.dftops("rewrite", *arguments).stdout


@pytest.mark.parametrize("target", TARGETS)
def test_whispers_front_end_matches_its_feature_extractor(target):
    extractor = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    filters = torch.tensor(extractor.mel_filters.T, dtype=torch.float32)
    frame, hop = extractor.n_fft, extractor.hop_length

    def log_mel(audio):
        window = torch.hann_window(frame)
        spectrum = torch.stft(audio, frame, hop, window=window, return_complex=True)
        decibels = (filters @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(decibels, decibels.amax((1, 2), keepdim=True) - 8) + 4) / 4

    result = rewritten(export(log_mel, torch.zeros(2, 16_000), free=[0, 1]), target)
    assert "STFT" not in operators(result)
    seconds = np.arange(extractor.n_samples) / extractor.sampling_rate
    hiss = 0.01 * np.random.default_rng(0).standard_normal(seconds.shape)
    audio = np.float32(0.3 * np.sin(2 * np.pi * (100 + 60 * seconds) * seconds) + hiss)
    expected = extractor(audio, sampling_rate=extractor.sampling_rate, return_tensors="np")
    (got,) = session(result, with_dftops=target != "portable")(audio[None])
    assert got.shape == expected.input_features.shape == (1, 80, 3000)
    # The logarithm magnifies the float32 rounding of faint bins, on both sides.
    np.testing.assert_allclose(got, expected.input_features, rtol=0, atol=1e-4)
