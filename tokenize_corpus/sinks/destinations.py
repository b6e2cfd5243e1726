"""Where an output goes: a stream, or a place on the disk where it is staged and then committed."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.sinks.commit import carry_out_decision, commit
from tokenize_corpus.sinks.comparing_jobs import difference
from tokenize_corpus.sinks.files import OutputFile, writing
from tokenize_corpus.sinks.journal import Journal
from tokenize_corpus.sinks.lock import Lock
from tokenize_corpus.sinks.manifest import Manifest, read_manifest
from tokenize_corpus.sinks.workspace import Workspace

_STANDARD_OUTPUT = 1


class Destination(ABC):
    """A context manager: what is neither committed nor in a checkpoint by its end is dropped."""

    name: str
    sharded = False
    manifest_path: Path | None = None
    journal: Journal | None = None
    # What an earlier run left: files of any kind, or a commit that this run has completed.
    found_leftovers = False
    completed_commit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return

    @abstractmethod
    def existing(self) -> list[Path | int]:
        """The paths or descriptors that a run may write over."""

    @abstractmethod
    def open(self, number: int) -> OutputFile:
        """Files are numbered as the manifest will list them, and get their names at the commit."""

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        """The manifest of this very job, if it is done. Refuses what may not be replaced."""
        return None

    def commit(self, manifest: Manifest) -> list[str]:
        """Adds the files' names to `manifest`, and returns warnings."""
        return []

    def protect(self, sources: Mapping[str, os.stat_result | None]) -> None:
        """Refuses to write over any of `sources`, under whatever name."""
        written = set()
        with writing(self.name):
            for target in self.existing():
                with suppress(FileNotFoundError, NotADirectoryError):
                    status = os.stat(target)  # noqa: PTH116 (Path takes no descriptor)
                    # One terminal or socket may well be both input and output.
                    if stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                        written.add((status.st_dev, status.st_ino))
        for name, source in sources.items():
            if source and (source.st_dev, source.st_ino) in written:
                raise UsageError(
                    f"writing {self.name} would destroy {name}, which this run reads. "
                    "Choose another OUTPUT."
                )


class StreamDestination(Destination):
    """Standard output, a pipe or a device: written to as it is, with no manifest."""

    def __init__(self, output: str) -> None:
        self._path = None if output == STANDARD_STREAM else Path(output)
        self.name = output if self._path else "standard output"
        self._file: OutputFile | None = None

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.abandon()

    def existing(self) -> list[Path | int]:
        return [self._path or _STANDARD_OUTPUT]

    def open(self, number: int) -> OutputFile:
        with writing(self.name):
            if self._path:
                descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            else:
                descriptor = os.dup(_STANDARD_OUTPUT)
        self._file = OutputFile(self.name, descriptor, durable=False)
        return self._file


class StagedDestination(Destination):
    manifest_path: Path
    journal: Journal

    def __init__(self, name: str, manifest_path: Path, overwrite: bool) -> None:
        self.name = name
        self.manifest_path = manifest_path
        self._overwrite = overwrite
        self._workspace = Workspace(manifest_path)
        self.journal = Journal(self._workspace, name)
        self._lock: Lock | None = None
        self._file_mode = 0o666

    def __enter__(self) -> Self:
        try:
            with writing(self.name):
                self._prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with stop_signals_held():
            self.journal.end()
            if self._lock:
                self._lock.release()

    def open(self, number: int) -> OutputFile:
        with writing(self.name):
            return self.journal.open(number, self._file_mode)

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        is_done = self.completed_commit and self._earlier and not difference(self._earlier, job)
        return self._earlier if is_done else None

    def commit(self, manifest: Manifest) -> list[str]:
        entries = zip(self._names(len(manifest["files"])), manifest["files"], strict=True)
        manifest["files"] = [{"name": name} | entry for name, entry in entries]
        with writing(self.name):
            commit(manifest, self.manifest_path, self.name)
        return []

    def _prepare(self) -> None:
        with stop_signals_held():
            self._lock = Lock(self._workspace.lock, self.name)
            self.completed_commit = carry_out_decision(self.manifest_path)
        self.found_leftovers = bool(self._workspace.data_numbers())
        self._earlier = read_manifest(self.manifest_path)
        if self._overwrite:
            return
        self._check_contents()
        if not self._earlier and holds_data(self.manifest_path):
            raise refusal(f"{self.manifest_path} is not a manifest of this tool")

    @abstractmethod
    def _check_contents(self) -> None:
        """Refuses what only `--overwrite` may replace."""

    @abstractmethod
    def _names(self, count: int) -> list[str]: ...


def holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def refusal(reason: str) -> UsageError:
    return UsageError(f"{reason}. Choose another OUTPUT, or pass --overwrite.")
