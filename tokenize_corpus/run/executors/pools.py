"""Ways to have work done by worker processes: many tasks in order, or one long call.

`multiprocess.Pool` will not do: it waits for ever when a worker is killed, and holds results
without a bound.
"""

import os
import resource
import selectors
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle, islice
from typing import Any, TypeVar

from tokenize_corpus.run.executors.workers import Channel, Worker, supervised
from tokenize_corpus.util.errors import TokenizeCorpusError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Tasks handed out and not yet returned to the caller, for each worker.
_WINDOW_PER_WORKER = 4
_END = object()
_TICK_SECONDS = 0.05


@contextmanager
def chunk_pool(
    work: Callable[[Task], Result], count: int, wrap: Callable[[int, Any], Task] | None = None
) -> Iterator[Callable[[Iterable[Any]], Iterator[Result]]]:
    """Give a function that maps `work` over tasks, in this process if `count` is 1.

    Errors come in the order of the tasks too. A task of None means that none is ready yet.
    `wrap` gets a worker's number and a task, and returns what that worker is sent in its place.
    """
    if count == 1:
        yield lambda tasks: (work(task) for task in tasks if task is not None)
        return
    with supervised() as workers:
        for _ in range(count):
            Worker(lambda task, _: work(task), workers)
        yield partial(_ordered_map, workers, wrap or (lambda _, task: task))


def chained(
    work: Callable[[Task], Iterator[Result]], tasks: Sequence[Task], count: int, ahead: int
) -> Generator[Result]:
    """Yield all that `work` yields for each task, in order, with `count` workers at the tasks.

    A worker makes up to `ahead` results before it waits for its turn.
    """
    if (count := min(count, len(tasks))) <= 1:
        yield from chain.from_iterable(map(work, tasks))
        return

    def serve(first: int, channel: Channel) -> None:
        for results in map(work, tasks[first::count]):
            while ready := deque(islice(results, ahead)):
                while ready:
                    channel.send([ready.popleft()])
            channel.send([])

    with supervised() as workers:
        for first in range(count):
            Worker(serve, workers).send(first)
        for worker in islice(cycle(workers), len(tasks)):
            while message := worker.receive():
                if isinstance(message, TokenizeCorpusError):
                    raise message
                yield message.pop()


def _ordered_map(
    workers: list[Worker], wrap: Callable[[int, Any], object], tasks: Iterable[object]
) -> Iterator[Any]:
    upcoming, idle = iter(tasks), list(range(len(workers)))
    # By a worker's number, that of the task which it has.
    numbers: dict[int, int] = {}
    finished: dict[int, object] = {}
    sent = returned = 0
    window = _WINDOW_PER_WORKER * len(workers)
    more = True
    with selectors.DefaultSelector() as selector:
        for number, worker in enumerate(workers):
            selector.register(worker.channel, selectors.EVENT_READ, number)
        while more or returned < sent:
            starved = False
            # One task a worker: it is never writing to us while we are writing to it.
            while more and idle and sent < returned + window and not starved:
                task = next(upcoming, _END)
                more, starved = task is not _END, task is None
                if more and not starved:
                    numbers[number := idle.pop()] = sent
                    workers[number].send(wrap(number, task))
                    sent += 1
            if returned in finished:
                if isinstance(result := finished.pop(returned), TokenizeCorpusError):
                    raise result
                returned += 1
                yield result
            must_wait = returned < sent and returned not in finished and not starved
            for key, _ in selector.select(None if must_wait else 0):
                finished[numbers[key.data]] = workers[key.data].receive()
                idle.append(key.data)


def run_isolated(
    call: Callable[[], Result], on_lines: Callable[[list[str]], None]
) -> tuple[Result, int]:
    """Make one long call in a process that can be stopped. Return its result and peak memory.

    `on_lines` is called several times a second, with the lines that `call` has printed since.
    """
    log, writing_end = os.pipe()

    def work(*_: object) -> tuple[Result, int]:
        for standard_stream in (1, 2):
            os.dup2(writing_end, standard_stream)
        # OpenMP ties its pool to a thread, and that of the thread which forked did not survive.
        return ThreadPoolExecutor(1).submit(call).result(), peak_memory()

    try:
        with supervised() as workers, selectors.DefaultSelector() as selector:
            worker, begun = Worker(work, workers, "lower --max-bytes"), b""
            worker.send(None)
            selector.register(log, selectors.EVENT_READ)
            selector.register(worker.channel, selectors.EVENT_READ)
            while worker.channel not in (
                ready := [key.fileobj for key, _ in selector.select(_TICK_SECONDS)]
            ):
                *lines, begun = (begun + (os.read(log, 1 << 16) if ready else b"")).split(b"\n")
                on_lines([line.decode(errors="replace") for line in lines])
            if isinstance(answer := worker.receive(), TokenizeCorpusError):
                raise answer
            return answer[0], answer[1]
    finally:
        os.close(log)
        os.close(writing_end)


def peak_memory() -> int:
    """Return the most bytes that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
