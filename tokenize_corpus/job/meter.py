"""Adds up the reports of a job's units, for the caller's progress and for the result."""

from collections.abc import Callable, Sequence

from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.job.results import Progress
from tokenize_corpus.job.run_unit import UnitOrder, UnitReport, report_of, tally_of
from tokenize_corpus.storage.staging import Staging


class Meter:
    """It starts from the receipts that look usable. A unit corrects that if it finds damage."""

    def __init__(
        self,
        orders: Sequence[UnitOrder],
        staging: Staging | None,
        show: Callable[[Progress], object] | None,
        hints: tuple[str, ...],
    ) -> None:
        self._show = show
        self._hints = hints
        sizes = [order.unit.size for order in orders]
        self.total = None if None in sizes else sum(filter(None, sizes))
        self.done = self.resumed = self.unpacked = self._records = self._tokens = 0
        self.reports = {o.unit.number: UnitReport(o.unit.number, 0, 0, 0, Counts()) for o in orders}
        if staging:
            staged = staging.sizes_by_unit()

            def report_on(order: UnitOrder) -> UnitReport:
                files = staged[str(order.unit.number)]
                kept = staging.usable_receipts(files, order.identity.accepts)
                return report_of(order.unit, tally_of(order, kept), None, *kept[-1:])

            begun = [order for order in orders if str(order.unit.number) in staged]
            for report in staging.store.each(report_on, begun):
                self._add(report)

    def hear(self, report: UnitReport) -> None:
        before = self.reports[report.unit]
        self._add(report)
        if not report.receipt or report[:-1] != before[:-1]:
            self.show()

    def share_of(self, order: UnitOrder) -> float:
        """Return the unit's share of all the work that is left."""
        left = (order.unit.size or 0) - self.reports[order.unit.number].done
        return left / max((self.total or 0) - self.done, 1)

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

    def _add(self, report: UnitReport) -> None:
        before, self.reports[report.unit] = self.reports[report.unit], report
        self.done += report.done - before.done
        self.resumed += report.resumed - before.resumed
        self.unpacked += report.unpacked - before.unpacked
        self._records += report.counts.records - before.counts.records
        self._tokens += report.counts.tokens - before.counts.tokens
