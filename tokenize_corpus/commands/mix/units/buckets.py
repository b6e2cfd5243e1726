"""The scratch file of a shuffle: documents, grouped by the range that their key lies in.

A writer holds a run of documents in memory, and then writes one slice of it for each bucket: the
headers, and then the ids. A table at the file's end has each slice's place and checksum, bucket by
bucket.
"""

from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xxhash

from tokenize_corpus.commands.mix.documents import HEADER, Array, Documents, joined
from tokenize_corpus.storage.files import OutputFile

_SLICE = np.dtype([(name, "<u8") for name in ("offset", "documents", "tokens", "checksum")])
# A run gives each bucket about this many bytes, so that reading them is not all seeks or requests.
_SLICE_MEMORY = 128 << 10
_LEAST_RUN_MEMORY = 16 << 20
_MOST_RUN_MEMORY = 128 << 20


class DamagedSliceError(Exception):
    pass


class BucketFile(NamedTuple):
    """All that is needed to find a bucket in a file."""

    name: str
    size: int
    buckets: int
    runs: int

    def read(self, file: BinaryIO, bucket: int, dtype: np.dtype[Any]) -> list[Documents]:
        """Return the bucket's slices that have documents, in the order they were written."""
        row_size, slices = self.runs * _SLICE.itemsize, []
        file.seek(self.size - (self.buckets - bucket) * row_size)
        if len(table := file.read(row_size)) != row_size:
            raise DamagedSliceError
        for offset, documents, tokens, checksum in np.frombuffer(table, _SLICE).tolist():
            ids_at = documents * HEADER.itemsize
            if offset + (size := ids_at + tokens * dtype.itemsize) > self.size:
                raise DamagedSliceError
            file.seek(offset)
            data = file.read(size)
            if xxhash.xxh3_64_intdigest(data) != checksum:
                raise DamagedSliceError
            if documents:
                ids = np.frombuffer(data, dtype, tokens, ids_at)
                slices.append(Documents(ids, np.frombuffer(data, HEADER, documents)))
        return slices


def bucket_numbers(keys: Array, buckets: int | Array) -> Array:
    """Cut the keys' range into equal buckets. Those of a multiple of `buckets` nest in these."""
    half = np.uint64(32)
    numbers: Array = (keys >> half) * np.asarray(buckets, np.uint64) >> half
    return numbers.astype(np.int64)


class BucketWriter:
    def __init__(self, file: OutputFile, buckets: int) -> None:
        self._file = file
        self._buckets = buckets
        self._run_memory = min(max(buckets * _SLICE_MEMORY, _LEAST_RUN_MEMORY), _MOST_RUN_MEMORY)
        self._waiting: list[Documents] = []
        self._waiting_buckets: list[Array] = []
        self._waiting_memory = 0
        self._table: list[Array] = []

    def add(self, documents: Documents, buckets: Array) -> None:
        """Put each document in the bucket that `buckets` has for it."""
        self._waiting.append(documents)
        self._waiting_buckets.append(buckets.astype(np.min_scalar_type(self._buckets)))
        self._waiting_memory += documents.memory
        if self._waiting_memory >= self._run_memory:
            self._write_run()

    def finish(self) -> tuple[BucketFile, Array]:
        """Write the table. Return the file, and the documents and the tokens of each bucket."""
        if self._waiting:
            self._write_run()
        table = np.array(self._table, _SLICE).reshape(-1, self._buckets).T
        self._file.write(table.tobytes())
        totals = np.array([table["documents"].sum(axis=1), table["tokens"].sum(axis=1)], np.int64)
        size = self._file.checksum.size
        return BucketFile(self._file.name, size, self._buckets, len(self._table)), totals

    def _write_run(self) -> None:
        run, buckets = joined(self._waiting), np.concatenate(self._waiting_buckets)
        self._waiting, self._waiting_buckets, self._waiting_memory = [], [], 0
        ends = np.bincount(buckets, minlength=self._buckets).cumsum()
        slices = []
        for ids, headers in run.take(buckets.argsort(kind="stable")).cut(ends[:-1]):
            data = b"".join((headers.data, ids.data))
            checksum = xxhash.xxh3_64_intdigest(data)
            slices.append((self._file.checksum.size, len(headers), len(ids), checksum))
            self._file.write(data)
        self._table.append(np.array(slices, _SLICE))
