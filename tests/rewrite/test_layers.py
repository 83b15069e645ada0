"""Whole spectral layers: what each becomes, and that a near miss still gives NumPy's answer."""

import numpy as np
import onnxruntime as ort
import pytest
from dftops import library_path
from rewriting import attributes, nodes, operators, rewritten, runs, session
from support import dftops
from tracing import Graph, concat, stack

BATCH = (2, 3)
# They move no data.
FREE = {"Reshape", "Identity", "Shape"}


def checked(graph, *outputs):
    """The rewritten model, once it and the portable one have given the right answers."""
    model = graph.model(*outputs)
    for run in runs(model):
        graph.check(run, *outputs)
    result = rewritten(model, "onnxruntime")
    assert operators(rewritten(model, "tensorrt")) == operators(result)
    return result


def work(model):
    return {op: count for op, count in operators(model).items() if op not in FREE}


def each_fft(model):
    transforms = (node for node in nodes(model.graph) if node.op_type == "Fft")
    return [{each.name: list(each.ints) or each.i for each in it.attribute} for it in transforms]


def mixed(z, equation, weights):
    """A complex `einsum`, as four real ones."""
    (a, b), (c, d) = z.parts(), weights.parts()
    real = a.einsum(equation, c) - b.einsum(equation, d)
    return stack([real, b.einsum(equation, c) + a.einsum(equation, d)])


def fno(graph, x, corners, **options):
    spectrum = x.rfft([2, 3])
    result = spectrum.zeros()
    for rows, columns in corners:
        corner = spectrum.slice(2, rows.start, rows.stop).slice(3, columns.start, columns.stop)
        weights = graph.weights(3, 3, len(rows), len(columns), 2, **options)
        result = result.assign({2: rows, 3: columns}, mixed(corner, "bixy,ioxy->boxy", weights))
    return result.irfft([2, 3], x.shape[3]), spectrum


CORNERS = [(range(3), range(4)), (range(7, 10), range(4))]


@pytest.mark.parametrize("batch", [1, 2, 5, BATCH])
def test_two_corners_become_modes_and_one_product(batch):
    graph = Graph()
    model = checked(graph, fno(graph, graph.input(batch, 3, 10, 11), CORNERS)[0])
    assert work(model) == {"Fft": 2, "MatMul": 1}
    for fft in each_fft(model):
        assert (fft["modes"], fft["negative_modes"]) == ([3, 4], [3, 0])
        assert not {"input_shifts", "input_rolls", "output_shifts", "output_rolls"} & set(fft)


@pytest.mark.parametrize(
    "corners",
    [
        [(range(6), range(4)), (range(4, 10), range(4))],
        [(range(3), range(4)), (range(6, 9), range(4))],
        [(range(3), range(4)), (range(7, 10), range(2))],
        [(range(1, 3), range(1, 4)), (range(7, 10), range(4))],
    ],
    ids=["overlapping", "one bin short", "of two widths", "without the mean"],
)
def test_other_corners_are_right_and_lose_their_einsum(corners):
    graph = Graph()
    model = checked(graph, fno(graph, graph.input(BATCH, 3, 10, 11), corners)[0])
    assert not {"Einsum", "ScatterND"} & set(work(model))


def test_a_spectrum_that_is_also_an_output_is_computed_once_and_whole():
    graph = Graph()
    model = checked(graph, *fno(graph, graph.input(BATCH, 3, 10, 11), CORNERS))
    assert work(model)["Fft"] == 2
    assert "Einsum" not in work(model)


def test_weights_that_a_user_can_override_are_read_on_every_run():
    graph = Graph()
    x = graph.input(2, 3, 10, 11)
    model = checked(graph, fno(graph, x, CORNERS, can_be_overridden=True)[0])
    options = ort.SessionOptions()
    options.register_custom_ops_library(library_path())
    zeros = {each.name: np.zeros(each.shape, np.float32) for each in graph.defaults}
    feeds = zeros | {x.name: x.arrays[0].astype(np.float32)}
    assert not ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0].any()


@pytest.mark.parametrize("rows", [9, 10])
def test_centred_modes_between_shifts_with_channels_last_in_three_dimensions(rows):
    graph, middle = Graph(), rows // 2
    spectrum = graph.input(BATCH, rows, 8, 6, 3).rfft([1, 2, 3]).shift(1).shift(2)
    kept = spectrum.slice(1, middle - 2, middle + 3).slice(2, 2, 6).slice(3, 0, 2)
    result = mixed(kept, "bxyzi,xyzio->bxyzo", graph.weights(5, 4, 2, 3, 5, 2))
    whole = result.pad(1, middle - 2, rows - middle - 3).pad(2, 2, 2).pad(3, 0, 2)
    model = checked(graph, whole.shift(1, True).shift(2, True).irfft([1, 2, 3], 6))
    assert work(model) == {"Fft": 2, "MatMul": 1}
    assert all(fft["negative_modes"] == [2, 2, 0] for fft in each_fft(model))


