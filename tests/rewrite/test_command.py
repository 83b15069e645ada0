"""`dftops rewrite`, and the files that it reads and writes."""

import shutil

import numpy as np
import onnx
import pytest
from rewriting import CASES, data_sets, load, operators, parse, session
from support import MODELS, assert_close, dftops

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
    assert "quadratic" in rewrite(result, tmp_path / "plain.onnx", "portable").stderr


def test_it_says_what_it_left_and_why(tmp_path):
    text = """g (float[4, 6, 2] x) => (float[4, 6, 2] s, float[4, 6, 2] y, float[4, 4, 2] z) {
        s = DFT(x) y = DFT(s, "", zero) z = DFT<onesided = 1>(x) }"""
    onnx.save(parse(text, zero=0), tmp_path / "in.onnx")
    said = rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx").stdout
    assert 'left    "s" between two parts of a chain, since something else reads it' in said
    assert "whose arguments are not valid" in said


@pytest.mark.parametrize("target", ["onnxruntime", "portable"])
@pytest.mark.parametrize("case", CASES)
def test_the_check_passes(case, target, tmp_path):
    said = rewrite(MODELS / case / "model.onnx", tmp_path / "out.onnx", target, "--check").stdout
    assert said.count("\nok ") >= (2 if "dynamic" in case else 1)


def test_the_check_takes_shapes(tmp_path):
    arguments = MODELS / "lama_dynamic/model.onnx", tmp_path / "out.onnx", "tensorrt", "--check"
    assert "1x4x5x7" in rewrite(*arguments, "--shape", "input_0=1x4x5x7").stdout
    assert "no input" in rewrite(*arguments, "--shape", "x=1", status=2).stderr
    assert "none of the shapes" in rewrite(*arguments, "--shape", "input_0=3", status=2).stderr


def test_a_check_that_fails_writes_nothing(tmp_path):
    # The sine of a huge multiple shows the last bits, which a product of matrices rounds otherwise.
    text = """g (float[4, 60, 2] x) => (float[4, 60, 2] y) {
        s = DFT(x) a = Abs(s) m = Mul(a, huge) y = Sin(m) }"""
    onnx.save(parse(text, huge=np.float32(1e6)), tmp_path / "in.onnx")
    done = rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx", "portable", "--check", status=1)
    assert "WRONG" in done.stdout
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("case", ["afno", CASE, "istft_as_exported"])
def test_external_data_stays_external_and_reachable(case, tmp_path):
    source = save_apart(case, tmp_path / "a")
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    (tmp_path / "b").mkdir()
    for result in tmp_path / "a/out.onnx", tmp_path / "b/out.onnx":
        rewrite(source, result)
        assert_right(result, case)
        model = onnx.load(result, load_external_data=False)
        assert "ScatterND" not in operators(model)
        assert any(each.external_data for each in model.graph.initializer) == (case == "afno")
    assert before == {path: path.read_bytes() for path in before}


def test_another_file_of_the_same_name_is_not_replaced(tmp_path):
    source, other = save_apart("afno", tmp_path / "a"), tmp_path / "weights"
    other.write_text("of another model")
    for _ in range(2):
        rewrite(source, tmp_path / "out.onnx")
        assert_right(tmp_path / "out.onnx", "afno")
    assert other.read_text() == "of another model"
    assert len(list(tmp_path.glob("weights*"))) == 2


def test_a_renamed_file_may_take_the_name_of_another(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { s = Add(x, p) y = Mul(s, q) }")
    (tmp_path / "a").mkdir()
    for name, location, value in ("p", "weights", 1), ("q", "weights.1", 3):
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=[4], data_location=1)
        tensor.external_data.add(key="location", value=location)
        np.full(4, value, np.float32).tofile(tmp_path / "a" / location)
    onnx.save(model, tmp_path / "a/model.onnx")
    (tmp_path / "weights").write_text("of another model")
    rewrite(tmp_path / "a/model.onnx", tmp_path / "out.onnx")
    (got,) = session(str(tmp_path / "out.onnx"), with_dftops=False)(np.float32([0, 1, 2, 3]))
    assert got.tolist() == [3, 6, 9, 12]


def test_weights_of_over_two_gigabytes_are_not_read(tmp_path):
    text = """g (float[4, 6, 1] x, int64 i) => (float[4, 4, 2] y) {
        s = DFT<onesided = 1>(x) w = Gather(table, i) y = Add(s, w) }"""
    model, count = parse(text), 3 << 28
    table = model.graph.initializer.add(name="table", data_type=1, dims=[count], data_location=1)
    table.external_data.add(key="location", value="table")
    onnx.save(model, tmp_path / "in.onnx")
    with open(tmp_path / "table", "wb") as sparse:
        sparse.truncate(4 * count)
    within_one_gigabyte = ["prlimit", f"--data={1 << 30}"]
    rewrite(tmp_path / "in.onnx", tmp_path / "out.onnx", on=within_one_gigabyte)
    result = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    assert list(result.graph.initializer) == [table]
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
