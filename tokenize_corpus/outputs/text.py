"""Space-joined pieces or ids. The lines arrive finished, and compressed, from the workers."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from tokenize_corpus.core.compression import COMPRESSIONS, Compression
from tokenize_corpus.core.tokens import Tokens
from tokenize_corpus.outputs.base import Format, Reader, Rows, StoredShard
from tokenize_corpus.storage.files import OutputFile

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BLOCK_SIZE = 1 << 16
_READ_AHEAD = 1 << 20


@dataclass(frozen=True)
class TextFormat(Format):
    name: str
    compression: Compression | None = None

    def render(self, tokens: Tokens) -> bytes:
        lines = tokens.piece_lines() if self.name == "pieces" else tokens.id_lines()
        return self.compression.compress(lines) if self.compression else lines

    def writer(self, file: OutputFile) -> "_TextWriter":
        return _TextWriter(file, self.compression)

    def reader(self, shard: StoredShard) -> Reader:
        return _TextReader(shard, self.compression.name if self.compression else None)

    def rows(self, rendered: bytes) -> Rows:
        return _rows_of(rendered)


class _TextWriter:
    def __init__(self, file: OutputFile, compression: Compression | None) -> None:
        self._file = file
        self._compression = compression

    def write(self, rendered: bytes) -> None:
        self._file.write(rendered)

    def finish(self) -> None:
        if self._compression and not self._file.checksum.size:  # No bytes are no valid archive.
            self._file.write(self._compression.compress(b""))


class _TextReader(Reader):
    def __init__(self, shard: StoredShard, compression: str | None) -> None:
        self._shard = shard
        self._compression = compression

    def blocks(self) -> Iterator[Rows]:
        return (_rows_of(lines) for _, lines in self._lines_from(0))

    def lengths(self) -> Iterator["NDArray[Any]"]:
        import numpy as np

        for block in self.blocks():
            yield np.array([row.count(b" ") + bool(row) for row in block.rows], np.int64)

    def rows_around(self, row: int) -> tuple[int, list[bytes]]:
        first_rows, offsets = self._landmarks
        block = bisect_right(first_rows, row) - 1
        _, lines = next(self._lines_from(offsets[block]))
        return first_rows[block], lines.split(b"\n")[:-1]

    def row_count(self) -> int:
        return self._landmarks[0][-1]

    @cached_property
    def _landmarks(self) -> tuple["array[int]", "array[int]"]:
        """The first row of each block, and its place in the file."""
        first_rows, offsets = array("q", [0]), array("q", [0])
        for end, lines in self._lines_from(0):
            first_rows.append(first_rows[-1] + lines.count(b"\n"))
            offsets.append(end)
        return first_rows, offsets

    def _lines_from(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole lines, each with its end in the file. A member is one block."""
        with self._shard.open(_READ_AHEAD) as file:
            file.seek(offset)
            blocks = iter(partial(file.read, _BLOCK_SIZE), b"")
            if self._compression:
                for size, lines in COMPRESSIONS[self._compression].members(blocks):
                    offset += size
                    yield offset, lines
            else:
                for block in blocks:
                    lines = block + file.readline()
                    yield file.tell(), lines


def _rows_of(lines: bytes) -> Rows:
    rows = lines.split(b"\n")[:-1]
    return Rows(rows, lines.count(b" ") + len(rows) - rows.count(b""))
