"""Exports in which `torch.zeros` or `torch.ones` stays a tensor of a complex type."""

import dftops
import pytest
import torch
from dftops.onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from rewriting import TARGETS, export, runs
from support import assert_close, noise
from torch import fft

X = torch.from_numpy(noise(2, 8))


def ones(*shape):
    return torch.ones(*shape, dtype=torch.cfloat)


def padded(x):
    return fft.irfft(torch.cat([fft.rfft(x), torch.zeros(x.shape[0], 4, dtype=torch.cfloat)], 1))


SOUND = {
    "joined": (padded, {}),
    "joined, with a free batch": (padded, {"free": [0]}),
    "joined, not optimised": (padded, {"optimize": False}),
    "added": (lambda x: fft.irfft(fft.rfft(x) + ones(5)), {}),
    "stacked": (lambda x: fft.irfft(torch.stack([fft.rfft(x), ones(2, 5)])), {}),
    "transformed": (lambda x: x + fft.irfft(ones(5)), {}),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_whole_constant_is_mended(name):
    function, options = SOUND[name]
    for run in runs(export(function, X, **options)):
        assert_close(run(X.numpy())[0], function(X.double()).numpy())


@pytest.mark.parametrize("name", ["joined", "added"])
def test_so_is_one_whose_declaration_is_gone(name):
    model = export(SOUND[name][0], X)
    model.graph.ClearField("value_info")
    for run in runs(model):
        assert_close(run(X.numpy())[0], SOUND[name][0](X.double()).numpy())


def test_one_that_the_exporter_has_cut_is_refused_with_the_cause():
    model = export(lambda x: fft.irfft(fft.rfft(x) * ones(2, 5)), X).SerializeToString()
    for target in TARGETS:
        with pytest.raises(ValueError, match="is complex, which no host loads"):
            dftops.rewrite(model, target)
    with pytest.raises(InvalidGraph, match="is complex"):
        InferenceSession(model)


def test_the_remedy_in_that_message_works():
    def program(x):
        return fft.irfft(fft.rfft(x) * torch.complex(torch.ones(2, 5), torch.zeros(2, 5)))

    for run in runs(export(program, X)):
        assert_close(run(X.numpy())[0], X.numpy())
