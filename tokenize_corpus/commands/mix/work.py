"""The work of `mix`: its stages, and the manifest of each split."""

from collections.abc import Sequence
from importlib import import_module
from itertools import accumulate, islice

import msgspec
from msgspec.structs import replace

from tokenize_corpus.commands.mix.buckets import Bucket, bucket_count, buckets_in, memory_of
from tokenize_corpus.commands.mix.destination import disk_needed, lack_of_disk
from tokenize_corpus.commands.mix.gather import (
    BUCKETS_PER_UNIT,
    ShardRecipe,
    gather_orders,
    gather_units,
)
from tokenize_corpus.commands.mix.plan import MixPlan, PlannedSplit, plan_of
from tokenize_corpus.commands.mix.scatter import Pass, ScatterOrder
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import check_orders, id_type, stretches_of
from tokenize_corpus.commands.mix.survey import Candidates, Survey, SurveyOrder
from tokenize_corpus.formats.shards import all_shards
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.run.destination import Manifests
from tokenize_corpus.run.orders import Order, digest_of
from tokenize_corpus.run.results import manifest_of, versions_of
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import Work
from tokenize_corpus.storage.manifest import JobRecord, Manifest
from tokenize_corpus.storage.receipts import InputTally, Receipt
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.util.errors import InputError, OutputError, UsageError
from tokenize_corpus.util.remote import changed_while_read

# A survey that reads no more bytes than this takes a few seconds. Every run then does it again,
# before anything is written, and a job array needs no round for it.
QUICK_SURVEY_BYTES = 1 << 30
_INDEX_BYTES_PER_DOCUMENT = 20


class MixWork(Work):
    def __init__(
        self,
        sources: Sequence[Source],
        staging: Staging,
        record: JobRecord,
        dictionary: bytes | None,
    ) -> None:
        assert record.mix
        self.record, self.dictionary, self._mix = record, dictionary, record.mix
        self.plan: MixPlan | None = None
        self._files = [file for source in sources for file in source.files]
        self._staging, self._format = staging, format_of(record.settings)
        libraries = versions_of(self._format.writer_modules)
        starts = list(accumulate((source.records for source in sources[:-1]), initial=0))
        settings = self._mix.settings
        self._recipe = ShardRecipe(record.settings, record.tokenizer, settings, libraries, starts)
        stretches = stretches_of(sources, self._mix, starts)
        self._candidates = [Candidates.of(stretch, self._mix) for stretch in stretches]
        self._total = sum(entry.bytes for entry in record.inputs)

    def plan_only(self, runner: Runner) -> MixPlan:
        """Return the plan, and write nothing."""
        if self._survey_bytes() > QUICK_SURVEY_BYTES:
            runner.connect(self._format.writer_modules)
            runner.expect(self._total)
        return self._survey(runner)

    def prepare(self, runner: Runner) -> None:
        if self._survey_bytes() <= QUICK_SURVEY_BYTES:
            self._refuse_what_cannot_be_written(self._survey(runner))
        runner.connect(self._format.writer_modules)
        runner.expect(self._total, stages=1 + self._mix.settings.shuffle + (not self.plan))
        import_module("pyarrow.compute")  # Once, and not again in each forked worker.

    def run_stages(self, runner: Runner, only: str | None = None) -> Manifests:
        """With `only`, no split but that one gets its shards."""
        try:
            if not (plan := self.plan):
                self._refuse_what_cannot_be_written(plan := self._survey(runner))
            checks = check_orders(each.candidates.stretch for each in plan.used_selections())
            segments: Sequence[Sequence[Bucket | Pass]]
            if self._mix.settings.shuffle:
                segments, checks = self._scatter(runner, plan, checks), []
            else:
                segments = [list(plan.passes(number)) for number in range(len(plan.splits))]
            content = digest_of([planned.selection.identity for planned in plan.stretches])
            gathers = [
                order
                for number, split in enumerate(plan.splits)
                if only in (None, split.name)
                for order in gather_orders(self._recipe, split, segments[number], content)
            ]
            receipts = runner.run("gather", [*checks, *gathers])[len(checks) :]
        except UsageError:
            if not self.plan:  # It was refused, and other settings will need another survey.
                self._staging.discard()
            raise
        except InputError:
            self._staging.blame(0)  # Any source may be repaired: each unit knows its own.
            raise
        if runner.is_share:
            return {}
        if changed := next((file for file in self._files if file.has_changed()), None):
            raise changed_while_read(str(changed.place), InputError)
        by_split: dict[PlannedSplit, list[Receipt]] = {}
        for order, receipt in zip(gathers, receipts, strict=True):
            by_split.setdefault(order.split, []).append(receipt)
        return {
            split.name if self._mix.settings.splits else "": self._manifest(runner, split, own)
            for split, own in by_split.items()
        }

    def _survey(self, runner: Runner) -> MixPlan:
        orders = [
            SurveyOrder(name=f"survey-{number}", size=each.stretch.size, candidates=each)
            for number, each in enumerate(self._candidates)
        ]
        surveys = (msgspec.convert(r.findings, Survey) for r in runner.run("survey", orders))
        self.plan = plan_of(self._mix, list(zip(self._candidates, surveys, strict=True)))
        return self.plan

    def _scatter(self, runner: Runner, plan: MixPlan, checks: list[Order]) -> list[list[Bucket]]:
        """Return the buckets of each split."""
        width = id_type(self._mix.id_bound).itemsize
        counts = [
            bucket_count(
                memory_of(split.documents, split.tokens * width),
                least=(gather_units(split) - 1) * BUCKETS_PER_UNIT,
            )
            for split in plan.splits
        ]
        orders = [
            ScatterOrder(
                name=f"scatter-{n}", size=s.candidates.stretch.size, selection=s, buckets=counts
            )
            for n, s in enumerate(plan.used_selections())
        ]
        receipts = runner.run("scatter", [*checks, *orders])[len(checks) :]
        buckets = iter(buckets_in(self._staging, receipts, *counts))
        return [list(islice(buckets, count)) for count in counts]

    def _manifest(self, runner: Runner, split: PlannedSplit, receipts: list[Receipt]) -> Manifest:
        assert self.plan
        tallies = [InputTally() for _ in self.record.inputs]
        for receipt in receipts:
            for position, tally in receipt.inputs.items():
                tallies[position].counts += tally.counts
        manifest = manifest_of(self.record, tallies, receipts, runner.notes)
        if manifest.tokens != split.tokens:
            raise InputError(
                f"the sources gave {manifest.tokens:,} tokens for {split.name}, and had "
                f"{split.tokens:,} when they were counted. Run again once nothing writes to them."
            )
        name = split.name if self._mix.settings.splits else None
        manifest.mix = replace(self._mix, split=name, plan=self.plan.sources)
        writer = self._recipe.writer
        manifest.files = all_shards(self._staging, self._format, receipts, writer)
        return manifest

    def _survey_bytes(self) -> int:
        return sum(
            len(span.rows) * _INDEX_BYTES_PER_DOCUMENT
            if span.file.format.index and not each.needs_ids
            else span.share_of(span.file.shard.entry.bytes)
            for each in self._candidates
            for span in each.stretch.spans
        )

    def _refuse_what_cannot_be_written(self, plan: MixPlan) -> None:
        for split in plan.splits:
            self._format.check_tokens(split.tokens // split.shards, self._staging.store.label)
        if problem := lack_of_disk(self._staging, *disk_needed(self.record, plan)):
            raise OutputError(problem)
