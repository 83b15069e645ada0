"""The random operators, the windows and the mel filters: what a model makes from few numbers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from small_models import assert_as_in_onnxruntime, call, one_node, vm_of

COUNT = 100_000


def distance(sample, cdf):
    """Kolmogorov's. A right sample is over 2 once in a thousand times."""
    shares = cdf(torch.tensor(np.sort(sample.astype(np.float64)))).numpy()
    return np.abs(shares - np.linspace(0, 1, len(sample))).max() * len(sample) ** 0.5


def test_normal_numbers_have_their_distribution_and_are_independent():
    got = call("RandomNormal", shape=[COUNT], mean=3.0, scale=0.5, seed=1.0)
    assert got.dtype == np.float32
    assert distance(got, torch.distributions.Normal(3, 0.5).cdf) < 2
    assert abs(np.corrcoef(got[::2], got[1::2])[0, 1]) < 0.02


def test_uniform_numbers_have_their_distribution():
    got = call("RandomUniform", shape=[COUNT], low=-1.0, high=4.0, dtype=11, seed=1.0)
    assert got.dtype == np.float64
    assert distance(got, lambda x: (x + 1) / 5) < 2


def test_rounding_never_reaches_the_end_of_the_range():
    got = call("RandomUniformLike", np.zeros(COUNT, np.float16), seed=1.0)
    assert (got.dtype, got.min() >= 0, 0.999 < got.max() < 1) == (np.float16, True, True)


def test_choices_follow_their_chances():
    chances = np.float32([0, 0.1, 0.6, 0.3])
    flips = call("Bernoulli", np.tile(chances, (COUNT, 1)), dtype=9, seed=1.0)
    assert flips.dtype == np.bool_
    assert_allclose(flips.mean(0), chances, 0.03)
    logits = torch.tensor(np.stack([chances, chances[::-1]])).log() + 900
    draws = call("Multinomial", logits, sample_size=COUNT, seed=1.0)
    assert (draws.shape, draws.dtype) == ((2, COUNT), np.int32)
    shares = [np.bincount(row, minlength=4) / COUNT for row in draws]
    assert_allclose(shares, [chances, chances[::-1]], 0.03)


def test_a_seed_fixes_the_numbers_on_every_device_and_none_does_not(device):
    graph = """f (float[100] x) => (float[100] a, float[100] b, float[100] c, float[100] d) {
        a = RandomNormalLike <seed = 1.0> (x) b = RandomNormalLike <seed = 2.0> (x)
        c = RandomNormalLike(x) d = RandomUniform <shape = [100]> ()
    }"""
    vm, inputs = vm_of(graph, device), {"x": np.zeros(100, np.float32)}
    first, second, on_cpu = (
        np.array([it.numpy() for it in each.run(inputs)]) for each in (vm, vm, vm_of(graph))
    )
    assert_array_equal(first[:2], second[:2])
    assert_array_equal(first[:2], on_cpu[:2])
    assert (first[0] != first[1]).mean() > 0.9 and (first[2:] != second[2:]).mean() > 0.9


def test_each_iteration_of_a_loop_draws_its_own_numbers():
    vm = vm_of("""f (int64 n) => (float[n, 4] y) {
        y = Loop(n, "") <body = g (int64 i, bool go) => (bool go, float[4] drawn) {
            drawn = RandomUniform <shape = [4], seed = 5.0> ()
        }>
    }""")
    first, second = (vm.run({"n": np.array(50)})[0].numpy() for _ in range(2))
    assert len(np.unique(first)) == 200
    assert_array_equal(first, second)


@pytest.mark.parametrize("size", [0, 1, 2, 401])
@pytest.mark.parametrize("name", ["Blackman", "Hamming", "Hann"])
def test_a_symmetric_window_is_numpys(name, size):
    got = call(f"{name}Window", [size], periodic=0, output_datatype=11)
    assert_allclose(got, getattr(np, name.lower().replace("hann", "hanning"))(size), atol=1e-15)


@pytest.mark.parametrize("sizes", [(80, 400, 16000, 0, 8000), (128, 1024, 22050, 20, 11025)])
def test_mel_filters_are_onnx_runtimes(sizes):
    arrays = [*map(np.array, sizes[:3]), *(np.array(edge, np.float32) for edge in sizes[3:])]
    assert_as_in_onnxruntime(*one_node("MelWeightMatrix", *arrays), "cpu")
