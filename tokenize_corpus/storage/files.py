"""One file being written, with its size and checksum."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOENT, ENOSPC
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import xxhash

from tokenize_corpus.storage.manifest import FileEntry
from tokenize_corpus.util.background import Background
from tokenize_corpus.util.errors import OutputError, PipeClosedError, UsageError
from tokenize_corpus.util.paths import Statuses

# XXH3 runs at memory speed. SHA-256 would take the driver as long as all its other work.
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

    def add(self, data: bytes | memoryview) -> None:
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


class Gap(NamedTuple):
    """A place in a file that is kept free for bytes which are already in its checksum."""

    path: Path
    offset: int

    def fill(self, data: memoryview) -> bool:
        """Write the bytes, from any process. Return False if that fails."""
        with suppress(OSError):
            descriptor = os.open(self.path, os.O_WRONLY)
            try:
                _write_at(descriptor, data, self.offset)
            finally:
                os.close(descriptor)
            return True
        return False


class SharedBytes:
    """Bytes in memory that worker processes share. A file may leave their writing to a worker."""

    def __init__(self, view: memoryview) -> None:
        self.view = view
        # The file sets this, and whoever writes the bytes clears it. Until then they must stay.
        self.gap: Gap | None = None

    def __len__(self) -> int:
        return len(self.view)


class OutputFile:
    """Owns `descriptor`. A file with a `path` is on the disk once `finish` returns.

    `name` is its name in its store, and `label` is what messages call it. Leaving its `with` block
    closes a file that was not finished.
    """

    def __init__(
        self,
        name: str,
        label: str,
        descriptor: int,
        *,
        path: Path | None = None,
        checksum: Checksum | None = None,
    ) -> None:
        self.name = name
        self.label = label
        self.checksum = checksum or Checksum()
        self.closed = False
        self._descriptor = descriptor
        self._path = path
        self._left_to_workers: list[SharedBytes] = []
        # The bytes that workers have to write before the sync that was asked for can begin.
        self._awaited: list[SharedBytes] | None = None
        self._syncing: Background | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.closed:
            self.closed = True
            if self._syncing:
                self._syncing.join()
            with suppress(OSError):
                os.close(self._descriptor)

    def write(self, data: bytes | memoryview | SharedBytes) -> None:
        offset = self.checksum.size
        view = data.view if isinstance(data, SharedBytes) else memoryview(data)
        self.checksum.add(view)
        with writing(self.label):
            if not self._path:
                while view:
                    view = view[os.write(self._descriptor, view) :]
            elif isinstance(data, SharedBytes):
                data.gap = Gap(self._path, offset)
                self._left_to_workers = [*(d for d in self._left_to_workers if d.gap), data]
            else:
                _write_at(self._descriptor, view, offset)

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
        self._fill_gaps()
        end = self.checksum.size
        for offset in range(end - count, end, _READ_SIZE):
            with writing(self.label):
                block = os.pread(self._descriptor, min(_READ_SIZE, end - offset), offset)
            yield block

    def entry(self) -> FileEntry:
        return FileEntry(self.name, self.checksum.size, str(self.checksum))

    def start_sync(self) -> FileEntry:
        """Return the file's entry. The disk has all that it covers once `is_synced` says so.

        A sync can take a fifth of a second, in which the workers would run out of chunks.
        """
        if self._path:
            self._awaited = self._left_to_workers
        return self.entry()

    def is_synced(self, *, wait: bool) -> bool:
        """Move the sync on, and say whether it is over. Raise its error if it failed."""
        if self._awaited is not None:
            if wait:
                self._fill_gaps()
            elif any(data.gap for data in self._awaited):
                return False
            self._awaited, self._syncing = None, Background(partial(self._sync, self._syncing))
        if self._syncing and not wait and self._syncing.is_alive():
            return False
        if self._syncing:
            self._syncing.finish()
        return True

    def finish(self) -> None:
        with writing(self.label):
            self._complete()
            self.closed = True
            os.close(self._descriptor)

    def _complete(self) -> None:
        if self._path:  # An earlier attempt may have written beyond this end.
            os.ftruncate(self._descriptor, self.checksum.size)
            self._fill_gaps()
            self._awaited = None
            self._sync(self._syncing)

    def _sync(self, earlier: Background | None) -> None:
        if earlier:  # The system reports a lost write only once, so that failure must stand.
            earlier.finish()
        with writing(self.label):
            os.fsync(self._descriptor)

    def _fill_gaps(self) -> None:
        """Write what no worker is known to have written. If one does so too, that is no harm."""
        for data in self._left_to_workers:
            if data.gap:
                with writing(self.label):
                    _write_at(self._descriptor, data.view, data.gap.offset)
                data.gap = None
        self._left_to_workers = []


def _write_at(descriptor: int, data: memoryview, offset: int) -> None:
    rest, end = data, offset + len(data)
    while rest:
        rest = rest[os.pwrite(descriptor, rest, end - len(rest)) :]
    # Linux takes this advice as a cue to write, which leaves the next fsync little to do. Given
    # again for what is written by then, it frees those pages for the next bytes.
    if offset // _WRITEBACK_STEP < end // _WRITEBACK_STEP and hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(descriptor, max(0, offset - _WRITEBACK_LAG), 0, os.POSIX_FADV_DONTNEED)


def refuse_to_destroy(output: str, targets: Iterable[Path | int], sources: Statuses) -> None:
    """Refuse to write over any of the `sources` that a run reads, under whatever name."""
    written = set()
    for target in targets:
        with writing(output), suppress(FileNotFoundError, NotADirectoryError):
            status = os.stat(target)  # noqa: PTH116 (Path takes no descriptor)
            # One terminal or socket may well be both input and output.
            if stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                written.add((status.st_dev, status.st_ino))
    for name, source in sources.items():
        if source and (source.st_dev, source.st_ino) in written:
            raise UsageError(
                f"writing {output} would destroy {name}, which this run reads. "
                "Choose another OUTPUT."
            )
