"""The options that say how the work is done. None of them changes the output."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.base import Option, Options, Plain, Switch, optional, switch
from tokenize_corpus.options.checks import size, whole_number
from tokenize_corpus.run.results import OnProgress
from tokenize_corpus.util.errors import UsageError, require_extra
from tokenize_corpus.util.remote import is_url


def usable_cpus(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    allowed = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, _quotas(cgroups, membership))])


def _quotas(cgroups: Path, membership: Path) -> Iterator[float]:
    """Yield the CPU quota of each control group around this process, in version 1 or 2."""
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers:
                root, files = cgroups, ["cpu.max"]
            elif "cpu" in controllers.split(","):
                root, files = cgroups / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                # A group with no quota has no such file, or says "max" or -1.
                with suppress(OSError, ValueError):
                    text = " ".join((root / group / file).read_text() for file in files)
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield quota / period


def _scheduler(flag: str, given: object) -> object:
    require_extra("distributed", flag)
    return given


def _task(flag: str, task: object) -> tuple[int, int]:
    text = "/".join(map(str, task)) if isinstance(task, tuple | list) else str(task)
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise UsageError(f"{flag} {text}: give I/N, with I from 0 to N - 1, as in 0/16.")
    return int(found[1]), int(found[2])


class _Group(Options):
    heading: ClassVar[str] = "Running"


class WorkersOption(_Group):
    workers: Option[int | None, int] = optional(
        whole_number(1),
        "N",
        "The number of worker processes. By default one for each CPU.",
        when_unset=usable_cpus,
    )


class ProgressOptions(WorkersOption):
    progress: Plain[OnProgress | None] = optional(None)


class ChunkOptions(ProgressOptions):
    chunk_size: Option[int | str | None, int | None] = optional(
        size,
        "SIZE",
        "How much input a worker takes at a time. By default from 1MiB to 12MiB, by the size of "
        "the input and the number of workers, and at least 8MiB for URLs.",
    )

    def chunk_size_for(self, inputs: Sequence[Input]) -> int:
        # Behind a URL each chunk costs two requests.
        return self.chunk_size or (8 << 20 if any(is_url(s.name) for s in inputs) else 1 << 20)


class OverwriteOption(Options):
    overwrite: Switch = switch(
        "Replace what would otherwise be refused: another program's file, an earlier result, "
        "or another job's unfinished work.",
        heading="Output",
    )


class RunOptions(ProgressOptions, OverwriteOption):
    """The options of a job that can resume, and that several machines can share."""

    # An address, or a Dask Client.
    scheduler: Plain[Any] = optional(_scheduler, "ADDRESS", "Have a Dask cluster do the work.")
    task: Option[str | tuple[int, int] | None, tuple[int, int] | None] = optional(
        _task,
        "I/N",
        "In a job array, do share I of N, counting from 0. A run without it finishes the job.",
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.task and self.overwrite:
            raise UsageError(
                "--overwrite does not go with --task, since each share would undo the others. "
                "Empty OUTPUT first."
            )
