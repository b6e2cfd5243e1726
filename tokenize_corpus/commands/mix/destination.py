"""Where a mix goes: to OUTPUT itself, or with splits, to a folder in it for each.

It also estimates the disk that the mix needs there.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from tokenize_corpus.commands.mix.buckets import STORED_BYTES_PER_ROW
from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.origins import code_type, entry_type
from tokenize_corpus.commands.mix.plan import MixPlan
from tokenize_corpus.commands.mix.sources.stretches import id_type
from tokenize_corpus.formats.finished import splits_in
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.rows import ID_WIDTHS
from tokenize_corpus.run.destination import Destination, name_below
from tokenize_corpus.run.placement import Placement, place
from tokenize_corpus.run.replacing import ExistingFiles
from tokenize_corpus.storage.commit import refusal
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.stores import Stamp
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import Statuses, nearest_existing
from tokenize_corpus.util.remote import is_url

# Megatron's index is the largest, and the lengths that it is made from are staged too.
_INDEX_BYTES_PER_ROW = 24


class MixDestination(Destination):
    """An earlier mix's splits go with it. One that stayed might overlap the new training split."""

    def __init__(self, job: MixJob) -> None:
        super().__init__(_placement(job), overwrite=job.run.overwrite)
        if job.mixing.splits:
            self.outputs = {name: self._output(name) for name in job.mixing.split_names}

    def superseded(self) -> dict[str, Stamp]:
        outgoing: dict[str, Stamp] = {}
        for folder in self._earlier_folders():
            if not self.overwrite:
                what = (
                    f"the split {folder} of another mix" if folder else "the result of another job"
                )
                raise refusal(f"{self.staging.store.label} holds {what}")
            stamps = self._output(folder).outgoing().items()
            outgoing |= {name_below(folder, name): stamp for name, stamp in stamps}
        return outgoing

    def protect(self, sources: Statuses) -> None:
        super().protect(sources)
        for folder in self._earlier_folders():
            self._output(folder).placement.protect(sources)

    def _earlier_folders(self) -> list[str]:
        if not self.placement.is_folder:
            return []
        store = self.staging.store
        has_own = "" not in self.outputs and store.manifest(self.staging.manifest_name)
        return [
            name for name in [""] * bool(has_own) + splits_in(store) if name not in self.outputs
        ]

    def _output(self, folder: str) -> ExistingFiles:
        staging = Staging(self.staging.store.below(folder)) if folder else self.staging
        return ExistingFiles(replace(self.placement, staging=staging), overwrite=self.overwrite)


def _placement(job: MixJob) -> Placement:
    chosen, output = format_of(job.writing), job.output
    is_shared = job.run.task or job.run.scheduler is not None
    needs_folder = job.mixing.splits or is_shared or is_url(output)
    wants_folder = needs_folder or output.endswith("/") or os.path.isdir(output)  # noqa: PTH112
    if wants_folder:
        chosen = chosen.as_folder()
    placement = place(output, job.writing, job.run, chosen=chosen)
    if not isinstance(placement, Placement):
        raise UsageError(f"a mix cannot be written to a stream, as {output} is. Name a folder.")
    if job.mixing.splits and not placement.is_folder:
        raise UsageError(
            f"--split writes a folder for each split, and {output} is one file. Name a folder."
        )
    return placement


def disk_needed(record: JobRecord, plan: MixPlan | None) -> tuple[int, int]:
    """Return about how many bytes the output takes, and the scratch files until it is committed."""
    assert record.mix
    writing, chosen = record.settings, format_of(record.settings)
    tokens = sum(split.tokens for split in plan.splits) if plan else 0
    documents = sum(split.documents for split in plan.splits) if plan else 0
    id_bytes = tokens * id_type(record.mix.id_bound).itemsize
    if chosen.index and chosen.dtype:
        rows = tokens // writing.pack if writing.pack else documents
        output = tokens * ID_WIDTHS[chosen.dtype] + rows * _INDEX_BYTES_PER_ROW
    elif chosen.dtype or chosen.compression:
        output = id_bytes
    else:
        output = tokens * len(f"{record.mix.id_bound} ")
    rows, scratch = record.mix.settings.entries_for(record.mix.documents)
    if record.mix.settings.shuffle:
        rows, scratch = rows + documents, scratch + id_bytes
    origins = documents * entry_type(code_type(record.mix)).itemsize
    return output + origins, scratch + rows * STORED_BYTES_PER_ROW


def lack_of_disk(staging: Staging, output: int, scratch: int) -> str | None:
    """Return a message if the disk has too little room. A URL is taken to have enough."""
    if not isinstance(folder := staging.store.place_of(""), Path):
        return None
    staged = sum(staging.store.sizes(staging.folder).values())
    room = shutil.disk_usage(nearest_existing(folder)).free + staged
    if output + scratch <= room:
        return None
    of_which = f", {format_size(scratch)} of it for scratch files" if scratch else ""
    return (
        f"{staging.store.label} needs about {format_size(output + scratch)} of disk{of_which}, "
        f"and has {format_size(room)}. Make room, write somewhere else, or lower --max-tokens."
    )
