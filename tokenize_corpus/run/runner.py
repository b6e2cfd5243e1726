"""Runs a job's stages, one after the other, and adds up what their units report."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

from tokenize_corpus.run.executors.teams import run_on_this_machine
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.orders import Order, Target, UnitReport, run_unit
from tokenize_corpus.run.results import Progress, RunNotes
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.storage.stores import store_at

if TYPE_CHECKING:
    from tokenize_corpus.run.executors.dask_cluster import Cluster

Item = TypeVar("Item")


class StageUnfinishedError(Exception):
    """A share of a job array has done its part of a stage, and other shares have not."""


class Runner(ExitStack):
    """Hands units to an executor. Its `with` block holds the connection to any cluster."""

    def __init__(self, options: RunOptions, notes: RunNotes) -> None:
        super().__init__()
        self.options, self.notes, self.workers = options, notes, options.workers
        self.target: Target = None
        # What the units on this machine get as `UnitRun.tools`.
        self.tools: Any = None
        # Once a scratch file has proved damaged, units that are done check theirs.
        self.rereads_scratch = False
        self._load_tools: Callable[[], Any] | None = None
        self._cluster: Cluster | None = None
        self.expect(0, shows_progress=False)

    def connect(self, modules: Sequence[str], load_tools: Callable[[], Any] | None = None) -> None:
        """Use the job's cluster, if it has one. Refuse workers with other versions of `modules`."""
        if self.options.scheduler is not None:
            from tokenize_corpus.run.executors.dask_cluster import connected

            self._cluster = self.enter_context(connected(self.options.scheduler))
            self.notes.warnings += self._cluster.check_workers(["tokenize_corpus", *modules])
            self._load_tools = load_tools

    def expect(self, total: int | None, stages: int = 1, *, shows_progress: bool = True) -> None:
        """Start the progress: `total` bytes, of which each of so many stages has an equal part."""
        self._total, self._stage_count = total, stages
        self._show = self.options.progress if shows_progress else None
        self._stages: dict[str, int] = {}
        self._reports: dict[str, UnitReport] = {}
        self.done = self._records = self._tokens = 0
        self.notes.resumed_bytes = self.notes.unpacked_bytes = 0

    @property
    def is_share(self) -> bool:
        return bool(self.options.task and self.target)

    def share_of(self, items: Sequence[Item]) -> Sequence[Item]:
        """Return those of a stage's units that this run does."""
        share, shares = self.options.task if self.options.task and self.target else (0, 1)
        return items[share::shares]

    def run(self, stage: str, orders: Sequence[Order]) -> list[Receipt]:
        """Have a stage done, and return the receipts of all its units, in order.

        No share of a job array waits for another. If others are not done, this run ends here.
        """
        receipts = self.run_share(stage, orders)
        if self.is_share:
            receipts = [report.receipt for report in self._staged_reports(orders) if report.receipt]
        if len(receipts) < len(orders):
            self.notes.unfinished_stage = stage
            raise StageUnfinishedError
        return receipts

    def run_share(self, stage: str, orders: Sequence[Order]) -> list[Receipt]:
        """Have this run's units of a stage done, and return their receipts."""
        orders, reports = self._sized(stage, self.share_of(orders)), self._reports
        for report in self._staged_reports(orders):
            self._add(report)
        if left := [order for order in orders if self._must_run(reports[order.name].receipt)]:
            self._show_progress()
            self._execute(left)
        return [receipt for order in orders if (receipt := reports[order.name].receipt)]

    @contextmanager
    def in_temporary_folder(self, record: JobRecord) -> Iterator[Staging]:
        """Stage the work of this block in TMPDIR, and delete it afterwards."""
        with using_scratch():
            scratch = tempfile.TemporaryDirectory()
        with scratch as folder:
            self.target = staging = Staging(store_at(folder, f"a folder in TMPDIR ({folder})"))
            staging.begin(StagedJob(record))
            yield staging
        self.target = None

    def _must_run(self, receipt: Receipt | None) -> bool:
        """A unit that is done is run only to check its files against their checksums."""
        return not receipt or bool(receipt.written.closed) or self.rereads_scratch

    def _sized(self, stage: str, orders: Sequence[Order]) -> Sequence[Order]:
        """Return the orders with sizes that add up to the stage's part of the progress."""
        number, count = self._stages.setdefault(stage, len(self._stages)), self._stage_count
        if self._total is None:
            return orders
        part = self._total * min(number + 1, count) // count
        part -= self._total * min(number, count) // count
        bounds = list(accumulate((order.size or 0 for order in orders), initial=0))
        scaled = pairwise(part * bound // (bounds[-1] or 1) for bound in bounds)
        return [
            replace(o, size=end - start) for o, (start, end) in zip(orders, scaled, strict=True)
        ]

    def _staged_reports(self, orders: Sequence[Order]) -> list[UnitReport]:
        """Return how far each unit looks to be. It corrects that if it finds damage."""
        if not isinstance(staging := self.target, Staging):
            return [UnitReport(order.name) for order in orders]
        files = staging.sizes_by_unit()
        return staging.store.each(
            lambda o: o.report_on(staging.usable_receipts(files.get(o.name, {}), o.accepts)), orders
        )

    def _execute(self, orders: Sequence[Order]) -> None:
        if self._cluster:
            load = partial(_work_on_cluster, self._load_tools)
            self._cluster.run(load, [(self.target, order) for order in orders], self._on_report)
            return

        def size_left(order: Order) -> int:
            return (order.size or 0) - self._reports[order.name].done

        end = self.done + sum(map(size_left, orders))

        def share_of_rest(order: Order) -> float:
            if not order.uses_team:
                return 1 / self.workers
            return size_left(order) / max(end - self.done, 1)

        work = partial(run_unit, self.tools, self.target)
        run_on_this_machine(work, orders, self.workers, share_of_rest, self._on_report)

    def _on_report(self, report: UnitReport) -> None:
        before = self._reports[report.name]
        self._add(report)
        if not report.receipt or report[:-1] != before[:-1]:
            self._show_progress()

    def _add(self, report: UnitReport) -> None:
        """Count a report in place of the unit's last one."""
        if before := self._reports.get(report.name):
            # A unit that runs twice finds receipts, which are no work of an earlier run.
            report = report._replace(resumed=min(report.resumed, before.resumed))
        before, self._reports[report.name] = before or UnitReport(report.name), report
        self.done += report.done - before.done
        self.notes.resumed_bytes += report.resumed - before.resumed
        self.notes.unpacked_bytes += report.unpacked - before.unpacked
        self._records += report.counts.records - before.counts.records
        self._tokens += report.counts.tokens - before.counts.tokens

    def _show_progress(self) -> None:
        if self._show:
            progress = Progress(
                input_bytes=self.done,
                total_bytes=self._total,
                resumed_bytes=self.notes.resumed_bytes,
                records=self._records,
                tokens=self._tokens,
                hints=self.notes.hints,
            )
            self._show(progress)


def _work_on_cluster(load_tools: Callable[[], Any] | None) -> Callable[..., None]:
    tools = load_tools and load_tools()
    return lambda task, workers, send_report: run_unit(
        tools, task[0], task[1], workers, send_report
    )
