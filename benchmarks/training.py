"""Byte-level BPE on the fast engine, beside the library's trainer and other fast trainers."""

import filecmp
import os
import statistics
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import peers
from bench import Bench
from measuring import (
    MEMORY_REPEATS,
    Finding,
    Run,
    figures_of,
    level,
    measure,
    runs_in_alternation,
    script,
    tool,
)

# The fast engine may take these shares of the CPU time and the memory of --engine library.
CPU_TARGET, MEMORY_TARGET = 1 / 8, 1 / 3
PEERS = ["gigabpe", "gigatoken", "rustbpe"]
# The larger vocabulary is this many times the first. To save time, only the nearest peer runs it.
LARGER = 4
_ENGINES = {"fast": peers.TOOL, "library": f"{peers.TOOL} --engine library"}


def bpe(bench: Bench, size: int) -> Iterator[Finding]:
    os.environ["RAYON_NUM_THREADS"] = str(bench.workers)
    text = _every_second_line(bench)
    runs = _timed(bench, text, size, ["fast", "library", *peers.installed(PEERS)])
    yield from _rows(runs, size)
    files = [bench.scratch / engine / "tokenizer.json" for engine in _ENGINES]
    is_same = filecmp.cmp(files[0], files[1], shallow=False)
    yield Finding(f"the engines' files {'are equal' if is_same else 'differ'}", is_same)
    for what, of, target in (("CPU time", _cpu, CPU_TARGET), ("memory", _memory, MEMORY_TARGET)):
        share = of(runs["fast"]) / of(runs["library"])
        yield Finding(f"{share:.3f} of the library's {what} (target {target:.3f})", share <= target)
    repeated = _ours(bench, "fast", size, *[text] * MEMORY_REPEATS)
    yield level("training with no cap", runs["fast"][0], repeated)
    larger = size * LARGER
    yield from _rows(_timed(bench, text, larger, ["fast", *peers.installed(PEERS[:1])]), larger)


def _every_second_line(bench: Bench) -> Path:
    """Write half of the corpus, without the blank lines that only some tools would drop."""
    half = bench.scratch / "half.txt"
    with bench.corpus.open("rb") as lines, half.open("wb") as file:
        file.writelines(islice((line for line in lines if line.strip()), 0, None, 2))
    return half


def _ours(bench: Bench, engine: str, size: int, *texts: Path) -> Run:
    what = ["--backend", "hf", "--algorithm", "bpe", "--vocab-size", size, "--engine", engine]
    how = ["--max-bytes", "all", "--max-records", "all", "--workers", bench.workers, "--overwrite"]
    return tool("train", *what, *how, *(f"all={text}" for text in texts), bench.scratch / engine)


def _timed(bench: Bench, text: Path, size: int, sides: list[str]) -> dict[str, list[Run]]:
    def run(side: str) -> Run:
        if side in _ENGINES:
            return _ours(bench, side, size, text)
        return measure(script("peer_trainer"), side, size, text, program=peers.program_of(side))

    return runs_in_alternation({side: partial(run, side) for side in sides}, bench.rounds)


def _rows(runs: dict[str, list[Run]], size: int) -> Iterator[Finding]:
    """Yield a row for each side. Another side's is met if the fast engine took less CPU time."""
    for side, own in runs.items():
        row = {
            "trainer": _ENGINES.get(side) or peers.label(side),
            "entries": f"{size:,}",
            "seconds": f"{statistics.median(run.seconds for run in own):.1f}",
            "CPU seconds": f"{_cpu(own):.1f}",
            "memory, MB": f"{_memory(own):,.0f}",
        }
        text = "{}, {} entries: {} s, {} CPU seconds, {} MB".format(*row.values())
        figures = figures_of(own) | {"cpu_seconds": round(_cpu(own), 3)}
        yield Finding(text, _cpu(runs["fast"]) <= _cpu(own), figures, row)


def _cpu(runs: list[Run]) -> float:
    return statistics.median(run.cpu_seconds for run in runs)


def _memory(runs: list[Run]) -> float:
    return max(run.megabytes for run in runs)
