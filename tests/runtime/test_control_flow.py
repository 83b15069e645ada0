"""`If`, `Loop` and `Scan`: captures, nesting, files and bounds."""

import numpy as np
import pytest
import torch
from dftops import runtime as rt
from small_models import assert_as_in_onnxruntime, in_onnxruntime, parsed, vm_of
from support import ROOT, noise

# What tests/fixtures/module-1-blocks.dftops was saved from. The branches read values from one and
# from two graphs up, and have constants of one name.
NESTED = parsed("""f (float[n, 40] x, int64 trips) => (float[n, 40] y, float[t, 40] sums)
    <int64 two = {2}, int64 zero = {0}, float gain = {0.5}, bool yes = {1}, int64[1] rows = {0}> {
    scaled = Mul(x, gain)
    y, sums = Loop(trips, yes, x) <body = body (int64 i, bool go, float[n, 40] state)
        => (bool again, float[n, 40] next, float[40] sum) {
        again = Identity(go) rest = Mod(i, two) is_even = Equal(rest, zero)
        next = If(is_even) <
            then_branch = even () => (float[n, 40] a) <float c = {3}> {
                b = Mul(scaled, c) a = Add(state, b)
            },
            else_branch = odd () => (float[n, 40] a) <float c = {-1}> { a = Sum(state, c, gain) }
        >
        sum = ReduceMax <keepdims = 0> (next, rows)
    }>
}""")


def nested_inputs(trips):
    return {"x": noise(3, 40), "trips": np.array(trips)}


@pytest.mark.parametrize("trips", [0, 5])
def test_graphs_read_the_values_around_them(device, trips):
    assert_as_in_onnxruntime(NESTED, nested_inputs(trips), device)


def test_many_iterations_are_stacked_in_order():
    assert_as_in_onnxruntime(NESTED, nested_inputs(600), "cpu", atol=1e-3)


def test_a_module_keeps_nested_graphs_now_and_as_first_saved(device):
    saved = rt.Module({"main": rt.Program.from_onnx(NESTED.SerializeToString())}).to_bytes()
    for data in saved, (ROOT / "tests/fixtures/module-1-blocks.dftops").read_bytes():
        results = rt.Module.from_bytes(data).function("main", device)(*nested_inputs(4).values())
        for got, expected in zip(results, in_onnxruntime(NESTED, nested_inputs(4)), strict=True):
            np.testing.assert_allclose(got.numpy(), expected, atol=1e-5)


def test_a_loop_ends_when_its_data_say(device):
    model = parsed("""f (float[100] x) => (float[100] y, int64[t] counts)
        <bool yes = {1}, float limit = {90}> {
        y, counts = Loop("", yes, x) <body = g (int64 i, bool go, float[100] a)
            => (bool again, float[100] b, int64 count) {
            b = Add(a, a) top = ReduceMax <keepdims = 0> (b) again = Less(top, limit)
            count = Identity(i)
        }>
    }""")
    assert_as_in_onnxruntime(model, {"x": noise(100)}, device)


def test_a_scan_follows_its_axes_and_directions(device):
    model = parsed("""f (float[4, 30] s, float[4, 6, 30] a, float[4, 30, 6] b)
        => (float[4, 30] last, float[4, 30, 6] y, float[6, 4, 30] z) {
        last, y, z = Scan(s, a, b) <
            num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
            scan_output_axes = [-1, 0], scan_output_directions = [1, 0],
            body = g (float[4, 30] old, float[4, 30] p, float[4, 30] q)
                => (float[4, 30] new, float[4, 30] r, float[4, 30] t) {
                r = Add(old, p) new = Mul(r, q) t = Sub(q, s)
            }
        >
    }""")
    inputs = {"s": noise(4, 30), "a": noise(4, 6, 30), "b": noise(4, 30, 6)}
    assert_as_in_onnxruntime(model, inputs, device)


def test_a_transform_in_a_branch_is_run(device):
    vm = vm_of(
        """f (bool c, float[3, 50, 1] x) => (float[3, m, 2] y) {
        y = If(c) <
            then_branch = g () => (float[3, m, 2] a) { a = DFT <onesided = 1> (x) },
            else_branch = h () => (float[3, m, 2] b) { b = DFT(x) }
        >
    }""",
        device,
    )
    for chosen, transform in (True, np.fft.rfft), (False, np.fft.fft):
        (got,) = vm.run({"c": np.array(chosen), "x": noise(3, 50, 1)})
        np.testing.assert_allclose(
            got.numpy() @ [1, 1j], transform(noise(3, 50, 1)[..., 0]), atol=1e-4
        )


