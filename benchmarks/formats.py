"""What each format of input and output costs, in time, memory and the parent's CPU."""

import filecmp
import json
import shutil
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench
from json_corpus import write_json_lines
from measuring import (
    MEMORY_REPEATS,
    Finding,
    Run,
    at_most,
    in_alternation,
    level,
    measure,
    script,
    spread,
)

# The least speed on JSON Lines, as a share of that on the same text in a plain file.
JSON_LINES_TARGET = 0.7
# The most time that each format may take, as a multiple of that for pieces.
FORMAT_TARGETS = {"megatron": 1.0, "fairseq": 1.0, "bin": 1.0, "parquet": 1.5}
MEMORY_LIMIT_MB = 600
# How many workers the driver should be able to keep busy.
FEEDING_TARGET, PARQUET_FEEDING_TARGET = 32, 16
_SINGLE_FILES = {"pieces": "out.txt", "megatron": "out.bin", "parquet": "out.parquet"}
# Chunks grow with the number of workers. These are their sizes for 2 workers and for 32.
_CHUNK_SIZES = {"one file, 4 MiB chunks": 4 << 20, "one file, 12 MiB chunks": 12 << 20}
# The corpus is read this many times, so that there are enough of the large chunks.
_PASSES = 3
# Workers write whole shards themselves when there are at least as many shards as workers.
_SHARDS_PER_WORKER = 4


def inputs(bench: Bench) -> Iterator[Finding]:
    reference = bench.scratch / "from-text.txt"
    bench.tool("pieces")
    bench.output.replace(reference)
    equal = []

    def checked(path: Path) -> Run:
        run = bench.tool("pieces", path)
        filecmp.clear_cache()
        equal.append(filecmp.cmp(reference, bench.output, shallow=False))
        return run

    forms = {"text": bench.corpus} | write_json_lines(bench.corpus, bench.scratch)
    times = in_alternation({name: partial(checked, p) for name, p in forms.items()}, bench.rounds)
    plain = times.pop("text")
    yield Finding("JSON Lines give the same output as text", all(equal))
    for name, seconds in times.items():
        share = statistics.median(plain) / statistics.median(seconds)
        text = (
            f"{name}: {share:.0%} of the speed on text (target {JSON_LINES_TARGET:.0%}): "
            f"{spread(seconds)} against {spread(plain)}"
        )
        yield Finding(text, share >= JSON_LINES_TARGET)


def outputs(bench: Bench) -> Iterator[Finding]:
    jobs = {name: partial(bench.tool, name) for name in ("pieces", *FORMAT_TARGETS)}
    times = in_alternation(jobs, bench.rounds)
    for name, target in FORMAT_TARGETS.items():
        yield at_most(target, name, times[name], "pieces", times["pieces"])


def memory(bench: Bench) -> Iterator[Finding]:
    for name in ("pieces", "parquet", "megatron"):
        repeated = bench.tool(name, *[bench.corpus] * MEMORY_REPEATS)
        yield level(name, bench.tool(name), repeated, MEMORY_LIMIT_MB)


def parent_time(bench: Bench) -> Iterator[Finding]:
    bench = replace(bench, workers=max(bench.workers, 2))  # One worker is the parent itself.
    with (repeated := bench.scratch / "repeated.txt").open("wb") as target_file:
        for _ in range(_PASSES):
            with bench.corpus.open("rb") as source:
                shutil.copyfileobj(source, target_file)
    bench = replace(bench, corpus=repeated)
    shard_size = -(-bench.corpus.stat().st_size // (_SHARDS_PER_WORKER * bench.workers))
    for name, file_name in _SINGLE_FILES.items():
        output = bench.output.with_name(file_name)
        target = PARQUET_FEEDING_TARGET if name == "parquet" else FEEDING_TARGET
        fed = {place: _fed(bench, name, output, chunk_size=n) for place, n in _CHUNK_SIZES.items()}
        met = max(fed.values()) >= target
        if name in FORMAT_TARGETS:
            fed["a folder"] = _fed(bench, name, bench.output, shard_size=shard_size)
            met &= fed["a folder"] >= FEEDING_TARGET
        cells = {place: f"{workers:.0f}" for place, workers in fed.items()}
        text = "; ".join(f"{cell} as {place}" for place, cell in cells.items())
        row = {"format": f"`{name}`"} | cells
        yield Finding(f"{name}: the driver could feed {text} (target {target})", met, fed, row)


def _fed(bench: Bench, name: str, output: Path, **options: int | None) -> float:
    """Return how many workers the driver could keep busy."""
    common = {"backend": bench.backend, "model": bench.model, "workers": bench.workers}
    settings = json.dumps(common | {"format": name} | options)
    result, ratios = bench.scratch / "cpu.json", []
    for _ in range(bench.rounds):
        bench.clear()
        measure(script("cpu_time"), settings, bench.corpus, output, result)
        driver, workers = json.loads(result.read_text())
        ratios.append(workers / driver)
    return round(float(statistics.median(ratios)), 1)
