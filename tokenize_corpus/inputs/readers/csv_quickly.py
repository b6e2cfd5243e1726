"""Splits a chunk of a table with pyarrow, whose parser is five times as fast as Python's.

It reads a stray quote, a lone CR, a NUL and a byte order mark in its own way, and does not say
where a fault is. So it gets only chunks with none of these, and gives up on any with a fault.
"""

import re
from codecs import BOM_UTF8
from typing import Any

from tokenize_corpus.inputs.batches import Batch
from tokenize_corpus.inputs.readers.columnar import bytes_and_bounds
from tokenize_corpus.inputs.readers.csv_dialect import NO_DELIMITER, Dialect
from tokenize_corpus.util.records import END_OF_TEXT, LINE_FEED

# A smaller chunk is not worth importing pyarrow for. Its blocks cannot be 2 GiB.
CHUNK_SIZES = range(1 << 18, 1 << 30)

_LONE_CR = re.compile(rb"\r(?!\n)")
_UNUSED = "\x01"


def quick_batch(data: bytes, dialect: Dialect, width: int, column: int, lines: int) -> Batch | None:
    """Return the cells of one column, or None if the chunk needs Python's parser."""
    if len(data) not in CHUNK_SIZES or not _is_ordinary(data, dialect):
        return None
    if not (columns := _columns(data, dialect, width)):
        return None
    import numpy as np

    starts = np.arange(len(columns[0][1]))  # This is the line of each row, and of the end.
    if starts[-1] != lines:
        for content, bounds in columns:
            if dialect.delimiter == "\t" and ord("\t") in content:
                return None  # Rows may have been merged, which calls for a warning.
            starts += np.searchsorted(np.flatnonzero(content == LINE_FEED[0]), bounds)
    filled = np.flatnonzero(np.diff(sum(bounds for _, bounds in columns)))
    content, bounds = columns[column]
    records = np.insert(content, bounds[filled + 1], END_OF_TEXT[0]).tobytes()
    return Batch(records, END_OF_TEXT, lines, starts[filled].tolist())


def _is_ordinary(data: bytes, dialect: Dialect) -> bool:
    if b"\0" in data or _UNUSED.encode() in data or data.startswith(BOM_UTF8):
        return False
    if _LONE_CR.search(data) or not (
        dialect.delimiter.isascii() or dialect.delimiter == NO_DELIMITER
    ):
        return False
    return not dialect.has_quoting or set(dialect.quoted_cells().findall(data)) <= {b'"'}


def _columns(data: bytes, dialect: Dialect, width: int) -> list[tuple[Any, Any]] | None:
    """Return each column's bytes and bounds, or None for a ragged row or invalid UTF-8."""
    import pyarrow as pa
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
    return [bytes_and_bounds(column.combine_chunks()) for column in table.columns]
