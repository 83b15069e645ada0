"""`dftops plan` and `dftops bench`"""

import json

import pytest
from support import ON_STAND_IN, dftops

LAMA = ["--shape", "192x64x64", "--axes", "1,2"]


def plan(*arguments, **options):
    return json.loads(dftops("plan", *arguments, "--json", **options).stdout)


@pytest.mark.parametrize("device", ["sm_90", "cpu"])
@pytest.mark.parametrize("direction", [[], ["--inverse"]])
def test_a_small_plane_moves_its_input_and_output_once(device, direction):
    report = plan(*LAMA, *direction, "--dtype", "f16", "--device", device)
    assert len(report["passes"]) == 1
    assert report["bytes_moved"] == 192 * 64 * (64 * 2 + 33 * 4)


def test_a_volume_beyond_the_cache_takes_several_passes_on_the_cpu():
    report = plan("--shape", "256x256x256", "--axes", "0,1,2", "--device", "cpu")
    first, *_, last = report["passes"]
    assert first["bytes_read"] == 256**3 * 4 and last["bytes_written"] == 256 * 256 * 129 * 8


def test_the_other_strategies_say_why_they_declined():
    text = dftops("plan", "--shape", "64x256x256", "--axes", "-2,-1", "--device", "sm_90").stdout
    assert "strategy    multi-pass" in text and "one-pass    declines: a tile of 1" in text
    assert plan("--shape", "8x131", "--device", "sm_90")["strategy"] == "cufft"


@pytest.mark.parametrize(
    ("shape", "megabytes"), [("768x90x180", 64), ("76800x90x180", 64), ("20x720x1440", 128)]
)
def test_the_workspace_stops_growing_with_the_batch(shape, megabytes):
    report = plan("--shape", shape, "--axes", "1,2", "--device", "sm_90")
    assert 0 < report["workspace_bytes"] <= megabytes * 10**6


def test_the_environment_forces_a_strategy():
    assert plan(*LAMA, "--device", "sm_90", DFTOPS_STRATEGY="cufft")["strategy"] == "cufft"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--shape", "4x4", "--axes", "2", "--device", "cpu"], "axis 2 is out of range"),
        (["--shape", "4x4", "--device", "sm_12"], "it must be cpu, sm_75"),
        (["--shape", "4xfour", "--device", "cpu"], "invalid value 'four'"),
        (["--shape", f"{2**40}x{2**40}", "--device", "sm_90"], "too large"),
        (["--device", "cpu"], "--shape"),
    ],
)
def test_a_bad_request_is_refused(arguments, cause):
    assert cause in dftops("plan", *arguments, status=2).stderr


@pytest.mark.parametrize(("device", "columns"), [("cpu", 3), ("cuda", 10)])
@pytest.mark.parametrize("work", [[], ["--inverse"], ["--filter"]])
def test_the_benchmark_fills_every_column(device, columns, work):
    arguments = ["--shape", "3x6x10", "--axes", "1,2", *work, "--rounds", "1", "--device", device]
    done = dftops("bench", *arguments, on=[ON_STAND_IN])
    cells = done.stdout.splitlines()[2].split("float32")[1].split()
    assert len(cells) == columns and "-" not in cells
    assert done.stderr == ""


def test_the_benchmark_holds_its_ratios_to_the_targets_and_saves_each_round(tmp_path):
    """The clock is scripted: a kernel takes 1 ms, and cuFFT's transform 1.5."""
    saved = tmp_path / "timings.jsonl"
    arguments = ["--shape", "40x16x20", "--axes", "1,2", "--rounds", "3", "--save", saved]
    clock = "launch=1 cufft=1.5 copy=0.75"
    lines = dftops("bench", *arguments, on=[ON_STAND_IN], STAND_IN_CLOCK=clock).stdout.splitlines()
    for row, buffers in zip(lines[2:4], ["warm", "rotating"], strict=True):
        cells = row.split("float32")[1].split()
        assert cells[:3] == [buffers, "1000.0", "2000.0"]
        assert cells[4:6] + cells[-3:] == ["1500.0", "750.0", "1.50x", "75%", "missed"]
    assert [line.split(": ")[1] for line in lines[4:]] == 2 * [
        "vs bare is 1.50, and an H100's target is 1.6"
    ]
    timings = [json.loads(line) for line in saved.read_text().splitlines()]
    assert len(timings) == 10 and timings[-1]["contender"] == "copy"
    assert timings[-1]["microseconds"] == pytest.approx([750] * 3)