def test_four_corners_in_three_dimensions():
    graph = Graph()
    spectrum = graph.input(BATCH, 3, 8, 9, 10).rfft([2, 3, 4])
    result = spectrum.zeros()
    for rows in range(2), range(6, 8):
        for columns in range(3), range(6, 9):
            corner = spectrum.slice(2, rows.start, rows.stop).slice(3, columns.start, columns.stop)
            corner = mixed(
                corner.slice(4, 0, 3), "bixyz,ioxyz->boxyz", graph.weights(3, 3, 2, 3, 3, 2)
            )
            result = result.assign({2: rows, 3: columns, 4: range(3)}, corner)
    assert work(checked(graph, result.irfft([2, 3, 4], 10))) == {"Fft": 2, "MatMul": 1}


def test_factorised_weights_are_multiplied_out():
    graph = Graph()
    spectrum = graph.input(BATCH, 3, 12).rfft([2]).slice(2, 0, 4)
    factors = graph.weights(3, 5), graph.weights(6, 5), graph.weights(4, 5)
    result = spectrum.einsum("bixp,ir,or,xr->boxp", *factors).irfft([2], 12)
    assert work(checked(graph, result)) == {"Fft": 2, "MatMul": 1}


def test_the_modes_of_a_free_length_are_mixed_by_a_matrix_product():
    graph = Graph()
    kept = graph.input(BATCH, 3, (12, 17)).rfft([2]).slice(2, 0, 4)
    result = mixed(kept, "bix,iox->box", graph.weights(3, 5, 4, 2)).irfft([2], 16)
    model = checked(graph, result)
    assert (work(model)["MatMul"], "Einsum" in work(model)) == (1, False)


def test_both_ends_of_a_free_length_are_mixed_by_matrix_products_even_where_they_overlap():
    graph = Graph()
    spectrum = graph.input(BATCH, 3, (10, 4), (12, 7)).rfft([2, 3])
    ends = [spectrum.slice(2, 0, 3), spectrum.slice(2, -3)]
    weights = [graph.weights(3, 5, 3, 4, 2) for _ in ends]
    corners = [
        mixed(end.slice(3, 0, 4), "bixy,ioxy->boxy", own)
        for end, own in zip(ends, weights, strict=True)
    ]
    model = checked(graph, concat(corners, 2).irfft([2, 3], 8))
    assert (work(model)["MatMul"], "Einsum" in work(model)) == (2, False)


def afno(graph, x, shrink):
    spectrum = x.rfft([1, 2]).reshape(None, 6, 5, 3, 4, 2)
    planes = spectrum.parts()
    for activate in (lambda x: x.relu()), (lambda x: x):
        real, imag = (plane.slice(2, 0, 3) for plane in planes)
        c, d, equation = graph.weights(3, 4, 4), graph.weights(3, 4, 4), "...gi,gio->...go"
        sums = [real.einsum(equation, c) - imag.einsum(equation, d)]
        sums.append(imag.einsum(equation, c) + real.einsum(equation, d))
        sums = [activate(each + graph.weights(3, 4)) for each in sums]
        planes = [planes[0].zeros().assign({2: range(3)}, each) for each in sums]
    return shrink(stack(planes)).reshape(None, 6, 5, 12, 2).irfft([1, 2], 8)


def by_sign(x):
    is_large = x.op("Abs", np.abs).op("Greater", np.greater, 0.5)
    return is_large.where(x - x.op("Sign", np.sign) * 0.5, 0.0)


@pytest.mark.parametrize("shrink", [lambda x: x.softshrink(0.5), by_sign], ids=["where", "sign"])
def test_an_afno_block_is_two_products_between_its_transforms(shrink):
    graph = Graph()
    model = checked(graph, afno(graph, graph.input(BATCH, 6, 8, 12), shrink))
    assert work(model) == {"Fft": 2, "MatMul": 2, "Add": 2, "Relu": 1, "Clip": 1, "Sub": 1}


