"""One long call in a process of its own, where it can be stopped, and its log can be read."""

import os
import resource
import selectors
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar, cast

from tokenize_corpus.run.executors.workers import Worker, end_all
from tokenize_corpus.util.errors import TokenizeCorpusError

Result = TypeVar("Result")

_TICK_SECONDS = 0.05
_STANDARD_STREAMS = (1, 2)
_ADVICE = "lower --max-bytes"


class Finished(NamedTuple, Generic[Result]):
    result: Result
    peak_memory: int


def run_isolated(call: Callable[[], Result], hear: Callable[[list[str]], None]) -> Finished[Result]:
    """`hear` is called several times a second, with the lines that `call` has printed since."""
    log, writing_end = os.pipe()

    def work(*_: object) -> Finished[Result]:
        for descriptor in _STANDARD_STREAMS:
            os.dup2(writing_end, descriptor)
        # OpenMP ties its pool to a thread, and that of the thread which forked did not survive.
        result = ThreadPoolExecutor(1).submit(call).result()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return Finished(result, peak * (1 if sys.platform == "darwin" else 1024))

    workers: list[Worker] = []
    try:
        worker, begun = Worker(work, workers, _ADVICE), b""
        worker.send(None)
        with selectors.DefaultSelector() as selector:
            selector.register(log, selectors.EVENT_READ)
            selector.register(worker.channel, selectors.EVENT_READ)
            while worker.channel not in (
                ready := [k.fileobj for k, _ in selector.select(_TICK_SECONDS)]
            ):
                *lines, begun = (begun + (os.read(log, 1 << 16) if ready else b"")).split(b"\n")
                hear([line.decode(errors="replace") for line in lines])
        if isinstance(answer := worker.receive(), TokenizeCorpusError):
            raise answer
        return cast(Finished[Result], answer)
    finally:
        end_all(workers)
        os.close(log)
        os.close(writing_end)
