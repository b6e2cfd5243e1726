"""The text column of a Parquet file, a row group at a time, and any columns that are kept."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import FieldReader, Input, InputFormat, Segment
from tokenize_corpus.inputs.readers.columnar import (
    BATCH_BYTES,
    FEW_ROWS,
    Columns,
    KeptColumns,
    opened_for_pyarrow,
)
from tokenize_corpus.inputs.readers.syntax import RECORD_SLACK, Values, blocks_of_strings
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.sizes import format_size

# Rows are read about this much at a time, going by their mean size as stored.
_READ_BYTES = 1 << 17
_REQUEST_BYTES = 8 << 20


class ParquetInput(InputFormat):
    name = "parquet"
    suffixes = (".parquet", ".pq")
    has_fields = True

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        assert source.file
        syntax = Values(options)
        try:
            parquet = _ParquetFile(source, options)
        except InputError as error:
            yield Segment(index, first, syntax, error)
            return
        if not parquet.first_row(parquet.group_count):
            yield Segment(index, 0, syntax, blocks_of_strings([]), stored_end=source.file.size)
            return
        for number in range(first, parquet.group_count):
            start, end = (parquet.stored_before(parquet.first_row(n)) for n in (number, number + 1))
            blocks, before = parquet.blocks(number), parquet.first_row(number)
            yield Segment(index, number, syntax, blocks, True, start, end, before)

    def is_divisible(self, source: Input, options: ReadOptions) -> bool:
        return True

    def field_reader(self, source: Input, options: ReadOptions, row: int) -> FieldReader:
        parquet = _ParquetFile(source, options)
        return KeptColumns(options.keep_fields, parquet.columns.kept, parquet.kept_batches(row))


class _ParquetFile:
    def __init__(self, source: Input, options: ReadOptions) -> None:
        assert source.file
        self._source = source
        self._size = source.file.size
        self._options = options
        self._metadata = None
        with self._opened() as reader:
            self._metadata = metadata = reader.metadata
            self.columns = Columns(source.name, reader.schema_arrow, options)
            leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
        self._text_leaves = [
            number
            for number, leaf in enumerate(leaves)
            if any(f"{leaf}.".startswith(f"{field}.") for field in self.columns.text)
        ]
        self.group_count: int = metadata.num_row_groups
        self._rows_before = [0]
        for number in range(self.group_count):
            self._rows_before.append(self._rows_before[-1] + metadata.row_group(number).num_rows)

    def stored_before(self, row: int) -> int:
        """Return the stored bytes before a row, as if all rows took an equal share of the file."""
        return self._size * row // (self._rows_before[-1] or 1)

    def first_row(self, group: int) -> int:
        return self._rows_before[group]

    def blocks(self, group: int) -> ByteBlocks:
        row = self.first_row(group)
        with self._opened() as reader:
            for batch in reader.iter_batches(
                self._batch_rows(reader.metadata.row_group(group), row),
                row_groups=[group],
                columns=self.columns.text,
                use_threads=False,
            ):
                is_large = batch.get_total_buffer_size() > 2 * BATCH_BYTES
                for part in self.columns.slices(batch, self.columns.text) if is_large else [batch]:
                    row += len(part)
                    yield ByteBlock(self.columns.records_in(part), self.stored_before(row))

    def kept_batches(self, first_row: int) -> Generator[Any, None, None]:
        """Yield record batches of the kept fields, from that row to the last."""
        with self._opened() as reader:
            for group in range(self.group_count):
                row = self.first_row(group)
                if self.first_row(group + 1) <= first_row:
                    continue
                for batch in reader.iter_batches(
                    FEW_ROWS, row_groups=[group], columns=self.columns.kept, use_threads=False
                ):
                    yield self.columns.kept_in(batch)[max(first_row - row, 0) :]
                    row += len(batch)

    def _batch_rows(self, group: Any, first_row: int) -> int:
        sizes = (group.column(n).total_uncompressed_size for n in self._text_leaves)
        mean: int = sum(sizes) // (group.num_rows or 1)
        limit = self._options.max_record_size
        # A page is decompressed whole, so only this can refuse a value before it is read.
        # Statistics in the page headers may hold a value twice more.
        if mean > 3 * limit + RECORD_SLACK:
            raise InputError(
                f"{self._source.name}, from row {first_row + 1}: records are over "
                f"{format_size(limit)}. Split them, or raise --max-record-size if there is "
                "memory for them."
            )
        # The mean says little where values repeat in a dictionary, or long ones follow short ones.
        return min(_READ_BYTES // (mean + 1) + 1, FEW_ROWS)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with opened_for_pyarrow(self._source) as file:
            yield pq.ParquetFile(
                file,
                metadata=self._metadata,
                buffer_size=BATCH_BYTES if self._source.status else _REQUEST_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
