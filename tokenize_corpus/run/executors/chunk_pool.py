"""Shares the chunks of one unit among worker processes, and returns their results in order.

`multiprocessing.Pool` will not do: it waits for ever when a worker is killed, and holds results
without a bound.
"""

import selectors
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle, islice
from typing import Any, TypeVar

from tokenize_corpus.run.executors.channel import Channel
from tokenize_corpus.run.executors.workers import Worker, end_all
from tokenize_corpus.util.errors import TokenizeCorpusError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Tasks handed out and not yet returned to the caller, for each worker.
_WINDOW_PER_WORKER = 4
_END = object()


@contextmanager
def chunk_pool(
    work: Callable[[Task], Result], count: int
) -> Iterator[Callable[[Iterable[Task | None]], Iterator[Result]]]:
    """Give a function that maps `work` over tasks, in this process if `count` is 1.

    Errors come in the order of the tasks too. A task of None means that none is ready yet.
    """
    if count == 1:
        yield lambda tasks: (work(task) for task in tasks if task is not None)
        return
    workers: list[Worker] = []
    try:
        for _ in range(count):
            Worker(lambda task, _: work(task), workers)
        yield partial(_ordered_map, workers)
    finally:
        end_all(workers)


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

    workers: list[Worker] = []
    try:
        for first in range(count):
            Worker(serve, workers).send(first)
        for worker in islice(cycle(workers), len(tasks)):
            while message := worker.receive():
                if isinstance(message, TokenizeCorpusError):
                    raise message
                yield message.pop()
    finally:
        end_all(workers)


def _ordered_map(workers: list[Worker], tasks: Iterable[object]) -> Iterator[Any]:
    upcoming, idle = iter(tasks), list(workers)
    numbers: dict[Worker, int] = {}
    finished: dict[int, object] = {}
    sent = returned = 0
    window = _WINDOW_PER_WORKER * len(workers)
    more = True
    with selectors.DefaultSelector() as selector:
        for worker in workers:
            selector.register(worker.channel, selectors.EVENT_READ, worker)
        while more or returned < sent:
            starved = False
            # One task a worker: it is never writing to us while we are writing to it.
            while more and idle and sent < returned + window and not starved:
                task = next(upcoming, _END)
                more, starved = task is not _END, task is None
                if more and not starved:
                    numbers[idle[-1]] = sent
                    idle.pop().send(task)
                    sent += 1
            if returned in finished:
                if isinstance(result := finished.pop(returned), TokenizeCorpusError):
                    raise result
                returned += 1
                yield result
            must_wait = returned < sent and returned not in finished and not starved
            for key, _ in selector.select(None if must_wait else 0):
                finished[numbers[key.data]] = key.data.receive()
                idle.append(key.data)
