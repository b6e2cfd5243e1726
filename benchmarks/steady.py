"""The speed that a large run sees, beside the fastest peers: from files, and in memory."""

import json
import os
import shutil
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product, starmap, zip_longest
from operator import ne
from pathlib import Path

import peers
from bench import Bench
from measuring import Finding, Run, measure, runs_in_alternation, script
from peers import TOOL

# The least ratio of the tool's speed to that of each peer. The goal is 2.
TARGET = 1.25
BATCH_PEERS = ["fastokens", "gigatoken", "tokenizers-1"]
# The library is slow, so it checks records of about this many bytes, evenly spread.
_CHECKED_BYTES = 1 << 20


def cases(bench: Bench, tokenizers: Sequence[Path], corpora: Sequence[Path]) -> Iterator[Bench]:
    for model, corpus in product(tokenizers, corpora):
        step = corpus.stat().st_size // _CHECKED_BYTES + 1
        own = replace(bench, name=model.stem, model=str(model), corpus=corpus, engine="fast")
        yield replace(own, reference_step=step)


def from_a_file(bench: Bench) -> Finding:
    """Each side turns JSON Lines into a file of ids. Its start-up is its time for one record."""
    first = replace(bench, corpus=bench.scratch / "first.jsonl")
    with bench.corpus.open("rb") as lines:
        first.corpus.write_bytes(lines.readline())
    names = [TOOL, *peers.installed(["gigatoken"])]
    cases = {"start": first, "whole": bench}
    jobs = {f"{n} {kind}": partial(peers.run, cases[kind], n) for n in names for kind in cases}
    runs = runs_in_alternation(jobs, bench.rounds)
    peers.run_on_sample(bench, "tokenizers")
    os.environ["LC_ALL"] = "C"  # This is the locale in which wc is fastest.
    counting = measure("-w", bench.corpus, program=shutil.which("wc") or "wc")
    del os.environ["LC_ALL"]

    net = {n: _cpu(runs[f"{n} whole"]) - _cpu(runs[f"{n} start"]) for n in names}
    differing = {n: peers.differing(replace(bench, reference_step=1), TOOL, n) for n in names}
    differing[TOOL] = peers.differing(bench, "tokenizers", TOOL)
    found = _compared(bench, net, differing)
    found.row["`wc -w`"] = f"{_speed(bench, counting.cpu_seconds):.0f}"
    wholes = [runs[f"{name} whole"] for name in names]
    seconds = (statistics.median(run.seconds for run in own) for own in wholes)
    found.row["whole run of each, s"] = ", ".join(f"{each:.1f}" for each in seconds)
    found.row["memory of each, MB"] = ", ".join(f"{own[0].megabytes:.0f}" for own in wholes)
    return found


def in_memory(bench: Bench) -> Finding:
    """Each side turns batches of Python strings into arrays, on one thread."""

    def run(name: str, step: int = 1) -> Run:
        arguments = [name, bench.model, bench.corpus, step, bench.scratch / name]
        measure(script("batches"), *arguments, program=peers.program_of(name))
        seconds = json.loads((bench.scratch / name).read_text())["seconds"]
        return Run(seconds, 0, seconds)

    def checksums(name: str) -> list[int]:
        return list(json.loads((bench.scratch / name).read_text())["checksums"])

    names = [TOOL, *peers.installed(BATCH_PEERS)]
    runs = runs_in_alternation({name: partial(run, name) for name in names}, bench.rounds)
    run("tokenizers", bench.reference_step)
    ours = checksums(TOOL)
    pairs = {name: (ours, checksums(name)) for name in names}
    pairs[TOOL] = ours[:: bench.reference_step], checksums("tokenizers")
    differing = {name: sum(starmap(ne, zip_longest(*pair))) for name, pair in pairs.items()}
    return _compared(bench, {name: _cpu(own) for name, own in runs.items()}, differing)


def _cpu(runs: Sequence[Run]) -> float:
    return statistics.median(run.cpu_seconds for run in runs)


def _speed(bench: Bench, seconds: float) -> float:
    # A tiny corpus is lost in the noise of start-up.
    return bench.corpus.stat().st_size / 1e6 / max(seconds, 1e-3)


def _compared(bench: Bench, seconds: dict[str, float], differing: dict[str, int]) -> Finding:
    """The tool's records were compared with the library's, and those of a peer with the tool's."""
    speeds = {peers.label(name): _speed(bench, each) for name, each in seconds.items()}
    cells = {
        label: f"{speed:.0f}{peers.note_of(differing[name])}"
        for name, (label, speed) in zip(seconds, speeds.items(), strict=True)
    }
    ours, *others = speeds.values()
    ratio = ours / max(others) if others else float("nan")
    row = {"tokenizer": bench.name, "text": bench.corpus.stem, **cells}
    return Finding(
        f"{bench.name} on {bench.corpus.stem}, MB a CPU second: "
        + ", ".join(f"{label} {cell}" for label, cell in cells.items())
        + f"; {ratio:.2f} times the fastest peer (target {TARGET})",
        ratio >= TARGET and not differing[TOOL],
        {"speeds": {label: round(speed, 1) for label, speed in speeds.items()}},
        row | {"times the fastest peer": f"{ratio:.2f}"},
    )
