"""The targets of `train` and `compare`."""

from functools import partial
from pathlib import Path

from measuring import MEMORY_REPEATS, Finding, Run, at_most, in_alternation, level, measure, tool

TRAIN_TARGET = 1.15
COMPARE_TARGET = 2.0
ALGORITHMS = {"spm": "unigram", "hf": "bpe"}


def training(corpus: Path, backend: str, size: int, rounds: int, scratch: Path) -> list[Finding]:
    def ours(*arguments: object) -> Run:
        what = ["--backend", backend, "--algorithm", ALGORITHMS[backend], "--vocab-size", size]
        return tool("train", *what, "--overwrite", *arguments, scratch / "trained")

    script = Path(__file__).with_name("library_trainer.py")
    bare = partial(measure, script, backend, size, corpus, scratch / "bare")
    times = in_alternation({"bare": bare, "ours": partial(ours, corpus)}, rounds)
    cap = ["--max-bytes", corpus.stat().st_size // 5]
    once, repeated = (ours(*cap, *[f"all={corpus}"] * count) for count in (1, MEMORY_REPEATS))
    name = f"training {ALGORITHMS[backend]}"
    return [
        at_most(TRAIN_TARGET, name, times["ours"], "the library alone", times["bare"]),
        level(f"{name} on a capped sample", once, repeated),
    ]


def comparing(corpus: Path, model: str, workers: int, rounds: int, scratch: Path) -> list[Finding]:
    options = ["--model", model, "--workers", workers]
    compare = partial(tool, "compare", *options, "--special-token", "<medium>")
    jobs = {
        backend: partial(
            tool, *options, "--backend", backend, "--overwrite", corpus, scratch / "out"
        )
        for backend in ALGORITHMS
    }
    times = in_alternation(jobs | {"compare": partial(compare, corpus)}, rounds)
    both = [a + b for a, b in zip(times["spm"], times["hf"], strict=True)]
    return [
        at_most(COMPARE_TARGET, "compare", times["compare"], "encoding with both backends", both),
        level("compare", compare(corpus), compare(*[corpus] * MEMORY_REPEATS)),
    ]
