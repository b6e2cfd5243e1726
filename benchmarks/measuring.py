"""Times whole processes, and says whether a target was met."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

# Memory counts as level if this many times the corpus raises it by no more than MEMORY_GROWTH.
MEMORY_REPEATS = 10
MEMORY_GROWTH = 1.15


@dataclass(frozen=True)
class Run:
    seconds: float
    # The peak resident size of the largest process, shared pages included.
    megabytes: float


@dataclass(frozen=True)
class Finding:
    text: str
    met: bool


def measure(*arguments: object) -> Run:
    """Runs Python with these arguments, as a whole process. What it prints is dropped."""
    command = [sys.executable, *map(str, arguments)]
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    os.sync()  # Or this run would pay for writing out the one before.
    started = time.perf_counter()
    process = os.posix_spawn(command[0], command, os.environ, file_actions=silence)
    _, status, usage = os.wait4(process, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def tool(*arguments: object) -> Run:
    return measure("-m", "tokenize_corpus", *arguments, "--quiet")


def in_alternation(jobs: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            times[name].append(job().seconds)
    return times


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}"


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
