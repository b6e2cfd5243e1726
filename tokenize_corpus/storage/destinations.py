"""Where an output goes: a stream, or a place on the disk where it is staged and then committed."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.outputs.base import Format
from tokenize_corpus.storage.commit import carry_out_decision, commit
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.files import OutputFile, writing
from tokenize_corpus.storage.journal import Journal
from tokenize_corpus.storage.lock import Lock
from tokenize_corpus.storage.manifest import (
    DICTIONARY,
    DICTIONARY_NAME,
    MANIFEST_SUFFIX,
    FileEntry,
    Manifest,
    read_manifest,
)
from tokenize_corpus.storage.workspace import Workspace

_STANDARD_OUTPUT = 1


class Destination(ABC):
    """A context manager: what is neither committed nor in a checkpoint by its end is dropped."""

    name: str
    sharded = False
    keeps_indexes = False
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
    def open(self, part: str) -> OutputFile:
        """A file is known by its part in the output, and gets its name at the commit."""

    def write_whole(self, part: str, content: Iterable[bytes]) -> FileEntry:
        file = self.open(part)
        for block in content:
            file.write(block)
        file.finish()
        return file.entry()

    def expect_dictionary(self, content: bytes) -> None:
        """It is written at the commit. Refuses, now, to replace a different one."""
        raise NotImplementedError

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        """The manifest of this very job, if it is done. Refuses what may not be replaced."""
        return None

    def commit(self, manifest: Manifest) -> list[str]:
        """Adds the files' names to `manifest`, and returns warnings."""
        return []

    def protect(self, sources: Mapping[str, os.stat_result | None]) -> None:
        with writing(self.name):
            refuse_to_destroy(self.name, self.existing(), sources)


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

    def open(self, part: str) -> OutputFile:
        with writing(self.name):
            if self._path:
                descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            else:
                descriptor = os.dup(_STANDARD_OUTPUT)
        self._file = OutputFile(self.name, descriptor, durable=False)
        return self._file


class StagedDestination(Destination):
    keeps_indexes = True
    manifest_path: Path
    journal: Journal

    def __init__(
        self, name: str, manifest_path: Path, output_format: Format, overwrite: bool
    ) -> None:
        self.name = name
        self._format = output_format
        self.manifest_path = manifest_path
        self._overwrite = overwrite
        self._workspace = Workspace(manifest_path)
        self.journal = Journal(self._workspace, name)
        self._lock: Lock | None = None
        self._file_mode = 0o666
        self._dictionary: bytes | None = None
        self._dictionary_path = manifest_path.with_name(DICTIONARY_NAME)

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

    def existing(self) -> list[Path | int]:
        dictionary = [self._dictionary_path] if self._format.has_dictionary else []
        return [self.manifest_path, *dictionary]

    def open(self, part: str) -> OutputFile:
        with writing(self.name):
            return self.journal.open(part, self._file_mode)

    def expect_dictionary(self, content: bytes) -> None:
        self._dictionary, path = content, self._dictionary_path
        with writing(path):
            if not self._overwrite and holds_data(path) and path.read_bytes() != content:
                raise refusal(f"{path} is another dictionary, which other data there may need")

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        is_done = self.completed_commit and self._earlier and not difference(self._earlier, job)
        return self._earlier if is_done else None

    def commit(self, manifest: Manifest) -> list[str]:
        names, in_folder = (
            self._names(len(manifest["files"])),
            self.manifest_path.name == MANIFEST_SUFFIX,
        )
        manifest["files"] = self._format.named(manifest["files"], names, in_folder=in_folder)
        if self._dictionary is not None:
            written = self.write_whole(DICTIONARY, [self._dictionary])
            manifest[DICTIONARY] = {"name": DICTIONARY_NAME} | written
        with writing(self.name):
            commit(manifest, self.manifest_path, self.name)
        return []

    def _index_name(self, data_name: str) -> str | None:
        index, in_folder = self._format.index, self.manifest_path.name == MANIFEST_SUFFIX
        return index.name_beside(data_name, in_folder=in_folder) if index else None

    def _with_indexes(self, names: Iterable[str]) -> list[Path]:
        both = (name for data in names for name in (data, self._index_name(data)))
        return [self.manifest_path.parent / name for name in both if name]

    def _prepare(self) -> None:
        with stop_signals_held():
            self._lock = Lock(self._workspace.lock, self.name)
            self.completed_commit = carry_out_decision(self.manifest_path)
        self.found_leftovers = bool(self._workspace.data_parts())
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


def refuse_to_destroy(
    output: str, targets: Iterable[Path | int], sources: Mapping[str, os.stat_result | None]
) -> None:
    """Refuses to write over any of `sources`, under whatever name."""
    written = set()
    for target in targets:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = os.stat(target)  # noqa: PTH116 (Path takes no descriptor)
            # One terminal or socket may well be both input and output.
            if stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                written.add((status.st_dev, status.st_ino))
    for name, source in sources.items():
        if source and (source.st_dev, source.st_ino) in written:
            raise UsageError(
                f"writing {output} would destroy {name}, which this run reads. "
                "Choose another OUTPUT."
            )


def holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def refusal(reason: str) -> UsageError:
    return UsageError(f"{reason}. Choose another OUTPUT, or pass --overwrite.")
