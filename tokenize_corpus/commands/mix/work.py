"""The work of `mix`: its stages, and the manifest of each split."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from itertools import accumulate, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tokenize_corpus.commands.mix.buckets import Bucket, bucket_count, buckets_in, memory_of
from tokenize_corpus.commands.mix.destination import disk_needed, lack_of_disk
from tokenize_corpus.commands.mix.earlier import History, recall
from tokenize_corpus.commands.mix.gather import (
    BUCKETS_PER_UNIT,
    ShardRecipe,
    gather_orders,
    gather_units,
)
from tokenize_corpus.commands.mix.origins import code_type
from tokenize_corpus.commands.mix.plan import MixPlan, PlannedSplit, plan_of
from tokenize_corpus.commands.mix.scatter import Pass, ScatterOrder
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import (
    WIDE_IDS,
    check_orders,
    id_type,
    stretches_of,
)
from tokenize_corpus.commands.mix.survey import Candidates, Marks, Survey, SurveyOrder
from tokenize_corpus.formats.shards import all_shards
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.run.destination import Manifests
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.orders import digest_of
from tokenize_corpus.run.results import RunNotes, manifest_of, versions_of
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import Work
from tokenize_corpus.storage.manifest import JobRecord, Manifest
from tokenize_corpus.storage.mix_record import Match
from tokenize_corpus.storage.receipts import InputTally, Receipt
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.util.errors import InputError, OutputError, UsageError

# A survey that reads no more bytes than this takes a few seconds. Every run then does it again,
# before anything is written, and a job array needs no round for it.
QUICK_SURVEY_BYTES = 1 << 30
_INDEX_BYTES_PER_DOCUMENT = 20


class Opened(NamedTuple):
    """All that a mix reads."""

    sources: Sequence[Source]
    benchmarks: Sequence[Source]
    history: History


class MixWork(Work):
    def __init__(
        self,
        staging: Staging,
        record: JobRecord,
        shared_files: dict[str, bytes],
        opened: Opened,
        removed_list: Path | None = None,
    ) -> None:
        assert record.mix
        self.record, self.shared_files, self._mix = record, shared_files, record.mix
        self.plan: MixPlan | None = None
        self.most_matched: list[Match] = []
        self._sources, self._benchmarks, self._history = opened
        self._staging, self._removed_list = staging, removed_list
        mix, settings, self._format = record.mix, record.settings, format_of(record.settings)
        starts, versions = self._starts(self._sources), versions_of(self._format.writer_modules)
        codes = code_type(mix) if mix.numbered else None
        self._recipe = ShardRecipe(
            settings, record.tokenizer, mix.settings, versions, starts, codes
        )
        stretches = stretches_of(self._sources, mix, starts)
        self._candidates = [Candidates.of(stretch, mix, settings.pack) for stretch in stretches]
        # So many stages come before the survey. They need scratch files.
        self._marking_stages = bool(mix.after) + 3 * mix.settings.removes_documents
        is_small = self._survey_bytes() <= QUICK_SURVEY_BYTES
        self._is_survey_quick = is_small and not self._marking_stages
        self._has_checks = bool(check_orders(stretches, are_read_whole=mix.settings.shuffle))

    def plan_only(self, options: RunOptions, notes: RunNotes) -> None:
        """Make the plan, and write nothing to the output."""
        if self._marking_stages:  # No other machine could read their files in TMPDIR.
            options = options.replace(task=None, scheduler=None)
        with Runner(options, notes) as runner:
            if not self._is_survey_quick:
                self._start(runner, stages=self._marking_stages + 1)
            if self._marking_stages:
                runner.enter_context(runner.in_temporary_folder(self.record))
            self._make_plan(runner)

    def prepare(self, runner: Runner) -> None:
        if self._is_survey_quick:
            self._make_plan(runner)
        self._refuse_what_cannot_be_written()
        planning = 0 if self._is_survey_quick else self._marking_stages + 1
        self._start(runner, stages=planning + self._has_checks + self._mix.settings.shuffle + 1)

    def run_stages(self, runner: Runner, only: str | None = None) -> Manifests:
        """With `only`, no split but that one gets its shards."""
        try:
            if not self._is_survey_quick:
                self._make_plan(runner)
                self._refuse_what_cannot_be_written()
            assert self.plan
            plan = self._checked(runner, self.plan) if self._has_checks else self.plan
            segments: Sequence[Sequence[Bucket | Pass]]
            if self._mix.settings.shuffle:
                segments = self._scatter(runner, plan)
            else:
                segments = [list(plan.passes(number)) for number in range(len(plan.splits))]
            content = digest_of([planned.selection.identity for planned in plan.stretches])
            gathers = [
                order
                for number, split in enumerate(plan.splits)
                if only in (None, split.name)
                for order in gather_orders(self._recipe, split, segments[number], content)
            ]
            receipts = runner.run("gather", gathers)
        except UsageError:
            if not self.plan:  # It was refused, and other settings will need another survey.
                self._staging.discard()
            raise
        except InputError:
            self._staging.blame(0)  # Any source may be repaired: each unit knows its own.
            raise
        if runner.is_share:
            return {}
        for source in self._sources:
            for file in source.files:
                file.refuse_change()
        by_split: dict[PlannedSplit, list[Receipt]] = {}
        for order, receipt in zip(gathers, receipts, strict=True):
            by_split.setdefault(order.split, []).append(receipt)
        return {
            split.name if self._mix.settings.splits else "": self._manifest(runner, split, own)
            for split, own in by_split.items()
        }

    def _starts(self, sources: Sequence[Source]) -> list[int]:
        """Return the number of each source's first document, or -1 if it has none."""
        numbered = self._mix.numbered or [source.numbered() for source in sources]
        # Sources that are copies of one another share a fingerprint, and keep their order.
        starts: dict[str | None, list[int]] = {}
        for each, end in zip(numbered, accumulate(n.records for n in numbered), strict=True):
            starts.setdefault(each.fingerprint, []).append(
                end - each.records if each.records else -1
            )
        return [starts[source.entry.fingerprint].pop(0) for source in sources]

    def _start(self, runner: Runner, stages: int) -> None:
        load_tools = None
        if self._benchmarks:
            from tokenize_corpus.commands.mix.removal import load_benchmarks

            load_tools = partial(load_benchmarks, self._benchmarks)
        runner.connect(self._format.writer_modules, load_tools)
        if runner.options.scheduler is None:  # Forked workers share what is loaded now.
            runner.tools = load_tools and load_tools()
            import_module("pyarrow.compute")
        runner.expect(sum(entry.bytes for entry in self.record.inputs), stages)

    def _make_plan(self, runner: Runner) -> None:
        candidates = self._marked(runner) if self._marking_stages else self._candidates
        orders = [
            SurveyOrder(name=f"survey-{number}", size=each.stretch.size, candidates=each)
            for number, each in enumerate(candidates)
        ]
        surveys = (msgspec.convert(r.findings, Survey) for r in runner.run("survey", orders))
        self.plan = plan_of(self._mix, list(zip(candidates, surveys, strict=True)))

    def _marked(self, runner: Runner) -> list[Candidates]:
        """Run the stages that mark documents: as used by earlier stages, and as removed."""
        mix, mixed = self._mix, [each.stretch for each in self._candidates]
        dropped, entries = self._history.dropped, list(self._history.dropped_entries)
        as_stored = replace(mix, sources=entries, frame=None, id_bound=WIDE_IDS)
        stretches = [*mixed, *stretches_of(dropped, as_stored, self._starts(dropped))]
        uses = recall(runner, self._history, mix, stretches) if self._history.stages else []
        reasons: list[Marks] = []
        if mix.settings.removes_documents:
            from tokenize_corpus.commands.mix.removal import remove_documents, write_removed

            removal = remove_documents(runner, mix, stretches, uses, len(mixed))
            reasons, self.most_matched = removal.marks, removal.most_matched
            if self._removed_list and not runner.is_share:
                write_removed(self._removed_list, removal, mix, mixed)
        marked = zip_longest(self._candidates, uses[: len(mixed)], reasons)
        return [dataclasses.replace(each, uses=used, reasons=why) for each, used, why in marked]

    def _checked(self, runner: Runner, plan: MixPlan) -> MixPlan:
        """A scatter unit reads a whole stretch. Without a shuffle, a gather unit may not."""
        stretches = (each.candidates.stretch for each in plan.used_selections())
        orders = check_orders(stretches, are_read_whole=self._mix.settings.shuffle)
        hashes: dict[object, Sequence[int]] = {}
        for order, receipt in zip(orders, runner.run("check", orders), strict=True):
            hashes.update(zip((span.key for span in order.spans), receipt.findings, strict=True))
        return plan.with_hashes(hashes)

    def _scatter(self, runner: Runner, plan: MixPlan) -> list[list[Bucket]]:
        """Return the buckets of each split."""
        width = id_type(self._mix.id_bound).itemsize
        counts = [
            bucket_count(
                memory_of(split.documents, split.tokens * width),
                least=(gather_units(split) - 1) * BUCKETS_PER_UNIT,
            )
            for split in plan.splits
        ]
        order = partial(ScatterOrder, counts=counts, buckets=sum(counts))
        orders = [
            order(name=f"scatter-{number}", size=each.candidates.stretch.size, selection=each)
            for number, each in enumerate(plan.used_selections())
        ]
        buckets = iter(buckets_in(runner, runner.run("scatter", orders), *counts))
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
        manifest.mix = replace(
            self._mix, split=name, plan=self.plan.sources, most_matched=self.most_matched
        )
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

    def _refuse_what_cannot_be_written(self) -> None:
        for split in self.plan.splits if self.plan else ():
            self._format.check_tokens(split.tokens // split.shards, self._staging.store.label)
        if problem := lack_of_disk(self._staging, *disk_needed(self.record, self.plan)):
            raise OutputError(problem)
