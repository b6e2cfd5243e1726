"""The text of a Parquet file, a row group at a time, and any columns that are kept."""

from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.blocks import damaged
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, Segment
from tokenize_corpus.inputs.readers.columnar import (
    BATCH_BYTES,
    FEW_ROWS,
    Columns,
    KeptColumns,
    opened_for_pyarrow,
)
from tokenize_corpus.inputs.readers.strings import Values
from tokenize_corpus.inputs.readers.syntax import RECORD_SLACK
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import InputError

_READ_BYTES = 8 << 20


def segments(source: Input, options: ReadOptions, first: int) -> Iterator[Segment]:
    syntax = Values(options)
    try:
        parquet = _ParquetFile(source, options)
    except InputError as error:
        yield Segment(syntax, error, number=first)
        return
    starts = parquet.first_rows
    if not starts[-1]:
        yield Segment(syntax, iter(()), stored_end=source.size)
        return
    for group in range(first, len(starts) - 1):
        start, end = map(parquet.stored_before, starts[group : group + 2])
        yield Segment(syntax, parquet.blocks(group), True, start, end, starts[group], group)


def field_reader(source: Input, options: ReadOptions, row: int) -> KeptColumns:
    parquet = _ParquetFile(source, options)
    first = bisect_right(parquet.first_rows, row) - 1
    return KeptColumns(options.keep_fields, parquet.kept(first), row - parquet.first_rows[first])


class _ParquetFile:
    def __init__(self, source: Input, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._metadata: Any = None
        with self._opened() as reader:
            self._metadata = metadata = reader.metadata
            self._columns = Columns(source.name, reader.schema_arrow, options)
            leaves = [f"{metadata.schema.column(n).path}." for n in range(metadata.num_columns)]
        fields = tuple(f"{field}." for field in self._columns.text)
        self._text_leaves = [n for n, leaf in enumerate(leaves) if leaf.startswith(fields)]
        counts = (metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))
        # The first row of each group, and then the number of rows.
        self.first_rows: list[int] = list(accumulate(counts, initial=0))

    def stored_before(self, row: int) -> int:
        """Return the stored bytes before a row, as if all rows took an equal share of the file."""
        return self._source.size * row // self.first_rows[-1]

    def blocks(self, group: int) -> ByteBlocks:
        row, columns, waiting, size = self.first_rows[group], self._columns, [], 0
        for batch in self._batches(group, columns.text, self._batch_rows(group)):
            waiting.append(batch)
            size += batch.get_total_buffer_size()
            row += len(batch)
            # Short rows are gathered, since each block has a fixed cost.
            if size > BATCH_BYTES // 2 or row >= self.first_rows[group + 1]:
                for whole in pa.Table.from_batches(waiting).combine_chunks().to_batches():
                    for part in columns.slices(whole, columns.text, validate=False):
                        yield ByteBlock(columns.records_in(part), self.stored_before(row))
                waiting, size = [], 0
        if row != self.first_rows[group + 1]:
            raise damaged(self._source, f"{self._source.name} as Parquet: rows are missing")

    def kept(self, first_group: int) -> Generator[Any]:
        """Yield record batches of the kept fields, from that row group on."""
        for group in range(first_group, len(self.first_rows) - 1) if self._columns.kept else ():
            yield from map(
                self._columns.kept_in, self._batches(group, self._columns.kept, FEW_ROWS)
            )

    def _batches(self, group: int, fields: list[str], rows: int) -> Iterator[Any]:
        # A small group is read in one go, which saves a copy and, behind a URL, requests.
        is_small = self._metadata.row_group(group).total_byte_size <= _READ_BYTES
        with self._opened(0 if is_small else _READ_BYTES) as reader:
            yield from reader.iter_batches(rows, [group], fields, use_threads=False)

    def _batch_rows(self, number: int) -> int:
        group, limit = self._metadata.row_group(number), self._options.max_record_size
        sizes = (group.column(n).total_uncompressed_size for n in self._text_leaves)
        mean: int = sum(sizes) // (group.num_rows or 1)
        # A page is decompressed whole, so only this can refuse a value before it is read.
        # Statistics in the page headers may hold a value twice more.
        if mean > 3 * limit + RECORD_SLACK:
            raise InputError(
                f"{self._source.name}, from row {self.first_rows[number] + 1}: records are over "
                f"{format_size(limit)}. {Values.fix_for_size}"
            )
        # The mean says little where values repeat in a dictionary, or long ones follow short ones.
        return min(BATCH_BYTES // (mean + 1) + 1, FEW_ROWS)

    @contextmanager
    def _opened(self, buffer_size: int = 0) -> Iterator[Any]:
        with opened_for_pyarrow(self._source) as file:
            yield pq.ParquetFile(
                file,
                metadata=self._metadata,
                buffer_size=buffer_size,
                pre_buffer=False,
                page_checksum_verification=True,
            )
