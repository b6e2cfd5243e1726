"""CSV and TSV: the text of a record is a cell of a row.

This process finds the header, and cuts the rest between rows. Workers split those into cells.
"""

import io
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tokenize_corpus.inputs.batches import Batch, BatchBuilder, ByteBlock, ByteBlocks
from tokenize_corpus.inputs.readers.csv_header import (
    NO_DELIMITER,
    Dialect,
    Header,
    find_header,
    parser,
)
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.readers.text import line_count
from tokenize_corpus.util.errors import InvalidTextError, bad_input
from tokenize_corpus.util.lazy import np, pa
from tokenize_corpus.util.records import END_OF_TEXT, LINE_FEED, MISSING

_HEADER_BYTES = 1 << 20
_QUOTES_ARE_TEXT = "If quotes are text in this table, pass --quoting none."
# The parser would take such a CR for a line end, so a surrogate stands in for it meanwhile.
_LONE_CR = re.compile(r"\r(?!\r*(?:\n|\Z))")
_MASKED_CR = "\ud801"
_NO_HEADER = Header(Dialect(NO_DELIMITER, "none"), [])
# Each cell takes memory when a row is split, even an empty one.
_MOST_CELLS = 1 << 20
# A smaller chunk is not worth importing pyarrow for. Its blocks cannot be 2 GiB.
CHUNK_SIZES = range(1 << 18, 1 << 30)

_CR_WITHOUT_LF = re.compile(rb"\r(?!\n)")
_UNUSED = "\x01"


