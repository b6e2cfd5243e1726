"""Writes rendered chunks, in the order given, to the file or shard that each belongs in."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.sinks.destinations import Destination
from tokenize_corpus.sinks.files import OutputFile
from tokenize_corpus.sinks.formats import Format, Writer
from tokenize_corpus.sinks.manifest import FileEntry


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

    @property
    def can_be_saved(self) -> bool:
        return self._open is None or self.appendable

    @property
    def has_unsaved_files(self) -> bool:
        return len(self._entries) > self._entries_saved

    def close_before(self, key: int) -> bool:
        """Closes the open shard unless it is that of `key`, and says whether it did."""
        if not self._open or self._open.key == key:
            return False
        self._close(self._open)
        return True

    def write(self, key: int, rendered: object, counts: Counts) -> None:
        if counts.records or self._keep_empty:
            shard = self._open or self._start(key)
            if counts.records:
                shard.writer.write(rendered)
                shard.counts += counts

    def finish(self) -> list[FileEntry]:
        """Returns the files' entries for the manifest. No records at all give one empty file."""
        if self._open or not self._entries:
            self._close(self._open or self._start(0))
        return self._entries

    def save(self) -> dict[str, Any]:
        """What has changed since the last call."""
        closed = self._entries[self._entries_saved :]
        self._entries_saved = len(self._entries)
        shard = self._open
        return {"closed": closed, "open": shard and {"key": shard.key} | asdict(shard.counts)}

    def restore(self, saved: list[dict[str, Any]]) -> None:
        self._entries = [entry for state in saved for entry in state["closed"]]
        self._entries_saved = len(self._entries)
        if saved and saved[-1]["open"]:
            counts = dict(saved[-1]["open"])
            shard = self._start(counts.pop("key"))
            shard.counts = Counts(**counts)

    def _start(self, key: int) -> _OpenShard:
        file = self._destination.open(len(self._entries))
        self._open = _OpenShard(key, file, self._format.writer(file))
        return self._open

    def _close(self, shard: _OpenShard) -> None:
        shard.writer.finish()
        shard.file.finish()
        self._open = None
        self._entries.append(
            {
                "bytes": shard.file.checksum.size,
                "checksum": str(shard.file.checksum),
                "records": shard.counts.records,
                "tokens": shard.counts.tokens,
                "unknown_tokens": shard.counts.unknown_tokens,
            }
        )
