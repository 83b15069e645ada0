"""The tensor cache by itself. tests/tvm sets it against TVM's."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
from dftops import runtime as rt
from numpy.testing import assert_array_equal
from support import ROOT

WEIGHTS = {f"param_{k}": np.arange(k, k + 6, dtype=np.float32).reshape(2, 3) for k in range(11)}
WEIGHTS["tokens é"] = np.array([1, 2, 3], np.int8)


def cache_of(arrays):
    cache = rt.TensorCache()
    cache.update(arrays)
    return cache


def assert_holds(folder, arrays):
    cache = rt.TensorCache()
    cache.load(folder)
    assert set(cache) == set(arrays)
    for name, array in arrays.items():
        assert_array_equal(cache[name], array, strict=True)


def test_it_saves_and_loads_on_any_device_with_progress(device, tmp_path):
    saved, loaded, cache = [], [], rt.TensorCache()
    on_device = cache_of({name: rt.tensor(array, device) for name, array in WEIGHTS.items()})
    on_device.save(tmp_path, shard_bytes=100, metadata=[1], progress=lambda *n: saved.append(n))
    assert cache.load(tmp_path, device, progress=lambda *n: loaded.append(n)) == [1]
    assert saved == loaded == [(done, 267) for done in (0, 96, 192, 267)]
    assert {tensor.device for tensor in cache.values()} == {device}
    assert_holds(tmp_path, WEIGHTS)


def test_tensors_are_kept_by_name():
    cache = cache_of(WEIGHTS)
    assert [each.numpy()[0, 0] for each in cache.parameters("param")] == list(range(11))
    assert [each.shape for each in cache.parameters_by_name(["tokens é", "param_1"])] == [
        (3,),
        (2, 3),
    ]
    del cache["param_2"]
    assert (len(cache.parameters("param")), len(cache.parameters("param", 1))) == (2, 1)
    with pytest.raises(KeyError, match="param_2"):
        cache.parameters("param", 3)
    cache.clear()
    assert (len(cache), cache.get("param_1")) == (0, None)


def test_a_cancelled_save_or_load_changes_nothing(tmp_path):
    def cancel(done_bytes, total_bytes):
        if done_bytes > 100:
            raise KeyboardInterrupt

    cache_of(WEIGHTS).save(tmp_path, shard_bytes=100)
    negated = cache_of({name: -array for name, array in WEIGHTS.items()})
    with pytest.raises(KeyboardInterrupt):
        negated.save(tmp_path, shard_bytes=100, progress=cancel)
    assert_holds(tmp_path, WEIGHTS)
    with pytest.raises(KeyboardInterrupt):
        negated.load(tmp_path, progress=cancel)
    assert_array_equal(negated["param_0"], -WEIGHTS["param_0"])


def test_saving_again_leaves_no_old_shards_and_spares_other_files(tmp_path):
    (tmp_path / "params_shard_0.bin").write_text("someone else's")
    for shard_bytes in 100, 1000:
        cache_of(WEIGHTS).save(tmp_path, shard_bytes=shard_bytes)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("shard", "record", "words"),
    [
        ({"md5sum": "0" * 32}, {}, "checksum"),
        ({"nbytes": 2**60}, {}, "has 267 bytes"),
        ({"dataPath": "../shard.bin"}, {}, "outside its folder"),
        ({"dataPath": "/shard.bin"}, {}, "outside its folder"),
        ({"format": "zip"}, {}, "unknown format"),
        ({}, {"byteOffset": 2**64 - 1}, "outside its shard"),
        ({}, {"nbytes": 267}, "smaller than its tensors"),
        ({}, {"shape": [2**30, 2**20]}, "but there are 24"),
        ({}, {"dtype": "float8_e5m2"}, "float8_e5m2"),
        ({}, {"name": "param_1"}, "listed twice"),
    ],
)
def test_a_damaged_cache_is_refused(tmp_path, shard, record, words):
    cache_of(WEIGHTS).save(tmp_path)
    manifest = json.loads((tmp_path / "tensor-cache.json").read_bytes())
    manifest["records"][0].update(shard)
    manifest["records"][0]["records"][0].update(record)
    (tmp_path / "tensor-cache.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=words):
        rt.TensorCache().load(tmp_path)


def test_metadata_may_hold_the_numbers_that_python_adds_to_json(tmp_path):
    cache_of(WEIGHTS).save(tmp_path)
    manifest = json.loads((tmp_path / "tensor-cache.json").read_bytes())
    manifest["metadata"] = {"NaN": [np.nan, np.inf, -np.inf]}
    (tmp_path / "tensor-cache.json").write_text(json.dumps(manifest))
    assert rt.TensorCache().load(tmp_path) == {"NaN": [None, np.inf, -np.inf]}
    assert_holds(tmp_path, WEIGHTS)


def test_a_link_may_lead_only_to_a_hubs_store(tmp_path):
    for store, is_allowed in (("blobs", True), ("secrets", False)):
        folder = tmp_path / "snapshots" / store
        cache_of(WEIGHTS).save(folder)
        (shard,) = folder.glob("*.bin")
        (tmp_path / store).mkdir()
        shard.symlink_to(shard.rename(tmp_path / store / "shard"))
        with nullcontext() if is_allowed else pytest.raises(ValueError, match="outside its folder"):
            assert_holds(folder, WEIGHTS)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"tensor-cache\.json"):
        rt.TensorCache().load(tmp_path)


def test_the_first_releases_cache_opens_even_after_an_editor(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/tensor-cache-1", tmp_path / "a é")
    assert_holds(folder, WEIGHTS)
    manifest = folder / "tensor-cache.json"
    manifest.write_text(manifest.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert_holds(manifest, WEIGHTS)


@pytest.mark.parametrize(
    ("contents", "found"),
    [
        ((60).to_bytes(8, "little") + b'{"weight":{"dtype":"F32"', "safetensors"),
        (b"PK\3\4" + bytes(26), "zip archive"),
        (b'{"weight_map": {}}', 'lists no "records"'),
        (b'{\n"records": [', "cut short, at line 2"),
        (b"a,b\n1,2\n", "it is text"),
    ],
)
def test_another_format_is_named_beside_the_one_that_is_taken(tmp_path, contents, found):
    (tmp_path / "weights").write_bytes(contents)
    with pytest.raises(ValueError, match=f"{found}.*tensor-cache.json"):
        rt.TensorCache().load(tmp_path / "weights")
