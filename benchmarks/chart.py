"""Draws the speed of this tool and of its peers as bars, in SVG."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from measuring import rate
from peers import TOOL
from results import Results, Row, rows_of

# A title, and the sides that were compared under it.
Group = tuple[str, list[Row]]

_ZOO_TITLES = {
    "llama3.json": "Llama 3 as hf",
    "qwen2.json": "Qwen 2 as hf",
    "deepseek.json": "DeepSeek as hf",
    "llama3.tiktoken": "Llama 3 as tiktoken",
}
_LABEL_WIDTH, _BAR_WIDTH, _NOTE_WIDTH, _LINE = 205, 180, 75, 19
_COLUMN_WIDTH = _LABEL_WIDTH + _BAR_WIDTH + _NOTE_WIDTH


def chart(results: Results) -> str:
    columns = [list(_zoo_groups(results)), list(_peer_groups(results))]
    fastest = max(side["rate"] for groups in columns for _, sides in groups for side in sides)
    shapes, height = [], 0
    for number, groups in enumerate(columns):
        x, y = 10 + number * _COLUMN_WIDTH, 0
        for title, sides in groups:
            y += _LINE + 8
            shapes.append(f'<text x="{x}" y="{y}" font-weight="bold">{escape(title)}</text>')
            for side in sorted(sides, key=lambda side: -side["rate"]):
                y += _LINE
                shapes += _bar(side, x, y, _BAR_WIDTH * side["rate"] / fastest)
        height = max(height, y + _LINE)
    size = f'width="{len(columns) * _COLUMN_WIDTH + 10}" height="{height}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def _zoo_groups(results: Results) -> Iterator[Group]:
    rows = {row["case"]: row for row in rows_of(results, "zoo")}
    for case, title in _ZOO_TITLES.items():
        if row := rows.get(case):
            sides = [row[name] for name in ("tool", "gigatoken", "pool") if name in row]
            yield title, [side | {"rate": rate(row["bytes"], side["seconds"])} for side in sides]


def _peer_groups(results: Results) -> Iterator[Group]:
    rows = [row | {"rate": rate(row["bytes"], row["seconds"])} for row in rows_of(results, "peers")]
    for title, group in groupby(rows, lambda row: f"{row['case']} as {row['backend']}"):
        yield title, list(group)


def _bar(side: Row, x: int, y: int, width: float) -> list[str]:
    wrong, start = side["differing"], x + _LABEL_WIDTH
    colour = "#1f6feb" if side["peer"] == TOOL else "#d9822b" if wrong else "#9aa4af"
    note = f"{side['rate']:.1f} MB/s" + (f", {wrong:,} records differ" if wrong else "")
    return [
        f'<text x="{x + 8}" y="{y}">{escape(side["peer"])}</text>',
        f'<rect x="{start}" y="{y - 11}" width="{width:.1f}" height="14" fill="{colour}"/>',
        f'<text x="{start + width + 6:.1f}" y="{y}">{note}</text>',
    ]
