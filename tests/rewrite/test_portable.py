"""Portable models in stock ONNX Runtime: free lengths, large numbers, zeros and unknown inputs."""

import functools
import itertools
import subprocess
import sys

import dftops
import numpy as np
import onnx
import pytest
from dftops import runtime as rt
from rewriting import operators, parse, rewritten, session
from support import assert_close, joined, noise, pairs

TYPES = {np.float16: "float16", np.float32: "float", np.float64: "double"}
# On both sides of where one matrix gives way to the convolution, and of where its factors grow.
LENGTHS = [1, 2, 3, 64, 255, 1024, 1025, 1031, 2048, 2049, 6912, 6913, 20011]
KINDS = {
    "fft": ("", lambda x, n: pairs(np.fft.fft(joined(x), n))),
    "ifft": (", inverse = 1", lambda x, n: pairs(np.fft.ifft(joined(x), n))),
    "fft of real": (", real_input = 1", lambda x, n: pairs(np.fft.fft(x, n))),
    "rfft": (", real_input = 1, onesided = 1", lambda x, n: pairs(np.fft.rfft(x, n))),
    "ihfft": (
        ", real_input = 1, onesided = 1, inverse = 1",
        lambda x, n: pairs(np.fft.ihfft(x, n)),
    ),
    "irfft": (", onesided = 1, inverse = 1", lambda x, n: np.fft.irfft(joined(x), n)),
    "hfft": (", onesided = 1", lambda x, n: np.fft.hfft(joined(x), n)),
}


def portable(inputs, rank, body, dtype=np.float32, opset=20, **constants):
    """`T` is the type of the numbers, and `rank` that of the result `y`."""
    text = f"g ({inputs}) => (T[{','.join('?' * rank)}] y) {{ {body} }}"
    return rewritten(parse(text.replace("T[", f"{TYPES[dtype]}["), opset, **constants), "portable")


def function(*arguments, **options):
    run = session(portable(*arguments, **options), with_dftops=False)
    return lambda *inputs: run(*inputs)[0]


@functools.cache
def of_any_length(kind, dtype, opset):
    attributes = KINDS[kind][0]
    parts, rank = "" if "real_input" in attributes else ", 2", 3 - (kind in ("irfft", "hfft"))
    body = f"y = dftops.Fft<axes = [1], lengths = [-1]{attributes}>(x, n)"
    return function(f"T[B, L{parts}] x, int64[1] n", rank, body, dtype, opset)


