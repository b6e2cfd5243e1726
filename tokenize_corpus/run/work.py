"""A job from start to end: claim the output, see what is done already, run the stages, commit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TypeVar

from tokenize_corpus.run.destination import Destination, Manifests
from tokenize_corpus.run.orders import DamagedScratchError
from tokenize_corpus.run.runner import Runner, StageUnfinishedError
from tokenize_corpus.storage import differences
from tokenize_corpus.storage.commit import finish_commit, refusal
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.util.errors import Advice, DisagreementError, OutputError, UsageError
from tokenize_corpus.util.signals import stop_signals_held

_KEPT = Advice("The work so far is kept, and the next run carries on from it.")


class Work(ABC):
    """The stages of one kind of job, such as `encode` or `mix`."""

    record: JobRecord
    # The files that describe the tokenizer to a trainer, such as fairseq's dictionary.
    shared_files: dict[str, bytes]
    why_no_resuming: str | None = None
    # The number of units, if that is known beforehand. Messages say which are missing.
    unit_count = 0

    @abstractmethod
    def prepare(self, runner: Runner) -> None:
        """Get ready to run the stages, or refuse to, before anything is written."""

    @abstractmethod
    def run_stages(self, runner: Runner) -> Manifests:
        """Pass each stage to `runner`. Return manifests that list the files by their staged names.

        In a share of a job array, any manifest counts that share alone.
        """


AnyWork = TypeVar("AnyWork", bound=Work)


def run_work(
    destination: Destination, runner: Runner, load: Callable[[], AnyWork]
) -> tuple[AnyWork, Manifests]:
    """Do what is left of the work that `load` gives, and put its outputs in place."""
    staging, options = destination.staging, runner.options
    with nullcontext() if options.task else destination.placement.locked(), runner:
        _refuse_share_in_commit(runner, staging)
        if (foreign := staging.names_of_other_releases()) and not options.overwrite:
            raise UsageError(
                f"{staging.store.label} has unfinished work of another release, in "
                f"{staging.store.place_of(foreign[0])}. Finish it with that release, or pass "
                "--overwrite, without --task, to delete it and start again."
            )
        has_committed = not options.task and finish_commit(staging, overwrite=options.overwrite)
        destination.check()  # A refusal should not have to wait for the tokenizer.
        work = load()
        if has_committed and (manifests := destination.committed(work.record)):
            inputs = next(iter(manifests.values())).inputs
            runner.notes.resumed_bytes = sum(entry.bytes for entry in inputs)
            return work, manifests
        run = _StagedRun(work, destination, runner)
        return work, run.up_to_date() or run.carry_out()


def _refuse_share_in_commit(runner: Runner, staging: Staging) -> None:
    if runner.options.task and staging.store.stamp(staging.decision_name):
        raise UsageError(f"{staging.store.label} is being finished. Run again without --task.")


class _StagedRun:
    def __init__(self, work: Work, destination: Destination, runner: Runner) -> None:
        self._work, self._destination, self._staging = work, destination, destination.staging
        self._runner, self._options, self._notes = runner, runner.options, runner.notes

    def up_to_date(self) -> Manifests | None:
        """Return the manifests of a folder that holds this job already, and clear leftovers."""
        staging, record, notes = self._staging, self._work.record, self._notes
        if not (manifests := self._destination.finished(record)):
            return None
        notes.up_to_date, notes.unfinished_stage = True, None
        if staging.exists():
            with staging.locking() if self._options.task else nullcontext(True) as is_alone:
                staged = staging.job()
                if is_alone and not (staged and differences.difference(staged.record, record)):
                    staging.discard()
        return manifests

    def carry_out(self) -> Manifests:
        work, staging, options = self._work, self._staging, self._options
        for output in self._destination.outputs.values():
            output.outgoing_shared(work.shared_files)
        work.prepare(self._runner)
        was_begun = staging.exists()
        earlier = _same_staged_job(staging, work.record, overwrite=options.overwrite)
        if (why := work.why_no_resuming) and was_begun:
            left = f"a run left {staging.store.label} unfinished"
            self._notes.warnings.append(f"{left}. {why}, so this one started again.")
            staging.discard()
            earlier = None
        try:
            self._destination.placement.make_folder()
            if (staged := StagedJob(work.record, work.unit_count)) != earlier:
                staging.begin(staged)
            staging.remove_other_releases()
            self._runner.target = staging
            return self._share() if options.task else self._whole()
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
        try:
            manifests = self._work.run_stages(self._runner)
        except DamagedScratchError:
            self._runner.rereads_scratch = True
            manifests = self._work.run_stages(self._runner)
        if finished := self.up_to_date():  # Where there is no lock, another run may have won.
            return finished
        for folder, output in () if self._options.overwrite else self._destination.outputs.items():
            if not manifests[folder].records and (old := output.manifest()) and old.records:
                self._staging.discard()
                raise refusal(
                    f"the input gave no records, and {self._staging.store.label} has "
                    f"{old.records:,}, which would be lost"
                )
        self._destination.commit(manifests, self._work.shared_files)
        return manifests

    def _share(self) -> Manifests:
        """A run without --task may finish the job at any time, which is no failure of a share."""
        manifests: Manifests = {}
        try:
            with suppress(StageUnfinishedError):
                manifests = self._work.run_stages(self._runner)
        except OutputError:
            _refuse_share_in_commit(self._runner, self._staging)
            if finished := self.up_to_date():
                return finished
            raise
        return self.up_to_date() or manifests


def _same_staged_job(staging: Staging, record: JobRecord, *, overwrite: bool) -> StagedJob | None:
    """Return the staged job if it has these settings. Refuse to give up another job's work."""
    if not (staged := staging.job()):
        return None
    earlier = staged.record
    reason = differences.changed_setting(earlier, record, ignoring="on_error")
    reason = reason or differences.changed_library(earlier, record)
    why = None if overwrite else reason or _obstacle(staging, earlier, record)
    if why and any(staging.all_receipts()):
        raise UsageError(
            f"{staging.store.label} has unfinished work from another job: {why}. Undo that to "
            "carry on, or pass --overwrite, without --task, which keeps only what still fits."
        )
    if reason and overwrite:
        staging.discard()
    return None if reason else staged


def _obstacle(staging: Staging, earlier: JobRecord, record: JobRecord) -> str | None:
    """Say why a change of --on-error or of the inputs rules out the earlier work, if it does."""
    on_error_change = differences.changed_setting(earlier, record)
    if on_error_change and any(receipt.met_bad_records for receipt in staging.all_receipts()):
        return on_error_change
    changed = differences.first_changed_input(earlier, record)
    # The user was asked to repair a blamed input, and may have mended later ones too.
    if changed and not any(blamed <= changed.position for blamed in staging.blamed()):
        return changed.reason
    return None
