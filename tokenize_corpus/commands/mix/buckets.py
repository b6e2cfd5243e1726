"""The scratch files in which one stage of a mix hands rows to the next, grouped into buckets.

Each row has the columns `key` and `document`. A writer holds a batch of rows in memory, and then
writes one slice of it for each bucket. A table at the file's end has each slice's place and
checksum, bucket by bucket.
"""

import os
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
import xxhash
from msgspec import Struct

from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.run.orders import DamagedScratchError, Order, UnitRun
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.storage.files import OutputFile, using_scratch, writing
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging

BUCKET_MEMORY = 16 << 20
# With more, a batch's slices would be too small to read quickly. The buckets grow instead.
MOST_BUCKETS = 1024
# Sorting takes twice this. A larger bucket is first divided again, in a temporary file.
MOST_SORTED_AT_ONCE = 128 << 20
# What a row takes beside its ids: its columns and length on the disk, and more while it is sorted.
STORED_BYTES_PER_ROW = 20
_MEMORY_PER_ROW = 64
# A batch gives each bucket about this many bytes, so that reading is not all seeks or requests.
_SLICE_MEMORY = 128 << 10
_LEAST_BATCH_MEMORY = 16 << 20
_MOST_BATCH_MEMORY = 128 << 20
_FILES_AT_ONCE = 16
_SLICE = np.dtype([(name, "<u8") for name in ("offset", "size", "rows", "tokens", "checksum")])

# Some rows, and the bucket of each.
Assigned = tuple[Rows, Array]


def keyed_rows(ids: Array, lengths: Array, keys: Array, documents: Array) -> Rows:
    return Rows(ids, lengths, columns={"key": keys, "document": documents})


def marks_for(bucket: int, values: Array) -> Assigned:
    """Put a byte for each document of a stretch into a bucket, as one row."""
    nothing = np.zeros(1, np.uint64)
    return keyed_rows(values, np.array([len(values)]), nothing, nothing), np.array([bucket])


def memory_of(rows: int, id_bytes: int) -> int:
    return id_bytes + rows * _MEMORY_PER_ROW


