"""Draws the ratios of puna's speed to its fastest peer's, with prefill and decoding side by side."""

import math

from speed_runs import Comparison
from svg import document, line, text

LABELS, PANEL, GAP, TOP, ROW = 230, 280, 40, 50, 17
LEAST, MOST = 0.5, 8.0
COLOURS = ["#1f6fb2", "#c8611a"]


def place(ratio: float, panel: int) -> float:
    """The scale is logarithmic, so twice and half as fast are equally far from level."""
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return round(LABELS + panel * (PANEL + GAP) + share * PANEL, 1)


def draw_chart(results: dict[tuple[str, str], Comparison]) -> str:
    """`results` are by case and test."""
    cases = list(dict.fromkeys(case for case, _ in results))
    width, height = LABELS + 2 * (PANEL + GAP), TOP + ROW * len(cases) + 10
    shapes = []
    for panel, title in enumerate(["Prefill", "Decode"]):
        shapes.append(text(place(2, panel), 18, f"{title}: times the peer's speed"))
        for ratio in [0.5, 1, 2, 4, 8]:
            x = place(ratio, panel)
            shapes += [
                text(x, TOP - 12, f"{ratio:g}"),
                line((x, TOP - 8), (x, height - 10), "#333" if ratio == 1 else "#ddd"),
            ]
    shapes += [text(LABELS - 12, TOP + ROW * row + 10, case, "end") for row, case in enumerate(cases)]
    for (case, test), result in results.items():
        panel, y = int(test.startswith("decode")), TOP + ROW * cases.index(case) + 6
        low, high = (place(ratio, panel) for ratio in result.interval())
        shapes.append(line((place(1, panel), y), (place(result.ratio(), panel), y), COLOURS[panel], 10))
        shapes += [line((low, y), (high, y), "#111"), text(high + 4, y + 4, f"{result.ratio():.2f}", "start")]
    return document(width, height, shapes)
