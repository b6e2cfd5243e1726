"""Runs tasks on the workers of a Dask cluster, with a bounded number handed out at a time."""

import math
import pickle
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import distributed

from tokenize_corpus.run.executors.teams import Work
from tokenize_corpus.run.results import versions_of
from tokenize_corpus.util.errors import EngineError, TokenizeCorpusError, without_secrets
from tokenize_corpus.util.heap import keep_buffers_in_the_heap

_CONNECT_SECONDS = 15
_TASKS_PER_THREAD = 2
_PATIENCE_SECONDS = 1


class _Parcel(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to those that join later."""

    def __init__(self, content: bytes) -> None:
        self.name = f"tokenize-corpus-{secrets.token_hex(16)}"
        self.content = content


class _Loaded:
    """What a worker has loaded from the latest parcel. Its threads take turns with it."""

    lock = threading.Lock()
    parcel: bytes | None = None
    work: Work[Any, Any]


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._versions: dict[str, str | None] = {}

    def check_workers(self, modules: Sequence[str]) -> list[str]:
        """Refuse a worker that has other versions of `modules` than we do. Return warnings."""

        # A nested function is sent by value, so it also runs where this package is missing.
        def versions(names: Sequence[str]) -> dict[str, str | None]:
            import importlib

            found = dict.fromkeys(names)
            for name in names:
                try:  # noqa: SIM105 (it may use none of our globals)
                    found[name] = importlib.import_module(name).__version__
                except ImportError:
                    pass
            return found

        self._versions = versions(modules)
        for address, theirs in self._client.run(versions, modules).items():
            _check_versions(self._versions, theirs, f"the worker at {address}")
        threads = self._client.nthreads().values()
        if any(count > 1 for count in threads):
            return ["a worker uses one core, however many threads it has. Use --nthreads 1."]
        return []

    def run(
        self,
        load: Callable[[], Work[Any, Any]],
        tasks: Iterable[Any],
        on_result: Callable[[Any], None],
    ) -> None:
        """Have each task done by the work that `load` gives, which each worker calls once.

        `on_result` gets each task's last report. If tasks fail, those before the first are
        finished, and then its error is raised.
        """
        plugin, upcoming = _Parcel(pickle.dumps((load, self._versions))), enumerate(tasks)
        self._client.register_plugin(plugin)
        running: dict[Any, int] = {}
        failures: dict[float, BaseException] = {}
        ended: SimpleQueue[Any] = SimpleQueue()
        try:
            while True:
                room = 0 if failures else max(self._limit() - len(running), 0)
                for number, task in islice(upcoming, room):
                    future = self._client.submit(_run, plugin.name, pickle.dumps(task), pure=False)
                    running[future] = number
                    future.add_done_callback(ended.put)
                if not any(number < min(failures, default=math.inf) for number in running.values()):
                    break
                with suppress(Empty):
                    number = running.pop(future := ended.get(timeout=_PATIENCE_SECONDS))
                    if future.status == "error":
                        failures[number] = future.exception()
                    else:
                        on_result(future.result())
            if failures:
                raise failures[min(failures)]
        finally:
            if self._client.status == "running" and self._client.scheduler:
                with suppress(OSError, ValueError):
                    self._client.cancel(list(running))
                    self._client.unregister_worker_plugin(plugin.name)

    def _limit(self) -> int:
        """Return how many tasks may be handed out. It changes, as workers come and go."""
        return _TASKS_PER_THREAD * max(int(sum(self._client.nthreads().values())), 1)


def _run(parcel_name: str, task: bytes) -> Any:
    parcel, reports = distributed.get_worker().plugins[parcel_name].content, list[Any]()
    with _Loaded.lock:
        if _Loaded.parcel != parcel:
            load, versions = pickle.loads(parcel)
            _check_versions(versions, versions_of(list(versions)), "a new worker")
            keep_buffers_in_the_heap()  # Dask's nanny tunes it the other way.
            _Loaded.work, _Loaded.parcel = load(), parcel
        _Loaded.work(pickle.loads(task), 1, reports.append)
    return reports[-1]


def _check_versions(ours: dict[str, str | None], theirs: dict[str, str | None], who: str) -> None:
    for name, version in ours.items():
        if (found := theirs[name]) != version:
            has = f"has {name} {found}" if found else f"lacks {name}"
            raise EngineError(
                f"{who} {has}, and the driver has {version}. Give them one environment."
            )


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """Connect to the address `scheduler`, or use it as a Client, which is then left open."""
    is_address = isinstance(scheduler, str)
    name = without_secrets(scheduler) if is_address else "the cluster"
    try:
        client = (
            distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            if is_address
            else scheduler
        )
    except (OSError, ValueError) as error:
        raise EngineError(
            f"cannot reach a Dask scheduler at {name}. Check the address, and that it is running."
        ) from error
    try:
        yield Cluster(client)
    except TokenizeCorpusError:
        raise
    except distributed.KilledWorker as error:
        raise EngineError(
            "every worker that took one of the shards died. If memory ran out, give the workers "
            "more, and look for very long lines; then run again."
        ) from error
    except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
        raise EngineError(
            f"the connection to {name} was lost. Run again once it is back."
        ) from error
    finally:
        if is_address:
            client.close(timeout=_PATIENCE_SECONDS * 5)
