"""Runs the stages of a mix on an executor. `job/run.py` does all that comes before and after."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

import msgspec

from tokenize_corpus.commands.mix.disk import lack_of_disk
from tokenize_corpus.commands.mix.planning.plan import MixPlan, plan_of
from tokenize_corpus.commands.mix.planning.survey import Survey
from tokenize_corpus.commands.mix.report import manifest_of
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import stretches_of
from tokenize_corpus.commands.mix.units.gather import GatherOrder, ShardRecipe
from tokenize_corpus.commands.mix.units.order import Order, run_order
from tokenize_corpus.commands.mix.units.segments import DamagedScratchError
from tokenize_corpus.commands.mix.units.stages import Stages
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.run.cluster_work import ClusterWork, UnitWork, versions_of
from tokenize_corpus.run.executors.teams import run_on_this_machine
from tokenize_corpus.run.finishing import all_shards
from tokenize_corpus.run.meter import Meter, UnitReport
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.results import Progress
from tokenize_corpus.run.work import Manifests, Work
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.util.errors import InputError, OutputError, UsageError
from tokenize_corpus.util.remote import changed_while_read

# A survey that reads no more bytes than this takes a few seconds. Every run then does it again,
# before anything is written, and a job array needs no round for it.
QUICK_SURVEY_BYTES = 1 << 30
_INDEX_BYTES_PER_DOCUMENT = 20


class _ShareEndsError(Exception):
    """A share of a job array has done its part of a stage, and others have not."""


class MixWork(Work):
    def __init__(
        self,
        sources: Sequence[Source],
        record: JobRecord,
        dictionary: bytes | None,
        options: RunOptions,
        notes: RunNotes,
        show: Callable[[Progress], object] | None,
    ) -> None:
        super().__init__()
        assert record.mix
        self.record, self.dictionary, self._mix = record, dictionary, record.mix
        self._files = [file for source in sources for file in source.files]
        self._options, self._notes = options, notes
        self._cluster: ClusterWork | None = None
        self._format = format_of(writing := record.settings)
        libraries = versions_of(self._format.writer_modules)
        recipe = ShardRecipe(writing, record.tokenizer, self._mix.settings, libraries)
        self._stages = Stages(self._mix, stretches_of(sources, self._mix), recipe, None)
        self._total = sum(entry.bytes for entry in record.inputs)
        # The stage that a share of a job array has left for the next round.
        self.unfinished_stage: str | None = None
        self._meter = Meter(None, None, ())
        self.plan = self._surveyed(0) if self._survey_bytes() <= QUICK_SURVEY_BYTES else None
        self._meter = Meter(self._total, show, notes.hints)

    def plan_only(self) -> MixPlan:
        """Return the plan, and write nothing."""
        if not self.plan:
            self._connect()
        return self.plan or self._surveyed(self._total)

    def prepare(self, staging: Staging, earlier: StagedJob | None) -> StagedJob:
        self._stages = replace(self._stages, staging=staging)
        if self.plan:
            self._refuse_what_cannot_be_written(self.plan)
        self._connect()
        return StagedJob(self.record, units=0)

    def do_all(self, only: str | None = None) -> Manifests:
        """With `only`, no split but that one gets its shards."""
        orders, receipts = self._all_stages(only)
        if changed := next((file for file in self._files if file.has_changed()), None):
            raise changed_while_read(str(changed.place), InputError)
        assert self.plan
        manifests = {}
        for split in dict.fromkeys(order.split for order in orders):
            of_split = [r for o, r in zip(orders, receipts, strict=True) if o.split == split]
            shards = all_shards(self._staging, self._format, of_split, self._stages.recipe.writer)
            manifests[split.name if self._mix.settings.splits else ""] = manifest_of(
                self.record, self.plan, split, of_split, shards, self._meter.resumed
            )
        return manifests

    def do_share(self, share: int, shares: int) -> Manifests:
        """Do this share of each stage whose forerunner is complete. No share waits for another."""
        with suppress(_ShareEndsError):
            self._all_stages(None)
        return {}

    @property
    def _staging(self) -> Staging:
        assert self._stages.staging
        return self._stages.staging

    def _all_stages(self, only: str | None) -> tuple[list[GatherOrder], list[Receipt]]:
        # Each stage gets an equal part of the progress.
        count = 1 + self._mix.settings.shuffle + (not self.plan)
        size = self._total // count
        sizes = size, self._total - size * (count - 1)
        try:
            if not self.plan:
                self.plan = self._surveyed(size)
                self._refuse_what_cannot_be_written(self.plan)
            try:
                return self._scatter_and_gather(*sizes, only, rereads_scratch=False)
            except DamagedScratchError:
                if self._options.task:
                    raise
                return self._scatter_and_gather(*sizes, only, rereads_scratch=True)
        except UsageError:
            if not self.plan:  # It was refused, and other settings will need another survey.
                self._staging.discard()
            raise
        except InputError:
            self._staging.blame(0)  # Any source may be repaired: each unit knows its own.
            raise
        finally:
            self._notes.resumed_bytes = self._meter.resumed

    def _scatter_and_gather(
        self, scatter_size: int, gather_size: int, only: str | None, *, rereads_scratch: bool
    ) -> tuple[list[GatherOrder], list[Receipt]]:
        """Gathering checks each slice that it reads, so the scratch files are seldom read twice."""
        assert self.plan
        checks, scattered = self._stages.checks(self.plan), []
        if self._mix.settings.shuffle:
            orders = [*checks, *self._stages.scatter(self.plan, scatter_size)]
            scattered = self._run("scatter", orders, rereads=rereads_scratch)[len(checks) :]
            checks = []
        gathers = self._stages.gather(self.plan, scattered, gather_size)
        gathers = [order for order in gathers if only in (None, order.split.name)]
        return gathers, self._run("gather", [*checks, *gathers], rereads=True)[len(checks) :]

    def _surveyed(self, size: int) -> MixPlan:
        receipts = self._run("survey", self._stages.survey(size), rereads=False)
        surveys = [msgspec.convert(receipt.findings, Survey) for receipt in receipts]
        return plan_of(self._mix, self._stages.stretches, surveys)

    def _run(self, stage: str, orders: Sequence[Order], *, rereads: bool) -> list[Receipt]:
        """Return the receipts of a stage. With `rereads`, units that are done check their files."""
        task, meter = self._options.task if self._stages.staging else None, self._meter
        for report in self._staged_reports(orders):
            meter.add(report)
        mine = orders[task[0] :: task[1]] if task else orders
        if left := [order for order in mine if rereads or not meter.reports[order.name].receipt]:
            meter.show()
            self._execute(left, meter.hear)
        reports = self._staged_reports(orders) if task else [meter.reports[o.name] for o in orders]
        if not all(report.receipt for report in reports):
            self.unfinished_stage = stage
            raise _ShareEndsError
        return [report.receipt for report in reports if report.receipt]

    def _execute(self, orders: Sequence[Order], hear: Callable[[UnitReport], None]) -> None:
        if self._cluster:
            self._cluster.run(orders, hear)
        else:
            workers = self._options.workers
            run_on_this_machine(run_order, orders, workers, lambda _: 1 / workers, hear)

    def _staged_reports(self, orders: Sequence[Order]) -> list[UnitReport]:
        if not (staging := self._stages.staging):
            return [order.report_on([]) for order in orders]
        files = staging.sizes_by_unit()
        return staging.store.each(
            lambda o: o.report_on(staging.usable_receipts(files.get(o.name, {}), o.accepts)), orders
        )

    def _survey_bytes(self) -> int:
        return sum(
            file.shard.entry.records * _INDEX_BYTES_PER_DOCUMENT
            if file.format.index and not self._mix.settings.splits
            else file.shard.entry.bytes
            for file in self._files
        )

    def _connect(self) -> None:
        if (scheduler := self._options.scheduler) is not None:
            modules = self._format.writer_modules
            self._cluster = ClusterWork(self, scheduler, modules, _work_on_worker)
            self._notes.warnings += self._cluster.warnings
        else:
            import_module("pyarrow.compute")  # Once, and not again in each forked worker.

    def _refuse_what_cannot_be_written(self, plan: MixPlan) -> None:
        for split in plan.splits:
            self._format.check_tokens(split.tokens // split.shards, self._staging.store.label)
        if problem := lack_of_disk(self.record, plan, self._staging):
            raise OutputError(problem)


def _work_on_worker() -> UnitWork:
    return run_order
