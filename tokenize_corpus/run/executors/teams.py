"""Runs a job's units on this machine: in the calling process, or in worker processes.

A worker takes whole units, which keeps its cache warm and spares the driver their bytes. When
there are fewer units than workers, it leads a team among which it shares the unit's chunks.
"""

import math
import selectors
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from tokenize_corpus.run.executors.workers import Channel, Worker, end_all
from tokenize_corpus.util.errors import TokenizeCorpusError
from tokenize_corpus.util.signals import stop_signals_held

Unit = TypeVar("Unit")
Report = TypeVar("Report")
# The arguments are a unit, the size of its team, and a function that takes reports of progress.
Work = Callable[[Unit, int, Callable[[Report], None]], None]

# A unit waits for more free workers rather than start with under this much of its fair share.
_ENOUGH = 0.75
# Shares are rounded up, unless they are just over a whole number of workers.
_ALMOST = 0.95
_LAST_CHECKPOINT_SECONDS = 1.5


def run_on_this_machine(
    work: Work[Unit, Report],
    units: Sequence[Unit],
    workers: int,
    share_of: Callable[[Unit], float],
    on_report: Callable[[Report], None],
) -> None:
    """Have `work` done on each unit. `share_of` gives a unit's share of all that is left.

    If units fail, those before the first are finished, and then its error is raised.
    """
    if workers == 1 or len(units) == 1:
        for unit in units:
            work(unit, workers, on_report)
        return

    def lead(task: tuple[int, int], channel: Channel) -> None:
        def send_report(report: Report) -> None:
            channel.send([report])
            channel.receive()  # This fails once the driver has stopped, which stops the unit.

        work(units[task[0]], max(task[1], 1), send_report)

    leaders: list[Worker] = []
    idle: list[Worker] = []
    # Each busy leader's unit, by its position, and the size of its team.
    busy: dict[Worker, tuple[int, int]] = {}
    waiting = deque(range(len(units)))
    failures: dict[int, TokenizeCorpusError] = {}
    selector = selectors.DefaultSelector()
    try:
        while waiting or any(at < min(failures, default=len(units)) for at, _ in busy.values()):
            free = workers - sum(team for _, team in busy.values())
            fair = workers * share_of(units[waiting[0]]) if waiting else math.inf
            if len(busy) < workers and free >= _ENOUGH * fair:
                # A unit that is done only has its files checked, so it holds up no team.
                is_last = len(waiting) == 1 and fair > 0
                team = free if is_last else min(math.ceil(_ALMOST * fair), free)
                if not idle:
                    idle.append(Worker(lead, leaders))
                    selector.register(idle[0].channel, selectors.EVENT_READ, idle[0])
                busy[leader := idle.pop()] = waiting.popleft(), team
                leader.send(busy[leader])
                while len(idle) > free - team:  # The team needs an idle worker's memory.
                    selector.unregister(idle[0].channel)
                    end_all([idle.pop(0)])
                continue
            for key, _ in selector.select():
                if isinstance(message := key.data.receive(), list):
                    on_report(*message)
                    key.data.send(None)
                    continue
                idle.append(key.data)
                position, _ = busy.pop(key.data)
                if message:
                    failures[position] = message
                    waiting.clear()
        if failures:
            raise failures[min(failures)]
    finally:
        selector.close()
        _stop(leaders, list(busy))


def _stop(leaders: list[Worker], busy: list[Worker]) -> None:
    """Give the busy leaders a moment to write a checkpoint, and then end them all."""
    with stop_signals_held():
        for leader in busy:
            leader.channel.close()
        deadline = time.monotonic() + _LAST_CHECKPOINT_SECONDS
        for leader in busy:
            leader.process.join(max(deadline - time.monotonic(), 0))
        end_all(leaders)
