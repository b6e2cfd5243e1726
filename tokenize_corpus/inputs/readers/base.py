"""What every input format provides, and the input that it reads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tokenize_corpus.inputs.batches import Blocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.stored_files import StoredFile
from tokenize_corpus.util.compression import Compression
from tokenize_corpus.util.errors import InputError


@dataclass(frozen=True)
class Input:
    name: str
    format: "InputFormat"
    compression: Compression | None = None
    # None for a stream, which can be read once only.
    file: StoredFile | None = None
    # What the operating system knows of it, to tell whether an output is the same file.
    status: os.stat_result | None = None
    # A stream's path or descriptor.
    stream: str | int = 0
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
    content: StoredFile | Blocks | InputError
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


def total_size(inputs: Sequence[Input]) -> int | None:
    """Add up the inputs' stored bytes. Return None if one of them is a stream."""
    sizes = [source.file.size for source in inputs if source.file]
    return sum(sizes) if len(sizes) == len(inputs) else None


def unreadable(name: object, error: OSError | ValueError) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"cannot read {name}: {cause}. Check its path and permissions.")
