"""Loads a job's tokenizer, hands its units to an executor, and adds up what they report."""

from collections.abc import Callable
from functools import partial

from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.inputs.plan import Unit, units_of
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.cluster_work import ClusterWork, UnitWork
from tokenize_corpus.run.destination.placement import StreamOutput
from tokenize_corpus.run.executors.teams import run_on_this_machine
from tokenize_corpus.run.finishing import all_shards
from tokenize_corpus.run.job import Job
from tokenize_corpus.run.meter import Meter, UnitReport
from tokenize_corpus.run.pipeline import bad_records
from tokenize_corpus.run.pipeline.columns import FurtherColumns
from tokenize_corpus.run.pipeline.parts import useful_workers
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.report import RunNotes, manifest_of
from tokenize_corpus.run.results import Progress
from tokenize_corpus.run.resuming import UnitIdentity
from tokenize_corpus.run.run_unit import (
    UnitOrder,
    column_types_of,
    report_of,
    run_unit,
    tally_of,
    writer_for,
)
from tokenize_corpus.run.settling import settle
from tokenize_corpus.run.work import Manifests, Work
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.tokenizer.model_files import (
    ModelFiles,
    PackedModel,
    packed_model,
    unpacked_model,
)
from tokenize_corpus.util.errors import Advice, DisagreementError, InputError, PipeClosedError


class Dispatcher(Work):
    """The work of `encode`."""

    def __init__(
        self,
        job: Job,
        files: ModelFiles,
        notes: RunNotes,
        show: Callable[[Progress], object] | None,
    ) -> None:
        super().__init__()
        self.job, self.notes, self._files, self._show = job, notes, files, show
        self._loaded, self.record, self.dictionary, notes.hints = settle(job, files)
        notes.warnings += self._loaded.library.warnings
        streams = {source.format.name for source in job.inputs if not source.file}
        noun = "dataset" if "dataset" in streams else "pipe"
        self.why_no_resuming = f"A {noun} cannot resume" if streams else None
        self._cluster: ClusterWork | None = None

    def prepare(self, staging: Staging, earlier: StagedJob | None) -> StagedJob:
        joined = earlier.joined if earlier else 1
        self._staging = staging
        self._orders = self._orders_for(units_of(self.job.plan(), joined), staging)
        return StagedJob(self.record, len(self._orders), joined)

    def do_all(self) -> Manifests:
        manifest, receipts = self._run(self._orders, self._staging)
        first = self._orders[0]
        tally = tally_of(first, receipts[:1])
        columns = FurtherColumns.of(first.writing, first.unit.plan.options, tally)
        writer = partial(writer_for, first, columns)
        manifest.files = all_shards(self._staging, format_of(first.writing), receipts, writer)
        return {"": manifest}

    def do_share(self, share: int, shares: int) -> Manifests:
        orders = self._orders[share::shares]
        manifest, _ = self._run(orders, self._staging)
        self.notes.share_bytes = sum(order.unit.size or 0 for order in orders)
        self.notes.missing_shards = len(self._staging.missing_units(len(self._orders)))
        return {"": manifest}

    def do_stream(self, target: StreamOutput) -> Manifest:
        return self._run(self._orders_for(units_of(self.job.plan()), target), None)[0]

    def _orders_for(self, units: list[Unit], target: Staging | StreamOutput) -> list[UnitOrder]:
        record, writing = self.record, self.record.settings
        if self.job.run.scheduler is not None:
            load = partial(_work_on_worker, packed_model(self._files), self.job.tokenizer)
            modules = [*record.libraries, *format_of(writing).writer_modules]
            self._cluster = ClusterWork(self, self.job.run.scheduler, modules, load)
            self.notes.warnings += self._cluster.warnings
        types = column_types_of(self._loaded, writing, self.job.plan()) if units[1:] else None
        return [
            UnitOrder(unit, UnitIdentity(record, unit, types), writing, record.tokenizer, target)
            for unit in units
        ]

    def _run(
        self, orders: list[UnitOrder], staging: Staging | None
    ) -> tuple[Manifest, list[Receipt]]:
        """Have the units done. Return a manifest of their staged files, and their receipts."""
        job, notes, tally = self.job, self.notes, Tally(self.job.inputs)
        sizes = [order.unit.size for order in orders]
        meter = Meter(None if None in sizes else sum(filter(None, sizes)), self._show, notes.hints)
        for report in _staged_reports(orders, staging):
            meter.add(report)

        def share_of(order: UnitOrder) -> float:
            left = (order.unit.size or 0) - meter.reports[order.unit.number].done
            return left / max((meter.total or 0) - meter.done, 1)

        try:
            meter.show()
            if self._cluster:
                self._cluster.run(orders, meter.hear)
            else:
                workers = useful_workers(job.run.workers, job.plan())
                work = partial(run_unit, self._loaded)
                run_on_this_machine(work, orders, workers, share_of, meter.hear)
        except BaseException as error:
            is_lost = meter.done and (self.why_no_resuming or not staging)
            if is_lost and not isinstance(error, DisagreementError | PipeClosedError):
                why = self.why_no_resuming or "A pipe cannot resume"
                error.add_note(Advice(f"{why}: the next run starts again."))
            raise
        receipts = [last.receipt for last in meter.reports.values() if last.receipt]
        for order, receipt in zip(orders, receipts, strict=True):
            # A share skips units, so it has to count the lines that came before one.
            count_lines = order.unit.plan.lines_before if job.run.task else None
            tally.absorb(order.unit.first_input, receipt.inputs, count_lines)
        if not job.run.task and (problem := bad_records.nothing_had_text(tally)):
            if staging:
                staging.discard()
            raise InputError(problem)
        notes.resumed_bytes, notes.unpacked_bytes = meter.resumed, meter.unpacked
        notes.warnings += bad_records.input_warnings(tally)
        return manifest_of(self.record, tally, receipts, meter.resumed), receipts


def _staged_reports(orders: list[UnitOrder], staging: Staging | None) -> list[UnitReport]:
    """Return how far each unit looks to be, from its receipts and its files' sizes."""
    staged = staging.sizes_by_unit() if staging else {}

    def report_on(order: UnitOrder) -> UnitReport:
        if not staging or not (files := staged.get(str(order.unit.number))):
            return UnitReport(order.unit.number)
        kept = staging.usable_receipts(files, order.identity.accepts)
        return report_of(order.unit, tally_of(order, kept), None, *kept[-1:])

    return staging.store.each(report_on, orders) if staging else list(map(report_on, orders))


def _work_on_worker(model: PackedModel, options: TokenizerOptions) -> UnitWork:
    with using_scratch(), unpacked_model(model) as files:
        return partial(run_unit, load_tokenizer(files, options))
