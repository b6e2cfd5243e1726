"""Ids back to back, with an index beside them: Megatron's format, fairseq's, and the flat one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, Self

from tokenize_corpus.formats.base import Format, Reader, StoredShard, Writer
from tokenize_corpus.formats.indexes import Index
from tokenize_corpus.rows import ID_WIDTHS, Array, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import UsageError

NARROW = "uint16"
NARROW_IDS = 1 << 16

_ROWS_AT_ONCE = 1 << 16
_TOKENS_AT_ONCE = 1 << 18
_READ_AHEAD = 8 << 20


@dataclass(frozen=True, kw_only=True)
class BinaryFormat(Format):
    name: str
    # The type for a large vocabulary, until `typed` has chosen.
    dtype: str
    # The largest vocabulary for which the trainer's own tools choose the narrow type.
    narrow_up_to: int
    index: Index
    dtypes: tuple[str, ...] = tuple(ID_WIDTHS)

    shard_suffix = ".bin"
    # The bytes in a file before its first id.
    header_size = 0
    is_flat = True

    @property
    def is_streamable(self) -> bool:
        return not (self.index.is_required or self.header_size)

    def typed(self, forced: str | None, id_count: int, size: int) -> Self:
        """Choose the type of the ids, which lie below `id_count`. The trainer counts `size` ids."""
        if forced == NARROW and id_count > NARROW_IDS:
            raise UsageError(
                f"--dtype {NARROW} holds ids up to {NARROW_IDS - 1:,}, and this tokenizer's go up "
                f"to {id_count - 1:,}. Leave --dtype out, or pass --dtype {self.dtype}."
            )
        fitting = NARROW if size <= self.narrow_up_to else self.dtype
        return replace(self, dtype=forced or fitting)

    def writer(self, file: OutputFile) -> Writer:
        return _IdWriter(file, self.dtype)

    def reader(self, shard: StoredShard) -> Reader:
        return _IndexedReader(shard, self)


class FairseqFormat(BinaryFormat):
    """fairseq looks for the shards of `train` as train.bin, train1.bin and on."""

    has_dictionary = True

    def shard_names(self, stem: str, count: int) -> list[str]:
        return [f"{stem}{number or ''}.bin" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        return bool(re.fullmatch(rf"{re.escape(stem)}[0-9]*\.bin", name))


class _IdWriter:
    def __init__(self, file: OutputFile, dtype: str) -> None:
        self._file = file
        self._dtype = dtype

    def write(self, rows: Rows) -> None:
        self._file.write(rows.id_bytes(self._dtype))

    def finish(self) -> None:
        return


class _IndexedReader(Reader):
    def __init__(self, shard: StoredShard, stored_as: BinaryFormat) -> None:
        super().__init__(shard)
        self._index = stored_as.index
        self._dtype = stored_as.dtype
        self._header_size = stored_as.header_size

    def rows(self, wanted: range) -> Iterator[Rows]:
        with self._shard.open(_READ_AHEAD * (len(wanted) > 1)) as file:
            for bounds in self._all_bounds(wanted):
                while len(bounds) > 1:
                    count = max(bounds.searchsorted(bounds[0] + _TOKENS_AT_ONCE, "right") - 1, 1)
                    yield self._read(file, bounds[: count + 1])
                    bounds = bounds[count:]

    def lengths(self, wanted: range) -> Iterator[Array]:
        return (bounds[1:] - bounds[:-1] for bounds in self._all_bounds(wanted))

    def row_count(self) -> int:
        assert self._shard.entry.index
        return self._index.row_count(self._shard.entry.index.bytes)

    def _all_bounds(self, rows: range) -> Iterator[Array]:
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        return (self._bounds(rows[start : start + _ROWS_AT_ONCE]) for start in starts)

    def _bounds(self, wanted: range) -> Array:
        store, entry, _ = self._shard
        assert entry.index
        with store.open(entry.index.name) as file:
            bounds = self._index.bounds(file, entry.records, wanted, self._dtype)
        tokens = (entry.bytes - self._header_size) // ID_WIDTHS[self._dtype]
        is_inside = bounds[0] >= 0 and bounds[-1] <= tokens
        if len(bounds) != len(wanted) + 1 or not is_inside or (bounds[1:] < bounds[:-1]).any():
            raise ValueError("the index does not fit the data")
        return bounds

    def _read(self, file: BinaryIO, bounds: Array) -> Rows:
        import numpy as np

        width, count = ID_WIDTHS[self._dtype], int(bounds[-1] - bounds[0])
        file.seek(self._header_size + int(bounds[0]) * width)
        return Rows(np.frombuffer(file.read(count * width), self._dtype, count), np.diff(bounds))
