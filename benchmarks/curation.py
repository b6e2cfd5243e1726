"""The targets of origins, --dedup and --exclude: their CPU time, and their memory."""

import compileall
import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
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
# The last commit whose `mix` wrote no origins, and the most CPU time that today's may take over it.
_WITHOUT_ORIGINS = "65d669f"
ORIGINS_TARGET = 1.1


def origins(bench: Bench) -> Iterator[Finding]:
    """The earlier `mix` is taken from the git history. It needs no kernel.

    The target is judged with one worker. With more, today's `mix` also pays for sharing out the
    writing of a single shard, which the earlier one left to one worker.
    """
    earlier, archive = bench.scratch / "earlier", bench.scratch / "earlier.tar"
    git = ["git", "-C", str(Path(__file__).parents[1]), "archive", f"--output={archive.absolute()}"]
    if subprocess.run([*git, _WITHOUT_ORIGINS, "tokenize_corpus"], check=False).returncode:
        yield Finding(f"origins: not measured, since git does not have {_WITHOUT_ORIGINS}", False)
        return
    shutil.unpack_archive(archive, earlier)

    def plain_mix(source: Path, workers: int, *launcher: object) -> Run:
        bench.clear()
        return measure(*launcher, "mix", "--quiet", "--workers", workers, source, bench.output)

    texts = {f"{LINES_PER_DOCUMENT} lines": _documents(bench), "a line": bench.corpus}
    sources = {name: _encoded(bench, text) for name, text in texts.items()}
    launchers = {"now": ("-m", "tokenize_corpus"), "before": (script("tool_in_folder"), earlier)}
    compileall.compile_dir(earlier, quiet=1)
    for name, workers in product(sources, sorted({1, bench.workers})):
        jobs = {n: partial(plain_mix, sources[name], workers, *own) for n, own in launchers.items()}
        now, before = _cpu_seconds(runs_in_alternation(jobs, bench.rounds)).values()
        yield Finding(
            f"documents of {name}, --workers {workers}: {now:.2f} CPU s, {now / before:.2f} of the "
            f"{before:.2f} s without origins (target with one worker {ORIGINS_TARGET:g})",
            workers > 1 or now / before <= ORIGINS_TARGET,
            {"cpu_seconds": [now, before]},
            {
                "documents of": name,
                "workers": str(workers),
                "CPU s of a plain `mix`": f"{now:.2f}",
                "over release 0.1.0, which wrote no origins": f"{now / before:.2f}",
            },
        )


def removing(bench: Bench) -> Iterator[Finding]:
    documents, items = _documents(bench), bench.scratch / "items.txt"
    with bench.corpus.open("rb") as lines, items.open("wb") as file:
        file.writelines(islice(lines, 0, None, _ITEM_STEP))
    source, benchmark = _encoded(bench, documents), _encoded(bench, items)
    options = {PLAIN: [], **{name: name.split() for name in TARGETS}}
    options["--exclude"].append(str(benchmark))
    jobs = {name: partial(_mix, bench, source, *own) for name, own in options.items()}
    runs, size = runs_in_alternation(jobs, bench.rounds), bench.corpus.stat().st_size
    seconds = _cpu_seconds(runs)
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


def _documents(bench: Bench) -> Path:
    documents = bench.scratch / "documents.jsonl"
    with bench.corpus.open(encoding="utf-8-sig") as text, documents.open("w") as records:
        while document := "".join(islice(text, LINES_PER_DOCUMENT)):
            print(json.dumps({"text": document}), file=records)
    return documents


def _cpu_seconds(runs: dict[str, list[Run]]) -> dict[str, float]:
    return {name: statistics.median(run.cpu_seconds for run in own) for name, own in runs.items()}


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
