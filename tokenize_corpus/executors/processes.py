"""Worker processes on this machine.

`multiprocess.Pool` waits for ever when a worker is killed, and reorders without a bound, so
this drives plain processes. They are forked: the tokenizer is loaded once, its memory is
shared, and a calling script needs no `__main__` guard.
"""

import os
import selectors
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, cast

from tokenize_corpus.core.errors import EngineError
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.executors.channel import Channel

Task = TypeVar("Task")
Result = TypeVar("Result")

# Tasks handed out and not yet returned to the caller, for each worker.
_WINDOW_PER_WORKER = 4
_PR_SET_PDEATHSIG = 1


@dataclass(eq=False)
class _Worker:
    process: Any
    channel: Channel
    task_number: int = 0


class WorkerPool(Generic[Task, Result]):
    """Runs `work` in `count` processes. Exceptions of the `expected` types are passed on."""

    def __init__(
        self,
        work: Callable[[Task], Result],
        count: int,
        expected: tuple[type[Exception], ...],
        memory_advice: str = "use fewer --workers, and look for very long lines",
    ) -> None:
        self._work = work
        self._count = count
        self._expected = expected
        self._memory_advice = memory_advice
        self._workers: list[_Worker] = []

    def __enter__(self) -> Self:
        try:
            # Held signals cannot reach a worker before it has set its own handlers.
            with stop_signals_held():
                for _ in range(self._count):
                    self._start_worker()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with stop_signals_held():
            for worker in self._workers:
                worker.process.kill()
            for worker in self._workers:
                worker.process.join()
                worker.channel.close()

    def map(self, tasks: Iterable[Task | None]) -> Iterator[Result]:
        """Results, and errors too, in the order of `tasks`. A None task means: ask again."""
        return cast(Iterator[Result], self.map_impatiently(tasks, None))

    def map_impatiently(
        self, tasks: Iterable[Task | None], seconds: float | None
    ) -> Iterator[Result | None]:
        """As `map`, with a None in between whenever nothing has happened for so many `seconds`."""
        upcoming = iter(tasks)
        idle = list(self._workers)
        finished: dict[int, tuple[Result, Exception | None]] = {}
        sent = returned = 0
        window = _WINDOW_PER_WORKER * len(self._workers)
        more = True
        with selectors.DefaultSelector() as selector:
            for worker in self._workers:
                selector.register(worker.channel, selectors.EVENT_READ, worker)
                selector.register(worker.process.sentinel, selectors.EVENT_READ, worker)
            while more or returned < sent:
                starved = False
                # One task a worker: it is never writing to us while we are writing to it.
                while more and idle and sent < returned + window and not starved:
                    try:
                        task = next(upcoming)
                    except StopIteration:
                        more = False
                    else:
                        starved = task is None
                        if not starved:
                            self._send(idle.pop(), sent, task)
                            sent += 1
                if returned in finished:
                    result, error = finished.pop(returned)
                    if error:
                        raise error
                    returned += 1
                    yield result
                must_wait = returned < sent and returned not in finished and not starved
                events = selector.select(seconds if must_wait else 0)
                if must_wait and seconds and not events:
                    yield None
                for key, _ in events:
                    worker = key.data
                    finished[worker.task_number] = self._receive(worker)
                    idle.append(worker)

    def call(self, task: Task, meanwhile: Callable[[], None]) -> Result:
        """One task. `meanwhile` is called until it is done, and must wait a little each time."""
        worker = self._workers[0]
        self._send(worker, 0, task)
        with selectors.DefaultSelector() as selector:
            selector.register(worker.channel, selectors.EVENT_READ)
            while not selector.select(0):
                meanwhile()
        result: Result
        result, error = self._receive(worker)
        if error:
            raise error
        return result

    def _send(self, worker: _Worker, number: int, task: object) -> None:
        worker.task_number = number
        try:
            worker.channel.send(task)
        except ConnectionError:
            raise self._death_of(worker) from None

    def _receive(self, worker: _Worker) -> Any:
        try:
            return worker.channel.receive()
        except ConnectionError:
            raise self._death_of(worker) from None

    def _death_of(self, worker: _Worker) -> EngineError:
        worker.process.join()
        status = worker.process.exitcode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return EngineError(
            f"a worker (process {worker.process.pid}) {how}. "
            f"If memory ran out, {self._memory_advice}; then run again."
        )

    def _start_worker(self) -> None:
        import multiprocess

        try:
            near, far = Channel.pair()
            process = multiprocess.get_context("fork").Process(
                target=self._serve, args=(near, far, os.getpid()), daemon=True
            )
            process.start()
        except OSError as error:
            raise EngineError(
                f"cannot start worker {len(self._workers) + 1} of {self._count}: "
                f"{error.strerror}. Use fewer --workers."
            ) from error
        far.close()
        self._workers.append(_Worker(process, near))

    def _serve(self, parent_end: Channel, channel: Channel, parent_id: int) -> None:
        _end_with_parent(parent_id)
        # A terminal signals the whole group; it is the parent that answers.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for inherited in (parent_end, *(worker.channel for worker in self._workers)):
            inherited.close()
        with suppress(ConnectionError):
            while True:
                channel.send(self._attempt(channel.receive()))

    def _attempt(self, task: Task) -> tuple[Result | None, Exception | None]:
        try:
            return self._work(task), None
        except self._expected as error:
            return None, error
        except MemoryError:
            return None, EngineError(f"a worker ran out of memory: {self._memory_advice}.")
        except BaseException as error:
            failure = EngineError(f"a worker failed: {error!r}. Run with --debug to see where.")
            failure.add_note(traceback.format_exc())
            return None, failure


def _end_with_parent(parent_id: int) -> None:
    """Off Linux, a worker ends a little later, when it finds its channel closed."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_id:
        os._exit(1)
