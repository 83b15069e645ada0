"""Convolutions and matrix products by a Fourier basis become our nodes, and near misses stay."""

import random
import warnings

import dftops
import numpy as np
import onnx
import pytest
import support
import torch
from disguises import LAYERS, Graph, added, basis, framed, hann, joined
from onnx import helper, numpy_helper
from rewriting import TARGETS, attributes, operators, rewritten, session
from support import noise
from test_damage import damage

TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "float64": 1e-12}


def assert_right(graph, model, tolerance=None):
    """Gives the rewritten model's operators."""
    result = rewritten(model, "onnxruntime")
    for got, answer in zip(session(result, True)(*graph.fed), graph.answers, strict=True):
        assert got.shape == answer.shape
        limit = tolerance or TOLERANCES[graph.dtype.name]
        assert np.abs(got - answer).max() <= limit * np.abs(answer).max()
    return operators(result)


def assert_replaced(graph, model, operator, tolerance=None):
    found = assert_right(graph, model, tolerance)
    assert found[operator] == 1 and not LAYERS & set(found)
    return found


def report(model, folder, *options):
    onnx.save(model, folder / "in.onnx")
    arguments = [folder / "in.onnx", "-o", folder / "out.onnx", "--for", "onnxruntime", *options]
    return support.dftops("rewrite", *arguments).stdout


