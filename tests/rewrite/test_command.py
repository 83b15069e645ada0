"""`dftops rewrite`, and the files that it reads and writes."""

import os
import shutil

import dftops as dftops_package
import numpy as np
import onnx
import pytest
from rewriting import data_sets, load, operators, parse, session
from support import MODELS, assert_close, dftops, joined, noise, pairs

CASE = "gfnet_dynamic_batch"


def rewrite(source, result, target="onnxruntime", *more, **options):
    return dftops("rewrite", source, "-o", result, "--for", target, *more, **options)


def assert_right(path, case=CASE):
    run = session(str(path), with_dftops=True)
    for inputs, (expected,) in data_sets(case):
        assert_close(run(*inputs)[0], expected)


def save_apart(case, folder):
    folder.mkdir()
    path = folder / "model.onnx"
    onnx.save(load(case), path, save_as_external_data=True, location="weights", size_threshold=64)
    return path


def test_it_says_what_it_did(tmp_path):
    result = tmp_path / "déjà vu.onnx"
    said = rewrite(MODELS / "lama_dynamic/model.onnx", result, "tensorrt").stdout
    assert 'fused   "output_0" is one Fft, from 2 DFT' in said
    assert "mended  the declared shapes" in said
    assert "nothing to rewrite" in rewrite(result, tmp_path / "again.onnx", "tensorrt").stdout
    assert (tmp_path / "again.onnx").read_bytes() == result.read_bytes()
    assert not rewrite(result, tmp_path / "plain.onnx", "portable").stderr


def test_it_says_what_it_left_and_why(tmp_path):
    text = """g (float[4, 6, 2] x) => (float[4, 6, 2] s, float[4, 6, 2] y, float[4, 4, 2] z) {
        s = DFT(x) y = DFT(s, "", zero) z = DFT<onesided = 1>(x) }"""
    onnx.save(parse(text, zero=0), tmp_path / "in.onnx")
    said = rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx").stdout
    assert 'left    "y" apart from "s": something else reads a value between the two' in said
    assert "left    DFT node 2: its input must be real" in said


@pytest.mark.parametrize("case", ["lama_dynamic", "afno", CASE, "istft_as_exported"])
def test_external_data_stays_external_and_reachable(case, tmp_path):
    source = save_apart(case, tmp_path / "a")
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    (tmp_path / "b").mkdir()
    for result in tmp_path / "a/out.onnx", tmp_path / "b/out.onnx":
        rewrite(source, result)
        assert_right(result, case)
        model = onnx.load(result, load_external_data=False)
        assert "ScatterND" not in operators(model)
        # The weights of the others are arranged anew, and those are stored in the model.
        is_external = any(each.external_data for each in model.graph.initializer)
        assert is_external == (case == "lama_dynamic")
    assert before == {path: path.read_bytes() for path in before}


def test_a_pipe_gets_no_model_whose_data_would_be_missing(tmp_path):
    source = save_apart("lama_dynamic", tmp_path / "a")
    os.mkfifo(tmp_path / "pipe")
    assert "name a file" in rewrite(source, tmp_path / "pipe", status=2).stderr
    rewrite(source, os.devnull)


def save_affine(path, scale, shift):
    """As an exporter does: small constants in the model, and large ones in a file beside it."""
    text = "g (float[8, 8, 2] x) => (float[8, 8, 2] y) { s = DFT(x) m = Mul(s, a) y = Add(m, b) }"
    model = parse(text, a=np.float32(scale), b=np.full((8, 8, 2), shift, np.float32))
    path.with_name("weights").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=256)


def assert_affine(model, scale, shift):
    x = noise(8, 8, 2)
    (got,) = session(model if isinstance(model, bytes) else str(model), with_dftops=True)(x)
    assert_close(got, scale * pairs(np.fft.fft(joined(x))) + shift)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("folder", ["a", "b"])
def test_the_result_stands_alone_and_replaces_its_own_files(folder, tmp_path):
    source, result = tmp_path / "a/model.onnx", tmp_path / folder / "out.onnx"
    for name in "ab":
        (tmp_path / name).mkdir()
    for number in 1, 2, 3:
        save_affine(source, number, 10 * number)
        rewrite(source, result)
        in_memory = dftops_package.rewrite(source, "onnxruntime")
        save_affine(source, 0, 0)
        assert_affine(result, number, 10 * number)
        assert_affine(in_memory, number, 10 * number)
    assert [name for name in names_in(result.parent) if "out" in name] == [
        "out.onnx",
        "out.onnx.data",
    ]
    rewrite(MODELS / "afno/model.onnx", result)
    assert not result.with_name("out.onnx.data").exists()


def test_bytes_that_would_share_the_originals_data_are_refused(tmp_path):
    save_affine(source := tmp_path / "model.onnx", 1, 10)
    with pytest.raises(ValueError, match="give its path"):
        dftops_package.rewrite(source.read_bytes(), "portable")


def test_the_data_of_a_renamed_result_is_not_replaced(tmp_path):
    source, result = tmp_path / "model.onnx", tmp_path / "out.onnx"
    save_affine(source, 1, 10)
    rewrite(source, result)
    result.rename(tmp_path / "kept.onnx")
    for number in 2, 3:
        save_affine(source, number, 10 * number)
        rewrite(source, result)
    assert_affine(tmp_path / "kept.onnx", 1, 10)
    assert_affine(result, 3, 30)
    assert len(list(tmp_path.glob("out.onnx.data*"))) == 2


def test_the_inputs_data_is_not_replaced_though_it_has_the_outputs_name(tmp_path):
    source, result = tmp_path / "model.onnx", tmp_path / "out.onnx"
    save_affine(source, 2, 20)
    rewrite(source, result)
    shutil.copy(result, source)
    rewrite(source, result, "portable")
    for model in source, result:
        assert_affine(model, 2, 20)