CONSTANT_BRANCHES = """f (bool c) => (float[2] y) <float[2] w = {1, 2}, int64[1] nine = {9}> {
    y = If(c) <
        then_branch = g () => (float[2] a) <float[2] own = {3, 4}> { a = Identity(own) },
        else_branch = h () => (float[2] b) { b = Reshape(w, nine) }
    >
}"""


def test_a_fault_in_a_branch_counts_only_when_it_is_taken():
    vm = vm_of(CONSTANT_BRANCHES)
    assert vm.run({"c": np.array(True)})[0].numpy().tolist() == [3, 4]
    with pytest.raises(ValueError, match=r"If node 0: Reshape node 0: .*cannot be reshaped"):
        vm.run({"c": np.array(False)})


def test_writing_to_an_output_leaves_a_branchs_constants_whole():
    vm, inputs = vm_of(CONSTANT_BRANCHES), {"c": np.array(True)}
    torch.from_dlpack(vm.run(inputs)[0]).zero_()
    assert vm.run(inputs)[0].numpy().tolist() == [3, 4]


ENDLESS = """z = Loop("", "", x) <body = h (int64 j, bool on, float a) => (bool more, float b) {
    more = Equal(a, a) b = Neg(a)
}>"""


@pytest.mark.parametrize(
    ("trips", "condition", "work"),
    [
        ('""', "again = Identity(go)", "z = Neg(v)"),
        ("vast", "again = Not(no)", "z = Neg(v)"),
        # The outer loop leaves few iterations for the inner one, whose end cannot be foreseen.
        ("most", "again = Identity(go)", ENDLESS),
    ],
)
def test_an_endless_loop_is_an_error(trips, condition, work):
    constants = f"int64 vast = {{{2**62}}}, int64 most = {{{2**22 - 99}}}, bool no = {{0}}"
    vm = vm_of(f"""f (float x) => (float y) <{constants}> {{
        y = Loop({trips}, "", x) <body = g (int64 i, bool go, float v) => (bool again, float z) {{
            {condition} {work}
        }}>
    }}""")
    with pytest.raises(ValueError, match="may have 4194304 iterations"):
        vm.run({"x": np.array(1, np.float32)})


def test_nesting_is_bounded_and_the_deepest_allowed_can_be_saved():
    def program(depth):
        functions = "".join(
            f"""<domain: "own", opset_import: ["": 20, "own": 1]> f{level} (c, x) => (y) {{
                y = If(c) <
                    then_branch = g () => (a) {{ a = {inner} }},
                    else_branch = h () => (b) {{ b = Abs(x) }}
                >
            }}"""
            for level in range(depth)
            for inner in [f"own.f{level - 1}(c, x)" if level else "Neg(x)"]
        )
        model = parsed(
            f"f (bool c, float x) => (float y) {{ y = own.f{depth - 1}(c, x) }} {functions}"
        )
        model.opset_import.add(domain="own", version=1)
        return rt.Program.from_onnx(model.SerializeToString())

    module = rt.Module({"main": program(32)})
    for _ in range(16):
        module = rt.Module({}, [module])
    main = rt.Module.from_bytes(module.to_bytes())["main"]
    assert main(np.array(True), np.array(2, np.float32)).numpy() == -2
    with pytest.raises(ValueError, match="nested 32 deep"):
        program(33)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("y = If(c) <then_branch = g () => (a) { a = Neg(x) }>", "takes the graphs"),
        ("y = Neg(x) <body = g () => (a) { a = Neg(x) }>", "takes no graph"),
        ("y = If(x) <then_branch = g () => (x) {}, else_branch = h () => (x) {}>", "one bool"),
        ("y = If(c) <then_branch = g () => (x) {}, else_branch = h () => (w) {}>", 'reads "w"'),
        ('y = Loop("", c, x) <body = g (i, go) => (go) {}>', "needs 2 output"),
        ('y = Loop("", c, x) <body = g (i, go) => (n, x) { n = Not(go) }>', "takes 2 input"),
        ("y = Scan(x) <num_scan_inputs = 2, body = g (a) => (a) {}>", "num_scan_inputs"),
    ],
)
def test_a_bad_node_is_refused_with_its_cause(node, cause):
    inputs = {"c": np.array(True), "x": noise(3)}
    with pytest.raises(ValueError, match=cause):
        vm_of(f"f (bool c, float[3] x) => (float y) {{ {node} }}").run(inputs)
