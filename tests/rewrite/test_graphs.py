"""Graphs that no exporter wrote, against NumPy."""

import dftops
import numpy as np
import onnx
import pytest
from onnx import helper
from rewriting import TARGETS, data_sets, load, operators, parse, rewritten, runs, session
from support import assert_close, joined, noise, pairs

RFFT = """
    u = Unsqueeze(x, last)
    s = DFT<onesided = 1>(u)
"""
LAST = {"last": [-1]}


def check(model, inputs, *expected):
    for run in runs(model):
        for got, wanted in zip(run(*inputs), expected, strict=True):
            assert_close(got, wanted)
    return operators(rewritten(model, "onnxruntime"))


@pytest.mark.parametrize("reader", ["z = Identity(s)", "n = Shape(s) z = Cast<to = 1>(n)"])
def test_a_value_that_something_else_reads_stays(reader):
    rank = 3 if "Identity" in reader else 1
    text = f"""g (float[4, 6] x) => (float[4, 4, 2] y, float[{",".join("?" * rank)}] z) {{
        {RFFT} y = DFT(s, "", zero) {reader} }}"""
    x = noise(4, 6)
    other = pairs(np.fft.rfft(x)) if rank == 3 else np.array([4, 4, 2])
    assert check(parse(text, zero=0, **LAST), [x], pairs(np.fft.rfft2(x)), other)["Fft"] == 2


def test_a_value_that_only_a_subgraph_reads_stays():
    text = f"""g (float[4, 6] x, bool b) => (float[4, 4, 2] y) {{
        {RFFT} t = DFT(s, "", zero)
        y = If(b) <
            then_branch = a () => (float[4, 4, 2] p) {{ p = Identity(s) }},
            else_branch = e () => (float[4, 4, 2] q) {{ q = DFT<inverse = 1>(t) }}> }}"""
    model, x = parse(text, zero=0, **LAST), noise(4, 6)
    assert check(model, [x, True], pairs(np.fft.rfft(x)))["Fft"] == 3
    check(model, [x, False], pairs(np.fft.ifft(np.fft.rfft2(x))))


def test_a_chain_in_a_loop_fuses():
    text = """g (float[3, 8] first) => (float[3, 8] y) {
        y = Loop(two, "", first) <
          body = b (int64 i, bool go, float[3, 8] x) => (bool on, float[3, 8] z) {
            on = Identity(go)
            u = Unsqueeze(x, last)
            s = DFT<onesided = 1>(u)
            a = Abs(s)
            r = DFT<onesided = 1, inverse = 1>(a, eight)
            z = Squeeze(r, last) }> }"""
    x = expected = noise(3, 8)
    for _ in range(2):
        expected = np.fft.irfft(joined(np.abs(pairs(np.fft.rfft(expected)))))
    found = check(parse(text, two=2, eight=8, **LAST), [x], expected)
    assert found == {"Loop": 1, "Identity": 1, "Abs": 1, "Fft": 2}


def test_a_chain_across_functions_fuses_and_other_functions_stay():
    functions = """
        <domain: "local", opset_import: ["": 18]>
        along <axis, half: int = 0> (x) => (y) {
            y = DFT<axis: int = @axis, onesided: int = @half>(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        plane (x) => (y) {
            last = Constant<value_ints = [-1]>()
            u = Unsqueeze(x, last)
            s = local.along<axis = 2, half = 1>(u)
            y = local.along<axis = 1>(s) }
        <domain: "local", opset_import: ["": 18]>
        twice (x) => (y) { y = Add(x, x) }"""
    text = """g (float[2, 4, 6] x) => (float[2, 4, 4, 2] y, float[2, 4, 4, 2] z) {
        y = local.plane(x) n = Neg(x) s = local.plane(n) z = local.twice(s) }"""
    x = noise(2, 4, 6)
    spectrum = pairs(np.fft.rfft2(x))
    found = check(parse(text, 18, functions), [x], spectrum, -2 * spectrum)
    assert found == {"Fft": 2, "twice": 1, "Add": 1}


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_the_axis_the_length_and_the_parts_may_come_at_run_time(axis, parts):
    text = """g (float[A, B, C, P] x, int32 n, int64 axis) => (float[?, ?, ?, 2] y) {
        y = DFT<inverse = 1>(x, n, axis) }"""
    x = noise(3, 5, 4, parts)
    z = joined(x) if parts == 2 else x[..., 0]
    check(parse(text), [x, np.int32(6), axis], pairs(np.fft.ifft(z, 6, axis % 4)))


