"""Loads a job's tokenizer, hands its units to an executor, and adds up what they report."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from tokenize_corpus.core.errors import Advice, DisagreementError, InputError, PipeClosedError
from tokenize_corpus.executors.teams import run_on_this_machine
from tokenize_corpus.job.destination.placement import StreamOutput
from tokenize_corpus.job.job import Job
from tokenize_corpus.job.meter import Meter
from tokenize_corpus.job.pipeline import bad_records
from tokenize_corpus.job.pipeline.parts import useful_workers
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.report import RunNotes, manifest_of
from tokenize_corpus.job.results import Progress
from tokenize_corpus.job.resuming import UnitIdentity
from tokenize_corpus.job.run_unit import UnitOrder, column_types_of, run_unit
from tokenize_corpus.job.settling import settle
from tokenize_corpus.sources.units import Unit
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.tokenizer.model_files import ModelFiles


class Dispatcher(ExitStack):
    """Its `with` block holds the connection to a cluster, if the job has one."""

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
        self._cluster: Any = None

    def orders(self, units: list[Unit], target: Staging | StreamOutput) -> list[UnitOrder]:
        """Get ready to run the units, or refuse to, before anything is written."""
        record, writing = self.record, self.record.settings.output
        if self.job.run.scheduler is not None:
            from tokenize_corpus.job.cluster_work import ClusterWork

            self._cluster = ClusterWork(self, self.job, self._files, record)
            self.notes.warnings += self._cluster.warnings
        types = column_types_of(self._loaded, writing, self.job.plan()) if units[1:] else None
        return [
            UnitOrder(unit, UnitIdentity(record, unit, types), writing, record.tokenizer, target)
            for unit in units
        ]

    def run(
        self, orders: list[UnitOrder], staging: Staging | None
    ) -> tuple[Manifest, list[Receipt]]:
        """Have the units done. Return a manifest of their staged files, and their receipts."""
        job, notes, tally = self.job, self.notes, Tally(self.job.inputs)
        meter = Meter(orders, staging, self._show, notes.hints)
        try:
            meter.show()
            if self._cluster:
                self._cluster.run(orders, meter.hear)
            else:
                workers = useful_workers(job.run.workers, job.plan())
                work = partial(run_unit, self._loaded)
                run_on_this_machine(work, orders, workers, meter.share_of, meter.hear)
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
