"""Ids back to back, with an index beside them: the format `bin`, and the base of the trainers'."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, repeat
from operator import mul
from typing import Any, BinaryIO, Self

from tokenize_corpus.formats.base import (
    CreateSideFile,
    Format,
    Index,
    Lengths,
    Reader,
    StoredShard,
    TrainerFiles,
    Writer,
    private_name,
)
from tokenize_corpus.rows import ID_WIDTHS, Array, Rows, offsets_of
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.lazy import np

NARROW = "uint16"
NARROW_IDS = 1 << 16
UNSIGNED = (NARROW, "uint32")
OFFSET_BYTES = 8

_ROWS_AT_ONCE = 1 << 16
_TOKENS_AT_ONCE = 1 << 18
_READ_AHEAD = 8 << 20
# Fewer lengths than this are summed in Python in less time than it takes to import NumPy.
_ROWS_WORTH_NUMPY = 1 << 18


class RowEnds(Index):
    """An int64 for each row: the number of ids up to its end. Only reading back needs it."""

    is_required = False

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        return private_name(data_name, ".ends", in_folder=in_folder)

    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]:
        return (sums[1:].tobytes() for sums in running_sums(lengths(), rows))

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> Array:
        file.seek(max(wanted.start - 1, 0) * OFFSET_BYTES)
        start = file.read(OFFSET_BYTES) if wanted.start else bytes(OFFSET_BYTES)
        return np.frombuffer(start + file.read(len(wanted) * OFFSET_BYTES), "<i8")

    def row_count(self, size: int) -> int:
        return size // OFFSET_BYTES


def running_sums(blocks: Iterable[bytes], rows: int, unit: int = 1) -> Iterator[Any]:
    """Yield int64 arrays: the sum of all lengths before a block, and up to each length in it."""
    start = 0
    sums: Any
    for block in blocks:
        if rows < _ROWS_WORTH_NUMPY:
            lengths: Iterable[int] = memoryview(block).cast("i")
            scaled = lengths if unit == 1 else map(mul, lengths, repeat(unit))
            sums = array("q", list(accumulate(scaled, initial=start)))
        else:
            sums = offsets_of(np.frombuffer(block, "<i4")) * unit + start
        yield sums
        start = sums[-1]


@dataclass(frozen=True, kw_only=True)
class BinaryFormat(Format):
    name: str = "bin"
    shard_suffix: str = ".bin"
    dtype: str = "uint32"
    dtypes: tuple[str, ...] = (NARROW, "int32", "uint32", "int64")
    index: Index = field(default_factory=RowEnds)

    narrow_up_to = NARROW_IDS
    is_flat = True
    # The bytes in a file before its first id.
    header_size = 0

    def typed(self, forced: str | None, id_count: int, size: int) -> Self:
        if forced == NARROW and id_count > NARROW_IDS:
            raise UsageError(
                f"--dtype {NARROW} holds ids up to {NARROW_IDS - 1:,}, and this tokenizer's go up "
                f"to {id_count - 1:,}. Leave --dtype out, or pass --dtype {self.dtype}."
            )
        fitting = NARROW if size <= self.narrow_up_to else self.dtype
        return replace(self, dtype=forced or fitting)

    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer:
        return _IdWriter(file, self.dtype)

    def reader(self, shard: StoredShard) -> Reader:
        return IndexedReader(shard, self)

    def trainer_line(self, files: TrainerFiles) -> str | None:
        paths, call = list(map(str, files.paths)), f"dtype={self.dtype!r}, mode='r')"
        size = files.manifest.settings.pack
        if size and not any(shard.tokens % size for shard in files.shards):
            call += f".reshape(-1, {size})"
        if len(paths) == 1:
            return f"numpy.memmap({paths[0]!r}, {call}"
        found = f"sorted(pathlib.Path({str(files.folder)!r}).glob('part-*.bin'))"
        every = found if files.manifest.is_sharded else paths
        return f"[numpy.memmap(path, {call} for path in {every}]"


class _IdWriter:
    def __init__(self, file: OutputFile, dtype: str) -> None:
        self._file = file
        self._dtype = dtype

    def write(self, rows: Rows) -> None:
        self._file.write(rows.id_bytes(self._dtype))

    def finish(self) -> None:
        return


class IndexedReader(Reader):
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
                    yield self.read_rows(file, bounds[: count + 1])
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

    def read_rows(self, file: BinaryIO, bounds: Array) -> Rows:
        width, count = ID_WIDTHS[self._dtype], int(bounds[-1] - bounds[0])
        file.seek(self._header_size + int(bounds[0]) * width)
        return Rows(np.frombuffer(file.read(count * width), self._dtype, count), np.diff(bounds))
