"""Where an output goes, and what may be replaced there."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from tokenize_corpus.core.errors import OutputError, UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM, names_descriptor
from tokenize_corpus.sinks.files import OutputFile, writing
from tokenize_corpus.sinks.formats import Format
from tokenize_corpus.sinks.manifest import (
    Manifest,
    difference,
    file_names,
    matches,
    read_manifest,
)
from tokenize_corpus.sinks.staging import UNFINISHED, Staging

_STANDARD_OUTPUT = 1


class Destination(ABC):
    """A context manager: what is not committed by its end is dropped."""

    name: str
    sharded = False
    manifest_path: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return

    @abstractmethod
    def existing(self) -> list[Path | int]:
        """The paths or descriptors that a run may write over."""

    @abstractmethod
    def next_file(self) -> tuple[Path | None, OutputFile]:
        """A file to write, and where it will end up."""

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        """The manifest of this very job, if it is done. Refuses what may not be replaced."""
        return None

    def commit(self, manifest: Manifest) -> list[str]:
        """Returns warnings."""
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

    def existing(self) -> list[Path | int]:
        return [self._path or _STANDARD_OUTPUT]

    def next_file(self) -> tuple[None, OutputFile]:
        with writing(self.name):
            if self._path:
                descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            else:
                descriptor = os.dup(_STANDARD_OUTPUT)
        return None, OutputFile(self.name, descriptor, durable=False)


class _StagedDestination(Destination):
    manifest_path: Path

    def __init__(self, name: str, manifest_path: Path, overwrite: bool) -> None:
        self.name = name
        self.manifest_path = manifest_path
        self._overwrite = overwrite
        self._staging = Staging(name, manifest_path, owns_listed=self.sharded)

    def __enter__(self) -> Self:
        try:
            with writing(self.name):
                self._prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._staging.end()

    def commit(self, manifest: Manifest) -> list[str]:
        self._staging.commit(manifest)
        return []

    def _prepare(self) -> None:
        self._staging.begin()
        self._earlier = read_manifest(self.manifest_path)
        if self._overwrite:
            return
        self._check_contents()
        if not self._earlier and _holds_data(self.manifest_path):
            raise _refusal(f"{self.manifest_path} is not a manifest of this tool")

    @abstractmethod
    def _check_contents(self) -> None: ...


class FileDestination(_StagedDestination):
    def __init__(self, name: str, overwrite: bool) -> None:
        # Through a link, so that the link survives the rename.
        self._path = Path(os.path.realpath(name))
        manifest_path = self._path.with_name(f"{self._path.name}.manifest.json")
        super().__init__(name, manifest_path, overwrite)

    def existing(self) -> list[Path | int]:
        return [self._path, self.manifest_path]

    def next_file(self) -> tuple[Path, OutputFile]:
        return self._path, self._staging.create(self._path)

    def _check_contents(self) -> None:
        if not _holds_data(self._path):
            return
        if not self._earlier:
            raise _refusal(f"{self.name} exists, and no manifest says that this tool wrote it")
        if not matches(self._path, self._earlier["files"][0]):
            raise _refusal(f"{self.name} has changed since this tool wrote it")


class FolderDestination(_StagedDestination):
    sharded = True

    def __init__(self, name: str, overwrite: bool, suffix: str, most_shards: int) -> None:
        self._path = Path(os.path.realpath(name))
        self._suffix = suffix
        # Names of one width sort in input order.
        self._digits = max(5, len(str(most_shards - 1)))
        self._shards = 0
        self._created: list[Path] = []
        super().__init__(name, self._path / ".manifest.json", overwrite)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        with suppress(OSError):  # They are empty only if the run failed.
            for folder in self._created:
                folder.rmdir()

    def existing(self) -> list[Path | int]:
        return [self._path, self.manifest_path, *self._data_files()]

    def next_file(self) -> tuple[Path, OutputFile]:
        if self._shards == 10**self._digits:
            raise OutputError(
                f"{self.name} would get over {self._shards:,} shards. Use a larger --shard-size."
            )
        path = self._path / f"part-{self._shards:0{self._digits}}{self._suffix}"
        self._shards += 1
        return path, self._staging.create(path)

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        if self._overwrite or not self._earlier:
            return None
        if reason := difference(self._earlier, job):
            raise _refusal(f"{self.name} holds the result of another job: {reason}")
        with writing(self.name):
            for entry in self._earlier["files"]:
                if not matches(self._path / entry["name"], entry):
                    raise _refusal(f"{entry['name']} in {self.name} is missing or has changed")
        return self._earlier

    def commit(self, manifest: Manifest) -> list[str]:
        super().commit(manifest)
        return [
            f"{self.name} also holds {name}, which is not part of this output. "
            "Move it, or readers of the folder will take it for a shard."
            for name in self._strangers(manifest)[:1]
        ]

    def _prepare(self) -> None:
        if self._path.exists() and not self._path.is_dir():
            raise UsageError(
                f"{self.name} is a file, but shards need a folder. "
                f"Choose another OUTPUT, or end it in {self._suffix} to get one file."
            )
        self._created = [path for path in (self._path, *self._path.parents) if not path.exists()]
        self._path.mkdir(parents=True, exist_ok=True)
        super()._prepare()
        for left_by_a_killed_run in self._path.glob(f".part-*{self._suffix}{UNFINISHED}"):
            left_by_a_killed_run.unlink()

    def _check_contents(self) -> None:
        if strangers := self._strangers(self._earlier):
            raise _refusal(f"{self.name} holds {strangers[0]}, which no manifest lists")

    def _data_files(self) -> list[Path]:
        return sorted(self._path.glob(f"[!.]*{self._suffix}"))

    def _strangers(self, manifest: Manifest | None) -> list[str]:
        listed = set(file_names(manifest))
        return [path.name for path in self._data_files() if path.name not in listed]


def choose_destination(
    output: str, output_format: Format, *, overwrite: bool, most_shards: int
) -> Destination:
    path = Path(output)
    with writing(output):
        is_stream = path.exists() and not (path.is_file() or path.is_dir())
        is_folder = output.endswith("/") or path.is_dir()
    if output == STANDARD_STREAM or is_stream or names_descriptor(path):
        return StreamDestination(output)
    suffix = output_format.shard_suffix
    if suffix and (is_folder or path.suffix.lower() != suffix):
        return FolderDestination(output, overwrite, suffix, most_shards)
    if is_folder:
        raise UsageError(
            f"{output} is a folder, but --format {output_format.name} writes one file. Name a file."
        )
    return FileDestination(output, overwrite)


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _refusal(reason: str) -> UsageError:
    return UsageError(f"{reason}. Choose another OUTPUT, or pass --overwrite.")
