"""What our kernels come to, by `scripts/count-instructions`, and the faults that it finds."""

import functools
import json
import statistics

import pytest
from support import ROOT, run

COUNT = ROOT / "scripts/count-instructions"

# Forward and inverse: the first release's instructions for each sample, and today's.
PLANES = {
    "96x14x14 --axes 1,2": [(28, 20.8), (39, 26.3)],
    "4x64x64 --axes 1,2": [(40, 26.3), (45, 27.0)],
    "2x90x180 --axes 1,2": [(62, 33.6), (62, 35.6)],
    "90x180x64 --axes 0,1": [(70, 36.3), (77, 37.4)],
    "1x720x1440 --axes 1,2": [(98, 45.4), (109, 47.5)],
    "120x400 --axes 1": [(52, 22.4), (55, 25.4)],
}
TABLE = {
    plane + direction: counts
    for plane, both in PLANES.items()
    for direction, counts in zip(["", " --inverse"], both, strict=True)
}
OTHERS = {
    "2x61x127 --axes 1,2": 189.5,
    "4x64x64 --axes 1,2 --modes 12,12": 18.0,
    "4x64x64 --axes 1,2 --modes 12,12 --inverse": 21.5,
    "4x64x64 --axes 1,2 --filter": 52.9,
    "4x64x64 --axes 1,2 --dtype f16": 28.0,
    "4x64x64 --axes 1,2 --inverse --dtype bf16": 36.2,
}
ERRORS = {"f16": 6e-4, "bf16": 5e-3}


@functools.cache
def counted(request):
    return json.loads(run(COUNT, "--shape", *request.split(), "--json").stdout)


def instructions(request):
    return counted(request)["instructions_per_sample"]


EXPECTED = {request: now for request, (_, now) in TABLE.items()} | OTHERS


@pytest.mark.parametrize("case", EXPECTED)
def test_the_answer_is_right_and_the_count_holds(case):
    report = counted(case)
    assert report["error"] < ERRORS.get(case.split()[-1], 1e-6)
    assert report["instructions_per_sample"] == pytest.approx(EXPECTED[case], rel=0.05)
    assert sum(report["classes"].values()) == pytest.approx(report["instructions_per_sample"])
    assert report["classes"]["spill"] == 0


def test_the_planes_take_at_most_seven_tenths_of_the_first_releases_instructions():
    ratios = [instructions(request) / before for request, (before, _) in TABLE.items()]
    assert statistics.geometric_mean(ratios) <= 0.7


def test_the_traffic_of_a_plain_case_is_as_worked_out_by_hand():
    """Each sample is loaded once, and half as many complex values cross shared memory twice."""
    report = counted("4x64x64 --axes 1,2")
    assert report["sector_use"]["loads"] == 1
    assert report["classes"]["shared_store"] == 1
    assert 1 <= report["bank_conflict_factor"] < 1.3
    assert report["shared_wavefronts_per_sample"] == pytest.approx(4, rel=0.3)
    assert report["resident_blocks"][0] >= 4


@pytest.mark.parametrize(
    ("edit", "finding"),
    [
        ("s/(__syncthreads(), Rest/(Rest/", "a barrier is missing"),
        ("s/memory.shared + Place/memory.shared + 9000 + Place/", "outside the block's shared"),
        ("s/is_in_batch = .*/is_in_batch = true;/", "outside every allocation"),
        (r"s/arguments.\*DATA) + /arguments.*DATA) + 1 + /", "a misaligned access"),
        ("s/= Twiddles::load(/= Complex{__sinf(x[0].re), 0} + Twiddles::load(/", "unknown instr"),
        # The host's compiler never sees this line.
        ("s/cvt.rn.f16.f32 %0, %1;/cvt.rn.f16.f32 %0, 0f3F800000;/", "failed its test run"),
    ],
)
def test_a_planted_fault_is_found(edit, finding):
    request = ["--shape", "3x100", "--dtype", "f16"]
    assert finding in run(COUNT, *request, STAND_IN_EDIT=edit, DFTOPS_CACHE_DIR="", status=1).stderr
