"""Opens one SOURCE of a mix, or refuses one that cannot be mixed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tokenize_corpus.commands.mix.sources.foreign import foreign_shard, sampled_content
from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.finished import (
    FinishedOutput,
    name_a_split,
    open_finished,
    reading,
    splits_in,
)
from tokenize_corpus.options.chat import TrainOn
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.rows import Rows
from tokenize_corpus.run.orders import digest_of
from tokenize_corpus.storage.manifest import InputEntry, Manifest
from tokenize_corpus.storage.mix_record import Numbered, RawText, Reference
from tokenize_corpus.storage.staging import UNFINISHED, Staging
from tokenize_corpus.storage.stores import Stamp, Store, store_at
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import InputError, UsageError, without_secrets
from tokenize_corpus.util.remote import changed_while_read, is_url

_FIRST_DOCUMENTS = 1000
_DATA_SUFFIXES = (".bin", ".idx", ".ds", ".npy", ".parquet", ".txt")


class SourceFile(NamedTuple):
    """One shard, as it was when the run began. A foreign one's entries have no checksums."""

    shard: StoredShard
    format: Format
    stamps: list[Stamp | None]
    # No program can set an inode's change time back. So these show a change to a foreign file, and
    # keep a later run from using the work on a file that has been repaired since.
    change_times: list[int]

    @property
    def place(self) -> Path | str:
        return self.shard.store.place_of(self.shard.entry.name)

    @property
    def identity(self) -> list[object]:
        return [str(self.place), self.shard.entry.checksum, self.stamps, self.change_times]

    @property
    def inode(self) -> tuple[int, int] | None:
        """Two names of one file have the same. A URL has none."""
        status = self.place.stat() if isinstance(self.place, Path) else None
        return (status.st_dev, status.st_ino) if status and status.st_ino else None

    def refuse_change(self) -> None:
        if _stamps(self.shard) != self.stamps or _change_times(self.shard) != self.change_times:
            raise changed_while_read(str(self.place), InputError)


class Source(NamedTuple):
    entry: InputEntry
    files: Sequence[SourceFile]
    # None for Megatron files that another tool wrote.
    manifest: Manifest | None
    label: str
    # Only the sources that the user has named have it.
    made_from: Sequence[RawText] = ()
    # For foreign files, what `sampled_content` found.
    samples: Sequence[tuple[str, int, str]] = ()

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def records(self) -> int:
        return sum(file.shard.entry.records for file in self.files)

    @property
    def train_on(self) -> TrainOn | None:
        """Which tokens of its conversations have a label. None if it holds plain text."""
        settings = self.manifest.settings if self.manifest else None
        return settings.train_on if settings and settings.chat else None

    @property
    def was_made_with_no_eos(self) -> bool:
        return bool(self.manifest and self.manifest.settings.no_eos)

    def first_documents(self) -> Rows:
        """Return the first block of documents that holds any tokens."""
        for file in self.files:
            wanted = range(min(file.shard.entry.records, _FIRST_DOCUMENTS))
            with reading(file.place):
                for rows in file.format.reader(file.shard).rows(wanted):
                    if rows.tokens:
                        return rows
        return Rows(np.empty(0, np.int64), np.empty(0, np.int64))

    def numbered(self, skipped_items: int = 0) -> Numbered:
        if self.manifest and not self.manifest.mix:
            inputs = [(entry.name, entry.records) for entry in self.manifest.inputs]
        else:
            inputs = [(file.shard.entry.name, file.shard.entry.records) for file in self.files]
        entry = self.entry
        return Numbered(
            entry.name, entry.path, entry.fingerprint, self.label, inputs, skipped_items
        )

    def checksums(self) -> dict[str, str]:
        return {e.name: e.checksum for e in self.manifest.entries()} if self.manifest else {}

    def statuses(self) -> dict[str, os.stat_result]:
        return {str(path): path.stat() for file in self.files for path in _paths(file.shard)}


def _source_file(shard: StoredShard, stored_as: Format) -> SourceFile:
    return SourceFile(shard, stored_as, _stamps(shard), _change_times(shard))


def _change_times(shard: StoredShard) -> list[int]:
    return [path.stat().st_ctime_ns for path in _paths(shard)]


def _stamps(shard: StoredShard) -> list[Stamp | None]:
    return [shard.store.stamp(entry.name) for entry in shard.entry.all_files()]


def _paths(shard: StoredShard) -> list[Path]:
    places = (shard.store.place_of(entry.name) for entry in shard.entry.all_files())
    return [place for place in places if isinstance(place, Path)]


