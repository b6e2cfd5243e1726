"""One file, a folder of shards, or a file for each input: their names, and what they replace."""

import os
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM, names_descriptor
from tokenize_corpus.outputs.base import Format
from tokenize_corpus.storage.destinations import (
    Destination,
    StagedDestination,
    StreamDestination,
    holds_data,
    refusal,
)
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.manifest import (
    MANIFEST_SUFFIX,
    Manifest,
    entries_of,
    listed_files,
    matches,
    read_manifest,
)


class SingleFile(StagedDestination):
    def __init__(self, name: str, output_format: Format, overwrite: bool) -> None:
        # Through a link, so that the link survives the rename.
        self._path = Path(os.path.realpath(name))
        super().__init__(name, Path(f"{self._path}{MANIFEST_SUFFIX}"), output_format, overwrite)
        with suppress(OSError):  # What replaces a private file is private while it is written.
            self._file_mode &= self._path.stat().st_mode | 0o600

    def existing(self) -> list[Path | int]:
        return [*super().existing(), *self._with_indexes([self._path.name])]

    def _names(self, count: int) -> list[str]:
        return [self._path.name]

    def _check_contents(self) -> None:
        listed = dict(listed_files(self._earlier, self.manifest_path))
        for path in filter(holds_data, self._with_indexes([self._path.name])):
            name = self.name if path == self._path else path
            if path not in listed:
                raise refusal(f"{name} exists, and no manifest says that this tool wrote it")
            if not matches(path, listed[path]):
                raise refusal(f"{name} has changed since this tool wrote it")


class _Folder(StagedDestination):
    def __init__(self, name: str, output_format: Format, overwrite: bool) -> None:
        self._path = Path(os.path.realpath(name))
        self._created: list[Path] = []
        super().__init__(name, self._path / MANIFEST_SUFFIX, output_format, overwrite)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        with suppress(OSError):  # They are empty only if the run failed.
            for folder in self._created:
                folder.rmdir()

    def existing(self) -> list[Path | int]:
        listed = dict(listed_files(read_manifest(self.manifest_path), self.manifest_path))
        return [self._path, *super().existing(), *listed, *self._in_the_way()]

    def finished_earlier(self, job: Manifest) -> Manifest | None:
        if self._overwrite or not self._earlier:
            return super().finished_earlier(job)
        if reason := difference(self._earlier, job):
            raise refusal(f"{self.name} holds the result of another job: {reason}")
        with writing(self.name):
            for path, entry in listed_files(self._earlier, self.manifest_path):
                if not matches(path, entry):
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
        listed = {entry["name"] for entry in entries_of(manifest).values()}
        names = (str(path.relative_to(self._path)) for path in self._in_the_way())
        return [name for name in names if name not in listed]

    @abstractmethod
    def _in_the_way(self) -> list[Path]:
        """The files that this output would replace, or be mixed up with."""


class ShardFolder(_Folder):
    sharded = True

    def commit(self, manifest: Manifest) -> list[str]:
        super().commit(manifest)
        return [
            f"{self.name} also holds {name}, which is not part of this output. "
            "Move it, or readers of the folder will take it for a shard."
            for name in self._strangers(manifest)[:1]
        ]

    def _names(self, count: int) -> list[str]:
        return self._format.shard_names(self._path.name, count)

    def _in_the_way(self) -> list[Path]:
        found = sorted(path.name for path in self._path.glob("*"))
        names = (name for name in found if self._format.is_shard_like(name, self._path.name))
        indexes = self._path.glob("*.idx") if self._format.index else []
        # An index without its data would be replaced too.
        orphans = (p for p in indexes if not p.with_suffix(".bin").exists())
        return [*filter(Path.exists, self._with_indexes(names)), *orphans]


class FilePerInput(_Folder):
    def __init__(self, name: str, output_format: Format, overwrite: bool, names: list[str]) -> None:
        super().__init__(name, output_format, overwrite)
        self._file_names = names

    def _prepare(self) -> None:
        for path in self._with_indexes(self._file_names):
            nearest = next(place for place in (path, *path.parents) if place.exists())
            if nearest.is_dir() == (nearest == path):
                raise UsageError(f"{nearest} is in the way of {path}. Choose another OUTPUT.")
        super()._prepare()

    def _names(self, count: int) -> list[str]:
        return self._file_names

    def _in_the_way(self) -> list[Path]:
        return [path for path in self._with_indexes(self._file_names) if path.exists()]


def is_stream(output: str) -> bool:
    path = Path(output)
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or output == STANDARD_STREAM or names_descriptor(path)


def choose_destination(
    output: str, output_format: Format, *, overwrite: bool, per_file_names: list[str] | None
) -> Destination:
    path = Path(output)
    with writing(output):
        is_file = path.is_file()
        is_folder = output.endswith("/") or path.is_dir()
        streams = is_stream(output)
    if per_file_names:
        if streams or is_file:
            raise UsageError(f"{output} is not a folder, and --per-file needs one. Name a folder.")
        return FilePerInput(output, output_format, overwrite, per_file_names)
    needs_index = output_format.index and output_format.index.is_required
    if streams and needs_index:
        raise UsageError(
            f"--format {output_format.name} writes two files, and {output} takes one stream. "
            "Name a .bin file or a folder."
        )
    if streams:
        return StreamDestination(output)
    suffix = output_format.shard_suffix
    # A trainer that is given a prefix adds the suffix itself, in lower case.
    if suffix and (is_folder or (path.suffix if needs_index else path.suffix.lower()) != suffix):
        if is_file:
            raise UsageError(
                f"{output} is a file, but shards need a folder. "
                f"Choose another OUTPUT, or end it in {suffix} to get one file."
            )
        return ShardFolder(output, output_format, overwrite)
    if is_folder:
        raise UsageError(
            f"{output} is a folder, but --format {output_format.name} writes one file. "
            "Name a file, or pass --per-file."
        )
    return SingleFile(output, output_format, overwrite)
