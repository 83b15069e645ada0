"""Which divisions become part of an `Istft`, and what a portable one does with a faint envelope."""

import numpy as np
import pytest
from rewriting import attributes, operators, parse, rewritten, runs, session
from support import assert_close, joined, noise, pairs

FRAME, HOP = 16, 4
HANN = np.hanning(FRAME + 1)[:-1]


def added(frames):
    count = frames.shape[-2]
    total = np.zeros((*frames.shape[:-2], (count - 1) * HOP + FRAME))
    for k in range(count):
        total[..., k * HOP : k * HOP + FRAME] += frames[..., k, :]
    return total


def envelope(window, count):
    return added(np.tile(window.astype(np.float64) ** 2, (count, 1)))


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float32, 1e-25), (np.float32, 1e-6), (np.float32, -1e25), (np.float64, 1e-100)],
)
def test_a_portable_inverse_gives_back_all_that_a_window_covers(dtype, scale):
    name = "float" if dtype == np.float32 else "double"
    text = f"""g ({name}[F, 9, 2] x, {name}[16] w) => ({name}[?] y) {{
        y = dftops.Istft<frame_length = 16, hop_length = 4>(x, w) }}"""
    run = session(rewritten(parse(text), "portable"), with_dftops=False)
    x, window = noise(6, 9, 2, dtype=dtype), (scale * HANN).astype(dtype)
    expected = added(np.fft.irfft(joined(x)) * window)[1:] / envelope(window, 6)[1:]
    assert_close(run(x, window)[0], np.r_[0, expected])
    assert not run(x, 0 * window)[0].any()


def test_the_floor_of_a_portable_envelope_is_the_rounding_of_the_peak():
    text = """g (float[1, 3, 2] x, float[4] w) => (float[4] y) {
        y = dftops.Istft<frame_length = 4, hop_length = 4>(x, w) }"""
    window = np.float32([1, 2**-22, 2**-23, 0]) * 1024
    x = pairs(np.fft.rfft(np.ones((1, 4)))).astype(np.float32)
    (got,) = session(rewritten(parse(text), "portable"), with_dftops=False)(x, window)
    np.testing.assert_allclose(got, [2**-10, 2**12, 0, 0], rtol=1e-6)


def inverse(window, divisor, count=9, cut=8, places=None, **constants):
    """Scattered frames, as `torch.istft` exports them. `divisor` makes `d`, perhaps of `e`."""
    total, window = (count - 1) * HOP + FRAME, np.float32(window)
    if places is None:
        places = (np.arange(count)[:, None] * HOP + np.arange(FRAME)).reshape(-1, 1)
    text = f"""g (float[{count}, 9, 2] x) => (float[?] y) {{
        r = DFT<inverse = 1, onesided = 1>(x) s = Squeeze(r, flat) m = Mul(s, w)
        row = Reshape(m, flat) sum = ScatterND<reduction = "add">(zeros, places, row)
        e = ScatterND<reduction = "add">(zeros, places, squares) {divisor}
        q = Div(sum, d) y = Slice(q, start, end) }}"""
    constants = {"squares": np.tile(window**2, count), **constants}
    zeros, ends = np.zeros(total, np.float32), {"start": [cut], "end": [total - cut]}
    return parse(text, w=window, flat=[-1], zeros=zeros, places=places, **ends, **constants)


def is_fused(model):
    return attributes(rewritten(model, "onnxruntime"), "Istft")["envelope"] == 1


def check(model, window, divisor, cut=8):
    x = noise(9, 9, 2)
    expected = added(np.fft.irfft(joined(x)) * np.float32(window)) / divisor
    for run in runs(model):
        assert_close(run(x)[0], expected[cut : len(expected) - cut])


@pytest.mark.parametrize(
    ("scale", "least", "cut", "fuses"),
    [
        (1, 1e-11, 0, True),
        (1, 0.01, 8, True),
        (1, 0.01, 0, False),
        (1, 1.3, 8, False),
        (1e-6, 1e-11, 8, False),
    ],
)
@pytest.mark.parametrize("raising", ["Clip", "Max"])
def test_a_clamp_is_dropped_only_if_it_changes_nothing(raising, scale, least, cut, fuses):
    window = scale * HANN
    model = inverse(window, f"d = {raising}(e, least)", cut=cut, least=np.float32(least))
    assert is_fused(model) == fuses
    check(model, window, np.maximum(envelope(np.float32(window), 9), least), cut)


def test_a_division_by_less_than_our_floor_stays():
    window = np.r_[1e-8, HANN[1:]]
    model = inverse(window, "d = Identity(e)", cut=0)
    assert not is_fused(model)
    check(model, window, envelope(np.float32(window), 9), cut=0)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize("wrong", [None, 9, 22, 27, 38])
def test_a_stored_envelope_is_compared_with_its_own_size(wrong, scale):
    stored = np.float32(envelope(scale * HANN, 9))
    stored[0] = 1
    if wrong:
        stored[wrong] *= 1.001
    model = inverse(scale * HANN, "d = Identity(stored)", stored=stored)
    assert is_fused(model) == (wrong is None)
    if wrong:
        check(model, scale * HANN, stored)


def test_the_squares_of_a_faint_window_are_compared_with_their_own_size():
    squares = np.tile(np.float32(1e-9 * HANN) ** 2, 9)
    assert is_fused(inverse(1e-9 * HANN, "d = Identity(e)", squares=squares))
    assert not is_fused(inverse(1e-9 * HANN, "d = Identity(e)", squares=2 * squares))


@pytest.mark.parametrize("row", [0, 17, 8 * 20_000 + 3, 16 * 20_000 - 1])
def test_one_wrong_entry_among_many_frames_is_found(row):
    count = 20_000
    squares = np.tile(np.float32(HANN) ** 2, count)
    squares[row] += 0.001
    assert not is_fused(inverse(HANN, "d = Identity(e)", count, squares=squares))
    places = (np.arange(count)[:, None] * HOP + np.arange(FRAME)).reshape(-1, 1)
    assert is_fused(inverse(HANN, "d = Identity(e)", count, places=places))
    places[row] ^= 1
    result = rewritten(inverse(HANN, "d = Identity(e)", count, places=places), "onnxruntime")
    assert "Istft" not in operators(result)


def test_frames_that_cannot_be_counted_leave_no_scatter():
    model = inverse(HANN, "d = Identity(e)")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "frames"
    found = operators(rewritten(model, "tensorrt"))
    assert found["Fft"] == 1 and "ScatterND" not in found
    check(model, HANN, np.maximum(envelope(np.float32(HANN), 9), 1e-30))
