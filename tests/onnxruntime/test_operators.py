"""libdftops.so as a library of custom operators, against NumPy and PyTorch in float64."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dftops
import numpy as np
import onnxruntime as ort
import pytest
from hosting import RELEASE, STATUS, declared, model_of, one_node, options, with_operators
from numpy import fft
from onnx import TensorProto, helper
from support import assert_close, joined, noise, pairs

RFFT = {"real_input": 1, "onesided": 1}
FRAMES = {"frame_length": 16, "hop_length": 4, "pad_length": 8, "perm": [0, 2, 1]}


def torch_stft(x, window):
    torch = pytest.importorskip("torch")
    x, window = torch.from_numpy(x), torch.from_numpy(window)
    return pairs(torch.stft(x, 16, 4, 12, window, return_complex=True).numpy())


def torch_istft(x, window):
    torch = pytest.importorskip("torch")
    x, window = torch.from_numpy(joined(x)), torch.from_numpy(window)
    return torch.istft(x, 16, 4, 16, window, length=37).numpy()


# The operator, its inputs' shapes, its free lengths, its attributes, and what it computes.
CASES = {
    "Rfft": (
        "com.microsoft::Rfft",
        [(3, 5, 9)],
        [],
        {"signal_ndim": 2},
        lambda x: pairs(fft.rfft2(x)),
    ),
    "Irfft": (
        "com.microsoft::Irfft",
        [(3, 7, 2)],
        [],
        {"signal_ndim": 1, "normalized": 1},
        lambda x: fft.irfft(joined(x), norm="ortho"),
    ),
    "ComplexMul": (
        "com.microsoft::ComplexMul",
        [(3, 1, 7, 2), (5, 1, 2)],
        [],
        {},
        lambda a, b: pairs(joined(a) * joined(b)),
    ),
    "ComplexMulConj": (
        "com.microsoft::ComplexMulConj",
        [(7, 2), (5, 7, 2)],
        [],
        {},
        lambda a, b: pairs(joined(a) * joined(b).conj()),
    ),
    "Fft": (
        "dftops::Fft",
        [(2, 6, 11, 2)],
        [],
        {"axes": [-1, 1], "lengths": [13, 0], "norm": "ortho", "scale": 0.5, "perm": [2, 0, 1]},
        lambda x: pairs(fft.fftn(joined(x), (13, 6), (2, 1), "ortho").transpose(2, 0, 1) / 2),
    ),
    "Fft with modes": (
        "dftops::Fft",
        [(2, 9, 12)],
        [],
        {"axes": [1, 2], "modes": [2, 3], "negative_modes": [1, 0], **RFFT},
        lambda x: pairs(fft.rfft2(x)[:, [0, 1, -1], :3]),
    ),
    "Fft with a free length": (
        "dftops::Fft",
        [(2, 6, 5, 2)],
        [9],
        {"axes": [1, 2], "lengths": [0, -1], "inverse": 1, "onesided": 1},
        lambda x: fft.irfft2(joined(x), (6, 9)),
    ),
    "Stft": ("dftops::Stft", [(2, 50), (12,)], [], {**FRAMES, "pad_mode": "reflect"}, torch_stft),
    "Istft": ("dftops::Istft", [(2, 9, 11, 2), (16,)], [37], {**FRAMES, "length": -1}, torch_istft),
    "SpectralFilter": (
        "dftops::SpectralFilter",
        [(2, 3, 10), (3, 11, 2)],
        [20],
        {"axes": [2], "lengths": [-1]},
        lambda x, w: fft.irfft(fft.rfft(x, 20) * joined(w))[..., :10],
    ),
}


def case(name, dtype=np.float32):
    operator, shapes, lengths, attributes, formula = CASES[name]
    arrays = [noise(*shape, dtype=dtype) for shape in shapes]
    expected = formula(*(array.astype(np.float64) for array in arrays))
    return operator, arrays + [np.array(lengths)] * bool(lengths), attributes, expected


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_results(name, dtype):
    operator, arrays, attributes, expected = case(name, dtype)
    model, feeds = one_node(operator, arrays, **attributes)
    (got,) = with_operators(model).run(None, feeds)
    assert got.dtype == dtype
    assert_close(got, expected)


@pytest.mark.parametrize("name", CASES)
def test_bfloat16(name):
    torch = pytest.importorskip("torch")
    """NumPy has no such type, so the model casts."""
    operator, shapes, lengths, attributes, formula = CASES[name]
    feeds = {
        f"x{i}": torch.tensor(noise(*s)).bfloat16().float().numpy() for i, s in enumerate(shapes)
    }
    domain, _, operator = operator.partition("::")
    narrow = [f"{name}_narrow" for name in feeds] + ["lengths"] * bool(lengths)
    nodes = [helper.make_node("Cast", [x], [f"{x}_narrow"], to=TensorProto.BFLOAT16) for x in feeds]
    nodes.append(helper.make_node(operator, narrow, ["narrow"], domain=domain, **attributes))
    nodes.append(helper.make_node("Cast", ["narrow"], ["y"], to=TensorProto.FLOAT))
    inputs = [declared(name, x, x.shape) for name, x in feeds.items()]
    model = model_of(nodes, inputs, ["y"], {"lengths": np.array(lengths, np.int64)})
    (got,) = with_operators(model).run(None, feeds)
    expected = formula(*(x.astype(np.float64) for x in feeds.values()))
    assert np.array_equal(got, torch.tensor(got).bfloat16().float())
    # One rounding to 8 bits, with room for the arithmetic.
    assert np.abs(got - expected).max() <= 1.01 * 2**-8 * np.abs(expected).max()


@pytest.mark.parametrize("name", CASES)
def test_static_shapes_are_inferred(name):
    operator, arrays, attributes, expected = case(name)
    (output,) = with_operators(one_node(operator, arrays, **attributes)[0]).get_outputs()
    known = [
        (got, n) for got, n in zip(output.shape, expected.shape, strict=True) if type(got) is int
    ]
    assert all(got == n for got, n in known)
    assert len(known) == expected.ndim - len(CASES[name][2])


def test_free_sizes_keep_their_names_and_new_ones_are_never_shared():
    x = noise(2, 3, 10)
    nodes = [
        helper.make_node("Fft", ["x"], ["half"], domain="dftops", axes=[2], **RFFT),
        helper.make_node(
            "Fft", ["half"], ["back"], domain="dftops", axes=[2], onesided=1, inverse=1
        ),
    ]
    session = with_operators(model_of(nodes, [declared("x", x, ["b", 3, "n"])], ["half", "back"]))
    half, back = (output.shape for output in session.get_outputs())
    assert half[:2] == back[:2] == ["b", 3] and half[3:] == [2]
    assert len({half[2], back[2], "n"}) == 3
    assert_close(session.run(["back"], {"x": x})[0], x)


@pytest.mark.parametrize("name", CASES)
def test_inputs_of_unknown_rank(name):
    operator, arrays, attributes, expected = case(name)
    model, feeds = one_node(operator, arrays, [None] * len(arrays), **attributes)
    assert_close(with_operators(model).run(None, feeds)[0], expected)


def test_lengths_may_be_left_out_by_an_empty_name():
    x = noise(3, 8)
    model, feeds = one_node("dftops::Fft", [x, None], axes=[1], **RFFT)
    # Older releases crash on the empty name, before they call us.
    for each in [dftops.rewrite(model, "onnxruntime")] + [model] * (RELEASE >= (1, 32)):
        assert_close(with_operators(each).run(None, feeds)[0], pairs(fft.rfft(x)))


def test_an_empty_batch():
    model, feeds = one_node("dftops::Fft", [noise(0, 8)], axes=[1], **RFFT)
    assert with_operators(model).run(None, feeds)[0].shape == (0, 5, 2)


def test_threads_change_no_bit_and_runs_may_overlap():
    x = noise(96, 64, 60)
    model, feeds = one_node("dftops::Fft", [x], axes=[1, 2], **RFFT)
    (alone,) = with_operators(model, intra_op_num_threads=1).run(None, feeds)
    assert_close(alone, pairs(fft.rfft2(x.astype(np.float64))))
    session = with_operators(model, intra_op_num_threads=3)
    with ThreadPoolExecutor(4) as callers:
        for (got,) in callers.map(lambda _: session.run(None, feeds), range(16)):
            assert np.array_equal(got, alone)


def test_no_thread_is_started_beside_the_hosts():
    model, feeds = one_node("dftops::Fft", [noise(96, 64, 60)], axes=[1, 2], **RFFT)
    with_operators(model, intra_op_num_threads=2).run(None, feeds)
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert names and not any(name.startswith("dftops") for name in names)


def test_registering_twice_is_harmless():
    twice = options()
    twice.register_custom_ops_library(dftops.library_path())
    twice.register_custom_ops_library(dftops.library_path())
    operator, arrays, attributes, expected = case("Rfft")
    model, feeds = one_node(operator, arrays, **attributes)
    assert_close(ort.InferenceSession(model, twice).run(None, feeds)[0], expected)


def test_the_hosts_other_contrib_operators_still_run():
    x = noise(4)
    model, feeds = one_node("com.microsoft::QuickGelu", [x], alpha=1.0)
    assert_close(with_operators(model).run(None, feeds)[0], x / (1 + np.exp(-x)))


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("dftops::Fft", {}, '"axes" is missing'),
        ("dftops::Fft", {"axes": "last"}, "must be a list of integers"),
        ("dftops::Fft", {"axes": [0.5]}, "axes"),
        ("dftops::Fft", {"axes": [0], "norm": "unit"}, 'norm is "unit"'),
        ("dftops::Fft", {"axes": [0], "lengths": [4, 4]}, "for each axis a length"),
        ("dftops::Fft", {"axes": [0], "inverse": 1.0}, "must be an integer"),
        ("dftops::Fft", {"axes": [0], "perm": [0, 0]}, "each axis once"),
        ("com.microsoft::Rfft", {"signal_ndim": 4}, "signal_ndim"),
        ("com.microsoft::Rfft", {"onesided": 0}, "onesided"),
    ],
)
def test_a_bad_attribute_stops_the_load(operator, attributes, message):
    with pytest.raises(STATUS, match=f'node "tested".*{message}'):
        with_operators(one_node(operator, [noise(4, 6, 2)], **attributes)[0])


@pytest.mark.parametrize(
    "arrays", [[np.ones((4, 2), np.int32)] * 2, [noise(4, 2), noise(4, 2, dtype=np.float64)]]
)
def test_a_bad_type_stops_the_load(arrays):
    with pytest.raises(STATUS, match="ComplexMul"):
        with_operators(one_node("com.microsoft::ComplexMul", arrays)[0])


FREE = {"axes": [0], "lengths": [-1], **RFFT}


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    ("operator", "arrays", "attributes", "message"),
    [
        ("dftops::Fft", [noise(4, 3)], {"axes": [0]}, "axis of 2"),
        ("dftops::Fft", [noise()], {"axes": [0], **RFFT}, "out of range"),
        ("dftops::Fft", [noise(4, 2)], {"axes": [0, -1]}, "listed twice"),
        ("dftops::Fft", [noise(4)], FREE, "leave 1 free"),
        ("dftops::Fft", [noise(4), np.array([4, 4])], FREE, "has 2 values"),
        ("dftops::Fft", [noise(4), np.array([-4])], FREE, "negative"),
        ("dftops::Fft", [noise(4), np.array([2**62])], FREE, "too large"),
        ("dftops::Fft", [noise(4), np.array([2**55])], FREE, "alloc"),
        ("dftops::Stft", [noise(1, 7), noise(16)], {**FRAMES, "pad_length": 0}, "has 7 samples"),
        ("dftops::Stft", [noise(1, 70), noise(17)], FRAMES, "window"),
        ("dftops::Istft", [noise(1, 8, 5, 2), noise(16)], FRAMES, "8 bins"),
        ("dftops::SpectralFilter", [noise(8), noise(4, 2)], {"axes": [0]}, "broadcast"),
        ("com.microsoft::ComplexMul", [noise(3, 2), noise(4, 2)], {}, "broadcast"),
    ],
)
def test_a_bad_input_fails_the_run(operator, arrays, attributes, message, is_declared):
    shapes = None if is_declared else [None] * len(arrays)
    model, feeds = one_node(operator, arrays, shapes, **attributes)
    session = with_operators(model)
    with pytest.raises(STATUS, match=message):
        session.run(None, feeds)
