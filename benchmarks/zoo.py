"""The targets for today's tokenizers, which are the files in a folder that the user gives."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import Bench
from measuring import Finding
from peers import TOOL, note_of, timed_beside, without_blank_lines

# Each is the least ratio of the time of the library in a pool to the tool's.
POOL_TARGETS = {"hf": 15.0, "spm": 6.0, "tiktoken": 4.0}
GIGATOKEN_TARGET = 1.0
LIBRARIES = {"hf": "tokenizers", "spm": "sentencepiece", "tiktoken": "tiktoken"}


def tokenizers_in(folder: Path, bench: Bench) -> list[Bench]:
    """Return a bench for each tokenizer in the folder that `bench`'s backend runs."""
    return [
        replace(bench, name=path.name, model=str(path), pattern=_pattern_of(path), engine="fast")
        for path in sorted(folder.rglob("*"), key=lambda path: path.name)
        if _backend_of(path) == bench.backend
    ]


def _backend_of(path: Path) -> str | None:
    if path.name == "tekken.json":
        return "tiktoken"
    return {".json": "hf", ".model": "spm", ".tiktoken": "tiktoken"}.get(path.suffix)


def _pattern_of(path: Path) -> str | None:
    """A ranks file is named for its pattern, or for the start of that name."""
    from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES

    if path.suffix != ".tiktoken":
        return None
    names = (name for name in FAMILIES if name.startswith(path.stem))
    return FAMILIES[next(names, path.stem)]().pattern


def on_text(folder: Path, bench: Bench) -> Iterator[Finding]:
    lines = replace(bench, corpus=without_blank_lines(bench))
    return map(_against_pool_and_gigatoken, tokenizers_in(folder, lines))


def on_documents(folder: Path, bench: Bench, documents: Path) -> Iterator[Finding]:
    return map(_against_pool_and_gigatoken, tokenizers_in(folder, replace(bench, corpus=documents)))


def _against_pool_and_gigatoken(bench: Bench) -> Finding:
    library, target = LIBRARIES[bench.backend], POOL_TARGETS[bench.backend]
    sides = timed_beside(bench, [library, "gigatoken"] if bench.backend == "hf" else [library])
    ours = statistics.median(sides[TOOL]["seconds"])
    ratios = {name: statistics.median(side["seconds"]) / ours for name, side in sides.items()}
    size, differing = bench.corpus.stat().st_size, sides[TOOL]["differing"]
    text = (
        f"{bench.name}: {size / ours / 1e6:.1f} MB/s; {differing:,} records differ; "
        f"{ratios[library]:.1f}x the library in a pool (target {target:g}x)"
    )
    pool = {"ratio": ratios[library], "target": target, "step": bench.reference_step}
    figures = {"case": bench.name, "bytes": size, "tool": sides[TOOL]}
    figures["pool"] = sides[library] | pool
    row = {
        "tokenizer": f"`{bench.name}`",
        "MB/s": f"{size / ours / 1e6:.0f}{note_of(differing)}",
        "memory, MB": str(sides[TOOL]["megabytes"]),
        "times the pool": f"{'~' * (bench.reference_step > 1)}{ratios[library]:.1f}",
    }
    met = not differing and ratios[library] >= target
    if "gigatoken" in sides:
        ratio = ratios["gigatoken"]
        text += f"; {ratio:.2f}x gigatoken (target {GIGATOKEN_TARGET:g}x)"
        figures["gigatoken"] = sides["gigatoken"] | {"ratio": ratio, "target": GIGATOKEN_TARGET}
        row["times gigatoken"] = f"{ratio:.2f}{note_of(sides['gigatoken']['differing'])}"
        met &= ratio >= GIGATOKEN_TARGET
    return Finding(text, met, figures, row)
