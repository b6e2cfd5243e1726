"""One SOURCE of a mix: its files, and what is known about their ids."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.storage.manifest import InputEntry, Manifest
from tokenize_corpus.storage.stores import Stamp


class SourceFile(NamedTuple):
    """One shard, as it was when the run began. A foreign one's entries have no checksums."""

    shard: StoredShard
    format: Format
    stamps: list[Stamp | None]
    # Unlike a stamp, these change even if a file is restored with its old time. So the work that
    # was done on a damaged file does not count once that has been mended.
    change_times: list[int]

    @property
    def place(self) -> Path | str:
        return self.shard.store.place_of(self.shard.entry.name)

    @property
    def identity(self) -> list[object]:
        return [str(self.place), self.shard.entry.checksum, self.stamps, self.change_times]

    def has_changed(self) -> bool:
        return _stamps(self.shard) != self.stamps


@dataclass(frozen=True)
class Source:
    entry: InputEntry
    files: Sequence[SourceFile]
    # None for Megatron files that another tool wrote.
    manifest: Manifest | None

    @property
    def name(self) -> str:
        return self.entry.name

    def checksums(self) -> dict[str, str]:
        return {e.name: e.checksum for e in self.manifest.entries()} if self.manifest else {}

    def statuses(self) -> dict[str, os.stat_result]:
        return {str(path): path.stat() for file in self.files for path in _paths(file.shard)}


def source_file(shard: StoredShard, stored_as: Format) -> SourceFile:
    change_times = [path.stat().st_ctime_ns for path in _paths(shard)]
    return SourceFile(shard, stored_as, _stamps(shard), change_times)


def _stamps(shard: StoredShard) -> list[Stamp | None]:
    return [shard.store.stamp(entry.name) for entry in shard.entry.with_index()]


def _paths(shard: StoredShard) -> list[Path]:
    places = (shard.store.place_of(entry.name) for entry in shard.entry.with_index())
    return [place for place in places if isinstance(place, Path)]
