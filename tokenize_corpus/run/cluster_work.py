"""Runs a job's units on a Dask cluster. Each worker gets ready for the job once, and stays so."""

import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from tokenize_corpus.run.meter import UnitReport

# It gets a unit's order, the size of its team, and a function to call with each of its reports.
UnitWork = Callable[[Any, int, Callable[[UnitReport], None]], None]


class _Loaded:
    """A worker's way to run units, with any tokenizer that needs. Its threads take turns."""

    lock = threading.Lock()
    parcel: bytes | None = None
    work: UnitWork


class ClusterWork:
    def __init__(
        self,
        held: ExitStack,
        scheduler: object,
        modules: Sequence[str],
        load: Callable[[], UnitWork],
    ) -> None:
        """Connect for as long as `held` lasts. Refuse workers with other versions of `modules`.

        `load` is sent to each worker, which calls it before its first unit.
        """
        from tokenize_corpus.run.executors import dask_cluster

        self._cluster = held.enter_context(dask_cluster.connected(scheduler))
        modules = ["tokenize_corpus", *modules]
        self.warnings = self._cluster.check_workers(modules)
        self._parcel = pickle.dumps((load, versions_of(modules)))

    def run(self, orders: Sequence[object], hear: Callable[[UnitReport], None]) -> None:
        self._cluster.run(_run_on_worker, self._parcel, orders, hear)


def _run_on_worker(parcel: bytes, order: object) -> UnitReport:
    from tokenize_corpus.run.executors import dask_cluster

    reports: list[UnitReport] = []
    with _Loaded.lock:
        if _Loaded.parcel != parcel:
            load, versions = pickle.loads(parcel)
            dask_cluster.check_versions(versions, versions_of(list(versions)), "a new worker")
            dask_cluster.keep_buffers_in_the_heap()
            _Loaded.work, _Loaded.parcel = load(), parcel
        _Loaded.work(order, 1, reports.append)
    return reports[-1]


def versions_of(modules: Sequence[str]) -> dict[str, str | None]:
    return {name: import_module(name).__version__ for name in modules}
