"""The targets of `mix`: its time beside tokenizing and other tools, its padding, and its memory."""

import importlib.util
import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import Bench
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
    tool,
)
from peers import ENVIRONMENTS

SHUFFLE_TARGET = 1.0
PADDING_TARGET = 0.01
ROW_LENGTH = 512
MEMORY_LIMIT_MB = 1000
# Time counts as linear if each token takes no more than this many times as long.
TIME_GROWTH = 1.25
# The corpus's bytes for each of the tiny documents: 173 MB give 3.5 million, and then 35 million.
_BYTES_PER_TINY_DOCUMENT = 50


def shuffling(bench: Bench) -> Iterator[Finding]:
    source = bench.scratch / "source"
    _encode(bench, bench.corpus, source)
    jobs = {
        "tokenizing": partial(_encode, bench, bench.corpus, bench.scratch / "again"),
        "shuffling": partial(_mix, bench, source),
    }
    times = in_alternation(jobs | _peers(bench, source), bench.rounds)
    ours, tokenizing = times.pop("shuffling"), times.pop("tokenizing")

    def row(job: str, seconds: list[float]) -> dict[str, str]:
        ratio = statistics.median(seconds) / statistics.median(ours)
        return {"job": job, "time": spread(seconds), "over that of the shuffle": f"{ratio:.2f}"}

    shuffle = at_most(SHUFFLE_TARGET, f"{bench.name}, shuffling", ours, "tokenizing", tokenizing)
    yield replace(shuffle, row=row("shuffling with `mix`", ours))
    times = {"tokenizing the text": tokenizing} | times
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / statistics.median(ours)
        yield Finding(
            f"{name}: {ratio:.1f} times as long as mix: {spread(seconds)}",
            True,
            row=row(name, seconds),
        )
    run = _mix(bench, source, "--pack", ROW_LENGTH, "--pack-mode", "best-fit")
    packing = json.loads((bench.output / ".manifest.json").read_text())["packing"]
    share = packing["padding_tokens"] / packing["rows"] / ROW_LENGTH
    yield Finding(
        f"best-fit at {ROW_LENGTH} tokens a row: {share:.3%} is padding "
        f"(target under {PADDING_TARGET:.0%}), in {spread([run.seconds])}",
        share < PADDING_TARGET,
        row=row(f"best-fit into rows of {ROW_LENGTH}, with {share:.3%} padding", [run.seconds]),
    )


def scaling(bench: Bench) -> Iterator[Finding]:
    tiny, source = bench.scratch / "tiny.txt", bench.scratch / "source"
    count = bench.corpus.stat().st_size // _BYTES_PER_TINY_DOCUMENT
    measure(script("tiny_documents"), count, tiny)
    for name, text in (("the corpus", bench.corpus), (f"{count:,} tiny documents", tiny)):
        _encode(bench, text, source)
        once = _mix(bench, source)
        # The larger source is one file, as the smaller is, and is not read from the same pages.
        larger, repeats = (
            bench.scratch / "larger.bin",
            ["--alpha=1", f"--max-epochs={MEMORY_REPEATS}"],
        )
        tool("mix", "--no-shuffle", "--overwrite", *repeats, source, larger)
        repeated = _mix(bench, larger)
        yield level(f"shuffling {name}", once, repeated, MEMORY_LIMIT_MB)
        growth = repeated.seconds / once.seconds
        yield Finding(
            f"shuffling {name}: {once.seconds:.1f} s, and {growth:.1f} times as long at "
            f"{MEMORY_REPEATS} times the size (target {MEMORY_REPEATS * TIME_GROWTH:g})",
            growth <= MEMORY_REPEATS * TIME_GROWTH,
        )


def _encode(bench: Bench, text: Path, output: Path, name: str = "megatron") -> Run:
    shutil.rmtree(output, ignore_errors=True)
    options = ["--backend", bench.backend, "--model", bench.model, "--workers", bench.workers]
    return tool("--format", name, "--eos", *options, text, output)


def _mix(bench: Bench, source: Path, *options: object) -> Run:
    bench.clear()
    return tool("mix", "--workers", bench.workers, *options, source, bench.output)


def _peers(bench: Bench, source: Path) -> dict[str, "partial[Run]"]:
    """Each gets the same documents in its own format. One that is not installed is left out."""

    def run(name: str, given: Path, program: Path | str = sys.executable) -> Run:
        bench.clear()
        arguments = script("shuffle_peer"), name, given, bench.output, bench.workers
        return measure(*arguments, program=program)

    peers, scratch = {}, bench.scratch
    if (program := ENVIRONMENTS / "datatrove" / "bin" / "python").exists():
        tool("mix", "--no-shuffle", "--format", "nanotron", source, scratch / "nanotron")
        peers["datatrove's merger"] = partial(run, "datatrove", scratch / "nanotron", program)
    if importlib.util.find_spec("datasets"):
        tool("mix", "--no-shuffle", "--format", "parquet", source, scratch / "parquet")
        measure(script("shuffle_peer"), "arrow", scratch / "parquet", scratch / "arrow", 1)
        peers["datasets' shuffle and save_to_disk"] = partial(run, "datasets", scratch / "arrow")
    return peers
