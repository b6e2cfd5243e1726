"""One SOURCE of a mix: its files, and what is known about their ids."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.finished import reading
from tokenize_corpus.rows import Rows
from tokenize_corpus.storage.manifest import InputEntry, Manifest
from tokenize_corpus.storage.stores import Stamp

_FIRST_DOCUMENTS = 1000


class SourceFile(NamedTuple):
    """One shard, as it was when the run began. A foreign one's entries have no checksums."""

    shard: StoredShard
    format: Format
    stamps: list[Stamp | None]
    # The inodes' change times, which every write moves and no program can set back. While they
    # stand, the bytes that one unit reads are those that another has checked.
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

    def has_changed(self) -> bool:
        return _stamps(self.shard) != self.stamps or _change_times(self.shard) != self.change_times


@dataclass(frozen=True)
class Source:
    entry: InputEntry
    files: Sequence[SourceFile]
    # None for Megatron files that another tool wrote.
    manifest: Manifest | None

    @property
    def name(self) -> str:
        return self.entry.name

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

    def checksums(self) -> dict[str, str]:
        return {e.name: e.checksum for e in self.manifest.entries()} if self.manifest else {}

    def statuses(self) -> dict[str, os.stat_result]:
        return {str(path): path.stat() for file in self.files for path in _paths(file.shard)}


def source_file(shard: StoredShard, stored_as: Format) -> SourceFile:
    return SourceFile(shard, stored_as, _stamps(shard), _change_times(shard))


def _change_times(shard: StoredShard) -> list[int]:
    return [path.stat().st_ctime_ns for path in _paths(shard)]


def _stamps(shard: StoredShard) -> list[Stamp | None]:
    return [shard.store.stamp(entry.name) for entry in shard.entry.with_index()]


def _paths(shard: StoredShard) -> list[Path]:
    places = (shard.store.place_of(entry.name) for entry in shard.entry.with_index())
    return [place for place in places if isinstance(place, Path)]
