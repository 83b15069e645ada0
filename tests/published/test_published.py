"""Kokoro and Whisper's front end. They are downloads (330 MB), so only `release` runs these."""

import functools

import dftops
import numpy as np
import onnx
import onnxruntime as ort
import pytest
import support
import torch
from dftops.onnxruntime import InferenceSession
from hosting import with_provider
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from rewrite.rewriting import export, operators, rewritten, session
from running import assert_near, in_dftops_run, in_onnxruntime
from torch.nn import functional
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


INPUTS = dict(zip(["input_ids", "style", "speed"], SPEECH, strict=True))
PITCH = "/encoder/F0_proj/Conv_output_0"
# The magnitudes of the source's spectrum, and then its phases.
POLAR = "/decoder/decoder/generator/Concat_3_output_0"


def kokoro_giving_its_source():
    """The model, with the signal that its STFT reads as a second output."""
    model = onnx.load(kokoro())
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    model.graph.output.append(helper.make_tensor_value_info(stft.input[0], 1, None))
    return model, stft


@functools.cache
def stock_source():
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    model = kokoro_giving_its_source()[0].SerializeToString()
    return ort.InferenceSession(model, options).run(None, INPUTS)[1]


def kokoro_fed_pytorchs_stft(source, dtype=torch.float64):
    """The stock graph, and inputs that give it the magnitude and the phase of `torch.stft`."""
    model, stft = kokoro_giving_its_source()
    del model.graph.output[1:]
    nodes = model.graph.node
    constants = {each.name: each for each in model.graph.initializer}
    hop, window = (numpy_helper.to_array(constants[name]) for name in stft.input[1:3])
    signal, window = torch.tensor(source).reshape(1, -1).to(dtype), torch.tensor(window).to(dtype)
    z = torch.stft(signal, len(window), int(hop), window=window, center=False, return_complex=True)

    # The first Concat after the transform joins the two.
    after = set(stft.output)
    for joining in (node for node in nodes if after & set(node.input)):
        if joining.op_type == "Concat":
            break
        after.update(joining.output)
    joining.input[:] = ["magnitude", "phase"]
    model.graph.input.extend(helper.make_tensor_value_info(name, 1, None) for name in joining.input)
    fed = {"magnitude": z.abs().float().numpy(), "phase": z.angle().float().numpy()}
    return model, INPUTS | fed


def stock_waveform(model, inputs):
    return session(model, with_dftops=False)(*inputs.values())[0]


@functools.cache
def kokoro_with_pytorchs_stft(dtype):
    return stock_waveform(*kokoro_fed_pytorchs_stft(stock_source(), dtype))


def spectrogram_distance(got, expected):
    window = torch.hann_window(1024)
    got, expected = (
        torch.stft(torch.tensor(each), 1024, 256, window=window, return_complex=True).abs()
        for each in (got, expected)
    )
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize("route", ["session", "provider", *TARGETS])
def test_kokoro_sounds_as_it_does_with_pytorchs_stft(route):
    if route in TARGETS:
        run = session(dftops.rewrite(kokoro(), route), with_dftops=route != "portable")
        (got,) = run(*SPEECH)
    else:
        loaded = InferenceSession(kokoro()) if route == "session" else with_provider(kokoro())
        (got,) = loaded.run(None, INPUTS)
    expected, in_float32 = map(kokoro_with_pytorchs_stft, [torch.float64, torch.float32])
    assert got.shape == expected.shape and expected.std() > 1e-3
    # In constant frames most bins are rounding errors, whose phases the model still reads. So
    # PyTorch in float32 is 5% from itself in float64. With -pi for +pi, the distance is over 30%.
    assert (
        spectrogram_distance(got, expected) < 1.5 * spectrogram_distance(in_float32, expected) < 0.1
    )


def source_in_float64(model, pitch):
    """The source that Kokoro makes of a pitch, and how far float32 may be from it."""
    nodes = {node.name.split("m_source/")[-1]: node for node in model.graph.node}
    constants = {each.name: each for each in model.graph.initializer}
    names = nodes["l_linear/MatMul"].input[1], nodes["l_linear/Add"].input[0]
    weights, bias = (torch.tensor(numpy_helper.to_array(constants[it])).double() for it in names)
    hertz = torch.tensor(pitch).double().reshape(-1)
    turns = (torch.arange(1, 10)[:, None] * hertz / 24_000 % 1).cumsum(1) * 300
    phases = functional.interpolate(2 * torch.pi * turns[None], scale_factor=300, mode="linear")[0]
    sines = 0.1 * phases.sin() * (hertz > 10).repeat_interleave(300)
    source = np.pad(torch.tanh(weights.T @ sines + bias)[0], 10, "reflect")
    # A phase comes out of about ten operations, each of which rounds it.
    return source, float(0.1 * weights.abs().T @ phases[:, -1]) * 10 * 2**-24


def test_each_stage_of_kokoro_is_right_in_dftops_run(tmp_path):
    """Two hosts' waveforms cannot be compared, so each stage is judged from its own input.

    The source is a sum of sines whose phases reach 8000, where float32 has steps of 0.001. The
    faint bins of its spectrum are that rounding, and the decoder reads their phases. So a pitch
    with other last digits moves the waveform's spectrogram by 0.2, as a source in float64 does.
    """
    model, stft = kokoro_giving_its_source()
    model.graph.output.extend(helper.make_tensor_value_info(it, 1, None) for it in (PITCH, POLAR))
    onnx.save(model, path := tmp_path / "model.onnx")
    outputs = in_dftops_run(path, INPUTS, tmp_path)
    source, pitch = outputs[stft.input[0]], outputs[PITCH]
    assert_near(pitch, in_onnxruntime(path, INPUTS)[PITCH], 1e-4)

    exact, rounding = source_in_float64(model, pitch)
    assert abs(source[0] - exact).max() < rounding < 0.01 * abs(exact).max()

    decoder, fed = kokoro_fed_pytorchs_stft(source)
    magnitude, phase = np.split(outputs[POLAR], 2, axis=1)
    assert_near(magnitude * np.exp(1j * phase), fed["magnitude"] * np.exp(1j * fed["phase"]), 1e-6)
    # The first and the last bin are real. Stock ONNX Runtime gives -pi for their +pi.
    is_clear = fed["magnitude"][:, ::10] > 1e-6
    assert abs(phase - fed["phase"])[:, ::10][is_clear].max() < 1e-6

    expected = stock_waveform(decoder, fed | {"magnitude": magnitude, "phase": phase})
    assert_near(outputs["waveform"], expected, 1e-4)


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
