"""Writes rendered chunks, in the order given, to the shard that each belongs in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format, StoredShard, Writer
from tokenize_corpus.rows import LENGTH_BYTES, Counts, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import FileEntry, ShardEntry, recast
from tokenize_corpus.storage.receipts import Receipt, Written
from tokenize_corpus.storage.staging import Staging

_EMPTY_ROWS_AT_ONCE = 1 << 18


class Files(Protocol):
    """Where a writer gets its files: from an attempt at a unit, or from a stream."""

    has_room_for_indexes: bool

    def create(self, part: str) -> OutputFile: ...

    def reopen(self, entry: FileEntry) -> OutputFile: ...


@dataclass
class _OpenShard:
    file: OutputFile
    # The side files that grow along with it, by their fields of `ShardEntry`.
    sides: dict[str, OutputFile]
    writer: Writer
    counts: Counts

    def entry(self, entry_of: Callable[[OutputFile], FileEntry]) -> ShardEntry:
        return recast(
            entry_of(self.file),
            ShardEntry,
            records=self.counts.records,
            tokens=self.counts.tokens,
            unknown_tokens=self.counts.unknown_tokens,
            **{field: entry_of(file) for field, file in self.sides.items()},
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
        # The origins of rows that have no shard yet.
        self._origins = bytearray()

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

    def write_origins(self, key: int, data: bytes) -> None:
        """Add to the origins of the shard that the rows of the next `write` will be in."""
        self._origins += data
        if self._open and self._key == key:
            self._move_origins(self._open)

    def write(self, key: int, rendered: Any, counts: Counts) -> None:
        if self._must_wait(key, counts):
            self._empty_waiting += counts.records
        elif counts.records or self._keep_empty:
            self._key, shard = key, self._open or self.open_shard()
            self._move_origins(shard)
            for lengths in _zero_lengths(self._empty_waiting):
                empty = Rows.from_bytes(b"", lengths, "int32")
                self._write(shard, empty, Counts(len(empty)))
            self._empty_waiting = 0
            if counts.records:
                self._write(shard, rendered, counts)

    def open_shard(self) -> _OpenShard:
        self._open = self._opened(self._files.create(str(len(self._closed))), {}, Counts())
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
        self._saved_shards, written.origins_waiting = len(self._closed), bytes(self._origins)
        if self._open:
            written.key, written.open = self._key, self._open.entry(OutputFile.start_sync)
            written.lengths = self._lengths.start_sync() if self._lengths else None
        return written

    def restore(self, saved: Sequence[Written]) -> None:
        """Go on from what these calls of `save` returned."""
        self._closed = [shard for written in saved for shard in written.closed]
        self._saved_shards, last = len(self._closed), saved[-1]
        self._key, self._empty_waiting = last.key, last.empty_waiting
        self._origins = bytearray(last.origins_waiting)
        if last.open:
            sides = {f: self._files.reopen(entry) for f, entry in last.open.side_files().items()}
            counts = Counts(last.open.records, last.open.tokens, last.open.unknown_tokens)
            self._open = self._opened(self._files.reopen(last.open), sides, counts)
            self._lengths = self._files.reopen(last.lengths) if last.lengths else None

    def _opened(self, file: OutputFile, sides: dict[str, OutputFile], counts: Counts) -> _OpenShard:
        writer = self._format.writer(file, partial(self._side_file, sides))
        return _OpenShard(file, sides, writer, counts)

    def _side_file(self, sides: dict[str, OutputFile], field: str) -> OutputFile:
        if field not in sides:
            sides[field] = self._files.create(f"{len(self._closed)}.{field}")
        return sides[field]

    def _move_origins(self, shard: _OpenShard) -> None:
        if self._origins:
            self._side_file(shard.sides, "origins").write(bytes(self._origins))
            self._origins.clear()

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
        for file in (shard.file, *shard.sides.values()):
            file.finish()
        self._open, entry = None, shard.entry(OutputFile.entry)
        if self._lengths:
            assert self._format.index and self._format.dtype
            lengths = partial(self._lengths.last_bytes, entry.records * LENGTH_BYTES)
            content = self._format.index.content(lengths, entry.records, self._format.dtype)
            index = self._files.create(f"{len(self._closed)}.index").write_all(content)
            entry = replace(entry, index=index)
        self._closed.append(entry)


def all_shards(
    staging: Staging,
    output_format: Format,
    receipts: Sequence[Receipt],
    new_writer: Callable[[Files], ShardWriter],
) -> list[ShardEntry]:
    """Return at least one shard. Records with no token join the next one, or else the last."""
    shards: list[ShardEntry] = []
    # The units whose empty rows go before each shard, and then those whose rows follow the last.
    waiting: list[list[Written]] = [[]]
    for receipt in receipts:
        shards += receipt.written.closed
        waiting += [[] for _ in receipt.written.closed]
        waiting[-1] += [receipt.written] * bool(receipt.written.empty_waiting)
    if not shards:
        with staging.attempt("last") as attempt:
            writer = new_writer(attempt)
            writer.open_shard()
            shards, waiting = writer.finish().closed, [*waiting, []]
    for number, shard in enumerate(shards):
        before, after = waiting[number], waiting[-1] if shard is shards[-1] else []
        if before or after:
            stored = StoredShard(staging.store, shard)
            with staging.attempt("last") as attempt:
                shards[number] = _with_empty_rows(stored, output_format, before, after, attempt)
    return shards


def _with_empty_rows(
    shard: StoredShard, chosen: Format, before: list[Written], after: list[Written], files: Files
) -> ShardEntry:
    """These rows add no id to the data, so only the index and the origins change."""
    assert chosen.index and chosen.dtype
    (store, entry, _), counts = shard, [sum(w.empty_waiting for w in ws) for ws in (before, after)]

    def lengths() -> Iterator[bytes]:
        yield from _zero_lengths(counts[0])
        for block in chosen.reader(shard).lengths(range(shard.entry.records)):
            yield block.astype("<i4").tobytes()
        yield from _zero_lengths(counts[1])

    rows = entry.records + sum(counts)
    index = files.create("index").write_all(chosen.index.content(lengths, rows, chosen.dtype))
    first, last = (b"".join(w.origins_waiting for w in ws) for ws in (before, after))
    if first or last:
        own = (entry.origins and store.read(entry.origins.name)) or b""
        entry = replace(entry, origins=files.create("origins").write_all([first, own, last]))
    return replace(entry, records=rows, index=index)


def _zero_lengths(count: int) -> Iterator[bytes]:
    for start in range(0, count, _EMPTY_ROWS_AT_ONCE):
        yield bytes(min(count - start, _EMPTY_ROWS_AT_ONCE) * LENGTH_BYTES)
