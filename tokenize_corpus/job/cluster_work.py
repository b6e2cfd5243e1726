"""Runs a job's units on a Dask cluster. Each worker loads the tokenizer once, and keeps it."""

import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module

from tokenize_corpus.engines.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.executors import dask_cluster
from tokenize_corpus.job.job import Job
from tokenize_corpus.job.run_unit import UnitOrder, UnitReport, run_unit
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.tokenizer.model_files import ModelFiles, packed_model, unpacked_model


class _Loaded:
    """A worker's tokenizer, which its threads take turns with."""

    lock = threading.Lock()
    parcel: bytes | None = None
    tokenizer: LoadedTokenizer


class ClusterWork:
    def __init__(self, held: ExitStack, job: Job, files: ModelFiles, record: JobRecord) -> None:
        """Connect for as long as `held` lasts. Refuse workers whose output could differ."""
        self._cluster = held.enter_context(dask_cluster.connected(job.run.scheduler))
        # pyarrow writes its version into every Parquet file.
        writer = ["pyarrow"] if job.writing.format == "parquet" else []
        modules = ["tokenize_corpus", *record.libraries, *writer]
        self.warnings = self._cluster.check_workers(modules)
        self._parcel = pickle.dumps((packed_model(files), job.tokenizer, _versions(modules)))

    def run(self, orders: Sequence[UnitOrder], hear: Callable[[UnitReport], None]) -> None:
        self._cluster.run(_run_on_worker, self._parcel, orders, hear)


def _run_on_worker(parcel: bytes, order: UnitOrder) -> UnitReport:
    reports: list[UnitReport] = []
    with _Loaded.lock:
        if _Loaded.parcel != parcel:
            model, options, versions = pickle.loads(parcel)
            dask_cluster.check_versions(versions, _versions(list(versions)), "a new worker")
            dask_cluster.keep_buffers_in_the_heap()
            with using_scratch(), unpacked_model(model) as files:
                _Loaded.tokenizer, _Loaded.parcel = load_tokenizer(files, options), parcel
        run_unit(_Loaded.tokenizer, order, 1, reports.append)
    return reports[-1]


def _versions(modules: list[str]) -> dict[str, str | None]:
    return {name: import_module(name).__version__ for name in modules}