def test_data_from_several_files_is_gathered(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { s = Add(x, p) y = Mul(s, q) }")
    for name, value in ("p", 1), ("q", 3):
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=[4], data_location=1)
        tensor.external_data.add(key="location", value=name)
        np.full(4, value, np.float32).tofile(tmp_path / name)
    onnx.save(model, tmp_path / "model.onnx")
    rewrite(tmp_path / "model.onnx", tmp_path / "out.onnx")
    (tmp_path / "p").unlink()
    (got,) = session(str(tmp_path / "out.onnx"), with_dftops=False)(np.float32([0, 1, 2, 3]))
    assert got.tolist() == [3, 6, 9, 12]
    assert (
        "cannot be read" in rewrite(tmp_path / "model.onnx", tmp_path / "new.onnx", status=2).stderr
    )
    assert not list(tmp_path.glob("new*"))


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    for name in "links", "store", "elsewhere":
        (tmp_path / name).mkdir()
    save_affine(model := tmp_path / "links/model.onnx", 2, 20)
    for number, file in enumerate([model, data := model.with_name("weights")]):
        file.rename(tmp_path / f"store/{number}")
        file.symlink_to(f"../store/{number}")
    rewrite(model, tmp_path / "out.onnx", "portable", "--check")
    assert_affine(tmp_path / "out.onnx", 2, 20)
    dftops("run", model, "--device", "cpu")
    dftops_package.runtime.Program.from_onnx(model)

    data.resolve().rename(tmp_path / "elsewhere/1")
    data.unlink()
    data.symlink_to("../elsewhere/1")
    assert "inside the model's folder" in rewrite(model, tmp_path / "out.onnx", status=2).stderr


def test_weights_of_over_two_gigabytes_are_not_held_in_memory(tmp_path):
    text = """g (float[4, 6, 1] x, int64 i) => (float[4, 4, 2] y) {
        s = DFT<onesided = 1>(x) w = Gather(table, i) y = Add(s, w) }"""
    model, count = parse(text), (1 << 29) + 1
    table = model.graph.initializer.add(name="table", data_type=1, dims=[count], data_location=1)
    table.external_data.add(key="location", value="table")
    onnx.save(model, tmp_path / "in.onnx")
    with open(tmp_path / "table", "wb") as sparse:
        sparse.truncate(4 * count)
    within_one_gigabyte = ["prlimit", f"--data={1 << 30}"]
    rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx", on=within_one_gigabyte)
    result = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    assert [each.dims for each in result.graph.initializer] == [table.dims]
    assert (tmp_path / "out.onnx.data").stat().st_size == 4 * count
    (tmp_path / "out.onnx.data").unlink()
    assert operators(result)["Fft"] == 1


@pytest.mark.parametrize("name", ["model.onnx", "weights", "link"])
def test_the_input_is_never_the_output(name, tmp_path):
    source = save_apart("afno", tmp_path / "a")
    (source.parent / "link").symlink_to(source)
    before = (source.parent / name).read_bytes()
    assert "part of the input" in rewrite(source, source.parent / name, status=2).stderr
    assert (source.parent / name).read_bytes() == before


def test_a_failure_leaves_the_old_output_whole(tmp_path):
    result = tmp_path / "out.onnx"
    result.write_text("old")
    refused = rewrite(MODELS / "dft_ifft2_complex_f64/model.onnx", result, "tensorrt", status=2)
    assert "float64" in refused.stderr
    small_disk = ["bash", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-"]
    rewrite(MODELS / "afno/model.onnx", result, status=2, on=small_disk)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_failure_leaves_the_old_output_its_data(tmp_path):
    source, result = save_apart("lama_dynamic", tmp_path / "a"), tmp_path / "out.onnx"
    rewrite(source, result)
    # The data fits under this limit, and the portable model does not.
    blocks = result.with_name("out.onnx.data").stat().st_size // 1024 + 1
    small_disk = ["bash", "-c", f'trap "" XFSZ; ulimit -f {blocks}; exec "$@"', "-"]
    rewrite(source, result, "portable", status=2, on=small_disk)
    assert names_in(tmp_path) == ["a", "out.onnx", "out.onnx.data"]
    assert_right(result, "lama_dynamic")


def test_what_is_no_model_is_named(tmp_path):
    shutil.make_archive(tmp_path / "checkpoint", "zip", MODELS / "afno")
    refused = rewrite(tmp_path / "checkpoint.zip", tmp_path / "out.onnx", status=2)
    assert "checkpoint.zip: this is not an ONNX model: it is a zip archive" in refused.stderr


def test_a_graph_of_fifty_thousand_nodes_is_rewritten(tmp_path):
    layers = 6250
    layer = """u{k} = Unsqueeze(x{k}, last) s{k} = DFT<onesided = 1>(u{k}) a{k} = Abs(s{k})
        n{k} = Shape<start = 1, end = 2>(x{k}) m{k} = Squeeze(n{k})
        r{k} = DFT<onesided = 1, inverse = 1>(a{k}, m{k}) q{k} = Squeeze(r{k}, last)
        x{next} = Tanh(q{k})"""
    body = "\n".join(layer.format(k=k, next=k + 1) for k in range(layers))
    model = parse(f"g (float[B, L] x0) => (float[B, L] x{layers}) {{ {body} }}", last=[-1])
    assert len(model.graph.node) == 50_000
    onnx.save(model, tmp_path / "in.onnx")
    rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert operators(onnx.load(tmp_path / "out.onnx"))["Fft"] == 2 * layers
