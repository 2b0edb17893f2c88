"""Draws divergence against size, with a panel for each model and a line for each way of quantizing."""

import itertools
import math
from typing import NamedTuple

from svg import document, line, text

LEFT, WIDTH, TOP, HEIGHT = 60, 320, 56, 240
COLOURS = ["#c8611a", "#7fb2dc", "#1f6fb2"]


class Point(NamedTuple):
    size: int
    divergence: float
    error: float


def draw_panel(left: float, title: str, rows: list[list[Point]]) -> list[str]:
    sizes = [point.size for row in rows for point in row]
    logarithms = [math.log10(point.divergence) for row in rows for point in row]
    smallest, largest = min(sizes) * 0.97, max(sizes) * 1.03
    least, most = min(logarithms) - 0.1, max(logarithms) + 0.1

    def place(size: float, divergence: float) -> tuple[float, float]:
        across = (size - smallest) / (largest - smallest)
        down = (most - math.log10(divergence)) / (most - least)
        return round(left + WIDTH * across, 1), round(TOP + HEIGHT * down, 1)

    shapes = [text(left + WIDTH / 2, TOP - 10, f"{title}: KL divergence, by megabytes")]
    for mark in (digit * 10.0**power for power in range(-5, 2) for digit in (1, 2, 5)):
        if least <= math.log10(mark) <= most:
            y = place(smallest, mark)[1]
            shapes += [line((left, y), (left + WIDTH, y), "#ddd"), text(left - 6, y + 4, f"{mark:g}", "end")]
    shapes += [text(place(row[0].size, 1)[0], TOP + HEIGHT + 16, f"{row[0].size / 1e6:.0f}") for row in rows]
    for colour, series in zip(COLOURS, zip(*rows, strict=True), strict=True):
        places = [place(point.size, point.divergence) for point in sorted(series)]
        shapes += [line(start, end, colour, 2) for start, end in itertools.pairwise(places)]
        shapes += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in places]
    return shapes


def draw_chart(panels: dict[str, list[list[Point]]], names: list[str]) -> str:
    """Each row of a panel has a point for each name."""
    shapes = []
    for index, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
        left = LEFT + 140 * index
        shapes += [line((left, 14), (left + 16, 14), colour, 3), text(left + 20, 18, name, "start")]
    for index, (title, rows) in enumerate(panels.items()):
        shapes += draw_panel(LEFT + index * (LEFT + WIDTH), title, rows)
    return document(max(len(panels) * (LEFT + WIDTH) + 20, 500), TOP + HEIGHT + 26, shapes)
