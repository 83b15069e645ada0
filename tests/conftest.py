"""Takes a sample of each test that is marked `sweep`, unless DFTOPS_FULL_SWEEP=1."""

import collections
import os
import random

import pytest

# Or cuFFT would serve most tests while our kernels compile. The tests of that set it to 1.
os.environ.setdefault("DFTOPS_BACKGROUND", "0")


def sample(cases, most=None):
    """Enough cases for each value of each parameter to run once, but no more than `most`."""
    unseen = {
        case: {(name, repr(value)) for name, value in case.callspec.params.items()}
        for case in cases
    }
    cases, chosen = random.Random(0).sample(cases, len(cases)), []
    while len(chosen) != most and any(unseen.values()):
        chosen.append(max(cases, key=lambda case: len(unseen[case])))
        unseen = {case: values - unseen[chosen[-1]] for case, values in unseen.items()}
    return chosen


# After `-k` and `--deselect`, so that a case that is asked for by name is not left out.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if os.environ.get("DFTOPS_FULL_SWEEP"):
        return
    sweeps = collections.defaultdict(list)
    for item in items:
        if item.get_closest_marker("sweep"):
            sweeps[item.path, item.originalname].append(item)
    left_out = set()
    for cases in sweeps.values():
        left_out |= set(cases) - set(sample(cases, **cases[0].get_closest_marker("sweep").kwargs))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