def bucket_count(memory: int, least: int = 1) -> int:
    return min(max(-(-memory // BUCKET_MEMORY), least, 1), MOST_BUCKETS)


def bucket_numbers(keys: Array, buckets: "int | Array") -> Array:
    """Cut the keys' range into equal buckets. Those of a multiple of `buckets` nest in these."""
    half = np.uint64(32)
    numbers: Array = (keys >> half) * np.asarray(buckets, np.uint64) >> half
    return numbers.astype(np.int64)


class BucketFile(Struct, frozen=True):
    """All that is needed to find a bucket in a file."""

    name: str
    size: int
    buckets: int
    batches: int
    dtype: str

    def read(self, file: BinaryIO, bucket: int) -> Iterator[Rows]:
        """Yield the bucket's slices that have rows, in the order in which they were written."""
        table_size = self.batches * _SLICE.itemsize
        file.seek(self.size - (self.buckets - bucket) * table_size)
        if len(table := file.read(table_size)) != table_size:
            raise ValueError("the file is too short")
        for offset, size, rows, tokens, checksum in np.frombuffer(table, _SLICE).tolist():
            file.seek(min(offset, self.size))
            data = file.read(min(size, self.size))
            if xxhash.xxh3_64_intdigest(data, _seed(rows, tokens)) != checksum:
                raise ValueError("a slice is damaged")
            if rows:
                yield self._decoded(data, rows, tokens)

    def _decoded(self, data: bytes, rows: int, tokens: int) -> Rows:
        keys, documents = np.frombuffer(data, "<u8", 2 * rows).reshape(2, -1)
        lengths = np.frombuffer(data, "<u4", rows, 2 * keys.nbytes)
        ids = np.frombuffer(data, self.dtype, tokens, rows * STORED_BYTES_PER_ROW)
        bits = np.frombuffer(data, np.uint8)[rows * STORED_BYTES_PER_ROW + ids.nbytes :]
        mask = np.unpackbits(bits, count=tokens).view(bool) if len(bits) else None
        return keyed_rows(ids, lengths, keys, documents).with_mask(mask)


def _encoded(rows: Rows) -> bytes:
    columns = (rows.columns[name].astype("<u8", copy=False) for name in ("key", "document"))
    bits = [] if rows.mask is None else [np.packbits(rows.mask)]
    return b"".join(part.data for part in (*columns, rows.lengths.astype("<u4"), rows.ids, *bits))


class _Findings(Struct):
    """The findings of a unit that has written a file of buckets."""

    file: BucketFile
    # The rows of each bucket, and then the tokens of each, as int64.
    totals: bytes


@dataclass(frozen=True, kw_only=True)
class BucketOrder(Order):
    """A unit that writes one file of buckets."""

    buckets: int

    @abstractmethod
    def assigned(self, run: UnitRun) -> Iterator[Assigned]: ...

    def do(self, run: UnitRun) -> Receipt:
        # Whatever a crash damages is found when it is read, so nothing waits for the disk.
        file = run.attempt.create("buckets", durable=False)
        findings = _write(file, self.buckets, self.assigned(run))
        file.finish()
        return self.receipt(findings, [file.entry()])


def _write(file: OutputFile, count: int, assigned: Iterable[Assigned]) -> _Findings:
    most_memory = min(max(count * _SLICE_MEMORY, _LEAST_BATCH_MEMORY), _MOST_BATCH_MEMORY)
    slices, dtype = [], "<u1"
    for batch, buckets in _joined_up_to(most_memory, assigned):
        order = buckets.astype(np.min_scalar_type(count)).argsort(kind="stable")
        batch, dtype = batch.take(order), batch.ids.dtype.str
        for rows in batch.cut(np.bincount(buckets, minlength=count).cumsum()[:-1]):
            data = _encoded(rows)
            checksum = xxhash.xxh3_64_intdigest(data, _seed(len(rows), rows.tokens))
            slices.append((file.checksum.size, len(data), len(rows), rows.tokens, checksum))
            file.write(data)
    table = np.array(slices, _SLICE).reshape(-1, count).T
    file.write(table.tobytes())
    totals = np.array([table["rows"].sum(axis=1), table["tokens"].sum(axis=1)], np.int64)
    written = BucketFile(file.name, file.checksum.size, count, table.shape[1], dtype)
    return _Findings(written, totals.tobytes())


def _seed(rows: int, tokens: int) -> int:
    """Make a slice's checksum cover its counts too."""
    return (rows << 32 ^ tokens) % 2**64


def _joined_up_to(most_memory: int, assigned: Iterable[Assigned]) -> Iterator[Assigned]:
    waiting, memory = list[Assigned](), 0

    def joined() -> Assigned:
        batches, buckets = zip(*waiting, strict=True)
        waiting.clear()
        return Rows.joined(batches), np.concatenate(buckets)

    for rows, buckets in assigned:
        waiting.append((rows, buckets))
        memory += memory_of(len(rows), rows.ids.nbytes)
        if memory >= most_memory:
            yield joined()
            memory = 0
    if waiting:
        yield joined()


@dataclass(frozen=True)
class Bucket:
    """The rows that all units of a stage have put into one bucket."""

    staging: Staging
    files: Sequence[BucketFile]
    number: int
    # The keys' range was cut into so many buckets.
    siblings: int
    tokens: int
    memory: int

    def slices(self) -> Iterator[Rows]:
        """Yield the rows in the order in which they were written."""
        store = self.staging.store

        def slices_in(file: BucketFile) -> Iterator[Rows]:
            with store.open(file.name) as opened:
                yield from file.read(opened, self.number)

        try:
            if len(self.files) == 1:
                yield from slices_in(self.files[0])
                return
            for first in range(0, len(self.files), _FILES_AT_ONCE):
                files = self.files[first : first + _FILES_AT_ONCE]
                for slices in store.each(lambda file: list(slices_in(file)), files):
                    yield from slices
        except (ValueError, OSError) as error:
            raise DamagedScratchError(
                f"a scratch file of {store.label} is damaged, or cannot be read. "
                "Run again without --task, which makes it again."
            ) from error

    def rows(self) -> Iterator[Rows]:
        """Yield the rows sorted by key. Rows with one key come in one batch."""
        if self.memory <= MOST_SORTED_AT_ONCE:
            yield from _sorted(self.slices())
            return
        count = 2 * -(-self.memory // MOST_SORTED_AT_ONCE)
        place = self.staging.store.place_of(self.staging.folder)
        folder = place if isinstance(place, Path) else None
        label = f"a temporary file in {folder or tempfile.gettempdir()}"
        assigned = (
            (rows, bucket_numbers(rows.columns["key"], self.siblings * count) % count)
            for rows in self.slices()
        )
        with (
            writing(label) if folder else using_scratch(),
            tempfile.TemporaryFile(dir=folder) as scratch,
            OutputFile("", label, os.dup(scratch.fileno())) as file,
        ):
            divided = _write(file, count, assigned).file
            for part in range(count):
                yield from _sorted(divided.read(scratch, part))


def buckets_in(runner: Runner, receipts: Sequence[Receipt], *ranges: int) -> list[Bucket]:
    """Return the buckets of a stage. `ranges` has their numbers, if several cover all keys."""
    staging = runner.target
    assert isinstance(staging, Staging)
    findings = [msgspec.convert(receipt.findings, _Findings) for receipt in receipts]
    files = [each.file for each in findings if each.file.batches]
    totals = np.sum([np.frombuffer(each.totals, np.int64) for each in findings], axis=0)
    width = max((np.dtype(file.dtype).itemsize for file in files), default=0)
    siblings = [count for count in ranges or [findings[0].file.buckets] for _ in range(count)]
    return [
        Bucket(staging, files, number, siblings[number], tokens, memory_of(rows, tokens * width))
        for number, (rows, tokens) in enumerate(totals.reshape(2, -1).T.tolist())
    ]


def _sorted(slices: Iterable[Rows]) -> Iterator[Rows]:
    if held := list(slices):
        rows = Rows.joined(held)
        held.clear()  # So there are never three copies.
        rows = rows.take(_stable_order(rows.columns["key"]))
        yield rows


def _stable_order(keys: Array) -> Array:
    """The unstable sort is several times as fast, and a shuffle's keys are seldom equal."""
    order = keys.argsort()
    return order if np.diff(keys[order]).all() else keys.argsort(kind="stable")
