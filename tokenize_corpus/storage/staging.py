"""The hidden folder in which a job's files and receipts wait for the commit, and its locks.

Each unit has a folder in it. Each attempt at a unit gives its files a random prefix, so one that
runs twice, or dies, harms nothing.
"""

import errno
import fcntl
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

from msgspec import Struct

from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.storage.files import Checksum, OutputFile, writing
from tokenize_corpus.storage.manifest import FileEntry, JobRecord
from tokenize_corpus.storage.receipts import Receipt, sealed, unsealed
from tokenize_corpus.storage.stores import DiskStore, Store
from tokenize_corpus.util.errors import OutputError

UNFINISHED = ".unfinished."
# The names of the folder and of the decision hold this number. Raise it whenever a release would
# misread the unfinished work of the one before.
LAYOUT = 2
# The name of a decision holds this, in every layout.
DECISION = f"{UNFINISHED}commit"
CHECKPOINTS, DONE = "checkpoints", "done"

_BLAMED = "blamed."
_RANGES_SHOWN = 20

Accepts = Callable[[Receipt], bool]


class StagedJob(Struct):
    record: JobRecord
    # A mix has 0 here, since its units are not known when it begins.
    units: int = 0


@dataclass
class Staging:
    store: Store
    # The name of an output that is one file. It is empty for a folder.
    file_name: str = ""
    # Staged files are as private as those that they will replace.
    file_mode: int = 0o666

    @property
    def manifest_name(self) -> str:
        return self.file_name + MANIFEST_SUFFIX

    @property
    def prefix(self) -> str:
        """Every hidden name of this output starts with it."""
        return f".{self.file_name}{UNFINISHED}" if self.file_name else UNFINISHED

    @property
    def folder(self) -> str:
        return f"{self.prefix}work-{LAYOUT}"

    @property
    def decision_name(self) -> str:
        return f"{self.prefix}commit-{LAYOUT}"

    @property
    def job_name(self) -> str:
        return f"{self.folder}/job"

    def locking(self) -> AbstractContextManager[bool]:
        return _locking(self.store, f"{self.prefix}lock")

    def job(self) -> StagedJob | None:
        return next(unsealed(self.store.read(self.job_name), StagedJob, self.store.label), None)

    def exists(self) -> bool:
        return self.folder in self.store.names()

    def names_of_other_releases(self) -> list[str]:
        """Return the hidden files and folders of this output that have another layout."""
        ours = self.folder, self.decision_name, f"{self.prefix}lock"
        hidden = (name for name in self.store.names() if name.startswith(self.prefix))
        # With a second mark, the name is that of a file such as unfinished.txt.
        return [n for n in hidden if n not in ours and UNFINISHED not in n[len(self.prefix) - 1 :]]

    def remove_other_releases(self) -> None:
        for name in self.names_of_other_releases():
            self.store.remove(name) if self.store.stamp(name) else self.store.remove_folder(name)

    def is_open(self) -> bool:
        """Say whether the job is still taking work. The decision to commit ends that."""
        return bool(self.store.stamp(self.job_name))

    def is_begun(self) -> bool:
        """Say whether a job has begun here, and has not been committed to its end."""
        return self.is_open() or bool(self.store.stamp(self.decision_name))

    def begin(self, job: StagedJob) -> None:
        self.store.make_folder(self.folder)
        self.put(self.job_name, sealed(job))

    def stage(self, content: bytes) -> FileEntry:
        """Write a small file under a new name."""
        name = f"{self.folder}/{secrets.token_hex(8)}.draft"
        with self.store.create(name, self.file_mode) as file:
            return file.write_all([content])

    def put(self, name: str, content: bytes) -> None:
        """Write a small file so that, even after a crash, it is whole or as it was."""
        self.store.move(self.stage(content).name, name)
        self.store.sync_folder(name.rpartition("/")[0])

    def discard(self) -> None:
        self.store.remove(self.job_name)  # First, so that a late worker cleans up after itself.
        self.store.remove_folder(self.folder)

    def blame(self, input_index: int) -> None:
        """Note that a fault in this input stopped the job, so that the user may repair it."""
        self.store.append(f"{self.folder}/{_BLAMED}{input_index}", b"\n")

    def blamed(self) -> list[int]:
        markers = (name.partition(_BLAMED)[2] for name in self.store.names(self.folder))
        return [int(number) for number in markers if number.isdecimal()]

    def sizes_by_unit(self) -> dict[str, dict[str, int]]:
        """Return the sizes of the staged files, by the name of their unit's folder."""
        units: dict[str, dict[str, int]] = {}
        for name, size in self.store.sizes(self.folder).items():
            units.setdefault(name.split("/")[-2], {})[name] = size
        return units

    def all_receipts(self) -> Iterator[Receipt]:
        for name in self.store.sizes(self.folder):
            yield from self._receipts_in(name)

    def usable_receipts(self, sizes: Mapping[str, int], accepts: Accepts) -> list[Receipt]:
        """Return the receipt of a unit that is done, or else its longest run of checkpoints.

        `sizes` lists the unit's folder. A receipt counts only if its files have the right sizes.
        """

        def is_usable(receipt: Receipt) -> bool:
            return (
                all(sizes.get(file.name) == file.bytes for file in receipt.written.closed_files())
                and all(sizes.get(f.name, -1) >= f.bytes for f in receipt.written.open_files())
                and accepts(receipt)
            )

        longest: list[Receipt] = []
        for name in sorted(sizes, key=lambda name: not name.endswith(DONE)):
            run = list(takewhile(is_usable, self._receipts_in(name)))
            if run and run[-1].is_done:
                return run
            longest = max(longest, run, key=lambda run: (run[-1].cursor if run else (), len(run)))
        return longest

    def missing_units(self, planned: int) -> list[int]:
        units = self.sizes_by_unit()
        return [
            n for n in range(planned) if not any(f.endswith(DONE) for f in units.get(str(n), ()))
        ]

    def what_is_missing(self) -> str | None:
        """Describe, for a message, how far the job is. Return None if none has begun."""
        if self.names_of_other_releases():
            return "another release began it, and only that one can finish it"
        if not (job := self.job()) and not self.store.stamp(self.decision_name):
            return None
        if job and job.record.mix:
            return "its mix has begun, and has not been committed"
        if not job or not (missing := self.missing_units(job.units)):
            return "all its shards are done, and only the manifest is missing"
        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(missing), lambda p: p[1] - p[0])
        ]
        shown = [f"{r[0]} to {r[-1]}" if len(r) > 2 else ", ".join(map(str, r)) for r in runs]
        more = ", ..." if shown[_RANGES_SHOWN:] else ""
        return (
            f"{len(missing):,} of its {job.units:,} planned shards are missing "
            f"({', '.join(shown[:_RANGES_SHOWN])}{more})"
        )

    @contextmanager
    def attempt(self, unit: str) -> Iterator["Attempt"]:
        if not self.is_open():
            raise OutputError(
                f"the unfinished work of {self.store.label} is gone, or a worker does not see it. "
                "Write to a file system that all workers share, or to a URL, and run again."
            )
        folder = f"{self.folder}/{unit}"
        try:
            self.store.make_folder(folder)
            with _locking(self.store, f"{folder}/lock") as is_alone, ExitStack() as open_files:
                yield Attempt(self, folder, open_files, is_alone=is_alone)
        finally:
            # If another run has finished the job meanwhile, it may have missed these files.
            with suppress(OutputError):
                if not self.is_begun():
                    self.store.remove_folder(self.folder)

    def _receipts_in(self, name: str) -> Iterator[Receipt]:
        content = self.store.read(name) if name.endswith((CHECKPOINTS, DONE)) else None
        return unsealed(content, Receipt, self.store.label)


