"""Where a mix goes: to OUTPUT itself, or with splits, to a folder in it for each."""

import os
from dataclasses import replace

from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.formats.finished import splits_in
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.formats.text import TextFormat
from tokenize_corpus.run.destination.destination import Destination, name_below
from tokenize_corpus.run.destination.placement import Placement, Sources, place
from tokenize_corpus.run.destination.replacing import Replacing
from tokenize_corpus.storage.commit import refusal
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.stores import Stamp
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.remote import is_url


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

    def protect(self, sources: Sources) -> None:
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

    def _output(self, folder: str) -> Replacing:
        staging = Staging(self.staging.store.below(folder)) if folder else self.staging
        return Replacing(replace(self.placement, staging=staging), overwrite=self.overwrite)


def _placement(job: MixJob) -> Placement:
    chosen, output = format_of(job.writing), job.output
    is_shared = job.run.task or job.run.scheduler is not None
    needs_folder = job.mixing.splits or is_shared or is_url(output)
    wants_folder = needs_folder or output.endswith("/") or os.path.isdir(output)  # noqa: PTH112
    if isinstance(chosen, TextFormat) and wants_folder and not chosen.compression:
        chosen = replace(chosen, shard_suffix=".txt")
    placement = place(output, job.writing, job.run, chosen=chosen)
    if not isinstance(placement, Placement):
        raise UsageError(f"a mix cannot be written to a stream, as {output} is. Name a folder.")
    if job.mixing.splits and not placement.is_folder:
        raise UsageError(
            f"--split writes a folder for each split, and {output} is one file. Name a folder."
        )
    return placement
