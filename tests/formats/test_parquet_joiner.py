"""A Parquet file whose row groups are encoded apart has the bytes that pyarrow alone writes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokenize_corpus import encode


def written_by_pyarrow(path):
    reader, sink = pq.ParquetFile(path), pa.BufferOutputStream()
    schema = reader.schema_arrow.set(0, pa.field("input_ids", pa.list_(pa.int32())))
    options = {"compression": "zstd", "compression_level": 1, "write_statistics": False}
    with pq.ParquetWriter(sink, schema, use_dictionary=False, **options) as writer:
        for group in range(reader.num_row_groups):
            writer.write_table(reader.read_row_group(group).cast(schema))
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("workers", [1, 7])
@pytest.mark.parametrize("columns", [False, True])
def test_many_row_groups(workers, columns, right_ids, model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.formats.parquet._ROW_GROUP_WEIGHT", 700)
    options = {"model": model, "eos": True, "chunk_size": 2000, "provenance": columns}
    encode("in.txt", "out.parquet", workers=workers, **options)
    assert pq.ParquetFile("out.parquet").num_row_groups > 15  # Thrift writes longer lists anew.
    assert pq.read_table("out.parquet")["input_ids"].to_pylist() == right_ids
    assert Path("out.parquet").read_bytes() == written_by_pyarrow("out.parquet")


@pytest.mark.parametrize("text", ["", "\n\n"])
def test_no_row_or_no_id(text, work, model):
    Path("in.txt").write_text(text)
    encode("in.txt", "out.parquet", model=model)
    assert pq.read_table("out.parquet")["input_ids"].to_pylist() == [[]] * len(text)
    assert Path("out.parquet").read_bytes() == written_by_pyarrow("out.parquet")