class Attempt:
    """One try at one unit. `is_alone` is false if another process is known to be at it too."""

    has_room_for_indexes = True

    def __init__(self, staging: Staging, folder: str, files: ExitStack, *, is_alone: bool) -> None:
        self.staging = staging
        self._store = staging.store
        self._folder = folder
        self._prefix = f"{folder}/{secrets.token_hex(6)}."
        self._files = files
        self._owns_folder = is_alone and self._store.is_disk
        self._checksums: dict[str, Checksum] = {}
        self._opened: list[OutputFile] = []
        # A receipt's file name and content wait here until the data that it covers is synced.
        self._waiting: tuple[str, bytes] | None = None
        self.has_checkpoints = False

    def resume(self, accepts: Accepts) -> list[Receipt]:
        """Return the earlier receipts that this attempt goes on from, as their checksums allow."""
        sizes = self._store.sizes(self._folder)

        def is_sound(receipt: Receipt) -> bool:
            open_files = receipt.written.open_files()
            return (
                accepts(receipt)
                and (self._owns_folder or not open_files)
                and all(map(self._is_intact, receipt.written.closed_files() + open_files))
            )

        kept = self.staging.usable_receipts(sizes, is_sound)
        if kept and kept[-1].is_done:
            return kept
        if kept:
            self.staging.put(self._prefix + CHECKPOINTS, b"".join(map(sealed, kept)))
            self.has_checkpoints = True
        needed = {f.name for r in kept for f in r.written.closed_files() + r.written.open_files()}
        for name in sizes.keys() - needed - {f"{self._folder}/lock"} if self._owns_folder else ():
            self._store.remove(name)
        return kept

    def create(self, part: str, *, durable: bool = True) -> OutputFile:
        file = self._store.create(self._prefix + part, self.staging.file_mode, durable=durable)
        return self._own(file)

    def reopen(self, entry: FileEntry) -> OutputFile:
        assert isinstance(self._store, DiskStore)
        if not self._is_intact(entry):
            raise OutputError(f"a staged file of {self._store.label} has just changed. Run again.")
        return self._own(self._store.reopen(entry.name, self._checksums[entry.name]))

    def add(self, receipt: Receipt, *, wait: bool = True) -> None:
        """Store a receipt after its data is synced. Without `wait`, `catch_up` must follow."""
        self.catch_up()
        self._opened = [file for file in self._opened if not file.closed]
        name = self._prefix + (DONE if receipt.is_done else CHECKPOINTS)
        self._waiting = name, sealed(receipt)
        self.has_checkpoints = True
        self.catch_up(wait=wait)

    def catch_up(self, *, wait: bool = True) -> None:
        """Store the receipt that waits for its data, if there is one."""
        if self._waiting and min(
            (file.is_synced(wait=wait) for file in self._opened), default=True
        ):
            (name, content), self._waiting = self._waiting, None
            self._store.append(name, content, self.staging.file_mode)

    def _own(self, file: OutputFile) -> OutputFile:
        self._opened.append(file)
        return self._files.enter_context(file)

    def _is_intact(self, entry: FileEntry) -> bool:
        if checksum := self._store.checksum_of(entry, self._checksums.get(entry.name)):
            self._checksums[entry.name] = checksum
        return bool(checksum)


_held_locks: set[int] = set()


def _let_go_in_child() -> None:
    """A worker that outlives a killed run by a moment must not keep the next run out."""
    while _held_locks:
        os.close(_held_locks.pop())


os.register_at_fork(after_in_child=_let_go_in_child)


@contextmanager
def _locking(store: Store, name: str) -> Iterator[bool]:
    """Hold a lock, and give True. Give False if another process holds it.

    A lock ends with its process, however that ends. An object store has none.
    """
    if not isinstance(path := store.place_of(name), Path):
        yield True
        return
    with writing(store.label):
        descriptor = _locked_descriptor(path)
    if descriptor is None:
        yield False
        return
    _held_locks.add(descriptor)
    try:
        yield True
    finally:
        with suppress(OSError):
            path.unlink()
        _held_locks.discard(descriptor)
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
