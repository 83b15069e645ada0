"""Published models in `dftops run`. Kokoro is in test_published.py, beside its reference."""

from importlib.metadata import distribution

import numpy as np
import onnx
import pytest
import torch
import torch_dct
from diffusers import UNet2DConditionModel
from huggingface_hub import hf_hub_download
from running import (
    assert_as_in_onnxruntime,
    assert_as_in_pytorch,
    assert_near,
    in_dftops_run,
    in_onnxruntime,
)
from support import noise


def models_of(package):
    paths = [it.locate() for it in distribution(package).files if it.suffix == ".onnx"]
    assert paths
    return pytest.mark.parametrize("model", sorted(paths), ids=lambda path: path.stem)


def voice(batch, samples):
    """A gliding tone with overtones, in a little hiss."""
    seconds = np.arange(samples) / 16_000
    phase = 2 * np.pi * (120 + 40 * seconds) * seconds
    tone = sum(np.sin(k * phase) / k for k in range(1, 20))
    return np.float32(0.2 * tone + 0.02 * noise(batch, samples))


def test_piper_speaks_as_in_onnx_runtime_with_its_noise_at_zero(tmp_path):
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.int64([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 3, 0, 35, 0, 62, 0, 2]])
    inputs = {"input": phonemes, "input_lengths": np.int64([21]), "scales": np.float32([0, 1, 0])}
    assert_as_in_onnxruntime(hf_hub_download("rhasspy/piper-voices", name), inputs, tmp_path, 1e-4)


@models_of("silero-vad")
def test_silero_vad_carries_its_state_as_in_onnx_runtime(model, tmp_path):
    if "sequence" in model.stem:
        state = np.zeros((1, 1, 128), np.float32)
        inputs = {"input": voice(1, 30 * 576).reshape(30, 576), "h": state, "c": state}
        assert_as_in_onnxruntime(model, inputs, tmp_path, 1e-4)
        return
    for rate, samples in [(16_000, 576)] + [(8000, 288)] * ("16k" not in model.stem):
        state = np.zeros((2, 2, 128), np.float32)
        for chunk in np.split(voice(2, 3 * samples), 3, axis=1):
            inputs = {"input": chunk, "state": state, "sr": np.array(rate)}
            state = assert_as_in_onnxruntime(model, inputs, tmp_path, 1e-4)["stateN"]


def with_pytorchs_stft(path, inputs):
    """Stock ONNX Runtime, but for any STFT: its own is inexact where a frame is no power of two."""
    model = onnx.load(path)
    for stft in [node for node in model.graph.node if node.op_type == "STFT"]:
        probe = onnx.load(path)
        probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in stft.input)
        found = in_onnxruntime(probe.SerializeToString(), inputs)
        signal, hop, window = (torch.tensor(found[name]).double() for name in stft.input)
        options = {"window": window, "center": False, "return_complex": True}
        z = torch.stft(signal.flatten(1), len(window), int(hop), **options)
        spectrum = torch.view_as_real(z.mT).numpy().astype(found[stft.input[0]].dtype)
        value = onnx.numpy_helper.from_array(spectrum)
        stft.CopyFrom(onnx.helper.make_node("Constant", [], list(stft.output), value=value))
    return in_onnxruntime(model.SerializeToString(), inputs)


@models_of("onnx-asr")
def test_the_front_ends_of_onnx_asr(model, tmp_path):
    inputs = {"waveforms": voice(2, 20_000), "waveforms_lens": np.int64([20_000, 13_333])}
    got, expected = in_dftops_run(model, inputs, tmp_path), with_pytorchs_stft(model, inputs)
    assert got.keys() == expected.keys()
    for name in expected:
        assert_near(got[name], expected[name], 1e-4)


def test_a_unet_with_freeu(tmp_path):
    class Denoiser(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.unet = UNet2DConditionModel(
                block_out_channels=(32, 64),
                layers_per_block=1,
                cross_attention_dim=24,
                down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
                up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            )
            self.unet.enable_freeu(s1=0.9, s2=0.2, b1=1.2, b2=1.4)

        def forward(self, latents, time, text):
            return self.unet(latents, time, text).sample

    torch.manual_seed(0)
    arguments = torch.randn(1, 4, 24, 24), torch.tensor([10.0]), torch.randn(1, 7, 24)
    model, _ = assert_as_in_pytorch(Denoiser(), arguments, tmp_path)
    assert {"DFT", "Resize"} <= {node.op_type for node in onnx.load(model).graph.node}


@pytest.mark.parametrize("name", ["dct", "idct", "dct_2d", "idct_2d", "dct1"])
def test_torch_dct(name, tmp_path):
    class Transform(torch.nn.Module):
        def forward(self, x):
            return getattr(torch_dct, name)(x, *([] if name == "dct1" else ["ortho"]))

    assert_as_in_pytorch(Transform(), (torch.tensor(noise(3, 20, 45)),), tmp_path)
