"""Draws the speed of this tool and of its peers as bars, in SVG."""

from html import escape
from typing import Any

from peers import TOOL

_LABEL_WIDTH, _BAR_WIDTH, _NOTE_WIDTH, _LINE = 130, 230, 60, 19
_COLUMN_WIDTH = _LABEL_WIDTH + _BAR_WIDTH + _NOTE_WIDTH


def chart(columns: dict[str, list[dict[str, Any]]]) -> str:
    """Each column has a title and findings of steady.py. Only their first tokenizer is drawn."""
    speeds = [s for own in columns.values() for f in own for s in f["figures"]["speeds"].values()]
    # The groups of all columns line up.
    lines = 1 + max(
        (len(own[0]["figures"]["speeds"]) for own in columns.values() if own), default=0
    )
    shapes, height = [], 0
    for number, (title, findings) in enumerate(columns.items()):
        x, y = 10 + number * _COLUMN_WIDTH, _LINE
        shapes.append(_heading(f"{title}, in MB a CPU second", x, y))
        for finding in findings:
            row = finding["row"]
            if row["tokenizer"] != findings[0]["row"]["tokenizer"]:
                break
            y += 8
            shapes.append(_heading(f"{row['tokenizer']}, {row['text']}", x, y + _LINE))
            ranked = sorted(finding["figures"]["speeds"].items(), key=lambda side: -side[1])
            for line, (name, speed) in enumerate(ranked, 2):
                shapes += _bar(name, speed, x, y + line * _LINE, _BAR_WIDTH * speed / max(speeds))
            y += lines * _LINE
        height = max(height, y + _LINE)
    size = f'width="{len(columns) * _COLUMN_WIDTH + 10}" height="{height}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def _heading(text: str, x: int, y: int) -> str:
    return f'<text x="{x}" y="{y}" font-weight="bold">{escape(text)}</text>'


def _bar(name: str, speed: float, x: int, y: int, width: float) -> list[str]:
    start, colour = x + _LABEL_WIDTH, "#1f6feb" if name == TOOL else "#9aa4af"
    return [
        f'<text x="{x + 8}" y="{y}">{escape(name)}</text>',
        f'<rect x="{start}" y="{y - 11}" width="{width:.1f}" height="14" fill="{colour}"/>',
        f'<text x="{start + width + 6:.1f}" y="{y}">{speed:.0f}</text>',
    ]
