"""The files that say where each row of a `.bin` is. Their layouts are in docs/outputs.md."""

import struct
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, repeat
from operator import mul
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

from tokenize_corpus.rows import ID_WIDTHS, LENGTH_BYTES

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Each call gives the rows' int32 lengths anew, in blocks.
Lengths = Callable[[], Iterable[bytes]]

MAGIC = b"MMIDIDX\0\0"
VERSION = 1
DTYPE_CODES = {"int32": 4, "int64": 5, "uint16": 8, "uint32": 9}
_OFFSET_BYTES = 8
_ONE = (1).to_bytes(LENGTH_BYTES, "little")
# Fewer lengths than this are summed in Python in less time than it takes to import NumPy.
_ROWS_WORTH_NUMPY = 1 << 18


class Index(ABC):
    # Whether the trainer reads it too, and not only this tool.
    is_required: bool

    @abstractmethod
    def name_beside(self, data_name: str, *, in_folder: bool) -> str: ...

    @abstractmethod
    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]: ...

    @abstractmethod
    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> "NDArray[Any]":
        """Return where each wanted row starts, in tokens, and then where the last one ends."""

    @abstractmethod
    def row_count(self, size: int) -> int:
        """Return the number of rows in an index of `size` bytes."""


class TrainerIndex(Index):
    """Megatron's `.idx`, or without its documents, fairseq's."""

    is_required = True

    def __init__(self, *, has_documents: bool) -> None:
        self._has_documents = has_documents

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        return str(PurePath(data_name).with_suffix(".idx"))

    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]:
        yield self._header(rows, dtype)
        yield from lengths()
        yield from (sums[:-1].tobytes() for sums in _sums(lengths(), rows, ID_WIDTHS[dtype]))
        if self._has_documents:  # Each row is a document, so these are the numbers 0 to `rows`.
            yield bytes(_OFFSET_BYTES)
            ones = (_ONE * (len(block) // LENGTH_BYTES) for block in lengths())
            yield from (sums[1:].tobytes() for sums in _sums(ones, rows))

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> "NDArray[Any]":
        import numpy as np

        lengths_at = len(self._header(rows, dtype))
        offsets_at = lengths_at + rows * LENGTH_BYTES
        file.seek(offsets_at + wanted.start * _OFFSET_BYTES)
        start = int.from_bytes(file.read(_OFFSET_BYTES), "little") // ID_WIDTHS[dtype]
        file.seek(lengths_at + wanted.start * LENGTH_BYTES)
        lengths = np.frombuffer(file.read(len(wanted) * LENGTH_BYTES), "<i4")
        return np.concatenate(([start], lengths)).cumsum(dtype="<i8")

    def row_count(self, size: int) -> int:
        documents = _OFFSET_BYTES * self._has_documents
        fixed = len(self._header(0, "int32")) + documents
        return (size - fixed) // (LENGTH_BYTES + _OFFSET_BYTES + documents)

    def _header(self, rows: int, dtype: str) -> bytes:
        header = MAGIC + struct.pack("<QBQ", VERSION, DTYPE_CODES[dtype], rows)
        return header + struct.pack("<Q", rows + 1) if self._has_documents else header


class RowEnds(Index):
    """A flat file does not tell where its records end, and reading it back needs that."""

    is_required = False

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        path = PurePath(f"{data_name}.ends")
        return str(path.with_name(f".{path.name}") if in_folder else path)

    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]:
        return (sums[1:].tobytes() for sums in _sums(lengths(), rows))

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> "NDArray[Any]":
        import numpy as np

        file.seek(max(wanted.start - 1, 0) * _OFFSET_BYTES)
        start = file.read(_OFFSET_BYTES) if wanted.start else bytes(_OFFSET_BYTES)
        return np.frombuffer(start + file.read(len(wanted) * _OFFSET_BYTES), "<i8")

    def row_count(self, size: int) -> int:
        return size // _OFFSET_BYTES


def _sums(blocks: Iterable[bytes], rows: int, unit: int = 1) -> Iterator[Any]:
    """Yield int64 arrays: the sum of all lengths before a block, and up to each length in it."""
    start = 0
    sums: Any
    for block in blocks:
        if rows < _ROWS_WORTH_NUMPY:
            lengths: Iterable[int] = memoryview(block).cast("i")
            scaled = lengths if unit == 1 else map(mul, lengths, repeat(unit))
            sums = array("q", list(accumulate(scaled, initial=start)))
        else:
            import numpy as np

            sums = (
                np.concatenate(([0], np.frombuffer(block, "<i4"))).cumsum(dtype="<i8") * unit
                + start
            )
        yield sums
        start = sums[-1]
