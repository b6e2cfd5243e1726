"""Writes rendered chunks, in the order given, to the shard that each belongs in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format, Writer
from tokenize_corpus.rows import LENGTH_BYTES, Counts, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import FileEntry, ShardEntry, recast
from tokenize_corpus.storage.receipts import Written

_EMPTY_ROWS_AT_ONCE = 1 << 18


class Files(Protocol):
    """Where a writer gets its files: from an attempt at a unit, or from a stream."""

    has_room_for_indexes: bool

    def create(self, part: str) -> OutputFile: ...

    def reopen(self, entry: FileEntry) -> OutputFile: ...


@dataclass
class _OpenShard:
    file: OutputFile
    writer: Writer
    counts: Counts

    def entry(self, file: FileEntry) -> ShardEntry:
        counts = self.counts
        return recast(
            file,
            ShardEntry,
            records=counts.records,
            tokens=counts.tokens,
            unknown_tokens=counts.unknown_tokens,
        )


class ShardWriter:
    """Chunks with one key share a shard. Without `keep_empty`, a key with no record gets none."""

    def __init__(self, files: Files, output_format: Format, *, keep_empty: bool) -> None:
        self._files = files
        self._format = output_format
        self._keep_empty = keep_empty
        self._key = 0
        self._open: _OpenShard | None = None
        self._closed: list[ShardEntry] = []
        self._saved_shards = 0
        # An index starts with the number of rows, so their lengths wait on the disk until then.
        self._lengths: OutputFile | None = None
        # A file of no bytes cannot be mapped, so records with no token wait for one that has some.
        self._empty_waiting = 0

    @property
    def is_between_shards(self) -> bool:
        return self._open is None

    def can_save(self, *, on_disk: bool) -> bool:
        """Say whether a later run could go on from a call of `save` now."""
        return (on_disk and self._format.appendable) or self.is_between_shards

    def close_before(self, key: int, counts: Counts) -> bool:
        """Close the open shard unless the next write may need it. Return whether one was closed."""
        if not self._open or self._key == key or self._must_wait(key, counts):
            return False
        self._close(self._open)
        return True

    def write(self, key: int, rendered: Any, counts: Counts) -> None:
        if self._must_wait(key, counts):
            self._empty_waiting += counts.records
        elif counts.records or self._keep_empty:
            self._key, shard = key, self._open or self.open_shard()
            while count := min(self._empty_waiting, _EMPTY_ROWS_AT_ONCE):
                empty = Rows.from_bytes(b"", bytes(count * LENGTH_BYTES), "int32")
                self._write(shard, empty, Counts(count))
                self._empty_waiting -= count
            if counts.records:
                self._write(shard, rendered, counts)

    def open_shard(self) -> _OpenShard:
        file = self._files.create(str(len(self._closed)))
        self._open = _OpenShard(file, self._format.writer(file), Counts())
        if self._format.index and self._files.has_room_for_indexes and not self._lengths:
            self._lengths = self._files.create("lengths")
        return self._open

    def finish(self) -> Written:
        """Close the last shard, and return all that was written."""
        if self._open:
            self._close(self._open)
        self._saved_shards = 0
        return self.save()

    def save(self) -> Written:
        """Start to sync the open files, and return what has changed since the last call."""
        written = Written(self._closed[self._saved_shards :], empty_waiting=self._empty_waiting)
        self._saved_shards = len(self._closed)
        if self._open:
            written.key, written.open = self._key, self._open.entry(self._open.file.start_sync())
            written.lengths = self._lengths.start_sync() if self._lengths else None
        return written

    def restore(self, saved: Sequence[Written]) -> None:
        """Go on from what these calls of `save` returned."""
        self._closed = [shard for written in saved for shard in written.closed]
        self._saved_shards, last = len(self._closed), saved[-1]
        self._key, self._empty_waiting = last.key, last.empty_waiting
        if last.open:
            file = self._files.reopen(last.open)
            counts = Counts(last.open.records, last.open.tokens, last.open.unknown_tokens)
            self._open = _OpenShard(file, self._format.writer(file), counts)
            self._lengths = self._files.reopen(last.lengths) if last.lengths else None

    def _must_wait(self, key: int, counts: Counts) -> bool:
        if counts.tokens or self._keep_empty or not self._format.index:
            return False
        return not self._open or self._key != key

    def _write(self, shard: _OpenShard, rendered: Any, counts: Counts) -> None:
        shard.writer.write(rendered)
        if self._lengths:
            self._lengths.write(rendered.length_bytes())
        shard.counts += counts

    def _close(self, shard: _OpenShard) -> None:
        shard.writer.finish()
        shard.file.finish()
        self._open, entry = None, shard.entry(shard.file.entry())
        if self._lengths:
            assert self._format.index and self._format.dtype
            lengths = partial(self._lengths.last_bytes, entry.records * LENGTH_BYTES)
            content = self._format.index.content(lengths, entry.records, self._format.dtype)
            index = self._files.create(f"{len(self._closed)}.index").write_all(content)
            entry = replace(entry, index=index)
        self._closed.append(entry)
