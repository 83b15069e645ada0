"""Draws ratios as bars, in SVG."""

import math
from dataclasses import dataclass

COLOURS = "#1f6feb", "#8ab8f7"
LEFT, TOP, WIDTH, PITCH = 290, 78, 440, 17


@dataclass(frozen=True)
class Group:
    """The bars of one case: one for each of the two series."""

    note: str
    name: str
    ratios: list[float]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{words}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="13" fill="{colour}"/>'


def bars(titles: tuple[str, str], series: tuple[str, str], groups: list[Group]) -> str:
    bottom = TOP + 2 * PITCH * len(groups)
    ticks = math.ceil(max(ratio for group in groups for ratio in group.ratios))
    shapes = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(16, 26, titles[0], ' font-size="17" font-weight="600"'),
        text(16, 46, titles[1], ' fill="#59636e"'),
    ]
    for place, name in enumerate(series):
        shapes += [bar(600 + 80 * place, 35, 13, COLOURS[place]), text(618 + 80 * place, 46, name)]
    for tick in range(ticks + 1):
        x, colour = LEFT + WIDTH * tick / ticks, "#59636e" if tick == 1 else "#e1e4e8"
        shapes.append(f'<path d="M{x:.1f} {TOP - 8}V{bottom}" stroke="{colour}"/>')
        shapes.append(text(x, bottom + 16, f"{tick}x", ' text-anchor="middle"'))
    for number, group in enumerate(groups):
        top = TOP + 2 * PITCH * number
        shapes.append(text(16, top + 18, group.note, ' fill="#59636e"'))
        shapes.append(text(LEFT - 8, top + 18, group.name, ' text-anchor="end"'))
        for place, ratio in enumerate(group.ratios):
            y, length = top + (PITCH - 3) * place, WIDTH * ratio / ticks
            shapes.append(bar(LEFT, y, length, COLOURS[place]))
            shapes.append(text(LEFT + length + 5, y + 11, f"{ratio:.1f}"))
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 30}"'
    style = 'font-family="system-ui, sans-serif" font-size="12" fill="#1f2328"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes, "</svg>\n"]
    )
