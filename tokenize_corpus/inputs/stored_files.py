"""A file that can be read at any place, and more than once: on a disk, or behind a URL."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

import xxhash

from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.remote import (
    RangeReader,
    changed_while_read,
    read_url,
    version_in,
    without_secrets,
)

_FINGERPRINTED = 1 << 14


@dataclass(frozen=True)
class StoredFile:
    """A file on a disk, as it was when the run began."""

    path: str
    size: int
    mtime_ns: int
    # A hash of its first and last bytes, to catch a change that keeps the size and the time.
    fingerprint: str

    def open(self, read_ahead: int = 0) -> BinaryIO:
        """Open the file. Behind a URL, each request fetches at least `read_ahead` bytes."""
        return Path(self.path).open("rb")

    def check_unchanged(self, opened: BinaryIO) -> None:
        status = os.fstat(opened.fileno())
        if (status.st_size, status.st_mtime_ns) != (self.size, self.mtime_ns):
            raise changed_while_read(self.path, InputError)


def local_file(path: Path, status: os.stat_result) -> StoredFile | None:
    with path.open("rb", buffering=0) as file:
        ends = file.read(_FINGERPRINTED)
        if ends and not status.st_size:  # Some file systems, /proc among them, give no sizes.
            return None
        ends += os.pread(file.fileno(), _FINGERPRINTED, max(status.st_size - _FINGERPRINTED, 0))
    fingerprint = xxhash.xxh3_64_hexdigest(ends)
    return StoredFile(str(path.resolve()), status.st_size, status.st_mtime_ns, fingerprint)


@dataclass(frozen=True)
class RemoteFile(StoredFile):
    """A file behind a URL. `path` has no secrets, and `fingerprint` hashes the store's version."""

    url: str = field(repr=False)

    @classmethod
    def at(cls, url: str, details: dict[str, Any] | None = None) -> Self:
        details = details or read_url(url, lambda system, path: system.info(path), InputError)
        if not isinstance(size := details.get("size"), int):
            raise InputError(
                f"{without_secrets(url)} does not tell its size. Download it, or pipe it in."
            )
        fingerprint = xxhash.xxh3_64_hexdigest(version_in(details).encode())
        return cls(without_secrets(url), size, 0, fingerprint, url)

    def open(self, read_ahead: int = 0) -> BinaryIO:
        return cast(BinaryIO, RangeReader(self.url, self.size, read_ahead, InputError))

    def check_unchanged(self, opened: BinaryIO) -> None:
        if self.at(self.url) != self:
            raise changed_while_read(self.path, InputError)
