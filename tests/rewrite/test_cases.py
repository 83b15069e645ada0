"""The models of tests/models, rewritten for each host."""

import dftops
import pytest
from dftops import runtime as rt
from rewriting import CASES, attributes, check_answers, load, operators, rewritten, session
from support import stored_rewrites

FLOAT64 = "dft_ifft2_complex_f64"


@pytest.mark.parametrize("target", ["onnxruntime", "portable"])
@pytest.mark.parametrize("case", CASES)
def test_the_answers_stay(case, target):
    model = rewritten(load(case), target)
    assert not {"DFT", "STFT", "ScatterND", "Col2Im"} & set(operators(model))
    if target == "portable":
        assert [each.domain for each in model.opset_import] == [""]
    check_answers(session(model, with_dftops=target != "portable"), case)


@pytest.mark.parametrize("path", stored_rewrites("onnxruntime"), ids=lambda path: path.stem)
def test_what_the_first_release_rewrote_still_runs(path):
    check_answers(session(path, with_dftops=True), path.stem)
    in_the_vm = rt.Vm(rt.Program.from_onnx(path)).function()
    check_answers(lambda *inputs: [in_the_vm(*inputs).numpy()], path.stem)


@pytest.mark.parametrize("case", [case for case in CASES if case != FLOAT64])
def test_tensorrt_gets_only_what_its_parser_passes_on(case):
    model = rewritten(load(case), "tensorrt")
    assert not {"DFT", "STFT", "ScatterND", "Col2Im"} & set(operators(model))
    for node in (node for node in model.graph.node if node.domain == "dftops"):
        found = {each.name: each for each in node.attribute}
        for each in found.values():
            assert each.type in (each.INT, each.FLOAT, each.STRING) or len(each.ints) > 0
        lengths = list(found["lengths"].ints) if "lengths" in found else []
        assert "tensorrt_plugin_shape_input_indices" not in found
        assert ("lengths_in_shape" in found) == (-1 in lengths)


def test_tensorrt_is_refused_float64_with_the_reason():
    with pytest.raises(ValueError, match="float64, which TensorRT does not have"):
        dftops.rewrite(load(FLOAT64).SerializeToString(), target="tensorrt")


@pytest.mark.parametrize(
    ("case", "operator", "expected"),
    [
        ("dft_rfft_axis0_prime", "Fft", {"axes": [0], "norm": b"forward", "scale": 1}),
        ("dft_irfft_odd", "Fft", {"lengths": [13], "norm": b"ortho", "scale": 1}),
        ("dft_rfft2_fp16_cast", "Fft", {"axes": [2, 3]}),
        ("dft_ifft2_complex_f64", "Fft", {"axes": [1, 2], "norm": b"ortho", "scale": 1}),
        ("gfnet_dynamic_batch", "SpectralFilter", {"axes": [1, 2], "scale": 1}),
        ("contrib_filter3d", "SpectralFilter", {"lengths": [5, 6, 10]}),
        ("stft_rank2_signal", "Stft", {"pad_length": 32, "norm": b"ortho", "perm": [0, 2, 1]}),
        ("istft_as_exported", "Istft", {"pad_length": 16, "envelope": 1, "perm": [0, 2, 1]}),
    ],
)
def test_a_chain_is_one_node(case, operator, expected):
    model = rewritten(load(case), "onnxruntime")
    assert operators(model) == {operator: 1}
    assert attributes(model, operator).items() >= expected.items()


@pytest.mark.parametrize(
    ("case", "ours", "gone"),
    [
        ("lama_dynamic", {"Fft": 2}, ["Sqrt", "Mul", "Slice"]),
        ("fno1d_dynamic", {"Fft": 2}, ["Slice", "Pad"]),
        ("fno3d", {"Fft": 2}, ["Slice", "Pad"]),
        ("contrib_afno", {"Fft": 2}, ["Transpose", "Div", "Mul"]),
        ("fnet_dynamic", {"Fft": 1}, ["Expand", "Concat"]),
        ("long_conv_dynamic", {"Fft": 1, "SpectralFilter": 1}, ["Pad", "Sub"]),
        ("dft_shared_spectrum", {"Fft": 2}, ["Sqrt", "Shape"]),
        ("vocos_head_dynamic", {"Istft": 1}, ["Div", "Slice"]),
        ("whisper_log_mel_dynamic", {"Stft": 1}, ["Pad", "Reshape", "Transpose"]),
    ],
)
def test_what_wraps_a_transform_is_folded_in(case, ours, gone):
    model = rewritten(load(case), "onnxruntime")
    found = operators(model)
    assert {node.op_type: found[node.op_type] for node in model.graph.node if node.domain} == ours
    assert not set(gone) & set(found)
