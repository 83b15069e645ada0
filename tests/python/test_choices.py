"""Who runs a transform on a GPU. The stand-ins' clock is scripted, and says nothing of speed."""

import json
import sys
from pathlib import Path

import pytest
from support import MODELS, ON_STAND_IN, dftops, run

WE_WIN, CUFFT_WINS = "launch=1 cufft=2", "launch=2 launch256=0.01 cufft=1"


@pytest.fixture
def session(tmp_path):
    def in_a_process(*scene, **settings):
        script = Path(__file__).with_name("cuda_session.py")
        command = [ON_STAND_IN, sys.executable, script, *scene]
        done = run(*command, DFTOPS_CACHE_DIR=tmp_path, timeout=200, **settings)
        assert done.stderr == ""
        return json.loads(done.stdout or "null")

    return in_a_process


@pytest.fixture
def held_compiler(tmp_path):
    (tmp_path / "gate").touch()
    return {"STAND_IN_STALL": tmp_path / "gate", "DFTOPS_BACKGROUND": ""}


def test_a_race_and_a_proof_are_run_once_for_each_gpu_driver_and_size_of_batch(session):
    def ran(shape="3x6x10", **settings):
        return session("twice", shape, **settings)

    raced = ran(STAND_IN_CLOCK=WE_WIN)
    assert raced["first"]["cufft"] > 1 and "cufft" not in raced["second"]

    later = ran("9x6x10", STAND_IN_CLOCK=CUFFT_WINS)
    assert later["first"] == later["second"] == raced["second"] and later["compilations"] == 0

    for other in [{"shape": "40x6x10"}, {"STAND_IN_CUDA": 14}, {"STAND_IN_GPUS": 80}]:
        assert ran(**other, STAND_IN_CLOCK=CUFFT_WINS)["second"]["cufft"] == 1

    settled = ran("40x6x10", STAND_IN_CLOCK=WE_WIN)
    assert settled["first"] == settled["second"] and settled["first"]["cufft"] == 1
    assert "cufft" not in ran("40x6x10", DFTOPS_STRATEGY="one-pass")["first"]


@pytest.mark.parametrize("clock", [WE_WIN, CUFFT_WINS])
def test_cufft_serves_during_the_compilation_and_then_the_winner(session, held_compiler, clock):
    ran = session("in_the_background", STAND_IN_CLOCK=clock, **held_compiler)
    assert ("cufft" in ran) == (clock == CUFFT_WINS)


def test_a_process_forks_and_exits_during_a_compilation(session, held_compiler, tmp_path):
    session("exiting", **held_compiler)
    assert len(list(tmp_path.glob("kernels/*.cubin"))) == 1


def test_the_c_library_is_closed_during_a_compilation(session, held_compiler):
    session("unloading", **held_compiler)


def tune(cache, *arguments, status=0, **settings):
    on = {"on": [ON_STAND_IN], "DFTOPS_CACHE_DIR": cache}
    return dftops("tune", *arguments, status=status, **on, **settings)


def test_a_host_runs_the_winner_of_a_search_at_once(session, tmp_path):
    """Blocks of 64 threads are scripted to be the fastest. The default tuning has more."""
    saved = tmp_path / "timings.jsonl"
    shape = ["--shape", "200x8", "--save", saved]
    clock = {"STAND_IN_CLOCK": "launch=3 launch64=1 cufft=4"}
    untuned = tune(tmp_path, *shape, "--seconds", "0", **clock).stdout.splitlines()
    assert untuned[-2].split() == ["winner", "3000.0", "us", "one-pass"]

    # It runs out of tunings long before this time is up.
    lines = tune(tmp_path, *shape, "--seconds", "500", **clock).stdout.splitlines()
    assert lines[-2].split()[:3] == ["winner", "1000.0", "us"] and "one-pass:" in lines[-2]
    timed = [json.loads(line)["contender"] for line in saved.read_text().splitlines()]
    assert lines[-2].split()[-1] in timed

    for settings in [{}, {"DFTOPS_STRATEGY": "one-pass"}]:
        ran = session("twice", "100x8", DFTOPS_BACKGROUND="", **settings)
        assert ran["compilations"] == 0 and ran["first"] == {"launch": 1, "launch64": 1}


def test_tuning_needs_the_shape_of_an_input_with_free_axes(tmp_path):
    assert (
        "--input-shape input_0="
        in tune(tmp_path, MODELS / "lama_dynamic/model.onnx", status=2).stderr
    )


def test_a_wrong_kernel_never_wins(tmp_path):
    fault = {"STAND_IN_EDIT": "s/sum += term;/sum += term * 1.0001;/", "STAND_IN_CLOCK": WE_WIN}
    done = tune(tmp_path, "--shape", "3x45", "--seconds", "0", status=1, **fault)
    assert "failed its test run" in done.stderr and done.stdout.splitlines()[-2].endswith("cufft")


def test_tuning_needs_a_place_for_its_winners(tmp_path):
    assert "DFTOPS_CACHE_DIR" in tune("", "--shape", "3x8", status=2).stderr
    (tmp_path / "file").touch()
    done = tune(tmp_path / "file", "--shape", "3x8", "--seconds", "0", status=2)
    assert "could not be stored" in done.stderr
