"""The page that the wheel ships, as a peer in headless Chromium. scripts/parts/web runs this."""

import os
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import workloads
from dftops import rpc

CHROMIUM = os.environ.get("CHROMIUM", "chromium")
FLAGS = [
    "--headless",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    # Chromium will not start as root with its sandbox.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
WEBGPU = "--enable-unsafe-webgpu"


@pytest.fixture
def open_page(cleanup, tmp_path):
    """Opens an address, and returns what kills that browser."""

    def start(address, *flags):
        command = [CHROMIUM, *FLAGS, *flags, f"--user-data-dir={tmp_path}", address]
        browser = subprocess.Popen(command, start_new_session=True)

        def kill():
            if browser.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(browser.pid, signal.SIGKILL)
                browser.wait()

        cleanup.callback(kill)
        return kill

    return start


@pytest.mark.parametrize("device", ["webgpu", "cpu"])
def test_the_page_computes_frees_and_is_missed(proxy, open_page, device):
    kill_browser = open_page(proxy.address.replace("#", f"?device={device}#"), WEBGPU)
    with rpc.connect(proxy.address, timeout=120) as remote:
        assert remote.device.startswith(f"{device}, ")
        for workload in workloads.ALL:
            workload(remote)
        x = remote.tensor(np.zeros((2, 1000), np.float32))
        with pytest.raises(ValueError, match="2x1000"):
            remote.get_function("dftops.matmul")(x, x)
        assert remote.memory()["live_bytes"] >= 8000

    remote = rpc.connect(proxy.address)
    assert remote.memory()["live_bytes"] == 0
    kill_browser()
    with pytest.raises(ConnectionError, match="the peer has gone"):
        remote.memory()


def test_without_webgpu_the_page_lends_webassembly(proxy, open_page):
    open_page(proxy.address, "--disable-gpu")
    with rpc.connect(proxy.address) as remote:
        assert remote.device.startswith("cpu, ")
        workloads.a_transform_with_attributes(remote)
