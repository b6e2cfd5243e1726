"""The targets of CSV and Arrow inputs, and of `count`."""

import filecmp
import statistics
from collections.abc import Iterator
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
    tool,
)

# The least speed on each format, as a share of that on the same text as JSON Lines.
TARGETS = {"Arrow": 0.7, "CSV": 0.5}
# The most time that `count` may take, as a multiple of that for the cheapest output.
COUNT_TARGET = 1.0


def speed(bench: Bench) -> Iterator[Finding]:
    json_lines = write_json_lines(bench.corpus, bench.scratch)["JSON Lines"]
    forms = {"JSON Lines": json_lines} | _as_tables(json_lines, 1)

    def encode(name: str) -> Run:
        run = bench.tool("bin", forms[name], name="out.bin")
        bench.output.with_name("out.bin").replace(bench.scratch / name)
        return run

    times = in_alternation({name: partial(encode, name) for name in forms}, bench.rounds)
    plain = times.pop("JSON Lines")
    outputs = [bench.scratch / name for name in forms]
    equal = all(filecmp.cmp(outputs[0], other, shallow=False) for other in outputs[1:])
    yield Finding("Arrow and CSV give the same output as JSON Lines", equal)
    for name, seconds in times.items():
        share = statistics.median(plain) / statistics.median(seconds)
        text = (
            f"{name}: {share:.0%} of the speed on JSON Lines (target {TARGETS[name]:.0%}): "
            f"{spread(seconds)} against {spread(plain)}"
        )
        yield Finding(text, share >= TARGETS[name])


def memory(bench: Bench) -> Iterator[Finding]:
    """The larger input is one file, since many small ones would hide a reader that holds a file."""
    json_lines = write_json_lines(bench.corpus, bench.scratch)["JSON Lines"]
    once, repeated = _as_tables(json_lines, 1), _as_tables(json_lines, MEMORY_REPEATS)
    for name in TARGETS:
        yield level(name, bench.tool("bin", once[name]), bench.tool("bin", repeated[name]))


def counting(bench: Bench) -> Iterator[Finding]:
    options = ["--backend", bench.backend, "--model", bench.model, "--workers", bench.workers]
    count = partial(tool, "count", *options)
    jobs = {"count": partial(count, bench.corpus), "encode": partial(bench.tool, "bin")}
    times = in_alternation(jobs, bench.rounds)
    yield at_most(COUNT_TARGET, "count", times["count"], "encode --format bin", times["encode"])
    yield level("count", count(bench.corpus), count(*[bench.corpus] * MEMORY_REPEATS))


def _as_tables(json_lines: Path, repeats: int) -> dict[str, Path]:
    stem = json_lines.with_name(f"table-{repeats}")
    measure(script("write_tables"), json_lines, stem, repeats)
    return {name: stem.with_suffix(f".{name.lower()}") for name in TARGETS}
