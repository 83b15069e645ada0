"""The lengths that other operators give, against what ONNX Runtime's kernels really make."""

import itertools
import os
import random

import dftops
import numpy as np
import onnx
import pytest
from rewriting import operators, parse, session
from support import assert_close, noise, pairs

ROUNDS = int(os.environ.get("DFTOPS_TEST_LENGTHS", 12))


def graph(inputs, body, opset, constants, tail="y = Identity(v)"):
    return parse(f"g ({inputs}) => (float[] y) {{ {body} {tail} }}", opset, **constants)


def check(shape, body, opset=20, is_fixed=True, declare=lambda model: model, **constants):
    """`body` makes `v` of `x`. A transform over all of `v` must be right, and read no length."""
    x, sizes = noise(*shape), [str(n) for n in shape]
    (v,) = session(graph(f"float[{','.join(sizes)}] x", body, opset, constants), False)(x)
    inputs = f"float[{','.join(sizes if is_fixed else [*sizes[:-1], 'L'])}] x"
    # Axes from both ends need the rank.
    tail = f"y = dftops.Fft<axes = {[*range(v.ndim - 1), -1]}, real_input = 1>(v)"
    model = declare(graph(inputs, body, opset, constants, tail))
    result = dftops.rewrite(model.SerializeToString(), target="portable")
    if is_fixed:
        assert operators(onnx.load_from_string(result))["Shape"] == body.count("Shape("), body
    assert_close(session(result, False)(x)[0], pairs(np.fft.fftn(v.astype(np.float64))))


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


