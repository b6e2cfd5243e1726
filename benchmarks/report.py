"""Makes the tables and the chart of docs/performance.md from the JSON that run.py wrote.

usage: report.py RESULTS.json
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from chart import chart
from measuring import rate, spread
from peers import TOOL
from results import Results, Row, rows_of

DOCS = Path(__file__).parent.parent / "docs"
# The targets are stated for this many workers, and the sizing table for this much text.
WORKERS, SIZED_MEGABYTES = 2, 10e6
# The manual gives only a tally of these parts, and the targets that they miss.
_TALLIED_PARTS = {
    "tokenizers": "GPT-2, SmolLM2, BERT, T5 and SentencePiece BPE, beside the library in a pool",
    "library": "the library engine, beside the library in a pool",
    "earlier": "XLM-R, GPT-2 and BERT, beside release 0.1.0",
    "inputs": "JSON Lines, plain and compressed, beside text",
    "tables": "Arrow and CSV, beside JSON Lines",
    "formats": "each binary format and Parquet, beside pieces",
    "count": "`count`, beside `encode`",
    "memory": "memory at ten times the corpus",
    "table-memory": "the same for Arrow and CSV",
    "compare": "`compare`, beside encoding with both backends",
    "train": "`train`, beside the library's trainer alone",
    "cluster": "Dask, beside local workers, and planning 100,000 shards",
}


def table(heads: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, cells))} |\n" for cells in chain([heads], rows)]
    return "".join([lines[0], f"|{'---|' * len(heads)}\n", *lines[1:]])


def marked(text: str, met: bool) -> str:
    return text if met else f"{text}, **missed**"


def speed_table(results: Results, part: str) -> str:
    heads = [
        "case",
        "MB of text",
        "library in a pool",
        TOOL,
        "result",
        "target",
        "MB of memory of each",
    ]
    return table(heads, map(speed_cells, rows_of(results, part)))


def speed_cells(row: Row) -> list[object]:
    ours, theirs = row["tool"], row["baseline"]
    return [
        f"`{row['backend']}` {row['case']}",
        f"{row['bytes'] / 1e6:.3g}",
        spread(theirs["seconds"]),
        spread(ours["seconds"]),
        row["result"] if row["equal"] else "output differs",
        marked(row["target"], row["met"]),
        "" if "start" in ours else f"{theirs['megabytes']}, {ours['megabytes']}",
    ]


def zoo_table(results: Results) -> str:
    heads = ["tokenizer", "text, MB/s", "times the pool", "times gigatoken"]
    heads += ["code, MB/s", *heads[2:], "memory, MB"]
    code = {row["case"]: zoo_cells(row) for row in rows_of(results, "code")}
    rows = (
        [f"`{r['case']}`", *zoo_cells(r), *code.get(r["case"], [""] * 3), r["tool"]["megabytes"]]
        for r in rows_of(results, "zoo")
    )
    return table(heads, rows)


def zoo_cells(row: Row) -> list[str]:
    def beside(side: Row | None, digits: int) -> str:
        if not side:
            return ""
        is_estimate = side.get("step", 1) > 1
        text = f"{'~' * is_estimate}{side['ratio']:.{digits}f}" + differences(side)
        return marked(text, side["ratio"] >= side["target"])

    ours = f"{rate(row['bytes'], row['tool']['seconds']):.0f}" + differences(row["tool"])
    return [ours, beside(row["pool"], 1), beside(row.get("gigatoken"), 2)]


def differences(side: Row) -> str:
    return f" (records that differ: {side['differing']:,})" if side["differing"] else ""


def feeding_table(results: Results) -> str:
    fed = {
        (row["format"], row["place"]): marked(f"{row['workers'] / row['parent']:.0f}", row["met"])
        for row in rows_of(results, "parent")
    }
    formats, places = (list(dict.fromkeys(key[side] for key in fed)) for side in (0, 1))
    rows = ([f"`{name}`", *(fed.get((name, place), "") for place in places)] for name in formats)
    return table(["format", *places], rows)


def sizing_cells(results: Results) -> Iterator[list[object]]:
    for row in rows_of(results, "speed"):
        if "start" not in row["tool"]:
            continue
        for side, name in (("tool", TOOL), ("baseline", "the library")):
            per_core = rate(row["bytes"], row[side]["seconds"]) / WORKERS
            hours = SIZED_MEGABYTES / per_core / 3600
            figures = [f"{per_core:.3g}", f"{float(f'{hours:.2g}'):,.0f}"]
            times = [duration(hours / cores) for cores in (16, 1024)]
            yield [f"`{row['backend']}`", name, *figures, *times]


def duration(hours: float) -> str:
    if hours >= 48:
        return f"{hours / 24:.0f} days"
    return f"{hours:.2g} hours" if hours >= 1.5 else f"{hours * 60:.0f} minutes"


def findings(rows: Iterable[Row]) -> str:
    return "".join(f"- `{row['backend']}`: {marked(row['text'], row['met'])}.\n" for row in rows)


def tally(results: Results) -> str:
    cells = []
    for part, subject in _TALLIED_PARTS.items():
        met = [row["met"] for row in rows_of(results, part)]
        cells.append([f"`{part}`", subject, f"{sum(met)} of {len(met)}"])
    missed = findings(row for row in rows_of(results, *_TALLIED_PARTS) if not row["met"])
    return table(["part", "what it measures", "targets met"], cells) + (missed and f"\n{missed}")


def processors(results: Results) -> str:
    machines = results.get("measured on", {})
    names = sorted(set(machines.values()))
    if len(names) == 1:
        return f"Every part was measured on the same kind of processor: {names[0]}.\n"
    cells = ([name, ", ".join(f"`{p}`" for p in machines if machines[p] == name)] for name in names)
    return table(["processor", "parts measured on it"], cells)


def tables(results: Results) -> dict[str, str]:
    sizing_heads = ["backend", "run by", "MB/s a core", "core-hours", "on 16 cores", "on 1,024"]
    return {
        "zoo": zoo_table(results),
        **{part: speed_table(results, part) for part in ("speed", "worst")},
        **{part: findings(rows_of(results, part)) for part in ("encoder", "word")},
        "parent": feeding_table(results),
        "sizing": table(sizing_heads, sizing_cells(results)),
        "mix": findings(rows_of(results, "mix", "mix-scaling")),
        "others": tally(results),
        "processors": processors(results),
    }


def page(text: str, results: Results) -> str:
    """Each table stands between two comments, the first of which names it."""
    made = tables(results)
    pattern = r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda m: f"{m[1]}\n{made[m[2]]}\n{m[3]}", text, flags=re.DOTALL)


if __name__ == "__main__":
    (source,) = sys.argv[1:]
    measured = json.loads(Path(source).read_text())
    manual = DOCS / "performance.md"
    manual.write_text(page(manual.read_text(), measured))
    (DOCS / "peers.svg").write_text(chart(measured))
