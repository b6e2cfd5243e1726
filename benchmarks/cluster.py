"""The targets for shared work: a Dask cluster on this machine, and the planning of a large job."""

import filecmp
import math
import shutil
import statistics
from collections.abc import Iterator
from functools import partial

from bench import Bench
from measuring import Finding, Run, at_most, in_alternation, spread, tool

DASK_TARGET = 0.8
PLANNED_SHARDS = 100_000
PLANNING_TARGET = 5.0
_SHARDS = 24
_PROBE_REPEATS = 4


def sharing(bench: Bench, least_seconds: float) -> Iterator[Finding]:
    yield from _dask(bench, least_seconds)
    yield _planning(bench)


def _dask(bench: Bench, least_seconds: float) -> list[Finding]:
    """The corpus is repeated to make the job long. That flatters both, so no rate is given."""
    from distributed import LocalCluster

    corpus, model, workers, scratch = bench.corpus, bench.model, bench.workers, bench.scratch

    def job(name: str, repeats: int, *more: str) -> Run:
        shutil.rmtree(scratch / name, ignore_errors=True)
        size = -(-corpus.stat().st_size * repeats // _SHARDS)
        options = ["--model", model, "--format", "bin", "--shard-size", size, "--workers", workers]
        return tool(*options, "--literal-specials", *more, *[corpus] * repeats, scratch / name)

    def on_new_cluster(repeats: int) -> Run:
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
        with LocalCluster(n_workers=workers, threads_per_worker=1, **where) as cluster:
            return job("dask", repeats, "--scheduler", cluster.scheduler_address)

    repeats = _PROBE_REPEATS
    while (seconds := job("local", repeats).seconds) < least_seconds:
        repeats = math.ceil(repeats * 1.2 * least_seconds / seconds)
    jobs = {"local": partial(job, "local", repeats), "dask": partial(on_new_cluster, repeats)}
    times = in_alternation(jobs, bench.rounds)
    share = statistics.median(times["local"]) / statistics.median(times["dask"])
    names = [path.name for path in (scratch / "local").glob("part-*")]
    same, _, _ = filecmp.cmpfiles(scratch / "local", scratch / "dask", names, shallow=False)
    return [
        Finding("Dask gives the same shards as a local run", len(same) == len(names) > 0),
        Finding(
            f"Dask: {share:.0%} of the local throughput (target {DASK_TARGET:.0%}): "
            f"{spread(times['dask'])} against {spread(times['local'])}",
            share >= DASK_TARGET,
        ),
    ]


def _planning(bench: Bench) -> Finding:
    """A share plans the whole job, and here does one tiny shard of it."""
    model, scratch = bench.model, bench.scratch

    def share(shards: int) -> Run:
        shutil.rmtree(scratch / "planned", ignore_errors=True)
        (scratch / "lines.txt").write_bytes(b"a line\n" * shards)
        options = ["--model", model, "--format", "bin", "--shard-size", 7, "--task", f"0/{shards}"]
        return tool(*options, scratch / "lines.txt", scratch / "planned")

    jobs = {"many": partial(share, PLANNED_SHARDS), "one": partial(share, 1)}
    times = in_alternation(jobs, bench.rounds)
    name = f"planning {PLANNED_SHARDS:,} shards"
    return at_most(PLANNING_TARGET, name, times["many"], "planning one", times["one"])
