"""One file being written, with its size and checksum."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOENT, ENOSPC
from pathlib import Path

import xxhash

from tokenize_corpus.core.errors import OutputError, PipeClosedError

# It runs at memory speed. SHA-256 would take the parent as long as all its other work.
_CHECKSUM = "xxh3-128"
_WRITEBACK_STEP = 8 << 20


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


class OutputFile:
    """Owns `descriptor`. A `durable` file is on the disk once `finish` returns."""

    def __init__(self, name: str, descriptor: int, *, durable: bool) -> None:
        self.name = name
        self.size = 0
        self.closed = False
        self._descriptor = descriptor
        self._durable = durable
        self._hash = xxhash.xxh3_128()
        self._written_back = 0

    @property
    def checksum(self) -> str:
        return f"{_CHECKSUM}:{self._hash.hexdigest()}"

    def write(self, data: bytes) -> None:
        if self.closed:  # An abandoned Parquet writer still tries to add its footer.
            return
        self._hash.update(data)
        self.size += len(data)
        with writing(self.name):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        if self._durable and self.size - self._written_back >= _WRITEBACK_STEP:
            self._start_writeback()

    def finish(self) -> None:
        with writing(self.name):
            if self._durable:
                os.fsync(self._descriptor)
            self.closed = True
            os.close(self._descriptor)

    def abandon(self) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                os.close(self._descriptor)

    def _start_writeback(self) -> None:
        """Linux takes this advice as a cue to write, which leaves the last fsync little to do."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._descriptor, self._written_back, 0, os.POSIX_FADV_DONTNEED)
        self._written_back = self.size


def checksum_of(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"{_CHECKSUM}:{digest.hexdigest()}"