def open_source(named: str) -> Source:
    """Open an output of this tool, or Megatron files: by their folder, prefix, `.bin` or `.idx`."""
    name = without_secrets(named)
    path = named.rstrip("/") if is_url(named) else os.path.realpath(named)
    folder, _, file_name = path.rpartition("/")
    store = store_at(path, name, InputError)
    # A bucket lies in no folder.
    parent = store if folder.endswith(":/") else store_at(folder or "/", name, InputError)
    prefix = file_name.removesuffix(".bin").removesuffix(".idx")
    if store.stamp(MANIFEST_SUFFIX) or path.endswith(MANIFEST_SUFFIX):
        return _our_source(name, open_finished(path))
    for data_name in (file_name, f"{prefix}.bin"):
        if parent.stamp(data_name + MANIFEST_SUFFIX):
            return _our_source(name, open_finished(f"{folder}/{data_name}"))
    if any(Staging(parent, each).is_begun() for each in (file_name, f"{prefix}.bin")):
        raise _unfinished(name)
    if parent.stamp(f"{prefix}.idx") and not named.endswith("/"):
        return _foreign_source(name, path, parent, [prefix])
    is_file = parent.stamp(file_name) or parent.stamp(f"{prefix}.bin")
    inside = [] if is_file and not named.endswith("/") else store.names()
    if not inside and not is_file and not os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{name} does not exist. Check the {'URL' if is_url(name) else 'path'}.")
    return _foreign_source(name, path, store, _foreign_prefixes(name, store, inside))


def default_label(name: str) -> str:
    place = without_secrets(name) if is_url(name) else os.path.abspath(name)  # noqa: PTH100
    path, _ = split_compression(place.removesuffix(MANIFEST_SUFFIX))
    return path.stem if path.suffix in _DATA_SUFFIXES else path.name


def reopen_source(recorded: InputEntry | Reference, advice: str) -> Source:
    """Open an output that a manifest records. If it is gone or changed, give this `advice`."""
    try:
        source = open_source(recorded_place(recorded))
    except InputError as error:
        raise InputError(f"the source {recorded.name} cannot be read: {error} {advice}") from error
    if source.entry.fingerprint != recorded.fingerprint:
        raise InputError(f"the source {recorded.name} has changed since it was mixed. {advice}")
    return source._replace(entry=replace(source.entry, name=recorded.name))


def recorded_place(recorded: InputEntry | Reference) -> str:
    """What has moved along with a mix is still found under the name that it was given by."""
    path = recorded.path or recorded.name
    is_there = is_url(path) or any(map(os.path.exists, (path, f"{path}.idx")))
    return path if is_there else recorded.name


def _foreign_prefixes(name: str, store: Store, inside: list[str]) -> list[str]:
    """Return the prefixes of a folder's Megatron files, or say what the folder is instead."""
    if any(UNFINISHED in each for each in inside):
        raise _unfinished(name)
    if ours := next((each for each in inside if each.endswith(MANIFEST_SUFFIX)), None):
        example = f"{name.rstrip('/')}/{ours.removesuffix(MANIFEST_SUFFIX)}"
        raise UsageError(f"{name} is a folder of outputs. Name each of them, as in {example}.")
    paired = [each for each in inside if each.endswith((".bin", ".idx")) and each[0] != "."]
    if any(each.endswith(".idx") for each in paired):
        return sorted({each.rpartition(".")[0] for each in paired})
    if inside and (splits := splits_in(store)):
        raise UsageError(name_a_split(name, splits))
    raise UsageError(
        f"{name} has no manifest and no Megatron index, so it is no tokenized source. "
        "Name an output of tokenize-corpus; text has to be tokenized first."
    )


def _unfinished(name: str) -> UsageError:
    return UsageError(f"{name} is not finished. Run the command that began it again.")


def _our_source(name: str, finished: FinishedOutput) -> Source:
    manifest, store = finished.manifest, finished.store
    if manifest.settings.pack:
        raise UsageError(
            f"{name} is packed, so its rows are not documents. "
            "Tokenize it again without --pack, and pass --pack to mix."
        )
    if finished.format.holds_pieces:
        raise UsageError(f"{name} holds pieces, not ids. Tokenize it again with --format megatron.")
    finished.check_cheaply()
    files = store.each(
        lambda e: _source_file(StoredShard(store, e), finished.format), manifest.files
    )
    entry = InputEntry(
        name=name,
        path=str(store.place_of(finished.manifest_name.removesuffix(MANIFEST_SUFFIX))).rstrip("/"),
        format=finished.format.name,
        bytes=sum(shard.bytes for shard in manifest.files),
        mtime_ns=None,
        fingerprint=digest_of([each.checksum for each in manifest.entries()]),
    )
    return Source(entry, files, manifest, default_label(name))


def _foreign_source(name: str, path: str, store: Store, prefixes: list[str]) -> Source:
    files = store.each(lambda prefix: _source_file(*foreign_shard(store, prefix)), prefixes)
    # A disk's versions are times, which a copy changes. A URL's follow the content.
    versions = [stamp.version for file in files for stamp in file.stamps if stamp]
    samples = sampled_content([file.shard for file in files])
    entry = InputEntry(
        name=name,
        path=without_secrets(path),
        format="megatron",
        bytes=sum(file.shard.entry.bytes for file in files),
        mtime_ns=max(map(int, versions)) if store.is_disk else None,
        fingerprint=digest_of([samples, None if store.is_disk else versions]),
    )
    return Source(entry, files, None, default_label(name), samples=samples)