@dataclass(frozen=True)
class TableSyntax(Syntax):
    """The rows below a header. An empty table has none, nor has one that is not opened yet."""

    header: Header = _NO_HEADER

    has_ranges = False  # Only what came before tells whether a line break is inside a cell.
    fix_for_size = f"{Syntax.fix_for_size} A quote may be open. {_QUOTES_ARE_TEXT}"

    def opened(self, name: str, blocks: ByteBlocks) -> tuple[Syntax, ByteBlocks]:
        start, stored = bytearray(), 0
        while len(start) < len(BOM_UTF8) + _HEADER_BYTES and (block := next(blocks, None)):
            start += block.data
            stored = block.stored
        data = bytes(start).removeprefix(BOM_UTF8)
        if _ends_lines_in_cr(data[:_HEADER_BYTES]):
            data = data.replace(b"\r", LINE_FEED)
            blocks = (ByteBlock(b.data.replace(b"\r", LINE_FEED), b.stored) for b in blocks)
        if not (header := find_header(data[:_HEADER_BYTES], self.options)):
            if len(data) >= _HEADER_BYTES:
                raise bad_input("it starts with 1 MiB of empty rows. Remove them.")
            return self, chain([ByteBlock(b"", stored)], blocks)
        # Empty lines take the header's place. They are no records, and keep the lines' numbers.
        rest = data.split(LINE_FEED, header.lines)[header.lines :]
        first = ByteBlock(b"".join([LINE_FEED * header.lines, *rest]), stored)
        return TableSyntax(self.options, header), chain([first], blocks)

    def check_start(self, data: bytes, head: bytes) -> str | None:
        if count := self.header.titles:
            rows = "the row" if count == 1 else f"the {count} rows"
            return f"{rows} above the header on line {self.header.lines} went unread, as a title."
        return super().check_start(data, head)

    def cut_after(self, data: bytes | bytearray, start: int) -> int:
        cut = self._row_end(data, 0, start)
        self._refuse_endless_row(data, cut or len(data))
        return cut

    def next_cut(self, data: bytes, cut: int) -> int:
        return self._row_end(data, cut, cut)

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        options, header, lines = self.options, self.header, line_count(data)
        builder = BatchBuilder(options.on_error)
        if not (width := len(header.names)):
            return builder.finish(lines)
        self._refuse_endless_row(data, len(data))
        data = header.dialect.with_standard_quotes(data)
        columns, kept = header.text_columns(options), list(map(header.column, options.keep_fields))
        is_one_column = not (checked or options.joins_fields or kept)
        if is_one_column and (quick := quick_batch(data, header, columns[0], lines)):
            return quick
        is_current = not options.has_first_rules
        for line, end, cells in self._rows(data, checked=checked):
            invalid = None
            if checked:
                cells, invalid = self._unmasked(line, cells)
            if len(cells) != width:
                if "".join(cells).strip():
                    problem = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, not {width}"
                    fix = "Quote the cells that hold the delimiter or a line break"
                    builder.add_bad(line, problem, fix, None, [None] * len(kept))
            # With one column, only the quotes of "" tell an empty text from an empty row.
            elif (any(cells) or (is_current and width == 1)) and not (
                is_current and header.is_repeated_in(cells)
            ):
                text = options.text_of(_cells_at(columns, cells)).encode()
                if invalid:
                    builder.add_bad(*invalid, text, _cells_at(kept, cells))
                else:
                    builder.add(line, text, _cells_at(kept, cells))
                if end - line > 1:
                    self._refuse_merged_rows(line, cells)
        return builder.finish(lines)

    def _rows(self, data: bytes, *, checked: bool) -> Iterator[tuple[int, int, list[str]]]:
        """Yield each row's first line, the line after its last, and its cells."""
        lines = map(_masked if checked else bytes.decode, io.BytesIO(data))
        reader, line = self.header.dialect.reader(lines, strict=True), 0
        try:
            for cells in reader:
                yield line, reader.line_num, cells
                line = reader.line_num
        except (UnicodeDecodeError, parser().Error) as error:
            if not checked:
                raise InvalidTextError from None
            # No --on-error passes over this, since the quote may have swallowed many rows.
            fault = "is never closed" if "end of data" in str(error) else "closes inside its cell"
            problem = f"a quote in this row {fault}. Repair it. {_QUOTES_ARE_TEXT}"
            if b'\\"' in data:
                problem += ' If \\" is a quote, as Spark writes it, pass --quoting backslash.'
            raise bad_input(problem, line) from None

    def _unmasked(
        self, line: int, cells: list[str]
    ) -> tuple[list[str], tuple[int, str, str] | None]:
        """Undo `_masked`, and replace invalid bytes. Also return the fault, if there were any."""
        raw = [cell.replace(_MASKED_CR, "\r").encode(errors="surrogateescape") for cell in cells]
        invalid = None
        try:
            b",".join(raw).decode()
        except UnicodeDecodeError as error:
            invalid = self._invalid(line, error)
        return [cell.decode(errors="replace") for cell in raw], invalid

    def _refuse_merged_rows(self, line: int, cells: list[str]) -> None:
        """Two stray quotes in a TSV corpus can obey the rules, and join the rows between them."""
        is_settled = self.options.were_accepted or self.options.was_passed("quoting")
        if is_settled or self.header.dialect.delimiter != "\t" or len(cells) == 1:
            return
        tabs = [part.count("\t") for part in "\t".join(cells).split("\n") if part.strip("\r")]
        if tabs[1:] and set(tabs) == {len(cells) - 1}:
            raise bad_input(
                f"a quoted cell spans {len(tabs):,} lines that each look like a row. "
                f"{_QUOTES_ARE_TEXT} If it is one cell, pass --quoting standard.",
                line,
            )

    def _refuse_endless_row(self, data: bytes | bytearray, stop: int) -> None:
        dialect, start = self.header.dialect, 0
        while stop - start > _MOST_CELLS and not self.options.were_accepted:
            # A row that is so long takes in one of these places.
            probe = start + _MOST_CELLS // 2
            before = data.rfind(LINE_FEED, 0, probe) + 1
            start = data.find(LINE_FEED, probe) + 1 or len(data)
            if data.count(dialect.delimiter_bytes, before, start) < _MOST_CELLS:
                continue
            outside = bytes(data[:start])
            outside = dialect.quoted_cells().sub(b"", outside) if dialect.has_quoting else outside
            if outside[:-1].rpartition(LINE_FEED)[2].count(dialect.delimiter_bytes) >= _MOST_CELLS:
                problem = f"the row has over {_MOST_CELLS:,} cells. Repair it."
                raise bad_input(problem, data.count(LINE_FEED, 0, before))

    def _row_end(self, data: bytes | bytearray, outside: int, start: int) -> int:
        """Find the first row end after `start`. The place `outside` is not in a quoted cell."""
        quoted_cells = self.header.dialect.quoted_cells()
        while cut := data.find(LINE_FEED, max(start, outside)) + 1:
            if not self.header.dialect.has_quoting:
                break
            last = deque(quoted_cells.finditer(data, outside, cut), 1)
            if not last or last[0].end() < cut:
                break
            outside = next(quoted_cells.finditer(data, last[0].start())).end()
        return cut


