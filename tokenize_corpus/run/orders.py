"""A unit of work: the order that describes it, and one run of it, which is the same anywhere."""

import hashlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import msgspec

from tokenize_corpus.formats.shards import ShardWriter
from tokenize_corpus.rows import Counts
from tokenize_corpus.storage.manifest import FileEntry
from tokenize_corpus.storage.receipts import Receipt, Written, tallies_in
from tokenize_corpus.storage.staging import Attempt, Staging
from tokenize_corpus.storage.unstaged import StreamOutput
from tokenize_corpus.util.errors import DisagreementError, InputError, OutputError
from tokenize_corpus.util.signals import stop_signals_held

CHECKPOINT_SECONDS = 1.0

# Where units write. With None, they write nothing and their receipts are not stored.
Target = Staging | StreamOutput | None


class DamagedScratchError(OutputError):
    """A file of an earlier stage is not as it was written. Doing its unit again mends that."""


class UnitReport(NamedTuple):
    """How far a unit is."""

    name: str
    # Of the order's size: the part that is done, and the part that an earlier run did.
    done: int = 0
    resumed: int = 0
    # The bytes of text that this run has read for it.
    unpacked: int = 0
    counts: Counts = Counts()
    # Only a unit that is done has one.
    receipt: Receipt | None = None


@dataclass(frozen=True, kw_only=True)
class Order(ABC):
    """All that a worker is told about a unit."""

    # Whether several workers can share the unit.
    uses_team: ClassVar[bool] = False

    # The name of its folder among the staged work.
    name: str
    # The unit's weight in its stage's progress. None if it reads a stream, and so cannot resume.
    size: int | None

    @abstractmethod
    def identity(self) -> object:
        """Return all that shapes the unit's result, in a form that JSON can hold."""

    @abstractmethod
    def do(self, run: "UnitRun") -> Receipt:
        """Do what the checkpoints in `run.kept` have left of the unit."""

    def size_done(self, checkpoints: Sequence[Receipt]) -> int:
        return 0

    @cached_property
    def digest(self) -> str:
        return digest_of(self.identity())

    def accepts(self, receipt: Receipt) -> bool:
        """Say whether an earlier run made this receipt for the same work."""
        return receipt.digest == self.digest

    def receipt(self, findings: object = None, scratch: Sequence[FileEntry] = ()) -> Receipt:
        """Return the receipt of a unit that leaves only findings and files for later stages."""
        written = Written([], scratch=list(scratch))
        return Receipt(True, self.digest, written, findings=msgspec.to_builtins(findings))

    def report_on(self, kept: Sequence[Receipt]) -> UnitReport:
        """Return how far these receipts bring the unit."""
        receipt = kept[-1] if kept and kept[-1].is_done else None
        done = self.size_done(kept) if kept else 0
        if self.size is not None:
            done = self.size if receipt else min(done, self.size)
        counts = sum((tally.counts for tally in tallies_in(kept).values()), Counts())
        return UnitReport(self.name, done, done, 0, counts, receipt)


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def run_unit(
    tools: Any,
    target: Target,
    order: Order,
    workers: int,
    send_report: Callable[[UnitReport], None],
) -> None:
    """Do what is left of a unit, with a team of `workers`. The last report has its receipt."""
    with target.attempt(order.name) if target else nullcontext() as files:
        run = UnitRun(order, files, tools, workers, send_report)
        last = run.finish()
    send_report(last)


class UnitRun:
    """What an order can use while it is carried out.

    `tools` is what the job has loaded once for all its units, such as the tokenizer.
    """

    def __init__(
        self,
        order: Order,
        files: Attempt | StreamOutput | None,
        tools: Any,
        workers: int,
        send_report: Callable[[UnitReport], None],
    ) -> None:
        self.tools, self.workers = tools, workers
        self._order, self._files, self._send_report = order, files, send_report
        self.can_resume = isinstance(files, Attempt) and order.size is not None
        # The receipts of earlier runs that still count.
        self.kept = self.attempt.resume(order.accepts) if self.can_resume else []
        self._report = order.report_on(self.kept)

    @property
    def files(self) -> Attempt | StreamOutput:
        assert self._files
        return self._files

    @property
    def attempt(self) -> Attempt:
        assert isinstance(self._files, Attempt)
        return self._files

    @property
    def staging(self) -> Staging:
        return self.attempt.staging

    def advance(self, fraction: float) -> None:
        """Report that this fraction of the unit is done."""
        self.report(done=int((self._order.size or 0) * fraction))

    def report(self, **changes: Any) -> None:
        """Report these fields of a `UnitReport`. It raises an error if the job has stopped."""
        self._report = self._report._replace(**changes)
        self._send_report(self._report)

    def finish(self) -> UnitReport:
        if self._report.receipt:
            return self._report
        receipt = self._order.do(self)
        if self.can_resume:
            self.attempt.add(receipt)
        last = self._order.report_on([receipt])
        return last._replace(resumed=self._report.resumed, unpacked=self._report.unpacked)

    def write_shards(
        self,
        writer: ShardWriter,
        parts: Generator[Any],
        count: Callable[[Any], dict[str, Any]],
        receipt_of: Callable[[Written, bool], Receipt],
    ) -> Receipt:
        """Write parts in order, with a checkpoint each second, after each shard, and on a failure.

        A part has a `shard`, its `rendered` rows and their `counts`. `count` adds a written part to
        the unit's tally, and returns what to `report`. `receipt_of` is told if the unit is done.
        """
        saved_at, has_news = time.monotonic(), False

        def checkpoint() -> None:
            nonlocal saved_at, has_news
            saved_at, has_news = time.monotonic(), False
            if self.can_resume and writer.can_save(on_disk=self.staging.store.is_disk):
                self.attempt.catch_up()
                self.attempt.add(receipt_of(writer.save(), False), wait=False)

        if self.kept:
            writer.restore([receipt.written for receipt in self.kept])
        try:
            with closing(parts):
                for part in parts:
                    has_news = False  # Until the part is counted, files and tally are out of step.
                    if self.can_resume:
                        self.attempt.catch_up(wait=False)
                    if writer.close_before(part.shard, part.counts):
                        checkpoint()
                    writer.write(part.shard, part.rendered, part.counts)
                    progress, has_news = count(part), True
                    if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                        checkpoint()
                    self.report(**progress)
        except BaseException as error:
            if self.can_resume and not isinstance(error, DisagreementError):
                with stop_signals_held(), suppress(OutputError):
                    # A unit that meets bad input in its first second leaves nothing behind.
                    is_early = isinstance(error, InputError) and not self.attempt.has_checkpoints
                    if has_news and not is_early:
                        checkpoint()
                    self.attempt.catch_up()
            raise
        return receipt_of(writer.finish(), True)