@pytest.mark.parametrize(("dtype", "opset"), [(np.float32, 11), (np.float64, 20)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_free_length_is_right(kind, dtype, opset):
    run, (attributes, restated) = of_any_length(kind, dtype, opset), KINDS[kind]
    parts = () if "real_input" in attributes else (2,)
    for given, length in [*zip(LENGTHS, LENGTHS, strict=True), (5, 1700), (1700, 5), (600, 2999)]:
        x = noise(2, given, *parts, dtype=dtype)
        expected = restated(x.astype(np.float64), length)
        assert_close(run(x, [length]), expected)
        assert run(x[:0], [length]).shape == expected[:0].shape


def test_a_long_free_length_takes_little_memory(tmp_path):
    model = portable("T[1, L, 1] x", 3, "y = DFT<onesided = 1>(x)")
    onnx.save(model, tmp_path / "model.onnx")
    program = """if True:
        import numpy as np, onnxruntime as ort
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        x = np.random.default_rng(0).standard_normal((1, 1_000_003, 1), "f")
        got = ort.InferenceSession("model.onnx", options).run(None, {"x": x})[0] @ [1, 1j]
        expected = np.fft.rfft(x[..., 0].astype(float))
        assert np.abs(got - expected).max() < 1e-5 * np.abs(expected).max()"""
    command = ["prlimit", f"--data={3 << 29}", sys.executable, "-c", program]
    subprocess.run(command, cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"}, check=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("modes", [0, 3])
def test_each_free_axis_takes_its_own_way(modes, dtype):
    attributes = f"axes = [1, 2], real_input = 1, onesided = 1, modes = [{modes}, {modes}]"
    run = function("T[B, H, W] x", 4, f'y = dftops.Fft<{attributes}, norm = "ortho">(x)', dtype)
    for shape in (2, 3, 4), (1, 1100, 7), (2, 6, 1100):
        x, kept = noise(*shape, dtype=dtype), slice(modes or None)
        expected = pairs(np.fft.rfft2(x.astype(np.float64), norm="ortho")[:, kept, kept])
        assert_close(run(x), expected)
        assert run(x[:0]).shape == expected[:0].shape


def test_a_few_modes_of_a_steady_signal_are_accurate():
    rfft = "axes = [0], real_input = 1, onesided = 1, modes = [4]"
    irfft = "axes = [0], inverse = 1, onesided = 1, modes = [4], lengths = [-1]"
    body = f"n = Shape(x) s = dftops.Fft<{rfft}>(x) a = Relu(s) y = dftops.Fft<{irfft}>(a, n)"
    run = function("T[L] x", 1, body)
    for length, level in itertools.product([8, 255, 8191, 500_000], [0.1, 0.37, 0.7]):
        assert_close(run(np.full(length, level, np.float32)), np.full(length, level))


@pytest.mark.parametrize(("low", "high"), [(16, 0), (16, 15), (200, 100), (1100, 0), (600, 600)])
def test_a_free_length_keeps_its_modes(low, high):
    common = f"axes = [0], lengths = [-1], modes = [{low}], negative_modes = [{high}]"
    cut = function("T[L, 2] x, int64[1] n", 2, f"y = dftops.Fft<{common}>(x, n)")
    body = f"y = dftops.Fft<{common}, inverse = 1>(x, n)"
    spread = function(f"T[{low + high}, 2] x, int64[1] n", 2, body)
    for length in low + high, 1300, 70001:
        x, places = noise(length, 2) + np.float32(3), np.r_[:low, -high:0]
        assert_close(cut(x, [length]), pairs(np.fft.fft(joined(x))[places]))
        spectrum = np.zeros(length, complex)
        spectrum[places] = joined(x[: low + high])
        assert_close(spread(x[: low + high], [length]), pairs(np.fft.ifft(spectrum)))
    if not high:
        assert_close(cut(x[:9], [9]), pairs(np.fft.fft(joined(x[:9]))))


def test_a_filter_may_have_a_free_length():
    body = "y = dftops.SpectralFilter<axes = [1], lengths = [-1], scale = 3.0>(x, w, n)"
    run = function("T[2, L] x, T[M, 2] w, int64[1] n", 2, body)
    for length in 1, 2, 50, 300, 3001:
        x, w = noise(2, length), noise(length + 1, 2)
        expected = np.fft.irfft(np.fft.rfft(x.astype(np.float64), 2 * length) * joined(w))
        assert_close(run(x, w, [2 * length]), 3 * expected[:, :length])


def test_our_own_engine_runs_a_free_length(tmp_path):
    onnx.save(portable("T[B, L, 2] x", 3, "y = DFT(x)"), tmp_path / "model.onnx")
    run = rt.Vm(rt.Program.from_onnx(tmp_path / "model.onnx")).function()
    for x in noise(2, 9, 2), noise(2, 1201, 2):
        assert_close(run(x).numpy(), pairs(np.fft.fft(joined(x))))


def test_transforms_of_one_length_share_their_tables():
    def sines(count):
        steps = [f"a{k} = Relu(x{k}) x{k + 1} = DFT(a{k})" for k in range(count)]
        body = f"{' '.join(steps)} y = Relu(x{count})"
        return operators(portable("T[B, L, 2] x0", 3, body))["Sin"]

    assert sines(4) == sines(1) > 0


# One matrix, two factors and a prime, each as a fixed length and as a free one.
WAYS = [(length, size) for length in (16, 600, 1031) for size in (length, "L")]


@pytest.mark.parametrize(("length", "size"), WAYS)
def test_a_small_factor_comes_before_the_sums(length, size):
    x, small = np.full((2, length), 1e38, np.float32), np.float32(1 / length)
    expected = np.zeros((2, length // 2 + 1, 2))
    expected[:, 0, 0] = 1e38
    rfft = "dftops.Fft<axes = [1], real_input = 1, onesided = 1"
    for attributes in f"scale = {small:.9f}", 'norm = "forward"':
        assert_close(function(f"T[2, {size}] x", 3, f"y = {rfft}, {attributes}>(x)")(x), expected)
    run = function(f"T[2, {size}] x", 3, f'y = {rfft}, norm = "forward", scale = -2.0>(x)')
    assert_close(run(x), -2 * expected)

    body = "y = dftops.SpectralFilter<axes = [1]>(x, w)"
    assert_close(function(f"T[2, {size}] x", 2, body, w=np.float32([1, 0]))(x), x.astype(float))


@pytest.mark.parametrize("size", [16, "L"])
def test_a_large_factor_comes_after_the_sums(size):
    body = (
        'y = dftops.Fft<axes = [0], real_input = 1, modes = [1], norm = "ortho", scale = 400.0>(x)'
    )
    x = np.float32([2.0**126, -(2.0**126)] + [0] * 13 + [2.0**110])
    assert_close(function(f"T[{size}] x", 2, body)(x), np.array([[100 * 2.0**110, 0]]))


def test_the_frames_of_large_numbers_do_not_overflow():
    framing = "frame_length = 16, hop_length = 16"
    w, x = np.ones(16, np.float32), np.full(32, 1e38, np.float32)
    spectrum = function("T[32] x", 3, f'y = dftops.Stft<{framing}, norm = "forward">(x, w)', w=w)(x)
    assert_close(spectrum[:, 0, 0], np.full(2, 1e38))
    body = f"y = dftops.Istft<{framing}>(x, w)"
    signal = function("T[2, 9, 2] x", 1, body, w=w)(np.tile(np.float32([3e38, 0]), (2, 9, 1)))
    assert_close(signal, 3e38 * (np.arange(32) % 16 == 0))


def assert_zeros(got, sign=0.0):
    assert (got == 0).all() and (np.signbit(got) == np.signbit(sign)).all()


@pytest.mark.parametrize(("length", "size"), [*WAYS, (1, 1), (2, 2), (262, 262)])
@pytest.mark.parametrize("kind", ["rfft", "fft of real", "ihfft"])
def test_zeros_have_pytorchs_signs(kind, length, size):
    body = f"y = dftops.Fft<axes = [1]{KINDS[kind][0]}>(x)"
    x = noise(8, length) - np.float32(1)
    x[0], x[1] = 0.0, -0.0
    got, sign = function(f"T[8, {size}] x", 3, body)(x), -0.0 if kind == "ihfft" else 0.0
    assert_zeros(got[:, [0, 0 if length % 2 else length // 2], 1], sign)
    assert_zeros(got[:2, :, 0])
    assert_zeros(got[:2, :, 1], sign)


@pytest.mark.parametrize("sizes", ["6, 2, 10", "H, 2, W"])
def test_bins_that_mirror_themselves_along_every_axis_are_real(sizes):
    body = "y = dftops.Fft<axes = [2, 0], real_input = 1, onesided = 1, scale = -3.0>(x)"
    x = noise(6, 2, 10)
    got = function(f"T[{sizes}] x", 4, body)(x)
    assert_close(got, pairs(-3 * np.fft.rfftn(x.astype(np.float64), axes=(2, 0))))
    assert_zeros(got[::3, :, ::5, 1])


@pytest.mark.parametrize("length", [20, 400])
def test_a_silent_frame_has_no_phase(length):
    body = f"y = dftops.Stft<frame_length = {length}, hop_length = {length}>(x, w)"
    x = np.concatenate([np.zeros(length, np.float32), noise(4 * length)])
    got = function("T[L] x", 3, body, w=noise(length))(x)
    assert_zeros(got[0])
    assert_zeros(got[:, [0, -1], 1])


def unknown(body, dtype, opset):
    """No rule gives the type or the rank of `u`, which is `x`."""
    text = f"""g (T[2, 3, 8] x) => (int64[] size, T[?] y) {{
        all = SequenceConstruct(x) u = SequenceAt(all, zero) {body}
        size = Shape(s) y = Reshape(s, flat) }}"""
    constants = {"zero": 0, "flat": [-1], "end": [2], "four": [4]}
    model = parse(text.replace("T[", f"{TYPES[dtype]}["), opset, **constants)
    return session(dftops.rewrite(model.SerializeToString(), target="portable"), with_dftops=False)


@pytest.mark.parametrize(
    ("dtype", "opset"), [(np.float16, 20), (np.float32, 11), (np.float32, 20), (np.float64, 20)]
)
@pytest.mark.parametrize(
    ("body", "restated"),
    [
        ("s = com.microsoft.Rfft<signal_ndim = 2>(u)", lambda x: pairs(np.fft.rfft2(x))),
        (
            "w = Slice(x, flat, end) a = ReduceMax<keepdims = 0>(w) b = Expand(a, four)"
            " s = dftops.Stft<frame_length = 4, hop_length = 4>(u, b)",
            lambda x: pairs(np.fft.rfft(x.reshape(2, 3, 2, 4) * x[-1].max())),
        ),
        ("s = dftops.Fft<axes = [1], real_input = 1>(u)", lambda x: pairs(np.fft.fft(x, axis=1))),
        (
            "s = dftops.Fft<axes = [0, -1], real_input = 1, perm = [2, 0, 1]>(u)",
            lambda x: pairs(np.fft.fft2(x, axes=(0, 2)).transpose(2, 0, 1)),
        ),
    ],
)
def test_an_input_of_unknown_type_and_rank_is_served(body, restated, dtype, opset):
    x = noise(2, 3, 8, dtype=dtype)
    shape, got = unknown(body, dtype, opset)(x)
    assert got.dtype == dtype
    assert_close(got.reshape(shape), restated(x.astype(np.float64)))


def test_a_dft_of_unknown_type_and_rank_is_served():
    x = noise(2, 3, 8)
    shape, got = unknown("c = Unsqueeze(u, flat) s = DFT(c)", np.float32, 20)(x)
    assert_close(got.reshape(shape), pairs(np.fft.fft(x.astype(np.float64))))
