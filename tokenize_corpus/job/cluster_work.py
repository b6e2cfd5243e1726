"""What a Dask worker does with a unit. It loads the tokenizer once, and keeps it."""

import pickle
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from tokenize_corpus.core.errors import OutputError
from tokenize_corpus.engines.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.executors import dask_cluster
from tokenize_corpus.job.output_options import OutputOptions, SettledOutput
from tokenize_corpus.job.unit_work import UnitWork
from tokenize_corpus.sources.units import Unit
from tokenize_corpus.storage.shared_work import Receipt
from tokenize_corpus.tokenizer.model_files import ModelFiles, packed_model, unpacked_model
from tokenize_corpus.tokenizer.options import TokenizerOptions


@dataclass(frozen=True)
class _Setup:
    model: dict[str, Any]
    tokenizer: TokenizerOptions
    shape: OutputOptions
    versions: dict[str, str | None]


class _Loaded:
    """The engine's cache is not for two threads at once."""

    lock = threading.Lock()
    parcel: bytes | None = None
    tools: tuple[LoadedTokenizer, SettledOutput]


def modules_that_matter(loaded: LoadedTokenizer, shape: OutputOptions) -> list[str]:
    """pyarrow writes its version into every Parquet file."""
    writer = ["pyarrow"] if shape.format.name == "parquet" else []
    return ["tokenize_corpus", *loaded.library.versions, *writer]


def receipts_from(
    cluster: dask_cluster.Cluster,
    model: ModelFiles,
    tokenizer: TokenizerOptions,
    shape: OutputOptions,
    modules: list[str],
    work: UnitWork,
    units: Sequence[Unit],
) -> Iterator[Receipt | None]:
    parcel = pickle.dumps(_Setup(packed_model(model), tokenizer, shape, _versions(modules)))
    return cluster.map(_run_unit, parcel, ((work, unit) for unit in units))


def _run_unit(parcel: bytes, task: tuple[UnitWork, Unit]) -> Receipt:
    work, unit = task
    with _Loaded.lock:
        if _Loaded.parcel != parcel:
            _Loaded.tools, _Loaded.parcel = _load(pickle.loads(parcel)), parcel
        if not work.work.has_begun():
            raise OutputError(
                f"a worker does not see {work.work.store.label}. "
                "Write to a file system that all workers share, or to a URL."
            )
        return work.run(*_Loaded.tools, unit, 0, locks=False)


def _load(setup: _Setup) -> tuple[LoadedTokenizer, SettledOutput]:
    dask_cluster.check_versions(setup.versions, _versions(list(setup.versions)), "a new worker")
    dask_cluster.keep_buffers_in_the_heap()
    with unpacked_model(setup.model) as files:
        loaded = load_tokenizer(files, setup.tokenizer)
        return loaded, SettledOutput(setup.shape, loaded, setup.tokenizer.model)


def _versions(modules: list[str]) -> dict[str, str | None]:
    return {name: import_module(name).__version__ for name in modules}
