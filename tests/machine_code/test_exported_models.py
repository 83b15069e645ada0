"""Exported models give PyTorch's answers through the plugin, on the real compiler's code."""

import json

import pytest
from cases import REWRITABLE, check_stored_answers, rewritten
from plugin_host import PLUGIN_DOMAINS, Host
from support import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NAMED = ["lama_dynamic", "afno", "fno2d", "gfnet_dynamic_batch", "whisper_log_mel_dynamic"]


def check(case, folder, **settings):
    """cuFFT's stand-in refuses to make a plan, so that no answer can be its work."""
    counts, model = folder / "counts", rewritten(case)
    settings |= {"STAND_IN_FAIL": "cufftCreate", "DFTOPS_STRATEGY": "one-pass"}
    host = Host(folder, machine_code=True, STAND_IN_COUNTS=counts, **settings)
    check_stored_answers(host.run_model, case, model)
    assert host.log == ""

    kernels = [json.loads(line)["kernel"] for line in counts.read_text().splitlines()]
    nodes = [node for node in model.graph.node if node.domain in PLUGIN_DOMAINS]
    assert len(kernels) >= len(nodes) * len(list(case.glob("test_data_set_*")))
    assert "pass" in kernels


@pytest.mark.parametrize("name", NAMED)
def test_a_published_architecture(name, tmp_path):
    check(MODELS / name, tmp_path)


@pytest.mark.sweep(most=2)
@pytest.mark.parametrize("name", [case.name for case in REWRITABLE if case.name not in NAMED])
def test_every_other_model(name, tmp_path):
    check(MODELS / name, tmp_path)


def test_cufft_cannot_take_over_from_a_wrong_kernel(tmp_path):
    wrong = {"STAND_IN_EDIT": "s/sum += term;/sum += term * 1.001;/", "DFTOPS_CACHE_DIR": ""}
    with pytest.raises(AssertionError, match="failed its test run"):
        check(MODELS / "gfnet_dynamic_batch", tmp_path, **wrong)
