"""Token ids as Parquet, with any further columns beside them."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenize_corpus.formats.base import Block, Format, Reader, Rows, StoredShard, rows_of_arrays
from tokenize_corpus.formats.parquet_joiner import ParquetJoiner
from tokenize_corpus.rows import ID_BYTES, LENGTH_BYTES, IdArrays, Tokens
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import OutputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

IDS_COLUMN = "input_ids"
# A row group ends with the row that brings it to this weight, of which an id has 1. The file's
# bytes depend on its row groups, so they must not follow the chunks.
_ROW_GROUP_WEIGHT = 1 << 21
# Further columns may be large where the text is small, so they limit the rows of a group.
_WEIGHT_WITH_COLUMNS = 128


@dataclass(frozen=True)
class ParquetFormat(Format):
    # Gives the Arrow fields of `IdArrays.columns`, which may be known only once work has begun.
    further_fields: Callable[[], list[Any]] = list
    # So many threads encode row groups. With none, the caller of `write` does.
    threads: int = 0

    name = "parquet"
    shard_suffix = ".parquet"
    appendable = False
    writes_as_rendered = False
    # pyarrow writes its version into every file.
    writer_modules = ("pyarrow",)
    dtype = "int32"

    def render(self, tokens: Tokens) -> IdArrays:
        return tokens.arrays()

    def writer(self, file: OutputFile) -> "_ParquetWriter":
        return _ParquetWriter(file, self.further_fields(), self.threads)

    def reader(self, shard: StoredShard) -> Reader:
        return _ParquetReader(shard)


def int32_lists(offsets: "NDArray[Any]", values: Any) -> Any:
    """Build a list array from buffers, since pyarrow's other constructors import pandas."""
    return _lists(offsets, _int32s(values, int(offsets[-1])))


def _int32s(values: Any, count: int) -> Any:
    import pyarrow as pa

    return pa.Array.from_buffers(pa.int32(), count, [None, pa.py_buffer(values)])


def _lists(offsets: "NDArray[Any]", flat: Any) -> Any:
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets.astype("int32"))]
    return pa.Array.from_buffers(pa.list_(pa.int32()), len(offsets) - 1, buffers, children=[flat])


def row_groups(shard: StoredShard) -> Iterator[Any]:
    """Yield each row group as an Arrow table, with all its columns."""
    import pyarrow.parquet as pq

    with shard.open() as file:
        reader = pq.ParquetFile(file, pre_buffer=False)
        for group in range(reader.num_row_groups):
            yield reader.read_row_group(group, use_threads=False)


