"""Keeps a second run away. A lock ends with its process, however that ends."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokenize_corpus.storage.files import writing

_held: set[int] = set()


def _let_go_in_child() -> None:
    """A worker that outlives a killed run by a moment must not keep the next run out."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_let_go_in_child)


@contextmanager
def locking(path: Path, label: str) -> Iterator[bool]:
    """Hold the lock at `path`, and give True. Give False if another process holds it."""
    with writing(label):
        descriptor = _locked_descriptor(path)
    if descriptor is None:
        yield False
        return
    _held.add(descriptor)
    try:
        yield True
    finally:
        with suppress(OSError):
            path.unlink()
        _held.discard(descriptor)
        os.close(descriptor)


def _locked_descriptor(path: Path) -> int | None:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error means a file system without locks, which must not stop a run.
            if error.errno in (errno.EWOULDBLOCK, errno.EACCES):
                os.close(descriptor)
                return None
        # A run that was just ending may have deleted the file that we locked.
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)
