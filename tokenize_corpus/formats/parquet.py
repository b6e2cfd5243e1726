"""Token ids as Parquet, with labels if they are masked, and with any further columns."""

import glob
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

from tokenize_corpus.formats.base import (
    CreateSideFile,
    Format,
    Reader,
    StoredShard,
    TrainerFiles,
    Writer,
)
from tokenize_corpus.formats.parquet_joiner import ParquetJoiner
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import OutputError
from tokenize_corpus.util.lazy import np, pa, pq

IDS_COLUMN = "input_ids"
# Packed rows have one of these columns: where their documents start, or how long those are.
DOCUMENT_STARTS, SEQUENCE_LENGTHS = "document_starts", "seq_lengths"
# Masked rows have both of these, as transformers names them.
MASK_COLUMNS = _ATTENTION, _LABELS = "attention_mask", "labels"
NO_LOSS = -100
# A row group ends with the row that brings it to this weight, of which an id has 1. The file's
# bytes depend on its row groups, so they must not follow the chunks.
_ROW_GROUP_WEIGHT = 1 << 21
# Further columns may be large where the text is small, so they limit the rows of a group.
_WEIGHT_WITH_COLUMNS = 128
_MOST_IDS = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class ParquetFormat(Format):
    name: str = "parquet"
    shard_suffix: str = ".parquet"
    dtype: str = "int32"
    # Gives the Arrow fields of further columns, which may be known only once work has begun.
    further_fields: Callable[[], list[Any]] = list
    # So many threads encode row groups. With none, the caller of `write` does.
    threads: int = 0

    holds_mask = holds_columns = True
    appendable = writes_as_rendered = False
    # pyarrow writes its version into every file.
    writer_modules = ("pyarrow",)

    def with_columns(self, fields: Callable[[], list[Any]], workers: int) -> Self:
        # Encoding Parquet takes about a third as long as tokenizing.
        return replace(self, further_fields=fields, threads=0 if workers == 1 else -(-workers // 3))

    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer:
        return _ParquetWriter(file, self)

    def reader(self, shard: StoredShard) -> Reader:
        return _ParquetReader(shard, [IDS_COLUMN, *[_LABELS] * self.has_mask])

    def trainer_line(self, files: TrainerFiles) -> str:
        # `datasets` takes these names for patterns.
        names = [glob.escape(str(path)) for path in files.paths]
        if files.manifest.is_sharded:
            names = [f"{glob.escape(str(files.folder))}/part-*.parquet"]
        line = f"datasets.load_dataset('parquet', data_files={names!r})"
        # TRL would cut each row after 1,024 tokens, and leave its `seq_lengths` as they are.
        return f"{line}  # TRL needs max_length=None" if self.has_mask else line


def arrow_array(values: "Array | Rows", kind: Any) -> Any:
    """Build an array of integers, or of lists of them, from buffers.

    pyarrow's other constructors import pandas, which takes longer than a small run.
    """
    if isinstance(values, Rows):
        buffers = [None, pa.py_buffer(values.offsets.astype("int32"))]
        items = arrow_array(values.ids, kind.value_type)
        return pa.Array.from_buffers(kind, len(values), buffers, children=[items])
    typed = values.astype(str(kind), copy=False)
    return pa.Array.from_buffers(kind, len(typed), [None, pa.py_buffer(typed)])


def labels_of(rows: Rows) -> Array:
    """Return each id where it is trained, and -100 elsewhere. The trainer shifts them itself."""
    return np.where(rows.trained, rows.ids.astype(np.int32, copy=False), np.int32(NO_LOSS))


class _ParquetWriter:
    def __init__(self, file: OutputFile, chosen: ParquetFormat) -> None:
        kinds = {IDS_COLUMN: pa.int32()}
        if chosen.has_mask:
            kinds |= {_ATTENTION: pa.int8(), _LABELS: pa.int32()}
        own, further = [(n, pa.list_(kind)) for n, kind in kinds.items()], chosen.further_fields()
        self._schema = pa.schema([*own, *further])
        self._has_mask = chosen.has_mask
        self._label = file.label
        self._joiner = ParquetJoiner(file)
        self._threads = chosen.threads
        self._pool = ThreadPoolExecutor(chosen.threads) if chosen.threads else None
        self._encoding: deque[Future[memoryview]] = deque()
        self._row_weight = _WEIGHT_WITH_COLUMNS if further else 1
        # The rows that wait for their group to be full, and their weight.
        self._waiting: list[Rows] = []
        self._weight = 0

    def write(self, rows: Rows) -> None:
        if self._has_mask:
            ones = Rows(np.ones(rows.tokens, np.int8), rows.lengths)
            labels = Rows(labels_of(rows), rows.lengths)
            rows = rows.with_columns({_ATTENTION: ones, _LABELS: labels})
        while rows:
            weights = self._weight + (rows.lengths + self._row_weight).cumsum()
            count = min(len(rows), int(np.searchsorted(weights, _ROW_GROUP_WEIGHT)) + 1)
            self._waiting.append(rows[:count])
            self._weight, rows = int(weights[count - 1]), rows[count:]
            if self._weight >= _ROW_GROUP_WEIGHT:
                self._write_row_group()

    def finish(self) -> None:
        if self._waiting:
            self._write_row_group()
        self._add_encoded(leaving=0)
        if self._pool:
            self._pool.shutdown()
        if self._joiner.is_empty:
            self._joiner.add(_encoded(self._schema))
        self._joiner.finish()

    def _write_row_group(self) -> None:
        group, self._waiting, self._weight = self._waiting, [], 0
        if sum(rows.tokens for rows in group) > _MOST_IDS:
            raise OutputError(f"{self._label}: a record has too many tokens for Parquet. Split it.")
        if self._pool:
            self._add_encoded(leaving=self._threads - 1)
            self._encoding.append(self._pool.submit(_encoded, self._schema, group))
        else:
            self._joiner.add(_encoded(self._schema, group))

    def _add_encoded(self, *, leaving: int) -> None:
        while len(self._encoding) > leaving:
            self._joiner.add(self._encoding.popleft().result())


def _encoded(schema: Any, group: list[Rows] | None = None) -> memoryview:
    """Return a Parquet file of one row group, or of none. pyarrow does this without the GIL."""
    # Arrow's own allocator would hold on to about 25 MB more.
    pool = pa.system_memory_pool()
    sink = pa.BufferOutputStream(pool)
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=False,  # This leaves the plain encoding, which every reader knows.
        write_statistics=False,
        write_page_index=False,
        memory_pool=pool,
    ) as writer:
        if group:
            table = _table(Rows.joined(group), schema)
            writer.write_table(table, row_group_size=len(table))
    return memoryview(sink.getvalue()).cast("B")


def _table(rows: Rows, schema: Any) -> Any:
    columns = [(rows.columns | {IDS_COLUMN: rows})[name] for name in schema.names]
    arrays = [
        values if isinstance(values, pa.Array) else arrow_array(values, kind)
        for values, kind in zip(columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


class _ParquetReader(Reader):
    def __init__(self, shard: StoredShard, own_columns: list[str]) -> None:
        super().__init__(shard)
        self._own_columns = own_columns

    def rows(self, wanted: range) -> Iterator[Rows]:
        for group, (first, end) in enumerate(pairwise(self._first_rows)):
            if first < wanted.stop and wanted.start < end:
                yield self._read(group)[max(wanted.start - first, 0) : wanted.stop - first]

    def all_rows(self) -> Iterator[Rows]:
        return (self._read(n, with_columns=True) for n in range(self._metadata.num_row_groups))

    def rows_around(self, row: int) -> tuple[int, Rows]:
        group = bisect_right(self._first_rows, row) - 1
        return self._first_rows[group], self._read(group)

    def row_count(self) -> int:
        return self._first_rows[-1]

    @cached_property
    def _metadata(self) -> Any:
        with self._shard.open() as file:
            return pq.read_metadata(file)

    @cached_property
    def _first_rows(self) -> list[int]:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return list(accumulate((group.num_rows for group in groups), initial=0))

    def _read(self, group: int, *, with_columns: bool = False) -> Rows:
        # No threads: a DataLoader forks, and those of Arrow's pools would be missing.
        with self._shard.open() as file:
            reader = pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
            names = None if with_columns else self._own_columns
            table = reader.read_row_group(group, names, use_threads=False)
        columns = {name: _column(table[name].combine_chunks()) for name in table.column_names}
        rows: Rows = columns.pop(IDS_COLUMN)
        if _LABELS in self._own_columns:
            labels = columns.pop(_LABELS)
            rows = rows.with_mask(labels.ids != NO_LOSS)
            if (labels.lengths != rows.lengths).any() or (labels.ids != labels_of(rows)).any():
                raise ValueError("the labels do not fit the ids")
        return rows.with_columns(columns)


def _column(array: Any) -> Any:
    """Return an Arrow array of lists of int32 as `Rows`, and any other as it is."""
    if array.type != pa.list_(pa.int32()) or array.null_count or array.values.null_count:
        return array
    _, offsets, _, values = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1)
    return Rows(np.frombuffer(values or b"", np.int32, bounds[-1]), np.diff(bounds))
