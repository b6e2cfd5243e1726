"""Fills the tables and draws the chart of docs/performance.md, from the JSON that run.py wrote.

usage: report.py RESULTS.json
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from chart import chart

DOCS = Path(__file__).parent.parent / "docs"
# A part's table stands between two comments, the first of which names the part.
_PLACE = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

# For each part, its machine and rounds, and its findings by backend.
Results = dict[str, dict[str, Any]]


def findings_of(results: Results, part: str) -> list[dict[str, Any]]:
    by_backend = results.get(part, {}).get("findings", {})
    return [finding for findings in by_backend.values() for finding in findings]


def table(rows: list[dict[str, str]]) -> str:
    if not rows:
        return "This has not been measured for the current version.\n"
    heads = list(dict.fromkeys(head for row in rows for head in row))
    cells = [heads, *([row.get(head, "") for head in heads] for row in rows)]
    first, *others = (f"| {' | '.join(map(str, line))} |\n" for line in cells)
    return "".join([first, f"|{'---|' * len(heads)}\n", *others])


def rows_of(results: Results, part: str) -> list[dict[str, str]]:
    if part != "machines":
        return [finding["row"] for finding in findings_of(results, part) if finding["row"]]
    parts: dict[str, list[str]] = {}
    for name, measured in results.items():
        parts.setdefault(json.dumps(measured["method"]), []).append(f"`{name}`")
    return [{"parts": ", ".join(names)} | json.loads(method) for method, names in parts.items()]


def page(text: str, results: Results) -> str:
    return _PLACE.sub(lambda m: f"{m[1]}\n{table(rows_of(results, m[2]))}\n{m[3]}", text)


def picture(results: Results) -> str:
    titles = {"files": "JSON Lines to a file of ids", "batches": "Python strings to arrays"}
    return chart({title: findings_of(results, part) for part, title in titles.items()})


if __name__ == "__main__":
    (source,) = sys.argv[1:]
    measured = json.loads(Path(source).read_text())
    manual = DOCS / "performance.md"
    manual.write_text(page(manual.read_text(), measured))
    (DOCS / "peers.svg").write_text(picture(measured))
