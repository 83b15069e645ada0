"""How a model for TensorRT gives free lengths, and the domain of its nodes."""

import dftops.onnxruntime
import numpy as np
import onnx
import pytest
from dftops import runtime as rt
from rewriting import check_answers, load, parse, rewritten, session
from support import assert_close, noise, stored_rewrites

PROVIDER = "onnxruntime-tensorrt"
SHAPE_INPUTS = "tensorrt_plugin_shape_input_indices"
WITH_FREE_LENGTHS = ["lama_dynamic", "fno1d_dynamic", "long_conv_dynamic"]


def count_with(attribute, model):
    return sum(each.name == attribute for node in model.graph.node for each in node.attribute)


def in_the_vm(model, folder):
    onnx.save(model, folder / "model.onnx")
    function = rt.Vm(rt.Program.from_onnx(folder / "model.onnx")).function()
    return lambda *inputs: [function(*inputs).numpy()]


def in_our_session(model):
    made = dftops.onnxruntime.InferenceSession(model.SerializeToString())
    names = [each.name for each in made.get_inputs()]
    return lambda *inputs: made.run(None, dict(zip(names, inputs, strict=True)))


@pytest.mark.parametrize("case", WITH_FREE_LENGTHS)
def test_lengths_in_a_shape_serve_every_other_host_too(case, tmp_path):
    model = rewritten(load(case), "tensorrt")
    assert count_with("lengths_in_shape", model) > 0
    check_answers(session(rewritten(model, "onnxruntime"), with_dftops=True), case)
    check_answers(in_our_session(model), case)
    check_answers(in_the_vm(model, tmp_path), case)
    check_answers(session(rewritten(model, "portable"), with_dftops=False), case)


def test_a_model_of_the_first_release_is_upgraded():
    upgraded = 0
    for path in stored_rewrites("tensorrt"):
        old = onnx.load(path)
        new = rewritten(old, "tensorrt")
        assert count_with(SHAPE_INPUTS, new) == 0
        assert count_with("lengths_in_shape", new) == count_with(SHAPE_INPUTS, old)
        upgraded += count_with(SHAPE_INPUTS, old)
        for model in old, new:
            check_answers(in_our_session(model), path.stem)
    assert upgraded >= 2


@pytest.mark.parametrize("declared", ["int64[1]", "int32[1]", "int64"])
def test_a_length_that_is_an_input_of_the_model(declared):
    text = f"""g (float[3, 8] x, {declared} n) => (float[3, ?, 2] y) {{
        y = dftops.Fft<axes = [1], lengths = [-1], real_input = 1, onesided = 1>(x, n)
    }}"""
    x, n = noise(3, 8), np.full([1] * declared.count("["), 11, declared[:5])
    model = rewritten(parse(text), "tensorrt")
    portable = rewritten(model, "portable")
    spectrum = np.fft.rfft(x.astype(np.float64), 11)
    for run in session(model, with_dftops=True), session(portable, with_dftops=False):
        assert_close(run(x, n)[0], np.stack([spectrum.real, spectrum.imag], -1))


@pytest.mark.parametrize("case", ["lama_dynamic", "contrib_afno", "contrib_rfft2"])
def test_the_provider_finds_typed_nodes_in_its_own_domain(case, tmp_path):
    model = rewritten(load(case), PROVIDER)
    assert {(each.domain, each.version) for each in model.opset_import if each.domain} == {
        ("trt.plugins", 1)
    }
    # The provider's operators infer no types.
    declared = [*model.graph.value_info, *model.graph.output]
    typed = {each.name for each in declared if each.type.tensor_type.elem_type}
    plugins = [node for node in model.graph.node if node.domain]
    assert plugins
    assert all(node.domain == "trt.plugins" and node.output[0] in typed for node in plugins)
    check_answers(in_the_vm(model, tmp_path), case)
    check_answers(session(rewritten(model, "onnxruntime"), with_dftops=True), case)


def test_a_model_that_was_moved_to_that_domain_by_hand_is_upgraded():
    (path,) = (path for path in stored_rewrites("tensorrt") if path.stem == "lama_dynamic")
    old = onnx.load(path)
    for each in [*old.graph.node, *old.opset_import]:
        each.domain = each.domain.replace("dftops", "trt.plugins")
    new = rewritten(old, PROVIDER)
    assert count_with("lengths_in_shape", new) == count_with(SHAPE_INPUTS, old) > 0


@pytest.mark.parametrize("target", [PROVIDER, "portable"])
def test_another_librarys_plugin_of_the_same_name_is_left_alone(target):
    model = parse("g (float[8] x) => (float[8] y) { y = trt.plugins.Fft<radix = 2>(x) }")
    model.opset_import.add(domain="trt.plugins", version=1)
    given = model.SerializeToString()
    assert dftops.rewrite(given, target) == given
