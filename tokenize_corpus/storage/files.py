"""One file being written, with its size and checksum."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOENT, ENOSPC
from pathlib import Path
from typing import Any, Self

import xxhash

from tokenize_corpus.core.errors import OutputError, PipeClosedError

# It runs at memory speed. SHA-256 would take the parent as long as all its other work.
_CHECKSUM = "xxh3-128"
_WRITEBACK_STEP = 8 << 20
_WRITEBACK_LAG = 4 * _WRITEBACK_STEP
_READ_SIZE = 1 << 20


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turns the operating system's errors into ours."""
    try:
        yield
    except BrokenPipeError as error:
        raise PipeClosedError(f"{name} was closed by its reader.") from error
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT, EFBIG):
            fix = "Make room, or write somewhere else"
        elif error.errno == ENOENT:
            fix = "Create its folder first"
        else:
            fix = "Check its path and permissions"
        raise OutputError(f"cannot write {name}: {error.strerror}. {fix}.") from error


class Checksum:
    """Of the first `size` bytes of a file. As a string, it is what a manifest holds."""

    def __init__(self) -> None:
        self.size = 0
        self._hash = xxhash.xxh3_128()

    def __str__(self) -> str:
        return f"{_CHECKSUM}:{self._hash.hexdigest()}"

    def add(self, data: bytes) -> None:
        self._hash.update(data)
        self.size += len(data)

    def read_from(self, path: Path, end: int) -> None:
        with path.open("rb") as file:
            file.seek(self.size)
            while block := file.read(min(_READ_SIZE, end - self.size)):
                self.add(block)

    def copy(self) -> "Checksum":
        twin = Checksum()
        twin.size, twin._hash = self.size, self._hash.copy()
        return twin


def checksum_of(path: Path) -> str:
    checksum = Checksum()
    checksum.read_from(path, path.stat().st_size)
    return str(checksum)


class OutputFile:
    """Owns `descriptor`. A `durable` file is on the disk once `sync` or `finish` returns."""

    def __init__(self, name: str, descriptor: int, *, durable: bool) -> None:
        self.name = name
        self.checksum = Checksum()
        self.closed = False
        self._descriptor = descriptor
        self._durable = durable
        self._written_back = 0

    @classmethod
    def create(cls, path: Path, name: str, mode: int = 0o666) -> Self:
        path.unlink(missing_ok=True)
        return cls(name, os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode), durable=True)

    @classmethod
    def reopen(cls, path: Path, name: str, checksum: Checksum) -> Self:
        file = cls(name, os.open(path, os.O_RDWR | os.O_APPEND), durable=True)
        file.checksum = checksum
        return file

    def write(self, data: bytes) -> None:
        if self.closed:  # An abandoned Parquet writer still tries to add its footer.
            return
        self.checksum.add(data)
        with writing(self.name):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        if self._durable and self.checksum.size - self._written_back >= _WRITEBACK_STEP:
            self._start_writeback()

    def last_bytes(self, count: int) -> Iterator[bytes]:
        for offset in range(self.checksum.size - count, self.checksum.size, _READ_SIZE):
            with writing(self.name):
                block = os.pread(self._descriptor, _READ_SIZE, offset)
            yield block

    def entry(self) -> dict[str, Any]:
        """What a manifest says of any file."""
        return {"bytes": self.checksum.size, "checksum": str(self.checksum)}

    def sync(self) -> None:
        if self._durable and not self.closed:
            with writing(self.name):
                os.fsync(self._descriptor)

    def finish(self) -> None:
        self.sync()
        self.closed = True
        with writing(self.name):
            os.close(self._descriptor)

    def abandon(self) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                os.close(self._descriptor)

    def _start_writeback(self) -> None:
        """Linux takes this advice as a cue to write, which leaves the last fsync little to do.

        Given again for what is written by then, it frees those pages for the next bytes.
        """
        start = max(0, self._written_back - _WRITEBACK_LAG)
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._descriptor, start, 0, os.POSIX_FADV_DONTNEED)
        self._written_back = self.checksum.size
