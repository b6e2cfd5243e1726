"""The text column of a Parquet file, a row group at a time, and any columns that are kept."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tokenize_corpus.core.errors import InputError
from tokenize_corpus.core.records import END_OF_TEXT, MISSING
from tokenize_corpus.core.sizes import format_size
from tokenize_corpus.sources.batches import UNDECODABLE
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.readers.base import (
    Block,
    Blocks,
    FieldReader,
    Input,
    InputFormat,
    Segment,
    unreadable,
)
from tokenize_corpus.sources.readers.fields import FIX_THE_FIELD, no_such_field
from tokenize_corpus.sources.readers.strings import blocks_of_strings
from tokenize_corpus.sources.readers.syntax import NOT_TEXT, RECORD_SLACK, Values
from tokenize_corpus.sources.stored_files import StoredFile

_BATCH_BYTES = 1 << 20
# Repeated values take no room in the file, so its sizes alone do not bound a batch.
_MOST_ROWS = 4096
_FIELD_ROWS = 512
# Parquet does not check its strings, so they may hold the bytes that mean something to us.
_RESERVED = bytes.maketrans(NOT_TEXT + END_OF_TEXT, UNDECODABLE * 2)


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
            parquet = _ParquetFile(source.name, source.file, options)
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
        return _KeptFields(source, options, row)


class _ParquetFile:
    def __init__(self, name: str, file: StoredFile, options: ReadOptions) -> None:
        self._name = name
        self._file = file
        self._options = options
        self._metadata = None
        with self._opened() as reader:
            self._metadata = metadata = reader.metadata
            fields = list(_fields_in(reader.schema_arrow, ()))
            self.field_paths = {".".join(path): path for path, _ in fields}
            self._check_text_field(fields)
            leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
        self._column = leaves.index(options.text_field)
        self.group_count: int = metadata.num_row_groups
        self._rows_before = [0]
        for number in range(self.group_count):
            self._rows_before.append(self._rows_before[-1] + metadata.row_group(number).num_rows)

    def stored_before(self, row: int) -> int:
        """The file's bytes are shared out evenly among its rows."""
        return self._file.size * row // (self._rows_before[-1] or 1)

    def first_row(self, group: int) -> int:
        return self._rows_before[group]

    def blocks(self, group: int) -> Blocks:
        row = self.first_row(group)
        with self._opened() as reader:
            for batch in reader.iter_batches(
                self._batch_rows(reader.metadata.row_group(group), row),
                row_groups=[group],
                columns=[self._options.text_field],
                use_threads=False,
            ):
                values = self._values_in(batch, self._options.text_field)
                row += len(values)
                yield Block(self._terminated(values), self.stored_before(row))

    def field_batches(self, fields: Sequence[str], first_row: int) -> Generator[Any, None, None]:
        """Record batches of these fields, from that row to the last."""
        import pyarrow as pa

        with self._opened() as reader:
            for group in range(self.group_count):
                row = self.first_row(group)
                if self.first_row(group + 1) <= first_row:
                    continue
                for batch in reader.iter_batches(
                    _FIELD_ROWS, row_groups=[group], columns=fields, use_threads=False
                ):
                    values = {field: self._values_in(batch, field) for field in fields}
                    yield pa.record_batch(values)[max(first_row - row, 0) :]
                    row += len(batch)

    def _values_in(self, batch: Any, field: str) -> Any:
        top, *inner = self.field_paths[field]
        values = batch.column(top)
        for name in inner:
            values = values.flatten()[values.type.get_field_index(name)]
        return values

    def _batch_rows(self, group: Any, first_row: int) -> int:
        mean: int = group.column(self._column).total_uncompressed_size // (group.num_rows or 1)
        limit = self._options.max_record_size
        # A page is decompressed whole, so only this can refuse a value before it is read.
        # Statistics in the page headers may hold a value twice more.
        if mean > 3 * limit + RECORD_SLACK:
            raise InputError(
                f"{self._name}, from row {first_row + 1}: records are over {format_size(limit)}. "
                "Split them, or raise --max-record-size if there is memory for them."
            )
        return min(_BATCH_BYTES // (mean + 1) + 1, _MOST_ROWS)

    def _terminated(self, values: Any) -> bytes:
        import numpy as np
        import pyarrow as pa

        if not values.null_count and values.type in (pa.string(), pa.large_string()):
            _, offsets, content = values.buffers()
            width = np.int32 if values.type == pa.string() else np.int64
            ends = np.frombuffer(offsets, width)[values.offset :][: len(values) + 1]
            data = np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]]
            if data.max(initial=0) < NOT_TEXT[0]:
                return np.insert(data, ends[1:] - ends[0], END_OF_TEXT[0]).tobytes()
        null = NOT_TEXT + f"the field {self._options.text_field!r} is null".encode()
        return b"".join(
            (null if value is None else value.translate(_RESERVED)) + END_OF_TEXT
            for value in values.cast(pa.large_binary()).to_pylist()
        )

    def _check_text_field(self, fields: list[tuple[tuple[str, ...], Any]]) -> None:
        import pyarrow as pa

        field = self._options.text_field
        leaves = {".".join(path): kind for path, kind in fields if not pa.types.is_struct(kind)}
        if field not in leaves:
            raise InputError(f"{self._name}: {no_such_field(field, [*leaves])}. {FIX_THE_FIELD}.")
        kind = leaves[field]
        plain = kind.value_type if pa.types.is_dictionary(kind) else kind
        if str(plain).removeprefix("large_").removesuffix("_view") not in (
            "string",
            "binary",
            "null",
        ):
            raise InputError(
                f"{self._name}: the field {field!r} is {kind}, not a string. {FIX_THE_FIELD}."
            )

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            file = self._file.open()
        except OSError as error:
            raise unreadable(self._name, error) from error
        with file:
            try:
                yield pq.ParquetFile(
                    file,
                    metadata=self._metadata,
                    buffer_size=_BATCH_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
            except (InputError, MemoryError):
                raise
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                self._file.check_unchanged(file)
                cause = str(error).partition("\n")[0].rstrip(". ")
                raise InputError(
                    f"cannot read {self._name} as Parquet: {cause}. Get a whole copy of it."
                ) from error
            self._file.check_unchanged(file)


def _fields_in(fields: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    import pyarrow as pa

    for field in fields:
        yield (*above, field.name), field.type
        if pa.types.is_struct(field.type):
            yield from _fields_in(field.type, (*above, field.name))


class _KeptFields:
    """Reads the kept columns from `first_row` on. Unlike the text, they bypass the workers."""

    def __init__(self, source: Input, options: ReadOptions, first_row: int) -> None:
        assert source.file
        parquet = _ParquetFile(source.name, source.file, options)
        self._wanted = options.keep_fields
        self._present = [name for name in self._wanted if name in parquet.field_paths]
        self._batches = parquet.field_batches(self._present, first_row)
        self._rest: Any = ()

    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
        import pyarrow as pa

        batches = []
        while rows and self._present:
            self._rest = self._rest if len(self._rest) else next(self._batches)
            batches.append(self._rest[:rows])
            self._rest = self._rest[rows:]
            rows -= len(batches[-1])
        found = {}
        if batches:
            table = pa.Table.from_batches(batches)
            if len(chosen) < len(table):
                table = table.take(pa.array(chosen, pa.int64()))
            found = {name: table[name].combine_chunks() for name in self._present}
        return [found.get(name, [MISSING] * len(chosen)) for name in self._wanted]

    def close(self) -> None:
        self._batches.close()
