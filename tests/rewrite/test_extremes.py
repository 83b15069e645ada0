"""Small models that declare what is huge, empty or endless. test_damage.py seeks more at random."""

import dftops
import numpy as np
import onnx
import pytest
import support
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from rewriting import operators, parse, session
from support import joined, noise, pairs

FUNCTION = '<domain: "local", opset_import: ["": 20, "local": 1]>'
CALLER = "g (float[4, 2] x, bool b) => (float[4, 2] y) {{ y = local.f0{}(x, b) }}"
STFT = "g (float[1, 8, 1] x) => (float[1, ?, ?, 2] y) { y = STFT(x, hop) }"


@pytest.fixture
def rewrite(tmp_path):
    """In a process of its own, with bounded memory and time. Gives the model, or the refusal."""

    def rewrite(model, target="portable", status=0):
        onnx.save(model, tmp_path / "in.onnx")
        arguments = ["rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--for", target]
        bounded = ["prlimit", f"--data={3 << 30}", "--core=0"]
        done = support.dftops(*arguments, on=bounded, status=status, timeout=120)
        return done.stderr if status else onnx.load(tmp_path / "out.onnx")

    return rewrite


def test_a_hop_of_zero_is_left_to_the_host():
    given = parse(STFT, hop=0).SerializeToString()
    assert dftops.rewrite(given, target="portable") == given


def test_a_hop_of_zero_in_a_vector_fails_in_the_host(rewrite):
    result = rewrite(parse(STFT, hop=[0, 0]), "onnxruntime")
    with pytest.raises(Fail, match="division by zero"):
        session(result, with_dftops=True)(noise(1, 8, 1))


def test_an_empty_axis_with_a_huge_length_needs_no_table(rewrite):
    text = f"""g (float[0, 2] x) => (float[?, 2] y) {{
        y = dftops.Fft<axes = [0], lengths = [{2**40}]>(x) }}"""
    result = rewrite(parse(text))
    assert "Fft" not in operators(result) and result.ByteSize() < 10_000


@pytest.mark.parametrize("length", [2**50, 2**62 + 135])
def test_the_low_modes_of_a_huge_length_are_right(length, rewrite):
    text = f"""g (float[200, 2] x) => (float[200, 2] y) {{
        y = dftops.Fft<axes = [0], lengths = [{length}], modes = [200]>(x) }}"""
    x, places = noise(200, 2), np.arange(200)
    (got,) = session(rewrite(parse(text)), with_dftops=False)(x)
    roots = np.exp(-2j * np.pi * np.outer(places, places) / length)
    support.assert_close(got, pairs(roots @ joined(x)))


def test_an_envelope_of_too_many_terms_is_not_summed(rewrite):
    n = 1 << 20
    text = f"""g (float[1, {n // 2 + 1}, {n}, 2] x, float[{2 * n - 1}] envelope)
        => (float[1, 1, 1, ?] y) {{
        r = DFT<inverse = 1, onesided = 1>(x, n, one) frames = Squeeze(r, last)
        sum = Col2Im(frames, image, block) y = Div(sum, envelope) }}"""
    model = parse(text, n=n, one=1, last=[-1], image=[1, 2 * n - 1], block=[1, n])
    assert operators(rewrite(model, "onnxruntime")).keys() >= {"Istft", "Div"}


@pytest.mark.parametrize(
    "call",
    [
        "y = local.f0(s, b)",
        "y = If(b) <then_branch = a () => (float[4, 2] p) { p = local.f0(s, b) }>",
    ],
)
def test_a_function_that_calls_itself_is_refused(call, rewrite):
    model = parse(CALLER.format(""), 20, f"{FUNCTION} f0 (x, b) => (y) {{ s = DFT(x) {call} }}")
    assert "call themselves" in rewrite(model, status=2)


def test_calls_that_would_copy_a_constant_to_16_gigabytes_are_refused(rewrite):
    twice = "f{0} (x, b) => (y) {{ s = local.f{1}(x, b) y = local.f{1}(s, b) }}"
    last = "f10 (x, b) => (y) { c = Constant<value = float {0}>() y = DFT(x) }"
    functions = [*(twice.format(k, k + 1) for k in range(10)), last]
    model = parse(CALLER.format(""), 20, "".join(FUNCTION + each for each in functions))
    sixteen_megabytes = numpy_helper.from_array(np.zeros(1 << 22, np.float32))
    model.functions[-1].node[0].attribute[0].t.CopyFrom(sixteen_megabytes)
    assert "too large to inline" in rewrite(model, status=2)


def test_a_graph_that_is_an_argument_is_not_put_inside_itself(rewrite):
    use = "If<then_branch: graph = @branch>(b)"
    caller = CALLER.format(f"<branch = a () => (float[4, 2] p) {{ p = {use} }}>")
    function = f"{FUNCTION} f0 <branch> (x, b) => (y) {{ s = DFT(x) y = {use} }}"
    assert operators(rewrite(parse(caller, 20, function), "onnxruntime"))["If"] == 2


def test_a_name_that_a_subgraph_reads_and_then_makes_is_no_constant(rewrite):
    text = """g (float[2, 6, 2] x, bool b) => (float[2, 6, 2] y) {
        y = If(b) <then_branch = a () => (float[2, 6, 2] p) {
            gain = Gather<axis = -1>(k, zero) s = DFT(x) p = Mul(s, gain)
            k = Constant<value = float[1, 1, 1] {5}>() }> }"""
    found = operators(rewrite(parse(text, k=np.float32([2]), zero=0), "onnxruntime"))
    assert found == {"If": 1, "Gather": 1, "Fft": 1, "Mul": 1}
