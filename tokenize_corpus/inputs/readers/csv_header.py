"""Finds a table's delimiter and its header among its first rows."""

import io
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import Any, NamedTuple

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.options.inputs import Quoting
from tokenize_corpus.util.errors import NoTextError, bad_input
from tokenize_corpus.util.records import MISSING

# No decoded text holds this surrogate, so as a delimiter it leaves every row whole.
NO_DELIMITER = "\ud800"
# A tab comes first, since text holds one least often.
_DELIMITERS = "\t,;|"
_ROWS_SEARCHED = 20


class Dialect(NamedTuple):
    delimiter: str
    quoting: Quoting

    @property
    def has_quoting(self) -> bool:
        return self.quoting != "none"

    @property
    def delimiter_bytes(self) -> bytes:
        return self.delimiter.encode(errors="surrogatepass")

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        """Split lines into cells. They must have been through `with_standard_quotes`."""
        quoting = parser().QUOTE_MINIMAL if self.has_quoting else parser().QUOTE_NONE
        quote = '"' if self.has_quoting else None
        return parser().reader(
            lines, delimiter=self.delimiter, quotechar=quote, quoting=quoting, strict=strict
        )

    def quoted_cells(self) -> re.Pattern[bytes]:
        """Match a cell that starts with a quote. The group is one quote if it ends as it should."""
        delimiter = re.escape(self.delimiter_bytes)
        opening = rb'"(?:(?<=%b")|(?<![^\n]"))' % delimiter
        inside = rb'[^"]*(?:""[^"]*)*'
        if self.quoting == "backslash":
            inside = rb'[^"\\]*(?:(?:""|\\(?s:.))[^"\\]*)*'
        return re.compile(opening + inside + rb'("[^%b\r\n]?)?' % delimiter)

    def with_standard_quotes(self, data: bytes) -> bytes:
        """Undo Spark's escapes. The csv module would also drop backslashes outside of quotes."""
        if self.quoting != "backslash" or b"\\" not in data:
            return data
        unescaped = partial(re.compile(rb'\\(?:(")|(\\))').sub, rb"\1\1\2")
        return self.quoted_cells().sub(lambda cell: unescaped(cell[0]), data)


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
    names: list[str]
    # The lines up to the first record, and how many rows above the header were not empty.
    lines: int = 0
    titles: int = 0

    def column(self, field: str) -> Any:
        """Return the number of the column with that name, or MISSING."""
        return next(iter(_columns_named(field, self.names)), MISSING)

    def text_columns(self, options: ReadOptions) -> list[Any]:
        return options.find_fields(self.column, self.names.copy, "column")

    def is_repeated_in(self, cells: list[str]) -> bool:
        """Recognise the header of a further table, which was joined to this one with cat."""
        if cells[-1:] != self.names[-1:] and cells[0][:1] != "\ufeff":
            return False
        first = cells[0].removeprefix("\ufeff").strip('"')
        return [first, *cells[1:]] == self.names and bool(self.lines or cells[1:])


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
    dialects = [Dialect(d, options.quoting) for d in options.delimiter or _DELIMITERS]
    readings = {d: list(islice(_rows(head, d), _ROWS_SEARCHED)) for d in dialects}
    if not head.strip(f' \r\n"{options.delimiter or _DELIMITERS}'.encode()):
        return None
    if options.columns:
        header = _given_header(list(options.columns), readings)
    else:
        header = _header_with(options, readings) or _likely_header(readings)
    if len(header.names) == 1 and not options.delimiter:
        # A spreadsheet quotes only its own delimiter, which one column does not show.
        header = header._replace(dialect=header.dialect._replace(delimiter=NO_DELIMITER))
    _check_names(header, options)
    return header


def _rows(head: bytes, dialect: Dialect) -> Iterator[_Row]:
    lines = io.StringIO(dialect.with_standard_quotes(head).decode(errors="replace"), newline="\n")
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


def _header_with(options: ReadOptions, readings: _Readings) -> Header | None:
    """Return the first row that names the text's columns, if only titles are above it."""
    found, below_a_title = [], []
    for dialect, rows in readings.items():
        each = (Header(dialect, row.cells, row.end, number) for number, row in enumerate(rows))
        headers = [header for header in each if _names_text(header, options)]
        numbers = [header.titles for header in headers]
        if numbers and _are_titles(rows[: numbers[0]], rows[numbers[0]]):
            found.append(headers[0])
            if numbers[1:] and _is_below_a_title(rows, *numbers[:2]):
                below_a_title.append(headers[1])
    if below_a_title and not options.has_first_rules:
        return below_a_title[0]
    # A name alone on its line is a header under every delimiter, unless it is inside a cell.
    votes = Counter(header.lines for header in found)
    found = [h for h in found if len(h.names) > 1 or votes[h.lines] == len(readings)]
    header = min(found, key=lambda header: (header.lines, -len(header.names)), default=None)
    if header and header.titles and len(header.names) == 1 and not options.were_accepted:
        above = readings[header.dialect][header.titles - 1]
        if above.end == header.lines - 1 and not above.cells[0].startswith(("sep=", "#")):
            raise bad_input(
                "this may be the header, or one row of a table that has none. If it has none, pass "
                f"--columns {shlex.quote(options.text_fields[0])}. Else remove the rows above it.",
                above.end,
            )
    return header


def _names_text(header: Header, options: ReadOptions) -> bool:
    with suppress(NoTextError):
        return any(column is not MISSING for column in header.text_columns(options))
    return False


def _is_below_a_title(rows: list[_Row], title: int, header: int) -> bool:
    """Tell whether the first of two rows that name the text is only a title, such as `Text`."""
    width, below = len(rows[header].cells), rows[header + 1 :]
    fit = sum(len(row.cells) == width for row in below)
    are_titles = header <= title + 3 and all(row.filled == [0] for row in rows[title:header])
    return are_titles and len(rows[header].filled) > 1 and 2 * fit > len(below)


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
        raise bad_input(
            "some of its lines end in CR alone, and others do not. "
            "Save it again as CSV UTF-8, or convert it with: tr '\\r' '\\n'"
        )
    return max(firsts, key=lambda header: len(header.names))


def _given_header(names: list[str], readings: _Readings) -> Header:
    """Of a table that was split into files, the first has the header. That is no record."""
    dialect = _dialect_of_width(readings, len(names))
    first = next(iter(readings[dialect]), None)
    if first and len(names) > 1 and first.cells == names:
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
    raise bad_input(f"{problem} --delimiter.")


def _check_names(header: Header, options: ReadOptions) -> None:
    line = max(header.lines - 1, 0)
    try:
        columns = header.text_columns(options)
    except NoTextError as error:
        raise bad_input(
            f"{'. '.join(error.args)}, --delimiter and, for a table with no header, --columns. "
            "To read the file as plain text, pass --input-format text.",
            line,
        ) from None
    for field, column in zip(options.text_fields, columns, strict=True):
        if column is not MISSING and (count := len(_columns_named(field, header.names))) > 1:
            problem = f"{count} columns are named {field!r}. Rename all but one."
            raise bad_input(problem, line)
