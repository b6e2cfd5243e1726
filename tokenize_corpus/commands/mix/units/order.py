"""What all units of a mix have in common: they resume from their receipts, and leave one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from tokenize_corpus.rows import Counts
from tokenize_corpus.run.meter import UnitReport
from tokenize_corpus.run.resuming import digest_of
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Attempt, Staging

# A unit calls it with the fraction of its work that is done.
Advance = Callable[[float], None]


@dataclass(frozen=True, kw_only=True)
class Order(ABC):
    """All that a worker is told about a unit."""

    # The name of its folder among the staged work.
    name: str
    # Its part of the mix's progress, which is counted in bytes of the sources.
    size: int
    # A survey has none if its findings are not to be kept.
    staging: Staging | None

    @abstractmethod
    def identity(self) -> object:
        """Return all that shapes the unit's result, in a form that JSON can hold."""

    @abstractmethod
    def do(self, attempt: Attempt | None, kept: list[Receipt], advance: Advance) -> Receipt:
        """Do what the `kept` checkpoints have left of the unit."""

    def fraction_done(self, checkpoint: Receipt) -> float:
        return 0.0

    @cached_property
    def digest(self) -> str:
        return digest_of(self.identity())

    def accepts(self, receipt: Receipt) -> bool:
        return receipt.digest == self.digest

    def report_on(self, kept: list[Receipt]) -> UnitReport:
        """Return the unit's report before this run has done any work on it."""
        if kept and kept[-1].is_done:
            return self.last_report(self.size, kept[-1])
        done = int(self.size * self.fraction_done(kept[-1])) if kept else 0
        return UnitReport(self.name, done, done)

    def last_report(self, resumed: int, receipt: Receipt) -> UnitReport:
        counts = sum((tally.counts for tally in receipt.inputs.values()), Counts())
        return UnitReport(self.name, self.size, resumed, 0, counts, receipt)


def run_order(order: Order, workers: int, tell: Callable[[UnitReport], None]) -> None:
    """Do what is left of a unit. It takes one core, however many `workers` it is offered."""

    def run(attempt: Attempt | None) -> UnitReport:
        kept = attempt.resume(order.accepts) if attempt else []
        if (first := order.report_on(kept)).receipt:
            return first
        receipt = order.do(
            attempt, kept, lambda done: tell(first._replace(done=int(order.size * done)))
        )
        if attempt:
            attempt.add(receipt)
        return order.last_report(first.resumed, receipt)

    with order.staging.attempt(order.name) if order.staging else nullcontext() as attempt:
        last = run(attempt)
    tell(last)