@pytest.mark.parametrize(
    "shrink",
    [
        lambda x: x.softshrink(0.5, lower=0.75),
        lambda x: x.op("Abs", np.abs).op("Greater", np.greater, 0.5).where(x, 0.0),
    ],
    ids=["lopsided", "hard"],
)
def test_another_shrinking_stays(shrink):
    graph = Graph()
    assert "Where" in work(checked(graph, afno(graph, graph.input(BATCH, 6, 8, 12), shrink)))


def test_softshrink_keeps_a_nan():
    graph = Graph()
    model = rewritten(graph.model(graph.input(4).rfft([0]).softshrink(0.5)), "onnxruntime")
    assert np.isnan(session(model, True)(np.float32([1, np.nan, 2, 3]))[0][0, 0])


@pytest.mark.parametrize("sizes", [(6, 8), (7, 5), ((6, 7), (9, 4))], ids=["even", "odd", "free"])
def test_a_centred_transform_is_one_node(sizes):
    graph = Graph()
    centred = graph.input(BATCH, *sizes, 2).shift(1, True).shift(2, True).fft([1, 2], 1)
    model = checked(graph, centred.shift(1).shift(2))
    assert work(model) == {"Fft": 1}
    assert attributes(model, "Fft")["output_shifts"] == [1, 1]


def test_a_roll_by_another_amount_is_kept_as_that():
    graph = Graph()
    model = checked(graph, graph.input(BATCH, 9).roll(1, 2).rfft([1], onesided=0).roll(1, -3))
    assert work(model) == {"Fft": 1}
    assert attributes(model, "Fft")["input_rolls"] == [2 - 9]


def test_slices_that_do_not_meet_are_no_roll():
    graph = Graph()
    spectrum = graph.input(BATCH, (8, 11), 2).fft([1])
    half = spectrum.length(1).op("Div", np.floor_divide, [2])
    checked(graph, concat([spectrum.slice(1, half + [1]), spectrum.slice(1, 0, half)], 1))  # noqa: RUF005
    checked(graph, spectrum.cut_and_swap(1, 9))


def test_shifts_of_the_batch_cancel():
    graph = Graph()
    image = graph.input(5, 6, 2).shift(0, True).shift(1, True).fft([1]).shift(0).shift(1)
    assert work(checked(graph, image)) == {"Fft": 1}


SIZES = {
    "real": lambda z: z.take(-1, 0),
    "magnitude": lambda z: z.magnitude(),
    "magnitude of parts": lambda z: SIZES["power of parts"](z).sqrt(),
    "power": lambda z: z.magnitude().op("Pow", np.power, 2.0),
    "power of parts": lambda z: np.sum([part * part for part in z.parts()]),
    "power by a sum": lambda z: (z * z).op("ReduceSum", lambda x, _: x.sum(-1), [-1], keepdims=0),
}


@pytest.mark.parametrize("size", SIZES)
def test_one_number_for_each_bin_is_stored_by_the_transform(size):
    graph = Graph()
    spectrum = graph.input(BATCH, (7, 8), 6).rfft([1, 2])
    model = checked(graph, SIZES[size](spectrum).shift(1).transpose(0, 2, 1))
    assert work(model) == {"Fft": 1}
    assert attributes(model, "Fft")["output"].decode() == size.split()[0]


def test_near_misses_of_a_magnitude_stay():
    graph = Graph()
    spectrum, other = graph.input(BATCH, 8).rfft([1]), graph.input(BATCH, 8).rfft([1])
    (re, im), (_, far) = spectrum.parts(), other.parts()
    for output in re * re + im * re, re * re - im * im, re * re + far * far, im:
        model = checked(graph, output)
        assert b"power" not in model.SerializeToString()
    assert work(checked(graph, spectrum.magnitude(), im))["Fft"] == 1


DOUBLED = {
    "interleaved": (
        lambda z: z.move(-1, 2).reshape(None, 6, 5, 4),
        lambda y: y.reshape(None, 3, 2, 5, 4).move(2, -1),
    ),
    "halves": (
        lambda z: concat(z.parts(), 1),
        lambda y: stack([y.slice(1, 0, 3), y.slice(1, 3)]),
    ),
    "even and odd": (
        lambda z: stack(z.parts(), 2).reshape(None, 6, 5, 4),
        lambda y: stack([y.slice(1, 0, step=2), y.slice(1, 1, step=2)]),
    ),
}


@pytest.mark.parametrize("order", DOUBLED)
def test_doubled_channels_are_planes_of_both_transforms(order):
    graph, (double, halve) = Graph(), DOUBLED[order]
    channels = double(graph.input(BATCH, 3, 5, 6).rfft([2, 3]))
    mixed_channels = channels.op(
        "Softmax", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), axis=1
    )
    model = checked(graph, halve(mixed_channels).irfft([2, 3], 6))
    assert work(model) == {"Fft": 2, "Softmax": 1}