def test_an_input_of_unknown_rank_is_transformed():
    text = """g (float[24] flat, int64[R] shape) => (float[?, ?, 2] y) {
        x = Reshape(flat, shape) y = DFT<onesided = 1>(x) }"""
    x = noise(24)
    check(parse(text), [x, [3, 8, 1]], pairs(np.fft.rfft(x.reshape(3, 8))))


@pytest.mark.parametrize("window", ["w", '""'])
def test_the_framing_may_come_at_run_time(window):
    text = f"""g (float[2, 50, 1] x, int64 hop, int64 n) => (float[2, ?, ?, 2] y) {{
        y = STFT(x, hop, {window}, n) }}"""
    x, w = noise(2, 50, 1), noise(10)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 10, 1)[:, ::7]
    check(parse(text, w=w), [x, 7, 10], pairs(np.fft.rfft(frames * (w if window == "w" else 1))))


@pytest.mark.parametrize(
    ("before", "restated"),
    [
        ("c = Slice(x, zero, three, one) p = Pad(c, at_end)", lambda x: np.fft.fft(x[:, :3], 5)),
        ("p = Slice(x, one, three, one)", lambda x: np.fft.fft(x[:, 1:3])),
        ("p = Pad(x, at_start)", lambda x: np.fft.fft(np.pad(x, [(0, 0), (2, 0)]))),
        ("p = Slice(x, zero, one, zero)", lambda x: np.fft.fft(x[:1])),
        ("p = Mul(x, gains)", lambda x: np.fft.fft(x * [[1], [2]])),
        ("p = Mul(x, flip)", lambda x: np.fft.fft(x.conj())),
        (
            "p = Pad(x, at_end, half)",
            lambda x: np.fft.fft(np.pad(x, [(0, 0), (0, 2)], constant_values=0.5 + 0.5j)),
        ),
        (
            'p = Pad<mode = "edge">(x, at_end)',
            lambda x: np.fft.fft(np.pad(x, [(0, 0), (0, 2)], "edge")),
        ),
    ],
)
def test_what_a_node_cannot_do_stays_outside_it(before, restated):
    constants = {
        "at_end": [0, 0, 0, 0, 2, 0],
        "at_start": [0, 2, 0, 0, 0, 0],
        "gains": np.float32([[[1]], [[2]]]),
        "flip": np.float32([1, -1]),
        "half": np.float32(0.5),
    }
    text = f"g (float[2, 6, 2] x) => (float[?, ?, 2] y) {{ {before} y = DFT(p) }}"
    x = noise(2, 6, 2)
    check(parse(text, zero=[0], one=[1], three=[3], **constants), [x], pairs(restated(joined(x))))


def test_a_length_has_the_rounding_of_the_graph():
    text = f"""g (float[2, 20] x) => (float[2, ?, 2] y) {{ {RFFT}
        share = Mul(ten, part) end = Cast<to = 7>(share) y = Slice(s, zero, end, one) }}"""
    model = parse(text, ten=np.float32([10]), part=np.float32([0.7]), zero=[0], one=[1], **LAST)
    x = noise(2, 20)
    assert check(model, [x], pairs(np.fft.rfft(x)[:, :7])) == {"Fft": 1}


def test_the_root_of_a_square_is_positive():
    text = """g (float[2, 6, 2] x, float k) => (float[2, 6, 2] y) {
        s = DFT(x) square = Mul(k, k) size = Sqrt(square) m = Mul(s, size) y = Div(m, k) }"""
    x = noise(2, 6, 2)
    check(parse(text), [x, np.float32(-2)], pairs(-np.fft.fft(joined(x))))


def test_a_subgraphs_name_does_not_reach_the_outer_graph():
    text = """g (float[2, 6, 2] x, bool b) => (float[2, 6, 2] y) { root = Sqrt(k)
        y = If(b) <
            then_branch = a () => (float[2, 6, 2] p) <float k = {100}> {
                s = DFT(x) p = Mul(s, root) },
            else_branch = e () => (float[2, 6, 2] q) { q = Identity(x) }> }"""
    x = noise(2, 6, 2)
    check(parse(text, k=np.float32(4)), [x, True], pairs(2 * np.fft.fft(joined(x))))