def _ends_lines_in_cr(head: bytes) -> bool:
    """Recognise Excel's "CSV (Macintosh)", which has LF only inside cells."""
    if b"\r" not in head.partition(LINE_FEED)[0][:-1]:
        return False
    outside_quotes = b"".join(head.split(b'"')[::2])
    return b"\r" in outside_quotes and LINE_FEED not in outside_quotes


def _masked(line: bytes) -> str:
    return _LONE_CR.sub(_MASKED_CR, line.decode(errors="surrogateescape"))


def _cells_at(columns: list[Any], cells: list[str]) -> list[Any]:
    return [column if column is MISSING else cells[column] for column in columns]


def quick_batch(data: bytes, header: Header, column: int, lines: int) -> Batch | None:
    """Return the cells of one column, or None if the chunk needs Python's parser.

    pyarrow's parser is five times as fast. But it reads a stray quote, a lone CR, a NUL and a byte
    order mark in its own way, and does not say where a fault is. So it gets only chunks with none
    of these, and gives up on any with a fault.
    """
    dialect, width = header.dialect, len(header.names)
    if len(data) not in CHUNK_SIZES or not _is_ordinary(data, header):
        return None
    if not (columns := _columns(data, dialect, width)):
        return None
    starts = np.arange(len(columns[0][1]))  # This is the line of each row, and of the end.
    if starts[-1] != lines:
        for content, bounds in columns:
            if dialect.delimiter == "\t" and ord("\t") in content:
                return None  # Rows may have been merged.
            starts += np.searchsorted(np.flatnonzero(content == LINE_FEED[0]), bounds)
    filled = np.flatnonzero(np.diff(sum(bounds for _, bounds in columns)))
    content, bounds = columns[column]
    records = np.insert(content, bounds[filled + 1], END_OF_TEXT[0]).tobytes()
    return Batch(records, END_OF_TEXT, lines, starts[filled].tolist())


def _is_ordinary(data: bytes, header: Header) -> bool:
    dialect = header.dialect._replace(quoting="standard")
    first, delimiter = re.escape(header.names[0].encode()), re.escape(dialect.delimiter_bytes)
    # The header may recur, and a table of one column may have the row "".
    odd_row = rb'(?m)\n(?:(?:\xef\xbb\xbf)?"?%b"?(?:%b|\r?$)|""\r?$)' % (first, delimiter)
    if b"\0" in data or _UNUSED.encode() in data or data.startswith(BOM_UTF8):
        return False
    if _CR_WITHOUT_LF.search(data) or re.search(odd_row, LINE_FEED + data):
        return False
    if not (dialect.delimiter.isascii() or dialect.delimiter == NO_DELIMITER):
        return False
    return not header.dialect.has_quoting or set(dialect.quoted_cells().findall(data)) <= {b'"'}


def _columns(data: bytes, dialect: Dialect, width: int) -> list[tuple[Any, Any]] | None:
    """Return each column's bytes and bounds, or None for a ragged row or invalid UTF-8."""
    from pyarrow import csv

    names = list(map(str, range(width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=dialect.delimiter.replace(NO_DELIMITER, _UNUSED),
                quote_char=dialect.has_quoting and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    buffers = (column.combine_chunks().buffers() for column in table.columns)
    return [
        (np.frombuffer(content or b"", np.uint8, bounds[-1]), bounds)
        for _, offsets, content in buffers
        for bounds in [np.frombuffer(offsets, np.int32, len(table) + 1)]
    ]