@pytest.mark.parametrize("sizes", [(6, 8), (7, 5)])
def test_a_real_mask_between_shifts_is_a_filter_of_real_signals(sizes):
    graph = Graph()
    centred = graph.input(BATCH, *sizes).rfft([1, 2], onesided=0).shift(1).shift(2)
    masked = centred * graph.weights(*sizes, 1)
    model = checked(graph, masked.shift(1, True).shift(2, True).fft([1, 2], 1).take(-1, 0))
    assert work(model) == {"SpectralFilter": 1}
    assert "onesided" not in attributes(model, "SpectralFilter")


def test_a_filter_of_a_complex_signal_takes_weights_that_are_an_input():
    graph = Graph()
    filtered = graph.input(BATCH, 6, 5, 2).fft([1, 2]).times(graph.input(6, 5, 2)).fft([1, 2], 1)
    assert work(checked(graph, filtered)) == {"SpectralFilter": 1}


def test_a_real_factor_after_the_product_joins_the_weights():
    graph = Graph()
    product = graph.input(BATCH, 6, 5, 2).fft([1, 2]).times(graph.weights(6, 5, 2))
    filtered = (product / (1 + graph.noise(6, 5, 1) ** 2)).fft([1, 2], 1)
    assert work(checked(graph, filtered)) == {"SpectralFilter": 1}
    checked(graph, (product * graph.weights(6, 5, 2)).fft([1, 2], 1))


def test_a_linear_convolution_of_a_complex_signal_is_one_filter():
    graph = Graph()
    spectrum = graph.input(BATCH, 5, 2).dft(1, length=10).times(graph.weights(10, 2))
    assert work(checked(graph, spectrum.fft([1], 1).slice(1, 0, 5))) == {"SpectralFilter": 1}
    checked(graph, spectrum.fft([1], 1).slice(1, 0, 6))


def test_shifts_that_do_not_undo_each_other_make_no_filter():
    graph = Graph()
    masked = graph.input(BATCH, 7, 2).fft([1]).shift(1) * graph.weights(7, 1)
    assert "SpectralFilter" not in work(checked(graph, masked.shift(1).fft([1], 1)))


@pytest.mark.parametrize("can_be_overridden", [False, True])
def test_the_transform_of_constants_is_computed_once(can_be_overridden):
    graph = Graph()
    taps = graph.weights(3, 8, can_be_overridden=can_be_overridden).op("Sin", np.sin)
    spectrum = graph.input(BATCH, 3, 16).rfft([2]).times(taps.pad(1, 0, 8).rfft([1]) / 16.0)
    model = checked(graph, spectrum.irfft([2], 16))
    assert ("Fft" in work(model)) == can_be_overridden
    assert can_be_overridden or work(model) == {"SpectralFilter": 1}


def test_a_scatter_that_is_no_slice_stays_and_the_summary_says_why(tmp_path):
    def answer(x, at, new):
        x = x.copy()
        x[at[:, 0]] = new
        return x

    graph = Graph()
    spectrum = graph.input(8, 3, 2).fft([0])
    scattered = spectrum.op("ScatterND", answer, [[0], [3], [1]], graph.weights(3, 3, 2))
    outputs = scattered.fft([0], 1), fno(graph, graph.input(2, 3, 10, 11), CORNERS)[0]
    assert work(checked(graph, *outputs))["ScatterND"] == 1
    model = graph.model(*outputs)
    (tmp_path / "in.onnx").write_bytes(model.SerializeToString())
    paths = tmp_path / "in.onnx", "-o", tmp_path / "out.onnx"
    said = dftops("rewrite", *paths, "--for", "tensorrt", "--check").stdout
    assert "its indices are not proven to be those of a slice" in said
    assert "1 MatMul, with kept modes in the transforms; it was" in said
    assert f"nodes   {len(model.graph.node)} before" in said
    assert "8 Einsum" in next(line for line in said.splitlines() if line.startswith("gone"))


def test_the_layers_after_a_signal_stay_as_they_were():
    graph = Graph()
    signal = fno(graph, graph.input(2, 3, 10, 11), CORNERS)[0]
    later = signal.relu().einsum("bchw,cd->bdhw", graph.weights(3, 3)).softshrink(0.5)
    model = graph.model(later)
    assert list(checked(graph, later).graph.node)[-8:] == list(model.graph.node)[-8:]
