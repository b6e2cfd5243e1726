"""A file that works out its checksum while it is read, so that it need not be read twice."""

import io
import os
from collections.abc import Callable
from typing import BinaryIO

from tokenize_corpus.storage.files import Checksum

# Readers skip a header, or Parquet's further columns. So many bytes are read for the checksum.
_LONGEST_GAP = 1 << 20


class SummedFile(io.RawIOBase):
    """The checksum follows the reading for as long as that goes in order."""

    def __init__(self, file: BinaryIO, checksum: Checksum) -> None:
        self._file = file
        self._checksum = checksum

    def close(self) -> None:
        self._file.close()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        return self._summed(lambda: self._file.read(size))

    def readline(self, size: int | None = -1) -> bytes:
        return self._summed(lambda: self._file.readline(-1 if size is None else size))

    def _summed(self, read: Callable[[], bytes]) -> bytes:
        start, checksum = self._file.tell(), self._checksum
        if 0 < start - checksum.size <= _LONGEST_GAP:
            checksum.read_from(self._file, start)
        data = read()
        if start <= checksum.size:
            checksum.add(data[checksum.size - start :])
        return data
