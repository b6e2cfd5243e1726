"""One file, a folder of shards, or a file for each input: their names, and what they replace."""

import os
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM, names_descriptor
from tokenize_corpus.sinks.comparing_jobs import difference
from tokenize_corpus.sinks.destinations import (
    Destination,
    StagedDestination,
    StreamDestination,
    holds_data,
    refusal,
)
from tokenize_corpus.sinks.files import writing
from tokenize_corpus.sinks.formats import Format
from tokenize_corpus.sinks.manifest import (
    MANIFEST_SUFFIX,
    Manifest,
    file_names,
    matches,
    read_manifest,
)


class SingleFile(StagedDestination):
    def __init__(self, name: str, overwrite: bool) -> None:
        # Through a link, so that the link survives the rename.
        self._path = Path(os.path.realpath(name))
        super().__init__(name, Path(f"{self._path}{MANIFEST_SUFFIX}"), overwrite)
        with suppress(OSError):  # What replaces a private file is private while it is written.
            self._file_mode &= self._path.stat().st_mode | 0o600

    def existing(self) -> list[Path | int]:
        return [self._path, self.manifest_path]

    def _names(self, count: int) -> list[str]:
        return [self._path.name]

    def _check_contents(self) -> None:
        if not holds_data(self._path):
            return
        if not self._earlier:
            raise refusal(f"{self.name} exists, and no manifest says that this tool wrote it")
        if not matches(self._path, self._earlier["files"][0]):
            raise refusal(f"{self.name} has changed since this tool wrote it")


class _Folder(StagedDestination):
    def __init__(self, name: str, overwrite: bool) -> None:
        self._path = Path(os.path.realpath(name))
        self._created: list[Path] = []
        super().__init__(name, self._path / MANIFEST_SUFFIX, overwrite)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        with suppress(OSError):  # They are empty only if the run failed.
            for folder in self._created:
                folder.rmdir()

    def existing(self) -> list[Path | int]:
        listed = [self._path / name for name in file_names(read_manifest(self.manifest_path))]
        return [self._path, self.manifest_path, *listed, *self._in_the_way()]

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        if self._overwrite or not self._earlier:
            return super().finished_earlier(job)
        if reason := difference(self._earlier, job):
            raise refusal(f"{self.name} holds the result of another job: {reason}")
        with writing(self.name):
            for entry in self._earlier["files"]:
                if not matches(self._path / entry["name"], entry):
                    raise refusal(f"{entry['name']} in {self.name} is missing or has changed")
        return self._earlier

    def _prepare(self) -> None:
        self._created = [path for path in (self._path, *self._path.parents) if not path.exists()]
        self._path.mkdir(parents=True, exist_ok=True)
        super()._prepare()

    def _check_contents(self) -> None:
        if strangers := self._strangers(self._earlier):
            raise refusal(f"{self.name} holds {strangers[0]}, which no manifest lists")

    def _strangers(self, manifest: Manifest | None) -> list[str]:
        listed = set(file_names(manifest))
        names = (str(path.relative_to(self._path)) for path in self._in_the_way())
        return [name for name in names if name not in listed]

    @abstractmethod
    def _in_the_way(self) -> list[Path]:
        """The files that this output would replace, or be mixed up with."""


class ShardFolder(_Folder):
    sharded = True

    def __init__(self, name: str, overwrite: bool, suffix: str) -> None:
        super().__init__(name, overwrite)
        self._suffix = suffix

    def commit(self, manifest: Manifest) -> list[str]:
        super().commit(manifest)
        return [
            f"{self.name} also holds {name}, which is not part of this output. "
            "Move it, or readers of the folder will take it for a shard."
            for name in self._strangers(manifest)[:1]
        ]

    def _names(self, count: int) -> list[str]:
        digits = max(5, len(str(count - 1)))  # Names of one width sort in input order.
        return [f"part-{number:0{digits}}{self._suffix}" for number in range(count)]

    def _in_the_way(self) -> list[Path]:
        return shard_like_files(self._path, self._suffix)


class FilePerInput(_Folder):
    def __init__(self, name: str, overwrite: bool, names: list[str]) -> None:
        super().__init__(name, overwrite)
        self._file_names = names

    def _prepare(self) -> None:
        for path in (self._path / name for name in self._file_names):
            nearest = next(place for place in (path, *path.parents) if place.exists())
            if nearest.is_dir() == (nearest == path):
                raise UsageError(f"{nearest} is in the way of {path}. Choose another OUTPUT.")
        super()._prepare()

    def _names(self, count: int) -> list[str]:
        return self._file_names

    def _in_the_way(self) -> list[Path]:
        return [path for name in self._file_names if (path := self._path / name).exists()]


def shard_like_files(folder: Path, suffix: str) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{suffix}"))


def choose_destination(
    output: str, output_format: Format, *, overwrite: bool, per_file_names: list[str] | None
) -> Destination:
    path = Path(output)
    with writing(output):
        is_file = path.is_file()
        is_stream = path.exists() and not (is_file or path.is_dir())
        is_folder = output.endswith("/") or path.is_dir()
    is_stream = is_stream or output == STANDARD_STREAM or names_descriptor(path)
    if per_file_names:
        if is_stream or is_file:
            raise UsageError(f"{output} is not a folder, and --per-file needs one. Name a folder.")
        return FilePerInput(output, overwrite, per_file_names)
    if is_stream:
        return StreamDestination(output)
    suffix = output_format.shard_suffix
    if suffix and (is_folder or path.suffix.lower() != suffix):
        if is_file:
            raise UsageError(
                f"{output} is a file, but shards need a folder. "
                f"Choose another OUTPUT, or end it in {suffix} to get one file."
            )
        return ShardFolder(output, overwrite, suffix)
    if is_folder:
        raise UsageError(
            f"{output} is a folder, but --format {output_format.name} writes one file. "
            "Name a file, or pass --per-file."
        )
    return SingleFile(output, overwrite)