def random_basis(pick, may_be_twosided=False):
    points = pick.choice([96, 125, 128, 200, 256])
    taps = pick.choice([points, points, points * 7 // 8 - 1])
    counts = [points // 2 + 1] * 3 + [points // 2 + points % 2] + [points] * may_be_twosided
    windows = [hann(taps), np.ones(taps), 1 + noise(taps) ** 2]
    return basis(
        points,
        window=pick.choice(windows) * pick.choice([1, -1, 2 / points, points**-0.5, 3]),
        bins=pick.choice(counts + [points // 2 - 5] * (taps == points)),
        offset=pick.choice([0, (points - taps) // 2]),
        sign=pick.choice([1, -1]),
        real_bin_gain=pick.choice([1, 1, 0.5, 0.5**0.5]),
    )


class Sliding:
    """A convolution along one of one or two axes."""

    def __init__(self, pick):
        self.rank, self.hop = pick.choice([1, 1, 2]), pick.choice([1, 37, 64, 300])
        self.along = pick.randrange(self.rank)
        self.pads = pick.choice([(0, 0), (20, 20), (40, 40), (3, 11), (70, 70)])
        self.others = [pick.choice([1, 3])] * (self.rank - 1)

    def each(self, own, other):
        return [own if axis == self.along else other for axis in range(self.rank)]

    def attributes(self):
        pads = self.each(self.pads[0], 0) + self.each(self.pads[1], 0)
        return {"strides": self.each(self.hop, 1), "pads": pads}

    def weights(self, matrix):
        return matrix.reshape(len(matrix), 1, *self.each(-1, 1))

    def placed(self, array):
        """From `[batch, others..., channels, along]` to a convolution's order."""
        return np.moveaxis(np.moveaxis(array, -2, 1), -1, 2 + self.along)


@pytest.mark.parametrize("seed", range(60))
def test_convolutions_become_an_stft(seed):
    pick = random.Random(seed)
    graph, parts, slide = Graph(opset=pick.choice([11, 13, 18])), random_basis(pick), Sliding(pick)
    signal = noise(2, *slide.others, 700)
    x = graph.input(slide.placed(signal[..., None, :]), is_free=pick.random() < 0.5)
    layout = pick.choice(["stacked", "interleaved", "apart"])
    answers = {}
    for matrix in pick.sample(parts, 2) if layout == "apart" else [joined(parts, layout)]:
        name = graph.Conv(x, slide.weights(matrix), **slide.attributes())
        answers[name] = slide.placed(framed(signal, matrix, slide.hop, slide.pads))
    assert_replaced(graph, graph.model(**answers), "Stft")


@pytest.mark.parametrize("seed", range(60))
def test_transposed_convolutions_become_an_istft(seed):
    pick = random.Random(seed)
    graph, parts, slide = Graph(opset=pick.choice([11, 13, 18])), random_basis(pick), Sliding(pick)
    layout, is_free = pick.choice(["stacked", "interleaved", "apart"]), pick.random() < 0.5
    extra, terms = pick.choice([0, slide.hop - 1]), []
    for at, matrix in enumerate(
        pick.sample(parts, 2) if layout == "apart" else [joined(parts, layout)]
    ):
        # The second term is broadcast.
        spectra = noise(2 - at, *slide.others, len(matrix), 70)
        name = graph.ConvTranspose(
            graph.input(slide.placed(spectra), is_free),
            slide.weights(matrix),
            output_padding=slide.each(extra, 0),
            **slide.attributes(),
        )
        signal = added(spectra, matrix, slide.hop, slide.pads, extra)
        terms.append((name, slide.placed(signal[..., None, :])))
    assert_replaced(graph, graph.model(**summed(graph, terms, pick)), "Istft")


def summed(graph, terms, pick):
    if len(terms) == 1:
        return dict(terms)
    (a, first), (b, second) = terms
    if pick.random() < 0.5:
        return {graph.Add(a, b): first + second}
    return {graph.Sub(a, b): first - second}


def product(graph, form, x, matrix):
    """`matrix` times the last axis of a tensor that `arranged` has laid out."""
    match form:
        case "right":
            return graph.MatMul(x, matrix.T)
        case "transposed":
            return graph.MatMul(x, graph.Transpose(matrix))
        case "left":
            return graph.MatMul(matrix, x)
        case "Gemm":
            return graph.Gemm(x, matrix, np.zeros(len(matrix)), transB=1)
    return graph.Conv(x, matrix[..., None])


def arranged(form, array):
    return (
        array[0] if form == "Gemm" else array.swapaxes(1, 2) if form in ("left", "Conv") else array
    )


@pytest.mark.parametrize("seed", range(80))
def test_matrix_products_become_an_fft(seed):
    pick = random.Random(seed)
    form = pick.choice(["right", "transposed", "left", "Gemm", "Conv"])
    graph = Graph(np.float32 if form == "Conv" else pick.choice([np.float32, np.float64]))
    parts, is_free = random_basis(pick, may_be_twosided=True), pick.random() < 0.5
    layout = pick.choice(["stacked", "interleaved", "apart"])
    matrices = pick.sample(parts, 2) if layout == "apart" else [joined(parts, layout)]
    is_inverse, terms = pick.random() < 0.5, []
    for at, matrix in enumerate(each.T if is_inverse else each for each in matrices):
        if is_inverse or at == 0:
            given = np.roll(noise(2, 5, matrix.shape[1]), at)
            x = graph.input(arranged(form, given), is_free)
        terms.append((product(graph, form, x, matrix), arranged(form, given @ matrix.T)))
    answers = summed(graph, terms, pick) if is_inverse else dict(terms)
    assert_replaced(graph, graph.model(**answers), "Fft")


def test_a_product_by_two_planes_as_tf2onnx_writes_it():
    graph, signal, planes = Graph(), noise(7, 256), np.stack(basis(256, np.ones(256)))
    spectra = graph.MatMul(planes, graph.Transpose(graph.input(signal)))
    assert_replaced(graph, graph.model(**{spectra: planes @ signal.T}), "Fft")


def test_a_product_still_refuses_frames_of_another_length():
    graph, frames, weights = Graph(), noise(7, 256), np.concatenate(basis(256, np.ones(256))).T
    model = graph.model(
        **{graph.MatMul(graph.input(frames, is_free=True), weights): frames @ weights}
    )
    assert_replaced(graph, model, "Fft")
    with pytest.raises(Exception, match="cannot be reshaped"):
        session(rewritten(model, "onnxruntime"), with_dftops=True)(frames[:, 1:])


SIGNAL, PARTS = noise(2, 1000), basis(128)
STACKED = np.concatenate(PARTS)


def convolution(weights=STACKED, dtype=np.float32, signal=SIGNAL):
    """The graph, with the name and the answer of its result."""
    graph = Graph(dtype)
    name = graph.Conv(graph.input(signal[:, None]), weights[:, None], strides=[32])
    return graph, name, framed(graph.fed[0][:, 0], weights.astype(dtype), 32)


def test_frames_that_the_identity_cuts_are_an_stft_too():
    graph, frames, _ = convolution(np.eye(128))
    spectra = graph.MatMul(graph.Transpose(frames, perm=[0, 2, 1]), STACKED.T)
    answer = framed(SIGNAL, STACKED, 32)
    assert_replaced(
        graph, graph.model(**{graph.Transpose(spectra, perm=[0, 2, 1]): answer}), "Stft"
    )


def test_the_padding_before_a_convolution_joins_the_node():
    graph = Graph()
    padded = graph.Pad(graph.input(SIGNAL, is_free=True), [0, 64, 0, 64], mode="reflect")
    name = graph.Conv(graph.Unsqueeze(padded, [1]), STACKED[:, None], strides=[32])
    model = graph.model(
        **{name: framed(np.pad(SIGNAL, [(0, 0), (64, 64)], "reflect"), STACKED, 32)}
    )
    assert not {"Pad", "Squeeze", "Unsqueeze"} & set(assert_replaced(graph, model, "Stft"))
    assert attributes(rewritten(model, "onnxruntime"), "Stft")["pad_mode"] == b"reflect"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("by", ["Slice", "Split", "Reshape", "steps", "wrong halves"])
def test_a_power_spectrum(by, sign, tmp_path):
    weights = joined(basis(128, sign=sign), "interleaved" if by == "steps" else "stacked")
    graph, name, answer = convolution(weights)
    cuts = {
        "steps": [np.s_[0:130:2], np.s_[1:130:2]],
        "wrong halves": [np.s_[0:65:1], np.s_[64:129:1]],
    }
    cuts = cuts.get(by, [np.s_[0:65:1], np.s_[65:130:1]])
    if by == "Reshape":
        power = graph.ReduceSumSquare(graph.Reshape(name, [0, 2, 65, -1]), [1], keepdims=0)
    else:
        real, imaginary = (
            graph.Split(name, axis=1, num_outputs=2, outputs=2)
            if by == "Split"
            else [graph.Slice(name, [cut.start], [cut.stop], [1], [cut.step]) for cut in cuts]
        )
        power = graph.Add(graph.Mul(real, real), graph.Pow(graph.Cast(imaginary, to=1), 2.0))
    model = graph.model(**{power: answer[:, cuts[0]] ** 2 + answer[:, cuts[1]] ** 2})
    assert_replaced(graph, model, "Stft")
    output = attributes(rewritten(model, "onnxruntime"), "Stft").get("output")
    assert (output == b"power") == (by != "wrong halves")
    assert "\nok " in report(model, tmp_path, "--check")


def test_long_frames_of_a_free_signal_need_no_transpose():
    graph, signal, weights = Graph(), noise(2, 3000), np.concatenate(basis(1024))
    name = graph.Conv(graph.input(signal[:, None], is_free=True), weights[:, None], strides=[256])
    model = graph.model(**{name: framed(signal, weights, 256)})
    assert "Transpose" not in assert_replaced(graph, model, "Stft")


def test_a_magnitude_as_the_older_exporter_writes_it(tmp_path):
    class Magnitude(torch.nn.Module):
        def forward(self, signal):
            rows = signal.view(signal.shape[0], 1, 1, signal.shape[1])
            padded = torch.nn.functional.pad(rows, (64, 64, 0, 0), mode="reflect").squeeze(1)
            parts = torch.conv1d(padded, torch.tensor(STACKED[:, None]).float(), stride=32)
            return torch.sqrt(parts[:, :65] ** 2 + parts[:, 65:] ** 2)

    options = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": [0, 1]}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Magnitude(), torch.zeros(1, 300), tmp_path / "model.onnx", **options)
    model = onnx.load(tmp_path / "model.onnx")
    assert "\nok " in report(model, tmp_path, "--check")
    result = rewritten(model, "onnxruntime")
    assert attributes(result, "Stft")["output"] == b"magnitude"
    parts = framed(np.pad(SIGNAL, [(0, 0), (64, 64)], "reflect"), STACKED, 32)
    support.assert_close(session(result, True)(SIGNAL)[0], np.hypot(*np.split(parts, 2, axis=1)))


def test_a_spectrum_that_is_read_whole_and_by_halves():
    graph, name, answer = convolution(np.concatenate(basis(128, sign=-1)))
    half = graph.Slice(name, [65], [130], [1])
    answers = {name: answer, half: answer[:, 65:], graph.Mul(half, half): answer[:, 65:] ** 2}
    assert_replaced(graph, graph.model(**answers), "Stft")


def test_the_first_bin_keeps_its_phase_with_either_sign_of_the_sines():
    graph, name, answer = convolution(np.concatenate(basis(128, sign=-1)))
    model = rewritten(graph.model(**{name: answer}), "onnxruntime")
    assert (
        operators(model)["Stft"]
        and not np.signbit(session(model, True)(*graph.fed)[0][:, 65]).any()
    )


def test_a_basis_in_float16():
    graph, name, answer = convolution(dtype=np.float16)
    assert_replaced(graph, graph.model(**{name: answer}), "Stft")


def with_float32_angles(points):
    k, n = np.ogrid[: points // 2 + 1, :points]
    angles = (
        np.float32(2 * np.pi) * k.astype(np.float32) * n.astype(np.float32) / np.float32(points)
    )
    return np.concatenate([np.cos(angles), -np.sin(angles)]) * hann(points).astype(np.float32)


@pytest.mark.parametrize("points", [128, 400, 512])
def test_a_basis_from_float32_angles_passes_the_check(points, tmp_path):
    graph, name, answer = convolution(with_float32_angles(points), signal=noise(2, 2000))
    model = graph.model(**{name: answer})
    assert_replaced(graph, model, "Stft", tolerance=1e-4)
    assert "\nok " in report(model, tmp_path, "--check")


def test_a_pseudo_inverse_in_float32():
    plain = torch.tensor(np.concatenate(basis(256, np.ones(256))), dtype=torch.float32)
    weights = torch.pinverse(plain).numpy().T * hann(256)
    graph, spectra = Graph(), noise(2, 258, 9)
    name = graph.ConvTranspose(graph.input(spectra), weights[:, None], strides=[64])
    assert_replaced(graph, graph.model(**{name: added(spectra, weights, 64)[:, None]}), "Istft")


@pytest.mark.parametrize(("offset", "sign"), [(0, 1), (27, -1)])
def test_the_pseudo_inverse_of_a_short_kernel(offset, sign, tmp_path):
    plain = np.concatenate(basis(256, np.ones(202), offset=offset, sign=sign))
    weights, spectra = np.linalg.pinv(plain).T * hann(202), noise(2, 258, 9)
    graph = Graph()
    name = graph.ConvTranspose(graph.input(spectra), weights[:, None], strides=[64])
    found = assert_right(graph, graph.model(**{name: added(spectra, weights, 64)[:, None]}))
    assert found["Istft"] and not found["ConvTranspose"]
    graph, name, answer = convolution(weights)
    assert_stays(graph, graph.model(**{name: answer}), "unusual layout", tmp_path)


def assert_stays(graph, model, reason, folder):
    """Any host gets the layers as they were."""
    assert assert_right(graph, model) == operators(model)
    assert reason in report(model, folder)


@pytest.mark.parametrize("seed", range(24))
def test_a_basis_with_one_changed_number_stays(seed, tmp_path):
    pick = random.Random(seed)
    weights = with_float32_angles(128) if seed % 4 == 0 else STACKED.copy()
    # The window's own row, and the numbers that are looked at first.
    row = pick.choice([0, 1, 2, 65, pick.randrange(130), pick.randrange(130)])
    weights[row, pick.choice([62, 66, pick.randrange(128)])] += pick.choice([3e-4, -1e-2, 0.5, 9])
    if seed % 2:
        graph, name, answer = convolution(weights)
        answers = {name: answer}
    else:
        graph = Graph()
        x = graph.input(SIGNAL[:, None])
        halves = np.split(weights, 2)
        answers = {
            graph.Conv(x, it[:, None], strides=[32]): framed(SIGNAL, it, 32) for it in halves
        }
    assert_stays(graph, graph.model(**answers), "by more than rounding", tmp_path)


@pytest.mark.parametrize(
    ("weights", "reason"),
    [
        (STACKED + 1e-3 * noise(130, 128), "by more than rounding"),
        (STACKED * (1 + 1e-2 * noise(130, 1)), "by more than rounding"),
        (STACKED.astype(np.float16).astype(float), "by more than rounding"),
        (np.concatenate(basis(128, bins=128)), "negative frequencies"),
        (np.concatenate(basis(128, bins=8)), "no faster"),
        (noise(130, 128), "nothing to rewrite"),
        (PARTS[0], "nothing to rewrite"),
    ],
    ids=["trained", "gains", "float16", "twosided", "few bins", "noise", "cosines"],
)
def test_other_weights_stay(weights, reason, tmp_path):
    graph, name, answer = convolution(weights)
    assert_stays(graph, graph.model(**{name: answer}), reason, tmp_path)


def test_long_frames_from_float32_angles_stay(tmp_path):
    graph, name, answer = convolution(with_float32_angles(2048), signal=noise(1, 2200))
    assert_stays(graph, graph.model(**{name: answer}), "rounded so coarsely", tmp_path)


def test_a_convolution_with_other_settings_stays(tmp_path):
    def stays(reason, answer, *bias, signal=SIGNAL[:, None], **settings):
        graph = Graph()
        name = graph.Conv(graph.input(signal), STACKED[:, None], *bias, strides=[32], **settings)
        assert_stays(graph, graph.model(**{name: answer}), reason, tmp_path)

    stays("dilated", framed(SIGNAL, STACKED, 32, dilation=2), dilations=[2])
    stays("bias", framed(SIGNAL, STACKED, 32) + noise(130, 1), noise(130, 1)[:, 0])
    stays("padding", framed(SIGNAL, STACKED, 32, (60, 60)), auto_pad="SAME_UPPER")
    by_group = np.concatenate([framed(*each, 32) for each in zip(SIGNAL, PARTS, strict=True)])
    stays("groups", by_group[None], signal=SIGNAL[None], group=2)


def test_halves_that_do_not_belong_together_stay():
    for hop, other in [(33, SIGNAL), (32, -SIGNAL)]:
        graph, name, answer = convolution(PARTS[0])
        x = "x1" if other is SIGNAL else graph.input(other[:, None])
        second = graph.Conv(x, PARTS[1][:, None], strides=[hop])
        model = graph.model(**{name: answer, second: framed(other, PARTS[1], hop)})
        assert assert_right(graph, model) == {"Conv": 2}


def test_an_inverse_whose_half_is_shared_stays(tmp_path):
    graph, spectra = Graph(), noise(2, 1, 65, 9)
    pairs = list(zip(spectra, PARTS, strict=True))
    names = [graph.ConvTranspose(graph.input(x), it[:, None], strides=[32]) for x, it in pairs]
    real, imaginary = (added(x, it, 32)[:, None] for x, it in pairs)
    model = graph.model(**{graph.Add(*names): real + imaginary, names[0]: real})
    assert_stays(graph, model, "something else reads", tmp_path)


def test_weights_that_can_be_overridden_stay(tmp_path):
    graph, name, answer = convolution()
    graph.graph.input.append(graph.declared("c0", [130, 1, 128]))
    assert_stays(graph, graph.model(**{name: answer}), "overridden", tmp_path)


def test_weights_in_a_file_or_in_a_typed_field(tmp_path):
    graph, name, answer = convolution()
    model = graph.model(**{name: answer})
    expected = rewritten(model, "onnxruntime").graph
    model.graph.initializer[0].CopyFrom(helper.make_tensor("c0", 1, [130, 1, 128], STACKED.flat))
    assert rewritten(model, "onnxruntime").graph == expected
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32(STACKED[:, None]), "c0"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    assert (
        onnx.load_from_string(dftops.rewrite(tmp_path / "model.onnx", "onnxruntime")).graph
        == expected
    )


def test_a_convolution_in_a_branch_with_weights_from_outside():
    inner, name, answer = convolution()
    alone = inner.model(**{name: answer})
    branch, twice = inner.graph, operators(rewritten(alone, "onnxruntime")).items()
    graph = Graph()
    graph.input(SIGNAL[:, None])
    graph.graph.initializer.append(branch.initializer.pop())
    del branch.input[:]
    graph.If(np.array(True), then_branch=branch, else_branch=branch)
    graph.graph.node[0].output[0] = "y"
    found = assert_right(graph, graph.model(y=answer))
    assert found == {"If": 1} | {op: 2 * count for op, count in twice} and found["Stft"] == 2


@pytest.mark.parametrize("target", TARGETS)
def test_only_a_portable_model_keeps_the_convolution(target):
    graph, name, answer = convolution()
    assert ("Conv" in operators(rewritten(graph.model(**{name: answer}), target))) == (
        target == "portable"
    )


def test_tensorrt_keeps_a_convolution_in_float64():
    graph, name, answer = convolution(dtype=np.float64)
    assert operators(rewritten(graph.model(**{name: answer}), "tensorrt")) == {"Conv": 1}


@pytest.mark.parametrize("seed", range(6))
def test_damage_is_survived(seed):
    graph, spectra, answer = convolution()
    halves = [graph.Slice(spectra, [start], [start + 65], [1]) for start in (0, 65)]
    terms = [
        graph.ConvTranspose(x, it[:, None], strides=[32], pads=[1, 2])
        for x, it in zip(halves, PARTS, strict=True)
    ]
    frames = graph.Reshape(graph.Slice(graph.Sub(*terms), [0], [896], [2]), [2, 7, 128])
    again = graph.MatMul(frames, graph.Transpose(STACKED, perm=[1, 0]))
    whole = graph.model(**{graph.MatMul(again, STACKED): answer, graph.Pow(halves[1], 2.0): answer})
    assert not LAYERS & set(operators(rewritten(whole, "onnxruntime")))
    for turn in range(200):
        pick, model = random.Random(f"{seed} {turn}"), onnx.ModelProto()
        model.CopyFrom(whole)
        for _ in range(pick.randint(1, 3)):
            damage(model.graph, pick)
        try:
            model.ParseFromString(dftops.rewrite(model.SerializeToString(), "onnxruntime"))
        except ValueError as refusal:
            assert str(refusal)
