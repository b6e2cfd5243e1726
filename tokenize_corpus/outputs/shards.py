"""Writes rendered chunks, in the order given, to the file or shard that each belongs in."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from tokenize_corpus.core.tokens import LENGTH_BYTES, Counts, IdArrays
from tokenize_corpus.outputs.base import Format, Writer
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import FileEntry, staged_index

_EMPTY_ROWS_AT_ONCE = 1 << 18


@dataclass
class _OpenShard:
    key: int
    file: OutputFile
    writer: Writer
    counts: Counts = field(default_factory=Counts)


class ShardWriter:
    """Without `keep_empty`, a key that brings no record gets no file."""

    def __init__(
        self, destination: Destination, output_format: Format, *, keep_empty: bool
    ) -> None:
        self._destination = destination
        self._format = output_format
        self._keep_empty = keep_empty
        self.appendable = output_format.appendable
        self._open: _OpenShard | None = None
        self._entries: list[FileEntry] = []
        self._entries_saved = 0
        # An index starts with the number of rows, so their lengths wait on the disk until then.
        self._lengths: OutputFile | None = None
        # A file of no bytes cannot be mapped, so records with no token wait for one that has some.
        self.empty_waiting = 0

    @property
    def can_be_saved(self) -> bool:
        return self._open is None or self.appendable

    @property
    def has_unsaved_files(self) -> bool:
        return len(self._entries) > self._entries_saved

    def packing_counts(self) -> dict[str, int] | None:
        return None

    def close_before(self, key: int, counts: Counts) -> bool:
        """Closes the open shard unless the next write may need it, and says whether it did."""
        if not self._open or self._open.key == key or self._must_wait(key, counts):
            return False
        self._close(self._open)
        return True

    def write(self, key: int, rendered: Any, counts: Counts) -> None:
        if self._must_wait(key, counts):
            self.empty_waiting += counts.records
        elif counts.records or self._keep_empty:
            shard = self._open or self._start(key)
            self._write_waiting(shard)
            if counts.records:
                self._write(shard, rendered, counts)

    def finish(self, *, is_whole_output: bool = True) -> list[FileEntry]:
        """Returns the files' entries for the manifest. A whole output has at least one file."""
        if is_whole_output and not (self._open or self._entries):
            self._start(0)
        if self._open:
            if is_whole_output:
                self._write_waiting(self._open)
            self._close(self._open)
        if self._lengths:
            self._lengths.finish()
        return self._entries

    def save(self) -> dict[str, Any]:
        """What has changed since the last call."""
        closed = self._entries[self._entries_saved :]
        self._entries_saved = len(self._entries)
        shard = self._open
        return {
            "closed": closed,
            "open": shard and {"key": shard.key} | asdict(shard.counts),
            "empty_waiting": self.empty_waiting,
        }

    def restore(self, saved: list[dict[str, Any]]) -> None:
        if not saved:
            return
        self._entries = [entry for state in saved for entry in state["closed"]]
        self._entries_saved = len(self._entries)
        self.empty_waiting = saved[-1]["empty_waiting"]
        if saved[-1]["open"]:
            counts = dict(saved[-1]["open"])
            shard = self._start(counts.pop("key"))
            shard.counts = Counts(**counts)

    def _must_wait(self, key: int, counts: Counts) -> bool:
        if counts.tokens or self._keep_empty or not self._format.index:
            return False
        return not self._open or self._open.key != key

    def _write_waiting(self, shard: _OpenShard) -> None:
        while count := min(self.empty_waiting, _EMPTY_ROWS_AT_ONCE):
            self._write(shard, IdArrays(b"", bytes(count * LENGTH_BYTES)), Counts(count))
            self.empty_waiting -= count

    def _write(self, shard: _OpenShard, rendered: Any, counts: Counts) -> None:
        shard.writer.write(rendered)
        if self._lengths:
            self._lengths.write(rendered.lengths)
        shard.counts += counts

    def _start(self, key: int) -> _OpenShard:
        file = self._destination.open(str(len(self._entries)))
        self._open = _OpenShard(key, file, self._format.writer(file))
        if self._format.index and self._destination.keeps_indexes and not self._lengths:
            self._lengths = self._destination.open("lengths")
        return self._open

    def _close(self, shard: _OpenShard) -> None:
        shard.writer.finish()
        shard.file.finish()
        self._open = None
        entry = shard.file.entry() | {
            "records": shard.counts.records,
            "tokens": shard.counts.tokens,
            "unknown_tokens": shard.counts.unknown_tokens,
        }
        if self._lengths:
            entry["index"] = self._write_index(self._lengths, shard.counts.records)
        self._entries.append(entry)

    def _write_index(self, all_lengths: OutputFile, rows: int) -> FileEntry:
        assert self._format.index and self._format.dtype
        lengths = partial(all_lengths.last_bytes, rows * LENGTH_BYTES)
        content = self._format.index.content(lengths, rows, self._format.dtype)
        return self._destination.write_whole(staged_index(len(self._entries)), content)
