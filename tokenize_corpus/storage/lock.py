"""Keeps a second run away from an output. The lock ends with the process, however that ends."""

import errno
import fcntl
import os
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import OutputError

# Some cluster file systems are mounted without locks. That must not stop a run.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_held: set[int] = set()


def _let_go_in_child() -> None:
    """Or a worker that outlives a killed run by a moment would keep the next run out."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_let_go_in_child)


class Lock:
    def __init__(self, path: Path, output: str) -> None:
        self._path = path
        while True:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    os.close(self._descriptor)
                    raise OutputError(
                        f"another run is writing {output}. "
                        "Wait for it to end, or choose another OUTPUT."
                    ) from error
            # A run that was just ending may have deleted the file that we locked.
            if os.fstat(self._descriptor).st_nlink:
                _held.add(self._descriptor)
                return
            os.close(self._descriptor)

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        _held.discard(self._descriptor)
        os.close(self._descriptor)
