"""`dftops.rpc`, with a native peer."""

import multiprocessing
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import workloads
from dftops import rpc
from dftops import runtime as rt
from numpy.testing import assert_array_equal
from rpc_programs import Command
from support import ROOT, run

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def remote(proxy, peer):
    with rpc.connect(proxy.address) as session:
        yield session


@pytest.mark.parametrize("device", ["cpu", "cuda", "webgpu"])
def test_a_native_peer_computes_on_its_device(proxy, start_peer, device):
    start_peer(proxy, device)
    with rpc.connect(proxy.address, timeout=300) as remote:
        assert remote.device.startswith(f"{device}, ")
        for workload in workloads.ALL:
            workload(remote)


def test_the_example_runs(proxy, peer):
    assert "seconds" in run(sys.executable, ROOT / "examples/rpc.py", proxy.address).stdout


def test_tensors_come_back_as_they_went(remote):
    dtypes = ["bool", "uint8", "int16", "int64", "float16", "float64"]
    for x in [*map(X.astype, dtypes), X.T, X[:, ::-2], X[:0], X[1, 1]]:
        assert_array_equal(remote.tensor(x).numpy(), x, strict=True)
    assert_array_equal(remote.tensor(X * 1j).numpy(), np.stack([0 * X, X], -1))
    assert_array_equal(remote.tensor(rt.tensor(X)).download(), X)


def test_lists_of_tensors_travel_both_ways(remote):
    joined = remote.get_function("dftops.sampling.concat_embeddings")([remote.tensor(X), X])
    assert_array_equal(joined.numpy(), np.vstack([X, X]))
    parts = remote.get_function("onnx.Split")(joined, (1, 3))
    assert [part.shape for part in parts] == [(1, 3), (3, 3)]


def test_a_failed_request_is_the_usual_exception_and_the_session_goes_on(remote):
    x, matmul = remote.tensor(X), remote.get_function("dftops.matmul")
    endless = []
    endless.append(endless)
    too_large = rt.tensor(X).broadcast_to([1 << 24, 2, 3])
    for error, words, request in [
        (KeyError, "dftops.source_hook", lambda: remote.get_function("dftops.source_hook")),
        (KeyError, "exp", lambda: remote.upload(workloads.MODULE)["exp"]),
        (ValueError, "2x3", lambda: matmul(x, x)),
        (TypeError, "cannot carry a function", lambda: matmul(x, print)),
        (ValueError, "nest", lambda: matmul(endless)),
        (ValueError, "callback", lambda: remote.upload(rt.Module({"callback": print}))),
        (ValueError, "at most 268435456 bytes", lambda: remote.tensor(too_large)),
        (ValueError, "at most 1048576 bytes", lambda: matmul("x" * (1 << 20))),
    ]:
        with pytest.raises(error, match=words):
            request()
    assert_array_equal(matmul(x, X.T).numpy(), X @ X.T)


def test_a_dropped_tensor_is_freed(remote):
    before = remote.memory()["live_bytes"]
    x = remote.tensor(np.zeros(1 << 20, np.uint8))
    assert remote.memory()["live_bytes"] >= before + (1 << 20)
    del x
    assert remote.memory()["live_bytes"] == before


def test_threads_share_a_session(remote):
    negate = remote.get_function("onnx.Neg")
    with ThreadPoolExecutor(4) as pool:
        got = pool.map(lambda step: negate(X + step).numpy(), range(100))
        assert_array_equal(list(got), [-(X + step) for step in range(100)])


def test_a_peer_has_one_client_at_a_time(proxy, start_peer, remote):
    with pytest.raises(TimeoutError, match="no peer was free"):
        rpc.connect(proxy.address, timeout=0.3)
    start_peer(proxy)
    x = remote.tensor(X)
    with rpc.connect(proxy.address) as other, pytest.raises(ValueError, match="another session"):
        other.get_function("onnx.Neg")(x)
    remote.close()
    with pytest.raises(ConnectionError, match="it was closed"):
        x.numpy()


def test_the_token_may_come_from_the_environment(proxy, peer, monkeypatch):
    address, token = proxy.address.split("#")
    with pytest.raises(ValueError, match="#TOKEN"):
        rpc.connect(address)
    monkeypatch.setenv("DFTOPS_RPC_TOKEN", token)
    assert rpc.connect(address).device.startswith("cpu")


def test_the_printed_command_joins_with_no_token_among_its_arguments(proxy, cleanup):
    setting, _dftops, _rpc, *arguments = shlex.split(proxy.line("peer").partition("run: ")[2])
    assert proxy.token not in "".join(arguments)
    cleanup.callback(Command(*arguments, "--device", "cpu", **dict([setting.split("=")])).kill)
    assert rpc.connect(proxy.address).device.startswith("cpu")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_neither_uses_its_parents_session_nor_keeps_it_open(proxy, peer, cleanup):
    remote, context = rpc.connect(proxy.address), multiprocessing.get_context("fork")
    x, was_refused = remote.tensor([1.0]), context.Event()

    def try_it():
        with pytest.raises(ConnectionError, match="forked"):
            x.numpy()
        remote.close()
        was_refused.set()
        signal.pause()

    child = context.Process(target=try_it)
    child.start()
    cleanup.callback(child.kill)
    assert was_refused.wait(60)
    assert x.numpy() == 1
    remote.close()
    assert rpc.connect(proxy.address, timeout=20).device.startswith("cpu")


def test_the_type_stub_is_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check = "import dftops, mypy.stubtest as stubtest, sys; sys.exit(stubtest.main())"
    run(sys.executable, "-c", check, "dftops._rpc")
