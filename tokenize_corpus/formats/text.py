"""Text with a line for each row: its pieces, or its ids, with a space between them."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

from tokenize_corpus.formats.base import CreateSideFile, Format, Reader, StoredShard, Writer
from tokenize_corpus.formats.parquet import arrow_array
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.rows import Array, Rows, Tokens
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.compression import COMPRESSIONS
from tokenize_corpus.util.lazy import np, pa

# Pieces do not tell their ids without the tokenizer, so their rows have this column in their place.
LINE_COLUMN = "line"

_BLOCK_SIZE = 1 << 16
_READ_AHEAD = 1 << 20


@dataclass(frozen=True, kw_only=True)
class TextFormat(Format):
    holds_pieces: bool = False

    needs_vocabulary = True

    def with_settings(self, settings: OutputOptions) -> Self:
        compression = COMPRESSIONS[settings.compression] if settings.compression else None
        return replace(super().with_settings(settings), compression=compression)

    def as_folder(self) -> Self:
        return self if self.compression else replace(self, shard_suffix=".txt")

    def render(self, tokens: Tokens) -> bytes:
        return self.compressed(tokens.piece_lines() if self.holds_pieces else tokens.id_lines())

    def render_rows(self, rows: Rows) -> bytes:
        return self.compressed(_id_lines(rows))

    def compressed(self, lines: bytes) -> bytes:
        return self.compression.compress(lines) if self.compression else lines

    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer:
        return _TextWriter(file, self)

    def reader(self, shard: StoredShard) -> Reader:
        return _TextReader(shard, self)

    def rows_of(self, rendered: bytes) -> Rows:
        lengths = _token_counts(rendered)
        if self.holds_pieces:
            column = np.array(rendered.split(b"\n")[:-1], object)
            return Rows(lengths[:0], lengths, columns={LINE_COLUMN: column})
        ids = np.fromstring(rendered, np.int64, sep=" ") if lengths.any() else lengths[:0]
        if len(ids) != lengths.sum():
            raise ValueError("a line holds something other than ids")
        return Rows(ids, lengths)


@dataclass
class _TextWriter:
    file: OutputFile
    format: TextFormat

    def write(self, lines: bytes | Rows) -> None:
        self.file.write(self.format.render_rows(lines) if isinstance(lines, Rows) else lines)

    def finish(self) -> None:
        if not self.file.checksum.size:  # No bytes are no valid archive.
            self.file.write(self.format.compressed(b""))


def _id_lines(rows: Rows) -> bytes:
    import pyarrow.compute as pc

    fields = arrow_array(rows, pa.list_(pa.int32())).cast(pa.list_(pa.string()))
    _, offsets, text = pc.binary_join(fields, " ").buffers()
    ends = np.frombuffer(offsets, np.int32, len(rows) + 1)[1:]
    return np.insert(np.frombuffer(text, np.uint8, ends[-1]), ends, ord("\n")).tobytes()


class _TextReader(Reader):
    def __init__(self, shard: StoredShard, stored_as: TextFormat) -> None:
        super().__init__(shard)
        self._format = stored_as

    def rows(self, wanted: range) -> Iterator[Rows]:
        return (self._format.rows_of(lines)[part] for lines, part in self._blocks_of(wanted))

    def lengths(self, wanted: range) -> Iterator[Array]:
        return (_token_counts(lines)[part] for lines, part in self._blocks_of(wanted))

    def rows_around(self, row: int) -> tuple[int, Rows]:
        first_rows, offsets = self._landmarks
        block = bisect_right(first_rows, row) - 1
        _, lines = next(self._lines_from(offsets[block]))
        return first_rows[block], self._format.rows_of(lines)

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

    def _blocks_of(self, wanted: range) -> Iterator[tuple[bytes, slice]]:
        """Yield each block that has some of these rows, and which of its lines they are."""
        end = 0
        for _, lines in self._lines_from(0):
            first, end = end, end + lines.count(b"\n")
            if first < wanted.stop and wanted.start < end:
                yield lines, slice(max(wanted.start - first, 0), wanted.stop - first)

    def _lines_from(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole lines, each with its end in the file. A member is one block."""
        with self._shard.open(_READ_AHEAD) as file:
            file.seek(offset)
            blocks = iter(partial(file.read, _BLOCK_SIZE), b"")
            if self._format.compression:
                for size, lines in self._format.compression.members(blocks):
                    offset += size
                    yield offset, lines
            else:
                for block in blocks:
                    lines = block + file.readline()
                    yield file.tell(), lines


def _token_counts(lines: bytes) -> Array:
    text = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    spaces = np.flatnonzero(text == ord(" ")).searchsorted(ends)
    counts: Array = np.diff(spaces, prepend=0) + (np.diff(ends, prepend=-1) > 1)
    return counts