IMAGE, SERIES = (1, 4, 6, 4), (5, 2, 3)
BRANCH = "{0}_branch = {0} () => (float[] {0}_v) {{ {0}_v = {1}(x) }}"
OPERATORS = {
    "DepthToSpace": (IMAGE, "v = DepthToSpace<blocksize = 2>(x)"),
    "SpaceToDepth": (IMAGE, "v = SpaceToDepth<blocksize = 2>(x)"),
    "GlobalLpPool": (IMAGE, "v = GlobalLpPool(x)"),
    "GridSample": (IMAGE, "v = GridSample(x, g)", {"g": noise(1, 3, 7, 2)}),
    "AffineGrid": ((2, 2, 3), "v = AffineGrid(x, n)", {"n": ints(2, 1, 4, 5)}),
    "RoiAlign": (
        IMAGE,
        "v = RoiAlign<output_height = 3, output_width = 2>(x, boxes, which)",
        {"boxes": np.float32([[0, 0, 2, 3], [1, 1, 3, 4]]), "which": ints(0, 0)},
    ),
    "MaxUnpool": (
        IMAGE,
        """p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        v = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i)""",
    ),
    "the places of maxima": (
        (1, 1, 5),
        """p, i = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)
        v = Cast<to = 1>(i)""",
    ),
    "CenterCropPad": (IMAGE, "v = CenterCropPad<axes = [-1, 2]>(x, n)", {"n": ints(7, 3)}),
    "TopK": (SERIES, "v, i = TopK<axis = 0>(x, k)", {"k": ints(3)}),
    "the places of TopK": (SERIES, "t, i = TopK(x, k) v = Cast<to = 1>(i)", {"k": ints(2)}),
    "ArgMax": (SERIES, "i = ArgMax<axis = 1, keepdims = 0>(x) v = Cast<to = 1>(i)"),
    "ArgMin": (SERIES, "i = ArgMin(x) v = Cast<to = 1>(i)"),
    "OneHot": (
        SERIES,
        "i = ArgMax(x) v = OneHot<axis = 1>(i, n, both)",
        {"n": 6, "both": floats(0, 1)},
    ),
    "GatherElements": (SERIES, "v = GatherElements(x, i)", {"i": np.ones((7, 1, 3), np.int64)}),
    "GatherND": (SERIES, "v = GatherND(x, i)", {"i": np.ones((4, 6, 2), np.int64)}),
    "GatherND in batches": (
        SERIES,
        "v = GatherND<batch_dims = 1>(x, i)",
        {"i": np.ones((5, 4, 1), np.int64)},
    ),
    "Einsum": (SERIES, 'v = Einsum<equation = "...j,jk->k...">(x, w)', {"w": noise(3, 4)}),
    "Einsum in the middle": (
        SERIES,
        'v = Einsum<equation = "a...j,k...j->...ka">(x, w)',
        {"w": noise(7, 1, 3)},
    ),
    "Einsum with no result": (
        SERIES,
        'v = Einsum<equation = "...zj,ja">(x, w)',
        {"w": noise(3, 4)},
    ),
    "MatMul of a vector": (SERIES, "v = MatMul(w, x)", {"w": noise(2)}),
    "Flatten": (SERIES, "v = Flatten<axis = 3>(x)"),
    "Det": ((5, 3, 3), "v = Det(x)"),
    "Hardmax": (SERIES, "t = ThresholdedRelu(x) v = Hardmax(t)"),
    "quantised": (SERIES, "q, s, z = DynamicQuantizeLinear(x) v = DequantizeLinear(q, s, z)"),
    "If": (
        SERIES,
        f"""m = ReduceSum<keepdims = 0>(x) b = Less(m, zero)
        v = If(b) <{BRANCH.format("then", "Abs")}, {BRANCH.format("else", "Neg")}>""",
        {"zero": np.float32(0)},
    ),
    "Resize as the older exporter writes it": (
        IMAGE,
        """n = Shape(x) f = Cast<to = 1>(n) m = Mul(f, s) whole = Floor(m) up = Ceil(whole)
        sizes = Cast<to = 7>(up) v = Resize(x, "", "", sizes)""",
        {"s": floats(1, 1, 1.3, 0.7)},
    ),
    "Expand as the older exporter writes it": (
        (1, 1, 3),
        "open = Equal(n, minus_one) m = Where(open, one, n) v = Expand(x, m)",
        {"n": ints(-1, 4, -1), "minus_one": -1, "one": 1},
    ),
    "Attention": (
        (1, 5, 8),
        "v = Attention<q_num_heads = 2, kv_num_heads = 1>(x, k, u)",
        {"k": noise(1, 3, 4), "u": noise(1, 3, 6), "opset": 23},
    ),
    "MaxRoiPool": (
        IMAGE,
        "v = MaxRoiPool<pooled_shape = [2, 3]>(x, boxes)",
        {"boxes": np.float32([[0, 0, 0, 3, 3]])},
    ),
    "ConvInteger": (
        IMAGE,
        "q, s, z = DynamicQuantizeLinear(x) c = ConvInteger(q, w) v = Cast<to = 1>(c)",
        {"w": np.ones((2, 4, 3, 2), np.uint8)},
    ),
    "QLinearConv": (
        IMAGE,
        """q, s, z = DynamicQuantizeLinear(x) c = QLinearConv(q, s, z, w, s, z, s, z)
        v = DequantizeLinear(c, s, z)""",
        {"w": np.ones((2, 4, 3, 2), np.uint8)},
    ),
    "MelWeightMatrix": (
        (1,),
        "m = MelWeightMatrix(bands, n, rate, low, high) v = Add(m, x)",
        {"bands": 3, "n": 16, "rate": 8000, "low": np.float32(0), "high": np.float32(3000)},
    ),
    "Resize to sizes": (IMAGE, 'v = Resize<axes = [3, 2]>(x, "", "", n)', {"n": ints(9, 5)}),
    **{
        f"Resize {policy}": (
            IMAGE,
            f'v = Resize<axes = [2, 3], keep_aspect_ratio_policy = "{policy}">(x, "", "", n)',
            {"n": ints(7, 7)},
        )
        for policy in ("not_larger", "not_smaller")
    },
    **{
        f"{name} {output} {direction}": (
            SERIES,
            f'{output} = {name}<hidden_size = 4, direction = "{direction}">(x, w, r)',
            {"w": noise(ways, 4 * gates, 3), "r": noise(ways, 4 * gates, 4)},
        )
        for (name, gates), output, (direction, ways) in itertools.product(
            [("RNN", 1), ("GRU", 3), ("LSTM", 4)],
            ["v", "all, v"],
            [("forward", 1), ("bidirectional", 2)],
        )
    },
}


@pytest.mark.parametrize("name", OPERATORS)
def test_a_fixed_length_is_seen(name):
    shape, body, *constants = OPERATORS[name]
    check(shape, body, **dict(*constants))


TURN = """body = turn (int64 i, bool go, float[5, 2, 3] a)
    => (bool on, float[5, 2, 3] b, float[5, 2, 3] c)"""


@pytest.mark.parametrize(
    "body",
    [
        "n = NonZero(x) v = Cast<to = 1>(n)",
        "v = Unique(x)",
        "v = Compress<axis = 1>(x, picks)",
        *(
            f'{made} = Loop(two, "", x) <{TURN} {{ on = Identity(go) b = Abs(a) c = Neg(a) }}>'
            for made in ("v, all", "last, v")
        ),
        """v = Scan(x) <num_scan_inputs = 1,
            body = turn (float[2, 3] a) => (float[2, 3] b) { b = Abs(a) }>""",
    ],
)
def test_a_rank_is_seen_where_the_lengths_cannot_be(body):
    check(SERIES, body, is_fixed=False, two=2, picks=[False, True])


