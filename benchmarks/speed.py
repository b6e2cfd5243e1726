"""The tool beside the library in a pool: on the corpus, on the worst texts, with other models.

Also the tool beside an earlier version of itself.
"""

import filecmp
import json
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import GPT2, MATCH_SPECIALS, Bench, hub_model
from measuring import (
    Finding,
    Run,
    at_most,
    figures_of,
    in_alternation,
    measure,
    runs_in_alternation,
    script,
    spread,
)

# Each is the least ratio of the baseline's time to the tool's.
XLMR_TARGETS = {"spm": 6.0, "hf": 40.0}
HUB_TARGETS = {
    "GPT-2": (GPT2, 10.0),
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", 10.0),
    "multilingual BERT": ("google-bert/bert-base-multilingual-cased", 3.0),
    "T5": ("google-t5/t5-small", 3.0),
}
BPE_TARGET = 6.0
LIBRARY_ENGINE_TARGET = 1.0
BPE_MODELS = {"default": "BPE with byte fallback", "llama": "BPE with Llama's whitespace"}
WORST_TARGETS = {"Japanese": 1.5, "no word twice": 1.0}
# These hold net of start-up: the time for a one-line input is subtracted on both sides.
XLMR_NET_TARGETS = {"spm": 10.0, "hf": 80.0}
WORST_NET_TARGETS = {"Japanese": 3.0}
# The most seconds by which the tool may be slower on this text.
SMALL_TEXT, SMALL_TARGET = "10 kB", 0.3


def on_the_corpus(bench: Bench) -> Iterator[Finding]:
    whole = _against_pool(bench, XLMR_TARGETS[bench.backend])
    yield whole
    yield _net_of_start_up(bench, whole, XLMR_NET_TARGETS[bench.backend])


def on_the_worst_texts(bench: Bench) -> Iterator[Finding]:
    for kind in (*WORST_TARGETS, SMALL_TEXT):
        text = bench.scratch / "worst.txt"
        measure(script("worst_text"), kind, bench.corpus, text)
        if text.stat().st_size:
            case = replace(bench, name=f"{bench.name}, {kind}", corpus=text)
            whole = _against_pool(case, WORST_TARGETS.get(kind))
            yield whole
            if kind in WORST_NET_TARGETS:
                yield _net_of_start_up(case, whole, WORST_NET_TARGETS[kind])


def with_other_tokenizers(bench: Bench, vocab_size: int) -> Iterator[Finding]:
    if bench.backend == "hf":
        for name, (repository, target) in HUB_TARGETS.items():
            yield _against_pool(
                replace(bench, name=name, model=hub_model(repository, "hf")), target
            )
        return
    for whitespace, name in BPE_MODELS.items():
        prefix = bench.scratch / whitespace
        measure(script("bpe_model"), whitespace, vocab_size, bench.corpus, prefix)
        yield _against_pool(replace(bench, name=name, model=f"{prefix}.model"), BPE_TARGET)


def on_the_library_engine(bench: Bench) -> Iterator[Finding]:
    text = bench.scratch / "part.txt"
    measure(script("worst_text"), "every fifth line", bench.corpus, text)
    case = replace(bench, name=f"{bench.name}, `--engine library`", corpus=text, engine="library")
    yield _against_pool(case, LIBRARY_ENGINE_TARGET)


def beside_an_earlier_version(bench: Bench, checkout: Path) -> Iterator[Finding]:
    start = f"import sys; sys.path[0] = {str(checkout)!r}; import runpy; "
    start += "runpy.run_module('tokenize_corpus', run_name='__main__')"

    def earlier(case: Bench) -> Run:
        arguments = [each for each in case.prepare("bin") if each != MATCH_SPECIALS]
        return measure("-c", start, *arguments, "--quiet")

    others = ["GPT-2", "multilingual BERT"] if bench.backend == "hf" else []
    models = {name: hub_model(HUB_TARGETS[name][0], "hf") for name in others}
    for case in (bench, *(replace(bench, name=n, model=model) for n, model in models.items())):
        jobs = {"earlier": partial(earlier, case), "now": partial(case.tool, "bin")}
        before, now = map(figures_of, runs_in_alternation(jobs, bench.rounds).values())
        found = at_most(1, case.name, now["seconds"], "the earlier version", before["seconds"])
        memory = f"; {now['megabytes']} MB against {before['megabytes']} MB"
        yield replace(found, text=found.text + memory)


