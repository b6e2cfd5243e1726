"""The targets of --dedup and --exclude: their CPU time beside a plain mix's, and their memory."""

import json
import statistics
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from bench import Bench
from measuring import MEMORY_REPEATS, Finding, Run, measure, runs_in_alternation, script, tool
from peers import installed, label, program_of

LINES_PER_DOCUMENT = 25
PLAIN = "plain `mix`"
# The most CPU time that each may take, over that of a plain mix.
TARGETS = {"--dedup exact": 1.5, "--exclude": 2.5, "--dedup near": 4}
# A peer signs one document in so many.
PEER_STEPS = {"datatrove-minhash": 100, "rensa": 5}
# The benchmark has one line of the corpus in so many as an item, which leaves most documents.
_ITEM_STEP = 200
# With `--dedup`, ten times the documents may take this many times the memory.
_MEMORY_GROWTH = 1.25


def removing(bench: Bench) -> Iterator[Finding]:
    documents, items = bench.scratch / "documents.jsonl", bench.scratch / "items.txt"
    with bench.corpus.open(encoding="utf-8-sig") as text, documents.open("w") as records:
        while document := "".join(islice(text, LINES_PER_DOCUMENT)):
            print(json.dumps({"text": document}), file=records)
    with bench.corpus.open("rb") as lines, items.open("wb") as file:
        file.writelines(islice(lines, 0, None, _ITEM_STEP))
    source, benchmark = _encoded(bench, documents), _encoded(bench, items)
    options = {PLAIN: [], **{name: name.split() for name in TARGETS}}
    options["--exclude"].append(str(benchmark))
    jobs = {name: partial(_mix, bench, source, *own) for name, own in options.items()}
    runs, size = runs_in_alternation(jobs, bench.rounds), bench.corpus.stat().st_size
    seconds = {name: statistics.median(r.cpu_seconds for r in own) for name, own in runs.items()}
    for name, own in runs.items():
        ratio, target = seconds[name] / seconds[PLAIN], TARGETS.get(name, 1)
        yield Finding(
            f"{name}: {seconds[name]:.2f} CPU s, {ratio:.2f} of a plain mix's (target {target:g})",
            ratio <= target,
            {"cpu_seconds": seconds[name], "ratio": ratio},
            _row(name if name == PLAIN else f"`mix {name}`", size, seconds[name], ratio, own[0]),
        )
    for name in installed(list(PEER_STEPS)):
        arguments = name.removesuffix("-minhash"), documents, PEER_STEPS[name], bench.scratch
        measure(script("dedup_peer"), *arguments, program=program_of(name))
        figures = json.loads((bench.scratch / "figures.json").read_text())
        whole = figures["seconds"] * size / figures["bytes"]
        row = _row(f"{label(name)}, signatures only", size, whole, whole / seconds[PLAIN], None)
        yield Finding(
            f"{label(name)}: {size / whole / 1e6:.1f} MB a CPU second", True, figures, row
        )


def memory(bench: Bench) -> Iterator[Finding]:
    """The documents are tiny, which is the most work for their size."""
    runs, count = [], bench.corpus.stat().st_size // 800
    for documents in (count, count * MEMORY_REPEATS):
        text = bench.scratch / f"{documents}.txt"
        measure(script("dedup_documents"), documents, text)
        runs.append(_mix(bench, _encoded(bench, text), "--dedup", "near"))
    few, many = (run.megabytes for run in runs)
    yield Finding(
        f"--dedup near: largest process {few:.0f} MB for {count:,} documents, and {many:.0f} MB "
        f"for {MEMORY_REPEATS} times as many (target level)",
        many <= few * _MEMORY_GROWTH,
        {"megabytes": [few, many]},
        {
            "documents": f"{count:,}",
            "MB": f"{few:.0f}",
            f"MB at {MEMORY_REPEATS} times as many": f"{many:.0f}",
        },
    )


def _row(name: str, size: int, seconds: float, ratio: float, run: Run | None) -> dict[str, str]:
    return {
        "job": name,
        "MB of text for each CPU second": f"{size / seconds / 1e6:,.1f}",
        "CPU time over a plain mix's": f"{ratio:,.2f}",
        "largest process, MB": f"{run.megabytes:.0f}" if run else "",
    }


def _encoded(bench: Bench, text: Path) -> Path:
    output = bench.scratch / f"{text.stem}-ids"
    options = ["--backend", bench.backend, "--model", bench.model, "--workers", bench.workers]
    options += ["--record", "line"] * (text.suffix == ".txt")
    tool("--format", "megatron", "--literal-specials", "--overwrite", *options, text, output)
    return output


def _mix(bench: Bench, source: Path, *options: object) -> Run:
    bench.clear()
    return tool("mix", "--workers", bench.workers, *options, source, bench.output)
