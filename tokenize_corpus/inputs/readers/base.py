"""An input, the file that holds it, and what every input format provides."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Generic, Protocol, Self, TypeVar, cast

import xxhash

from tokenize_corpus.inputs.batches import ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.util.compression import Compression
from tokenize_corpus.util.errors import InputError, without_secrets
from tokenize_corpus.util.remote import (
    RangeReader,
    at_one_commit,
    cannot_change,
    changed_while_read,
    read_url,
    version_in,
)

Item = TypeVar("Item")

_FINGERPRINTED = 1 << 14
_HASHED_AT_ONCE = 32 << 20
_REQUESTS_AT_ONCE = 16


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

    def is_as_recorded(self, size: int, fingerprint: str | None) -> bool:
        # Under the first rules, this was the fingerprint of every URL that tells no version.
        return size == self.size and fingerprint in (
            self.fingerprint,
            xxhash.xxh3_64_hexdigest(b""),
        )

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

    url: str = field(repr=False, compare=False)
    version: str

    @classmethod
    def at(cls, url: str, details: dict[str, Any] | None = None, pinned: str = "") -> Self:
        """`details` come from a listing, and `pinned` is then what `at_one_commit` gave."""
        details = details or _details_of(url)
        if not isinstance(size := details.get("size"), int):
            raise InputError(
                f"{without_secrets(url)} does not tell its size. Download it, or pipe it in."
            )
        digest = xxhash.xxh3_64((version := version_in(details)).encode())
        if not version:  # Only its content can tell whether it has changed.
            reader = RangeReader(url, size, 0, InputError)
            while data := reader.read(_HASHED_AT_ONCE):
                digest.update(data)
        pinned = pinned or at_one_commit([url])[0]
        return cls(without_secrets(url), size, 0, digest.hexdigest(), pinned, version)

    def open(self, read_ahead: int = 0) -> BinaryIO:
        return cast(BinaryIO, RangeReader(self.url, self.size, read_ahead, InputError))

    def check_unchanged(self, opened: BinaryIO) -> None:
        if not cannot_change(self.url):
            details = _details_of(self.url)
            if (details.get("size"), version_in(details)) != (self.size, self.version):
                raise changed_while_read(self.path, InputError)


def _details_of(url: str) -> dict[str, Any]:
    return read_url(url, lambda system, path: dict(system.info(path)), InputError)


class Stream(Generic[Item]):
    """Items that can be taken only once. Those that `peek` has yielded are kept, and come again."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items = items
        self._kept: deque[Item] = deque()
        self._error: Exception | None = None
        self.has_ended = False

    def peek(self) -> Iterator[Item]:
        yield from tuple(self._kept)
        try:
            for item in self._items:
                self._kept.append(item)
                yield item
        except Exception as error:  # Asked again, a generator that has failed would only end.
            self._error = error
            raise
        self.has_ended = True

    def __iter__(self) -> Iterator[Item]:
        while self._kept:
            yield self._kept.popleft()
        if self._error:
            raise self._error
        yield from self._items


@dataclass(frozen=True)
class Input:
    name: str
    format: "InputFormat"
    compression: Compression | None = None
    # None for a stream, which can be read once only.
    file: StoredFile | None = None
    # What the operating system knows of it, to tell whether an output is the same file.
    status: os.stat_result | None = None
    # The bytes of a pipe, or the strings of a Python caller.
    stream: Iterable[Any] = ()
    strings: Iterable[object] = ()
    # The folder that the user named, or else the file's own.
    root: Path = field(default_factory=Path)


@dataclass
class Segment:
    """A stretch of an input that can be read by itself: a file, a stream or a row group."""

    input_index: int
    number: int
    syntax: Syntax
    # A file is read by byte ranges. Blocks are cut into chunks as they come.
    content: StoredFile | ByteBlocks | InputError
    # Whether making its blocks is enough work to be worth a thread.
    packed: bool = False
    # Its place among the input's stored bytes. A stream's end is not known.
    stored_start: int = 0
    stored_end: int = 0
    rows_before: int = 0


class FieldReader(Protocol):
    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
        """Read the next `rows`, and return each kept field's values in the `chosen` ones."""

    def close(self) -> None: ...


class InputFormat(ABC):
    name: str
    # The extensions that name it. A format with none cannot be chosen with --input-format.
    suffixes: tuple[str, ...] = ()
    # What a message calls the place of a record.
    record_noun = "row"
    # Whether its records have fields, for --text-field and --keep-field.
    has_fields = False
    # Whether it is a text file, which may be encoded, compressed or piped.
    is_text = False
    # Whether its values are strings even where they spell numbers.
    is_untyped = False

    @abstractmethod
    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        """Yield the segments of input number `index`, from segment `first` on."""

    def is_divisible(self, source: Input, options: ReadOptions) -> bool:
        """Say whether reading can start in the middle, so that several units can share it."""
        return False

    def field_reader(self, source: Input, options: ReadOptions, row: int) -> FieldReader | None:
        """Return a reader of the kept fields from `row` on, or None if they come with the text."""
        return None


def for_each(look: Callable[[Input], Item], inputs: Sequence[Input]) -> list[Item]:
    """Look at each input. Behind URLs, several are looked at at once."""
    if not any(isinstance(source.file, RemoteFile) for source in inputs[1:]):
        return list(map(look, inputs))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(look, inputs))


def total_size(inputs: Sequence[Input]) -> int | None:
    """Add up the inputs' stored bytes. Return None if one of them is a stream."""
    sizes = [source.file.size for source in inputs if source.file]
    return sum(sizes) if len(sizes) == len(inputs) else None


def unreadable(name: object, error: OSError | ValueError) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"cannot read {name}: {cause}. Check its path and permissions.")
