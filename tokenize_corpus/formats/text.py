"""Space-joined pieces or ids. The lines arrive finished, and compressed, from the workers."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from tokenize_corpus.formats.base import Block, Format, Reader, Rows, StoredShard
from tokenize_corpus.formats.parquet import int32_lists
from tokenize_corpus.rows import Tokens
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.compression import COMPRESSIONS, Compression

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BLOCK_SIZE = 1 << 16
_READ_AHEAD = 1 << 20


@dataclass(frozen=True)
class TextFormat(Format):
    name: str
    compression: Compression | None = None
    # Only a mix writes text as a folder of shards.
    shard_suffix: str | None = None

    def render(self, tokens: Tokens) -> bytes:
        lines = tokens.piece_lines() if self.name == "pieces" else tokens.id_lines()
        return self.compression.compress(lines) if self.compression else lines

    def render_block(self, block: Block) -> bytes:
        import numpy as np
        import pyarrow as pa
        import pyarrow.compute as pc

        bounds = np.concatenate(([0], block.lengths.cumsum()))
        rows = int32_lists(bounds, block.ids.astype(np.int32)).cast(pa.list_(pa.string()))
        _, offsets, text = pc.binary_join(rows, " ").buffers()
        ends = np.frombuffer(offsets, np.int32, len(bounds))[1:]
        lines = np.insert(np.frombuffer(text, np.uint8, ends[-1]), ends, ord("\n")).tobytes()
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

    def arrays(self, rows: range) -> Iterator[Block]:
        import numpy as np

        for lines, start, stop in self._lines_around(rows):
            lengths = _token_counts(lines)
            ids = np.fromstring(lines, np.int64, sep=" ") if lengths.any() else lengths[:0]
            if len(ids) != lengths.sum():
                raise ValueError("a line holds something other than ids")
            yield Block(ids, lengths).part(start, stop)

    def lengths(self, rows: range) -> Iterator["NDArray[Any]"]:
        return (_token_counts(lines)[start:stop] for lines, start, stop in self._lines_around(rows))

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

    def _lines_around(self, rows: range) -> Iterator[tuple[bytes, int, int]]:
        """Yield each block that has some of these rows, and where they start and stop in it."""
        end = 0
        for _, lines in self._lines_from(0):
            first, end = end, end + lines.count(b"\n")
            if first < rows.stop and rows.start < end:
                yield lines, max(rows.start - first, 0), rows.stop - first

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


def _token_counts(lines: bytes) -> "NDArray[Any]":
    import numpy as np

    text = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    spaces = np.flatnonzero(text == ord(" ")).searchsorted(ends)
    counts: NDArray[Any] = np.diff(spaces, prepend=0) + (np.diff(ends, prepend=-1) > 1)
    return counts


def _rows_of(lines: bytes) -> Rows:
    rows = lines.split(b"\n")[:-1]
    return Rows(rows, lines.count(b" ") + len(rows) - rows.count(b""))
