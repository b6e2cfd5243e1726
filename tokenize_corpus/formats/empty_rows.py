"""Adds records with no token, which got no shard in their own unit, to a neighbouring shard."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.shards import Files
from tokenize_corpus.rows import LENGTH_BYTES
from tokenize_corpus.storage.manifest import ShardEntry

_ROWS_AT_ONCE = 1 << 18


def with_empty_rows(
    shard: StoredShard, output_format: Format, before: int, after: int, files: Files
) -> ShardEntry:
    """Only the index changes, since these rows add no id to the data."""
    assert output_format.index and output_format.dtype

    def lengths() -> Iterator[bytes]:
        yield from _zeros(before)
        for block in output_format.reader(shard).lengths(range(shard.entry.records)):
            yield block.astype("<i4").tobytes()
        yield from _zeros(after)

    rows = before + shard.entry.records + after
    content = output_format.index.content(lengths, rows, output_format.dtype)
    return replace(shard.entry, records=rows, index=files.create("index").write_all(content))


def _zeros(count: int) -> Iterator[bytes]:
    for start in range(0, count, _ROWS_AT_ONCE):
        yield bytes(min(count - start, _ROWS_AT_ONCE) * LENGTH_BYTES)
