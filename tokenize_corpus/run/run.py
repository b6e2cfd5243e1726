"""Drives a job, from the checks before it to the commit. Its course is the same on any executor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from tokenize_corpus.run.destination.destination import Destination
from tokenize_corpus.run.destination.placement import Placement, StreamOutput, place
from tokenize_corpus.run.dispatch import Dispatcher
from tokenize_corpus.run.finishing import commit_outputs
from tokenize_corpus.run.job import Job
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.report import RunNotes, result_of
from tokenize_corpus.run.results import EncodeResult, Progress
from tokenize_corpus.run.resuming import same_staged_job
from tokenize_corpus.run.work import Manifests, Work
from tokenize_corpus.storage.commit import finish_commit
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import Advice, DisagreementError, OutputError, UsageError
from tokenize_corpus.util.signals import stop_signals_held

AnyWork = TypeVar("AnyWork", bound=Work)

_KEPT = Advice("The work so far is kept, and the next run carries on from it.")


def run_job(job: Job, notes: RunNotes, show: Callable[[Progress], object] | None) -> EncodeResult:
    """Run `encode`."""
    target = _place(job)
    if isinstance(target, StreamOutput) or target.fixed_names:
        job = replace(job, writing=job.writing.replace(shard_size=None))
    target.protect({source.name: source.status for source in job.inputs})
    files = find_model(job.tokenizer)
    target.protect(files.statuses())
    if isinstance(target, StreamOutput):
        with Dispatcher(job, files, notes, show) as dispatcher:
            manifest = dispatcher.do_stream(target)
        return result_of(manifest, None, notes)
    with claimed(target, job.run):
        destination = Destination(target, overwrite=job.run.overwrite)
        begin = partial(Dispatcher, job, files, notes, show)
        _, manifests = run_staged(destination, job.run, notes, begin)
    return result_of(manifests[""], target.staging, notes)


@contextmanager
def claimed(placement: Placement, options: RunOptions) -> Iterator[None]:
    """Keep other runs away from the output, unless this one is a share of a job array."""
    with nullcontext() if options.task else placement.locked():
        yield


def run_staged(
    destination: Destination, options: RunOptions, notes: RunNotes, begin: Callable[[], AnyWork]
) -> tuple[AnyWork, Manifests]:
    """Do what is left of the work that `begin` gives, in an output that has been `claimed`."""
    staging = destination.staging
    _refuse_share_in_commit(options, staging)
    has_committed = not options.task and finish_commit(staging, overwrite=options.overwrite)
    destination.check()  # A refusal should not have to wait for the tokenizer.
    with begin() as work:
        if has_committed and (manifests := destination.committed(work.record)):
            notes.resumed_bytes = sum(
                entry.bytes for entry in next(iter(manifests.values())).inputs
            )
        else:
            run = _StagedRun(work, destination, options, notes)
            manifests = run.up_to_date() or run.carry_out()
    return work, manifests


def _place(job: Job) -> Placement | StreamOutput:
    return place(job.output, job.writing, job.run, job.inputs)


def _refuse_share_in_commit(options: RunOptions, staging: Staging) -> None:
    if options.task and staging.store.stamp(staging.decision_name):
        raise UsageError(f"{staging.store.label} is being finished. Run again without --task.")


class _StagedRun:
    def __init__(
        self, work: Work, destination: Destination, options: RunOptions, notes: RunNotes
    ) -> None:
        self._work, self._destination, self._staging = work, destination, destination.staging
        self._options, self._notes = options, notes

    def up_to_date(self) -> Manifests | None:
        """Return the manifests of a folder that holds this job already, and clear leftovers."""
        staging, record, notes = self._staging, self._work.record, self._notes
        if not (manifests := self._destination.finished(record)):
            return None
        notes.up_to_date, notes.share_bytes, notes.missing_shards = True, None, None
        if staging.exists():
            with staging.locking() if self._options.task else nullcontext(True) as is_alone:
                staged = staging.job()
                if is_alone and not (staged and difference(staged.record, record)):
                    staging.discard()
        return manifests

    def carry_out(self) -> Manifests:
        work, staging, options = self._work, self._staging, self._options
        if work.dictionary is not None:
            self._destination.check(work.dictionary)
        was_begun = staging.exists()
        earlier = same_staged_job(staging, work.record, overwrite=options.overwrite)
        staged = work.prepare(staging, earlier)
        if (why := work.why_no_resuming) and was_begun:
            left = f"a run left {staging.store.label} unfinished"
            self._notes.warnings.append(f"{left}. {why}, so this one started again.")
            staging.discard()
        try:
            self._destination.placement.make_folder()
            if staged != earlier:
                staging.begin(staged)
            return self._share(*options.task) if options.task else self._whole()
        except BaseException as error:
            with stop_signals_held(), suppress(OutputError):
                if isinstance(error, DisagreementError):
                    staging.discard()
                elif staging.store.stamp(staging.decision_name) or any(staging.all_receipts()):
                    error.add_note(_KEPT)
                elif not options.task:  # Other shares may be at work.
                    staging.discard()
            raise

    def _whole(self) -> Manifests:
        manifests = self._work.do_all()
        if finished := self.up_to_date():  # Where there is no lock, another run may have won.
            return finished
        self._notes.warnings += commit_outputs(self._destination, manifests, self._work.dictionary)
        return manifests

    def _share(self, share: int, shares: int) -> Manifests:
        """A run without --task may finish the job at any time, which is no failure of a share."""
        try:
            manifests = self._work.do_share(share, shares)
        except OutputError:
            _refuse_share_in_commit(self._options, self._staging)
            if finished := self.up_to_date():
                return finished
            raise
        return self.up_to_date() or manifests