def test_an_initializer_that_an_input_overrides_is_no_constant():
    text = f"g (float[4, 6] x, float gain) => (float[4, 4, 2] y) {{ {RFFT} y = Mul(s, gain) }}"
    model = rewritten(parse(text, gain=np.float32(2), **LAST), "onnxruntime")
    assert operators(model) == {"Fft": 1, "Mul": 1}


@pytest.mark.parametrize(("conjugates", "name"), [(False, "ComplexMul"), (True, "ComplexMulConj")])
def test_a_complex_product_is_one_node(conjugates, name):
    re, im = ("Add", "Sub") if conjugates else ("Sub", "Add")
    text = f"""g (float[3, 1, 2] x, float[4, 2] w) => (float[3, 4, 2] y) {{
        a, b = Split<axis = -1, num_outputs = 2>(x)
        c, d = Split<axis = -1, num_outputs = 2>(w)
        ac = Mul(a, c) bd = Mul(d, b) bc = Mul(b, c) ad = Mul(a, d)
        re = {re}(ac, bd) im = {im}(bc, ad) y = Concat<axis = -1>(re, im) }}"""
    x, w = noise(3, 1, 2), noise(4, 2)
    expected = joined(x) * (joined(w).conj() if conjugates else joined(w))
    assert check(parse(text), [x, w], pairs(expected)) == {name: 1}


def test_a_scatter_that_is_no_overlap_add_stays_and_is_repaired():
    model = load("istft_as_exported")
    scatter = next(node for node in model.graph.node if node.op_type == "ScatterND")
    indices = next(each for each in model.graph.initializer if each.name == scatter.input[1])
    places = onnx.numpy_helper.to_array(indices).copy()
    places[200] += 1
    indices.CopyFrom(onnx.numpy_helper.from_array(places, indices.name))
    found = operators(result := rewritten(model, "onnxruntime"))
    assert found["ScatterND"] == 2
    assert "Istft" not in found
    session(result, with_dftops=True)


@pytest.mark.parametrize("length", [129, 131, 262, 400, 4096, 48000, 65537])
def test_a_long_portable_transform_is_right_and_small(length):
    text = f"""g (float[B, {length}] x) => (float[B, ?, 2] s, float[B, {length}, 1] y) {{
        {RFFT} a = Abs(s) y = DFT<onesided = 1, inverse = 1>(a, n) }}"""
    model, x = rewritten(parse(text, n=length, **LAST), "portable"), noise(2, length)
    assert model.ByteSize() < 600_000
    spectrum, signal = session(model, with_dftops=False)(x)
    assert_close(spectrum, pairs(np.fft.rfft(x.astype(np.float64))))
    assert_close(signal[..., 0], np.fft.irfft(joined(np.abs(spectrum)), length))


@pytest.mark.parametrize("length", [12, 300, -1])
def test_portable_keeps_negative_modes(length):
    free = ", n" if length < 0 else ""
    common = f"axes = [1], lengths = [{length}], modes = [M], negative_modes = [M]"
    text = f"""g (float[2, L, 2] x, int64[1] n) => (float[2, ?, 2] s, float[2, ?, 2] y) {{
        s = dftops.Fft<{common}>(x{free}) y = dftops.Fft<{common}, inverse = 1>(s{free}) }}"""
    length = 300 if length < 0 else length
    modes, x = length // 3, noise(2, length - 1, 2)
    model = rewritten(parse(text.replace("[M]", f"[{modes}]")), "portable")
    kept, signal = session(model, with_dftops=False)(x, [length])
    spectrum = np.fft.fft(joined(x), length)
    assert_close(kept, pairs(spectrum[:, np.r_[:modes, -modes:0]]))
    spectrum[:, modes:-modes] = 0
    assert_close(signal, pairs(np.fft.ifft(spectrum)))


