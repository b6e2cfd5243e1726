"""Finds a table's delimiter and its header among its first rows."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import Any, NamedTuple

from tokenize_corpus.inputs.batches import no_such_field
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.util.errors import InputError, RecordError

# No decoded text holds this surrogate, so as a delimiter it leaves every row whole.
NO_DELIMITER = "\ud800"
# A tab comes first, since text holds one least often.
_DELIMITERS = "\t,;|"
_ROWS_SEARCHED = 20


class Dialect(NamedTuple):
    delimiter: str
    has_quoting: bool

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        quoting = parser().QUOTE_MINIMAL if self.has_quoting else parser().QUOTE_NONE
        quote = '"' if self.has_quoting else None
        return parser().reader(
            lines, delimiter=self.delimiter, quotechar=quote, quoting=quoting, strict=strict
        )

    def quoted_cells(self) -> re.Pattern[bytes]:
        """Match a cell that starts with a quote. The group is one quote if it ends as it should."""
        delimiter = re.escape(self.delimiter.encode(errors="surrogatepass"))
        opening = rb'"(?:(?<=%b")|(?<![^\n]"))' % delimiter
        return re.compile(opening + rb'[^"]*(?:""[^"]*)*("[^%b\r\n]?)?' % delimiter)


@cache
def parser() -> Any:
    """Load a private copy of csv's parser, so that lifting its limit on cells affects only us."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(sys.maxsize)
    return module


class Header(NamedTuple):
    dialect: Dialect
    names: Sequence[str]
    # The lines up to the first record, and how many rows above the header were not empty.
    lines: int = 0
    titles: int = 0

    def column(self, field: str) -> int | None:
        return next(iter(_columns_named(field, self.names)), None)


class _Row(NamedTuple):
    cells: list[str]
    # It takes the lines from `start` up to `end`, counted from 0.
    start: int
    end: int

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell.strip()]


# The first rows that are not empty, under each dialect that the table may have.
_Readings = dict[Dialect, list[_Row]]


def find_header(head: bytes, options: ReadOptions) -> Header | None:
    """Return the header in a table's first bytes, or None if they hold no row at all."""
    dialects = [Dialect(d, options.quoting != "none") for d in options.delimiter or _DELIMITERS]
    readings = {d: list(islice(_rows(head, d), _ROWS_SEARCHED)) for d in dialects}
    if not head.strip(f' \r\n"{options.delimiter or _DELIMITERS}'.encode()):
        return None
    if options.columns:
        header = _given_header(options.columns, readings)
    else:
        header = _header_with(options.text_fields, readings) or _likely_header(readings)
    if len(header.names) == 1 and not options.delimiter:
        # A spreadsheet quotes only its own delimiter, which one column does not show.
        header = header._replace(dialect=header.dialect._replace(delimiter=NO_DELIMITER))
    _check_names(header, options)
    return header


def _rows(head: bytes, dialect: Dialect) -> Iterator[_Row]:
    lines = (line.decode(errors="replace") for line in io.BytesIO(head))
    reader, start = dialect.reader(lines, strict=False), 0
    with suppress(parser().Error):
        for cells in reader:
            if (row := _Row(cells, start, reader.line_num)).filled:
                yield row
            start = reader.line_num


def _columns_named(field: str, names: Sequence[str]) -> list[int]:
    """Return the columns of exactly that name, or else those that differ in case or padding."""
    exact = [column for column, name in enumerate(names) if name == field]
    plain = field.strip().casefold()
    return exact or [n for n, name in enumerate(names) if name.strip().casefold() == plain]


def _header_with(fields: Sequence[str], readings: _Readings) -> Header | None:
    """Return the first row that names all `fields`, if only titles are above it."""
    found = []
    for dialect, rows in readings.items():
        for number, row in enumerate(rows):
            if all(_columns_named(field, row.cells) for field in fields):
                if _are_titles(rows[:number], row):
                    found.append(Header(dialect, row.cells, row.end, number))
                break
    # A name alone on its line is a header under every delimiter, unless it is inside a cell.
    votes = Counter(header.lines for header in found)
    found = [h for h in found if len(h.names) > 1 or votes[h.lines] == len(readings)]
    return min(found, key=lambda header: (header.lines, -len(header.names)), default=None)


def _are_titles(above: list[_Row], header: _Row) -> bool:
    """Tell titles from the start of a table, one of whose cells happens to say `text`."""
    as_wide = [
        row
        for row in above
        if len(row.cells) == len(header.cells)
        and len(row.filled) > 1
        and row.filled[-1] >= header.filled[-1]
    ]
    return not as_wide or (len(as_wide) == 1 and above[-1].end < header.start)


def _likely_header(readings: _Readings) -> Header:
    """Guess the header of a table that lacks a field, so that a message can list its columns."""
    shapes = Counter(
        (dialect, len(row.cells))
        for dialect, rows in readings.items()
        for row in rows
        if len(row.filled) > 1
    )
    for (dialect, width), count in shapes.most_common(1):
        if 2 * count > len(readings[dialect]):
            row = next(r for r in readings[dialect] if len(r.cells) == width and r.filled[1:])
            return Header(dialect, row.cells, row.end)
    firsts = [Header(d, rows[0].cells, rows[0].end) for d, rows in readings.items() if rows]
    if not firsts:
        raise RecordError(
            InputError,
            0,
            "some of its lines end in CR alone, and others do not. "
            "Save it again as CSV UTF-8, or convert it with: tr '\\r' '\\n'",
        )
    return max(firsts, key=lambda header: len(header.names))


def _given_header(names: tuple[str, ...], readings: _Readings) -> Header:
    """Of a table that was split into files, the first has the header. That is no record."""
    dialect = _dialect_of_width(readings, len(names))
    first = next(iter(readings[dialect]), None)
    if first and len(names) > 1 and tuple(first.cells) == names:
        return Header(dialect, names, first.end)
    return Header(dialect, names)


def _dialect_of_width(readings: _Readings, width: int) -> Dialect:
    """Choose the delimiter under which most rows have `width` cells."""
    fits = {d: sum(len(row.cells) == width for row in rows) for d, rows in readings.items()}
    best = [dialect for dialect, count in fits.items() if count == max(fits.values())]
    if len(best) == 1 or width == 1 or (best[0].delimiter == "\t" and fits[best[0]]):
        return best[0]
    if not fits[best[0]]:
        problem = f"no delimiter gives its rows {width} cells. Check --columns, or pass"
    else:
        either = " or ".join(repr(dialect.delimiter) for dialect in best)
        problem = f"its delimiter may be {either}. Choose one with"
    raise RecordError(InputError, 0, f"{problem} --delimiter.")


def _check_names(header: Header, options: ReadOptions) -> None:
    line = max(header.lines - 1, 0)
    for field in options.text_fields:
        columns = _columns_named(field, header.names)
        if not columns:
            raise RecordError(
                InputError,
                line,
                f"{no_such_field(field, list(header.names), 'column')}. {options.field_fix}, "
                "--delimiter and, for a table with no header, --columns. "
                "To read the file as plain text, pass --input-format text.",
            )
        if len(columns) > 1:
            raise RecordError(
                InputError, line, f"{len(columns)} columns are named {field!r}. Rename all but one."
            )
