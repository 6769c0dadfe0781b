"""Ingot's speed against ONNX Runtime, as an SVG chart.

Bars leave 1 on a logarithmic axis, so that half the speed is as long as twice the speed. There is no background, and
the colours are mid-tones that show on both white and black.
"""

import math
from xml.sax.saxutils import escape

from .settings import Row
from .tables import SPEED_TITLES, by_threads, count_threads, mean_speed

WIDTH, LEFT, RIGHT, TOP, LINE = 720, 200, 660, 60, 20
INK, FASTER, SLOWER = "#737d88", "#2f81d8", "#d9620f"


def groups_of(sections: dict[str, list[Row]]) -> dict[str, list[tuple[str, float | None]]]:
    """Each heading's bars. A model that failed has no speed."""
    groups = {}
    for section, title in SPEED_TITLES.items():
        for threads, rows in by_threads(sections.get(section, [])).items():
            bars = [(row["name"], None if "failure" in row else row["ratios"]["onnxruntime"]["median"]) for row in rows]
            if mean := mean_speed(rows, "onnxruntime"):
                bars.append(("geometric mean", mean))
            groups[f"{title}, {count_threads(threads)}"] = bars
    return groups


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def draw(sections: dict[str, list[Row]]) -> str:
    groups = groups_of(sections)
    powers = [math.log2(speed) for bars in groups.values() for _, speed in bars if speed]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    bottom = TOP + sum(LINE * (len(bars) + 1.5) for bars in groups.values())

    def place(speed: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(speed) - low) / (high - low)

    bold = ' font-weight="bold"'
    title = "ONNX Runtime's time divided by Ingot's"
    parts = [f"<title>{title}</title>", text(0, 16, title, more=bold)]
    parts.append(text(place(1) - 8, 38, "← Ingot is slower", "end", f' fill="{SLOWER}"'))
    parts.append(text(place(1) + 8, 38, "Ingot is faster →", more=f' fill="{FASTER}"'))
    for power in range(low, high + 1):
        x, opacity = place(2.0**power), 0.25 if power else 1
        parts.append(f'<path d="M{x:.1f} {TOP - 12}V{bottom:.0f}" stroke="{INK}" stroke-opacity="{opacity}"/>')
        parts.append(text(x, bottom + 16, f"{2.0**power:g}", "middle"))

    y = float(TOP)
    for heading, bars in groups.items():
        parts.append(text(0, y + 5, heading, more=bold))
        for name, speed in bars:
            y += LINE
            parts.append(text(12, y + 5, name))
            if speed is None:
                parts.append(text(place(1) - 6, y + 5, "failed", "end", f' fill="{SLOWER}"{bold}'))
                continue
            start, end = sorted([place(1), place(speed)])
            fill = f' fill="{FASTER if speed >= 1 else SLOWER}"'
            parts.append(f'<rect x="{start:.1f}" y="{y - 7:.0f}" width="{end - start:.1f}" height="14"{fill}/>')
            if speed >= 1:
                parts.append(text(end + 6, y + 5, f"{speed:.2f}", more=fill))
            else:
                parts.append(text(start - 6, y + 5, f"{min(speed, 0.99):.2f}", "end", fill))
        y += 1.5 * LINE

    size = f'width="{WIDTH}" height="{bottom + 24:.0f}" viewBox="0 0 {WIDTH} {bottom + 24:.0f}"'
    style = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>', *parts, "</svg>\n"])
