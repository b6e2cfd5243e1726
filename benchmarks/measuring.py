"""Times whole processes, and says whether a target was met."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Memory counts as level if this many times the corpus raises it by no more than MEMORY_GROWTH.
MEMORY_REPEATS = 10
MEMORY_GROWTH = 1.15
# A job whose runs have taken this long in all is left out of further rounds.
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Run:
    seconds: float
    # The peak resident size of the largest process, shared pages included. It is never less than
    # that of this process, which therefore leaves all heavy work to others.
    megabytes: float
    cpu_seconds: float = 0


@dataclass(frozen=True)
class Finding:
    text: str
    met: bool
    # The numbers behind it, for the results file.
    figures: dict[str, Any] = field(default_factory=dict)
    # Its row in the part's table in docs/performance.md, by the heads of the columns. The manual
    # states no targets.
    row: dict[str, str] = field(default_factory=dict)


def measure(*arguments: object, program: Path | str = sys.executable) -> Run:
    """Runs a program with these arguments, as a whole process. What it prints is dropped."""
    command = [str(program), *map(str, arguments)]
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    os.sync()  # Or this run would pay for writing out the one before.
    started = time.perf_counter()
    process = os.posix_spawn(command[0], command, os.environ, file_actions=silence)
    _, status, usage = os.wait4(process, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Run(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def tool(*arguments: object) -> Run:
    return measure("-m", "tokenize_corpus", *arguments, "--quiet")


def script(name: str) -> Path:
    return Path(__file__).with_name("programs") / f"{name}.py"


def runs_in_alternation(jobs: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(run.seconds for run in runs[name]) < PATIENCE_SECONDS:
                runs[name].append(job())
    return runs


def in_alternation(jobs: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[float]]:
    runs = runs_in_alternation(jobs, rounds)
    return {name: [run.seconds for run in own] for name, own in runs.items()}


def figures_of(runs: Sequence[Run]) -> dict[str, Any]:
    return {
        "seconds": [round(run.seconds, 3) for run in runs],
        "megabytes": round(max(run.megabytes for run in runs)),
    }


def rate(size: int, seconds: list[float]) -> float:
    """Return the median speed in MB a second."""
    return size / statistics.median(seconds) / 1e6


def spread(seconds: list[float]) -> str:
    if len(seconds) == 1:
        return f"{seconds[0]:.2f} s (one run)"
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def at_most(
    target: float, name: str, ours: list[float], other: str, theirs: list[float]
) -> Finding:
    ratio = statistics.median(ours) / statistics.median(theirs)
    return Finding(
        f"{name}: {ratio:.2f} times as long as {other} (target {target:g}): "
        f"{spread(ours)} against {spread(theirs)}",
        ratio <= target,
    )


def level(name: str, once: Run, repeated: Run, limit_mb: float = float("inf")) -> Finding:
    first, later = once.megabytes, repeated.megabytes
    limit = "" if limit_mb == float("inf") else f"under {limit_mb:g}, and "
    return Finding(
        f"{name}: largest process {first:.0f} MB, and {later:.0f} MB at {MEMORY_REPEATS} times "
        f"the corpus (target {limit}level)",
        max(first, later) < limit_mb and later <= first * MEMORY_GROWTH,
    )
