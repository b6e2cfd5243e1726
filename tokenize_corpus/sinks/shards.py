"""Writes rendered chunks, in the order given, to the file or shard that each belongs in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.sinks.destinations import Destination
from tokenize_corpus.sinks.files import OutputFile
from tokenize_corpus.sinks.formats import Format, Writer
from tokenize_corpus.sinks.manifest import FileEntry


@dataclass
class _OpenShard:
    key: int
    path: Path | None
    file: OutputFile
    writer: Writer
    counts: Counts = field(default_factory=Counts)


class ShardWriter:
    def __init__(self, destination: Destination, output_format: Format) -> None:
        self._destination = destination
        self._format = output_format
        self._open: _OpenShard | None = None
        self._entries: list[FileEntry] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            self._open.file.abandon()

    def write(self, key: int, rendered: object, counts: Counts) -> None:
        """A new `key` starts a new shard, but never an empty one."""
        if not counts.records:
            return
        if self._open and self._open.key != key:
            self._close(self._open)
        shard = self._open or self._start(key)
        shard.writer.write(rendered)
        shard.counts += counts

    def finish(self) -> list[FileEntry]:
        """Returns the files' entries for the manifest. No records at all give one empty file."""
        self._close(self._open or self._start(0))
        return self._entries

    def _start(self, key: int) -> _OpenShard:
        path, file = self._destination.next_file()
        try:
            self._open = _OpenShard(key, path, file, self._format.writer(file))
        except BaseException:
            file.abandon()
            raise
        return self._open

    def _close(self, shard: _OpenShard) -> None:
        shard.writer.finish()
        shard.file.finish()
        self._open = None
        if shard.path:
            self._entries.append(
                {
                    "name": shard.path.name,
                    "bytes": shard.file.size,
                    "checksum": shard.file.checksum,
                    "records": shard.counts.records,
                    "tokens": shard.counts.tokens,
                    "unknown_tokens": shard.counts.unknown_tokens,
                }
            )
