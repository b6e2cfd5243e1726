"""A store is the folder that an output lies in: on a disk, or behind a URL."""

import os
import shutil
import stat
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial, reduce
from operator import and_
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self, TypeVar, cast

from tokenize_corpus.storage.files import Checksum, OutputFile, using_scratch, writing
from tokenize_corpus.storage.manifest import FileEntry, Manifest, parse_manifest
from tokenize_corpus.util.errors import (
    OutputError,
    TokenizeCorpusError,
    unreadable,
    without_secrets,
)
from tokenize_corpus.util.remote import RangeReader, is_url, remote_call, version_in

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHECKSUM_READ_AHEAD = 8 << 20
_REQUESTS_AT_ONCE = 16
# s3fs holds each part in memory while it is sent. S3 takes at most 10,000 parts for a file.
_S3_PART, _S3_PARTS_AT_ONCE, _S3_MOST_PARTS = 8 << 20, 3, 10_000


class Stamp(NamedTuple):
    """Tells, without reading a file, whether it has been written or replaced since."""

    size: int
    version: str


class Store(ABC):
    """Names are relative to the folder. `label` is what messages call the output."""

    # Only a disk can append to a file, rename it and lock it.
    is_disk = False

    def __init__(self, root: str, label: str, read_error: type[TokenizeCorpusError]) -> None:
        self._root = root
        self.label = label
        self._read_error = read_error

    @abstractmethod
    def place_of(self, name: str) -> Path | str: ...

    @abstractmethod
    def names(self, folder: str = "") -> list[str]:
        """Return the sorted names of the files and folders that lie directly in `folder`."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size of every file that lies anywhere below `folder`."""

    @abstractmethod
    def stamp(self, name: str) -> Stamp | None:
        """Return None if there is no such file."""

    @abstractmethod
    def open(self, name: str, read_ahead: int = 0) -> BinaryIO:
        """`read_ahead` says how much will be read in one stretch, where requests are dear."""

    @abstractmethod
    def create(self, name: str, mode: int = 0o666, *, durable: bool = True) -> OutputFile:
        """A file that is not `durable` may be lost in a crash, even once it is finished."""

    @abstractmethod
    def append(self, name: str, content: bytes, mode: int = 0o666) -> None:
        """Add to a small file, or start it. A crash may tear or lose what was added."""

    @abstractmethod
    def move(self, name: str, new_name: str) -> None:
        """Make a file appear under `new_name`, whole or not at all. Its old name may stay."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""

    def below(self, folder: str) -> Self:
        """Return the store of a folder in this one."""
        label = f"{self.label.rstrip('/')}/{folder}"
        return type(self)(f"{self._root}/{folder}", label, self._read_error)

    def remove_folder(self, folder: str) -> None:
        self.each(self.remove, list(self.sizes(folder)))

    def mode_of(self, name: str) -> int | None:
        """Return a file's permissions, if it is there and the store has such."""
        return None

    def set_mode(self, name: str, mode: int) -> None:  # noqa: B027
        """Set a file's permissions, if that is possible."""

    def strictest_mode(self, names: Sequence[str]) -> int:
        """Return the permissions that all of these files give."""
        return reduce(and_, (m for m in map(self.mode_of, names) if m is not None), 0o666)

    def make_folder(self, folder: str) -> None:  # noqa: B027 (an object store has no folders)
        """Make a folder whose parent exists."""

    def sync_folder(self, folder: str) -> None:  # noqa: B027
        """Make the names in a folder survive a crash."""

    def each(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Call `call` on all `items`, several at once if that is quicker."""
        return list(map(call, items))

    def read(self, name: str) -> bytes | None:
        with self._reading(name), self.open(name) as file:
            return file.read()
        return None

    def manifest(self, name: str) -> Manifest | None:
        return parse_manifest(self.read(name), name, self.place_of(name))

    def checksum_of(self, entry: FileEntry, start: Checksum | None = None) -> Checksum | None:
        """Return the checksum of the file's first `entry.bytes`, or None if it is not the entry's.

        `start` is the checksum of fewer of its bytes, which are then not read again.
        """
        checksum = start.copy() if start and start.size <= entry.bytes else Checksum()
        with self._reading(entry.name), self.open(entry.name, _CHECKSUM_READ_AHEAD) as file:
            checksum.read_from(file, entry.bytes)
        return checksum if str(checksum) == entry.checksum else None

    def holds(self, entry: FileEntry) -> bool:
        """Read the file, and say whether it is still as its entry describes it."""
        stamp = self.stamp(entry.name)
        return bool(stamp and stamp.size == entry.bytes and self.checksum_of(entry))

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """End the block quietly if there is no such file, and turn other errors into ours."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return
        except OSError as error:
            raise unreadable(self.place_of(name), error, self._read_error) from error


class DiskStore(Store):
    is_disk = True

    def place_of(self, name: str) -> Path:
        return Path(self._root, name)

    def names(self, folder: str = "") -> list[str]:
        with self._reading(folder):
            return sorted(path.name for path in self.place_of(folder).iterdir())
        return []

    def sizes(self, folder: str) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for name in (f"{folder}/{name}" for name in self.names(folder)):
            stamp = self.stamp(name)
            sizes |= {name: stamp.size} if stamp else self.sizes(name)
        return sizes

    def stamp(self, name: str) -> Stamp | None:
        with self._reading(name):
            if stat.S_ISREG((status := self.place_of(name).stat()).st_mode):
                return Stamp(status.st_size, str(status.st_mtime_ns))
        return None

    def open(self, name: str, read_ahead: int = 0) -> BinaryIO:
        return self.place_of(name).open("rb")

    def create(self, name: str, mode: int = 0o666, *, durable: bool = True) -> OutputFile:
        with writing(self.label):
            descriptor = os.open(self.place_of(name), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        return OutputFile(
            name, self.label, descriptor, path=self.place_of(name) if durable else None
        )

    def reopen(self, name: str, checksum: Checksum) -> OutputFile:
        """Open a file to go on writing after the bytes that `checksum` covers."""
        with writing(self.label):
            descriptor = os.open(self.place_of(name), os.O_RDWR)
        return OutputFile(name, self.label, descriptor, path=self.place_of(name), checksum=checksum)

    def append(self, name: str, content: bytes, mode: int = 0o666) -> None:
        opener = partial(os.open, mode=mode)
        with writing(self.label), open(self.place_of(name), "ab", opener=opener) as file:
            file.write(content)

    def move(self, name: str, new_name: str) -> None:
        source, target = self.place_of(name), self.place_of(new_name)
        with writing(self.label):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)

    def remove(self, name: str) -> None:
        with writing(self.label), suppress(FileNotFoundError, NotADirectoryError):
            self.place_of(name).unlink()

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(self.place_of(folder), ignore_errors=True)

    def mode_of(self, name: str) -> int | None:
        with suppress(OSError):
            return stat.S_IMODE(self.place_of(name).stat().st_mode)
        return None

    def set_mode(self, name: str, mode: int) -> None:
        with suppress(OSError):
            self.place_of(name).chmod(mode)

    def make_folder(self, folder: str) -> None:
        with writing(self.label):
            self.place_of(folder).mkdir(exist_ok=True)

    def sync_folder(self, folder: str) -> None:
        with suppress(OSError):  # Not every file system can.
            descriptor = os.open(self.place_of(folder), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class ObjectStore(Store):
    """A store behind a URL. An upload is atomic and a rename is not, so a move is a copy."""

    def place_of(self, name: str) -> str:
        return f"{without_secrets(self._root)}/{name}"

    def names(self, folder: str = "") -> list[str]:
        paths = self._call(folder, "list", lambda system, path: system.ls(path, detail=False))
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths or [])

    def sizes(self, folder: str) -> dict[str, int]:
        def listed(system: Any, top: str) -> dict[str, int]:
            files = system.find(top, detail=True).items()
            return {folder + path.removeprefix(top): details["size"] for path, details in files}

        return self._call(folder, "list", listed) or {}

    def stamp(self, name: str) -> Stamp | None:
        details = self._call(name, "read", lambda system, path: system.info(path))
        is_file = details and details["type"] == "file"
        return Stamp(details["size"], version_in(details)) if details and is_file else None

    def read(self, name: str) -> bytes | None:
        return self._call(name, "read", lambda system, path: bytes(system.cat_file(path)))

    def open(self, name: str, read_ahead: int = 0) -> BinaryIO:
        if not (stamp := self.stamp(name)):
            raise FileNotFoundError(self.place_of(name))
        url = f"{self._root}/{name}"
        return cast(BinaryIO, RangeReader(url, stamp.size, read_ahead, self._read_error))

    def create(self, name: str, mode: int = 0o666, *, durable: bool = True) -> OutputFile:
        return _Upload(name, self.label, self._write)

    def append(self, name: str, content: bytes, mode: int = 0o666) -> None:
        whole = (self.read(name) or b"") + content
        self._write(name, lambda system, path: system.pipe_file(path, whole))

    def move(self, name: str, new_name: str) -> None:
        self._write(
            new_name, lambda system, path: system.cp_file(path.removesuffix(new_name) + name, path)
        )

    def remove(self, name: str) -> None:
        self._call(name, "write", lambda system, path: system.rm_file(path))

    def each(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            return list(pool.map(call, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def _write(self, name: str, write: Callable[[Any, str], object]) -> None:
        if not self._call(name, "write", lambda system, path: [write(system, path)]):
            raise OutputError(
                f"cannot write {self.label}: its bucket is not there, or has lost a file. "
                "Create it first, or run again."
            )

    def _call(self, name: str, verb: str, call: Callable[[Any, str], Result]) -> Result | None:
        """Return None if there is no such file."""
        kind = OutputError if verb == "write" else self._read_error
        with suppress(FileNotFoundError):
            return remote_call(
                self._root,
                lambda system, top: call(system, f"{top}/{name}".rstrip("/")),
                verb,
                kind,
            )
        return None


class _Upload(OutputFile):
    """A file behind a URL. It is written to TMPDIR first, so that its upload can be repeated."""

    def __init__(
        self, name: str, label: str, write: Callable[[str, Callable[[Any, str], object]], None]
    ) -> None:
        with using_scratch(), tempfile.TemporaryFile() as temporary:
            descriptor = os.dup(temporary.fileno())
        super().__init__(
            name, f"a temporary copy of {label} in {tempfile.gettempdir()}", descriptor
        )
        self._write = write

    def _complete(self) -> None:
        def upload(system: Any, path: str) -> None:
            # On macOS, opening /dev/fd/N shares the position that an earlier try has moved.
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            part = max(_S3_PART, -(-self.checksum.size // _S3_MOST_PARTS))
            limits = {"chunksize": part, "max_concurrency": _S3_PARTS_AT_ONCE}
            is_s3 = "s3" in system.protocol
            system.put_file(f"/dev/fd/{self._descriptor}", path, **limits if is_s3 else {})

        self._write(self.name, upload)


def store_at(folder: str, label: str, read_error: type[TokenizeCorpusError] = OutputError) -> Store:
    if is_url(folder):
        return ObjectStore(folder.rstrip("/"), label, read_error)
    return DiskStore(os.path.realpath(folder), label, read_error)