class _ParquetWriter:
    def __init__(self, file: OutputFile, further_fields: list[Any], threads: int) -> None:
        import pyarrow as pa

        self._label = file.label
        self._schema = pa.schema([(IDS_COLUMN, pa.list_(pa.int32())), *further_fields])
        self._joiner = ParquetJoiner(file)
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads) if threads else None
        self._encoding: deque[Future[memoryview]] = deque()
        self._row_weight = _WEIGHT_WITH_COLUMNS if further_fields else 1
        # The rows that wait for their group to be full. The ids and each column are Arrow arrays.
        self._lengths = bytearray()
        self._ids: list[Any] = []
        self._id_count = 0
        self._columns: list[list[Any]] = [[] for _ in further_fields]

    def write(self, rendered: IdArrays) -> None:
        self._ids.append(_int32s(rendered.ids, len(rendered.ids) // ID_BYTES))
        self._id_count += len(self._ids[-1])
        self._lengths += rendered.lengths
        for waiting, values in zip(self._columns, rendered.columns, strict=True):
            waiting.append(values)
        while self._weight() >= _ROW_GROUP_WEIGHT:
            self._write_row_group()

    def finish(self) -> None:
        if self._lengths:
            self._write_row_group()
        self._add_encoded(leaving=0)
        if self._pool:
            self._pool.shutdown()
        if self._joiner.is_empty:
            self._joiner.add(_encoded(self._schema))
        self._joiner.finish()

    def _weight(self) -> int:
        return self._id_count + len(self._lengths) // LENGTH_BYTES * self._row_weight

    def _write_row_group(self) -> None:
        import numpy as np
        import pyarrow as pa

        ends = np.cumsum(np.frombuffer(self._lengths, np.int32), dtype=np.int64)
        weights = ends + np.arange(1, len(ends) + 1) * self._row_weight
        rows = min(len(ends), int(np.searchsorted(weights, _ROW_GROUP_WEIGHT)) + 1)
        count = int(ends[rows - 1])
        if count > np.iinfo(np.int32).max:
            raise OutputError(f"{self._label}: a record has too many tokens for Parquet. Split it.")
        ids, further = pa.chunked_array(self._ids), list(map(pa.chunked_array, self._columns))
        group = _Group(np.concatenate(([0], ends[:rows])), ids[:count], [c[:rows] for c in further])
        self._ids, self._id_count = ids[count:].chunks, self._id_count - count
        self._lengths = self._lengths[rows * LENGTH_BYTES :]
        self._columns = [column[rows:].chunks for column in further]
        if self._pool:
            self._add_encoded(leaving=self._threads - 1)
            self._encoding.append(self._pool.submit(_encoded, self._schema, group))
        else:
            self._joiner.add(_encoded(self._schema, group))

    def _add_encoded(self, *, leaving: int) -> None:
        while len(self._encoding) > leaving:
            self._joiner.add(self._encoding.popleft().result())


class _Group(NamedTuple):
    offsets: "NDArray[Any]"
    # These are Arrow's chunked arrays.
    ids: Any
    further: list[Any]


def _encoded(schema: Any, group: _Group | None = None) -> memoryview:
    """Return a Parquet file of one row group, or of none. pyarrow does this without the GIL."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Arrow's own allocator would hold on to about 25 MB more.
    pool = pa.system_memory_pool()
    sink = pa.BufferOutputStream(pool)
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=False,
        write_statistics=False,
        write_page_index=False,
        column_encoding={f"{IDS_COLUMN}.list.element": "BYTE_STREAM_SPLIT"},
        memory_pool=pool,
    ) as writer:
        if group:
            flat = pa.concat_arrays([_int32s(b"", 0), *group.ids.chunks], pool)
            ids = _lists(group.offsets, flat)
            table = pa.Table.from_arrays([ids, *group.further], schema=schema)
            writer.write_table(table.combine_chunks(pool), row_group_size=len(table))
    return memoryview(sink.getvalue()).cast("B")


class _ParquetReader(Reader):
    def __init__(self, shard: StoredShard) -> None:
        self._shard = shard

    def blocks(self) -> Iterator[Rows]:
        return map(self._rows, range(self._metadata.num_row_groups))

    def arrays(self, rows: range) -> Iterator[Block]:
        import numpy as np

        for group, (first, end) in enumerate(pairwise(self._first_rows)):
            if first < rows.stop and rows.start < end:
                arrays = self._arrays(group)
                block = Block(*(np.frombuffer(each, np.int32) for each in arrays[:2]))
                yield block.part(max(rows.start - first, 0), rows.stop - first)

    def lengths(self, rows: range) -> Iterator["NDArray[Any]"]:
        return (block.lengths for block in self.arrays(rows))

    def rows_around(self, row: int) -> tuple[int, list[bytes]]:
        group = bisect_right(self._first_rows, row) - 1
        return self._first_rows[group], self._rows(group).rows

    def row_count(self) -> int:
        return self._first_rows[-1]

    @cached_property
    def _metadata(self) -> Any:
        import pyarrow.parquet as pq

        with self._shard.open() as file:
            return pq.read_metadata(file)

    @cached_property
    def _first_rows(self) -> list[int]:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return list(accumulate((group.num_rows for group in groups), initial=0))

    def _rows(self, group: int) -> Rows:
        return rows_of_arrays(self._arrays(group), ParquetFormat.dtype)

    def _arrays(self, group: int) -> IdArrays:
        import numpy as np
        import pyarrow.parquet as pq

        # No threads: a DataLoader forks, and those of Arrow's pools would be missing.
        with self._shard.open() as file:
            reader = pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
            table = reader.read_row_group(group, [IDS_COLUMN], use_threads=False)
        column = table[0].combine_chunks()
        _, offsets, _, ids = column.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(column) + 1)
        return IdArrays(bytes(ids or b"")[: int(bounds[-1]) * ID_BYTES], np.diff(bounds).tobytes())
