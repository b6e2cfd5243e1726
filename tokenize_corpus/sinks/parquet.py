"""Token ids as Parquet, one row a record."""

from collections.abc import Iterator
from pathlib import Path

from tokenize_corpus.core.errors import OutputError
from tokenize_corpus.core.tokens import ID_BYTES, IdArrays
from tokenize_corpus.sinks.files import OutputFile

_COLUMN = "input_ids"
# A row group ends with the row that brings it to this many ids plus rows. The file's bytes
# depend on its row groups, so they must not follow the chunks.
_ROW_GROUP_WEIGHT = 1 << 21


class ParquetWriter:
    def __init__(self, file: OutputFile) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self._name = file.name
        self._schema = pa.schema([(_COLUMN, pa.list_(pa.int32()))])
        self._writer = pq.ParquetWriter(
            pa.PythonFile(file, mode="w"),
            self._schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=False,
            write_statistics=False,
            column_encoding={f"{_COLUMN}.list.element": "BYTE_STREAM_SPLIT"},
        )
        self._ids = bytearray()
        self._lengths = bytearray()

    def write(self, rendered: IdArrays) -> None:
        self._ids += rendered.ids
        self._lengths += rendered.lengths
        while len(self._ids) + len(self._lengths) >= _ROW_GROUP_WEIGHT * ID_BYTES:
            self._write_row_group()

    def finish(self) -> None:
        if self._lengths:
            self._write_row_group()
        self._writer.close()

    def _write_row_group(self) -> None:
        import numpy as np
        import pyarrow as pa

        ids, lengths = self._ids, self._lengths
        ends = np.cumsum(np.frombuffer(lengths, np.int32), dtype=np.int64)
        weights = ends + np.arange(1, len(ends) + 1)
        rows = min(len(ends), int(np.searchsorted(weights, _ROW_GROUP_WEIGHT)) + 1)
        count = int(ends[rows - 1])
        if count > np.iinfo(np.int32).max:
            raise OutputError(f"{self._name}: a record has too many tokens for Parquet. Split it.")
        offsets = np.concatenate(([0], ends[:rows])).astype(np.int32)
        # From buffers, since pyarrow's other constructors import pandas if it is installed.
        values = pa.Array.from_buffers(pa.int32(), count, [None, pa.py_buffer(ids)])
        column = pa.Array.from_buffers(
            self._schema.types[0], rows, [None, pa.py_buffer(offsets)], children=[values]
        )
        self._writer.write_batch(
            pa.RecordBatch.from_arrays([column], schema=self._schema), row_group_size=rows
        )
        self._ids = ids[count * ID_BYTES :]
        self._lengths = lengths[rows * ID_BYTES :]


def read_arrays(path: Path) -> Iterator[IdArrays]:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        reader = pq.ParquetFile(file)
        for group in range(reader.num_row_groups):
            column = reader.read_row_group(group, [_COLUMN])[0].combine_chunks()
            yield IdArrays(
                column.flatten().to_numpy().tobytes(), column.value_lengths().to_numpy().tobytes()
            )
