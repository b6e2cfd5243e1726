"""Puts a set of files and their manifest in place, all or nothing.

Files are written under hidden names. Once they are all on the disk, so is the manifest, under
a name that records the decision to commit. Only renames are left then, and if a crash cuts
them short, the next run finishes them.
"""

import errno
import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import OutputError
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.sinks.files import OutputFile, writing
from tokenize_corpus.sinks.manifest import Manifest, file_names, read_manifest, serialize

UNFINISHED = ".unfinished"
# Some cluster file systems are mounted without locks. That must not stop a run.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")


class Staging:
    """With `owns_listed`, a commit also deletes the files that only the earlier manifest lists."""

    def __init__(self, label: str, manifest_path: Path, *, owns_listed: bool) -> None:
        self.manifest_path = manifest_path
        self._label = label
        self._owns_listed = owns_listed
        self._folder = manifest_path.parent
        self._decision = hidden(manifest_path, ".committing")
        self._lock_path = hidden(manifest_path, ".lock")
        self._lock: int | None = None
        self._staged: list[Path] = []

    def begin(self) -> None:
        self._take_lock()
        self._carry_out_decision()

    def create(self, path: Path) -> OutputFile:
        staged = hidden(path, UNFINISHED)
        self._staged.append(staged)
        with writing(self._label):
            staged.unlink(missing_ok=True)
            descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(OSError):  # A file that was private stays so.
            shutil.copymode(path, staged)
        return OutputFile(self._label, descriptor, durable=True)

    def commit(self, manifest: Manifest) -> None:
        file = self.create(self.manifest_path)
        try:
            file.write(serialize(manifest))
            file.finish()
        finally:
            file.abandon()
        with stop_signals_held(), writing(self._label):
            self._staged[-1].replace(self._decision)
            self._staged.clear()
            self._sync_folder()
            self._carry_out_decision()

    def end(self) -> None:
        """Drops whatever was not committed."""
        with stop_signals_held():
            for path in self._staged if self._lock is None else [*self._staged, self._lock_path]:
                with suppress(OSError):
                    path.unlink()
            if self._lock is not None:
                os.close(self._lock)

    def _carry_out_decision(self) -> None:
        names = file_names(read_manifest(self._decision))
        if not names:
            return
        earlier = file_names(read_manifest(self.manifest_path)) if self._owns_listed else []
        for name in set(earlier) - set(names):
            (self._folder / name).unlink(missing_ok=True)
        self.manifest_path.unlink(missing_ok=True)
        for path in (self._folder / name for name in names):
            with suppress(FileNotFoundError):  # Renamed before a crash.
                hidden(path, UNFINISHED).replace(path)
        self._decision.replace(self.manifest_path)
        self._sync_folder()

    def _take_lock(self) -> None:
        while self._lock is None:
            descriptor = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    os.close(descriptor)
                    raise OutputError(
                        f"another run is writing {self._label}. "
                        "Wait for it to end, or choose another OUTPUT."
                    ) from error
            # A run that was just ending may have deleted the file that we locked.
            if os.fstat(descriptor).st_nlink:
                self._lock = descriptor
            else:
                os.close(descriptor)

    def _sync_folder(self) -> None:
        with suppress(OSError):  # Not every file system can.
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
