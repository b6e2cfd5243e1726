"""The files that say where each row of a `.bin` is. Their layouts are in docs/outputs.md."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

from tokenize_corpus.core.tokens import ID_WIDTHS, LENGTH_BYTES

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Each call gives the rows' int32 lengths anew, in blocks.
Lengths = Callable[[], Iterable[bytes]]

MAGIC = b"MMIDIDX\0\0"
VERSION = 1
DTYPE_CODES = {"int32": 4, "int64": 5, "uint16": 8, "uint32": 9}
_OFFSET_BYTES = 8
_DOCUMENTS_AT_ONCE = 1 << 18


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
        import numpy as np

        yield self._header(rows, dtype)
        yield from lengths()
        for bounds in _running_bounds(lengths):
            yield (bounds[:-1] * ID_WIDTHS[dtype]).tobytes()
        if self._has_documents:
            for first in range(0, rows + 1, _DOCUMENTS_AT_ONCE):
                stop = min(first + _DOCUMENTS_AT_ONCE, rows + 1)
                yield np.arange(first, stop, dtype="<i8").tobytes()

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
        return (bounds[1:].tobytes() for bounds in _running_bounds(lengths))

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> "NDArray[Any]":
        import numpy as np

        file.seek(max(wanted.start - 1, 0) * _OFFSET_BYTES)
        start = file.read(_OFFSET_BYTES) if wanted.start else bytes(_OFFSET_BYTES)
        return np.frombuffer(start + file.read(len(wanted) * _OFFSET_BYTES), "<i8")

    def row_count(self, size: int) -> int:
        return size // _OFFSET_BYTES


def _running_bounds(lengths: Lengths) -> Iterator["NDArray[Any]"]:
    import numpy as np

    start = 0
    for block in lengths():
        bounds = np.concatenate(([start], np.frombuffer(block, "<i4"))).cumsum(dtype="<i8")
        yield bounds
        start = bounds[-1]
