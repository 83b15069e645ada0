"""The benchmarks' tables, in Markdown, and the chart."""

import math
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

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

    times = [" / ".join(f"{row.milliseconds[name]:.3g}" for row in rows) for name in [*peers, OURS]]
    ratios = f"**{cell(lambda row: f'{row.ratio:.2f}')}**", cell(lambda row: f"{row.speedup:.1f}")
    return table_row([rows[0].case.name, rows[0].case.origin, *times, *ratios])


def summary(rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows]
    mean, least = geometric_mean(ratios), min(ratios)
    return f"The geometric mean of the {len(rows)} ratios is {mean:.2f}, and the least {least:.2f}."


def chart(rows: list[Row]) -> str:
    """A bar for each row's ratio, in pairs of forward and inverse."""
    left, top, width, pitch = 290, 78, 440, 17
    colours = {"forward": "#1f6feb", "inverse": "#8ab8f7"}
    bottom, ticks = top + pitch * len(rows), math.ceil(max(row.ratio for row in rows))

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{words}</text>'

    def bar(x: float, y: float, length: float, direction: str) -> str:
        return (
            f'<rect x="{x}" y="{y}" width="{length:.1f}" height="13" fill="{colours[direction]}"/>'
        )

    shapes = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(
            16,
            26,
            "Times faster than the best of FFTW, MKL and ducc0",
            ' font-size="17" font-weight="600"',
        ),
        text(16, 46, f"Batched real FFTs in float32, one thread, {processor()}", ' fill="#59636e"'),
    ]
    for place, direction in enumerate(colours):
        shapes += [bar(600 + 80 * place, 35, 13, direction), text(618 + 80 * place, 46, direction)]
    for tick in range(ticks + 1):
        x, colour = left + width * tick / ticks, "#59636e" if tick == 1 else "#e1e4e8"
        shapes.append(f'<path d="M{x:.1f} {top - 8}V{bottom}" stroke="{colour}"/>')
        shapes.append(text(x, bottom + 16, f"{tick}x", ' text-anchor="middle"'))
    for number, row in enumerate(rows):
        y, length = top + pitch * number - 3 * (number % 2), width * row.ratio / ticks
        shapes += [
            bar(left, y, length, row.direction),
            text(left + length + 5, y + 11, f"{row.ratio:.1f}"),
        ]
        if row.direction == "forward":
            shapes.append(text(16, y + 18, row.case.origin, ' fill="#59636e"'))
            shapes.append(text(left - 8, y + 18, row.case.name, ' text-anchor="end"'))
    size = f'width="{left + width + 40}" height="{bottom + 30}"'
    style = 'font-family="system-ui, sans-serif" font-size="12" fill="#1f2328"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes, "</svg>\n"]
    )
