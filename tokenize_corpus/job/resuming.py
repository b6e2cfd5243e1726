"""Which work of an earlier run still counts, and when this run records its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tokenize_corpus.core.errors import (
    Advice,
    DisagreementError,
    InputError,
    OutputError,
    PipeClosedError,
    UsageError,
)
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.job.pipeline.tally import Part, Tally
from tokenize_corpus.outputs.shards import ShardWriter
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.differences import changed_input, changed_library, changed_setting
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.journal import Checkpoint, Unfinished
from tokenize_corpus.storage.manifest import FileEntry, Manifest

CHECKPOINT_SECONDS = 1.0

_KEPT = Advice("The work so far is kept, and the next run carries on from it.")


class ResumableWriter:
    """Writes parts and counts them, with a checkpoint wherever the format allows one."""

    def __init__(self, destination: Destination, shards: ShardWriter, tally: Tally) -> None:
        self._destination = destination
        self._shards = shards
        self._tally = tally
        reads_files = all(source.file for source in tally.sources)
        self._journal = destination.journal if reads_files else None
        reads_dataset = any(source.format.name == "dataset" for source in tally.sources)
        self._no_resuming = f"A {'dataset' if reads_dataset else 'pipe'} cannot resume"
        self._saved = tally.cursor
        self._saved_at = time.monotonic()
        # False while the files and the tally may be out of step.
        self._at_rest = True
        self._has_begun = False

    def resume(self, job: Manifest, *, overwrite: bool) -> list[str]:
        """Returns warnings."""
        journal, name = self._destination.journal, self._destination.name
        if not journal:
            return []
        with writing(name):
            unfinished = journal.read()
            usable = _usable(unfinished, job) if unfinished else []
            if isinstance(usable, str) and not overwrite:
                raise UsageError(
                    f"{name} has unfinished work from another job: {usable}. "
                    "Undo that to carry on, or pass --overwrite to start again."
                )
            kept = journal.start(job, [] if isinstance(usable, str) else usable)
        self._tally.restore(kept)
        self._shards.restore(kept)
        self._saved, self._saved_at = self._tally.cursor, time.monotonic()
        if self._destination.found_leftovers and not self._journal:
            reason = self._no_resuming
            return [f"a run left {name} unfinished. {reason}, so this one started again."]
        return []

    def write(self, part: Part) -> None:
        self._at_rest, self._has_begun = False, True
        # A format that cannot be appended to has no other place for a checkpoint.
        if self._shards.close_before(part.shard, part.counts) and not self._shards.appendable:
            self._save()
        self._shards.write(part.shard, part.rendered, part.counts)
        self._tally.add(part)
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._save()
        self._at_rest = True

    def finish(self) -> list[FileEntry]:
        self._at_rest = False
        entries = self._shards.finish()
        if not self._shards.appendable:
            self._save()
        return entries

    def discard(self) -> None:
        if self._journal:
            with writing(self._destination.name):
                self._journal.discard()

    @contextmanager
    def keeping_work(self) -> Iterator[None]:
        """Whatever stops the run, it is told what became of the work."""
        try:
            yield
        except PipeClosedError:
            raise
        except DisagreementError:
            self.discard()
            raise
        except BaseException as error:
            if not self._journal:
                if self._has_begun:
                    error.add_note(Advice(f"{self._no_resuming}: the next run starts again."))
                raise
            # A job that meets bad input in its first second leaves nothing behind.
            if self._at_rest and (self._journal.holds_work or not isinstance(error, InputError)):
                with stop_signals_held(), suppress(OSError, OutputError):
                    self._save()
                    if isinstance(error, InputError) and self._tally.blamed is not None:
                        self._journal.blame(self._tally.blamed)
            if self._journal.holds_work:
                error.add_note(_KEPT)
            raise

    def _save(self) -> None:
        if not self._journal or not self._shards.can_be_saved:
            return
        if self._tally.cursor != self._saved or self._shards.has_unsaved_files:
            with writing(self._destination.name):
                self._journal.add(self._tally.save() | self._shards.save())
        self._saved, self._saved_at = self._tally.cursor, time.monotonic()


def _usable(unfinished: Unfinished, job: Manifest) -> list[Checkpoint] | str:
    """The checkpoints that `job` can go on from, or why it is another job."""
    earlier, checkpoints = unfinished.job, unfinished.checkpoints
    changed = changed_input(earlier, job)
    # The user was asked to repair the blamed input. What came before it still holds.
    if changed and unfinished.blamed is not None and changed.position >= unfinished.blamed:
        checkpoints = [c for c in checkpoints if c["cursor"]["input"] < changed.position]
        changed = None
    if not checkpoints:
        return []
    if not any(own["bad_records"] for c in checkpoints for _, own in c["inputs"]):
        on_error = {"on_error": job["settings"]["on_error"]}  # It has had no effect yet.
        earlier = earlier | {"settings": earlier["settings"] | on_error}
    reason = changed_setting(earlier, job) or changed_library(earlier, job)
    return reason or (changed.reason if changed else checkpoints)
