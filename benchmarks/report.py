"""Makes the tables and the chart of docs/performance.md from the JSON that run.py wrote.

usage: report.py RESULTS.json
"""

import json
import re
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from measuring import spread
from peers import TOOL

DOCS = Path(__file__).parent.parent / "docs"
Row = dict[str, Any]
Results = dict[str, dict[str, Any]]

_KERNEL_PARTS = ("encoder", "word", "earlier")
_OTHER_PARTS = (
    *("inputs", "tables", "table-memory", "count"),
    *("formats", "memory", "compare", "train", "cluster"),
)
_LABEL_WIDTH, _BAR_WIDTH, _NOTE_WIDTH, _LINE = 250, 330, 220, 22


def rows_of(results: Results, *parts: str) -> Iterator[Row]:
    for part in parts:
        for backend, findings in results.get(part, {}).items():
            yield from (f | f["figures"] | {"backend": backend} for f in findings)


def rate(size: int, seconds: list[float]) -> float:
    return size / statistics.median(seconds) / 1e6


def table(heads: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |\n" for cells in chain([heads], rows)]
    return "".join([lines[0], f"|{'---|' * len(heads)}\n", *lines[1:]])


def marked(row: Row, text: str) -> str:
    return text if row["met"] else f"{text}, **missed**"


def speed_cells(row: Row) -> list[object]:
    ours, theirs = row["tool"], row["baseline"]
    return [
        f"`{row['backend']}` {row['case']}",
        f"{row['bytes'] / 1e6:.3g}",
        spread(theirs["seconds"]),
        spread(ours["seconds"]),
        row["result"] if row["equal"] else "output differs",
        marked(row, row["target"]),
        f"{theirs['megabytes']}, {ours['megabytes']}",
    ]


def zoo_cells(row: Row) -> list[object]:
    def beside(side: Row | None, digits: int) -> str:
        if not side:
            return ""
        is_scaled = side.get("step", 1) > 1
        text = f"{'~' * is_scaled}{side['ratio']:.{digits}f}x" + _differences(side)
        return text if side["ratio"] >= side["target"] else f"{text}, **missed**"

    ours, gigatoken = row["tool"], row.get("gigatoken")
    return [
        f"`{row['case']}`",
        spread(ours["seconds"]) + _differences(ours),
        f"{rate(row['bytes'], ours['seconds']):.0f}",
        beside(row["pool"], 1),
        beside(gigatoken, 2),
        ", ".join(str(side["megabytes"]) for side in (ours, row["pool"], gigatoken) if side),
    ]


def _differences(side: Row) -> str:
    return f", {side['differing']:,} records differ" if side["differing"] else ""


def machine_cells(results: Results) -> Iterator[list[object]]:
    machines = results.get("measured on", {})
    for machine in dict.fromkeys(machines.values()):
        yield [machine, ", ".join(f"`{part}`" for part in machines if machines[part] == machine)]


def findings_table(results: Results, *parts: str) -> str:
    cells = ([f"`{r['backend']}`", marked(r, r["text"])] for r in rows_of(results, *parts))
    return table(["backend", "finding"], cells)


def peer_groups(results: Results) -> Iterator[tuple[str, list[Row]]]:
    rows = [r | {"rate": rate(r["bytes"], r["seconds"])} for r in rows_of(results, "peers")]
    for title, group in groupby(rows, lambda row: f"{row['case']} as {row['backend']}"):
        yield title, sorted(group, key=lambda row: -row["rate"])


def peer_cells(results: Results) -> Iterator[list[object]]:
    for title, rows in peer_groups(results):
        for row in rows:
            name = f"**{TOOL}**" if row["peer"] == TOOL else row["peer"]
            figures = [f"{row['rate']:.1f}", spread(row["seconds"]), f"{row['megabytes']:,}"]
            yield [title if row is rows[0] else "", name, *figures, f"{row['differing']:,}"]


def parent_cells(row: Row) -> list[object]:
    fed = marked(row, f"{row['workers'] / row['parent']:,.0f}")
    return [row["format"], row["place"], f"{row['parent']:.2f}", f"{row['workers']:.1f}", fed]


def tables(results: Results) -> dict[str, str]:
    speed_heads = ["case", "MB", "library in a pool", TOOL, "result", "target", "memory of each"]
    speed_rows = rows_of(results, "speed", "tokenizers", "worst", "library")
    peer_heads = ["tokenizer", "tool", "MB/s", "time", "memory", "records that differ"]
    parent_heads = ["format", "written as", "driver", "workers", "workers it could feed"]
    zoo_heads = ["tokenizer", "time", "MB/s", "times the pool", "times gigatoken", "memory of each"]
    return {
        "machines": table(["processor", "parts"], machine_cells(results)),
        **{p: table(zoo_heads, map(zoo_cells, rows_of(results, p))) for p in ("zoo", "code")},
        **{part: findings_table(results, part) for part in _KERNEL_PARTS},
        "speed": table(speed_heads, map(speed_cells, speed_rows)),
        "peers": table(peer_heads, peer_cells(results)),
        "parent": table(parent_heads, map(parent_cells, rows_of(results, "parent"))),
        "others": findings_table(results, *_OTHER_PARTS),
    }


def page(text: str, results: Results) -> str:
    """Each table stands between two comments, the first of which names it."""
    made = tables(results)
    pattern = r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda m: f"{m[1]}\n{made[m[2]]}\n{m[3]}", text, flags=re.DOTALL)


def chart(results: Results) -> str:
    groups = list(peer_groups(results))
    scale = _BAR_WIDTH / max(rows[0]["rate"] for _, rows in groups)
    shapes, y = [], 0
    for title, rows in groups:
        y += _LINE + 8
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{escape(title)}</text>')
        for row in rows:
            y += _LINE
            width, wrong = row["rate"] * scale, row["differing"]
            colour = "#1f6feb" if row["peer"] == TOOL else "#d9822b" if wrong else "#9aa4af"
            note = f"{row['rate']:.1f} MB/s" + (f", {wrong:,} records differ" if wrong else "")
            shapes += [
                f'<text x="22" y="{y}">{escape(row["peer"])}</text>',
                f'<rect x="{_LABEL_WIDTH}" y="{y - 12}" width="{width:.1f}" height="15" '
                f'fill="{colour}"/>',
                f'<text x="{_LABEL_WIDTH + width + 6:.1f}" y="{y}">{note}</text>',
            ]
    size = f'width="{_LABEL_WIDTH + _BAR_WIDTH + _NOTE_WIDTH}" height="{y + _LINE}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (source,) = sys.argv[1:]
    measured = json.loads(Path(source).read_text())
    manual = DOCS / "performance.md"
    manual.write_text(page(manual.read_text(), measured))
    (DOCS / "peers.svg").write_text(chart(measured))