def _against_pool(bench: Bench, least_ratio: float | None) -> Finding:
    reference = bench.scratch / "reference.txt"
    equal = []

    def checked_tool() -> Run:
        run = bench.tool("pieces")
        filecmp.clear_cache()
        equal.append(filecmp.cmp(reference, bench.output, shallow=False))
        return run

    jobs = {"baseline": lambda: bench.baseline(reference), "tool": checked_tool}
    runs = runs_in_alternation(jobs, bench.rounds)
    theirs, ours = ([run.seconds for run in runs[side]] for side in jobs)
    if least_ratio is None:
        extra = statistics.median(ours) - statistics.median(theirs)
        result, target, met = f"{extra:+.2f} s", f"+{SMALL_TARGET} s", extra <= SMALL_TARGET
    else:
        ratio = statistics.median(theirs) / statistics.median(ours)
        result, target, met = _times(ratio), f"{least_ratio:g}x", ratio >= least_ratio
    engine = json.loads(Path(f"{bench.output}.manifest.json").read_text())["engine"]
    return Finding(
        f"{bench.name}: the {engine} engine {'equals' if all(equal) else 'DIFFERS from'} the "
        f"library; {result} (target {target}): {spread(ours)} against {spread(theirs)}",
        met and all(equal),
        {"case": bench.name, "bytes": bench.corpus.stat().st_size, "equal": all(equal)}
        | {"result": result, "target": target}
        | {side: figures_of(own) for side, own in runs.items()},
        _row(bench, bench.name, ours, theirs, result if all(equal) else "the output differs")
        | {"memory of each, MB": ", ".join(f"{own[0].megabytes:.0f}" for own in runs.values())},
    )


def _row(
    bench: Bench, case: str, ours: list[float], theirs: list[float], result: str
) -> dict[str, str]:
    return {
        "case": f"`{bench.backend}` {case}",
        "MB of text": f"{bench.corpus.stat().st_size / 1e6:.3g}",
        "the pool": spread(theirs),
        "tokenize-corpus": spread(ours),
        "result": result,
    }


def _net_of_start_up(bench: Bench, whole: Finding, least_ratio: float) -> Finding:
    """Subtract from the times in `whole` those of each side on the text's first line."""
    line = replace(bench, corpus=bench.scratch / "line.txt")
    with bench.corpus.open("rb") as lines:
        line.corpus.write_bytes(lines.readline())
    reference = bench.scratch / "reference.txt"
    jobs = {"baseline": partial(line.baseline, reference), "tool": partial(line.tool, "pieces")}
    starts = {
        side: statistics.median(own) for side, own in in_alternation(jobs, bench.rounds).items()
    }
    nets = {s: [round(t - starts[s], 3) for t in whole.figures[s]["seconds"]] for s in jobs}
    theirs, ours = map(statistics.median, nets.values())
    ratio = theirs / ours if min(theirs, ours) > 0 else 0  # A tiny text is lost in the noise.
    case, result, target = f"{bench.name}, net of start-up", _times(ratio), f"{least_ratio:g}x"
    return Finding(
        f"{case}: {result} (target {target}): {spread(nets['tool'])} against "
        f"{spread(nets['baseline'])}, after {starts['tool']:.2f} s and {starts['baseline']:.2f} s",
        ratio >= least_ratio and whole.figures["equal"],
        whole.figures
        | {"case": case, "result": result, "target": target}
        | {s: whole.figures[s] | {"seconds": nets[s], "start": round(starts[s], 3)} for s in jobs},
        _row(bench, case, nets["tool"], nets["baseline"], result),
    )


def _times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio > 2 else f"{ratio:.2f}x"