@pytest.mark.parametrize("is_fixed", [True, False])
@pytest.mark.parametrize("scale", [0.7, 0.9, 0.1, 1 / 3, 1.3, 2.3, 1.5])
def test_a_resized_length_is_the_kernels(scale, is_fixed):
    for length in 10, 30, 77:
        body = 'r = Resize<mode = "linear">(x, "", s) v = Tanh(r)'
        check((1, 2, length), body, is_fixed=is_fixed, s=floats(1, 1, scale))


def test_the_hosts_inference_is_not_believed():
    def inferred(model):
        return onnx.shape_inference.infer_shapes(model)

    # No rule follows a length through a sequence, but ONNX Runtime's inference does.
    body = 'r = Resize(x, "", s) all = SequenceConstruct(r) v = SequenceAt(all, zero)'
    x, constants = noise(1, 2, 10), {"s": floats(1, 1, 0.7), "zero": 0}
    (v,) = session(graph("float[1, 2, 10] x", body, 20, constants), False)(x)
    tail = "y = dftops.Fft<axes = [2], real_input = 1>(v)"
    model = graph("float[1, 2, 10] x", body, 20, constants, tail)
    result = dftops.rewrite(model.SerializeToString(), target="portable")
    assert_close(session(result, False)(x)[0], pairs(np.fft.fft(v.astype(np.float64))))
    check((1, 2, 10), 'r = Resize(x, "", s) v = Tanh(r)', declare=inferred, s=constants["s"])


def test_a_declared_length_is_not_believed():
    def declare(model):
        model.graph.value_info.append(onnx.helper.make_tensor_value_info("v", 1, [2, 6]))
        return model

    check((2, 9), "v = Tanh(x)", is_fixed=False, declare=declare)


def test_upsample_is_resize_by_another_name():
    tail, x = "y = dftops.Fft<axes = [1], real_input = 1>(v)", noise(2, 3)
    model = graph("float[2, 3] x", "v = Upsample(x, s)", 11, {"s": floats(1, 2)}, tail)
    result = onnx.load_from_string(dftops.rewrite(model.SerializeToString(), target="portable"))
    assert "Shape" not in operators(result)
    result.graph.node[0].op_type = "Resize"  # No host takes the old name at this opset.
    result.graph.node[0].input.insert(1, "s")
    assert_close(session(result, False)(x)[0], pairs(np.fft.fft(x.repeat(2, 1))))


def sliding(pick, operator):
    """The attributes of a window along one axis."""
    kernel, stride = pick.randint(1, 4), pick.randint(1, 4)
    attributes = {
        "kernel_shape": [kernel],
        "strides": [stride],
        "dilations": [pick.choice([1, 1, 2])],
    }
    padding = pick.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    if padding == "NOTSET":
        attributes["pads"] = [pick.randrange(kernel), pick.randrange(kernel)]
    else:
        attributes["auto_pad"] = f'"{padding}"'
    if "Pool" in operator:
        attributes["ceil_mode"] = pick.randrange(2)
        if "SAME" in padding:
            attributes["strides"] = [min(stride, kernel)]  # ONNX Runtime refuses others.
    elif operator == "ConvTranspose":
        attributes["output_padding"] = [pick.randrange(stride)]
    elif "SAME" in padding:
        attributes["dilations"] = [1]  # ONNX Runtime has no kernel for others.
    return attributes


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "LpPool", "Conv", "ConvTranspose"])
def test_a_sliding_window_gives_the_kernels_length(operator):
    for seed in range(ROUNDS):
        pick = random.Random(f"{operator} {seed}")
        attributes, length = sliding(pick, operator), pick.randint(8, 14)
        (kernel,), (stride,) = attributes["kernel_shape"], attributes["strides"]
        if operator == "ConvTranspose" and pick.random() < 0.3:
            attributes["output_shape"] = [(length - 1) * stride + kernel - pick.randrange(3)]
        listed = ", ".join(f"{name} = {value}" for name, value in attributes.items())
        body = f"p = {operator}<{listed}>(x{', w' * ('Conv' in operator)}) v = Tanh(p)"
        for is_fixed in True, False:
            check((1, 2, length), body, pick.choice([19, 22]), is_fixed, w=noise(2, 2, kernel))
