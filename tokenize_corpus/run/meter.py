"""Adds up the reports of a job's units, for the caller's progress and for the result."""

from collections.abc import Callable
from typing import NamedTuple

from tokenize_corpus.rows import Counts
from tokenize_corpus.run.results import Progress
from tokenize_corpus.storage.receipts import Receipt


class UnitReport(NamedTuple):
    """How far a unit is. Its last report has its receipt."""

    # The name of its folder among the staged work.
    unit: int | str
    # Of its stored bytes: those that are done, and those that an earlier run did.
    done: int = 0
    resumed: int = 0
    # The bytes of text that this run has read for it.
    unpacked: int = 0
    counts: Counts = Counts()
    receipt: Receipt | None = None


class Meter:
    """It starts from the receipts that look usable. A unit corrects that if it finds damage."""

    def __init__(
        self, total: int | None, show: Callable[[Progress], object] | None, hints: tuple[str, ...]
    ) -> None:
        self._show = show
        self._hints = hints
        self.total = total
        self.done = self.resumed = self.unpacked = self._records = self._tokens = 0
        self.reports: dict[int | str, UnitReport] = {}

    def hear(self, report: UnitReport) -> None:
        before = self.reports[report.unit]
        self.add(report)
        if not report.receipt or report[:-1] != before[:-1]:
            self.show()

    def show(self) -> None:
        if self._show:
            self._show(
                Progress(
                    input_bytes=self.done,
                    total_bytes=self.total,
                    resumed_bytes=self.resumed,
                    records=self._records,
                    tokens=self._tokens,
                    hints=self._hints,
                )
            )

    def add(self, report: UnitReport) -> None:
        """Take a report in place of the unit's last one, and show nothing."""
        if before := self.reports.get(report.unit):
            # A unit that runs twice finds receipts, which are no work of an earlier run.
            report = report._replace(resumed=min(report.resumed, before.resumed))
        before, self.reports[report.unit] = before or UnitReport(report.unit), report
        self.done += report.done - before.done
        self.resumed += report.resumed - before.resumed
        self.unpacked += report.unpacked - before.unpacked
        self._records += report.counts.records - before.counts.records
        self._tokens += report.counts.tokens - before.counts.tokens
