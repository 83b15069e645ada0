"""`dftops rewrite --check`. The rewriter's own tests plant the faults that it must find."""

import numpy as np
import onnx
import pytest
import torch
from rewriting import CASES, export, parse
from support import MODELS, dftops, noise, stored_rewrites


@pytest.fixture
def check(tmp_path):
    def check(model, *more, target="portable", status=0):
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tmp_path / "in.onnx")
            model = tmp_path / "in.onnx"
        arguments = [model, "-o", tmp_path / "out.onnx", "--for", target, "--check", *more]
        done = dftops("rewrite", *arguments, status=status)
        assert (tmp_path / "out.onnx").exists() == (status == 0)
        (tmp_path / "out.onnx").unlink(missing_ok=True)
        return done.stderr if status else done.stdout

    return check


@pytest.mark.sweep(most=12)
@pytest.mark.parametrize("target", ["onnxruntime", "portable"])
@pytest.mark.parametrize("case", CASES)
def test_each_case_passes(case, target, check):
    said = check(MODELS / case / "model.onnx", target=target)
    assert said.count("\nok ") >= (2 if "dynamic" in case else 1)


@pytest.mark.parametrize("target", ["tensorrt", "onnxruntime-tensorrt"])
def test_a_model_for_tensorrt_is_checked_and_so_is_an_upgrade(target, check):
    (old,) = (path for path in stored_rewrites("tensorrt") if path.stem == "lama_dynamic")
    assert check(MODELS / "lama_dynamic/model.onnx", target=target).count("\nok ") >= 4
    said = check(old, target=target)
    assert "needs no shape input any more" in said and said.count("\nok ") >= 2


def test_it_takes_shapes(check):
    model = MODELS / "lama_dynamic/model.onnx"
    assert "from 1x4x5x7" in check(model, "--shape", "input_0=1x4x5x7")
    assert "no input" in check(model, "--shape", "x=1", status=2)
    assert "none of the shapes" in check(model, "--shape", "input_0=3", status=2)


AROUND = {
    "NaN before": "a = Log(x) y = DFT(a)",
    "NaN after": "s = DFT(x) a = Abs(s) n = Neg(a) y = Sqrt(n)",
    "zeros before": "z = Sub(x, x) a = Relu(z) y = DFT(a)",
    "rounding magnified after": "s = DFT(x) a = Abs(s) m = Mul(a, huge) y = Sin(m)",
    "an operator that the runtime lacks": "a = Hardmax(x) s = DFT(a) b = Hardmax(s) y = DFT(b)",
    "another domain": "a = com.microsoft.QuickGelu(x) y = DFT(a)",
    "a sequence": "q = SequenceConstruct(x) a = SequenceAt(q, zero) y = DFT(a)",
    "a branch": """y = If(b) <then_branch = t () => (float[N, L, 2] p) { p = DFT(x) },
        else_branch = e () => (float[N, L, 2] q) { q = DFT<inverse = 1>(x) }>""",
    "a loop": """y = Loop(zero, b, x) <body = l (int64 i, bool go, float[N, L, 2] v)
        => (bool on, float[N, L, 2] w) { on = Identity(go) w = DFT(v) }>""",
}


@pytest.mark.parametrize("name", AROUND)
def test_what_is_around_a_region_does_not_decide(name, check):
    text = f"g (float[N, L, 2] x, bool b, string s0) => (float[N, L, 2] y) {{ {AROUND[name]} }}"
    said = check(parse(text, huge=np.float32(1e6), zero=0), target="onnxruntime")
    assert said.count("\nok ") >= 2 * AROUND[name].count("DFT")
    assert "NaN" not in said


def test_a_region_that_gives_only_nan_is_not_called_right(check):
    text = "g (float[2, 64, 1] x) => (float[2, ?, ?, 2] y) { y = STFT(x, hop, window) }"
    model = parse(text, hop=4, window=np.full(16, np.nan, np.float32))
    assert "NaN or infinite in every run" in check(model, status=2)


def test_axes_of_one_name_get_one_length(check):
    text = """g (float[B, L, 2] x, float[B] gains, float[L, 2] w) => (float[B, L, 2] y) {
        g = Unsqueeze(gains, axes) a = Mul(x, g) p = com.microsoft.ComplexMul(a, w) y = DFT(p) }"""
    said = check(parse(text, axes=[1, 2]), "--shape", "w=7x2")
    assert "x: 2x7x2 float32" in said and "gains: 2 float32" in said


def test_an_exported_recurrent_mask_is_checked_on_both_sides(check):
    layer, window = (
        torch.nn.LSTM(17, 17, batch_first=True).requires_grad_(False),
        torch.hann_window(32),
    )

    def denoise(x):
        z = torch.stft(x, 32, 8, window=window, return_complex=True)
        return torch.istft(z * layer(z.abs().mT)[0].mT.sigmoid(), 32, 8, window=window)

    assert check(export(denoise, torch.from_numpy(noise(2, 128)))).count("\nok ") >= 2


def test_it_takes_inputs_and_does_not_write_over_them(check, tmp_path):
    text = """g (float[N, L, 2] x, int64 n) => (float[N, ?, 2] y) { y = DFT(x, n) }"""
    np.savez(given := tmp_path / "given.npz", x=noise(5, 7, 2), n=9)
    assert "from 5x7x2 float32" in check(parse(text), "--input", given)
    np.save(zeros := tmp_path / "zeros.npy", np.zeros((1, 4, 2), np.float32))
    assert "all zeros" in check(parse(text), "--input", f"x={zeros}", status=2)
    arguments = [
        tmp_path / "in.onnx",
        "-o",
        given,
        "--for",
        "portable",
        "--check",
        "--input",
        given,
    ]
    assert "part of the input" in dftops("rewrite", *arguments, status=2).stderr


def test_a_resize_before_a_portable_transform_need_not_run(check):
    text = 'g (float[2, L, 1] x) => (float[2, ?, 2] y) { r = Resize(x, "", scales) y = DFT(r) }'
    assert "from 2x11x1 float32" in check(parse(text, scales=np.float32([1, 0.7, 1])))
