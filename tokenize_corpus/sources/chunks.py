"""Chunks of input, and the rules that make records of their bytes."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tokenize_corpus.core.errors import InputError
from tokenize_corpus.core.records import LINE_FEED, Records

_ONLY_CARRIAGE_RETURNS = (
    "it has CR but no LF, so all of it is one record. "
    "If CR ends its lines, convert it with: tr '\\r' '\\n'"
)


class Span(Protocol):
    """The records that start within some `size` bytes of one input."""

    @property
    def size(self) -> int: ...

    def read(self) -> Records: ...


@dataclass(frozen=True)
class Cutter:
    """Says where chunks end. Offsets count bytes from the start of the first input."""

    chunk_size: int
    shard_size: int | None

    def room_at(self, offset: int) -> int:
        """A chunk stops at a shard's end, so that shards do not depend on the chunk size."""
        if self.shard_size is None:
            return self.chunk_size
        return min(self.chunk_size, self.shard_size - offset % self.shard_size)

    def shard_at(self, offset: int) -> int:
        return 0 if self.shard_size is None else offset // self.shard_size


@dataclass(frozen=True)
class CarriedSpan:
    """Records that the parent had to read, on their way to a worker."""

    records: Records
    size: int

    def read(self) -> Records:
        return self.records


@dataclass(frozen=True)
class FileSpan:
    """A byte range, which the worker reads itself. A line belongs to the range it starts in."""

    path: Path
    file_size: int
    mtime_ns: int
    file_offset: int
    start: int
    size: int

    def read(self) -> Records:
        end = self.start + self.size
        try:
            with self.path.open("rb") as file:
                if self.start:
                    file.seek(self.start - 1)
                    file.readline(self.size + 1)
                first_line = file.tell()
                data = file.read(end - first_line)
                if data and not data.endswith(LINE_FEED):
                    data += file.readline()
                status = os.fstat(file.fileno())
        except OSError as error:
            raise unreadable(str(self.path), error) from error
        if (status.st_size, status.st_mtime_ns) != (self.file_size, self.mtime_ns):
            raise InputError(
                f"{self.path} changed while it was being read. Run again once it is complete."
            )
        return lines_as_records(data, self.file_offset + first_line, first=self.start == 0)


def lines_as_records(data: bytes, offset: int, *, first: bool) -> Records:
    """`data` is whole lines; `first` says that they open their input."""
    if first:
        data = data.removeprefix(codecs.BOM_UTF8)
    warning = None
    if b"\r" in data:  # Far quicker than a replace that finds nothing.
        data = data.replace(b"\r\n", LINE_FEED)
        if first and LINE_FEED not in data and b"\r" in data[:-1]:
            warning = _ONLY_CARRIAGE_RETURNS
    if data and not data.endswith(LINE_FEED):
        data += LINE_FEED
    return Records(data, LINE_FEED, offset, warning)


def unreadable(name: str, error: OSError | ValueError) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"cannot read {name}: {cause}. Check its path and permissions.")
