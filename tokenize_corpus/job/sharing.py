"""How a job is shared among machines, and which jobs can be."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.extras import require_extra
from tokenize_corpus.core.remote import is_url, without_secrets
from tokenize_corpus.job.destination.placement import is_stream
from tokenize_corpus.job.encode_job import EncodeJob
from tokenize_corpus.sources.units import Unit, units_of
from tokenize_corpus.storage.shared_work import STAGING

# Safely under what one parent can feed; docs/performance.md has the figures.
MANY_WORKERS = 8
_READ_ONLY = ("http://", "https://", "hf://")


@dataclass(frozen=True)
class Sharing:
    # An address, or a Client.
    scheduler: Any
    # This share, and the number of shares.
    task: tuple[int, int] | None

    @classmethod
    def of(
        cls, scheduler: Any, task: str | tuple[int, int] | None, *, overwrite: bool
    ) -> "Sharing":
        if scheduler is not None:
            require_extra("distributed", "--scheduler")
        if task is None:
            return cls(scheduler, None)
        text = task if isinstance(task, str) else "/".join(map(str, task))
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError(f"--task {text}: give I/N, with I from 0 to N - 1, as in 0/16.")
        if overwrite:
            raise UsageError(
                "--overwrite does not go with --task, since each share would undo the others. "
                "Empty OUTPUT first."
            )
        return cls(scheduler, (int(found[1]), int(found[2])))

    def applies_to(self, job: EncodeJob) -> bool:
        """Also if its output has shared work in it, which this run then finishes."""
        asked = self.scheduler is not None or self.task or is_url(job.output)
        begun = os.path.isdir(Path(job.output, STAGING))  # noqa: PTH112 (it never raises)
        return bool(asked) or begun or _would_wait_for_the_parent(job)

    def share_of(self, units: list[Unit]) -> list[Unit]:
        return units[self.task[0] :: self.task[1]] if self.task else units

    def check(self, job: EncodeJob, per_file_names: list[str] | None) -> None:
        output = without_secrets(job.output)
        if output.startswith(_READ_ONLY):
            raise UsageError(f"{output} can be an INPUT only. Write to a folder, or to s3://.")
        if stream := next((source for source in job.found.inputs if not source.file), None):
            raise UsageError(
                f"{stream.name} can be read only once, and from its start, so its shards cannot be "
                "shared out or written to a URL. Save it as files first."
            )
        if not per_file_names and _is_one_file(job):
            raise UsageError(
                f"{output} would be one file, but a cluster, a job array or a URL needs a folder "
                "of shards. Name a folder, with --format parquet, megatron, fairseq or bin; "
                "for text, pass --per-file."
            )
        if not is_url(output):
            job.guarded_destination(per_file_names).protect(job.model_files.statuses())


def _is_one_file(job: EncodeJob) -> bool:
    output, suffix = without_secrets(job.output), job.shape.format.shard_suffix
    has_suffix = not suffix or output.lower().endswith(suffix)
    return has_suffix or (not is_url(output) and is_stream(output))


def _would_wait_for_the_parent(job: EncodeJob) -> bool:
    """Then each worker does better to write whole shards itself, if it can have one."""
    if job.workers < MANY_WORKERS or _is_one_file(job) or job.shape.provenance:
        return False
    # A run by chunks knows best what to do with an earlier result, or its own unfinished work.
    if not _is_new(Path(job.output)) or not all(source.file for source in job.found.inputs):
        return False
    sizes = [unit.size for unit in units_of(job.plan(sharded=not job.shape.per_file))]
    # The largest is one worker's alone, and the others may have to wait for it.
    has_enough = sum(sizes) > (MANY_WORKERS - 1) * max(sizes, default=0)
    return has_enough and job.loaded[0].engine.name == "fast"


def _is_new(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError as error:
        return isinstance(error, FileNotFoundError)
