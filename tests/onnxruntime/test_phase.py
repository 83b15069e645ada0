"""`angle` and `atan2` from both exporters, against PyTorch, on every route."""

import functools
import io
import itertools
import tempfile
import warnings
from pathlib import Path

import dftops
import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch
from dftops import runtime as rt
from dftops.onnxruntime import InferenceSession
from hosting import options, with_operators, with_provider
from rewrite.rewriting import export, parse
from support import noise


def in_host(load):
    def run(model, *inputs):
        session = load(model)
        names = [each.name for each in session.get_inputs()]
        return session.run(None, dict(zip(names, inputs, strict=True)))[0]

    return run


def optimised(model):
    """As the stock optimiser saves it, which moves transposes in among the phase's nodes."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        settings = options(optimized_model_filepath=file.name, graph_optimization_level=level)
        ort.InferenceSession(model, settings)
        return Path(file.name).read_bytes()


ROUTES = {
    "session": in_host(InferenceSession),
    "operators": in_host(lambda model: with_operators(dftops.rewrite(model, "onnxruntime"))),
    "portable": in_host(lambda it: ort.InferenceSession(dftops.rewrite(it, "portable"), options())),
    "provider": in_host(with_provider),
    "optimised first": in_host(lambda model: InferenceSession(optimised(model))),
    "runtime": lambda model, *inputs: (
        rt.Vm(rt.Program.from_onnx(model)).function()(*inputs).numpy()
    ),
}
EDGES = np.float32([0, -0.0, 1, -1, 0.3, -2.5, 1e-4, -6e4, np.inf, -np.inf, np.nan])
PAIRS = np.float32(list(itertools.product(EDGES, EDGES)))


def by_old_exporter(function, *examples):
    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Module(), examples, file := io.BytesIO(), dynamo=False, opset_version=17)
    return onnx.load_from_string(file.getvalue())


def spectrogram(x, **options):
    return torch.stft(x, 20, 5, window=torch.hann_window(20), center=False, **options)


def phase_of_pairs(z):
    return torch.atan2(z[..., 1], z[..., 0])


def of_edges(dtype):
    return [EDGES.astype(dtype)[:, None], EDGES.astype(dtype)]


# Negative means, negative alternating means, and silence.
SIGNALS = np.float32([noise(60) - 2 - 2 * (-1) ** np.arange(60), np.zeros(60)])
PROGRAMS = {
    "atan2": (export, torch.atan2, of_edges(np.float32)),
    "atan2 in float16": (export, torch.atan2, of_edges(np.float16)),
    "older atan2": (by_old_exporter, torch.atan2, of_edges(np.float32)),
    "angle": (
        export,
        lambda x: torch.view_as_complex(x).angle(),
        [PAIRS],
    ),
    "angle of a real tensor": (export, torch.angle, [EDGES]),
    "rfft": (export, lambda x: torch.fft.rfft(x, 20).angle(), [SIGNALS]),
    "conjugate": (export, lambda x: torch.fft.rfft(x[:1], 20).conj().angle(), [SIGNALS]),
    "stft": (export, lambda x: spectrogram(x, return_complex=True).angle(), [SIGNALS]),
    "permuted": (
        export,
        lambda x: phase_of_pairs(x.permute(2, 0, 1, 3)),
        [PAIRS.reshape(11, 1, 11, 2)],
    ),
    "older stft": (
        by_old_exporter,
        lambda x: phase_of_pairs(spectrogram(x, return_complex=False)),
        [SIGNALS],
    ),
}


@functools.cache
def exported(name):
    exporter, function, inputs = PROGRAMS[name]
    tensors = [torch.from_numpy(each) for each in inputs]
    with warnings.catch_warnings(action="ignore"):
        return exporter(function, *tensors).SerializeToString(), function(*tensors).numpy()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_phase_is_pytorchs(name, route):
    model, expected = exported(name)
    got = ROUTES[route](model, *PROGRAMS[name][2])
    # The phase of a faint bin magnifies its rounding.
    np.testing.assert_allclose(got, expected, rtol=0, atol=4e-3 if "16" in name else 1e-4)
    # PyTorch's transforms of silence have zeros of either sign, by no rule.
    if PROGRAMS[name][2][0] is not SIGNALS:
        zeros = expected == 0
        assert np.array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("route", ROUTES)
def test_the_arctangent_of_a_bin_of_zero_is_zero(route):
    text = """g (float[2, 8, 1] x) => (float[2, 5] y) { s = DFT<onesided = 1>(x)
        re = Gather<axis = 2>(s, zero) im = Gather<axis = 2>(s, one)
        t = Div(im, re) y = Atan(t) }"""
    x = np.float32([np.zeros(8), noise(8)])
    z = np.fft.rfft(x[1].astype(float))
    got = ROUTES[route](parse(text, zero=0, one=1).SerializeToString(), x[..., None])
    np.testing.assert_allclose(got, [np.zeros(5), np.arctan(z.imag / z.real)], atol=1e-5)


def test_the_same_comparison_written_by_hand_stays():
    model = export(lambda x: torch.where(x < 0, torch.pi, 0.0), torch.zeros(3)).SerializeToString()
    assert dftops.rewrite(model, "portable") == model


def test_the_provider_takes_a_phase_with_casts_among_its_nodes():
    model, expected = exported("atan2 in float16")
    got = ROUTES["provider"](optimised(model), *of_edges(np.float16))
    np.testing.assert_allclose(got, expected, rtol=0, atol=4e-3)
