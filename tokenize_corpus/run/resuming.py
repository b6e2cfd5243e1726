"""Decides which work of an earlier run still counts."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, partial

from tokenize_corpus.inputs.plan import Unit
from tokenize_corpus.storage import differences
from tokenize_corpus.storage.manifest import InputEntry, JobRecord
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import StagedJob, Staging
from tokenize_corpus.util.errors import UsageError


class UnitIdentity:
    """Tells a unit's own receipts from those of other jobs, by a digest of what shapes its files.

    A checkpoint's digest covers only the inputs that were reached, so later ones may change.
    """

    def __init__(self, record: JobRecord, unit: Unit, column_types: str | None) -> None:
        self.column_types = column_types
        # A cluster is sent this, so it keeps neither the whole record nor its other inputs.
        self._settings, self._plan = record.settings, unit.plan
        self._entries = entries_of(record, unit)
        self._tokenizer = record.tokenizer.sha256, record.tokenizer.added_tokens, record.libraries

    @cached_property
    def _digests(self) -> list[str]:
        """One for each input. They are made only when needed, since a share skips most units."""
        plan = self._plan
        # Each receipt says by itself whether --on-error had any effect.
        settings = self._settings.recorded() | {"on_error": None}
        place = [plan.origin, plan.windows.start, plan.windows.stop] if plan.windows else None
        digest, digests = digest_of([settings, self._tokenizer, place]), []
        for entry in self._entries:
            name = entry.name if self._settings.provenance else None
            digests.append(digest := digest_of([digest, differences.identity(entry), name]))
        return digests

    def digest(self, last_input: int, *, is_done: bool) -> str | None:
        reached = self._digests if is_done else self._digests[last_input : last_input + 1]
        return reached[-1] if reached else None

    def accepts(self, receipt: Receipt) -> bool:
        return (
            receipt.digest == self.digest(receipt.cursor.input, is_done=receipt.is_done)
            and self.column_types in (None, receipt.column_types)
            and (receipt.on_error == self._settings.on_error or not receipt.met_bad_records)
        )


def entries_of(record: JobRecord, unit: Unit) -> Sequence[InputEntry]:
    return record.inputs[unit.first_input : unit.first_input + len(unit.plan.inputs)]


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def same_staged_job(staging: Staging, record: JobRecord, *, overwrite: bool) -> StagedJob | None:
    """Return the staged job if it has these settings. Refuse to give up another job's work."""
    if not (staged := staging.job()):
        return None
    earlier = staged.record
    changed_setting = partial(differences.changed_setting, earlier, record)
    reason = changed_setting(ignoring="on_error") or differences.changed_library(earlier, record)
    why = None if overwrite else reason or _obstacle(staging, earlier, record, changed_setting())
    if why and any(staging.all_receipts()):
        raise UsageError(
            f"{staging.store.label} has unfinished work from another job: {why}. Undo that to "
            "carry on, or pass --overwrite, without --task, which keeps only what still fits."
        )
    if reason and overwrite:
        staging.discard()
    return None if reason else staged


def _obstacle(
    staging: Staging, earlier: JobRecord, record: JobRecord, on_error_change: str | None
) -> str | None:
    if on_error_change and any(receipt.met_bad_records for receipt in staging.all_receipts()):
        return on_error_change
    changed = differences.first_changed_input(earlier, record)
    # The user was asked to repair a blamed input, and may have mended later ones too.
    if changed and not any(blamed <= changed.position for blamed in staging.blamed()):
        return changed.reason
    return None
