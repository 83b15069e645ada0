"""Our kernels' safeguards, with faults planted in their source, and their cache."""

import shutil

import pytest
from support import MODELS, ON_STAND_IN, ROOT, dftops

CASE = MODELS / "contrib_rfft1_odd"


def check(cache, **options):
    arguments = ("check", CASE, "--device", "cuda")
    return dftops(*arguments, on=[ON_STAND_IN], DFTOPS_CACHE_DIR=cache, **options)


@pytest.mark.parametrize(
    ("edit", "finding"),
    [
        ("s/(__syncthreads(), Rest/(Rest/", "a barrier is missing"),
        ("s/memory.shared + Place/memory.shared + 9000 + Place/", "shared memory"),
        ("s/is_in_batch = .*/is_in_batch = true;/", "outside every allocation"),
        ("s/arguments.\\*DATA) + /arguments.*DATA) + 1 + /", "a misaligned access"),
    ],
)
def test_the_stand_in_catches_a_planted_fault(edit, finding):
    assert finding in check("", STAND_IN_EDIT=edit, status=2).stderr


@pytest.mark.parametrize(
    ("edit", "warning"),
    [
        ("s/sum += term;/sum += term * 1.0001;/", "failed its test run"),
        ("s/store_whole(reinterpret_cast.*/;/", "relative error of NaN"),
        ("s/using Complex =/this is not C++/", "could not compile"),
    ],
)
def test_a_bad_kernel_declines_with_a_warning_and_cufft_runs(edit, warning):
    done = check("", STAND_IN_EDIT=edit)
    assert "warning: the one-pass strategy cannot be used" in done.stderr
    assert warning in done.stderr and "1 right" in done.stdout


def test_the_benchmark_fails_on_a_wrong_kernel():
    settings = {"STAND_IN_EDIT": "s/sum += term;/sum += term * 1.0001;/", "DFTOPS_CACHE_DIR": ""}
    done = dftops("bench", "--shape", "3x45", on=[ON_STAND_IN], status=1, **settings)
    assert "failed its test run" in done.stderr


def test_kernels_come_from_the_cache_and_a_damaged_entry_is_built_again(tmp_path):
    check(tmp_path)
    entries = {path: path.read_bytes() for path in (tmp_path / "kernels").iterdir()}
    assert entries
    assert check(tmp_path, STAND_IN_EDIT="s/using/no compiler may run/").stderr == ""

    for damage in (lambda whole: whole[:100], lambda whole: whole[:-1] + b"?", lambda whole: b""):
        for path, whole in entries.items():
            path.write_bytes(damage(whole))
        assert check(tmp_path).stderr == ""
        assert all(path.read_bytes() != damage(whole) for path, whole in entries.items())


def test_the_cache_survives_moving_nvrtc(tmp_path):
    check(tmp_path)
    shutil.copytree(ROOT / "target/stand-in/nvrtc", tmp_path / "moved")
    moved = {"LD_LIBRARY_PATH": tmp_path / "moved", "STAND_IN_FAIL": "nvrtcCompileProgram"}
    on = [ON_STAND_IN, "--without", "nvrtc"]
    done = dftops("check", CASE, "--device", "cuda", on=on, DFTOPS_CACHE_DIR=tmp_path, **moved)
    assert done.stderr == ""


def test_each_architecture_has_its_own_entries(tmp_path):
    check(tmp_path)
    assert check(tmp_path, STAND_IN_GPUS=75).stderr == ""


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert "could not be cached" in check(tmp_path / "file").stderr