@pytest.mark.parametrize("opset", [11, 12, 13])
def test_an_old_opset_gets_its_own_spelling(opset):
    text = """g (float[B, H, W] x) => (float[B, H, ?] y) {
        s = com.microsoft.Rfft<signal_ndim = 2>(x) a = Abs(s)
        y = com.microsoft.Irfft<signal_ndim = 2>(a) }"""
    x = noise(2, 4, 6)
    check(parse(text, opset), [x], np.fft.irfft2(joined(np.abs(pairs(np.fft.rfft2(x))))))


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_with_no_transform_comes_back_byte_for_byte(target):
    given = parse("g (float[4] x) => (float[4] y) { y = Relu(x) }").SerializeToString()
    assert dftops.rewrite(given, target=target) == given


@pytest.mark.parametrize("target", TARGETS)
def test_all_else_stays(target):
    text = f"""g (float[N, 6] given) => (float[N, 4, 2] y) {{
        x = Relu(given) unread = Neg(x) {RFFT} y = Tanh(s) }}"""
    model = parse(text, spare=noise(3), **LAST)
    helper.set_model_props(model, {"author": "nobody"})
    model.doc_string, model.graph.doc_string, model.graph.node[0].name = "a", "b", "first"
    helper.set_metadata_props(model.graph.node[-1], {"line": "3"})
    unknown_field = b"\xc2\x3e\x02hi"
    model.graph.node[0].MergeFromString(unknown_field)
    result = rewritten(model, target)
    for index in 0, 1, -1:
        assert result.graph.node[index] == model.graph.node[index]
    assert unknown_field in result.SerializeToString()
    assert [each.name for each in result.graph.initializer] == ["spare"]
    for changed in model, result:
        for field in "node", "initializer", "value_info":
            changed.graph.ClearField(field)
        changed.ClearField("opset_import")
        changed.ClearField("ir_version")
    assert result == model


@pytest.mark.parametrize(
    ("opset", "spare_type", "expected"),
    [(17, "FLOAT", 8), (20, "FLOAT", 9), (21, "FLOAT", 10), (17, "INT4", 10), (99, "FLOAT", 12)],
)
def test_the_ir_version_is_the_oldest_that_holds_the_model(opset, spare_type, expected):
    model = parse("g (float[4, 6, 2] x) => (float[4, 6, 2] y) { y = DFT(x) }", opset)
    model.ir_version = 12
    model.graph.initializer.add(
        name="spare", data_type=getattr(onnx.TensorProto, spare_type), dims=[0]
    )
    result = dftops.rewrite(model.SerializeToString(), "onnxruntime")
    assert onnx.load_from_string(result).ir_version == expected


@pytest.mark.parametrize("target", ["tensorrt", "onnxruntime"])
def test_real_gains_are_stored_once(target):
    text = f"""g (float[64, 510] x) => (float[64, 510] y) {{ {RFFT}
        p = Mul(s, gains) r = DFT<onesided = 1, inverse = 1>(p) y = Squeeze(r, last) }}"""
    x, gains = noise(64, 510), noise(64, 256, 1)
    model = parse(text, gains=gains, **LAST)
    assert check(model, [x], np.fft.irfft(np.fft.rfft(x) * gains[..., 0]))["SpectralFilter"] == 1
    assert rewritten(model, target).ByteSize() < 1.05 * model.ByteSize()


def test_wrong_declarations_do_not_mislead_it():
    model = load("lama_odd")
    first = next(node.output[0] for node in model.graph.node if node.op_type == "DFT")
    names = [node.output[0] for node in model.graph.node]
    for info in model.graph.value_info:
        if info.name in names[names.index(first) :]:
            for dim in info.type.tensor_type.shape.dim:
                dim.dim_value = 3
    ((inputs, expected),) = data_sets("lama_odd")
    assert check(model, inputs, *expected)["Fft"] == 2


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="not an ONNX model"):
        dftops.rewrite(b"<html>", target="portable")
    with pytest.raises(ValueError, match='"onnxruntime-tensorrt", not "tvm"'):
        dftops.rewrite(load("afno").SerializeToString(), target="tvm")
    with pytest.raises(TypeError, match="SerializeToString"):
        dftops.rewrite(load("afno"), target="portable")
    model = parse("g (float[4] x) => (float[3, 2] y) { y = com.microsoft.Rfft<onesided = 0>(x) }")
    with pytest.raises(ValueError, match=r"Rfft node 0: .*onesided"):
        dftops.rewrite(model.SerializeToString(), target="tensorrt")
