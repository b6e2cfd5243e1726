"""One file being written, with its size and checksum."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOENT, ENOSPC
from typing import BinaryIO, Self

import xxhash

from tokenize_corpus.core.errors import OutputError, PipeClosedError
from tokenize_corpus.storage.manifest import FileEntry

# It runs at memory speed. SHA-256 would take the parent as long as all its other work.
_CHECKSUM = "xxh3-128"
_WRITEBACK_STEP = 8 << 20
_WRITEBACK_LAG = 4 * _WRITEBACK_STEP
_READ_SIZE = 1 << 20


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turn the operating system's errors into ours, which name the file and a fix."""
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


@contextmanager
def using_scratch() -> Iterator[None]:
    """Turn the operating system's errors about temporary files into ours."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error


class Checksum:
    """The checksum of a file's first `size` bytes. As a string, it is what a manifest holds."""

    def __init__(self) -> None:
        self.size = 0
        self._hash = xxhash.xxh3_128()

    def __str__(self) -> str:
        return f"{_CHECKSUM}:{self._hash.hexdigest()}"

    def add(self, data: bytes) -> None:
        self._hash.update(data)
        self.size += len(data)

    def read_from(self, file: BinaryIO, end: int) -> None:
        file.seek(self.size)
        while block := file.read(min(_READ_SIZE, end - self.size)):
            self.add(block)

    def copy(self) -> "Checksum":
        twin = Checksum()
        twin.size, twin._hash = self.size, self._hash.copy()
        return twin


class OutputFile:
    """Owns `descriptor`. A `durable` file is on the disk once `sync` or `finish` returns.

    `name` is its name in its store, and `label` is what messages call it. Leaving its `with` block
    closes a file that was not finished.
    """

    def __init__(
        self,
        name: str,
        label: str,
        descriptor: int,
        *,
        durable: bool = False,
        checksum: Checksum | None = None,
    ) -> None:
        self.name = name
        self.label = label
        self.checksum = checksum or Checksum()
        self.closed = False
        self._descriptor = descriptor
        self._durable = durable
        self._written_back = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                os.close(self._descriptor)

    def write(self, data: bytes) -> None:
        if self.closed:  # An abandoned Parquet writer still tries to add its footer.
            return
        self.checksum.add(data)
        with writing(self.label):
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        if self._durable and self.checksum.size - self._written_back >= _WRITEBACK_STEP:
            self._start_writeback()

    def write_all(self, blocks: Iterable[bytes]) -> FileEntry:
        for block in blocks:
            self.write(block)
        self.finish()
        return self.entry()

    def rewrite_start(self, data: bytes) -> None:
        """Replace the file's first bytes. The rest is read back, to make the checksum anew."""
        checksum = Checksum()
        checksum.add(data)
        for block in self.last_bytes(self.checksum.size - len(data)):
            checksum.add(block)
        with writing(self.label):
            os.pwrite(self._descriptor, data, 0)
        self.checksum = checksum

    def last_bytes(self, count: int) -> Iterator[bytes]:
        end = self.checksum.size
        for offset in range(end - count, end, _READ_SIZE):
            with writing(self.label):
                block = os.pread(self._descriptor, min(_READ_SIZE, end - offset), offset)
            yield block

    def entry(self) -> FileEntry:
        return FileEntry(self.name, self.checksum.size, str(self.checksum))

    def sync(self) -> FileEntry:
        """Return the file's entry, once the disk has all that the entry covers."""
        if self._durable:
            with writing(self.label):
                os.fsync(self._descriptor)
        return self.entry()

    def finish(self) -> None:
        with writing(self.label):
            self._complete()
            self.closed = True
            os.close(self._descriptor)

    def _complete(self) -> None:
        if self._durable:  # An earlier attempt may have written beyond this end.
            os.ftruncate(self._descriptor, self.checksum.size)
            self.sync()

    def _start_writeback(self) -> None:
        """Linux takes this advice as a cue to write, which leaves the last fsync little to do.

        Given again for what is written by then, it frees those pages for the next bytes.
        """
        start = max(0, self._written_back - _WRITEBACK_LAG)
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._descriptor, start, 0, os.POSIX_FADV_DONTNEED)
        self._written_back = self.checksum.size
