"""An input, and what a format tells about reading it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Generic, Protocol, TypeVar

from tokenize_corpus.inputs.batches import ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.util.compression import Compression
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.stored_files import RemoteFile, StoredFile

Item = TypeVar("Item")

_REQUESTS_AT_ONCE = 16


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
    # The folder that the user named, or else the file's own.
    root: Path = field(default_factory=Path)

    @property
    def size(self) -> int:
        """Its stored bytes, which for a stream are 0."""
        return self.file.size if self.file else 0

    @cached_property
    def inside(self) -> PurePath:
        """Its path from `root`."""
        return PurePath(*PurePath(self.name).parts[len(self.root.parts) :])


@dataclass
class Segment:
    """A stretch of an input that can be read by itself: a file, a stream or a row group."""

    syntax: Syntax
    # A file is read by byte ranges. Blocks are cut into chunks as they come.
    content: StoredFile | ByteBlocks | InputError
    # Whether making its blocks is enough work to be worth a thread.
    packed: bool = False
    # Its place among the input's stored bytes. A stream's end is not known.
    stored_start: int = 0
    stored_end: int = 0
    rows_before: int = 0
    # Its number within its input, and that input's within the plan.
    number: int = 0
    input_index: int = 0


class FieldReader(Protocol):
    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
        """Read the next `rows`, and return each kept field's values in the `chosen` ones."""

    def close(self) -> None: ...


def _no_field_reader(*_: object) -> None:
    return None


@dataclass(frozen=True)
class InputFormat:
    name: str
    # The extensions that name it. A format with none cannot be chosen with --input-format.
    suffixes: tuple[str, ...]
    # What a message calls the place of a record.
    record_noun: str
    # A text file, which may be encoded, compressed or piped, has a syntax. Any other format has a
    # function that yields an input's segments from the given number on.
    syntax: Callable[[ReadOptions], Syntax] | None = None
    segments: Callable[[Input, ReadOptions, int], Iterator[Segment]] | None = None
    # It reads the kept fields from the given row on, unless they come with the text.
    field_reader: Callable[[Input, ReadOptions, int], FieldReader | None] = _no_field_reader
    # Whether its records have fields, for --text-field and --keep-field.
    has_fields: bool = True
    # Whether its values are strings even where they spell numbers.
    is_untyped: bool = False
    # Whether an input has several segments, which units can then share.
    has_row_groups: bool = False

    @property
    def is_text(self) -> bool:
        return self.syntax is not None


def for_each(look: Callable[[Input], Item], inputs: Sequence[Input]) -> list[Item]:
    """Look at each input. Behind URLs, several are looked at at once."""
    if not any(isinstance(source.file, RemoteFile) for source in inputs[1:]):
        return list(map(look, inputs))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(look, inputs))


def total_size(inputs: Sequence[Input]) -> int | None:
    """Add up the inputs' stored bytes. Return None if one of them is a stream."""
    return sum(source.size for source in inputs) if all(source.file for source in inputs) else None
