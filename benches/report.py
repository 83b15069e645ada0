"""The benchmarks' tables, in Markdown, and the chart."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from chart import Group, bars
from shapes import Case

OURS, TWO_THREADS = "dftops", "two threads"


@dataclass(frozen=True)
class Row:
    case: Case
    direction: str
    milliseconds: dict[str, float]

    @property
    def ratio(self) -> float:
        peers = (ms for name, ms in self.milliseconds.items() if name not in (OURS, TWO_THREADS))
        return min(peers) / self.milliseconds[OURS]

    @property
    def speedup(self) -> float:
        return self.milliseconds[OURS] / self.milliseconds[TWO_THREADS]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_head(columns: list[str]) -> str:
    return f"{table_row(columns)}\n|{'---|' * len(columns)}"


def header(peers: list[str]) -> str:
    columns = ["batch x signal", "from", *peers, OURS, "best peer / dftops", "gain of 2 threads"]
    return table_head(columns)


def line(rows: list[Row], peers: list[str]) -> str:
    """One case in Markdown, with its directions side by side."""

    def cell(value: Callable[[Row], str]) -> str:
        return " / ".join(map(value, rows))

    def time(name: str) -> str:
        is_timed = name in rows[0].milliseconds
        return cell(lambda row: f"{row.milliseconds[name]:.3g}") if is_timed else ""

    times = map(time, [*peers, OURS])
    ratios = f"**{cell(lambda row: f'{row.ratio:.2f}')}**", cell(lambda row: f"{row.speedup:.1f}")
    return table_row([rows[0].case.name, rows[0].case.origin, *times, *ratios])


def summary(rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows]
    mean, least = geometric_mean(ratios), min(ratios)
    return f"The geometric mean of the {len(rows)} ratios is {mean:.2f}, and the least {least:.2f}."


def chart(rows: list[Row]) -> str:
    """A bar for each row's ratio, in pairs of forward and inverse."""
    groups = [
        Group(forward.case.origin, forward.case.name, [forward.ratio, inverse.ratio])
        for forward, inverse in zip(rows[::2], rows[1::2], strict=True)
    ]
    title = "Times faster than the best of FFTW, MKL, ducc0 and RustFFT"
    setting = f"Batched real FFTs in float32, one thread, {processor()}"
    return bars((title, setting), ("forward", "inverse"), groups)
