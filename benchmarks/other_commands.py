"""The targets of `train` and `compare`."""

from collections.abc import Iterator
from functools import partial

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
    tool,
)

TRAIN_TARGET = 1.15
COMPARE_TARGET = 2.0
ALGORITHMS = {"spm": "unigram", "hf": "bpe"}


def training(bench: Bench, size: int) -> Iterator[Finding]:
    backend, corpus = bench.backend, bench.corpus

    def ours(*arguments: object) -> Run:
        what = ["--backend", backend, "--algorithm", ALGORITHMS[backend], "--vocab-size", size]
        return tool("train", *what, "--overwrite", *arguments, bench.scratch / "trained")

    bare = partial(
        measure, script("library_trainer"), backend, size, corpus, bench.scratch / "bare"
    )
    times = in_alternation({"bare": bare, "ours": partial(ours, corpus)}, bench.rounds)
    name = f"training {ALGORITHMS[backend]} on {corpus.stat().st_size / 1e6:.0f} MB"
    yield at_most(TRAIN_TARGET, name, times["ours"], "the library alone", times["bare"])
    cap = ["--max-bytes", corpus.stat().st_size // 5]
    once, repeated = (ours(*cap, *[f"all={corpus}"] * count) for count in (1, MEMORY_REPEATS))
    yield level("training on a capped sample", once, repeated)


def comparing(bench: Bench) -> Iterator[Finding]:
    options, corpus = ["--model", bench.model, "--workers", bench.workers], bench.corpus
    compare = partial(tool, "compare", *options, "--special-token", "<medium>")
    paths = ["--overwrite", corpus, bench.scratch / "out"]
    jobs = {name: partial(tool, *options, "--backend", name, *paths) for name in ALGORITHMS}
    times = in_alternation(jobs | {"compare": partial(compare, corpus)}, bench.rounds)
    both = list(map(float.__add__, times["spm"], times["hf"]))
    yield at_most(COMPARE_TARGET, "compare", times["compare"], "encoding with both backends", both)
    yield level("compare", compare(corpus), compare(*[corpus] * MEMORY_REPEATS))
