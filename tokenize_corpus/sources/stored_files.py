"""A file that can be read at any place, and more than once: on a disk, or behind a URL."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

import xxhash

from tokenize_corpus.core.errors import InputError
from tokenize_corpus.core.remote import remote_call, without_secrets

_FINGERPRINTED = 1 << 14
# What the stores call the value that changes with the content, the surest first.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "generation", "Last-Modified", "mtime")


@dataclass(frozen=True)
class StoredFile:
    """As it was when the run began."""

    path: str
    size: int
    mtime_ns: int
    # Of its first and last bytes, for a change that keeps the size and the time.
    fingerprint: str

    def open(self, read_ahead: int = 0) -> BinaryIO:
        """`read_ahead` says how much will be read in one stretch, where requests are dear."""
        return Path(self.path).open("rb")

    def check_unchanged(self, opened: BinaryIO) -> None:
        status = os.fstat(opened.fileno())
        if (status.st_size, status.st_mtime_ns) != (self.size, self.mtime_ns):
            raise self.changed()

    def changed(self) -> InputError:
        return InputError(
            f"{self.path} changed while it was being read. Run again once it is complete."
        )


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
    """Its `path` is the URL without secrets, and its fingerprint that of the store's version."""

    url: str = field(repr=False)

    @classmethod
    def at(cls, url: str, details: dict[str, Any] | None = None) -> Self:
        details = details or _read(url, lambda system, path: system.info(path))
        if not isinstance(size := details.get("size"), int):
            raise InputError(
                f"{without_secrets(url)} does not tell its size. Download it, or pipe it in."
            )
        version = next((details[key] for key in _VERSION_KEYS if details.get(key)), "")
        fingerprint = xxhash.xxh3_64_hexdigest(str(version).encode())
        return cls(without_secrets(url), size, 0, fingerprint, url)

    def open(self, read_ahead: int = 0) -> BinaryIO:
        return cast(BinaryIO, _Ranges(self, read_ahead))

    def check_unchanged(self, opened: BinaryIO) -> None:
        if self.at(self.url) != self:
            raise self.changed()


class _Ranges(io.RawIOBase):
    def __init__(self, file: RemoteFile, read_ahead: int) -> None:
        self._file = file
        self._read_ahead = read_ahead
        self._position = self._held_from = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start, total = self._position, self._file.size
        end = total if size is None or size < 0 else min(start + size, total)
        if start >= end:
            return b""
        if start < self._held_from or end > self._held_from + len(self._held):
            self._fetch(start, min(max(end, start + self._read_ahead), total))
        self._position = end
        return self._held[start - self._held_from : end - self._held_from]

    def _fetch(self, start: int, end: int) -> None:
        self._held = _read(
            self._file.url, lambda system, path: system.cat_file(path, start=start, end=end)
        )
        if len(self._held) not in (end - start, self._file.size):
            raise self._file.changed()
        # A server that knows no ranges sends all of it.
        self._held_from = start if len(self._held) == end - start else 0


def _read(url: str, call: Any) -> Any:
    try:
        return remote_call(url, call, "read", InputError)
    except FileNotFoundError:
        raise InputError(
            f"cannot read {without_secrets(url)}: it is not there. Check it and your credentials."
        ) from None
