"""Drives a job, from the checks before it to the commit. Its course is the same on any executor."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import cast

from msgspec.structs import replace

from tokenize_corpus.core.errors import Advice, DisagreementError, OutputError, UsageError
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.job.destination.placement import Placement, StreamOutput, place
from tokenize_corpus.job.destination.replacing import Replacing
from tokenize_corpus.job.dispatch import Dispatcher
from tokenize_corpus.job.finishing import commit_output
from tokenize_corpus.job.job import Job
from tokenize_corpus.job.released_work import as_released_work_read, convert_released_work
from tokenize_corpus.job.report import RunNotes, result_of
from tokenize_corpus.job.results import EncodeResult, Progress
from tokenize_corpus.job.resuming import same_staged_job
from tokenize_corpus.job.run_unit import UnitOrder
from tokenize_corpus.sources.units import units_of
from tokenize_corpus.storage.commit import finish_commit
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.tokenizer.loading import find_model

_KEPT = Advice("The work so far is kept, and the next run carries on from it.")
_READ_AS_BEFORE = (
    "an earlier release began this output, so the run carried on reading as that did: tables as "
    "plain text, and files such as README.md as data. To read only the data, pass --overwrite."
)


def run_job(job: Job, notes: RunNotes, show: Callable[[Progress], object] | None) -> EncodeResult:
    target = place(job)
    if isinstance(target, StreamOutput) or target.fixed_names:
        job = replace(job, writing=replace(job.writing, shard_size=None))
    target.protect({source.name: source.status for source in job.inputs})
    files = find_model(job.tokenizer)
    target.protect(files.statuses())
    if isinstance(target, StreamOutput):
        with Dispatcher(job, files, notes, show) as dispatcher:
            manifest, _ = dispatcher.run(dispatcher.orders(units_of(job.plan()), target), None)
        return result_of(manifest, None, notes)
    staging = target.staging
    with nullcontext() if job.run.task else target.locked():
        convert_released_work(staging)
        if released := as_released_work_read(job, staging):
            if released.inputs != job.inputs:
                notes.warnings[:] = [_READ_AS_BEFORE]  # The others were about the inputs.
                target = cast(Placement, place(released))
            job = released
        replacing = Replacing(target, overwrite=job.run.overwrite)
        _refuse_share_in_commit(job, staging)
        has_committed = not job.run.task and finish_commit(staging, overwrite=job.run.overwrite)
        replacing.outgoing()  # A refusal should not have to wait for the tokenizer.
        with Dispatcher(job, files, notes, show) as dispatcher:
            earlier = staging.store.manifest(staging.manifest_name) if has_committed else None
            if earlier and not difference(earlier, dispatcher.record):
                manifest = earlier
                notes.resumed_bytes = sum(entry.bytes for entry in earlier.inputs)
            else:
                run = _StagedRun(dispatcher, target, replacing)
                manifest = run.up_to_date() or run.carry_out()
    return result_of(manifest, staging, notes)


def _refuse_share_in_commit(job: Job, staging: Staging) -> None:
    if job.run.task and staging.store.stamp(staging.decision_name):
        raise UsageError(f"{staging.store.label} is being finished. Run again without --task.")


class _StagedRun:
    def __init__(self, dispatcher: Dispatcher, placement: Placement, replacing: Replacing) -> None:
        self._dispatcher, self._placement, self._replacing = dispatcher, placement, replacing
        self._job, self._notes, self._staging = dispatcher.job, dispatcher.notes, placement.staging

    def up_to_date(self) -> Manifest | None:
        """Return the manifest of a folder that holds this job already, and clear away leftovers."""
        staging, record, notes = self._staging, self._dispatcher.record, self._notes
        if not (manifest := self._replacing.finished(record)):
            return None
        notes.up_to_date, notes.share_bytes, notes.missing_shards = True, None, None
        if staging.exists():
            with staging.locking() if self._job.run.task else nullcontext(True) as is_alone:
                staged = staging.job()
                if is_alone and not (staged and difference(staged.record, record)):
                    staging.discard()
        return manifest

    def carry_out(self) -> Manifest:
        dispatcher, staging, options = self._dispatcher, self._staging, self._job.run
        self._replacing.outgoing_dictionary(dispatcher.dictionary)
        was_begun = staging.exists()
        earlier = same_staged_job(staging, dispatcher.record, overwrite=options.overwrite)
        joined = earlier.joined if earlier else 1
        orders = dispatcher.orders(units_of(self._job.plan(), joined), staging)
        if (why := dispatcher.why_no_resuming) and was_begun:
            left = f"a run left {staging.store.label} unfinished"
            self._notes.warnings.append(f"{left}. {why}, so this one started again.")
            staging.discard()
        try:
            self._placement.make_folder()
            if (staged := StagedJob(dispatcher.record, len(orders), joined)) != earlier:
                staging.begin(staged)
            return self._share(orders, *options.task) if options.task else self._whole(orders)
        except BaseException as error:
            with stop_signals_held(), suppress(OutputError):
                if isinstance(error, DisagreementError):
                    staging.discard()
                elif staging.store.stamp(staging.decision_name) or any(staging.all_receipts()):
                    error.add_note(_KEPT)
                elif not options.task:  # Other shares may be at work.
                    staging.discard()
            raise

    def _whole(self, orders: list[UnitOrder]) -> Manifest:
        manifest, receipts = self._dispatcher.run(orders, self._staging)
        if finished := self.up_to_date():  # Where there is no lock, another run may have won.
            return finished
        self._notes.warnings += commit_output(
            self._replacing, manifest, orders[0], receipts, self._dispatcher.dictionary
        )
        return manifest

    def _share(self, orders: list[UnitOrder], share: int, shares: int) -> Manifest:
        """A run without --task may finish the job at any time, which is no failure of a share."""
        try:
            manifest, _ = self._dispatcher.run(orders[share::shares], self._staging)
        except OutputError:
            _refuse_share_in_commit(self._job, self._staging)
            if finished := self.up_to_date():
                return finished
            raise
        self._notes.share_bytes = sum(order.unit.size or 0 for order in orders[share::shares])
        self._notes.missing_shards = len(self._staging.missing_units(len(orders)))
        return self.up_to_date() or manifest
