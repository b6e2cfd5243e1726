"""What compressed JSON Lines and Parquet cost, beyond the plain run and the unpacking itself."""

import hashlib
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from bench import Bench
from measuring import Finding, Run, measure, runs_in_alternation, script, tool

# The most that a run may cost, as a multiple of the plain run plus the best library's unpacking.
TARGET = 1.15
# Those that are not installed are left out.
LIBRARIES = {
    "jsonl.zst": [
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
        "zstandard",
    ],
    "jsonl.gz": ["isal.igzip", "zlib_ng.gzip_ng"],
    "parquet": ["pyarrow.parquet"],
}


def unpacking(bench: Bench) -> Iterator[Finding]:
    """`bench.corpus` is JSON Lines. All times are the CPU times of whole processes."""
    folder = bench.scratch / "forms"
    measure(script("unpack"), "write", bench.corpus, folder)
    checksums = {}

    def tokenize(form: str) -> Run:
        run = tool("--no-eos", *bench.prepare("bin", folder / form, name="out.bin"))
        with bench.output.with_name("out.bin").open("rb") as output:
            checksums[form] = hashlib.file_digest(output, "sha1").digest()
        return run

    jobs: dict[str, Callable[[], Run]] = {"jsonl": partial(tokenize, "jsonl")}
    for form, libraries in LIBRARIES.items():
        jobs[form] = partial(tokenize, form)
        for library in (name for name in libraries if find_spec(name.partition(".")[0])):
            jobs[library] = partial(measure, script("unpack"), library, folder / form)
    seconds = {
        name: statistics.median(run.cpu_seconds for run in runs)
        for name, runs in runs_in_alternation(jobs, bench.rounds).items()
    }
    shutil.rmtree(folder)
    for form, libraries in LIBRARIES.items():
        best = min(filter(seconds.__contains__, libraries), key=seconds.__getitem__)
        ratio = seconds[form] / (seconds["jsonl"] + seconds[best])
        is_same = checksums[form] == checksums["jsonl"]
        yield Finding(
            f".{form}: {seconds[form]:.2f} CPU s, which is {ratio:.2f} times the plain run's "
            f"{seconds['jsonl']:.2f} plus {seconds[best]:.2f} for {best} (target {TARGET})"
            + ", and its ids DIFFER"
            * (not is_same),
            ratio <= TARGET and is_same,
            {name: round(seconds[name], 3) for name in (form, "jsonl", best)},
            {
                "input": f"`.{form}`",
                "run, CPU s": f"{seconds[form]:.2f}",
                "plain JSON Lines": f"{seconds['jsonl']:.2f}",
                "unpacking alone": f"{seconds[best]:.2f} (`{best}`)",
                "times their sum": f"{ratio:.2f}",
            },
        )
